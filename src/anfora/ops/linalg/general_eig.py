"""Left eigenvectors, and the eigenproblem of a pencil. The library adds the derivatives.

For real matrices, a pair of complex vectors is *packed*: the real part of the first, and then its
imaginary part.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir.types import FLOAT
from anfora.llvm.values import View
from anfora.ops.derivative_rules import ZERO
from anfora.ops.linalg.blas import scipy_lapack
from anfora.ops.linalg.factorisations import matrix_sample
from anfora.ops.linalg.lapack import Call, lapack_op, require_success
from anfora.ops.linalg.schur import pencil_sample, ratio_columns, ratios_like
from anfora.ops.samples import sample


def _left_reference(a: Any) -> list[Any]:
    *_, left, _, status = scipy_lapack("geev", a)(a, compute_vr=False)
    require_success(status)
    return [left]


def _emit_left(call: Call, a: View, left: View) -> None:
    n, space = call.size, (*call.work(), *[call.reals(2)] * call.is_complex)
    results = (*call.eigenvalues(), left.data, n, call.numbers(), 1)
    call("geev", "V", "N", n, a.data, n, *results, *space)


left_eigenvectors = lapack_op(
    "left_eigenvectors",
    lambda a: [(FLOAT, a)],
    _left_reference,
    _emit_left,
    derivative=ZERO,
    samples=lambda: [sample(matrix_sample(4, 4, is_complex=x)) for x in (False, True)],
)
"""(packed vectors, failed), in the order of `eig`."""


def _pencil_reference(a: Any, b: Any) -> list[Any]:
    *ratios, _, right, _, status = scipy_lapack("ggev", a)(a, b, compute_vl=False)
    require_success(status)
    return [np.column_stack(ratios), right]


def _emit_pencil(call: Call, a: View, b: View, ratios: View, right: View) -> None:
    n, space = call.size, (*call.work(), *[call.reals(8)] * call.is_complex)
    results = (*ratio_columns(call, ratios), call.numbers(), 1, right.data, n)
    call("ggev", "N", "V", n, a.data, n, b.data, n, *results, *space)


pencil_eig = lapack_op(
    "pencil_eig",
    lambda a, b: [ratios_like(a), (FLOAT, a)],
    _pencil_reference,
    _emit_pencil,
    derivative=ZERO,
    samples=lambda: [sample(*pencil_sample(x)) for x in (False, True)],
)
"""(a, b) -> (eigenvalues, packed right vectors, failed). See `pencil_schur` for the first."""
