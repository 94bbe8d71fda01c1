"""The equations of Sylvester and Lyapunov, by substitution between Schur forms."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, refuse, require, require_supported
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    as_matrices,
    for_each,
    in_double,
    is_complex,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import slopes_if, with_slopes_of
from anfora.library.linalg.linear_systems import solution
from anfora.library.scipy.linalg import lapack_dtype, squares
from anfora.library.scipy.schur_forms import (
    EPSILON,
    eigenvalues_of,
    moving_with,
    schur_factors,
    substituted_between,
)

_linalg = implements_in("scipy.linalg")

_SINGULAR = "this matrix equation is singular, so its solution has no derivative"
_MIXED = "SciPy's answer is wrong if a real matrix with complex eigenvalues meets a complex one"
_LEAST_BILINEAR = 10
"""From this size on, SciPy solves a discrete Lyapunov equation by way of a continuous one."""


def _sylvester_solver(a: Array, b: Array = None) -> tuple[Any, Any]:
    """A function from `c` to the `x` with `a @ x + x @ b.H == c`, and whether `x` is unique.

    By default `b` is `a`.
    """
    form, basis = schur_factors(a)
    other_form, other_basis = (form, basis) if b is None else schur_factors(b)
    left = moving_with(a, form, basis)
    right = left if b is None else moving_with(b, other_form, other_basis)

    def solve(c: Array) -> Array:
        x = substituted_between(left, right, adjoint(basis) @ c @ other_basis, adjoint_of_b=True)
        return basis @ x @ adjoint(other_basis)

    sums = eigenvalues_of(form)[:, None] + np.conj(eigenvalues_of(other_form))
    size = max(np.max(abs(form), initial=0), np.max(abs(other_form), initial=0))
    return solve, np.all(abs(sums.real) + abs(sums.imag) > EPSILON * size)


def lyapunov_solver(a: Array, is_discrete: bool) -> tuple[Any, Any]:
    """A function from `c` to `x`, and whether `x` is unique.

    The equation is `a @ x + x @ a.H == c`, or if it `is_discrete`, `a @ x @ a.H - x == c`.
    """
    if not is_discrete:
        return _sylvester_solver(a)
    identity = np.eye(len(a))
    inverse = solution(a + identity, identity)  # Cayley's transform maps the disc to a half plane.
    solve, is_regular = _sylvester_solver(inverse @ (a - identity))
    return lambda c: solve(2 * inverse @ c @ adjoint(inverse)), is_regular


def _result_dtype(*matrices: Array, right_side: Array) -> Any:
    """SciPy takes the Schur form of integers in double precision, however narrow they are."""
    has_integers = any(x.dtype.kind in "iu" for x in matrices)
    return np.result_type(lapack_dtype(*matrices, right_side), float if has_integers else bool)


def _refuse_mixed(*matrices: Array, right_side: Array) -> None:
    has_complex = is_complex(right_side) or any(is_complex(x) for x in matrices)
    if has_complex and not all(is_complex(x) for x in matrices):
        refuse(_MIXED, "Make all the matrices complex.")


@_linalg
def solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    def solved(a: Array, b: Array, q: Array) -> tuple[Array]:
        solve, is_regular = _sylvester_solver(a, adjoint(b))
        return (slopes_if(is_regular, solve(q), _SINGULAR),)

    if any(np.ndim(x) < 2 for x in (a, b, q)):
        refuse("solve_sylvester is only supported for matrices")
    a, b, q = squares(a), squares(b), as_matrices(q)
    _refuse_mixed(a, b, right_side=q)
    fits = q.shape[-2] == a.shape[-1] and q.shape[-1] == b.shape[-1]
    require(fits, ValueError, "q must have as many rows as a, and as many columns as b")
    operands = tuple([in_double(x, a) for x in (a, b, q)])
    return for_each(solved, operands, (_result_dtype(a, b, right_side=q), *q.shape[-2:]))[0]


def _lyapunov_operands(a: Array, q: Array) -> tuple[Array, Array]:
    a, q = squares(np.atleast_2d(a)), squares(np.atleast_2d(q))
    require(a.shape[-1] == q.shape[-1], ValueError, "Matrix a and q should have the same shape.")
    return a, q


@_linalg
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    def solved(a: Array, q: Array) -> tuple[Array]:
        solve, is_regular = lyapunov_solver(a, is_discrete=False)
        return (slopes_if(is_regular, solve(q), _SINGULAR),)

    a, q = _lyapunov_operands(a, q)
    _refuse_mixed(a, right_side=q)
    return for_each(
        solved, (in_double(a), in_double(q, a)), (_result_dtype(a, right_side=q), *q.shape[-2:])
    )[0]


@_linalg
def solve_discrete_lyapunov(a: Array, q: Array, method: str | None = None) -> Array:
    def solved(a: Array, q: Array) -> tuple[Array]:
        solve, is_regular = lyapunov_solver(a, is_discrete=True)
        require(is_regular or not is_direct, LinAlgError, "Singular matrix")
        x = solve(-q)
        # One step of refinement wins back what an eigenvalue near -1 costs the transform.
        refined = x - solve(stop_gradient(a @ x @ adjoint(a) - x + q))
        return (slopes_if(is_regular, with_slopes_of(x, refined), _SINGULAR),)

    method = constant(method, "the method")
    method = method if method is None else method.lower()
    require(method in (None, "direct", "bilinear"), ValueError, "Unknown solver")
    if np.ndim(a) < 2 or np.ndim(q) < 2:
        refuse("solve_discrete_lyapunov is only supported for matrices")
    a, q = _lyapunov_operands(a, q)
    is_direct = a.shape[-1] < _LEAST_BILINEAR if method is None else method == "direct"
    if is_complex(q) and not is_complex(a):
        require_supported(is_direct, _MIXED + ": make both complex")
    operands = in_double(a, q), in_double(q, a)
    return for_each(solved, operands, (operands[0].dtype, *q.shape[-2:]))[0]
