"""Schur forms of a matrix and of a pencil, and the Sylvester equation between two such forms.

A matrix is in *Schur form* if it is upper triangular. A real one may also have blocks of 2 by 2 on
its diagonal, one for each pair of complex eigenvalues, whose two diagonal elements are equal.

The factors have no derivative, since they are not smooth where eigenvalues meet. The library holds
the basis constant and lets the form move, so its tangent is a full matrix.
"""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.types import FLOAT
from anfora.llvm.code import DOUBLE, I64, Value
from anfora.llvm.externals import call_linalg
from anfora.llvm.values import View
from anfora.ops.arrays.gufuncs import as_pairs
from anfora.ops.derivative_rules import ZERO, Tangent
from anfora.ops.linalg.blas import scipy_lapack
from anfora.ops.linalg.complex_parts import Parts
from anfora.ops.linalg.factorisations import matrix_sample
from anfora.ops.linalg.lapack import Call, Result, lapack_op, require_success
from anfora.ops.samples import Sample, reals, sample


def _scipy() -> Any:
    return importlib.import_module("scipy.linalg")


def _emit_schur(call: Call, a: View, basis: View) -> None:
    n, unsorted = call.size, ("N", call.code.null)
    results = (call.integers(), *call.eigenvalues(), basis.data, n)
    space = (*call.work(), *[call.reals()] * call.is_complex, call.integers())
    call("gees", "V", *unsorted, n, a.data, n, *results, *space)


schur = lapack_op(
    "schur",
    lambda a: [0, (FLOAT, a)],
    lambda a: _scipy().schur(a),
    _emit_schur,
    derivative=ZERO,
    samples=lambda: [sample(matrix_sample(4, 4, is_complex=x)) for x in (False, True)],
)
"""(form, basis, failed), with `a == basis @ form @ basis.H`."""


# The Sylvester equation


def _sylvester_reference(a: Any, b: Any, c: Any, *, flip_a: bool, flip_b: bool) -> list[Any]:
    a, b = a.conj().T if flip_a else a, b.conj().T if flip_b else b
    return [_scipy().solve_sylvester(a, b, c)]


def _emit_sylvester(call: Call, a: View, b: View, c: View, *, flip_a: bool, flip_b: bool) -> None:
    rows, columns, shrinkage = call.size, call.code.integer(b.shape[0]), call.code.slot(DOUBLE)
    matrices = (a.data, rows, b.data, columns, c.data, rows)
    call("trsyl", "NC"[flip_a], "NC"[flip_b], 1, rows, columns, *matrices, shrinkage)
    # LAPACK scales the solution down rather than let it overflow.
    with call.code.when(call.code.load(DOUBLE, shrinkage) < 1.0, rarely=True):
        count = rows * columns * (1 + call.is_complex)
        call_linalg(call.code, FLOAT, "rscl", count, shrinkage, c.data, 1)


def _sylvester_tangent(x: Apply, da: Node | None, db: Node | None, dc: Node | None) -> Node:
    def meant(d: Node, flip: str) -> Parts:
        return Parts.of(d).adjoint if x.attrs[flip] else Parts.of(d)

    terms = [Parts.of(dc)] if dc else []
    if da:
        terms.append(meant(da, "flip_a") @ Parts.of(-x))
    if db:
        terms.append(Parts.of(-x) @ meant(db, "flip_b"))
    return sylvester(*x.args[:2], sum(terms[1:], terms[0]).node, **x.attrs)


def _transpose_sylvester(d: Node, x: Apply, _: int) -> Node:
    return sylvester(*x.args[:2], d, **{flip: not value for flip, value in x.attrs.items()})


def _sylvester_sample(dtype: type, flip_a: bool, flip_b: bool) -> Sample:
    def numbers(*shape: int) -> Any:
        return reals(*shape) ** 3 + (1j * reals(*shape, seed=1) if dtype is complex else 0)

    a, b = (_scipy().schur(numbers(size, size) + 9 * np.eye(size))[0] for size in (4, 3))
    return sample(*map(as_pairs, (a, b, numbers(4, 3))), flip_a=flip_a, flip_b=flip_b)


