"""The inline math functions, in both dtypes."""

import itertools
import re

import mpmath
import numpy as np
import pytest
import scipy.special

import anfora
from anfora.native import jit

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])

# A function, its exact values, and the span in which its formulas change.
FUNCTIONS = [
    (np.exp, mpmath.exp, -2, 2),
    (np.exp2, lambda x: 2**x, -2, 2),
    (np.expm1, mpmath.expm1, -2, 2),
    (np.sinh, mpmath.sinh, -2, 2),
    (np.cosh, mpmath.cosh, -2, 2),
    (np.tanh, mpmath.tanh, -2, 2),
    (np.log, mpmath.log, 0.5, 2),
    (np.log2, lambda x: mpmath.log(x, 2), 0.5, 2),
    (np.log10, mpmath.log10, 0.5, 2),
    (np.log1p, mpmath.log1p, -1, 2),
    (np.arcsinh, mpmath.asinh, -2, 2),
    (np.arccosh, mpmath.acosh, 1, 2),
    (np.arctanh, mpmath.atanh, -1, 1),
    (np.sin, mpmath.sin, -7, 7),
    (np.cos, mpmath.cos, -7, 7),
    (np.tan, mpmath.tan, -7, 7),
    (np.arcsin, mpmath.asin, -1, 1),
    (np.arccos, mpmath.acos, -1, 1),
    (np.arctan, mpmath.atan, -4, 4),
    (np.arctan2, mpmath.atan2, -2, 2),
    (np.power, mpmath.power, 0, 3),
    (np.hypot, mpmath.hypot, -2, 2),
    (np.cbrt, lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), -8, 8),
    (scipy.special.erf, mpmath.erf, -6, 6),
    (scipy.special.erfc, mpmath.erfc, -3, 27),
    (scipy.special.gammaln, lambda x: mpmath.loggamma(x).real, 0, 6),
    (scipy.special.digamma, mpmath.digamma, 0, 6),
    (scipy.special.ellipk, mpmath.ellipk, 0, 1),
    (scipy.special.ellipe, mpmath.ellipe, 0, 1),
    (scipy.special.logit, lambda x: mpmath.log(x / (1 - x)), 0, 1),
    (scipy.special.log_expit, lambda x: -mpmath.log1p(mpmath.exp(-x)), -5, 5),
    (scipy.special.xlogy, lambda x, y: x * mpmath.log(y), 0, 3),
    (scipy.special.xlog1py, lambda x, y: x * mpmath.log1p(y), -1, 3),
]


def special_values(dtype):
    limits = np.finfo(dtype)
    edges = [limits.smallest_subnormal, limits.tiny, limits.max]
    logarithms = [np.log(edge) + step for edge in edges for step in (-1, -0.01, 0.01, 0.6, 0.8)]
    sizes = np.array([0, np.inf, np.nan, 0.5, 1, 2, 3, *edges, *logarithms], dtype)
    return np.concatenate([sizes, -sizes])


