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
    """Unlike mpmath's, it goes on below zero."""
    return x**a * mp.hyp1f1(a, a + 1, -x) / mp.gamma(a + 1)


def _betainc(a, b, x):
    """Unlike mpmath's, it goes on beyond zero and one."""
    if x > 0.5:
        return 1 - _betainc(b, a, 1 - x)
    return x**a * mp.hyp2f1(a, 1 - b, a + 1, x) / (a * mp.beta(a, b))


def stdtr(df, t):
    if t * t > df:
        tail = _betainc(df / 2, mp.mpf(0.5), df / (df + t * t)) / 2
        return tail if t < 0 else 1 - tail
    return 0.5 + t * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -t * t / df) / mp.sqrt(df) / mp.beta(
        df / 2, 0.5
    )


def _boxcox(x, k):
    return mp.log(x) * exprel(k * mp.log(x), 0)


def _inv_boxcox(y, k):
    return mp.exp(y * mp.hyp2f1(1, 1, 2, -k * y))


def _struve(v, x, sign):
    """For a whole order, at which it goes on smoothly below zero."""
    series = mp.hyp1f2(1, 1.5, v + 1.5, sign * x * x / 4)
    return (x / 2) ** int(v + 1) * series * mp.rgamma(1.5) * mp.rgamma(v + 1.5)


OPS = {
    "arccosh": mp.acosh,
    "arcsinh": mp.asinh,
    "arctan2": mp.atan2,
    "beta": mp.beta,
    "betainc": _betainc,
    "binom": mp.binomial,
    "boxcox": _boxcox,
    "boxcox1p": lambda x, k: _boxcox(1 + x, k),
    "complex_det": _complex_det,
    "dawsn": lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x),
    "det": lambda a, factors, order: det(a),
    "divide": lambda x, y: x / y,
    "ellipd": lambda m: mp.elliprd(0, 1 - m, 1) / 3,
    "ellipe": mp.ellipe,
    "ellipeinc": mp.ellipe,
    "ellipk": mp.ellipk,
    "ellipkinc": mp.ellipf,
    "ellipkm1": lambda p: mp.ellipk(1 - p),
    "elliprd": mp.elliprd,
    "elliprf": mp.elliprf,
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "expm1": mp.expm1,
    "exprel": exprel,
    "gammainc": _gammainc,
    "i1": lambda x: mp.besseli(1, x),
    "inv_boxcox": _inv_boxcox,
    "inv_boxcox1p": lambda y, k: _inv_boxcox(y, k) - 1,
    "iv": mp.besseli,
    "j1": mp.j1,
    "jv": mp.besselj,
    "kv": mp.besselk,
    "log1p": mp.log1p,
    "log_expit": lambda x: mp.log(logistic(x)),
    "log_ndtr": lambda x: mp.log(mp.ncdf(x)),
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "logistic": logistic,
    "logit": lambda x: mp.log(x / (1 - x)),
    "modstruve": lambda v, x: _struve(v, x, 1),
    "multiply": lambda x, y: x * y,
    "poch": mp.rf,
    "power": mp.power,
    "power_slope": lambda x, y: y * x ** (y - 1),
    "powm1": mp.powm1,
    "reduce_prod": lambda x, axes: np.prod(x, axes),
    "rel_entr": lambda x, y: x * mp.log(x / y),
    "rgamma": mp.rgamma,
    "riemann_zeta": mp.zeta,
    "spence": lambda x: mp.polylog(2, 1 - x),
    "stdtr": stdtr,
    "struve": lambda v, x: _struve(v, x, -1),
    "tanh": mp.tanh,
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "xlogy": lambda x, y: x * mp.log(y),
}
"""By the name of the op."""
