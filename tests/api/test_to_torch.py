"""`to_torch`, as PyTorch's users call it."""

import copy
import io
import itertools
import tracemalloc

import numpy as np
import pytest

import anfora
from anfora.native.runtime import audit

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


def mixed(z, x):
    w = z * z * x + np.conj(z) * np.exp(1j * x)
    return w, np.sum(np.abs(w) ** 2), w[0] * 1j


def test_complex_derivatives_are_torchs_own(torch):
    f = anfora.to_torch(mixed)
    z = torch.tensor([1 + 2j, 0.3 - 1j], dtype=torch.complex128, requires_grad=True)
    x = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    w = z * z * x + z.conj() * torch.exp(1j * x)
    expected = torch.autograd.grad((w.abs() ** 2).sum() + w.imag.sum(), (z, x))
    found, total, _ = f(z.conj().conj(), x)
    torch.testing.assert_close(torch.autograd.grad(total + found.imag.sum(), (z, x)), expected)
    assert torch.autograd.gradcheck(f, (z, x))
    assert torch.autograd.gradgradcheck(f, (z, x))


class State:
    pass


def advance(x, state, log, counts):
    state.step += 1
    log.append(state.step)
    counts["calls"] += 1
    return np.sum(x**2 * state.mask) * state.step * state.gain


def test_writes_reach_the_caller_once(torch):
    state, log, mask, gain = State(), [0], torch.tensor([1.0, 0.0]), torch.tensor(2.0)
    state.step, state.mask, state.gain = 0, mask, gain
    x, f, counts = torch.ones(2, requires_grad=True), anfora.to_torch(advance), {"calls": 0}
    first, second = f(x, state, log, counts=counts), f(x, state, log, counts=counts)
    (slope,) = torch.autograd.grad(first + second, x, create_graph=True)
    slope.sum().backward()
    assert (first.item(), second.item(), slope.tolist()) == (2, 4, [12, 0])
    assert x.grad.tolist() == [12, 0]
    assert (state.step, log, counts) == (2, [0, 1, 2], {"calls": 2})
    assert state.mask is mask
    assert state.gain is gain


def rotate(items):
    items.append(items.pop(0))
    items.pop(0)
    raise ValueError("after the writes")


def test_tensors_that_are_moved_stay_tensors(torch):
    first, _, third = items = [torch.ones(2), torch.ones(2), torch.ones(2)]
    with pytest.raises(ValueError, match="after the writes"):
        anfora.to_torch(rotate)(items)
    assert list(map(id, items)) == [id(third), id(first)]


WORK = np.zeros(2)


def squares(x, out, state):
    WORK[:] = out[:] = state.last[:] = fresh = x * x
    return WORK, out, state.last, fresh, fresh, fresh[::-1], x


def test_results_share_memory_with_nothing(torch):
    x, out, state = torch.ones(2, dtype=torch.float64, requires_grad=True), np.zeros(2), State()
    state.last = np.zeros(2)
    f = anfora.to_torch(squares)
    results = f(x, out, state)
    arrays = [WORK, out, state.last, *(y.detach().numpy() for y in (x, *results))]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))
    loss = sum((y * y).sum() for y in results)
    f(2 * x, out, state)
    loss.backward()
    assert x.grad.tolist() == [26, 26]


def remember(x, state):
    state.last = 2 * x
    return state.last


def test_result_is_not_the_array_that_an_object_was_given(torch):
    (state := State()).last = np.zeros(2)
    result = anfora.to_torch(remember)(torch.ones(2, dtype=torch.float64), state)
    state.last += 1
    assert (result.tolist(), state.last.tolist()) == ([2, 2], [3, 3])


def relax(x):
    for _ in range(100):
        x = np.sin(x) + 0.1
    return np.sum(x)


def test_tape_is_freed_with_the_saved_tensors(torch):
    f, x = anfora.to_torch(relax), torch.ones(20, dtype=torch.float64, requires_grad=True)
    before, loss = audit.tally().live, f(x)
    loss.backward(retain_graph=True)
    assert audit.tally().live > before + 100
    loss.backward()
    assert audit.tally().live <= before + 1  # The gradient.
    np.testing.assert_allclose(x.grad, 2 * anfora.grad(relax)(np.ones(20)))


def test_backward_runs_again_where_torch_drops_the_tape(torch):
    f, x = anfora.to_torch(relax), torch.ones(20, dtype=torch.float64, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        loss = f(x)
    found = [*torch.autograd.grad(loss, x), torch.func.grad(f)(x.detach())]
    np.testing.assert_allclose(found, [anfora.grad(relax)(np.ones(20))] * 2)


def test_write_to_a_container_that_is_differentiated_is_refused_at_once(torch):
    (state := State()).step, state.weight = 0, torch.ones(2, requires_grad=True)

    def f(state):
        state.step += 1
        return np.sum(state.weight)

    with pytest.raises(anfora.CompileError, match="being differentiated"):
        anfora.to_torch(f)(state)
    assert state.step == 0
