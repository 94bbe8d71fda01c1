"""What can be read off a function's syntax: its variables, and where each is still needed."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

FunctionNode: TypeAlias = ast.FunctionDef | ast.Lambda
Names: TypeAlias = frozenset[str]

_NOTHING: Names = frozenset()
_NAMING = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
    *(ast.MatchAs, ast.MatchStar, ast.ExceptHandler),
)


class Definition:
    """The syntax of a function or lambda, with its parameters and the scopes of its names."""

    def __init__(self, node: FunctionNode, file: str, is_library: bool) -> None:
        self.node, self.file, self.is_library = node, file, is_library
        self.name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        self.body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        args = node.args
        self.positional = [arg.arg for arg in (*args.posonlyargs, *args.args)]
        self.keyword_only = [arg.arg for arg in args.kwonlyargs]
        self.named = [*self.positional, *self.keyword_only]
        """The parameters other than `*args` and `**kwargs`."""
        with_default = self.positional[len(self.positional) - len(args.defaults) :]
        pairs = [*zip(with_default, args.defaults, strict=True)]
        pairs += [(k, d) for k, d in zip(self.keyword_only, args.kw_defaults, strict=True) if d]
        self.defaults: dict[str, ast.expr] = dict(pairs)

        own = list(_own_nodes(self.body))
        self.is_generator = any(isinstance(n, (ast.Yield, ast.YieldFrom)) for n in own)
        self.globals = {name for n in own if isinstance(n, ast.Global) for name in n.names}
        nonlocals = {name for n in own if isinstance(n, ast.Nonlocal) for name in n.names}
        starred = [arg.arg for arg in (args.vararg, args.kwarg) if arg]
        bound = [*self.named, *starred, *_bound_names(own)]
        self.locals = [n for n in dict.fromkeys(bound) if n not in self.globals | nonlocals]
        self.nested = {
            n: Definition(n, file, is_library) for n in own if isinstance(n, FunctionNode)
        }
        self.captured = _NOTHING.union(
            *(inner.free for inner in self.nested.values()),
            *(_mentioned(n) for n in own if isinstance(n, ast.GeneratorExp)),
            *(_mentioned(x) for n in own if isinstance(n, ast.Try) for x in n.finalbody),
        )
        """The names that a closure, a generator or a `finally` may read at any later time."""
        mentioned = self.captured | {n.id for n in own if isinstance(n, ast.Name)}
        self.free: list[str] = sorted(mentioned - {*self.locals, *self.globals})
        """The names that are neither local nor declared global: captured, global or builtin."""

    @cached_property
    def given_attributes(self) -> set[ast.AST]:
        """The nested functions that get an attribute by their name, as `solve_ivp`'s events do."""
        own = list(_own_nodes(self.body))
        targets = (
            n.value for n in own if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store
        )
        names = {target.id for target in targets if isinstance(target, ast.Name)}
        assignments = (n for n in own if isinstance(n, ast.Assign) and n.value in self.nested)
        found: set[ast.AST] = {n for n in self.nested if getattr(n, "name", "") in names}
        return found | {n.value for n in assignments if getattr(n.targets[0], "id", "") in names}

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.body)


def _own_nodes(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run in a function's own frame or in its comprehensions."""
    pending = list(reversed(body))
    while pending:
        yield (node := pending.pop())
        if isinstance(node, FunctionNode | ast.AsyncFunctionDef):
            pending += [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            pending += getattr(node, "decorator_list", ())
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))


def _bound_names(own: list[ast.AST]) -> Iterator[str]:
    private = {t for n in own if isinstance(n, ast.comprehension) for t in ast.walk(n.target)}
    for node in own:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            if node not in private:
                yield node.id
        elif isinstance(node, _NAMING):
            yield from filter(None, [node.name])
        elif isinstance(node, ast.MatchMapping) and node.rest:
            yield node.rest
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def _mentioned(node: ast.AST) -> Names:
    return frozenset(n.id for n in ast.walk(node) if isinstance(n, ast.Name))


