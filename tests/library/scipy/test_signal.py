"""`scipy.signal`: the forms of its arguments, its errors, and its derivatives."""

import numpy as np
import pytest
from scipy import signal

import anfora
from tests.library.rows.table import COMPLEX, CUBE, F32, INTS, LONG, WIDE, M, V, nan, reals
from tests.library.scipy.stencils import (
    assert_close,
    assert_forward,
    assert_second_order,
    differenced,
)
from tests.library.test_rows import assert_identical, line_of
from tests.support.harness import assert_gradient, copies_of

slow = pytest.mark.slow
SOS = signal.butter(3, 0.3, output="sos")
B, A = signal.butter(2, 0.3)
DATA = np.random.default_rng(0).gamma(2.0, 1.5, 50)
HOLED = np.where(np.arange(21) == 9, nan, LONG)
EVEN = reals(2, 4)
MODES = ("full", "same", "valid")


def test_residuals_of_an_arma_model():
    def arma_residuals(p):
        return np.sum(signal.lfilter([1.0, -p[0]], [1.0, p[1]], DATA) ** 2)

    assert_gradient(arma_residuals, copies_of(np.array([0.6, 0.3])))


FORMS = [
    (lambda x, zi: signal.lfilter(V, A, x, 1, zi), CUBE, CUBE[:1, :2]),
    (lambda x, zi: signal.lfilter(LONG[:6], [2, 1], x, zi=zi), V, LONG[:5]),
    (lambda x: (signal.lfilter(V, 2, x, zi=V[:2]), signal.lfilter(1, A, x)), HOLED),
    (lambda x, z: (signal.lfilter(x[0], x[1], x, 0), signal.lfilter(B, A, z)), F32, COMPLEX),
    (lambda x, zi: signal.sosfilt(SOS, x, 0, zi), INTS, reals(2, 2, 7)),
    (lambda x: signal.filtfilt(B, A, x, 0, "even", 3), F32),
    (lambda x: signal.filtfilt(V, 1, x, padtype=None), LONG),
    (lambda x: signal.sosfiltfilt(SOS, x, 0, "constant", 2), WIDE),
    (lambda a, b: [signal.correlate(a, b, m, "direct") for m in MODES], V, LONG[:6]),
    (lambda a, b: [signal.convolve(a, b, m, "direct") for m in MODES], EVEN, F32),
    (lambda a, b: signal.correlate(a, b, "same"), CUBE, COMPLEX[:2, :2, None]),
    (lambda a, b: [signal.fftconvolve(a, b, m, 1) for m in MODES], M[:1], WIDE),
    (lambda a, b: signal.fftconvolve(a, b, "valid"), COMPLEX[:1], INTS[:, :2]),
    (lambda a, b: [signal.correlate2d(a, b, m, "wrap") for m in MODES], EVEN, COMPLEX),
    (lambda a, b: signal.convolve2d(a, b, "same", fillvalue=2), F32, F32[:2, :4]),
    (lambda a: (signal.convolve(a, V), signal.convolve(a, V, method="fft")), HOLED),
    (lambda x: signal.savgol_filter(x, 4, 2, 1, 0.5, 0), F32),
    (lambda x: signal.savgol_filter(x, 5, 3, mode="constant", cval=1), INTS),
    (lambda x: (signal.detrend(x, 0, "constant"), signal.detrend(x, bp=[4, 1, 4])), F32),
    (lambda x: (signal.hilbert(x, 8), signal.hilbert(x, axis=0)), F32),
    (lambda b: (signal.freqz(b, worN=6, whole=True), signal.freqz(b, A, [1, 2], fs=9)), V),
    (lambda b: signal.freqz(b, worN=5, include_nyquist=True), V),
]
ERRORS = [
    (lambda x: signal.lfilter(B, [0.0, 1.0], x), V),
    (lambda x: signal.lfilter(B, A, x, zi=x), V),
    (lambda x: signal.lfilter(x, A, x), M),
    (lambda a: signal.lfilter_zi(B, a), np.array([1.0, -1.0])),
    (lambda x: signal.sosfilt(2 * SOS, x), V),
    (lambda x: signal.sosfilt(SOS, x, zi=x), V),
    (lambda x: signal.filtfilt(B, A, x), V),
    (lambda a: signal.convolve(a, a.T, "valid"), M),
    (lambda a: signal.fftconvolve(a, a[0]), M),
    (lambda a: signal.convolve2d(a, a, boundary="edge"), M),
    (lambda x: signal.savgol_filter(x, 5, 2), V),
    (lambda x: signal.savgol_filter(x, 21, 2), HOLED),
    (lambda x: signal.detrend(x), HOLED),
    (lambda x: signal.hilbert(x), COMPLEX),
]


