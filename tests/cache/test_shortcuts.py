"""A cache hit skips the front end, and still notices whatever could change the answer."""

import linecache
import logging
import subprocess
import sys
import traceback
import types

import numpy as np
import pytest

import anfora
from anfora.driver import compiler
from tests.support.compare import difference

HEAD = """\
import collections, dataclasses, enum, functools, math, numbers, operator, types
import numpy as np
import anfora
"""


@pytest.fixture
def translations(tmp_path, monkeypatch):
    monkeypatch.setenv("ANFORA_CACHE", "1")
    monkeypatch.setenv("ANFORA_CACHE_DIR", str(tmp_path / "cache"))
    calls, translate = [], compiler._translation
    monkeypatch.setattr(compiler, "_translation", lambda x: calls.append(x) or translate(x))
    return calls


@pytest.fixture
def load(tmp_path):
    """Runs a text as another process would: from the same file, but into new objects."""

    def run(source):
        path, module = tmp_path / "model.py", types.ModuleType("model")
        path.write_text(HEAD + source)
        linecache.checkcache(str(path))
        exec(compile(HEAD + source, str(path), "exec", dont_inherit=True), vars(module))
        return module

    return run


CHANGES = {
    "helper": ("def g(x):\n    return x @ 3\nf = lambda x: g(x)", "+", "-"),
    "which helper": (
        "def a(x): return x\ndef b(x): return -x\ng = @\nf = lambda x: g(x)",
        "a",
        "b",
    ),
    "float": ("K = @\nf = lambda x: x * K", "2.0", "3.0"),
    "class of a number": ("K = @\nf = lambda x: K", "2.0", "np.float32(2)"),
    "int": ("N = @\nf = lambda x: np.full(N, x)", "2", "3"),
    "flag": ("ON = @\nf = lambda x: (x, 1) if ON else (x, 1, 2)", "True", "False"),
    "string": ("MODE = @\nf = lambda x: x if MODE == 'a' else -x", "'a'", "'b'"),
    "tuple": ("T = (@)\nf = lambda x: x * len(T) + T[0]", "1.0,", "1.0, 2.0"),
    "keys": (
        "D = {@}\nf = lambda x: x * [*D.values()][0]",
        "'a': 1.0, 'b': 2.0",
        "'b': 2.0, 'a': 1.0",
    ),
    "set": ("S = frozenset({@})\nf = lambda x: x * (2.0 in S)", "2.0", "3.0"),
    "shape": ("A = np.ones(@)\nf = lambda x: x * A", "3", "4"),
    "dtype": ("A = np.ones(3, @)\nf = lambda x: x * A", "float", "'f4'"),
    "order": (
        "A = np.arange(6.0).reshape(2, 3).copy(@)\nf = lambda x: x * A.ravel()",
        "'C'",
        "'F'",
    ),
    "default": ("def g(x, k=@):\n    return x * len(k)\nf = lambda x: g(x)", "'a'", "'ab'"),
    "keyword": ("def g(x, *, k=@):\n    return x * len(k)\nf = lambda x: g(x)", "'a'", "'ab'"),
    "closure": ("def make(op):\n    return lambda x: op(x)\nf = make(@)", "np.sin", "np.cos"),
    "builtin": ("@\nf = lambda x: abs(x)", "pass", "abs = lambda x: -x"),
    "module": ("M = @\nf = lambda x: M.sqrt(x)", "math", "np"),
    "attribute": ("M = types.ModuleType('m')\nM.g = @\nf = lambda x: M.g(x)", "np.sin", "np.cos"),
    "of a function": ("def g(): pass\n@\nf = lambda x: getattr(g, 'k', x)", "pass", "g.k = 1.0"),
    "name": ("def g(): pass\ng.__name__ = @\nf = lambda x: g.__name__", "'a'", "'b'"),
    "method": ("class C:\n    def m(self, x): return x @ 3\nf = lambda x: C().m(x)", "+", "-"),
    "override": (
        "class B:\n    def m(self): return 1\nclass C(B):\n    @\nf = lambda x: C().m()",
        *("pass", "def m(self): return 2"),
    ),
    "base": ("class B: pass\nclass C(@): pass\nf = lambda x: isinstance(C(), B)", "B", "object"),
    "property": ("class C:\n    k = property(lambda _: @)\nf = lambda x: C().k", "1", "2"),
    "field": (
        "class C:\n    k: float = @\nC = dataclasses.dataclass(C)\nf = lambda x: C().k",
        "1.0",
        "2.0",
    ),
    "fields": ("C = collections.namedtuple('C', @)\nf = lambda x: C(x, 1).a", "'a b'", "'b a'"),
    "their defaults": (
        "C = collections.namedtuple('C', 'a', defaults=[@])\nf = lambda x: C().a",
        *("1.0", "2.0"),
    ),
    "enum": ("E = enum.Enum('E', @)\nf = lambda x: x * E.A.value", "'A B'", "'B A'"),
    "object": ("O = types.SimpleNamespace(@)\nf = lambda x: getattr(O, 'a', x)", "a=1.0", "b=1.0"),
    "one or two": ("A = [1.0]\nB = @\nf = lambda x: A is B", "None", "()"),
    "sentinel": ("A = object()\nB = @\nf = lambda x: A is B", "A", "object()"),
    "partial": ("g = functools.partial(@, 2.0)\nf = lambda x: g(x)", "np.add", "np.multiply"),
    "transform": ("g = anfora.grad(lambda a, b: a * b * b, @)\nf = lambda x: g(x, 2.0)", "0", "1"),
    "records": (
        "R = [{'a': 1.0, @} for _ in range(30)]\nf = lambda x: [(x * r['a'], r['b']) for r in R]",
        *("'b': 2.0", "'b': 'text'"),
    ),
    "slots": (
        "class C:\n    __slots__ = @\n    def __init__(self, a): self.a, self.b = a, 2.0\n"
        "R = [C(1.0) for _ in range(30)]\nf = lambda x: sum(x * r.a - r.b for r in R)",
        *("'a', 'b'", "'b', 'a', 'A'"),
    ),
    "folded": ("f = lambda x: x * np.polynomial.legendre.leggauss(@)[0]", "2", "3"),
}


