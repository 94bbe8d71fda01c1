"""`lower_arrays`: replaces the array work of each graph by the loops that `fusion` schedules."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial

from anfora.analysis.aliases import Aliases
from anfora.analysis.effects import Effects
from anfora.analysis.nesting import site_of, statement_in
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ir.remarks import remark
from anfora.ir.types import has_axes
from anfora.lower.elements import Buffer, Reader
from anfora.lower.fusion import Band, Kernel, Schedule
from anfora.lower.kernels import Nest
from anfora.lower.tensor_inlining import domain_of, is_array_write
from anfora.lower.tiling import Tiling
from anfora.ops.arrays.memory import allocate, allocate_like, load, share
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.control import arms_of, loop


def lower_arrays(program: Program) -> int:
    """Fuse array work into loops over scalars, so that arrays exist only as references."""
    aliases, effects = Aliases(program), Effects(program)
    graphs = [g for g in program.graphs() if any(map(_involves_arrays, g.body()))]
    schedules = [Schedule(graph, aliases, effects) for graph in graphs]
    for graph, schedule in zip(graphs, schedules, strict=True):
        _lower(graph, schedule)
    return sum(
        len(step) for schedule in schedules for step in schedule.steps if isinstance(step, list)
    )


def _involves_arrays(node: Apply) -> bool:
    return is_array_write(node) or any(has_axes(x.type) for x in (node, *node.args))


def _lower(graph: Graph, schedule: Schedule) -> None:
    replaced = [node for node in graph.body() if _involves_arrays(node)]
    buffers: dict[Node, Buffer] = {}
    with Builder.at_end(graph) as builder:
        for step in schedule.steps:
            if isinstance(step, list):
                builder.position = step[0][0].node.position
                _lower_band(step, schedule, buffers)
            elif not _involves_arrays(step):
                if arms_of(step) and isinstance(switch := step.args[0], Apply):
                    switch.move_before(graph.output)  # After all that its arms capture.
                step.move_before(graph.output)
            else:
                builder.position = step.position
                step.replace(_evaluate(step, buffers))
    for node in reversed(replaced):
        node.remove()
    _allocate_late(graph)


def _allocate_late(graph: Graph) -> None:
    """Move each allocation, with its views, to its first use.

    It can then take memory that has just been freed, and is still in the cache.
    """
    waiting: dict[Node, Apply] = {}
    needs: dict[Apply | None, list[Apply]] = defaultdict(list)

    def settle(node: Node, before: Apply) -> None:
        if late := waiting.pop(node, None):
            for arg in late.args:
                settle(arg, before)
            late.move_before(before)

    for node in graph.statements():
        if node.op is allocate or (node.op.is_view and node.args[0] in waiting):
            sites = [statement_in(graph, user) for user in node.uses]
            if None not in sites:
                waiting[node] = node
                for site in sites or [graph.output]:
                    needs[site].append(node)
                continue
        # What the arms of a branch capture must come before its switch, which is just before it.
        for needed in needs.pop(node, ()):
            settle(needed, node.previous if arms_of(node) else node)


def _evaluate(node: Apply, buffers: dict[Node, Buffer]) -> Node:
    """The replacement for a statement that reads tensors but is no traversal."""
    if node.op is share:
        return buffers[node.args[0]].memory
    if node.op is dim:
        return dim(node.args[0], **node.attrs)
    return Reader(buffers).compute(node, ())


def _lower_band(band: Band, schedule: Schedule, buffers: dict[Node, Buffer]) -> None:
    if (
        band[0][0].is_large
        and not _is_ragged(band)
        and (tiling := Tiling(band, schedule, buffers)).pays
    ):
        for n, kernel in enumerate(band):
            _remark(kernel, schedule, schedule.leaves_band, " in those tiles" if n else " in tiles")
        tiling.build()
        return
    for kernel in band:
        _remark(kernel, schedule, schedule.leaves_kernel, "")
        kept = [task.node for task in kernel if task.node in schedule.leaves_kernel]
        outputs: dict[Node, Buffer] = {node: Buffer(allocate_like(node)) for node in kept}
        Nest(kernel, schedule.inlining, buffers, outputs).build()
        buffers.update(outputs)


def _is_ragged(band: Band) -> bool:
    """Whether a band's size is new in each trip of a loop, as that of a slice or a list's item is.

    Such arrays are mostly too short to be worth planning tiles for. What a mask selects is not.
    """
    traversal = band[0][0].node
    for size in sizes_of(domain_of(traversal)):
        is_count = isinstance(size, Apply) and size.op is reduce_sum
        graph = size.graph if not is_count else None
        while graph is not None and (site := site_of(graph)):
            if site.op is loop:
                return True
            graph = site.graph
    return False


def _remark(kernel: Kernel, schedule: Schedule, kept: set[Node], manner: str) -> None:
    """Describe a kernel for the report. `kept` are the tensors that are stored whole."""
    traversals = [task.node for task in kernel]

    def summary() -> str:
        counts = Counter(node.op.name for node in schedule.work_of(kernel))
        work = ", ".join(f"{n} {name}" if n > 1 else name for name, n in counts.items())
        sizes = " by ".join(str(size or "?") for size in domain_of(traversals[0]).shape)
        results = ", ".join(str(node.type) for node in traversals if node in kept)
        moves = "a copy" if any(x.inputs or x.node.op is load for x in kernel) else "a fill"
        return f"over {sizes}{manner}: {work or moves}" + (f"; keeps {results}" if results else "")

    remark("loop", traversals[0].position, summary)
    for node in traversals:
        if why := schedule.inlining.reason_to_copy(node):
            remark("copy", node.position, partial("{}: {}".format, domain_of(node).type, why))
