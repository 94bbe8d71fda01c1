"""Functions as values, and `depend`. Passes erase all of these before autodiff."""

from __future__ import annotations

import functools
from typing import Any

from anfora.ir import OPS, Apply, Node, Op
from anfora.ir.nodes import RETURN
from anfora.ir.op import FREE
from anfora.ir.types import Function, Tuple, Type, expect
from anfora.ops.derivative_rules import STRUCTURAL


def _infer_partial(function: Any, *bound: Type) -> Type:
    expect(isinstance(function, Function), "needs a function")
    expect(function.parameters[: len(bound)] == bound, "the arguments do not fit {}", function)
    return Function(function.parameters[len(bound) :], function.results)


partial = Op(
    "partial",
    _infer_partial,
    functools.partial,
    derivative=STRUCTURAL,
    cost=FREE,
    fold=lambda function, *bound: None if bound else function,
    lowered_by="erase_functions",
)
"""A function with its first arguments given."""


def _infer_primitive(*, op: str, takes: Any, **attrs: Any) -> Type:
    is_op = op in OPS and op != RETURN.name
    expect(is_op and isinstance(takes, Tuple), "needs an op's name and a tuple type")
    return Function(takes.items, (OPS[op].infer(*takes.items, **attrs),))


def _primitive_reference(*, op: str, takes: Tuple, **attrs: Any) -> Any:
    return lambda *operands: (OPS[op].reference(*operands, **attrs),)


primitive = Op(
    "primitive",
    _infer_primitive,
    _primitive_reference,
    derivative=STRUCTURAL,
    cost=FREE,
    lowered_by="closure_conversion",
)
"""An op as a function of one result. Further attributes go to the op."""

depend = Op(
    "depend",
    lambda value, anchor: value,
    lambda value, anchor: value,
    derivative=STRUCTURAL,
    cost=FREE,
    lowered_by="erase_depend",
)
"""The value, which keeps the anchor alive for as long as it is used."""


def without_depend(node: Node) -> Node:
    while isinstance(node, Apply) and node.op is depend:
        node = node.args[0]
    return node
