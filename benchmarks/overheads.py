"""Time what is not the computation itself: the import, a small call, and the first call.

Imports and first calls are CPU milliseconds of the main thread, each the least over several fresh
processes with warm `.pyc` files. "cold" has an empty cache, and "cached" the one that it left.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

WORKLOADS = Path(__file__).parent / "workloads"
TIMED = """
import time
{setup}
start = time.thread_time()
{statement}
print(1e3 * (time.thread_time() - start))
"""
LOAD_WORKLOAD = """
import importlib, sys, anfora
sys.path.insert(0, sys.argv[1])
workload = importlib.import_module(sys.argv[2])
args = workload.make_args(sys.argv[3])
"""

SCALE, SHIFT, WEIGHTS = 2.0, 3, np.ones(4)


def double(x):
    return x * 2.0


def with_globals(x):
    return np.abs(x) * SCALE + WEIGHTS * SHIFT


def in_new_process(setup, statement, *argv, **variables):
    environment = {**os.environ, **variables}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    script = TIMED.format(setup=setup, statement=statement)
    return float(subprocess.check_output([sys.executable, "-c", script, *argv], env=environment))


def print_row(name, first, second):
    print(f"{name:24}{first:10.0f}{second:10.0f}{first / second:10.2f}", flush=True)


def print_heading(name, first, second):
    print(f"\n{name:24}{first:>10}{second:>10}{'ratio':>10}")


def imports(rounds):
    print_heading("ms", "anfora", "numba")
    turns = [
        [in_new_process("", f"import {name}") for name in ("anfora", "numba")]
        for _ in range(3 * rounds)
    ]
    print_row("import", *np.min(turns, axis=0))


def calls(rounds):
    import numba

    import anfora

    anfora.config.cache = False
    print_heading("ns a call", "anfora", "numba")
    cases = {
        "array of 4": (double, np.ones(4)),
        "array of 4, globals": (with_globals, np.ones(4)),
        "float": (double, 1.0),
    }
    for name, (function, x) in cases.items():
        tools = anfora.jit(function), numba.njit(function)
        for tool in tools:
            np.testing.assert_allclose(tool(x), function(x))
        timers = [timeit.Timer("tool(x)", globals={"tool": tool, "x": x}) for tool in tools]
        turns = [[timer.timeit(1000) for timer in timers] for _ in range(100 * rounds)]
        print_row(name, *1e6 * np.min(turns, axis=0))


def first_calls(paths, size, rounds):
    print_heading("ms for the first call", "cached", "cold")
    statement = "anfora.value_and_grad(workload.objective)(*args)"
    for path in paths:
        run, turns = (LOAD_WORKLOAD, statement, path.parent, path.stem, size), []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as folder:
                cold = in_new_process(*run, ANFORA_CACHE="1", ANFORA_CACHE_DIR=folder)
                cached = in_new_process(*run, ANFORA_CACHE="1", ANFORA_CACHE_DIR=folder)
            turns.append((cached, cold))
        print_row(path.stem, *np.min(turns, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="workload files (default: all)")
    parser.add_argument("--size", choices=("small", "large"), default="small")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    imports(options.rounds)
    calls(options.rounds)
    first_calls(options.paths or sorted(WORKLOADS.glob("[!_]*.py")), options.size, options.rounds)


if __name__ == "__main__":
    main()
