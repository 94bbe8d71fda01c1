"""Roots and fixed points of systems of equations."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import in_cpython, makes_array_likes, plain
from anfora.library.core.intrinsics import constant, refuse, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    ADVICE,
    NOT_CONVERGED,
    call_held,
    derivative_order,
    implicit,
    in_scipy,
    jacobian_at,
    scipys,
    slopes_if,
    solving,
    with_slopes_of,
    without_slopes,
)
from anfora.library.scipy.constant_systems import factored
from anfora.library.scipy.results import Revised

_optimize = makes_array_likes("scipy.optimize")
_NEAR, _AT = 1e-2, 1e-7
"""A solver's word is taken if Newton's step from its solution is below the first, relatively.

Below the second it is not needed: SciPy's solvers often report a loss of precision there.
"""
_SINGULAR = "the solution is not isolated, or its equations are not smooth, so it has no derivative"


def with_system_slopes(residual: Any, x: Array, jacobian: Array, has_converged: Any) -> Array:
    """The constant vector `x`, with the derivatives that it has as a root of `residual`."""
    system = factored(jacobian)
    step = np.max(abs(system.solve(call_held(lambda: residual(x.copy())))) / (1 + abs(x)))
    is_regular = step <= _NEAR
    if not is_regular:  # Or an unused solution would spread NaN.
        system = factored(np.eye(len(x)))
    moving = slopes_if(is_regular, implicit(x, residual, system.solve), _SINGULAR)
    return slopes_if(has_converged or step <= _AT, moving, NOT_CONVERGED, ADVICE)


def _solution(function: Any, x: Array, has_converged: Any) -> Array:
    """A root of any shape, with its derivatives."""

    def residual(vector: Array) -> Array:
        values = np.array(plain(function(vector.reshape(x.shape).copy())), float).reshape(-1)
        require_supported(len(values) == x.size, "a root needs as many equations as unknowns")
        return values.reshape(vector.shape)

    if np.iscomplexobj(x):
        refuse("a root's derivative is only supported for real numbers")
    vector = np.array(x, float).reshape(-1)
    call_held(lambda: residual(vector))
    if not derivative_order():
        return x
    jacobian = jacobian_at(residual, vector, len(vector))
    moving = with_system_slopes(residual, vector, jacobian, has_converged)
    return with_slopes_of(moving.reshape(x.shape), x)


def _arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


@_optimize
def fsolve(
    func: Any, x0: Array, args: Any = (), fprime: Any = None, full_output: Any = 0, **options: Any
) -> Any:
    real = scipys("optimize:fsolve")
    x, details, status, message = in_scipy(real, func, x0, args, fprime, True, **options)
    is_full = constant(full_output, "full_output")
    if status != 1 and not is_full:
        in_scipy(real, func, x0, args, fprime, **options)  # It says why, in SciPy's words.
    x = solving(
        _solution, lambda x: func(x, *_arguments(args)), x.reshape(np.size(x0)), status == 1
    )
    if not is_full:
        return x
    cause = "the derivative of fsolve's details is not known"
    floats = {
        name: without_slopes(details[name], x, cause) for name in ("fjac", "r", "qtf", "fvec")
    }
    return x, {"nfev": details["nfev"]} | floats, status, message


def _solution_of(found: Any) -> tuple[Array, bool]:
    """CPython runs it."""
    return np.array(found.x), bool(found.success)


@_optimize
def root(
    fun: Any, x0: Array, args: Any = (), method: str = "hybr", jac: Any = None, **options: Any
) -> Any:
    if options.get("callback") is not None:
        refuse("a solver's callback is not supported within a derivative")
    found = in_scipy(scipys("optimize:root"), fun, x0, args, method, jac, **options)
    x, has_converged = in_cpython(_solution_of, found)
    x = x.reshape(np.shape(x0) if x.ndim == np.ndim(x0) else np.size(x0))

    def function(x: Array) -> Array:
        values = fun(x, *_arguments(args))
        return values[0] if jac is True else values

    x = solving(_solution, function, x, has_converged)
    # The residual stays at zero, wherever the root moves.
    return Revised(found, x, x=x, fun=in_cpython(getattr, found, "fun"))


@_optimize
def fixed_point(func: Any, x0: Array, args: Any = (), *more: Any, **options: Any) -> Array:
    x = in_scipy(scipys("optimize:fixed_point"), func, x0, args, *more, **options)
    point = np.asarray(x).reshape(np.shape(x0))
    moving = solving(_solution, lambda x: func(x, *args) - x, point, True)
    return moving if isinstance(x, np.ndarray) else moving[()]
