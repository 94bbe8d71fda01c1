"""Whole programs, as values and as gradients, natively and in the interpreter."""

from functools import partial

import fifth_workloads
import fourth_workloads
import more_workloads
import pytest
import third_workloads
import workloads

import anfora
from tests.support.harness import assert_gradient, assert_same_outcome, interpreted, modules_in
from tests.support.marks import quick_only

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FURTHER_SETS = more_workloads, third_workloads, fourth_workloads, fifth_workloads


@pytest.fixture(params=modules_in(workloads))
def workload(request):
    return request.param.objective, partial(request.param.make_args, "small")


@pytest.mark.thorough
def test_native_value(workload):
    assert_same_outcome(*workload)


@pytest.mark.thorough
def test_native_gradient(workload):
    assert_gradient(*workload)


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize(
    "workload", [x for package in FURTHER_SETS for x in modules_in(package)], indirect=True
)
def test_further_sets(workload):
    assert_same_outcome(*workload)
    assert_gradient(*workload)


@pytest.mark.parametrize("stage", ["source", "optimised", "lowered"])
def test_interpreted_value(workload, stage):
    objective, make_args = workload
    assert_same_outcome(objective, make_args, interpreted(objective, stage))


@pytest.mark.parametrize("stage", quick_only(["optimised"], ["optimised", "lowered"]))
def test_interpreted_gradient(workload, stage):
    objective, make_args = workload
    assert_gradient(objective, make_args, compiled=interpreted(anfora.grad(objective), stage))
