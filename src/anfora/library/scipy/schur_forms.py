"""Schur forms, on which matrix functions and matrix equations stand. See `ops/linalg/schur.py`.

The basis is a constant. Any problem here can be posed in any unitary basis, so the derivatives in
that one are exact, whether or not eigenvalues repeat.
"""

from __future__ import annotations

import numpy as np

from anfora.library.core.matrices import adjoint, from_pairs, in_double, is_complex, to_pairs
from anfora.library.core.registry import Array
from anfora.library.core.solutions import derivative_order, with_slopes_of
from anfora.library.linalg.decompositions import factorised
from anfora.library.numpy.complex_numbers import from_parts
from anfora.ops.linalg import schur

EPSILON = 2.0**-52


def schur_factors(a: Array) -> tuple[Array, Array]:
    """The constant form and basis of each matrix, in double precision."""
    output = (in_double(a).dtype, *a.shape[-2:])
    form, basis = factorised(schur.schur, a, output, output)
    return form, basis


def moving_with(a: Array, form: Array, basis: Array) -> Array:
    """The form of `a`, with the derivatives that it has while the basis stays."""
    return with_slopes_of(adjoint(basis) @ a @ basis, form) if derivative_order() else form


def diagonals(form: Array, offset: int = 0) -> Array:
    return np.diagonal(form, offset, -2, -1)


def eigenvalues_of(form: Array) -> Array:
    """The complex eigenvalues of one form."""
    if is_complex(form):
        return np.diagonal(form)
    imag = np.zeros(len(form))
    for k in range(len(form) - 1):
        if form[k + 1, k] != 0:
            imag[k] = np.sqrt(abs(form[k, k + 1])) * np.sqrt(abs(form[k + 1, k]))
            imag[k + 1] = -imag[k]
    return from_parts(np.diagonal(form), imag)


def as_triangular(form: Array, basis: Array) -> tuple[Array, Array]:
    """The complex factors, from the real ones.

    A real eigenvalue stays exactly real, and so on the upper side of the negative axis.
    """
    values, rotations = eigenvalues_of(form), np.eye(len(form), dtype=complex)
    for k in range(len(form) - 1):
        if form[k + 1, k] != 0:
            length = np.hypot(form[k, k + 1], values[k].imag)
            rotations[k, k] = rotations[k + 1, k + 1] = form[k, k + 1] / length
            rotations[k, k + 1] = rotations[k + 1, k] = complex(0, values[k].imag / length)
    triangle = np.triu(adjoint(rotations) @ form @ rotations)
    np.fill_diagonal(triangle, values)
    return triangle, basis @ rotations


def substituted_between(a: Array, b: Array, c: Array, adjoint_of_b: bool = False) -> Array:
    """The `x` with `a @ x + x @ b == c`, for two forms of one dtype."""
    x = schur.sylvester(to_pairs(a), to_pairs(b), to_pairs(c), flip_a=False, flip_b=adjoint_of_b)
    return from_pairs(x, rank=2)
