"""The methods of `Generator` and `RandomState`, and so the functions of `np.random`.

Each takes a standard draw, and moves and scales it with the arithmetic of NumPy's own sampler. So
the numbers are NumPy's, and have pathwise derivatives. Other methods and forms are host ops.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from anfora.boundary.random_sources import GENERATOR, RANDOM_STATE
from anfora.library.core.draws import Source, draw, draw_on_host, method_of
from anfora.library.core.intrinsics import (
    as_array,
    as_index,
    as_size,
    c_ordered_copy,
    is_known,
    refuse,
    require,
)
from anfora.library.core.registry import Array, staged
from anfora.ops.draws import exp_of_libm

Shape: TypeAlias = tuple[int, ...] | None
"""None stands for one Python number."""

_exp = staged(exp_of_libm)
_method = method_of(GENERATOR, RANDOM_STATE)
_LONG = np.dtype(np.long)
"""The dtype of `RandomState`'s integers, which on Windows have 32 bits."""
_MOST_INT, _MOST_LONG = 2**63 - 1, np.iinfo(_LONG).max


def _real(parameter: Array) -> Array:
    """A Python float, or an array of doubles that has axes."""
    array = np.asarray(parameter)
    if array.dtype.kind not in "biuf":
        refuse("the parameters of a draw must be real")
    return as_array(array, float) if array.ndim else float(array)


def _shape(size: Any, *parameters: Array) -> Shape:
    """The shape of a draw, for which the parameters must need no more room."""
    arrays = [x for x in parameters if not isinstance(x, float)]
    if size is None:
        return np.broadcast_shapes(*[x.shape for x in arrays]) if arrays else None
    sizes = size if isinstance(size, (tuple, list)) or np.ndim(size) else (size,)
    if any(isinstance(n, (bool, np.bool_)) for n in sizes):
        raise TypeError("an integer is required")
    shape = tuple([as_size(n) for n in sizes])
    for n in shape:
        require(n >= 0, ValueError, "negative dimensions are not allowed")
    for x in arrays:
        message = "the size is not compatible with the shape of the parameters"
        require(x.ndim <= len(shape), ValueError, message)
        for own, n in zip(x.shape[::-1], shape[::-1], strict=False):
            require(own == 1 or own == n, ValueError, message)
    return shape


def _unsigned(parameter: Array, message: str) -> Array:
    """`_real`, for a parameter that may be NaN, but neither negative nor -0.0."""
    x = _real(parameter)
    require(not np.any(np.signbit(x) & ~np.isnan(x)), ValueError, message)
    return x


def _result(values: Array, shape: Shape) -> Array:
    if shape is None:
        return float(values)
    return c_ordered_copy(values) if len(shape) > 1 else as_array(values)


def _require_usual(dtype: Any, usual: type, out: Any = None) -> None:
    if np.dtype(dtype) != np.dtype(usual) or out is not None:
        refuse(f"a compiled draw makes a new array of {usual.__name__}")


# Standard draws


@method_of(GENERATOR)
def random(source: Source, size: Any = None, dtype: Any = float, out: Any = None) -> Array:
    _require_usual(dtype, float, out)
    return draw(source, "random", _shape(size))


@method_of(GENERATOR)
def standard_normal(source: Source, size: Any = None, dtype: Any = float, out: Any = None) -> Array:
    _require_usual(dtype, float, out)
    return draw(source, "normal", _shape(size))


@method_of(RANDOM_STATE, names=("random", "random_sample"))
def random_sample(source: Source, size: Any = None) -> Array:
    return draw(source, "random", _shape(size))


@method_of(RANDOM_STATE, names=("standard_normal",))
def legacy_standard_normal(source: Source, size: Any = None) -> Array:
    return draw(source, "normal", _shape(size))


@method_of(RANDOM_STATE)
def rand(source: Source, *sizes: int) -> Array:
    return draw(source, "random", _shape(sizes or None))


@method_of(RANDOM_STATE)
def randn(source: Source, *sizes: int) -> Array:
    return draw(source, "normal", _shape(sizes or None))


@_method
def standard_exponential(source: Source, size: Any = None) -> Array:
    return draw(source, "exponential", _shape(size))


@_method
def standard_gamma(source: Source, shape: Array, size: Any = None) -> Array:
    k = _unsigned(shape, "shape < 0")
    return draw(source, "gamma", _shape(size, k), k)


# Draws with a location or a scale


def _moved(source: Source, sampler: str, loc: Array, scale: Array, size: Any) -> Array:
    loc, scale = _real(loc), _unsigned(scale, "scale < 0")
    shape = _shape(size, loc, scale)
    return _result(loc + scale * draw(source, sampler, shape), shape)


def _scaled(source: Source, sampler: str, scale: Array, size: Any, *parameters: Array) -> Array:
    scale = _unsigned(scale, "scale < 0")
    shape = _shape(size, scale, *parameters)
    return _result(scale * draw(source, sampler, shape, *parameters), shape)


