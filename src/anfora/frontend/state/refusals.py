"""The two ways that code goes wrong: it cannot be compiled, or it compiles to a raise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import field
from typing import Any, NoReturn

import numpy as np

from anfora.analysis.aliases import base_of
from anfora.errors import CompileError, Position
from anfora.frontend.state.values import (
    Cell,
    Choice,
    Conflict,
    Mixed,
    Number,
    Site,
    Text,
    Value,
    is_static,
)
from anfora.ir import Apply, Constant, Failure, Graph, Node, Parameter, active_builder, constant_of
from anfora.ir.types import Aggregate, Array, Table, is_scalar
from anfora.ops.arrays.memory import load
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of, check
from anfora.support.frozen import frozen

BEYOND_64_BITS = "the result does not fit in 64 bits, which is what a compiled int has"


@frozen
class Storage:
    """Asks that the containers made at a site live in memory."""

    site: Site
    is_resizable: bool
    rows: Sequence[Value] = field(default=(), compare=False)
    """Some of what they will hold, which saves an attempt."""


@frozen
class Concession:
    """Says that this site could do without a constant, with slower code."""

    site: Site
    may_peel: bool = False
    """Whether interpreting a loop's first trip by itself would do instead."""


def storage_for(*cells: Cell, is_resizable: bool, rows: Sequence[Value] = ()) -> set[Storage]:
    return {Storage(site, is_resizable, rows) for cell in cells for site in cell.sites}


class RefusalError(CompileError):
    """A refusal that may go away if `blame` is granted: its nodes ask to be constants."""

    def __init__(
        self, cause: str, position: Position | None, advice: str, blame: Iterable[Any] = ()
    ) -> None:
        super().__init__(cause, position, advice)
        self.blame = set(blame)


class Limit(Failure):
    """Raised where CPython would go on. No handler gets it, or the difference would be silent."""


class DeadEndError(Exception):
    """The path being interpreted always raises, so nothing after this point runs."""

    def __init__(self) -> None:
        self.graph = active_builder().graph
        """Where the path ends. Only code that goes on in this graph may be left out."""

    def require_ending_in(self, graph: Graph) -> None:
        """Were it taken for the end of another graph, code would be dropped without a word."""
        if self.graph is not graph:
            raise AssertionError("a path ends outside the graph that is being built") from self


_CONDITION: ContextVar[Node] = ContextVar("anfora.condition_of_checks")


@contextmanager
def checking_only_if(condition: Node) -> Iterator[None]:
    """Checks that are made within pass wherever the condition is false."""
    token = _CONDITION.set(condition & _CONDITION.get(condition))
    try:
        yield
    finally:
        _CONDITION.reset(token)


def refuse(cause: str, advice: str = "", blame: Iterable[Any] = ()) -> NoReturn:
    raise RefusalError(cause, active_builder().position, advice, blame)


def usable(value: Value) -> Value:
    if isinstance(value, Conflict):
        position = value.position or active_builder().position
        raise RefusalError(value.cause, position, value.advice, value.blame)
    return value


def origins(value: Value) -> set[Node]:
    """The inputs, parameters and tables that an integer comes from, if it depends on no data."""
    if isinstance(value, (tuple, Choice)):
        return set().union(*map(origins, value if isinstance(value, tuple) else value.flags))
    if isinstance(value, Text):
        return origins(value.numbers)
    found: set[Node] = set()
    pending, seen = [value.node] if isinstance(value, Number) else [], set()
    pending += [value.tag] if isinstance(value, Mixed) else []
    while pending:
        node = pending.pop()
        if node in seen or isinstance(node, Constant):
            continue
        seen.add(node)
        if isinstance(node.type, Array) and (not is_scalar(node.type) or node.dtype.kind in "fc"):
            return set()
        if isinstance(node, Graph):
            pending += node.results
        elif isinstance(node, Parameter) or isinstance(node.type, Table) or _is_input(node):
            found.add(node)
        elif isinstance(node, Apply) and node.op is load and _is_field(node.args[0]):
            found.add(base_of(node.args[0]))
        elif (
            isinstance(node, Apply) and node.op is tuple_getitem and (arms := arms_of(node.args[0]))
        ):
            pending += [arms[0], *(arm.results[node.attrs["index"]] for arm in arms[1:])]
        elif isinstance(node, Apply):
            pending += node.args
    return found


def _is_field(reference: Node) -> bool:
    return isinstance(base_of(reference).type, Table)


def _is_input(node: Node) -> bool:
    while isinstance(node, Apply) and node.args and isinstance(node.args[0].type, Aggregate):
        node = node.args[0]
    return isinstance(node, Parameter)


def constant(value: Value, role: str) -> Any:
    """A value that must be known at compile time, because a type depends on it."""
    if isinstance(value, tuple):
        return tuple(constant(item, role) for item in value)
    if not is_static(value):
        refuse(
            f"{role} must be known when compiling, but here it is computed from data",
            "Use a literal, an integer argument or a size of an array.",
            origins(value),
        )
    return value


def fail(failure: Failure, values: Iterable[Node] = ()) -> NoReturn:
    _check(Constant(False), failure, list(values))
    raise DeadEndError


def beyond_64_bits() -> NoReturn:
    fail(Limit(OverflowError, (BEYOND_64_BITS,)))


def throw(kind: type[BaseException], message: str) -> NoReturn:
    fail(Failure(kind, (message,)))


def require(ok: Node, kind: type[BaseException], template: str, *values: Any) -> None:
    """Raise at run time unless `ok`. `values` fill the template's braces."""
    _check(ok, Failure.saying(kind, template), values)


def require_supported(ok: Node, kind: type[BaseException], template: str, *values: Any) -> None:
    """As `require`, for a limit of compiled code."""
    _check(ok, Limit.saying(kind, template), values)


def _check(ok: Node, error: Failure, values: Sequence[Any]) -> None:
    condition = _CONDITION.get(None)
    check(ok if condition is None else ~condition | ok, *values, error=error)
    if constant_of(ok) is False:
        raise DeadEndError


def evaluate_now(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Let CPython compute on constants. What it raises, the compiled code raises."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except Exception as error:
        arguments = (error.axis, error.ndim) if hasattr(error, "ndim") else error.args  # type: ignore[attr-defined]
        kind = next(c for c in type(error).__mro__ if not c.__name__.startswith("_"))
        if kind.__name__ == "UFuncTypeError":
            kind, arguments = TypeError, (str(error),)
        fail(Failure(kind, tuple(arguments)))
