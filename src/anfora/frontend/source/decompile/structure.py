"""Nests blocks into statements.

Each compound statement has a *follow*, the block that comes after it. Where the graph leaves
several possible, each is tried, until every block within is reached in a way that Python can write.
"""

from __future__ import annotations

import ast
import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeAlias

from anfora.frontend.source.decompile.blocks import Block, common_dominator, in_order, negated
from anfora.frontend.source.decompile.instructions import UnreadableError

Body: TypeAlias = list[ast.stmt]

_MOST_RETRIES = 1000
_LEAVING = (ast.Return, ast.Raise, ast.Break, ast.Continue)


class _Targets(NamedTuple):
    """Where running off the end leads, and `continue` and `break`."""

    end: Block | None = None
    head: Block | None = None
    exit: Block | None = None
    within: Block | None = None
    """The innermost block whose scope must not be left, except by those ways."""


class Structurer:
    """Turns a graph of blocks into nested statements."""

    def __init__(self, entry: Block) -> None:
        self._entry, self._blocks = entry, in_order(entry)
        self._rank = {block: n for n, block in enumerate(self._blocks)}
        self._sources: dict[Block, list[Block]] = defaultdict(list)
        self._latches: dict[Block, list[Block]] = defaultdict(list)
        """For each loop's head, the blocks that jump back to it. `_sources` has the other edges."""
        self._merges: dict[Block, list[Block]] = defaultdict(list)
        """The blocks where paths meet, by their immediate dominators."""
        self._retries = 0
        for block in self._blocks:
            if sources := self._sources[block]:
                block.dominator = common_dominator(sources)
                self._merges[block.dominator] += [block] * (len(sources) > 1)
            for target in block.successors:
                is_forward = self._rank[target] > self._rank[block]
                (self._sources if is_forward else self._latches)[target].append(block)

    def statements(self) -> Body:
        return self._sequence(self._entry, _Targets())

    def _sequence(self, block: Block | None, to: _Targets, is_follow: bool = False) -> Body:
        """The statements from a block up to one of the targets.

        A block where paths meet may be written only as a follow, or it would be written twice.
        """
        body: Body = []
        while block is not None and block is not to.end:
            if block in (to.head, to.exit):
                jump = ast.Continue() if block is to.head else ast.Break()
                return [*body, jump]
            if _returns_constant(block):
                return [*body, copy.deepcopy(block.ending)]
            is_outside = to.within and to.within.opens not in block.scopes
            if is_outside or (len(self._sources[block]) > 1 and not is_follow):
                raise UnreadableError(f"no way to reach {block.first.offset}")
            is_while = self._latches[block] and not isinstance(block.ending, ast.For)
            more, follow = self._while(block, to) if is_while else self._block(block, to)
            body += more
            is_follow = follow is not None and block in follow.dominators()
            block = follow
        return body

    def _block(self, block: Block, to: _Targets) -> tuple[Body, Block | None]:
        """A block's statements, with its ending filled in, and the follow."""
        follow: Block | None
        match block.ending:
            case None:
                more, follow = [], next(iter(block.successors), None)
            case ast.If():
                follow = self._merge_of(block, to)
                more = self._if(block, to._replace(end=follow))
            case ast.For():
                follows = [*self._exits(block), block.successors[1]]
                more, follow = self._first(follows, partial(self._for, block, to))
            case ast.With():
                more, follow = self._first(self._exits(block, to), partial(self._with, block, to))
            case ast.Try():
                follow = self._merge_of(block, to)
                build = partial(self._try, block, to._replace(end=follow))
                more, _ = self._first([*self._exits(block), follow], build)
            case _:
                more, follow = [block.ending], None
        return [*block.statements, *more], follow

    def _first(
        self, follows: Iterable[Block | None], build: Callable[[Block | None], Body]
    ) -> tuple[Body, Block | None]:
        """What `build` gives for the first of the follows that works, and that follow."""
        for follow in dict.fromkeys(follows):
            try:
                return build(follow), follow
            except UnreadableError:
                self._retries += 1
                if self._retries > _MOST_RETRIES:
                    raise
        raise UnreadableError("a statement without a follow")

    def _merge_of(self, block: Block, to: _Targets) -> Block | None:
        merges = [x for x in self._merges[block] if x not in to and x.scopes == block.scopes]
        return merges[-1] if merges else to.end

    def _exits(self, block: Block, to: _Targets | None = None) -> list[Block | None]:
        """Where the body of the block's ending leads when it is left, latest first."""
        inside = [x for x in self._blocks if block.opens in x.scopes]
        targets = (
            x
            for source in (block, *inside)
            for x in source.successors[: 1 if source is block else None]
        )
        exits = {x for x in targets if x is not block and block.opens not in x.scopes}
        latest = sorted(exits, key=lambda x: -x.first.offset)
        return [*(x for x in latest if not _returns_constant(x)), *([to.end] if to else [])]

    def _if(self, block: Block, to: _Targets) -> Body:
        test, (true, false) = block.ending.test, block.successors
        if true is to.end or (false is not to.end and false.first.offset < true.first.offset):
            test, true, false = negated(test), false, true
        body, orelse = self._sequence(true, to), self._sequence(false, to)
        for arm, rest, holds in ((body, orelse, negated(test)), (orelse, body, test)):
            match arm:
                case [ast.Assert(test=ast.Constant(value=False), msg=message) as failure]:
                    return [ast.copy_location(ast.Assert(holds, message), failure), *rest]
        if body and isinstance(body[-1], _LEAVING):
            return [ast.copy_location(ast.If(test, body, []), block.ending), *orelse]
        return [ast.copy_location(ast.If(test, _filled(body), orelse), block.ending)]

    def _for(self, block: Block, to: _Targets, follow: Block | None) -> Body:
        loop, (first, done) = copy.copy(block.ending), block.successors
        loop.body = _filled(self._sequence(first, _Targets(block, block, follow, block)))
        loop.orelse = self._sequence(done, to._replace(end=follow))
        return [loop]

    def _with(self, block: Block, to: _Targets, follow: Block | None) -> Body:
        statement, inner = copy.copy(block.ending), to._replace(end=follow, within=block)
        statement.body = _filled(self._sequence(block.successors[0], inner))
        return [statement]

    def _try(self, block: Block, to: _Targets, orelse: Block | None) -> Body:
        statement, (first, handler) = copy.copy(block.ending), block.successors
        statement.body = _filled(self._sequence(first, to._replace(end=orelse, within=block)))
        statement.orelse = self._sequence(orelse, to, is_follow=True)
        statement.handlers = list(map(copy.copy, handler.ending))
        for clause, start in zip(statement.handlers, handler.successors, strict=True):
            clause.body = _filled(self._sequence(start, to))
        return [statement]

    def _while(self, head: Block, to: _Targets) -> tuple[Body, Block | None]:
        """The `while` statement for the natural loop of `head`, and its follow."""
        loop, pending = {head}, self._latches[head][:]
        for block in pending:
            if block not in loop:
                loop.add(block)
                pending += (*self._sources[block], *self._latches[block])
        latest = partial(sorted, key=lambda x: -x.first.offset)
        merges = latest(x for block in loop for x in self._merges[block] if x not in loop)
        exits = latest({x for block in loop for x in block.successors if x not in loop})
        is_tested = isinstance(head.ending, ast.If) and not head.statements
        done = [x for x in head.successors if is_tested and x not in loop]
        follows = (x for x in (*merges, *done, *exits) if x.scopes == head.scopes)

        def build(follow: Block | None) -> Body:
            inner = _Targets(head, head, follow, to.within)
            if done:
                is_exit_true = head.successors[0] is done[0]
                test = negated(head.ending.test) if is_exit_true else head.ending.test
                body = self._sequence(head.successors[is_exit_true], inner)
                orelse = self._sequence(done[0], to._replace(end=follow))
                return [ast.copy_location(ast.While(test, _filled(body), orelse), head.ending)]
            body, rest = self._block(head, inner)
            return [ast.While(ast.Constant(True), body + self._sequence(rest, inner, True), [])]

        return self._first([*follows, to.end, to.head, to.exit], build)


def _returns_constant(block: Block) -> bool:
    """Whether a block only returns a constant, and so may be written within any scope.

    CPython puts such a `return` after the ends of all the scopes that it is in.
    """
    return block.ends_only(ast.Return) and isinstance(block.ending.value, ast.Constant)


def _filled(body: Body) -> Body:
    return body or [ast.Pass()]
