"""`batch_products`: the matrix-vector products of a loop's trips become one matrix product."""

from __future__ import annotations

from anfora.analysis.affine import are_equal
from anfora.analysis.effects import is_speculatable
from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Builder, Graph, Node, Program, constant_of, surviving
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import element_at, expand_dims, index, squeeze
from anfora.ops.control import counted_loop, loop
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.linalg.products import flipped, matmul

_LEAST_TRIPS, _LEAST_ELEMENTS = 8, 64


def batch_products(program: Program) -> int:
    """Where each trip multiplies one matrix by a vector of its own, multiply them all at once."""
    count = 0
    for site in [node for node in program.nodes() if node.op is loop]:
        (body,), trips = regions_of(site), constant_of(site.args[0])
        if constant_of(body.results[0]) is False and (trips is None or trips >= _LEAST_TRIPS):
            products = [node for node in body.body() if node.op is matmul]
            count += sum(_batch(node, site, body) for node in surviving(products))
    return count


def _batch(product: Apply, site: Apply, body: Graph) -> bool:
    """Compute all the trips' products before the loop, if that can be done. Says if it was."""
    side = int(product.args[1].graph is body)
    vector, matrix = product.args[side], product.args[1 - side]
    if matrix.graph is body or vector.shape[side] != 1 or (matrix.type.size or 0) < _LEAST_ELEMENTS:
        return False
    steps = _steps_to(vector, site, body)
    if steps is None or None in vector.shape:
        return False
    with Builder(site, product.position):
        trips = site.args[0]
        rows = ref(empty([maximum(trips, 0), vector.type.size], vector.dtype))

        def fill(trip: Node) -> list[Node]:
            copies: dict[Node, Node] = {body.parameters[0]: trip}
            for step in steps:
                copies[step] = step.op(*(copies.get(x, x) for x in step.args), **step.attrs)
            store(element_at(rows, [trip]), squeeze(copies[vector], axes=(side,)))
            return []

        counted_loop(trips, [], fill)
        products = matmul(load(rows), flipped(matrix) if side else matrix, **product.attrs)
    with Builder(product):
        product.replace_with(expand_dims(element_at(products, body.parameters[:1]), axes=(side,)))
    return True


def _steps_to(vector: Node, site: Apply, body: Graph) -> list[Apply] | None:
    """What computes the vector from the trip's number alone, if that can safely run earlier."""
    trip, needed = body.parameters[0], {vector}
    steps = []
    for node in reversed(body.body()):
        if node in needed:
            if not (is_speculatable(node) or _is_row(node, trip, site)):
                return None
            needed.update(node.args)
            steps.append(node)
    return steps[::-1] if steps and needed.isdisjoint(body.parameters[1:]) else None


def _is_row(node: Apply, trip: Node, site: Apply) -> bool:
    """Whether this picks the trip's item of an array that has just one for each trip."""
    if node.op is not index or node.args[1:] != (trip,) or node.args[0].graph is trip.graph:
        return False
    with Builder(site):
        return are_equal(dim(node.args[0], axis=node.attrs["axes"][0]), site.args[0])
