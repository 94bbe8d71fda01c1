"""Makes factorisations note their ties, and lets a nudge pull their spectra apart.

A *tie* is a pair of eigenvalues or singular values that are equal, or nearly so. The tangents of
the vectors divide by the *gaps* between values. See `limits.py`.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from anfora.autodiff.special_points.notes import irregular, total_of
from anfora.ir import Apply, Builder, Node, Op
from anfora.ir.types import FLOAT
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.reductions import reduce_max
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.arrays.views import sliced, with_type
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.differentiation.nudges import factors_of, note, nudge
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.elementwise.transcendental import sqrt
from anfora.ops.linalg.complex_parts import Parts
from anfora.ops.linalg.factorisations import (
    as_row,
    eig,
    eigh_lower,
    eigh_upper,
    eigvals,
    eigvalsh,
    singular_values,
    svd_full,
    svd_reduced,
)
from anfora.ops.linalg.least_squares import lstsq
from anfora.ops.linalg.products import flipped, grid
from anfora.ops.linalg.robust_eigh import robust_eigh

_VECTORS = {
    **dict.fromkeys((eigh_lower, eigh_upper, robust_eigh), (1,)),
    **dict.fromkeys((svd_reduced, svd_full), (0, 2)),
    eig: (0, 1),
    eigvals: (0,),
}
"""The positions of each op's results whose tangents divide by gaps.

General eigenvalues do so by way of their vectors.
"""

_STAND_INS: dict[Op, tuple[Op, dict[int, int]]] = {
    eigvalsh: (eigh_lower, {0: 0, 1: 2}),
    eigvals: (eig, {0: 0, 1: 2}),
    singular_values: (svd_reduced, {0: 1, 1: 3}),
    lstsq: (svd_reduced, {3: 1}),
}
"""For an op that gives no vectors: one that does, and where that puts each of the same results."""

_GAP_POWERS = (0.4, 0.25, 0.15)
"""By order of derivative: a gap below this power of the precision would cost half the digits."""

_LEAST_SIZE = 2.0**-6
"""Gaps are measured against the matrix's size, or against this if that is more."""
_LEAST_NOISE = 1e-18
"""A small matrix may be the rounding error of numbers near 1, unless it is smaller than this."""
_LEAST_TINY = 1e-290


def split_spectra(nodes: Sequence[Apply], active: Collection[Node], order: int, eps: float) -> bool:
    """Make the factorisations note ties and obey nudges, if a tie could harm any. Says if so."""
    factorisations = [
        node
        for node in nodes
        if (node.op in _VECTORS or node.op in _STAND_INS) and node.args[0] in active
    ]
    at_risk = [x for x in factorisations if any(_is_read(x, n) for n in _VECTORS.get(x.op, ()))]
    with_vectors = set(map(_problem_of, at_risk))
    for node in factorisations if at_risk else ():
        with Builder.after(node):
            # Values alone divide by gaps from their second derivative on. Once they are split, the
            # derivatives around this one no longer see the op, so its ties must be noted now.
            divisions = order if node in at_risk else order - 1
            _split(node, divisions, order, eps, is_lone=_problem_of(node) not in with_vectors)
    return bool(at_risk)


def _problem_of(node: Apply) -> tuple[Op, Node]:
    """A node's full factorisation, and its matrix. Nodes that share both are split alike."""
    return _STAND_INS[node.op][0] if node.op in _STAND_INS else node.op, node.args[0]


def _is_read(node: Apply, position: int) -> bool:
    return any(read.attrs.get("index", position) == position and read.uses for read in node.uses)


