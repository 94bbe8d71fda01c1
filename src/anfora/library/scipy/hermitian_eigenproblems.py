"""`scipy.linalg`'s eigenproblems of Hermitian and of tridiagonal matrices.

Each of LAPACK's drivers gives the vectors signs of its own, so the one that SciPy uses runs here
too. Where it finds only some of them, their derivatives come from the whole decomposition.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, as_index, constant, refuse, require
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    for_each,
    from_pairs,
    hermitian,
    in_double,
    is_complex,
    real_dtype,
    to_pairs,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    derivative_order,
    in_scipy,
    is_varied,
    scipys,
    with_slopes_of,
)
from anfora.library.linalg import decompositions
from anfora.library.linalg.decompositions import factorised
from anfora.library.linalg.linear_systems import cholesky_factor, substituted
from anfora.library.scipy.linalg import flag, lapack_dtype, squares, validated
from anfora.ops.linalg import robust_eigh, tridiagonal_eigh

_linalg = implements_in("scipy.linalg")
_dense_range: Any = robust_eigh.robust_eigh_range
_tridiagonal_all: Any = tridiagonal_eigh.tridiagonal_eigh
_tridiagonal_range: Any = tridiagonal_eigh.tridiagonal_eigh_range

_NOT_CONVERGED = "the decomposition did not converge"
_DRIVERS, _GENERALISED_DRIVERS = ("ev", "evd", "evr", "evx"), ("gv", "gvd", "gvx")
_SELECTIONS = {0: "a", 1: "v", 2: "i", "all": "a", "value": "v", "index": "i"}
_TINY = float(np.finfo(float).tiny)


def _differentiable_like(found: Array, a: Array, start: Any, lower: bool) -> tuple[Array, Array]:
    """The eigenpairs of `a` from `start` on, with the count and the signs of those `found`."""
    values, vectors = decompositions.eigh(a, "L" if lower else "U")
    stop = start + found.shape[1]
    overlaps = np.sum(np.conj(found) * vectors[:, start:stop], axis=0).real
    return values[start:stop].copy(), vectors[:, start:stop] * np.where(overlaps < 0, -1.0, 1.0)


def _eigenpairs(a: Array, lower: bool, driver: str, span: Any) -> tuple[Array, ...]:
    size = len(a)
    if driver in ("evd", "gvd"):
        return tuple(decompositions.eigh(a, "L" if lower else "U"))
    if driver == "evr" and span is None:
        outputs = (np.dtype(float), size), (a.dtype, size, size)
        return factorised(robust_eigh.robust_eigh, a, *outputs, lower=lower)
    start, stop = (0, size) if span is None else span
    room = np.zeros(size), to_pairs(np.zeros((size, stop - start), a.dtype))
    # Asked for the whole spectrum, "evx" does what "ev" does.
    options = {"lower": lower, "driver": "evr" if driver == "evr" else "evx"}
    values, pairs, failed = _dense_range(to_pairs(a), np.array([start + 1, stop]), *room, **options)
    require(not failed, LinAlgError, _NOT_CONVERGED)
    if is_varied(a):
        return _differentiable_like(from_pairs(pairs, rank=2), a, start, lower)
    return values[: stop - start].copy(), from_pairs(pairs, rank=2)


def _standard_form(a: Array, factor: Array, lower: bool, kind: int) -> Array:
    """The matrix that has the eigenvalues of a pair, given the Cholesky factor of its second."""
    if kind != 1:
        return adjoint(factor) @ hermitian(a, lower) @ factor
    return substituted(factor, adjoint(substituted(factor, hermitian(a, lower), True)), True)


def _driver(driver: Any, is_generalised: bool, is_subset: bool) -> Any:
    if constant(driver, "the driver") is None:
        return ("gvx" if is_subset else "gvd") if is_generalised else "evr"
    fits = driver in (_GENERALISED_DRIVERS if is_generalised else _DRIVERS)
    require(fits, ValueError, "there is no such driver for this kind of eigenvalue problem")
    can_select = not is_subset or driver in ("evr", "evx", "gvx")
    require(can_select, ValueError, "this driver cannot compute subsets of eigenvalues")
    return driver


@_linalg
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    def of_one(a: Array, b: Array = None) -> tuple[Array, ...]:
        if b is not None:
            factor = cholesky_factor(b if lower else adjoint(b), True)
            a = _standard_form(a, factor, lower, type)
        if eigvals_only:
            values = decompositions.eigvalsh(a, "L" if lower else "U")
            return (values if span is None else values[span[0] : span[1]],)
        values, vectors = _eigenpairs(a, lower, driver, span)
        if b is None:
            return values, vectors
        return values, factor @ vectors if type == 3 else substituted(
            adjoint(factor), vectors, False
        )

    given = tuple([squares(x, check_finite) for x in (a, b) if x is not None])
    lower, eigvals_only, size, span = flag(lower), flag(eigvals_only), given[0].shape[-1], None
    if b is not None:
        require(given[1].shape[-1] == size, ValueError, "wrong b dimensions")
        type = constant(type, "the type of the problem")
        require(type in (1, 2, 3), ValueError, '"type" keyword only accepts 1, 2, and 3.')
    by_index, by_value = subset_by_index is not None, subset_by_value is not None
    require(
        not (by_index and by_value), ValueError, "Either index or value subset can be requested"
    )
    driver = _driver(driver, b is not None, by_index or by_value)
    if by_index:
        first, last = [int(x) for x in subset_by_index]
        require(0 <= first <= last < size, ValueError, "Requested eigenvalue indices are not valid")
        span = first, last + 1
    if by_value and not (eigvals_only and all(x.ndim == 2 for x in given)):
        advice = "Use subset_by_index."
        refuse("subset_by_value is only supported for the eigenvalues of one problem", advice)
    dtype, count = lapack_dtype(*given), size if span is None else span[1] - span[0]
    outputs = [(real_dtype(dtype), count)] + [(dtype, size, count)] * (not eigvals_only)
    found = for_each(of_one, tuple([in_double(x, *given) for x in given]), *outputs)
    if by_value:
        low, high = subset_by_value
        require(low < high, ValueError, "Requested eigenvalue bounds are not valid")
        return found[0][(low < found[0]) & (found[0] <= high)]
    return found[0] if eigvals_only else found


@_linalg
def eigvalsh(a: Array, b: Array = None, **options: Any) -> Array:
    return eigh(a, b, eigvals_only=True, **options)


# Tridiagonal matrices


def _count_up_to(bound: Any, d: Array, e: Array) -> int:
    """How many eigenvalues are at most `bound`: as many as the shifted matrix has such pivots."""
    count, pivot = 0, np.float64(1)
    for k in range(len(d)):
        pivot = d[k] - bound - (e[k - 1] ** 2 / pivot if k else np.float64(0))
        pivot = pivot if pivot != 0 else np.float64(-_TINY)
        count += int(pivot < 0)
    return count


def _selected_span(d: Array, e: Array, select: Any, select_range: Any) -> Any:
    select = constant(select, "select")
    select = select.lower() if isinstance(select, str) else select
    select = _SELECTIONS.get(select, select)
    require(select in ("a", "v", "i"), ValueError, "invalid argument for select")
    if select == "a":
        return None
    ends = as_array(select_range)
    is_pair = ends.shape == (2,) and ends[0] <= ends[1]
    require(is_pair, ValueError, "select_range must be two numbers in nondecreasing order")
    if select == "v":
        require(ends[0] < ends[1] or len(d) == 1, ValueError, "select_range must not be empty")
        return _count_up_to(ends[0], d, e), _count_up_to(ends[1], d, e)
    require(ends.dtype.kind in "iu", ValueError, "select_range must contain integers")
    require(ends[0] >= 0 and ends[1] < len(d), ValueError, "select_range out of bounds")
    return as_index(ends[0]), as_index(ends[1]) + 1


def _constant_eigenpairs(d: Array, e: Array, span: Any, has_vectors: bool) -> tuple[Array, Array]:
    size = len(d)
    count = size if span is None else span[1] - span[0]
    vectors = np.zeros((size, count) if has_vectors else (min(count, 1), 1))
    if span is None:
        work = np.zeros(size * (size + 5) if has_vectors else 1)
        values, vectors, failed = _tridiagonal_all(d, e, vectors, work, has_vectors=has_vectors)
    else:
        operands = d, e, np.array([span[0] + 1, span[1]]), np.zeros(size), vectors
        values, vectors, failed = _tridiagonal_range(*operands, has_vectors=has_vectors)
    require(not failed, LinAlgError, _NOT_CONVERGED)
    return values[:count].copy(), vectors


@_linalg
def eigh_tridiagonal(
    d: Array,
    e: Array,
    eigvals_only: bool = False,
    select: Any = "a",
    select_range: Any = None,
    check_finite: bool = True,
) -> Any:
    d, e, eigvals_only = validated(d, check_finite), validated(e, check_finite), flag(eigvals_only)
    if d.ndim != 1 or e.ndim != 1:
        refuse("eigh_tridiagonal is only supported for one matrix")
    require(not is_complex(d) and not is_complex(e), TypeError, "Only real arrays are supported")
    require(len(d) == len(e) + 1, ValueError, "d must have one more element than e")
    dtype, d, e = lapack_dtype(d, e), in_double(d), in_double(e)
    span = _selected_span(stop_gradient(d), stop_gradient(e), select, select_range)
    has_vectors = not eigvals_only or derivative_order() > 0
    if eigvals_only or span is not None or releases.tridiagonal_driver_is_stevd():
        values, vectors = _constant_eigenpairs(d, e, span, has_vectors)
    else:  # The older driver gives the vectors other signs.
        values, vectors = in_scipy(scipys("linalg:eigh_tridiagonal"), *stop_gradient((d, e)))
    if eigvals_only and derivative_order() == 1:  # A Rayleigh quotient has the right slope.
        values = with_slopes_of(d @ vectors**2 + 2 * e @ (vectors[1:] * vectors[:-1]), values)
    elif is_varied(d, e):
        dense = np.diag(d) + np.diag(e, -1)
        values, vectors = _differentiable_like(vectors, dense, 0 if span is None else span[0], True)
    values = as_array(values, dtype)
    return values if eigvals_only else (values, as_array(vectors, dtype))


@_linalg
def eigvalsh_tridiagonal(
    d: Array, e: Array, select: Any = "a", select_range: Any = None, check_finite: bool = True
) -> Array:
    return eigh_tridiagonal(d, e, True, select, select_range, check_finite)
