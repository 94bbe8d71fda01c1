"""Each form of each rewrite, before and after, from the files in rewrites/.

A folder is named after its rewrite. `NAME.anf` must become `NAME.after.anf`, or stay as it is if
there is no such file. Comments give the arguments of each run (`# run:`), and the passes if they
are more than the one rewrite (`# passes:`).
"""

import contextlib
import io
import re
from pathlib import Path

import numpy as np
import pytest

import anfora
from anfora import ir, opt
from anfora.ir.types import Function
from anfora.optimizer.rules import RULES

FILES = sorted(p for p in Path(__file__).parent.glob("rewrites/*/*.anf") if ".after" not in p.name)
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def runs_of(path):
    lines = re.findall(r"^# run:(.*)", path.read_text(), re.MULTILINE)
    assert lines
    return [lambda text=text: eval(f"[{text}]", {"array": np.array}) for text in lines]


def rewritten(path):
    named = re.search(r"^# passes: (.*)", path.read_text(), re.MULTILINE)
    program = ir.load(path)
    return program, opt.run(program, named[1].split(", ") if named else [path.parent.name])


def as_tuples(value):
    if isinstance(value, (dict, list, tuple)):
        return tuple(map(as_tuples, value.values() if isinstance(value, dict) else value))
    return value


def bits(value):
    """Comparable to the last bit, whichever containers hold it."""
    if isinstance(value, tuple):
        return [bits(item) for item in value]
    return bits(value()) if callable(value) else (value.dtype, value.shape, value.tobytes())


def behaviour(run, args):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            result = bits(as_tuples(run(*args)))
        except (ArithmeticError, ValueError) as error:
            result = repr(error)
    return result, printed.getvalue(), [bits(x) for x in args if isinstance(x, np.ndarray)]


def interpreted(program, args):
    return behaviour(lambda *values: ir.interpret(program, *values), args)


@each_file
def test_result(path):
    program, fired = rewritten(path)
    after = path.with_suffix(".after.anf")
    assert after.exists() != path.stem.startswith("declines")
    assert ir.to_text(program) == ir.to_text(ir.load(after if after.exists() else path))
    assert (path.parent.name in fired) == after.exists()


@each_file
def test_meaning_is_kept(path):
    program, _ = rewritten(path)
    for make_args in runs_of(path):
        args = [as_tuples(x) if isinstance(x, dict) else x for x in make_args()]
        assert interpreted(program, args) == interpreted(ir.load(path), make_args())


@each_file
def test_native_code_agrees(path):
    program = ir.load(path)
    if any(isinstance(type_, Function) for type_ in program.entry.type.results):
        with pytest.raises(anfora.CompileError, match="can only be interpreted"):
            anfora.jit(program)()
        return
    compiled = anfora.jit(program)
    for make_args in runs_of(path):
        assert behaviour(compiled, make_args()) == interpreted(program, make_args())


def test_every_rule_fires_in_some_file():
    assert RULES.keys() <= {name for path in FILES for name in rewritten(path)[1]}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("dict_getitem(%table, key='b')", "has no key 'b'"),
        ("record_getattr(%point, key='y')", "has no key 'y'"),
        ("list_getitem(%mixed, index=2)", "out of range"),
        ("list_choose(%mixed, 0)", "not all of one type"),
        ("switch(true, 1.0, 1.0:f32)", "the choices differ"),
        ("switch(true, %short, %long)", "the choices differ"),
    ],
)
def test_what_a_rewrite_could_get_wrong_is_not_valid_ir(statement, cause):
    parameters = (
        "%table: dict('a': f64), %point: record('x': f64), %mixed: list(f64, i64), "
        "%short: f64[2], %long: f64[3]"
    )
    with pytest.raises(ir.ParseError, match=cause):
        ir.parse(f"graph @main({parameters}) {{\n%y = {statement}\nreturn %y\n}}")
