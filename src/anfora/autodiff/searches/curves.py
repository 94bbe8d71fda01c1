"""Evaluates expressions as functions of a search's point, with all their other inputs made up."""

from __future__ import annotations

import random
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node
from anfora.ir.types import Tensor
from anfora.ops.arrays.creation import broadcast
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.elementwise.arithmetic import cast

_MOST_NODES = 200


class Expression:
    """The arithmetic that gives a node. One number stands for a whole array, and for its sum."""

    def __init__(self, root: Node, ends: Container[object] = ()) -> None:
        self.root, self._ends = root, ends
        self.nodes = [root]
        for node in self.nodes:
            if len(self.nodes) > _MOST_NODES:
                break
            self.nodes += (x for x in dict.fromkeys(self._operands(node)) if x not in self.nodes)
        self.is_whole = len(self.nodes) <= _MOST_NODES
        self.inputs = [x for x in self.nodes if not (self._operands(x) or type(x) is Constant)]

    @property
    def has_sums(self) -> bool:
        return any(isinstance(x, Apply) and x.op is reduce_sum for x in self.nodes)

    def _operands(self, node: Node) -> tuple[Node, ...]:
        if not isinstance(node, Apply) or (node in self._ends and node is not self.root):
            return ()
        if node.op in (broadcast, reduce_sum):
            return node.args[:1]
        return node.args if node.op.is_elementwise and isinstance(node.type, Tensor) else ()

    def at(self, given: Mapping[Node, Any], others: MadeUp) -> Any:
        """The value, in float64 wherever `given` matters."""
        known = dict(given)

        def value(node: Any) -> Any:
            if isinstance(node, Constant):
                return node.value
            if node not in known:
                operands = [value(x) for x in self._operands(node)]
                known[node] = _result(node, operands) if operands else others[node]
            return known[node]

        with np.errstate(all="ignore"):
            return value(self.root)


def _result(node: Apply, operands: list[Any]) -> Any:
    is_resized = node.op is cast and node.dtype.kind == node.args[0].dtype.kind
    if is_resized or node.op in (broadcast, reduce_sum):
        return operands[0]
    return node.op.reference(*operands, **node.attrs)


class MadeUp(dict[Node, Any]):
    """A positive number for any node, below `most` for a float."""

    def __init__(self, most: float) -> None:
        self._most, self._chance = most, random.Random(most)

    def __missing__(self, node: Node) -> Any:
        is_float = node.dtype.kind == "f"
        number = self._most * self._chance.uniform(0.3, 1)
        return self.setdefault(node, np.float64(number) if is_float else node.dtype.type(3))
