"""Rules for partial application, which only hand-written IR has."""

from __future__ import annotations

from anfora.ir import Apply, Node
from anfora.ops.anf_only.functions import partial
from anfora.ops.control import call
from anfora.optimizer.patterns import rule


@rule(call[partial[...], ...], partial[partial[...], ...])
def merge_partial(node: Apply) -> Node:
    """partial(f, x)(y)  ->  f(x, y)"""
    inner, *rest = node.args
    assert isinstance(inner, Apply)
    return node.op(*inner.args, *rest)
