"""`quad`, `dblquad` and `tplquad`, by adaptive Gauss-Kronrod rules.

The interval with the worst error is halved until the errors add up to the tolerance. They include
a `probe` of the derivatives' errors, and the sum is differentiated as it stands. Where the halving
closes in on a singular end, the successive sums are extrapolated.

The inner ends of the intervals are constants, so a limit that moves only stretches the last one.
That is Leibniz's rule, and holds however the integrand jumps. It fails if a singularity moves with
the limit, and then a second attempt stretches all the intervals together.
"""

from __future__ import annotations

import functools
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.registry import Array, folded, outlined
from anfora.library.core.solutions import (
    NOT_CONVERGED,
    call_held,
    derivative_order,
    has_switches,
    is_varied,
    probe,
    rehearsed,
    scipys,
    slopes_if,
    solving,
)
from anfora.library.scipy.integrate.moving_jumps import require_no_moving_jump
from anfora.library.scipy.integrate.stepping import EPSILON

_integrate = implements_in("scipy.integrate")
_TOLERANCE = 1.49e-8
_INTERVALS_PER_LIMIT = 10
"""A derivative may need more intervals than SciPy's `limit`, and here they cost little."""
_COLUMNS, _DEEPEST_FIXED = 11, 16
_ADVICE = "Give the places where the integrand is not smooth as `points`, or raise `limit`."


def _kronrod(order: int) -> Array:
    """Rows of the nodes on [-1, 1], their weights, and those of the Gauss rule among them."""
    inner, inner_weights = legendre.leggauss(order)
    x, w = legendre.leggauss(2 * order + 2)
    values = legendre.legvander(x, order + 1)
    # The new nodes are the roots of the polynomial that is orthogonal, under the weight of
    # Legendre's of this order, to all those of lower degree.
    products = (values[:, :-1].T * w * values[:, order]) @ values
    series = np.append(np.linalg.solve(products[:, :-1], -products[:, -1]), 1)
    outer = legendre.legroots(series).real
    outer -= legendre.legval(outer, series) / legendre.legval(outer, legendre.legder(series))
    nodes = np.concatenate([inner, outer])
    weights = np.linalg.solve(legendre.legvander(nodes, 2 * order).T, 2 * np.eye(len(nodes))[0])
    nodes[abs(nodes) < EPSILON] = 0
    return np.array([nodes, weights, np.pad(inner_weights, (0, order + 1))])


@folded
def _rules() -> Array:
    """QUADPACK's choices: 21 points on a finite range, and 15 on an infinite one."""
    return np.array([_kronrod(10), np.pad(_kronrod(7), ((0, 0), (0, 6)))])


def _sizes(x: Any) -> Array:
    """The size of a number, and of a sample of its derivatives."""
    sample = abs(probe(x)) if derivative_order() else 0.0
    return np.array([abs(stop_gradient(x)), sample if sample < np.inf else 0.0])


@outlined
def _weighed(terms: Array, rule: Array, count: int) -> tuple[Any, Array]:
    """The sum of a rule's terms, and the `_sizes` of its error."""
    total, rough = np.float64(0.0), np.float64(0.0)
    for k in range(count):
        total, rough = total + rule[1, k] * terms[k], rough + rule[2, k] * terms[k]
    spread, size = np.zeros(2), np.zeros(2)
    for k in range(count):
        spread += rule[1, k] * _sizes(terms[k] - total / 2)
        size += rule[1, k] * _sizes(terms[k])
    # The rough rule's error is far above the fine one's, the more so the smaller it is.
    gap = _sizes(total - rough)
    share = np.minimum(200 * gap / spread, 1.0)
    error = np.where(spread > 0, spread * share * np.sqrt(share), gap)
    return total, np.maximum(error, 50 * EPSILON * size)


@outlined
def _worst(errors: Array, depths: Array, level: int, allowed: Array) -> tuple[int, Any]:
    """The interval to halve, and the share of the allowed error in those above this level.

    They must be settled before a new level is begun, or the sums would not be regular.
    """
    worst, shares, largest = np.zeros(2, int), np.zeros(2), np.full(2, -1.0)
    for n, error in enumerate(errors):
        is_deepest, share = int(depths[n] == level), np.max(error / allowed)
        shares[is_deepest] += share
        if share > largest[is_deepest]:
            worst[is_deepest], largest[is_deepest] = n, share
    return int(worst[0] if shares[0] > 0.5 else worst[1]), shares[0]


@outlined
def _next_diagonal(diagonal: Array, changes: Array, total: Any, allowed: Array) -> tuple[Any, Any]:
    """Take one more sum into the table of Wynn's epsilon algorithm.

    Gives the best guess at the sums' limit, and its error as a share of what is `allowed`.
    """
    best, least, new, before = total, np.float64(np.inf), total, np.float64(0.0)
    for k in range(len(diagonal)):
        old, diagonal[k] = diagonal[k], new
        change = np.max(_sizes(new - old) / allowed)
        if k % 2 == 0 and k > 0 and change + changes[k] < least:
            best, least = new, change + changes[k]
        new, before, changes[k] = before + 1 / (new - old), old, change
    return best, least


