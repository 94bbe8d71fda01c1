"""The functions of `np.ma`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, each, is_like, makes_array_likes, operand
from anfora.library.core.intrinsics import as_array, is_known, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.masked import arithmetic, arrays
from anfora.library.masked.arithmetic import Parts
from anfora.library.masked.arrays import Masked, fill_of, parts_of

_in_ma = partial(makes_array_likes, "numpy.ma")


@_in_ma("asarray", "asanyarray")
def _as_masked(a: Any) -> Any:
    return adopted(a) if is_like(a, Masked) else Masked(arithmetic.bare(as_array(operand(a))))


@_in_ma()
def array(
    data: Any,
    dtype: Any = None,
    *,
    mask: Any = np.False_,
    fill_value: Any = None,
    copy: bool = False,
) -> Any:
    given = _as_masked(data)
    numbers, own, is_bare = given._parts
    numbers = np.array(numbers, dtype) if copy else as_array(numbers, dtype)
    fill_value = given._fill if fill_value is None else numbers.dtype.type(fill_value)
    if is_known(mask) and mask is np.False_:
        return Masked(Parts(numbers, own.copy() if copy else own, is_bare), fill_value)
    if mask is None:
        return Masked(Parts(numbers, own.copy(), False), fill_value)
    is_nomask = isinstance(mask, np.bool_) and not mask
    new = as_array(parts_of(mask).data, bool)
    if new.ndim == numbers.ndim and not is_like(data, Masked) and not copy:
        require_supported(new.shape == numbers.shape, "the mask must have the shape of the data")
        return Masked(Parts(numbers, new, False), fill_value)
    require_supported(new.ndim == 0 or new.size == own.size, "the mask must fit the data")
    new = new.reshape(own.shape) if new.ndim else new
    return Masked(Parts(numbers, own | new, is_bare and is_nomask), fill_value)


@_in_ma("MaskedArray")
def _masked_array(data: Any, mask: Any = np.False_, dtype: Any = None, **options: Any) -> Any:
    return array(data, dtype, mask=mask, **options)


def _with_masked(condition: Array, a: Any, may_shrink: bool) -> Any:
    data, mask, _ = a._parts
    message = "Inconsistent shape between the condition and the input"
    require(np.ndim(condition) == 0 or condition.shape == data.shape, IndexError, message)
    mask = mask | condition
    return Masked(Parts(data.copy(), mask, may_shrink and not np.any(mask)), a._fill)


@_in_ma()
def masked_where(condition: Any, a: Any) -> Any:
    data, mask, _ = parts_of(condition)
    return _with_masked(as_array(data, bool) | mask, _as_masked(a), True)


@_in_ma()
def masked_invalid(a: Any) -> Any:
    a = _as_masked(a)
    return _with_masked(~np.isfinite(a.data), a, False)


def _define_masking(compare: Any) -> None:
    @_in_ma(f"masked_{compare.__name__}")
    def masked(x: Any, value: Any) -> Any:
        x = _as_masked(x)
        return masked_where(compare(x.data, operand(value)), x)


for _compare in (np.less, np.less_equal, np.greater, np.greater_equal, np.not_equal):
    _define_masking(_compare)


@_in_ma()
def getmask(a: Any) -> Array:
    return adopted(a).mask if is_like(a, Masked) else np.False_


@_in_ma()
def getmaskarray(arr: Any) -> Array:
    return parts_of(arr).mask


@_in_ma()
def getdata(a: Any) -> Array:
    return as_array(parts_of(a).data)


@_in_ma()
def is_masked(x: Any) -> bool:
    return is_like(x, Masked) and bool(np.any(parts_of(x).mask))


@_in_ma()
def isMaskedArray(x: Any) -> bool:
    return isinstance(x, np.ma.MaskedArray)


@_in_ma()
def filled(a: Any, fill_value: Any = None) -> Array:
    return adopted(a).filled(fill_value) if is_like(a, Masked) else as_array(operand(a))


@_in_ma()
def power(a: Any, b: Any) -> Any:
    return arrays.power(*each(adopted, (a, b)))


@_in_ma()
def where(condition: Any, x: Any, y: Any) -> Any:
    test, first, second = each(parts_of, (condition, x, y))
    is_first = as_array(test.data, bool) & ~test.mask
    data = np.where(is_first, as_array(first.data), as_array(second.data))
    mask = np.where(is_first, first.mask, second.mask) | test.mask
    return Masked(Parts(data, mask, not np.any(mask)))


@_in_ma()
def dot(a: Any, b: Any) -> Any:
    left, right = each(_as_masked, (a, b))
    data = np.dot(left._or(0), right._or(0))
    if np.ndim(data) == 0:
        refuse("np.ma.dot() of two vectors cannot be compiled", "Use (a * b).sum().")
    mask = ~np.dot(~left._parts.mask, ~right._parts.mask)
    return Masked(Parts(data, mask, False))


@_in_ma()
def concatenate(arrays: Any, axis: int = 0) -> Any:
    parts = each(parts_of, arrays)
    mask = np.concatenate([part.mask for part in parts], axis)
    return Masked(
        Parts(np.concatenate([part.data for part in parts], axis), mask, not np.any(mask))
    )


def _define_elementwise(ufunc: Any) -> None:
    @_in_ma(ufunc.__name__)
    def function(*operands: Any) -> Any:
        if len(operands) != ufunc.nin:
            refuse(f"this form of np.ma.{ufunc.__name__}() cannot be compiled")
        operands = each(adopted, operands)
        parts = arithmetic.by_masked_function(ufunc, each(parts_of, operands))
        if np.ndim(parts.data):
            return Masked(parts, fill_of(*operands))
        require_supported(not parts.mask, arrays.ALL_MASKED)
        return parts.data[()]


def _define_method(name: str) -> None:
    @_in_ma(name)
    def function(a: Any, /, *args: Any, **options: Any) -> Any:
        return getattr(_as_masked(a), name)(*args, **options)


for _ufunc in (
    *(np.add, np.subtract, np.multiply, *arithmetic.DIVISIONS, np.hypot, np.arctan2, np.absolute),
    *(np.fabs, np.negative, np.exp, np.sqrt, np.log, np.log2, np.log10, np.sin, np.cos, np.tan),
    *(np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh),
    np.arctanh,
):
    _define_elementwise(_ufunc)
for _name in ("sum", "prod", "mean", "var", "std", "min", "max", "cumsum", "count", "compressed"):
    _define_method(_name)
