"""LAPACK's Hermitian eigensolvers that SciPy uses. Their vectors differ from NumPy's in sign."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from anfora.ir.types import FLOAT
from anfora.llvm.values import View
from anfora.ops.derivative_rules import ZERO, Tangent
from anfora.ops.linalg.factorisations import eigh_tangent, matrix_sample
from anfora.ops.linalg.lapack import Call, lapack_op
from anfora.ops.samples import Sample, sample


def _reference(a: Any, **options: Any) -> Any:
    return importlib.import_module("scipy.linalg").eigh(a, **options)


def _call_driver(
    call: Call, a: View, values: View, vectors: View, *ends: Any, lower: bool, driver: str
) -> None:
    """`ends` are the addresses of the first and the last index to find, if not all are."""
    n, wanted = call.size, "I" if ends else "A"
    problem = ("V", wanted, "UL"[lower], n, a.data, n, 0.0, 0.0, *(ends or (0, 0)), 0.0)
    results = (call.integers(), values.data, vectors.data, n)
    if driver == "evr":
        real_work = (call.reals(24), n * 24) if call.is_complex else ()
        space = (call.integers(2), *call.work(), *real_work, call.integers(10), n * 10)
    else:
        space = (
            *call.work(),
            *[call.reals(7)] * call.is_complex,
            call.integers(5),
            call.integers(),
        )
    call(("he" if call.is_complex else "sy") + driver, *problem, *results, *space)


def _samples(*operands: Any, **attrs: Any) -> list[Sample]:
    # Beyond this size a vector's sign hangs on rounding, so differences would be of no use.
    return [
        sample(matrix_sample(2, 2, is_complex=is_complex), *operands, lower=lower, **attrs)
        for is_complex in (False, True)
        for lower in (False, True)
    ]


robust_eigh = lapack_op(
    "robust_eigh",
    lambda a: [(FLOAT, a[:1]), (FLOAT, a)],
    _reference,
    lambda *args, lower: _call_driver(*args, lower=lower, driver="evr"),
    derivative=Tangent(lambda node, da: eigh_tangent(node, da, **node.attrs)),
    samples=_samples,
)
"""(eigenvalues, eigenvectors, failed), as `scipy.linalg.eigh` gives them."""


def _range_reference(a: Any, ends: Any, values: Any, vectors: Any, **options: Any) -> list[Any]:
    found = _reference(a, subset_by_index=list(ends - 1), **options)
    values, vectors, count = np.array(values), np.array(vectors), len(found[0])
    values[:count], vectors[:, :count] = found
    return [values, vectors]


def _emit_range(call: Call, a: View, ends: View, values: View, vectors: View, **attrs: Any) -> None:
    _call_driver(call, a, values, vectors, ends.data, ends.moved(1), **attrs)


robust_eigh_range = lapack_op(
    "robust_eigh_range",
    lambda a, ends, values, vectors: [2, 3],
    _range_reference,
    _emit_range,
    derivative=ZERO,
    samples=lambda: [
        sample(a, [2, 2], np.zeros(2), np.zeros_like(a), driver=driver, **attrs)
        for driver in ("evr", "evx")
        for (a,), attrs in _samples()
    ],
)
"""(a, ends, values, vectors) -> (values, vectors, failed), with some eigenpairs written first.

`ends` has the first and the last index of those, counted from 1. The `driver` is "evr" or "evx".
"""
