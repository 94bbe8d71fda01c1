"""Programs from many fields, written without regard to what the compiler supports."""

import pytest

import anfora
from tests.corpus import programs
from tests.support.compare import difference, gradient_difference, structure_difference
from tests.support.harness import assert_same_outcome, modules_in

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SLOW_TO_COMPILE = {
    *("closed_queue_network", "crf_tagger", "csr_heat_cg", "image_registration", "kalman_tracker"),
    *("oral_dosing", "qubit_pulse", "route_choice", "sinkhorn_divergence", "soft_alignment"),
    *("thin_film", "truss_fem", "vqe_ising", "yield_curve"),
}
MODULES = [
    pytest.param(*m.values, id=m.id, marks=pytest.mark.slow if m.id in SLOW_TO_COMPILE else ())
    for m in modules_in(programs)
]


@pytest.mark.parametrize("module", MODULES)
def test_value_and_gradient(module):
    value, gradient = anfora.value_and_grad(module.objective)(*module.make_args())
    assert difference(value, module.objective(*module.make_args())) is None
    assert structure_difference(gradient, module.make_args()[0]) is None
    assert gradient_difference(module.objective, module.make_args, gradient) is None


@pytest.mark.parametrize("module", [m for m in MODULES if hasattr(m.values[0], "simulate")])
def test_richer_results(module):
    assert_same_outcome(module.simulate, module.make_args)
