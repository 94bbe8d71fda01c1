"""Compiled functions behave like functions, and say when they compile."""

import copy
import doctest
import inspect
import logging
import os
import pickle
import pydoc
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora import opt
from anfora.driver.recompile_log import STORM
from anfora.ir import ops
from anfora.opt import X


def energy(x: float, mass=2.0, *, unit=1.0):
    """Kinetic.

    >>> 1 + 1
    2
    """
    return unit * mass * x * x / 2


@pytest.mark.parametrize(
    "transform",
    [anfora.jit, anfora.value_and_grad, anfora.hessian, anfora.vmap, anfora.custom_jvp],
)
def test_name_docstring_and_signature_are_kept(transform):
    made = transform(energy)
    assert (made.__name__, made.__doc__) == ("energy", energy.__doc__)
    assert inspect.signature(made) == inspect.signature(energy)


def test_help_and_doctest_see_a_function():
    compiled = anfora.grad(energy)
    assert repr(compiled) == "<compiled grad(energy)>"
    assert "energy(x: float, mass=2.0, *, unit=1.0)" in pydoc.plain(pydoc.render_doc(compiled))
    assert len(doctest.DocTestFinder().find(compiled)[0].examples) == 1
    assert str(inspect.signature(anfora.hvp(energy))) == "(x, v, /, *rest, **kwargs)"


@dataclass
class Spring:
    stiffness: float

    @anfora.jit
    def energy(self, x):
        return self.stiffness * x * x / 2

    force = anfora.grad(energy, 1)

    @classmethod
    @anfora.jit
    def of(cls, softness):
        return cls(1 / softness)

    @property
    @anfora.jit
    def softness(self):
        return 1 / self.stiffness


def test_methods():
    spring = Spring.of(0.25)
    assert (spring, spring.softness, spring.force(3.0)) == (Spring(4.0), 0.25, 12.0)
    assert list(inspect.signature(spring.force).parameters) == ["x"]


# Pickling


@opt.rule(ops.log[ops.add[X, 1]])
def use_log1p(node, x):
    return ops.log1p(x)


def growth(rate):
    return np.log(1.0 + rate)


@anfora.custom_jvp
def rounded(x):
    return np.round(x)


rounded.defjvp(lambda primals, tangents: (rounded(*primals), *tangents))


def sent(value):
    return pickle.loads(pickle.dumps(value))


def test_pickling():
    assert sent(Spring.energy) is Spring.energy
    assert sent(Spring(4.0).energy)(3.0) == 18.0
    assert sent(Spring(4.0).force)(3.0) == 12.0
    assert sent(anfora.jit(growth, rules=[use_log1p]))(1e-20) == 1e-20
    assert sent(anfora.grad(rounded))(0.3) == 1.0
    assert copy.deepcopy(anfora.hvp(energy))(1.0, 3.0) == 6.0


def test_copies_of_one_function_compile_once(messages):
    slope = anfora.grad(anfora.jit(energy))
    assert [sent(slope)(x) for x in (1.0, 2.0)] == [2.0, 4.0]
    assert len(messages()) == 1


def test_copy_of_a_method_has_its_objects_present_state():
    slope = anfora.grad((spring := Spring(4.0)).energy)
    before, spring.stiffness = sent(slope)(1.0), 5.0
    assert (before, sent(slope)(1.0)) == (4.0, 5.0)


SCRIPT = """
import multiprocessing
import anfora

SCALE = 1.0

@anfora.jit
def power(x, n=3):
    return SCALE if n == 0 else x * power(x, n - 1)

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(power, [1.0, 2.0], chunksize=1))
    from joblib.externals.loky import get_reusable_executor

    for SCALE in (1.0, 2.0):
        print(get_reusable_executor(1).submit(power, 2.0).result())
"""


def test_function_of_a_script_reaches_the_workers_of_multiprocessing_and_joblib(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("[1.0, 8.0]\n8.0\n16.0\n", "")


# Plain Python


def test_disable_jit_applies_at_once_and_leaves_derivatives(monkeypatch):
    compiled, lines = anfora.jit(energy), []
    compiled(1.0)
    monkeypatch.setattr(anfora.config, "disable_jit", True)
    earlier = sys.getprofile()
    sys.setprofile(lambda frame, *_: lines.append(frame.f_code))
    try:
        assert compiled(3.0) == 9.0
    finally:
        sys.setprofile(earlier)
    assert energy.__code__ in lines
    assert anfora.jit(os.getpid)() == os.getpid()
    assert anfora.jit(anfora.grad(compiled))(3.0) == 6.0


def test_disable_jit_from_the_environment(monkeypatch):
    monkeypatch.setenv("ANFORA_DISABLE_JIT", "1")
    assert type(anfora.config)().disable_jit
    monkeypatch.setenv("ANFORA_DISABLE_JIT", "yes")
    with pytest.raises(ValueError, match="ANFORA_DISABLE_JIT must be 0 or 1"):
        type(anfora.config)()


# Logging


@pytest.fixture
def messages(caplog):
    caplog.set_level(logging.INFO, "anfora")

    def at(level=logging.INFO):
        found = [r.getMessage() for r in caplog.records if r.levelno == level]
        return [re.sub(r" in [\d.]+ s", "", message) for message in found]

    return at


MODE = "plain"


def first(x, options=None):
    return x[0] if MODE == "plain" else 0.0


def test_each_compilation_is_logged_with_its_cause(messages, monkeypatch):
    compiled, x = anfora.jit(first), np.ones(2)
    for args in [(x,), (x,), (np.ones(3),), (x.astype("f4"),), (x, {"a": 1}), (x, {"a": True})]:
        compiled(*args)
    monkeypatch.setitem(globals(), "MODE", "zero")
    compiled(x, {"a": True})
    assert [message.removeprefix("compiled first again, because ") for message in messages()] == [
        "compiled first, for (x: float64[2])",
        "`x` was float64[2] and is now float64[?=3]",
        "`x` was float64[?=3] and is now float32[?=2]",
        "it was called with (x) and now with (x, options)",
        "`options['a']` was int and is now bool",
        "`MODE` was 'plain' and is now 'zero'",
    ]


def test_storm_of_variants_warns_once(messages):
    compiled = anfora.jit(lambda label: 0)
    for n in range(STORM + 2):
        compiled(str(n))
    (warning,) = messages(logging.WARNING)
    assert __file__ in warning
    assert warning.endswith(f"because `label` was '{STORM - 2}' and is now '{STORM - 1}'")


def test_storm_of_new_functions_warns_once(messages):
    for _ in range(STORM + 2):
        anfora.jit(lambda: 0)()
    (warning,) = messages(logging.WARNING)
    assert "Make it once, outside the loop" in warning


def test_attributes_of_a_callable_object_are_not_taken_for_options():
    class Model:
        _backend, _rules = "numpy", ["simpson"]

        def __call__(self, x):
            return x * x

    assert anfora.grad(Model())(3.0) == 6.0
