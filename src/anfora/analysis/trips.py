"""What the trips of a loop have in common through memory, and so whether their order matters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, Group, base_of, views_to
from anfora.analysis.loops import multiples
from anfora.analysis.nesting import captured_by, nested_nodes, regions_of
from anfora.ir import Apply, Effect, Graph, Node
from anfora.ir.types import POINTERS, Table, Tape
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import accumulate
from anfora.ops.arrays.views import assume_size, index, recast, slice_, transpose
from anfora.ops.control import call, graphs_run_by, loop
from anfora.ops.tables import column, companion, fetch, new_table, no_table


class Array(NamedTuple):
    """A base, or one field of a table."""

    base: Node
    field: int | None


class Access(NamedTuple):
    statement: Apply
    memory: Node
    """The reference, table or tape among the statement's operands."""

    @property
    def is_write(self) -> bool:
        return self.memory in self.statement.written

    @property
    def array(self) -> Array:
        base = base_of(self.memory)
        if not isinstance(base.type, Table):
            return Array(base, None)
        holder = self.statement if self.memory is base else views_to(self.memory)[0]
        return Array(base, holder.attrs.get("field"))


@dataclass
class Sharing:
    """The accesses of a loop's trips to the memory that outlives a trip, by how they use it."""

    read: list[Access] = field(default_factory=list)
    """To memory that the loop does not write."""
    by_row: dict[Array, list[Access]] = field(default_factory=dict)
    """To arrays in which each trip keeps to a row of its own."""
    summed: dict[Array, list[Access]] = field(default_factory=dict)
    """To arrays that are only added to."""
    ordered: list[Access] = field(default_factory=list)
    """All the others."""


def is_self_contained(node: Apply) -> bool:
    """Whether a statement does nothing that `sharing_of` would miss, its regions aside."""
    if graphs_run_by(node):
        return node.op in (loop, call) and bool(regions_of(node))
    return not node.op.effects & (Effect.OUTSIDE | Effect.COMMUNICATE)


def callees_of(body: Graph) -> list[Graph] | None:
    """The graphs that a loop's trips call, at any depth.

    None if there is a recursion, or any other statement that is not self-contained.
    """
    found: dict[Graph, None] = {}

    def visit(graph: Graph, callers: tuple[Graph, ...]) -> bool:
        for node in nested_nodes(graph):
            if is_self_contained(node):
                continue
            callee = node.args[0] if node.op is call else None
            if not isinstance(callee, Graph) or callee in callers:
                return False
            if callee not in found and not visit(callee, (*callers, callee)):
                return False
            found[callee] = None
        return True

    return list(found) if visit(body, ()) else None


def lies_within(value: Node, body: Graph) -> bool:
    return value.graph is not None and value.graph.is_within(body)


def shared_tables(body: Graph) -> set[Node]:
    tables = (x for x in captured_by(body) if isinstance(x.type, Table))
    return {x for x in tables if not (isinstance(x, Apply) and x.op is no_table)}


def sharing_of(body: Graph, aliases: Aliases, callees: Sequence[Graph] = ()) -> Sharing:
    """Sort the accesses of a loop's body and its callees to memory that is not the trip's own.

    What a callee touches of such memory counts as ordered, since its place is not known there.
    """
    privacy = _Privacy([body, *callees], aliases)
    called = {node for callee in callees for node in nested_nodes(callee)}
    by_group: dict[Group, dict[Array, list[Access]]] = defaultdict(lambda: defaultdict(list))
    for node in chain(*map(nested_nodes, (body, *callees))):
        if node.op.effects & (Effect.READ | Effect.WRITE) and not graphs_run_by(node):
            operands = node.args[:1] if _stores_pointers(node) else node.args
            for x in operands:
                if isinstance(x.type, (*POINTERS, Tape)) and not privacy.holds(x):
                    by_group[aliases.group(x)][Access(node, x).array].append(Access(node, x))
    found = Sharing()
    for arrays in by_group.values():
        written = [array for array, own in arrays.items() if any(x.is_write for x in own)]
        for array, own in arrays.items():
            rivals = arrays if array in written else written
            is_called = any(x.statement in called for x in own)
            if is_called or any(x != array and _may_overlap(x, array, aliases) for x in rivals):
                found.ordered += own
            elif array not in written:
                found.read += own
            elif lies_within(array.base, body) or aliases.may_overlap_itself(array.base):
                found.ordered += own
            elif set.intersection(*(_rows_of(x.memory, body) for x in own)):
                found.by_row[array] = own
            elif all(x.statement.op in (accumulate, scatter_add) for x in own):
                found.summed[array] = own
            else:
                found.ordered += own
    return found


