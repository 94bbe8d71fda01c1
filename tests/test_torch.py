"""`to_torch`, as PyTorch's users call it."""

import copy
import io
import tracemalloc

import numpy as np
import pytest

import anfora

GAIN = np.array([2.0])


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")  # Not at the top: only the process that runs these pays.


def swing(stiffness, start, *, steps):
    angle, speed, angles = start[0], start[1], np.empty(steps)
    for n in range(steps):
        speed -= 0.1 * stiffness * np.sin(angle) + (0.01 * speed if speed > 0 else 0.0)
        angle += 0.1 * speed
        angles[n] = angle
    return angles


def test_first_and_second_derivatives_pass_torchs_checks(torch):
    simulate = anfora.to_torch(swing)
    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (2.0, [1.0, 0.5])]
    expected = swing(2.0, np.array([1.0, 0.5]), steps=5)
    np.testing.assert_allclose(simulate(*inputs, steps=5).detach().numpy(), expected)
    assert torch.autograd.gradcheck(lambda k, x: simulate(k, x, steps=5), inputs)
    assert torch.autograd.gradgradcheck(lambda k, x: simulate(k, x, steps=5), inputs)


def test_module_trains_and_is_saved(torch):
    class Pendulum(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.log_stiffness = torch.nn.Parameter(torch.tensor(0.0))
            self.simulate = anfora.to_torch(swing)

        def forward(self, start):
            return self.simulate(self.log_stiffness.exp(), start, steps=12)

    model, start = Pendulum(), torch.tensor([1.0, 0.0])
    observed = torch.from_numpy(swing(2.0, start.numpy(), steps=12))
    for _ in range(60):
        model.zero_grad()
        torch.nn.functional.mse_loss(model(start), observed).backward()
        with torch.no_grad():
            model.log_stiffness -= 2 * model.log_stiffness.grad
    assert model.log_stiffness.exp().item() == pytest.approx(2.0, 1e-4)
    assert model.log_stiffness.grad.dtype == torch.float32
    torch.save(copy.deepcopy(model).simulate, saved := io.BytesIO())
    loaded = torch.load(io.BytesIO(saved.getvalue()), weights_only=False)
    assert loaded.__wrapped__ is swing


def summary(data, params, offset):
    scaled = GAIN[0] * params["scale"] * data[params["order"]] + offset
    return {"total": scaled.sum(), "best": scaled.argmax(), "unit": "m", "reversed": scaled[::-1]}


def test_containers_keywords_and_later_writes(torch):
    scale, data = torch.tensor(3.0, requires_grad=True), np.array([1.0, 5.0])
    params = {"order": torch.tensor([1, 0]), "name": "a", "scale": scale}
    result = anfora.to_torch(summary)(data, offset=torch.tensor(1.0), params=params)
    assert (result["total"].item(), result["best"].item(), result["unit"]) == (38.0, 0, "m")
    assert (result["reversed"].tolist(), result["best"].requires_grad) == ([7.0, 31.0], False)
    data[:], GAIN[0] = 0.0, 0.0
    try:
        (result["total"] + result["reversed"][0]).backward()
    finally:
        GAIN[0] = 2.0
    assert scale.grad.item() == 14.0


def test_tensors_are_not_copied(torch):
    doubled, x = anfora.to_torch(lambda x: 2 * x), torch.ones(250_000, requires_grad=True)
    doubled(x)
    tracemalloc.start()
    try:
        result = doubled(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.sum().item(), peak < x.nbytes / 10) == (500_000, True)


def clear(x):
    x[0] = 0.0
    return x


def test_tensors_are_safe_from_writes(torch):
    x = torch.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        anfora.to_torch(clear)(x)
    anfora.to_torch(lambda x: x[:1])(x).zero_()
    assert x.tolist() == [1.0, 1.0]


def test_missing_torch_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .anfora\[torch\]"):
        anfora.to_torch(swing)
