"""Decides which traversals share a loop, and in what order a graph's statements run.

Note [Fusion]

A *traversal* is a statement that visits each point of an index space (`lower/tensor_inlining.py`).
Traversals of the same space share one loop nest, a *kernel*, if each needs only the others' results
at the same point. A *row* is one position on the first long axis of the space. Large kernels that
need only the same row of each other's results form a *band*, which can run a few rows at a time.
See Note [Tiling].

    m = x.max(axis=1, keepdims=True)    # kernel 1
    e = np.exp(x - m)                   # kernel 2, with `x - m` inlined
    s = e.sum(axis=1, keepdims=True)    # kernel 2
    y = e / s                           # kernel 3

All four traverse the space of `x`. The sum takes each element of `e` as it is made, so those two
fuse. But `e` needs a finished maximum and `y` a finished sum, so each starts a new kernel. Both
need only that of their own row, so the three kernels are one band. Had the sum been over all of
`e`, the band would have ended before `y`.

The algorithm is greedy list scheduling. Each dependence, through a value, memory or a check, has a
`_Closeness`: whether the later statement may be in the same kernel, in the same band, or neither. A
kernel takes ready traversals of its space until there are none, and a band takes kernels likewise.
A dependence counts as met once the earlier statement has been placed, its kernel closed or its band
closed, respectively. So no fusion can make a cycle.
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
    is_traversal,
    volume,
)
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import store
from anfora.ops.arrays.sizes import resolve_size

_MOST_KERNEL_TRAVERSALS, _MOST_BAND_KERNELS = 64, 24
_LEAST_BAND_ELEMENTS = 8192
"""Smaller arrays stay in the cache anyway."""
_MAGNITUDES = (_LEAST_BAND_ELEMENTS, 16 * _LEAST_BAND_ELEMENTS)
"""The counts of elements that divide traversals into small, middling and large ones."""
_MANY_ROWS, _LEAST_ROWS = 32, 8
"""The row axis is the first that may be as long as the one, or else as the other."""
_LEAST_SCATTERS_PER_ELEMENT = 16
"""With this many terms per element of its target, a scatter is worth a copy for each chunk."""


class _Closeness(enum.IntEnum):
    """How soon a statement may follow one that it depends on."""

    APART = 0
    SAME_BAND = 1
    SAME_KERNEL = 2


@dataclass(eq=False)
class Task:
    """A statement that is not inlined, as a vertex of the dependence graph."""

    node: Apply
    place: int
    """Its position in the graph's original order."""
    inputs: list[Read]
    domain: object = None
    """Equal for traversals that may share a kernel. None for other statements."""
    row_axis: int | None = None
    """The axis of a traversal's index space that numbers its rows. None if all are short."""
    rows: object = None
    """Equal for traversals that may share a band. None for those that fit in none."""
    elements: int = 0
    """An upper bound on the points of a traversal's index space."""
    accesses: dict[Group, list[tuple[Node, Axes]]] = field(default_factory=dict)
    """For a traversal, the references that it reads or writes."""
    followers: list[tuple[Task, _Closeness]] = field(default_factory=list)
    """The tasks that depend on this one."""
    waiting: int = 0
    """How many of its own dependences are not yet met."""

    def __lt__(self, other: Task) -> bool:
        # Much smaller traversals go first, so that no band is cut short by waiting for one.
        return (self._magnitude, self.place) < (other._magnitude, other.place)

    @property
    def _magnitude(self) -> int:
        return bisect.bisect(_MAGNITUDES, self.elements)

    @property
    def is_large(self) -> bool:
        """Whether it may start a band, and is large enough to gain from tiling."""
        return self.rows is not None and self.elements >= _LEAST_BAND_ELEMENTS

    @property
    def result_row_axis(self) -> int | None:
        """The axis of the result that numbers the rows. None if the result combines rows."""
        axis, node = self.row_axis, self.node
        reduced = node.attrs["axes"] if is_long_reduction(node) else ()
        if axis is None or axis in reduced or node.op is scatter_add:
            return None
        return axis - sum(other < axis for other in reduced)


Kernel = list[Task]
"""Traversals that share one nest of loops, in the order that each trip runs them."""
Band = list[Kernel]
"""Kernels that pass only rows to each other, in order."""


