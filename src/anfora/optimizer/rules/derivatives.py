"""Rules for sums, and for what else autodiff leaves behind."""

from __future__ import annotations

import math

from anfora.ir import Apply, Node, constant_of
from anfora.ops.arrays.creation import broadcast_like, is_zero, uniform_value, zeros_like
from anfora.ops.containers import tuple_getitem
from anfora.ops.elementwise.arithmetic import accumulate_n, add, scale, scale_each
from anfora.ops.elementwise.extrema import minmax_grad as minmax_grad_op
from anfora.ops.elementwise.pinned import SCALINGS
from anfora.optimizer.patterns import X, Y, rule

_MOST_ADDITIONS_SEARCHED = 16


@rule(accumulate_n[...], add[X, Y])
def accumulate_n_eliminate(
    node: Apply, x: Node | None = None, y: Node | None = None
) -> Node | None:
    """Zeros leave a sum, and nested sums merge. A user's own sum keeps its order and its signs."""
    if x is not None and y is not None:
        return broadcast_like(x, node) if _is_neutral(y, x) else None
    terms = [term for arg in node.args for term in _terms(arg)]
    kept = [term for term in terms if not is_zero(term)]
    if len(kept) > 1 and kept == list(node.args):
        return None
    if not kept:
        return zeros_like(node)
    return broadcast_like(accumulate_n(*kept) if len(kept) > 1 else kept[0], node)


def _terms(node: Node) -> tuple[Node, ...]:
    """The terms of a sum that can merge into its only user, or else the node itself."""
    is_merged = isinstance(node, Apply) and node.op is accumulate_n and len(node.uses) == 1
    return node.args if isinstance(node, Apply) and is_merged else (node,)


def _is_neutral(zero: Node, other: Node) -> bool:
    """Whether adding `zero` changes nothing. It would turn -0.0 into 0.0, unless it is -0.0."""
    if not is_zero(zero):
        return False
    if zero.dtype.kind != "f" or _is_signed(zero):
        return True
    # A sum is -0.0 only if all of its terms are.
    terms = [other]
    for term in terms:
        if is_zero(term) and not _is_signed(term):
            return True
        if isinstance(term, Apply) and term.op is add and len(terms) < _MOST_ADDITIONS_SEARCHED:
            terms += term.args
    return False


def _is_signed(zero: Node) -> bool:
    """Whether a zero is -0.0."""
    return math.copysign(1, uniform_value(zero)) < 0


@rule(minmax_grad_op[...])
def minmax_grad(node: Apply) -> Node | None:
    """The derivative of a maximum or minimum leaves out the side that nothing reads."""
    if any(user.op is not tuple_getitem for user in node.uses):
        return None
    read = {user.attrs["index"] for user in node.uses}
    flags = {flag: node.attrs[flag] and n in read for n, flag in enumerate(("grad_x", "grad_y"))}
    attrs = {**node.attrs, **flags}
    return None if attrs == node.attrs else minmax_grad_op(*node.args, **attrs)


@rule(*(op[X, Y, ...] for op in SCALINGS))
def scale_by_constant(node: Apply, x: Node, y: Node) -> Node | None:
    """A bare product will do if a constant factor leaves no zero times infinity to mask."""
    d, slope = constant_of(x), constant_of(y)
    if d == 0 or (slope == 0 and node.op is scale_each):
        return zeros_like(node)
    if node.op is scale:
        is_plain = d is not None or _is_finite(slope)
    else:
        is_plain = not node.attrs.get("forward") and (
            _is_finite(d) or (slope and _is_finite(slope))
        )
    return broadcast_like(x * y, node) if is_plain else None


def _is_finite(constant: float | None) -> bool:
    return constant is not None and math.isfinite(constant)
