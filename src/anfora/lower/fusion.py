"""Decides which sweeps share a loop, and in what order a graph's statements run.

Sweeps over the same index space that are ready together form one loop nest, a *kernel*. Large
kernels that need only the same *row* of each other's results form a *band*. A band runs a few rows
at a time, so that what passes between its kernels stays in the cache, and on several threads.
"""

from __future__ import annotations

import bisect
import enum
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from anfora.analysis.aliases import Aliases, Group
from anfora.analysis.effects import Effects
from anfora.analysis.nesting import statement_in
from anfora.analysis.ranges import interval
from anfora.ir import Apply, Effect, Graph, Node
from anfora.lower.tensor_inlining import (
    Axes,
    Inlining,
    Read,
    domain_of,
    is_array_write,
    is_in_step,
    is_long_reduction,
    is_sweep,
    volume,
)
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import store
from anfora.ops.arrays.sizes import resolve_size

_MOST_KERNEL_SWEEPS, _MOST_BAND_KERNELS = 64, 24
_LEAST_BAND_ELEMENTS = 8192
"""Smaller arrays stay in the cache anyway."""
_MAGNITUDES = (_LEAST_BAND_ELEMENTS, 16 * _LEAST_BAND_ELEMENTS)
_MANY_ROWS, _LEAST_ROWS = 32, 8
_LEAST_SCATTERS_PER_CELL = 16
"""From here on, it pays for each thread to scatter into a copy of its own."""


class _Closeness(enum.IntEnum):
    """How soon a statement may follow one that it depends on."""

    APART = 0
    SAME_BAND = 1
    SAME_KERNEL = 2


@dataclass(eq=False)
class Task:
    """A statement that is not inlined."""

    node: Apply
    place: int
    inputs: list[Read]
    domain: object = None
    """Equal for sweeps that may share a kernel. None for other statements."""
    row_axis: int | None = None
    rows: object = None
    """Equal for sweeps that may share a band. None for those that fit in none."""
    elements: int = 0
    """The most that a sweep may cover."""
    accesses: dict[Group, list[tuple[Node, Axes]]] = field(default_factory=dict)
    """For a sweep, the references that it reads or writes."""
    followers: list[tuple[Task, _Closeness]] = field(default_factory=list)
    waiting: int = 0

    def __lt__(self, other: Task) -> bool:
        # Much smaller sweeps go first, so that no band is cut short by waiting for one.
        return (self._magnitude, self.place) < (other._magnitude, other.place)

    @property
    def _magnitude(self) -> int:
        return bisect.bisect(_MAGNITUDES, self.elements)

    @property
    def is_large(self) -> bool:
        return self.rows is not None and self.elements >= _LEAST_BAND_ELEMENTS

    @property
    def result_row_axis(self) -> int | None:
        """None if the sweep gives no result by row."""
        axis, node = self.row_axis, self.node
        reduced = node.attrs["axes"] if is_long_reduction(node) else ()
        if axis is None or axis in reduced or node.op is scatter_add:
            return None
        return axis - sum(other < axis for other in reduced)


Kernel = list[Task]
Band = list[Kernel]