def _split(node: Apply, divisions: int, order: int, eps: float, *, is_lone: bool) -> None:
    """Replace a factorisation by one whose values a nudge pulls apart.

    Values are split wherever they occur, to stay in step. A tie is noted if any derivative divides
    by the gaps, and `divisions` says how many do.
    """
    op, places = _STAND_INS.get(node.op, (node.op, {n: n for n in range(len(node.type.items))}))
    if not any(_is_read(node, n) for n in places):
        return
    users, held = list(node.uses), stop_gradient(node.args[0])
    if op is eig:
        size = _largest(held)
        factors = items_of(eig(_moved(held, size)))
        gaps = _complex_gaps(factors[0])
    else:
        factors, place = items_of(op(held, **node.attrs)), int(op in (svd_reduced, svd_full))
        values = factors[place]
        size, gaps = _largest(values), _real_gaps(values, held if place else None)
        factors[place] = _spread(values, size, eps, is_descending=bool(place))
    if divisions:
        widening = where(equal(size, 0), 1, _reach(size) / size) * _widening(dim(held, axis=0))
        is_tied = _count_of_ties(gaps, size, divisions, eps) > 0
        note(where(is_tied, widening, 0), kind="ties", depth=order)
    if _is_read(node, _place_of_values(node.op)):
        tininess = where(_is_in_small_units(size), 1 / maximum(size, _LEAST_TINY), 0)
        note(cast(tininess, dtype=FLOAT), kind="tininess", depth=order)
    if is_lone:
        note(_count_of_ties(gaps, size, order, eps), kind="lone_ties", depth=order)
    if op is robust_eigh:
        op = eigh_lower if node.attrs["lower"] else eigh_upper
    factors = items_of(factors_of(node.args[0], *factors, like=op.name))
    results = [factors[places[n]] if n in places else x for n, x in enumerate(items_of(node))]
    node.replace(make_tuple(*map(with_type, results, node.type.items)), users)


def _place_of_values(op: Op) -> int:
    return {svd_reduced: 1, svd_full: 1, lstsq: 3}.get(op, 0)


def _largest(x: Node) -> Node:
    return maximum(reduce_max(abs(x), axes=tuple(range(x.ndim))), 0)


def _is_in_small_units(size: Node) -> Node:
    return (size > 0) & (size < _LEAST_NOISE)


def _reach(size: Node) -> Node:
    """The unit in which a nudge moves a spectrum."""
    return where(_is_in_small_units(size), size, maximum(size, 1))


def _step(size: Node) -> Node:
    """How far this run moves a spectrum. A tiny one moves like any other unless it has a nudge."""
    tiny = nudge(of="tiny")
    is_own = _is_in_small_units(size) & not_equal(tiny, 0)
    return where(is_own, tiny * size, nudge(of="spectra") * maximum(size, 1))


def _widening(count: Node) -> Node:
    """The steps by which each gap widens. Too few magnify rounding; too many move the ends far."""
    return 0.5 / sqrt(cast(count, dtype=FLOAT))


def _spread(values: Node, size: Node, eps: float, *, is_descending: bool) -> Node:
    """Widens every gap, away from zero. The vectors stay, so none changes its place or sign.

    A value that is zero to rounding goes down, and so stays below any cutoff that the user sets.
    """
    count = dim(values, axis=0)
    rank = count - 1 - positions(count) if is_descending else positions(count)
    rank = cast(rank, dtype=FLOAT) - total_of(values <= 32 * eps * size)
    # The two sides are out of step, or a pair of singular values could sum to zero.
    offsets = where(rank < 0, rank + 0.5, rank + 1) * _widening(count)
    step = _step(size)
    return where(equal(step, 0), values, values + step * offsets)


def _moved(matrix: Node, size: Node) -> Node:
    """Nudge a general matrix itself, not its spectrum, as it may lack a basis of eigenvectors."""
    step = _step(size)
    return where(equal(step, 0), matrix, matrix + step * (irregular(matrix, 0) - 1))


def _real_gaps(values: Node, decomposed: Node | None) -> list[Node]:
    """What the tangents divide by. `decomposed` is the matrix, if these are singular values."""
    count = maximum(dim(values, axis=0) - 1, 0)
    gaps = [abs(sliced(values, 0, 1, count) - sliced(values, 0, 0, count))]
    if decomposed is not None:
        rows, columns = sizes_of(decomposed)[:2]
        gaps.append(where(not_equal(rows, columns) | (decomposed.ndim > 2), values, float("inf")))
    return gaps


def _complex_gaps(values: Node) -> list[Node]:
    row = Parts.of(as_row(values))
    offsets = row - row.map(flipped)
    assert offsets.imag is not None
    distances = abs(offsets.real) + abs(offsets.imag)
    return [where(equal(*grid(distances)), float("inf"), distances)]


def _count_of_ties(gaps: list[Node], size: Node, order: int, eps: float) -> Node:
    closest = eps ** _GAP_POWERS[min(order, len(_GAP_POWERS)) - 1]
    limit = closest * where(_is_in_small_units(size), size, maximum(size, _LEAST_SIZE))
    return sum((total_of(gap <= limit) for gap in gaps[1:]), total_of(gaps[0] <= limit))
