"""A private name of NumPy or SciPy that goes missing costs only the speed of what used it.

Each is hidden from Anfora alone, as its package still works after a renaming.
"""

import ctypes
import pkgutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
from scipy import integrate, interpolate, stats

import anfora
from anfora.library.core import by_name
from anfora.library.masked import arrays as masked_arrays
from anfora.library.scipy.interpolate import regular_grids, tables
from anfora.llvm import externals
from anfora.ops import draws
from tests.library.rows.table import WIDE, complexes, definite, reals
from tests.support.compare import difference
from tests.support.harness import assert_gradient, assert_same, copies_of

SQUARE, POSITIVE = definite(5), np.array([1.5, 2.5, 4.0])
WITH_NAN = np.where(np.eye(5), np.nan, SQUARE)


@pytest.fixture
def hide_ufuncs(monkeypatch):
    """Hides, or replaces, those whose paths start so. The test must look for one of them."""
    find, sought = externals._owner_of_loops, []

    def hide(prefix, replacement=None):
        def find_others(path):
            if not path.startswith(prefix):
                return find(path)
            sought.append(path)
            return replacement or find(f"{path}_by_another_name")

        monkeypatch.setattr(externals, "_owner_of_loops", find_others)

    yield hide
    assert sought


def solved_with_a_triangle(a):
    return np.linalg.solve(np.tril(a), np.full((len(a), 2), np.inf))


LINALG = {
    "det": (np.linalg.det, complexes(5, 5)),
    "slogdet": (np.linalg.slogdet, complexes(5, 5)),
    "eig": (np.linalg.eig, complexes(5, 5)),
    "eigvals": (np.linalg.eigvals, WIDE[:, :5]),
    "eigh_lo": (np.linalg.eigh, SQUARE),
    "eigh_up": (lambda a: np.linalg.eigh(a, "U"), complexes(5, 5)),
    "eigvalsh_lo": (np.linalg.eigvalsh, reals(3, 5, 5)),
    "svd": (lambda a: (np.linalg.svd(a), np.linalg.svd(a, False), np.linalg.svdvals(a)), WIDE),
    "qr_r_raw": (np.linalg.qr, WIDE),
    "qr_reduced": (np.linalg.qr, complexes(5, 3)),
    "qr_complete": (lambda a: np.linalg.qr(a, "complete"), WIDE.T),
    "lstsq": (lambda a: (np.linalg.lstsq(a.T, a[0]), np.linalg.lstsq(a, a[:, 0])), WIDE),
    "solve": (solved_with_a_triangle, definite(40)),
}
FOURIER = {
    "fft": lambda x: np.fft.fft(x, axis=0, norm="ortho"),
    "ifft": np.fft.ifft,
    "rfft_n_even": lambda x: np.fft.rfft(x[:, 1:]),
    "rfft_n_odd": np.fft.rfft,
    "irfft": lambda x: np.fft.irfft(x, 9),
}


@pytest.mark.parametrize("name", LINALG)
def test_routine_of_linalg(name, hide_ufuncs):
    hide_ufuncs(f"numpy.linalg._umath_linalg.{name}")
    function, a = LINALG[name]
    assert_same(lambda a: function(a), a)


@pytest.mark.parametrize("name", FOURIER)
def test_routine_of_fft(name, hide_ufuncs):
    hide_ufuncs(f"numpy.fft._pocketfft_umath.{name}")
    function = FOURIER[name]
    assert_same(lambda x: function(x), WIDE)


def test_name_that_has_come_to_mean_something_else(hide_ufuncs):
    hide_ufuncs("numpy.linalg._umath_linalg.svd", np.linalg._umath_linalg.inv)
    assert_same(lambda a: np.linalg.svdvals(a), WIDE)


def test_failure_and_sizes_that_change(hide_ufuncs):
    hide_ufuncs("numpy.linalg")
    compiled = anfora.jit(lambda a: np.linalg.svdvals(a))
    for a in (WIDE, SQUARE, WIDE.T, reals(9, 2)):
        assert difference(compiled(a), np.linalg.svdvals(a)) is None
    with pytest.raises(np.linalg.LinAlgError):
        compiled(WITH_NAN)


def test_derivative_of_work_that_threads_would_share(hide_ufuncs):
    hide_ufuncs("numpy.")

    def loss(x, stack):
        return np.sum(np.linalg.svdvals(stack * x[0])) + np.sum(abs(np.fft.fft(stack + x[1])))

    assert_gradient(loss, copies_of(np.array([0.7, 0.2]), reals(200, 12, 12)))


