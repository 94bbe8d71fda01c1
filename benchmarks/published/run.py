"""Take the gradients of tasks on published packages, each in a process of its own.

A gradient is held against finite differences, and its time against that of CPython's value alone.
It exits with 1 if any is wrong. A refusal or a timeout is only reported.
"""

import argparse
import ast
import importlib
import subprocess
import sys
import time
import timeit
from collections import Counter
from pathlib import Path

import anfora

FOLDER = Path(__file__).parent
sys.path.insert(0, str(FOLDER.parents[1]))

from tests.support.compare import difference, gradient_difference  # noqa: E402

MARK = "outcome: "


def outcome_of(module, name):
    cases = importlib.import_module(module).GRAD_CASES
    function, make_args = next(case[:2] for case in cases if case[0].__name__ == name)
    compiled, began = anfora.value_and_grad(function), time.perf_counter()
    try:
        value, gradient = compiled(*make_args())
    except anfora.CompileError as error:
        return f"refused: {error.args[0]}"
    seconds = time.perf_counter() - began
    fault = difference(value, function(*make_args()))
    if fault := fault or gradient_difference(function, make_args, gradient):
        return f"wrong: {fault}"
    args = make_args()
    ours, plain = (
        min(timeit.repeat(lambda run=run: run(*args), number=1, repeat=10))
        for run in (compiled, function)
    )
    return f"right: first call {seconds:.1f} s, then {ours / plain:.2f} of CPython's value"


def outcome_in_a_process(module, name, seconds):
    command = [sys.executable, __file__, "--task", module, name]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return f"timeout: over {seconds} s"
    if MARK in done.stdout:
        return done.stdout.rpartition(MARK)[2].strip()
    return "failed: " + done.stderr.strip().rpartition("\n")[2]


def task_names(file):
    """Read from the text, since an import of some of these packages takes many seconds."""
    *_, cases = ast.parse(file.read_text(encoding="utf-8")).body
    return [case.elts[0].id for case in cases.value.elts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="such as tmm; all of them by default")
    parser.add_argument("--timeout", type=int, default=120, help="seconds for each task")
    parser.add_argument("--task", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.task:
        print(MARK + outcome_of(*options.task))
        return 0
    files = [FOLDER / f"with_{name}.py" for name in options.packages]
    tally = Counter()
    for file in files or sorted(FOLDER.glob("with_*.py")):
        for name in task_names(file):
            outcome = outcome_in_a_process(file.stem, name, options.timeout)
            tally[outcome.partition(":")[0]] += 1
            print(f"{file.stem[5:]:24}{name:30}{outcome}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in tally.most_common()))
    return int(bool(tally["wrong"]))


if __name__ == "__main__":
    sys.exit(main())
