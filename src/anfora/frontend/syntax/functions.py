"""Calls of Python functions. A call is interpreted in line, unless it is recursive.

In line, constants and containers flow through a helper just as they would through its caller. A
recursive function becomes a graph, one for each signature, whose results settle by fixed point.
So may a large helper of a large program: see Note [Outlining].
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import NoReturn

from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.numpy.shape_assignment import note_if_same
from anfora.frontend.python.iteration import Body, new_iterator
from anfora.frontend.source.locate import definition_of, is_library
from anfora.frontend.source.scopes import Definition
from anfora.frontend.state.checks import throw
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import contents, current, new_container
from anfora.frontend.state.values import (
    UNBOUND,
    UNUSED,
    Array,
    Closure,
    Value,
)
from anfora.frontend.syntax.activations import Activation, interpret
from anfora.frontend.syntax.called_graphs import call_graph, outline_of
from anfora.frontend.syntax.frames import Namespace
from anfora.frontend.syntax.outlining import call_helper
from anfora.frontend.syntax.statements import Consumer
from anfora.ir import active_builder
from anfora.library.core.registry import OUTLINED

_MOST_REENTRIES = 32


def call_function(
    function: FunctionType | Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """Interpret a call of a Python function. A generator's body waits until it is consumed."""
    closure = function if isinstance(function, Closure) else _as_closure(function)
    definition = closure.definition
    activation = Activation(closure, _bind(function, definition, args, kwargs))
    if definition.is_generator:
        return new_iterator(partial(_generate, activation))
    if isinstance(function, FunctionType) and function in OUTLINED:
        return call_graph(activation, activation)
    if not definition.is_library:
        # A call is recursive only if an enclosing one had arguments of the same outline. A walk
        # over nested tuples, say, is thus interpreted in line.
        earlier = [a for a in current().activations if a.function.definition is definition]
        outline = earlier and outline_of(activation)
        if same := next((a for a in reversed(earlier) if outline_of(a) == outline), None):
            return call_graph(activation, same)
        if len(earlier) > _MOST_REENTRIES:
            refuse(
                f"{definition.name} calls itself with a new kind of argument each time",
                "Keep the arguments' types, ranks and lengths the same through the recursion.",
            )
        return call_helper(activation)
    result = interpret(activation)
    if isinstance(result, Array) and not current().is_in_library:
        note_if_same(result, args)
    return result


def _as_closure(function: FunctionType) -> Closure:
    """A real function as a closure. A user's function gets a guard on its `__code__`."""
    if not is_library(function):
        current().outside.look_up(function, "__code__")
    definition = definition_of(function)
    return Closure(definition, Namespace(function), (UNUSED,) * len(definition.free), ())


def _generate(activation: Activation, body: Body, control: LoopControl) -> None:
    """Interpret a generator, with the consuming loop's `body` at each `yield`."""
    definition, consumer = activation.function.definition, active_builder().position
    if sum(a.function.definition is definition for a in current().activations) > _MOST_REENTRIES:
        refuse(f"the generator {definition.name} calls itself", "Append to a list instead.")

    def consume(item: Value) -> None:
        builder = active_builder()
        position, builder.position = builder.position, consumer
        body(item)
        builder.position = position

    interpret(activation, Consumer(consume, control))


# Arguments


def _bind(
    function: FunctionType | Closure,
    definition: Definition,
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
) -> dict[str, Value]:
    """Match a call's arguments to the parameters, as Python does."""

    def mismatch(complaint: str) -> NoReturn:
        if definition.is_library:  # NumPy's own function may well take it.
            refuse(f"this form of {definition.name.strip('_')}() is not supported: it {complaint}")
        throw(TypeError, f"{definition.name}() {complaint}")

    syntax, positional = definition.node.args, definition.positional
    bound = dict(zip(positional, args, strict=False))
    if syntax.vararg:
        bound[syntax.vararg.arg] = tuple(args[len(positional) :])
    elif len(args) > len(positional):
        mismatch(f"takes {len(positional)} positional arguments but {len(args)} were given")
    named = {*positional[len(syntax.posonlyargs) :], *definition.keyword_only}
    extra = {name: value for name, value in kwargs.items() if name not in named}
    for name in named & kwargs.keys():
        if name in bound:
            mismatch(f"got multiple values for argument {name!r}")
        bound[name] = kwargs[name]
    if syntax.kwarg:
        bound[syntax.kwarg.arg] = new_container(extra, dict)
    elif extra:
        mismatch(f"got an unexpected keyword argument {next(iter(extra))!r}")
    if missing := [name for name in definition.named if name not in bound]:
        defaults = _defaults(function, definition)
        for name in missing:
            if name not in defaults:
                mismatch(f"is missing the argument {name!r}")
            bound[name] = defaults[name]
    return {name: bound[name] for name in definition.locals if name in bound}


def _defaults(function: FunctionType | Closure, definition: Definition) -> dict[str, Value]:
    if isinstance(function, Closure):
        given = zip(definition.named, function.defaults, strict=True)
        return {name: value for name, value in given if value is not UNBOUND}
    if definition.is_library:
        last, keywords = function.__defaults__, function.__kwdefaults__
    else:
        look_up, name = current().outside.look_up, f"a default of {definition.name}"
        last = look_up(function, "__defaults__", name)
        table = definition.keyword_only and look_up(function, "__kwdefaults__", name)
        keywords = contents(table) if table else None
    pairs = zip(reversed(definition.positional), reversed(last or ()), strict=False)
    return {**dict(pairs), **(keywords or {})}
