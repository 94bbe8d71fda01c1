"""Writes a band as a parallel loop over *chunks* of rows, each of which runs *tile* by tile.

Note [Tiling]

The kernels of a *band* need only the same row of each other's results (see Note [Fusion]). So all
of them can finish some rows before any starts on the next, and different rows can go to different
threads. `np.log(np.exp(x).sum(axis=1)).sum()` is a band of two kernels, and becomes:

    for c, chunk in enumerate(chunks):          # in parallel
        partial[c] = 0
        s = empty(rows_per_tile)
        for tile in tiles_of(chunk):
            for i in tile: s[i - tile.start] = sum(exp(x[i, j]) for j in columns)
            for i in tile: partial[c] += log(s[i - tile.start])
    total = partial[0] + partial[1] + ...

A *chunk* is the rows that a thread takes at a time. It has enough work to be worth handing over.

A *tile* is as many rows as fit in the cache. A tensor that only passes from one kernel to another,
as `s` does, is never stored whole: it has scratch memory for one tile.

A result that combines rows, such as the total or the target of a scatter, has a *partial* result
for each chunk, and those are combined in order. The chunks depend on the sizes alone, so the number
of threads never shows in a result.

Loops are normally vectorised along a row. Where rows are short and are reduced, the loop over a
tile's rows goes innermost instead. The scratch memory is then transposed, and so is a *staged* copy
of the tile of each input that is read many times.
"""

from __future__ import annotations

import math
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Sequence

from anfora.ir import Apply, Constant, Node, Op, constant_of, integer
from anfora.ir.types import DType
from anfora.lower.elements import Buffer, Reader
from anfora.lower.fusion import Band, Kernel, Schedule, Task
from anfora.lower.kernels import Nest, Span, Window, for_each, unrolled_axes, whole
from anfora.lower.tensor_inlining import domain_of, is_array_write, is_long_reduction
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import allocate, allocate_like, load, store
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.arrays.sizes import sizes_of, split_sizes
from anfora.ops.arrays.views import element_at, element_count, transpose
from anfora.ops.control import counted_loop
from anfora.ops.elementwise.arithmetic import add
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where
from anfora.ops.work_sharing import LEAST_CHUNK_WORK, MOST_CHUNKS, ceiling_divide

_ACCESS_WORK = 2
"""What one load or store counts for, in op costs."""
_LEAST_WORK_PER_PARTIAL = 1000
"""The work that a chunk must have for each element of its partial results."""
_TILE_BYTES = 128 * 1024
_SHORT_ROW = 24
"""A vectorised loop this short would spend most of its time on its start and its end."""
_LEAST_VECTOR_ROWS = 64


def _total(terms: Iterable[Node]) -> Node:
    return sum(terms, start=integer(0))


def _row_elements(array: Node, row_axis: int | None) -> Node:
    others = (size for axis, size in enumerate(sizes_of(array)) if axis != row_axis)
    return math.prod(others, start=integer(1))


def _laid_out(sizes: Sequence[Node], dtype: DType, last: int) -> Node:
    """Fresh memory in which the axis `last` is the contiguous one."""
    order = sorted(range(len(sizes)), key=lambda axis: axis == last)
    shape, unknown = split_sizes([sizes[axis] for axis in order])
    memory = allocate(*unknown, dtype=dtype, shape=shape)
    return transpose(memory, order=tuple(map(order.index, range(len(order)))))


def _vector_axis(sizes: Sequence[Node]) -> int:
    """The last axis that is not unrolled, which is the one to vectorise, or else -1."""
    unrolled = unrolled_axes(sizes)
    return max((axis for axis in range(len(sizes)) if axis not in unrolled), default=-1)


def _combined(traversal: Apply) -> Node:
    """The array that the partial results of a traversal are combined into."""
    return traversal.args[0] if traversal.op is scatter_add else traversal


def _monoid(traversal: Apply) -> tuple[Op, Node]:
    """The op that combines a traversal's partial results, and the value that each starts from."""
    if traversal.op is scatter_add:
        return add, Constant(-0.0, traversal.args[0].dtype)
    return MONOIDS[traversal.op].combine, MONOIDS[traversal.op].start(traversal.dtype)


