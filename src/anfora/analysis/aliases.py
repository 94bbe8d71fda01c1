"""Which references may share memory, and when that memory is written.

A reference is a chain of views over a *base*. A base is a *root* if it is known to be memory of
its own: an allocation, or an input of the program. Other bases come through a boundary, or out
of a table. A table is a base too, but never a root.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from anfora.analysis.boundaries import boundaries
from anfora.analysis.nesting import statement_in
from anfora.ir import Apply, Graph, Node, Op, Parameter, Program
from anfora.ir.types import POINTERS, Ref, Table, Tape
from anfora.ops.arrays.memory import accumulate, allocate, load, ref, share, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.lanes import accumulate_lanes, load_lanes, store_lanes
from anfora.ops.tables import companion, fetch, place

_ACCESSES = (load, store, accumulate, dim, load_lanes, store_lanes, accumulate_lanes)


def base_of(node: Node) -> Node:
    """What a chain of views starts from. A node that is no view is its own base."""
    while isinstance(node, Apply) and node.op.is_view:
        node = node.args[0]
    return node


def views_to(node: Node) -> list[Apply]:
    """The views that lead from its base to `node`."""
    chain = []
    while isinstance(node, Apply) and node.op.is_view:
        chain.append(node)
        node = node.args[0]
    return chain[::-1]


def apply_views(views: list[Apply], base: Node) -> Node:
    """Apply a chain of views to another array, at the active builder."""
    for view in views:
        base = view.op(base, *view.args[1:], **view.attrs)
    return base


def accesses_of(memory: Node) -> list[Apply]:
    """What uses a reference or its views, other than to make a view."""
    users = list(memory.uses)
    for user in users:
        users += user.uses if user.op.is_view else ()
    return [user for user in users if not user.op.is_view]


def is_only_accessed(memory: Node) -> bool:
    """Whether a reference is only loaded and written, and never handed on."""
    return all(user.op in _ACCESSES for user in accesses_of(memory))


def input_path(node: Node, entry: Graph) -> tuple[int, ...] | None:
    """Where in the entry's nested parameters a node lies, if it is an input."""
    path = []
    while isinstance(node, Apply) and node.op is tuple_getitem:
        path.append(node.attrs["index"])
        node = node.args[0]
    if isinstance(node, Parameter) and node.graph is entry:
        return (entry.parameters.index(node), *reversed(path))
    return None


def result_leaves(entry: Graph) -> Iterator[Node]:
    """The entry's results, with the tuples that it builds for them flattened."""
    pending = list(entry.results)
    while pending:
        node = pending.pop()
        if isinstance(node, Apply) and node.op is make_tuple:
            pending += node.args
        else:
            yield node


@dataclass(eq=False)
class Group:
    """An alias class: bases that may be the same memory."""

    bases: list[Node]
    inputs: list[Node] = field(default_factory=list)
    """The bases that the caller gives, directly or within a table."""
    results: list[Node] = field(default_factory=list)
    """The base of each result of the program that lies in this group."""
    writes: list[Apply] = field(default_factory=list)
    """The statements that write to any of the bases."""
    held: dict[tuple[Op, int], Node] = field(default_factory=dict)
    """For a group of tables: a member of the group that each field holds.

    The key is `(fetch, field)`, or `(companion, level)` for the table's shadow.
    """
    placings: list[Apply] = field(default_factory=list)
    """The statements that put this memory into a table."""
    is_exposed: bool = False
    """Whether this memory lies in a table that the caller gives or gets."""
    is_direct: bool = True
    """Whether each write is known to hit just one root."""
    is_sealed: bool = True
    """Whether it is direct, and no root is written once past a boundary or in a table."""


