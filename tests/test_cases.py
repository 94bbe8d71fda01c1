"""Small programs, each on one point of Python's or NumPy's semantics."""

from collections import defaultdict

import pytest
from cases import aliasing, containers, control_flow, gradients, indexing, numerics, rewrites
from harness import assert_gradient, assert_same_outcome, outcome

import anfora

pytestmark = pytest.mark.thorough

MODULES = [aliasing, containers, control_flow, gradients, indexing, numerics, rewrites]


def groups(kind):
    """One compiled function serves all the cases of a function, in order."""
    found = defaultdict(list)
    for module in MODULES:
        for function, *case in getattr(module, f"{kind}_CASES"):
            found[function].append(case)
    return [pytest.param(*pair, id=pair[0].__name__) for pair in found.items()]


def assert_names_source(error, function):
    assert function.__code__.co_filename in str(error)
    assert error.__cause__ is None


@pytest.mark.parametrize(("function", "cases"), groups("VALUE"))
def test_value(function, cases):
    compiled = anfora.jit(function)
    for (make_args,) in cases:
        assert_same_outcome(function, make_args, compiled)


@pytest.mark.parametrize(("function", "cases"), groups("GRAD"))
def test_gradient(function, cases):
    compiled = anfora.grad(function)
    for make_args, expected in cases:
        assert_gradient(function, make_args, expected, compiled)


@pytest.mark.parametrize(("function", "cases"), groups("EITHER"))
def test_value_or_clear_error(function, cases):
    compiled = anfora.jit(function)
    for (make_args,) in cases:
        try:
            error = outcome(compiled, make_args).error
        except anfora.CompileError as refusal:
            assert_names_source(refusal, function)
            continue
        if error not in (OverflowError, ValueError):
            assert_same_outcome(function, make_args, compiled)
