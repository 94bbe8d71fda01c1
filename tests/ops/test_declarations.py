"""Walks the registry: each op is fully declared, and its parts agree with each other."""

from functools import cache
from itertools import product

import numpy as np
import pytest

import anfora
from anfora.driver.pipeline import OPTIMISE, Pipeline
from anfora.ir import OPS, Builder, Constant, Graph, Program, active_builder, interpret, verify
from anfora.ir.printer import to_text
from anfora.ir.types import Tensor, Tuple
from anfora.ops import derivative_rules
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.containers import items_of
from anfora.ops.control import grad
from anfora.ops.differentiation.transforms import jvp
from anfora.ops.elementwise.special.routines import UnknownSlope
from anfora.opt import passes
from tests.support import exact

pytestmark = pytest.mark.thorough

RULES = (derivative_rules.Slopes, derivative_rules.Linear, derivative_rules.Tangent)
SAMPLED = [op for op in OPS.values() if op.samples]
DIFFERENTIABLE = [op for op in SAMPLED if isinstance(op.derivative, RULES)]
WITHOUT_A_DERIVATIVE = {"callback", "draw"}
ON_FACTORS = {"solve", "inverse", "log_det", "det", "lu_factors"}
"""The factors that these take must be those of the matrix."""
DOUBLE = np.dtype(float)


@pytest.mark.parametrize("op", OPS.values(), ids=str)
def test_declaration_has_no_gap(op):
    assert isinstance(op.derivative, (*RULES, derivative_rules.NoRule)) or op.name == "return"
    assert (op.derivative is derivative_rules.UNKNOWN) == (op.name in WITHOUT_A_DERIVATIVE)
    assert op.emit or op.element or op.expand or op.lowered_by in {*passes(), "emit"}
    # The others move values about, and are tested by whole programs.
    is_arithmetic = not op.effects and op.derivative is not derivative_rules.STRUCTURAL
    assert (
        op.samples
        or not is_arithmetic
        or op.name in ("return", "share", "assume_size")
        or op.lowered_by == "erase_rules"
    )


def is_varied(value):
    return value.dtype.kind == "f"


def program_of(op, build, samples):
    """One program for all samples. Integer scalars beside a view are constants, as sizes are."""
    graph, inputs, results = Graph("main"), [], []
    with Builder.at_end(graph) as builder:

        def given(value):
            if value.dtype.kind == "i" and not value.shape and not op.is_elementwise:
                return Constant(value)
            inputs.append(value)
            return graph.add_parameter(Tensor(value.dtype, value.shape))

        for operands, attrs in samples:
            results += build(builder, given, operands, attrs)
    graph.set_results(results)
    verify(Program(graph))
    return Program(graph), inputs


def assert_close(found, expected):
    assert np.asarray(found).dtype == np.asarray(expected).dtype
    tolerance = {4: 1e-5, 8: 1e-11}.get(found.dtype.itemsize, 0) * is_varied(found)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("op", SAMPLED, ids=str)
def test_type_rule_and_native_code_agree_with_the_reference(op):
    def build(builder, given, operands, attrs):
        return results_of(builder.insert(op, [given(x) for x in operands], attrs))

    program, inputs = program_of(op, build, op.samples())
    outcomes = zip(anfora.jit(program)(*inputs), interpret(program, *inputs), strict=True)
    for (found, expected), node in zip(outcomes, program.entry.results, strict=True):
        assert expected.dtype == node.dtype
        assert all(
            size in (None, own) for size, own in zip(node.shape, expected.shape, strict=True)
        )
        assert_close(found, expected)


def direction(value, seed):
    return np.random.default_rng(seed).uniform(0.5, 1.5, np.shape(value))[()]


def moving(op, operands):
    """The positions of the operands in which the op has a derivative."""
    slopes = getattr(op.derivative, "slopes", [None] * len(operands))
    known = [n for n, slope in enumerate(slopes) if not isinstance(slope, UnknownSlope)]
    return [n for n in known if is_varied(operands[n])]


def varied_results(op, operands, attrs):
    """By position."""
    results = op.reference(*operands, **attrs)
    results = results if isinstance(results, tuple) else (results,)
    return {n: result for n, result in enumerate(results) if is_varied(result)}


def in_double(op):
    def is_double(values):
        return {x.dtype for x in values if is_varied(x)} == {DOUBLE}

    found = [
        (x, a)
        for x, a in op.samples()
        if is_double(x) and is_double(varied_results(op, x, a).values())
    ]
    assert found
    return found


def results_of(node):
    return items_of(node) if isinstance(node.type, Tuple) else [node]


def total_of(parts):
    return sum(sum_over(part, tuple(range(part.ndim))) for part in parts)


