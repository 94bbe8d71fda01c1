"""The interpreter's one way to the caller's objects. `inputs/lookups.py` implements it.

Nothing that is read from outside may be taken as a constant, since it can change between calls. So
each read becomes a hidden argument, or a guard.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from anfora.frontend.state.values import Value


class Outside(Protocol):
    def look_up(self, holder: Any, key: str, name: str = "", owner: Any = None) -> Value:
        """The value that `holder` has now, or UNBOUND. Each call reads and checks it again.

        `owner` identifies a holder that is made anew at each use, such as a class's `vars`.
        """

    def guard(self, holder: Any, key: str, owner: Any) -> None:
        """Each call checks that `holder` has the very same value as now, or still has none."""

    def look_up_call(self, entry: Any, identity: Hashable, name: str) -> Value:
        """The `value` of an entry in a function's cache."""

    def adopt(self, value: Any, name: str) -> Value:
        """A real object that the code has reached, whose contents each call reads again."""

    def constant_array(self, array: Any) -> Value:
        """An array that was computed while compiling. It is shared, so it is read-only."""

    def assign(self, holder: Any, key: str, value: Value) -> None:
        """Write a global, or a variable of a function that is not compiled."""

    def count_writes(self) -> int:
        """How many writes to the caller's containers have been interpreted."""
