"""Calls of Python functions. A call is interpreted in line, unless it is recursive.

In line, constants and containers flow through a helper just as they would through its caller. A
recursive function becomes a graph, one for each signature, whose results settle by fixed point.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

from anfora.errors import Position
from anfora.frontend.flow.carriers import Carriers
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.numpy.shape_assignment import note_if_same
from anfora.frontend.python.iteration import Body, new_iterator
from anfora.frontend.source.locate import definition_of, is_library
from anfora.frontend.source.scopes import Definition
from anfora.frontend.state import size_limits
from anfora.frontend.state.checks import DeadEndError, throw
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.forms import Form, Unifier, instantiate, key_of_forms, nodes_on, slots
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import refuse, usable
from anfora.frontend.state.trace import Region, contents, current, freeze, new_container
from anfora.frontend.state.values import (
    UNBOUND,
    UNUSED,
    Array,
    Cell,
    Closure,
    Conflict,
    Value,
    describe,
)
from anfora.frontend.syntax.frames import Frame, Namespace
from anfora.frontend.syntax.statements import Consumer, Executor
from anfora.ir import Builder, Graph, Parameter, active_builder
from anfora.ir.types import Function
from anfora.library.core.registry import OUTLINED
from anfora.ops.containers import items_of
from anfora.ops.control import call
from anfora.support.frozen import frozen

_MOST_REENTRIES = 32
_PASSED = "a recursive function only gets a copy of it"


@frozen
class _Activation:
    """A call: the function, and the values of its parameters."""

    function: Closure
    arguments: dict[str, Value]

    @property
    def is_library(self) -> bool:
        return bool(self.function.definition.is_library)

    @property
    def globals(self) -> dict[str, Any]:
        return self.function.namespace.function.__globals__  # type: ignore[no-any-return]

    @property
    def is_opaque(self) -> bool:
        return is_of_opaque_package(str(self.globals.get("__name__")))


@dataclass
class _Specialisation:
    """The graph of a recursive or outlined function, for one signature."""

    graph: Graph
    result: Form | None
    """The form of what it returns. None while no path is known to return."""
    is_library: bool
    returns_an_argument: bool = False
    """Whether the result may hold a copy of a container that was passed in."""
    is_finished: bool = False


def call_function(
    function: FunctionType | Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """Interpret a call of a Python function. A generator's body waits until it is consumed."""
    closure = function if isinstance(function, Closure) else _as_closure(function)
    definition = closure.definition
    activation = _Activation(closure, _bind(function, definition, args, kwargs))
    if definition.is_generator:
        return new_iterator(partial(_generate, activation))
    if isinstance(function, FunctionType) and function in OUTLINED:
        return _call_graph(activation, activation)
    if not definition.is_library:
        # A call is recursive only if an enclosing one had arguments of the same outline. A walk
        # over nested tuples, say, is thus interpreted in line.
        earlier = [a for a in current().activations if a.function.definition is definition]
        outline = earlier and _outline(activation)
        if same := next((a for a in reversed(earlier) if _outline(a) == outline), None):
            return _call_graph(activation, same)
        if len(earlier) > _MOST_REENTRIES:
            refuse(
                f"{definition.name} calls itself with a new kind of argument each time",
                "Keep the arguments' types, ranks and lengths the same through the recursion.",
            )
    result = _interpret(activation)
    if isinstance(result, Array) and definition.is_library and not current().is_in_library:
        note_if_same(result, args)
    return result


def _as_closure(function: FunctionType) -> Closure:
    """A real function as a closure. A user's function gets a guard on its `__code__`."""
    if not is_library(function):
        current().outside.look_up(function, "__code__")
    definition = definition_of(function)
    return Closure(definition, Namespace(function), (UNUSED,) * len(definition.free), ())


def _generate(activation: _Activation, body: Body, control: LoopControl) -> None:
    """Interpret a generator, with the consuming loop's `body` at each `yield`."""
    definition, consumer = activation.function.definition, active_builder().position
    if sum(a.function.definition is definition for a in current().activations) > _MOST_REENTRIES:
        refuse(f"the generator {definition.name} calls itself", "Append to a list instead.")

    def consume(item: Value) -> None:
        builder = active_builder()
        position, builder.position = builder.position, consumer
        body(item)
        builder.position = position

    _interpret(activation, Consumer(consume, control))


def _interpret(activation: _Activation, consumer: Consumer | None = None) -> Value:
    """Interpret a call in line."""
    function, builder, activations = activation.function, active_builder(), current().activations
    pairs = zip(function.definition.free, function.cells, strict=True)
    cells = {name: cell for name, cell in pairs if isinstance(cell, Cell)}
    position, site, caller = builder.position, current().site, current().frame
    frame = Frame(function.definition, function.namespace, cells, activation.arguments)
    size_limits.NESTED_CALLS.enforce(len(activations))
    activations.append(activation)
    try:
        return Executor(frame, consumer).run()
    finally:
        activations.pop()
        builder.position, current().site, current().frame = position, site, caller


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


