"""Whole programs, as values and as gradients, natively and in the interpreter."""

import importlib
import pkgutil
from functools import partial

import pytest
import workloads
from harness import assert_gradient, assert_same_outcome, interpreted

import anfora

NAMES = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


@pytest.fixture(params=NAMES)
def workload(request):
    module = importlib.import_module(f"workloads.{request.param}")
    return module.objective, partial(module.make_args, "small")


@pytest.mark.thorough
def test_native_value(workload):
    assert_same_outcome(*workload)


@pytest.mark.thorough
def test_native_gradient(workload):
    assert_gradient(*workload)


@pytest.mark.parametrize("stage", ["source", "optimised", "lowered"])
def test_interpreted_value(workload, stage):
    objective, make_args = workload
    assert_same_outcome(objective, make_args, interpreted(objective, stage))


@pytest.mark.parametrize("stage", ["optimised", "lowered"])
def test_interpreted_gradient(workload, stage):
    objective, make_args = workload
    assert_gradient(objective, make_args, compiled=interpreted(anfora.grad(objective), stage))
