"""Smooth functions through a factorisation, where its eigenvalues or singular values repeat."""

import numpy as np
import pytest
import scipy.linalg

import anfora
from tests.support.harness import translated
from tests.support.taylor import (
    ORDERS,
    assert_derivative,
    by_grad,
    by_grad_of_grad,
    by_hessian,
    by_hvp,
    by_jvp,
    by_vjp,
    fitted,
)

RANDOM = np.random.default_rng(0)
W, WIDE = RANDOM.standard_normal((3, 3)), RANDOM.standard_normal((6, 6))
Q = np.linalg.qr(RANDOM.standard_normal((3, 3)))[0]
EYE, ZERO, TALL = np.eye(3), np.zeros((3, 3)), WIDE[:5, :2].copy()


def with_spectrum(*values):
    return Q @ np.diag(values) @ Q.T


TIED = [EYE, with_spectrum(1, 1, 2)]
NEARLY_TIED = [with_spectrum(1, 1 + gap, 2) for gap in (1e-15, 1e-12, 1e-9, 1e-6, 2e-4)]


def logarithm(a):
    w, v = np.linalg.eigh((a + a.T) / 2)
    return np.sum(W * ((v * np.log(w)) @ v.T))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("way", [x if ORDERS[x] == 1 or x is by_hvp else slow(x) for x in ORDERS])
def test_matrix_logarithm(way):
    assert_derivative(logarithm, way, [*TIED, *NEARLY_TIED])


def test_gradient_keeps_eleven_digits():
    np.testing.assert_allclose(anfora.grad(logarithm)(EYE), (W + W.T) / 2, atol=1e-11, rtol=0)


def exponential(a):
    w, v = scipy.linalg.eigh(a + a.T, lower=False)
    return np.sum(W * ((v * np.exp(w)) @ v.T))


def propagator(a):
    w, v = np.linalg.eigh((a + a.T) / 2 + 1j * (a - a.T), "U")
    u = (v * np.exp(-1j * w)) @ v.conj().T
    return np.sum(W * (u.real + u.imag**2))


def generalised(a):
    w, v = scipy.linalg.eigh(a + a.T, a @ a.T + EYE)
    return np.sum(W * ((v * np.sin(w)) @ v.T))


def bond_order(onsite):
    ring = np.roll(np.eye(len(onsite)), 1, axis=0)
    energy, orbitals = np.linalg.eigh(np.diag(onsite) - ring - ring.T)
    density = (orbitals / (1 + np.exp(2 * energy))) @ orbitals.T
    return density[0, 0] + 2 * density[0, 1]


def ogden(f):
    return np.sum(np.linalg.eigvalsh(f @ f.T) ** 1.7)


def of_singular_values(a):
    return np.sum(np.cos(np.linalg.svdvals(a)))


def polar(f):
    u, _, vt = np.linalg.svd(f)
    return np.sum(W * (u @ vt))


