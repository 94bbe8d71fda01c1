"""The logarithmic terms of likelihoods, as `scipy.special` defines them."""

from __future__ import annotations

import math

from anfora.llvm.code import Value
from anfora.llvm.vector_math.exponentials import exp
from anfora.llvm.vector_math.floats import copysign, fabs, format_of, multiply_add, select
from anfora.llvm.vector_math.logarithms import log, log1p


def _product_or_zero(x: Value, logarithm: Value, y: Value) -> Value:
    return select(x.equals(0.0) & y.equals(y), 0.0, x * logarithm)


def xlogy(x: Value, y: Value) -> Value:
    return _product_or_zero(x, log(y), y)


def xlog1py(x: Value, y: Value) -> Value:
    return _product_or_zero(x, log1p(y), y)


def log_expit(x: Value) -> Value:
    return select(x < 0.0, x, -0.0) - log1p(exp(-fabs(x)))


def logit(x: Value) -> Value:
    """Works from the nearer of 0 and 1, so nothing cancels at a half. NaN if the odds overflow."""
    nearer, excess = select(x < 0.5, x, 1.0 - x), multiply_add(x, 2.0, -1.0)
    size = log1p(fabs(excess) / nearer)
    return select(nearer >= format_of(x).tiny, copysign(size, excess), math.nan)
