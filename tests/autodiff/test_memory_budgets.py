"""`checkpoint(f, memory=...)`: the gradient is the plain one, and the budget is kept."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora import checkpoint, grad
from anfora.native.runtime import audit
from anfora.ops.differentiation import tape
from tests.support.harness import interpreted

CELLS = 5000
C = np.linspace(0.3, 0.6, CELLS)
BUDGET = 40 * C.nbytes
slow = pytest.mark.slow


def assert_close(found, expected):
    assert np.any(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11 * np.max(np.abs(expected)))


@pytest.fixture
def short_segments(monkeypatch):
    """Lets a small budget do, so that small arrays need many checkpoints."""
    monkeypatch.setattr(tape, "_SEGMENT_BYTES", 256)


def step(old, now, new, c):
    bend = now[2:] - 2 * now[1:-1] + now[:-2]
    new[1:-1] = 2 * now[1:-1] - old[1:-1] + c[1:-1] ** 2 * bend


def pulse(c):
    old, now, new = np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(c))
    now[8] = 1.0
    return old, now, new


def swapped_buffers(c):
    (old, now, new), trace = pulse(c), []
    first = old
    for _ in range(400):
        step(old, now, new, c)
        old, now, new = now, new, old
        trace.append(now[5])
    return np.sum(np.array(trace) ** 2) + first @ now


def while_loop(c):
    (old, now, new), trace, time = pulse(c), [0.0], 0.0
    while time < 120:
        step(old, now, new, c)
        old, now, new = now, new, old
        trace.append(now[5] + trace[-1] / 2)
        time += c[0]
    return np.sum(np.array(trace) ** 2) * time


def snapshots(c):
    u, kept, probes = c.copy(), [], []
    for t in range(400):
        u = np.sin(u + c)
        probes.append(u[:3] * 2)
        if t % 150 == 7:
            kept.append(u)
    return sum(np.sum(x * x) for x in kept) + sum(x[0] * x[2] for x in probes)


def history_rows(c):
    u, rows = c.copy(), np.zeros((400, 20))
    for t in range(400):
        u[1:] = np.sin(u[:-1] + c[1:])
        rows[t] = u[:20]
    return np.sum(rows**2)


def last_items(c):
    u, history = c.copy(), [c[:70] * 1.0, c[:70] * 2.0]
    while len(history) < 300:
        u = np.sin(u + c) * history[-1][0]
        history.append(np.cos(history[-1] * u[:70] + history[-2]))
    return np.sum(history[-1] * history[100]) + np.sum(u)


def buffers_in_a_list(c):
    buffers = [c.copy(), c * 2, c * 3]
    for t in range(300):
        buffers[t % 3] = np.sin(buffers[(t + 1) % 3] + c)
        buffers[(t + 2) % 3][1:] *= c[1:]
    return buffers[0] @ buffers[1]


def species(c):
    fields = [np.sin(c * k) for k in range(int(c[0] * 7))]
    receivers = [[] for _ in fields]
    for _ in range(100):
        for k in range(len(fields)):
            fields[k] = np.sin(fields[k - 1] + c)
            fields[k - 1][1:] *= fields[k][:-1]
            receivers[k].append(fields[k][7])
    return fields[0] @ fields[1] + np.sum(np.array(receivers) ** 2)


def rebuilt_list(c):
    fields = [c * k for k in range(int(c[0] * 7))]
    for _ in range(100):
        fields = [np.sin(fields[k - 1] + c) for k in range(len(fields))]
    return fields[0] @ fields[1]


class Wave:
    def __init__(self, c):
        self.old, self.now, self.new = pulse(c)
        self.energy, self.trace = np.zeros(len(c)), []

    def run(self, c):
        for _ in range(300):
            step(self.old, self.now, self.new, c)
            self.old, self.now, self.new = self.now, self.new, self.old
            self.energy = np.tanh(self.energy + self.now**2)
            self.trace.append({"left": self.now[5], "right": self.now[10]})
        return np.sum(self.energy) + sum(x["left"] * x["right"] for x in self.trace)


def object_fields(c):
    return Wave(c).run(c)


def nested_loops(c):
    total = 0.0
    for shot in range(len(c) // 1700 + 9):
        old, now, new = pulse(c)
        for _ in range(50 + 10 * shot):
            step(old, now, new, c)
            old, now, new = now, new, old
            total += now[shot] ** 2
    return total


def three_levels(c):
    u, trace = c.copy(), []
    for i in range(12):
        for j in range(i % 3 + 1):
            k = 0
            while k < 30 + j:
                u[1:] = np.sin(u[:-1] + c[1:])
                k += 1
                trace.append(u[9])
    return np.sum(u) + np.sum(np.array(trace) ** 2)


def loops_in_a_row(c):
    u, gain = c.copy(), c * 2
    for _ in range(200):
        u = np.sin(u + gain)
    gain[1:] = u[1:]
    if u[0] > 0:
        for t in range(10**6):
            u[1:] = np.cos(u[:-1] * gain[1:])
            if t * c[0] > 60:
                break
    return u @ u


def power(u, n):
    return u if n == 0 else np.sin(power(u, n - 1) + u)


def recursion_in_a_trip(c):
    u = c
    for t in range(150):
        u = power(u, t % 3) + c
    return u @ u


@pytest.mark.parametrize(
    "function",
    [
        *(swapped_buffers, while_loop, snapshots, last_items, nested_loops),
        *(
            pytest.param(function, marks=slow)
            for function in (
                *(history_rows, buffers_in_a_list, object_fields, three_levels),
                *(species, rebuilt_list, loops_in_a_row, recursion_in_a_trip),
            )
        ),
    ],
)
def test_budget_is_kept(function, monkeypatch):
    monkeypatch.setattr(anfora.config, "disable", ["checkpoint_large_states"])
    found, budget = [], 2 * BUDGET
    plain, bounded = (
        audit.peak_bytes_of(lambda f=f: found.append(grad(f)(C)))
        for f in (function, checkpoint(function, budget))
    )
    assert_close(found[1], found[0])
    assert bounded < budget < plain / 3


def needed_for(function, budget, c):
    with pytest.raises(MemoryError, match=f"of {budget:,} bytes is too small") as raised:
        grad(checkpoint(function, budget))(c)
    assert re.match(r"\s*(for|while) ", str(raised.traceback[-1].statement))
    return int(re.search(r"Allow ([\d,]+)", str(raised.value))[1].replace(",", ""))


def test_too_small_a_budget_says_what_is_needed():
    c = C[:500]
    needed = needed_for(swapped_buffers, 1000, c)
    assert needed_for(swapped_buffers, needed - 1, c) == needed
    assert_close(grad(checkpoint(swapped_buffers, needed))(c), grad(swapped_buffers)(c))


@slow
def test_an_inner_loop_asks_for_more():
    c = C[:500]
    needed = needed_for(nested_loops, needed_for(nested_loops, 1000, c), c)
    assert_close(grad(checkpoint(nested_loops, needed))(c), grad(nested_loops)(c))


def test_no_bound_keeps_the_square_root():
    peak = audit.peak_bytes_of(lambda: grad(checkpoint(swapped_buffers, 0))(C))
    assert peak < 2 * np.sqrt(400) * 3 * C.nbytes


def swaps_its_arguments(c, old, now, new):
    for _ in range(101):
        step(old, now, new, c)
        old, now, new = now, new, old
    return old @ now


def changes_an_object(c, wave):
    for _ in range(101):
        wave.energy = np.tanh(wave.energy + c)
        wave.trace.append(wave.energy[5])
    return np.sum(wave.energy) + sum(wave.trace)


@pytest.mark.parametrize(
    ("loss", "make"), [(swaps_its_arguments, pulse), (changes_an_object, lambda c: [Wave(c)])]
)
def test_the_callers_memory_ends_as_in_python(loss, make, short_segments):
    def run(function):
        args = make(C[:40])
        return grad(function)(C[:40], *args), [getattr(x, "__dict__", x) for x in args]

    found, expected = run(checkpoint(loss, 30_000)), run(loss)
    assert_close(found[0], expected[0])
    np.testing.assert_equal(found[1:], expected[1:])


def test_a_pullback_leaves_the_callers_memory_alone():
    def run(function):
        buffers = pulse(C[:40])
        pullback = anfora.vjp(function, C[:40], *buffers)[1]
        return pullback(1.0)[0], pullback(2.0)[0], *buffers

    assert_close(run(checkpoint(swaps_its_arguments, 0)), run(swaps_its_arguments))


def test_a_checkpoint_with_no_budget_may_swap_buffers():
    def calls(c, wrap):
        value = 0.0
        for _ in range(int(c[0] * 20)):
            value = wrap(swapped_buffers)(c * np.cos(value))
        return value

    found, wraps = [], (checkpoint, lambda f: f)
    peaks = [audit.peak_bytes_of(lambda x=x: found.append(grad(calls)(C[:999], x))) for x in wraps]
    assert_close(*found)
    assert peaks[0] < peaks[1] / 3


def short_wave(c):
    (old, now, new), trace = pulse(c), []
    while len(trace) < 60:
        step(old, now, new, c)
        old, now, new = now, new * 1.0, old
        trace.append(now[5:7] * c[:2])
    return np.array([trace[20][0], sum(x @ x for x in trace)])


def total(function):
    return lambda c: np.sum(function(c) ** 2)


def pulled_twice(function):
    def pull(c):
        pullback = anfora.vjp(function, c)[1]
        return [pullback(np.array([1.0, 0.0])), pullback(np.array([0.5, 2.0]))]

    return pull


WAYS = {
    "hvp": lambda f: lambda c: anfora.hvp(total(f))(c, c),
    "vjp": pulled_twice,
    "interpreter": lambda f: interpreted(grad(total(f))),
    "jacobian": lambda f: anfora.jacobian(f, mode="reverse"),
    "hessian": lambda f: anfora.hessian(total(f)),
    "checkpoint": lambda f: grad(checkpoint(total(f))),
    "in a loop": lambda f: grad(lambda c: sum(total(f)(c / n) for n in range(1, len(c)))),
    "over jvp": lambda f: grad(lambda c: np.sum(anfora.jvp(f, (c,), (c,))[1])),
}


@pytest.mark.parametrize("way", [pytest.param(x, marks=[slow] * (x != "vjp")) for x in WAYS])
def test_other_derivatives(way, short_segments):
    c = C[::400].copy()
    assert_close(WAYS[way](checkpoint(short_wave, 60_000))(c), WAYS[way](short_wave)(c))


def test_effects_happen_once(capsys, open_world, short_segments):
    steep = anfora.custom_vjp(lambda x: np.sin(x))
    steep.defvjp(lambda x: (steep(x), x), lambda x, d: (d * np.cos(x) * 1.01,))

    def noisy(c, generator):
        u, v = c.copy(), c * 2
        for t in range(100):
            v[:] = steep(u) + generator.normal() * c
            u, v = v, u
            print(t)
        return u @ v

    def run(function):
        generator = np.random.default_rng(0)
        return grad(function)(C[:100], generator), generator.random(), capsys.readouterr().out

    found, expected = run(checkpoint(noisy, 30_000)), run(noisy)
    assert_close(found[0], expected[0])
    assert found[1:] == expected[1:]


def window(c):
    recent = [c, c * 2]
    for _ in range(100):
        recent.append(np.sin(recent[-1] * recent[-2]) + c)
        if len(recent) > c[0] * 20:
            recent.pop(0)
    return np.sum(recent[-1])


def changed_items(c):
    fields = [c * 2]
    for t in range(100):
        fields.append(np.cos(fields[t // 2]))
        fields[t][:] *= c
    return np.sum(fields[3])


def test_a_list_that_loses_items_is_an_error_under_a_bound():
    c = C[:100]
    with pytest.raises(MemoryError, match=r"cannot be kept.*removed from"):
        grad(checkpoint(window, BUDGET))(c)
    assert_close(grad(checkpoint(window, 0))(c), grad(window)(c))


@dataclass
class Moment:
    u: np.ndarray
    time: float


def kept_states(c):
    state, kept = Moment(c * 2, 0.0), []
    for t in range(100):
        state = Moment(np.sin(state.u + c), state.time + c[0])
        if t % 30 == 0:
            kept.append(state)
    return sum(x.time * x.u[3] for x in kept)


@slow
@pytest.mark.parametrize(("function", "budget"), [(changed_items, 0), (kept_states, 60_000)])
def test_a_list_of_state_is_copied(function, budget, short_segments):
    c = C[:20]
    assert_close(grad(checkpoint(function, budget))(c), grad(function)(c))


def test_recursion_is_counted():
    def descent(c):
        return np.sum(power(c, int(c[0] * 500)))

    bounded = grad(checkpoint(descent, BUDGET))
    with pytest.raises(MemoryError, match="too small"):
        bounded(C)
    assert_close(bounded(C / 20), grad(descent)(C / 20))


def sines(x):
    for _ in range(30):
        x = np.sin(x)
    return np.sum(x)


def test_an_inner_reverse_pass_is_refused():
    def slope(x):
        return grad(sines)(x) ** 2

    with pytest.raises(anfora.CompileError, match=r"cannot be kept.*within the function"):
        grad(checkpoint(slope, BUDGET))(1.0)


def test_a_second_reverse_pass_is_refused():
    with pytest.raises(anfora.CompileError, match="second reverse pass"):
        grad(grad(checkpoint(sines, BUDGET)))(1.0)


@slow
def test_xla_refuses_a_bound():
    pytest.importorskip("jax")

    with pytest.raises(anfora.CompileError, match="cannot be kept"):
        grad(checkpoint(sines, BUDGET), backend="xla")(C)
    assert_close(grad(checkpoint(sines, 0), backend="xla")(C), grad(sines)(C))
