"""Small programs, each on one point of Python's or NumPy's semantics."""

import traceback
from collections import defaultdict

import pytest

import anfora
from tests.corpus.cases import (
    aliasing,
    containers,
    control_flow,
    gradients,
    indexing,
    numerics,
    rewrites,
)
from tests.support.harness import assert_gradient, assert_same_outcome

pytestmark = pytest.mark.thorough

MODULES = [aliasing, containers, control_flow, gradients, indexing, numerics, rewrites]

ERRORS = {
    aliasing.reinterpret_bits: [(anfora.CompileError, "a view with another dtype")],
    indexing.rank_depends_on_data: [(anfora.CompileError, "squeezed without an axis")],
    numerics.factorial_beyond_64_bits: [(OverflowError, "does not fit in 64 bits")],
    numerics.wide_intermediate: [(OverflowError, "does not fit in 64 bits")],
    numerics.power_changes_type: [
        (ValueError, "an int to a negative power"),
        (ValueError, "a negative number to a fractional power"),
    ],
}
"""For each case of these functions in `EITHER_CASES`. The others must do just what CPython does."""


def groups(kind):
    """One compiled function serves all the cases of a function, in order."""
    found = defaultdict(list)
    for module in MODULES:
        for function, *case in getattr(module, f"{kind}_CASES"):
            found[function].append(case)
    return [pytest.param(*pair, id=pair[0].__name__) for pair in found.items()]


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
    compiled, errors = anfora.jit(function), ERRORS.get(function, [None] * len(cases))
    for (make_args,), error in zip(cases, errors, strict=True):
        if error is None:
            assert_same_outcome(function, make_args, compiled)
            continue
        with pytest.raises(error[0], match=error[1]) as raised:
            compiled(*make_args())
        assert function.__code__.co_filename in "".join(traceback.format_exception(raised.value))
        assert raised.value.__cause__ is None
