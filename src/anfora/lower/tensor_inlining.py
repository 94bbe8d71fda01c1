"""Decides which tensors are computed where they are read, and says what each statement reads.

A tensor is either *inlined*, so that each reader computes the elements it needs, or *anchored* to
one loop. Anchored tensors, long reductions and array writes are *traversals*: each visits every
point of an index space, its *domain*.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from anfora.analysis.aliases import Aliases, Group, base_of
from anfora.analysis.effects import Effects
from anfora.ir import Apply, Builder, Effect, Graph, Node, Op
from anfora.ir.op import COSTLY, Index
from anfora.ir.types import INT, Ref, Table, Tape, has_axes, scalar
from anfora.ops.arrays.creation import broadcast
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import accumulate, load, share, store
from anfora.ops.arrays.padding import SHIFTS, pad
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.control import graphs_run_by
from anfora.ops.linalg.products import matmul

_MOST_REPEATED_WORK = 6
"""A tensor is computed again for each reader only up to this work per element."""
_MOST_UNROLLED_TERMS = 7
"""A longer reduction fills a vector by itself."""
_MOST_INLINED_DEPTH = 30
_ASSUMED_SIZE = 1000

Axes: TypeAlias = tuple[int | None, ...]
"""For each axis of an array, the axis of an index space whose position it is read at, if any."""


class Read(NamedTuple):
    """A node that a statement reads, and where in terms of the statement's index space."""

    node: Apply
    axes: Axes


def is_long_reduction(node: Apply) -> bool:
    """Whether a node is a reduction with too many terms to unroll, which needs its own loop."""
    return node.op in MONOIDS and _terms(node) > _MOST_UNROLLED_TERMS


def _terms(node: Apply) -> int:
    """How many terms are combined into one element of a node's result."""
    if node.op in MONOIDS:
        return volume([node.args[0].shape[axis] for axis in node.attrs["axes"]])
    return volume(node.args[0].shape[1:]) if node.op is matmul else 1


def volume(shape: Sequence[int | None]) -> int:
    """The number of elements, with a guess for each size that is not known."""
    return math.prod(_ASSUMED_SIZE if size is None else size for size in shape)


def is_array_write(node: Apply) -> bool:
    """Whether a node is a scatter, or a store or an accumulation into an array with axes."""
    return node.op is scatter_add or (node.op in (store, accumulate) and bool(node.args[0].shape))


def is_traversal(node: Apply) -> bool:
    """Whether a statement that is not inlined needs loops over an index space."""
    return has_axes(node.type) or is_array_write(node) or is_long_reduction(node)


def domain_of(traversal: Apply) -> Node:
    """The array whose index space a traversal runs over."""
    if traversal.op is scatter_add:
        return traversal.args[1]
    return (
        traversal.args[0]
        if is_array_write(traversal) or is_long_reduction(traversal)
        else traversal
    )


def is_in_step(array: Node, axes: Axes, traversal: Apply) -> bool:
    """Whether a traversal touches, at each point of its domain, just that point of the array."""
    places = enumerate(zip(axes, array.shape, strict=True))
    is_aligned = all(axis == n or size == 1 for n, (axis, size) in places)
    return is_aligned and array.shape == domain_of(traversal).shape


def _repeats(user: Apply, operand: Node) -> bool:
    """Whether the user may read an element of the operand more than once."""
    if user.op.is_view and user.type.size == operand.type.size:
        return bool(user.shape) and any(_repeats(further, user) for further in user.uses)
    if user.op is matmul:
        return user.shape[operand is user.args[0]] != 1
    if user.op is gather and operand is user.args[0]:
        return True
    return user.op is not pad and volume(domain_of(user).shape) > volume(operand.shape)


