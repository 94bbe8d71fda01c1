"""Notes where a run meets a kink, past which only first derivatives have a convention."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from anfora.autodiff.special_points.fixed_zeros import fixed_zeros
from anfora.autodiff.special_points.notes import total_of
from anfora.ir import Apply, Builder, Node, constant_of
from anfora.ir.types import Tensor
from anfora.ops.arrays.reductions import reduce_max, reduce_min, sum_over
from anfora.ops.arrays.views import expand_dims
from anfora.ops.differentiation.nudges import note
from anfora.ops.elementwise.arithmetic import absolute, copysign, floor
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, less, less_equal, not_equal, where
from anfora.ops.elementwise.transcendental import (
    arccos,
    arccosh,
    arcsin,
    arctan2,
    cbrt,
    hypot,
    power,
    sqrt,
)


def note_kinks(nodes: Sequence[Apply], active: Collection[Node], order: int) -> bool:
    """Add a `note` after each node whose kink the derivative may meet. Says if there was any."""
    unused, found = _unused(nodes, active), False
    for node in nodes:
        if node in active and node not in unused:
            with Builder.after(node):
                if kink := _kink_of(node, active):
                    kind, is_met = kink
                    if is_fixed := fixed_zeros(node):
                        is_met &= ~is_fixed
                    if order > 1:
                        note(total_of(is_met), node, kind=kind, depth=order)
                    else:
                        note(total_of(is_met), kind="conventions", depth=order)
                    found = True
    return found


def _unused(nodes: Sequence[Apply], active: Collection[Node]) -> set[Node]:
    """The values whose derivative goes nowhere, such as a root that is only squared."""
    unused: set[Node] = set()
    for node in reversed(nodes):
        if isinstance(node.type, Tensor) and all(
            user in unused or (isinstance(user.type, Tensor) and user not in active)
            for user in node.uses
        ):
            unused.add(node)
    return unused


def _kink_of(node: Apply, active: Collection[Node]) -> tuple[str, Node] | None:
    """If the op has a kink: the field of `Notes` that counts it, and which elements lie on it."""
    op, args = node.op, node.args
    if op is absolute or (op is copysign and args[0] in active):
        return "corners", equal(args[0], 0)
    if op in (maximum, minimum) or _chooses_by_order(node):
        return "corners", equal(*args[-2:]) & (abs(node) < float("inf"))
    if op in (reduce_max, reduce_min):
        axes = node.attrs["axes"]
        is_extreme = equal(args[0], expand_dims(node, axes=axes))
        return "corners", sum_over(where(is_extreme, 1.0, 0.0), axes) > 1
    if op in (sqrt, cbrt, hypot, arccosh):
        return "cones", equal(node, 0)
    if op in (arcsin, arccos):
        return "cones", equal(abs(args[0]), 1)
    if op is arctan2:
        return "cones", equal(args[0], 0) & equal(args[1], 0)
    if op is power and args[0] in active and not _is_whole(constant_of(args[1])):
        return "cones", equal(args[0], 0) & not_equal(args[1], floor(args[1]))
    return None


def _is_whole(exponent: float | None) -> bool:
    return exponent is not None and exponent.is_integer()


def _chooses_by_order(node: Apply) -> bool:
    """Whether this is a `where` between two values by comparing them, as the builtin `max` is."""
    test = node.args[0] if node.op is where else None
    is_ordering = isinstance(test, Apply) and test.op in (less, less_equal)
    return is_ordering and set(test.args) == set(node.args[1:])  # type: ignore[union-attr]
