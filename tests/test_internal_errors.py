"""A fault inside the compiler says so, with the part at fault and the user's line."""

import dataclasses

import numpy as np
import pytest

import anfora
from anfora.autodiff.reverse.sweep import Sweep
from anfora.frontend.syntax.expressions import Evaluator
from anfora.native import emit
from anfora.native.cpython import entry
from anfora.optimizer.rules import RULES


def helper(x):
    return np.tanh(x)


def model(x):
    y = x / 4
    z = helper(-y)
    return z * y


def fail(*_, **__):
    raise KeyError("planted")


def failing_on(name, method):
    return lambda self, node: fail() if node.op.name == name else method(self, node)


def assert_reported(compiled, part, line):
    with pytest.raises(anfora.CompileError, match=f"^Anfora has a fault in {part},") as raised:
        compiled(1.0)
    assert raised.value.args[1].excerpt()[0] == line
    assert "Please report it" in str(raised.value)
    return raised.value


def test_in_the_front_end(monkeypatch):
    monkeypatch.setattr(Evaluator, "_UnaryOp", fail)
    error = assert_reported(anfora.jit(model), "the front end", "z = helper(-y)")
    assert error.__cause__.args == ("planted",)


def test_in_a_rule(monkeypatch):
    name = "divide_by_power_of_two"
    monkeypatch.setitem(RULES, name, dataclasses.replace(RULES[name], rewrite=fail))
    error = assert_reported(anfora.jit(model), "the pass simplify", "y = x / 4")
    assert "planted" in str(error.__cause__)


def test_in_a_pass_and_the_next_call_works(monkeypatch):
    compiled = anfora.grad(model)
    with monkeypatch.context() as patch:
        patch.setattr(Sweep, "_reverse", failing_on("tanh", Sweep._reverse))
        error = assert_reported(compiled, "the pass expand_gradients", "return np.tanh(x)")
    assert error.args[1].caller.function == "model"
    assert compiled(0.0) == 0.0


def test_in_code_generation(monkeypatch):
    monkeypatch.setattr(emit._Emitter, "_statement", failing_on("tanh", emit._Emitter._statement))
    assert_reported(anfora.jit(model), "code generation", "return np.tanh(x)")


def test_where_no_line_is_known_the_function_is_named(monkeypatch):
    monkeypatch.setattr(entry, "compile_units", fail)
    assert_reported(anfora.jit(model), "code generation", "def model(x):")
