"""Holds one case against CPython, and its derivatives against each other and finite differences."""

from functools import partial
from itertools import starmap

import numpy as np

import anfora
from tests.support.compare import difference, dot, is_real, leaves, map_leaves
from tests.support.harness import interpreted, outcome

_VARIED = (0, 1, 2, 3)
_FACTORS = np.linspace(0.6, 1.1, 9)
_NOISE = 1e-11
"""Anything smaller may be what rounding has left of a zero."""


def arguments(layout, n, m, k, shift=0.0):
    """Fresh arguments for `f`, moved along `direction` by `shift`."""
    rng = np.random.default_rng([n, m, abs(k)])
    x, y, table, s = (
        rng.uniform(-1, 1.5, np.shape(step)) + shift * step for step in direction(n, m)
    )
    if layout == "strided":
        x, y, table = np.repeat(x, 2)[::2], y[::-1].copy()[::-1], np.asfortranarray(table)
    elif layout == "same":
        y = x
    elif layout == "shifted":
        both = np.append(x, y[0])
        x, y = both[:-1], both[1:]
    return x, y, table, float(s), k, rng.integers(-n, n, n), rng.random(n, np.float32)


def direction(n, m):
    rng = np.random.default_rng(0)
    return *(rng.standard_normal(shape) for shape in (n, n, (n, m))), 0.7


def value_faults(f, setup):
    compiled = anfora.jit(f)
    runners = {
        "native code": compiled,
        "the interpreter, before optimisation": interpreted(compiled, "source"),
        "the interpreter, after optimisation": interpreted(compiled, "optimised"),
    }
    for call in setup["calls"]:
        make_args = partial(arguments, setup["layout"], *call)
        want = outcome(f, make_args)
        for name, run in runners.items():
            fault = mismatch(outcome(run, make_args), want)
            if fault and is_stable(f, make_args, want):
                yield f"{name}, for (n, m, k) = {call}: {fault}"
        runners = {"native code": compiled}  # The others would translate again for each call.


def rewrite_faults(f, setup):
    """Rules and passes in any order, as `anfora opt` allows."""
    make_args = partial(arguments, setup["layout"], *setup["calls"][0])
    want, run = outcome(f, make_args), interpreted(anfora.jit(f), "source", setup["steps"])
    if (fault := mismatch(outcome(run, make_args), want)) and is_stable(f, make_args, want):
        yield fault


def modes_of(f):
    """Each takes tangents and then the arguments, and gives the value and the slope."""
    reverse = anfora.value_and_grad(f, _VARIED)

    @anfora.jit
    def forward(tangents, x, y, table, s, *rest):
        return anfora.jvp(lambda *varied: f(*varied, *rest), (x, y, table, s), tangents)

    def in_reverse(tangents, *args):
        value, gradient = reverse(*args)
        return value, dot(gradient, tangents)

    return {"reverse mode": in_reverse, "forward mode": forward}


def derivative_faults(f, setup):
    modes = modes_of(f)
    for call in setup["calls"]:
        make_args = partial(arguments, setup["layout"], *call)
        want, slopes = outcome(f, make_args), {}
        if not is_stable(f, make_args, want):
            continue
        for name, run in modes.items():
            along = partial(run, direction(*call[:2]))
            got = outcome(along, make_args)
            value, slope = got.result or (None, None)
            if slope is not None and is_stable(along, make_args, got):  # Huge terms may cancel.
                slopes[name] = slope
            again = outcome(along, make_args)  # Or a slope that is garbage would pass as unstable.
            if fault := mismatch(got._replace(result=value), want) or mismatch(again, got):
                yield f"{name}, for (n, m, k) = {call}: {fault}"
        # An infinity in a matrix product gives NaN slopes, even where its result is not used.
        is_finite = np.all(np.isfinite(anfora.flatten(want.args)[0]))
        if slopes and is_finite and (fault := slope_mismatch(f, make_args, slopes)):
            yield f"for (n, m, k) = {call}: {fault}"


def _mapped(f):
    def looped(x, *rest):
        return np.array([f(row, *rest) for row in np.outer(_FACTORS, x)])

    def mapped(x, *rest):
        return anfora.vmap(lambda row: f(row, *rest))(np.outer(_FACTORS, x))

    return anfora.jit(mapped), looped


def _checkpointed(f, memory=None):
    return anfora.grad(anfora.checkpoint(f, memory), _VARIED), anfora.grad(f, _VARIED)