sylvester: Op = lapack_op(
    "sylvester",
    lambda a, b, c: [2],
    _sylvester_reference,
    _emit_sylvester,
    can_fail=False,
    derivative=Tangent(_sylvester_tangent, _transpose_sylvester),
    extent=lambda node, axis: (node.args[2], axis),
    samples=lambda: [
        _sylvester_sample(dtype, *flips)
        for dtype in (float, complex)
        for flips in [(False, True), (False, False)]
    ],
)
"""(a, b, c) -> the `x` with `a @ x + x @ b == c`, for `a` and `b` in Schur form.

A `flip` says that the adjoint is meant. LAPACK perturbs an equation that is singular.
"""


# Pencils


def ratios_like(shape: Any) -> Result:
    """The result that holds the eigenvalues of a pencil of this shape."""
    return FLOAT, (shape[0], 2, 2) if shape[2:] else (shape[0], 3)


def ratio_columns(call: Call, ratios: View) -> list[Value]:
    starts = (0, 2) if call.is_complex else (0, 1, 2)
    return [ratios.moved(call.size * start) for start in starts]


def _pencil_reference(a: Any, b: Any) -> list[Any]:
    s, t, _, *ratios, _, basis, _, status = scipy_lapack("gges", a)(lambda *_: None, a, b)
    require_success(status)
    return [s, t, basis, np.column_stack(ratios)]


def _emit_pencil(call: Call, a: View, b: View, basis: View, ratios: View) -> None:
    n = call.size
    results = (call.integers(), *ratio_columns(call, ratios), call.numbers(), 1, basis.data, n)
    space = (*call.work(), *[call.reals(8)] * call.is_complex, call.integers())
    call("gges", "N", "V", "N", call.code.null, n, a.data, n, b.data, n, *results, *space)


def pencil_sample(is_complex: bool) -> tuple[Any, Any]:
    a = matrix_sample(4, 4, is_complex=is_complex)
    return a, np.cos(a)


pencil_schur = lapack_op(
    "pencil_schur",
    lambda a, b: [0, 1, (FLOAT, a), ratios_like(a)],
    _pencil_reference,
    _emit_pencil,
    derivative=ZERO,
    samples=lambda: [sample(*pencil_sample(x)) for x in (False, True)],
)
"""(a, b) -> their generalised Schur forms, the right basis, the eigenvalues, and `failed`.

Each eigenvalue is a row, of a numerator and a denominator. For real matrices the numerator takes
two columns, its real and its imaginary part.
"""


def _reordered_reference(a: Any, b: Any, basis: Any, is_chosen: Any) -> list[Any]:
    *_, found, _, _, _, _, status = scipy_lapack("tgsen", a)(is_chosen, a, b, basis, basis, ijob=0)
    require_success(status)
    return [found]


def _emit_reordered(call: Call, a: View, b: View, basis: View, is_chosen: View) -> None:
    n, no_estimates, right_basis_only = call.size, 0, (0, 1)
    pencil = (n, a.data, n, b.data, n, *call.eigenvalues(), call.numbers())
    bases = (call.numbers(), 1, basis.data, n)
    unused = (call.code.slot(I64), call.reals(), call.reals(), call.reals(2))
    space = (*call.work(), call.integers(), 1)
    call("tgsen", no_estimates, *right_basis_only, is_chosen.data, *pencil, *bases, *unused, *space)


reordered_basis = lapack_op(
    "reordered_basis",
    lambda a, b, basis, is_chosen: [2],
    _reordered_reference,
    _emit_reordered,
    derivative=ZERO,
    samples=lambda: [
        sample(*pencil_schur.reference(*pencil_sample(x))[:3], [0, 0, 1, 1]) for x in (False, True)
    ],
)
"""(a, b, basis, is_chosen) -> (basis, failed), for the results of `pencil_schur`.

The new basis starts with the eigenvalues at which the integers `is_chosen` are 1.
"""


def _emit_balance(call: Call, a: View, scales: View) -> None:
    call("gebal", "S", call.size, a.data, call.size, call.integers(), call.integers(), scales.data)


balancing_scales = lapack_op(
    "balancing_scales",
    lambda a: [(FLOAT, a[:1])],
    lambda a: [scipy_lapack("gebal", a)(a, scale=1, permute=0)[3]],
    _emit_balance,
    can_fail=False,
    derivative=ZERO,
    samples=lambda: [sample(reals(4, 4) * 10.0 ** np.arange(4))],
)
"""Powers of two `d`, with which the rows of `a * d / d[:, None]` are as long as its columns."""
