"""Shadows for references that cross boundaries or lie in tables.

Note [Shadows]

The derivative of memory is kept in memory. Each active base has a *shadow* of the same shape, which
starts as zeros, and the shadow of a view is the same view of its base's shadow. So references that
alias have shadows that alias, and an access to one element has a derivative of one element. With
`dx` as the shadow of `x`:

    statement       forward mode        reverse mode
    y = x[i]        dy = dx[i]          dx[i] += dy
    x[i] = v        dx[i] = dv          dv += dx[i]; dx[i] = 0
    x[i] += v       dx[i] += dv         dv += dx[i]

Where the base is known, the reverse pass allocates its shadow when it first needs it. But which
memory a reference points to may be known only at run time, once it has crossed a boundary. Its
shadow is then allocated beside it in the forward pass, and travels with it in a *twin* slot:

    r = a if c else b       becomes       r, dr = (a, da) if c else (b, db)

Likewise a table has a *companion* table, which holds the shadow of each array in the same place.

Each input gets a shadow of its own, even if two are the same memory. That is wrong only if one is
written, which `refuse_entangled_inputs` rules out.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

from anfora.analysis.aliases import Aliases, Group, apply_views, base_of, views_to
from anfora.analysis.boundaries import Boundary, Slot, boundaries
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Graph, Node, Program, active_builder
from anfora.ir.types import Ref, Table
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.views import with_type
from anfora.ops.control import branch
from anfora.ops.tables import companion, fetch, is_vacant, new_epoch, place


class Shadows:
    """Sends a shadow across each boundary that an active reference crosses."""

    def __init__(
        self, program: Program, function: Graph, active: set[Node], aliases: Aliases
    ) -> None:
        self._function, self._active, self._inside = function, active, set(function.reachable())
        self.of_base: dict[Node, Node] = {}
        """The shadow of each base that has one so far."""
        nodes = list(Program(function).nodes())
        self.level = 1 + max((n.attrs["level"] for n in nodes if n.op is companion), default=-1)
        with Builder.at_start(function):
            self.epoch = new_epoch()
        for node in nodes:
            if node.op is fetch and isinstance(node.type, Ref) and node in active:
                is_older = _is_placed_outside(aliases.group(node), self._inside)
                with Builder.after(node):
                    self.of_base[node] = _fetched_shadow(
                        node, self.companion(node.args[0]), is_older
                    )
        for twins in [
            Twins(b, self._is_paired, self.of_base) for b in boundaries_in(program, function)
        ]:
            twins.send(self.of)
        for node in nodes:
            if node.op is place and isinstance(node.args[2].type, Ref) and node.args[2] in active:
                table, record, value = node.args
                with Builder(node):
                    place(self.companion(table), record, self.of(value), **node.attrs)

    def _is_paired(self, slot: Slot) -> bool:
        return isinstance(slot.type, Ref) and slot.sources[0] in self._active

    def companion(self, table: Node) -> Node:
        """A table's shadow in this derivative."""
        return companion(table, self.epoch, level=self.level)

    def of(self, reference: Node) -> Node:
        """A reference's shadow, allocated beside its base if it has none yet."""
        base = base_of(reference)
        if isinstance(base.type, Table):
            return with_type(apply_views(views_to(reference), self.companion(base)), reference.type)
        if base not in self.of_base:
            is_inner = base.graph in self._inside
            with Builder.after(base) if is_inner else Builder.at_start(self._function):
                self.of_base[base] = ref(zeros_like(base))
        return with_type(apply_views(views_to(reference), self.of_base[base]), reference.type)


def boundaries_in(program: Program, function: Graph) -> list[Boundary]:
    """The boundaries within a function to which slots can be added."""
    inside = set(function.reachable())
    return [
        boundary
        for boundary in boundaries(program)
        if not boundary.is_fixed
        and all(x.graph in inside and x is not function.output for x, _ in boundary.senders)
    ]


class Twins:
    """Opens a second slot beside each chosen one, and notes the twin of each target in `found`."""

    def __init__(
        self, boundary: Boundary, is_chosen: Callable[[Slot], bool], found: dict[Node, Node]
    ) -> None:
        self._boundary, slots = boundary, boundary.slots()
        self._chosen = [n for n, slot in enumerate(slots) if is_chosen(slot)]
        for n in self._chosen:
            twins = dict(zip(boundary.ends(), boundary.open_slot(slots[n].type), strict=True))
            for target in slots[n].targets:
                found[target] = twins[target.args[0] if isinstance(target, Apply) else target.graph]

    def send(self, twin_of: Callable[[Node], Node]) -> None:
        """Give each new slot its sources: `twin_of` each source of the chosen slot."""
        sent = {}
        for sender, start in self._boundary.senders if self._chosen else ():
            with Builder(sender):
                sent[sender] = [twin_of(sender.args[start + n]) for n in self._chosen]
        if sent:
            self._boundary.send(sent.__getitem__)


def _is_placed_outside(group: Group, inside: set[Graph]) -> bool:
    """Whether this memory may have been put into a table by code outside these graphs."""
    is_given = group.is_exposed and bool(group.inputs)
    return is_given or any(node.graph not in inside for node in group.placings)


def _fetched_shadow(node: Apply, shadows: Node, may_be_older: bool) -> Node:
    """An array that was placed before the derivative began gets its shadow when first fetched."""
    record, builder = node.args[1], active_builder()
    if may_be_older:
        is_first = is_vacant(shadows, record, **node.attrs)
        with builder.nested("first") as arm:
            place(shadows, record, with_type(ref(zeros_like(node)), node.type), **node.attrs)
        branch(is_first, arm.graph, builder.nested("pass").graph)
    return fetch(shadows, record, **node.attrs)


def refuse_entangled_inputs(site: Apply, aliases: Aliases, active: set[Node]) -> None:
    """Refuse a write to an input that may share memory with another. See Note [Shadows]."""
    function, *point = site.args
    assert isinstance(function, Graph)
    inside = set(function.reachable())
    captured = {
        base_of(arg): None
        for graph in inside
        for node in graph.statements()
        for arg in node.args
        if isinstance(arg.type, Ref) and arg.graph not in inside and arg in active
    }
    inputs = [*(base_of(x) for x in point if isinstance(x.type, Ref)), *captured]
    pairs = [pair for pair in itertools.combinations(inputs, 2) if aliases.may_overlap(*pair)]
    entangled = [aliases.group(first) for first, _ in pairs]
    fetched = (n for n in Program(function).nodes() if n.op is fetch and isinstance(n.type, Ref))
    groups = (aliases.group(node) for node in fetched if node in active)
    entangled += [group for group in groups if _is_placed_outside(group, inside)]
    for group in entangled:
        if writes := [write for write in group.writes if write.graph in inside]:
            raise CompileError(
                "this writes to an array that may share memory with another input of the "
                "differentiated function, so the derivative is ambiguous",
                writes[0].position,
                "Pass a copy of one of them.",
            )