def _second_order(f):
    def forward_over_reverse(x, *rest):
        return anfora.hvp(f)(x, np.cos(np.arange(len(x))), *rest)

    def slope(x, *rest):
        return anfora.grad(f)(x, *rest) @ np.cos(np.arange(len(x)))

    return anfora.jit(forward_over_reverse), anfora.grad(slope)


COMPOSITIONS = {
    "vmap": _mapped,
    "checkpoint": _checkpointed,
    "stretches": partial(_checkpointed, memory=0),
    "budget": partial(_checkpointed, memory=2_000_000),
    "second order": _second_order,
}
"""Each gives two functions that must agree."""


def composition_faults(f, setup):
    first, second = COMPOSITIONS[setup["composition"]](f)
    for call in setup["calls"][:2]:
        make_args = partial(arguments, setup["layout"], *call)
        want = outcome(second, make_args)
        got = outcome(first, make_args)
        is_refused = got.error is MemoryError and setup["composition"] == "budget"
        if not is_refused and (fault := mismatch(got, want)) and is_stable(second, make_args, want):
            yield f"for (n, m, k) = {call}: {fault}"


def _as_vector(f):
    return lambda *args: anfora.flatten(f(*args))[0]


def _as_number(f):
    return lambda *args: np.sum(np.sin(anfora.flatten(f(*args))[0]))


def jacobian_faults(f, setup):
    """Sparse against dense, over calls whose paths differ, and dense against one direction."""
    function, options, transform = _as_vector(f), {"mode": setup["mode"]}, anfora.jacobian
    if setup["mode"] == "hessian":
        function, options, transform = _as_number(f), {}, anfora.hessian
    dense, sparse = (transform(function, 0, sparse=x, **options) for x in (False, True))
    whole = anfora.grad(function) if setup["mode"] == "hessian" else function

    @anfora.jit
    def along(tangent, x, *rest):
        return anfora.jvp(lambda at: whole(at, *rest), (x,), (tangent,))[1]

    for call in [*setup["calls"][:4], (*setup["calls"][0][:2], 4)]:
        make_args, tangent = partial(arguments, setup["layout"], *call), direction(*call[:2])[0]
        want = outcome(dense, make_args)
        is_finite = want.error or np.all(np.isfinite(want.result))
        if is_finite and is_stable(dense, make_args, want):
            pairs = [(outcome(lambda *args: sparse(*args).toarray(), make_args), want)]
            if not want.error and is_stable(
                run := partial(along, tangent), make_args, one := outcome(run, make_args)
            ):
                pairs.append((want._replace(result=want.result @ tangent), one))
            for fault in filter(None, starmap(mismatch, pairs)):
                yield f"for (n, m, k) = {call}: {fault}"


def mismatch(got, want):
    if got.error is not want.error:
        return f"raises {got.error}, not {want.error}"
    if got.aliases != want.aliases:
        return "the results share other memory with the arguments"
    return _difference(got.result, want.result, "result") or _difference(
        got.args, want.args, "arguments"
    )


def _difference(got, want, name):
    if fault := difference(_denoised(got), _denoised(want), name):
        return fault
    for n, (x, y) in enumerate(zip(leaves(got), leaves(want), strict=True)):
        if type(x) is not type(y):
            return f"leaf {n} of the {name} is a {type(x).__name__}, not a {type(y).__name__}"
    return None


def _denoised(tree):
    return map_leaves(lambda x: x * (np.abs(x) > _NOISE) if is_real(x) else x, tree)


def is_stable(f, make_args, want):
    """Whether a change of the size of rounding errors leaves the outcome as it is."""
    nearby = (outcome(f, partial(make_args, shift)) for shift in (1e-14, -1e-14, 1e-13))
    return not any(mismatch(other, want) for other in nearby)


def slope_mismatch(f, make_args, slopes):
    """Finite differences count only where two steps, and the two sides, agree with each other."""
    step = 1e-6
    values = [outcome(f, partial(make_args, n * step)).result for n in (-2, -1, 0, 1, 2)]
    if None in values or not np.all(np.isfinite(values)):
        return None
    estimates = np.diff(values) / step
    central = (estimates[1] + estimates[2]) / 2
    tolerance = 1e-4 * abs(central) + 1e-7 * (1 + abs(values[2]))
    if np.ptp(estimates) > tolerance:
        return None
    is_near = all(abs(slope - central) <= tolerance for slope in slopes.values())
    if is_near and np.ptp(list(slopes.values())) <= 1e-3 * tolerance:
        return None
    return f"finite differences give {central}, but the slopes are {slopes}"


CHECKS = {
    "values": value_faults,
    "derivatives": derivative_faults,
    "rewrites": rewrite_faults,
    "compositions": composition_faults,
    "jacobians": jacobian_faults,
}
