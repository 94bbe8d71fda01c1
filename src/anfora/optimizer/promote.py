"""Promotion: references become pure values wherever no write can be observed through them.

Note [Promotion]

The front end makes every array a reference, so that views and writes behave as in NumPy. But rules,
fusion and autodiff do best on tensors. Promotion is to arrays what LLVM's mem2reg is to scalars:

    r = ref(x)
    store(r, load(r) * 2)       becomes       y = x * 2 + 1
    y = load(r) + 1

It has three steps, which rest on `analysis/aliases.py`:

1. A reference that crosses a boundary is passed by value, if nothing writes its memory from then on
   and the caller cannot tell. So is a small one that its sender has no more use for. The sender
   loads it, and the receiver makes a new `ref`.
2. The contents of each root are followed through the statements, and replace its loads. A root that
   a loop writes becomes a carry, and one that a branch writes becomes a result. If the root is
   *private*, that is only loaded and written and never handed on, then its writes go too.
3. Writes to a private root after its last load are dropped.

Step 2 follows a write to a whole array, or to known elements of a small one. A large array that is
written in parts stays in memory, since each such write to a tensor would be a copy.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from anfora.analysis.aliases import (
    Aliases,
    Group,
    accesses_of,
    apply_views,
    base_of,
    is_only_accessed,
    views_to,
)
from anfora.analysis.boundaries import Change, Slot, boundaries, carry_through
from anfora.analysis.moves import moved_groups
from anfora.analysis.nesting import regions_of, site_of, statement_in
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program
from anfora.ir.types import Ref, Tensor
from anfora.ops.arrays.creation import broadcast_like, stack
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.views import assume_size, element_at, index, recast, slice_, with_type
from anfora.ops.containers import drop_effect
from anfora.ops.differentiation.transforms import attach_pullback
from anfora.optimizer.scalarise import element_of, is_small


def promote(program: Program) -> int:
    """References become pure values wherever no write can be observed through them."""
    return _pass_by_value(program) + _Forwarder(program).run() + _drop_dead_writes(program)


def _is_identity_hidden(group: Group, aliases: Aliases) -> bool:
    """Whether the caller could not tell if this memory were copied at a boundary."""
    if group.is_exposed:
        return False
    if all(map(aliases.is_root, group.results)):
        return True
    return len(group.results) == 1 and not group.inputs


def _pass_by_value(program: Program) -> int:
    """Pass tensors in place of references to sealed memory. Step 1 of Note [Promotion]."""
    aliases = Aliases(program)

    def by_value(type_: Ref) -> Change:
        tensor = Tensor(type_.dtype, type_.shape)
        return Change([tensor], lambda x: [load(x)], lambda xs: with_type(ref(xs[0]), type_))

    def may_be_copied(slot: Slot) -> bool:
        group = aliases.group(slot.sources[0])
        if group.is_sealed and all(map(is_only_accessed, slot.targets)):
            return True
        is_moved = group in moved and all(is_small(x.type) for x in group.bases)
        return is_moved or (group.is_sealed and _is_identity_hidden(group, aliases))

    plans, found = [], boundaries(program)
    moved = moved_groups(aliases, found)
    for boundary in found:
        slots = boundary.slots() if any(isinstance(x, Ref) for x in boundary.types) else []
        chosen = {
            n: x.type for n, x in enumerate(slots) if isinstance(x.type, Ref) and may_be_copied(x)
        }
        plans.append((boundary, {n: by_value(type_) for n, type_ in chosen.items()}))
    for boundary, changes in plans:
        boundary.rewrite(changes)
    return sum(len(changes) for _, changes in plans)


def _written_positions(target: Node) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]] | None:
    """Which elements of its small base a view covers, if that is known at compile time."""
    base = base_of(target)
    if not is_small(base.type) or None in target.shape:
        return None
    positions = np.arange(base.type.size).reshape(base.type.shape)
    for view in views_to(target):
        values = [x.value for x in view.args[1:] if isinstance(x, Constant)]
        needs_checks = (
            view.op in (index, slice_) and view.op.needs_checks and view.op.needs_checks(view)
        )
        if needs_checks or len(values) < len(view.args) - 1:
            return None
        positions = view.op.reference(positions, *values, **view.attrs)
    return positions


def _is_whole(target: Node) -> bool:
    """Whether a reference covers all of its base, element for element."""
    return all(view.op in (recast, assume_size) for view in views_to(target))


def _drop_dead_writes(program: Program) -> int:
    """Drop the writes after the last load of private memory. Step 3 of Note [Promotion]."""
    dead = []
    for graph in program.graphs():
        roots = [node for node in graph.body() if node.op is ref and is_only_accessed(node)]
        places = {node: n for n, node in enumerate(graph.statements())} if roots else {}
        for root in roots:
            sites = {access: statement_in(graph, access) for access in accesses_of(root)}
            times = {access: places[site] for access, site in sites.items() if site}
            if len(times) == len(sites):
                last = max((time for x, time in times.items() if x.op is load), default=0)
                dead += [x for x, time in times.items() if x.op.writes and time > last]
    for write in dead:
        drop_effect(write)
    return len(dead)


class _Forwarder:
    """Follows the contents of roots, and gives them to the loads. Step 2 of Note [Promotion]."""

    def __init__(self, program: Program) -> None:
        self._program, self._aliases = program, Aliases(program)
        self._contents: dict[Node, Node] = {}
        """The tensor that each followed root holds, at the statement that the walk has reached."""
        self._written_in: dict[Apply, dict[Node, None]] = defaultdict(dict)
        """For each statement with regions, the followed roots from outside that they write."""
        self._private: set[Node] = set()
        self._count = 0

    def run(self) -> int:
        for graph in self._program.graphs():
            if site_of(graph) is None:
                body = graph.body()
                for parameter in graph.parameters:
                    self._track(parameter)
                self._walk(body)
        return self._count

    def _track(self, root: Node) -> None:
        """Start to follow a node's contents, if it is a root whose every write can be followed."""
        aliases = self._aliases
        if not (isinstance(root.type, Ref) and aliases.is_root(root)):
            return
        is_fresh = isinstance(root, Apply) and root.op is ref
        group, writes = aliases.group(root), aliases.writes_to.get(root, [])
        if not (group.is_direct and (is_fresh or root in group.inputs)):
            return
        is_private = is_fresh and is_only_accessed(root)
        if writes and not (is_private or is_small(root.type)):
            return
        if not all(self._can_follow(write, root) for write in writes):
            return
        if is_private:
            self._private.add(root)
        for write in writes:
            inner = write
            while inner.graph is not root.graph and (site := site_of(inner.graph)):
                self._written_in[site][root], inner = None, site
        with Builder.after(root):
            self._contents[root] = (
                root.args[0] if isinstance(root, Apply) and is_fresh else load(root)
            )

    def _can_follow(self, write: Apply, root: Node) -> bool:
        assert root.graph is not None
        if write.op not in (store, accumulate) or statement_in(root.graph, write) is None:
            return False
        if _is_in_backward_rule(write, root.graph):
            return False
        if is_small(root.type):
            return _written_positions(write.args[0]) is not None
        # Adding into one buffer trip after trip is better than carrying a new array each time.
        return _is_whole(write.args[0]) and (write.op is store or write.graph is root.graph)

    def _walk(self, body: list[Apply]) -> None:
        for node in body:
            if node.op is load or node.op is store or node.op is accumulate:
                self._access(node)
            elif regions := regions_of(node):
                self._enter(node, regions)
            else:
                self._track(node)

    def _access(self, node: Apply) -> None:
        root = base_of(node.args[0])
        if (old := self._contents.get(root)) is None:
            return
        with Builder(node):
            if node.op is load:
                node.replace(apply_views(views_to(node.args[0]), old))
            else:
                self._contents[root] = _after_write(node, old)
        if node.op is load or root in self._private:
            drop_effect(node)
            self._count += 1

    def _enter(self, node: Apply, regions: tuple[Graph, ...]) -> None:
        """Walk a statement's regions, with a new slot for each root that they write."""
        before = {root: self._contents[root] for root in self._written_in.get(node, ())}
        carry_through(node, regions, self._contents, before, self._walk)


def _is_in_backward_rule(node: Apply, graph: Graph) -> bool:
    """Whether a node lies in a custom pullback, and so runs later than its place in `graph`."""
    while node.graph is not graph and (site := site_of(node.graph)):
        if (node := site).op is attach_pullback:
            return True
    return False


def _after_write(write: Apply, old: Node) -> Node:
    """The contents of a root after a write, given those before it."""
    target, value = write.args
    if _is_whole(target):
        new = value if write.op is store else old + value
        return with_type(broadcast_like(new, old), old.type)
    items = [element_at(old, position) for position in np.ndindex(old.type.shape)]
    positions = _written_positions(target)
    assert positions is not None
    for position, flat in np.ndenumerate(positions):
        item = element_of(value, position)
        items[flat] = item if write.op is store else items[flat] + item
    return stack(*items, shape=old.shape) if old.shape else items[0]
