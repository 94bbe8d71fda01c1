"""Remarks on what matters for speed. They cost nothing unless a report is listening."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from anfora.errors import Position

Topic = Literal["loop", "copy", "tape"]


class Remark(NamedTuple):
    topic: Topic
    position: Position | None
    text: str


_LISTENER: ContextVar[list[Remark] | None] = ContextVar("anfora.remarks", default=None)


def remark(topic: Topic, position: Position | None, text: Callable[[], str]) -> None:
    if (remarks := _LISTENER.get()) is not None:
        remarks.append(Remark(topic, position, text()))


@contextmanager
def collecting(remarks: list[Remark]) -> Iterator[None]:
    token = _LISTENER.set(remarks)
    try:
        yield
    finally:
        _LISTENER.reset(token)
