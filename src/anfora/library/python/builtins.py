"""Python's builtins, as far as Python can express them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_index, refuse, require, require_supported
from anfora.library.core.registry import folded, implements
from anfora.library.core.table_intrinsics import is_constant, members, method_of


@implements(sum)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


_ABSENT: Any = object()
_NUMERIC = (int, float, complex, np.generic, np.ndarray)


def _best(is_better: Any, args: tuple[Any, ...], key: Any, default: Any) -> Any:
    require(len(args) > 0, TypeError, "expected at least 1 argument, got 0")
    require(len(args) == 1 or default is _ABSENT, TypeError, "a default needs just one iterable")
    candidates = args if len(args) > 1 else members(args[0]) if key is None else args[0]
    is_first = True
    for item in candidates:
        rank = item if key is None else key(item)
        if is_first or is_better(rank, best[1]):  # noqa: F821
            best: Any = item, rank
        is_first = False
    if is_first:
        require(default is not _ABSENT, ValueError, "arg is an empty sequence")
        return default
    return best[0]


@implements(min)
def min_(*args: Any, key: Any = None, default: Any = _ABSENT) -> Any:
    return _best(lambda new, old: new < old, args, key, default)


@implements(max)
def max_(*args: Any, key: Any = None, default: Any = _ABSENT) -> Any:
    return _best(lambda new, old: new > old, args, key, default)


def backwards(sequence: Any) -> Any:
    """`reversed` of an object that has a length and items."""
    return (sequence[i] for i in range(len(sequence) - 1, -1, -1))


def first_of(iterator: Any, default: Any = _ABSENT, /) -> Any:
    """`next` of an iterator that cannot be resumed, so this uses all of it up."""
    require(hasattr(iterator, "__next__"), TypeError, "the object is not an iterator")
    for item in iterator:
        return item
    if default is _ABSENT:
        raise StopIteration
    return default


@implements(filter)
def filter_(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@implements(any)
def any_(iterable: Any, /) -> bool:
    for item in members(iterable):
        if item:
            return True
    return False


@implements(all)
def all_(iterable: Any, /) -> bool:
    return not any_(not item for item in members(iterable))


@implements(map)
def map_(function: Any, /, *iterables: Any) -> Any:
    return (function(*items) for items in zip(*iterables))  # noqa: B905


@implements(divmod)
def divmod_(x: Any, y: Any, /) -> Any:
    if not isinstance(x, _NUMERIC) and hasattr(x, "__divmod__"):
        return x.__divmod__(y)
    if not isinstance(y, _NUMERIC) and hasattr(y, "__rdivmod__"):
        return y.__rdivmod__(x)
    return x // y, x % y


@implements(pow)
def pow_(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    if not all(isinstance(x, int) for x in (base, exp, mod)):
        refuse("pow() with a modulus takes only Python's ints")
    require(mod != 0, ValueError, "pow() 3rd argument cannot be 0")
    require_supported(exp >= 0, "compiled code cannot invert modulo a number")
    result, base = 1 % mod, base % mod
    while exp:
        result = result * base % mod if exp & 1 else result
        base, exp = base * base % mod, exp >> 1
    return result


def _rounded(x: float, digits: int) -> float:
    """`round(x, digits)`.

    CPython rounds the exact value of `x`, so a product that lands on a half needs its error.
    """
    require_supported(abs(digits) <= 22, "compiled code rounds to at most 22 digits")
    unit = np.float64(10.0 ** abs(digits))
    scaled = x * unit if digits >= 0 else x / unit
    if not abs(scaled) < 2.0**52:
        return x
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:
        if digits >= 0:
            error = _product_error(x, unit)
        else:
            error = x - scaled * unit - _product_error(scaled, unit)
        whole = whole if error == 0 else scaled + np.copysign(0.5, error)
    return float(np.copysign(whole / unit if digits >= 0 else whole * unit, x))


def _product_error(x: Any, y: Any) -> Any:
    """The exact product less the rounded one, by Dekker's splitting."""
    a, b = [factor * 134217729.0 - (factor * 134217729.0 - factor) for factor in (x, y)]
    return a * b - x * y + a * (y - b) + (x - a) * b + (x - a) * (y - b)


@implements(round)
def round_(number: Any, ndigits: int | None = None) -> Any:
    if isinstance(number, np.ndarray):
        refuse("round() of an array is not supported", "Use np.round.")
    if not isinstance(number, _NUMERIC) and hasattr(number, "__round__"):
        return number.__round__() if ndigits is None else number.__round__(ndigits)
    is_real = isinstance(number, (int, float, np.integer, np.floating))
    require(is_real, TypeError, "this type has no __round__")
    if ndigits is None:
        return int(np.rint(number) if isinstance(number, (float, np.floating)) else number)
    if isinstance(number, np.generic):
        return np.round(number, ndigits)
    if isinstance(number, float):
        return _rounded(number, as_index(ndigits))
    unit = 10 ** max(-as_index(ndigits), 0)
    quotient, rest = divmod(number, unit)
    return (quotient + (2 * rest + quotient % 2 > unit)) * unit


@method_of(float)
def is_integer(self: float) -> bool:
    return bool(np.isfinite(self) and np.floor(self) == self)


@folded
def _known_bit_length(number: int) -> int:
    return number.bit_length()


@method_of(int)
def bit_length(self: int) -> Any:
    if is_constant(self):
        return _known_bit_length(self)
    count, rest = 0, abs(self)
    while rest:
        count, rest = count + 1, rest >> 1
    return count
