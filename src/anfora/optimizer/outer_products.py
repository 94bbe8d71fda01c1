"""`gather_outer_products`: the reverse of a loop's products with one matrix is one product.

Where each trip computes `a @ x`, its reverse adds `outer(d, x)` to the cotangent of `a`. That reads
and writes the whole matrix for two operations an element. So the vectors of several trips are set
aside, and their outer products are added up by one matrix product.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases
from anfora.analysis.footprints import ANYWHERE, Footprints
from anfora.analysis.loops import plain_loops
from anfora.ir import Apply, Builder, Graph, Node, Program, constant_of
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.views import element_at, recast, reshape, sliced, squeeze, transpose
from anfora.ops.control import branch
from anfora.ops.elementwise.arithmetic import negative
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.linalg.products import flipped, matmul

_TRIPS, _LEAST_SIDE = 32, 32


def gather_outer_products(program: Program) -> int:
    """Add the outer products that a reverse loop makes to their matrix, many trips at a time."""
    found = [
        (site, steps)
        for site, body in plain_loops(program)
        for node in body.body()
        if _is_outer_product(node) and (steps := _steps_to_sum(node, body))
    ]
    if not found:
        return 0
    footprints = Footprints(Aliases(program))
    chosen = [(site, steps) for site, steps in found if _is_only_added_to(steps[-1], footprints)]
    for site, steps in chosen:
        _gather(site, steps)
    return len(chosen)


def _is_outer_product(node: Apply) -> bool:
    if node.op is not matmul or not node.attrs.get("derived") or node.args[0].shape[1] != 1:
        return False
    return all((size or 0) >= _LEAST_SIDE for size in node.shape)


def _steps_to_sum(product: Apply, body: Graph) -> list[Apply] | None:
    """The product, linear steps that are the same in each trip, and the addition to an array."""
    steps = [product]
    while len(steps[-1].uses) == 1:
        (user,), last = steps[-1].uses, steps[-1]
        if user.graph is not body or any(x.graph is body for x in user.args if x is not last):
            return None
        if user.op is accumulate:
            return [*steps, user]
        is_masking = user.op is where and 0 in map(constant_of, user.args[1:])
        if not (is_masking or user.op in (reshape, transpose, recast, negative)):
            return None
        steps.append(user)
    return None


def _is_only_added_to(addition: Apply, footprints: Footprints) -> bool:
    areas = {footprints.area_of(addition.args[0]), ANYWHERE}
    others = (x for x in addition.graph.body() if x.op.effects and x.op is not accumulate)
    return all(areas.isdisjoint(footprints.touches(x)) for x in others)


def _gather(site: Apply, steps: list[Apply]) -> None:
    product, trip = steps[0], steps[0].graph.parameters[0]
    with Builder(site):
        buffers = [ref(empty([_TRIPS, size], product.dtype)) for size in product.type.shape]
    with Builder(steps[-1]) as builder:
        row = trip & (_TRIPS - 1)
        for buffer, vector, axis in zip(buffers, product.args, (1, 0), strict=True):
            store(element_at(buffer, [row]), squeeze(vector, axes=(axis,)))
        is_due = equal(row, _TRIPS - 1) | equal(trip + 1, site.args[0])
        with builder.nested("add") as arm:
            columns, rows = (load(sliced(buffer, 0, 0, row + 1)) for buffer in buffers)
            copies: dict[Node, Node] = {product: matmul(flipped(columns), rows, **product.attrs)}
            for step in steps[1:]:
                copies[step] = step.op(*(copies.get(x, x) for x in step.args), **step.attrs)
        branch(is_due, arm.graph, builder.nested("wait").graph)
    for step in reversed(steps):
        step.remove()
