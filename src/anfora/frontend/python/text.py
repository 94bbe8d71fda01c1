"""Strings that hold run-time numbers: formatting, `print` and warnings."""

from __future__ import annotations

import operator
import re
import string
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from anfora.frontend.flow.choices import on_options, with_classes, with_options
from anfora.frontend.flow.fallbacks import has_need, require_real_contexts, require_whole
from anfora.frontend.python.objects import special_method
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.experience import Need
from anfora.frontend.state.folding import guard_outcome
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import outcomes
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call, contents
from anfora.frontend.state.values import (
    Cell,
    Host,
    Mixed,
    Number,
    Text,
    Value,
    class_of,
    describe,
    is_a,
    is_static,
    is_stored,
)
from anfora.ir import Failure, Node
from anfora.ir.failure import Template
from anfora.llvm.runtime import MOST_REPORTED_VALUES
from anfora.ops.output import print_, warn

_MOST_COPIES = 16
"""How many versions of one message its mixed numbers may give rise to."""
_PERCENT_FIELD = re.compile(r"(%[-+ 0#]*\d*(?:\.\d+)?[a-zA-Z%])")


def _literal(text: str) -> Text:
    return Text(text.replace("{", "{{").replace("}", "}}"), None, ())


@on_options
def formatted(value: Value, conversion: str = "", spec: str = "") -> Value:
    """One field of an f-string. `conversion` is empty, or such as "!r"."""
    if is_static(value):
        return _literal(evaluate_now(f"{{{conversion}:{{}}}}".format, value, spec))
    is_real = isinstance(value, Number) and value.node.dtype.kind != "c"
    if is_real and isinstance(value, Mixed):
        checked = outcomes(lambda option: formatted(option, conversion, spec), [value])
        omitting = (text for _, text in checked if text.omitted)
        return next(omitting, Text(f"{{{conversion}:{spec}}}", None, (value,)))
    if is_real and (value.is_python or conversion in ("", "!s")) and not set(spec) & set("{}"):
        evaluate_now(f"{{{conversion}:{{}}}}".format, class_of(value)(0), spec)
        return Text(f"{{{conversion}:{spec}}}", None, (value,))
    if is_real and not spec:  # The repr of a NumPy scalar.
        dtype = value.node.dtype
        return Text("np.{!s}_" if dtype.kind == "b" else f"np.{dtype}({{!s}})", None, (value,))
    if isinstance(value, Host):
        refuse(f"compiled code cannot show {describe(value)}")
    if not conversion and (method := special_method(value, "__format__")):
        return formatted(call(method, spec))
    if not spec:
        if isinstance(value, Text) and conversion in ("", "!s"):
            return value
        if type(value) is tuple or (is_a(value, list) and not is_stored(value)):
            return _listing(value)
        for name in ("__str__", "__repr__")[conversion == "!r" :]:
            if method := special_method(value, name):
                return formatted(call(method))
    return _omitted(f"<{class_of(value).__name__}>", describe(value))


def _omitted(placeholder: str, what: str) -> Text:
    """Stands for what compiled code cannot format, unless CPython is to do that after all."""
    if has_need(Need.WHOLE_TEXTS):
        refuse(f"compiled code cannot show {what}")
    return Text(placeholder, what, ())


def id_as_text(args: Sequence[Value], kwargs: Mapping[str, Value]) -> Text | None:
    """`f"{id(x)}"` of what compiled code has made, which will do as long as nothing reads it."""
    is_made = len(args) == 1 and not kwargs and isinstance(args[0], Cell) and args[0].born >= 0
    if is_made and not has_need(Need.WHOLE_TEXTS):
        return Text("<id>", "the id of an object", ())
    return None


def _listing(value: Value) -> Value:
    """The repr of a tuple, or of a list of fixed outline."""
    items = value if isinstance(value, tuple) else contents(value)
    brackets = "[]" if items is not value else ("(", ",)" if len(items) == 1 else ")")
    parts = [part for item in items for part in (_literal(", "), formatted(item, "!r"))][1:]
    return joined([_literal(brackets[0]), *parts, _literal(brackets[1])])


def joined(pieces: Iterable[Value]) -> Value:
    """The concatenation of texts, each of which may be a choice."""

    def join(*parts: Text) -> Text:
        numbers = tuple(number for part in parts for number in part.numbers)
        if len(numbers) > MOST_REPORTED_VALUES:
            return _omitted("...", f"over {MOST_REPORTED_VALUES} run-time numbers")
        omitted = next((part.omitted for part in parts if part.omitted), None)
        return Text("".join(part.template for part in parts), omitted, numbers)

    return with_options(list(pieces), join)


@on_options
def simplest_text(text: Text) -> Value:
    """A real string if all of the text is known, and otherwise the text itself."""
    return text if text.numbers or text.omitted else text.template.format()


def nodes_of(text: Text) -> list[Node]:
    """The nodes that fill a text's template. None of its numbers may be mixed."""
    return [node_of(number) for number in text.numbers]


