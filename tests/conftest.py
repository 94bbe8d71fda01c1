import gc
import os
import zlib
from contextlib import nullcontext
from types import SimpleNamespace

# The tests run in parallel, on matrices too small to share.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each test compiles its own code. Those of the cache turn it on, in folders of their own.
os.environ["ANFORA_CACHE"] = "0"
# Or a test of the compiler could pass by leaving its subject to CPython. See `open_world`.
os.environ.setdefault("ANFORA_STRICT", "1")
# Tests start many interpreters, and each would compile the package's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import numpy as np
import pytest

from anfora import config
from anfora.driver.compiler import Observer, observing
from anfora.ir import verify
from anfora.native import jit
from anfora.native.runtime import audit

pytest.register_assert_rewrite("tests.support.harness")

THOROUGH_ONE_IN = 16
OPTIMISED_IN_REMAINDER = {
    *("test_programs", "test_combined_features", "test_language", "test_mixed_numbers"),
    *("test_rows", "test_complex_numbers", "test_linear_algebra"),
    *("test_matrix_routines", "test_matrix_order"),
    *("test_jacobians_and_vmap", "test_custom_rules_and_checkpoints", "test_pullbacks"),
    *("test_special_points", "test_kinks", "test_repeated_eigenvalues"),
}
"""The realistic programs, the library and the derivatives."""


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="treat every test as marked so")
    parser.addoption("--remainder", action="store_true", help="run what `make test` leaves out")


def pytest_collection_modifyitems(config, items):
    """The remainder is the slow tests, and some that `make test` ran without LLVM's optimiser."""
    if not config.getoption("remainder"):
        return
    kept, done = [], []
    for item in items:
        is_unoptimised = item.path.stem in OPTIMISED_IN_REMAINDER and not is_thorough(item)
        if is_unoptimised:
            item.add_marker("thorough")
        (kept if is_unoptimised or item.get_closest_marker("slow") else done).append(item)
    config.hook.pytest_deselected(items=done)
    items[:] = kept


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks thousands of tests, and SciPy.


def is_thorough(test):
    """Those that are marked so, and a fixed sample of the rest."""
    return (
        test.config.getoption("thorough")
        or test.get_closest_marker("thorough")
        or zlib.crc32(test.nodeid.encode()) % THOROUGH_ONE_IN == 0
    )


@pytest.fixture(autouse=True)
def _compile_with_checks(request, monkeypatch):
    """LLVM's optimiser, and verifying between passes, together double the time of a test."""
    thorough, latest = is_thorough(request.node), SimpleNamespace(program=None, changes=0)

    def after_pass(self, name, program, pipeline):
        changes = pipeline.fired.total()
        if thorough and changes > latest.changes:
            verify(program)
        latest.program, latest.changes = program, changes

    def after_stage(self, name):
        if name in ("source", "lowered"):
            verify(latest.program)

    monkeypatch.setattr(Observer, "after_pass", after_pass)
    monkeypatch.setattr(Observer, "after_stage", after_stage)
    if not thorough:
        monkeypatch.setattr(jit, "OPTIMISATION_LEVEL", 0)


@pytest.fixture(autouse=True)
def _settings_of_its_own(monkeypatch):
    """Undoing a patch of a setting assigns it, and so would hide its variable from later tests."""
    monkeypatch.setattr(config, "_assigned", dict(config._assigned))


@pytest.fixture
def open_world(monkeypatch):
    """Lets code that cannot be compiled run in CPython, as it does by default."""
    monkeypatch.setattr(config, "strict", False)


@pytest.fixture
def compilations():
    """The requests that the compiler gets during the test."""
    requests = []
    with observing(lambda request: nullcontext(requests.append(request))):
        yield requests


@pytest.fixture(autouse=True)
def memory_faults():
    """Runs the test in the runtime's checking mode. One that plants faults sets `expected`."""
    before, faults = audit.tally(), SimpleNamespace(expected=0)
    yield faults
    assert not audit.tally().fault_since(before._replace(faults=before.faults + faults.expected))


@pytest.fixture(autouse=True)
def _no_numpy_warnings():
    with np.errstate(all="ignore"):
        yield
