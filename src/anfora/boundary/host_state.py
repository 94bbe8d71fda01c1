"""What one call holds in Python for its host ops, across any restarts. See Note [Traps]."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from anfora.errors import Position


class Exposure(NamedTuple):
    """A host op that was given an active value: where it is, and why it was not compiled."""

    position: Position | None
    cause: str


@dataclass
class Held:
    """Where the arguments of functions with custom rules may have got to in CPython."""

    handles: dict[int, Exposure] = field(default_factory=dict)
    """The host values that were computed from one."""
    keepers: dict[int, tuple[Any, Exposure, int]] = field(default_factory=dict)
    """The unknown code that saw one: by its id what that can reach, with the op and the time."""


@dataclass
class Taint:
    """Where active values may have got to in CPython. See Note [Cut derivatives].

    Times are positions in the journal, so that a second run of the same ops agrees with the first.
    """

    handles: dict[int, Exposure] = field(default_factory=dict)
    """The host values that were computed from an active value."""
    state: Exposure | None = None
    """The first unknown code that saw one, and may have left it anywhere."""
    state_since: float = math.inf
    floats: Exposure | None = None
    """The first op that gave compiled code a float that was computed from one."""
    floats_since: float = math.inf
    files: dict[tuple[int, int], tuple[Exposure, int]] = field(default_factory=dict)
    """The files that one was logged or printed to, by device and inode, each with the time."""
    held: Held = field(default_factory=Held)


@dataclass
class HostState:
    objects: list[Any] = field(default_factory=list)
    """The host values. A handle is a position here, or the complement of one in `inputs`."""
    inputs: list[Any] = field(default_factory=list)
    """The caller's objects that the running variant refers to."""
    taint: Taint = field(default_factory=Taint)
    may_be_tainted: bool = False
    """What stands for `taint.state` in a rehearsal, whose ops have no marks."""
    surroundings: Any = None
    """The running variant's view of the caller's state: see `frontend/inputs/surroundings.py`."""
    undo: list[Callable[[], object]] = field(default_factory=list)
    """What would put the caller's state back as it was when the call began, in order of making."""
    undone: dict[tuple[int, Any], Any] = field(default_factory=dict)
    """The holders, by id and key, whose changes a trap undoes. All later ones must be noted too."""
    contexts: list[Any] = field(default_factory=list)
    """The context managers that have been entered, and not left."""
    final_checks: list[Callable[[Any], None]] = field(default_factory=list)
    """Given the result, they raise if a copy has not stood for its original throughout."""
    seconds: dict[Position | None, float] = field(default_factory=lambda: defaultdict(float))
    """The time that each line has spent in CPython."""
    noted_bytes: int = 0
    """The size of the arrays in the journal that could have been computed again instead."""

    def object_of(self, handle: int) -> Any:
        return self.objects[handle] if handle >= 0 else self.inputs[~handle]

    def handle_of(self, value: Any) -> int:
        self.objects.append(value)
        return len(self.objects) - 1

    def roll_back(self) -> None:
        while self.undo:
            self.undo.pop()()
        self.objects, self.taint, self.surroundings = [], Taint(), None
        self.seconds.clear()

    def leave_contexts(self, error: BaseException) -> None:
        """Leave the contexts that compiled code could not, as an error was not for it to catch."""
        while self.contexts:
            manager = self.contexts.pop()
            type(manager).__exit__(manager, type(error), error, error.__traceback__)
