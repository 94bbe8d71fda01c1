"""Math functions as inline, branch-free code that LLVM can vectorise, for floats and doubles.

Each is within 4 ULP over its whole range (`ellipe` within 5), special values included,
and gives the same bits in a vector as in a scalar. Related functions start with the same
instructions, so that LLVM computes those once for a function and its slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from anfora.llvm.code import Value
from anfora.llvm.vector_math import (
    exponentials,
    likelihoods,
    logarithms,
    powers,
    special,
    trigonometry,
)
from anfora.llvm.vector_math.lanes import fill_gaps


def _by_name(*functions: Callable[..., Value]) -> dict[str, Callable[..., Value]]:
    """The functions by their names in C, or else in `scipy.special`."""
    return {function.__name__.rstrip("_"): function for function in functions}


_COMPLETE = _by_name(
    *(exponentials.exp, exponentials.exp2, exponentials.expm1),
    *(exponentials.sinh, exponentials.cosh, exponentials.tanh),
    *(logarithms.log, logarithms.log2, logarithms.log10, logarithms.log1p),
    *(logarithms.asinh, logarithms.acosh, logarithms.atanh),
    *(trigonometry.asin, trigonometry.acos, trigonometry.atan),
    *(special.erf, special.erfc),
    *(likelihoods.xlogy, likelihoods.xlog1py, likelihoods.log_expit),
)
_WITH_GAPS = _by_name(
    *(trigonometry.sin, trigonometry.cos, trigonometry.tan, trigonometry.atan2),
    *(powers.pow_, powers.hypot, powers.cbrt),
    *(special.lgamma, special.digamma, likelihoods.logit),
    *(special.ellipk, special.ellipe, special.ellipd),
)
"""These give NaN for rare arguments, their *gaps*, and leave those to the scalar routine."""


def call(name: str, routine: Callable[..., Value], *args: Value) -> Value:
    """The function `name` in a vector loop. `routine` writes a pure call of it, on doubles."""
    code = args[0].code
    if name in _COMPLETE:
        return code.inline(_COMPLETE[name], *args)
    known = code.inline(_WITH_GAPS[name], *args) if name in _WITH_GAPS else args[0].like(math.nan)
    return fill_gaps(name, routine, known, *args)
