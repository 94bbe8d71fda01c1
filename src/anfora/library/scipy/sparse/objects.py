"""The classes of `scipy.sparse`, with the methods that their formats share."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, adopts, is_computed, is_filled_later, name_of
from anfora.library.core.axes import some_axes
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.scipy.sparse import arithmetic, entries, formats, subscripts
from anfora.library.scipy.sparse.arithmetic import dense_like, is_number, with_new_values
from anfora.library.scipy.sparse.formats import BY_ITEM, CLASSES, COMPRESSED, Stored, made
from anfora.library.scipy.sparse.indices import totals

_TRANSPOSED = {"csr": "csc", "csc": "csr"}
_KEEPING_ZERO = (
    *("sin", "tan", "arcsin", "arctan", "sinh", "tanh", "arcsinh", "arctanh"),
    *("expm1", "log1p", "sqrt"),
)


class Sparse(Stored):
    _priority = 1

    def _plain(self) -> Array:
        refuse("NumPy does not take a sparse matrix for its numbers", "Use .toarray().")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        return arithmetic.operate(ufunc, operands)

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        if ufunc not in (np.absolute, np.negative):
            refuse(f"{ufunc.__name__}() of a sparse matrix cannot be compiled")
        return arithmetic.operate(ufunc, operands)

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name = name_of(function)
        if function.__name__ == "issparse":
            return arithmetic.is_sparse(*args, **options)
        if name in ("shape", "ndim") and len(args) == 1:
            return getattr(adopted(args[0]), name)
        if name not in ("sum", "mean", "transpose") or not args:
            refuse(f"{name}() of a sparse matrix cannot be compiled", "Use its methods.")
        return getattr(adopted(args[0]), name)(*args[1:], **options)

    def _update(self: Any, ufunc: Any, other: Any) -> Any:
        is_scaling = ufunc in (np.multiply, np.divide) and is_number(other)
        if self._format in BY_ITEM:
            return self._update_items(ufunc, other, is_scaling=is_scaling)
        if not is_scaling:
            return self._operate(ufunc, (self, other))
        self._scale(other if ufunc is np.multiply else 1.0 / other)
        return self

    def _update_items(self: Any, ufunc: Any, other: Any, *, is_scaling: bool) -> Any:
        if is_scaling:
            for key in list(self._items):
                self._put(key, ufunc(self._items[key], other))
        elif self._format == "dok" or ufunc not in (np.add, np.subtract):
            return self._operate(ufunc, (self, other))
        elif arithmetic.is_sparse(other):
            require(self._shape == other._shape, ValueError, "inconsistent shapes")
            terms = other._listed()
            for k in range(len(terms.rows)):
                key = self._key(terms.rows[k], terms.columns[k])
                self._put(key, ufunc(self._get(key), terms.values[k]))
        else:
            self[:, :] = self._operate(ufunc, (self, other))
        return self

    def _blank(self, shape: tuple[int, int]) -> Any:
        """An empty LIL or DOK matrix like this one."""
        return formats.class_for(self._format, self._is_matrix)(shape, self._dtype)

    def _with_each(self, function: Any) -> Any:
        return with_new_values(self.tocsr() if self._format in BY_ITEM else self, function)

    def _summed_and_mapped(self, function: Any) -> Any:
        """`function` of each element, for which the entries in one place must be added first."""
        if self._format in ("dia", *BY_ITEM):
            return self._with_each(function)
        listed = entries.merged(self._listed(), by_columns=self._format == "csc")
        return with_new_values(self._of(listed), function)

    def __len__(self) -> Any:
        refuse("a sparse matrix has no len()", "Use .shape[0].")

    def __getitem__(self, key: Any) -> Any:
        return subscripts.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        subscripts.set_item(self, key, value)

    # Attributes

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def ndim(self) -> int:
        return 2

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def format(self) -> str:
        self._require_own_format()
        return self._format

    @property
    def nnz(self) -> int:
        self._require_own_format()
        return self._count()

    size = nnz

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def real(self) -> Any:
        return self._with_each(np.real)

    @property
    def imag(self) -> Any:
        return self._with_each(np.imag)

    # Conversions

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        format = constant(format, "a sparse format")
        is_own = format == self._format and (
            format not in ("coo", *COMPRESSED) or self._listed().blocks is None
        )
        if format is None or is_own:
            return self.copy() if copy else self
        converted = made(format, self._is_matrix, self._converted(format))
        return converted.copy() if copy and format in ("coo", *COMPRESSED) else converted

    def tocoo(self, copy: bool | None = None) -> Any:
        return self.asformat("coo", self._format == "csc" if copy is None else copy)

    def tocsr(self, copy: bool = False) -> Any:
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        return self.asformat("csc", copy)

    def todia(self, copy: bool = False) -> Any:
        return self.asformat("dia", copy)

    @is_filled_later
    def tolil(self, copy: bool = False) -> Any:
        return self.asformat("lil", copy)

    @is_filled_later
    def todok(self, copy: bool = False) -> Any:
        return self.asformat("dok", copy)

    @is_filled_later
    def copy(self) -> Any:
        return self._mapped(lambda x: entries.with_values(x, x.values.copy(), x.keeps_zeros))

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if np.dtype(dtype) == self._dtype:
            return self.copy() if copy else self
        cast = with_new_values(self, lambda values: values.astype(dtype))
        return cast if self._format in BY_ITEM else cast._summed_and_mapped(np.asarray)

    def toarray(self) -> Array:
        if self._format == "csc":
            return entries.to_dense(entries.transposed(self._listed())).T
        return entries.to_dense(self._listed())

    def todense(self) -> Any:
        return dense_like(self, self.toarray())

    def transpose(self, axes: None = None, copy: bool = False) -> Any:
        if axes is not None:
            refuse("the transpose of a sparse matrix takes no axes in compiled code")
        format = _TRANSPOSED.get(self._format, self._format)
        result = made(format, self._is_matrix, entries.transposed(self._listed()))
        return result.copy() if copy else result

    def conjugate(self, copy: bool = True) -> Any:
        if self._dtype.kind != "c":
            return self.copy() if copy else self
        return self._with_each(np.conjugate)

    conj = conjugate

    # Arithmetic

    def dot(self, other: Any) -> Any:
        if is_number(other):
            return arithmetic.scaled(self, other)
        return arithmetic.product(self, adopted(other))

    def multiply(self, other: Any) -> Any:
        return arithmetic.elementwise_product(self, other)

    def power(self, n: Any) -> Any:
        if not is_number(n):
            refuse("the power of a sparse matrix must be a number")
        require(n != 0, NotImplementedError, "zero power is not supported")

        def powers(listed: entries.Entries) -> entries.Entries:
            are_stored = entries.is_stored(listed)
            values = entries.unless_hidden(listed.values**n, are_stored)
            return entries.with_values(listed, values, are_stored)

        return self._summed_and_mapped(np.asarray)._mapped(powers)

    def sum(self, axis: Any = None) -> Any:
        listed, axes = self._listed(), some_axes(axis, 2)
        if len(axes) == 2:
            return np.sum(listed.values)
        kept = 1 - axes[0]
        values = listed.values.astype(np.sum(listed.values).dtype)
        sums = totals(values, listed.columns if kept else listed.rows, listed.shape[kept])
        return dense_like(self, np.expand_dims(sums, axes) if self._is_matrix else sums)

    def mean(self, axis: Any = None) -> Any:
        count = 1
        for summed in some_axes(axis, 2):
            count *= self._shape[summed]
        return arithmetic.scaled(self, 1.0 / count).sum(axis)

    def diagonal(self, k: int = 0) -> Array:
        return entries.diagonal_of(self._listed(), k)

    def trace(self, offset: int = 0) -> Any:
        return np.sum(self.diagonal(offset))

    # Changes in place

    @staticmethod
    def setdiag(a: Any, /, values: Array, k: int = 0) -> None:
        if not is_computed(a):
            refuse("this would change a matrix that CPython holds", "Change a .copy() of it.")
        if a._format not in (*COMPRESSED, *BY_ITEM):
            refuse("setdiag cannot be compiled for this format", "Use .tocsr() first.")
        (height, width), values = a._shape, np.asarray(values)
        require(k == 0 or -height < k < width, ValueError, "k exceeds array dimensions")
        count = min(height + min(k, 0), width - max(k, 0))
        values = values[:count] if values.ndim else np.full(count, values)
        steps = np.arange(len(values))
        subscripts.assign(a, steps - min(k, 0), steps + max(k, 0), values)

    def sum_duplicates(self) -> None:
        self._entries = entries.merged(self._listed(), by_columns=self._format == "csc")

    def sort_indices(self) -> None:
        by_columns = self._format == "csc"
        listed = entries.grouped(self._listed(), by_columns=not by_columns)
        self._entries = entries.grouped(listed, by_columns=by_columns)

    def eliminate_zeros(self) -> None:
        listed = entries.with_values(self._listed(), self._listed().values, False)
        self._entries = entries.taken(listed, np.flatnonzero(entries.is_needed(listed.values)))


def _define_function(name: str) -> None:
    ufunc = getattr(np, name)
    setattr(Sparse, name, lambda self: self._summed_and_mapped(ufunc))


def _define_class(format: str, storage: type, kind: str) -> None:
    facts: dict[str, Any] = {"_format": format, "_is_matrix": kind == "matrix"}
    if format in BY_ITEM:  # This gives the matrix itself, so one that CPython holds stays there.
        facts[f"to{format}"] = lambda self, copy=False: self.asformat(format, copy)
    cls = CLASSES[format, kind == "matrix"] = type(f"{format}_{kind}", (storage, Sparse), facts)
    others = [f"bsr_{kind}"] if format == "csr" else []
    adopts(f"scipy.sparse:{format}_{kind}", *others)(cls)


for _name in _KEEPING_ZERO:
    _define_function(_name)
for _kind in ("array", "matrix"):
    _define_class("coo", formats.Coordinates, _kind)
    _define_class("dia", formats.Diagonals, _kind)
    for _format in (*COMPRESSED, *BY_ITEM):
        _define_class(_format, formats.Items if _format in BY_ITEM else formats.Compressed, _kind)
