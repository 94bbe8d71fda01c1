"""The error by which the front end gives up an attempt."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

from anfora.errors import CompileError, Position

Reason: TypeAlias = tuple[str, Position | None, str]
"""A refusal's cause, position and advice. Unlike the error, it keeps no frames alive."""


class RefusalError(CompileError):
    """A refusal that may go away if the plan grants some of its `blame`.

    That holds `Storage`s, `Concession`s and nodes. An integer input asks to be a constant, a table
    to be of fixed length, and a loop's parameter for the loop to be peeled or unrolled.
    """

    def __init__(
        self, cause: str, position: Position | None, advice: str, blame: Iterable[Any] = ()
    ) -> None:
        super().__init__(cause, position, advice)
        self.blame = set(blame)
        self.fallbacks: list[tuple[dict[Any, Reason], Hashable]] = []
        """What else could be done, the nearest first: each a table of `Experience`, and a key."""
