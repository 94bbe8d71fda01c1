"""Choose a spline penalty for a Poisson GLM by approximate marginal likelihood."""

import numpy as np


class Family:
    def deviance(self, y, mu):
        return np.sum(self.unit_deviance(y, mu))


class Poisson(Family):
    inverse_link = staticmethod(np.exp)

    def unit_deviance(self, y, mu):
        d = mu - y
        pos = y > 0
        d[pos] += y[pos] * np.log(y[pos] / mu[pos])
        return 2 * d


def bspline(x, knots, i, degree):
    if degree == 0:
        return ((knots[i] <= x) & (x < knots[i + 1])).astype(float)
    rise = (x - knots[i]) / (knots[i + degree] - knots[i])
    fall = (knots[i + degree + 1] - x) / (knots[i + degree + 1] - knots[i + 1])
    return rise * bspline(x, knots, i, degree - 1) + fall * bspline(x, knots, i + 1, degree - 1)


def objective(log_lambda, x, y, size=7):
    family = Poisson()
    knots = (np.arange(size + 4) - 3) / (size - 3)
    B = np.array([bspline(x, knots, i, 3) for i in range(size)]).T
    D = np.diff(np.eye(size), n=2, axis=0)
    S = np.exp(log_lambda) * D.T @ D
    coef = np.linalg.lstsq(B, np.log(y + 0.5), rcond=None)[0]
    for _ in range(30):
        mu = family.inverse_link(B @ coef)
        hessian = (B.T * mu) @ B + S
        previous, coef = coef, coef + np.linalg.solve(hessian, B.T @ (y - mu) - S @ coef)
        if np.allclose(coef, previous, rtol=0, atol=1e-11):
            break
    _, logdet = np.linalg.slogdet(hessian)
    return 0.5 * (family.deviance(y, mu) + coef @ S @ coef + logdet - (size - 2) * log_lambda)


def make_args():
    x = np.linspace(0.01, 0.99, 30)
    return 0.7, x, np.random.default_rng(6).poisson(np.exp(1 + np.sin(6 * x)))
