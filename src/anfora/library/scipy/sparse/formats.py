"""How each sparse format holds its entries, and how they cross to and from SciPy's objects."""

from __future__ import annotations

import copy
import sys
from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, Unfit, ask, only_reads
from anfora.library.core.by_name import real_class
from anfora.library.core.intrinsics import (
    as_array,
    read_only_view_of,
    refuse,
    require_supported,
)
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import is_varied
from anfora.library.scipy.sparse import entries
from anfora.library.scipy.sparse.entries import Entries, is_needed, is_stored, with_values
from anfora.library.scipy.sparse.indices import picked, pointers, totals

COMPRESSED, BY_ITEM = ("csr", "csc"), ("lil", "dok")
CLASSES: dict[tuple[str, bool], Any] = {}
"""By the format, and whether it is a matrix rather than an array. `objects.py` defines them."""


@folded
def class_for(format: str, is_matrix: bool) -> Any:
    return CLASSES.get((format, is_matrix))


def made(format: str, is_matrix: bool, listed: Entries) -> Any:
    """An object with these entries, which are in the order that its format needs."""
    if (cls := class_for(format, is_matrix)) is None:
        refuse(f"the sparse format {format!r} cannot be compiled")
    return cls._of(listed)


def _misfit(real: Any) -> Unfit | None:
    if real.ndim != 2:
        return Unfit("only sparse arrays with two axes can be compiled")
    if real.dtype.char in "gG":
        return Unfit("a sparse matrix of long doubles cannot be compiled")
    return None


@only_reads
def _entries_of(real: Any) -> Any:
    """CPython runs it."""
    if misfit := _misfit(real):
        return misfit
    blocks = tuple(map(int, real.blocksize)) if real.format == "bsr" else None
    # A conversion leaves notes in the matrix's attributes, so it gets a shallow copy.
    listed = (copy.copy(real) if blocks is None else real.tocsr()).tocoo(copy=False)
    return listed.data.copy(), listed.row.copy(), listed.col.copy(), real.shape, blocks


@only_reads
def _diagonals_of(real: Any) -> Any:
    """CPython runs it."""
    return _misfit(real) or (real.data.copy(), real.offsets.copy(), real.shape)


def _borrowed(values: Array) -> Array:
    """A write to these would not reach the real matrix."""
    return read_only_view_of(values, values.copy())


class Stored(ArrayLike):
    """What the operations need of a format."""

    _format: str
    _is_matrix: bool
    _shape: tuple[int, int]
    _dtype: Any
    _instance_attributes: tuple[str, ...]
    """The properties that the real class keeps in its instances."""

    @classmethod
    def _of(cls, listed: Entries) -> Any:
        raise NotImplementedError

    def _listed(self) -> Entries:
        raise NotImplementedError

    @classmethod
    def _adopt(cls, real: Any) -> Any:
        values, rows, columns, shape, blocks = ask(_entries_of, real)
        return cls._of(Entries(_borrowed(values), rows, columns, shape, True, blocks))

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        listed = real.tocoo(copy=False)
        arrays = listed.data, *listed.coords
        return real.shape, real.dtype, tuple(vars(real).get("offsets", ())), *map(bytes, arrays)

    def _attribute(self, name: str) -> Any:
        if name not in self._instance_attributes:
            refuse(f"the attribute {name} of this sparse format cannot be compiled")
        return getattr(self, name)

    def _mapped(self, change: Any) -> Any:
        """The same format, with `change` of the entries. That leaves them in their places."""
        return self._of(change(self._listed()))

    def _times(self, x: Array) -> Array:
        return entries.times_dense(self._listed(), x)

    def _converted(self, format: str) -> Entries:
        """The entries in the order of a format."""
        listed = self._listed()
        if format == self._format and listed.blocks is None:
            return listed
        if format in COMPRESSED and self._format in COMPRESSED:
            if format != self._format:
                listed = entries.grouped(listed, by_columns=format == "csc")
        elif format in COMPRESSED or (format == "coo" and self._format in ("dia", "lil")):
            listed = entries.merged(listed, by_columns=format == "csc")
        return entries.with_blocks(listed, None)

    def _require_own_format(self) -> None:
        """For what would show that SciPy has the format BSR instead."""

    def _count(self) -> int:
        listed = self._listed()
        are_stored = is_stored(listed)
        return len(listed.rows) if are_stored is True else int(np.count_nonzero(are_stored))


