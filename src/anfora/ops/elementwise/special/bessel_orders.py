"""The slopes of the modified Bessel functions in their order. See Note [Jets]."""

from __future__ import annotations

import math
from typing import Any

from anfora.ir import Node
from anfora.ops.elementwise.arithmetic import cast, rint
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.gamma_functions import digamma
from anfora.ops.elementwise.special.jets import Algorithm, Jet, choose, repeated
from anfora.ops.elementwise.transcendental import cos, log, sin

_RESCALING = 1e100
_LAST_ANGLE = 750
"""Beyond this, a hyperbolic cosine overflows."""


def _log_kv(v: Jet, x: Jet) -> Jet:
    """The trapezoidal rule on `exp(-x cosh t) cosh(v t)`, whose error falls exponentially."""
    order = choose(v < 0, -v, v)
    curvature = (order * order + x * x).held.sqrt()
    peak = ((order + curvature) / x).held.log()
    spacing = 0.6 / (curvature + 12).sqrt()
    height = (order * peak - order * order / (curvature + x)).held

    def step(count: Jet, total: Jet) -> tuple[Any, ...]:
        t = count * spacing
        root = (0.5 * t).exp()
        twice_sinh = root - 1 / root
        decay = -0.5 * x * twice_sinh * twice_sinh - height
        term = (decay + order * t).exp() + (decay - order * t).exp()
        return ((t < peak) | term.matters_to(total)) & (t < _LAST_ANGLE), total + term

    (total,) = repeated(step, (-height).exp())
    return (0.5 * spacing * total).log() + height - x


log_kv = Algorithm("log_kv", _log_kv, [(0.0, 0.5), (2.5, 30.0)])


def _log_iv_series(is_far: Jet, v: Jet, x: Jet) -> Jet:
    """The logarithm of the series for `iv` in `x`, or in `1 / x` if it is far. Both start at 1."""

    def step(k: Jet, total: Jet, term: Jet, rescalings: Jet) -> tuple[Any, ...]:
        odd = 2 * k - 1
        far = (odd - 2 * v) * (odd + 2 * v) / (8 * k * x)
        term *= choose(is_far > 0.5, far, x * x / (4 * k * (v + k)))
        is_large = total > _RESCALING
        scale = choose(is_large, v.like(1 / _RESCALING), 1)
        rescalings = choose(is_large, rescalings + 1, rescalings)
        return term.matters_to(total), (total + term) * scale, term * scale, rescalings

    total, _, rescalings = repeated(step, v.like(1), 1, 0)
    return total.log() + rescalings * math.log(_RESCALING)


_iv_series = Algorithm("iv_series", _log_iv_series, [(0.0, 1.5, 2.0), (1.0, 0.5, 50.0)], settings=1)


def iv_slope(v: Node, x: Node, first_kind: Any, second_kind: Any) -> Node:
    """The slope of `iv` in `v`, given `iv` and `kv` as functions of the order, scaled alike."""
    is_negative = v < 0
    order = where(is_negative, -v, v)
    is_far = x > 30 + 0.5 * order * order
    growth = _iv_series(cast(is_far, dtype=x.dtype), order, x, slope_in=1)
    growth += where(is_far, 0, log(0.5 * x) - digamma(order + 1))
    slope = product_or_zero(first_kind(order), growth)
    # A negative order adds `2 / pi * sin(pi * order) * kv(order, x)`.
    whole = rint(order)
    turn, parity = math.pi * (order - whole), 1 - 2 * (whole % 2)
    of_kv = log_kv(where(is_negative, order, math.nan), x, slope_in=0)
    added = 2 * parity * second_kind(order) * (cos(turn) + sin(turn) / math.pi * of_kv)
    return where(is_negative, -(slope + added), slope)
