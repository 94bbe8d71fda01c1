"""The interpreter outlives what compiled code does. Dangerous cases get their own process."""

import gc
import linecache
import mmap
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from generated import function_of

import anfora
from anfora.native.jit import MachineCode
from anfora.native.runtime import audit

pytestmark = pytest.mark.thorough

PRELUDE = """
import gc, os, platform, signal, sys, threading, warnings, numpy as np, anfora
from unittest import mock

signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.

def expect(error, compiled, *args):
    try:
        compiled(*args)
    except error as raised:
        return str(raised)
    raise SystemExit(f"no {error} from {compiled}")

def endless(x, limit):
    while x != limit:
        x = 3.9 * x * (1 - x)
    return x
"""


@pytest.fixture
def run(tmp_path):
    def run_script(text):
        (script := tmp_path / "script.py").write_text(PRELUDE + text)
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run_script


def test_ctrl_c_stops_every_kind_of_loop(run):
    """The timer is a Python thread, so the loops must also let go of the GIL."""
    printed = run("""
def counted(x, n):
    for _ in range(n):
        x = 3.9 * x * (1 - x)
    return x

def branching(n):
    return 1.0 if n < 2 else branching(n - 1) + np.sin(branching(n - 2))

def stepping(u, n):
    for _ in range(n):
        u = np.cos(u)
    return u

def by_rows(table, ends, x):
    while x < 1:
        for k in range(ends[0], ends[1]):
            x = x * table[k] + 0.1
    return x

def on_the_spot(table, n):
    x = 0.3
    for row in range(len(table)):
        for k in range(n):
            x = 3.9 * x * (1 - x) + table[row + 0 * k]
    return x

anfora.config.num_threads = 3
starts, limits = np.full(40_000, 0.3), np.full(40_000, 0.3)
last_only = np.r_[limits[1:], 2.0]
for compiled, brief, long in [
    (anfora.jit(endless), (0.3, 0.3), (0.3, 2.0)),
    (anfora.jit(counted), (0.3, 1), (0.3, 2**62)),
    (anfora.jit(branching), (3,), (500,)),
    (anfora.jit(stepping), (starts, 1), (starts, 2**62)),
    (anfora.jit(by_rows), (starts, np.array([0, 3]), 1.0), (starts, np.array([0, 3]), 0.3)),
    (anfora.jit(on_the_spot), (np.zeros(50), 1), (np.zeros(50), 2**62)),
    (anfora.vmap(endless), (starts, limits), (starts, last_only)),
]:
    before = compiled(*brief)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    expect(KeyboardInterrupt, compiled, *long)
    print(np.array_equal(compiled(*brief), before))
""")
    assert printed.split() == ["True"] * 7


def test_endless_recursion_on_any_stack(run):
    """The system maps a small stack where a large one was."""
    printed = run("""
def down(x, n):
    return x if n == 0 else np.sin(down(x, n - 1))

def attempt(compiled):
    expect(RecursionError, compiled, 0.0, -1)
    print(compiled(0.0, 3))

def on_stack(kibibytes, compiled):
    threading.stack_size(kibibytes * 1024)
    (thread := threading.Thread(target=attempt, args=[compiled])).start()
    thread.join()
    threading.Event().wait(0.02)  # Its stack goes a moment later.

least = 128 if platform.machine() == "aarch64" else 64  # Linux on ARM allows no smaller stack.
attempt(compiled := anfora.jit(down))
for kibibytes in (65536, 20_000, 65536, 128, least):
    on_stack(kibibytes, compiled)
on_stack(least, anfora.grad(down))
""")
    assert printed.split() == ["0.0"] * 6 + ["1.0"]


def test_ctrl_c_while_compiling(run):
    printed = run("""
from anfora.driver.compiler import Observer

compiled, limit = anfora.jit(endless), sys.getrecursionlimit()
with mock.patch.object(Observer, "after_stage", lambda *_: signal.raise_signal(signal.SIGINT)):
    expect(KeyboardInterrupt, compiled, 0.3, 0.3)
print(gc.isenabled(), sys.getrecursionlimit() == limit, flush=True)
threading.Thread(target=lambda: print(compiled(0.3, 0.3))).start()
""")
    assert printed.split() == ["True", "True", "0.3"]


def test_tape_or_array_beyond_memory(run):
    printed = run("""
import resource

def long_run(x, n):
    for _ in range(n):
        x = x * x - 1.0
    return x

def large(n):
    return np.ones(n)

gradient, ones = anfora.grad(long_run), anfora.jit(large)
gradient(0.5, 1), ones(3)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
print("checkpoint" in expect(MemoryError, gradient, 0.5, 10**12))
print("smaller arrays" in expect(MemoryError, ones, 2**30))
print(gradient(0.5, 1), np.ones(2**23).size == 2**23, ones(2**24).sum() == 2**24)
""")
    assert printed.split() == ["True", "True", "1.0", "True", "True"]


