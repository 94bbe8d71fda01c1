"""The loop behind `vmap`, which stacks the leaves of its trips' results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.frontend.flow.branches import always_live
from anfora.frontend.flow.loops import LoopControl, repeat
from anfora.frontend.state.checks import require
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import Region, call, current
from anfora.frontend.state.values import Array, Value, describe, python_number
from anfora.frontend.transforms.trees import (
    as_leaf,
    dtype_kind,
    fixed_leaves,
    is_varying,
    map_fixed,
)
from anfora.ir import Node, integer
from anfora.ir.types import INT, Tensor, scalar
from anfora.library.core import derivative_intrinsics as library
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import ref, store
from anfora.ops.arrays.sizes import resolve_size, sizes_of
from anfora.ops.arrays.views import element_at, with_type
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import equal


def _numbers(result: Value) -> list[Node]:
    """The nodes of the numbers and arrays in one trip's result."""
    leaves = fixed_leaves(result)
    if varying := next(filter(is_varying, leaves), None):
        refuse(f"a mapped function cannot return {describe(varying)}", "Return arrays and numbers.")
    return [node_of(leaf) for leaf in leaves if dtype_kind(leaf)]


@intrinsic(library.stacked)
def _stacked(count: Value, function: Value) -> Value:
    site, model, nodes = current().site, None, list[Node]()

    def result_at(position: Value) -> Value:
        return map_fixed(lambda leaf, _: as_leaf(leaf), call(function, position), (site, "item"))

    # A trial run, then discarded, finds the result's outline and, if it can, its shapes.
    with Region("rehearsal") as rehearsal:
        model = result_at(python_number(rehearsal.graph.add_parameter(scalar(INT))))
        nodes = _numbers(model)
    shapes: list[Sequence[Any]] = [[resolve_size(x, n) for n in range(x.ndim)] for x in nodes]
    sizes = [size for shape in shapes for size in shape]
    needs_first = not all(isinstance(x, Node) and x.graph is not rehearsal.graph for x in sizes)
    rehearsal.graph.discard()
    if needs_first or rehearsal.is_dead:  # Only the first result can tell the shapes.
        require(node_of(count) > 0, ValueError, "vmap over no items cannot tell the result's shape")
        nodes = _numbers(model := result_at(0))
        shapes = list(map(sizes_of, nodes))
    stacks = [
        ref(empty([node_of(count), *shape], x.dtype))
        for x, shape in zip(nodes, shapes, strict=True)
    ]

    def put(position: Node, values: list[Node]) -> None:
        for stack, value in zip(stacks, values, strict=True):
            for size, own in zip(sizes_of(stack)[1:], sizes_of(value), strict=True):
                require(equal(size, own), ValueError, "the results of vmap differ in shape")
            row = element_at(stack, [position])
            store(row, with_type(cast(value, dtype=row.dtype), Tensor(row.dtype, row.shape)))

    def trip(i: Value) -> None:
        position = node_of(i) + int(needs_first)
        put(position, _numbers(result_at(python_number(position))))

    if needs_first:
        put(integer(0), nodes)
    repeat(
        python_number(node_of(count) - int(needs_first)),
        trip,
        LoopControl(lambda: False, always_live),
    )
    remaining = iter(stacks)
    return map_fixed(lambda x, _: Array(next(remaining)) if dtype_kind(x) else x, model, site)