class Listed(Stored):
    """COO, CSR and CSC. In the last two the entries are grouped by rows or by columns."""

    _has_gradient = True
    _rebinds = (np.add, np.subtract)

    def __init__(self, listed: Entries) -> None:
        self._entries = listed

    @classmethod
    def _of(cls, listed: Entries) -> Any:
        return cls(listed)

    def _listed(self) -> Entries:
        return self._entries

    @property
    def _shape(self) -> tuple[int, int]:  # type: ignore[override]
        return self._entries.shape

    @property
    def _dtype(self) -> Any:
        return self._entries.values.dtype

    @classmethod
    def _real(cls, fields: dict[str, Any]) -> Any:
        listed = fields["_entries"]
        chosen = listed.keeps_zeros | (listed.values != 0)
        values, rows, columns = (array[chosen] for array in listed[:3])
        if cls._format == "coo":
            contents = values, (rows, columns)
        else:
            major, minor = (rows, columns) if cls._format == "csr" else (columns, rows)
            starts = np.searchsorted(major, np.arange(listed.shape[cls._format == "csc"] + 1))
            contents = values, minor, starts.astype(minor.dtype)  # type: ignore[assignment]
        real = real_class(cls)(contents, shape=listed.shape)
        return real.tobsr(listed.blocks) if listed.blocks and listed.blocks[0] else real

    def _scale(self, factor: Any) -> None:
        values, scaled = self._entries.values, entries.scaled(self._entries, factor)
        np.copyto(values, scaled.values)
        self._entries = with_values(scaled, values, scaled.keeps_zeros)

    def _is_like(self, other: Any) -> Any:
        own, given = self._entries, other._entries
        has_same_rows = own.shape == given.shape and np.array_equal(own.rows, given.rows)
        return has_same_rows and np.array_equal(own.columns, given.columns)

    def _require_own_format(self) -> None:
        if (blocks := self._entries.blocks) is not None:
            message = "compiled code does not have the storage of a BSR matrix: use .tocsr() first"
            require_supported(blocks[0] == 0, message)

    def _shown(self, indices: Array) -> Array:
        """Rows or columns, as the user sees them."""
        self._require_own_format()
        are_stored = is_stored(self._entries)
        own = indices if are_stored is True else indices[are_stored]
        return read_only_view_of(indices, np.array(own, np.int32 if self._is_matrix else None))

    def _require_none_hidden(self) -> None:
        self._require_own_format()
        message = (
            "SciPy leaves a zero out of this matrix's .data, which would lose its derivative: "
            "use the matrix's methods, such as sum and power, instead"
        )
        require_supported(np.all(is_stored(self._entries)), message)

    @property
    def data(self) -> Array:
        self._require_none_hidden()
        if (listed := self._entries).keeps_zeros is not True:  # Zeros may now be written to it.
            self._entries = with_values(listed, listed.values, True)
        return listed.values

    @data.setter
    def data(self, values: Array) -> None:
        if not isinstance(values, np.ndarray) or values.ndim != 1:
            refuse("the data of a sparse matrix must be a vector")
        self._require_none_hidden()
        fits = len(values) == len(self._entries.rows)
        require_supported(fits, "the data of a sparse matrix must keep its length")
        self._entries = with_values(self._entries, values, True)


class Coordinates(Listed):
    _instance_attributes = ("data", "coords")

    @property
    def row(self) -> Array:
        return self._shown(self._entries.rows)

    @property
    def col(self) -> Array:
        return self._shown(self._entries.columns)

    @property
    def coords(self) -> tuple[Array, Array]:
        return self.row, self.col


class Compressed(Listed):
    _instance_attributes = ("data", "indices", "indptr")

    def _by_rows(self) -> Entries:
        return self._entries if self._format == "csr" else entries.transposed(self._entries)

    @property
    def indices(self) -> Array:
        return self._shown(self._by_rows().columns)

    @property
    def indptr(self) -> Array:
        listed = self._by_rows()
        rows = self._shown(listed.rows)
        return read_only_view_of(listed.rows, pointers(rows, listed.shape[0]).astype(rows.dtype))