class Aliases:
    """A unification-based alias analysis of a whole program. It does not follow later edits."""

    def __init__(self, program: Program) -> None:
        self._entry = program.entry
        self._groups: dict[Node | int, Group] = {}
        self._places: dict[Apply, int] = {}
        self._last_write: dict[Node, float] = {}
        self.writes_to: dict[Node, list[Apply]] = {}
        """For each base, the statements that write through it or its views."""

        bases, writes, links = self._scan(program)
        inputs = [base for base in bases if input_path(base, program.entry) is not None]
        self._inputs, self._inputs_overlap = set(inputs), program.inputs_overlap
        # Both ends of a slot are one group. Each crossing is noted, to find the sealed groups.
        crossings = [(link, base_of(link.args[2])) for link in links if link.op is place]
        for boundary in boundaries(program):
            has_memory = any(isinstance(type_, POINTERS) for type_ in boundary.types)
            for slot in boundary.slots() if has_memory else ():
                if isinstance(slot.type, POINTERS):
                    targets = [x for x in slot.targets if isinstance(x.type, POINTERS)]
                    self._unite([*slot.sources, *targets])
                    crossings += [(sender, base_of(sender.args[n])) for sender, n in slot.sends]
        for link in links:
            # All that is placed in one field of a table, or fetched from it, is one group.
            value = link.args[2] if link.op is place else link
            held = self.group(link.args[0]).held
            key = (
                (companion, link.attrs["level"])
                if link.op is companion
                else (fetch, link.attrs["field"])
            )
            self._unite([held.setdefault(key, value), value])
        self._note_inputs(inputs)
        for link in links:
            if link.op is place:
                self.group(link.args[2]).placings.append(link)
        results = [leaf for leaf in result_leaves(program.entry) if isinstance(leaf.type, POINTERS)]
        for leaf in results:
            self.group(leaf).results.append(base_of(leaf))
        for node in self.held_by([*inputs, *results]):
            self.group(node).is_exposed = True
        for write, base in writes:
            self._note_write(write, base)
        for sender, base in crossings:
            if base in self._last_write and self._place(sender, base) <= self._last_write[base]:
                self.group(base).is_sealed = False

    def _scan(self, program: Program) -> tuple[list[Node], list[tuple[Apply, Node]], list[Apply]]:
        """The bases, the writes, and the nodes that link a table with what it holds."""
        bases: list[Node] = []
        writes, links = [], []
        for graph in program.graphs():
            bases += [p for p in graph.parameters if isinstance(p.type, POINTERS)]
            for position, node in enumerate(graph.statements()):
                self._places[node] = position
                if isinstance(node.type, POINTERS) and not node.op.is_view:
                    bases.append(node)
                for target in node.written if node.op.writes else ():
                    if isinstance(target.type, POINTERS):
                        writes.append((node, base_of(target)))
                if node.op is fetch or node.op is place or node.op is companion:
                    links.append(node)
        return bases, writes, links

    def _unite(self, nodes: list[Node]) -> bool:
        """Merge the nodes' groups, and so those that they hold. Says whether any were apart."""
        pending, has_changed = [nodes], False
        while pending:
            groups = {self.group(node): None for node in pending.pop()}
            largest = max(groups, key=lambda group: len(group.bases), default=None)
            for group in groups:
                if largest is not None and group is not largest:
                    has_changed = True
                    largest.bases += group.bases
                    self._groups.update(dict.fromkeys(group.bases, largest))
                    pending += [[x, largest.held.setdefault(k, x)] for k, x in group.held.items()]
        return has_changed

    def held_by(self, tables: list[Node]) -> list[Node]:
        """What the tables may hold, at any depth."""
        found, seen = list(tables), set()
        for node in found:
            if (group := self.group(node)) not in seen:
                seen.add(group)
                found += (x for key, x in group.held.items() if key[0] is not companion)
        return found[len(tables) :]

    def groups_within(self, pointers: Iterable[Node]) -> set[Group]:
        """The groups of these values, of their companions, and of what those hold at any depth."""
        found = set(pending := list(map(self.group, pointers)))
        for holder in pending:
            pending += (new := set(map(self.group, holder.held.values())) - found)
            found |= new
        return found

    def _note_inputs(self, inputs: list[Node]) -> None:
        """Merge the inputs that the caller may have aliased, and fill in `Group.inputs`.

        Those are tables of one type, and all arrays if the program's inputs overlap.
        """
        while True:
            given = [*inputs, *self.held_by(inputs)]
            by_kind: dict[object, list[Node]] = {}
            for node in given:
                if isinstance(node.type, Table) or self._inputs_overlap:
                    by_kind.setdefault(isinstance(node.type, Table) and node.type, []).append(node)
            if not any([self._unite(nodes) for nodes in by_kind.values()]):  # noqa: C419
                break
        for node in given:
            self.group(node).inputs.append(base_of(node))

    def _note_write(self, write: Apply, base: Node) -> None:
        group = self.group(base)
        group.writes.append(write)
        self.writes_to.setdefault(base, []).append(write)
        if not self._is_alone(base):
            group.is_direct = group.is_sealed = False
        place = self._place(write, base, unknown=math.inf)
        self._last_write[base] = max(place, self._last_write.get(base, -1))

    def _place(self, node: Apply, base: Node, unknown: float = -1) -> float:
        """When `node` runs, counted in the statements of the graph that defines `base`."""
        assert base.graph is not None
        statement = statement_in(base.graph, node)
        return unknown if statement is None else self._places.get(statement, unknown)

    def group(self, reference: Node) -> Group:
        """The group of a reference, table or tape. All tapes with one label are one group."""
        base = base_of(reference)
        key = base.type.label if isinstance(base.type, Tape) else base
        if key not in self._groups:
            self._groups[key] = Group([base])
        return self._groups[key]

    def is_root(self, base: Node) -> bool:
        """Whether a base is an allocation, or an array that the caller gives."""
        is_allocation = isinstance(base, Apply) and base.op in (ref, allocate, share)
        return is_allocation or (base in self._inputs and isinstance(base.type, Ref))

    def _is_alone(self, base: Node) -> bool:
        """Whether a base is a root that shares no memory with any other root."""
        return self.is_root(base) and not (self._inputs_overlap and base in self._inputs)

    def may_overlap(self, first: Node, second: Node) -> bool:
        first, second = base_of(first), base_of(second)
        are_apart = first is not second and self._is_alone(first) and self._is_alone(second)
        return self.group(first) is self.group(second) and not are_apart

    def may_overlap_itself(self, reference: Node) -> bool:
        """Whether two elements of the array may be the same memory. Only a caller's can be."""
        return self._inputs_overlap and bool(self.group(reference).inputs)

    def is_final(self, reference: Node, at: Apply) -> bool:
        """Whether the memory is never written from statement `at` on."""
        base, group = base_of(reference), self.group(reference)
        if not self.is_root(base):
            return group.is_sealed
        if not group.is_direct:
            return False
        return base not in self._last_write or self._last_write[base] < self._place(at, base)

    def is_before(self, first: Apply | None, second: Apply) -> bool:
        """Whether `first` comes before `second`, in the graph that has them both."""
        return first is not None and self._places[first] < self._places[second]

    def written_inputs(self) -> set[tuple[int, ...]]:
        """The `input_path` of each input that the program may write."""
        written = (base for base in self._inputs if self._may_be_written(base))
        return {path for base in written if (path := input_path(base, self._entry))}

    def _may_be_written(self, root: Node) -> bool:
        if isinstance(root.type, Table):
            held = (x for x in (root, *self.held_by([root])) if isinstance(x.type, Table))
            return any(self.group(table).writes for table in held)
        return root in self.writes_to or not self.group(root).is_direct
