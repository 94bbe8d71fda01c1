"""Holds values and two orders of derivatives against differences of SciPy's own results."""

import numpy as np

import anfora
from tests.support.compare import difference, flat, leaves


def differenced(function, step):
    """The slope at zero, to sixth order."""
    weights = {1: 45, 2: -9, 3: 1}
    rises = [w * (function(n * step) - function(-n * step)) for n, w in weights.items()]
    return sum(rises) / (60 * step)


def assert_close(got, want, tolerance):
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * max(1, np.max(np.abs(want))))


def directions(x):
    return np.random.default_rng(x.shape).uniform(-1, 1, (2, *x.shape))


def assert_forward(function, *points, step=1e-3):
    """The values, within a derivative, and their tangents. The result is a tuple of real parts."""
    pushed = anfora.jit(lambda x, along: anfora.jvp(function, (x,), (along,)))
    for x in points:
        along = directions(x)[0]
        (values, tangents), expected = pushed(x, along), function(x)
        assert difference(values, expected) is None
        assert [*map(type, leaves(values))] == [*map(type, leaves(expected))]
        assert_close(flat(values), flat(expected), 1e-12)
        slopes = differenced(lambda t: flat(function(x + t * along)), step)  # noqa: B023
        assert_close(flat(tangents), slopes, 1e-8)


def assert_second_order(function, *points, step=1e-3):
    """The gradient of a blend of the results, and its derivative in a direction."""

    def total(x):
        return sum([np.sum(np.sin(0.3 * part + 1.0)) for part in function(x)])

    pushed = anfora.jit(lambda x, along: anfora.jvp(anfora.grad(total), (x,), (along,)))
    for x in points:
        along, across = directions(x)
        gradient, curvature = pushed(x, along)

        def slope(t, x=x, along=along, across=across):
            return differenced(lambda s: total(x + t * along + s * across), step)

        assert_close(np.sum(gradient * across), slope(0), 1e-8)
        assert_close(np.sum(curvature * across), differenced(slope, step), 1e-6)
