"""Single elements of tensors as scalar code: read from memory, or computed on the spot."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from anfora.ir import Apply, Node, Op, active_builder, constant_of
from anfora.ir.op import Index
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.padding import SHIFTS, pad
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import element_at
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import branch, counted_loop
from anfora.ops.linalg.products import SHORT_AXIS
from anfora.optimizer.scalarise import unrolled_reduce


def shifted(index: Index, axis: int | None, by: Node | int) -> Index:
    """The index, with `by` added to its position on one axis. If `axis` is None, none moves."""
    return tuple(position + by if n == axis else position for n, position in enumerate(index))


@dataclass(frozen=True)
class Buffer:
    """The memory that holds a tensor, or only its rows from `first_row` on."""

    memory: Node
    row_axis: int | None = None
    first_row: Node | int = 0

    def element(self, index: Index) -> Node:
        """A reference to the element that has this index in the whole tensor."""
        return element_at(self.memory, shifted(index, self.row_axis, -self.first_row))


def inside_of(padded: Apply) -> tuple[Node, Node]:
    """The range of its axis over which a `pad` or a `roll` is just its operand, shifted."""
    value, start = padded.args[0], padded.args[2 if padded.op is pad else 1]
    return start, start + dim(value, axis=padded.attrs["axis"])


class Reader:
    """Builds the code that reads elements within one trip of a loop, and reads each only once.

    `interior` pairs a `pad` or a `roll` with a position that is known to lie `inside_of` it.
    """

    def __init__(
        self, buffers: Mapping[Node, Buffer], interior: Collection[tuple[Apply, Node]] = ()
    ) -> None:
        self._buffers, self._interior = buffers, interior
        self._known: dict[tuple[Node, Index], Node] = {}

    def read(self, array: Node, index: Index) -> Node:
        """An element of a tensor: loaded if the tensor has a buffer, and otherwise computed."""
        if not array.shape:
            return array
        if (array, index) not in self._known:
            buffer = self._buffers.get(array)
            value = load(buffer.element(index)) if buffer else self.compute(array, index)
            self._known[array, index] = value
        return self._known[array, index]

    def define(self, anchored: Node, index: Index) -> Node:
        """Compute an element of an anchored tensor, for later reads in this trip to reuse."""
        self._known[anchored, index] = self.compute(anchored, index)
        return self._known[anchored, index]

    def compute(self, node: Node, index: Index) -> Node:
        """Build an element of a node from the elements of its operands."""
        assert isinstance(node, Apply)
        if node.op in SHIFTS and (node, index[axis := node.attrs["axis"]]) in self._interior:
            return self.read(node.args[0], shifted(index, axis, -inside_of(node)[0]))
        if node.op is pad:
            return self._padded(node, index)
        assert node.op.element is not None, node
        return node.op.element(self, node, index)

    def _padded(self, node: Apply, index: Index) -> Node:
        (value, fill, start, _), axis = node.args, node.attrs["axis"]
        within = shifted(index, axis, -start)
        is_inside = (start <= index[axis]) & (index[axis] < inside_of(node)[1])
        margin, known = active_builder().nested("margin").graph, dict(self._known)
        margin.set_results([fill])
        with active_builder().nested("inside") as arm:
            arm.graph.set_results([self.read(value, within)])
        self._known = known  # What the arm has read is not in scope after it.
        return tuple_getitem(branch(is_inside, arm.graph, margin), index=0)

    def reduce(
        self, combine: Op, start: Node, sizes: Sequence[Node], term: Callable[[Index], Node]
    ) -> Node:
        """Combine `term(index)` over an index space, unrolled if all its axes are short."""
        known = [constant_of(size) for size in sizes]
        if 0 in known:
            return start
        if all(size is not None and size <= SHORT_AXIS for size in known):
            return unrolled_reduce(combine, start, sizes, term)
        (size,), outside = sizes, dict(self._known)
        (total,) = counted_loop(size, [start], lambda k, total: [combine(total, term((k,)))])
        self._known = outside
        return total