def _fields(text: Text) -> Iterator[Text | tuple[Mixed, str, str]]:
    """The parts of a text. A mixed number comes with its conversion and its format."""
    numbers, plain = iter(text.numbers), list[Text]()
    for literal, name, spec, letter in string.Formatter().parse(text.template):
        plain.append(_literal(literal))
        number, conversion = None if name is None else next(numbers), f"!{letter}" * bool(letter)
        if isinstance(number, Mixed):
            yield from (joined(plain), (number, conversion, spec or ""))
            plain = []
        elif number is not None:
            plain.append(Text(f"{{{conversion}:{spec}}}", None, (number,)))
    yield joined(plain)


def with_message(text: Value, use: Callable[[Value], Value]) -> Value:
    """Call `use` on an exception's or a warning's argument, with no mixed number left in it.

    There is a copy for each combination of classes, so numbers beyond a few are shown as floats.
    """
    if not (isinstance(text, Text) and any(isinstance(x, Mixed) for x in text.numbers)):
        return with_classes([text], use)

    def go_on(done: list[Text], parts: list[Any], copies: int) -> Value:
        if not parts:
            return use(joined(done))
        if isinstance(parts[0], Text):
            return go_on([*done, parts[0]], parts[1:], copies)
        number, *how = parts[0]
        if (copies := copies * len(number.options)) > _MOST_COPIES:
            return go_on([*done, formatted(call(float, number))], parts[1:], copies)
        return with_classes(
            [number], lambda x: go_on([*done, formatted(x, *how)], parts[1:], copies)
        )

    return go_on([], list(_fields(text)), 1)


def percent_formatted(template: str, values: Value) -> Value:
    """`template % values`."""
    remaining = list(values) if isinstance(values, tuple) else [values]
    parts = []
    # The pieces at odd places are fields, and the others are the text between them.
    for n, piece in enumerate(_PERCENT_FIELD.split(template)):
        if piece == "%%" or (n % 2 == 0 and "%" not in piece):
            parts.append(_literal(piece[-1] if n % 2 else piece))
        elif n % 2 == 0 or not remaining:
            return _omitted("...", "this % format")
        elif is_static(value := remaining.pop(0)):
            parts.append(_literal(evaluate_now(piece.__mod__, (value,))))
        elif piece in ("%s", "%r"):
            parts.append(formatted(value, f"!{piece[1]}"))
        elif piece[-1] in "dieEfFgG" and not set(piece) & set("-#"):
            number = call(int if piece[-1] in "di" else float, value)
            parts.append(formatted(number, "", piece[1:].replace("i", "d")))
        else:
            parts.append(_omitted("...", f"the format {piece}"))
    return _omitted("...", "this % format") if remaining else simplest_text(joined(parts))


@intrinsic(str.format)
def _format(template: str, /, *args: Value, **kwargs: Value) -> Value:
    if is_static((*args, *kwargs.values())):
        if re.search(r"\{\w*\.", template):  # A field reads an attribute.
            guard_outcome(partial(template.format, *args, **kwargs))
        return evaluate_now(template.format, *args, **kwargs)
    parts, automatic = [], iter(range(len(template)))
    for text, name, spec, conversion in evaluate_now(list, string.Formatter().parse(template)):
        parts.append(_literal(text))
        if name is not None and ("{" in spec or "." in name or "[" in name):
            parts.append(_omitted("...", f"the field {name}"))
        elif name is not None:
            key = int(name) if name.isdigit() else name or next(automatic)
            value = evaluate_now(operator.getitem, args if isinstance(key, int) else kwargs, key)
            parts.append(formatted(value, f"!{conversion}" if conversion else "", spec))
    return simplest_text(joined(parts))


@intrinsic(str.join)
def _join(separator: str, iterable: Value, /) -> Value:
    items = call(tuple, iterable)
    if is_static(items):
        return evaluate_now(separator.join, items)
    return joined([formatted(part) for item in items for part in (separator, item)][1:])


intrinsic(str)(lambda value="", /: simplest_text(formatted(value, "!s")))
intrinsic(repr)(lambda value, /: simplest_text(formatted(value, "!r")))
intrinsic(format)(lambda x, spec="", /: simplest_text(formatted(x, "", constant(spec, "a format"))))


@intrinsic(print)
def _print(*values: Value, sep: Value = " ", end: Value = "\n", flush: Value = False) -> None:
    sep, end = constant((" " if sep is None else sep, "\n" if end is None else end), "sep or end")
    items = [item for value in values for item in (sep, value)][1:]

    def write(text: Text) -> None:
        require_whole(text)
        if text.omitted:
            refuse(f"compiled code cannot print {text.omitted}", "Print numbers and strings.")
        for part in _fields(text) if any(isinstance(x, Mixed) for x in text.numbers) else [text]:
            if isinstance(part, Text):
                write_part(part)
            else:
                with_classes(part, lambda *field: write_part(formatted(*field)))

    def write_part(text: Text) -> None:
        print_(*nodes_of(text), text=Template(text.template), flush=bool(constant(flush, "flush")))

    with_options([joined(formatted(item, "!s") for item in (*items, end))], write)


@intrinsic(warnings.warn)
def _warn(message: Value, category: Any = UserWarning, stacklevel: Value = 1) -> None:
    if class_of(message) is not str or not (
        isinstance(category, type) and issubclass(category, Warning)
    ):
        refuse("warnings.warn takes a string and a class of warning in compiled code")

    def give(text: Text) -> None:
        require_real_contexts()
        require_whole(text)
        warn(*nodes_of(text), error=Failure.saying(category, text.template))

    with_message(formatted(message), give)
