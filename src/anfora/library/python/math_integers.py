"""The integer functions of `math`. A result that does not fit in 64 bits raises `OverflowError`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_index, is_known, require
from anfora.library.core.registry import folded, implements


def _integer(value: Any) -> Any:
    return int(value) if isinstance(value, int) else as_index(value)


@folded
def _in_cpython(function: Callable[..., int], *args: Any) -> int:
    """Calls `function` while compiling. The result may be of any size, as a float may take it."""
    return function(*args)


def _counts(*values: Any) -> list[Any]:
    counts = [_integer(value) for value in values]
    require(min([0, *counts]) == 0, ValueError, "the arguments must be non-negative integers")
    return counts


def _common_divisor(x: int, y: int) -> int:
    while y:
        x, y = y, x % y
    return abs(x)


@implements(math.gcd)
def gcd(*integers: Any) -> int:
    result = 0
    for value in integers:
        result = _common_divisor(_integer(value), result)
    return result


@implements(math.lcm)
def lcm(*integers: Any) -> int:
    values, result = [_integer(value) for value in integers], 1
    if not all(values):
        return 0
    for value in values:
        result = abs(result // _common_divisor(result, value) * value)
    return result


@implements(math.isqrt)
def isqrt(n: Any, /) -> int:
    (n,) = _counts(n)
    if is_known(n):
        return _in_cpython(math.isqrt, n)
    root = int(np.sqrt(float(n)))  # Rounding can only make it one too large.
    return root - 1 if root > 0 and root > n // root else root


@implements(math.perm)
def perm(n: Any, k: Any = None, /) -> int:
    n, k = _counts(n, n if k is None else k)
    if is_known(n) and is_known(k):
        return _in_cpython(math.perm, n, k)
    return math.prod(range(n, n - k, -1)) if k <= n else 0


@implements(math.factorial)
def factorial(n: Any, /) -> int:
    return perm(n)


@implements(math.comb)
def comb(n: Any, k: Any, /) -> int:
    n, k = _counts(n, k)
    if is_known(n) and is_known(k):
        return _in_cpython(math.comb, n, k)
    result = int(k <= n)
    for i in range(min(k, n - k)):
        # Dividing first keeps every step within the result.
        shared = _common_divisor(result, i + 1)
        result = result // shared * ((n - i) // ((i + 1) // shared))
    return result
