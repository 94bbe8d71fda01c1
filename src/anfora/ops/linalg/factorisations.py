"""Eigenvalues, singular values and QR, in double precision, from NumPy.

An op takes one real or complex matrix. If its iteration can fail, its last result says so.
A complex vector's phase is free, and the tangents keep it where LAPACK puts it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, FLOAT, Shape, Tensor, Tuple, Type, expect
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.gufuncs import Gufunc, as_complex, as_pairs, in_python
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.reductions import reduce_max, sum_over
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import expand_dims, sliced, squeeze, with_type
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.derivative_rules import Tangent
from anfora.ops.elementwise.arithmetic import scale
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.linalg.complex_parts import Parts, identity, inverse, on_diagonal
from anfora.ops.linalg.products import flipped, grid, triangle
from anfora.ops.samples import Sample, reals, sample

_SQUARE, _ANY_SHAPE = [(3, 3)], [(3, 3), (4, 3), (2, 3)]
_LEAST_PIVOT = 2.0**-30
"""A smaller element of a unit vector may be a rounded zero, which does not fix its phase."""


def numpy_routine(name: str, signature: str, *loops: str, **facts: Any) -> Gufunc:
    """One of the generalised ufuncs behind `np.linalg`."""
    return Gufunc(f"numpy.linalg._umath_linalg.{name}", signature, *loops, **facts)


def matrix_sample(*shape: int, is_complex: bool = False) -> Any:
    """A sample matrix of full rank. A complex one holds pairs."""
    return reals(*shape, *[2] * is_complex) ** 3


def _samples(real: Sequence[Any], complex_: Sequence[Any], **attrs: Any) -> list[Sample]:
    matrices = [matrix_sample(*shape) for shape in real]
    matrices += [matrix_sample(*shape, is_complex=True) for shape in complex_]
    return [sample(a, **attrs) for a in matrices]


def expect_matrix(a: Any) -> None:
    """Requires the type of a float64 matrix, or of a matrix of pairs."""
    expect(isinstance(a, Tensor) and a.dtype == FLOAT, "needs doubles")
    expect(len(a.shape) >= 2 and a.shape[2:] in ((), (2,)), "needs a real or complex matrix")


def _shorter(shape: Shape) -> int | None:
    rows, columns = shape[:2]
    return None if rows is None or columns is None else min(rows, columns)


def _loop(routine: Gufunc, shape: Sequence[Any]) -> str:
    return routine.loop_for("dD"[len(shape) - 2])


def typed_as(type_: Any, results: Sequence[Node]) -> Node:
    """A tuple of the results, each recast to its item of the tuple type."""
    pairs = zip(results, type_.items, strict=True)
    return make_tuple(*(with_type(result, item) for result, item in pairs))


def factorisation(
    name: str, routine: Gufunc, public: Callable[..., Any], tangent: Any, samples: Any, **facts: Any
) -> Op:
    """Declares an op with the operands and results of a NumPy routine, and a `Tangent` rule.

    `public` gives those results by `np.linalg`, and takes a complex matrix as such. The core axis
    `p` in the routine's signature is the shorter side of the matrix.
    """

    def results(shapes: Sequence[Any], shorter: Any) -> list[tuple[Any, Any]]:
        loop = _loop(routine, shapes[0])
        outputs = routine.outputs(loop, {**routine.named_sizes(loop, shapes), "p": shorter})
        return [*outputs, *[(BOOL, ())] * routine.can_fail]

    def infer(a: Any, *rest: Any) -> Type:
        expect_matrix(a)
        expect(len(rest) + 1 == routine.input_count, "wrong number of operands")
        is_square = len(set(routine.core_axes[0])) == 1
        expect(not is_square or len(set(a.shape[:2]) - {None}) < 2, "needs a square matrix")
        found = results([x.shape for x in (a, *rest)], _shorter(a.shape))
        return Tuple(tuple(Tensor(*x) for x in found))

    def reference(a: Any, *rest: Any) -> tuple[Any, ...]:
        try:
            found = public(*(as_complex(x) if x.ndim == 3 else x for x in (a, *rest)))
        except np.linalg.LinAlgError:
            *outputs, _ = results([x.shape for x in (a, *rest)], min(a.shape[:2]))
            blanks = (np.full(shape, np.nan if x == FLOAT else -1, x)[()] for x, shape in outputs)
            return *blanks, np.True_
        values = found if isinstance(found, tuple) else (found,)
        return *map(as_pairs, values), *[np.False_] * routine.can_fail

    def expand(a: Node, *rest: Node) -> Node:
        shorter = minimum(*sizes_of(a)[:2])
        if routine.is_installed():
            found = routine(_loop(routine, a.shape), a, *rest, p=shorter)
        else:
            found = in_python(op, results([*map(sizes_of, (a, *rest))], shorter), a, *rest)
        return typed_as(infer(*(x.type for x in (a, *rest))), found)

    op = Op(
        name,
        infer,
        reference,
        derivative=Tangent(tangent),
        cost=COSTLY,
        expand=expand,
        samples=samples,
        **facts,
    )
    return op


def as_row(vector: Node) -> Node:
    return expand_dims(vector, axes=(0,))


def _as_vector(row: Node) -> Node:
    return squeeze(row, axes=(0,))


def _angle_that_keeps_real(vectors: Parts, moved: Parts, is_pivot: Node) -> Node:
    """How fast each column's phase must turn, for its element at `is_pivot` to stay real."""
    drift = moved.where(is_pivot).column_sums().imag
    assert drift is not None
    pivot = vectors.where(is_pivot).column_sums().real
    return -drift * where(abs(pivot) < _LEAST_PIVOT, 0, 1 / pivot)