SPECIAL = {
    "_zeta": lambda x: scipy.special.psi(x) + scipy.special.polygamma(1, x),
    "_lambertw": lambda x: scipy.special.lambertw(x).real,
    "_spherical_jn": lambda x: scipy.special.sici(x)[0],
    "_spherical_in": lambda x: scipy.special.shichi(x)[0],
    "_spherical_": lambda x: scipy.special.spherical_yn(2, x, True),
    "_riemann_zeta": lambda x: scipy.special.zeta(x),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_loop_of_a_special_function(name, hide_ufuncs):
    hide_ufuncs(f"scipy.special._ufuncs.{name}")
    function = SPECIAL[name]
    assert_gradient(lambda x: np.sum(function(x) ** 2), copies_of(POSITIVE))


def spline_slope(y):
    return interpolate.InterpolatedUnivariateSpline(np.arange(7.0), y).derivative()


OBJECTS = {
    "special._ufuncs:_zeta": lambda x: scipy.special.zeta(2 + x**2, 2.0),
    "special._ufuncs:_riemann_zeta": lambda x: scipy.special.zeta(2 + x**2),
    "special._ufuncs:_spherical_kn": lambda x: scipy.special.spherical_kn(1, x**2),
    "stats._stats_py:DescribeResult": lambda x: stats.describe(x),
    "stats._stats_py:PearsonRResult": lambda x: stats.pearsonr(2 * x, x**2),
    "stats._stats_py:LinregressResult": lambda x: stats.linregress(x, x**2),
    "stats._distn_infrastructure:rv_continuous_frozen": lambda x: stats.norm(x).cdf(1.0),
    "stats._distn_infrastructure:rv_discrete_frozen": lambda x: stats.poisson(x**2).pmf(1),
    "stats._multivariate:dirichlet_frozen": lambda x: stats.dirichlet(x**2).mean(),
    "integrate._ivp.ivp:OdeResult": lambda x: integrate.solve_ivp(lambda t, y: -y, (0, 1), x).y + 0,
    "interpolate:UnivariateSpline._from_tck": lambda x: spline_slope(x)(0.5),
}


@pytest.mark.parametrize("path", OBJECTS)
def test_object_is_left_to_cpython(path, monkeypatch, open_world):
    def resolve_others(name):
        return pkgutil.resolve_name(f"{name}_by_another_name" if name.endswith(hidden) else name)

    hidden, owner, function = path[path.index(":") :], by_name._owner, OBJECTS[path]
    monkeypatch.setattr(by_name, "pkgutil", SimpleNamespace(resolve_name=resolve_others))
    monkeypatch.setattr(by_name, "_owner", lambda x: None if x.endswith(hidden) else owner(x))
    found, expected = anfora.jit(function)(WIDE[0]), function(WIDE[0])
    assert type(found) is type(expected)
    assert difference(found, expected) is None
    with pytest.raises(anfora.CompileError, match="the installed release lacks"):
        anfora.grad(lambda x: np.sum(first_of(function(x))))(WIDE[0])


def first_of(result):
    return result if isinstance(result, (np.ndarray, float)) else result[1]


@pytest.mark.parametrize("name", ["_kind", "_y", "_spline", "_call"])
def test_attribute_of_interp1d(name):
    table = interpolate.interp1d(np.arange(7.0), WIDE[0], "cubic")
    delattr(table, name)
    assert "the installed release lacks" in tables._parts(table).cause


@pytest.mark.parametrize(
    ("cls", "name", "function"),
    [
        (np.ma.MaskedArray, "_fill_value", lambda x: np.ma.masked_less(x, 0.0).sum()),
        (interpolate.RegularGridInterpolator, "_spline", lambda x: on_grid(x)([0.5])[0]),
    ],
)
def test_attribute_that_a_sample_object_lacks(cls, name, function, monkeypatch, open_world):
    def has_others(owner, attribute):
        return (type(owner), attribute) != (cls, name) and hasattr(owner, attribute)

    for module in (masked_arrays, regular_grids):
        monkeypatch.setattr(module, "hasattr", has_others, raising=False)
    assert_same(function, WIDE[0])
    with pytest.raises(anfora.CompileError, match="the installed release lacks"):
        anfora.grad(function)(WIDE[0])


def on_grid(values):
    return interpolate.RegularGridInterpolator([np.arange(7.0)], values, "cubic")


def test_sampler_that_is_not_exported(monkeypatch, open_world):
    def drawn(rng):
        return rng.normal(), rng.random(3), rng.poisson(2.0), rng.integers(5), rng.laplace()

    monkeypatch.setattr(ctypes, "CDLL", lambda path: None)
    monkeypatch.setattr(draws, "_c_function", draws._c_function.__wrapped__)
    found, expected = (f(np.random.default_rng(0)) for f in (anfora.jit(drawn), drawn))
    assert difference(found, expected) is None


def test_import_and_error_state_need_no_private_name():
    script = """
import numpy as np, numpy.fft._pocketfft_umath as fft, pytest
del np._core.umath._extobj_contextvar, np.linalg._umath_linalg.solve, fft.irfft
import anfora
halve = anfora.jit(lambda x: x / 2)
assert halve(3.0) == 1.5
with np.errstate(all="raise"), pytest.raises(anfora.CompileError, match="error state"):
    halve(3.0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
