"""Facts about counted loops and the integers that step with them."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Constant, Graph, Node, Program, constant_of
from anfora.ir.types import INT, scalar
from anfora.ops.arrays.views import assume_size, index, recast
from anfora.ops.control import loop
from anfora.ops.elementwise.arithmetic import add, multiply, subtract
from anfora.ops.elementwise.logic import where

USUAL_TRIPS = 16
_SHORT_LOOP, _MOST_TERMS = 12, 32


def plain_loops(program: Program) -> list[tuple[Apply, Graph]]:
    """The loops that may be long, and have no early exit and no promise such as `parallel`.

    Each comes with its body, the outermost first.
    """
    return [
        (node, body)
        for node in program.nodes()
        if node.op is loop and node.attrs.keys() <= {"is_reversed"}
        for body in regions_of(node)
        if constant_of(body.results[0]) is False
        and (constant_of(node.args[0]) or _SHORT_LOOP) >= _SHORT_LOOP
    ]


def stepping_values(body: Graph) -> dict[Node, None]:
    """The induction variables of a loop's body, in order: integers that change by a fixed step.

    This assumes that nothing overflows.
    """
    found: dict[Node, None] = {body.parameters[0]: None}
    for node in body.body():
        if node.op in (add, subtract, multiply) and node.type == scalar(INT):
            own = [arg for arg in node.args if arg.graph is body]
            if all(arg in found for arg in own) and (node.op is not multiply or len(own) < 2):
                found[node] = None
    return found


def walks_an_array(body: Graph) -> bool:
    """Whether each trip reaches a new part of some array, whose length thus bounds the trips."""
    stepping, trip = stepping_values(body), body.parameters[0]
    positions = (x for node in body.body() if node.op is index for x in node.args[1:])
    # A `where` counts a negative position from the end.
    given = (x.args[-1] if isinstance(x, Apply) and x.op is where else x for x in positions)
    return any(x in stepping and multiples(x)[trip] for x in given)


class Access(NamedTuple):
    """An element of an array, whose index on each axis is affine in the trips of some loops."""

    array: Node
    steps: tuple[tuple[int, ...], ...]
    """`steps[axis][loop]` is how far the index moves with each trip of that loop."""
    starts: tuple[Counter[Node | None], ...]
    """Each axis's index at trip 0, as multiples of loop invariants and a constant under None."""

    def offsets_from(self, other: Access) -> list[int] | None:
        """How far this element lies from another in the same trip, by axis, if that is constant."""
        if self[:2] != other[:2]:
            return None
        pairs = list(zip(self.starts, other.starts, strict=True))
        is_constant = all(x[key] == y[key] for x, y in pairs for key in {*x, *y} - {None})
        return [x[None] - y[None] for x, y in pairs] if is_constant else None


def access_of(reference: Node, bodies: Sequence[Graph]) -> Access | None:
    """The `Access` of a reference to one element, if any. `bodies` go from the outermost in."""
    array, positions = reference, list[Node]()
    while isinstance(array, Apply) and array.op in (index, recast, assume_size):
        if array.op is index and array.attrs["axes"][-1] >= len(array.args) - 1:
            return None
        positions[:0] = array.args[1:] if array.op is index else ()
        array = array.args[0]
    starts = [multiples(position) for position in positions]
    steps = tuple(tuple(x.pop(body.parameters[0], 0) for body in bodies) for x in starts)
    fixed = (x.graph for x in (array, *itertools.chain(*starts)) if x is not None)
    if reference.shape or any(graph and graph.is_within(bodies[0]) for graph in fixed):
        return None
    return Access(array, steps, tuple(starts))


def multiples(position: Node) -> Counter[Node | None]:
    """An integer as a sum of multiples of nodes, with its constant term under None."""
    found: Counter[Node | None] = Counter()
    terms = [(position, 1)]
    for node, factor in terms:
        op = node.op if isinstance(node, Apply) and len(terms) < _MOST_TERMS else None
        if isinstance(node, Apply) and op in (add, subtract):
            terms += [(node.args[0], factor), (node.args[1], factor if op is add else -factor)]
        elif isinstance(node, Apply) and op is multiply and Constant in map(type, node.args):
            term, times = sorted(node.args, key=lambda arg: isinstance(arg, Constant))
            terms.append((term, factor * constant_of(times)))
        elif (known := constant_of(node)) is not None:
            found[None] += factor * known
        else:
            found[node] += factor
    return found


def usual_work(statements: Iterable[Apply]) -> int:
    """A guess at the work of some statements, in op costs, from the counts and sizes in sight."""
    total = 0
    for node in statements:
        elements = max(map(usual_size, (node, *node.args[:1])))
        total += node.op.cost * (1 if node.op.is_view or node.op.cost == 0 else elements)
        if regions := regions_of(node):
            trips = usual_trips(node) if node.op is loop else 1
            total += trips * max(usual_work(region.body()) for region in regions)
    return total


def usual_size(node: Node) -> int:
    """An array's number of elements, with a guess for each size that is not known."""
    return math.prod(size or USUAL_TRIPS for size in getattr(node.type, "shape", ()))


def usual_trips(site: Apply) -> int:
    """A loop's count, or a guess if that is not known or the loop may exit early."""
    (body,), count = regions_of(site), constant_of(site.args[0])
    if count is None:
        return USUAL_TRIPS
    return max(count if constant_of(body.results[0]) is False else min(count, USUAL_TRIPS), 0)
