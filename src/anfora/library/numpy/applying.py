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


def _each_element(pyfunc: Any, otypes: Any, cache: bool, args: Any) -> Any:
    """`pyfunc` of the elements of the broadcast arrays, as Python's numbers."""
    sizes = np.broadcast_shapes(*[np.shape(a) for a in args])
    columns, count = [flatten(stretched(as_array(a), sizes)) for a in args], math.prod(sizes)
    dtypes, sample = otypes, None
    if otypes is None:  # NumPy finds the dtypes by one more call, on its own scalars.
        require(count > 0, ValueError, "cannot vectorize on size 0 inputs")
        sample = pyfunc(*[column[0] for column in columns])
        parts = sample if isinstance(sample, tuple) else (sample,)
        if not all(map(np.isscalar, parts)) or (len(parts) < 2 and parts is sample):
            refuse("np.vectorize is only supported for a function that gives numbers")
        dtypes = [as_array(part).dtype for part in parts]
    results = tuple([np.empty(count, dtype) for dtype in tuple(dtypes)])

    def put(n: int, given: Any) -> None:
        for result, part in zip(results, given if len(results) > 1 else (given,), strict=True):
            result[n] = part

    reuses_sample = otypes is None and cache
    if reuses_sample:
        put(0, sample)
    for n in range(int(reuses_sample), count):
        put(n, pyfunc(*[column[n].item() for column in columns]))
    shaped = tuple([packed(result, sizes) for result in results])
    return shaped if len(shaped) > 1 else shaped[0]


@implements(np.vectorize)
def vectorize(
    pyfunc: Any,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: bool = False,
    signature: None = None,
) -> Any:
    if signature is not None:
        refuse("np.vectorize with a signature is not supported", "Write the loop.")
    left_out = () if excluded is None else excluded

    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        keys = tuple([key for key in tuple(given) if key not in left_out])

        def of_elements(*elements: Any) -> Any:
            own = {**given, **dict(zip(keys, elements, strict=True))}
            positional = [own[n] for n in tuple(range(len(args)))]
            return pyfunc(*positional, **{name: own[name] for name in tuple(kwargs)})

        if not keys:
            return of_elements()
        return _each_element(of_elements, otypes, cache, tuple([given[key] for key in keys]))

    return vectorized
