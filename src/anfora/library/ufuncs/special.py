"""The ufuncs of `scipy.special`, as functions from nodes of one dtype to a node."""

from __future__ import annotations

import math
from collections.abc import Callable

from anfora.ir import OPS, Node
from anfora.ops.elementwise import special
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.relative_exponential import exprel
from anfora.ops.elementwise.transcendental import log, log1p, logistic

_OPS_OF_THE_SAME_NAME = (
    *("erf", "erfc", "erfcx", "erfinv", "erfcinv", "log_ndtr", "ndtri", "logit", "log_expit"),
    *("rgamma", "gammasgn", "gammainc", "gammaincc", "beta", "betaln", "betainc", "binom"),
    *("j0", "j1", "y0", "y1", "i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e"),
    *("jv", "iv", "ive", "yv", "kv", "exp1", "expi", "hyp1f1", "hyp2f1", "ellipk", "ellipe"),
    *("xlogy", "xlog1py", "rel_entr", "cbrt", "exp2", "expm1"),
)


def _gammaln(x: Node) -> Node:
    return where(equal(x, -math.inf), x, special.gammaln(x))


SPECIAL: dict[str, Callable[..., Node]] = {
    **{name: OPS[name] for name in _OPS_OF_THE_SAME_NAME},
    "entr": lambda x: where(x < 0, -math.inf, product_or_zero(x, -log(x))),
    "expit": logistic,
    "exprel": lambda x: exprel(x, derivative=0),
    "gamma": special.gamma,
    "gammaln": _gammaln,
    "log1p": log1p,
    "loggamma": lambda x: where(x < 0, math.nan, special.gammaln(x)),
    "ndtr": lambda x: 0.5 * special.erfc(x * -math.sqrt(0.5)),
    "psi": special.digamma,
}
"""The ufuncs by name, so that only SciPy's users pay for importing it."""
