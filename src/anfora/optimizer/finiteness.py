"""Checks that name the line at which a value or a slope first stops being finite."""

from __future__ import annotations

import math
from collections.abc import Iterable

from anfora.ir import Apply, Builder, Failure, Node, Program
from anfora.ir.op import FREE
from anfora.ir.types import Tensor
from anfora.ops.arrays.reductions import all_true
from anfora.ops.control import check
from anfora.ops.elementwise.pinned import SCALINGS


def _is_real(node: Node) -> bool:
    return isinstance(node.type, Tensor) and node.dtype.kind == "f"


def _is_finite(node: Node) -> Node:
    return abs(node) < math.inf


def _insert_check(node: Apply, causes: Iterable[Node], what: str) -> None:
    """Raise after `node` if it is not finite although all the `causes` are."""
    with Builder.after(node):
        is_fine = _is_finite(node)
        for cause in filter(_is_real, causes):
            is_fine |= ~(
                _is_finite(cause) if node.op.is_elementwise else all_true(_is_finite(cause))
            )
        message = f"{what} is the first to be NaN or infinite"
        check(all_true(is_fine), error=Failure.saying(FloatingPointError, message))


def check_values(program: Program) -> int:
    """Raise where an op makes a NaN or an infinity of finite operands."""
    nodes = [n for n in program.nodes() if _is_real(n) and n.op.cost != FREE and not n.op.effects]
    for node in nodes:
        _insert_check(node, node.args, f"the result of this {node.op.name}")
    return len(nodes)


def check_slopes(program: Program) -> int:
    """Raise where a slope turns a finite derivative into one that is not."""
    nodes = [node for node in program.nodes() if node.op in SCALINGS]
    for node in nodes:
        _insert_check(node, node.args[:1], "the slope of this")
    return len(nodes)
