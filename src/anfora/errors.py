"""Source positions, and the errors that point at them."""

from __future__ import annotations

import linecache
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

_MOST_CALLERS_SHOWN = 12
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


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
        while position is not None and position != CALL_SITE:
            yield position
            position = position.caller

    def called_from(self, site: Position | None) -> Position | None:
        """This position, with `site` in place of `CALL_SITE`."""
        if self == CALL_SITE:
            return site
        return self._replace(caller=self.caller.called_from(site)) if self.caller else self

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


CALL_SITE = Position("<call>", 0, "")
"""The caller of a function whose graph several calls share. See Note [Outlining]."""


class CompileError(Exception):
    """A run has got to code that can neither be compiled nor be left to CPython.

    Most often that code lies on a derivative's path. With `strict`, nothing is left to CPython.
    """

    __module__ = "anfora"
    others: Sequence[tuple[str, Position | None]] = ()
    """The further obstacles that were found, each with its cause."""

    def __init__(self, cause: str, position: Position | None = None, advice: str = "") -> None:
        super().__init__(cause, position, advice)

    def __str__(self) -> str:
        cause, position, advice = self.args
        lines = [cause, *_whereabouts(position)]
        if advice:
            lines.append(f"  {advice}")
        if self.others:
            lines.append("There are more obstacles:")
        for cause, position in self.others:
            lines += [f"- {cause}", *_whereabouts(position, shows_callers=False)]
        return "\n".join(lines)


def is_installed(file: str) -> bool:
    """Whether a source file is Python's or a package's, and so not for the user to edit."""
    is_package = not _PACKAGE_FOLDERS.isdisjoint(file.replace("\\", "/").split("/"))
    return is_package or file.startswith(os.path.dirname(os.__file__) + os.sep)


def _whereabouts(position: Position | None, *, shows_callers: bool = True) -> list[str]:
    """The user's own line and its callers, then the line within a package if the cause is there."""
    if position is None:
        return []
    chain = list(position.chain())
    own = next((n for n, place in enumerate(chain) if not is_installed(place.file)), 0)

    def shown(lead: str, place: Position, callers: Sequence[Position]) -> list[str]:
        callers = callers[: _MOST_CALLERS_SHOWN * shows_callers]
        excerpt = (f"      {line}" for line in place.excerpt())
        return [f"  {lead}{place}", *excerpt, *(f"  called from {caller}" for caller in callers)]

    lines = shown("", chain[own], chain[own + 1 :])
    return lines + shown("which gets to ", position, chain[1:own]) if own else lines


class WrongGuessError(Exception):
    """Speculating code has given up, before doing anything. This never reaches the user."""


class HotShapeError(Exception):
    """Code for open sizes asks for code of this call's own shape. This never reaches the user."""


class TrapError(Exception):
    """A run has met what its code was not compiled for. This never reaches the user.

    The function is compiled again, and the run starts over. See Note [Traps].
    """

    journal: Any = None
    """The journal of the run that stopped, which the next one replays."""
    experience: Any = None
    """That of the variant, which now has what the run has learnt."""
    translation: Any = None
    """That of a rehearsal which has learnt nothing, and so is now to be compiled."""

    def __init__(self, learn: Callable[[], object] | None = None) -> None:
        """`learn` notes what the next compilation must allow for."""
        if learn:
            learn()


class DryRunError(Exception):
    """A run that must have no effects has got to one. This never reaches the user."""


class NoTapeError(Exception):
    """A call cannot keep a tape, and has done nothing. This never reaches the user."""

    journal: Any = None
    """What its rehearsals did in Python, from which the call without a tape must go on."""
