"""Sorting, merging and matching the indices of sparse matrices, by counting.

A *key* is a row's or a column's number, and is already known to be in `range(size)`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Node
from anfora.library.core.intrinsics import as_array
from anfora.library.core.registry import Array, outlined, staged
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import load, ref


def picked(array: Array, *places: Array) -> Array:
    """`array[places]`, unchecked."""
    return gather(array, *[as_array(x, int) for x in places])


@staged
def _added(start: Node, terms: Node, places: Node) -> Node:
    sums = ref(start)
    scatter_add(sums, terms, places)
    return load(sums)


def totals(terms: Array, keys: Array, size: int) -> Array:
    """For each key, the sum of the terms that have it. They may be rows."""
    if terms.dtype == bool:
        return totals(terms.astype(int), keys, size) > 0
    return _added(np.zeros((size, *terms.shape[1:]), terms.dtype), terms, as_array(keys, int))


@outlined
def pointers(keys: Array, size: int) -> Array:
    """Where each key starts once they are sorted, and then their number."""
    starts = np.zeros(size + 1, int)
    for key in keys:
        starts[key + 1] += 1
    for key in range(size):
        starts[key + 1] += starts[key]
    return starts


def _placed(keys: Array, free: Array) -> Array:
    order = np.empty(len(keys), int)
    for k in range(len(keys)):
        order[free[keys[k]]] = k
        free[keys[k]] += 1
    return order


@outlined
def stable_order(keys: Array, size: int) -> Array:
    return _placed(keys, pointers(keys, size))


@outlined
def distinct_pairs(major: Array, minor: Array, sizes: Any) -> tuple[Array, Array]:
    """Numbers the distinct pairs of keys in sorted order.

    Gives the number of each pair, and where each number first occurs.
    """
    order = stable_order(minor, sizes[1])
    order = picked(order, stable_order(picked(major, order), sizes[0]))
    numbers, firsts = np.empty(len(major), int), np.empty(len(major), int)
    count, last = 0, -1
    for k in order:
        pair = int(major[k]) * sizes[1] + int(minor[k])
        if pair != last:
            firsts[count] = k
            count, last = count + 1, pair
        numbers[k] = count - 1
    return numbers, firsts[:count]


@outlined
def matches(left: Array, right: Array, size: int) -> tuple[Array, Array]:
    """All the positions `i` and `j` with `left[i] == right[j]`, in order of `i` and then of `j`."""
    starts = pointers(right, size)
    order = _placed(right, starts.copy())
    count = int(np.sum(picked(starts, left + 1) - picked(starts, left)))
    in_left, in_right = np.empty(count, int), np.empty(count, int)
    found = 0
    for i in range(len(left)):
        for place in range(starts[left[i]], starts[left[i] + 1]):
            in_left[found], in_right[found] = i, order[place]
            found += 1
    return in_left, in_right
