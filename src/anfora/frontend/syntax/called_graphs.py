"""Recursive functions, and the library's outlined ones, as one graph for each signature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from anfora.errors import Position
from anfora.frontend.flow.carriers import Carriers
from anfora.frontend.state import size_limits
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.forms import Form, Unifier, instantiate, key_of_forms, nodes_on, slots
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import usable
from anfora.frontend.state.trace import Region, current, freeze
from anfora.frontend.state.values import (
    UNUSED,
    Conflict,
    Value,
    describe,
)
from anfora.frontend.syntax.activations import Activation, interpret
from anfora.ir import Builder, Graph, Parameter, active_builder
from anfora.ir.types import Function
from anfora.ops.containers import items_of
from anfora.ops.control import call

_PASSED = "a recursive function only gets a copy of it"


@dataclass
class Specialisation:
    """The graph of a recursive or outlined function, for one signature."""

    graph: Graph
    result: Form | None
    """The form of what it returns. None while no path is known to return."""
    is_library: bool
    returns_an_argument: bool = False
    """Whether the result may hold a copy of a container that was passed in."""
    is_finished: bool = False
    steps: int = 0
    """For an outlined function, how many expressions a call would take in line."""


def _unlike(values: Sequence[Value]) -> Conflict:
    types = " and ".join(dict.fromkeys(describe(x) for x in values if x is not UNUSED))
    advice = "Give it one type on every path."
    return Conflict(f"a recursive function takes or returns {types}", advice, _here())


def _here() -> Position | None:
    return active_builder().position


def _inputs(*activations: Activation) -> tuple[list[Form], Unifier]:
    """The forms of the function itself, and then of each argument."""
    unifier = Unifier([{}] * len(activations), None, 0, _unlike)
    rows = [(a.function, *a.arguments.values()) for a in activations]
    return [unifier.form(column) for column in zip(*rows, strict=True)], unifier


def outline_of(activation: Activation) -> object:
    """A key for a call's arguments that leaves out their sizes and numbers' types."""
    return key_of_forms(_inputs(activation)[0], loosely=True)


def call_graph(activation: Activation, enclosing: Activation) -> Value:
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


def _specialise(key: object, inputs: Carriers, activation: Activation) -> Specialisation:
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
        trace.specialisations[key] = known = Specialisation(graph, result, activation.is_library)
        try:
            region, value = _interpret_graph(graph, inputs, activation)
        except RefusalError:
            forget_since(settled)
            raise
        unifier = Unifier([{}, {}], [graph], began, _unlike)
        unifier.knows_sizes = False
        forms = [unifier.form([earlier, value])] if value is not UNUSED else assumed
        for conflict in unifier.conflicts:
            usable(conflict)
        unifier.freeze_copies()
        if key_of_forms(forms) == key_of_forms(assumed) or not graph.uses:
            break
        forget_since(settled)
        result = forms[0]
        stand_ins = [Parameter(slot.type, graph) for slot in slots(forms)]
        earlier = instantiate(forms, stand_ins)[0]
    with region.builder:
        graph.set_results(nodes_on(1, forms))
    known.result, known.is_finished = forms[0] if forms else None, True
    known.returns_an_argument = any(cell.frozen == _PASSED for cell in unifier.sources)
    return known


def _interpret_graph(
    graph: Graph, inputs: Carriers, activation: Activation
) -> tuple[Region, Value]:
    """Interpret a function on a graph's parameters. The value is `UNUSED` if it never returns."""
    value = UNUSED
    with current().hiding(handled=[]), Region(Builder.at_end(graph)) as region:
        function, *arguments = inputs.values(graph.parameters)
        value = interpret(
            Activation(function, dict(zip(activation.arguments, arguments, strict=True)))
        )
    return region, value


def adopt_called_graphs(entry: Graph) -> None:
    """Nest the graphs that are still called in the entry, whose inputs they may capture."""
    called = set(entry.reachable())
    for known in current().specialisations.values():
        if known.graph in called:
            known.graph.set_parent(entry)
        else:
            known.graph.discard()


def forget_since(settled: dict[object, Specialisation]) -> None:
    """Drop the graphs that were built on results which have since changed."""
    known = current().specialisations
    for key in known.keys() - settled.keys():
        known.pop(key).graph.discard()