def _stores_pointers(node: Apply) -> bool:
    """Whether a statement only keeps the references among its further operands."""
    return isinstance(node.args[0].type, (Table, Tape)) if node.args else False


def _may_overlap(first: Array, second: Array, aliases: Aliases) -> bool:
    are_other_fields = None not in (first.field, second.field) and first.field != second.field
    return not are_other_fields and aliases.may_overlap(first.base, second.base)


class _Privacy:
    """Tells which memory is made by the trip that uses it, in the body or in a callee."""

    def __init__(self, graphs: Sequence[Graph], aliases: Aliases) -> None:
        self._graphs, self._aliases = graphs, aliases
        self._groups: dict[Group, bool] = {}

    def holds(self, memory: Node) -> bool:
        base, group = base_of(memory), self._aliases.group(memory)
        is_new = isinstance(base, Apply) and (base.op is new_table or self._aliases.is_root(base))
        if is_new or isinstance(base.type, Tape):
            return self._is_inside(base)
        if group not in self._groups:
            self._groups[group] = False
            self._groups[group] = all(map(self._is_made_here, group.bases))
        return self._groups[group]

    def _is_inside(self, base: Node) -> bool:
        return any(lies_within(base, graph) for graph in self._graphs)

    def _is_made_here(self, base: Node) -> bool:
        if isinstance(base, Apply) and base.op is no_table:
            return True
        is_held = isinstance(base, Apply) and base.op in (fetch, companion)
        holders = base.args[:1] if isinstance(base, Apply) and is_held else ()
        return self._is_inside(base) and all(map(self.holds, holders))


def _rows_of(reference: Node, body: Graph) -> set[Hashable]:
    """Each (axis, position) by which a view picks another part of its base in each trip."""
    base, found = base_of(reference), set[Hashable]()
    axes: list[Hashable] = [] if isinstance(base.type, (Table, Tape)) else [*range(base.ndim)]
    for view in views_to(reference):
        if view.op is column:
            axes = [0]
        elif view.op is index:
            for axis, position in zip(view.attrs["axes"], view.args[1:], strict=True):
                if axes[axis] is not None and (steps := _steps_of(position, body)):
                    found.add((axes[axis], steps))
            axes = [x for axis, x in enumerate(axes) if axis not in view.attrs["axes"]]
        elif view.op is slice_:
            axis, start, step = view.attrs["axis"], view.args[1], view.args[3]
            is_fixed = not (axes[axis] is None or any(lies_within(x, body) for x in (start, step)))
            axes[axis] = (axes[axis], start, step) if is_fixed else None
        elif view.op is transpose:
            axes = [axes[axis] for axis in view.attrs["order"]]
        elif view.op not in (recast, assume_size):
            axes = [None if lies_within(view, body) else (view, n) for n in range(view.ndim)]
    return found


def _steps_of(position: Node, body: Graph) -> Hashable:
    """A position's terms, if it is a multiple of the trip's number plus invariants."""
    terms = {node: times for node, times in multiples(position).items() if times}
    own = [node for node in terms if node is not None and lies_within(node, body)]
    return frozenset(terms.items()) if own == [body.parameters[0]] else None
