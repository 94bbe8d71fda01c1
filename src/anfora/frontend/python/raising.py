"""Raising an exception object."""

from __future__ import annotations

from functools import partial
from types import TracebackType

from anfora.frontend.flow.choices import with_options
from anfora.frontend.python.text import nodes_of, with_message
from anfora.frontend.state.checks import fail, throw
from anfora.frontend.state.hosting import EXISTING
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    Caught,
    Choice,
    Host,
    Number,
    Raisable,
    Text,
    Value,
    class_of,
    describe,
    is_static,
)
from anfora.ir import Failure, Node
from anfora.ir.failure import Operand, Template
from anfora.llvm.runtime import MOST_REPORTED_VALUES

UNKNOWN_TRACEBACK = Caught(
    TracebackType,
    lambda: throw(TypeError, "exceptions must derive from BaseException"),
    lambda: refuse("compiled code has no traceback to hand to CPython"),
)
"""What `__exit__` gets beside an exception. Like that, it shows only its class."""


def raise_(error: Value) -> None:
    """`raise error`."""
    if isinstance(error, Caught):
        error.raise_again()
    if isinstance(error, Raisable) and (host := current().host) and not _can_carry(error):
        error = host.call(error.cls, error.args, gives=error.cls)
    if isinstance(error, Host) and issubclass(error.cls, BaseException):
        fail(Failure(error.cls, (EXISTING,)), [node_of(error.handle)])
    if not isinstance(error, Raisable):
        throw(TypeError, "exceptions must derive from BaseException")

    def from_argument(*done: Value) -> None:
        """Branch on the options and classes of each argument after those `done`, then raise."""
        if len(done) == len(error.args):
            _raise_with(error.cls, *done)
        with_options(
            error.args[len(done) :][:1], partial(with_message, use=partial(from_argument, *done))
        )

    from_argument()


def _can_carry(error: Raisable) -> bool:
    """Whether a check can make the exception. A builtin one may leave out what it only shows."""
    if any(isinstance(x, Host) for x in error.args):
        return False
    plain = (is_static(x) or isinstance(x, (Text, Number, Choice)) for x in error.args)
    return error.cls.__module__ == "builtins" or all(plain)


def _raise_with(cls: type[BaseException], *args: Value) -> None:
    values: list[Node] = []
    arguments: list[object] = []
    for arg in args:
        if isinstance(arg, Text) and not values:
            values += nodes_of(arg)
            arguments.append(Template(arg.template))
        elif isinstance(arg, Number) and arg.node.dtype.kind != "c":
            values.append(arg.node)
            arguments.append(Operand(len(values) - 1))
        elif is_static(arg):
            arguments.append(arg)
        elif cls.__module__ == "builtins":  # Its arguments are only ever shown.
            arguments.append(f"<{class_of(arg).__name__}>")
        else:
            refuse(f"an exception cannot carry {describe(arg)}", "Give it numbers and a message.")
    if len(values) > MOST_REPORTED_VALUES:
        refuse(f"an exception can carry at most {MOST_REPORTED_VALUES} run-time numbers")
    fail(Failure(cls, tuple(arguments)), values)
