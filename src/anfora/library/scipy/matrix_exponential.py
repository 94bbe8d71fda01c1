"""`expm` and `expm_frechet`, by scaling, a Padé approximant of degree 13, and squaring."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import push_forward
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.matrices import as_squares, for_each, in_double, inexact_dtype, is_complex
from anfora.library.core.registry import Array, outlined
from anfora.library.linalg.linear_systems import try_to_solve
from anfora.library.scipy.linalg import flag, squares

_PADE = tuple(math.comb(13, k) / math.perm(26, k) for k in range(14))
_ACCURATE_UP_TO = 4.25
"""The norm of a matrix up to which the approximant is as accurate as a double."""


def _halvings(fourth: Array, sixth: Array) -> int:
    """How often to halve a matrix, judged by the norms of its fourth and sixth powers.

    Its own norm would overstate the need, if it is far from normal.
    """
    size = max(np.linalg.norm(fourth, 1) ** (1 / 4), np.linalg.norm(sixth, 1) ** (1 / 6))
    return math.ceil(math.log2(size / _ACCURATE_UP_TO)) if _ACCURATE_UP_TO < size < np.inf else 0


@outlined
def exponential(a: Array) -> tuple[Array]:
    second = a @ a
    fourth = second @ second
    sixth = fourth @ second
    count = _halvings(fourth, sixth)
    step = 0.5**count
    a, second, fourth, sixth = a * step, second * step**2, fourth * step**4, sixth * step**6

    def series(c: tuple[float, ...]) -> Array:
        high = sixth @ (c[4] * second + c[5] * fourth + c[6] * sixth)
        return high + c[3] * sixth + c[2] * fourth + c[1] * second + c[0] * np.eye(len(a))

    even, odd = series(_PADE[::2]), a @ series(_PADE[1::2])
    result = try_to_solve(even - odd, even + odd)[0]
    for _ in range(count):
        result = result @ result
    return (result,)


@implements_in("scipy.linalg")
def expm(A: Array) -> Array:
    a = as_squares(np.atleast_2d(A))
    return for_each(exponential, (in_double(a),), (inexact_dtype(a.dtype), *a.shape[-2:]))[0]


@implements_in("scipy.linalg")
def expm_frechet(
    A: Array,
    E: Array,
    method: str | None = None,
    compute_expm: bool = True,
    check_finite: bool = True,
) -> Any:
    def with_slope(a: Array, e: Array) -> tuple[Array, Array]:
        value, (slope,) = push_forward(lambda x: exponential(x)[0], (a,), ((e,),), False)
        return value, slope

    method = constant(method, "the method")
    require(method in (None, "SPS", "blockEnlarge"), ValueError, "Unknown implementation")
    a, e = squares(A, check_finite), squares(E, check_finite)
    require(a.shape[-1] == e.shape[-1], ValueError, "expected A and E to be the same shape")
    if is_complex(e) and not is_complex(a):
        refuse("expm_frechet of a real matrix in a complex direction is not supported")
    is_narrow = method == "blockEnlarge"
    dtype = inexact_dtype(np.result_type(a, e)) if is_narrow else in_double(a).dtype
    output = (dtype, *a.shape[-2:])
    value, slope = for_each(with_slope, (in_double(a), in_double(e, a)), output, output)
    return (value, slope) if flag(compute_expm) else slope
