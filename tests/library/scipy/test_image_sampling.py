"""The interpolation of `scipy.ndimage`: its modes and orders, and derivatives on the pixels."""

import numpy as np
import pytest
from scipy import ndimage

import anfora
from tests.library.scipy.interpolants import assert_higher_derivatives, assert_values_and_gradient
from tests.support.harness import assert_same

IMAGE = np.random.default_rng(0).normal(size=(4, 5))
QUARTERS = np.arange(-20, 20, 0.25)[None]
"""These have the ties, the edges and several reflections."""
MODES = "constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap"


@pytest.mark.parametrize(
    "order", [0, *(pytest.param(order, marks=pytest.mark.slow) for order in (1, 3))]
)
def test_modes(order):
    def sampled(a, x):
        return [ndimage.map_coordinates(a, x, order=order, mode=mode, cval=1.5) for mode in MODES]

    assert_same(sampled, IMAGE[0], QUARTERS)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "mode"), [(2, "grid-constant"), (4, "reflect"), (5, "mirror")])
def test_derivatives_in_the_image_the_points_and_cval(order, mode):
    def sampled(p):
        return (ndimage.map_coordinates(p[:2], 3 * p[2:], None, order, mode, p[0, 0]),)

    assert_values_and_gradient(sampled, IMAGE)


@pytest.mark.slow
def test_second_order_in_a_warp():
    def warped(p):
        return (ndimage.affine_transform(IMAGE, p[:, :2], p[:, 2], mode="mirror"),)

    assert_higher_derivatives(warped, np.array([[1.0, 0.1, 0.3], [-0.2, 0.9, 0.0]]))


def test_cubic_shift_is_smooth_on_the_pixels():
    assert_values_and_gradient(lambda p: (ndimage.shift(IMAGE, p, mode="mirror"),), np.zeros(2))


def test_linear_slope_on_an_edge_is_that_within():
    slopes = anfora.grad(lambda x: np.sum(ndimage.map_coordinates(IMAGE[0], x, order=1)))
    np.testing.assert_allclose(slopes(np.array([[0.0, 4.0]]))[0], np.diff(IMAGE[0])[[0, -1]])


def test_point_that_is_not_finite_needs_the_constant_mode():
    sampled = anfora.jit(lambda x: ndimage.map_coordinates(IMAGE[0], x, order=0, mode="wrap"))
    with pytest.raises(ValueError, match="must be finite"):
        sampled(np.array([[np.inf]]))
