"""Remembers which sizes of a function's inputs change, so that those are left symbolic."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

InputPath = tuple[Hashable, ...]
"""Names an input: its argument's position or its lookup, then positions within containers."""


@dataclass
class Sizes:
    """Which sizes of a function's inputs have changed from one compilation to another."""

    seen: dict[InputPath, int | None] = field(default_factory=dict)
    """The size at each path, or None if there have been several."""
    are_symbolic: bool = True
    """Whether a size that has changed is left to the running program."""
    has_left_any: bool = False
    """Whether any size has been made symbolic, so that exact sizes are worth a try on a refusal."""

    def is_left_open(self, path: InputPath, size: int) -> bool:
        """Note the size at `path`, and say whether it is to be symbolic.

        Sizes below 2 stay constants, since they broadcast and index differently.
        """
        if self.seen.setdefault(path, size) != size:
            self.seen[path] = None
        is_open = self.are_symbolic and self.seen[path] is None and size > 1
        self.has_left_any |= is_open
        return is_open