class _Integral(NamedTuple):
    value: Any
    error: Any
    has_converged: Any


def _adaptive(
    function: Any, rule: Array, count: int, edges: Array, goal: Any, ends: Array, mode: Any
) -> _Integral:
    """The integral between some `edges`. `goal` gives the error that a value is allowed.

    It leaves the intervals in `ends`, whose length limits them.
    `mode` says whether the intervals' inner ends move, and whether there may be another attempt.
    """
    (stretches_all, may_give_up), most = mode, len(ends)
    values, errors = np.empty(most), np.empty((most, 2))
    depths, used = np.zeros(most, int), len(edges) - 1
    ends[:used, 0], ends[:used, 1] = edges[:-1], edges[1:]
    diagonal, changes = np.full(_COLUMNS, np.nan), np.full(_COLUMNS, np.inf)
    level, changed, first_new, last_gain = 0, 0, 1, np.float64(np.inf)
    while True:
        for k in range(first_new - 1, used):
            n = changed if k < first_new else k
            middle, half = (ends[n, 0] + ends[n, 1]) / 2, (ends[n, 1] - ends[n, 0]) / 2
            terms = np.zeros(rule.shape[1])
            for node in range(count):
                terms[node] = half * function(middle + half * rule[0, node])
            values[n], errors[n] = _weighed(terms, rule, count)
        total, error = np.sum(values[:used]), np.sum(errors[:used], axis=0)
        allowed = goal(_sizes(total))
        if np.all(error <= allowed) or not np.isfinite(total):
            return _Integral(total, error[0], bool(np.isfinite(total)))

        changed, settled = _worst(errors[:used], depths, level, allowed)
        low, high = ends[changed]
        if depths[changed] == level:
            gain = abs(stop_gradient(total - diagonal[0]))
            limit, share = _next_diagonal(diagonal, changes, total, allowed)
            is_at_edge = np.any((edges == low) | (edges == high))
            if is_at_edge and share <= 0.5 and gain < last_gain:  # Growing gains would diverge.
                return _Integral(limit, (share + settled) * allowed[0], True)
            level, last_gain = level + 1, gain
            if may_give_up and is_at_edge and level > _DEEPEST_FIXED:
                return _Integral(total, error[0], False)
        middle = (low + high) / 2
        if used == most or abs(high - low) <= 1000 * EPSILON * abs(middle):
            return _Integral(total, error[0], False)
        middle = middle if stretches_all else stop_gradient(middle)
        ends[changed, 1], ends[used, 0], ends[used, 1] = middle, middle, high
        depths[changed] += 1
        depths[used] = depths[changed]
        first_new, used = used, used + 1


def _look_for_jumps(function: Any, ends: Array, walls: Array) -> None:
    """Looks a little beyond each interval, but keeps as far from the `walls` as the nodes do."""
    for low, high in ends[: np.count_nonzero(ends[:, 0] == ends[:, 0])]:
        start = 0.005 if np.any(walls == low) else -1e-9
        end = 0.995 if np.any(walls == high) else 1 + 1e-9
        require_no_moving_jump(
            lambda share, a=low, b=high: function(a + share * (b - a)), start, end
        )


def _edges(low: Any, high: Any, points: Array, shift: Any) -> Array:
    """The first intervals' ends. `shift` is how far a half-line starts from its map's anchor."""
    if np.isinf(low) and np.isinf(high):
        return np.array([-1.0, 0.0, 1.0])
    if np.isinf(low) or np.isinf(high):
        return np.array([0.0, 1 / (1 + shift)] if np.isinf(high) else [1 / (shift - 1), 0.0])
    if points is None:
        return np.array([low, high])
    inner = np.sort(points[(low < points) & (points < high)])
    return np.concatenate([np.array([low]), inner, np.array([high])])


