"""The stages keep the constraints that the pipeline states."""

import pytest

from anfora.driver import pipeline
from anfora.driver.pipeline import FOLD, ORDER, PASSES, Pass, Rewrite

DERIVATIVES = (*pipeline.DIFFERENTIATE, *pipeline.SELECT)
NATIVE = (*pipeline.OPTIMISE, *DERIVATIVES, *pipeline.LOWER)
ROUTES = {
    "native": NATIVE,
    "xla": (*pipeline.OPTIMISE, *pipeline.PREPARE_FOR_XLA, *DERIVATIVES, *pipeline.LOWER_FOR_XLA),
    "no derivative": (*pipeline.OPTIMISE, *pipeline.SELECT, *pipeline.LOWER),
}


def unmet_needs(steps):
    done = set()
    for step in steps:
        if isinstance(step, Rewrite):
            done.add(FOLD)
        else:
            yield from ((step.name, need) for need in step.needs if need not in done)
            done.add(step.name)


@pytest.mark.parametrize("route", ROUTES)
def test_each_pass_follows_what_it_needs(route):
    assert list(unmet_needs(ROUTES[route])) == []


def test_a_pass_out_of_place_is_noticed():
    steps = [PASSES["erase_complex"], PASSES["simplify_data_structures"]]
    assert list(unmet_needs(steps)) == [("erase_complex", "simplify_data_structures")]


def test_what_a_pass_needs_cannot_be_turned_off():
    needs = {need for step in PASSES.values() for need in step.needs}
    assert needs.isdisjoint(pipeline.optional_names())


def test_a_pass_is_declared_alike_wherever_it_runs():
    steps = (step for route in ROUTES.values() for step in route if isinstance(step, Pass))
    assert [step.name for step in steps if step != PASSES[step.name]] == []


@pytest.mark.parametrize("order", ORDER, ids=lambda order: f"{order.earlier}-{order.later}")
def test_order(order):
    names = [step.name for step in NATIVE]
    assert names.index(order.earlier) < names.index(order.later), order.reason
