"""The front end's one way to the caller's objects. `inputs/lookups.py` implements it.

Nothing that is read from outside may be taken as a constant, since it can change between calls. So
each read becomes a lookup, or a guard.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from anfora.frontend.state.values import Value


class Outside(Protocol):
    def look_up(self, holder: Any, key: str, name: str = "", owner: Any = None) -> Value:
        """What `holder` has under `key` now, or `UNBOUND`. Each call reads and checks it again.

        `name` is for messages. `owner` identifies a holder that is made anew at each use, such as a
        class's `vars`.
        """

    def guard(self, holder: Any, key: str, owner: Any) -> None:
        """Have each call check that `holder` still has the same object under `key`, or none."""

    def look_up_call(self, entry: Any, identity: Hashable, name: str) -> Value:
        """The result of a cached call, as a lookup of the `value` of `entry`."""

    def adopt(self, value: Any, name: str) -> Value:
        """The abstract value of a real object, whose contents each call reads again."""

    def constant_array(self, array: Any) -> Value:
        """An array that was computed while compiling. It is shared, so it is read-only."""

    def assign(self, holder: Any, key: str, value: Value) -> None:
        """Write a global, or a variable of a function that is not compiled."""

    def count_writes(self) -> int:
        """How many writes to the caller's containers have been interpreted."""
