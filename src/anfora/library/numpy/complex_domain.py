"""`np.emath`, whose functions give complex results outside their real domain."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, usually
from anfora.library.core.registry import Array, folded, implements


@folded
def _complex_dtype(dtype: Any) -> Any:
    return np.dtype(np.complex64 if dtype.char in "fbBhH" else np.complex128)


def _is_negative(x: Array) -> Array:
    return x < 0


def _is_beyond_one(x: Array) -> Array:
    return np.abs(x) > 1


def _in_domain(function: Any, x: Array, is_outside: Any = _is_negative) -> Array:
    """`function(x)`, with all of `x` made complex if any of it is outside the real domain."""
    x = as_array(x)
    if x.dtype.kind == "c":
        return function(x)
    return usually(
        not np.any(is_outside(x)),
        lambda: function(x),
        lambda: function(x.astype(_complex_dtype(x.dtype))),
    )


def _implement(ufunc: Any, is_outside: Any) -> None:
    @implements(getattr(np.emath, ufunc.__name__))
    def on_any(x: Array) -> Array:
        return _in_domain(ufunc, x, is_outside)


for _of_positives in (np.sqrt, np.log, np.log2, np.log10):
    _implement(_of_positives, _is_negative)
for _of_fractions in (np.arcsin, np.arccos, np.arctanh):
    _implement(_of_fractions, _is_beyond_one)


@implements(np.emath.logn)
def logn(n: Array, x: Array) -> Array:
    return _in_domain(np.log, x) / _in_domain(np.log, n)


@implements(np.emath.power)
def power(x: Array, p: Array) -> Array:
    p = as_array(p)

    def to_the(exponent: Array) -> Array:
        return _in_domain(lambda base: np.power(base, exponent), x)

    if p.dtype.kind != "i":
        return to_the(p)
    return usually(not np.any(p < 0), lambda: to_the(p), lambda: to_the(p * 1.0))