@_method
def normal(source: Source, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _moved(source, "normal", loc, scale, size)


@_method
def laplace(source: Source, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _moved(source, "laplace", loc, scale, size)


@_method
def gumbel(source: Source, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _moved(source, "gumbel", loc, scale, size)


@_method
def logistic(source: Source, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _moved(source, "logistic", loc, scale, size)


@_method
def lognormal(source: Source, mean: Array = 0.0, sigma: Array = 1.0, size: Any = None) -> Array:
    mean, sigma = _real(mean), _unsigned(sigma, "sigma < 0")
    shape = _shape(size, mean, sigma)
    return _result(_exp(as_array(mean + sigma * draw(source, "normal", shape))), shape)


@_method
def exponential(source: Source, scale: Array = 1.0, size: Any = None) -> Array:
    return _scaled(source, "exponential", scale, size)


@_method
def rayleigh(source: Source, scale: Array = 1.0, size: Any = None) -> Array:
    return _scaled(source, "rayleigh", scale, size)


@_method
def gamma(source: Source, shape: Array, scale: Array = 1.0, size: Any = None) -> Array:
    return _scaled(source, "gamma", scale, size, _unsigned(shape, "shape < 0"))


def _width(low: Array, high: Array) -> Array:
    width = _real(high) - low
    require(np.all(np.isfinite(width)), OverflowError, "Range exceeds valid bounds")
    return width


def _uniform(source: Source, low: Array, width: Array, size: Any) -> Array:
    shape = _shape(size, low, width)
    return _result(low + width * draw(source, "random", shape), shape)


@method_of(GENERATOR)
def uniform(source: Source, low: Array = 0.0, high: Array = 1.0, size: Any = None) -> Array:
    low = _real(low)
    return _uniform(source, low, _unsigned(_width(low, high), "high - low < 0"), size)


@method_of(RANDOM_STATE, names=("uniform",))
def legacy_uniform(source: Source, low: Array = 0.0, high: Array = 1.0, size: Any = None) -> Array:
    low = _real(low)
    return _uniform(source, low, _width(low, high), size)


@_method
def multivariate_normal(
    source: Source, mean: Array, cov: Array, *args: Any, **kwargs: Any
) -> Array:
    """NumPy factorises `cov`, as signs and rounding decide the numbers. The mean comes last."""
    mean = _real(mean)
    origin = np.zeros(np.shape(mean))
    return draw_on_host(source, "multivariate_normal", origin, cov, *args, **kwargs) + mean


# Integers


def _poisson(source: Source, lam: Array, size: Any, most: int) -> Array:
    lam = _real(lam)
    require(np.all(lam >= 0), ValueError, "lam < 0 or lam is NaN")
    require(np.all(lam <= most - 10 * most**0.5), ValueError, "lam value too large")
    return draw(source, "poisson", _shape(size, lam), lam)


def _as_longs(values: Array) -> Array:
    return as_array(values, _LONG) if isinstance(values, np.ndarray) else values


@method_of(GENERATOR)
def poisson(source: Source, lam: Array = 1.0, size: Any = None) -> Array:
    return _poisson(source, lam, size, _MOST_INT)


@method_of(RANDOM_STATE, names=("poisson",))
def legacy_poisson(source: Source, lam: Array = 1.0, size: Any = None) -> Array:
    return _as_longs(_poisson(source, lam, size, _MOST_LONG))


def _integers(
    source: Source, low: Any, high: Any, size: Any, *, endpoint: bool, most: int = _MOST_INT
) -> Array:
    low, high = (0, low) if high is None else (low, high)
    for bound in (low, high):
        if not isinstance(bound, (int, np.signedinteger)) or (
            is_known(bound) and bound**2 > 2**122
        ):
            refuse("the bounds of a compiled draw are single integers of moderate size")
    shape = _shape(size)
    low, count = as_index(low), as_index(high) - as_index(low) + int(endpoint)
    is_empty = shape is not None and 0 in shape
    if most < _MOST_INT:
        require(low >= -most - 1 or is_empty, ValueError, "low is out of bounds for int32")
        require(low + count <= most + 1 or is_empty, ValueError, "high is out of bounds for int32")
    require(count > 0 or is_empty, ValueError, "low > high" if endpoint else "low >= high")
    values = low + draw(source, "below", shape, count)
    return values if shape is None else as_array(values)


@method_of(GENERATOR)
def integers(
    source: Source,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: bool = False,
) -> Array:
    _require_usual(dtype, int)
    values = _integers(source, low, high, size, endpoint=bool(endpoint))
    return np.int64(values) if size is None and dtype is not int else values


@method_of(RANDOM_STATE)
def randint(
    source: Source, low: Any, high: Any = None, size: Any = None, dtype: Any = int
) -> Array:
    if dtype is int:
        return _as_longs(_integers(source, low, high, size, endpoint=False, most=_MOST_LONG))
    _require_usual(dtype, int)
    values = _integers(source, low, high, size, endpoint=False)
    return np.int64(values) if size is None else values
