"""Reading and assigning the items, rows and columns of sparse matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, plain
from anfora.library.core.intrinsics import bounds_of, refuse, require
from anfora.library.core.registry import Array
from anfora.library.scipy.sparse import entries
from anfora.library.scipy.sparse.arithmetic import dense_like, is_number, is_sparse
from anfora.library.scipy.sparse.entries import Entries
from anfora.library.scipy.sparse.formats import BY_ITEM, COMPRESSED, made
from anfora.library.scipy.sparse.indices import matches, picked, totals


def _keys(a: Any, key: Any) -> tuple[Any, Any]:
    """A slice or an array of positions for each axis."""
    if a._format not in (*COMPRESSED, *BY_ITEM):
        refuse("a subscript of this sparse format cannot be compiled", "Use .tocsr() first.")
    a._require_own_format()
    keys = key if isinstance(key, tuple) else (key, slice(None))
    if len(keys) != 2 or any(x is None or x is ... or is_sparse(x) for x in keys):
        refuse("this subscript of a sparse matrix cannot be compiled")
    return _checked(keys[0], a._shape[0]), _checked(keys[1], a._shape[1])


def _checked(key: Any, size: int) -> Any:
    if isinstance(key, slice):
        return key
    if isinstance(key, (int, np.integer)):
        require(-size <= key < size, IndexError, "index ({}) out of range", key)
        return int(key) + size * (key < 0)
    key = np.asarray(plain(key))
    if key.dtype == bool and key.ndim == 1:
        require(len(key) == size, IndexError, "a mask has the length {}, not {}", len(key), size)
        return np.flatnonzero(key)
    if key.dtype.kind not in "iu" or key.ndim not in (1, 2):
        refuse("this subscript of a sparse matrix cannot be compiled")
    key = key.astype(int)
    require(np.all((key >= -size) & (key < size)), IndexError, "an index is out of range")
    return np.where(key < 0, key + size, key)


def _vector(key: Any, size: int) -> Array:
    return np.arange(size)[key] if isinstance(key, slice) else np.ravel(key)


def _is_block(rows: Any, columns: Any) -> bool:
    """Whether the keys choose whole rows and columns, rather than pairs of them."""
    arrays = [x for x in (rows, columns) if isinstance(x, np.ndarray)]
    if all(x.ndim == 1 for x in arrays):
        return len(arrays) < 2
    is_open_grid = len(arrays) == 2 and rows.ndim == 2 and rows.shape[1] == 1
    if not (is_open_grid and (columns.ndim == 1 or len(columns) == 1)):
        refuse("of the subscripts with two axes, a sparse matrix takes only those of np.ix_")
    return True


def _chosen_rows(a: Entries, key: Any, *, are_grouped: bool) -> Entries:
    """Entries that `are_grouped` by rows stay so. Others keep their order."""
    if isinstance(key, slice) and all(x is None for x in bounds_of(key)):
        return a
    chosen = _vector(key, a.shape[0])
    if are_grouped:
        rows, places = matches(chosen, a.rows, a.shape[0])
    else:
        places, rows = matches(a.rows, chosen, a.shape[0])
    part, shape = entries.taken(a, places), (len(chosen), a.shape[1])
    return Entries(part.values, rows.astype(a.rows.dtype), part.columns, shape, part.keeps_zeros)


def _block(a: Any, rows: Any, columns: Any) -> Any:
    if a._format in BY_ITEM and not (isinstance(rows, slice) or isinstance(columns, slice)):
        return _looked_up(a, np.ravel(rows), np.ravel(columns))
    part = _chosen_rows(a._listed(), rows, are_grouped=a._format == "csr")
    part = _chosen_rows(entries.transposed(part), columns, are_grouped=a._format == "csc")
    values = part.values.copy()  # It shares nothing, even if it is the whole matrix.
    part = entries.with_values(entries.transposed(part), values, part.keeps_zeros)
    return made(a._format, a._is_matrix, part)


def _looked_up(a: Any, rows: Array, columns: Array) -> Any:
    """A block of a LIL or DOK matrix, in a time that does not depend on the rest."""
    part = a._blank((len(rows), len(columns)))
    for i in range(len(rows)):
        for j in range(len(columns)):
            if (key := a._key(rows[i], columns[j])) in a._items:
                part._items[part._key(i, j)] = a._items[key]
    return part


def _with_places(a: Entries, rows: Array, columns: Array, values: Array) -> Entries:
    """The entries, and then further ones."""
    more = Entries(values, rows.astype(a.rows.dtype), columns.astype(a.columns.dtype), a.shape)
    return entries.joined((a, more), a.shape)


def _samples(a: Entries, rows: Array, columns: Array) -> Array:
    both = _with_places(a, rows, columns, np.zeros(len(rows), a.values.dtype))
    numbers, firsts = entries.numbered(both, by_columns=False)
    return picked(totals(both.values, numbers, len(firsts)), numbers[len(a.rows) :])


def get_item(a: Any, key: Any) -> Any:
    rows, columns = _keys(a, key)
    if is_number(rows) and is_number(columns):
        if a._format in BY_ITEM:
            return a._get(a._key(rows, columns))
        listed = a._listed()
        is_there = (listed.rows == rows) & (listed.columns == columns)
        return np.sum(np.where(is_there, listed.values, 0), dtype=a._dtype)
    if not a._is_matrix and (is_number(rows) or is_number(columns)):
        cause = "this gives a sparse array with one axis, which cannot be compiled"
        refuse(cause, "Put the integer in a list, which keeps both axes.")
    if _is_block(rows, columns):
        return _block(a, rows, columns)
    if a._format in BY_ITEM:
        refuse("this subscript cannot be compiled for this format", "Use .tocsr() first.")
    return dense_like(a, _samples(a._listed(), *np.broadcast_arrays(rows, columns)))


def set_item(a: Any, key: Any, value: Any) -> None:
    rows, columns = _keys(a, key)
    if a._format in BY_ITEM and is_number(rows) and is_number(columns) and is_number(value):
        a._put(a._key(rows, columns), value[()] if isinstance(value, np.ndarray) else value)
        return
    if is_sparse(value) and a._format in COMPRESSED:
        refuse("a sparse matrix can only be assigned into a LIL or DOK one in compiled code")
    values = adopted(value).toarray() if is_sparse(value) else np.asarray(value)
    if _is_block(rows, columns):
        has_one_column = is_number(columns)
        rows, columns = _vector(rows, a._shape[0])[:, None], _vector(columns, a._shape[1])
        values = values.reshape(-1, 1) if has_one_column else values
    elif values.ndim == 2:
        values = values.ravel()
    rows, columns = np.broadcast_arrays(rows, columns)
    assign(a, rows.flatten(), columns.flatten(), np.broadcast_to(values, rows.shape).flatten())


def assign(a: Any, rows: Array, columns: Array, values: Array) -> None:
    """Of several values for one place, the last stays."""
    if a._format in BY_ITEM:
        for k in range(len(rows)):
            a._put(a._key(rows[k], columns[k]), values[k])
        return
    old, values = a._listed(), values.astype(a._dtype)
    both, count = _with_places(old, rows, columns, values), len(old.rows)
    numbers, firsts = entries.numbered(both, by_columns=a._format == "csc")
    new = totals(old.values, numbers[:count], len(firsts))
    new[numbers[count:]] = values
    keeps_zeros = both.keeps_zeros is True or totals(both.keeps_zeros, numbers, len(firsts))
    # SciPy writes in place to the entries that it has, which whatever shares the data sees.
    is_assigned = totals(np.ones(len(rows), bool), numbers[count:], len(firsts))
    np.copyto(old.values, picked(new, numbers[:count]), where=picked(is_assigned, numbers[:count]))
    if len(firsts) == count and np.all(firsts < count):
        kept = entries.flags_at(keeps_zeros, numbers[:count])
        a._entries = entries.with_values(old, old.values, kept)
    else:
        a._entries = entries.with_values(entries.taken(both, firsts), new, keeps_zeros)