@pytest.mark.parametrize(("source", "old", "new"), CHANGES.values(), ids=CHANGES)
def test_each_change_is_noticed(translations, load, source, old, new):
    for part in (old, new, new):
        count, f = len(translations), load(source.replace("@", part)).f
        assert difference(anfora.jit(f)(1.5), f(1.5)) is None
    assert not [x for x in translations[count:] if x.target is f]


ENUM = "class E(enum.Enum):\n    A = 1\n    B = 2\n"
WEIGHT = "    w = property(lambda self{}: {})\nf = lambda x: x * E.A.w"
READ_INDIRECTLY = {
    "property": "G = $\n" + ENUM + WEIGHT.format("", "G"),
    "its helper": "def h(): return $\n" + ENUM + WEIGHT.format("", "h()"),
    "its default": ENUM + WEIGHT.format(", k=$", "k"),
    "str": "G = '$'\n" + ENUM + "    def __str__(self): return G\nf = lambda x: str(E.A)",
    "order": "G = $\n" + ENUM + "    def __lt__(self, o): return G > 1\nf = lambda x: E.A < E.B",
    "truth": "G = $\n" + ENUM + "    def __bool__(self): return G > 1\nf = lambda x: not E.A",
    "missing": "G = $\n" + ENUM + "    _missing_ = classmethod(lambda cls, v: cls(G))\n"
    "f = lambda x: E(7).value",
    "metaclass": "G = $\nclass M(type):\n    def __len__(cls): return G\n"
    "class B(metaclass=M): pass\nf = lambda x: len(B)",
    "of a jit": "@anfora.jit\ndef g(x): return x\ng.k = $\nf = lambda x: g(x) * g.k",
    "absent": "g = anfora.jit(lambda x: x)\ng.k$ = 1\nf = lambda x: hasattr(g, 'k1')",
    "of a cache": "@functools.lru_cache\ndef g(n): return n\ng.k = $\nf = lambda x: x * g.k",
    "doc": "class C:\n    k = property(None, doc='$')\nf = lambda x: C.k.__doc__",
    "attrgetter": ENUM + "E.A.m = $\nf = lambda x: operator.attrgetter('m')(E.A)",
    "defaults": "def g(k=$): pass\nf = lambda x: operator.attrgetter('__defaults__')(g)[0]",
    "format": "def g(): pass\ng.k = $\nf = lambda x: '{0.k}'.format(g)",
}


@pytest.mark.parametrize("source", READ_INDIRECTLY.values(), ids=READ_INDIRECTLY)
def test_what_a_hook_or_the_library_reads_is_noticed(translations, load, source):
    for part in "12":
        f = load(source.replace("$", part)).f
        assert anfora.jit(f)(1.5) == f(1.5)


