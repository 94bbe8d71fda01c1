"""Source positions, and the errors that point at them."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from typing import NamedTuple

_MOST_CALLERS_SHOWN = 12


class Position(NamedTuple):
    """A place in the user's source, with the call that led there. Columns count UTF-8 bytes."""

    file: str
    line: int
    function: str
    columns: tuple[int, int] | None = None
    caller: Position | None = None

    def chain(self) -> Iterator[Position]:
        """This position, then its callers from the innermost outwards."""
        position: Position | None = self
        while position is not None:
            yield position
            position = position.caller

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}"

    def excerpt(self) -> list[str]:
        """The source line, with carets under the columns."""
        line = linecache.getline(self.file, self.line).rstrip()
        if not line:
            return []
        text = line.lstrip()
        if self.columns is None:
            return [text]
        start, end = (len(line.encode()[:c].decode(errors="ignore")) for c in self.columns)
        return [text, " " * (start - len(line) + len(text)) + "^" * max(end - start, 1)]


class CompileError(Exception):
    """Anfora cannot compile this code, and none of it has run.

    It is also raised at run time, if a run gets to a point where a derivative is unknown.
    """

    __module__ = "anfora"

    def __init__(self, cause: str, position: Position | None = None, advice: str = "") -> None:
        super().__init__(cause, position, advice)

    def __str__(self) -> str:
        cause, position, advice = self.args
        lines = [cause]
        if position is not None:
            _, *callers = position.chain()
            lines.append(f"  {position}")
            lines += [f"      {line}" for line in position.excerpt()]
            lines += [f"  called from {caller}" for caller in callers[:_MOST_CALLERS_SHOWN]]
        if advice:
            lines.append(f"  {advice}")
        return "\n".join(lines)


class WrongGuessError(Exception):
    """Speculating code has given up, before doing anything. This never reaches the user."""


class NoTapeError(Exception):
    """A call cannot keep a tape, and has done nothing. This never reaches the user."""
