"""Fits the Lotka-Volterra equations to the Hudson's Bay Company's lynx and hare pelts.

The model is an ordinary RK4 loop. It is fitted twice with SciPy: with Anfora's gradient, and
with CPython and finite differences. The error bars come from the Hessian at the best fit.
"""

import time
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from support import panels, parse_options

import anfora

STEPS_PER_YEAR = 20
NAMES = ("alpha", "beta", "gamma", "delta", "hare(0)", "lynx(0)")


def growth(state, rates):
    hare, lynx = state
    alpha, beta, gamma, delta = rates
    return np.array([alpha * hare - beta * hare * lynx, delta * hare * lynx - gamma * lynx])


def simulate(params, years):
    rates, state, dt = params[:4], params[4:], 1 / STEPS_PER_YEAR
    history = np.empty((years * STEPS_PER_YEAR + 1, 2))
    history[0] = state
    for step in range(1, len(history)):
        k1 = growth(state, rates)
        k2 = growth(state + dt / 2 * k1, rates)
        k3 = growth(state + dt / 2 * k2, rates)
        k4 = growth(state + dt * k3, rates)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        history[step] = state
    return history


def misfit(log_params, pelts):
    """The sum of squares on log counts. Fitting logarithms keeps the parameters positive."""
    yearly = simulate(np.exp(log_params), len(pelts) - 1)[::STEPS_PER_YEAR]
    return np.sum((np.log(yearly) - np.log(pelts)) ** 2)


def load_pelts():
    table = np.loadtxt(Path(__file__).with_name("lynx_hare.csv"), delimiter=",", skiprows=2)
    return table[:, 0], table[:, [2, 1]]


def fit(objective, pelts, has_gradient):
    guess = np.log([0.5, 0.025, 0.8, 0.025, *pelts[0]])
    start = time.perf_counter()
    result = minimize(objective, guess, args=(pelts,), jac=has_gradient, method="L-BFGS-B")
    return np.exp(result.x), result.fun, time.perf_counter() - start


def covariance(params, pelts):
    """Of the parameters' logarithms, with the noise estimated from what the fit leaves."""
    noise = misfit(np.log(params), pelts) / (pelts.size - len(params))
    return 2 * noise * np.linalg.inv(anfora.hessian(misfit)(np.log(params), pelts))


def plot(axes, years, pelts, params, spread):
    """Each curve has a band of two standard errors, from its slopes in the parameters."""
    history = simulate(params, len(years) - 1)
    slopes = anfora.jacobian(simulate)(params, len(years) - 1) * params
    margin = 2 * np.sqrt(np.sum(slopes @ spread * slopes, axis=-1))
    times, low, high = (
        np.linspace(*years[[0, -1]], len(history)),
        history - margin,
        history + margin,
    )
    for column, name in enumerate(["hare", "lynx"]):
        (line,) = axes.plot(times, history[:, column], label=f"{name}, fitted")
        axes.fill_between(times, low[:, column], high[:, column], alpha=0.2)
        axes.plot(years, pelts[:, column], "o", color=line.get_color(), label=f"{name}, traded")
    axes.set(xlabel="year", ylabel="pelts (thousands)", xticks=years[::4])
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)


def main(argv=None):
    options = parse_options(__file__, __doc__, argv)
    years, pelts = load_pelts()
    compiled = anfora.value_and_grad(misfit)
    fits = {
        "Anfora, with compiling": fit(compiled, pelts, has_gradient=True),
        "Anfora, compiled": fit(compiled, pelts, has_gradient=True),
        "CPython, differences": fit(misfit, pelts, has_gradient=False),
    }
    print(f"{'':23}" + "".join(f"{name:>9}" for name in (*NAMES, "squares", "seconds")))
    for label, (params, squares, seconds) in fits.items():
        print(f"{label:23}" + "".join(f"{x:9.4f}" for x in (*params, squares, seconds)))
    params, squares, _ = fits["Anfora, compiled"]
    spread = covariance(params, pelts)
    errors = params * np.sqrt(np.diag(spread))
    print(f"{'standard error':23}" + "".join(f"{x:9.4f}" for x in errors))
    with panels(options.plot) as axes:
        plot(axes, years, pelts, params, spread)
    return params, squares, errors


if __name__ == "__main__":
    main()
