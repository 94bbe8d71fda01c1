"""Adds typed nodes to a graph, folding constants and reusing equal nodes on the way."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import Token
from functools import lru_cache
from typing import Any, Self

import numpy as np

from anfora.errors import Position
from anfora.ir.nodes import Apply, Constant, Graph, Node
from anfora.ir.op import ACTIVE_BUILDER, Op
from anfora.ir.types import BOOL, Function, InvalidIRError, is_scalar

MISUSES = (TypeError, AttributeError, LookupError, ValueError, ArithmeticError)
"""What a type rule may raise on operands or attributes that it never expected."""


class Builder:
    """An insertion point before `anchor`. Inside `with builder:`, calling an op inserts there."""

    def __init__(
        self, anchor: Apply, position: Position | None = None, outer: Builder | None = None
    ) -> None:
        self.anchor = anchor
        self.position: Position | None = position or anchor.position
        """The source position that new nodes get."""
        self.built: list[Apply] = []
        """The nodes that this builder has inserted, in order."""
        self._outer = outer
        self.known: dict[int, tuple[object, Node]] = {}
        """The pure nodes that it has given, each after its key, by that key's hash."""
        self._tokens: list[Token[Any]] = []

    @classmethod
    def at_end(cls, graph: Graph, position: Position | None = None) -> Self:
        return cls(graph.output, position)

    @classmethod
    def at_start(cls, graph: Graph, position: Position | None = None) -> Self:
        return cls(graph.output.next, position)

    @classmethod
    def after(cls, node: Node) -> Self:
        """A builder just after a statement, or at the start of a parameter's graph."""
        if isinstance(node, Apply):
            return cls(node.next, node.position)
        assert node.graph is not None
        return cls.at_start(node.graph)

    @property
    def graph(self) -> Graph:
        return self.anchor.graph

    def nested(self, name: str) -> Builder:
        """A builder for a new graph that may capture whatever has been built so far."""
        graph = Graph(name, self.graph)
        graph.output.position = self.position
        return Builder(graph.output, outer=self)

    def __enter__(self) -> Self:
        self._tokens.append(ACTIVE_BUILDER.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        ACTIVE_BUILDER.reset(self._tokens.pop())

    def apply(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Node:
        """The node for this application: a folded one, an equal earlier one, or else a new one."""
        args = _as_nodes(op, operands)
        if op.effects:
            return _folded(op, args, attrs) or self.insert(op, args, attrs)
        key = (op, args, *attrs.items())
        code = hash(key)  # A tuple would work it out again for each of the enclosing builders.
        builder: Builder | None = self
        while builder is not None:
            if (known := builder.known.get(code)) is not None and known[0] == key:
                return known[1]
            builder = builder._outer
        node = simplest(op, args, attrs) or self.insert(op, args, attrs)
        if Function not in [type(arg.type) for arg in args]:
            self.known.setdefault(code, (key, node))
        return node

    def insert(self, op: Op, args: Sequence[Node], attrs: dict[str, Any]) -> Apply:
        """Add exactly this application, without folding it or reusing an equal one."""
        try:
            type_ = op.infer(*[arg.type for arg in args], **attrs)
        except (InvalidIRError, *MISUSES) as fault:
            given = ", ".join([*(str(arg.type) for arg in args), *(f"{key}=..." for key in attrs)])
            is_explained = isinstance(fault, InvalidIRError)
            cause = fault if is_explained else "these are not the operands and attributes it takes"
            raise InvalidIRError(f"{op.name}({given}): {cause}") from None
        node = Apply(op, args, attrs, type_, self.position)
        node.move_before(self.anchor)
        self.built.append(node)
        return node


def active_builder() -> Builder:
    """The builder of the innermost `with` block."""
    return ACTIVE_BUILDER.get()  # type: ignore[return-value]


def _is_computable(op: Op, args: Sequence[Node]) -> bool:
    for arg in args:
        if type(arg) is not Constant:
            return False
    return bool(args) and not op.effects


def may_fold(op: Op, args: Sequence[Node]) -> bool:
    """Whether `simplest` could give anything. It spares most nodes the cost of a builder."""
    return op.fold is not None or _is_computable(op, args)


def simplest(op: Op, args: Sequence[Node], attrs: dict[str, Any]) -> Node | None:
    """What an application folds to, if anything."""
    if _is_computable(op, args):
        type_: Any = op.infer(*[arg.type for arg in args], **attrs)
        if is_scalar(type_):
            values = [arg.value for arg in args if isinstance(arg, Constant)]
            with np.errstate(all="ignore"):
                return Constant(op.reference(*values, **attrs), type_.dtype)
    return _folded(op, args, attrs)


def _folded(op: Op, args: Sequence[Node], attrs: dict[str, Any]) -> Node | None:
    return op.fold(*args, **attrs) if op.fold else None


def _as_nodes(op: Op, operands: Sequence[Any]) -> tuple[Node, ...]:
    for operand in operands:
        if not isinstance(operand, Node):
            return _with_literals(op, operands)
    return tuple(operands)


def _with_literals(op: Op, operands: Sequence[Any]) -> tuple[Node, ...]:
    """Python numbers become constants; beside an elementwise operand they take its dtype."""
    dtype = None
    if op.is_elementwise:
        dtypes = (x.dtype for x in operands if isinstance(x, Node) and x.dtype != BOOL)
        dtype = next(dtypes, None)
    return tuple(x if isinstance(x, Node) else _literal(x, dtype) for x in operands)


def _literal(value: Any, dtype: Any) -> Constant:
    if isinstance(value, (bool, np.generic)):
        return Constant(value)
    return integer(value) if dtype is None and isinstance(value, int) else Constant(value, dtype)


@lru_cache(maxsize=1024)
def integer(value: int) -> Constant:
    """An i64 constant."""
    return Constant(np.int64(value))


def constant_of(node: Node) -> Any:
    """The node's value as a Python number, or None if it is not a constant."""
    return node.value.item() if isinstance(node, Constant) else None
