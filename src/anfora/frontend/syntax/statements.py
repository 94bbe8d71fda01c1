"""Interprets the statements of one call.

`return`, `break` and `continue` set flags, which are cells like any variable. Where the flags are
not constants, the rest of the block runs under a branch on them.
"""

from __future__ import annotations

import ast
import importlib
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from anfora.frontend.flow.branches import IsLive, always_live, branch, nothing
from anfora.frontend.flow.choices import on_options
from anfora.frontend.flow.loops import LoopControl, repeat
from anfora.frontend.flow.resuming import Mark, resume
from anfora.frontend.python.attributes import get_attribute
from anfora.frontend.python.conditions import either, negated, truth
from anfora.frontend.python.containers import delete_item
from anfora.frontend.python.host_objects import enter_on_host, leave_on_host
from anfora.frontend.python.iteration import Body, for_each
from anfora.frontend.python.objects import special_method
from anfora.frontend.python.operators import OPERATORS, apply_in_place
from anfora.frontend.python.raising import UNKNOWN_TRACEBACK, raise_
from anfora.frontend.source.scopes import Names, assigned, contains_any
from anfora.frontend.state.checks import DeadEndError, evaluate_now, throw
from anfora.frontend.state.plan import OutgrownError
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import Concession, constant, refuse, usable
from anfora.frontend.state.trace import call, commit, current, new_cell, write
from anfora.frontend.state.values import (
    QUIET,
    UNBOUND,
    UNUSED,
    Array,
    Caught,
    Cell,
    Conflict,
    Host,
    Method,
    Number,
    Raisable,
    Value,
    describe,
    is_stored,
)
from anfora.frontend.syntax.catching import Action, Catcher, Handler, run_catching
from anfora.frontend.syntax.expressions import (
    Evaluator,
    get_item,
    refuse_syntax,
    set_attribute,
    set_item,
)
from anfora.frontend.syntax.frames import Frame
from anfora.frontend.syntax.generator_managers import is_generator_manager, run_managed
from anfora.frontend.syntax.match_statement import all_hold, matches
from anfora.frontend.syntax.private_copies import adopt_target
from anfora.ops.control import UNBOUNDED
from anfora.support.frozen import frozen


@frozen
class _Loop:
    """An enclosing loop: its flag for `break`, and the variables that are live across its trips."""

    broke: Cell
    live: Names


@frozen
class Consumer:
    """The loop that takes a generator's items. Its body is interpreted at each `yield`."""

    body: Body
    control: LoopControl


