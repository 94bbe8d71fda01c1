"""Turns LLVM text into object code, and links object code into this process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from anfora.llvm import externals
from anfora.native.cpython import offsets
from anfora.native.runtime import kept_memory, ledger, platform, pool
from anfora.native.runtime.interpreter_calls import interpreter_calls_text
from anfora.support.locks import hold_across_fork

OPTIMISATION_LEVEL = 2

# Any thread may be in LLVM at any time, to free the code of a function that was dropped.
hold_across_fork(llvm.ffi.lib._lock)


class Unit(NamedTuple):
    """The text of one module, and whether to make code of it as quickly as possible."""

    text: str
    is_cold: bool = False


class ObjectCode(NamedTuple):
    """Relocatable object files. They hold no address, so another process can link them."""

    files: tuple[bytes, ...]
    needs: tuple[str, ...]
    """The functions that they call and do not define."""


Recall: TypeAlias = Callable[[str, Callable[[], ObjectCode]], ObjectCode]
"""(name, make) -> a part of the runtime: from the disk cache, or else compiled by `make`."""


@cache
def host() -> tuple[str, str, str]:
    """This machine's target triple, CPU and features, as LLVM names them."""
    llvm.check_jit_execution()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def llvm_version() -> str:
    return f"LLVM {llvm.llvm_version_info}, llvmlite {llvmlite.__version__}"


def _new_machine(level: int) -> Any:
    triple, cpu, features = host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=level, jit=True)


def compile_llvm(text: str) -> ObjectCode:
    return compile_units([Unit(text)])


def compile_units(units: Sequence[Unit], *, packs_scalars: bool = False) -> ObjectCode:
    """Compile modules that link together. `packs_scalars` turns on SLP vectorising."""
    host()
    compile_one = partial(_compile_unit, packs_scalars=packs_scalars)
    if len(units) == 1:
        parts = [compile_one(units[0])]
    else:
        with ThreadPoolExecutor(platform.usable_cores(), "anfora compiler") as threads:
            parts = list(threads.map(compile_one, units))
    defined = {name for _, _, names in parts for name in names}
    needs = {name: None for _, names, _ in parts for name in names if name not in defined}
    return ObjectCode(tuple(data for data, _, _ in parts), tuple(needs))


def _compile_unit(unit: Unit, *, packs_scalars: bool) -> tuple[bytes, list[str], list[str]]:
    """An object file, the functions that it calls, and those that it defines."""
    with (
        _new_machine(0 if unit.is_cold else OPTIMISATION_LEVEL) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(unit.text, context) as module,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        _optimise(module, machine, is_cold=unit.is_cold, packs_scalars=packs_scalars)
        functions = [x for x in module.functions if not x.name.startswith("llvm.")]
        needs = [x.name for x in functions if x.is_declaration]
        defined = [x.name for x in functions if not x.is_declaration]
        return _object_file(module, machine), needs, defined


def _optimise(module: Any, machine: Any, *, is_cold: bool, packs_scalars: bool) -> None:
    options = llvm.create_pipeline_tuning_options(OPTIMISATION_LEVEL)
    options.slp_vectorization = packs_scalars
    with llvm.create_pass_builder(machine, options) as builder:
        manager = (
            llvm.create_new_module_pass_manager() if is_cold else builder.getModulePassManager()
        )
        manager.add_always_inliner_pass()  # Last, for the calls that the vectoriser has made.
        if is_cold:
            manager.add_sroa_pass()
            manager.add_simplify_cfg_pass()
        _unlocked("RunNewModulePassManager")(manager, module, builder)
        # llvmlite's own `close` does not reach this method, and leaks the pipeline.
        NewPassManager._dispose(manager)
        manager.detach()


def _object_file(module: Any, machine: Any) -> bytes:
    library = llvm.ffi.lib
    with llvm.ffi.OutputString() as error:
        if not (buffer := _unlocked("TargetMachineEmitToMemory")(machine, module, 1, error)):
            raise RuntimeError(str(error))
    data = ctypes.string_at(
        library.LLVMPY_GetBufferStart(buffer), library.LLVMPY_GetBufferSize(buffer)
    )
    library.LLVMPY_DisposeMemoryBuffer(buffer)
    return data


def _unlocked(name: str) -> Any:
    """A function of llvmlite's without its global lock. Each unit has its own LLVM context."""
    return getattr(llvm.ffi.lib, f"LLVMPY_{name}")._cfn


class MachineCode:
    """Object code that has been linked. Its memory is freed with this object."""

    def __init__(self, code: ObjectCode, recall: Recall) -> None:
        for name in (*platform.IMPLICIT_CALLS, *code.needs):
            _link(name, recall)
        # An engine must start with a module, and would spend time on compiling even an empty one.
        with llvm.parse_assembly("") as empty:
            self._engine = llvm.create_mcjit_compiler(empty, _new_machine(0))
            self._engine.remove_module(empty)
        for file in code.files:
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(file))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        """The address of a function or a variable that this code defines."""
        return int(self._engine.get_global_value_address(name))