def weighted_sum(op, operands, attrs, given):
    """The results as one scalar: a function that builds it of the moving operands, and those."""
    nodes, moved = [given(x) for x in operands], moving(op, operands)
    weights = {n: given(direction(x, 99)) for n, x in varied_results(op, operands, attrs).items()}

    def build(point):
        args = [point[moved.index(n)] if n in moved else x for n, x in enumerate(nodes)]
        if op.name in ON_FACTORS:
            args[1:3] = items_of(OPS["lu"](args[0]))[:2]
        results = results_of(active_builder().insert(op, args, attrs))
        return total_of(results[n] * weights[n] for n in weights)

    return build, [nodes[n] for n in moved], [given(direction(operands[n], n)) for n in moved]


def slope_along(mode, function, steps):
    def build(point):
        with active_builder().nested("function") as inner:
            parameters = [inner.graph.add_parameter(x.type) for x in point]
            inner.graph.set_results([function(parameters)])
        if mode is grad:
            slopes = zip(items_of(grad(inner.graph, *point)), steps, strict=False)
            return total_of(slope * step for slope, step in slopes)
        for step in steps:
            inner.graph.add_parameter(step.type)
        return items_of(jvp(inner.graph, *point, *steps, outputs=1, directions=1))[0]

    return build


def shifted(op, sample, step):
    operands, attrs = sample
    moved = moving(op, operands)
    return [x + step * direction(x, n) if n in moved else x for n, x in enumerate(operands)], attrs


def central_difference(op, sample, function):
    return (function(shifted(op, sample, 1e-6)) - function(shifted(op, sample, -1e-6))) / 2e-6


def slopes_in(modes, op, samples):
    def build(builder, given, operands, attrs):
        function, point, steps = weighted_sum(op, operands, attrs, given)
        for mode in modes:
            function = slope_along(mode, function, steps)
        return [function(point)]

    found, programs = [], {}
    for operands, attrs in samples:
        program, inputs = program_of(op, build, [(operands, attrs)])
        text = to_text(program)  # Samples that differ only in their inputs share the work.
        if programs.setdefault(text, program) is program:
            pipeline = Pipeline(disabled=["scalarise"] if len(modes) > 1 else [])
            pipeline.run(program, OPTIMISE)
            pipeline.differentiate(program)
        found += interpret(programs[text], *inputs)
    return found


@pytest.mark.parametrize("op", DIFFERENTIABLE, ids=str)
def test_both_modes_match_each_other_and_differences(op):
    samples = in_double(op)
    forward, reverse = (slopes_in([mode], op, samples) for mode in (jvp, grad))
    np.testing.assert_allclose(forward, reverse, rtol=1e-10, atol=1e-11)

    def total(sample):
        return sum(np.sum(x * direction(x, 99)) for x in varied_results(op, *sample).values())

    expected = [central_difference(op, sample, total) for sample in samples]
    np.testing.assert_allclose(reverse, expected, rtol=1e-6, atol=1e-7)


def slow_if_special(op):
    """The special functions are many, and their slopes are built from ops that are tested here."""
    is_special = ".special." in getattr(op.reference, "__module__", "")
    return pytest.param(op, marks=[pytest.mark.slow] * is_special)


@pytest.mark.parametrize("op", [*map(slow_if_special, DIFFERENTIABLE)], ids=str)
def test_second_order_in_every_mix_of_modes(op):
    samples = in_double(op)[:1]
    first, *others = (slopes_in(modes, op, samples) for modes in product((jvp, grad), repeat=2))
    np.testing.assert_allclose(others, [first] * 3, rtol=1e-9, atol=1e-10)
    expected = central_difference(op, samples[0], lambda x: slopes_in([jvp], op, [x])[0])
    np.testing.assert_allclose(first, [expected], rtol=1e-5, atol=1e-6)


@cache
def exact_slopes(op):
    """For each special sample, the first three derivatives of what `weighted_sum` builds."""

    def slopes_at(operands, attrs):
        moved = moving(op, operands)
        (result,) = varied_results(op, operands, attrs).values()

        def total(t):
            steps = (t * direction(x, n) if n in moved else 0 for n, x in enumerate(operands))
            point = [exact.numbers(x) + step for x, step in zip(operands, steps, strict=True)]
            return np.sum(exact.OPS[op.name](*point, **attrs) * direction(result, 99))

        return exact.three_derivatives(total)

    return np.array([slopes_at(*sample) for sample in op.special_samples()])


def mixes_of_modes():
    quick = (grad, jvp, grad)
    for modes in product((jvp, grad), repeat=3):
        marks = () if modes == quick else pytest.mark.slow
        yield pytest.param(modes, marks=marks, id="-".join(map(str, modes)))


@pytest.mark.parametrize("modes", list(mixes_of_modes()))
@pytest.mark.parametrize("op", [op for op in SAMPLED if op.special_samples], ids=str)
def test_three_orders_at_special_points(op, modes):
    for order, expected in enumerate(exact_slopes(op).T, 1):
        found = slopes_in(modes[:order], op, op.special_samples())
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-11, equal_nan=False)