class Schedule:
    """`steps` are, in order, the statements and bands of one graph."""

    def __init__(self, graph: Graph, aliases: Aliases, effects: Effects) -> None:
        self._graph, self._aliases, self._effects = graph, aliases, effects
        self.inlining = inlining = Inlining(graph, aliases, effects)
        self._tasks = {
            node: Task(node, inlining.places[node], inlining.inputs(node))
            for node in graph.body()
            if node not in inlining.inlined
        }
        for task in self._tasks.values():
            if is_sweep(task.node):
                self._describe(task)
        self._link()
        self.steps = list(_Scheduler(list(self._tasks.values())).run())
        bands = [step for step in self.steps if isinstance(step, list)]
        self.leaves_kernel = self._read_outside([kernel for band in bands for kernel in band])
        self.leaves_band = self._read_outside([[*itertools.chain(*band)] for band in bands])

    def _describe(self, task: Task) -> None:
        node, array = task.node, domain_of(task.node)
        sizes = tuple(resolve_size(array, axis) for axis in range(array.ndim))
        task.domain = node if node.op is scatter_add else sizes
        touched = [(x.args[0], axes) for x, axes in task.inputs if self.inlining.loaded_group(x)]
        if is_array_write(node):
            is_scatter = node.op is scatter_add
            axes = tuple(None if is_scatter else n for n in range(node.args[0].ndim))
            touched.append((node.args[0], axes))
        for reference, axes in touched:
            task.accesses.setdefault(self._aliases.group(reference), []).append((reference, axes))

        limits = [interval(size)[1] if isinstance(size, Node) else 2**56 for size in sizes]
        long = (
            [n for n, x in enumerate(limits) if x >= least] for least in (_MANY_ROWS, _LEAST_ROWS)
        )
        task.row_axis, task.elements = next(itertools.chain(*long), None), volume(limits)
        if task.row_axis is not None and self._splits_into_rows(node):
            task.rows = sizes[task.row_axis]

    def _splits_into_rows(self, node: Apply) -> bool:
        if node.op is scatter_add:
            cells, terms = node.args[0].type.size, node.args[1].type.size
            if cells is None or terms is None or terms < _LEAST_SCATTERS_PER_CELL * cells:
                return False
        return not (is_array_write(node) and self._aliases.may_overlap_itself(node.args[0]))

    # What must come before what

    def _link(self) -> None:
        last_write: dict[Group, Task] = {}
        reads: dict[Group, list[Task]] = defaultdict(list)
        barrier: Task | None = None
        visible_writes: list[Task] = []
        for node, task in self._tasks.items():
            self._link_operands(task)
            read = {self.inlining.loaded_group(source) for source, _ in task.inputs}
            written = self.inlining.accessed(node, written=True)
            for group in filter(None, read | written | self.inlining.accessed(node, written=False)):
                earlier = [
                    last_write.get(group),
                    *(reads.pop(group, ()) if group in written else ()),
                ]
                for other in filter(None, earlier):
                    _order(other, task, self._closeness_in_memory(other, task, group))
                reads[group].append(task)
            last_write.update(dict.fromkeys(written, task))

            # Nothing overtakes a check, and a check waits for the writes that a caller can see.
            _order(barrier, task)
            if self._effects.has(node, Effect.FAIL | Effect.OUTSIDE):
                for write in visible_writes:
                    _order(write, task)
                barrier, visible_writes = task, []
            elif any(group.inputs for group in written):
                visible_writes.append(task)

    def _link_operands(self, task: Task) -> None:
        for read in self.inlining.expression(task.node):
            if (source := self._tasks.get(read.node)) is not None:
                _order(source, task, _closeness_of_read(source, task, read.axes))
        for user in task.node.uses:
            if user.graph is not self._graph and (site := statement_in(self._graph, user)):
                _order(task, self._tasks[site])

    def _closeness_in_memory(self, first: Task, then: Task, group: Group) -> _Closeness:
        pairs = list(itertools.product(first.accesses.get(group, ()), then.accesses.get(group, ())))
        if not pairs or any(x is not y for (x, _), (y, _) in pairs):
            return _Closeness.APART
        reference = pairs[0][0][0]
        if self._aliases.may_overlap_itself(reference):
            return _Closeness.APART
        if first.domain == then.domain and all(
            is_in_step(reference, axes, task.node)
            for task in (first, then)
            for _, axes in task.accesses[group]
        ):
            return _Closeness.SAME_KERNEL
        scatters = (t.node.op is scatter_add and t.node.args[0] is reference for t in (first, then))
        commute = all(scatters) and len(pairs) == 1
        rows = first.row_axis, then.row_axis
        is_by_row = all(rows in zip(x, y, strict=True) for (_, x), (_, y) in pairs)
        has_same_rows = first.rows is not None and first.rows == then.rows
        return _Closeness(has_same_rows and (commute or is_by_row))

    def _read_outside(self, groups: list[list[Task]]) -> set[Node]:
        """The anchored tensors that something outside their own group reads."""
        numbers = {task.node: n for n, group in enumerate(groups) for task in group}
        return {
            source
            for task in self._tasks.values()
            for source, _ in task.inputs
            if source in numbers and numbers[source] != numbers.get(task.node)
        }

    def work_of(self, kernel: Kernel) -> list[Apply]:
        """The ops that compute something in a kernel."""
        inlining, sweeps = self.inlining, [task.node for task in kernel]
        reached = (x for node in sweeps for x, _ in inlining.expression(node))
        nodes = dict.fromkeys([*(x for x in reached if x in inlining.inlined), *sweeps])
        return sorted(
            (x for x in nodes if x.op.cost and x.op is not store), key=inlining.places.__getitem__
        )


