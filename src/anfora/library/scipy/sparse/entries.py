"""A sparse matrix as a list of entries, and the algebra of such lists.

Note [Sparse entries]

Every format gives its entries as values with their rows and columns, and the format only decides
their order. Loops over integers work out where each value goes. The values themselves are only
gathered, multiplied and added into place, so their derivatives need no tape of indices.

SciPy drops the zeros that sums, products and some conversions leave. A value that happens to be
zero may still have a derivative, so here it stays in the list as a *hidden* entry. `keeps_zeros`
tells it from one that SciPy would store. Whatever shows the storage leaves the hidden ones out.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.intrinsics import as_array, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import is_varied, with_slopes_of
from anfora.library.scipy.sparse.indices import (
    distinct_pairs,
    matches,
    picked,
    stable_order,
    totals,
)


class Entries(NamedTuple):
    """Those that have the same row and column add up."""

    values: Array
    rows: Array
    columns: Array
    shape: tuple[int, int]
    keeps_zeros: Any = True
    """Whether SciPy stores an entry even if it is zero: one bool for all, or a vector."""
    blocks: tuple[int, int] | None = None
    """If SciPy may have the format BSR instead: its size of blocks, or zeros where it has not."""


def with_values(a: Entries, values: Array, keeps_zeros: Any) -> Entries:
    return Entries(values, a.rows, a.columns, a.shape, keeps_zeros, a.blocks)


def with_blocks(a: Entries, blocks: tuple[int, int] | None) -> Entries:
    return Entries(a.values, a.rows, a.columns, a.shape, a.keeps_zeros, blocks)


def is_stored(a: Entries) -> Any:
    """Which entries are not hidden: True for all, or a vector."""
    return True if a.keeps_zeros is True else a.keeps_zeros | (a.values != 0)


def stored_mask(a: Entries) -> Array:
    return np.ones(len(a.rows), bool) & is_stored(a)


def flags_at(flags: Any, places: Array) -> Any:
    return picked(flags, places) if isinstance(flags, np.ndarray) else flags


def unless_hidden(terms: Array, are_stored: Any) -> Array:
    """Products of entries. That of a hidden one is zero even if the other factor is infinite."""
    if are_stored is True or terms.dtype.kind not in "fc":
        return terms
    return with_slopes_of(terms, np.where(are_stored, terms, 0))


def is_needed(values: Array) -> Array:
    """Which of some values that SciPy drops if they are zero must become entries."""
    return (values != 0) | is_varied(values)


def taken(a: Entries, places: Array) -> Entries:
    values, rows, columns = [picked(x, places) for x in (a.values, a.rows, a.columns)]
    return Entries(values, rows, columns, a.shape, flags_at(a.keeps_zeros, places), a.blocks)


def transposed(a: Entries) -> Entries:
    blocks = None if a.blocks is None else a.blocks[::-1]
    return Entries(a.values, a.columns, a.rows, a.shape[::-1], a.keeps_zeros, blocks)


def from_dense(array: Array) -> Entries:
    rows, columns = np.nonzero(is_needed(array))
    values = picked(array, rows, columns)
    return Entries(values, rows.astype(np.int32), columns.astype(np.int32), array.shape, False)


def to_dense(a: Entries) -> Array:
    places = as_array(a.rows, int) * a.shape[1] + a.columns
    return totals(a.values, places, a.shape[0] * a.shape[1]).reshape(a.shape)


def grouped(a: Entries, *, by_columns: bool) -> Entries:
    """The same entries, sorted by one index alone."""
    keys, size = (a.columns, a.shape[1]) if by_columns else (a.rows, a.shape[0])
    return taken(a, stable_order(keys, size))


def numbered(a: Entries, *, by_columns: bool) -> tuple[Array, Array]:
    """`distinct_pairs` of the rows and the columns."""
    a = transposed(a) if by_columns else a
    return distinct_pairs(a.rows, a.columns, a.shape)


def merged(a: Entries, *, by_columns: bool = False) -> Entries:
    """Sorted, with one entry at each place."""
    numbers, firsts = numbered(a, by_columns=by_columns)
    keeps_zeros = a.keeps_zeros
    if isinstance(keeps_zeros, np.ndarray):
        keeps_zeros = totals(is_stored(a), numbers, len(firsts))
    rows, columns = picked(a.rows, firsts), picked(a.columns, firsts)
    values = totals(a.values, numbers, len(firsts))
    return Entries(values, rows, columns, a.shape, keeps_zeros, a.blocks)


def joined(parts: Any, shape: tuple[int, int], keeps_zeros: Any = None) -> Entries:
    """The entries of all the parts, which keep their own zeros unless told otherwise."""
    if keeps_zeros is None and all(x.keeps_zeros is True for x in parts):
        keeps_zeros = True
    elif keeps_zeros is None:
        keeps_zeros = np.concatenate([stored_mask(x) for x in parts])
    values = np.concatenate([x.values for x in parts])
    rows = np.concatenate([x.rows for x in parts])
    columns = np.concatenate([x.columns for x in parts])
    return Entries(values, rows, columns, shape, keeps_zeros)


def scaled(a: Entries, factors: Any) -> Entries:
    """Times a number, or one number for each entry."""
    are_stored = is_stored(a)
    return with_values(a, unless_hidden(a.values * factors, are_stored), are_stored)


def times_dense(a: Entries, x: Array) -> Array:
    """The product with a vector or a matrix, whose length has been checked."""
    values, are_stored = a.values, is_stored(a)
    if x.ndim == 2:
        values, are_stored = values[:, None], are_stored is True or are_stored[:, None]
    return totals(unless_hidden(values * picked(x, a.columns), are_stored), a.rows, a.shape[0])


def times_sparse(a: Entries, b: Entries) -> Entries:
    """One entry for each term of the product, not yet merged."""
    require_inner_sizes(a.shape[1], b.shape[0])
    left, right = matches(a.columns, b.rows, b.shape[0])
    are_stored = flags_at(is_stored(a), left) & flags_at(is_stored(b), right)
    terms = unless_hidden(picked(a.values, left) * picked(b.values, right), are_stored)
    shape = a.shape[0], b.shape[1]
    return Entries(terms, picked(a.rows, left), picked(b.columns, right), shape, False)


def require_inner_sizes(left: int, right: int) -> None:
    message = "matmul: dimension mismatch, with inner sizes {} and {}"
    require(left == right, ValueError, message, left, right)


def elementwise_product(a: Entries, b: Entries, *, by_columns: bool) -> Entries:
    both = joined((a, b), a.shape, False)
    numbers, firsts = numbered(both, by_columns=by_columns)
    parts = (a.values, numbers[: len(a.rows)]), (b.values, numbers[len(a.rows) :])
    left, right = [totals(values, keys, len(firsts)) for values, keys in parts]
    in_left, in_right = [totals(np.ones(len(keys), bool), keys, len(firsts)) for _, keys in parts]
    product = with_values(taken(both, firsts), left * right, False)
    return taken(product, np.flatnonzero((in_left & in_right) | (product.values != 0)))


def diagonal_of(a: Entries, k: int) -> Array:
    size = max(min(a.shape[0] + min(k, 0), a.shape[1] - max(k, 0)), 0)
    places = np.where(a.columns - a.rows == k, np.minimum(a.rows, a.columns), size)
    return totals(a.values, places, size + 1)[:size].copy()