def tikhonov(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return np.sum(WIDE[: len(u), : vt.shape[1]] * ((u * (s / (s * s + 1))) @ vt))


def leading_columns(a):
    u, s, vt = scipy.linalg.svd(a)
    return np.sum(TALL * ((u[:, :2] * np.tanh(s)) @ vt))


def complex_svd(a):
    u, s, vt = np.linalg.svd(a + 1j * a.T @ a)
    return np.sum(W * ((u * np.sin(s)) @ vt).imag)


def batched(f):
    w, v = np.linalg.eigh(f @ f.transpose(0, 2, 1))
    return np.sum(W * ((v * np.log(w)[:, None]) @ v.transpose(0, 2, 1)))


def in_loop(f):
    c = f @ f.T
    for step in range(5):
        w, v = np.linalg.eigh(c)
        c = (v * np.sqrt(w + step)) @ v.T
    return np.sum(W * c)


def repeated_root(c, count):
    if count <= 0:
        return c
    w, v = np.linalg.eigh(c)
    return repeated_root((v * np.sqrt(w)) @ v.T, count - 1)


def recursive(f):
    return np.sum(W * repeated_root(f @ f.T, int(0 * f[0, 0] + 2.5)))


def general_eigenvectors(a):
    w, v = np.linalg.eig(a.astype(complex))
    return np.sum(W * ((v * np.exp(w)) @ np.linalg.inv(v)).real)


def general_eigenvalues(a):
    return np.sum(np.exp(scipy.linalg.eigvals(a))).real


def with_cutoff(x):
    w, v = np.linalg.eigh(x @ x.T)
    assert w[0] > -1e-12
    is_kept = w > 1e-10
    return np.sum(WIDE[:5, :5] * ((v * np.where(is_kept, 1 / np.where(is_kept, w, 1), 0)) @ v.T))


def simple_vector(a):
    w, v = np.linalg.eigh(a + a.T)
    return np.sum(W[0] * v[:, -1]) ** 2 + w[-1]


def truncated_inverse(a):
    return np.sum(W * np.linalg.pinv(a, 0.3))


def values_of_lstsq(a):
    return np.sum(np.linalg.lstsq(a, W[0])[3] ** 3)


QUICK = {
    (bond_order, by_grad),
    (polar, by_grad),
    (ogden, by_hvp),
    (leading_columns, by_jvp),
    (with_cutoff, by_jvp),
}
CASES = {
    exponential: [ZERO, 1e-16 * W, 1e-10 * W, with_spectrum(0, 0, 1)],
    propagator: [ZERO, *TIED, np.diag([1.0, 2, 2]) + 1e-17 * W],
    generalised: TIED,
    bond_order: [np.zeros(6)],
    ogden: [*TIED, *NEARLY_TIED],
    of_singular_values: [EYE, ZERO, Q, with_spectrum(1, 0, 0), np.zeros((2, 4))],
    polar: [Q, *TIED],
    tikhonov: [np.zeros((5, 3)), np.ones((5, 3)), np.eye(5, 3) * [1, 2, 0]],
    leading_columns: [TALL, np.eye(5, 2), np.ones((5, 2))],
    complex_svd: [EYE, Q, ZERO, with_spectrum(1, 0, 0)],
    batched: [np.array([EYE, Q, EYE + 0.1 * W])],
    in_loop: TIED,
    recursive: TIED,
    general_eigenvectors: TIED,
    general_eigenvalues: [EYE, EYE + np.eye(3, k=1)],
    with_cutoff: [TALL, np.eye(5, 2)],
    simple_vector: [with_spectrum(1, 1, 3), with_spectrum(0, 0, 2)],
    truncated_inverse: [EYE, with_spectrum(1, 1, 0.1)],
    values_of_lstsq: [EYE],
}


@pytest.mark.parametrize(
    ("function", "way"),
    [
        (f, way) if (f, way) in QUICK else slow(f, way)
        for f in CASES
        for way in (by_grad, by_jvp, by_hvp)
    ],
)
def test_smooth_function(function, way):
    assert_derivative(function, way, CASES[function])


def test_function_that_varies_on_a_small_scale():
    def step(a):
        w, v = np.linalg.eigh(a + a.T)
        return np.sum(W * ((v * np.tanh(1e3 * (w - 2) + 0.3)) @ v.T))

    assert_derivative(step, by_grad, [EYE], radius=2e-5)


def test_matrix_in_small_units():
    found = anfora.grad(logarithm)(1e-21 * EYE)
    np.testing.assert_allclose(1e-21 * found, (W + W.T) / 2, atol=1e-9)


@pytest.mark.parametrize("way", [by_grad, slow(by_hvp), slow(by_grad_of_grad)])
def test_tiny_matrix_that_is_next_to_zero(way):
    assert_derivative(exponential, way, [1e-19 * W, 1e-27 * EYE, 1e-200 * W])


def band_energy(a, unit):
    w, v = np.linalg.eigh(a + a.T)
    return np.sum(W * ((v * w * np.tanh(w / unit)) @ v.T))


def lowest_state(a, unit):
    w, v = np.linalg.eigh(a + a.T)
    return unit * np.sum(W[0] * v[:, np.argmin(w)]) ** 2


@pytest.mark.slow
@pytest.mark.parametrize("function", [band_energy, lowest_state])
def test_units_do_not_matter(function):
    gradient = anfora.grad(function)
    for point in (W, with_spectrum(1, 2, 2)):
        np.testing.assert_allclose(gradient(1e-21 * point, 1e-21), gradient(point, 1.0), atol=1e-9)


def test_single_precision():
    found = anfora.grad(logarithm)(EYE.astype("f4"))
    np.testing.assert_allclose(found, ((W + W.T) / 2).astype("f4"), atol=2e-3, strict=True)


@pytest.mark.slow
def test_second_order_in_single_precision():
    point, v = TIED[1].astype("f4"), W.astype("f4")
    assert by_hvp(logarithm)(point, v) == pytest.approx(fitted(logarithm, TIED[1], W, 2), rel=2e-2)


@pytest.mark.slow
def test_large_cluster():
    def total(a):
        w, v = np.linalg.eigh(a + a.T)
        return np.sum((v * np.exp(w)) @ v.T)

    zeros = np.zeros((200, 200))
    np.testing.assert_allclose(anfora.hvp(total)(zeros, zeros + 1), 4 * 200, rtol=2e-6)


@pytest.mark.parametrize("way", [by_grad, slow(by_hvp), slow(by_grad_of_grad)])
def test_within_a_checkpoint(way):
    found = anfora.jit(way(anfora.checkpoint(logarithm)))(EYE, W)
    assert found == pytest.approx(fitted(logarithm, EYE, W, ORDERS[way]), rel=1e-7)


def test_pullback_given_to_python():
    for point in TIED:
        assert by_vjp(logarithm)(point, W) == pytest.approx(fitted(logarithm, point, W, 1))


@pytest.mark.parametrize("mode", ["forward", slow("reverse")])
def test_jacobian_is_nan_only_where_there_is_none(mode):
    def vectors(t):
        return np.linalg.eigh(np.diag([1.0, 1, 3]) + t[0] * (W + W.T))[1][0, 1:]

    tied, simple = anfora.jacobian(vectors, mode=mode)(np.zeros(1))[:, 0]
    assert np.isnan(tied)
    assert simple == pytest.approx((W + W.T)[0, 2] / 2)


def test_one_vector_of_a_repeated_pair_has_no_derivative():
    def overlap(a):
        return np.sum(W[0] * np.linalg.eigh(a + a.T)[1][:, 0]) ** 2

    slope = anfora.jit(by_grad(overlap))
    assert all(np.isnan(slope(point, W)) for point in (*TIED, NEARLY_TIED[0]))


def test_one_vector_of_a_close_pair_has_its_large_derivative():
    def element(a):
        return np.linalg.eigh(a)[1][1, 0]

    found = anfora.grad(element)(np.diag([1.0, 1 + 2.0**-24]))
    np.testing.assert_allclose(found, [[0, 0], [-(2.0**24), 0]], rtol=1e-7)


def test_value_writes_output_and_callbacks_are_those_of_one_run(capsys):
    calls = []

    def draw():
        calls.append(1)
        return 1.0 + len(calls)

    def noisy(a, history):
        history[0] += 1
        a *= history[0]
        w, v = np.linalg.eigh((a + a.T) / 2)
        history[1:] = w
        print(w[0], w[2])
        return anfora.pure_callback(draw, 0.0) * np.sum(W * ((v * np.log(w)) @ v.T)), w

    a, history = np.eye(3), np.array([3.0, 0, 0, 0])
    (value, w), gradient = anfora.value_and_grad(noisy, has_aux=True)(a, history)
    assert value == pytest.approx(2 * np.log(4) * np.trace(W), rel=1e-14)
    np.testing.assert_allclose(gradient, W + W.T, atol=1e-9)
    assert (list(w), list(history), a.tolist()) == ([4] * 3, [4] * 4, (4 * EYE).tolist())
    assert (capsys.readouterr().out, calls) == ("4.0 4.0\n", [1])


@pytest.mark.slow
def test_value_that_holds_an_inner_gradient():
    def penalty(a):
        return np.sum(anfora.grad(logarithm)(a) ** 2)

    value, gradient = anfora.value_and_grad(penalty)(EYE)
    symmetric = (W + W.T) / 2
    assert value == pytest.approx(np.sum(symmetric**2), rel=1e-10)
    np.testing.assert_allclose(gradient, -2 * symmetric @ symmetric, atol=1e-7)


def test_function_that_cannot_run_again_is_refused_only_at_a_tie():
    def logged(a, log):
        log.append(a[0, 0])
        return logarithm(a)

    gradient = anfora.grad(logged)
    point = with_spectrum(1, 2, 3)
    assert np.sum(gradient(point, [1.0]) * W) == pytest.approx(fitted(logarithm, point, W, 1))
    with pytest.raises(anfora.CompileError, match="changes an outer container"):
        gradient(EYE, [1.0])


def count_of(name, compiled, *args):
    return sum(node.op.name == name for node in translated(compiled, args).program.nodes())


def test_there_is_one_copy_of_the_code_and_no_needless_loop():
    assert count_of("eigh_lower", anfora.grad(logarithm), EYE) == 1
    assert count_of("loop", anfora.hvp(logarithm), EYE, W) == 1
    assert count_of("loop", anfora.grad(ogden), EYE) == 0


@pytest.mark.slow
def test_on_xla():
    assert_derivative(logarithm, by_grad, [*TIED, with_spectrum(1, 2, 3)], backend="xla")


# Several factorisations

RING = np.ones((3, 3)) - EYE


def occupations(a):
    w, v = np.linalg.eigh(a + a.T)
    return (v / (1 + np.exp(w))) @ v.T


def eigenvalues_beside_vectors(pair):
    return ogden(pair[0]) + logarithm(pair[1])


def singular_values_beside_vectors(pair):
    return np.sum(np.log(np.linalg.svd(pair[0], compute_uv=False)) ** 2) + polar(pair[1])


@pytest.mark.parametrize(
    ("function", "way"),
    [
        (eigenvalues_beside_vectors, by_hvp),
        slow(eigenvalues_beside_vectors, by_hessian),
        slow(singular_values_beside_vectors, by_hvp),
        slow(singular_values_beside_vectors, by_grad_of_grad),
    ],
)
def test_either_of_two_matrices_may_be_tied(function, way):
    matrices = [EYE, NEARLY_TIED[1], with_spectrum(1, 2, 3)]
    assert_derivative(function, way, [np.array([a, b]) for a in matrices for b in matrices])


def hencky_strain(f):
    v = np.linalg.eigh(f.T @ f)[1]
    return np.sum(W * ((v * np.log(np.linalg.svdvals(f)[::-1])) @ v.T))


def two_solvers(a):
    v = scipy.linalg.eigh(a + a.T, lower=False)[1]
    return np.sum(W * ((v * np.exp(np.linalg.eigvalsh(a + a.T) / 2)) @ v.T))


@pytest.mark.parametrize(
    ("function", "way"),
    [
        (hencky_strain, by_grad),
        slow(hencky_strain, by_hvp),
        slow(hencky_strain, by_grad_of_grad),
        slow(two_solvers, by_jvp),
        slow(two_solvers, by_hvp),
    ],
)
def test_values_paired_with_the_vectors_of_another_factorisation(function, way):
    assert_derivative(function, way, [*TIED, with_spectrum(1, 1, 1), NEARLY_TIED[1]])


@pytest.mark.slow
def test_kink_beside_two_ties_keeps_its_convention():
    def penalised(a):
        return ogden(a) + logarithm(a) + abs(a[0, 1])

    np.testing.assert_allclose(anfora.grad(penalised)(EYE), 3.4 * EYE + (W + W.T) / 2, atol=1e-9)


@pytest.mark.slow
def test_ties_that_the_arguments_cannot_undo():
    def on_a_ring(t):
        return ogden(EYE + t[0] * RING) + logarithm(EYE + t[1] * RING)

    for way in (by_grad, by_hvp):
        assert_derivative(on_a_ring, way, [np.zeros(2), np.array([0.2, 0.1])])


@pytest.mark.parametrize(
    "odd",
    [
        lambda t: occupations(t * (W + W.T))[0, 1],
        slow(lambda t: np.sum(W * occupations(t * W))),
        slow(lambda t: polar(EYE + t * RING)),
    ],
)
def test_curvature_that_is_zero_by_cancellation(odd):
    product = anfora.hvp(odd)
    assert [product(t, 1.0) for t in (0.0, 1e-12, 1e-17, 1e-30)] == pytest.approx([0] * 4, abs=1e-7)


@pytest.mark.slow
def test_small_pole_is_not_taken_for_rounding():
    def lowest(a):
        return 1e-9 * np.linalg.eigvalsh(a + a.T)[0]

    assert np.isnan(by_hvp(lowest)(ZERO, W))


# The extra vectors of a full factorisation


@pytest.mark.parametrize(
    "basis_of",
    [
        lambda a: np.linalg.svd(a)[0],
        lambda a: np.linalg.qr(a, "complete")[0],
        slow(lambda a: scipy.linalg.svd(a.T)[2].T),
        slow(lambda a: scipy.linalg.qr(a + 1j * a**2)[0].real),
    ],
)
def test_extra_vectors_have_no_derivative(basis_of):
    with pytest.raises(anfora.CompileError, match="extra vectors"):
        anfora.grad(lambda a: np.sum(WIDE[:5, :5] * basis_of(a)))(TALL)
    tangent = anfora.jvp(basis_of, (TALL,), (TALL**2,))[1]
    assert np.isfinite(tangent[:, :2]).all()
    assert np.isnan(tangent[:, 2:]).all()


def test_projector_on_the_extra_vectors_has_a_gradient():
    def projector(a):
        null = np.linalg.qr(a, "complete")[0][:, 2:]
        return np.sum(WIDE[:5, :5] * (null @ null.T))

    assert_derivative(projector, by_grad, [TALL])


def test_a_single_extra_vector_has_a_derivative():
    def normal(a):
        return np.sum(W[0] * np.linalg.svd(a)[2][-1]) ** 2

    assert_derivative(normal, by_jvp, [W[1:], np.eye(2, 3)])
