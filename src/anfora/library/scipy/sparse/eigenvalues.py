"""`eigsh`: ARPACK's own result, with the derivatives of simple eigenvalues and their vectors.

A pair solves `A v = w M v` and `v.T M v = 1`. The Jacobian of those equations is `A - w M` with a
border of one row and one column, which is sparse, and regular just if the eigenvalue is simple.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import expecting, makes_array_likes
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    derivative_order,
    implicit,
    in_scipy,
    scipys,
    slopes_if,
    with_slopes_of,
)
from anfora.library.scipy.sparse import entries, factors
from anfora.library.scipy.sparse.direct_solvers import LINALG, for_scipy
from anfora.library.scipy.sparse.entries import Entries
from anfora.library.scipy.sparse.iterative_solvers import as_operator

_LEAST_GAP = 1e4
"""Eigenvalues count as one if they are fewer than this many rounding errors of the matrix apart."""
_REPEATED = "this eigenvalue is repeated, so that neither it nor its vector has a derivative"


def _pairs(a: Any, k: int, m: Any, with_vectors: bool, **options: Any) -> Any:
    """CPython runs it. Without vectors SciPy may give another order, which is kept."""
    eigsh = scipys("sparse.linalg:eigsh")
    options = {name: x for name, x in options.items() if x is not None}  # `rng` is recent.
    values, vectors = eigsh(a, k, m, **options)
    if not with_vectors:
        wanted = eigsh(a, k, m, return_eigenvectors=False, **options)
        order = np.argsort(values)[np.argsort(np.argsort(wanted))]
        values, vectors = values[order], vectors[:, order]
    return values.copy(), vectors.T.copy()


def _bordered(a: Any, m: Any, value: Any, vector: Any) -> Any:
    """The factors of the Jacobian, the weight of its border, and whether it is regular.

    CPython runs it.
    """
    sparse, splu = scipys("sparse"), scipys("sparse.linalg:splu")
    m = sparse.eye_array(len(vector)) if m is None else m
    a, m = (sparse.csc_array(x, dtype=vector.dtype) for x in (a, m))
    shifted, border = a - value * m, m @ vector
    scale = abs(a).max() + abs(value) * abs(m).max() or 1
    weight = vector.dtype.type(scale / np.sum(abs(border)))  # So small that it is seldom a pivot.
    edge = sparse.csc_array(-weight * border[:, None])
    try:
        lu = splu(sparse.block_array([[shifted, edge], [edge.T, None]], format="csc"))
    except RuntimeError:
        return factors.factors_of_nan(len(vector) + 1, vector.dtype), weight, np.False_
    # Inverse iteration finds how near the next eigenvalue is.
    trial = np.random.default_rng(0).standard_normal(len(vector)).astype(vector.dtype)
    for _ in range(2):
        trial = lu.solve(np.append(trial / np.linalg.norm(trial), weight * 0))[:-1]
    is_simple = np.linalg.norm(trial) * scale * np.finfo(vector.dtype).eps * _LEAST_GAP < 1
    return factors.factors_of(lu), weight, is_simple


def _with_slopes(a: Entries, m: Entries | None, given: Any, value: Any, vector: Array) -> Array:
    """The vector and then the value, as one array."""
    model = factors.expected_factors(len(vector) + 1, vector.dtype), vector.dtype.type, np.bool_
    lu, weight, is_simple = expecting(model, _bordered, *given, value, vector)

    def residual(pair: Array) -> Array:
        v = pair[:-1]
        weighted = v if m is None else entries.times_dense(m, v)
        rest = entries.times_dense(a, v) - weight * pair[-1] * weighted
        return np.append(rest, -weight * (v @ weighted) / 2).astype(pair.dtype)

    pair = implicit(np.append(vector, value / weight), residual, lambda r: factors.solve(lu, r))
    return slopes_if(is_simple, np.append(pair[:-1], pair[-1] * weight), _REPEATED)


@makes_array_likes(LINALG)
def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: Any = None,
    which: str = "LM",
    v0: Array = None,
    ncv: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: bool = True,
    *,
    rng: Any = None,
) -> Any:
    a, m = as_operator(A), None if M is None else as_operator(M)
    if a._dtype.kind == "c" or (m is not None and m._dtype.kind == "c"):
        refuse("eigsh() of a complex matrix has no derivative")
    with_vectors = bool(constant(return_eigenvectors, "return_eigenvectors"))
    given = for_scipy(A, a), None if m is None else for_scipy(M, m)
    options = {"sigma": sigma, "which": which, "v0": v0, "ncv": ncv, "maxiter": maxiter, "tol": tol}
    values, vectors = in_scipy(
        _pairs, given[0], k, given[1], with_vectors, rng=rng, **stop_gradient(options)
    )
    if derivative_order():
        matrices = a._listed(), None if m is None else m._listed()
        pairs = np.empty((len(values), a._shape[0] + 1), values.dtype)
        for n in range(len(values)):
            pairs[n] = _with_slopes(*matrices, given, values[n], vectors[n])
        values, vectors = with_slopes_of((pairs[:, -1], pairs[:, :-1]), (values, vectors))
    return (values, vectors.T) if with_vectors else values
