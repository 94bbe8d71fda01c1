"""`map_coordinates` of `scipy.ndimage`, and the changes of geometry that are built on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import aligned, as_sizes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.scipy.image_splines import (
    output_dtype,
    real_image,
    spline_filter,
    spline_order,
    symmetry_of,
)
from anfora.library.scipy.interpolate.interpolants import clamped
from anfora.library.scipy.interpolate.stencils import Stencil, weighted_sum

_ndimage = implements_in("scipy.ndimage")
_MARGIN = 12
"""What SciPy adds to each side before filtering, in the modes that the filter lacks."""
_FARTHEST = 2.0**52
"""From here on a coordinate has no fraction, and SciPy's conversions to integers soon overflow."""


def _folded(x: Array, size: int, mode: str) -> Array:
    """The coordinates brought back to the image, or to within a pixel of it."""
    last = size - 1
    if mode in ("constant", "grid-constant", "nearest"):
        return x
    if mode == "mirror":
        turn = abs(x) % max(2 * last, 1)
        inside = np.where(np.where(x < 0, turn > last, turn >= size), 2 * last - turn, turn)
    elif mode == "wrap":  # The first and the last pixel overlap.
        turn = x % max(last, 1)
        inside = np.where((turn == 0) & (x < 0), turn + last, turn)
    elif mode == "grid-wrap":
        inside = x % size
    else:
        turn = np.where(x < 0, -1 - x, x) % (2 * size)
        inside = np.where(turn >= size, 2 * size - 1 - turn, turn)
    return np.where((x < 0) | (x > last), inside if last else 0.0, x)


def _pixel(index: Array, size: int, mode: str) -> Array:
    """The pixel that stands for one that may lie outside. For `cval`, that is the one at `size`."""
    if mode == "grid-constant":
        return np.where((index < 0) | (index >= size), size, index)
    if mode == "nearest":
        return np.clip(index, 0, size - 1)
    if mode == "grid-wrap":
        return index % size
    period = 2 * size if symmetry_of(mode) == "reflect" else max(2 * size - 2, 1)
    turn = index % period
    return np.minimum(turn, period - turn - (symmetry_of(mode) == "reflect"))


def _uniform_basis(fraction: Array, order: int) -> Any:
    """The basis functions that are not zero, at this fraction of the way between two knots."""
    weights = [np.ones(fraction.shape)]
    for degree in tuple(range(1, order + 1)):
        shares = [weight / degree for weight in weights]
        falling = [share * (n + 1 - fraction) for n, share in enumerate(shares)]
        rising = [share * (fraction + (degree - 1 - n)) for n, share in enumerate(shares)]
        inner = [a + b for a, b in zip(falling[1:], rising[:-1], strict=True)]
        weights = [falling[0], *inner, rising[-1]]
    return tuple(weights)


def _stencil(x: Array, size: int, order: int, mode: str) -> Stencil:
    x = _folded(x, size, mode)
    x = clamped(x, -order - 1.0, size + order + 1.0) + (0.0 if order % 2 else 0.5)
    knot = np.where(x == x, np.floor(x), 0.0)
    if order == 1 and mode in ("constant", "wrap"):  # On the far edge, the slope is that within.
        knot = np.where(x == size - 1, knot - 1, knot)
    first = as_array(knot, int) - order // 2
    indices = [_pixel(first + n, size, mode) for n in tuple(range(order + 1))]
    return Stencil(tuple(indices), _uniform_basis(x - knot, order))


class _Sampler:
    def __init__(
        self, image: Array, output: Any, order: int, mode: str, cval: Any, prefilter: bool
    ) -> None:
        self.order, self.image = spline_order(order), real_image(image)
        require(self.image.ndim > 0, RuntimeError, "input and output rank must be > 0")
        require_supported(self.image.size > 0, "an empty image cannot be interpolated")
        self.dtype = output_dtype(output, self.image)
        self.mode, self.cval, self.is_filtered = mode, float(cval), prefilter and self.order > 1
        symmetry_of(mode)

    def _coefficients(self) -> Any:
        """Those of the spline, and the width of their margin."""
        image, mode = self.image, self.mode
        if not self.is_filtered:
            return as_array(image, float), 0
        if mode == "nearest":
            image = np.pad(image, _MARGIN, "edge")
        elif mode == "grid-constant":
            image = np.pad(image, _MARGIN, constant_values=self.cval)
        margin = _MARGIN if mode in ("nearest", "grid-constant") else 0
        return spline_filter(image, self.order, float, mode), margin

    def at(self, xs: Any) -> Array:
        """The values at points whose coordinates have one rank, and broadcast together."""
        (c, margin), mode = self._coefficients(), self.mode
        stencils, is_inside = [], np.True_
        for x, size in zip(xs, c.shape, strict=True):
            if mode == "constant":
                is_inside = is_inside & (x >= 0) & (x <= size - 1)
            else:
                message = 'coordinates must be finite, unless the mode is "constant"'
                require_supported(np.all(abs(x) < _FARTHEST), message)
            stencils.append(_stencil(x + margin, size, self.order, mode))
        if mode == "grid-constant":
            c = np.pad(c, (0, 1), constant_values=self.cval)
        return as_array(np.where(is_inside, weighted_sum(c, stencils), self.cval), self.dtype)


