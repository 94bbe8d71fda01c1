"""`solve_ivp` and `odeint`: their arguments and results. `trajectories.py` does the work."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, is_like, plain
from anfora.library.core.by_name import implements_in, stands_for
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, constant, refuse, require, require_supported
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import derivative_order, scipys, solving
from anfora.library.scipy.integrate.stepping import EPSILON, Problem, Tally
from anfora.library.scipy.integrate.trajectories import FAILED, FINISHED, METHODS, Request, solve
from anfora.library.scipy.results import Result, items_in

_integrate = implements_in("scipy.integrate")
_ODEINT_TOLERANCE = 1.49012e-8
_STEPS_PER_LSODA_STEP = 100
"""`odeint` gives up after this many times the steps that SciPy's would take."""


@stands_for("scipy.integrate._ivp.ivp:OdeResult")
class OdeResult(Result):
    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        items = items_in(fields)
        if items["y_events"] is not None:
            items["y_events"] = [x if len(x) else np.empty(0) for x in items["y_events"]]
        return scipys("integrate._ivp.ivp:OdeResult")(items)


def _tolerances(rtol: Array, atol: Array, size: int) -> tuple[Array, Array]:
    rtol, atol = stop_gradient((as_array(rtol, float)[()], as_array(atol, float)[()]))
    require(np.ndim(atol) == 0 or atol.shape == (size,), ValueError, "`atol` has wrong shape.")
    require(not np.any(atol < 0), ValueError, "`atol` must be positive.")
    return np.maximum(rtol, 100 * EPSILON), atol


def _refuse_sparse(*hints: Any) -> None:
    """SciPy is the faster for a large sparse Jacobian, so it runs unless a derivative is needed."""
    if any(x is not None for x in hints) and not derivative_order():
        refuse("compiled code takes a Jacobian to be dense")


def _checked_jacobian(jac: Any, args: tuple[Any, ...], size: int) -> Any:
    def checked(matrix: Array) -> Array:
        if is_like(matrix, ArrayLike):
            refuse("a sparse Jacobian is not supported", "Leave it out: the compiler derives it.")
        matrix = np.array(matrix, float)
        require(matrix.shape == (size, size), ValueError, "`jac` has the wrong shape")
        return matrix.reshape(size, size)

    if callable(jac):
        return lambda t, y: checked(jac(t, y, *args))
    return None if jac is None else stop_gradient(checked(jac))


def _check_times(times: Array, start: Any, end: Any) -> None:
    require(times.ndim == 1, ValueError, "`t_eval` must be 1-dimensional.")
    is_outside = np.any((times < min(start, end)) | (times > max(start, end)))
    require(not is_outside, ValueError, "Values in `t_eval` are not within `t_span`.")
    is_unsorted = np.any(np.diff(times) * (end - start) <= 0)
    require(not is_unsorted, ValueError, "Values in `t_eval` are not properly sorted.")
    require_supported(start != end, "`t_eval` needs a span of some length, in compiled code")


@folded
def _name_of(method: Any) -> Any:
    return next((name for name in METHODS if method is scipys(f"integrate:{name}")), method)


