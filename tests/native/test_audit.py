"""The runtime's checking mode, which every test runs in, sees what it is meant to."""

import ctypes

import numpy as np
import pytest

import anfora
from anfora.ir import parse
from anfora.native.runtime import audit

UNCHECKED = """anf 1
graph @main(%size: i64, %at: i64) -> (ref<f64[?]>) {
  %memory = allocate(%size, dtype=f64, shape=[none])
  %element = index(%memory, %at, axes=[0])
  WRITE(%element, 1.5)
  return %memory
}
"""


def writer(op="store"):
    return anfora.jit(parse(UNCHECKED.replace("WRITE", op)))


@pytest.mark.parametrize("op", ["store", "accumulate"])
def test_write_out_of_bounds(op, memory_faults):
    write, before = writer(op), audit.tally().faults
    for size, at, faults in [(8, 7, 0), (8, 8, 1), (8, 15, 2), (0, 0, 3), (1000, 1000, 4)]:
        write(size, at)
        assert audit.tally().faults == before + faults
    memory_faults.expected = 4


def test_write_before_the_start(memory_faults):
    writer()(8, -1)
    memory_faults.expected = 1


def test_fresh_memory_is_poisoned():
    write = writer()
    write(3, 0)
    np.testing.assert_equal(write(3, 1)[0], [np.nan, 1.5, np.nan])


def test_freed_memory_is_poisoned_and_watched(memory_faults):
    write = writer()
    dangling = ctypes.c_double.from_address(write(50, 0)[0].ctypes.data)  # Still in the pool.
    assert np.isnan(dangling.value)
    dangling.value = 2.0
    write(50, 0)
    memory_faults.expected = 1


def test_results_own_their_buffers():
    write, before = writer(), audit.tally()
    results = [write(8, 0) for _ in range(3)]
    assert audit.tally()[:2] == (before.live + 3, before.owned + 3)
    results.clear()
    assert audit.tally() == before