class _Probe:
    """Runs an op's `element` rule on unknowns, to see where it reads its operands.

    It stands in for a `Reader` of `lower/elements.py`.
    """

    def __init__(self, node: Apply) -> None:
        self._graph = Graph("probe")
        index = tuple(self._unknown() for _ in node.shape)
        self._axes = {position: axis for axis, position in enumerate(index)}
        self.found: dict[tuple[Node, Axes], None] = {}
        assert node.op.element is not None
        with Builder.at_end(self._graph):
            node.op.element(self, node, index)
        self._graph.discard()

    def _unknown(self) -> Node:
        return self._graph.add_parameter(scalar(INT))

    def read(self, array: Node, index: Index) -> Node:
        self.found[array, tuple(map(self._axes.get, index))] = None
        return self._graph.add_parameter(scalar(array.dtype))

    def reduce(
        self, combine: Op, start: Node, sizes: Sequence[Node], term: Callable[[Index], Node]
    ) -> Node:
        return term(tuple(self._unknown() for _ in sizes))


def _operand_axes(user: Apply) -> list[tuple[Node, Axes]]:
    """Where each operand is read, in terms of the user's own index space."""
    tensors = [x for x in user.args if has_axes(x.type)]
    found: list[tuple[Node, Axes]] = [(x, ()) for x in user.args if not has_axes(x.type)]
    is_pointwise = user.op.is_elementwise or user.op in (broadcast, pad)
    if is_pointwise or is_array_write(user) or is_long_reduction(user):
        shifted = user.attrs["axis"] if user.op is pad else None
        return found + [
            (x, tuple(None if size == 1 or n == shifted else n for n, size in enumerate(x.shape)))
            for x in tensors
        ]
    if tensors and user.op.element and user.shape:
        return [*found, *_Probe(user).found]
    return found + [(x, (None,) * x.ndim) for x in tensors]


@dataclass
class _Inlined:
    """What reading one element of an inlined tensor comes to."""

    work: int = 0
    """The cost of the ops that compute the element."""
    depth: int = 0
    """The longest chain of inlined ops."""
    traffic: int = 0
    """The elements of all the arrays in memory that the tensor is computed from."""
    groups: frozenset[Group] = frozenset()
    """The memory that it reads and that the program also writes."""


