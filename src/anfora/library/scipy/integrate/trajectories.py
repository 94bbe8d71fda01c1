"""Solves an initial value problem, and gives the solution its derivatives.

Note [Trajectories]

The first run is held (Note [Solutions]). It takes SciPy's steps, and gives all the values, the
events and the status. Its steps need not suit the derivatives: a state at rest takes huge ones.

So if any input is being differentiated, the same method runs again, up to where the first stopped.
This run is differentiated as it stands, with its step sizes as constants. It `probe`s the
derivatives of its error estimates, and of Newton's corrections, and holds those to the tolerances
too. The values get their derivatives from its path, at the same times.

Times have derivatives as well. The second run's clock is late by the change in the starting time,
which is a zero. From a fixed time to one that moves, such as an event's, it takes a step of size
zero, whose derivatives come from the equation itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    ADVICE,
    NOT_CONVERGED,
    call_held,
    derivative_order,
    has_switches,
    implicit,
    is_varied,
    once_reached,
    slope_along,
    slopes_if,
    with_slopes_of,
    with_switches,
)
from anfora.library.scipy.integrate import bdf, radau
from anfora.library.scipy.integrate.events import Event
from anfora.library.scipy.integrate.moving_jumps import require_no_moving_jump
from anfora.library.scipy.integrate.paths import DenseOutput, Path, Recorder, within
from anfora.library.scipy.integrate.runge_kutta import degree_of, explicit_steps
from anfora.library.scipy.integrate.stepping import Problem, Step, Tally

FAILED, FINISHED, STOPPED = -1, 0, 1
METHODS = "RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"
_CLASSICAL = (0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)
_ZERO_STEPS = ((0.0, 1.0),), ((0.0, 0.0), (0.5, 1.0)), _CLASSICAL, _CLASSICAL
"""For each order, the times and the weights of a method's stages. Each builds on the last alone."""
_INSET = 1e-7
_TANGENT = "the state only touches this event, so its time has no derivative"


class Request(NamedTuple):
    """What is wanted of a run."""

    method: str
    times: Array
    """Where the states are wanted. None stands for the end of each step."""
    is_dense: bool = False
    events: tuple[Any, ...] = ()
    args: tuple[Any, ...] = ()
    """What the events take after the time and the state."""
    most_steps: Any = None
    """How many there may be between two of the times."""


class Trajectory(NamedTuple):
    times: Array
    states: Array
    """One in each row."""
    event_times: list[Array]
    event_states: list[Array]
    dense: DenseOutput | None
    status: Any


class _Run(NamedTuple):
    """What the first run finds."""

    trajectory: Trajectory
    path: Path
    events: tuple[Event, ...]
    first_step: Any
    end: Any


def _steps(problem: Problem, method: str) -> Iterator[Step]:
    if method == "Radau":
        return radau.radau_steps(problem)
    if method == "BDF":
        return bdf.bdf_steps(problem)
    return _switching_steps(problem) if method == "LSODA" else explicit_steps(problem, method)


def _degree(method: str) -> int:
    if method in ("Radau", "BDF"):
        return radau.DEGREE if method == "Radau" else bdf.DEGREE
    return degree_of("RK45" if method == "LSODA" else method)


def _switching_steps(problem: Problem) -> Iterator[Step]:
    """In LSODA's place: explicit steps, and implicit ones once the problem proves stiff."""
    t, y, size = problem.start, problem.state, abs(problem.end - problem.start)
    for step in explicit_steps(problem, "RK45", stops_if_stiff=True):
        t, y, size = step.end, step.state, abs(step.end - step.start)
        yield step
    if t != problem.end and once_reached():
        yield from radau.radau_steps(problem._replace(start=t, state=y, first_step=size))


def solve(problem: Problem, request: Request) -> Trajectory:
    """The solution, with its derivatives. See Note [Trajectories]."""
    start, end, state, times = stop_gradient(
        (problem.start, problem.end, problem.state, request.times)
    )
    held = problem._replace(start=start, end=end, state=state.copy())
    run = _first_run(held, request._replace(times=times))
    if not derivative_order():
        return run.trajectory
    found = run.trajectory
    moving, path = (found.times, found.states, found.event_times, found.event_states), run.path
    delay = problem.start - start
    functions = problem.function, *[event.function for event in run.events]
    samples = [_sample_of(function, run.end, state) for function in functions]
    is_moving = is_varied(problem.start, problem.end, problem.state, request.times, samples)
    model = moving
    if is_moving and found.status != FAILED:
        model, path = _second_run(problem, request, run, delay)
    times, states, event_times, event_states = slopes_if(
        found.status != FAILED, with_slopes_of(model, moving), NOT_CONVERGED, ADVICE
    )
    dense = None
    if request.is_dense:
        dense = DenseOutput(run.path, run.end, path, delay, found.status != FAILED)
    return Trajectory(times, states, event_times, event_states, dense, found.status)


def _sample_of(function: Any, t: Any, state: Array) -> Any:
    """Something that depends on all that a function does, though the call never runs.

    The time is not known when compiling, so all the function's branches count.
    """
    if t != t:
        value, _, compared = with_switches(lambda time: function(time, state.copy()), t)
        return np.sum(value).real + compared
    return np.float64(0.0)