class Executor:
    """Interprets a function's body. A method such as `_For` handles the syntax of that name.

    A generator's body needs a `consumer`.
    """

    def __init__(self, frame: Frame, consumer: Consumer | None = None) -> None:
        self._frame, self._evaluate, self._consumer = frame, Evaluator(frame), consumer
        self._variables = set(frame.own.values())
        self._loops: list[_Loop] = []
        self._skipping = new_cell(False)
        """Holds whether a `return`, `break` or `continue` is under way."""
        self._returned, self._result = new_cell(False), new_cell(UNUSED)

    def run(self) -> Value:
        """Interpret the body, and give what it returns."""
        self._block(self._frame.definition.body)
        if self._consumer:
            return None
        return usable(branch(self._returned.value, lambda: self._result.value, nothing))

    # Blocks and branches

    def _block(self, body: list[ast.stmt]) -> None:
        trace, marks, n = current(), list[Mark](), 0
        # What a generator has yielded cannot be taken back.
        may_resume = not (self._consumer or trace.loop_histories or trace.obstacles is not None)
        while n < len(body):
            if may_resume and not self._frame.definition.is_library:
                marks.append(Mark(trace))
            statement, n = body[n], n + 1
            try:
                if self._skipping.value is not False:
                    self._unless_skipping(partial(self._block, body[n - 1 :]), body[-1])
                    return
                self._frame.locate(statement)
                if not isinstance(statement, ast.If):
                    getattr(self, f"_{type(statement).__name__}", refuse_syntax)(statement)
                elif self._if(statement, body[n:]):
                    return
            except (RefusalError, OutgrownError) as error:
                if marks and (index := resume(marks, error)) is not None:
                    marks, n = marks[:index], index
                elif isinstance(error, OutgrownError) or not self._passes_over(statement, error):
                    raise

    def _passes_over(self, statement: ast.stmt, refusal: RefusalError) -> bool:
        """In a survey, note a refusal, and make unusable what the statement would have bound."""
        obstacles = current().obstacles
        if obstacles is None or self._frame.definition.is_library:
            return False
        if not (refusal.blame or refusal.fallbacks):  # Else another attempt might get past it.
            obstacles.append(refusal)
        missing = Conflict("", "", None, frozenset([Concession(None)]))
        cells = (self._frame.own.get(name) for name in assigned(statement))
        commit((cell, missing) for cell in cells if cell and not is_stored(cell))
        return not isinstance(statement, ast.Return)

    def _unless_skipping(self, run: Callable[[], None], last: ast.stmt) -> None:
        """Interpret `run`, which ends with `last`, on the paths where no exit is under way."""

        def skip() -> None:
            """Set the flags to the constants that they are known to be here."""
            write(self._skipping, True)
            if not self._loops:
                write(self._returned, True)

        def proceed() -> None:
            self._clear_exits()
            run()

        branch(self._skipping.value, skip, proceed, partial(self._live_after, last))

    def _exit_flags(self) -> list[Cell]:
        return [self._skipping, self._returned, *(loop.broke for loop in self._loops[-1:])]

    def _clear_exits(self) -> None:
        commit([*((flag, False) for flag in self._exit_flags()), (self._result, UNUSED)])

    def _live_after(self, statement: ast.stmt) -> IsLive:
        """What is live after a statement, allowing for the exits that may be under way."""
        names: Names = frozenset()
        if self._skipping.value is not True:
            names |= self._frame.definition.liveness.after[statement]
        if self._loops and self._skipping.value is not False and self._returned.value is not True:
            names |= self._loops[-1].live
        return self._liveness(names)

    def _liveness(self, names: Names) -> IsLive:
        names |= self._frame.definition.captured
        is_live_outside = self._consumer.control.is_live if self._consumer else always_live
        return lambda cell: cell.name in names if cell in self._variables else is_live_outside(cell)

    def _if(self, node: ast.If, rest: list[ast.stmt]) -> bool:
        """Interpret an `if`, and give whether that has taken in the `rest` of the block too.

        If one arm ends in an exit, the rest goes into the other, so it needs no branch on a flag.
        """
        condition = self._evaluate.condition(node.test)
        arms = [node.body, node.orelse]
        leaves = [bool(arm) and isinstance(arm[-1], _EXITS) for arm in arms]
        takes_rest = bool(rest) and any(leaves) and isinstance(condition, Number)
        if takes_rest:
            arms[leaves[0]] = arms[leaves[0]] + rest
        self._frame.locate(node)
        last = rest[-1] if takes_rest else node
        runs: list[Action] = [partial(self._block, arm) for arm in arms]
        self._evaluate.branch(condition, runs, partial(self._live_after, last))
        return takes_rest

    def _Match(self, node: ast.Match) -> None:
        subject = self._evaluate(node.subject)

        def from_case(n: int) -> None:
            if n < len(node.cases):
                case = node.cases[n]
                tests = [partial(matches, self._evaluate, case.pattern, subject)]
                tests += [partial(self._evaluate.condition, case.guard)] if case.guard else []
                arms = partial(self._block, case.body), partial(from_case, n + 1)
                branch(all_hold(tests), *arms, partial(self._live_after, node))

        from_case(0)

    # Exceptions

    def _Try(self, node: ast.Try) -> None:
        if contains_any(node.finalbody, _EXITS):
            refuse("`finally` cannot hold `return`, `break` or `continue`", "Move it after that.")
        handlers = list(map(self._handler, node.handlers))

        def from_statement(n: int) -> None:
            """Catch one statement at a time, so that a handler knows what earlier ones assigned."""
            if n == len(node.body):
                self._block(node.orelse)
                return
            rest = partial(self._unless_skipping, partial(from_statement, n + 1), node)
            body = partial(self._block, node.body[n : n + 1])
            self._run_catching(body, rest, handlers, node.body[n], node)

        if not node.finalbody:
            from_statement(0)
            return
        run = partial(from_statement, 0) if handlers else partial(self._block, node.body)
        self._with_clean_up(run, lambda _: self._block(node.finalbody), node)

    def _handler(self, node: ast.ExceptHandler) -> Handler:
        @cache
        def classes() -> Any:
            with suppress(DeadEndError):
                return constant(self._evaluate(node.type), "the class to catch") or BaseException
            return refuse("naming the class to catch raises an exception", "Check its spelling.")

        def run(error: Caught) -> None:
            self._clear_exits()
            if node.name:
                self._frame.write(node.name, error)
            current().handled.append(error)
            try:
                self._evaluate.arm(node, partial(self._block, node.body))()
            finally:
                current().handled.pop()
            if node.name:
                self._frame.write(node.name, UNBOUND)

        return Handler(classes, run, needs_class=node.name is not None)

    def _run_catching(
        self, body: Action, then: Action, handlers: list[Handler], part: ast.stmt, whole: ast.stmt
    ) -> None:
        """Interpret `body`, which is `part` of the statement `whole`. See Note [Catching]."""
        self._refuse_yield_in(part)
        liveness = (partial(self._live_after, statement) for statement in (part, whole))
        run_catching(body, then, Catcher(handlers, *liveness))

    def _refuse_yield_in(self, node: ast.stmt) -> None:
        """Handlers would take the consumer's exceptions, as only a context manager's may."""
        is_manager = self._consumer and self._consumer.control.raises_at_yield
        if not is_manager and contains_any([node], (ast.Yield, ast.YieldFrom)):
            refuse("`yield` is not supported within `try` or `with`", "Append to a list instead.")

    def _with_clean_up(
        self, body: Action, clean_up: Callable[[Caught | None], Value], node: ast.With | ast.Try
    ) -> None:
        """Interpret `body`, then `clean_up` of its exception or of None, however it ends.

        If `clean_up` gives a true value, the exception is swallowed.
        """

        def on_error(error: Caught) -> None:
            self._clear_exits()
            branch(truth(clean_up(error)), nothing, error.raise_again)

        def on_success() -> None:
            # The clean-up runs even during a `return` or `break`, which resumes afterwards.
            exits = [(cell, cell.value) for cell in (*self._exit_flags(), self._result)]
            self._clear_exits()
            clean_up(None)
            commit(exits)

        handler = Handler(lambda: BaseException, on_error, isinstance(node, ast.With))
        self._run_catching(body, on_success, [handler], node, node)

    def _With(self, node: ast.With, n: int = 0) -> None:
        if n == len(node.items):
            self._block(node.body)
            return
        item, rest = node.items[n], partial(self._With, node, n + 1)
        manager = self._evaluate(item.context_expr)
        enter, leave = (special_method(manager, name) for name in ("__enter__", "__exit__"))

        def enter_with(value: Value) -> None:
            if item.optional_vars:
                self._evaluate.assign(item.optional_vars, value)
            rest()

        if manager is QUIET:
            current().skipped_contexts += 1
            try:
                enter_with(None)
            finally:
                current().skipped_contexts -= 1
            return
        if is_generator_manager(manager):
            self._refuse_yield_in(node)
            run_managed(manager, enter_with, [*self._exit_flags(), self._result])
            return
        if isinstance(manager, Host):
            enter, leave = (Method(x, manager) for x in (enter_on_host, leave_on_host))
        if not (enter and leave):
            refuse(f"`with` is not supported for {describe(manager)}", "Use `try` and `finally`.")
        entered = call(enter)
        if isinstance(item.optional_vars, ast.Name):  # It cannot fail, so a handler may rely on it.
            self._evaluate.assign(item.optional_vars, entered)
            body: Action = rest
        else:
            body = partial(enter_with, entered)

        def leave_with(error: Caught | None) -> Value:
            return call(leave, error and error.cls, error, error and UNKNOWN_TRACEBACK)

        self._with_clean_up(body, leave_with, node)

    # Loops

    def _For(self, node: ast.For) -> None:
        iterable = self._evaluate(node.iter)

        def trip(item: Value) -> None:
            self._evaluate.assign(node.target, item)
            self._block(node.body)

        with self._loop(node, lambda: False) as control:
            for_each(iterable, lambda item: self._trip(partial(trip, item)), control)

    def _While(self, node: ast.While) -> None:
        is_done = new_cell(negated(self._evaluate.condition(node.test)))

        def test() -> None:
            write(is_done, negated(self._evaluate.condition(node.test)))

        def trip(_: Value) -> None:
            write(is_done, False)
            self._trip(partial(self._block, node.body))
            branch(self._has_left(self._loops[-1]), nothing, test, lambda: control.is_live)

        with self._loop(node, lambda: is_done.value) as control:
            repeat(UNBOUNDED, trip, control)
            # A loop whose test never fails, and that has no `break`, can only return or raise.
            if is_done.value is False and self._loops[-1].broke.value is False:
                if self._returned.value is False:
                    raise DeadEndError
                write(self._returned, True)  # It is the only way out.

    def _has_left(self, loop: _Loop) -> Value:
        return either(loop.broke.value, self._returned.value)

    @contextmanager
    def _loop(
        self, node: ast.For | ast.While, is_done: Callable[[], Value]
    ) -> Iterator[LoopControl]:
        """Surrounds the trips of a loop, and then interprets its `else`."""
        self._frame.locate(node)
        loop = _Loop(new_cell(False), self._frame.definition.liveness.across[node])
        self._loops.append(loop)
        try:
            yield LoopControl(
                lambda: either(self._has_left(loop), is_done()),
                self._liveness(loop.live),
                list(self._frame.own.values()),
                bool(self._consumer and self._consumer.control.must_unroll),
            )
        finally:
            self._loops.pop()
        write(self._skipping, self._returned.value)
        if node.orelse:
            otherwise = partial(self._block, node.orelse)
            branch(loop.broke.value, nothing, otherwise, partial(self._live_after, node))

    def _trip(self, run: Callable[[], None]) -> None:
        self._clear_exits()
        run()
        write(self._skipping, False)

    def _Break(self, _: ast.Break) -> None:
        commit([(self._loops[-1].broke, True), (self._skipping, True)])

    def _Continue(self, _: ast.Continue) -> None:
        write(self._skipping, True)

    def _Return(self, node: ast.Return) -> None:
        value = self._evaluate(node.value)
        commit([(self._result, value), (self._returned, True), (self._skipping, True)])

    # Simple statements

    def _Expr(self, node: ast.Expr) -> None:
        if not (self._consumer and isinstance(node.value, (ast.Yield, ast.YieldFrom))):
            self._evaluate.discarded = node.value
            self._evaluate(node.value)
            return
        body, control = self._consumer.body, self._consumer.control
        value = self._evaluate(node.value.value)
        if isinstance(node.value, ast.Yield):
            body(value)
        else:
            inner = replace(control, is_live=self._live_after(node), variables=())
            for_each(value, body, replace(inner, raises_at_yield=False))
        # If the consumer has left its loop, the generator returns.
        commit((flag, control.has_stopped()) for flag in (self._returned, self._skipping))

    def _Import(self, node: ast.Import) -> None:
        current().usage.has_imports |= not self._frame.definition.is_library
        for alias in node.names:
            module = evaluate_now(importlib.import_module, alias.name)
            name = alias.asname or alias.name.partition(".")[0]
            self._frame.write(name, module if alias.asname else sys.modules[name])

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        current().usage.has_imports |= not self._frame.definition.is_library
        names = [alias.name for alias in node.names]
        namespace = self._frame.namespace.function.__globals__
        module = evaluate_now(__import__, node.module or "", namespace, None, names, node.level)
        for alias in node.names:
            if not hasattr(module, alias.name):
                throw(ImportError, f"cannot import name {alias.name!r} from {module.__name__!r}")
            self._frame.write(alias.asname or alias.name, get_attribute(module, alias.name))

    def _Pass(self, _: ast.stmt) -> None:
        """Declarations of scope were read beforehand."""

    _Global = _Nonlocal = _Pass

    def _Assign(self, node: ast.Assign) -> None:
        value = self._evaluate(node.value)
        for target in node.targets:
            self._evaluate.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self._evaluate.assign(node.target, self._evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target, evaluate = node.target, self._evaluate
        store: Callable[[Value], None]
        if isinstance(target, ast.Name):
            old, store = evaluate(target), partial(self._frame.write, target.id)
        elif isinstance(target, ast.Attribute):
            owner, name = evaluate(target.value), self._frame.mangled(target.attr)
            self._frame.locate(target)
            old = evaluate.apply(get_attribute, getattr, owner, name)
            store = partial(evaluate.apply, set_attribute, setattr, owner, name)
        else:
            owner, key = evaluate(target.value), evaluate(target.slice)
            self._frame.locate(target)
            old = evaluate.apply(get_item, operator.getitem, owner, key)
            store = partial(evaluate.apply, set_item, operator.setitem, owner, key)
        old, value = usable(old), evaluate(node.value)
        self._frame.locate(node)
        if isinstance(target, ast.Name) and adopt_target(self._frame, target, value):
            old = self._frame.read(target.id)
        op = OPERATORS[type(node.op)]
        store(evaluate.apply(partial(apply_in_place, op), op.in_place, old, value))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                operands = [self._evaluate(x) for x in (target.value, target.slice)]
                self._evaluate.apply(_delete_item, operator.delitem, *operands)
            elif isinstance(target, ast.Attribute):
                operands = [self._evaluate(target.value), self._frame.mangled(target.attr)]
                self._evaluate.apply(partial(call, delattr), delattr, *operands)
            elif not isinstance(target, ast.Name):
                refuse_syntax(node)
            else:
                self._frame.read(target.id)
                self._frame.write(target.id, UNBOUND)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = list(map(self._evaluate, node.decorator_list))
        function = self._evaluate.closure(node)
        for decorator in reversed(decorators):
            function = call(decorator, function)
        self._frame.write(node.name, function)

    def _Assert(self, node: ast.Assert) -> None:
        def failed() -> None:
            args = () if node.msg is None else (self._evaluate(node.msg),)
            self._frame.locate(node)
            raise_(Raisable(AssertionError, args))

        if __debug__:
            branch(self._evaluate.condition(node.test), nothing, failed)

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None and not current().handled:
            refuse("a bare `raise` must be within a handler", "Pass the exception.")
        error = self._evaluate(node.exc) if node.exc else current().handled[-1]
        self._evaluate(node.cause)
        self._frame.locate(node)
        raise_(call(error) if isinstance(error, type) else error)


_EXITS = (ast.Return, ast.Break, ast.Continue)


@on_options
def _delete_item(container: Value, key: Value) -> None:
    if method := special_method(container, "__delitem__"):
        call(method, key)
    elif isinstance(container, Array):
        throw(ValueError, "cannot delete array elements")
    else:
        delete_item(container, key)
