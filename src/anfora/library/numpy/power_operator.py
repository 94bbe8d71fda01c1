"""`array ** exponent` before NumPy 2.3, which has shortcuts that `np.power` lacks."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, is_known, usually
from anfora.library.core.registry import Array, folded


@folded
def _dtype_of_shortcut(base: Any, exponent: Any) -> Any:
    if base.kind in "iu" and exponent.kind == "f":
        return np.dtype(float)
    return np.dtype(np.int8) if base.kind == "b" else base


def _power(base: Array, exponent: Any, out: Array) -> Array:
    """A power of 0.5 is a square root, which differs at minus infinity."""
    if base.dtype.kind == "f" and not (is_known(exponent) and exponent != 0.5):
        if is_known(exponent):
            return np.sqrt(base, out=out)
        base = np.where((exponent == 0.5) & (base == -np.inf), np.nan, base)
    return np.power(base, exponent, out=out)


def older_power(base: Array, exponent: Any, out: Array) -> Array:
    """For some scalar exponents, the result's dtype takes no account of theirs."""
    if np.ndim(exponent) > 0 or as_array(exponent).dtype.kind not in "iuf":
        return np.power(base, exponent, out=out)
    if out is not None or base.dtype in (np.float64, np.complex128):
        return _power(base, exponent, out)
    dtype = _dtype_of_shortcut(base.dtype, as_array(exponent).dtype)
    if dtype == np.result_type(base, exponent):
        return _power(base, exponent, None)
    has_shortcut = exponent in (-1, 0, 0.5, 1, 2) if base.dtype.kind in "fc" else exponent == 2
    return usually(
        not has_shortcut,
        lambda: np.power(base, exponent),
        lambda: _power(as_array(base, dtype), as_array(exponent).astype(dtype)[()], None),
    )
