"""What rows cannot show: second derivatives, sizes that only the data gives, and lazy imports."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import anfora
from tests.library.rows.table import reals
from tests.support.compare import gradient_difference
from tests.support.harness import assert_same_outcome, copies_of, interpreted
from tests.support.releases import since


def scalar_of(parts):
    return sum([np.sum(np.sin(0.3 * np.real(part) + 0.2 * np.imag(part) + 1.0)) for part in parts])


def twisted(a):
    return a + 0.5j * a[::-1] ** 2


SECOND_ORDER = {
    "eigh": (lambda a: np.linalg.eigh(a), reals(5, 5)),
    "eig": (lambda a: np.linalg.eig(twisted(a)), reals(5, 5)),
    "svd": (lambda a: np.linalg.svd(a, full_matrices=False), reals(6, 5)),
    "qr": (np.linalg.qr, reals(6, 5)),
    "pinv": (lambda a: (np.linalg.pinv(a),), np.eye(6, 5)),
    "truncated lstsq": (lambda a: np.linalg.lstsq(a, a[:, 0] ** 2, 0.5)[:1], reals(6, 5)),
    "singular det": (lambda a: (np.linalg.det(a),), np.diag([1.0, 2.0, 0.0, 1.0, 3.0])),
    "small singular det": (lambda a: (np.linalg.det(a),), np.diag([0.0, 2.0, 0.0])),
    "fft": (lambda a: (np.fft.irfft(np.fft.rfft(a) ** 2),), reals(5)),
    "logsumexp at a tie": (lambda a: (scipy.special.logsumexp(a),), np.zeros(3)),
    "gammaln": (lambda a: (scipy.special.gammaln(a),), np.array([0.5, 3.0])),
}


@pytest.mark.parametrize(("function", "point"), SECOND_ORDER.values(), ids=SECOND_ORDER)
def test_second_derivative(function, point):
    gradient = anfora.grad(lambda a: scalar_of(function(a)))
    direction = reals(*point.shape, 1)[..., 0] / 3
    product = anfora.grad(lambda a: np.sum(gradient(a) * direction))(point)
    above, below = (gradient(point + step * direction) for step in (1e-5, -1e-5))
    np.testing.assert_allclose(product, (above - below) / 2e-5, rtol=1e-5, atol=1e-7)


def gram(a):
    return a @ a.T + np.eye(len(a))


ANY_SIZE = {
    "eigh": lambda a: np.linalg.eigh(gram(a)),
    "svd": lambda a: (*np.linalg.svd(a, False), *np.linalg.qr(a)),
    "least squares": lambda a: (np.linalg.pinv(a), *np.linalg.lstsq(a, a[:, 0] ** 2)),
    "systems": lambda a: (np.linalg.det(gram(a) / 30), np.linalg.inv(twisted(gram(a) / 30))),
    "fft": lambda a: (np.fft.fft(a, axis=0), np.fft.irfft(np.fft.rfft(a, axis=0), len(a), 0)),
}


@pytest.mark.parametrize("name", ANY_SIZE)
def test_size_that_only_the_data_gives(name):
    assert_at_sizes(ANY_SIZE[name], (1, 4, 5) if name == "fft" else (0, 1, 3, 5))


@since("scipy", 1, 14, "eigh of an empty matrix")
def test_size_that_only_the_data_gives_to_scipy():
    assert_at_sizes(lambda a: (scipy.linalg.eigh(gram(a))[1] ** 2,), (0, 1, 3, 5))


def assert_at_sizes(function, counts):
    def total(a, keep):
        return scalar_of(function(a[keep]))

    compiled, a = anfora.value_and_grad(total), reals(5, 4)
    for count in counts:
        make_args = copies_of(a, np.arange(5) < count)
        value, gradient = compiled(*make_args())
        assert value == pytest.approx(total(*make_args()), rel=1e-9)
        assert gradient_difference(total, make_args, gradient) is None


def test_lowered_calls_of_numpys_loops_can_be_interpreted():
    def function(a):
        spectrum = np.fft.fft(np.fft.rfft(a))
        return (
            abs(np.linalg.qr(spectrum).R),
            np.linalg.lstsq(a, a[:, 0] ** 2),
            scipy.linalg.eigh(a.T @ a)[0],
        )

    assert_same_outcome(function, copies_of(reals(6, 5)), interpreted(function, "lowered"))


def test_numpy_alone_does_not_import_scipy():
    program = "import anfora, anfora.library, sys; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