def _column_dots(left: Parts, right: Parts) -> Node:
    """The real part of the diagonal of `left.adjoint @ right`."""
    return _as_vector((right * left.conjugate).column_sums().real)


# Hermitian matrices


def _hermitian(da: Node, *, lower: bool) -> Parts:
    """The matrix that one triangle stands for."""
    given = Parts.of(da)
    strict = given.map(partial(triangle, lower=lower, strict=True))
    return strict + strict.adjoint + Parts(given.real).where(equal(*grid(given.real)))


def eigh_tangent(node: Apply, da: Node, *, lower: bool) -> tuple[Node | None, ...]:
    """The tangents of the eigenvalues and eigenvectors of a Hermitian matrix."""
    values, vectors, _ = items_of(node)
    v, w = Parts.of(vectors), as_row(values)
    moved, (row, column) = _hermitian(da, lower=lower) @ v, grid(v.real)
    # The coupling is Hermitian. Reading only half of it makes a product of the reverse triangular.
    below = (v.adjoint @ moved).map(partial(triangle, lower=True, strict=True))
    dv = v @ (below + below.adjoint).scaled(where(equal(row, column), 0, 1 / (w - flipped(w))))
    if v.imag:
        is_pivot = equal(row, 0 if lower else sizes_of(values)[0] - 1)
        dv += v.turned(_angle_that_keeps_real(v, dv, is_pivot))
    return _column_dots(v, moved), dv.node, None


def _eigvalsh_tangent(node: Apply, da: Node) -> tuple[Node | None, ...]:
    v = Parts.of(items_of(eigh_lower(*node.args))[1])
    return _column_dots(v, _hermitian(da, lower=True) @ v), None


_square_samples = partial(_samples, _SQUARE, _SQUARE)

eigh_lower, eigh_upper = (
    factorisation(
        f"eigh_{side}",
        numpy_routine(f"eigh_{side[:2]}", "(m,m)->(m),(m,m)", "d->dd", "D->dD", can_fail=True),
        partial(np.linalg.eigh, UPLO=side[0].upper()),
        partial(eigh_tangent, lower=side == "lower"),
        _square_samples,
    )
    for side in ("lower", "upper")
)
"""(eigenvalues, eigenvectors, failed) of the Hermitian matrix that one triangle stands for."""
eigvalsh = factorisation(
    "eigvalsh",
    numpy_routine("eigvalsh_lo", "(m,m)->(m)", "d->d", "D->d", can_fail=True),
    np.linalg.eigvalsh,
    _eigvalsh_tangent,
    _square_samples,
)
"""(eigenvalues, failed) of the Hermitian matrix that the lower triangle stands for."""


# General eigenvalues, which are complex even for a real matrix


def _eig_tangent(node: Node, da: Node) -> tuple[Node | None, ...]:
    values, vectors, _ = items_of(node)
    v, w = Parts.of(vectors), Parts.of(as_row(values))
    coupling, is_diagonal = inverse(v) @ (Parts.of(da) @ v), equal(*grid(v.real))
    gaps = w - w.map(flipped)
    inverse_gaps = gaps.conjugate.map(lambda part: part / (gaps * gaps.conjugate).real)
    dv = v @ (coupling * inverse_gaps.where(~is_diagonal))
    dv -= v * Parts(as_row(_column_dots(v, dv)))  # Each vector has length 1.
    assert v.imag is not None
    # LAPACK makes each vector's largest element real.
    weight = where(equal(v.imag, 0), abs(v.real), 0)
    is_pivot = equal(weight, as_row(reduce_max(weight, axes=(0,))))
    dv += v.turned(_angle_that_keeps_real(v, dv, is_pivot))
    return _as_vector(coupling.where(is_diagonal).column_sums().node), dv.node, None


