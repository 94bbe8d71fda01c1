"""What `np.ma`'s elementwise functions mask, and what they leave under the mask.

Those hidden numbers matter, since `np.asarray` and `.data` show them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.intrinsics import view_or_copy_of
from anfora.library.core.registry import Array, folded

DIVISIONS = (np.divide, np.floor_divide, np.remainder, np.fmod)
_TINY = float(np.finfo(float).tiny)


class Parts(NamedTuple):
    data: Array
    mask: Array
    """Bools of the same shape."""
    is_bare: bool
    """Whether the real array's mask is `nomask`."""


def bare(data: Array) -> Parts:
    return Parts(data, np.zeros(np.shape(data), bool), True)


@folded
def has_domain(ufunc: Any) -> bool:
    return ufunc in DIVISIONS or ufunc.__name__ in _OUTSIDE_BECOMES


_OUTSIDE_BECOMES = {
    **dict.fromkeys(("sqrt", "tan", "arcsin", "arccos", "arctanh"), 0.0),
    **dict.fromkeys(("log", "log2", "log10", "arccosh"), 1.0),
}


@folded
def _filler(ufunc: Any) -> float:
    return _OUTSIDE_BECOMES.get(ufunc.__name__, 1.0)


def _is_outside(ufunc: Any, x: Array, *others: Array) -> Array:
    if ufunc in DIVISIONS:
        return np.abs(np.asarray(x)) * _TINY >= np.abs(others[0])
    if ufunc in (np.log, np.log2, np.log10):
        return x <= 0
    if ufunc in (np.sqrt, np.arccosh):
        return x < (0 if ufunc is np.sqrt else 1)
    if ufunc is np.tan:
        return np.abs(np.cos(x)) < 1e-35
    return np.abs(x) > (1 - 1e-15 if ufunc is np.arctanh else 1)


def _any_mask(operands: Any, shape: Any) -> Array:
    if len(operands) == 1:  # NumPy's result may share the operand's.
        return view_or_copy_of(operands[0].mask, np.array(operands[0].mask))
    mask = np.zeros(shape, bool)
    for item in operands:
        mask |= item.mask
    return mask


def _hiding(mask: Array, hidden: Array, data: Array) -> Array:
    return np.where(mask, np.asarray(hidden).astype(data.dtype), data)


def by_ufunc(ufunc: Any, operands: Any) -> Parts:
    """One of NumPy's own ufuncs."""
    numbers = [item.data for item in operands]
    data = ufunc(*numbers)
    mask = _any_mask(operands, data.shape)
    if has_domain(ufunc):
        is_outside = _is_outside(ufunc, *numbers) | (mask & (ufunc not in DIVISIONS))
        data, mask = _hiding(is_outside, _filler(ufunc), data), mask | is_outside
    return Parts(data, mask, len(operands) > 1 and not np.any(mask))


def by_masked_function(ufunc: Any, operands: Any) -> Parts:
    """The function of that name in `np.ma`. It leaves the first operand's numbers."""
    numbers = [np.asarray(item.data) for item in operands]
    data = ufunc(*numbers)
    mask, is_bare = _any_mask(operands, data.shape), all(item.is_bare for item in operands)
    if has_domain(ufunc):
        mask, is_bare = mask | _is_outside(ufunc, *numbers) | ~np.isfinite(data), False
    return Parts(_hiding(mask, numbers[0], data), mask, is_bare)


def power(base: Parts, exponent: Parts, fill_value: Any) -> Parts:
    data = np.power(np.asarray(base.data), np.asarray(exponent.data))
    mask = _any_mask((base, exponent), data.shape)
    data = _hiding(mask, base.data, data)
    is_invalid = ~np.isfinite(data)
    mask |= is_invalid
    return Parts(_hiding(is_invalid, fill_value, data), mask, not np.any(mask))


def compared(ufunc: Any, left: Parts, right: Parts) -> Parts:
    data = ufunc(np.asarray(left.data), np.asarray(right.data))
    mask = _any_mask((left, right), data.shape)
    if ufunc in (np.equal, np.not_equal):
        data = np.where(mask, ufunc(left.mask, right.mask), data)
    return Parts(data, mask, not np.any(mask))
