"""Which loops a memory budget covers. This is settled before they are differentiated."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from anfora.analysis.nesting import (
    inline_call,
    inline_region,
    nested_nodes,
    recursive_graphs,
    regions_of,
)
from anfora.errors import CompileError, Position
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, integer
from anfora.ops.arrays.memory import placeholder, ref
from anfora.ops.containers import items_of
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
    """How many loops are rerun around these. Each leaves them at least half of its own room."""
    copies_lists: bool = False
    """Whether a list that grows counts as state. That is always right, but can take far more."""


def unkeepable(cause: str, position: Position | None, advice: str = "") -> CompileError:
    """The refusal of a budget."""
    advice = f"{advice} With memory=0, no bound is asked.".lstrip()
    return CompileError(f"the memory budget cannot be kept, because {cause}", position, advice)


def open_budget(site: Apply) -> dict[Apply, Budget]:
    """Inline a checkpoint that has a budget. Gives all the loops within it, with that budget.

    It shares the least of the bounds with any budgets within it.
    """
    (region,) = regions_of(site)
    inner = (x.attrs.get("memory") for x in Program(region).nodes() if x.op is checkpoint)
    total = min(filter(None, (site.attrs["memory"], *inner)), default=0)
    recursive = recursive_graphs(Program(region))
    while hiding := [x for x in nested_nodes(region) if _hides_loops(x, recursive, total)]:
        (inline_call if hiding[0].op is call else inline_region)(hiding[0])
    for node in list(_calls_outside_loops(region)) if total else ():
        if not recursive.isdisjoint(node.args[0].reachable()):  # type: ignore[attr-defined]
            _in_one_trip(node)  # Its tape cannot be split, but it can then be counted.
    budget, loops = _new_budget(site, total), [x for x in nested_nodes(region) if x.op is loop]
    inline_region(site)
    return dict.fromkeys(loops, budget)


def as_one_trip(site: Apply) -> dict[Apply, Budget]:
    """Make a checkpoint with no budget a loop of one trip, so that it is rerun. Gives that loop."""
    budget, once = _new_budget(site, 0), _in_one_trip(site)
    inline_region(site)
    return {once: budget}


def _in_one_trip(statement: Apply) -> Apply:
    """Put a loop of one trip around a statement that runs a graph."""
    users = list(statement.uses)
    with Builder.after(statement) as builder:
        starts = list(map(placeholder, statement.type.items))
        with builder.nested("body") as inner:
            for value in (integer(1), *starts):
                inner.graph.add_parameter(value.type)
            for region in regions_of(statement):
                region.set_parent(inner.graph)
            statement.move_before(inner.anchor)
            inner.graph.set_results([Constant(False), *items_of(statement)])
        once = builder.insert(loop, [integer(1), inner.graph, *starts], {})
    statement.replace(once, users)
    return once


def _new_budget(site: Apply, total: int) -> Budget:
    with Builder(site):
        return Budget(total, ref(integer(min(total or _NO_BOUND, _NO_BOUND))))


def _hides_loops(node: Apply, recursive: Collection[Graph], total: int) -> bool:
    """Whether this is a call or a checkpoint whose loops the budget must see in place."""
    graph = node.args[0] if node.op in (call, checkpoint) else None
    if not isinstance(graph, Graph) or (node.op is call and graph in recursive):
        return False
    if node.op is checkpoint and not total:
        return "memory" in node.attrs
    return any(x.op is loop for x in Program(graph).nodes())


def _calls_outside_loops(graph: Graph) -> Iterator[Apply]:
    for node in graph.body():
        if node.op is call and isinstance(node.args[0], Graph):
            yield node
        elif node.op is not loop:
            for region in regions_of(node):
                yield from _calls_outside_loops(region)