def _first_run(problem: Problem, request: Request) -> _Run:
    t, y, direction = problem.start, problem.state, problem.direction
    events = tuple([Event(x, request.args, t, y.copy()) for x in request.events])
    wanted = request.times
    recorder = Recorder(problem, _degree(request.method), wanted, request.is_dense, bool(events))
    times, states = [t], [y.copy()]
    status, first_step, count = FINISHED, np.float64(0.0), 0
    for step in _steps(problem, request.method):
        t, y, passed = step.end, step.state, recorder.passed
        first_step = first_step or abs(step.end - step.start)
        has_event = sum([event.look(step) for event in events]) > 0
        if has_event or recorder.wants(step):
            recorder.add(step, piece := step.piece())
            if has_event:
                for event in events:
                    if direction * ((last := event.locate(step, piece)) - t) <= 0:
                        t, status = last, STOPPED
                for event in events:
                    event.note(direction, t)
                if status == STOPPED:
                    y = within(piece, (t - step.start) / (step.end - step.start))
        if request.times is None:
            times.append(t)
            states.append(y.copy())
        recorder.pass_to(t)
        count = count + 1 if passed == recorder.passed else 0
        if status == STOPPED or (request.most_steps is not None and count > request.most_steps):
            break
    if status != STOPPED and t != problem.end:
        status = FAILED
    path = recorder.path()
    if request.times is None:
        if problem.start == problem.end:
            times.append(t)
            states.append(y.copy())
        outputs = np.array(times), np.array(states)
    else:
        reached = wanted[: len(wanted) if problem.start == problem.end else recorder.passed].copy()
        outputs = reached, path.at(reached)
    dense = DenseOutput(path, t, None, 0.0, True) if request.is_dense else None
    event_times = [event.times for event in events]
    found = Trajectory(*outputs, event_times, [path.at(x) for x in event_times], dense, status)
    return _Run(found, path, events, first_step, t)


def _second_run(problem: Problem, request: Request, run: _Run, delay: Any) -> tuple[Any, Path]:
    """Models of the times and states of a trajectory and of its events, and their path."""
    found, function = run.trajectory, problem.function

    def rate(t: Any, y: Array) -> Array:
        return function(t + delay, y)

    start, state = stop_gradient(problem.start), problem.state.copy()
    again = problem._replace(function=rate, start=start, end=run.end, state=state)
    again = again._replace(first_step=run.first_step, tally=Tally(), is_sensitive=True)
    keeps_all = request.is_dense or bool(run.events)
    recorder = Recorder(again, _degree(request.method), found.times, keeps_all, False)
    reached, last = start, state.copy()
    may_jump = has_switches(lambda t: rate(t, state.copy()))
    for step in _steps(again, request.method):
        if may_jump:
            _look_for_jumps(step, last, rate)
            last = step.state.copy()
        if recorder.wants(step):
            recorder.add(step, step.piece())
        recorder.pass_to(reached := step.end)
    path = recorder.path()
    cause = "the derivative of this solution changes too fast for any step to follow"
    path = path._replace(pieces=slopes_if(reached == run.end, path.pieces, cause))

    def moved(y: Array, fixed: Any, t: Any) -> Array:
        return _zero_step(rate, y, fixed, t - fixed - delay)

    if request.times is None:
        times = found.times.copy()
        times[0], times[-1] = problem.start, problem.end if found.status == FINISHED else run.end
    else:
        times = request.times[: len(found.times)]
    event_times, event_states = [], []
    for event in run.events:
        own, states = event.times.copy(), path.at(event.times)
        for n, fixed in enumerate(event.times):
            y = states[n].copy()
            own[n] = _time_of(event, rate, moved, y, fixed)
            states[n] = moved(y, fixed, own[n])
            if request.times is None and found.status == STOPPED and fixed == run.end:
                times[-1] = own[n]
        event_times.append(own)
        event_states.append(states)
    states = path.at(found.times)
    if is_varied(times, delay):
        for n, fixed in enumerate(found.times):
            states[n] = moved(states[n].copy(), np.float64(fixed), times[n])
    return (times, states, event_times, event_states), path


def _look_for_jumps(step: Step, first: Array, rate: Any) -> None:
    """A switch at the very start or end, as of a state at rest or an event, is left out."""

    def along(share: Any) -> Array:
        return rate(
            step.start + share * (step.end - step.start), first + share * (step.state - first)
        )

    require_no_moving_jump(along, _INSET, 1 - _INSET)


def _zero_step(rate: Any, y: Array, t: Any, h: Any) -> Array:
    """The state after a step of `h`, which is zero, by a method of the derivatives' order."""
    if derivative_order() > len(_ZERO_STEPS):
        refuse("an integrator's derivatives are only known up to the fourth")
    stage, total = np.zeros_like(y), np.zeros_like(y)
    for share, weight in _ZERO_STEPS[derivative_order() - 1]:
        stage = rate(t + share * h, y + share * h * stage)
        total = total + weight * stage
    return y + h * total


def _time_of(event: Event, rate: Any, moved: Any, y: Array, fixed: Any) -> Any:
    """The time of an event that has been found at `fixed`, in the state `y`."""
    point = stop_gradient(y)
    velocity = call_held(rate, fixed, point.copy(), may_write=True)
    slope = slope_along(lambda h: event.function(fixed + h, point + h * velocity), 0.0, 1.0)
    is_crossing = slope != 0 and np.isfinite(slope)
    divisor = slope if is_crossing else np.float64(1.0)
    time = implicit(fixed, lambda t: event.function(t, moved(y, fixed, t)), lambda x: x / divisor)
    return slopes_if(is_crossing, time, _TANGENT)