class Tiling:
    """Chooses the chunks and tiles of one band, and builds its loops. See Note [Tiling]."""

    def __init__(self, band: Band, schedule: Schedule, buffers: dict[Node, Buffer]) -> None:
        self._band, self._schedule, self._buffers = band, schedule, buffers
        self._tasks = [task for kernel in band for task in kernel]
        first = self._tasks[0]
        self._rows = sizes_of(domain_of(first.node))[first.row_axis or 0]
        self._across = {
            _combined(task.node): task.node for task in self._tasks if task.result_row_axis is None
        }
        """The arrays that combine several rows, each with a traversal that makes it."""
        by_row = [task for task in self._tasks if task.result_row_axis is not None]
        self._kept = [task.node for task in by_row if task.node in schedule.leaves_band]
        """The results by row that are read after the band, and so are stored whole."""
        self._passed: dict[Node, int | None] = {
            task.node: task.result_row_axis
            for task in by_row
            if task.node in schedule.leaves_kernel and task.node not in schedule.leaves_band
        }
        """The tensors that only pass between the band's kernels, each with its row axis."""
        self._has_rows_innermost = self._are_rows_short()
        self._staged = self._worth_staging() if self._has_rows_innermost else {}
        self._chunk_rows = self._rows_per_chunk()
        self._chunks = ceiling_divide(self._rows, self._chunk_rows)

    @property
    def pays(self) -> bool:
        """Whether tiling gains anything: threads, vectors across rows, or smaller temporaries."""
        is_serial = constant_of(self._chunks) in (0, 1)
        return not is_serial or self._has_rows_innermost or bool(self._passed)

    # Decisions

    def _are_rows_short(self) -> bool:
        """Whether to vectorise across rows, rather than along each."""
        is_awkward = False
        for task in self._tasks:
            sizes = sizes_of(domain_of(task.node))
            if (axis := _vector_axis(sizes)) != task.row_axis:
                size = constant_of(sizes[axis])
                is_indirect = any(
                    x.op in (gather, scatter_add) for x in self._schedule.work_of([task])
                )
                if size is None or size > _SHORT_ROW or is_indirect:
                    return False
                is_reduced = is_long_reduction(task.node) and axis in task.node.attrs["axes"]
                is_awkward |= is_reduced
        return is_awkward

    def _worth_staging(self) -> dict[Node, int]:
        """The arrays to transpose tile by tile, as each row of them is read many times."""
        row_axes: dict[Node, set[int | None]] = defaultdict(set)
        reread = set()
        for task in self._tasks:
            for source, axes in task.inputs:
                row_axes[source].add(axes.index(task.row_axis) if task.row_axis in axes else None)
                if len(set(axes) - {None}) < domain_of(task.node).ndim:
                    reread.add(source)
        own, inlined = {task.node for task in self._tasks}, self._schedule.inlining.inlined
        return {
            source: axis
            for source, (axis, *others) in row_axes.items()
            if source in reread and source not in own and not others
            if axis is not None and axis < source.ndim - 1
            if not (source in inlined and inlined[source].groups)
        }

    def _work(self, kernel: Kernel) -> Node:
        arrays = {source for task in kernel for source, _ in task.inputs}
        accesses = len(arrays) + sum(is_array_write(task.node) for task in kernel) + 1
        each = (
            sum(node.op.cost for node in self._schedule.work_of(kernel)) + _ACCESS_WORK * accesses
        )
        return element_count(domain_of(kernel[0].node)) * each

    def _rows_per_chunk(self) -> Node:
        partials = _total(map(element_count, self._across))
        least = maximum(partials * _LEAST_WORK_PER_PARTIAL, LEAST_CHUNK_WORK)
        wanted = minimum(_total(map(self._work, self._band)) // least, MOST_CHUNKS)
        # An even number of chunks shares out better, and a multiple of 16 rows fills whole vectors.
        rows = maximum(ceiling_divide(self._rows, maximum(wanted & -2, 1)), 1)
        return where(rows < _LEAST_VECTOR_ROWS, rows, (rows + 15) & -16)

    def _rows_per_tile(self) -> Node:
        arrays = dict(self._passed)
        for task in self._tasks:
            by_row = (read for read in task.inputs if task.row_axis in read.axes)
            arrays.update({source: axes.index(task.row_axis) for source, axes in by_row})
        row_bytes = _total(_row_elements(x, axis) * x.dtype.itemsize for x, axis in arrays.items())
        least = _LEAST_VECTOR_ROWS if self._has_rows_innermost else 1
        rows = maximum(integer(_TILE_BYTES) // maximum(row_bytes, 1), least)
        return minimum(where(rows < 16, rows, rows & -16), self._chunk_rows)

    # Code

    def build(self) -> None:
        self._buffers.update({node: Buffer(allocate_like(node)) for node in self._kept})
        partials = {}
        for array in self._across:
            sizes = sizes_of(array)
            last = -1 if self._across[array].op is scatter_add else _vector_axis(sizes)
            partials[array] = _laid_out([self._chunks, *sizes], array.dtype, last + 1 or -1)

        def run_chunk(chunk: Node) -> list[Node]:
            self._chunk(chunk, {x: Buffer(element_at(p, [chunk])) for x, p in partials.items()})
            return []

        if constant_of(self._chunks) == 1:
            run_chunk(integer(0))
        else:
            counted_loop(self._chunks, [], run_chunk, parallel=True)
        for array, memory in partials.items():
            self._combine(array, memory)

    def _chunk(self, chunk: Node, partials: dict[Node, Buffer]) -> None:
        """Build the code of one chunk. A lone kernel that needs no scratch runs it as one tile."""
        for array, partial in partials.items():
            _fill(partial, array, _monoid(self._across[array])[1])
        first = chunk * self._chunk_rows
        count = minimum(self._chunk_rows, self._rows - first)
        if len(self._band) == 1 and not self._has_rows_innermost:
            self._tile((first, count), {}, partials)
            return
        rows, scratch = self._rows_per_tile(), {}
        for array, row_axis in {**self._passed, **self._staged}.items():
            assert row_axis is not None
            sizes = list(sizes_of(array))
            last = row_axis if self._has_rows_innermost else _vector_axis(sizes)
            sizes[row_axis] = rows
            scratch[array] = Buffer(_laid_out(sizes, array.dtype, last), row_axis)

        def run_tile(tile: Node) -> list[Node]:
            start = first + tile * rows
            moved = {x: Buffer(own.memory, own.row_axis, start) for x, own in scratch.items()}
            self._tile((start, minimum(rows, count - tile * rows)), moved, partials)
            return []

        counted_loop(ceiling_divide(count, rows), [], run_tile)

    def _tile(self, span: Span, scratch: dict[Node, Buffer], partials: dict[Node, Buffer]) -> None:
        for array, row_axis in self._staged.items():
            self._stage(array, row_axis, span, scratch[array])
        window, places = Window(span, self._has_rows_innermost), ChainMap(scratch, self._buffers)
        for kernel in self._band:
            outputs = {task.node: self._output(task, places, partials) for task in kernel}
            known: dict[Node, Buffer] = {x: own for x, own in outputs.items() if own is not None}
            Nest(kernel, self._schedule.inlining, places, known, window).build()

    def _output(
        self, task: Task, places: ChainMap[Node, Buffer], partials: dict[Node, Buffer]
    ) -> Buffer | None:
        is_partial = task.result_row_axis is None
        return partials[_combined(task.node)] if is_partial else places.get(task.node)

    def _stage(self, array: Node, row_axis: int, span: Span, scratch: Buffer) -> None:
        """Copy a tile's rows of an input into its transposed scratch memory."""
        spans = whole(array)
        spans[row_axis] = span
        for_each(
            spans,
            lambda i: store(scratch.element(i), Reader(self._buffers).read(array, i)),
            row_axis,
        )

    def _combine(self, array: Node, partials: Node) -> None:
        """Combine the chunks' partial results of an array, in order."""
        traversal = self._across[array]
        combine, start = _monoid(traversal)
        if traversal.op is not scatter_add and not array.shape:
            (total,) = counted_loop(
                self._chunks,
                [start],
                lambda n, so_far: [combine(so_far, load(element_at(partials, [n])))],
            )
            array.replace(total)
            return
        output = Buffer(array if traversal.op is scatter_add else allocate_like(array))
        if traversal.op is not scatter_add:
            self._buffers[array] = output
            _fill(output, array, start)

        def add_chunk(chunk: Node) -> list[Node]:
            def visit(index: tuple[Node, ...]) -> None:
                element = output.element(index)
                store(element, combine(load(element), load(element_at(partials, [chunk, *index]))))

            for_each(whole(array), visit, _vector_axis(sizes_of(array)))
            return []

        counted_loop(self._chunks, [], add_chunk)


def _fill(buffer: Buffer, array: Node, value: Node) -> None:
    for_each(whole(array), lambda i: store(buffer.element(i), value), _vector_axis(sizes_of(array)))