class Schedule:
    """The order of one graph's work. See Note [Fusion]."""

    def __init__(self, graph: Graph, aliases: Aliases, effects: Effects) -> None:
        self._graph, self._aliases, self._effects = graph, aliases, effects
        self.inlining = inlining = Inlining(graph, aliases, effects)
        self._tasks = {
            node: Task(node, inlining.places[node], inlining.inputs(node))
            for node in graph.body()
            if node not in inlining.inlined
        }
        for task in self._tasks.values():
            if is_traversal(task.node):
                self._describe(task)
        self._link()
        self.steps = list(_Scheduler(list(self._tasks.values())).run())
        """The bands, and the statements that are no traversals, in the order that they run."""
        bands = [step for step in self.steps if isinstance(step, list)]
        self.leaves_kernel = self._read_outside([kernel for band in bands for kernel in band])
        """The tensors that are read outside their own kernel, and so need memory."""
        self.leaves_band = self._read_outside([[*itertools.chain(*band)] for band in bands])
        """The tensors that are read outside their own band, and so must be stored whole."""

    def _describe(self, task: Task) -> None:
        """Fill in the fields that only a traversal has."""
        node, array = task.node, domain_of(task.node)
        sizes = tuple(resolve_size(array, axis) for axis in range(array.ndim))
        # A scatter may write any element at any point, so it shares its kernel with nothing.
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
            elements, terms = node.args[0].type.size, node.args[1].type.size
            if elements is None or terms is None or terms < _LEAST_SCATTERS_PER_ELEMENT * elements:
                return False
        return not (is_array_write(node) and self._aliases.may_overlap_itself(node.args[0]))

    # What must come before what

    def _link(self) -> None:
        """Add the dependences through operands, through memory and on checks."""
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
        """How close two tasks may be that access one group of memory, which one of them writes."""
        pairs = list(itertools.product(first.accesses.get(group, ()), then.accesses.get(group, ())))
        # Positions can be compared only within one reference, whose elements are all distinct.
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
        # Two scatters into one array only add to it, so their rows may run in any order.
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
        inlining, traversals = self.inlining, [task.node for task in kernel]
        reached = (x for node in traversals for x, _ in inlining.expression(node))
        nodes = dict.fromkeys([*(x for x in reached if x in inlining.inlined), *traversals])
        return sorted(
            (x for x in nodes if x.op.cost and x.op is not store), key=inlining.places.__getitem__
        )


def _closeness_of_read(source: Task, reader: Task, axes: Axes) -> _Closeness:
    """How close a task may be to one whose result it reads at `axes`."""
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
    """A list scheduler. See Note [Fusion].

    It runs other statements as soon as it can, so that ready traversals pile up and fuse.
    """

    def __init__(self, tasks: list[Task]) -> None:
        self._plain: list[Task] = []
        self._traversals: list[Task] = []
        self._by_domain: dict[object, list[Task]] = defaultdict(list)
        self._by_rows: dict[object, list[Task]] = defaultdict(list)
        self._done: set[Task] = set()
        for task in tasks:
            if not task.waiting:
                self._make_ready(task)

    def _make_ready(self, task: Task) -> None:
        heapq.heappush(self._plain if task.domain is None else self._traversals, task)
        if task.domain is not None:
            heapq.heappush(self._by_domain[task.domain, task.rows], task)
            heapq.heappush(self._by_rows[task.rows], task)

    def _release(self, tasks: list[Task], closeness: _Closeness) -> None:
        """Count as met the dependences on these tasks that have just this closeness."""
        for follower, allowed in itertools.chain(*(task.followers for task in tasks)):
            if allowed is closeness:
                follower.waiting -= 1
                if not follower.waiting:
                    self._make_ready(follower)

    def _take(self, ready: list[Task]) -> Task | None:
        """The first task of a heap that is not yet placed. A traversal lies in several heaps."""
        while ready:
            if (task := heapq.heappop(ready)) not in self._done:
                self._done.add(task)
                return task
        return None

    def run(self) -> Iterator[Apply | Band]:
        while task := self._take(self._plain) or self._take(self._traversals):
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
        while len(kernel) < _MOST_KERNEL_TRAVERSALS and (task := self._take(ready)):
            kernel.append(task)
            self._release([task], _Closeness.SAME_KERNEL)
        self._release(kernel, _Closeness.SAME_BAND)
        return kernel
