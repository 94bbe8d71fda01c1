"""`spline_filter` of `scipy.ndimage`: the coefficients of a uniform spline through an image.

Sampling the basis gives a symmetric filter. Its inverse is a product of factors, one for each
pole, and each factor is a first-order recurrence that runs forwards and then backwards.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import aligned, one_axis
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.registry import Array, folded

_ndimage = implements_in("scipy.ndimage")
_SYMMETRIES = {
    **dict.fromkeys(["mirror", "constant", "grid-constant", "wrap"], "mirror"),
    **dict.fromkeys(["reflect", "grid-mirror", "nearest"], "reflect"),
    "grid-wrap": "grid-wrap",
}
_SAMPLED_BASES = {2: (1, 6), 3: (1, 4), 4: (1, 76, 230), 5: (1, 26, 66)}
"""For each order, the basis function at the integers up to its peak, but for a factor."""


@folded
def symmetry_of(mode: str) -> str:
    """The mode by which the filter takes the image to go on."""
    if mode not in _SYMMETRIES:
        raise RuntimeError("boundary mode not supported")
    return _SYMMETRIES[mode]


@folded
def _poles(order: int) -> tuple[float, ...]:
    """The roots of the sampled basis that lie within the unit circle."""
    _, second, *peak = _SAMPLED_BASES[order]
    # In terms of u = z + 1 / z, the polynomial has half the degree.
    if not peak:
        sums = [-float(second)]
    else:
        far = -second / 2 - math.sqrt(second**2 / 4 - (peak[0] - 2))
        sums = [(peak[0] - 2) / far, far]
    return tuple(2 / (u - math.sqrt(u * u - 4)) for u in sums)


def spline_order(order: int, lowest: int = 0) -> int:
    known: int = constant(order, "the order of a spline")
    require(lowest <= known <= 5, RuntimeError, "spline order not supported")
    return known


def real_image(image: Array) -> Array:
    image = as_array(image)
    if image.dtype.kind == "c":
        refuse("a complex image cannot be interpolated", "Take its two parts one at a time.")
    return image


def output_dtype(output: Any, image: Array) -> Any:
    if isinstance(output, np.ndarray):
        refuse("`output` can only be a dtype", "Assign the result: output[...] = ...")
    dtype = image.dtype if output is None else np.dtype(output)
    if dtype.kind != "f":
        refuse("an interpolated image must be of real floats", "Pass output=float.")
    return dtype


def _series(c: Array, z: float) -> Array:
    """The sum of `c[n] * z**n`."""
    return np.sum(c * aligned(z ** np.arange(len(c)), 0, c.ndim), 0)


def _first(c: Array, z: float, symmetry: str) -> Array:
    """Where the forward recurrence starts, having come all the way along the continued signal."""
    size = len(c)
    if symmetry == "grid-wrap":
        return c[0] + z * _series(c[::-1], z) / (1 - z**size)
    if symmetry == "mirror":
        far = z ** (size - 1)
        return (_series(c[:-1], z) + far * _series(c[:0:-1], z)) / (1 - far * far)
    far = z**size
    partial = _series(c[:-1], z) + far * _series(c[:0:-1], z)
    last = c[0] if releases.spline_filter_reflects_exactly() else partial
    total = partial + z ** (size - 1) * (c[-1] + far * last)
    return c[0] + z * total / (1 - far * far)


def _last(c: Array, z: float, symmetry: str) -> Array:
    """Where the backward recurrence starts, given what the forward one has left."""
    if symmetry == "grid-wrap":
        return (c[-1] + z * _series(c[:-1], z)) * z / (z ** len(c) - 1)
    return (c[-1] + z * c[-2]) * z / (z * z - 1) if symmetry == "mirror" else c[-1] * z / (z - 1)


def _filtered_along(image: Array, order: int, axis: int, symmetry: str) -> Array:
    c = np.array(np.moveaxis(image, axis, 0), float, order="C")
    if len(c) > 1:
        for z in _poles(order):
            c *= (1 - z) * (1 - 1 / z)
            c[0] = _first(c, z, symmetry)
            for n in range(1, len(c)):
                c[n] += z * c[n - 1]
            c[-1] = _last(c, z, symmetry)
            for n in range(len(c) - 2, -1, -1):
                c[n] = z * (c[n + 1] - c[n])
    return np.moveaxis(c, 0, axis)


@_ndimage
def spline_filter1d(
    input: Array, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    order, image = spline_order(order), real_image(input)
    dtype = output_dtype(output, image)
    if order > 1:
        image = _filtered_along(image, order, one_axis(axis, image.ndim), symmetry_of(mode))
    return np.array(image, dtype, order="C")


@_ndimage
def spline_filter(
    input: Array, order: int = 3, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    order, image = spline_order(order, 2), real_image(input)
    dtype = output_dtype(output, image)
    for axis in tuple(range(image.ndim)):
        image = as_array(_filtered_along(image, order, axis, symmetry_of(mode)), dtype)
    return np.array(image, dtype, order="C")
