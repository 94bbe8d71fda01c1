"""Greedy colourings of a pattern's columns. Those of one colour share a direction.

A set of colours is an int, with a bit for each, so the work is linear in the entries.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from anfora.sparsity.patterns import Array

NO_COLOUR = -1
"""That of a column with no entries."""
_DENSE = 256


def column_colours(pattern: Any) -> Array:
    """No two columns of one colour have an entry in the same row."""
    columns = _lists_of(pattern.tocsc())

    def in_order(order: Iterable[int]) -> list[int]:
        colours, in_row = [NO_COLOUR] * len(columns), [0] * pattern.shape[0]
        for column in order:
            taken = 0
            for row in columns[column]:
                taken |= in_row[row]
            free = _first_free(taken)
            colours[column] = free.bit_length() - 1
            for row in columns[column]:
                in_row[row] |= free
        return colours

    return _best(in_order, columns, least=longest_row(pattern))


def star_colours(pattern: Any) -> Array:
    """For a symmetric pattern: each entry, or else its mirror image, is alone in its colour.

    Neighbours differ in colour. Two columns with a common neighbour may share a colour only if
    that neighbour has a lower one, so no path of four has only two colours.
    """
    neighbours = _lists_of(pattern)

    def in_order(order: Iterable[int]) -> list[int]:
        own, around = [0] * len(neighbours), [0] * len(neighbours)
        for column in order:
            taken, others = 0, [x for x in neighbours[column] if x != column]
            for other in others:
                # With no colour yet, all the bits of `own[other] - 1` are set.
                taken |= own[other] | (around[other] & (own[other] - 1))
            own[column] = free = _first_free(taken)
            for other in others:
                around[other] |= free
        return [x.bit_length() - 1 for x in own]

    return _best(in_order, neighbours, least=2)


def count_of(colours: Array) -> int:
    return int(np.max(colours, initial=NO_COLOUR)) + 1


def longest_row(pattern: Any) -> int:
    return int(np.max(np.diff(pattern.indptr), initial=0))


def _first_free(taken: int) -> int:
    return ~taken & (taken + 1)


def _lists_of(compressed: Any) -> list[list[int]]:
    indices, starts = compressed.indices.tolist(), compressed.indptr.tolist()
    return [indices[start:end] for start, end in itertools.pairwise(starts)]


def _best(
    in_order: Callable[[Iterable[int]], list[int]], columns: list[list[int]], least: int
) -> Array:
    """The given order suits a band, and the fullest first suits a pattern with dense columns."""
    sizes = np.fromiter(map(len, columns), int, len(columns))
    given = np.flatnonzero(sizes)
    fullest = given[np.argsort(-sizes[given], kind="stable")]
    orders = [given, fullest]
    if len(given) and np.max(sizes) > _DENSE:  # Then the given order can take quadratic time.
        del orders[0]
    best = np.array(in_order(orders[0].tolist()), int)
    for order in orders[1:] if count_of(best) > least else ():
        best = min(best, np.array(in_order(order.tolist()), int), key=count_of)
    return best
