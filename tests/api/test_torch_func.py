"""`to_torch` under `torch.func`, against the same function written for PyTorch."""

import itertools

import numpy as np
import pytest

import anfora

GAIN = np.array([2.0])


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def model(x, weights):
    y = np.sin(x * weights)
    return np.sum(y * y[0])


@pytest.fixture(scope="module")
def ours(torch):
    return anfora.to_torch(model)


def _nests(func, ones):
    def in_x(transform):
        return lambda f: lambda xs, w: transform(f)(xs[0], w)

    def mapped(f):
        return func.vmap(f, (0, None))

    def pushed(f):
        return lambda x, w: func.jvp(f, (x, w), (ones, 2 * ones))[1]

    return {
        "grad": in_x(func.grad),
        "vjp": in_x(lambda f: lambda x, w: func.vjp(f, x, w)[1](ones[0])),
        "jvp": in_x(pushed),
        "jacrev": in_x(func.jacrev),
        "jacfwd": in_x(func.jacfwd),
        "hessian": in_x(func.hessian),
        "vmap": mapped,
        "vmap of grad": lambda f: mapped(func.grad(f)),
        "grad of vmap": lambda f: func.grad(lambda xs, w: mapped(f)(xs, w).prod(), (0, 1)),
        "vmap of vmap": lambda f: lambda xs, w: func.vmap(mapped(f), (None, 1))(xs, xs.T),
        "vmap of hessian": lambda f: mapped(func.hessian(f)),
        "jacfwd of vmap": lambda f: func.jacfwd(mapped(f)),
        "jacfwd of jacfwd": in_x(lambda f: func.jacfwd(func.jacfwd(f), 1)),
        "jacrev of jacfwd": in_x(lambda f: func.jacrev(func.jacfwd(f), 1)),
        "jacrev of jacrev": in_x(lambda f: func.jacrev(func.jacrev(f), 1)),
        "third order": in_x(lambda f: func.jacrev(func.hessian(f))),
    }


QUICK = "grad,jvp,jacrev,jacfwd,hessian,vmap,vmap of grad,vmap of hessian,jacfwd of vmap"
SLOW = (
    "vjp,grad of vmap,vmap of vmap,jacfwd of jacfwd,jacrev of jacfwd,jacrev of jacrev,third order"
)


@pytest.mark.parametrize(
    "name", [*QUICK.split(","), *(pytest.param(x, marks=pytest.mark.slow) for x in SLOW.split(","))]
)
def test_nests_of_transforms(torch, ours, name):
    def theirs(x, weights):
        y = torch.sin(x * weights)
        return torch.sum(y * y[0])

    xs = torch.linspace(0.1, 2, 6, dtype=torch.float64).reshape(3, 2)
    nest = _nests(torch.func, torch.ones(2, dtype=torch.float64))[name]
    torch.testing.assert_close(nest(ours)(xs, xs[1] + 1), nest(theirs)(xs, xs[1] + 1))


def test_reverse_mode_reads_the_tapes(torch, ours, monkeypatch):
    monkeypatch.delattr("anfora.api.pullback.Recording.replay")
    xs = torch.linspace(0.1, 2, 6, dtype=torch.float64).reshape(3, 2).requires_grad_()
    weights, slope = xs[1].detach(), anfora.vmap(anfora.grad(model), (0, None))
    expected = torch.from_numpy(slope(xs.detach().numpy(), weights.numpy()))
    torch.vmap(ours, (0, None))(xs, weights).sum().backward()
    torch.testing.assert_close(xs.grad, expected)
    found = torch.vmap(torch.func.jacrev(ours), (0, None))(xs.detach(), weights)
    torch.testing.assert_close(found, expected)


counter = itertools.count(1.0)


def draw(_):
    return next(counter)


def noisy(x):
    return x**2 * anfora.pure_callback(draw, 0.0, 0) * GAIN[0]


@pytest.mark.slow
def test_derivatives_of_each_item_see_what_its_own_run_saw(torch):
    f, first = anfora.to_torch(noisy), next(counter) + 1
    found = torch.vmap(torch.func.hessian(f))(torch.ones(3, dtype=torch.float64))
    assert found.tolist() == [4 * (first + n) for n in range(3)]
    assert next(counter) == first + 3


def summary(params, z):
    scaled = params["scale"] * params["data"][params["order"]] * z
    return {"wave": scaled * np.conj(z), "best": np.argmax(scaled.real), "unit": "m"}


@pytest.mark.slow
def test_dual_tensors_in_containers_and_complex_ones(torch):
    forward_ad, data = torch.autograd.forward_ad, np.array([1.0, 5.0])
    with forward_ad.dual_level():
        z = forward_ad.make_dual(torch.tensor(1 + 2j), torch.tensor(1j))
        scale = forward_ad.make_dual(torch.tensor(3.0), torch.tensor(1.0))
        params = {"order": torch.tensor([1, 0]), "data": data, "scale": scale, "count": 2}
        result = anfora.to_torch(summary)(params, z=z)
        assert forward_ad.unpack_dual(result["wave"]).tangent.tolist() == [85, 17]
        assert (result["best"].item(), result["unit"]) == (0, "m")


def test_batches_that_cannot_be_stacked_are_refused(torch):
    f = torch.vmap(anfora.to_torch(lambda x: {"up": x} if x > 0 else {"down": x}))
    with pytest.raises(ValueError, match="differ in more than their numbers"):
        f(torch.tensor([1.0, -1.0]))
    with pytest.raises(ValueError, match="empty batch"):
        f(torch.zeros(0))


def test_tape_does_not_read_a_tensor_that_was_written(torch, ours):
    x, weights = (torch.ones(20, dtype=torch.float64, requires_grad=n == 0) for n in range(2))
    loss = ours(x, weights)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda saved: saved.clone() if saved.numel() > 1 else saved, lambda saved: saved
    ):
        protected = ours(x, weights)
    weights += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    protected.backward()
    np.testing.assert_allclose(x.grad, anfora.grad(model)(np.ones(20), np.ones(20)))
