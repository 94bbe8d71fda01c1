"""Code for macOS, compiled on any system. Linux can also link and run it, with its own library."""

import struct
import subprocess
import sys

import llvmlite.binding as llvm
import pytest
import workloads

import anfora
from anfora.driver.pipeline import LOWER, OPTIMISE, Pipeline
from anfora.frontend import translate
from anfora.native import jit
from anfora.native.cpython.entry import build_entry
from anfora.native.runtime import kept_memory, ledger, platform, pool
from tests.support.harness import modules_in
from tests.support.paths import ROOT

pytestmark = pytest.mark.thorough

MACS = {
    "arm64": (("arm64-apple-darwin23.0.0", "apple-m1", ""), 0x0100000C),
    "x86_64": (("x86_64-apple-darwin23.0.0", "skylake", ""), 0x01000007),
}
"""Each target as `jit.host` gives it, and the number of its processor in Mach-O."""
MACH_O, SYMBOL_TABLE, UNDEFINED = 0xFEEDFACF, 2, 1
OF_APPLES_LIBRARY = {
    *("memcpy", "memmove", "memset", "bzero", "__bzero", "memset_pattern16", "fmod", "ldexp"),
    *("__sincos_stret", "__sincosf_stret", "__exp10", *platform.IMPLICIT_CALLS),
}
"""What LLVM may call by itself there."""
VARIADIC = {
    *("PyErr_Format", "Py_BuildValue", "PyTuple_Pack", "PyUnicode_FromFormat"),
    *("PyObject_CallFunction", "PyObject_CallFunctionObjArgs"),
    *("PyObject_CallMethod", "PyObject_CallMethodObjArgs"),
}
"""On arm64 these take their arguments on the stack, where generated calls do not put them."""


def symbols_in(file, processor):
    """The names that a Mach-O object file needs, and those that it defines."""
    magic, cpu, _, _, commands = struct.unpack_from("<5I", file)
    assert (magic, cpu) == (MACH_O, processor)
    place, needed, defined = 32, set(), set()
    for _ in range(commands):
        kind, size, table, count, names = struct.unpack_from("<5I", file, place)
        place += size
        for n in range(count if kind == SYMBOL_TABLE else 0):
            start, type_ = struct.unpack_from("<IB", file, table + 16 * n)
            name = file[names + start : file.index(0, names + start)].decode().removeprefix("_")
            (needed if type_ == UNDEFINED else defined).add(name)
    return needed, defined


def assert_links(code, processor, entry):
    needed, defined = zip(*(symbols_in(file, processor) for file in code.files), strict=True)
    assert entry in set().union(*defined)
    assert set().union(*needed).difference(*defined, code.needs) <= OF_APPLES_LIBRARY
    assert VARIADIC.isdisjoint(code.needs)


def aim_at(mac, monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    monkeypatch.setattr(jit, "host", lambda: MACS[mac][0])
    return MACS[mac][1]


@pytest.mark.parametrize("mac", MACS)
def test_runtime_compiles(mac, monkeypatch):
    processor = aim_at(mac, monkeypatch)
    assert_links(core := jit.compile_llvm(jit._runtime_text()), processor, "anfora_stack_limit")
    assert "pthread_get_stackaddr_np" in core.needs
    assert {"pthread_getattr_np", "madvise"}.isdisjoint(core.needs)
    for text, entry in [
        (pool.pool_text(), pool.PARALLEL),
        (kept_memory.kept_memory_text(), kept_memory.KEEP),
        (ledger.ledger_text(), f"{ledger.PREFIX}close"),
    ]:
        assert_links(jit.compile_llvm(text), processor, entry)


@pytest.mark.slow
@pytest.mark.parametrize("workload", modules_in(workloads))
def test_gradient_compiles_for_apple_silicon(workload, monkeypatch):
    translation = translate(anfora.grad(workload.objective), workload.make_args("large"), {})
    pipeline = Pipeline(())
    pipeline.run(translation.program, OPTIMISE)
    pipeline.differentiate(translation.program)
    pipeline.run(translation.program, LOWER)
    processor = aim_at("arm64", monkeypatch)
    assert_links(build_entry(translation, set())[0].code, processor, "call")


AS_ON_A_MAC = """
import sys, llvmlite.binding as llvm, numpy as np, anfora
from anfora.native import jit
from anfora.native.runtime import platform
from workloads import heat_2d, kalman

triple, *machine = jit.host()
mac = triple.partition("-")[0].replace("aarch64", "arm64") + "-apple-darwin23.0.0"
jit.host, runtime = lambda: (mac, *machine), platform.runtime_text(triple)
platform.runtime_text, add_symbol = lambda _: runtime, llvm.add_symbol
llvm.add_symbol = lambda name, address: add_symbol(f"_{name}", address)
for name in "memcpy", "memmove", "memset", "bzero", "__bzero":
    llvm.add_symbol(name, platform.process_symbol(name.strip("_")))

anfora.config.num_threads = 2
for workload in heat_2d, kalman:
    args = workload.make_args("small")
    value, _ = anfora.value_and_grad(workload.objective)(*args)
    print(np.isclose(value, workload.objective(*args)))
x = np.linspace(0, 1, 100_000)
print(np.allclose(anfora.vjp(lambda x: np.tanh(x), x)[1](x)[0], x / np.cosh(x) ** 2))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="borrows the C library of Linux")
def test_mach_o_is_linked_and_runs(tmp_path):
    """With Apple's calling convention, relocations and names of symbols."""
    script = tmp_path / "mac.py"
    script.write_text(f"import sys; sys.path.append({str(ROOT / 'benchmarks')!r})" + AS_ON_A_MAC)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True\n" * 3), done.stderr
