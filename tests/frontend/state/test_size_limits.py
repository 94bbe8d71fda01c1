"""Programs beyond the stated limits are refused, and below them the compiler's work is linear."""

import cProfile
import re

import generated
import numpy as np
import pytest
from generated import function_of

import anfora
from anfora.driver import dispatch
from anfora.frontend.state import size_limits
from anfora.native import long_graphs
from tests.support.harness import assert_same, assert_same_with_gradient
from tests.support.paths import ROOT


def long_sum(terms):
    return "def f(x):\n    return x" + " + x" * (terms - 1)


def elifs(count):
    cases = (f"    elif x < {k + 1}:\n        x = x * x + {k}\n" for k in range(1, count))
    return f"def f(x):\n    if x < 1:\n        x = -x\n{''.join(cases)}    return x"


def helpers(count, body="{}(x)"):
    chain = (f"def f{k + 1}(x):\n    return {body.format(f'f{k}')}\n" for k in range(count - 1))
    return f"def f0(x):\n    return -x\n{''.join(chain)}f = f{count - 1}"


def recursions(count):
    calls = "".join(f"    x = down(x, 'kind {k}')\n" for k in range(count))
    down = "def down(x, kind):\n    return x if x < 0 else down(x - 1, kind)\n"
    return f"{down}def f(x):\n{calls}    return x"


def assert_refused(text, bound):
    with pytest.raises(anfora.CompileError) as raised:
        anfora.jit(function_of(text))(1.5)
    cause, position, advice = raised.value.args
    assert (cause, advice) == (bound.cause.format(f"{bound.most:,}"), bound.advice)
    assert position.excerpt()[0] in text


@pytest.mark.parametrize(
    ("write", "bound"),
    [
        (long_sum, size_limits.NESTED_EXPRESSIONS),
        (elifs, size_limits.NESTED_BLOCKS),
        (helpers, size_limits.NESTED_CALLS),
        (recursions, size_limits.RECURSIVE_GRAPHS),
    ],
)
def test_just_beyond_a_limit(write, bound):
    assert_refused(write(bound.most + 2), bound)


@pytest.mark.parametrize(
    ("write", "size"), [(long_sum, 2000), (elifs, 150), (helpers, 280), (recursions, 50)]
)
def test_far_above_real_use(write, size):
    assert_same(function_of(write(size)), 1.5)


def test_calls_that_double_at_each_level(monkeypatch):
    monkeypatch.setattr(size_limits, "STEPS", size_limits.STEPS._replace(most=5000))
    assert_refused(helpers(60, "{0}(x) * {0}(-x)"), size_limits.STEPS)


def test_endless_variants(monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_VARIANTS", 3)
    length = anfora.jit(lambda text: len(text))
    assert [length("a" * n) for n in range(3)] == [0, 1, 2]
    with pytest.raises(anfora.CompileError, match="3 kinds of arguments"):
        length("more")
    assert length("aa") == 2


def test_limits_are_stated():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    bounds = [
        bound.most for bound in vars(size_limits).values() if isinstance(bound, size_limits.Bound)
    ]
    stated = re.findall(r"(?m)\| ([\d,]+) \|$", page)
    assert sorted(stated) == sorted(f"{most:,}" for most in (*bounds, dispatch.MOST_VARIANTS))


def python_calls(transform, write, size):
    """A measure of the compiler's work that does not depend on the machine."""
    text, args = write(size)
    with cProfile.Profile() as profile:
        transform(function_of(text))(*args)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    ("transform", "write"),
    [
        pytest.param(anfora.grad, generated.branches, marks=pytest.mark.slow),
        (anfora.jit, generated.early_returns),
        (anfora.jit, generated.scalar_lines),
        (anfora.grad, generated.nested_loops),
    ],
    ids=lambda function: function.__name__,
)
def test_work_is_linear(transform, write):
    small, large = generated.GROWTH[write]
    python_calls(transform, write, small)  # The first compilation also imports.
    first, second = (python_calls(transform, write, size) for size in (small, large))
    assert second / first < 1.3 * large / small


@pytest.mark.parametrize("write", generated.GROWTH, ids=lambda write: write.__name__)
def test_long_graph_is_emitted_in_parts(write, monkeypatch):
    monkeypatch.setattr(long_graphs, "_PART_NODES", 3)
    monkeypatch.setattr(long_graphs, "_LEAST_PARTS", 2)
    text, (x, n) = write(5)
    assert_same_with_gradient(function_of(text), np.float64(x), n)
