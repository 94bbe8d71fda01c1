"""The workloads at full size, as users run them: cache on, threads, and the real allocator.

The suite's `conftest.py` turns all that off, so `make test-all` runs this file without it.
"""

import os
from functools import partial

import more_workloads
import numpy as np
import pytest
import workloads

import anfora
from tests.support.compare import difference, flat, gradient_difference, structure_difference
from tests.support.harness import modules_in

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _defaults_and_an_empty_cache(tmp_path, monkeypatch, pytestconfig):
    assert pytestconfig.getoption("noconftest")
    for name in [name for name in os.environ if name.startswith("ANFORA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANFORA_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize("workload", [*modules_in(workloads), *modules_in(more_workloads)])
def test_large_workload(workload, monkeypatch):
    objective, make_args = workload.objective, partial(workload.make_args, "large")
    expected, compiled = objective(*make_args()), anfora.jit(objective)
    value, gradient = anfora.value_and_grad(objective)(*make_args())
    assert difference((compiled(*make_args()), value), (expected, expected)) is None
    assert structure_difference(gradient, make_args()[0]) is None
    # At this size CPython is too slow for differences, so they are those of the compiled value.
    assert gradient_difference(compiled, make_args, gradient) is None

    monkeypatch.delattr(
        "anfora.driver.compiler._lowered"
    )  # The code can now come only from the cache.
    again = anfora.value_and_grad(objective)(*make_args())
    np.testing.assert_array_equal(flat(again), flat((value, gradient)))