def _per_axis(value: Any, rank: int) -> Array:
    values = as_array(value, float)
    if values.ndim > 1:
        refuse("this must be a number, or one for each axis")
    fits = values.ndim == 0 or len(values) == rank
    require(fits, RuntimeError, "sequence argument must have length equal to input rank")
    return np.broadcast_to(values, (rank,))


def _open_grid(shape: tuple[int, ...]) -> Any:
    return [aligned(np.arange(size, dtype=float), n, len(shape)) for n, size in enumerate(shape)]


@_ndimage
def map_coordinates(
    input: Array,
    coordinates: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    sampler, points = _Sampler(input, output, order, mode, cval, prefilter), as_array(coordinates)
    require(np.isrealobj(points), TypeError, "Complex type not supported")
    require(points.ndim > 1, RuntimeError, "input and output rank must be > 0")
    require(len(points) == sampler.image.ndim, RuntimeError, "invalid shape for coordinate array")
    return sampler.at([as_array(points[n], float) for n in tuple(range(sampler.image.ndim))])


@_ndimage
def shift(
    input: Array,
    shift: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    sampler = _Sampler(input, output, order, mode, cval, prefilter)
    moves = _per_axis(shift, sampler.image.ndim)
    return sampler.at([x - moves[n] for n, x in enumerate(_open_grid(sampler.image.shape))])


@_ndimage
def zoom(
    input: Array,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    if grid_mode and mode in ("constant", "wrap"):
        refuse(f"SciPy warns of grid_mode with the mode {mode}", f'Use "grid-{mode}".')
    sampler = _Sampler(input, output, order, mode, cval, prefilter)
    image, factors = sampler.image, _per_axis(zoom, sampler.image.ndim)
    if prefilter and np.all(factors == 1):
        return np.array(image, sampler.dtype, order="C")
    shape = as_sizes([round(size * factors[n]) for n, size in enumerate(image.shape)])
    # The outer edges of the outer pixels stay in place, or else their centres do.
    half, fewer, xs = 0.5 if grid_mode else 0.0, 0 if grid_mode else 1, []
    for x, old, new in zip(_open_grid(shape), image.shape, shape, strict=True):
        xs.append((x + half) * ((old - fewer) / (new - fewer) if new != fewer else 1.0) - half)
    return sampler.at(xs)


@_ndimage
def affine_transform(
    input: Array,
    matrix: Array,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Array:
    sampler, matrix = _Sampler(input, output, order, mode, cval, prefilter), as_array(matrix, float)
    rank = sampler.image.ndim
    grid = _open_grid(sampler.image.shape if output_shape is None else as_sizes(output_shape))
    require(matrix.ndim in (1, 2), RuntimeError, "no proper affine matrix provided")
    if matrix.ndim == 2 and matrix.shape[1] == rank + 1 and len(matrix) in (rank, rank + 1):
        is_affine = len(matrix) == rank or np.all(matrix[-1] == (np.arange(rank + 1) == rank))
        require(is_affine, ValueError, "the bottom row of a homogeneous matrix must be 0, ..., 1")
        matrix, moves = matrix[:rank, :rank], matrix[:rank, rank]
    else:
        moves = _per_axis(offset, rank)
    fits = matrix.shape == (rank, len(grid))[: matrix.ndim]
    require(fits, RuntimeError, "affine matrix has the wrong shape")
    if matrix.ndim == 1:
        return sampler.at([(x + moves[n] / matrix[n]) * matrix[n] for n, x in enumerate(grid)])
    rows = tuple(range(rank))
    return sampler.at([sum([matrix[n, m] * x for m, x in enumerate(grid)], moves[n]) for n in rows])