@slow
@pytest.mark.parametrize("case", FORMS + ERRORS, ids=lambda case: line_of(case[0]))
def test_form_or_error(case):
    assert_identical(case[0], anfora.jit(case[0]), case[1:])


def test_narrow_filter_rounds_as_in_scipy():
    b, a = signal.butter(8, 0.02)
    got = anfora.jit(lambda x: signal.lfilter(b, a, x))(reals(500))
    assert_close(got, signal.lfilter(b, a, reals(500)), 1e-14)


def through_sections(p):
    sos = SOS + 0.1 * np.outer(p[:2], [1, -1, 1, 0, 1, 1])
    return (signal.sosfiltfilt(sos, p, padlen=4),)


SMOOTH = [
    lambda p: signal.lfilter(p[:4], A + 0.1 * p[4:7], p, zi=p[7:10]),
    lambda p: (signal.filtfilt(p[:2], A + 0.1 * p[4:7], p),),
    through_sections,
    lambda p: (signal.fftconvolve(p, p[:4]), abs(signal.hilbert(p)), signal.detrend(p)),
    lambda p: (signal.savgol_filter(p, 5, 2, 1, 2 + p[0]), abs(signal.freqz(p, A, p[:3])[1])),
]


@slow
@pytest.mark.parametrize("function", SMOOTH, ids=line_of)
def test_second_order(function):
    assert_second_order(function, LONG / 9)


def test_long_convolution_takes_the_fft():
    def has_a_loop(*sizes):
        report = anfora.explain(anfora.jit(lambda a, b: signal.convolve(a, b)), *map(reals, sizes))
        return "loop(" in report.ir("source")

    assert has_a_loop(20000, 90)
    assert not has_a_loop(20000, 9000)


@slow
def test_method_follows_sizes_that_vary(open_world):
    compiled = anfora.jit(lambda a, b: signal.correlate(a, b, "same"))
    for sizes in ((9, 4), (12, 5), (20000, 9000), (30, 7)):
        assert_identical(compiled.__wrapped__, compiled, tuple(map(reals, sizes)))


DESIGNS = [
    lambda w: (*signal.butter(3, w[0]), signal.butter(5, 100 * w[1], "high", False, "sos", 200)),
    lambda w: (
        signal.cheby1(3, 1, w, "bandpass", output="sos"),
        *signal.bessel(2, w[0], analog=True),
    ),
    lambda w: (signal.ellip(3, 1, 40, w, "stop", output="sos"), *signal.cheby2(2, 30, w[1])),
]


@slow
@pytest.mark.parametrize("design", DESIGNS, ids=line_of)
def test_design_in_its_cut_off(design, open_world):
    assert_forward(design, np.array([0.2, 0.45]), np.array([0.13, 0.85]), step=1e-4)


@slow
def test_design_has_scipys_own_bits(open_world):
    def designed(rate):
        b, a = signal.butter(8, 1.0, fs=rate)
        return a[1], (b, a)

    slope, coefficients = anfora.grad(designed, has_aux=True)(100.0)
    np.testing.assert_array_equal(coefficients, designed(100.0)[1])
    assert_close(slope, differenced(lambda t: designed(100 + t)[0], 0.1), 1e-10)


@slow
def test_series_is_filtered_as_its_numbers(open_world):
    series = pytest.importorskip("pandas").Series(DATA, index=DATA)
    assert_gradient(lambda p: np.sum(signal.lfilter(p, A, series) ** 2), copies_of(V))


@slow
def test_cut_off_of_a_filtered_signal(open_world):
    def filtered(w):
        return (signal.lfilter(*signal.butter(3, w[0]), DATA),)

    assert_second_order(filtered, np.array([0.2]), np.array([0.5]))