eig = factorisation(
    "eig",
    numpy_routine("eig", "(m,m)->(m),(m,m)", "d->DD", "D->DD", can_fail=True),
    lambda a: tuple(x.astype(complex) for x in np.linalg.eig(a)),
    _eig_tangent,
    _square_samples,
)
eigvals = factorisation(
    "eigvals",
    numpy_routine("eigvals", "(m,m)->(m)", "d->D", "D->D", can_fail=True),
    lambda a: np.linalg.eigvals(a).astype(complex),
    lambda node, da: _eig_tangent(eig(*node.args), da)[::2],
    _square_samples,
)


# Singular values


def _leading_columns(matrix: Parts, count: Node) -> Parts:
    return matrix.map(lambda part: sliced(part, 1, 0, count))


def _rotation(coupling: Parts, sigma: Node) -> Parts:
    """How the left singular vectors move among themselves.

    Those without a singular value span the same space in any rotation, and are given none.
    """
    w = as_row(sum_over(sigma, (1,)))
    row, column = grid(flipped(w) * w)
    is_coupled = not_equal(row, column) & (minimum(row, column) < sizes_of(sigma)[1])
    half = coupling @ Parts(flipped(sigma))
    gaps = (w - flipped(w)) * (w + flipped(w))
    return (half + half.adjoint).scaled(where(is_coupled, 1 / gaps, 0))


def _outside(basis: Parts, moved: Parts, coupling: Parts, values: Node) -> Parts:
    """How singular vectors move out of their span, if there is room."""
    rows, columns = sizes_of(basis.real)
    return (moved - basis @ coupling).scaled(where(rows > columns, 1 / as_row(values), 0))


def _svd_tangent(node: Apply, da: Node, *, is_reduced: bool) -> tuple[Node | None, ...]:
    left, values, right, _ = items_of(node)
    u, v, d = Parts.of(left), Parts.of(right).adjoint, Parts.of(da)
    moved = d @ v
    coupling = u.adjoint @ moved
    row, column = grid(coupling.real)
    # The singular values as a diagonal matrix, which need not be square.
    sigma = where(equal(row, column), gather(values, minimum(row, column)), 0)
    du = u @ _rotation(coupling, sigma)
    dv = v @ _rotation(coupling.adjoint, flipped(sigma))
    if is_reduced:
        du += _outside(u, moved, coupling, values)
        dv += _outside(v, d.adjoint @ u, coupling.adjoint, values)
    if coupling.imag:
        # The first row of `v` stays real, and the phases of `u` keep the singular values real.
        angle = _angle_that_keeps_real(v, dv, equal(grid(v.real)[0], 0))
        turns = where(equal(row, column), angle + scale(coupling.imag, 1 / sigma), 0)
        du, dv = du + u.turned(as_row(sum_over(turns, (1,)))), dv + v.turned(angle)
    count = sizes_of(values)[0]
    ds = _column_dots(_leading_columns(u, count), d @ _leading_columns(v, count))
    return du.node, ds, dv.adjoint.node, None


def singular_value_tangent(a: Node, da: Node) -> Node:
    left, _, right, _ = items_of(svd_reduced(a))
    return _column_dots(Parts.of(left), Parts.of(da) @ Parts.of(right).adjoint)


def _svd_routine(suffix: str, outputs: str, *loops: str) -> Gufunc:
    twins = f"svd_m{suffix}", f"svd_n{suffix}"
    return numpy_routine(f"svd{suffix}", f"(m,n)->{outputs}", *loops, twins=twins, can_fail=True)


