"""Notes the comparisons and roundings that a call makes of differentiated values."""

from __future__ import annotations

from collections.abc import Callable

from anfora.analysis.nesting import nested_nodes
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.trace import Region, call, current
from anfora.frontend.state.values import Array, Value, python_number
from anfora.frontend.transforms.solvers import statements_between
from anfora.ir import Apply, Builder, Constant, Node, active_builder, ops
from anfora.ir.types import BOOL, FLOAT, INT, DType, scalar
from anfora.library.core import solutions
from anfora.ops.arrays.creation import broadcast
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.views import element_at
from anfora.ops.control import check
from anfora.ops.differentiation.transforms import is_differentiated
from anfora.ops.elementwise.arithmetic import cast

_JUMPS: dict[str, Callable[[Apply], Node]] = {
    **dict.fromkeys(
        ("less", "less_equal", "sign", "floor", "ceil", "trunc", "rint", "floor_divide"),
        lambda node: node,
    ),
    "cast": lambda node: node,
    "remainder": lambda node: ops.floor_divide(*node.args),
    "fmod": lambda node: ops.trunc(ops.divide(*node.args)),
    "copysign": lambda node: node.args[1] < 0,
    "arctan2": lambda node: node.args[0] < 0,
}
"""For each op that may jump, what tells one of its smooth pieces from another."""
_KINKS: dict[str, Callable[[Apply], Node]] = {
    **dict.fromkeys(("maximum", "minimum"), lambda node: node.args[0] < node.args[1]),
    "absolute": lambda node: node.args[0] < 0,
}


def _is_switch(node: Apply) -> bool:
    name = node.op.name
    if not (name in _JUMPS or (name in _KINKS and current().derivatives > 1)):
        return False
    is_rounding = node.op is not cast or node.dtype.kind in "iu"
    return node.args[0].dtype.kind == "f" and is_rounding and not _only_guards(node)


def _only_guards(node: Apply) -> bool:
    """Whether this is a condition that decides nothing but errors."""
    is_logic = getattr(node.type, "dtype", None) == BOOL and not node.op.effects
    return node.op is check or (is_logic and bool(node.uses) and all(map(_only_guards, node.uses)))


@intrinsic(solutions.rehearsed)
def _rehearsed(function: Value) -> Value:
    graph = current().rehearsal
    return graph and call(function, python_number(graph.add_parameter(scalar(FLOAT))))


@intrinsic(solutions.has_switches)
def _has_switches(function: Value) -> bool:
    if current().is_in_line:  # This is only a sample, for an outer search.
        return False
    with (
        Region("rehearsal") as rehearsal,
        current().hiding(is_in_line=True, rehearsal=rehearsal.graph),
    ):
        _rehearsed(function)
    found = any(map(_is_switch, nested_nodes(rehearsal.graph)))
    rehearsal.graph.discard()
    return found


@intrinsic(solutions.with_switches)
def _with_switches(function: Value, x: Value) -> Value:
    before = (anchor := active_builder().anchor).previous
    with current().hiding(is_in_line=True):
        result = call(function, x)
    switches = list(filter(_is_switch, statements_between(before, anchor)))
    with Builder(before.next):
        hashes = ref(broadcast(0, shape=(len(switches),)))
        operands = ref(Constant(0.0))
    for n, node in enumerate(switches):
        with Builder.after(node):
            _note(element_at(hashes, [n]), node)
            for operand in node.args:
                accumulate(operands, _total(operand, FLOAT))
    return result, Array(hashes), python_number(load(operands))


def _total(node: Node, dtype: DType) -> Node:
    return sum_over(cast(node, dtype=dtype), tuple(range(node.ndim)))


def _note(cell: Node, switch: Apply) -> None:
    piece = _total((_JUMPS | _KINKS)[switch.op.name](switch), INT)
    new = ops.bitwise_or(load(cell) * 1_000_003 + 2 * piece, 1)
    store(cell, ops.where(is_differentiated(*switch.args), new, load(cell)))