def _integral(
    function: Any, a: Any, b: Any, points: Array, goal: Any, limit: int, is_users: bool
) -> _Integral:
    low, high = (b, a) if b < a else (a, b)
    is_infinite = bool(np.isinf(low) or np.isinf(high))
    origin = low if np.isfinite(low) else high if np.isfinite(high) else np.float64(0.0)
    message = "Infinity inputs cannot be used with break points."
    require(points is None or not is_infinite, ValueError, message)
    has_moving_ends = is_varied(a, b, points)
    if low == high and (is_infinite or not has_moving_ends):
        return _Integral(np.float64(0.0), np.float64(0.0), True)
    if is_users:  # This call shows any effects, and reads the host values that the others need.
        inside = origin + (1.0 if np.isinf(high) else -1.0) if is_infinite else (low + high) / 2
        call_held(function, stop_gradient(inside), may_write=True)

    # An infinite range is mapped, by x = anchor + (1 - |u|) / u, to a part of [-1, 1].
    def integrand(anchor: Any, u: Any) -> Any:
        x, stretch = (anchor + (1 - abs(u)) / u, u * u) if is_infinite else (u, np.float64(1.0))
        return function(x) / stretch

    fixed_origin = stop_gradient(origin)
    fixed_edges = stop_gradient(_edges(low, high, points, 0.0))
    rule, count = _rules()[int(is_infinite)], 15 if is_infinite else 21
    ends = np.empty((_INTERVALS_PER_LIMIT * limit + len(fixed_edges), 2))
    # The loop carries no variable, so it is interpreted once. That counts where integrals nest.
    value, error, has_converged = np.zeros(1), np.zeros(1), np.zeros(1, bool)
    for attempt in range(1 + has_moving_ends):
        if has_converged[0]:
            continue
        anchor = origin if attempt else fixed_origin
        edges = _edges(low, high, points, origin - anchor)
        mode, ends[:] = (attempt > 0, has_moving_ends and not attempt), np.nan
        mapped = functools.partial(integrand, anchor)
        value[0], error[0], has_converged[0] = _adaptive(
            mapped, rule, count, edges, goal, ends, mode
        )
    if derivative_order() and has_switches(function) and has_converged[0]:
        walls = fixed_edges if is_varied(points) else fixed_edges[:: len(fixed_edges) - 1]
        _look_for_jumps(functools.partial(integrand, fixed_origin), stop_gradient(ends), walls)
    return _Integral(-value[0] if b < a else value[0], error[0], bool(has_converged[0]))


@_integrate
def quad(
    func: Any,
    a: float,
    b: float,
    args: Any = (),
    full_output: bool = False,
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
    limit: int = 50,
    points: Array = None,
    *,
    complex_func: bool = False,
) -> tuple[Any, Any]:
    if constant(full_output, "full_output"):
        refuse("quad is only supported without full_output")
    extra = args if isinstance(args, tuple) else (args,)
    if constant(complex_func, "complex_func"):
        options = (), False, epsabs, epsrel, limit, points
        real = quad(lambda x: func(x, *extra).real, a, b, *options)
        imaginary = quad(lambda x: func(x, *extra).imag, a, b, *options)
        return real[0] + 1j * imaginary[0], real[1] + 1j * imaginary[1]
    return _quad(lambda x: func(x, *extra), a, b, (epsabs, epsrel), limit, points)


def _quad(
    func: Any,
    a: float,
    b: float,
    tolerances: tuple[float, float],
    limit: int = 50,
    points: Array = None,
    is_users: bool = True,
) -> tuple[float, float]:
    epsabs, epsrel = tolerances
    message = "If 'epsabs'<=0, 'epsrel' must be greater than both 5e-29 and 50*(machine epsilon)."
    require(epsabs > 0 or epsrel >= 50 * EPSILON, ValueError, message)
    require(limit >= 1, ValueError, "Invalid 'limit' argument.")
    absolute, relative = stop_gradient((float(epsabs), float(epsrel)))

    def function(x: Any) -> Any:
        value = func(float(x))
        if np.iscomplexobj(value):
            refuse("the integrand is complex", "Pass complex_func=True, or take its real part.")
        return np.float64(float(value))

    def goal(sizes: Array) -> Array:
        # A derivative may be zero, and so is allowed a share of the value's error.
        return np.maximum(max(absolute, 1e-3 * relative * sizes[0], 1e-300), relative * sizes)

    if (stand_in := rehearsed(function)) is not None:
        return float(stand_in), 0.0
    breaks = None if points is None else as_array(points, float).reshape(-1)
    ends = np.float64(float(a)), np.float64(float(b))
    found = solving(_integral, function, *ends, breaks, goal, limit, is_users)
    if not found.has_converged:
        message = "The integral has not reached its tolerance. It may be divergent."
        warnings.warn(message, scipys("integrate:IntegrationWarning"), stacklevel=2)
    value = slopes_if(found.has_converged, found.value, NOT_CONVERGED, _ADVICE)
    return float(value), float(found.error)


def _nested(func: Any, limits: tuple[Any, ...], outer: tuple[Any, ...], tolerances: Any) -> Any:
    """The integral over the inner variables, given the `outer` ones from the outermost in."""
    low, high = [x(*outer) if callable(x) else x for x in limits[:2]]
    if len(limits) == 2:
        return _quad(lambda x: func(x, *outer[::-1]), low, high, tolerances)

    def inner(x: float) -> Any:
        return _nested(func, limits[2:], (*outer, x), tolerances)[0]

    return _quad(inner, low, high, tolerances, is_users=False)


@_integrate
def dblquad(
    func: Any,
    a: float,
    b: float,
    gfun: Any,
    hfun: Any,
    args: tuple[Any, ...] = (),
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
) -> Any:
    return _nested(lambda *x: func(*x, *args), (a, b, gfun, hfun), (), (epsabs, epsrel))


@_integrate
def tplquad(
    func: Any,
    a: float,
    b: float,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: tuple[Any, ...] = (),
    epsabs: float = _TOLERANCE,
    epsrel: float = _TOLERANCE,
) -> Any:
    return _nested(lambda *x: func(*x, *args), (a, b, gfun, hfun, qfun, rfun), (), (epsabs, epsrel))
