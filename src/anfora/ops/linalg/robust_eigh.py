"""LAPACK's MRRR Hermitian eigensolver, SciPy's default. Its vectors differ from NumPy's in sign."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, COMPLEX, FLOAT, UNIT, Ref, Type, expect
from anfora.llvm.code import I64, Code
from anfora.llvm.externals import call_linalg, lapack_integer
from anfora.llvm.values import View
from anfora.ops.arrays.gufuncs import as_complex, as_pairs, new_memory
from anfora.ops.arrays.memory import allocate_like, load, ref
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import transpose
from anfora.ops.derivative_rules import LATE, Tangent
from anfora.ops.linalg.factorisations import eigh_lower, eigh_tangent, matrix_sample, typed_as
from anfora.ops.samples import sample

# Work space for each row: enough for blocked reduction, and what LAPACK asks for besides.
_WORK, _REAL_WORK, _INTEGER_WORK, _SUPPORT = 64, 24, 10, 2


def _reference(a: Any, *, lower: bool) -> tuple[Any, Any, Any]:
    matrix = as_complex(a) if a.ndim == 3 else a
    try:
        values, vectors = importlib.import_module("scipy.linalg").eigh(matrix, lower=lower)
    except ValueError:
        return np.full(len(a), np.nan), np.full_like(a, np.nan), np.True_
    return values, as_pairs(vectors), np.False_


def _infer_routine(*operands: Type, lower: bool) -> Type:
    expect(len(operands) == 6, "wrong number of operands")
    expect(all(isinstance(x, Ref) and x.contiguous for x in operands), "needs dense memory")
    return UNIT


def _routine_reference(a: Any, values: Any, vectors: Any, failed: Any, *_: Any, lower: bool) -> Any:
    values[...], found, failed[...] = _reference(a.swapaxes(0, 1), lower=lower)
    vectors[...] = found.swapaxes(0, 1)
    return ()


def _emit(code: Code, node: Apply, *views: View) -> None:
    a, values, vectors, failed, work, integers = views
    n, is_complex, status = code.integer(a.shape[0]), len(a.shape) == 3, code.spill(code.integer(0))
    problem = ("V", "A", "UL"[node.attrs["lower"]], n, a.data, n, 0.0, 0.0, 0, 0, 0.0)
    results = (code.slot(I64), values.data, vectors.data, n, integers.moved(n * _INTEGER_WORK))
    real_work = (work.moved(n * 2 * _WORK), n * _REAL_WORK) if is_complex else ()
    space = (work.data, n * _WORK, *real_work, integers.data, n * _INTEGER_WORK)
    with code.when(n > 0):
        dtype, routine = (COMPLEX, "heevr") if is_complex else (FLOAT, "syevr")
        call_linalg(code, dtype, routine, *problem, *results, *space, status)
    failed.write(code.load(I64, status).differs(0))


syevr = Op(
    "syevr",
    _infer_routine,
    _routine_reference,
    derivative=LATE,
    effects=Effect.READ | Effect.WRITE,
    writes=tuple(range(6)),
    emit=_emit,
)
"""(a, values, vectors, failed, work, integer work), with matrices in column-major order."""


def _expand(a: Node, *, lower: bool) -> Node:
    size, order = dim(a, axis=0), (1, 0, 2)[: a.ndim]
    matrix = ref(transpose(a, order=order))
    values, vectors, failed = new_memory(FLOAT, [size]), allocate_like(matrix), new_memory(BOOL, [])
    work = new_memory(FLOAT, [size * (2 * _WORK + _REAL_WORK)])
    integers = new_memory(lapack_integer(), [size * (_INTEGER_WORK + _SUPPORT)])
    syevr(matrix, values, vectors, failed, work, integers, lower=lower)
    results = [load(values), transpose(load(vectors), order=order), load(failed)]
    return typed_as(eigh_lower.infer(a.type), results)


robust_eigh = Op(
    "robust_eigh",
    lambda a, lower: eigh_lower.infer(a),
    _reference,
    derivative=Tangent(lambda node, da: eigh_tangent(node, da, **node.attrs)),
    cost=COSTLY,
    expand=_expand,
    # Beyond this size a vector's sign hangs on rounding, so differences would be of no use.
    samples=lambda: [
        sample(matrix_sample(2, 2, is_complex=is_complex), lower=lower)
        for is_complex in (False, True)
        for lower in (False, True)
    ],
)
"""(eigenvalues, eigenvectors, failed), as `scipy.linalg.eigh` gives them."""
