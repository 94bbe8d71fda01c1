"""Finds elements that are zero whatever the inputs, as on the diagonal of pairwise distances."""

from __future__ import annotations

import functools
from collections.abc import Callable

from anfora.analysis.aliases import apply_views
from anfora.autodiff.special_points.notes import flat_positions
from anfora.ir import Apply, Constant, Node
from anfora.ops.arrays.creation import broadcast, broadcast_like, is_zero
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.reductions import reduce_min, reduce_sum
from anfora.ops.elementwise.arithmetic import (
    absolute,
    add,
    cast,
    divide,
    multiply,
    negative,
    subtract,
)
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import hypot, sqrt

_MOST_STEPS = 10


def selects(node: Apply) -> bool:
    """Whether each element is one of the first operand's."""
    return node.op.is_view or node.op in (gather, broadcast)


def fixed_zeros(node: Node, steps: int = _MOST_STEPS) -> Node | None:
    """Build a mask of elements that are always zero, or give None if none is known."""
    mask: Node | None = None
    if is_zero(node):
        mask = Constant(True)
    elif steps and isinstance(node, Apply):
        mask = _from_operands(node, functools.cache(lambda x: fixed_zeros(x, steps - 1)))
    return mask and broadcast_like(mask, node)


def _from_operands(node: Apply, zeros_of: Callable[[Node], Node | None]) -> Node | None:
    op, args = node.op, node.args
    if op is subtract:
        return _same_elements(*args)
    if op in (add, hypot, where):
        return (first := zeros_of(args[-2])) and (second := zeros_of(args[-1])) and first & second
    if op is multiply:
        return zeros_of(args[0]) or zeros_of(args[1])
    if op in (absolute, negative, sqrt, divide, cast):
        return zeros_of(args[0])
    if (op is reduce_sum or selects(node)) and (mask := zeros_of(args[0])):
        return (reduce_min if op is reduce_sum else op)(mask, *args[1:], **node.attrs)
    return None


def _same_elements(left: Node, right: Node) -> Node | None:
    """Where both are the same element of one array."""
    (source, to_left), (other, to_right) = _selection(left), _selection(right)
    if source is not other:
        return None
    places = flat_positions(source)
    return equal(apply_views(to_left, places), apply_views(to_right, places))


def _selection(node: Node) -> tuple[Node, list[Apply]]:
    """The array that the elements are taken from, and the steps that take them."""
    chain = []
    while isinstance(node, Apply) and selects(node):
        chain.append(node)
        node = node.args[0]
    return node, chain[::-1]
