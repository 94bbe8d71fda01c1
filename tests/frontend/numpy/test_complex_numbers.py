"""Complex numbers: Python's, NumPy's, and gradients through them."""

import numpy as np
import pytest

import anfora
from anfora.ir import parse, to_text
from anfora.library.ufuncs.complex_formulas import ON_COMPLEX
from tests.support.harness import assert_same, assert_same_with_gradient, interpreted

POINTS = np.array(
    [x + 1j * y for x in (-30.0, -2.5, -0.4, 0.3, 0.999, 1.7) for y in (-1.2, -1e-9, 0.04, 2.0)]
)
ON_AXES = np.array([0j, 2 + 0j, complex(-2, 0.0), complex(-2, -0.0), 0.5j, -3j, complex(0.5, -0.0)])
Z = POINTS.reshape(6, 4)[1:]


@pytest.mark.parametrize("ufunc", ON_COMPLEX, ids=lambda ufunc: ufunc.__name__)
def test_ufunc(ufunc):
    compiled = anfora.jit(lambda *args: ufunc(*args))
    for z, tolerance in [(np.append(POINTS, ON_AXES), 1e-13), (Z.astype("c8").ravel(), 2e-5)]:
        args = (z[:, None], z) if ufunc.nin == 2 else (z,)
        np.testing.assert_allclose(compiled(*args), ufunc(*args), rtol=tolerance, strict=True)


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "sinh", "cosh", "tanh"])
def test_inverse_function_far_out(name):
    ufunc, parts = getattr(np, f"arc{name}"), (1.0, -2.0, 1e20, -1e200, np.inf, -np.inf)
    z = np.array([complex(x, y) for x in parts for y in parts])
    found, expected = anfora.jit(lambda z: ufunc(z))(z), ufunc(z)
    np.testing.assert_allclose(found.view(float), expected.view(float), rtol=1e-13)


@pytest.mark.parametrize(
    "ufunc",
    [u for u in ON_COMPLEX if "D" * u.nin + "->D" in u.types],
    ids=lambda ufunc: ufunc.__name__,
)
def test_ufunc_gradient(ufunc):
    def through(x):
        z = x[0] + 1j * x[1] + (ufunc is np.arccosh)  # Off its cut.
        w = ufunc(*(z, z[::-1] + 0.1)[: ufunc.nin])
        return np.sum(w.real + 0.3 * w.imag)

    assert_same_with_gradient(through, np.array([[0.7, -0.6, 0.3, 0.05], [0.0, 0.3, -0.8, 0.4]]))


@pytest.mark.parametrize(
    "function",
    [
        *(lambda a, b: a + b, lambda a, b: a * b - a, lambda a, b: a / b, lambda a, b: a**b),
        *(lambda a, b: a < b, lambda a, b: a // b, lambda a, b: (a == b, abs(a), -a, not a)),
        *(lambda a, b: float(a), lambda a, b: complex(a.real, a.imag) * a.conjugate() ** 2),
    ],
)
def test_python_arithmetic(function):
    for pair in [(1 + 2j, 0.5 - 1j), (1 + 2j, 0j), (0j, -1.0), (2, 1j), (3j, 2)]:
        assert_same(function, *pair)


def memory(z, w):
    z.imag[0] = 7.0
    z[1:, ::2] *= w
    z.real.T[1] += 1
    z[[0, 0], [1, 2]] = [1j, 2]
    np.add.at(z, (0, [1, 1]), w)
    fresh = np.zeros((2, 10), complex)
    fresh[:] = z.copy().reshape(2, 10)
    return z, z.real, z[2, 3], fresh, z[z.real > 0], z.astype("c8"), z.astype(bool), z.sum(0)


def test_views_and_stores():
    assert_same(memory, Z.copy(), 1 - 2j)
    strided = np.zeros((5, 8), complex)[::-1, ::2]
    strided[...] = Z
    np.testing.assert_allclose(anfora.jit(memory)(strided, 2j)[3], memory(Z.copy(), 2j)[3])


def propagate(angles, steps):
    state = np.ones(20, complex)
    mixer = np.exp(1j * np.outer(np.arange(20), np.arange(20))) / 5
    for k in range(steps):
        state = mixer @ (np.exp(1j * angles[k % 2]) * state)
        if abs(state[0]) > 1:
            state[0] = state[0] / 2
    return np.sum(np.abs(state.real @ mixer) ** 2)


def test_gradient_through_a_loop_with_products_and_stores():
    args = np.linspace(0, 3, 40).reshape(2, 20), 4
    assert_same_with_gradient(propagate, *args)
    assert interpreted(propagate, "source")(*args) == pytest.approx(propagate(*args))


def test_gradient_in_a_complex_argument_is_conjugated():
    gradient = anfora.grad(lambda z: np.sum(abs(z) ** 2))
    np.testing.assert_allclose(gradient(Z), 2 * Z.conj())
    assert gradient(3 + 4j) == pytest.approx(6 - 8j)


def test_complex_result_has_no_gradient():
    with pytest.raises(anfora.CompileError, match="real part"):
        anfora.grad(lambda x: x * 1j)(1.0)


def test_constants_round_trip_as_text():
    text = anfora.explain(anfora.jit(lambda z, on: z if on > 0 else -1.5 - 2j), 1j, 1.0).ir(
        "source"
    )
    assert "-1.5-2.0j:c128" in text
    assert to_text(parse(to_text(parse(text)))) == to_text(parse(text))