def names_in_closures(node: ast.AST) -> Names:
    """What the functions and generators within a node may read later."""
    inner = (n for n in ast.walk(node) if isinstance(n, (ast.Lambda, ast.GeneratorExp)))
    return _NOTHING.union(*(_mentioned(n) for n in inner if n is not node))


def assigned(target: ast.AST) -> Names:
    """The variables that an assignment to `target` binds."""
    if isinstance(target, (ast.Tuple, ast.List)):
        return _NOTHING.union(*map(assigned, target.elts))
    if isinstance(target, ast.Starred):
        return assigned(target.value)
    return frozenset([target.id]) if isinstance(target, ast.Name) else _NOTHING


def _read(node: ast.AST) -> Names:
    return frozenset(
        n.id for n in ast.walk(node) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)
    )


class Liveness:
    """The variables that may be read `after` each statement, and `across` the trips of a loop."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.across: dict[ast.stmt, Names] = {}
        self._block(body, _NOTHING, _NOTHING, is_final=True)

    def _block(self, body: list[ast.stmt], live: Names, at_exit: Names, is_final: bool) -> Names:
        """The variables that are live before a block, given those that are `live` after it.

        `at_exit` are those at a `break` or `continue`. A loop's body is visited twice: first to
        find what it reads, and then, with `is_final`, to record the answers.
        """
        for statement in reversed(body):
            self.after[statement] = live
            live = self._before(statement, live, at_exit, is_final)
        return live

    def _before(self, node: ast.stmt, live: Names, at_exit: Names, is_final: bool) -> Names:
        if isinstance(node, ast.If):
            arms = (self._block(arm, live, at_exit, is_final) for arm in (node.body, node.orelse))
            return _read(node.test).union(*arms)
        if isinstance(node, ast.With):
            before = live  # A manager may swallow an exception, and so skip any part of the body.
            for statement in reversed(node.body):
                before = self._block([statement], before, at_exit, is_final) | live
            return before.union(*map(_read, node.items))
        if isinstance(node, ast.Try):
            return self._try(node, live, at_exit, is_final)
        if isinstance(node, ast.Match):
            arms = (self._block(case.body, live, at_exit, is_final) for case in node.cases)
            return live.union(_read(node), *arms)
        if isinstance(node, (ast.For, ast.While)):
            return self._loop(
                node, live | self._block(node.orelse, live, at_exit, is_final), is_final
            )
        if isinstance(node, (ast.Break, ast.Continue)):
            return at_exit
        if isinstance(node, (ast.Return, ast.Raise)):
            return _read(node)
        if isinstance(node, ast.Assign):
            return (live - _NOTHING.union(*map(assigned, node.targets))) | _read(node)
        return live | _mentioned(node)

    def _try(self, node: ast.Try, live: Names, at_exit: Names, is_final: bool) -> Names:
        self._block(node.finalbody, live | at_exit, at_exit, is_final)
        handled = _NOTHING.union(
            *(self._block(handler.body, live, at_exit, is_final) for handler in node.handlers),
            *(_read(handler.type) for handler in node.handlers if handler.type),
        )
        live = self._block(node.orelse, live, at_exit, is_final)
        for statement in reversed(node.body):
            live = self._block([statement], live, at_exit, is_final) | handled
        return live

    def _loop(self, node: ast.For | ast.While, live: Names, is_final: bool) -> Names:
        # What a trip reads before it writes does not depend on what is live after it.
        exposed = self._block(node.body, _NOTHING, _NOTHING, is_final=False)
        if isinstance(node, ast.For):
            across, first = live | (exposed - assigned(node.target)) | _read(node.target), node.iter
        else:
            across, first = live | exposed | _read(node.test), node.test
        if is_final:
            self.across[node] = across
            self._block(node.body, across, across, is_final=True)
        return across | _read(first)


def contains_any(body: Sequence[ast.AST], classes: tuple[type, ...]) -> bool:
    """Whether these statements hold such a node, outside the functions that they define."""
    return any(isinstance(node, classes) for node in _own_nodes(body))