@_integrate
def solve_ivp(
    fun: Any,
    t_span: Array,
    y0: Array,
    method: str = "RK45",
    t_eval: Array = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    *,
    rtol: Array = 1e-3,
    atol: Array = 1e-6,
    first_step: float | None = None,
    max_step: float = np.inf,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: int | None = None,
    uband: int | None = None,
) -> Any:
    if not isinstance(name := _name_of(constant(method, "the method")), str):
        refuse("only SciPy's own methods can be compiled")
    require(name in METHODS, ValueError, f"`method` must be one of {METHODS} or OdeSolver class.")
    _refuse_sparse(jac_sparsity, lband, uband)
    extra, is_vectorised = () if args is None else tuple(args), constant(vectorized, "vectorized")
    start, end = [np.float64(t) for t in t_span]
    state = np.array(y0, complex if np.iscomplexobj(y0) else float)
    if np.iscomplexobj(state) and name in ("Radau", "BDF", "LSODA"):
        refuse(f"{name} is only supported for a real state", "Use RK45 or DOP853.")
    require(state.ndim == 1, ValueError, "`y0` must be 1-dimensional.")
    message = "All components of the initial state `y0` must be finite."
    require(np.all(np.isfinite(state)), ValueError, message)
    require_supported(len(state) > 0, "the state must not be empty, in compiled code")
    times = None if t_eval is None else as_array(t_eval)
    if times is not None:
        _check_times(times, start, end)
    if first_step is not None:
        require(first_step > 0, ValueError, "`first_step` must be positive.")
        require(first_step <= abs(end - start), ValueError, "`first_step` exceeds bounds.")
    require(max_step > 0, ValueError, "`max_step` must be positive.")

    def function(t: Any, y: Array) -> Array:
        given = plain(fun(t, y[:, None] if is_vectorised else y, *extra))
        rate = np.empty_like(y)
        rate[...] = np.ravel(given) if is_vectorised else as_array(given, y.dtype)
        return rate

    is_banded = lband is not None or uband is not None
    jacobian = None if is_banded else _checked_jacobian(jac, extra, len(state))
    first, most = stop_gradient((first_step, np.float64(max_step)))
    tolerances, tally = _tolerances(rtol, atol, len(state)), Tally()
    problem = Problem(function, jacobian, start, end, state, *tolerances, first, most, tally)
    watched = () if events is None else (events,) if callable(events) else tuple(events)
    is_dense = bool(constant(dense_output, "dense_output"))
    found = solving(solve, problem, Request(name, times, is_dense, watched, extra))
    return OdeResult(
        t=found.times,
        y=found.states.T,
        sol=found.dense,
        t_events=None if events is None else found.event_times,
        y_events=None if events is None else found.event_states,
        nfev=tally.rates,
        njev=tally.jacobians,
        nlu=tally.factorisations,
        status=found.status,
        message=_message(found.status),
        success=found.status != FAILED,
    )


def _message(status: int) -> str:
    if status == FAILED:
        return "Required step size is less than spacing between numbers."
    if status == FINISHED:
        return "The solver successfully reached the end of the integration interval."
    return "A termination event occurred."


@_integrate
def odeint(
    func: Any,
    y0: Array,
    t: Array,
    args: tuple[Any, ...] = (),
    Dfun: Any = None,
    col_deriv: bool = False,
    full_output: bool = False,
    ml: int | None = None,
    mu: int | None = None,
    rtol: Array = None,
    atol: Array = None,
    *,
    h0: float = 0.0,
    hmax: float = 0.0,
    mxstep: int = 0,
    tfirst: bool = False,
) -> Array:
    """`Dfun` is not called, since the compiler derives the Jacobian."""
    if constant(full_output, "full_output") or not isinstance(args, tuple):
        refuse("odeint is only supported without full_output, and with a tuple for args")
    if np.iscomplexobj(y0) or np.ndim(y0) > 1 or np.ndim(t) != 1:
        refuse("odeint is only supported for vectors of real numbers")
    _refuse_sparse(ml, mu)
    state, times = np.array(y0, float, ndmin=1), as_array(t, float)
    require_supported(len(state) > 0 and len(times) > 0, "odeint needs a state and some times")
    gaps, is_time_first = np.diff(times), constant(tfirst, "tfirst")
    message = "The values in t must be monotonically increasing or monotonically decreasing"
    require(np.all(gaps >= 0) or np.all(gaps <= 0), ValueError, message)

    def function(t: Any, y: Array) -> Array:
        pair = (float(t), y) if is_time_first else (y, float(t))
        rate = np.array(plain(func(*pair, *args)), float, ndmin=1)
        message = "The array returned by func does not have the shape of y0."
        require(rate.shape == y.shape, RuntimeError, message)
        return rate.reshape(y.shape)

    given = [_ODEINT_TOLERANCE if x is None else x for x in (rtol, atol)]
    # The first step is chosen anew, since LSODA's would be for another method.
    max_step = stop_gradient(np.float64(hmax if hmax > 0 else np.inf))
    limits = *_tolerances(given[0], given[1], len(state)), None, max_step
    problem = Problem(function, None, times[0], times[-1], state, *limits, Tally())
    most_steps = _STEPS_PER_LSODA_STEP * (mxstep or 500)
    found = solving(solve, problem, Request("LSODA", times, most_steps=most_steps))
    if found.status == FAILED:
        message = "odeint could not follow the solution to its end. The rest of it is NaN."
        warnings.warn(message, scipys("integrate:ODEintWarning"), stacklevel=2)
    states = np.full((len(times), len(state)), np.nan)
    states[: len(found.states)] = found.states
    return states
