"""Minima and fits. A minimum is a root of the gradient, but for the variables that bounds hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import in_cpython, makes_array_likes, plain
from anfora.library.core.derivative_intrinsics import gradient_of, stop_gradient
from anfora.library.core.intrinsics import as_array, constant, refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    ADVICE,
    NOT_CONVERGED,
    call_held,
    derivative_order,
    in_scipy,
    jacobian_at,
    scipys,
    slopes_if,
    solving,
    with_slopes_of,
    without_slopes,
)
from anfora.library.scipy.optimize.systems import with_system_slopes
from anfora.library.scipy.results import Revised

_optimize = makes_array_likes("scipy.optimize")
_NEAR_BOUND = 1e-3
"""Some methods stop this short of a bound that holds them, relatively."""


def _minimum(cost: Any, x: Array, bounds: Any, has_converged: Any) -> tuple[Array, Any]:
    """The constant vector `x` and its cost, with the derivatives that they have as a minimum."""
    value = call_held(lambda: cost(x.copy()))
    if not derivative_order():
        return x, value
    gradient = gradient_of(lambda x: cost(x.copy()))
    slopes, hessian = call_held(lambda: gradient(x.copy())), jacobian_at(gradient, x, len(x))
    low, high = [np.broadcast_to(as_array(bound, float), x.shape) for bound in bounds]
    # A bound holds a variable if it is near, and Newton's step on that variable would cross it.
    bound = np.where(slopes > 0, low, high)
    gap = abs(x - stop_gradient(bound))
    is_held = (gap <= _NEAR_BOUND * (1 + abs(x))) & (gap * np.diagonal(hessian) <= abs(slopes))
    places = np.where(is_held, bound, x)

    def residual(x: Array) -> Array:
        return np.where(is_held, x - places, gradient(x))

    jacobian = np.where(is_held[:, None], np.eye(len(x)), hessian)
    moving = with_system_slopes(residual, x, jacobian, has_converged)
    if derivative_order() > 1:
        return moving, cost(moving.copy())
    # To first order the free variables do not change the cost, even if they are not unique.
    is_settled = has_converged or np.all(is_held | (abs(slopes * x) <= 1e-6 * abs(value)))
    least = slopes_if(is_settled, cost(with_slopes_of(places, x)), NOT_CONVERGED, ADVICE)
    return moving, least


def _outcome(found: Any, name: str) -> tuple[Any, Any, bool]:
    """The solution, its cost, and whether it has converged. CPython runs it."""
    return found.x, found[name], bool(found.success)


def _arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def _refuse_callback(options: dict[str, Any]) -> None:
    if options.get("callback") is not None:
        refuse("a solver's callback is not supported within a derivative")


def _limits_of(bounds: Any) -> tuple[Array, Array]:
    """Those of a `Bounds`. CPython runs it."""
    return np.array(bounds.lb, float), np.array(bounds.ub, float)


def _is_real_bounds(bounds: Any) -> bool:
    return isinstance(bounds, scipys("optimize:Bounds"))


def _from_pairs(bounds: Any) -> Any:
    if bounds is None:
        return -np.inf, np.inf
    if _is_real_bounds(bounds):
        return in_cpython(_limits_of, bounds)
    low = np.array([-np.inf if pair[0] is None else float(pair[0]) for pair in bounds])
    return low, np.array([np.inf if pair[1] is None else float(pair[1]) for pair in bounds])


def _number(value: Any) -> Any:
    return as_array(plain(value), float).reshape(())[()]


@_optimize
def minimize(
    fun: Any,
    x0: Array,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    *,
    bounds: Any = None,
    constraints: Any = (),
    **options: Any,
) -> Any:
    _refuse_callback(options)
    name = constant(method, "the method")
    if not isinstance(constraints, (tuple, list)) or len(constraints) or callable(name):
        refuse("the derivative of a minimum is only known under bounds, for SciPy's own methods")
    real = scipys("optimize:minimize")
    found = in_scipy(real, fun, x0, args, name, jac, bounds=bounds, **options)
    x, value, has_converged = in_cpython(_outcome, found, "fun")

    def cost(x: Array) -> Any:
        value = fun(x, *_arguments(args))
        return _number(value[0] if jac is True else value)

    # The other methods warn of bounds, and ignore them.
    heeding = (
        "nelder-mead",
        "powell",
        "l-bfgs-b",
        "tnc",
        "slsqp",
        "cobyla",
        "cobyqa",
        "trust-constr",
    )
    limits = _from_pairs(bounds if name is None or name.lower() in heeding else None)
    x, least = solving(_minimum, cost, x.reshape(np.size(x0)), limits, has_converged)
    return Revised(found, x, x=x, fun=with_slopes_of(least, value))


@_optimize
def minimize_scalar(
    fun: Any, bracket: Any = None, bounds: Any = None, args: Any = (), *more: Any, **options: Any
) -> Any:
    real = scipys("optimize:minimize_scalar")
    found = in_scipy(real, fun, bracket, bounds, args, *more, **options)
    x, value, has_converged = in_cpython(_outcome, found, "fun")
    if np.ndim(x) or np.ndim(value):
        refuse("minimize_scalar is only supported for a function that gives a number")

    def cost(x: Array) -> Any:
        return _number(fun(x[0], *_arguments(args)))

    limits = (-np.inf, np.inf) if bounds is None else (bounds[0], bounds[1])
    moving, least = solving(_minimum, cost, np.array([x], float), limits, has_converged)
    x = with_slopes_of(moving[0], x)
    return Revised(found, x, x=x, fun=with_slopes_of(least, value))


def _squares(residuals: Array, loss: str, scale: Any) -> Any:
    """The cost of `least_squares`."""
    z = (residuals / scale) ** 2
    if loss == "soft_l1":
        z = 2 * (np.sqrt(1 + z) - 1)
    elif loss == "huber":
        z = np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1)) - 1)
    elif loss in ("cauchy", "arctan"):
        z = np.log1p(z) if loss == "cauchy" else np.arctan(z)
    elif loss != "linear":
        refuse("a fit's derivative is only supported for a loss that is given by its name")
    return 0.5 * scale**2 * np.sum(z)


def _fit(residuals: Any, x: Array, has_converged: Any, options: dict[str, Any]) -> Any:
    """The parameters and the cost of a fit, given the options of `least_squares`."""
    _refuse_callback(options)
    loss, scale = constant(options.get("loss", "linear"), "the loss"), options.get("f_scale", 1.0)
    bounds = options.get("bounds", (-np.inf, np.inf))
    limits = in_cpython(_limits_of, bounds) if _is_real_bounds(bounds) else (bounds[0], bounds[1])
    return solving(
        _minimum, lambda x: _squares(residuals(x), loss, scale), x, limits, has_converged
    )


@_optimize
def least_squares(fun: Any, x0: Array, jac: Any = "2-point", **options: Any) -> Any:
    found = in_scipy(scipys("optimize:least_squares"), fun, x0, jac, **options)
    x, value, has_converged = in_cpython(_outcome, found, "cost")

    def residuals(x: Array) -> Array:
        values = fun(x, *options.get("args", ()), **(options.get("kwargs") or {}))
        return as_array(plain(values), float).reshape(-1)

    x, cost = _fit(residuals, x.reshape(np.size(x0)), has_converged, options)
    return Revised(found, x, x=x, cost=with_slopes_of(cost, value), fun=residuals(x.copy()))


@_optimize
def curve_fit(
    f: Any, xdata: Array, ydata: Array, p0: Array = None, sigma: Array = None, **options: Any
) -> tuple[Array, Array]:
    if options.get("full_output") or options.get("nan_policy") == "omit":
        refuse("curve_fit is only supported without full_output, and without omitting NaNs")
    real = scipys("optimize:curve_fit")
    best, covariance = in_scipy(real, f, xdata, ydata, p0, sigma, **options)
    count = constant(in_cpython(_count_of, best), "the number of parameters")
    is_numeric = isinstance(xdata, (tuple, list, np.ndarray))
    points, seen = as_array(xdata, float) if is_numeric else xdata, as_array(plain(ydata), float)

    def residuals(x: Array) -> Array:
        errors = as_array(plain(f(points, *[x[n] for n in tuple(range(len(count)))]))) - seen
        if sigma is None or np.ndim(sigma) < 2:
            return errors if sigma is None else errors / as_array(plain(sigma), float)
        return np.linalg.solve(np.linalg.cholesky(as_array(sigma, float)), errors)

    best, _ = _fit(residuals, best.reshape(len(count)), True, options)
    cause = "the derivative of curve_fit's covariance is not known"
    return best, without_slopes(covariance, best, cause)


def _count_of(parameters: Array) -> tuple[None, ...]:
    """A tuple of the same length, since a tuple's is known when compiling. CPython runs it."""
    return (None,) * len(parameters)
