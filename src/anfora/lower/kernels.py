"""Writes a kernel as one nest of loops over scalars."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from anfora.analysis.strides import dense_axes
from anfora.ir import Apply, Node, constant_of, integer
from anfora.ir.op import COSTLY, Index
from anfora.lower.elements import Buffer, Reader, inside_of
from anfora.lower.fusion import Kernel
from anfora.lower.tensor_inlining import (
    Inlining,
    domain_of,
    is_array_write,
    is_long_reduction,
    volume,
)
from anfora.ops.arrays.gather import indirect_position, scatter_add
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.arrays.padding import SHIFTS
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at
from anfora.ops.control import counted_loop
from anfora.ops.elementwise.common import read_broadcast
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where
from anfora.ops.work_sharing import ceiling_divide

_MOST_UNROLLED, _MOST_UNROLLED_IF_CHEAP = 4, 7
"""Trailing axes with up to this many elements are unrolled, so that a long one is vectorised."""
_MOST_TINY_POINTS = 16
"""A cheap kernel unrolls other short axes too, up to this many points, so as to share loads."""
_STRIP = 64
"""A loop that steps across memory does this many points, so that the next row finds them cached."""

Point = dict[int, Node]
"""A position on each of some axes of an index space, by axis."""
Totals = dict[tuple[Apply, Index], Node]
"""Running results of reductions, by reduction and by position on its unrolled kept axes."""
Span = tuple[Node, Node]
"""The first position along an axis, and the number of them."""


@dataclass(frozen=True)
class Window:
    """The rows that a kernel is to cover."""

    span: Span
    is_innermost: bool
    """Whether the loop over rows is the one to vectorise."""


def unrolled_axes(sizes: Sequence[Node], most: int = _MOST_UNROLLED) -> list[int]:
    """The axes of size 1, and the trailing ones that have at most `most` elements together."""
    axes, points = [], 1
    for axis in reversed(range(len(sizes))):
        size = constant_of(sizes[axis])
        if size == 1 or (size is not None and 0 < size * points <= most):
            axes.append(axis)
            points *= size
        else:
            points = most + 1
    return axes[::-1]


def _with_tiny_axes(unrolled: list[int], kernel: Kernel) -> list[int]:
    """These axes, and the tiny ones along which a long array is read again, if a loop is left."""
    sizes = domain_of(kernel[0].node).shape
    long = [
        axes for task in kernel for x, axes in task.inputs if volume(x.shape) > _MOST_TINY_POINTS
    ]
    tiny = (n for n, size in enumerate(sizes) if size and size <= _MOST_UNROLLED)
    axes = sorted({*unrolled, *(n for n in tiny if any(n not in read for read in long))})
    points = volume([sizes[axis] for axis in axes])
    return axes if points <= _MOST_TINY_POINTS and len(axes) < len(sizes) else unrolled


def _axis_across_memory(kernel: Kernel, looped: Sequence[int]) -> int | None:
    """The innermost axis, if it is long and steps across an array that lies the other way."""
    first, inner = kernel[0], looped[-1]
    is_short = volume([domain_of(first.node).shape[inner]]) <= 2 * _STRIP
    if is_short or inner == first.row_axis or first.node.op is scatter_add:
        return None
    for task in kernel:
        tensors = [(axes, axes[-1:]) for x, axes in task.inputs if x.op is not load]
        references = [
            (axes, tuple(itertools.compress(axes, dense_axes(reference) or ())))
            for reference, axes in itertools.chain(*task.accesses.values())
        ]
        for axes, along in (*tensors, *references):
            if inner in axes and inner not in along and set(along) & set(looped):
                return inner
    return None


def whole(array: Node) -> list[Span]:
    """For each axis of an array, the span that covers it."""
    return [(integer(0), size) for size in sizes_of(array)]


def for_each(spans: Sequence[Span], visit: Callable[[Index], object], last: int = -1) -> None:
    """Build loops that `visit` each point, independently. The axis `last` changes fastest."""
    order = sorted(range(len(spans)), key=lambda axis: axis == last)

    def nest(at: Point) -> list[Node]:
        if len(at) == len(spans):
            visit(_as_index(at))
        else:
            axis = order[len(at)]
            first, count = spans[axis]
            hints = {"independent": True} if axis == order[-1] else {}
            counted_loop(count, [], lambda i: nest({**at, axis: first + i}), **hints)
        return []

    nest({})


def _scattered_axes(traversal: Apply) -> int:
    """How many leading axes have points that may write to the same place."""
    return max(index.ndim for index in traversal.args[2:]) if traversal.op is scatter_add else 0


def _as_index(at: Point) -> Index:
    return tuple(at[axis] for axis in sorted(at))


class Nest:
    """Builds the loops of one kernel, over its whole index space or over a window of rows.

    A reduction keeps its totals in registers through the innermost loops that it reduces over. If
    it also reduces over a loop further out, or over other windows, those are combined in memory.
    """

    def __init__(
        self,
        kernel: Kernel,
        inlining: Inlining,
        buffers: Mapping[Node, Buffer],
        outputs: Mapping[Node, Buffer],
        window: Window | None = None,
    ) -> None:
        """`outputs` are where results go. A scatter's, if it has one, stands in for its target."""
        self._traversals = [task.node for task in kernel]
        self._buffers, self._outputs = buffers, outputs
        self._spans = whole(domain_of(self._traversals[0]))
        reads = [read for node in self._traversals for read in inlining.expression(node)]
        reads = [read for read in reads if read.node in inlining.inlined]
        is_cheap = sum(x.op.cost for x in {*self._traversals, *(x for x, _ in reads)}) < COSTLY
        most = _MOST_UNROLLED_IF_CHEAP if is_cheap else _MOST_UNROLLED
        self._row_axis = kernel[0].row_axis if window else None
        # Each axis is either unrolled or gets a loop. `_looped` lists the loops, outermost first.
        short = unrolled_axes([size for _, size in self._spans], most)
        if is_cheap:
            short = _with_tiny_axes(short, kernel)
        self._unrolled = [axis for axis in short if axis != self._row_axis]
        self._looped = [axis for axis in range(len(self._spans)) if axis not in self._unrolled]
        if window and self._row_axis is not None:
            self._spans[self._row_axis] = window.span
            self._looped.sort(key=lambda axis: window.is_innermost and axis == self._row_axis)
        self._strips = _axis_across_memory(kernel, self._looped) if window else None
        """The axis that is covered strip by strip, if any."""
        self._reductions = {
            node: self._first_level(node) for node in self._traversals if is_long_reduction(node)
        }
        # The pads and rolls that shift along a looped axis, whose margins can be split off.
        own = [(node, range(node.ndim)) for node in self._traversals if node.op in SHIFTS]
        pads = ((x, axes[x.attrs["axis"]]) for x, axes in [*reads, *own] if x.op in SHIFTS)
        self._pads = [(x, axis) for x, axis in pads if axis is not None and axis in self._looped]

    def _first_level(self, reduction: Apply) -> int:
        """The depth from which all the loops run over axes that the reduction reduces."""
        level = len(self._looped)
        while level and self._looped[level - 1] in reduction.attrs["axes"]:
            level -= 1
        return level

    def _spans_windows(self, reduction: Apply) -> bool:
        return self._row_axis in reduction.attrs["axes"]

    def _combines_in_memory(self, reduction: Apply) -> bool:
        outer = [*self._looped[: self._reductions[reduction]], self._strips]
        return self._spans_windows(reduction) or not set(outer).isdisjoint(reduction.attrs["axes"])

    def build(self) -> None:
        for reduction in filter(self._combines_in_memory, self._reductions):
            if not self._spans_windows(reduction):
                self._clear(reduction)
        if (axis := self._strips) is None:
            self._nest({}, {})
            return
        size = self._spans[axis][1]

        def run_strip(number: Node) -> list[Node]:
            first, is_even = number * _STRIP, constant_of(size % _STRIP) == 0
            self._spans[axis] = first, integer(_STRIP) if is_even else minimum(size - first, _STRIP)
            self._nest({}, {})
            return []

        counted_loop(ceiling_divide(size, integer(_STRIP)), [], run_strip)

    def _clear(self, reduction: Apply) -> None:
        """Fill a reduction's output with the value that its totals start from."""
        kept = [axis for axis in range(len(self._spans)) if axis not in reduction.attrs["axes"]]
        output, start = self._outputs[reduction], MONOIDS[reduction.op].start(reduction.dtype)
        spans = [self._spans[axis] for axis in kept]
        last = kept.index(self._looped[-1]) if self._looped[-1] in kept else -1
        for_each(spans, lambda i: store(output.element(i), start), last)

    def _points(self, axes: Sequence[int]) -> list[Point]:
        ranges = (map(integer, range(constant_of(self._spans[axis][1]))) for axis in axes)
        return [dict(zip(axes, point, strict=True)) for point in itertools.product(*ranges)]

    def _kept(self, reduction: Apply) -> list[int]:
        """The unrolled axes that a reduction does not reduce. It has a total for each point."""
        return [axis for axis in self._unrolled if axis not in reduction.attrs["axes"]]

    def _nest(self, at: Point, totals: Totals, *, is_interior: bool = False) -> Totals:
        """Build the loops within those that have fixed `at`. Gives the totals after them.

        `is_interior` says that the point lies in no margin of a pad or a roll.
        """
        level = len(at)
        starting = [
            (reduction, point)
            for reduction, first_level in self._reductions.items()
            if first_level == level
            for point in self._points(self._kept(reduction))
        ]
        totals = dict(totals)
        for reduction, point in starting:
            totals[reduction, tuple(point.values())] = MONOIDS[reduction.op].start(reduction.dtype)

        if level == len(self._looped):
            interior = {(node, at[axis]) for node, axis in self._pads if is_interior}
            self._visit(at, totals, interior)
        elif level == len(self._looped) - 1:
            totals = self._innermost_loops(at, totals)
        else:
            first, count = self._spans[self._looped[level]]
            totals = self._loop(at, totals, count, lambda i: first + i)

        for reduction, point in starting:
            self._finish(reduction, {**at, **point}, totals.pop((reduction, tuple(point.values()))))
        return totals

    def _loop(
        self,
        at: Point,
        totals: Totals,
        count: Node,
        position: Callable[[Node], Node],
        *,
        is_interior: bool = False,
    ) -> Totals:
        def trip(i: Node, *carried: Node) -> list[Node]:
            point = {**at, self._looped[len(at)]: position(i)}
            running = dict(zip(totals, carried, strict=True))
            return list(self._nest(point, running, is_interior=is_interior).values())

        is_vectorisable = is_interior and self._looped[-1] >= _scattered_axes(self._traversals[0])
        hints = {"independent": True} if is_vectorisable else {}
        finals = counted_loop(count, list(totals.values()), trip, **hints)
        return dict(zip(totals, finals, strict=True))

    def _innermost_loops(self, at: Point, totals: Totals) -> Totals:
        """The margins of pads and rolls get a loop of their own, so that the rest has no tests."""
        first, count = self._spans[self._looped[-1]]
        if not self._pads:
            return self._loop(at, totals, count, lambda i: first + i, is_interior=True)
        # The interior is where all the operands lie. It is empty if an outer axis is in a margin.
        low, high = first, first + count
        for node, axis in self._pads:
            start, end = inside_of(node)
            if axis in at:
                high = where((start <= at[axis]) & (at[axis] < end), high, first)
            else:
                low, high = maximum(low, start), minimum(high, end)
        inner = maximum(high - low, 0)
        totals = self._loop(at, totals, inner, lambda i: low + i, is_interior=True)
        return self._loop(
            at, totals, count - inner, lambda i: first + i + where(first + i < low, 0, inner)
        )

    def _finish(self, reduction: Apply, at: Point, total: Node) -> None:
        """Deliver a finished total: to the reduction's output, or to its users if it has none."""
        if reduction not in self._outputs:
            reduction.replace(total)
            return
        kept = {axis: i for axis, i in at.items() if axis not in reduction.attrs["axes"]}
        element = self._outputs[reduction].element(_as_index(kept))
        if self._combines_in_memory(reduction):
            total = MONOIDS[reduction.op].combine(load(element), total)
        store(element, total)

    def _visit(self, at: Point, totals: Totals, interior: Collection[tuple[Apply, Node]]) -> None:
        """Build the body of the innermost loop: every traversal, at each unrolled point."""
        reader = Reader(self._buffers, interior)
        for point in self._points(self._unrolled):
            index = _as_index({**at, **point})
            for node in self._traversals:
                if node in self._reductions:
                    key = node, tuple(point[axis] for axis in self._kept(node))
                    term = reader.read(node.args[0], index)
                    totals[key] = MONOIDS[node.op].combine(totals[key], term)
                elif node.op is scatter_add:
                    target, value, *indices = node.args
                    output = self._outputs.get(node) or Buffer(target)
                    element = output.element(indirect_position(reader, indices, index))
                    accumulate(element, reader.read(value, index))
                elif is_array_write(node):
                    value = read_broadcast(reader, node.args[1], index)
                    node.op(element_at(node.args[0], index), value)
                else:
                    value = reader.define(node, index)
                    if node in self._outputs:
                        store(self._outputs[node].element(index), value)
