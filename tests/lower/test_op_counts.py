"""What speed rests on, checked by counting ops rather than by timing."""

import numpy as np
from workloads import black_scholes, heat_2d, lotka_volterra_rk4, soft_dtw

import anfora
from anfora.analysis.nesting import site_of
from anfora.ir.types import Tape, is_scalar
from tests.support.harness import translated


def lowered(compiled, *args):
    return list(translated(compiled, args, "lowered").program.nodes())


def gradient_of(workload):
    return lowered(anfora.value_and_grad(workload.objective), *workload.make_args("small"))


def taped(nodes):
    tapes = {node.type for node in nodes if isinstance(node.type, Tape)}
    return [field for tape in tapes for field in tape.fields]


def allocations_in_loops(nodes):
    return [node for node in nodes if node.op.name == "allocate" and site_of(node.graph)]


def kernels(nodes):
    return [node for node in nodes if node.attrs.get("independent")]


def test_table_of_cells_is_never_copied():
    nodes = gradient_of(soft_dtw)
    assert allocations_in_loops(nodes) == []
    assert all(map(is_scalar, taped(nodes)))


def test_small_arrays_live_in_registers():
    nodes = gradient_of(lotka_volterra_rk4)
    assert allocations_in_loops(nodes) == []
    assert sorted(map(str, taped(nodes))) == ["f64", "f64", "i64"]


def test_stencil_tapes_one_array_a_step():
    assert list(map(str, taped(gradient_of(heat_2d)))) == ["ref<f64[12,12]>"]


def diffuse(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return np.sum(u * u)


def test_linear_stencil_tapes_nothing():
    assert taped(lowered(anfora.grad(diffuse), np.ones(40), 10)) == []


def test_value_and_gradient_of_a_formula_are_one_loop():
    assert len(kernels(gradient_of(black_scholes))) == 1


def short_run(x):
    for _ in range(1000):
        x = np.sin(x)
    return x


def long_run(x):
    for _ in range(10**12):
        x = np.sin(x)
    return x


def test_code_does_not_grow_with_the_trip_count():
    assert len(lowered(anfora.grad(long_run), 1.0)) == len(lowered(anfora.grad(short_run), 1.0))


def test_checks_on_a_loops_own_range_are_removed():
    def total(x):
        result = 0.0
        for i in range(1, len(x)):
            result += x[i] * x[i - 1]
        return result

    assert [node for node in lowered(total, np.ones(40)) if node.op.name == "check"] == []
