"""What the journal keeps of a host op, and how a later run finds it. See Note [Traps]."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from anfora.boundary.draws import Streak
from anfora.boundary.host_state import HostState
from anfora.errors import Position
from anfora.frontend.host.outlines import (
    operands_in,
)
from anfora.frontend.inputs.watching import Change


class OpKey(NamedTuple):
    """Names an op in each translation of a function."""

    position: Position | None
    name: tuple[Any, str, bool]
    """Its syntax, its callee's name, and whether its result is unused."""
    tracked: tuple[Hashable, ...]
    """The varieties of the tracked operands, which settle their numbers."""
    operands: tuple[Hashable, ...]


@dataclass(slots=True)
class HostNote:
    """What one run of a host op did."""

    key: OpKey
    may_be_skipped: bool
    found: Any = None
    """The capture of its result."""
    operands: Sequence[Any] = ()
    """The host values that it was given."""
    left: dict[int, Any] = field(default_factory=dict)
    """The copies of operands that it changed or kept, by their numbers."""
    changed: frozenset[int] = frozenset()
    kept: frozenset[int] = frozenset()
    """The numbers of the arrays that it kept."""
    changes: Sequence[Change] = ()
    """What it changed in the caller's state."""
    host: HostState | None = None
    must_trap: bool = False
    """Whether it changed something of which the running code has a copy."""
    streak: Streak | None = None

    @property
    def place(self) -> Position | None:
        return self.key.position

    def answers(self, key: OpKey, operands: Sequence[Any] | None) -> bool:
        """Whether it is the note of this op, whose operands may since have changed their form."""
        if key is not self.key and key != self.key:
            if self.may_be_skipped or (key.position, key.name) != (self.place, self.key.name):
                return False
            count = max([*self.left, *operands_in(self.found)], default=-1) + 1
            if key.tracked[:count] != self.key.tracked[:count]:
                return False
        return operands is None or all(any(x is y for y in operands) for x in self.operands)

    def redo(self) -> None:
        for change in self.changes if self.host else ():
            change.redo()
            self.host.undo.append(change.undo)  # type: ignore[union-attr]
