"""Texts that are nearly `.anf`: valid files with a few changes, and any op on any operands."""

import inspect
import re
from functools import cache
from pathlib import Path

from hypothesis import strategies as st

from anfora import ir
from tests.fuzz.search import Chooser

_TYPES = (
    *("f64", "i64", "bool", "f32", "u8", "c128", "f64[3]", "f64[?]", "f64[2,2]", "f64[?,?,2]"),
    *("i64[3]", "bool[3]", "f64[0]", "ref<f64[2,2]>", "strided<f64[3]>", "ref<bool>", "()"),
    *("(f64, i64)", "list(f64, f64)", "dict('a': f64)", "record(0: f64)", "keyword('a': f64)"),
    *("env(0: f64)", "fn(f64) -> (f64)", "fn() -> ()", "fn(i64, f64) -> (bool, f64)"),
    *("tape1(f64)", "table(f64, ref<f64[?]>)"),
)
_NUMBERS = ("0", "1", "2", "-1", "65", str(2**62), "9" * 30, "0.5", "nan", "-inf", "1e999", "1+2j")
_LITERALS = (
    *(*_NUMBERS, *_TYPES, "true", "false", "none", "[]", "[0]", "[1, 0]", "[none]", "[3, none]"),
    *("[nan]", "[1, 1.0]", "[[], f64]", "'a'", "'add'", "'primitive'", "'d->dd'", "'\\0'"),
    *("format('{}')", "format('{:c}')", "format('{1!r:>9}')", "object('x')", "operand(0)"),
    *("raise OSError(2, 'a')", "raise KeyError(operand(0), raise KeyError())"),
    *("raise ValueError as '\\ud800'()", "raise AxisError(f64)", "raise SyntaxError('a', [])"),
)
_USUAL = {
    name: values.split()
    for names, values in {
        "contiguous largest grad_x grad_y flip flip_a flip_b lower unit inverse": "true false",
        "axis index field level outputs directions size": f"0 1 2 {2**62}",
        "axes order shape keys": "[] [0] [1,0] [none] [3] [2,2]",
        "dtype type takes": "f64 i64 c128 () (f64,f64) env(0:f64) tape1(f64) table(f64)",
        "key": "0 'a'",
        "op": "'add' 'make_tuple'",
        "text": "format('{}')",
    }.items()
    for name in names.split()
}
"""Values that get past the check of an attribute's kind, and so reach the op's own."""


def _kind(word):
    return word[0].isalpha(), word[0].isdigit(), word[0] in "%@"


@cache
def _files():
    """Each as its words, and then all their words by kind."""
    paths = sorted(Path(__file__).parents[1].glob("**/*.anf"))
    texts = [re.sub(r"(?m)^#.*", "", path.read_text(encoding="utf-8")) for path in paths]
    files, by_kind = [re.findall(r"[%@]?[\w.]+|\s+|.", text) for text in texts], {}
    for word in sorted({*dir(ir.ops), *_NUMBERS, "\0", "\\", "²", "٣"}.union(*files)):
        by_kind.setdefault(_kind(word), []).append(word)
    return files, by_kind


def _changed(words, choose):
    """Most changes keep a word's kind or move whole lines, so that they get past the syntax."""
    files, by_kind = _files()
    place, how = choose.between(0, len(words) - 1), choose.pick("alike", "alike", "line", "any")
    if how == "line":
        lines = "".join(words).splitlines(keepends=True)
        source = choose.pick(lines, "".join(choose.pick(*files)).splitlines(keepends=True))
        place = choose.between(0, len(lines) - 1)
        lines[place : place + choose.between(0, 1)] = [choose.pick(*source)] * choose.between(0, 1)
        return lines
    if how == "any":
        added = [choose.pick(*choose.pick(_LITERALS, *by_kind.values()))] * choose.between(0, 1)
        return [*words[:place], *added, *words[place + choose.between(0, 3) :]]
    place = next((n for n in range(place, len(words)) if any(_kind(words[n]))), place)
    own = [word for word in words if _kind(word) == _kind(words[place])]
    word = choose.pick(*choose.pick(own, by_kind[_kind(words[place])]))
    return [*words[:place], word, *words[place + 1 :]]


@st.composite
def mutated_files(draw):
    choose = Chooser(draw)
    words = choose.pick(*_files()[0])
    for _ in range(choose.pick(1, 1, 2, 3)):
        words = _changed(words, choose) or [" "]
    return "".join(words)


def _attribute(name, choose):
    values = _USUAL[name] if name in _USUAL and not choose.one_in(4) else _LITERALS
    return f"{name}={choose.pick(*values)}"


@st.composite
def single_statements(draw):
    """An op with as many operands as its type rule takes, and the attributes that it names."""
    choose = Chooser(draw)
    op = getattr(ir.ops, choose.pick(*dir(ir.ops)))
    few, types, attributes = [choose.pick(*_TYPES) for _ in range(choose.between(1, 3))], [], []
    for x in inspect.signature(op.infer).parameters.values():
        if x.kind is x.VAR_KEYWORD:
            attributes += [_attribute(choose.pick(*_USUAL, "error"), choose)] * choose.between(0, 1)
        elif x.kind is x.KEYWORD_ONLY or x.name in _USUAL:
            attributes.append(_attribute(x.name, choose))
        else:
            count = choose.between(0, 3) if x.kind is x.VAR_POSITIONAL else 1
            types += [choose.pick(*few) for _ in range(count)]
    parameters = ", ".join(f"%x{n}: {type_}" for n, type_ in enumerate(types))
    operands = ", ".join([*(f"%x{n}" for n in range(len(types))), *attributes])
    return f"graph @f({parameters}) {{\n%y = {op}({operands})\nreturn %y\n}}"
