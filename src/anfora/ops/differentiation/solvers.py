"""The marks by which a solver in the library steers its derivatives. See Note [Solutions]."""

from __future__ import annotations

import numpy as np

from anfora.ir import Apply, Node
from anfora.ops.arrays.reductions import all_true
from anfora.ops.control import check
from anfora.ops.derivative_rules import ZERO, Linear, Tangents
from anfora.ops.differentiation.transforms import mark
from anfora.ops.elementwise.logic import equal

probe = mark("probe", np.zeros_like, ZERO)
"""A sample of the operand's derivatives, as a constant. With no derivative around it, zeros.

It is the sum of those of each order that is being taken, along fixed directions.
"""


class _Conditional(Linear):
    def push(self, node: Apply, tangents: Tangents) -> list[Node]:
        check(all_true(node.args[1]), **node.attrs)
        return [x for x in tangents[:1] if x is not None]


def _checked_cotangent(d: Node, node: Apply, _: int) -> Node:
    check(all_true(node.args[1] | equal(d, 0)), **node.attrs)
    return d


slopes_if = mark("slopes_if", lambda x, ok, error: x, _Conditional(_checked_cotangent))
"""(x, ok) -> x. Unless `ok`, a derivative that passes through it raises the failure `error`."""
