"""Passes that remove what autodiff and the back end do not know: function values, and `depend`."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from anfora.analysis.boundaries import is_passed_as_value
from anfora.analysis.nesting import regions_of
from anfora.analysis.substitution import is_switch_of_branch, parts_of, substitute_types, values_of
from anfora.errors import CompileError
from anfora.ir import OPS, Apply, Builder, Graph, Node, Program, active_builder, surviving
from anfora.ir.types import INT, Function, Tuple, Type, is_scalar, scalar
from anfora.ops.anf_only.functions import depend, partial, primitive
from anfora.ops.arrays.memory import placeholder
from anfora.ops.containers import items_of, make_tuple, tuple_getitem
from anfora.ops.control import branch, call, switch
from anfora.ops.elementwise.logic import equal


def expand_primitives(program: Program) -> None:
    """An op that is used as a value becomes a graph that applies it."""
    for node in [node for node in program.nodes() if node.op is primitive]:
        attrs = dict(node.attrs)
        op, graph = OPS[attrs.pop("op")], Graph(node.attrs["op"])
        parameters = [graph.add_parameter(type_) for type_ in attrs.pop("takes").items]
        graph.set_results([Builder.at_end(graph, node.position).insert(op, parameters, attrs)])
        node.replace_with(graph)


def erase_depend(program: Program) -> int:
    """Effects keep their order and stay alive by themselves, so an anchor is no longer needed."""
    nodes = [node for node in program.nodes() if node.op is depend]
    for node in surviving(nodes):
        node.replace_with(node.args[0])
    return len(nodes)


def expand_switches(program: Program) -> int:
    """A `switch` of anything but scalars becomes a branch, which other passes see through."""
    nodes = [n for n in program.nodes() if n.op is switch and not is_scalar(n.type)]
    nodes = [node for node in nodes if not is_switch_of_branch(node)]
    for node in nodes:
        with Builder(node) as builder:
            arms = [builder.nested(name).graph for name in ("then", "else")]
            for arm, value in zip(arms, node.args[1:], strict=True):
                arm.set_results([value])
            node.replace_with(tuple_getitem(branch(node.args[0], *arms), index=0))
    return len(nodes)


class _Maker(NamedTuple):
    """One way to make a function value: a `partial` of a graph, or of another function value."""

    graph: Graph | None
    operands: tuple[Type, ...]
    """The types of what the value holds. Without a graph, the function comes first."""


def erase_functions(program: Program) -> int:
    """A function value becomes a tuple: a tag for its maker, and what each maker would hold.

    Calling it becomes a branch on the tag, which other passes remove wherever it is constant.
    It runs after closure conversion, so a graph holds nothing by itself.
    """
    signature = [*program.entry.type.parameters, *program.entry.type.results]
    if any(isinstance(part, Function) for type_ in signature for part in parts_of(type_)):
        cause = "a program that takes or returns a function can only be interpreted"
        raise CompileError(cause, program.entry.output.position)
    for node in [node for graph in program.graphs() for node in graph.statements()]:
        if any(isinstance(arg, Graph) for arg in node.args):
            node.set_args([_as_value(node, n) for n in range(len(node.args))])
    nodes = list(program.nodes())
    made = {node: node.type for node in nodes if node.op is partial}
    calls = [n for n in nodes if n.op is call and not isinstance(n.args[0], Graph)]
    called = {node: node.args[0].type for node in calls if not regions_of(node)}
    if made or called:
        _Tags(made).run(program, made, called)
    return len(made)


def _as_value(user: Apply, position: int) -> Node:
    arg = user.args[position]
    if isinstance(arg, Graph) and is_passed_as_value(user, position):
        if not (user.op is partial and position == 0):
            return Builder(user).insert(partial, [arg], {})
    return arg


class _Tags:
    def __init__(self, made: dict[Apply, Type]) -> None:
        self._makers: dict[Type, list[_Maker]] = defaultdict(list)
        self._tags: dict[Apply, int] = {}
        self._open: list[Type] = []
        self._position = next((node.position for node in made), None)
        for node, type_ in made.items():
            graph = node.args[0] if isinstance(node.args[0], Graph) else None
            maker = _Maker(graph, tuple(arg.type for arg in node.args[graph is not None :]))
            if maker not in self._makers[type_]:
                self._makers[type_].append(maker)
            self._tags[node] = self._makers[type_].index(maker)

    def _erased(self, type_: Type) -> Type:
        if isinstance(type_, Tuple):
            return Tuple(tuple(map(self._erased, type_.items)))
        if not isinstance(type_, Function):
            return type_
        if type_ in self._open:
            raise CompileError(
                f"a function value holds another of its own type, {type_}, and inlining left it",
                self._position,
            )
        self._open.append(type_)
        held = [self._erased(Tuple(maker.operands)) for maker in self._makers[type_]]
        self._open.pop()
        return Tuple((scalar(INT), *held))

    def run(self, program: Program, made: dict[Apply, Type], called: dict[Apply, Type]) -> None:
        choices = {node for node in program.nodes() if is_switch_of_branch(node)}
        for node in values_of(program):
            node.type = node.type if node in choices else self._erased(node.type)
        substitute_types(program, lambda type_: type_)
        for node in made:
            with Builder(node):
                held = list(map(_anything, node.type.items[1:]))
                held[self._tags[node]] = make_tuple(*node.args[isinstance(node.args[0], Graph) :])
                node.replace_with(make_tuple(self._tags[node], *held))
        for node, type_ in called.items():
            with Builder(node):
                results = self._call(node.args[0], type_, list(node.args[1:]), node.type)
                node.replace_with(make_tuple(*results))

    def _call(
        self, value: Node, type_: Type, args: list[Node], gives: Tuple, tag: int = 0
    ) -> list[Node]:
        makers = self._makers[type_]
        if not makers:
            return list(map(_anything, gives.items))  # Nothing makes it, so this never runs.

        def as_tagged() -> list[Node]:
            maker, held = makers[tag], items_of(tuple_getitem(value, index=1 + tag))
            if maker.graph is not None:
                return items_of(call(maker.graph, *held, *args))
            return self._call(held[0], maker.operands[0], [*held[1:], *args], gives)

        if tag == len(makers) - 1:
            return as_tagged()
        is_it, arms = equal(tuple_getitem(value, index=0), tag), []
        for build in (as_tagged, lambda: self._call(value, type_, args, gives, tag + 1)):
            with active_builder().nested("call") as arm:
                arm.graph.set_results(build())
            arms.append(arm.graph)
        return items_of(branch(is_it, *arms))


def _anything(type_: Type) -> Node:
    return (
        make_tuple(*map(_anything, type_.items)) if isinstance(type_, Tuple) else placeholder(type_)
    )