# Recursion


def _unlike(values: Sequence[Value]) -> Conflict:
    types = " and ".join(dict.fromkeys(describe(x) for x in values if x is not UNUSED))
    advice = "Give it one type on every path."
    return Conflict(f"a recursive function takes or returns {types}", advice, _here())


def _here() -> Position | None:
    return active_builder().position


def _inputs(*activations: _Activation) -> tuple[list[Form], Unifier]:
    """The forms of the function itself, and then of each argument."""
    unifier = Unifier([{}] * len(activations), None, 0, _unlike)
    rows = [(a.function, *a.arguments.values()) for a in activations]
    return [unifier.form(column) for column in zip(*rows, strict=True)], unifier


def _outline(activation: _Activation) -> object:
    """A key for a call's arguments that leaves out their sizes and numbers' types."""
    return key_of_forms(_inputs(activation)[0], loosely=True)


def _call_graph(activation: _Activation, enclosing: _Activation) -> Value:
    """Emit a call of the graph whose parameters suit both this call and the enclosing one."""
    forms, unifier = _inputs(activation, enclosing)
    for boxes in unifier.sources.values():
        for box in boxes:
            box.frozen = _PASSED
    key, inputs = (key_of_forms(forms), current().derivatives), Carriers(forms)
    known = current().specialisations.get(key) or _specialise(key, inputs, activation)
    results = items_of(call(known.graph, *inputs.nodes_on(0)))
    if known.result is None:
        raise DeadEndError
    for cell in unifier.sources if known.returns_an_argument else ():
        freeze(cell, cell.frozen or _PASSED)
    return instantiate([known.result], results)[0]


def _specialise(key: object, inputs: Carriers, activation: _Activation) -> _Specialisation:
    """Build a function's graph, and find the form of its result by fixed point.

    The first round assumes that recursive calls never return, so only the base cases give a value.
    Each later round assumes the form found so far, until that stops widening. See Note [Forms].
    """
    trace, result, earlier = current(), None, UNUSED
    size_limits.RECURSIVE_GRAPHS.enforce(
        1 + sum(not x.is_library for x in trace.specialisations.values())
    )
    settled, began = dict(trace.specialisations), next(trace.clock)
    while True:
        # It gets its parent at the end, or a discarded call would empty it.
        graph = Graph(activation.function.definition.name.strip("<>"))
        graph.output.position = _here()
        inputs.add_parameters(graph, ["closure", *activation.arguments])
        assumed: list[Form] = [] if result is None else [result]
        graph.type = Function(graph.type.parameters, tuple(slot.type for slot in slots(assumed)))
        trace.specialisations[key] = known = _Specialisation(graph, result, activation.is_library)
        try:
            region, value = _interpret_graph(graph, inputs, activation)
        except RefusalError:
            _forget_since(settled)
            raise
        unifier = Unifier([{}, {}], [graph], began, _unlike)
        unifier.knows_sizes = False
        forms = [unifier.form([earlier, value])] if value is not UNUSED else assumed
        for conflict in unifier.conflicts:
            usable(conflict)
        unifier.freeze_copies()
        if key_of_forms(forms) == key_of_forms(assumed) or not graph.uses:
            break
        _forget_since(settled)
        result = forms[0]
        stand_ins = [Parameter(slot.type, graph) for slot in slots(forms)]
        earlier = instantiate(forms, stand_ins)[0]
    with region.builder:
        graph.set_results(nodes_on(1, forms))
    known.result, known.is_finished = forms[0] if forms else None, True
    known.returns_an_argument = any(cell.frozen == _PASSED for cell in unifier.sources)
    return known


def _interpret_graph(
    graph: Graph, inputs: Carriers, activation: _Activation
) -> tuple[Region, Value]:
    """Interpret a function on a graph's parameters. The value is `UNUSED` if it never returns."""
    value = UNUSED
    with Region(Builder.at_end(graph)) as region:
        function, *arguments = inputs.values(graph.parameters)
        value = _interpret(
            _Activation(function, dict(zip(activation.arguments, arguments, strict=True)))
        )
    return region, value


def adopt_recursive_graphs(entry: Graph) -> None:
    """Nest the graphs that are still called in the entry, whose inputs they may capture."""
    called = set(entry.reachable())
    for known in current().specialisations.values():
        if known.graph in called:
            known.graph.set_parent(entry)
        else:
            known.graph.discard()


def _forget_since(settled: dict[object, _Specialisation]) -> None:
    """Drop the graphs that were built on results which have since changed."""
    known = current().specialisations
    for key in known.keys() - settled.keys():
        known.pop(key).graph.discard()
