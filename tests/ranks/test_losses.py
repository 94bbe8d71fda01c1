"""The ranks' verdict on their results, for more ranks than a test can launch."""

import numpy as np
import pytest

import anfora
from anfora.ranks.losses import Ambiguity, LossReport, Origin, Result, count_holders

OWN, COPY, MIXED = Origin.OWN, Origin.RECEIVED, Origin.FROM_RECEIVED


def counts(values, origins=None, itemsize=8):
    """Of ranks in a chain, each of which sends what it returns."""
    ranks, reports = range(len(values)), []
    for rank, value, origin in zip(ranks, values, origins or [MIXED] * len(ranks), strict=True):
        result = Result(origin, int(np.float64(value).view(np.int64)), 0, itemsize, True, True)
        reports.append(
            LossReport(rank, result, frozenset({rank - 1, rank + 1} & {*ranks}), rank, rank)
        )
    return [count_holders(reports, rank) for rank in ranks]


@pytest.mark.parametrize(
    "values", [[1, 2, 1], [3, 0, 0, 0], [np.nan, np.nan], [np.inf, np.inf], [1, 1 + 1e-9]]
)
def test_parts_add_up(values):
    assert counts(values) == [1] * len(values)


def test_two_of_many_parts_may_be_close_in_single_precision():
    assert counts([1, 1 + 2**-22, *range(2, 64)], itemsize=4) == [1] * 64


@pytest.mark.parametrize("values", [[0, 0], [1, 1 + 2**-50, 1], [1, 2, 1, 2], [5, 1, 1, 7]])
def test_equal_results_are_ambiguous_on_all_ranks(values):
    assert set(counts(values)) == {Ambiguity.EQUAL_AFTER_MESSAGES}


def test_a_copy_is_its_senders_loss():
    assert counts([1, 1, 1, 2, 2, 3], [MIXED, COPY, COPY, COPY, OWN, MIXED]) == [3, 3, 3, 2, 2, 1]


@pytest.mark.parametrize(
    ("values", "origins"), [([1, 1, 1], [OWN, COPY, OWN]), ([1, 2, 1], [COPY, MIXED, COPY])]
)
def test_a_copy_needs_one_original(values, origins):
    assert set(counts(values, origins)) == {Ambiguity.EQUAL_AFTER_MESSAGES}


def test_a_rank_that_returns_none_is_told_what_to_return():
    with pytest.raises(anfora.CompileError, match=r"a rank that has no loss returns 0\.0"):
        anfora.grad(lambda x: None)(1.0)
