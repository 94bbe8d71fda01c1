"""Turns the names that a structural run gives into a pattern. See Note [Structure]."""

from __future__ import annotations

import itertools
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

Array: TypeAlias = Any

_SMALL = 48
"""A larger union is not written out unless it is a row, since each term of a sum would copy it."""


def pattern_of(unions: Array, rows: Array, width: int) -> Any:
    """A boolean `csr_array`, with sorted indices, whose rows are the sets with these names."""
    # A name is its set's index here, as the names of unions count from the end.
    sets: list[Any] = [frozenset(), *map(frozenset, zip(range(width))), *[None] * len(unions)]
    for name, first, second in zip(itertools.count(-1, -1), *unions.T.astype(int).tolist()):
        left, right = sets[first], sets[second]
        if type(left) is tuple or type(right) is tuple or len(both := left | right) > _SMALL:
            sets[name] = first, second
        else:
            sets[name] = (
                left if len(both) == len(left) else right if len(both) == len(right) else both
            )
    names = rows.astype(int).tolist()
    for name in sorted(set(names), reverse=True):  # An earlier row may be part of a later one.
        if type(sets[name]) is tuple:
            sets[name] = _members(name, sets)
    found = [sets[name] for name in names]
    starts = np.cumsum([0, *map(len, found)])
    columns = np.fromiter(itertools.chain.from_iterable(found), int, starts[-1])
    pattern = csr_array((np.ones(len(columns), bool), columns, starts), (len(names), width))
    pattern.sort_indices()
    return pattern


def _members(name: int, sets: list[Any]) -> frozenset[int]:
    members: set[int] = set()
    seen = set(pending := [name])
    while pending:
        if type(parts := sets[pending.pop()]) is tuple:
            pending += (part for part in parts if part not in seen)
            seen.update(parts)
        else:
            members |= parts
    return frozenset(members)
