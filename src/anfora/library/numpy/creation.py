"""Making, copying and filling arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import as_sizes
from anfora.library.core.intrinsics import (
    as_array,
    c_ordered_copy,
    constant,
    in_native_order,
    is_known,
    ordered_like,
    refuse,
    require,
    stored_dtype,
)
from anfora.library.core.registry import Array, array_method, folded, implements, staged
from anfora.library.numpy.shapes import contiguous, with_rank
from anfora.ops.arrays import creation
from anfora.ops.elementwise.arithmetic import cast

_empty = staged(creation.empty)


@staged
def _copy(x: Array) -> Array:
    return x


def copied(a: Array, order: Any = "K") -> Array:
    """A copy of an array, for NumPy's `order` argument."""
    require(order in (None, "C", "F", "A", "K"), ValueError, "order must be one of C, F, A or K")
    if order == "F":
        return c_ordered_copy(a.T).T
    return c_ordered_copy(a) if order == "C" else as_array(_copy(a))


@folded
def _copy_flag(copy: Any) -> Any:
    """A `copy` argument, which may be one of NumPy's named modes, as a bool or None."""
    return {"ALWAYS": True, "NEVER": False, "IF_NEEDED": None}.get(getattr(copy, "name", ""), copy)


@implements(np.array)
def array(
    object: Array,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    copy = _copy_flag(copy)
    a = with_rank(as_array(object, dtype), constant(ndmin, "`ndmin`"))
    is_same = isinstance(object, np.ndarray) and object.dtype == a.dtype
    if constant(copy, "`copy`") is False:
        is_kept = is_same and (dtype is None or stored_dtype(object) == a.dtype)
        require(is_kept, ValueError, "Unable to avoid copy while creating an array as requested.")
        if order in ("C", "F"):
            refuse("copy=False with an order depends on the array's layout", "Pass copy=None.")
    if dtype is not None and copy and a.ndim and np.dtype(dtype).num != a.dtype.num:
        a = cast(a, dtype=np.dtype(dtype))  # From int64 to `longlong` or back, which are equal.
    if dtype is not None and not copy:
        a = in_native_order(a)
    if order in (None, "A", "K") and not (copy and is_same):
        return a
    if copy or not is_same or order not in ("C", "F"):
        return copied(a, order)
    return contiguous(a, a.shape) if order == "C" else contiguous(a.T, a.shape[::-1]).T


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Array, dtype: Any = None, order: str | None = None, *, copy: bool | None = None
) -> Array:
    if order is None and copy is None:
        return as_array(a) if dtype is None else in_native_order(as_array(a, dtype))
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Array, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Array, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Array, dtype: Any = None, order: str | None = None) -> Array:
    a = asarray(a, dtype, order)
    require(np.all(np.isfinite(a)), ValueError, "array must not contain infs or NaNs")
    return a


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: Any = None) -> Array:
    if count is None or (is_known(count) and count < 0):
        return array(list(iter), dtype)
    result, filled = empty(count, dtype), 0
    for item in iter:
        if filled < count:
            result[filled] = item
            filled += 1
        if filled == count:
            break
    require(filled == count, ValueError, "iterator too short")
    return result


@implements(np.copy)
def copy(a: Array, order: str = "K", subok: bool = False) -> Array:
    return copied(as_array(a), order)


@array_method("copy")
def _copy_method(a: Array, order: str = "C") -> Array:
    return copied(a, order) if isinstance(a, np.ndarray) else a


@implements(np.empty)
def empty(shape: Any, dtype: Any = None, order: str = "C") -> Array:
    require(order in (None, "C", "F"), ValueError, "only 'C' or 'F' order is permitted")
    sizes, dtype = as_sizes(shape), as_array(0, np.dtype(dtype)).dtype
    if order == "F":
        return as_array(_empty(sizes[::-1], dtype)).T
    return as_array(_empty(sizes, dtype))


@implements(np.ndarray)
def ndarray(shape: Any, dtype: Any = None, *, order: str = "C") -> Array:
    return empty(shape, dtype, order)


def _filled(result: Array, value: Array) -> Array:
    """Fills `result`. Unlike an assignment, this checks only that a Python int fits."""
    is_checked = isinstance(value, int) and releases.filling_checks_python_ints()
    result[...] = value if is_checked else as_array(value)
    return result


@implements(np.full)
def full(shape: Any, fill_value: Array, dtype: Any = None, order: str = "C") -> Array:
    dtype = as_array(fill_value).dtype if dtype is None else dtype
    return _filled(empty(shape, dtype, order), fill_value)


@implements(np.zeros)
def zeros(shape: Any, dtype: Any = None, order: str = "C") -> Array:
    return _filled(empty(shape, dtype, order), 0)


@implements(np.ones)
def ones(shape: Any, dtype: Any = None, order: str = "C") -> Array:
    return _filled(empty(shape, dtype, order), 1)


@implements(np.full_like)
def full_like(
    a: Array,
    fill_value: Array,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    a = as_array(a)
    dtype, shape = a.dtype if dtype is None else dtype, a.shape if shape is None else shape
    if order in ("A", "K"):
        return ordered_like(full(shape, fill_value, dtype), [a])
    return full(shape, fill_value, dtype, order)


@implements(np.zeros_like, np.empty_like)
def zeros_like(
    a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    return full_like(a, 0, dtype, order, subok, shape)


@implements(np.ones_like)
def ones_like(
    a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    return full_like(a, 1, dtype, order, subok, shape)


@array_method("fill")
def _fill(a: Array, value: Any) -> None:
    require(np.ndim(value) == 0, ValueError, "setting an array element with a sequence.")
    as_array(a)[...] = value


@implements(np.copyto)
def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    require(isinstance(dst, np.ndarray), TypeError, "copyto() argument 1 must be an array")
    is_weak = type(src) in (int, float, complex)
    if type(src) is int and dst.dtype.kind in "iu" and not releases.filling_checks_python_ints():
        src, is_weak = _cast_by_value(src, dst.dtype, casting), False
    source = as_array(src, np.result_type(dst, src) if is_weak else None)
    require(np.can_cast(source.dtype, dst.dtype, casting), TypeError, "cannot cast the source")
    source = as_array(source, dst.dtype)
    dst[...] = source if where is True else np.where(as_mask(where), source, dst)


def _cast_by_value(number: int, dtype: Any, casting: Any) -> Array:
    """As NumPy 2.0 copies a Python int: it wraps, unless it changes its kind."""
    if casting not in ("same_kind", "unsafe"):
        releases.refuse_older("this casting of a Python int")
    is_taken = number >= 0 or dtype.kind == "i" or casting == "unsafe"
    require(is_taken, TypeError, "cannot cast the source")
    return as_array(number).astype(dtype)


def as_mask(where: Array) -> Array:
    """A `where` argument as an array of bools."""
    is_bool = not isinstance(where, np.ndarray) or where.dtype.kind == "b"
    require(is_bool, TypeError, "`where` must be an array of bools")
    return as_array(where, bool)
