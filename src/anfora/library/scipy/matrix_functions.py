"""The square root, the logarithm and the real powers of a matrix, by way of its Schur form."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    refuse,
    require,
    require_supported,
    usually,
)
from anfora.library.core.matrices import (
    adjoint,
    as_squares,
    for_each,
    in_double,
    inexact_dtype,
    is_complex,
    squared_modulus,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import implicit, is_varied, slopes_if, with_slopes_of
from anfora.library.linalg.linear_systems import try_to_solve
from anfora.library.scipy.linalg import require_stacks_taken, squares
from anfora.library.scipy.matrix_exponential import exponential
from anfora.library.scipy.schur_forms import (
    EPSILON,
    as_triangular,
    diagonals,
    eigenvalues_of,
    moving_with,
    schur_factors,
    substituted_between,
)

_linalg = implements_in("scipy.linalg")

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_NEAR_IDENTITY = 0.25
"""Up to this norm of `x`, those nodes give `log(1 + x)` and its derivatives to rounding."""
_NEGLIGIBLE_BLOCK = 1e-8
"""Older releases of sqrtm go complex if the real Schur form has more below its diagonal."""
_MOST_ROOTS = 1100
"""So many halvings bring any double to zero."""
_IN_PLACE_OF_ZERO = 1e-20
"""The eigenvalue whose logarithm SciPy takes for that of zero."""
_DISP_IS_DEPRECATED = "The `disp` argument is deprecated and will be removed in SciPy 1.18.0."
_SINGULAR = "this function of a matrix has no derivative where the matrix is singular"
_ADD_A_SHIFT = "Add a small multiple of the identity."


def _applied(function: Any, a: Array, form: Array, basis: Array, is_real: Any, dtype: Any) -> Array:
    """`function` of each matrix, given that of a form. `is_real` says so of all the results."""

    def of_one(matrix: Array, form: Array, basis: Array) -> tuple[Array]:
        is_regular = np.all(eigenvalues_of(form) != 0)
        result = basis @ function(moving_with(matrix, form, basis)) @ adjoint(basis)
        return (slopes_if(is_regular, result, _SINGULAR, _ADD_A_SHIFT),)

    def of_one_as_complex(matrix: Array, form: Array, basis: Array) -> tuple[Array]:
        return of_one(matrix, *as_triangular(form, basis))

    def of_all(each: Any, dtype: Any) -> Array:
        return for_each(each, (in_double(a), form, basis), (dtype, *a.shape[-2:]))[0]

    if is_complex(a):
        return of_all(of_one, dtype)
    return usually(
        is_real,
        lambda: of_all(of_one, dtype),
        lambda: of_all(of_one_as_complex, np.result_type(dtype, 1j)),
    )


def _has_negative_eigenvalue(form: Array) -> Any:
    """Whether real forms have a negative diagonal element outside their blocks."""
    is_negative = diagonals(form).real < 0
    return np.sum(is_negative) > 2 * np.sum(is_negative[..., 1:] & (diagonals(form, -1) != 0))


def _without_negligible_blocks(form: Array) -> Array:
    """Makes real a pair of eigenvalues that is real to rounding, which settles their branch."""
    is_below = np.eye(form.shape[-1], k=-1, dtype=bool)
    is_negligible = abs(form) <= 2 * EPSILON * abs(diagonals(form))[..., None]
    return np.where(is_below & is_negligible, 0, form)


def _constant_root(form: Array) -> Array:
    """The principal square root, a block of columns at a time."""
    roots, root, start = np.sqrt(eigenvalues_of(form)), np.zeros_like(form), 0
    while start < len(form):
        end = start + 1
        root[start, start] = roots[start] if is_complex(form) else roots[start].real
        if not is_complex(form) and end < len(form) and form[end, start] != 0:
            root[end, end] = root[start, start]
            root[start, end] = form[start, end] / (2 * root[end, end])
            root[end, start] = form[end, start] / (2 * root[end, end])
            end += 1
        blocks = root[:start, :start], root[start:end, start:end]
        root[:start, start:end] = substituted_between(*blocks, form[:start, start:end])
        start = end
    return root


def _root(form: Array) -> Array:
    root = _constant_root(stop_gradient(form))
    return implicit(root, lambda x: x @ x - form, lambda r: substituted_between(root, root, r))


def _existing_root(form: Array) -> Array:
    root = _root(form)
    if np.sum(np.diagonal(root) == 0) > 1:  # LAPACK has divided by a tiny number in place of zero.
        is_found = np.sum(abs(root)) ** 2 * EPSILON <= np.sum(abs(form))
        require_supported(is_found, "sqrtm finds no square root of this singular matrix")
    return root


@_linalg
def sqrtm(A: Array, disp: bool | None = None) -> Any:
    if np.ndim(A) < 2:
        refuse("sqrtm is only supported for matrices")
    if disp is not None:
        if releases.sqrtm_has_dropped_disp() or np.ndim(A) > 2:
            refuse("this use of disp is not supported", "Leave it out.")
        if releases.sqrtm_works_on_real_forms():
            warnings.warn(_DISP_IS_DEPRECATED, DeprecationWarning, stacklevel=2)
    require_stacks_taken(A)
    a = as_squares(A)
    require_supported(np.all(np.isfinite(a)), "the matrix must not contain infs or NaNs")
    form, basis = schur_factors(a)
    is_real = not _has_negative_eigenvalue(form)
    if not releases.sqrtm_works_on_real_forms():
        if a.dtype.itemsize < 8 and a.dtype.kind not in "fc":
            releases.refuse_older("sqrtm of short integers")
        is_real = is_real and not np.any(abs(diagonals(form, -1)) > _NEGLIGIBLE_BLOCK)
    root = _applied(_existing_root, a, form, basis, is_real, inexact_dtype(a.dtype))
    if constant(disp, "disp") is not False:
        return root
    require_supported(len(a) > 1, "SciPy ignores disp for a matrix of one element or none")
    return root, np.sum(squared_modulus(root @ root - a)) / np.linalg.norm(a)


def _logarithm(form: Array) -> Array:
    """Takes roots until the identity is near, and there a Padé approximant in partial fractions."""
    identity, root, count = np.eye(len(form)), form, 0
    while (
        count < _MOST_ROOTS and np.linalg.norm(stop_gradient(root) - identity, 1) > _NEAR_IDENTITY
    ):
        root, count = _root(root), count + 1
    excess, total = root - identity, np.zeros_like(form)
    for k in range(len(_NODES)):
        fraction = try_to_solve(identity + (_NODES[k] + 1) / 2 * excess, excess)[0]
        total = total + _WEIGHTS[k] / 2 * fraction
    total = total * 2.0**count
    # Subtracting the identity has cost the diagonal a digit for every three roots.
    exact = np.log(eigenvalues_of(stop_gradient(form)))
    mended = np.where(identity == 1, exact if is_complex(form) else exact.real, total)
    return with_slopes_of(total, mended)


def _zero_eigenvalues(form: Array) -> Array:
    """A diagonal matrix, with a 1 for each."""
    return np.diag(np.where(eigenvalues_of(stop_gradient(form)) == 0, 1.0, 0.0))


@_linalg
def logm(A: Array) -> Array:
    def logarithm(form: Array) -> Array:
        return _logarithm(form + _IN_PLACE_OF_ZERO * _zero_eigenvalues(form))

    a = squares(A)
    require(a.size > 0, ValueError, "the matrix must not be empty")
    form, basis = schur_factors(a)
    form = _without_negligible_blocks(form)
    is_real = not _has_negative_eigenvalue(form)
    if a.dtype == np.float32:  # Its rounding leaves SciPy too large an imaginary part to drop.
        is_real = is_real and not np.any(diagonals(form, -1))
    return _applied(logarithm, a, form, basis, is_real, in_double(a).dtype)


def _power(form: Array, t: Any) -> Array:
    """A zero eigenvalue is taken as 1, and then taken out again. It must be coupled to no other."""
    zeros, sizes = _zero_eigenvalues(form), abs(stop_gradient(form))
    coupling = np.sum(sizes * (np.diagonal(zeros) + np.diagonal(zeros)[:, None]))
    is_apart = t < 0 or coupling <= 8 * len(form) * EPSILON * np.sum(sizes)
    require_supported(is_apart, "compiled code takes the power of a singular matrix only if normal")
    power = exponential(t * _logarithm(form + zeros))[0] - zeros
    return np.where(t < 0 and np.any(zeros), np.nan, power)


@_linalg
def fractional_matrix_power(A: Array, t: Any) -> Array:
    if np.ndim(t) or np.iscomplexobj(t):
        refuse("fractional_matrix_power is only supported for one real exponent")
    a = squares(A, check_finite=False)
    is_whole = as_array(t).dtype.kind != "f" or t == int(t)
    if is_whole and not is_varied(t):
        return np.linalg.matrix_power(a, int(t))
    require(is_whole or a.size > 0, IndexError, "the matrix must not be empty")
    form, basis = schur_factors(squares(a))
    is_real = not np.any(diagonals(form, -1)) and not np.any(diagonals(form).real < 0)
    form = _without_negligible_blocks(form)
    power = _applied(lambda x: _power(x, t), a, form, basis, is_real, in_double(a).dtype)
    if not is_whole:
        return power
    is_smooth = is_complex(a) or not _has_negative_eigenvalue(form)
    cause = "a power of a matrix that has a negative eigenvalue is real only at whole exponents"
    model = slopes_if(is_smooth, power if is_complex(a) else power.real, cause)
    return with_slopes_of(model, np.linalg.matrix_power(stop_gradient(in_double(a)), int(t)))
