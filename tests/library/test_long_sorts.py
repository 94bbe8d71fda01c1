"""Long lanes are sorted by radix, whatever the range of their keys."""

import numpy as np
import pytest

import anfora

RANDOM, COUNT = np.random.default_rng(0), 3000
EXTREMES = np.array([-(2**63), 2**63 - 1, 0, -1])
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1.0]
LANES = {
    "equal": np.full(COUNT, 7),
    "few": RANDOM.integers(-3, 3, COUNT),
    "two digits": RANDOM.integers(0, 2**11 + 1, COUNT),
    "every bit": RANDOM.permutation(np.r_[RANDOM.integers(*EXTREMES[:2], COUNT), EXTREMES]),
    "unsigned": RANDOM.integers(0, 2**64, COUNT, np.uint64),
    "floats": RANDOM.permutation(np.r_[RANDOM.normal(size=COUNT), SPECIAL * 3]),
    "rows": RANDOM.normal(size=(3, COUNT)).round(1),
}


@pytest.mark.parametrize("name", LANES)
def test_order_is_numpys(name):
    def order(x):
        return np.argsort(x, kind="stable")

    np.testing.assert_array_equal(anfora.jit(order)(LANES[name]), order(LANES[name]))
