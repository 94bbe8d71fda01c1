"""Runs the stack machine along every path, and gathers its statements into basic blocks."""

from __future__ import annotations

import ast
import heapq
import sys
from collections import Counter, defaultdict
from functools import partial
from typing import Any, NamedTuple

from anfora.frontend.source.decompile.blocks import Block, common_dominator, fold, in_order
from anfora.frontend.source.decompile.idioms import tries_around
from anfora.frontend.source.decompile.instructions import Step, UnreadableError
from anfora.frontend.source.decompile.statements import Hole, Machine, Scope

_WITH_SLOTS, _LOOP_SLOTS = (1 + (sys.version_info >= since) for since in [(3, 14), (3, 15)])
"""How many items a `with` and a `for` keep on the stack."""


class _Edge(NamedTuple):
    """A way out of a block: its index among the successors, and the stack that it passes on."""

    source: Block
    side: int
    stack: list[Any]


class Flow:
    """Builds the graph of blocks, by running the steps in reverse postorder."""

    def __init__(self, first: Step, machine: Machine) -> None:
        self._machine, self._steps = machine, in_order(first)
        self._rank = {step: n for n, step in enumerate(self._steps)}
        edges = [(step, target) for step in self._steps for target in step.successors]
        self._uses = Counter(target for _, target in edges)
        self._loop_heads = {b for a, b in edges if self._rank[b] <= self._rank[a]}
        self._arriving: dict[Step, list[_Edge]] = defaultdict(list)
        self._waiting: list[int] = []
        self._blocks: dict[Step, Block] = {}

    def blocks(self) -> Block:
        """Build all the blocks, and give the first."""
        entry = Block(self._steps[0], ())
        self._leave(entry, self._steps[0], self._machine.stack)
        while self._waiting:
            step = self._steps[heapq.heappop(self._waiting)]
            edges = self._arriving.pop(step)
            if step.op == "RETURN_VALUE":  # Python 3.12 gives some paths their own, so all get one.
                for edge in edges:
                    self._run(step, [edge])
            else:
                self._run(step, self._with_one_value(step, edges))
        fold(entry)
        return entry

    def _leave(self, block: Block, target: Step | None, stack: list[Any]) -> None:
        """Add an edge from a block to a step, which then waits for its turn to run."""
        assert target
        if target in self._blocks and target in self._loop_heads:
            block.successors.append(self._blocks[target])
            return
        if target not in self._arriving:
            heapq.heappush(self._waiting, self._rank[target])
        self._arriving[target].append(_Edge(block, len(block.successors), stack[:]))
        block.successors.append(Block(target, ()))  # Until the target has run.

    def _with_one_value(self, step: Step, edges: list[_Edge]) -> list[_Edge]:
        """Make edges agree on their stack, by folding their tops into one expression.

        Paths that meet with unlike stacks are the parts of an `and`, an `or` or a conditional
        expression. Each is made to `return` its value, so that `fold` can join them.
        """
        if all(edge.stack == edges[0].stack for edge in edges):
            return edges
        if any(not edge.stack or edge.stack[:-1] != edges[0].stack[:-1] for edge in edges):
            raise UnreadableError(f"unlike stacks at {step.offset}")
        root = common_dominator([edge.source for edge in edges])
        for source, side, stack in edges:
            source.successors[side] = Block(step, root.scopes, ending=ast.Return(stack[-1]))
            if source.ends_only(type(None)):
                source.ending, source.successors = ast.Return(stack[-1]), []
        fold(root)
        if not isinstance(root.ending, ast.Return):
            raise UnreadableError(f"an expression that ends at {step.offset}")
        self._machine.stack = edges[0].stack[:-1]
        self._machine.push(root.ending.value)
        root.ending, root.successors = None, [Block(step, ())]
        return [_Edge(root, 0, self._machine.stack)]

    def _run(self, step: Step, edges: list[_Edge]) -> None:
        """Build the block that starts at a step."""
        machine = self._machine
        machine.stack = edges[0].stack[:]
        block = self._blocks[step] = Block(step, self._scopes(step))
        block.dominator = common_dominator([edge.source for edge in edges])
        block.is_loop_head, machine.statements = step in self._loop_heads, block.statements
        for source, side, _ in edges:
            source.successors[side] = block
        while not self._ends(block, step):
            machine.run(step)
            assert step.next
            step = step.next
            has_left = machine.is_between_statements and self._scopes(step) != block.scopes
            if (
                has_left
                or self._uses[step] > 1
                or step in self._loop_heads
                or step.op == "FOR_ITER"
            ):
                self._leave(block, step, machine.stack)
                return

    def _scopes(self, step: Step) -> tuple[Step, ...]:
        on_stack = (item.step for item in self._machine.stack if isinstance(item, Scope))
        return (*dict.fromkeys(on_stack), *tries_around(step))

    def _ends(self, block: Block, step: Step) -> bool:
        """Run a step if it ends a block, and give whether it does."""
        machine, stack = self._machine, self._machine.stack
        machine.step, stacks = step, [stack, stack]
        ending: ast.stmt
        match step.op:
            case "BRANCH":
                ending = ast.If(stack.pop(), [], [])
            case "FOR_ITER":
                ending = ast.For(ast.Name("_"), stack.pop(), [], [])
                hole = Hole(partial(setattr, ending, "target"))
                stacks[0] = [*stack, *[Scope(step)] * _LOOP_SLOTS, hole]
            case "BEFORE_WITH":
                ending = ast.With([item := ast.withitem(stack.pop())], [])
                hole = Hole(partial(setattr, item, "optional_vars"))
                stacks = [[*stack, *[Scope(step)] * _WITH_SLOTS, hole]]
            case "TRY":
                ending = ast.Try([], [], [], [])
            case "PUSH_EXC_INFO":
                stack.append(Scope(step))
                self._handler(block, step.next)
                return True
            case "RETURN_VALUE":
                ending, stacks = ast.Return(stack.pop()), []
            case "RAISE_VARARGS":
                ending, stacks = self._raised(machine.pop(step.arg)), []
            case "END" | "RERAISE":
                return True
            case _:
                return False
        block.ending, block.opens = (
            machine.located(ending),
            step.other if step.op == "TRY" else step,
        )
        for target, items in zip(step.successors, stacks, strict=True):
            self._leave(block, target, items)
        return True

    def _raised(self, operands: list[Any]) -> ast.stmt:
        error = operands[0] if operands else None
        if getattr(error, "func", error) in self._machine.assertions:
            return ast.Assert(ast.Constant(False), *getattr(error, "args", ()))
        return ast.Raise(*operands)

    def _handler(self, block: Block, step: Step | None) -> None:
        """Make a block lead to the body of each `except` clause. Its ending lists the clauses."""
        machine, clauses = self._machine, list[ast.ExceptHandler]()
        block.ending = clauses
        while step and step.op != "RERAISE":
            machine.step = step
            clauses.append(clause := machine.located(ast.ExceptHandler(None, None, [])))
            body, step = (step, None) if step.op == "POP_TOP" else self._test_class(clause, step)
            name = Hole(partial(_name_exception, clause))
            self._leave(block, body, [*machine.stack, name])

    def _test_class(self, clause: ast.ExceptHandler, step: Step) -> tuple[Step | None, Step | None]:
        """Read a clause's class. Gives the first steps of its body and of the next clause."""
        while step.op != "CHECK_EXC_MATCH":
            if not step.next or step.other:
                raise UnreadableError("a `finally` clause")
            self._machine.run(step)
            step = step.next
        clause.type = self._machine.stack.pop()
        assert step.next
        return step.next.next, step.next.other


def _name_exception(clause: ast.ExceptHandler, target: ast.Name | None) -> None:
    clause.name = target.id if target else None
