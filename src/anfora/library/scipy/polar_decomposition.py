"""`scipy.linalg.polar`. Its derivatives divide by sums of singular values, and never by gaps."""

from __future__ import annotations

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, require
from anfora.library.core.matrices import adjoint, for_each, in_double
from anfora.library.core.registry import Array
from anfora.library.core.solutions import derivative_order, implicit, slopes_if, with_slopes_of
from anfora.library.linalg.decompositions import svd
from anfora.library.scipy.linalg import lapack_dtype, validated
from anfora.library.scipy.schur_forms import EPSILON

_LACKS_RANK = "the polar factors of a matrix that lacks full rank have no derivative"


def _factors(a: Array, is_right: bool) -> tuple[Array, Array]:
    left, values, right = svd(stop_gradient(a), full_matrices=False)
    unitary = left @ right
    positive = (adjoint(right) * values) @ right if is_right else (left * values) @ adjoint(left)
    if not derivative_order():
        return unitary, positive

    def solve(r: Array) -> Array:
        """The `x` with `sqrtm(a @ a.H) @ x + x @ sqrtm(a.H @ a) == r`."""
        by_columns, by_rows = r @ adjoint(right), adjoint(left) @ r
        inner = by_rows @ adjoint(right)
        x = left @ (inner / (values + values[:, None])) @ right
        if a.shape[0] > a.shape[1]:
            x = x + ((by_columns - left @ inner) / values) @ right
        elif a.shape[0] < a.shape[1]:
            x = x + (left / values) @ (by_rows - inner @ right)
        return x

    def residual(u: Array) -> Array:
        return u @ (adjoint(a) @ u) - a if a.shape[0] > a.shape[1] else (u @ adjoint(a)) @ u - a

    unitary = implicit(unitary, residual, solve)
    positive = with_slopes_of(adjoint(unitary) @ a if is_right else a @ adjoint(unitary), positive)
    has_rank = np.all(values > EPSILON * np.max(values, initial=0))
    return slopes_if(has_rank, (unitary, positive), _LACKS_RANK)  # type: ignore[no-any-return]


@implements_in("scipy.linalg")
def polar(a: Array, side: str = "right") -> tuple[Array, ...]:
    side = constant(side, "the side")
    require(side in ("right", "left"), ValueError, "`side` must be either 'right' or 'left'")
    a = validated(a)
    is_taken = a.ndim == 2 or (a.ndim > 2 and releases.linalg_takes_stacks())
    require(is_taken, ValueError, "`a` must be a 2-D array.")
    dtype, size = lapack_dtype(a), a.shape[-1 if side == "right" else -2]
    outputs = (dtype, *a.shape[-2:]), (dtype, size, size)
    return for_each(lambda x: _factors(x, side == "right"), (in_double(a),), *outputs)