svd_reduced: Op = factorisation(
    "svd_reduced",
    _svd_routine("_s", "(m,p),(p),(p,n)", "d->ddd", "D->DdD"),
    partial(np.linalg.svd, full_matrices=False),
    partial(_svd_tangent, is_reduced=True),
    partial(_samples, _ANY_SHAPE, _ANY_SHAPE[:2]),
)
"""(u, s, vh, failed), as `np.linalg.svd` gives them without `full_matrices`."""
svd_full = factorisation(
    "svd_full",
    _svd_routine("_f", "(m,m),(p),(n,n)", "d->ddd", "D->DdD"),
    np.linalg.svd,
    partial(_svd_tangent, is_reduced=False),
    partial(_samples, _ANY_SHAPE, _SQUARE),
)
"""(u, s, vh, failed), with square `u` and `vh`."""
singular_values = factorisation(
    "singular_values",
    _svd_routine("", "(p)", "d->d", "D->d"),
    np.linalg.svdvals,
    lambda node, da: (singular_value_tangent(node.args[0], da), None),
    partial(_samples, _ANY_SHAPE, _ANY_SHAPE[2:]),
)


# QR

_REFLECTORS = numpy_routine(
    "qr_r_raw", "(m,n)->(p)", "d->d", "D->D", twins=("qr_r_raw_m", "qr_r_raw_n"), overwrites=True
)
_THIN_Q = numpy_routine("qr_reduced", "(m,n),(k)->(m,k)", "dd->d", "DD->D")
_SQUARE_Q = numpy_routine("qr_complete", "(m,n),(n)->(m,m)", "dd->d", "DD->D")


def _infer_qr(a: Any, *, complete: bool) -> Type:
    expect_matrix(a)
    rows, columns, *pair = a.shape
    inner = rows if complete else _shorter(a.shape)
    return Tuple((Tensor(FLOAT, (rows, inner, *pair)), Tensor(FLOAT, (inner, columns, *pair))))


def _qr_reference(a: Any, *, complete: bool) -> tuple[Any, ...]:
    matrix = as_complex(a) if a.ndim == 3 else a
    return tuple(map(as_pairs, np.linalg.qr(matrix, "complete" if complete else "reduced")))


def _expand_qr(a: Node, *, complete: bool) -> Node:
    (rows, columns, *pair), type_ = sizes_of(a), _infer_qr(a.type, complete=complete)
    routine, inner = (_SQUARE_Q, rows) if complete else (_THIN_Q, minimum(rows, columns))
    if not (_REFLECTORS.is_installed() and routine.is_installed()):
        results = [(FLOAT, [rows, inner, *pair]), (FLOAT, [inner, columns, *pair])]
        return typed_as(type_, in_python(qr, results, a, complete=complete))
    work = ref(a)
    (scales,) = _REFLECTORS(_loop(_REFLECTORS, a.shape), work, p=minimum(rows, columns))
    # The complete routine has one name for the number of columns and of reflectors.
    reflectors = sliced(load(work), 1, 0, minimum(rows, columns))
    (q,) = routine(_loop(routine, a.shape), reflectors, scales)
    is_upper = positions(inner, 0, a.ndim) <= positions(columns, 1, a.ndim)
    r = where(is_upper, sliced(load(work), 0, 0, inner), 0)
    return typed_as(type_, [q, r])


def _qr_tangent(node: Apply, da: Node) -> tuple[Node, Node]:
    (q, r), d = map(Parts.of, items_of(node)), Parts.of(da)
    inner, columns = sizes_of(r.real)
    count = minimum(inner, columns)
    square = _leading_columns(r, count).map(lambda part: sliced(part, 0, 0, count))
    moved = _leading_columns(d, count) @ inverse(square)
    if node.attrs["complete"]:  # The further columns of Q are given no rotation among themselves.
        moved @= identity(count, inner, r.real)
    coupling = q.adjoint @ moved
    # Q.H @ dQ is skew-Hermitian and dR is upper triangular, so the part below fixes both.
    below = coupling.map(partial(triangle, lower=True, strict=True))
    rotation = below - below.adjoint
    if coupling.imag and rotation.imag:  # The diagonal of R stays real.
        turns = where(on_diagonal(inner, inner), coupling.imag, rotation.imag)
        rotation = Parts(rotation.real, turns)
    dr = (q.adjoint @ d - rotation @ r).map(partial(triangle, lower=False))
    return (moved + q @ (rotation - coupling)).node, dr.node


qr: Op = Op(
    "qr",
    _infer_qr,
    _qr_reference,
    derivative=Tangent(_qr_tangent),
    cost=COSTLY,
    expand=_expand_qr,
    samples=lambda: [
        *_samples(_ANY_SHAPE, _ANY_SHAPE[1:], complete=False),
        *_samples(_ANY_SHAPE[1:], [], complete=True),
    ],
)
"""(q, r). If `complete`, `q` is square."""
