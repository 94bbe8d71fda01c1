"""The ufuncs of `scipy.special`, which are looked up only when a call of one is compiled."""

from __future__ import annotations

from typing import Any

from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys


def _ufunc(name: str) -> Any:
    path = f"special:{name}"

    def call(*operands: Array) -> Array:
        return scipys(path)(*operands)

    return call


erf, erfc, erfcx, erfinv = map(_ufunc, ("erf", "erfc", "erfcx", "erfinv"))
ndtr, log_ndtr, ndtri, ndtri_exp = map(_ufunc, ("ndtr", "log_ndtr", "ndtri", "ndtri_exp"))
owens_t, stdtr, stdtrit = map(_ufunc, ("owens_t", "stdtr", "stdtrit"))
gamma, gammaln, psi, betaln = map(_ufunc, ("gamma", "gammaln", "psi", "betaln"))
gammainc, gammaincc = map(_ufunc, ("gammainc", "gammaincc"))
gammaincinv, gammainccinv = map(_ufunc, ("gammaincinv", "gammainccinv"))
betainc, betaincc = map(_ufunc, ("betainc", "betaincc"))
betaincinv, betainccinv = map(_ufunc, ("betaincinv", "betainccinv"))
expit, log_expit, logit = map(_ufunc, ("expit", "log_expit", "logit"))
xlogy, xlog1py, entr, rel_entr = map(_ufunc, ("xlogy", "xlog1py", "entr", "rel_entr"))
exprel, exp1, boxcox = map(_ufunc, ("exprel", "exp1", "boxcox"))
i0, i1, i0e, i1e = map(_ufunc, ("i0", "i1", "i0e", "i1e"))
