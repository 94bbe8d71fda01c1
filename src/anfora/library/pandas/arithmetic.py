"""Operators, ufuncs and matrix products of a compiled `Series` or `DataFrame`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, ask, each, is_like, operand
from anfora.library.core.intrinsics import refuse, require, view_or_copy_of
from anfora.library.core.registry import Array, folded
from anfora.library.pandas import alignment
from anfora.library.pandas.conversion import PandasObject
from anfora.library.pandas.labelled import Labelled, require_pandas_3, taken

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_OPERATORS = (*_ARITHMETIC.values(), *_COMPARISONS, np.matmul)
LABELS_DIFFER = "this takes pandas objects only if their labels are the same, in compiled code"


@folded
def _keeps_ints(ufunc: Any) -> bool:
    return any(types.endswith("->l") for types in ufunc.types)


def weak(value: Any) -> Any:
    """pandas takes NumPy's scalars as Python's, which do not widen a float32."""
    is_scalar = isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim)
    return value.item() if is_scalar else value


class Arithmetic(Labelled):
    def _operate(self, ufunc: Any, operands: Any) -> Any:
        if len(operands) == 1:
            return self._apply(ufunc, operands)
        left, right = operands
        if ufunc is np.matmul:
            return self._product(left, right)
        if left is self:
            return self._combine(ufunc, right, False)
        return self._combine(ufunc, left, True)

    def _combine(
        self, ufunc: Any, other: Any, is_reflected: bool, axis: int = 1, fill_value: Any = None
    ) -> Any:
        other = other._beside(self) if is_like(other, PandasObject) else other
        if is_like(other, Labelled) and other.ndim > self.ndim:
            return other._combine(ufunc, self, not is_reflected, axis, fill_value)
        other = other._uniform() if is_like(other, Labelled) else operand(other)
        given = other._values if is_like(other, Labelled) else other
        gives_floats = ufunc is np.divide or np.asarray(given).dtype.kind in "fc"
        dense = self._dense() if gives_floats or ufunc in _COMPARISONS else self._uniform()
        labels, own, others = dense._paired(other, axis, ufunc in _COMPARISONS)
        if fill_value is not None:
            is_one_missing = np.isnan(own) != np.isnan(others)
            own = np.where(is_one_missing & np.isnan(own), fill_value, own)
            others = np.where(is_one_missing & np.isnan(others), fill_value, others)
        return self._new(ufunc(others, own) if is_reflected else ufunc(own, others), labels)

    def _paired(self, other: Any, axis: int, must_match: bool) -> Any:
        """The labels of an operator's result, and the two operands' numbers in that order."""
        if is_like(other, Labelled):
            labels, own, others = ask(
                alignment.aligned, self._labels, other._labels, axis, must_match
            )
            mine, theirs = taken(self._values, own), taken(other._values, others)
        else:
            labels, mine, theirs = self._labels, self._values, weak(other)
            if isinstance(theirs, np.ndarray):
                self._require_fit(theirs, axis, must_match)
        if np.ndim(theirs) == 1 and self.ndim == 2 and axis == 0:
            return labels, mine, theirs[:, None]
        return labels, mine, theirs

    def _require_fit(self, array: Array, axis: int, must_match: bool) -> None:
        shape, message = self._values.shape, "the shape of the array does not match the labels"
        require(array.ndim <= self.ndim, ValueError, message)
        if array.ndim < self.ndim:
            require(len(array) == shape[axis], ValueError, message)
        elif must_match and self.ndim == 1:
            require(len(array) == shape[0], ValueError, message)
        else:
            require(np.broadcast_shapes(array.shape, shape) == shape, ValueError, message)

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        if ufunc in _OPERATORS:
            return self._operate(ufunc, operands)
        if ufunc.nout > 1:
            refuse(f"{ufunc.__name__}() of a pandas object cannot be compiled")
        own = self._uniform() if _keeps_ints(ufunc) else self._dense()
        labels, numbers = own._labels, []
        for given in operands:
            item = given._beside(self) if is_like(given, PandasObject) else given
            if item is self:
                numbers.append(own._values)
            elif is_like(item, Labelled):
                other = item._uniform()
                labels = ask(alignment.shared, labels, other._labels, LABELS_DIFFER)
                numbers.append(other._values)
            else:
                numbers.append(operand(item))
        return self._new(own._fitted(ufunc(*numbers)), labels)

    def _product(self, left: Any, right: Any) -> Any:
        first, second = each(_numbers_and_labels, (left, right))
        values = second[0]
        if is_like(left, Labelled) and is_like(right, Labelled):
            order = ask(alignment.matched, first[1], second[1])
            values = values if order is None else values[order]
        if np.ndim(first[0]) not in (1, 2) or np.ndim(values) not in (1, 2):
            refuse("a product with a pandas object takes a vector or a matrix")
        product = first[0] @ values
        if not any(is_like(x, Labelled) and x.ndim == 2 for x in (left, right)):
            return product
        labels = ask(alignment.of_product, first[1], second[1], product.shape)
        return self._new(product, labels)

    def dot(self, other: Any) -> Any:
        return self._product(self, adopted(other))

    def _update(self, ufunc: Any, other: Any) -> Any:
        require_pandas_3("changing a pandas object")
        if ufunc is np.matmul:
            return self._product(self, other)
        result = self._combine(ufunc, other, False)
        if is_like(other, Labelled):
            ask(alignment.shared, self._labels, result._labels, LABELS_DIFFER)
        self._values, self._labels = result._values, self._dense()._labels
        return self

    def _update_array(self, ufunc: Any, array: Array) -> Any:
        own = self._dense()
        ufunc(array, own._values, out=array)
        return self._new(own._fitted(view_or_copy_of(array, array.copy())), own._labels)


def _numbers_and_labels(value: Any) -> Any:
    if not is_like(value, Labelled):
        return operand(value), None
    value = value._dense()
    return value._values, value._labels


def _define_arithmetic(name: str, ufunc: Any, is_reflected: bool) -> None:
    def method(self: Any, other: Any, *, axis: Any = None, fill_value: Any = None) -> Any:
        other = adopted(other)
        is_across = is_like(other, Labelled) and other.ndim != self.ndim
        if is_across and (self.ndim == 1 or fill_value is not None):
            refuse(f"this form of {name}() cannot be compiled")
        along = 1 if axis is None else self._axis(axis)
        return self._combine(ufunc, other, is_reflected, along, fill_value)

    setattr(Arithmetic, name, method)


for _name, _ufunc in _ARITHMETIC.items():
    _define_arithmetic(_name, _ufunc, False)
    _define_arithmetic(f"r{_name}", _ufunc, True)
