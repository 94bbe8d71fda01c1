"""A compiled function: finds the variant that fits a call, or has one compiled."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from anfora.boundary.journal import JOURNAL, Journal, run_with
from anfora.boundary.signature import MISMATCH, OVERLAP
from anfora.boundary.targets import Transformed, title_of
from anfora.driver import error_state
from anfora.driver.compiler import Request, compile_variant, rehearsal_for
from anfora.driver.hosted_variant import HostedVariant
from anfora.driver.hot_shapes import watching_shapes
from anfora.driver.recompile_log import History, argument_names
from anfora.driver.settings import NATIVE, config
from anfora.driver.variants import WRONG_GUESS, Variants
from anfora.errors import CompileError, HotShapeError, Position, TrapError, WrongGuessError
from anfora.frontend.entry import position_of
from anfora.frontend.source.locate import is_library
from anfora.frontend.state.experience import Experience
from anfora.frontend.state.overloads import DEPENDENTS
from anfora.ir import Program, clone_program
from anfora.ir.arguments import conform_arguments
from anfora.support.pickling import Wrapper

if TYPE_CHECKING:
    from anfora.optimizer.patterns import Rule

MOST_VARIANTS = 1000
_HOT_SHAPE = "one shape of its arguments has come up often"
_TRAPPED = "code that runs in CPython did something new, or a run got to a trap"
_MOST_RESTARTS = 3000
_OVERLAPPING = "an array that it writes overlaps another input"


class Compiled(Transformed, Wrapper):
    """What `jit`, `grad` and the other transforms return. It keeps its compiled variants."""

    def __init__(
        self,
        target: Any,
        function: Any,
        rules: Iterable[Rule],
        backend: str | None = None,
        strict: bool | None = None,
    ) -> None:
        self._strict = strictness_of(function, strict)
        self._backend: str | None = backend or backend_of(function)
        self._own_rules = tuple(rules)
        inherited = inner._rules if (inner := _compiled_in(function)) else ()
        self._rules: tuple[Rule, ...] = (*self._own_rules, *inherited)
        if self._rules:
            _require_rules(self._rules)
        functools.update_wrapper(self, function, updated=())
        self._target = target
        self._variants = Variants()
        self._shapes: dict[Any, Any] = {}
        DEPENDENTS.add(self)
        self._history = History()
        self._warned: set[Position] = set()
        is_transform = isinstance(function, FunctionType) and is_library(function)
        self._has_plain_form = target is function and not is_transform

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # This frame is half the cost of a small call, so the common way through it is kept short.
        if config._disable_jit and self._has_plain_form:
            return self.__wrapped__(*args, **kwargs)
        if error_state.current() is not error_state.passive and error_state.active_modes():
            return self._call_under_error_state(args, kwargs)
        if kwargs:
            variants, values = self._variants.taking(tuple(kwargs)), (*args, *kwargs.values())
        else:
            variants, values = self._variants.positional, args
        inputs_overlap, cause, trap = False, "", None
        for variant in variants:
            try:
                result = variant(*values)
            except WrongGuessError:
                cause = WRONG_GUESS
                break
            except HotShapeError:
                self._specialise(args, kwargs)
                return self(*args, **kwargs)
            except TrapError as error:
                trap, cause = self._withdrawn(variant, error), _TRAPPED
                break
            if result is OVERLAP:
                inputs_overlap, cause = True, _OVERLAPPING
            elif result is not MISMATCH:
                return result
        if cause is WRONG_GUESS:
            return self._call_without_guessing(args, kwargs)
        request = replace(self._request(args, kwargs), inputs_overlap=inputs_overlap)
        cause, self._variants.why_empty = cause or self._variants.why_empty, ""
        return self._compile_and_call(request, cause, trap)

    def _call_under_error_state(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A call for which NumPy must act on floating-point errors, so only CPython can make it."""
        allows_cpython = self._request(args, kwargs).experience is not None
        if self._has_plain_form and allows_cpython:
            return self.__wrapped__(*args, **kwargs)
        raise error_state.refusal(position_of(self._target))

    def _withdrawn(self, variant: Callable[..., Any], trap: TrapError) -> TrapError:
        """Drop a variant that has trapped."""
        self._variants.withdraw(variant)
        return trap.with_traceback(None)

    def _call_without_guessing(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A guess has failed. That ends guessing, unless the call turns out to raise anyway."""
        guessing = self._variants
        self._variants = guessing.careful
        try:
            return self(*args, **kwargs)
        except BaseException:
            if self._variants is guessing.careful:
                self._variants = guessing
            raise

    def _specialise(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Put code for this call's own sizes before the other variants."""
        request = replace(self._request(args, kwargs), fixes_sizes=True, shapes={})
        with suppress(CompileError):
            variant = self._compiled(replace(request, warned=self._warned), _HOT_SHAPE)
            if not isinstance(variant, HostedVariant):
                self._variants.prepend(tuple(kwargs), variant)

    def _drop_variants(self, cause: str) -> None:
        self._variants = Variants(speculates=self._variants.speculates, why_empty=cause)

    def _request(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Request:
        is_first = not self._variants.taking(tuple(kwargs))
        backend = self._backend or config.backend
        options = is_first, self._shapes, self._variants.speculates, backend
        is_strict = config.strict if self._strict is None else self._strict
        experience = Experience() if backend == NATIVE and not is_strict else None
        return Request(self._target, args, kwargs, self._rules, False, *options, experience)

    def _studied(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Request:
        """A request that knows what earlier calls, and runs without effects, show of host ops."""
        request, journal = self._request(args, kwargs), Journal()
        known = [x for x in self._variants.taking(tuple(kwargs)) if isinstance(x, HostedVariant)]
        if known and request.experience:
            request = replace(request, experience=known[-1].experience)
        journal.is_dry = True
        for _ in range(_MOST_RESTARTS if request.experience else 0):
            try:
                if variant := rehearsal_for(request):
                    run_with(journal, variant, *args, *kwargs.values())
            except TrapError as trap:
                journal.restart()
                if not trap.translation:
                    continue
            break
        return request

    def _compile_and_call(self, request: Request, cause: str, trap: TrapError | None) -> Any:
        """Compile and run until a run ends. Each goes on from the journal of the one before."""
        journal: Journal | None = JOURNAL.get()
        is_function = not isinstance(request.target, Program)
        request = replace(request, rehearses=True, warned=self._warned, takes_shortcuts=is_function)
        for _ in range(_MOST_RESTARTS):
            if trap:
                journal = trap.journal
                request = replace(request, experience=trap.experience, rehearsed=trap.translation)
                request = replace(request, takes_shortcuts=False)
                trap.journal.restart()
            try:
                variant, trap = self._new_variant(request, cause), None
            except BaseException as error:
                if journal:
                    journal.give_up(error)
                raise
            try:
                result = run_with(journal, variant, *request.args, *request.kwargs.values())
            except WrongGuessError:
                if journal is None:
                    return self._call_without_guessing(request.args, request.kwargs)
                self._variants = Variants(speculates=False)
                request, cause = replace(request, speculates=False, rehearsed=None), WRONG_GUESS
                continue
            except TrapError as error:
                is_rehearsal = isinstance(variant, HostedVariant) and variant.is_rehearsal
                trap, cause = self._withdrawn(variant, error), cause if is_rehearsal else _TRAPPED
                continue
            if result is MISMATCH and request.takes_shortcuts:
                request = replace(request, takes_shortcuts=False, rehearsed=None)
                continue
            if result is MISMATCH:
                cause = "an argument or a global changed while the function was being compiled"
                raise CompileError(cause, position_of(self._target), "Call it again.")
            if result is not OVERLAP:
                if request.experience and request.experience.makes_classes and self._has_plain_form:
                    self._leave_to_cpython(tuple(request.kwargs))
                return result
            request, cause = replace(request, inputs_overlap=True, rehearsed=None), _OVERLAPPING
        cause = "what runs in CPython keeps giving results of new types"
        raise CompileError(cause, position_of(self._target), "Compile a smaller part.")

    def _leave_to_cpython(self, keywords: tuple[str, ...]) -> None:
        """Run the plain function from now on, since each call would be compiled again."""

        def plain(*values: Any) -> Any:
            count = len(values) - len(keywords)
            named = dict(zip(keywords, values[count:], strict=True))
            return self.__wrapped__(*values[:count], **named)

        self._variants.replace(keywords, [plain])

    def _new_variant(self, request: Request, cause: str) -> Callable[..., Any]:
        if len(self._variants) >= MOST_VARIANTS:
            raise CompileError(
                f"{request.title} has been compiled for {MOST_VARIANTS:,} kinds of arguments",
                position_of(self._target),
                "Pass what changes as a number or an array, not a string, a tuple or a function.",
            )
        variant = self._compiled(request, cause)
        has_open_sizes = None in self._shapes.values() and request.backend == NATIVE
        if has_open_sizes and not isinstance(variant, HostedVariant):
            variant = watching_shapes(variant)
        if not (isinstance(variant, HostedVariant) and variant.is_rehearsal):
            self._variants.append(tuple(request.kwargs), variant)
        return variant

    def _compiled(self, request: Request, cause: str) -> Callable[..., Any]:
        names = argument_names(self.__wrapped__, len(request.args), list(request.kwargs))
        record = functools.partial(self._history.record, request.title, names, cause)
        try:
            return compile_variant(replace(request, when_done=record))
        except CompileError as error:
            raise error.with_traceback(None) from error.__cause__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        """A bound method is pickled by its name, so `slope = grad(energy)` needs its own."""
        if getattr(owner, getattr(self, "__name__", name), self) is not self:
            self.__name__, self.__qualname__ = name, f"{owner.__qualname__}.{name}"

    def _arguments(self) -> tuple[Any, ...]:
        return self._target, self.__wrapped__, self._own_rules, self._backend, self._strict

    def __repr__(self) -> str:
        return f"<compiled {title_of(self._target)}>"


def backend_of(function: Any) -> str | None:
    return inner._backend if (inner := _compiled_in(function)) else None


def strictness_of(function: Any, strict: bool | None) -> bool | None:
    inner = _compiled_in(function)
    return bool(strict) if strict is not None else inner._strict if inner else None


def _compiled_in(function: Any) -> Compiled | None:
    """A transform takes over the options of a compiled function, or method, that it is given."""
    inner = function.__func__ if isinstance(function, MethodType) else function
    return inner if isinstance(inner, Compiled) else None


def _require_rules(rules: Iterable[object]) -> None:
    from anfora.optimizer.patterns import (
        Rule,  # The optimizer is imported only by those who need it.
    )

    if not all(isinstance(rule, Rule) for rule in rules):
        raise TypeError("`rules` must be made with anfora.opt.rule")


class CompiledProgram(Compiled):
    """Takes and returns what `anfora.ir.interpret` does."""

    def __init__(self, program: Program, rules: Iterable[Rule], backend: str | None) -> None:
        super().__init__(clone_program(program), None, rules, backend)
        self.__qualname__ = program.entry.name

    def _request(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Request:
        return super()._request(conform_arguments(self._target, args), kwargs)

    def _arguments(self) -> tuple[Any, ...]:
        return self._target, self._own_rules, self._backend

    def __repr__(self) -> str:
        return f"<compiled {self.__qualname__}>"

    def __call__(self, /, *args: Any) -> Any:
        return super().__call__(*conform_arguments(self._target, args))
