"""The results of `pearsonr` and `linregress`, where CPython gets to see them."""

import numpy as np
import pytest
from scipy import stats

import anfora
from tests.support.harness import assert_same_with_gradient

X = np.array([0.3, 1.2, 2.5, 4.0])


def test_they_are_returned_as_scipys_own(open_world):
    def run(x):
        return stats.pearsonr(x, x * x), stats.linregress(x, x * x)

    (correlation, line), wanted = anfora.jit(run)(X), run(X)
    assert (type(correlation), type(line)) == tuple(map(type, wanted))
    assert correlation.confidence_interval() == pytest.approx(wanted[0].confidence_interval())
    assert line.intercept_stderr == pytest.approx(wanted[1].intercept_stderr)


def test_they_unpack():
    def run(x):
        (r, _), (slope, intercept, *_) = stats.pearsonr(x, X**2), stats.linregress(X, x * x)
        return r + slope * intercept

    assert_same_with_gradient(run, X)
