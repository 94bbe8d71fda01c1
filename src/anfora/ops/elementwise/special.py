"""Special functions. The few that C's library has come from there, and the rest from SciPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.errors import CompileError
from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT
from anfora.llvm.code import DOUBLE, I64, Value
from anfora.llvm.externals import call_loop, find_ufunc
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import floor, sign
from anfora.ops.elementwise.common import Emit, elementwise, libm, math_routine
from anfora.ops.elementwise.complex_numbers import make_complex
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.transcendental import cos, exp, hypot, log, log1p, logistic, power, sin
from anfora.ops.samples import NEAR_ZERO, points, reals, sample

_POSITIVE, _PROBABILITY = (0.1, 3.0), (0.1, 0.9)
_ERF_SCALE, _ROOT_TWO_PI = 2 / math.sqrt(math.pi), math.sqrt(2 * math.pi)


def _routine(name: str, evaluate: Callable[..., Value]) -> Emit:
    evaluate.__name__ = f"scipy.{name}"  # Names the LLVM function, which a module defines once.
    return math_routine(name, lambda *args: args[0].code.inline(evaluate, *args))


def _scipy_loop(name: str, path: str) -> Emit:
    def evaluate(*args: Value) -> Value:
        code, result = args[0].code, args[0].code.slot(DOUBLE)
        operands = [*map(code.spill, args), result]
        call_loop(code, path, "d" * len(args) + "->d", operands, [1], [0] * len(operands))
        return code.load(DOUBLE, result)

    return _routine(name, evaluate)


def _special(
    name: str,
    *slopes: Callable[..., Node] | None,
    emit: Emit | None = None,
    path: str | None = None,
    flat: tuple[int, ...] = (),
    **facts: Any,
) -> Op:
    """Declares the op for a function of `scipy.special`, which is imported only when needed."""
    path = path or f"scipy.special.{name}"
    return elementwise(
        name,
        lambda *args: find_ufunc(path)(*args),
        Slopes(*slopes, flat=flat) if slopes else ZERO,
        emit or _scipy_loop(name, path),
        arity=len(slopes) or 1,
        cost=COSTLY,
        **{"domain": _POSITIVE, **facts},
    )


class UnknownSlope:
    """Stands for a slope that has no closed form, and refuses when it is asked for."""

    def __init__(self, parameter: str) -> None:
        self._parameter = parameter

    def __call__(self, *nodes: Node) -> Node:
        result = nodes[-1]
        assert isinstance(result, Apply)
        cause = f"the derivative of {result.op.name} in {self._parameter} is not known"
        raise CompileError(cause, result.position)


# Error functions and the normal distribution

_BOTH_SIGNS = (-2.0, 2.0)
_ASYMPTOTIC_TERMS = 15

erf = _special(
    "erf",
    lambda x, y: _ERF_SCALE * exp(-(x * x)),
    emit=libm("erf"),
    flat=(0,),
    domain=_BOTH_SIGNS,
)
erfc = _special(
    "erfc",
    lambda x, y: -_ERF_SCALE * exp(-(x * x)),
    emit=libm("erfc"),
    flat=(0,),
    domain=_BOTH_SIGNS,
)


def _erfcx_slope(x: Node, y: Node) -> Node:
    # For large x the exact formula cancels, and the asymptotic series is accurate to rounding.
    is_large = x > (10 if x.dtype == FLOAT else 4)
    t = 0.5 / where(is_large, x * x, 1)
    series = t
    for odd in range(2 * _ASYMPTOTIC_TERMS - 1, 1, -2):
        series = t * (1 - odd * series)
    return where(is_large, -_ERF_SCALE * series, 2 * x * y - _ERF_SCALE)


erfcx = _special(
    "erfcx", _erfcx_slope, domain=_BOTH_SIGNS, special_samples=points(0, 9.99, 10.01, 99, 1e4)
)
erfinv = _special("erfinv", lambda x, y: exp(y * y) / _ERF_SCALE, domain=_PROBABILITY)
erfcinv = _special("erfcinv", lambda x, y: -exp(y * y) / _ERF_SCALE, domain=_PROBABILITY)
ndtri = _special("ndtri", lambda x, y: _ROOT_TWO_PI * exp(0.5 * y * y), domain=_PROBABILITY)


def _log_ndtr_slope(x: Node, y: Node) -> Node:
    tail = 2 / _ROOT_TWO_PI / erfcx(x * -math.sqrt(0.5))
    return where(x < 0, tail, exp(-0.5 * x * x - y) / _ROOT_TWO_PI)


log_ndtr = _special(
    "log_ndtr",
    _log_ndtr_slope,
    flat=(0,),
    domain=_BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO, -100, 40),
)
logit = _special(
    "logit", lambda x, y: 1 / (x * (1 - x)), domain=_PROBABILITY, special_samples=points(0.5, 1e-9)
)
log_expit = _special(
    "log_expit",
    lambda x, y: logistic(-x),
    flat=(0,),
    domain=_BOTH_SIGNS,
    special_samples=points(0, 800, -800),
)


# Products with logarithms, which are zero where the factor is


def _ratio_or_zero(x: Node, y: Node) -> Node:
    return product_or_zero(x, 1 / y)


xlogy = _special(
    "xlogy",
    lambda x, y, z: log(y),
    lambda x, y, z: _ratio_or_zero(x, y),
    flat=(1,),
    special_samples=points((0, 1), (0, 1e-9)),
)
xlog1py = _special(
    "xlog1py",
    lambda x, y, z: log1p(y),
    lambda x, y, z: _ratio_or_zero(x, 1 + y),
    flat=(1,),
    special_samples=points((0, 0), (1, 0)),
)
rel_entr = _special(
    "rel_entr",
    lambda x, y, z: log(x / y) + 1,
    lambda x, y, z: -_ratio_or_zero(x, y),
    flat=(1,),
    special_samples=points((1, 1), (1e-9, 1e-9)),
)


# The gamma and beta functions

zeta: Op = _special(
    "zeta",
    UnknownSlope("its exponent"),
    lambda s, q, z: -s * zeta(s + 1, q),
    path="scipy.special._ufuncs._zeta",
    domain=(1.5, 4.0),
)
"""The Hurwitz zeta function."""
digamma = _special("digamma", lambda x, y: zeta(2, x), path="scipy.special.psi")
gammaln = _special("gammaln", lambda x, y: digamma(x), emit=libm("lgamma"))
gamma = _special("gamma", lambda x, y: y * digamma(x), emit=libm("tgamma"))
gammasgn = _special("gammasgn", domain=_BOTH_SIGNS)


def _reflected_rgamma_slope(x: Node) -> Node:
    """The slope of `rgamma`, divided by `gamma(1 - x)`. It is finite where `digamma` has poles."""
    turn = math.pi * (x - 2 * floor(0.5 * x))
    return cos(turn) - digamma(1 - x) * sin(turn) / math.pi


rgamma = _special(
    "rgamma",
    lambda x, y: where(x < 0.5, gamma(1 - x) * _reflected_rgamma_slope(x), -y * digamma(x)),
    domain=_BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO, 0.5, -1, -2 + 1e-15),
)

_MOST_PLAIN_POWER = 8


def _split_power(x: Node, exponent: Node) -> tuple[Node, Node]:
    """A factor of `x ** exponent`, and the exponent that is left for a logarithm to carry.

    A logarithm keeps a large power in range, but hides how smooth a small one is at zero.
    """
    plain = stop_gradient(where(x < 0.5, minimum(exponent, _MOST_PLAIN_POWER), 0))
    return power(x, plain), where(equal(x, 0), 0, exponent - plain)


def _gamma_density(a: Node, x: Node, _: Node) -> Node:
    factor, rest = _split_power(x, a - 1)
    return where(equal(x, math.inf), 0, factor * exp(xlogy(rest, x) - x - gammaln(a)))


def _beta_density(a: Node, b: Node, x: Node, _: Node) -> Node:
    (left, rest_left), (right, rest_right) = _split_power(x, a - 1), _split_power(1 - x, b - 1)
    rest = exp(xlogy(rest_left, x) + xlog1py(rest_right, -x) - betaln(a, b))
    return product_or_zero(left * right, rest)


def _beta_slope(a: Node, b: Node, z: Node) -> Node:
    """The slope of `z = beta(a, b)` in `a`, also where its factor `rgamma(a + b)` is zero."""
    through_zero = gamma(a) * gamma(b) * gamma(1 - a - b) * _reflected_rgamma_slope(a + b)
    is_near_zero = (a + b < 0.5) & (abs(through_zero) < math.inf)
    return z * digamma(a) + where(is_near_zero, through_zero, -z * digamma(a + b))


gammainc = _special(
    "gammainc",
    UnknownSlope("its shape"),
    _gamma_density,
    special_samples=points((1, 0), (2, 0), (3, 1e-17), (12, 0), (2, 0.5)),
)
gammaincc = _special("gammaincc", UnknownSlope("its shape"), lambda *args: -_gamma_density(*args))
betaln = _special(
    "betaln",
    lambda a, b, z: digamma(a) - digamma(a + b),
    lambda a, b, z: digamma(b) - digamma(a + b),
)
beta = _special(
    "beta",
    _beta_slope,
    lambda a, b, z: _beta_slope(b, a, z),
    special_samples=points((0.5, -0.5), (0.5, -1.5 + 1e-15), (0.25, 0.25)),
)
betainc = _special(
    "betainc",
    UnknownSlope("its shapes"),
    UnknownSlope("its shapes"),
    _beta_density,
    domain=_PROBABILITY,
    special_samples=points((1, 2, 0), (2, 3, 1e-17), (3, 2, 1), (2, 2, 0.5)),
)


def _binom_slope(n: Node, k: Node, z: Node) -> Node:
    """The part of the slope of `z = binom(n, k)` in `n` that is due to `rgamma(n - k + 1)`.

    It also holds where that factor is zero.
    """
    below = n - k + 1
    through_zero = beta(n + 1, 1 - below) * _reflected_rgamma_slope(below)
    return where(below < 0.5, through_zero, -z * digamma(below))


binom = _special(
    "binom",
    lambda n, k, z: z * digamma(n + 1) + _binom_slope(n, k, z),
    lambda n, k, z: _binom_slope(n, n - k, z) - _binom_slope(n, k, z),
    domain=_PROBABILITY,
    special_samples=points((0, 0), (3, 4), (3, -1), (3 + 1e-15, 5), (200, 202)),
)


# Bessel functions. Those of any order give the slopes that would otherwise divide by x.

_WHOLE_ORDERS_AT_ZERO = points((0, 0), (1, 0), (2, 1e-17), (3, 0))


def _of_any_order(name: str, slope: Callable[..., Node], **facts: Any) -> Op:
    return _special(
        name,
        UnknownSlope("its order"),
        slope,
        samples=lambda: [sample(order, reals(5, low=0.1, high=3.0)) for order in (0.0, 2.0, 1.5)],
        **facts,
    )


jv: Op = _of_any_order(
    "jv", lambda v, x, z: 0.5 * (jv(v - 1, x) - jv(v + 1, x)), special_samples=_WHOLE_ORDERS_AT_ZERO
)
ive: Op = _of_any_order("ive", lambda v, x, z: 0.5 * (ive(v - 1, x) + ive(v + 1, x)) - sign(x) * z)
iv: Op = _of_any_order(
    "iv", lambda v, x, z: 0.5 * (iv(v - 1, x) + iv(v + 1, x)), special_samples=_WHOLE_ORDERS_AT_ZERO
)
yv: Op = _of_any_order("yv", lambda v, x, z: 0.5 * (yv(v - 1, x) - yv(v + 1, x)))
kv: Op = _of_any_order("kv", lambda v, x, z: -0.5 * (kv(v - 1, x) + kv(v + 1, x)))

j0: Op = _special("j0", lambda x, y: -j1(x), domain=_BOTH_SIGNS)
j1: Op = _special(
    "j1",
    lambda x, y: 0.5 * (j0(x) - jv(2, x)),
    domain=_BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO),
)
y0: Op = _special("y0", lambda x, y: -y1(x))
y1: Op = _special("y1", lambda x, y: y0(x) - y / x)
i0: Op = _special("i0", lambda x, y: i1(x), domain=_BOTH_SIGNS)
i1: Op = _special(
    "i1",
    lambda x, y: 0.5 * (i0(x) + iv(2, x)),
    domain=_BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO),
)
i0e: Op = _special("i0e", lambda x, y: i1e(x) - sign(x) * y, domain=_BOTH_SIGNS)
i1e: Op = _special("i1e", lambda x, y: 0.5 * (i0e(x) + ive(2, x)) - sign(x) * y, domain=_BOTH_SIGNS)
k0: Op = _special("k0", lambda x, y: -k1(x))
k1: Op = _special("k1", lambda x, y: -k0(x) - y / x)
k0e: Op = _special("k0e", lambda x, y: y - k1e(x))
k1e: Op = _special("k1e", lambda x, y: y - k0e(x) - y / x)


# Exponential, hypergeometric and elliptic integrals

exp1 = _special("exp1", lambda x, y: -exp(-x) / x)
expi = _special("expi", lambda x, y: exp(x) / x)
hyp1f1: Op = _special(
    "hyp1f1",
    *[UnknownSlope("its parameters")] * 2,
    lambda a, b, x, z: a / b * hyp1f1(a + 1, b + 1, x),
)
hyp2f1: Op = _special(
    "hyp2f1",
    *[UnknownSlope("its parameters")] * 3,
    lambda a, b, c, x, z: a * b / c * hyp2f1(a + 1, b + 1, c + 1, x),
    samples=lambda: [sample(0.5, 1.5, 2.25, reals(5, low=-2.0, high=0.8))],
)


def _ellipd_by_scipy(m: Value) -> Value:
    operands = [*map(m.code.spill, (m.like(0.0), 1.0 - m, m.like(1.0))), m.code.slot(DOUBLE)]
    call_loop(m.code, _CARLSON_D, "ddd->d", operands, [1], [0] * len(operands))
    return m.code.load(DOUBLE, operands[-1]) / 3.0


_CARLSON_D = "scipy.special.elliprd"
ellipd = elementwise(
    "ellipd",
    lambda m: find_ufunc(_CARLSON_D)(m.dtype.type(0), 1 - m, m.dtype.type(1)) / 3,
    Slopes(lambda m, y: 3 * math.pi / 32 * hyp2f1(1.5, 2.5, 3, m)),
    _routine("ellipd", _ellipd_by_scipy),
    cost=COSTLY,
    domain=_PROBABILITY,
    special_samples=points(*NEAR_ZERO),
)
"""Legendre's D, which is (K - E) / m without the cancellation near zero."""
ellipk = _special(
    "ellipk",
    lambda m, y: 0.5 * where(equal(m, 1), 1, y - ellipd(m)) / (1 - m),
    domain=_PROBABILITY,
    special_samples=points(*NEAR_ZERO),
)
ellipe = _special(
    "ellipe", lambda m, y: -0.5 * ellipd(m), domain=_PROBABILITY, special_samples=points(*NEAR_ZERO)
)


