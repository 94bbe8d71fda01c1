"""Programs from many fields, written without regard to what the compiler supports."""

import importlib
import pkgutil

import programs
import pytest
from compare import difference, gradient_difference, structure_difference
from harness import assert_same_outcome

import anfora

MODULES = [
    importlib.import_module(f"programs.{m.name}") for m in pkgutil.iter_modules(programs.__path__)
]


def name_of(module):
    return module.__name__.partition(".")[2]


@pytest.mark.parametrize("module", MODULES, ids=name_of)
def test_value_and_gradient(module):
    value, gradient = anfora.value_and_grad(module.objective)(*module.make_args())
    assert difference(value, module.objective(*module.make_args())) is None
    assert structure_difference(gradient, module.make_args()[0]) is None
    assert gradient_difference(module.objective, module.make_args, gradient) is None


@pytest.mark.parametrize("module", [m for m in MODULES if hasattr(m, "simulate")], ids=name_of)
def test_richer_results(module):
    assert_same_outcome(module.simulate, module.make_args)
