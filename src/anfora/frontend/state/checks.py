"""Code that compiles to a raise: checks, and paths that always end in an exception."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from anfora.frontend.state.folding import run_guarded
from anfora.ir import Constant, Failure, Graph, Node, active_builder, constant_of
from anfora.ops.control import check

BEYOND_64_BITS = "the result does not fit in 64 bits, which is what a compiled int has"


class Limit(Failure):
    """A failure where CPython would go on. No handler catches it, as that would hide the limit."""


class DeadEndError(Exception):
    """The path being interpreted always raises, so nothing after this point runs."""

    def __init__(self) -> None:
        self.graph = active_builder().graph
        """Where the path ends. Only code that goes on in this graph may be left out."""

    def require_ending_in(self, graph: Graph) -> None:
        """Assert that the path ends in `graph`. If not, live code would be dropped in silence."""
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
    """Emit a check that always fails, and end the path. `values` fill the failure's message."""
    _check(Constant(False), failure, list(values))
    raise DeadEndError


def beyond_64_bits() -> NoReturn:
    fail(Limit(OverflowError, (BEYOND_64_BITS,)))


def throw(cls: type[BaseException], message: str) -> NoReturn:
    """Compile `raise cls(message)`, which ends the path."""
    fail(Failure(cls, (message,)))


def require(ok: Node, cls: type[BaseException], template: str, *values: Any) -> None:
    """Raise at run time unless `ok`. `values` fill the template's braces."""
    _check(ok, Failure.saying(cls, template), values)


def require_supported(ok: Node, cls: type[BaseException], template: str, *values: Any) -> None:
    """As `require`, for a limit of compiled code."""
    _check(ok, Limit.saying(cls, template), values)


def _check(ok: Node, error: Failure, values: Sequence[Any]) -> None:
    condition = _CONDITION.get(None)
    check(ok if condition is None else ~condition | ok, *values, error=error)
    if constant_of(ok) is False:
        raise DeadEndError


def evaluate_now(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function on constants while compiling. What it raises, the compiled code raises."""
    try:
        with np.errstate(all="ignore"):
            return run_guarded(function, *args, **kwargs)
    except Exception as error:
        # NumPy's `AxisError` is rebuilt from its fields, and a private class by a public base.
        arguments = (error.axis, error.ndim) if hasattr(error, "ndim") else error.args  # type: ignore[attr-defined]
        cls = next(c for c in type(error).__mro__ if not c.__name__.startswith("_"))
        if cls.__name__ == "UFuncTypeError":
            cls, arguments = TypeError, (str(error),)
        fail(Failure(cls, tuple(arguments)))
