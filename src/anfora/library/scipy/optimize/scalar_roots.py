"""Roots of a function of one variable."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from anfora.library.core.array_likes import in_cpython, makes_array_likes
from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_index, constant, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    ADVICE,
    NOT_CONVERGED,
    call_held,
    derivative_order,
    implicit,
    in_scipy,
    scipys,
    slope_along,
    slopes_if,
    solving,
)
from anfora.library.scipy.optimize.brackets import Search, brent, halving
from anfora.library.scipy.results import Revised, RootResults

_optimize = implements_in("scipy.optimize")
_XTOL, _RTOL, _MOST_STEPS = 2e-12, 4 * float(np.finfo(float).eps), 100
_BRACKETING = "brentq", "brenth", "bisect"
_NO_ROOT = "the function jumps or is flat at the point that was found, which so has no derivative"


def with_root_slopes(function: Any, root: Array, tolerance: Any, has_converged: Any) -> Array:
    """The root of a function that works on each element, with its derivatives."""
    if not derivative_order():
        return root
    slope = slope_along(function, root, root * 0 + 1)
    reach = abs(slope) * (8 * tolerance + 1e-6 * abs(root))
    is_root = (slope != 0) & (abs(call_held(lambda: function(root + 0))) <= reach)
    divisor = np.where(is_root, slope, 1.0)[()]
    moving = slopes_if(is_root, implicit(root, function, lambda x: x / divisor), _NO_ROOT)
    return slopes_if(has_converged, moving, NOT_CONVERGED, ADVICE)


def _arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def _report(found: Search, method: str) -> RootResults:
    return RootResults(
        root=found.root,
        iterations=found.iterations,
        function_calls=found.calls,
        converged=found.has_converged,
        flag="converged" if found.has_converged else "convergence error",
        method=method,
    )


def _in_bracket(method: str, f: Any, bracket: Any, limits: Any, raises_at_nan: bool) -> Search:
    xtol, rtol, most = stop_gradient(limits)
    require(xtol > 0, ValueError, "xtol too small ({:g} <= 0)", xtol)
    require(rtol >= _RTOL, ValueError, "rtol too small ({:g} < {:g})", rtol, _RTOL)
    require(as_index(most) >= 0, ValueError, "maxiter must be >= 0")

    def function(x: Any) -> Any:
        return np.float64(float(f(float(x))))

    def held(x: Any) -> Any:
        value = call_held(function, x)
        if raises_at_nan:
            message = "The function value at x={} is NaN; solver cannot continue."
            require(value == value, ValueError, message, x)
        else:
            require_supported(value == value, "the function's value is NaN")
        return value

    a, b = stop_gradient((np.float64(float(bracket[0])), np.float64(float(bracket[1]))))
    at_a, at_b = held(a), held(b)
    has_root = at_a == 0 or at_b == 0 or (at_a < 0) != (at_b < 0)
    require(has_root, ValueError, "f(a) and f(b) must have different signs")
    if method == "bisect":
        found = halving(held, a, b, at_a, at_b, xtol, rtol, most)
    else:
        found = brent(held, a, b, at_a, at_b, xtol, rtol, most, method == "brenth")
    tolerance = xtol + rtol * abs(found.root)
    root = with_root_slopes(function, found.root, tolerance, found.has_converged)
    return found._replace(root=float(root))


def _define_bracketing(method: str) -> None:
    @implements_in("scipy.optimize", method)
    def search(
        f: Any,
        a: float,
        b: float,
        args: Any = (),
        xtol: float = _XTOL,
        rtol: float = _RTOL,
        maxiter: int = _MOST_STEPS,
        full_output: bool = False,
        disp: bool = True,
    ) -> Any:
        extra, limits = _arguments(args), (xtol, rtol, maxiter)
        found = solving(_in_bracket, method, lambda x: f(x, *extra), (a, b), limits, True)
        message = "Failed to converge after {} iterations."
        require(found.has_converged or not disp, RuntimeError, message, found.iterations)
        if constant(full_output, "full_output"):
            return found.root, _report(found, method)
        return found.root


for _method in _BRACKETING:
    _define_bracketing(_method)


def _newton(function: Any, slope: Any, bend: Any, x: Any, is_close: Any, most: int) -> Any:
    """Newton's method, or with `bend` Halley's. Gives a `Search`, and whether it has stalled."""
    each = 2 if bend is None else 3
    for done in range(most):
        if (value := function(x)) == 0:
            return Search(x, done, each * done + 1, True), False
        if (steepness := slope(x)) == 0:
            return Search(x, done + 1, each * done + 2, False), True
        step = value / steepness
        # Far from the root, Halley's factor could turn the step round.
        if bend is not None and abs(share := step * bend(x) / steepness / 2) < 1:
            step /= 1 - share
        x, before = x - step, x
        if is_close(x, before):
            return Search(x, done + 1, each * (done + 1), True), False
    return Search(x, most, each * most, False), False


def _secant(function: Any, x: Any, other: Any, is_close: Any, most: int) -> Any:
    old, new = (x, function(x)), (other, function(other))
    if abs(new[1]) < abs(old[1]):
        old, new = new, old
    for done in range(most):
        if new[1] == old[1]:
            return Search((old[0] + new[0]) / 2, done + 1, done + 2, False), bool(old[0] != new[0])
        near, far = (old, new) if abs(new[1]) > abs(old[1]) else (new, old)
        x = (near[0] - near[1] / far[1] * far[0]) / (1 - near[1] / far[1])
        if is_close(x, new[0]):
            return Search(x, done + 1, done + 2, True), False
        old, new = new, (x, function(x))
    return Search(x, most, most + 2, False), False


def _from_start(functions: Any, x0: Any, x1: Any, limits: Any) -> Any:
    tol, rtol, most = stop_gradient(limits)
    start = stop_gradient(np.float64(x0))

    def held(function: Any) -> Any:
        return function and (lambda x: call_held(function, x))

    def is_close(x: Any, before: Any) -> Any:
        return x == before or (abs(x - before) <= tol + rtol * abs(before) and np.isfinite(before))

    function, slope, bend = [held(x) for x in functions]
    if slope is not None:
        found, has_stalled = _newton(function, slope, bend, start, is_close, most)
    else:
        require(x1 is None or x1 != x0, ValueError, "x1 and x0 must be different")
        other = start * (1 + 1e-4)
        other = other + (1e-4 if other >= 0 else -1e-4) if x1 is None else np.float64(x1)
        found, has_stalled = _secant(function, start, stop_gradient(other), is_close, most)
    tolerance = tol + rtol * abs(found.root)
    root = with_root_slopes(functions[0], found.root, tolerance, found.has_converged)
    return found._replace(root=root), has_stalled


@_optimize
def newton(
    func: Any,
    x0: Array,
    fprime: Any = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Any = None,
    x1: float | None = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    is_full = constant(full_output, "full_output")
    if np.iscomplexobj(x0) or np.result_type(x0, 1.0) != np.float64:
        refuse("newton is only supported for real numbers of double precision")
    if np.ndim(x0):
        if is_full or not derivative_order():
            refuse("newton for an array runs in CPython")
        given = func, x0, fprime, args, tol, maxiter, fprime2, x1, rtol, False, disp
        roots = in_scipy(scipys("optimize:newton"), *given).reshape(np.shape(x0))
        return with_root_slopes(lambda x: func(x, *args), roots, tol, True)
    require(tol > 0, ValueError, "tol too small ({:g} <= 0)", tol)
    require(as_index(maxiter) >= 1, ValueError, "maxiter must be greater than 0")

    def of_number(function: Any) -> Any:
        def value(x: Any) -> Any:
            result = function(x, *args)
            if np.ndim(result) or np.iscomplexobj(result):
                refuse("newton is only supported for a function that gives a real number")
            return np.float64(result)

        return None if function is None else value

    functions = of_number(func), of_number(fprime), of_number(fprime2)
    found, has_stalled = solving(_from_start, functions, x0, x1, (tol, rtol, maxiter))
    has_failed = has_stalled or (not found.has_converged and found.iterations == maxiter)
    message = "Failed to converge after {} iterations, value is {}."
    require(not (has_failed and disp), RuntimeError, message, found.iterations, found.root)
    if not disp and has_stalled:
        warnings.warn("The slope was zero.", RuntimeWarning, stacklevel=2)
    method = "secant" if fprime is None else "newton"
    if fprime is not None and fprime2 is not None and found.calls > 2:
        method = "halley"
    return (found.root, _report(found, method)) if is_full else found.root


@_optimize
def root_scalar(
    f: Any,
    args: Any = (),
    method: str | None = None,
    bracket: Array = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: float | None = None,
    x1: float | None = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    options: Any = None,
) -> Any:
    extra, name = _arguments(args), constant(method, "the method") or "brentq"
    gives_slopes = fprime is True or fprime2 is True

    def function(x: Any) -> Any:
        return f(x, *extra)[0] if gives_slopes else f(x, *extra)

    if bracket is not None and name in _BRACKETING and options is None:
        pairs = (xtol, _XTOL), (rtol, _RTOL), (maxiter, _MOST_STEPS)
        limits = tuple([usual if x is None else x for x, usual in pairs])
        return _report(solving(_in_bracket, name, function, bracket, limits, False), name)
    if not derivative_order():
        refuse("this method of root_scalar runs in CPython")
    given = f, args, method, bracket, fprime, fprime2, x0, x1, xtol, rtol, maxiter, options
    found = in_scipy(scipys("optimize:root_scalar"), *given)
    root, has_converged = in_cpython(_root_of, found)
    root = with_root_slopes(function, root, 1e-6 + (xtol or 0.0), has_converged)
    return Revised(found, root, root=root)


def _root_of(found: Any) -> tuple[Any, bool]:
    """CPython runs it."""
    return found.root, bool(found.converged)


def _define_in_scipy(method: str) -> None:
    @makes_array_likes("scipy.optimize", method)
    def search(f: Any, a: float, b: float, args: Any = (), **options: Any) -> Any:
        if "full_output" in options or "disp" in options:
            refuse(f"{method} is only supported without full_output and disp")
        root = in_scipy(scipys(f"optimize:{method}"), f, a, b, args, **options)
        tolerance = options.get("xtol", _XTOL) + options.get("rtol", _RTOL) * abs(root)
        return with_root_slopes(lambda x: f(x, *_arguments(args)), root, tolerance, True)


for _method in "ridder", "toms748":
    _define_in_scipy(_method)
