"""Code that is typed where Python keeps no file, and the decompiler that reads it back."""

import ast
import doctest
import inspect
import subprocess
import sys
from types import CodeType

import numpy as np
import pytest

import anfora
from anfora.frontend.source import decompile
from anfora.frontend.source.decompile.instructions import is_same_code
from tests.support.harness import assert_same, assert_same_with_gradient
from tests.support.paths import ROOT

TYPED = """\
import anfora, numpy as np
def f(x, n=3):
    while n > 0:
        x, n = (x * x if n % 2 else np.negative(x)), n - 1
    return x

print(anfora.grad(f)(2.0), anfora.jit(lambda x: 2 * f(x))(2.0))
def f(x):
    return sum([x * k for k in range(4) if k != 2])

print(anfora.grad(f)(2.0))
"""
PRINTED = "32.0 32.0\n4.0\n"


@pytest.mark.parametrize("options", [["-c", TYPED], ["-"], ["-i", "-q"]], ids=["-c", "-", "-i"])
def test_python_without_a_script(options):
    command = [sys.executable, *options]
    done = subprocess.run(command, input=TYPED, capture_output=True, text=True)
    assert done.stdout == PRINTED, done.stderr


def test_doctest():
    text = """
    >>> def cube(x):
    ...     return x ** 3
    >>> anfora.grad(cube)(2.0), anfora.jit(lambda x: cube(x) + 1)(2.0)
    (12.0, 9.0)
    """
    test = doctest.DocTestParser().get_doctest(text, {"anfora": anfora}, "manual", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 2)


def test_assert_that_pytest_has_rewritten():
    def checked(x):
        assert x > 0, "not positive"
        return x * x

    assert anfora.grad(checked)(3.0) == 6.0
    with pytest.raises(AssertionError, match="not positive"):
        anfora.jit(checked)(-1.0)


def typed(text):
    namespace = {"np": np}
    exec(text, namespace)
    return namespace["f"]


def test_closures_defaults_and_errors_of_rebuilt_functions():
    scaled = typed("f = (lambda k: lambda x, a=2.0, *, b=3.0: k * np.sum(x * a + b))(5.0)")
    assert_same_with_gradient(scaled, np.arange(3.0))
    assert anfora.jit(lambda g, x: g(x, b=1.0))(scaled, 1.0) == scaled(1.0, b=1.0)
    assert_same(typed("def f(x, n):\n    return x[n] if 0 < n <= 5 else None"), np.ones(2), 4)


def test_refusal_in_a_rebuilt_function_has_its_line():
    with pytest.raises(anfora.CompileError, match="<string>:3"):
        anfora.jit(typed("def f(x):\n    x += 1\n    return np.random.rand() * x"))(1.0)


def test_what_cannot_be_rebuilt_says_what_to_do():
    function = typed("def f(x):\n    try:\n        return 1 / x\n    finally:\n        print(x)")
    with pytest.raises(anfora.CompileError, match="Define it in a file"):
        anfora.jit(function)(1.0)


def test_wrong_tree_is_not_accepted(monkeypatch):
    monkeypatch.setattr(
        decompile, "function_of", lambda code: ast.parse("lambda x: x").body[0].value
    )
    assert decompile.decompile((lambda x: x).__code__)
    assert decompile.decompile((lambda x: -x).__code__) is None


@pytest.mark.parametrize(
    "other",
    ["x + 1.0 if x else -0.0", "x + 1 if x else 0.0", "x + 1 if not x else -0.0", "x + 1"],
)
def test_bytecode_that_differs_slightly(other):
    code, other = (eval(f"lambda x: {body}").__code__ for body in ("x + 1 if x else -0.0", other))
    assert is_same_code(code, code.replace(co_firstlineno=7))
    assert not is_same_code(code, other)


GENERATED = "comp>", "genexpr>", "__annotate__"


def functions_in(code):
    for item in code.co_consts:
        if isinstance(item, CodeType) and not item.co_flags & inspect.CO_OPTIMIZED:
            yield from functions_in(item)
        elif isinstance(item, CodeType) and not item.co_name.endswith(GENERATED):
            yield item


@pytest.mark.parametrize(
    "folder", ["benchmarks/workloads", "tests/corpus/cases", "tests/corpus/programs"]
)
def test_every_function_is_rebuilt_unless_it_has_match_or_finally(folder):
    rebuilt = 0
    for path in sorted((ROOT / folder).glob("*.py")):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        nodes = ast.walk(tree)
        unread = {x.lineno for x in nodes if isinstance(x, ast.Match) or getattr(x, "finalbody", 0)}
        for code in functions_in(compile(tree, path, "exec")):
            last = max(line or 0 for _, _, line in code.co_lines())
            if unread.isdisjoint(range(code.co_firstlineno, last)):
                assert decompile.decompile(code), code
                rebuilt += 1
    assert rebuilt >= 16
