"""The instructions that end statements: stores, deletions, imports and definitions."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any, Protocol

from anfora.frontend.source.decompile.expressions import STORE, ExpressionStack, is_none
from anfora.frontend.source.decompile.instructions import Step, UnreadableError

_SAVED = object()
"""On the stack, a variable that an inlined comprehension hides, and then restores."""


@dataclass(eq=False)
class Scope:
    """What a `for`, a `with` or a handler keeps on the stack."""

    step: Step


@dataclass(eq=False)
class Hole:
    """A value that has no expression, such as a loop's item."""

    fill: Callable[[Any], None]
    """Called with the target that the value is stored in, or with None if it is dropped."""


class Nested(Protocol):
    """Decompiles the functions and comprehensions within the code."""

    def function(self, code: CodeType) -> Any:
        """A definition, a lambda, or a comprehension that lacks its iterable."""

    def comprehension(self, name: str, loop: Step) -> Any:
        """The tree of an inlined comprehension, which lacks its iterable."""


class Machine(ExpressionStack):
    """Runs steps that do not branch, and appends the statements that they make to `statements`."""

    def __init__(self, first: Step, nested: Nested) -> None:
        super().__init__(first)
        self.statements: list[ast.stmt] = []
        self.assertions: set[ast.AST] = set()
        """The mentions of `AssertionError` that come from `assert`, rather than from `raise`."""
        self._nested = nested
        self._order: dict[object, int] = {}
        """When each value was first pushed, which is the order of evaluation."""
        self._stored: list[tuple[ast.expr, ast.expr]] = []
        """The targets and values of `a, b = x, y` so far."""
        self._awaiting_iterable: set[object] = set()

    def run(self, step: Step) -> None:
        self.step = step
        try:
            result = getattr(self, step.op)(step.arg)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise UnreadableError(f"{step.op} at {step.offset}") from error
        if result is not None:
            self.push(self.located(result) if isinstance(result, ast.AST) else result)

    def push(self, value: Any) -> None:
        self._order.setdefault(value, len(self._order))
        self.stack.append(value)

    @property
    def is_between_statements(self) -> bool:
        return all(isinstance(item, Scope) or item is _SAVED for item in self.stack)

    def _emit(self, statement: ast.stmt) -> None:
        self.statements.append(self.located(statement))

    def POP_TOP(self, _: None) -> None:
        value = self.stack.pop()
        if isinstance(value, ast.stmt):
            self._emit(value)
        elif isinstance(value, Hole):
            value.fill(None)
        elif isinstance(value, ast.expr) and value not in self.copied:
            self._emit(ast.Expr(value))

    POP_EXCEPT = POP_TOP

    def STORE_FAST(self, name: str) -> None:
        self._store(ast.Name(name, STORE))

    STORE_DEREF = STORE_GLOBAL = STORE_FAST

    def STORE_ATTR(self, name: str) -> None:
        self._store(ast.Attribute(self.stack.pop(), name, STORE))

    def STORE_SUBSCR(self, _: None) -> None:
        container, index = self.pop(2)
        self._store(ast.Subscript(container, index, STORE))

    def STORE_SLICE(self, _: None) -> None:
        self.stack.append(self.BUILD_SLICE(2))
        self.STORE_SUBSCR(None)

    def UNPACK_SEQUENCE(self, count: int, starred: int | None = None) -> None:
        value, rest, targets = self.stack.pop(), self.stack[:], list[ast.expr]()
        pattern = self.located(ast.Tuple(targets, STORE))

        def fill(target: ast.expr | None) -> None:
            # Of two stores in a row to one name, Python 3.12 drops the first.
            targets.append(target or self.located(ast.Name("", STORE)))
            if len(targets) - 1 == starred:
                targets[-1] = self.located(ast.Starred(targets[-1], STORE))
            if len(targets) == count:
                _name_dropped_targets(targets)
                self._assign(pattern, value)

        self.stack[:] = [*rest, *[Hole(fill)] * count]

    def UNPACK_EX(self, counts: int) -> None:
        after, before = divmod(counts, 256)
        self.UNPACK_SEQUENCE(before + 1 + after, starred=before)

    def _store(self, target: ast.expr) -> None:
        self._assign(self.located(target), self.stack.pop())

    def _assign(self, target: Any, value: Any) -> None:
        if value is _SAVED:
            self._finish_assignment()
        elif isinstance(value, Hole):
            value.fill(target)
        elif isinstance(value, ast.FunctionDef):
            self._emit(value)
        elif isinstance(value, ast.Import):
            if target.id != value.names[0].name.partition(".")[0]:
                value.names[0].asname = target.id
            self._emit(value)
        elif value in self._in_place:
            self._emit(ast.copy_location(ast.AugAssign(target, value.op, value.right), value))
        elif self.stack and self.stack[-1] is value:
            self.stack.pop()
            self.push(self.located(ast.NamedExpr(target, value)))
        else:
            self._stored.append((target, value))
            self._finish_assignment()

    def _finish_assignment(self) -> None:
        """Emit the pending stores as one assignment, once no operand is left on the stack."""
        if not (self._stored and self.is_between_statements):
            return
        pairs, self._stored = sorted(self._stored, key=lambda x: self._order[x[1]]), []
        (target, value), *others = pairs
        if others:
            target = self.located(ast.Tuple([target for target, _ in pairs], STORE))
            value = self.located(ast.Tuple([value for _, value in pairs], ast.Load()))
        targets = [target]
        while isinstance(value, ast.NamedExpr):
            targets.insert(0, value.target)
            value = value.value
        self._emit(ast.Assign(targets, value))

    def DELETE_FAST(self, name: str) -> None:
        self._emit(ast.Delete([ast.Name(name, ast.Del())]))

    DELETE_DEREF = DELETE_GLOBAL = DELETE_FAST

    def DELETE_ATTR(self, name: str) -> None:
        self._emit(ast.Delete([ast.Attribute(self.stack.pop(), name, ast.Del())]))

    def DELETE_SUBSCR(self, _: None) -> None:
        container, index = self.pop(2)
        self._emit(ast.Delete([ast.Subscript(container, index, ast.Del())]))

    def IMPORT_NAME(self, module: str) -> ast.stmt:
        level, names = self.pop(2)
        if is_none(names):
            return ast.Import([ast.alias(module)])
        return ast.ImportFrom(module or None, [], level.value)

    def IMPORT_FROM(self, name: str) -> Hole:
        statement = self.stack[-1]
        if isinstance(statement, ast.ImportFrom):
            statement.names.append(ast.alias(name))
        return Hole(lambda target: setattr(statement.names[-1], "asname", target.id))

    def LOAD_ASSERTION_ERROR(self, _: None) -> ast.expr:
        self.assertions.add(name := self.LOAD_FAST("AssertionError"))
        return name

    def LOAD_FAST_AND_CLEAR(self, _: str) -> object:
        return _SAVED

    def LIST_APPEND(self, depth: int) -> None:
        item = self.stack.pop()
        if depth == 1:
            self.stack[-1].elts.append(item)
        else:  # The loop of any comprehension is read as a generator's.
            self._emit(ast.Expr(ast.Yield(item)))

    SET_ADD = LIST_APPEND

    def MAP_ADD(self, depth: int) -> None:
        self.stack.append(self.BUILD_MAP(1))
        (self.DICT_UPDATE if depth == 1 else self.LIST_APPEND)(depth)

    def COMPREHENSION(self, arg: tuple[str, Step]) -> Any:
        node = self._nested.comprehension(*arg)
        node.generators[0].iter = self.stack.pop()
        return node

    def MAKE_FUNCTION(self, flags: int | None) -> None:
        self.push(function := self.located(self._nested.function(self.stack.pop().value)))
        if not isinstance(function, (ast.FunctionDef, ast.Lambda)):
            self._awaiting_iterable.add(function)
        for flag in (8, 4, 2, 1):
            if flag & (flags or 0):
                self.SET_FUNCTION_ATTRIBUTE(flag)

    def SET_FUNCTION_ATTRIBUTE(self, flag: int) -> None:
        """CPython's flags are 1 for defaults, 2 for keyword defaults and 4 for annotations.

        Since Python 3.14, 16 is for a function that returns the annotations.
        """
        value, function = self.stack.pop(-2), self.stack[-1]
        if flag == 1:
            function.args.defaults = value.elts
        elif flag == 2:
            given = {key.value: x for key, x in zip(value.keys, value.values, strict=True)}
            function.args.kw_defaults = [given.get(x.arg) for x in function.args.kwonlyargs]
        elif flag == 4:
            _annotate(function, value.elts[::2], value.elts[1::2])
        elif flag == 16:
            annotations: Any = next(x.value for x in ast.walk(value) if isinstance(x, ast.Return))
            _annotate(function, annotations.keys, annotations.values)

    def _called(self, call: Any) -> Any:
        if isinstance(call.func, Scope):  # It is the end of a `with`.
            return call.func
        if call.func in self._awaiting_iterable:
            call.func.generators[0].iter = call.args[0]
            return call.func
        if call.args and isinstance(definition := call.args[0], ast.FunctionDef):
            definition.decorator_list.insert(0, call.func)
            return definition
        return call


def _annotate(function: ast.FunctionDef, names: list[Any], annotations: list[ast.expr]) -> None:
    given = {name.value: x for name, x in zip(names, annotations, strict=True)}
    function.returns = given.get("return")
    for parameter in ast.iter_child_nodes(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = given.get(parameter.arg)


def _name_dropped_targets(targets: list[ast.expr]) -> None:
    """Give each target whose store was dropped the name of the next."""
    for n in reversed(range(len(targets) - 1)):
        if getattr(targets[n], "id", None) == "":
            targets[n] = copy.copy(targets[n + 1])
