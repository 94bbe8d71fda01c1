"""Code that compiles to a raise: checks, and paths that always end in an exception."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from anfora.ir import Constant, Failure, Graph, Node, active_builder, constant_of
from anfora.ops.control import check

BEYOND_64_BITS = "the result does not fit in 64 bits, which is what a compiled int has"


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
