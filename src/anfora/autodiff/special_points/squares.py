"""The square of a root or an absolute value is differentiated without that root."""

from __future__ import annotations

import math
from collections.abc import Collection

from anfora.autodiff.special_points.fixed_zeros import selects
from anfora.ir import Apply, Builder, Graph, Node, Program
from anfora.ops.arrays.creation import broadcast_like, stack
from anfora.ops.arrays.views import with_type
from anfora.ops.differentiation.transforms import attach, stop_gradient
from anfora.ops.elementwise.arithmetic import absolute, cast, divide, multiply, negative
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import hypot, sqrt
from anfora.optimizer.patterns import X, matches

_MOST_STEPS = 6
"""How many ops may lie between a root and its square."""


def smooth_squares(function: Graph, active: Collection[Node]) -> bool:
    """Differentiate each square of a root as if it had no root. Says if there was any.

    The value stays as it was: `sqrt(s) * sqrt(s)` is computed so, but differentiated as `s`.
    """
    found = False
    for node in list(Program(function).nodes()):
        if node.op is multiply and node in active and (parts := _as_square(node, active)):
            root, factor = parts
            with Builder(node):
                smooth = _square(root, active)
                smooth = broadcast_like(smooth if factor is None else smooth * factor, node)
                value = multiply(*map(stop_gradient, node.args))
                node.replace_with(attach(value, with_type(smooth, node.type), False))
            found = True
    return found


def _as_square(node: Apply, active: Collection[Node]) -> tuple[Node, Node | None] | None:
    """`r` and `w`, if this is `r * r` or `w * r * r` in any order."""
    for root, other in (node.args, node.args[::-1]):
        if _has_root(root, active):
            if other is root:
                return root, None
            if isinstance(other, Apply) and other.op is multiply and root in other.args:
                return root, other.args[other.args[0] is root]
    return None


def _has_root(node: Node, active: Collection[Node], steps: int = _MOST_STEPS) -> bool:
    """Whether a node is an active root or absolute value, perhaps scaled or rearranged."""
    if not (steps and isinstance(node, Apply) and node in active):
        return False
    if node.op in (multiply, stack):
        return any(_has_root(x, active, steps - 1) for x in node.args)
    if node.op in (divide, negative, cast) or selects(node):
        return _has_root(node.args[0], active, steps - 1)
    return node.op in (sqrt, absolute, hypot)


def _square(node: Node, active: Collection[Node], steps: int = _MOST_STEPS) -> Node:
    """A formula for `node * node` in which the roots are cancelled."""
    if not (isinstance(node, Apply) and _has_root(node, active, steps)):
        return node * node
    first, *rest = node.args
    if node.op is sqrt:  # Where there is no root, there is no slope.
        return _without_zero_test(first) * where(
            equal(node, node), 1, stop_gradient(node) * math.nan
        )
    if node.op in (hypot, multiply, stack):
        squares = [_square(x, active, steps - 1) for x in node.args]
        return squares[0] + squares[1] if node.op is hypot else node.op(*squares, **node.attrs)
    square = _square(first, active, steps - 1)
    if node.op is divide:
        return square / rest[0] / rest[0]
    return square if node.op in (absolute, negative) else node.op(square, *rest, **node.attrs)


def _without_zero_test(x: Node) -> Node:
    """A norm takes the root of `where(s == 0, 0, s)`, which is `s` with no slope at zero."""
    found = matches(where[equal[X, 0], 0, X], x, {})
    return found[0]["x"] if found else x
