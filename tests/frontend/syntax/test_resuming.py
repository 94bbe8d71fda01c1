"""A change of plan does not start the translation over. See Note [Resuming]."""

import runpy

import numpy as np
import pytest

import anfora
from anfora.frontend import entry
from tests.support.compare import difference

X = np.linspace(0, 2, 40)


@pytest.fixture
def attempts(monkeypatch):
    calls, attempt = [], entry._attempt
    monkeypatch.setattr(entry, "_attempt", lambda *args: calls.append(args) or attempt(*args))
    return calls


def function_of(lines, folder):
    text = "\n    ".join(["def f(x):", "total = 0.0", *lines, "return total"])
    (folder / "model.py").write_text(text)
    return runpy.run_path(str(folder / "model.py"))["f"]


def test_lists_that_grow(attempts, tmp_path):
    unit = "kept{0} = []\n    total += 1\n    for v in x:\n        if v > 0.{0}: kept{0}.append(v)"
    f = function_of([f"{unit.format(n)}\n    total += sum(kept{n})" for n in range(8)], tmp_path)
    assert difference(anfora.jit(f)(X), f(X)) is None
    assert len(attempts) == 1


@pytest.mark.usefixtures("open_world")
def test_arms_that_are_traps(attempts, tmp_path):
    f = function_of([f"if x[{n}] > 5: eval('1')\n    total += x[{n}]" for n in range(8)], tmp_path)
    assert difference(anfora.jit(f)(X), f(X)) is None
    assert len(attempts) == 1


def test_what_was_written_before_the_refusal_is_undone():
    def f(x):
        state, y = {"count": 0}, x.copy()
        kept = []
        state["count"] += 1
        y *= 2
        for v in y:
            if v > 1:
                kept.append(v)
        return state, y, kept

    assert difference(anfora.jit(f)(X), f(X)) is None


def test_an_assigned_shape_is_undone():
    def f(x):
        y, items = np.arange(6.0) * x[-1], []
        y.shape = (2, 3)
        while len(items) < x[-1]:
            items.append(y[1, 0])
        return sum(items)

    assert anfora.jit(f)(X) == f(X)


@pytest.mark.usefixtures("open_world")
def test_an_arm_that_conflicts_with_the_other_is_a_trap():
    def f(x):
        items = (v * 2 for v in x) if x[0] < 1 else (v + 1 for v in x)
        return sum(items)

    for x in (X, X + 1):
        assert difference(anfora.grad(f)(x), np.full(40, 2.0 if x[0] < 1 else 1.0)) is None
