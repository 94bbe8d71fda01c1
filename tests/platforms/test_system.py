"""What compiled code takes from the system and from the platform's NumPy."""

import ctypes
import math
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest
from scipy import interpolate, special

import anfora
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
)

INTEGERS = tuple(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
BOUNDS = 1.0, 2.0**7, 2.0**8, 2.0**16, 2.0**31, 2.0**32, 2.0**63, 2.0**64


def as_each_integer(x):
    return [x.astype(dtype) for dtype in INTEGERS]


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["f4", "f8"])
def test_floats_that_do_not_fit_are_cast_as_numpy_casts_each(source):
    bounds = np.array(BOUNDS, source)
    near = [bounds, bounds - 0.5, bounds + 1.5, bounds * 1.3, np.array([np.nan, np.inf], source)]
    near += [np.nextafter(bounds, 0), np.nextafter(bounds, np.inf)]
    x = np.concatenate([*near, *(-part for part in near)])
    expected = zip(*(as_each_integer(x[n : n + 1]) for n in range(len(x))), strict=True)
    for found, parts in zip(anfora.jit(as_each_integer)(x), expected, strict=True):
        np.testing.assert_array_equal(found, np.concatenate(parts), strict=True)


def down(x, n):
    return x if n == 0 else np.sin(down(x, n - 1))


def repeated_sine(x, n):
    for _ in range(n):
        x = math.sin(x)
    return x


def test_recursion_may_use_the_whole_stack_of_its_thread():
    compiled = anfora.jit(down)
    assert compiled(1.0, 2000) == pytest.approx(repeated_sine(1.0, 2000))
    usual = threading.stack_size(64 * 2**20)
    try:
        with ThreadPoolExecutor(1) as thread:
            deep, endless = (thread.submit(compiled, 1.0, depth) for depth in (50_000, -1))
    finally:
        threading.stack_size(usual)
    assert deep.result() == pytest.approx(repeated_sine(1.0, 50_000))
    assert isinstance(endless.exception(), RecursionError)


@pytest.mark.parametrize("name", ["exp", "pow", "malloc"])
def test_the_c_library_is_the_one_that_python_uses(name):
    anfora.jit(lambda x: x)(1.0)
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    assert llvm.address_of_symbol(name) == ctypes.cast(library[name], ctypes.c_void_p).value


def test_special_functions_whose_loops_take_each_kind_of_integer():
    def of_whole_order(n, x):
        real = special.eval_legendre(n, x), special.kn(n, x), special.spherical_jn(n, x)
        return real, special.lambertw(x + 1j, -n), special.spherical_yn(n, x + 1j)

    assert_same(of_whole_order, 3, np.array([0.3, 1.7]))


def test_objects_that_hold_numpys_usual_integers(open_world):
    counts = np.array([1, 2, 4])
    masked, polynomial = np.ma.array(counts, mask=[0, 1, 0]), np.polynomial.Polynomial(counts)
    line = interpolate.interp1d(counts, [1.0, 3.0, 4.0])
    assert_same_with_gradient(lambda x: (masked * x).sum() + polynomial(x) + line(x), 1.5)


def test_legacy_draws_are_of_cs_long(open_world):
    def drawn(high, mean):
        source = np.random.RandomState(1)
        wide = source.randint(high, size=2, dtype=np.int64)
        return wide, source.randint(high, size=2), source.poisson(mean, 2), source.poisson(mean)

    compiled = anfora.jit(drawn)
    for args in (9, 3.0), (2**31, 3.0), (2**31 + 1, 3.0), (9, 3e9):
        assert_same_outcome(drawn, copies_of(*args), compiled)
