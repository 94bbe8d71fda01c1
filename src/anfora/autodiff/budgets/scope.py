"""Which loops a memory budget covers. This is settled before they are differentiated."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from anfora.analysis.nesting import (
    inline_call,
    inline_region,
    nested_nodes,
    recursive_graphs,
    regions_of,
    site_of,
    splice,
)
from anfora.errors import CompileError, Position
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, integer
from anfora.ops.arrays.memory import placeholder, ref
from anfora.ops.control import call, loop
from anfora.ops.differentiation.transforms import checkpoint

_NO_BOUND = 2**62


@dataclass(frozen=True)
class Budget:
    """The memory that some loops share."""

    total: int
    """The bytes that the user allows. Zero asks for no bound, and for the square-root schedule."""
    spare: Node
    """A reference to the bytes that are still free."""
    depth: int = 0
    """How many rerun loops lie around these. Each leaves them at least half of its own room."""


def unkeepable(cause: str, position: Position | None, advice: str = "") -> CompileError:
    """The refusal of a budget."""
    advice = f"{advice} With memory=0, no bound is asked.".lstrip()
    return CompileError(f"the memory budget cannot be kept, because {cause}", position, advice)


def open_budget(site: Apply, active: Collection[Node]) -> dict[Apply, Budget]:
    """Inline a checkpoint that has a budget. Gives all the loops within it, with that budget."""
    (region,) = regions_of(site)
    recursive = recursive_graphs(Program(region))
    bounds = [site.attrs["memory"]]
    for node in nested_nodes(region):
        if node.op is checkpoint:
            bounds.append(node.attrs.get("memory", 0))
        elif any(bounds) and _is_active_recursion(node, region, recursive, active):
            cause = "this recursion tapes each of its calls"
            raise unkeepable(cause, node.position, "Write it as a loop.")
    while hiding := [x for x in nested_nodes(region) if _hides_loops(x, recursive, any(bounds))]:
        if (node := hiding[0]).op is call:
            inline_call(node)
        else:
            bounds.append(node.attrs.get("memory", 0))
            inline_region(node)
    budget = _new_budget(site, min(filter(None, bounds), default=0))
    loops = [node for node in nested_nodes(region) if node.op is loop]
    inline_region(site)
    return dict.fromkeys(loops, budget)


def as_one_trip(site: Apply) -> dict[Apply, Budget]:
    """Make a checkpoint a loop of one trip, so that it can be rerun. Gives that loop."""
    (region,), budget = regions_of(site), _new_budget(site, 0)
    with Builder(site) as builder:
        starts = [placeholder(x.type) for x in region.results]
        with builder.nested("body") as inner:
            for value in (integer(1), *starts):
                inner.graph.add_parameter(value.type)
            inner.graph.set_results([Constant(False), *splice(region, [], inner.anchor)])
        site.replace_with(once := builder.insert(loop, [integer(1), inner.graph, *starts], {}))
    return {once: budget}


def _new_budget(site: Apply, total: int) -> Budget:
    with Builder(site):
        return Budget(total, ref(integer(min(total or _NO_BOUND, _NO_BOUND))))


def _hides_loops(node: Apply, recursive: Collection[Graph], is_bounded: bool) -> bool:
    """Whether this is a call or a checkpoint whose loops the budget must see in place."""
    graph = node.args[0] if node.op in (call, checkpoint) else None
    if not isinstance(graph, Graph) or (node.op is call and graph in recursive):
        return False
    if node.op is checkpoint and not is_bounded:
        return "memory" in node.attrs
    return any(x.op is loop for x in Program(graph).nodes())


def _is_active_recursion(
    node: Apply, region: Graph, recursive: Collection[Graph], active: Collection[Node]
) -> bool:
    """Whether a call leads to recursion that is differentiated, and lies in no loop."""
    if node.op is not call or not isinstance(callee := node.args[0], Graph):
        return False
    while node.graph is not region and (site := site_of(node.graph)):
        if (node := site).op is loop:
            return False
    graphs = (graph for graph in callee.reachable() if graph in recursive)
    return any(x in active for graph in graphs for x in graph.body())