def test_a_hook_is_run_again_within_one_process(translations, load):
    model = load(READ_INDIRECTLY["property"].replace("$", "2.0"))
    compiled = anfora.jit(model.f)
    assert compiled(1.5) == 3.0
    model.G = 3.0
    assert compiled(1.5) == 4.5


def test_print_options_are_noticed(translations, load):
    source = "f = lambda x: repr(np.float64(2.5))"
    with np.printoptions(legacy="1.25"):
        assert anfora.jit(load(source).f)(1.0) == "2.5"
    assert anfora.jit(load(source).f)(1.0) == "np.float64(2.5)"


def test_a_float_that_changes_needs_no_front_end(translations, load):
    for rate in (2.0, 5.0):
        assert anfora.grad(load(f"K = {rate}\nf = lambda x: K * x * x").f)(1.0) == 2 * rate
    assert len(translations) == 1


def test_other_arguments_and_options_are_other_code(translations, load):
    f = load("f = lambda x, n=2: np.sum(x) * n").f
    calls = [((1.5,), {}), ((np.ones(2),), {}), ((np.ones(3),), {}), ((1.5,), {"n": 3})]
    for args, kwargs in calls * 2:
        assert anfora.jit(f)(*args, **kwargs) == f(*args, **kwargs)
    assert anfora.grad(f)(1.5) == 2.0
    assert len(translations) == 5


def test_a_patched_member_of_numpy_is_noticed(translations, load, monkeypatch):
    source = "f = lambda x: x * np.pi"
    assert anfora.jit(load(source).f)(1.0) == np.pi
    monkeypatch.setattr(np, "pi", 3.0)
    assert anfora.jit(load(source).f)(1.0) == 3.0


def test_a_registration_with_an_abstract_class_is_noticed(translations, load):
    source = "class C: pass\nf = lambda x: isinstance(C(), numbers.Real)"
    assert not anfora.jit(load(source).f)(1.0)
    assert anfora.jit(load(source + "\nnumbers.Real.register(C)").f)(1.0)


def test_which_class_is_registered_is_noticed(translations, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import numbers, sys, anfora\nclass C: pass\nclass D: pass\n"
        "numbers.Real.register(globals()[sys.argv[1]])\n"
        "def f(x): return isinstance(C(), numbers.Real)\nprint(anfora.jit(f)(1.0))\n"
    )
    printed = [subprocess.check_output([sys.executable, script, x], text=True) for x in "CD"]
    assert printed == ["True\n", "False\n"]


def test_an_import_is_made_again(translations, load, tmp_path, monkeypatch):
    source = "def f(x):\n    try:\n        import installed_later\n    except ImportError:\n"
    source += "        return x\n    return -x"
    assert anfora.jit(load(source).f)(1.0) == 1.0
    (tmp_path / "installed_later.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    assert anfora.jit(load(source).f)(1.0) == -1.0


def test_a_stand_in_is_noticed(translations, load, monkeypatch):
    monkeypatch.setattr("anfora.frontend.state.overloads.OVERLOADS", table := {})
    monkeypatch.setattr("anfora.cache.shortcuts.OVERLOADS", table)
    source = "def g(x): return x\nf = lambda x: g(x)"
    assert anfora.jit(load(source).f)(1.0) == 1.0
    anfora.overload((model := load(source)).g)(lambda x: -x)
    assert anfora.jit(model.f)(1.0) == -1.0


def test_guards_errors_and_sizes_are_as_after_a_compilation(translations, load, caplog):
    source = """class Low(ValueError): pass
MODE = 'a'
def f(x):
    if x[0] < 0:
        raise Low(f"{x[0]} is low")
    return x.sum() if MODE == 'a' else 0.0
"""
    for _ in range(2):
        count, model = len(translations), load(source)
        compiled = anfora.jit(model.f)
        with pytest.raises(model.Low, match=r"-1.0 is low") as raised:
            compiled(-np.ones(2))
        assert traceback.extract_tb(raised.tb)[-1].line.startswith("raise Low")
        with caplog.at_level(logging.INFO, "anfora"):
            caplog.clear()
            assert [compiled(np.ones(n)) for n in (3, 4, 5)] == [3, 4, 5]
            assert len(caplog.records) == 1
    assert len(translations) == count
    model.MODE = "b"
    assert compiled(np.ones(2)) == 0.0
