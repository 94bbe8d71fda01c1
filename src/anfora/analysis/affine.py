"""Integers as sums of multiples of unknowns, to show that two sizes are always equal.

Sizes are far from overflowing, so this treats their arithmetic as exact.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from anfora.analysis.ranges import EVERYTHING, interval
from anfora.ir import Apply, Constant, Node
from anfora.ops.arrays.sizes import dim
from anfora.ops.elementwise.arithmetic import add, multiply, subtract
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import less, where

_Sum = dict[Hashable, int]
"""Coefficients by unknown. The constant term is the coefficient of `_ONE`."""
_ONE, _DEPTH = 1, 12


def are_equal(first: Node, second: Node) -> bool:
    """Whether two integers are provably equal."""
    algebra = _Algebra()
    return first == second or algebra.expand(first) == algebra.expand(second)


def lower_bound(node: Node) -> int:
    """A number that an integer is provably at least."""
    algebra = _Algebra()
    return algebra.least(algebra.expand(node))


def _combined(first: _Sum, second: _Sum, factor: int) -> _Sum:
    """`first + factor * second`."""
    total = Counter(first)
    total.update({unknown: factor * count for unknown, count in second.items()})
    return {unknown: count for unknown, count in total.items() if count}


class _Algebra:
    """Expands nodes into sums. What is not affine becomes an unknown, with known bounds."""

    def __init__(self) -> None:
        self._bounds: dict[Hashable, tuple[int, int]] = {_ONE: (1, 1)}
        self._known: dict[Node, _Sum] = {}

    def least(self, terms: _Sum) -> int:
        return sum(count * self._bounds[unknown][count < 0] for unknown, count in terms.items())

    def _is_at_least(self, first: _Sum, second: _Sum, margin: int = 0) -> bool:
        return self.least(_combined(first, second, -1)) >= margin

    def expand(self, node: Node, depth: int = _DEPTH) -> _Sum:
        if isinstance(node, Constant):
            return _combined({}, {_ONE: 1}, int(node.value))
        if node not in self._known:
            found = self._of_op(node, depth - 1) if isinstance(node, Apply) and depth else None
            self._known[node] = self._unknown(node, node) if found is None else found
        return self._known[node]

    def _unknown(self, name: Hashable, node: Node) -> _Sum:
        self._bounds[name] = interval(node) if node.dtype.kind == "i" else EVERYTHING
        return {name: 1}

    def _of_op(self, node: Apply, depth: int) -> _Sum | None:
        if node.op is dim:
            return self._unknown((node.args[0], node.attrs["axis"]), node)
        if node.op not in (add, subtract, multiply, maximum, minimum, where):
            return None
        x, y = (self.expand(arg, depth) for arg in node.args[-2:])
        if node.op in (add, subtract):
            return _combined(x, y, 1 if node.op is add else -1)
        if node.op is where:
            return self._selected(node.args[0], x, y, depth)
        for first, second in ((x, y), (y, x)):
            if node.op is multiply and first.keys() <= {_ONE}:
                return _combined({}, second, first.get(_ONE, 0))
            if node.op is not multiply and self._is_at_least(first, second):
                return first if node.op is maximum else second
        return self._unknown((node.op, frozenset(frozenset(z.items()) for z in (x, y))), node)

    def _selected(self, condition: Node, x: _Sum, y: _Sum, depth: int) -> _Sum | None:
        """The side that `where(condition, x, y)` takes, if the bounds decide its condition."""
        if not (isinstance(condition, Apply) and condition.op is less):
            return None
        if condition.args[0].dtype.kind != "i":
            return None
        left, right = (self.expand(arg, depth) for arg in condition.args)
        if self._is_at_least(left, right):
            return y
        return x if self._is_at_least(right, left, 1) else None