# Lambert's W of x + iy on branch k, as one op for each part

_LAMBERT_W, _LAMBERT_TOLERANCE = "scipy.special._ufuncs._lambertw", 1e-8


def _lambertw_slope(x: Node, y: Node, k: Node) -> tuple[Node, Node]:
    """The parts of 1 / (z + exp(W)), which is finite at zero."""
    size, angle = exp(lambertw_real(x, y, k)), lambertw_imag(x, y, k)
    real, imaginary = x + size * cos(angle), y + size * sin(angle)
    length = hypot(real, imaginary)
    return real / length / length, -imaginary / length / length


def _lambertw_part(part: str, *slopes: Callable[..., Node]) -> Op:
    def reference(x: Any, y: Any, k: Any) -> Any:
        z = make_complex.reference(x, y).astype(complex)
        w = find_ufunc(_LAMBERT_W)(z, np.asarray(k, np.long), _LAMBERT_TOLERANCE)
        return getattr(w, part).astype(x.dtype)

    def evaluate(x: Value, y: Value, k: Value) -> Value:
        code = x.code
        z, w = code.slot(f"[2 x {DOUBLE}]"), code.slot(f"[2 x {DOUBLE}]")
        code.store(z, x)
        code.store(z, y, 8)
        options = map(code.spill, (k.to("fptosi", I64), code.constant(DOUBLE, _LAMBERT_TOLERANCE)))
        call_loop(code, _LAMBERT_W, "Dld->D", [z, *options, w], [1], [0] * 4)
        return code.load(DOUBLE, w, 8 * (part == "imag"))

    name = f"lambertw_{part}"
    return elementwise(
        name,
        reference,
        Slopes(*slopes, UnknownSlope("its branch")),
        _routine(name, evaluate),
        cost=COSTLY,
        samples=lambda: [sample(reals(5), reals(5, seed=1), k) for k in (0.0, -1.0)],
    )


lambertw_real = _lambertw_part(
    "real",
    lambda x, y, k, w: _lambertw_slope(x, y, k)[0],
    lambda x, y, k, w: -_lambertw_slope(x, y, k)[1],
)
lambertw_imag = _lambertw_part(
    "imag",
    lambda x, y, k, w: _lambertw_slope(x, y, k)[1],
    lambda x, y, k, w: _lambertw_slope(x, y, k)[0],
)
