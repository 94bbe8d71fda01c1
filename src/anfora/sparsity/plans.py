"""Chooses the directions for a pattern, and finds each entry among their products."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.sparsity.colouring import column_colours, count_of, longest_row, star_colours
from anfora.sparsity.patterns import Array

_PER_REVERSE, _FOR_ANY_REVERSE = 1.5, 4
"""What directions in reverse mode cost, in those of forward mode."""


class Plan(NamedTuple):
    """How to compute a matrix from its products with seeds, and from those of its transpose.

    The first kind has one more seed than it has colours: `probe`, which checks the result.
    """

    starts: Array
    columns: Array
    """With `starts`, the pattern by compressed rows."""
    column_colours: Array
    row_colours: Array
    column_seeds: Array
    row_seeds: Array
    """These two number the seeds. Compiled code is specialised on a size, but not on an int."""
    sources: Array
    """Where each entry lies in the flattened products, which those of the transpose follow."""
    probe: Array


def plan_for(pattern: Any, *, is_symmetric: bool, may_transpose: bool) -> Plan:
    height, width = pattern.shape
    rows, columns = np.repeat(np.arange(height), np.diff(pattern.indptr)), pattern.indices
    by_row = np.zeros(height, bool)
    if is_symmetric:
        colours, row_colours = star_colours(pattern), np.full(height, -1)
        rows, columns = _readable(rows, columns, colours)
    else:
        by_row, colours, row_colours = _cheapest(pattern, may_transpose)
    ahead, behind = count_of(colours) + 1, count_of(row_colours)
    sources = np.where(
        by_row[rows],
        height * ahead + width * row_colours[rows] + columns,
        height * colours[columns] + rows,
    )
    largest = max(height * ahead + width * behind, len(sources), width)
    kept = (
        pattern.indptr,
        pattern.indices,
        colours,
        row_colours,
        np.arange(ahead),
        np.arange(behind),
    )
    integers = (x.astype(np.int32 if largest < 2**31 else int) for x in (*kept, sources))
    return Plan(*integers, np.random.default_rng(0).uniform(1, 2, width))  # type: ignore[call-arg]


def _cheapest(pattern: Any, may_transpose: bool) -> tuple[Array, Array, Array]:
    """Which rows reverse mode is to give, the colours of the columns, and those of the rows.

    It gives the rows that are longer than some bound: none of them, a few dense ones, or all.
    """
    lengths, longest = np.diff(pattern.indptr), longest_row(pattern)
    bounds = [longest, *([0, *(2**n for n in range(longest.bit_length()))] * may_transpose)]
    splits = {int(np.sum(lengths > bound)): lengths > bound for bound in bounds}.values()
    options = [(x, _only(pattern, ~x), _only(pattern, x).T.tocsr()) for x in splits]
    best, least = None, np.inf
    # No colouring has fewer colours than a row has entries, and most need not be tried.
    for by_row, *parts in sorted(options, key=lambda x: _cost(*map(longest_row, x[1:]))):
        if _cost(*map(longest_row, parts)) < least:
            colours = list(map(column_colours, parts))
            if (cost := _cost(*map(count_of, colours))) < least:
                best, least = (by_row, *colours), cost
    return best  # type: ignore[return-value]


def _only(pattern: Any, rows: Array) -> Any:
    part = pattern.copy()
    part.data &= np.repeat(rows, np.diff(pattern.indptr))
    part.eliminate_zeros()
    return part


def _cost(ahead: int, behind: int) -> float:
    return ahead + _PER_REVERSE * behind + _FOR_ANY_REVERSE * (behind > 0)


def _readable(rows: Array, columns: Array, colours: Array) -> tuple[Array, Array]:
    """For each entry, itself or its mirror image: one that is alone in its row and colour."""
    count = count_of(colours)
    shared, times = np.unique(rows * count + colours[columns], return_counts=True)
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    is_alone = times[np.searchsorted(shared, low * count + colours[high])] == 1
    return np.where(is_alone, low, high), np.where(is_alone, high, low)
