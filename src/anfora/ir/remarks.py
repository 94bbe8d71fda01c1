"""Optimisation remarks, which `explain` shows. They cost nothing unless they are collected."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from anfora.errors import Position

Topic = Literal["loop", "copy", "tape", "python"]


class Remark(NamedTuple):
    topic: Topic
    position: Position | None
    text: str


_LISTENER: ContextVar[list[Remark] | None] = ContextVar("anfora.remarks", default=None)


def remark(topic: Topic, position: Position | None, text: Callable[[], str]) -> None:
    """Make a remark. `text` is called only while remarks are being collected."""
    if (remarks := _LISTENER.get()) is not None:
        remarks.append(Remark(topic, position, text()))


@contextmanager
def collecting(remarks: list[Remark]) -> Iterator[None]:
    """Append to `remarks` all that are made within the block."""
    token = _LISTENER.set(remarks)
    try:
        yield
    finally:
        _LISTENER.reset(token)
