"""Rules for tensors of pairs, such as complex numbers, which keep the parts out of memory."""

from __future__ import annotations

from anfora.analysis.aliases import accesses_of
from anfora.ir import Apply, Node, constant_of
from anfora.ops.arrays.creation import broadcast_like, is_zero
from anfora.ops.arrays.memory import accumulate, load, ref
from anfora.ops.arrays.views import expand_dims, index, slice_, transpose
from anfora.ops.elementwise.complex_numbers import interleave
from anfora.optimizer.patterns import X, Y, rule
from anfora.optimizer.scalarise import is_small

_LOOKBACK = 200


def _part_of(view: Node, pairs: Node) -> int | None:
    """Which of the two parts of `pairs` a view is, if it is one."""
    if not (isinstance(view, Apply) and view.op is index and view.args[0] is pairs):
        return None
    is_last = view.attrs["axes"] == (pairs.ndim - 1,)
    return {0: 0, 1: 1}.get(constant_of(view.args[1])) if is_last else None


@rule(*(view[interleave[X, Y], ...] for view in (transpose, slice_, index, expand_dims)))
def view_of_pairs(node: Apply, x: Node, y: Node) -> Node | None:
    """interleave(x, y).T  ->  interleave(x.T, y.T), and so for each view that keeps pairs whole."""
    attrs, last = dict(node.attrs), (node.ndim - 1 if node.op is expand_dims else x.ndim)
    if node.op is transpose:
        *order, moved = attrs["order"]
        attrs["order"], touches_pairs = tuple(order), moved != last
    else:
        touches_pairs = last in attrs.get("axes", [attrs.get("axis")])
    if touches_pairs or not any(_part_of(user, node) is not None for user in node.uses):
        return None
    return interleave(*(node.op(part, *node.args[1:], **attrs) for part in (x, y)))


@rule(load[ref[X]])
def sums_of_parts(node: Apply, x: Node) -> Node | None:
    """Zeros to which each part is added, as in a reverse pass, are those parts interleaved."""
    memory = node.args[0]
    if x.ndim < 2 or x.shape[-1] != 2 or is_small(x.type) or not is_zero(x):
        return None
    additions = [access for access in accesses_of(memory) if access is not node]
    if not all(a.op is accumulate and _part_of(a.args[0], memory) is not None for a in additions):
        return None
    earlier, statement = [], node
    for _ in range(_LOOKBACK):
        if (statement := statement.previous) is memory or statement is node.graph.output:
            break
        earlier += [statement] * (statement in additions)
    if not additions or len(earlier) < len(additions) or memory.graph is not node.graph:
        return None
    zeros = index(x, 0, axes=(x.ndim - 1,))
    parts = [zeros, zeros]
    for addition in reversed(earlier):
        part = _part_of(addition.args[0], memory) or 0
        parts[part] = broadcast_like(parts[part] + addition.args[1], zeros)
    return interleave(*parts)
