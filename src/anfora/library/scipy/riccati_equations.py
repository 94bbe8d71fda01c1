"""The algebraic Riccati equations.

The solution comes from the stable subspace of the pencil of the optimality conditions, as in Van
Dooren's method. Its derivatives solve a Lyapunov equation of the closed loop.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, require, require_supported
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    for_each,
    from_pairs,
    is_complex,
    to_pairs,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import derivative_order, implicit, slopes_if
from anfora.library.linalg.decompositions import qr, svdvals
from anfora.library.linalg.linear_systems import solution
from anfora.library.scipy.linalg import squares, validated
from anfora.library.scipy.matrix_equations import lyapunov_solver
from anfora.library.scipy.schur_forms import EPSILON
from anfora.ops.linalg import schur

_linalg = implements_in("scipy.linalg")
_pencil_schur: Any = schur.pencil_schur
_reordered_basis: Any = schur.reordered_basis

_MARGINAL = "the closed loop is only marginally stable, so this solution has no derivative"
_UNBALANCED = "SciPy's answer is wrong where balancing changes e: pass balanced=False"
_TOO_CLOSE = (
    "The associated Hamiltonian pencil has eigenvalues too close to the imaginary axis",
    "The associated symplectic pencil has eigenvalues too close to the unit circle",
)
_NEGLIGIBLE_ASYMMETRY = float(np.spacing(1000.0))


def _hermitian_part(x: Array) -> Array:
    return (x + adjoint(x)) / 2


def _require_hermitian(x: Array, name: str) -> None:
    is_near = np.linalg.norm(x - adjoint(x), 1) <= 100 * np.spacing(np.linalg.norm(x, 1))
    require(is_near, ValueError, f"Matrix {name} should be symmetric/hermitian.")


def _require_regular(x: Array, name: str) -> None:
    least = svdvals(x)[-1]
    is_regular = least > 0 and least >= EPSILON * np.linalg.norm(x, 1)
    require(is_regular, ValueError, f"Matrix {name} is numerically singular.")


def _pencil(matrices: Any, is_discrete: bool) -> tuple[Array, Array]:
    """Its blocks of columns belong to the state, the costate and the control."""
    a, b, q, r, e, s = matrices
    n, size = len(a), 2 * len(a) + len(r)
    left, right = np.zeros((size, size), a.dtype), np.zeros((size, size), a.dtype)
    state, costate, control = slice(0, n), slice(n, 2 * n), slice(2 * n, size)
    left[state, state], left[state, control], right[state, state] = a, b, e
    left[costate, state], left[costate, control] = -q, -s
    left[control, state], left[control, control] = adjoint(s), r
    if is_discrete:
        left[costate, costate] = adjoint(e)
        right[costate, costate], right[control, costate] = adjoint(a), -adjoint(b)
    else:
        right[costate, costate] = adjoint(e)
        left[costate, costate], left[control, costate] = -adjoint(a), adjoint(b)
    return left, right


def _scales(left: Array, right: Array, n: int) -> Array:
    """Powers of two that balance the pencil. Those of the state and the costate are reciprocal."""
    sizes = np.where(np.eye(len(left), dtype=bool), 0, abs(left) + abs(right))
    scales = np.array(schur.balancing_scales(sizes))
    for k in range(n):
        scales[k] = 2.0 ** np.rint(np.log2(scales[n + k] / scales[k]) / 2)
        scales[n + k] = 1 / scales[k]
    return scales


def _stable_subspace(left: Array, right: Array, n: int, is_discrete: bool) -> Array:
    """An orthonormal basis of `n` columns, for the state and the costate."""
    without_control = adjoint(qr(left[:, 2 * n :], "complete")[0][:, len(left) - 2 * n :])
    pencil = [to_pairs(without_control @ x[:, : 2 * n]) for x in (left, right)]
    first, second, basis, ratios, failed = _pencil_schur(*pencil)
    require(not failed, LinAlgError, "the QZ iteration failed")
    ratios = from_pairs(ratios, rank=2)
    above, below = ratios[:, 0], ratios[:, -1].real
    if is_discrete:
        is_stable = (abs(above) if is_complex(left) else np.hypot(above, ratios[:, 1])) < abs(below)
    else:
        is_stable = above.real * np.sign(below) < 0
    basis, failed = _reordered_basis(first, second, basis, is_stable.astype(np.int64))
    require(not failed, ValueError, "Reordering failed; the problem is very ill-conditioned.")
    return from_pairs(basis, rank=2)[:, :n]


def _constant_solution(matrices: Any, has_e: bool, is_discrete: bool, balanced: bool) -> Array:
    a, _, _, _, e, _ = matrices
    n, (left, right) = len(a), _pencil(matrices, is_discrete)
    scales = _scales(left, right, n) if balanced else np.ones(len(left))
    left, right = left * (scales[:, None] / scales), right * (scales[:, None] / scales)
    basis = _stable_subspace(left, right, n, is_discrete)
    if has_e:
        require_supported(np.all(right[:n, :n] == e), _UNBALANCED)
        basis = qr(np.vstack((right[:n, :n] @ basis[:n], basis[n:])))[0]
    states, costates = basis[:n], basis[n:]
    values = svdvals(states)
    require(values[-1] > EPSILON * values[0], LinAlgError, "Failed to find a finite solution.")
    pairing = adjoint(states) @ costates  # It is Hermitian if the subspace is the right one.
    allowed = max(_NEGLIGIBLE_ASYMMETRY, 0.1 * np.linalg.norm(pairing, 1))
    is_hermitian = np.linalg.norm(pairing - adjoint(pairing), 1) <= allowed
    require(is_hermitian, LinAlgError, _TOO_CLOSE[is_discrete])
    x = solution(adjoint(states), adjoint(costates)) * (scales[:n, None] * scales[:n])
    return _hermitian_part(x)


def _with_slopes(root: Array, matrices: Any, has_e: bool, is_discrete: bool) -> Array:
    a, b, q, r, e, s = matrices
    q, r = _hermitian_part(q), _hermitian_part(r)
    if has_e:  # The same solution has an equation without `e`.
        inverse = solution(e, np.eye(len(e)))
        a, q, s = a @ inverse, adjoint(inverse) @ q @ inverse, adjoint(inverse) @ s

    def gain(x: Array) -> Array:
        if is_discrete:
            return solution(r + adjoint(b) @ x @ b, adjoint(b) @ x @ a + adjoint(s))
        return solution(r, adjoint(b) @ x + adjoint(s))

    def residual(x: Array) -> Array:
        k = gain(x)
        after = x @ (a - b @ k)
        return q - s @ k + (adjoint(a) @ after - x if is_discrete else adjoint(a) @ x + after)

    solve, is_regular = lyapunov_solver(stop_gradient(adjoint(a - b @ gain(root))), is_discrete)
    return slopes_if(is_regular, _hermitian_part(implicit(root, residual, solve)), _MARGINAL)


def _solved(matrices: Any, balanced: bool, is_discrete: bool) -> Array:
    def of_one(*given: Array) -> tuple[Array]:
        _, _, q, r, e, _ = stop_gradient(given)
        _require_hermitian(q, "q")
        _require_hermitian(r, "r")
        if not is_discrete:
            _require_regular(r, "r")
        if has_e:
            _require_regular(e, "e")
        given = tuple([x.astype(dtype) for x in given])
        x = _constant_solution(stop_gradient(given), has_e, is_discrete, balanced)
        return (_with_slopes(x, given, has_e, is_discrete) if derivative_order() else x,)

    a, b, q, r, e, s = matrices
    balanced, has_e = constant(balanced, "balanced"), e is not None
    a, b = squares(np.atleast_2d(a)), validated(np.atleast_2d(b))
    q, r = squares(np.atleast_2d(q)), squares(np.atleast_2d(r))
    n, m = b.shape[-2:]
    e = squares(np.atleast_2d(e)) if has_e else np.eye(n)
    s = np.zeros((n, m)) if s is None else validated(np.atleast_2d(s))
    require(a.shape[-1] == n, ValueError, "Matrix a and b should have the same number of rows.")
    require(q.shape[-1] == n, ValueError, "Matrix a and q should have the same shape.")
    require(r.shape[-1] == m, ValueError, "Matrix b and r should have the same number of cols.")
    require(e.shape[-1] == n, ValueError, "Matrix a and e should have the same shape.")
    require(s.shape[-2:] == (n, m), ValueError, "Matrix b and s should have the same shape.")
    dtype = np.result_type(float, a, b, q, r, e, s)
    return for_each(of_one, (a, b, q, r, e, s), (dtype, n, n))[0]


@_linalg
def solve_continuous_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    return _solved((a, b, q, r, e, s), balanced, is_discrete=False)


@_linalg
def solve_discrete_are(
    a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True
) -> Array:
    return _solved((a, b, q, r, e, s), balanced, is_discrete=True)
