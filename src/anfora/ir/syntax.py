"""Reads the types and literals of `.anf` text. Nothing that text names is imported or run."""

from __future__ import annotations

import ast
import re
import string
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from anfora.ir import types
from anfora.ir.attributes import is_shape
from anfora.ir.failure import Failure, Operand, Template
from anfora.ir.literals import Opaque, dtype_text, known_error
from anfora.ir.nodes import Constant, exact_constant
from anfora.ir.tokens import Token, Tokens

Item = TypeVar("Item")

_DTYPES = {dtype_text(dtype): dtype for dtype in types.DTYPES}
_KEYED = {cls.__name__.lower(): cls for cls in (types.Dict, types.Record, types.Env, types.Keyword)}
_WORDS = {"true": True, "false": False, "none": None}


def listed(
    tokens: Tokens, read: Callable[[Tokens], Item], brackets: str = "()"
) -> tuple[Item, ...]:
    """Read items, with commas between them, within a pair of brackets."""
    tokens.expect(brackets[0])
    items = []
    while not tokens.accept(brackets[1]):
        items.append(read(tokens))
        if not tokens.accept(",") and tokens.peek().text != brackets[1]:
            tokens.unexpected(f"`,` or `{brackets[1]}`")
    return tuple(items)


def read_type(tokens: Tokens) -> types.Type:
    if tokens.peek().text == "(":
        return types.Tuple(listed(tokens, read_type))
    token = tokens.take("word", "a type")
    word = token.text
    if word in _DTYPES:
        shape = listed(tokens, _size, "[]") if tokens.peek().text == "[" else ()
        if not is_shape(shape):
            tokens.fail("no array has this many axes or elements", token)
        return types.Tensor(_DTYPES[word], shape)
    if word in ("ref", "strided"):
        tokens.expect("<")
        if not isinstance(inner := read_type(tokens), types.Tensor):
            tokens.fail("a reference points to a tensor", token)
        tokens.expect(">")
        return types.Ref(inner.dtype, inner.shape, word == "ref")
    if word == "list":
        return types.List(listed(tokens, read_type))
    if word == "table":
        return types.Table(listed(tokens, read_type))
    if word in _KEYED:
        pairs = listed(tokens, _field)
        if len(dict(pairs)) < len(pairs) or (word == "keyword" and len(pairs) != 1):
            tokens.fail("a key is repeated, or a keyword has not just one", token)
        return _KEYED[word](tuple(item for _, item in pairs), tuple(key for key, _ in pairs))
    if word == "fn":
        parameters = listed(tokens, read_type)
        tokens.expect("->")
        return types.Function(parameters, listed(tokens, read_type))
    if word.startswith("tape") and word[4:].isdecimal():
        return types.Tape(_integer(tokens, token, word[4:]), listed(tokens, read_type))
    return tokens.fail(f"unknown type {token}", token)


def _size(tokens: Tokens) -> int | None:
    return None if tokens.accept("?") else _count(tokens, "a size")


def _count(tokens: Tokens, description: str) -> int:
    if not tokens.peek().text.isdecimal():
        tokens.unexpected(description)
    token = tokens.next()
    return _integer(tokens, token, token.text)


def _integer(tokens: Tokens, token: Token, digits: str) -> int:
    try:
        return int(digits)
    except ValueError:
        tokens.fail("this number has too many digits", token)


def _inexact(tokens: Tokens, token: Token, is_complex: bool = False) -> Any:
    if token.text.endswith("j") and not is_complex:
        tokens.fail("only a constant with `:c64` or `:c128` can be complex", token)
    value = (complex if is_complex else float)(token.text)
    if repr(value).count("inf") > token.text.count("inf"):
        tokens.fail("this number is too large for a float", token)
    return value


def _field(tokens: Tokens) -> tuple[Any, types.Type]:
    key = read_literal(tokens)
    tokens.expect(":")
    return key, read_type(tokens)


def read_constant(tokens: Tokens) -> Constant:
    if tokens.peek().text in ("true", "false"):
        return Constant(_WORDS[tokens.next().text])
    token = tokens.take("number", "an operand")
    dtype = types.INT if token.text.lstrip("-").isdecimal() else types.FLOAT
    if tokens.accept(":"):
        name = tokens.take("word", "a dtype")
        dtype = _DTYPES[name.text] if name.text in _DTYPES else tokens.fail("unknown dtype", name)
    value = _inexact(tokens, token, dtype.kind == "c") if dtype.kind in "fc" else None
    try:
        return exact_constant(int(token.text) if value is None else value, dtype)
    except (ValueError, types.InvalidIRError):
        tokens.fail(f"{token} is not a value of {dtype_text(dtype)}", token)


def read_literal(tokens: Tokens) -> Any:
    """Read an attribute's value or a key."""
    token = tokens.peek()
    if token.kind == "number":
        text = tokens.next().text
        return (
            _integer(tokens, token, text)
            if text.lstrip("-").isdecimal()
            else _inexact(tokens, token)
        )
    if token.kind == "string":
        return _string(tokens)
    if token.text == "[":
        return listed(tokens, read_literal, "[]")
    if token.text in _WORDS:
        return _WORDS[tokens.next().text]
    if tokens.accept("raise"):
        return _failure(tokens)
    if token.text not in ("format", "object", "operand"):
        return (
            read_type(tokens)
            if token.kind == "word" or token.text == "("
            else tokens.unexpected("a value")
        )
    tokens.next()
    tokens.expect("(")
    if token.text == "operand":
        wrapped: Any = Operand(_count(tokens, "an operand's number"))
    else:
        wrapped = Opaque(_string(tokens)) if token.text == "object" else _template(tokens)
    tokens.expect(")")
    return wrapped


def _string(tokens: Tokens) -> str:
    token = tokens.take("string", "a string")
    try:
        with warnings.catch_warnings(action="error"):
            return str(ast.literal_eval(token.text))
    except (SyntaxError, ValueError):
        tokens.fail("this string has a bad escape", token)


def _template(tokens: Tokens) -> Template:
    token, text = tokens.peek(), _string(tokens)
    try:
        fields = [(name, spec) for _, name, spec, _ in string.Formatter().parse(text)]
    except ValueError as error:
        tokens.fail(str(error), token)
    if any((name and not name.isdecimal()) or "{" in (spec or "") for name, spec in fields):
        tokens.fail("a field of a format is empty or an operand's number", token)
    if any(re.search(r"[1-9]\d{6}", spec or "") for _, spec in fields):
        tokens.fail("a field of this format is too wide", token)
    return Template(text)


def _failure(tokens: Tokens) -> Failure:
    token = tokens.take("word", "an exception")
    kind = known_error(token.text) or tokens.fail(f"unknown exception {token}", token)
    name = _string(tokens) if tokens.accept("as") else None
    arguments = listed(tokens, read_literal)
    try:
        kind = kind if name is None else type(name, (kind,), {})
        kind(*map(_stand_in, arguments))
    except (TypeError, ValueError, OverflowError) as error:
        tokens.fail(f"{token} cannot be raised like this: {error}", token)
    return Failure(kind, arguments)


def _stand_in(argument: Any) -> Any:
    """A value of the class that an argument of an exception will have at run time."""
    return {Template: "", Operand: 0}.get(type(argument), argument)
