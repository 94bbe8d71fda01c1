"""LAPACK's eigensolvers for a symmetric tridiagonal matrix. The library adds the derivatives.

The operands `d` and `e` are its diagonal and the one beside it. Without `has_vectors`, the operand
`vectors` is one element, which is left alone.
"""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from anfora.llvm.code import DOUBLE, register_type
from anfora.llvm.values import View
from anfora.ops.derivative_rules import ZERO
from anfora.ops.linalg.lapack import Call, lapack_op
from anfora.ops.samples import reals, sample

_LEAST_TOLERANCE = 1e-300


def _solved(d: Any, e: Any, vectors: Any, has_vectors: bool, **options: Any) -> list[Any]:
    solver = importlib.import_module("scipy.linalg").eigh_tridiagonal
    found = solver(d, e, eigvals_only=not has_vectors, **options)
    return list(found) if has_vectors else [found, vectors]


def _emit_all(
    call: Call, d: View, e: View, vectors: View, work: View, *, has_vectors: bool
) -> None:
    space = (work.data, work.shape[0], call.integers(8), call.size * 8)
    call("stevd", "NV"[has_vectors], call.size, d.data, e.data, vectors.data, call.size, *space)


tridiagonal_eigh = lapack_op(
    "tridiagonal_eigh",
    lambda d, e, vectors, work: [0, 2],
    lambda d, e, vectors, work, has_vectors: _solved(d, e, vectors, has_vectors),
    _emit_all,
    derivative=ZERO,
    samples=lambda: [
        sample(reals(4), reals(3, seed=1), np.zeros((n, n)), np.zeros(36), has_vectors=n > 1)
        for n in (1, 4)
    ],
)
"""(d, e, vectors, work) -> (values, vectors, failed). For vectors, `work` has n (n + 5) numbers."""


def _range_reference(d: Any, e: Any, ends: Any, values: Any, vectors: Any, **attrs: Any) -> Any:
    found, vectors = _solved(d, e, vectors, select="i", select_range=ends - 1, **attrs)
    return [np.concatenate([found, values[len(found) :]]), vectors]


def _emit_range(call: Call, *views: View, has_vectors: bool) -> None:
    (d, e, ends, values, vectors), n, code = views, call.size, call.code
    first, last = (code.load(register_type(ends.dtype), ends.moved(k)) for k in (0, 1))
    reach = last - first if first.type == n.type else (last - first).to("zext", n.type)
    # Given no tolerance, LAPACK would find a whole spectrum by a method that has other signs.
    tolerance = code.select(reach.equals(n - 1), code.constant(DOUBLE, _LEAST_TOLERANCE), 0.0)
    wanted = (0.0, 0.0, ends.data, ends.moved(1), code.spill(tolerance))
    results = (call.integers(), values.data, vectors.data, n)
    space = (call.reals(5), call.integers(5), call.integers())
    call("stevx", "NV"[has_vectors], "I", n, d.data, e.data, *wanted, *results, *space)


tridiagonal_eigh_range = lapack_op(
    "tridiagonal_eigh_range",
    lambda d, e, ends, values, vectors: [3, 4],
    _range_reference,
    _emit_range,
    derivative=ZERO,
    samples=lambda: [
        sample(reals(4), reals(3, seed=1), ends, np.zeros(4), np.zeros(shape), has_vectors=flag)
        for ends, shape, flag in [
            ([2, 3], (4, 2), True),
            ([1, 4], (4, 4), True),
            ([1, 2], (1, 1), False),
        ]
    ],
)
"""(d, e, ends, values, vectors) -> (values, vectors, failed), as for `robust_eigh_range`."""
