"""Finding and replacing types within types, all over a program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from anfora.ir import Apply, Graph, Node, Program
from anfora.ir.types import Aggregate, Array, Function, Table, Tape, Type


def parts_of(type_: Type) -> Iterator[Type]:
    """A type and all those within it."""
    pending = [type_]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Function):
            pending += (*part.parameters, *part.results)
        elif isinstance(part, (Aggregate, Tape, Table)):
            pending += part.items if isinstance(part, Aggregate) else part.fields


def values_of(program: Program) -> Iterator[Node]:
    """Every parameter and application in the program."""
    for graph in program.graphs():
        yield from graph.parameters
        yield from graph.body()


def mentions(program: Program, kinds: type | tuple[type, ...]) -> bool:
    """Whether any value, other than an array, has one of these classes within its type."""
    types = {node.type for node in values_of(program) if not isinstance(node.type, Array)}
    return any(isinstance(part, kinds) for type_ in types for part in parts_of(type_))


def is_switch_of_branch(node: Node) -> bool:
    """Whether this is the `switch` of a branch, rather than a function value."""
    return (
        isinstance(node, Apply)
        and node.op.name == "switch"
        and all(isinstance(arm, Graph) for arm in node.args[1:])
        and all(user.op.name == "call" and node not in user.args[1:] for user in node.uses)
    )


def substitute_types(program: Program, replacement: Callable[[Type], Type]) -> int:
    """Apply `replacement` to every type, from the inside out. Gives how many values changed."""

    @cache
    def mapped(type_: Type) -> Type:
        if isinstance(type_, Aggregate):
            type_ = replace(type_, items=tuple(map(mapped, type_.items)))
        elif isinstance(type_, (Tape, Table)):
            type_ = replace(type_, fields=tuple(map(mapped, type_.fields)))
        elif isinstance(type_, Function):
            type_ = Function(*(tuple(map(mapped, x)) for x in (type_.parameters, type_.results)))
        return replacement(type_)

    nodes = list(values_of(program))
    changed = sum(mapped(node.type) != node.type for node in nodes)
    for node in nodes:
        node.type, node.is_settled = mapped(node.type), False
        if isinstance(node, Apply) and isinstance(node.attrs.get("type"), (Tape, Table)):
            node.attrs = {**node.attrs, "type": node.type}
    graphs = program.graphs()
    for graph in graphs:
        graph.type = Function(
            tuple(parameter.type for parameter in graph.parameters),
            tuple(mapped(x.type) if isinstance(x, Graph) else x.type for x in graph.results),
        )
    for node in filter(is_switch_of_branch, nodes):
        assert isinstance(node, Apply)
        node.type = node.args[1].type
    return changed
