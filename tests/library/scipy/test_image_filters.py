"""`scipy.ndimage`: the forms of its arguments, its errors, and its derivatives."""

import numpy as np
import pytest
from scipy import ndimage

import anfora
from tests.library.rows.table import COMPLEX, CUBE, EMPTY, F32, INTS, LONG, WIDE, M, V, nan
from tests.library.scipy.stencils import assert_second_order
from tests.library.test_rows import assert_identical, line_of
from tests.support.releases import since

pytestmark = pytest.mark.slow
HOLED = np.where(np.arange(21) == 9, nan, LONG)
MODES = ("reflect", "mirror", "nearest", "wrap", "constant")

CASES = [
    (lambda a: [ndimage.gaussian_filter1d(a, 2, mode=mode, cval=3) for mode in MODES], V),
    (
        lambda a, s: ndimage.gaussian_filter(a, s, (2, 0, 3), mode=MODES[1:4]),
        CUBE,
        np.array([1, 0, 0.7]),
    ),
    (lambda a: ndimage.gaussian_filter(a, 1.5, output=float, radius=2, axes=0), INTS),
    (lambda a: (ndimage.gaussian_filter(a, 1, truncate=2), ndimage.uniform_filter(a, 1)), COMPLEX),
    (lambda a: ndimage.uniform_filter(a, (2, 9), None, "mirror", origin=(-1, 2)), F32),
    (lambda a: (ndimage.uniform_filter(a), ndimage.sobel(a)), HOLED),
    (lambda a: (ndimage.uniform_filter(a), ndimage.gaussian_filter(a, 1)), EMPTY),
    (lambda a: (ndimage.sobel(a, 0), ndimage.prewitt(a, mode=MODES[3:], cval=1)), F32),
    (lambda a: ndimage.laplace(a, mode=MODES[:2]), WIDE),
    (lambda a, n: (ndimage.center_of_mass(a, n), ndimage.center_of_mass(a, n, [0, 1])), WIDE, INTS),
    (lambda a: ndimage.center_of_mass(a), F32),
    (lambda a: ndimage.gaussian_filter(a, (1, 1, 1)), M),
    (lambda a: ndimage.gaussian_filter1d(a, 1, order=-1), V),
    (lambda a, s: ndimage.gaussian_filter1d(a, s), V, 0.0),
    (lambda a: ndimage.convolve1d(a, a, origin=2), V),
    (lambda a: ndimage.uniform_filter1d(a, 0), V),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: line_of(case[0]))
def test_form_or_error(case):
    assert_identical(case[0], anfora.jit(case[0]), case[1:])


@since("scipy", 1, 15, "`axes`")
def test_filters_along_some_axes():
    def filtered(a, w):
        return ndimage.convolve(a, w, origin=(-1, 1), axes=(0, 2)), ndimage.gaussian_laplace(
            a[0], 1, axes=1
        )

    assert_identical(filtered, anfora.jit(filtered), (CUBE, M))


def test_flat_image_has_no_edges_and_no_slope():
    def edges(a):
        return np.sum(ndimage.gaussian_gradient_magnitude(a, 1.1))

    value, gradient = anfora.value_and_grad(edges)(np.full(9, 0.7))
    assert value == 0
    assert not gradient.any()


SMOOTH = [
    lambda p: (ndimage.gaussian_filter(p, 1 + p[0] ** 2, 2, mode="constant", cval=p[1], radius=5),),
    lambda p: (ndimage.gaussian_gradient_magnitude(p.reshape(3, 7), 0.8),),
    lambda p: (ndimage.uniform_filter(p, 4), *ndimage.center_of_mass(p + 2)),
]


@pytest.mark.parametrize("function", SMOOTH, ids=line_of)
def test_second_order(function):
    assert_second_order(function, LONG / 9, step=3e-4)
