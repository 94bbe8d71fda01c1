"""A plugin for pytest that runs the slice of the suite which tells most about a platform.

It applies unless tests are named on the command line.
"""

import importlib.metadata
import platform
import sys

import pytest

ALWAYS = 0
SLICE = {
    "tests/platforms/test_system.py": ALWAYS,
    "tests/platforms/test_replaced_inputs.py": ALWAYS,
    "tests/platforms/test_new_pythons.py": ALWAYS,
    "tests/platforms/test_macos.py::test_mach_o_is_linked_and_runs": ALWAYS,
    "tests/platforms/test_typed_code.py": 1,
    "tests/frontend/source/test_source_files.py": 1,
    "tests/frontend/source/test_decompile.py": 1,
    "tests/corpus/test_workloads.py::test_native_value": 4,
    "tests/corpus/test_workloads.py::test_native_gradient": 2,
    "tests/ops/test_declarations.py::test_type_rule_and_native_code_agree_with_the_reference": 4,
    "tests/llvm": 12,
    "tests/library/test_rows.py::test_function": 30,
    "tests/library/test_linear_algebra.py": 8,
    "tests/library/test_draws.py": 12,
    "tests/lower/test_spreading.py": 10,
    "tests/api/test_pullbacks.py": 6,
    "tests/frontend/inputs/test_native_containers.py": 12,
    "tests/frontend/host/test_effects.py": 8,
    "tests/cache/test_disk_cache.py::test_gradient_is_compiled_once": ALWAYS,
    "tests/cache/test_disk_cache.py::test_damaged_entry_is_replaced": 1,
    "tests/cache/test_disk_cache.py::test_racing_writers_never_mix": ALWAYS,
    "tests/cache/test_shortcuts.py": 12,
    "tests/native/test_process_survival.py::test_eight_threads_compile_and_call_at_once": 1,
    "tests/native/test_process_survival.py::test_endless_recursion_on_any_stack": 1,
}
"""Of the tests at each path, one in so many is run. `ALWAYS` means all, whatever the thinning."""


def pytest_addoption(parser):
    parser.addoption("--thinning", type=int, default=1, help="sample this many times fewer tests")


def is_sliced(config):
    return config.args_source is not pytest.Config.ArgsSource.ARGS


def pytest_configure(config):
    if is_sliced(config):
        config.args = list(SLICE)


def pytest_collection_modifyitems(config, items):
    """Takes tests at even steps, starting with the first at each path."""
    if is_sliced(config):
        steps = {path: one_in * config.getoption("thinning") or 1 for path, one_in in SLICE.items()}
        items[:] = [
            test
            for path, step in steps.items()
            for test in [x for x in items if x.nodeid.startswith(path)][::step]
        ]


def pytest_terminal_summary(terminalreporter):
    versions = (f"{x} {importlib.metadata.version(x)}" for x in ("numpy", "scipy", "llvmlite"))
    python = f"Python {platform.python_version()}{getattr(sys, 'abiflags', '')}"
    terminalreporter.write_line(", ".join([sys.platform, platform.machine(), python, *versions]))
