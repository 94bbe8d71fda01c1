"""Iterators over a choice between containers of unlike classes, such as `d.get(key, ())`.

No choice can hold iterators. So the choice becomes one iterable, which looks for the chosen
container as its items are taken.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.python.containers import get_item
from anfora.frontend.python.iteration import Body, for_each, is_long, new_iterator
from anfora.frontend.python.objects import special_method
from anfora.frontend.state.checks import require
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.intrinsic_table import Function, intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import (
    MAPPINGS,
    Array,
    Choice,
    DictView,
    Indexed,
    Range,
    Value,
    is_a,
    is_one_of,
)
from anfora.ops.elementwise.logic import equal


def _is_plain_sequence(value: Value) -> bool:
    if isinstance(value, tuple):
        return not any(special_method(value, x) for x in ("__iter__", "__len__", "__reversed__"))
    return isinstance(value, (Array, range, Range)) or is_a(value, list)


def _is_dict_or_view(value: Value) -> bool:
    return isinstance(value, DictView) or is_one_of(value, MAPPINGS)


def as_one_sequence(value: Value) -> Value:
    """A choice between sequences as an `Indexed`. Any other value stays as it is."""
    choice = narrowed(value)
    if not (isinstance(choice, Choice) and all(map(_is_plain_sequence, choice.options))):
        return choice
    return Indexed(
        lambda: call(len, choice),
        lambda i: with_options([choice, i], get_item),
        is_uniform=True,
        may_change=True,
    )


def _as_one_iterable(value: Value) -> Value:
    """As `as_one_sequence`, but a choice between dicts or their views becomes a generator."""
    choice = as_one_sequence(value)
    if not (isinstance(choice, Choice) and all(map(_is_dict_or_view, choice.options))):
        return choice
    size = node_of(call(len, choice))

    def run(body: Body, control: LoopControl) -> None:
        message = "dict changed size during iteration"
        require(equal(node_of(call(len, choice)), size), RuntimeError, message)
        for_each(choice, body, control)

    return new_iterator(run, is_long=any(map(is_long, choice.options)))


def makes_iterator(
    target: Any, merge: Callable[[Value], Value] = _as_one_iterable
) -> Callable[[Function], Function]:
    """As `intrinsic`, but each positional argument goes through `merge` first."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def merging(*args: Value, **kwargs: Value) -> Value:
            def use(*values: Value) -> Value:
                named = zip(kwargs, values[len(args) :], strict=True)
                return function(*values[: len(args)], **dict(named))

            return with_options([*map(merge, args), *kwargs.values()], use)

        intrinsic(target, takes_choices=True)(merging)
        return function

    return register
