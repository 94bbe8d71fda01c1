"""Blocks of statements, and folding the branches that come from expressions back into them."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from anfora.frontend.source.decompile.instructions import Step


@dataclass(eq=False)
class Block:
    """A basic block of statements."""

    first: Step
    scopes: tuple[Step, ...]
    """The `for`s, `with`s and `try`s that it is in."""
    statements: list[ast.stmt] = field(default_factory=list)
    ending: Any = None
    """A statement without its body: `if`, `for`, `with`, `try`, `return` or `raise`."""
    successors: list[Block] = field(default_factory=list)
    """Where it leads. The first is the ending's body, which for an `if` is the true arm."""
    opens: Step | None = None
    """The scope of the ending's body."""
    dominator: Block | None = None
    """The immediate dominator."""
    is_loop_head: bool = False

    def dominators(self) -> Iterator[Block]:
        """The block itself, then its dominators from the nearest."""
        block: Block | None = self
        while block:
            yield block
            block = block.dominator

    def ends_only(self, cls: type) -> bool:
        """Whether the block is nothing but an ending of this class, and heads no loop."""
        return isinstance(self.ending, cls) and not self.statements and not self.is_loop_head


def common_dominator(blocks: Sequence[Block]) -> Block:
    others = [set(block.dominators()) for block in blocks[1:]]
    return next(x for x in blocks[0].dominators() if all(x in other for other in others))


def in_order(entry: Any) -> list[Any]:
    """The steps or blocks that can be reached from `entry`, in reverse postorder."""
    found, seen, path = [], {entry}, [(entry, entry.successors[:])]
    while path:
        _, remaining = path[-1]
        if not remaining:
            found.append(path.pop()[0])
        elif (successor := remaining.pop()) not in seen:
            seen.add(successor)
            path.append((successor, successor.successors[:]))
    return found[::-1]


def fold(root: Block) -> None:
    """Fold nested tests into `and` and `or`, and a branch between two bare `return`s into one."""
    for block in in_order(root):
        block.successors = [_past_empty(successor) for successor in block.successors]
    blocks = in_order(root)
    uses = Counter(successor for block in blocks for successor in block.successors)
    for block in reversed(blocks):
        while isinstance(block.ending, ast.If):
            before = block.successors
            own = [x for x in before if uses[x] == 1 and x.scopes == block.scopes]
            if not (_join_tests(block, own) or _join_values(block, own)):
                break
            uses.subtract(before)
            uses.subtract(
                x for gone in before if gone not in block.successors for x in gone.successors
            )
            uses.update(block.successors)


def _past_empty(block: Block) -> Block:
    while block.ends_only(type(None)) and block.successors:
        block = block.successors[0]
    return block


def _join_tests(block: Block, own: list[Block]) -> bool:
    """Merge a successor's test into this block's, and give whether that was possible.

    `own` has the successors that nothing else leads to.
    """
    test, (true, false) = block.ending.test, block.successors
    inner = [x for x in own if x.ends_only(ast.If)]
    for branch, shared, operator in ((true, false, ast.And()), (false, true, ast.Or())):
        if branch in inner and shared in branch.successors:
            operand = branch.ending.test
            side = block.successors.index(shared)
            is_aligned = branch.successors[side] is shared
            block.ending.test = _joined(operator, test, operand if is_aligned else negated(operand))
            block.successors = branch.successors[:: 1 if is_aligned else -1]
            return True
    if len(inner) == 2 and set(true.successors) == set(false.successors):
        other = false.ending.test
        other = other if true.successors == false.successors else negated(other)
        block.ending.test = ast.copy_location(ast.IfExp(test, true.ending.test, other), test)
        block.successors = true.successors[:]
        return True
    return False


def _join_values(block: Block, own: list[Block]) -> bool:
    """Turn a branch between two bare `return`s into one, and give whether that was possible."""
    if sum(x.ends_only(ast.Return) for x in own) < 2:
        return False
    test, (true, false) = block.ending.test, (x.ending.value for x in block.successors)
    if _gives(test, True, true):
        value = _joined(ast.Or(), test, false)
    elif _gives(test, False, false):
        value = _joined(ast.And(), test, true)
    else:
        value = ast.copy_location(ast.IfExp(test, true, false), test)
    block.ending, block.successors = ast.copy_location(ast.Return(value), test), []
    return True


def _gives(test: ast.expr, truth: bool, value: ast.expr) -> bool:
    """Whether `value` is what the test evaluates to, when it has this truth."""
    if test is not value and isinstance(test, ast.BoolOp):
        return isinstance(test.op, ast.And) == truth and _gives(test.values[-1], truth, value)
    return test is value


def _joined(operator: ast.boolop, left: ast.expr, right: ast.expr) -> ast.expr:
    is_alike = isinstance(right, ast.BoolOp) and type(right.op) is type(operator)
    rest = right.values if is_alike else [right]  # type: ignore[attr-defined]
    return ast.copy_location(ast.BoolOp(operator, [left, *rest]), left)


def negated(test: ast.expr) -> ast.expr:
    """`not test`, for a place where only the truth counts, so that two `not`s cancel."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test)
