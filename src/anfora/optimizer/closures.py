"""Passes that leave only regions and closed graphs that are called directly."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from anfora.analysis.nesting import nested_nodes, regions_of, site_of
from anfora.ir import (
    Apply,
    Builder,
    Graph,
    Node,
    Op,
    Parameter,
    Program,
    active_builder,
)
from anfora.ops.anf_only.functions import partial
from anfora.ops.containers import items_of
from anfora.ops.control import FIXED_RESULTS, branch, call, loop, switch
from anfora.optimizer.anf_only.first_order import expand_primitives


def _region_calling(function: Node, args: Sequence[Node] | None = None) -> Graph:
    """A new region that calls `function` with `args`, or else with its own parameters."""
    with active_builder().nested("call") as builder:
        if args is None:
            args = [builder.graph.add_parameter(type_) for type_ in function.type.parameters]
        builder.graph.set_results(items_of(call(function, *args)))
    return builder.graph


def make_regions(program: Program, ops: Collection[Op]) -> None:
    """Give each loop, `grad` and branch regions of its own, which call what it ran before."""
    pending = [node for node in program.nodes() if node.op in ops]
    for node in pending:
        if regions_of(node):
            continue
        place = int(node.op is loop)
        function = node.args[place]
        with Builder(node):
            if node.op is not call:
                region = _region_calling(function)
                node.set_args([*node.args[:place], region, *node.args[place + 1 :]])
            elif isinstance(function, Apply) and function.op is switch:
                arms = [_region_calling(arm, node.args[1:]) for arm in function.args[1:]]
                pending += [arm.body()[0] for arm in arms]
                node.replace_with(branch(function.args[0], *arms))
                if not function.uses:
                    function.remove()


def closure_conversion(program: Program) -> int:
    """What a function captures becomes its first parameters, so that only regions capture."""
    expand_primitives(program)
    make_regions(program, (loop, call, *FIXED_RESULTS))
    closures = [g for g in program.graphs() if g.graph is not None and site_of(g) is None]
    bodies = {graph: list(nested_nodes(graph)) for graph in closures}
    captured = _captures(bodies)
    for graph in closures:
        for user in list(graph.uses):
            _pass_captured(user, graph, list(captured[graph]))
    for graph in closures:
        inside = set(nested_nodes(graph))
        leading = [Parameter(x.type, graph, getattr(x, "name", "")) for x in captured[graph]]
        graph.parameters[:0] = leading
        for value, parameter in zip(captured[graph], leading, strict=True):
            value.replace(parameter, [user for user in value.uses if user in inside])
        graph.retype()
    for graph in closures:
        graph.set_parent(None)
    return len(closures)


def _pass_captured(user: Apply, graph: Graph, values: list[Node]) -> None:
    args = list(user.args)
    is_callee = user.op in (call, partial) and args[0] is graph
    if values and graph in args[is_callee:]:
        bound = Apply(partial, [graph, *values], {}, graph.type, user.position)
        bound.move_before(user)
        args[is_callee:] = [bound if arg is graph else arg for arg in args[is_callee:]]
    user.set_args([graph, *values, *args[1:]] if is_callee else args)


def _captures(bodies: dict[Graph, list[Apply]]) -> dict[Graph, dict[Node, None]]:
    """What each closure needs from outside, for itself or for the closures that it mentions."""

    def is_captured(value: Node, graph: Graph) -> bool:
        return value.graph is not None and not value.graph.is_within(graph)

    captured: dict[Graph, dict[Node, None]] = {graph: {} for graph in bodies}
    callers: dict[Graph, list[Graph]] = {graph: [] for graph in bodies}
    for graph, body in bodies.items():
        for arg in (arg for node in body for arg in node.args):
            if isinstance(arg, Graph):
                callers.get(arg, []).append(graph)
            elif is_captured(arg, graph):
                captured[graph][arg] = None
    pending = list(bodies)
    while pending:
        callee = pending.pop()
        for caller in callers[callee]:
            new = [v for v in captured[callee] if v not in captured[caller]]
            if new := [value for value in new if is_captured(value, caller)]:
                captured[caller].update(dict.fromkeys(new))
                pending.append(caller)
    return captured