class Inlining:
    """Which tensors of one graph are inlined, and what each statement therefore reads."""

    def __init__(self, graph: Graph, aliases: Aliases, effects: Effects) -> None:
        self._aliases, self._effects = aliases, effects
        self.places = {node: n for n, node in enumerate(graph.statements())}
        """The position of each statement in the graph."""
        self.inlined: dict[Node, _Inlined] = {}
        self._operands: dict[Apply, list[tuple[Node, Axes]]] = {}
        # Inlining puts off a tensor's loads, so a write that would come between anchors it after
        # all.
        readers: dict[Group, list[Apply]] = defaultdict(list)
        for node in graph.body():
            for group in self.accessed(node, written=True):
                for reader in readers.pop(group, ()):
                    if reader in self.inlined and self._is_spoiled(reader, node, group):
                        del self.inlined[reader]
            if has_axes(node.type) and not is_long_reduction(node):
                facts = self._summarise(node)
                if self._should_inline(node, facts):
                    self.inlined[node] = facts
                    for group in facts.groups:
                        readers[group].append(node)

    def _summarise(self, node: Apply) -> _Inlined:
        if node.op is load:
            group = self._aliases.group(node.args[0])
            return _Inlined(0, 0, volume(node.shape), frozenset([group] if group.writes else []))
        parts = [
            self.inlined.get(arg) or _Inlined(traffic=volume(arg.shape))
            for arg in dict.fromkeys(node.args)
            if has_axes(arg.type)
        ]
        own = min(node.op.cost, 2) if node.op is matmul else node.op.cost
        traffic = sum(part.traffic for part in parts)
        return _Inlined(
            work=(own + sum(part.work for part in parts)) * _terms(node),
            depth=1 + max((part.depth for part in parts), default=0),
            traffic=min(traffic, volume(node.shape)) if node.op.is_view else traffic,
            groups=frozenset().union(*(part.groups for part in parts)),
        )

    def _should_inline(self, node: Apply, facts: _Inlined) -> bool:
        if facts.depth > _MOST_INLINED_DEPTH or any(user.op is share for user in node.uses):
            return False
        if not facts.work:
            return True
        # A scatter cannot be vectorised, and shares its loop with nothing. So it must not take
        # expensive work into that, nor keep several arrays in memory for the sake of one.
        is_heavy = facts.work >= COSTLY or facts.traffic > 2 * volume(node.shape)
        if is_heavy and any(user.op is scatter_add for user in node.uses):
            return False
        # A stencil's reverse is about to write the memory behind this, which it reads shifted.
        if facts.groups and len(node.uses) > 1 and any(user.op in SHIFTS for user in node.uses):
            return False
        if any(_repeats(user, node) for user in node.uses):
            return False
        is_cheap = facts.work <= _MOST_REPEATED_WORK and facts.traffic <= 2 * volume(node.shape)
        return len(node.uses) == 1 or is_cheap

    def _is_spoiled(self, reader: Apply, write: Apply, group: Group) -> bool:
        """Whether the write would change what a later read of an inlined tensor sees."""
        if any(self.places[user] > self.places[write] for user in reader.uses):
            return True
        if write not in reader.uses:
            return False
        return write.op is scatter_add or not all(
            source.args[0] is write.args[0] and is_in_step(source, axes, write)
            for source, axes in self.inputs(write)
            if self.loaded_group(source) is group
        )

    def loaded_group(self, source: Apply) -> Group | None:
        """The memory that one of a statement's `inputs` loads. None for an anchored tensor."""
        return self._aliases.group(source.args[0]) if source in self.inlined else None

    def inputs(self, user: Apply) -> list[Read]:
        """The anchored tensors and inlined loads that a statement reads."""
        return [
            read
            for read in self.expression(user)
            if has_axes(read.node.type) and (read.node not in self.inlined or read.node.op is load)
        ]

    def expression(self, user: Apply) -> Iterator[Read]:
        """Every node that a statement's operands are made from, looking through what is inlined."""
        pending, seen = list(self._operands_of(user)), set()
        while pending:
            node, axes = entry = pending.pop()
            if entry not in seen and isinstance(node, Apply):
                seen.add(entry)
                yield Read(node, axes)
                if node in self.inlined:
                    pending += [
                        (x, tuple(None if axis is None else axes[axis] for axis in own))
                        for x, own in self._operands_of(node)
                    ]

    def _operands_of(self, user: Apply) -> list[tuple[Node, Axes]]:
        if user not in self._operands:
            self._operands[user] = _operand_axes(user)
        return self._operands[user]

    def accessed(self, node: Apply, *, written: bool) -> set[Group]:
        """The memory that a statement, with the graphs it runs, writes or else reads."""
        if not node.op.effects or (written and not self._effects.has(node, Effect.WRITE)):
            return set()
        groups: set[Group] = set()
        # A call's operands do not tell: it also reaches the references that lie on a tape.
        graphs = {graph for run in graphs_run_by(node) for graph in run.reachable()}
        for inner in (node, *(n for graph in graphs for n in graph.statements())):
            if inner.op.effects:
                args = inner.written if written else inner.args
                memory = (x for x in args if isinstance(x.type, (Ref, Table, Tape)))
                groups.update(map(self._aliases.group, memory))
        return groups

    def reason_to_copy(self, traversal: Apply) -> str | None:
        """Why a traversal that only copies memory is needed. None if it does more than copy."""
        source = base_of(traversal.args[1] if traversal.op is store else traversal)
        if not (isinstance(source, Apply) and source.op is load):
            return None
        if traversal.op is store:
            return "the program assigns or copies it, or BLAS works on it in place"
        if any(user.op is share for user in traversal.uses):
            return "it is needed in contiguous memory that is not written later"
        return "the memory is written before its old contents are used"
