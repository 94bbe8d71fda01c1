"""The oracle for derivatives at special points: differences of functions in 200 digits."""

import mpmath as mp
import numpy as np

DIGITS = 200
numbers = np.frompyfunc(mp.mpmathify, 1, 1)


def three_derivatives(function):
    """Of a real function of one number, at zero. It is not evaluated there, so it may be 0 / 0."""
    with mp.workdps(DIGITS):
        h = mp.mpf(10) ** -45
        a, b, c, d = (mp.re(function(k * h)) for k in (-2, -1, 1, 2))
        slopes = (c - b) / (2 * h), (a - b - c + d) / (3 * h**2), (d - a + 2 * (b - c)) / (2 * h**3)
        return [float(slope) for slope in slopes]


def matrix(a):
    return mp.matrix(a.tolist())


def array(a):
    return np.array(a.tolist(), dtype=object)


def det(a):
    return mp.det(matrix(a))


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def exprel(x, derivative):
    return mp.hyp1f1(derivative + 1, derivative + 2, x) / (derivative + 1)


def _complex_det(pairs):
    z = det(pairs[..., 0] + 1j * pairs[..., 1])
    return np.array([z.real, z.imag])


def _gammainc(a, x):
    """For a whole `a`, at which it goes on smoothly below zero."""
    return x ** int(a) * mp.hyp1f1(a, a + 1, -x) / mp.gamma(a + 1)


def _betainc(a, b, x):
    """For whole shapes, at which it is a polynomial."""
    return x ** int(a) * mp.hyp2f1(a, 1 - b, a + 1, x) / (a * mp.beta(a, b))


OPS = {
    "arccosh": mp.acosh,
    "arcsinh": mp.asinh,
    "arctan2": mp.atan2,
    "beta": mp.beta,
    "betainc": _betainc,
    "binom": mp.binomial,
    "complex_det": _complex_det,
    "det": lambda a, factors, order: det(a),
    "divide": lambda x, y: x / y,
    "ellipd": lambda m: mp.elliprd(0, 1 - m, 1) / 3,
    "ellipe": mp.ellipe,
    "ellipk": mp.ellipk,
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "expm1": mp.expm1,
    "exprel": exprel,
    "gammainc": _gammainc,
    "i1": lambda x: mp.besseli(1, x),
    "iv": mp.besseli,
    "j1": mp.j1,
    "jv": mp.besselj,
    "log1p": mp.log1p,
    "log_expit": lambda x: mp.log(logistic(x)),
    "log_ndtr": lambda x: mp.log(mp.ncdf(x)),
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "logistic": logistic,
    "logit": lambda x: mp.log(x / (1 - x)),
    "multiply": lambda x, y: x * y,
    "power": mp.power,
    "power_slope": lambda x, y: y * x ** (y - 1),
    "reduce_prod": lambda x, axes: np.prod(x, axes),
    "rel_entr": lambda x, y: x * mp.log(x / y),
    "rgamma": mp.rgamma,
    "tanh": mp.tanh,
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "xlogy": lambda x, y: x * mp.log(y),
}
"""By the name of the op."""
