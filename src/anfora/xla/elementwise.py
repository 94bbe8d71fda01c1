"""Elementwise ops in JAX, mended where its edge cases are not NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from anfora.ops.elementwise.float_to_integer import numpy_conversion
from anfora.ops.elementwise.pinned import is_dropped

_AS_IN_NUMPY = """
    absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor cbrt ceil copysign cos cosh equal exp expm1 floor fmod gcd hypot invert left_shift
    less less_equal log log10 log1p log2 logaddexp maximum minimum multiply negative nextafter
    not_equal remainder right_shift rint sin sinh sqrt subtract tan tanh trunc where
"""
_AS_IN_SCIPY = """
    betainc digamma erf erfc erfinv gamma gammainc gammaincc gammaln gammasgn i0 i0e i1 i1e
    log_ndtr logit ndtri rel_entr xlog1py xlogy zeta
"""
_LOWEST = np.iinfo(np.int64).min


def _floor_divide(x: Any, y: Any) -> Any:
    by_zero = jnp.divide(x, y) if x.dtype.kind == "f" else 0
    return jnp.where(y == 0, by_zero, jnp.floor_divide(x, y))


def _power(x: Any, y: Any) -> Any:
    if x.dtype.kind == "f":
        return jnp.power(x, y)

    def square(bit: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        result, factor = state
        is_set = (jnp.right_shift(y, bit.astype(y.dtype)) & 1) == 1
        return jnp.where(is_set, result * factor, result), factor * factor

    ones = jnp.ones(jnp.broadcast_shapes(x.shape, y.shape), x.dtype)
    return lax.fori_loop(np.int32(0), np.int32(8 * y.dtype.itemsize), square, (ones, x))[0]


def _cast(x: Any, *, dtype: Any) -> Any:
    """XLA saturates a float that is out of range. This gives what NumPy gives."""
    if x.dtype.kind == "f" and dtype.kind in "iu":
        low, high, *constants = numpy_conversion(np.dtype(x.dtype), dtype)
        below, above, of_nan = map(dtype.type, constants)
        exact = x.astype(np.int64 if max(-low, high) > 2.0**31 else np.int32).astype(dtype)
        if high > 2.0**63:
            exact = jnp.where(x < 2.0**63, exact, x.astype(np.uint64).astype(dtype))
        beyond = jnp.where(jnp.isnan(x), of_nan, jnp.where(x > 0, above, below))
        return jnp.where((x > low) & (x < high), exact, beyond)
    return jnp.asarray(x).astype(dtype)


def _multiply_overflows(x: Any, y: Any) -> Any:
    is_undone = lax.div(jnp.multiply(x, y), jnp.where(x == 0, 1, x)) == y
    return (x != 0) & (~is_undone | ((x == -1) & (y == _LOWEST)))


def scale(d: Any, slope: Any) -> Any:
    """`d * slope`, but zero where `d` is, even if the slope is not finite."""
    return jnp.where(d == 0, 0, d * slope)


RULES: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _AS_IN_NUMPY.split()},
    **{name: getattr(special, name) for name in _AS_IN_SCIPY.split()},
    "accumulate_n": lambda *terms: functools.reduce(jnp.add, terms),
    "add_overflows": lambda x, y: ((x ^ jnp.add(x, y)) & (y ^ jnp.add(x, y))) < 0,
    "subtract_overflows": lambda x, y: ((x ^ y) & (x ^ jnp.subtract(x, y))) < 0,
    "multiply_overflows": _multiply_overflows,
    "cast": _cast,
    "divide": jnp.divide,
    "erfcinv": lambda x: -special.ndtri(x / 2) * 0.5**0.5,
    "exp2": lambda x: jnp.power(x.dtype.type(2), x),
    "float_bits": lambda x: lax.bitcast_convert_type(x, np.int64),
    "floor_divide": _floor_divide,
    "ldexp": lambda x, exponent: jnp.ldexp(x, jnp.clip(exponent, -4096, 4096).astype(np.int32)),
    "log_expit": lambda x: -jnp.logaddexp(x.dtype.type(0), -x),
    "power": _power,
    "power_slope": lambda x, y: y * jnp.power(x, jnp.where(y == 0, 1, y - 1)),
    "product_or_zero": scale,
    "scale": scale,
    "scale_each": lambda c, d: jnp.where((c == 0) | (d == 0), 0, c * d),
    "scale_pinned": lambda d, slope, own, other, forward: jnp.where(
        is_dropped(d, own, other, forward=forward), 0, d * slope
    ),
    "sign": lambda x: jnp.where(x == 0, 0, jnp.sign(x)),
}
"""The JAX function for each op, by the op's name."""
