"""Holds the derivatives of an analytic function against the plain function's values nearby."""

import itertools

import numpy as np

import anfora
from tests.fuzz.smooth_programs import POINTS

_DIRECTION = np.array([0.7, -0.4, 1.1])
_OFFSETS = np.arange(-4, 5)
_TOLERANCE = 1e-6


def _reverse_twice(f):
    return anfora.grad(lambda x: anfora.grad(f)(x) @ _DIRECTION)


def _product(f):
    product = anfora.hvp(f)
    return lambda x: product(x, _DIRECTION)


DERIVATIVES = {
    "hvp": (_product, lambda gradient, hessian: hessian @ _DIRECTION),
    "grad": (anfora.grad, lambda gradient, hessian: gradient),
    "hessian": (anfora.hessian, lambda gradient, hessian: hessian),
    "grad of grad": (_reverse_twice, lambda gradient, hessian: hessian @ _DIRECTION),
}
"""How each is compiled, and what it must give."""


def smoothness_faults(f, setup):
    transform, expected = DERIVATIVES[setup["derivative"]]
    derivative = transform(f)
    for x in map(np.array, POINTS):
        want = expected(*estimates(f, x))
        try:
            got = derivative(x)
        except (ArithmeticError, ValueError) as error:
            yield f"at {x.tolist()} it raises {error!r}"
            continue
        if not agree(got, want):
            yield f"at {x.tolist()} it is {got.tolist()}, not {want.round(8).tolist()}"


def agree(got, want):
    return np.abs(got - want).max() <= _TOLERANCE * (1 + np.abs(want).max())


def estimates(f, x, step=0.004):
    """The gradient and the Hessian, from polynomials through the values on lines through `x`."""

    def along(direction):
        values = [f(x + offset * step * direction) for offset in _OFFSETS]
        _, slope, half, *_ = np.polynomial.polynomial.polyfit(_OFFSETS, values, len(values) - 1)
        return slope / step, 2 * half / step**2

    axes = np.eye(len(x))
    gradient, diagonal = np.transpose([along(axis) for axis in axes])
    hessian = np.diag(diagonal)
    for i, j in itertools.combinations(range(len(x)), 2):
        mixed = along(axes[i] + axes[j])[1] - diagonal[i] - diagonal[j]
        hessian[i, j] = hessian[j, i] = mixed / 2
    return gradient, hessian