class Diagonals(Stored):
    """DIA. `_values[d, j]` lies in the column `j`, and the row `j - _offsets[d]`."""

    _has_gradient = True
    _rebinds = (np.add, np.subtract)
    _instance_attributes = ("data", "offsets")

    def __init__(self, values: Array, offsets: Array, shape: tuple[int, int]) -> None:
        self._values, self._offsets, self._shape = values, offsets, shape

    @classmethod
    def _of(cls, listed: Entries) -> Any:
        height, width = listed.shape
        shifted = as_array(listed.columns, int) - listed.rows + height
        is_used = totals(np.ones(len(shifted), bool), shifted, height + width)
        offsets = np.flatnonzero(is_used) - height
        places = (picked(np.cumsum(is_used), shifted) - 1) * width + listed.columns
        values = totals(listed.values, places, len(offsets) * width).reshape(len(offsets), width)
        return cls(values, offsets.astype(np.int32), listed.shape)

    def _listed(self) -> Entries:
        rows = np.arange(self._values.shape[1]) - self._offsets[:, None]
        is_inside = (rows >= 0) & (rows < self._shape[0])
        is_inside &= np.arange(self._values.shape[1]) < self._shape[1]
        which, columns = np.nonzero(is_inside & is_needed(self._values))
        values, columns = picked(self._values, which, columns), columns.astype(np.int32)
        return Entries(values, columns - picked(self._offsets, which), columns, self._shape, False)

    @property
    def _dtype(self) -> Any:
        return self._values.dtype

    @classmethod
    def _adopt(cls, real: Any) -> Any:
        values, offsets, shape = ask(_diagonals_of, real)
        return cls(_borrowed(values), offsets, shape)

    @classmethod
    def _real(cls, fields: dict[str, Any]) -> Any:
        contents = fields["_values"], fields["_offsets"]
        return real_class(cls)(contents, shape=fields["_shape"], copy=True)

    def _is_like(self, other: Any) -> Any:
        return self._shape == other._shape and np.array_equal(self._offsets, other._offsets)

    def _mapped(self, change: Any) -> Any:
        changed = change(Entries(self._values, None, None, self._shape))
        return class_for("dia", self._is_matrix)(changed.values, self._offsets, self._shape)

    def _scale(self, factor: Any) -> None:
        self._values *= factor

    def _spans(self) -> tuple[Array, Array]:
        """The columns at which each diagonal starts and ends."""
        offsets = as_array(self._offsets, int)
        starts, width = np.maximum(offsets, 0), min(self._shape[1], self._values.shape[1])
        return starts, np.maximum(np.minimum(self._shape[0] + offsets, width), starts)

    def _times(self, x: Array) -> Array:
        result = np.zeros((self._shape[0], *x.shape[1:]), np.result_type(self._values, x))
        starts, ends = self._spans()
        for d in range(len(starts)):
            offset = int(self._offsets[d])
            for j in range(starts[d], ends[d]):
                result[j - offset] += self._values[d, j] * x[j]
        return result

    def _count(self) -> int:
        starts, ends = self._spans()
        return int(np.sum(ends - starts))

    @property
    def data(self) -> Array:
        return self._values

    @property
    def offsets(self) -> Array:
        return read_only_view_of(self._offsets, self._offsets.copy())


class Items(Stored):
    """LIL and DOK, which are filled an item at a time. A key is a position in C order."""

    _instance_attributes = ("dtype",)

    def __init__(self, shape: tuple[int, int], dtype: Any) -> None:
        self._shape, self._dtype = shape, dtype
        self._items: dict[int, Any] = {}

    @classmethod
    def _of(cls, listed: Entries) -> Any:
        new = cls(listed.shape, listed.values.dtype)
        for k in range(len(listed.values)):
            key = new._key(listed.rows[k], listed.columns[k])
            new._items[key] = new._get(key) + listed.values[k]
        return new

    def _listed(self) -> Entries:
        keys = np.fromiter(self._items.keys(), int)
        rows, columns = [
            x.astype(np.int32) for x in (keys // self._shape[1], keys % self._shape[1])
        ]
        values = np.fromiter(self._items.values(), self._dtype)
        return Entries(values, rows, columns, self._shape, False)

    @classmethod
    def _real(cls, fields: dict[str, Any]) -> Any:
        real = real_class(cls)(fields["_shape"], dtype=fields["_dtype"])
        for key, value in fields["_items"].items():
            real[divmod(key, real.shape[1])] = value
        return real

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        """To hand out the lists of a LIL matrix counts as a change, since one may follow."""
        contents = Stored._state(real)
        lists = (real.rows, real.data, *real.rows) if real.format == "lil" else ()
        return *contents, sum(map(sys.getrefcount, lists))

    def _key(self, row: Any, column: Any) -> int:
        return int(row) * self._shape[1] + int(column)

    def _get(self, key: int) -> Any:
        return self._items.get(key, self._dtype.type(0))

    def _put(self, key: int, value: Any) -> None:
        """Clearing a whole row must not fill it with hidden entries."""
        if value != 0 or is_varied(value) or key in self._items:
            self._items[key] = self._dtype.type(value)
