"""Each rewrite keeps random IR valid, and keeps what the interpreter makes of it."""

import contextlib
import io

import numpy as np
import pytest
from hypothesis import strategies as st

import anfora
from anfora import ir, opt
from anfora.optimizer.rules import RULES, axes, diagonals, gathers, linalg, pairs
from tests.fuzz import graphs, matrix_graphs
from tests.fuzz.search import for_all
from tests.support.compare import leaves

NINE = (
    *("simplify_data_structures", "erase_tuple", "switch_simplify", "convert_switch"),
    *("float_tuple_getitem_switch", "float_env_getitem_switch", "accumulate_n_eliminate"),
    *("minmax_grad", "const_output_eliminate"),
)
PASSES = (
    *("fold", "closure_conversion", "erase_env", "erase_depend", "erase_functions", "inline"),
    *("expand_switches", "specialise", "common_subexpressions", "hoist_invariants", "promote"),
    "scalarise",
)
_MATRIX_MODULES = [module.__name__ for module in (linalg, diagonals, pairs, gathers)]
ON_MATRICES = [name for name in RULES if RULES[name].rewrite.__module__ in _MATRIX_MODULES]
ON_MANY_AXES = [name for name in RULES if RULES[name].rewrite.__module__ == axes.__name__]
"""No random program has so many. `tests/lower/test_many_axes.py` tries them on random shapes."""
_OTHERS = (name for name in RULES if name not in (*ON_MATRICES, *ON_MANY_AXES))
EXACT = list(dict.fromkeys([*NINE, *PASSES, *_OTHERS]))
PREPARED_BY = {"specialise": ["closure_conversion"]}


def behaviour(run, arguments):
    """What a run prints and raises, the numbers that it gives and writes, and which are aliases."""
    results, error = [], None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            results = leaves(run(*arguments))
        except ValueError as raised:
            error = str(raised)
    return printed.getvalue(), error, [*results, *leaves(arguments)]


def assert_same_bits(found, expected):
    assert repr(np.asarray(found).tolist()) == repr(np.asarray(expected).tolist())
    assert np.asarray(found).dtype == np.asarray(expected).dtype


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-14, strict=True)


class Original:
    """A program, and what it does on a few sets of arguments."""

    def __init__(self, family, text):
        self.family, self.program = family, ir.parse(text)
        self.assert_same = assert_same_bits if family is graphs else assert_close
        self.behaviours = self.behaviours_of(self.program)

    def behaviours_of(self, program, run=None):
        run = run or (lambda *args: ir.interpret(program, *args))
        return [behaviour(run, self.family.arguments(program, seed)) for seed in range(3)]

    def assert_is_like(self, program, run=None):
        for found, expected in zip(self.behaviours_of(program, run), self.behaviours, strict=True):
            assert found[:2] == expected[:2]
            for pair in zip(found[2], expected[2], strict=True):
                self.assert_same(*pair)

    def assert_is_kept_by(self, steps):
        """Gives what fired. `opt.run` verifies the program after each step."""
        program = ir.clone_program(self.program)
        try:
            fired = opt.run(program, steps)
            if fired.keys() & set(steps):
                self.assert_is_like(program)
        except anfora.CompileError as error:
            assert "holds another of its own type" in str(error)
            return {}
        except Exception as fault:
            fault.add_note(f"After {', '.join(steps)}, of:")
            raise
        return fired


FAMILIES = pytest.mark.parametrize(
    ("family", "names"), [(graphs, EXACT), (matrix_graphs, ON_MATRICES)], ids=["exact", "matrices"]
)


@FAMILIES
def test_each_rewrite_fires_and_keeps_the_meaning(family, names):
    fired = set()

    def check(text):
        original = Original(family, text)
        assert ir.to_text(original.program) == text
        for name in names:
            steps = [*PREPARED_BY.get(name, ()), name]
            fired.update({name} & original.assert_is_kept_by(steps).keys())

    for seed in range(100, 150):  # Which programs a seed gives depends on Hypothesis's version.
        if len(fired) < len(names):
            for_all(family.programs(), check, 40, seed)
    assert [name for name in names if name not in fired] == []


@FAMILIES
def test_rewrites_in_any_order(family, names):
    def check(example):
        Original(family, example[0]).assert_is_kept_by(example[1])

    steps = st.tuples(*[st.sampled_from([*names, "simplify"])] * 8)
    for_all(st.tuples(family.programs(), steps), check, 30, seed=1)


@pytest.mark.thorough
@pytest.mark.parametrize("family", [graphs, matrix_graphs], ids=["exact", "matrices"])
def test_native_code_does_what_the_interpreter_does(family):
    def check(text):
        original = Original(family, text)
        try:
            original.assert_is_like(original.program, anfora.jit(original.program))
        except anfora.CompileError as error:
            assert "holds another of its own type" in str(error)

    for_all(family.programs(), check, 4, seed=2)
