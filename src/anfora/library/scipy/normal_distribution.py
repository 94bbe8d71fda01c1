"""The methods of `scipy.stats.norm`."""

from __future__ import annotations

import math

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array, staged
from anfora.ops.elementwise import special

_erfc, _log_ndtr, _ndtri = map(staged, (special.erfc, special.log_ndtr, special.ndtri))
_method = implements_in("scipy.stats:norm")
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def _reals(*values: Array) -> list[Array]:
    if any(np.iscomplexobj(value) for value in values):
        refuse("the normal distribution is not supported for complex numbers")
    return [as_array(value) for value in values]


def _standardised(x: Array, loc: Array, scale: Array) -> Array:
    x, loc, scale = _reals(x, loc, scale)
    return np.where(scale > 0, as_array((x - loc) / scale, float), np.nan)[()]


@_method
def pdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return np.exp(-0.5 * _standardised(x, loc, scale) ** 2) / _ROOT_TWO_PI / as_array(scale)


@_method
def logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return -0.5 * z**2 - math.log(_ROOT_TWO_PI) - np.log(as_array(scale))


@_method
def cdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return 0.5 * _erfc(_standardised(x, loc, scale) * -math.sqrt(0.5))


@_method
def sf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return 0.5 * _erfc(_standardised(x, loc, scale) * math.sqrt(0.5))


@_method
def logcdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _log_ndtr(_standardised(x, loc, scale))


@_method
def logsf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _log_ndtr(-_standardised(x, loc, scale))


@_method
def ppf(q: Array, loc: Array = 0, scale: Array = 1) -> Array:
    q, loc, scale = _reals(q, loc, scale)
    x = _ndtri(q if q.dtype.kind == "f" else as_array(q, float)) * scale + loc
    return np.where(scale > 0, as_array(x, float), np.nan)[()]
