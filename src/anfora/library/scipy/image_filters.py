"""The linear filters of `scipy.ndimage`.

Like SciPy's, each pass works in double precision, and is then rounded to the result's dtype.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import aligned, along, one_axis, ordered_axes, other_axes, some_axes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    refuse,
    require,
    root_of_squares,
)
from anfora.library.core.matrices import in_double, is_complex
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import with_slopes_of
from anfora.library.scipy.windows import extended, window_sums

_ndimage = implements_in("scipy.ndimage")
_PADDING = {
    **dict.fromkeys(["constant", "grid-constant"], "constant"),
    **dict.fromkeys(["reflect", "grid-mirror"], "symmetric"),
    **dict.fromkeys(["wrap", "grid-wrap"], "wrap"),
    "mirror": "reflect",
    "nearest": "edge",
}
_NEGLIGIBLE = float(np.finfo(float).eps)
"""`correlate` leaves out weights up to this size, so that they do not spread a NaN."""
_LEAST_SIGMA = 1e-15
"""Up to this, `gaussian_filter` leaves an axis alone."""


@folded
def _padding(mode: str) -> str:
    if mode not in _PADDING:
        raise RuntimeError("boundary mode not supported")
    return _PADDING[mode]


def _operands(input: Array, output: Any) -> tuple[Array, Any]:
    """The image, and the dtype of the result."""
    image = as_array(input)
    if isinstance(output, np.ndarray):
        refuse("a filter cannot write to `output` in compiled code", "Assign its result.")
    dtype = image.dtype if output is None else np.dtype(output)
    if image.ndim == 0 or dtype.kind != ("c" if is_complex(image) else "f"):
        refuse("only arrays of floats can be filtered", "Use astype.")
    return image, dtype


def _real_weights(weights: Array) -> Array:
    if np.iscomplexobj(weights):
        refuse("a filter's weights must be real", "Filter with each of their parts.")
    return as_array(weights, float)


def _for_each_axis(option: Any, count: int) -> tuple[Any, ...]:
    if isinstance(option, str) or not np.iterable(option):
        return (option,) * count
    items: Any = option
    require(len(items) == count, RuntimeError, "a sequence must have one item for each axis")
    return tuple([items[n] for n in tuple(range(count))])


def _bordered(image: Array, axis: int, span: int, origin: int, mode: str, cval: Any) -> Array:
    """The image, with what a window of this span and origin reaches beyond it."""
    before, padding = span // 2 + as_size(origin), _padding(mode)
    require(0 <= before < span, ValueError, "the origin must lie within the filter")
    padding = padding if image.shape[axis] else "constant"
    return extended(in_double(image), axis, before, span - 1 - before, padding, cval)


def _mirrored(origin: int, span: int) -> int:
    """The origin of a filter whose weights have been reversed."""
    return span % 2 - 1 - origin


def _product_unless_negligible(weight: Any, part: Array) -> Array:
    term, is_kept = weight * part, abs(weight) > _NEGLIGIBLE
    # A term that is left out still has a slope in its weight.
    return with_slopes_of(
        np.where(is_kept | np.isfinite(term), term, 0), np.where(is_kept, term, 0)
    )


def _define_general_filter(name: str, is_flipped: bool) -> None:
    @implements_in("scipy.ndimage", name)
    def general_filter(
        input: Array,
        weights: Array,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Array:
        (image, dtype), weights = _operands(input, output), _real_weights(weights)
        axes = ordered_axes(axes, image.ndim)
        if not axes or axes != some_axes(axes, image.ndim):
            refuse("the axes of this filter must be in ascending order", "Transpose the weights.")
        fits = weights.ndim == len(axes) and weights.size > 0
        require(fits, RuntimeError, "filter weights array has incorrect shape.")
        origins = _for_each_axis(origin, len(axes))
        for axis, span, shift in tuple(zip(axes, weights.shape, origins, strict=True)):
            shift = _mirrored(shift, span) if is_flipped else shift
            image = _bordered(image, axis, span, shift, mode, cval)
        weights = np.expand_dims(weights, other_axes(axes, image.ndim))
        weights = np.flip(weights) if is_flipped else weights
        return as_array(window_sums(image, weights, _product_unless_negligible), dtype)


_define_general_filter("correlate", is_flipped=False)
_define_general_filter("convolve", is_flipped=True)


@_ndimage
def correlate1d(
    input: Array,
    weights: Array,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Array:
    (image, dtype), weights = _operands(input, output), _real_weights(weights)
    require(weights.ndim == 1 and len(weights) > 0, RuntimeError, "no filter weights given")
    axis = one_axis(axis, image.ndim)
    bordered = _bordered(image, axis, len(weights), origin, mode, cval)
    return as_array(window_sums(bordered, aligned(weights, axis, image.ndim)), dtype)


@_ndimage
def convolve1d(
    input: Array,
    weights: Array,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Array:
    flipped = as_array(weights)[::-1]
    return correlate1d(input, flipped, axis, output, mode, cval, _mirrored(origin, len(flipped)))


@_ndimage
def uniform_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Array:
    (image, dtype), span = _operands(input, output), as_size(size)
    axis = one_axis(axis, image.ndim)
    require(span > 0, RuntimeError, "incorrect filter size")
    if image.size == 0:
        return np.zeros(image.shape, dtype)
    # A running sum costs the same for any span. As in SciPy, a NaN stays in it.
    bordered = _bordered(image, axis, span, origin, mode, cval)
    first = np.sum(along(bordered, axis, slice(span)), axis, keepdims=True)
    changes = along(bordered, axis, slice(span, None)) - along(bordered, axis, slice(-span))
    return as_array(np.cumsum(np.concatenate([first, changes], axis), axis) / span, dtype)


@_ndimage
def uniform_filter(
    input: Array,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    image, dtype = _operands(input, output)
    axes = ordered_axes(axes, image.ndim)
    options = [_for_each_axis(option, len(axes)) for option in (size, mode, origin)]
    for axis, span, border, shift in tuple(zip(axes, *options, strict=True)):
        if span > 1:
            image = uniform_filter1d(image, int(span), axis, dtype, border, cval, shift)
    return np.array(image, dtype)


def _gaussian_weights(sigma: Any, order: int, radius: int) -> Array:
    """The left half of a sampled Gaussian whose sum is 1, from the middle outwards.

    Its derivatives follow by Hermite's recurrence.
    """
    require(order >= 0, ValueError, "order must be non-negative")
    places, precision = -np.arange(radius + 1), 1.0 / (sigma * sigma)
    bell = np.exp(-0.5 * precision * (places * places))
    weights = bell / (2 * np.sum(bell) - bell[0])
    lower = weights
    for n in range(order):
        lower, weights = weights, -precision * (places * weights + n * lower)
    return weights


@_ndimage
def gaussian_filter1d(
    input: Array,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Array:
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    is_count = isinstance(radius, (int, np.integer)) and radius >= 0
    require(is_count, ValueError, "Radius must be a nonnegative integer.")
    (image, dtype), radius = _operands(input, output), as_size(radius)
    axis, weights = one_axis(axis, image.ndim), _gaussian_weights(sigma, order, radius)
    bordered, size = _bordered(image, axis, 2 * radius + 1, 0, mode, cval), image.shape[axis]

    def shifted(by: int) -> Array:
        return along(bordered, axis, slice(radius + by, radius + by + size))

    # Taken in pairs, the terms of an odd derivative cancel exactly where the image is flat.
    sums, parity = weights[0] * shifted(0), -1.0 if order % 2 else 1.0
    for n in range(radius, 0, -1):
        sums += weights[n] * (shifted(n) + parity * shifted(-n))
    return as_array(sums, dtype)


@_ndimage
def gaussian_filter(
    input: Array,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    image, dtype = _operands(input, output)
    axes = ordered_axes(axes, image.ndim)
    options = [_for_each_axis(option, len(axes)) for option in (sigma, order, mode, radius)]
    for axis, width, degree, border, reach in tuple(zip(axes, *options, strict=True)):
        if width > _LEAST_SIGMA:
            image = gaussian_filter1d(
                image, width, axis, degree, dtype, border, cval, truncate, radius=reach
            )
    return np.array(image, dtype)


def _define_edge_filter(name: str, smoothing: tuple[float, ...]) -> None:
    @implements_in("scipy.ndimage", name)
    def edge_filter(
        input: Array, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Array:
        image, dtype = _operands(input, output)
        axis, modes = one_axis(axis, image.ndim), _for_each_axis(mode, image.ndim)
        image = correlate1d(image, (-1.0, 0.0, 1.0), axis, dtype, modes[axis], cval)
        for other in other_axes((axis,), image.ndim):
            image = correlate1d(image, smoothing, other, dtype, modes[other], cval)
        return image


_define_edge_filter("sobel", (1.0, 2.0, 1.0))
_define_edge_filter("prewitt", (1.0, 1.0, 1.0))


def _sum_over_axes(term: Any, rank: int, axes: Any, mode: Any) -> Array:
    """The sum of `term(axis, mode)`."""
    axes = ordered_axes(axes, rank)
    if not axes:
        refuse("this filter needs at least one axis in compiled code")
    pairs = tuple(zip(axes, _for_each_axis(mode, len(axes)), strict=True))
    first, *rest = [term(axis, border) for axis, border in pairs]
    return sum(rest, first)


def _orders(order: int, axis: int, rank: int) -> tuple[int, ...]:
    """Those of a derivative along one axis."""
    return tuple([order * (n == axis) for n in tuple(range(rank))])


@_ndimage
def laplace(
    input: Array, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Array:
    def curvature(axis: int, border: str) -> Array:
        return correlate1d(input, (1.0, -2.0, 1.0), axis, output, border, cval)

    return _sum_over_axes(curvature, np.ndim(input), axes, mode)


@_ndimage
def gaussian_laplace(
    input: Array,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Array:
    def curvature(axis: int, border: str) -> Array:
        return gaussian_filter(input, sigma, _orders(2, axis, rank), output, border, cval, **kwargs)

    rank = np.ndim(input)
    chosen = ordered_axes(axes, rank)
    if len(chosen) < rank:
        given = _for_each_axis(sigma, len(chosen))
        sigma = tuple([given[chosen.index(n)] if n in chosen else 0 for n in tuple(range(rank))])
    return _sum_over_axes(curvature, rank, axes, mode)


@_ndimage
def gaussian_gradient_magnitude(
    input: Array,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Array:
    def squared_slope(axis: int, border: str) -> Array:
        orders = _orders(1, axis, np.ndim(input))
        return np.square(gaussian_filter(input, sigma, orders, output, border, cval, **kwargs))

    if np.iscomplexobj(input):
        refuse("the gradient's magnitude is only supported for real images")
    return root_of_squares(_sum_over_axes(squared_slope, np.ndim(input), axes, mode))
