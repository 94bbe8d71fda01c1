"""A plugin for pytest that runs the slice of the suite which tells most about a platform.

It applies unless tests are named on the command line.
"""

import importlib.metadata
import platform
import sys
import zlib

import pytest

SLICE = {
    "tests/platforms": None,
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
    "tests/frontend/source/test_source_files.py": 2,
    "tests/cache/test_disk_cache.py::test_gradient_is_compiled_once": None,
    "tests/cache/test_disk_cache.py::test_damaged_entry_is_replaced": 1,
    "tests/cache/test_disk_cache.py::test_racing_writers_never_mix": None,
    "tests/cache/test_shortcuts.py": 12,
    "tests/native/test_process_survival.py::test_eight_threads_compile_and_call_at_once": 1,
    "tests/native/test_process_survival.py::test_endless_recursion_on_any_stack": 1,
}
"""Of the tests at each path, a fixed one in so many is run. None means all, on every platform."""


def pytest_addoption(parser):
    parser.addoption("--thinning", type=int, default=1, help="sample this many times fewer tests")


def is_sliced(config):
    return config.args_source is not pytest.Config.ArgsSource.ARGS


def pytest_configure(config):
    if is_sliced(config):
        config.args = list(SLICE)


def pytest_collection_modifyitems(config, items):
    def is_sampled(test):
        one_in = next(n for path, n in SLICE.items() if test.nodeid.startswith(path))
        number = zlib.crc32(test.name.encode())
        return one_in is None or number % (one_in * config.getoption("thinning")) == 0

    if is_sliced(config):
        items[:] = [x for x in items if is_sampled(x) and not x.get_closest_marker("slow")]


def pytest_terminal_summary(terminalreporter):
    versions = (f"{x} {importlib.metadata.version(x)}" for x in ("numpy", "scipy", "llvmlite"))
    python = f"Python {platform.python_version()}{getattr(sys, 'abiflags', '')}"
    terminalreporter.write_line(", ".join([sys.platform, platform.machine(), python, *versions]))
