"""Fits a stiff model of a drug that binds its target to noisy concentrations, with error bars.

The model calls SciPy's `solve_ivp`, as it would without Anfora. SciPy's `least_squares` gets the
Jacobian of the residuals from Anfora, and the error bars come from the same Jacobian. The data is
simulated, so the true values are known.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares
from support import panels, parse_options

import anfora

TRUTH = {"elimination": 0.15, "binding": 90.0, "release": 0.9, "uptake": 0.3, "volume": 3.0}
DOSES, NOISE = (3.0, 15.0, 60.0), 0.08
DAYS = np.array([0.05, 0.25, 0.5, 1, 2, 4, 7, 10, 14, 21, 28])


def kinetics(t, y, elimination, binding, release, uptake):
    drug, target, bound = y
    flow = binding * drug * target - release * bound
    return [-elimination * drug - flow, 0.6 - 0.25 * target - flow, flow - uptake * bound]


def log_free_drug(logs, dose, days):
    *rates, volume = np.exp(logs)
    start, options = [dose / volume, 2.4, 0.0], {"rtol": 1e-7, "atol": 1e-12}
    found = solve_ivp(kinetics, (0, days[-1]), start, "BDF", days, args=rates, **options)
    return np.log(found.y[0])


def curves(logs, days):
    return np.array([log_free_drug(logs, dose, days) for dose in np.array(DOSES)])


def fit(model, slopes, seen):
    """The logarithms of the parameters, and their covariance."""
    guess = np.log([0.1, 30.0, 0.5, 0.5, 2.0])
    found = least_squares(
        lambda logs: (model(logs, DAYS) - seen).ravel() / NOISE,
        guess,
        lambda logs: slopes(logs, DAYS).reshape(-1, len(guess)) / NOISE,
    )
    return found.x, np.linalg.inv(found.jac.T @ found.jac)


def main(argv=None):
    options = parse_options(__file__, __doc__, argv)
    truth, rng = np.array(list(TRUTH.values())), np.random.default_rng(0)
    model, slopes = anfora.jit(curves), anfora.jacobian(curves)
    seen = rng.normal(curves(np.log(truth), DAYS), NOISE)
    logs, covariance = fit(model, slopes, seen)
    errors = np.sqrt(np.diag(covariance))
    print(f"{'':12}{'true':>8}{'fitted':>8}{'error':>8}")
    for name, fitted, error in zip(TRUTH, np.exp(logs), errors, strict=True):
        print(f"{name:12}{TRUTH[name]:8.3g}{fitted:8.3g}{error:8.0%}")

    days = np.geomspace(DAYS[0], DAYS[-1], 200)
    jacobian = slopes(logs, days)
    margins = 2 * np.sqrt(np.sum(jacobian @ covariance * jacobian, axis=-1))
    with panels(options.plot) as axes:
        for dose, curve, margin, data in zip(DOSES, model(logs, days), margins, seen, strict=True):
            (line,) = axes.plot(days, np.exp(curve), label=f"dose {dose:g}")
            axes.fill_between(days, np.exp(curve - margin), np.exp(curve + margin), alpha=0.25)
            axes.plot(DAYS, np.exp(data), "o", color=line.get_color())
        axes.set(xlabel="day", ylabel="free drug, with two standard errors", yscale="log")
        axes.legend(frameon=False)
    return logs - np.log(truth), errors


if __name__ == "__main__":
    main()