_LINKED: set[str] = set()


def _link(name: str, recall: Recall) -> None:
    """Tell LLVM a symbol's address, or raise.

    MCJIT would link a missing symbol silently, and crash on the call. And a process on Windows may
    have several C libraries, of which it would take any.
    """
    if name in _LINKED:
        return
    address = (
        (name == pool.PARALLEL and _pool(recall).address(name))
        or (name in (kept_memory.KEEP, kept_memory.REOPEN) and _keeping(recall).address(name))
        or (name.startswith(ledger.PREFIX) and _ledger(recall).address(name))
        or externals.address_of(name)
        or offsets.address_of(name)
        or (name.startswith("anfora_") and _runtime(recall).address(name))
        or platform.process_symbol(name)
    )
    if not address:
        raise OSError(f"this process has no function {name}")
    llvm.add_symbol(name, address)
    _LINKED.add(name)


_PARTS: dict[str, MachineCode] = {}
"""The parts of the runtime that all variants share, by name. Each is linked when first needed."""


_PREPARED: dict[str, Future[ObjectCode]] = {}


@contextmanager
def preparing_runtime(recall: Recall) -> Iterator[None]:
    """Meanwhile get the parts that most variants need, on a core that the front end leaves idle."""
    host()
    with ThreadPoolExecutor(1, "anfora compiler") as thread:
        for name, text in ("runtime", _runtime_text), ("pool", pool.pool_text):
            if name not in _PARTS and name not in _PREPARED:
                _PREPARED[name] = thread.submit(_code_of_part, name, text, recall)
        yield


def _code_of_part(name: str, text: Callable[[], str], recall: Recall) -> ObjectCode:
    return recall(name, lambda: compile_llvm(text()))


def _part(
    name: str, text: Callable[[], str], after_fork: str | None, recall: Recall
) -> MachineCode:
    if name not in _PARTS:
        prepared = _PREPARED.pop(name, None)
        code = prepared.result() if prepared else _code_of_part(name, text, recall)
        _PARTS[name] = MachineCode(code, recall)
        # Results may be freed, and workers may run, during interpreter shutdown.
        offsets.keep_forever(_PARTS[name])
        if after_fork and hasattr(os, "register_at_fork"):
            reset = ctypes.PYFUNCTYPE(None)(_PARTS[name].address(after_fork))
            os.register_at_fork(after_in_child=reset)
    return _PARTS[name]


def _runtime_text() -> str:
    text = resources.files("anfora.native.runtime").joinpath("core.ll").read_text(encoding="utf-8")
    return text + platform.runtime_text(host()[0]) + interpreter_calls_text()


def _runtime(recall: Recall) -> MachineCode:
    return _part("runtime", _runtime_text, "anfora_after_fork", recall)


def runtime_address(name: str) -> int:
    """The address of a function of the runtime, which some code must already have linked."""
    return _PARTS["runtime"].address(name)


def _pool(recall: Recall) -> MachineCode:
    return _part("pool", pool.pool_text, pool.RESET, recall)


def _keeping(recall: Recall) -> MachineCode:
    return _part("kept memory", kept_memory.kept_memory_text, None, recall)


def _ledger(recall: Recall) -> MachineCode:
    return _part("ledger", ledger.ledger_text, None, recall)


def install_auditor(text: str) -> MachineCode:
    """Has the runtime report its blocks to the `@auditor` that this text defines."""

    def compile_now(_: str, make: Callable[[], ObjectCode]) -> ObjectCode:
        return make()

    offsets.keep_forever(code := MachineCode(compile_llvm(text), compile_now))
    hook = ctypes.c_void_p.from_address(_runtime(compile_now).address("anfora_auditor"))
    hook.value = code.address("auditor")
    return code


def limit_threads(count: int) -> None:
    """Set the most threads that a parallel loop uses. It does nothing until the pool is linked."""
    if code := _PARTS.get("pool"):
        limit = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int64)(code.address(pool.LIMIT))
        limit(min(count, pool.MOST_THREADS))
