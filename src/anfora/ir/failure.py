"""The exception that a failed `check` raises, and its traceback through the user's lines."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import TracebackType
from typing import Any

from anfora.errors import Position


@dataclass(frozen=True)
class Template:
    """A text that `str.format` fills with an op's run-time values."""

    text: str

    def filled(self, scalars: Sequence[Any]) -> str:
        return self.text.format(*map(_plain, scalars))


def _plain(scalar: Any) -> Any:
    """A Python number, where one holds just the same as this NumPy scalar."""
    return scalar.item() if scalar.dtype in ("?", "i8", "f8") else scalar


@dataclass(frozen=True)
class Operand:
    """Stands for an argument of an exception: the check's run-time value at `index`."""

    index: int


class Existing:
    """Stands for all of an exception's arguments, where the exception itself already exists."""

    def __init__(self, find: Callable[..., BaseException]) -> None:
        self.find = find
        """Gives the exception, from the check's run-time values."""


@dataclass(frozen=True)
class Failure:
    """The exception that a check raises: its class, and arguments that are completed at run time.

    An argument is a `Template`, an `Operand` or a constant.
    """

    kind: type[BaseException]
    arguments: tuple[Any, ...] = ()

    @classmethod
    def saying(cls, kind: type[BaseException], text: str) -> Failure:
        """A failure whose one argument is a message. Braces in `text` take run-time values."""
        return cls(kind, (Template(text),))

    def exception(self, values: Sequence[Any]) -> BaseException:
        """The exception itself, given the check's run-time values."""
        if self.arguments and isinstance(self.arguments[0], Existing):
            return self.arguments[0].find(*values)

        def filled(argument: Any) -> Any:
            if isinstance(argument, Operand):
                return _plain(values[argument.index])
            return argument.filled(values) if isinstance(argument, Template) else argument

        return self.kind(*map(filled, self.arguments))


def located(error: BaseException, position: Position | None) -> BaseException:
    """Give `error` the traceback that CPython would show for `position`, above its own."""
    traceback = error.__traceback__
    for place in position.chain() if position else ():
        frame = _paused_at(place).gi_frame
        traceback = TracebackType(traceback, frame, frame.f_lasti, place.line)
    return error.with_traceback(traceback)


@lru_cache(maxsize=1024)
def _paused_at(place: Position) -> Any:
    """A generator that is paused at this position, since a traceback needs a real frame.

    Unlike a function's frame, a generator's keeps no caller's variables alive.
    """
    next(generator := placed_at(place, "lambda: (yield)", {"__builtins__": {}})())
    return generator


def placed_at(place: Position, function: str, namespace: dict[str, Any]) -> Any:
    """The function with this text, whose frames show as being at `place`."""
    start, end = place.columns or (0, 0)
    stub = ast.parse(function, mode="eval")
    for node in ast.walk(stub):
        vars(node).update(
            lineno=place.line, end_lineno=place.line, col_offset=start, end_col_offset=end
        )
    made = eval(compile(stub, place.file, "eval"), namespace)
    made.__code__ = made.__code__.replace(co_name=place.function)
    return made