def test_exit_with_work_in_flight(run):
    printed = run("""
compiled, mapped, starts = anfora.jit(endless), anfora.vmap(endless), np.full(40_000, 0.3)
compiled(0.3, 0.3), mapped(starts, starts)
threading.Thread(target=compiled, args=(0.3, 2.0), daemon=True).start()
threading.Thread(target=mapped, args=(starts, starts + 2), daemon=True).start()
threading.Event().wait(0.2)
warnings.simplefilter("ignore")  # Of forking beside threads.
if not os.fork():
    print(mapped(starts, starts)[0], flush=True)
    os._exit(0)
os.wait()
""")
    assert printed.split() == ["0.3"]


def test_fork_and_spawn_after_the_pool_has_run(run):
    """A child starts workers of its own. A compiled function reaches it by pickling."""
    printed = run("""
import multiprocessing

@anfora.jit
def total(u):
    return np.sum(np.sin(u))

def in_child(compiled, u):
    anfora.config.num_threads = 3
    before = len(os.listdir("/proc/self/task"))
    return compiled(u), len(os.listdir("/proc/self/task")) - before

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of forking beside threads.
    job = total, np.linspace(0, 1, 1_000_000)
    wanted = in_child(*job)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(in_child, job) == wanted, wanted[1])
""")
    assert printed.split() == ["True", "2"] * 2


def test_fork_and_exit_while_another_thread_compiles(run):
    printed = run("""
def keep_compiling():
    while True:
        anfora.grad(endless)(0.3, 0.3)
        has_compiled.set()

has_compiled = threading.Event()
threading.Thread(target=keep_compiling, daemon=True).start()
has_compiled.wait()
warnings.simplefilter("ignore")
if not os.fork():
    print(anfora.jit(endless)(0.3, 0.3), gc.isenabled(), flush=True)
    os._exit(0)
os.wait()
""")
    assert printed.split() == ["0.3", "True"]


def smoothed(u, steps):
    for _ in range(steps):
        u = 0.5 * (u + np.cos(u[::-1]))
    return u.sum()


def test_long_call_lets_other_threads_run():
    """With so long an interval, this thread runs again only if the other lets go of the GIL."""
    compiled, u, order = anfora.jit(smoothed), np.ones(100), []
    compiled(u, 1)
    thread = threading.Thread(target=lambda: order.append(compiled(u, 300_000)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        thread.start()
        order.append("first")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["first", pytest.approx(smoothed(u, 100))]


@pytest.mark.parametrize("stack_bytes", [0, 128 * 1024])
def test_eight_threads_compile_and_call_at_once(stack_bytes):
    shared, start, found = anfora.value_and_grad(smoothed), threading.Barrier(8), {}
    u = np.linspace(0, 1, 30_000)

    def work(n):
        own = anfora.jit(lambda x: x * n)
        start.wait()
        found[n] = [(own(2.0), shared(u, 20)[1].tobytes()) for _ in range(5)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(8)]
    threading.stack_size(stack_bytes)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert threading.stack_size(0) == stack_bytes
    assert found == {n: [(2.0 * n, shared(u, 20)[1].tobytes())] * 5 for n in range(8)}


def picked(x, i):
    doubled = x * 2.0
    return doubled[i], doubled, x[1:]


def test_a_million_calls_leave_memory_and_reference_counts_flat():
    compiled, x = anfora.jit(picked), np.ones(40)
    compiled(x, 0)
    watched = [x, x.dtype, np.float64, IndexError, picked]
    gc.collect()
    before, blocks = [*map(sys.getrefcount, watched)], sys.getallocatedblocks()
    buffers = audit.tally().live
    for n in range(1_000_000):
        try:  # noqa: SIM105
            compiled(x, 40 if n % 500 == 0 else 3)
        except IndexError:
            pass
    gc.collect()
    assert [*map(sys.getrefcount, watched)] == before
    assert sys.getallocatedblocks() < blocks + 500
    assert audit.tally().live == buffers


def test_dropped_functions_leave_nothing_behind(request):
    """With `--thorough` there are a thousand, after enough to fill the caches of source."""

    def compile_and_drop(numbers):
        for n in numbers:
            function = function_of(f"def f(x):\n    return x[1] * {n}.5\n")
            compiled = anfora.grad(function)
            assert compiled(x)[1] == n + 0.5
            gone.extend(map(weakref.ref, (function, function.__code__, compiled)))
            del linecache.cache[function.__code__.co_filename]

    def holdings():
        gc.collect()
        assert not any(reference() for reference in gone)
        gone.clear()
        engines = sum(type(item) is MachineCode for item in gc.get_objects())
        return engines, audit.tally().live, *map(sys.getrefcount, (x, x.dtype, IndexError))

    x, gone = np.ones(2), []
    first, count = (100, 1000) if request.config.getoption("thorough") else (1, 10)
    compile_and_drop(range(first))
    before, resident = holdings(), resident_bytes()
    compile_and_drop(range(first, first + count))
    assert holdings() == before
    assert resident_bytes() < resident + 8 * 2**20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def test_result_outlives_its_function():
    compiled = anfora.jit(picked)
    result, gone = compiled(np.ones(40), 0), weakref.ref(compiled)
    del compiled
    gc.collect()
    assert gone() is None
    assert result[1].tolist() == [2.0] * 40
