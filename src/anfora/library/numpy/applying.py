"""Applying a function to the elements or the lanes of arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import flatten, listed, one_axis, packed
from anfora.library.core.intrinsics import as_array, refuse, require, stretched
from anfora.library.core.registry import Array, implements


def _tabulated(compute: Any, sizes: tuple[int, ...], dtype: Any = None) -> Array:
    """An array of `compute(n)` for each flat index. The first result fixes the shape and dtype."""
    count = math.prod(sizes)
    require(count > 0, ValueError, "there is nothing to apply the function to")
    first = as_array(compute(0), dtype)
    results = np.empty((count, *first.shape), first.dtype)
    results[0] = first
    for n in range(1, count):
        results[n] = compute(n)
    return packed(results, (*sizes, *first.shape))


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    axis = one_axis(axis, np.ndim(arr))
    lanes = np.moveaxis(arr, axis, -1)
    sizes = lanes.shape[:-1]
    results = _tabulated(
        lambda n: func1d(lanes[np.unravel_index(n, sizes)], *args, **kwargs), sizes
    )
    own = tuple(range(len(sizes), results.ndim))
    return np.moveaxis(results, own, tuple(range(axis, axis + len(own))))


@implements(np.apply_over_axes)
def apply_over_axes(func: Any, a: Array, axes: Any) -> Array:
    a = as_array(a)
    for axis in listed(axes):
        axis = one_axis(axis, a.ndim)
        result = as_array(func(a, axis))
        require(a.ndim - result.ndim in (0, 1), ValueError, "the function gives a wrong shape")
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a


@implements(np.vectorize)
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    def vectorized(*args: Array) -> Array:
        sizes = np.broadcast_shapes(*[np.shape(a) for a in args])
        columns = [flatten(stretched(as_array(a), sizes)) for a in args]
        if otypes is None:  # NumPy finds the dtype by one more call, on its own scalars.
            require(math.prod(sizes) > 0, ValueError, "cannot vectorize on size 0 inputs")
            sample = pyfunc(*[column[0] for column in columns])
        if not (np.isscalar(sample) if otypes is None else len(otypes) == 1):
            refuse("np.vectorize is only supported for a function that gives one number")
        results = np.empty(
            math.prod(sizes), as_array(sample).dtype if otypes is None else otypes[0]
        )
        for n in range(len(results)):
            results[n] = pyfunc(*[column[n].item() for column in columns])
        return packed(results, sizes)

    return vectorized
