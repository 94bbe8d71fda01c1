"""The ufuncs of `scipy.special`, as functions from nodes to a node or a tuple of them.

They are held by name, so that only SciPy's users pay for importing it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from anfora.ir import OPS, Node, Op
from anfora.ir.types import part_dtype
from anfora.library.core import releases
from anfora.ops.elementwise.arithmetic import cast, trunc
from anfora.ops.elementwise.complex_numbers import make_complex, parts_of_complex
from anfora.ops.elementwise.complex_pairs import Complex
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.relative_exponential import exprel
from anfora.ops.elementwise.special import (
    bessel,
    distributions,
    elliptic,
    error_functions,
    faddeeva,
    gamma_functions,
    hypergeometric,
    logarithms,
    polynomials,
)
from anfora.ops.elementwise.special.routines import ComplexFunction
from anfora.ops.elementwise.transcendental import log, log1p, logistic

_OPS_OF_THE_SAME_NAME = (
    *("erf", "erfc", "erfcx", "erfi", "erfinv", "erfcinv", "dawsn", "owens_t"),
    *("log_ndtr", "ndtri", "ndtri_exp", "logit", "log_expit", "xlogy", "xlog1py", "rel_entr"),
    *("boxcox", "boxcox1p", "inv_boxcox", "inv_boxcox1p", "powm1", "cbrt", "exp2", "expm1"),
    *("rgamma", "gammasgn", "beta", "betaln", "binom", "poch", "spence", "wrightomega"),
    *("gammainc", "gammaincc", "gammaincinv", "gammainccinv", "stdtr", "stdtrit"),
    *("betainc", "betaincc", "betaincinv", "betainccinv"),
    *("j0", "j1", "y0", "y1", "i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e"),
    *("jv", "jve", "yv", "yve", "iv", "ive", "kv", "kve", "struve", "modstruve"),
    *("exp1", "expi", "hyp0f1", "hyp1f1", "hyp2f1", "lpmv"),
    *("ellipk", "ellipkm1", "ellipe", "ellipkinc", "ellipeinc"),
    *("elliprc", "elliprd", "elliprf", "elliprg", "elliprj"),
)


def _gamma(x: Node) -> Node:
    value = gamma_functions.gamma(x)
    if releases.gamma_is_nan_at_poles():
        return value
    at_pole = where(equal(x, -math.inf), x, math.inf)
    return where((x <= 0) & equal(x, trunc(x)), at_pole, value)


def _gammaln(x: Node) -> Node:
    return where(equal(x, -math.inf), x, gamma_functions.gammaln(x))


def _huber(delta: Node, r: Node) -> Node:
    size = where(r < 0, -r, r)  # `abs` would put a kink at zero, where this is smooth.
    loss = where(size <= delta, 0.5 * r * r, delta * (size - 0.5 * delta))
    return where(delta < 0, math.inf, loss)


def _of_order(whole: Op, real: Op | None = None) -> Callable[..., Node]:
    """For a ufunc whose first input may be an integer. With no `real` op, a float is truncated."""

    def lower(n: Node, *others: Node) -> Node:
        if n.dtype.kind != "f":
            return whole(cast(n, dtype=others[0].dtype), *others)
        return real(n, *others) if real else where(equal(n, n), whole(trunc(n), *others), n)

    return lower


SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: OPS[name] for name in _OPS_OF_THE_SAME_NAME},
    **{name: _of_order(OPS[name]) for name in ("yn", "kn", "expn")},
    **{name: _of_order(op) for name, op in bessel.SPHERICAL.items()},
    **{
        name: _of_order(op, polynomials.OF_REAL_DEGREE.get(name))
        for name, op in polynomials.OF_WHOLE_DEGREE.items()
    },
    **distributions.DISTRIBUTIONS,
    "airy": bessel.airy,
    "ellipj": elliptic.ellipj,
    "entr": lambda x: where(x < 0, -math.inf, product_or_zero(x, -log(x))),
    "expit": logistic,
    "exprel": lambda x: exprel(x, derivative=0),
    "fresnel": error_functions.fresnel,
    "gamma": _gamma,
    "gammaln": _gammaln,
    "huber": _huber,
    "kl_div": logarithms.kl_div,
    "log1p": log1p,
    "loggamma": lambda x: where(x < 0, math.nan, gamma_functions.gammaln(x)),
    "ndtr": lambda x: 0.5 * error_functions.erfc(x * -math.sqrt(0.5)),
    "psi": gamma_functions.digamma,
    "shichi": hypergeometric.shichi,
    "sici": hypergeometric.sici,
    "voigt_profile": faddeeva.voigt_profile,
    "_riemann_zeta": gamma_functions.riemann_zeta,
    "_zeta": gamma_functions.zeta,
}
"""For real inputs."""


def _on_nodes(function: ComplexFunction) -> Callable[..., Any]:
    def lower(*operands: Node) -> Any:
        *parameters, z = operands
        parameters = [cast(x, dtype=part_dtype(z.dtype)) for x in parameters]
        result = function(*parameters, Complex(*parts_of_complex(z)))
        if isinstance(result, Complex):
            return make_complex(*result)
        return tuple(make_complex(*output) for output in result)

    return lower


_COMPLEX_FUNCTIONS = {
    **bessel.ON_COMPLEX,
    "airy": bessel.complex_airy,
    "dawsn": faddeeva.complex_dawsn,
    "erf": error_functions.complex_erf,
    "erfc": error_functions.complex_erfc,
    "erfcx": faddeeva.complex_erfcx,
    "erfi": error_functions.complex_erfi,
    "exp1": hypergeometric.complex_exp1,
    "expi": hypergeometric.complex_expi,
    "fresnel": error_functions.complex_fresnel,
    "gamma": gamma_functions.complex_gamma,
    "hyp0f1": hypergeometric.complex_hyp0f1,
    "hyp1f1": hypergeometric.complex_hyp1f1,
    "hyp2f1": hypergeometric.complex_hyp2f1,
    "loggamma": gamma_functions.complex_loggamma,
    "psi": gamma_functions.complex_digamma,
    "shichi": hypergeometric.complex_shichi,
    "sici": hypergeometric.complex_sici,
    "wofz": faddeeva.wofz,
    "wrightomega": logarithms.complex_wrightomega,
}
SPECIAL_ON_COMPLEX = {name: _on_nodes(function) for name, function in _COMPLEX_FUNCTIONS.items()}
"""For a last input that is complex."""