def _closeness_of_read(source: Task, reader: Task, axes: Axes) -> _Closeness:
    if source.domain is None or reader.domain is None:
        return _Closeness.APART
    is_pointwise = not is_long_reduction(source.node) and is_in_step(source.node, axes, reader.node)
    if is_pointwise and source.domain == reader.domain:
        return _Closeness.SAME_KERNEL
    axis = source.result_row_axis
    is_by_row = axis is not None and axes[axis] == reader.row_axis
    return _Closeness(is_by_row and source.rows is not None and source.rows == reader.rows)


def _order(first: Task | None, then: Task, closeness: _Closeness = _Closeness.APART) -> None:
    if first is not None and first is not then:
        first.followers.append((then, closeness))
        then.waiting += 1


class _Scheduler:
    """Runs other statements as soon as they can, so that sweeps pile up and fuse."""

    def __init__(self, tasks: list[Task]) -> None:
        self._plain: list[Task] = []
        self._sweeps: list[Task] = []
        self._by_domain: dict[object, list[Task]] = defaultdict(list)
        self._by_rows: dict[object, list[Task]] = defaultdict(list)
        self._done: set[Task] = set()
        for task in tasks:
            if not task.waiting:
                self._make_ready(task)

    def _make_ready(self, task: Task) -> None:
        heapq.heappush(self._plain if task.domain is None else self._sweeps, task)
        if task.domain is not None:
            heapq.heappush(self._by_domain[task.domain, task.rows], task)
            heapq.heappush(self._by_rows[task.rows], task)

    def _release(self, tasks: list[Task], closeness: _Closeness) -> None:
        for follower, kind in itertools.chain(*(task.followers for task in tasks)):
            if kind is closeness:
                follower.waiting -= 1
                if not follower.waiting:
                    self._make_ready(follower)

    def _take(self, ready: list[Task]) -> Task | None:
        while ready:
            if (task := heapq.heappop(ready)) not in self._done:
                self._done.add(task)
                return task
        return None

    def run(self) -> Iterator[Apply | Band]:
        while task := self._take(self._plain) or self._take(self._sweeps):
            band = [[task]] if task.domain is None else self._band(task)
            yield task.node if task.domain is None else band
            self._release([*itertools.chain(*band)], _Closeness.APART)

    def _band(self, first: Task) -> Band:
        band, rows = [self._kernel(first)], self._by_rows[first.rows] if first.is_large else []
        while len(band) < _MOST_BAND_KERNELS and (task := self._take(rows)):
            band.append(self._kernel(task))
        return band

    def _kernel(self, first: Task) -> Kernel:
        kernel, ready = [first], self._by_domain[first.domain, first.rows]
        self._release(kernel, _Closeness.SAME_KERNEL)
        while len(kernel) < _MOST_KERNEL_SWEEPS and (task := self._take(ready)):
            kernel.append(task)
            self._release([task], _Closeness.SAME_KERNEL)
        self._release(kernel, _Closeness.SAME_BAND)
        return kernel
