"""Large programs: equal loops are compiled once, and what lies around them without optimising."""

import re
import runpy
import traceback

import numpy as np
import pytest

import anfora
from anfora.native.cpython import entry
from tests.support.compare import difference, gradient_difference

pytestmark = pytest.mark.thorough
X = np.linspace(0.1, 1, 50)
COUNT = 60


@pytest.fixture
def units(monkeypatch):
    found, compile_ = [], entry.compile_units

    def record(units, **how):
        found.extend(units)
        return compile_(units, **how)

    monkeypatch.setattr(entry, "compile_units", record)
    return found


def function_of(line, folder):
    lines = ["import numpy as np\ndef f(x, at):", *map(line.format, range(COUNT)), "return x.sum()"]
    (folder / "model.py").write_text("\n    ".join(lines))
    return runpy.run_path(str(folder / "model.py"))["f"]


def count_routines(units):
    return sum(len(re.findall(r"define.*@routine", unit.text)) for unit in units)


def test_loops_that_differ_in_constants_are_shared(units, tmp_path):
    f = function_of("x = np.sin(x) + 0.0{0} * np.mean(x * x)", tmp_path)
    value, gradient = anfora.value_and_grad(f)(X, None)
    assert difference(value, f(X, None)) is None
    assert gradient_difference(f, lambda: (X.copy(), None), gradient) is None
    assert 0 < count_routines(units) < COUNT / 4
    assert {unit.is_cold for unit in units if "@routine" in unit.text} == {False, True}


def test_a_failure_in_a_shared_loop_has_its_own_line(units, tmp_path):
    compiled = anfora.jit(function_of("for i in range(40): x[i] += x[at[{0}, i]]", tmp_path))
    for row in (0, 17, COUNT - 1):
        at = np.zeros((COUNT, 40), int)
        at[row, 5] = 99
        with pytest.raises(IndexError, match="99") as raised:
            compiled(X.copy(), at)
        assert traceback.extract_tb(raised.tb)[-1].lineno == 3 + row
    assert count_routines(units) < 4


def test_a_small_program_is_one_optimised_unit(units):
    assert anfora.jit(lambda x: np.sum(x * x))(X) == pytest.approx(X @ X)
    assert [unit.is_cold for unit in units] == [False]
