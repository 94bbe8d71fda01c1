"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import along, key_along, one_axis, replaced
from anfora.library.core.intrinsics import add_at, as_array, constant, refuse, require, update_at
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, ufunc_method
from anfora.library.numpy.reductions import masked, reduced_in_order, running

_WHOLE_ARRAY_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_or: np.max,
    np.logical_and: np.min,
}


@folded
def _whole_array_reduction(ufunc: np.ufunc) -> Any:
    return _WHOLE_ARRAY_REDUCTIONS.get(ufunc)


@folded
def _working_dtype(ufunc: np.ufunc, method: str, own: Any, rank: int, axis: Any, dtype: Any) -> Any:
    """The dtype of the method's result, from a trial that also raises what NumPy would."""
    return getattr(ufunc, method)(np.ones((1,) * rank, own), axis, dtype).dtype


def _converted(ufunc: np.ufunc, method: str, array: Array, axis: Any, dtype: Any) -> Array:
    a, axis = as_array(array), constant(axis, "an axis")
    return as_array(a, _working_dtype(ufunc, method, a.dtype, a.ndim, axis, dtype))


@ufunc_method("reduce")
@with_out(4)
def reduce(
    ufunc: np.ufunc,
    array: Array,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> Array:
    a = _converted(ufunc, "reduce", array, axis, dtype)
    if ufunc in (np.add, np.multiply):
        return _whole_array_reduction(ufunc)(a, axis, a.dtype, None, keepdims, initial, where)
    identity = None if ufunc.identity is None else as_array(ufunc.identity).astype(a.dtype)[()]
    initial = identity if initial is None else initial
    if reduction := _whole_array_reduction(ufunc):
        return reduction(a, axis, None, keepdims, initial, where)
    if where is not True:
        require(initial is not None, ValueError, "to use a where mask one has to specify 'initial'")
        if identity is None or ufunc in (np.gcd, np.hypot):
            refuse(f"{ufunc.__name__}.reduce with `where` is not supported")
    return reduced_in_order(ufunc, masked(a, where, identity), axis, keepdims, initial)


@ufunc_method("accumulate")
@with_out(4)
def accumulate(ufunc: np.ufunc, array: Array, axis: int = 0, dtype: Any = None) -> Array:
    return running(ufunc, _converted(ufunc, "accumulate", array, axis, dtype), axis)


@ufunc_method("reduceat")
@with_out(5)
def reduceat(
    ufunc: np.ufunc, array: Array, indices: Array, axis: int = 0, dtype: Any = None
) -> Array:
    a, starts = _converted(ufunc, "accumulate", array, axis, dtype), as_array(indices, int)
    axis = one_axis(axis, a.ndim)
    size = a.shape[axis]
    require(starts.ndim == 1, ValueError, "the indices must be a vector")
    require(np.all((starts >= 0) & (starts < size)), IndexError, "an index is out of bounds")
    result = np.empty(replaced(a.shape, axis, len(starts)), a.dtype)
    for n, start in enumerate(starts):
        total = along(a, axis, start)
        for i in range(start + 1, starts[n + 1] if n + 1 < len(starts) else size):
            total = ufunc(total, along(a, axis, i))
        result[key_along(axis, n)] = total
    return result


@ufunc_method("outer")
def outer(ufunc: np.ufunc, A: Array, B: Array, /, **kwargs: Any) -> Array:
    require(ufunc.nin == 2, ValueError, "outer product only supported for binary functions")
    left = A if _is_weak(A) else as_array(A)[(..., *[None] * np.ndim(B))]
    return ufunc(left, B if _is_weak(B) else as_array(B), **kwargs)


def _is_weak(operand: Any) -> bool:
    """Whether this is a Python number that takes the dtype of the other operand."""
    return type(operand) in (int, float, complex) and releases.ufunc_methods_take_weak_scalars()


@ufunc_method("at")
def at(ufunc: np.ufunc, a: Array, indices: Any, b: Array = None, /) -> None:
    require(isinstance(a, np.ndarray), TypeError, "first operand must be array")
    require((b is None) == (ufunc.nin == 1), ValueError, "`at` takes the operands of its ufunc")
    if _is_weak(b):
        b = as_array(b, _dtype_beside(ufunc, a.dtype, type(b)))
    if b is None:
        update_at(a, indices, 0, lambda old, _: ufunc(old).astype(a.dtype))
    elif ufunc is np.add and _sums_alike(a.dtype, as_array(b).dtype):
        add_at(a, indices, as_array(b))
    else:
        update_at(a, indices, as_array(b), lambda old, new: ufunc(old, new).astype(a.dtype))


@folded
def _dtype_beside(ufunc: np.ufunc, dtype: Any, weak: type) -> Any:
    """What a Python number of this class becomes, as the second operand."""
    return ufunc.resolve_dtypes((dtype, weak, None))[1]


@folded
def _sums_alike(target: Any, term: Any) -> bool:
    """Whether the terms may be converted before they are added, rather than each sum after."""
    return target.kind != "b" and np.promote_types(target, term).kind in (
        "iu" if target.kind in "iu" else target.kind
    )
