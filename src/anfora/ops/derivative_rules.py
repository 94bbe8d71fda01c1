"""The ways to declare an op's derivative. Each declaration serves both modes.

`push` is forward mode: it gives terms whose sum, broadcast, is the result's tangent.
Reverse mode, in `autodiff/`, reads the same declaration: it applies the slopes, or the transpose,
or transposes the linear ops that a `Tangent` rule builds.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from anfora.ir import OPS, Apply, Node

Tangents: TypeAlias = Sequence[Node | None]
"""One per operand; None is a zero."""


class NoRule(enum.Enum):
    """The declarations that hold no rule. Each value says what the member means of an op."""

    ZERO = "constant between jumps, or never floating point"
    STRUCTURAL = "moves values about, so autodiff has a module for it"
    EXPANDED = "differentiated through its expansion"
    LATE = "appears only after the last derivative is taken"
    UNKNOWN = "asking for it is a CompileError"


ZERO, STRUCTURAL, EXPANDED, LATE, UNKNOWN = NoRule


class Slopes:
    """The derivative of an elementwise op, as its slope in each operand.

    Each slope is a function of (*operands, result), or None for zero.

    - `term(n, tangent, *operands)`, if given, builds what operand `n` adds to the result's tangent.
    - `joint(d, *operands)`, if given, builds the cotangents of all the operands at once.
    - `flat` lists the operands in which a slope is zero only where the result does not depend on
      them at all.
    - `is_steep` says that a slope grows without bound as its operand does.

    The last two serve Note [Pinned values], in `ops/elementwise/pinned.py`.
    """

    def __init__(
        self,
        *slopes: Callable[..., Node | float] | None,
        joint: Callable[..., Sequence[Node]] | None = None,
        term: Callable[..., Node] | None = None,
        flat: Collection[int] = (),
        is_steep: bool = False,
    ) -> None:
        self.slopes, self.joint, self.term = slopes, joint, term
        self.flat, self.is_steep = flat, is_steep

    def apply(self, node: Apply, operand: int, d: Node) -> Node | None:
        """`d` times the slope in this operand, or None if there is no slope."""
        if (slope := self.slopes[operand]) is None:
            return None
        return OPS["scale"](d, slope(*node.args, node))

    def cotangent(self, node: Apply, operand: int, d: Node, moving: Collection[int]) -> Node | None:
        """One operand's cotangent, from the result's, `d`. The `moving` operands are active."""
        if operand in self.flat and (slope := self.slopes[operand]):
            return OPS["scale_each"](d, slope(*node.args, node))
        return self.apply(node, operand, d)

    def push(self, node: Apply, tangents: Tangents) -> list[Node]:
        """The terms of the result's tangent."""
        if self.term:
            return [self.term(n, t, *node.args) for n, t in enumerate(tangents) if t is not None]
        if self.is_steep:
            pairs = zip(tangents, node.args, strict=True)
            tangents = [t and OPS["scale_pinned"](t, 1, x, x, forward=True) for t, x in pairs]
        terms = (t and self._pushed(node, n, t, tangents) for n, t in enumerate(tangents))
        return [term for term in terms if term is not None]

    def _pushed(self, node: Apply, operand: int, t: Node, tangents: Tangents) -> Node | None:
        return self.apply(node, operand, t)


class Pinning(Slopes):
    """An op of two operands, where a zero or infinite one can pin the result.

    The result then does not depend on the other operand, if that one is listed in `flat`.
    """

    def _pushed(self, node: Apply, operand: int, t: Node, tangents: Tangents) -> Node | None:
        if operand not in self.flat or (slope := self.slopes[operand]) is None:
            return self.apply(node, operand, t)
        # A constant pins the result even if this operand is zero too.
        own, other = node.args[operand] if all(tangents) else 1, node.args[1 - operand]
        return OPS["scale_pinned"](t, slope(*node.args, node), own, other, forward=True)


class Product(Pinning):
    """Multiplication. Two zeros that are both active do not pin each other."""

    def __init__(self) -> None:
        super().__init__(lambda x, y, z: y, lambda x, y, z: x, flat=(0, 1))

    def cotangent(self, node: Apply, operand: int, d: Node, moving: Collection[int]) -> Node | None:
        if len(moving) == 1:
            return super().cotangent(node, operand, d, moving)
        own, other = node.args[operand], node.args[1 - operand]
        return OPS["scale_pinned"](d, other, own, other, forward=False)


@dataclass(frozen=True)
class Linear:
    """The derivative of an op that is linear in its floating-point operands.

    It is linear in all of them at once, as a sum is, or `in_each` by itself, as a product is.

    `transpose(d, node, n)` is the cotangent of operand `n`, up to broadcasting. An op that reads
    only part of its operand has `add_into(shadow, d, node)` instead, which costs only that part.
    """

    transpose: Callable[[Node, Apply, int], Node] | None = None
    add_into: Callable[[Node, Node, Apply], object] | None = None
    in_each: bool = False

    def push(self, node: Apply, tangents: Tangents) -> list[Node]:
        """Unless `in_each`, every floating-point operand needs a tangent, even a zero."""

        def applied(changed: dict[int, Node]) -> Node:
            return node.op(*(changed.get(n, arg) for n, arg in enumerate(node.args)), **node.attrs)

        given = {n: t for n, t in enumerate(tangents) if t is not None}
        if self.in_each:
            return [applied({n: t}) for n, t in given.items()]
        return [applied(given)]


@dataclass(frozen=True)
class Tangent:
    """`rule(node, *tangents)` builds the result's tangent from ops linear in the tangents.

    For an op with several results it gives a Python tuple, with None for a result that is constant.
    An op that is linear in some operand, and so may appear in such a rule, has a `transpose`.
    """

    rule: Callable[..., Node | tuple[Node | None, ...] | None]
    transpose: Callable[[Node, Apply, int], Node] | None = None

    def push(self, node: Apply, tangents: Tangents) -> list[Any]:
        tangent = self.rule(node, *tangents)
        return [] if tangent is None else [tangent]
