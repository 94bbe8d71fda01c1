"""The LU factors of a complex matrix. The library adds the derivatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.llvm.values import View
from anfora.ops.derivative_rules import ZERO
from anfora.ops.linalg.blas import scipy_lapack
from anfora.ops.linalg.factorisations import matrix_sample
from anfora.ops.linalg.lapack import Call, lapack_op
from anfora.ops.samples import sample


def _reference(a: Any, _: Any) -> list[Any]:
    factors, pivots, _ = scipy_lapack("getrf", a)(a)
    return [factors, pivots.astype(np.int64) + 1]


def _emit(call: Call, a: View, pivots: View) -> None:
    call("getrf", call.size, call.size, a.data, call.size, pivots.data)


complex_lu = lapack_op(
    "complex_lu",
    lambda a, pivots: [0, 1],
    _reference,
    _emit,
    can_fail=False,
    derivative=ZERO,
    samples=lambda: [sample(matrix_sample(4, 4, is_complex=True), np.zeros(4, np.int64))],
)
"""(a, room for the pivots) -> (factors, pivots), for a square matrix. The pivots count from 1."""