def sample_operands(function, low, high, dtype):
    """Points in the span, of every magnitude, and where the functions are at their hardest."""
    rng, limits, count = np.random.default_rng(0), np.finfo(dtype), 100
    least, most = limits.minexp - limits.nmant, limits.maxexp

    def operand():
        exponents = [rng.uniform(least, most, count), rng.uniform(-60, 60, count)]
        signed = np.exp2(np.concatenate(exponents)) * rng.choice([-1, 1], 2 * count)
        quarter_turns = np.round(2 ** rng.uniform(0, limits.nmant, count)) * (np.pi / 2)
        near_one = 1 + rng.uniform(-1, 1, count) ** 15
        spans = [rng.uniform(low, high, 3 * count), rng.uniform(least, most, count)]
        return np.concatenate([*spans, signed, quarter_turns, near_one]).astype(dtype)

    operands = [operand() for _ in range(function.nin)]
    if function is np.power:  # Results of every magnitude, from negative bases too.
        x, y = operands
        y[::2] = (rng.uniform(least, most, len(x)) / np.log2(np.abs(x)))[::2]
        y[x < 0] = np.round(y[x < 0])
    specials = zip(*itertools.product(special_values(dtype), repeat=function.nin), strict=True)
    operands = [np.concatenate(pair) for pair in zip(operands, specials, strict=True)]
    return [np.resize(x, len(x) // 32 * 32 + 35) for x in operands]  # Three past the last vector.


def compile_ufunc(function):
    return anfora.jit((lambda x: function(x)) if function.nin == 1 else lambda x, y: function(x, y))


@pytest.fixture
def optimised(monkeypatch):
    """The text of each module that is compiled, after LLVM's passes."""
    texts, optimise = [], jit._optimise

    def record(module, machine, **settings):
        optimise(module, machine, **settings)
        if not re.search(
            r"^define .* @anfora_(free|parallel)\(", text := str(module), re.MULTILINE
        ):
            texts.append(text)

    monkeypatch.setattr(jit, "_optimise", record)
    return texts


def is_vectorised(text):
    return bool(re.search(r"(fmul|fdiv) <\d+ x ", text))


@both_dtypes
@pytest.mark.parametrize(
    ("function", "exact", "low", "high"), FUNCTIONS, ids=[row[0].__name__ for row in FUNCTIONS]
)
def test_whole_range(function, exact, low, high, dtype, optimised):
    compiled, operands = compile_ufunc(function), sample_operands(function, low, high, dtype)
    found, expected = compiled(*operands), function(*operands)
    assert found.dtype == dtype
    assert is_vectorised(optimised[-1])

    is_special = np.isnan(expected) | np.isin(operands, [0, np.inf, -np.inf]).any(0)
    is_special |= np.isnan(operands).any(0) | (found == expected) & np.isin(abs(found), [0, np.inf])
    if function in (scipy.special.digamma, scipy.special.ellipe):  # Left to SciPy, bit for bit.
        is_special |= operands[0] < 0
    np.testing.assert_array_equal(found[is_special], expected[is_special])
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found[is_number]), np.signbit(expected[is_number]))

    assert np.isfinite(found[~is_special]).all()
    with mpmath.workdps(30):
        for y, *args in np.transpose([found, *operands])[~is_special]:
            error = abs(float(y) - exact(*(mpmath.mpf(float(x)) for x in args)))
            assert error <= 4 * float(abs(y) - np.nextafter(abs(y), dtype(-1))), args

    for shift in range(3, len(found), len(found) // 50):  # Through the lanes and the remainder.
        moved = np.roll(compiled(*(np.roll(x, shift) for x in operands)), -shift)
        np.testing.assert_array_equal(moved, found)


@both_dtypes
def test_exact_results_are_exact(dtype):
    limits = np.finfo(dtype)
    k = np.arange(limits.minexp - limits.nmant, limits.maxexp).astype(dtype)
    twos = np.ldexp(dtype(1), k.astype(int))
    decades = np.resize(np.arange(-37, 39) if dtype is np.float32 else np.arange(-307, 309), len(k))
    tens = np.array([float(f"1e{n}") for n in decades], dtype)
    x = twos * np.random.default_rng(0).uniform(1, 2, len(k)).astype(dtype)
    n, zero = np.arange(len(k), dtype=dtype) % 200 - 100, np.zeros_like(k)

    @anfora.jit
    def compute(k, twos, tens, x, n, zero):
        one, three = zero + 1, zero + 3
        return (
            (np.exp(zero), np.cos(zero), np.cosh(zero), scipy.special.erfc(zero), np.log(one)),
            (np.exp2(k), (one + one) ** k, np.log2(twos), np.log10(tens)),
            (x**one, x**zero, n**three, (n * n) ** (one / 2), np.hypot(3 * n, 4 * n)),
            (np.cbrt(n * n * n),),
        )

    expected = (
        (zero + 1, zero + 1, zero + 1, zero + 1, zero),
        (twos, twos, k, decades),
        (x, zero + 1, n * n * n, abs(n), 5 * abs(n)),
        (n,),
    )
    np.testing.assert_equal(compute(k, twos, tens, x, n, zero), expected)


@both_dtypes
def test_a_scalar_routine_leaves_its_loop_vectorised(dtype, optimised):
    def function(x):
        return scipy.special.gamma(x) * scipy.special.jv(x, x * x)

    x = np.linspace(0.1, 2, 51, dtype=dtype)
    np.testing.assert_allclose(anfora.jit(function)(x), function(x), rtol=8 * np.finfo(dtype).eps)
    assert is_vectorised(optimised[-1])


@pytest.mark.parametrize(
    ("function", "shared_step"),
    [
        (lambda x, y: np.sum(x**y), r"fdiv <\d+ x double> splat"),
        (lambda x, y: np.sum(scipy.special.erf(x)), r"lshr <\d+ x i64> \S+ splat \(i64 1\)"),
        (lambda x, y: np.sum(np.sin(x)), r"call <\d+ x double> @llvm.fma\."),
    ],
    ids=["power", "erf", "sin"],
)
def test_a_slope_shares_the_work_of_its_function(function, shared_step, optimised):
    x = np.linspace(0.1, 2, 1024)
    anfora.jit(function)(x, 1.7)
    anfora.jit(anfora.value_and_grad(function))(x, 1.7)
    alone, with_slope = (len(re.findall(shared_step, text)) for text in optimised)
    assert 0 < alone == with_slope
