"""Keeps host ops and the compiled code around them agreed on the caller's state.

Before an op, what compiled code has assigned is written back, if the op can reach it. What the op
changes is found by watching. If compiled code uses that, the run traps, and from then on the object
is a host value, which is read afresh at each use.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from anfora.frontend.inputs.coherence import Copies, key_of
from anfora.frontend.inputs.encoding import Original
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.frontend.inputs.watching import Variables, Watch


@dataclass
class Surroundings:
    """The caller's state, as one run of a variant depends on it."""

    copies: Copies
    originals: Sequence[Original | None]
    """The caller's containers that are in memory, by their `IDENTITY`."""
    containers: Sequence[tuple[Any, Collection[Any]]]
    """The containers that the program uses, each with the keys."""
    variables: Variables
    arrays: Sequence[Any]
    """The writable arrays among the inputs."""
    written_arrays: Sequence[Any]
    _reaches: dict[Hashable, tuple[Any, Reach]] = field(default_factory=dict)

    def reach_of(self, roots: Sequence[Any]) -> Reach:
        """What code can get at from these objects. It is worked out once in a run."""
        if (key := tuple(map(id, roots))) not in self._reaches:
            self._reaches[key] = roots, Reach(list(roots))
        return self._reaches[key][1]

    @property
    def has_writes(self) -> bool:
        return bool(self.copies.written or self.written_arrays)

    def is_written_within(self, reach: Reach) -> bool:
        containers = (x for written in self.copies.written for x in written.containers)
        keys = [*map(key_of, containers), *map(memory_key, self.written_arrays)]
        return any(map(reach.names, keys))

    def arrays_within(self, reach: Reach) -> list[Any]:
        return [array for array in self.arrays if reach.names(memory_key(array))]

    def watch(self, reach: Reach) -> Watch:
        """Watch all that the program uses. Arrays are costly, so only those within `reach`."""
        watch = Watch()
        for container, keys in self.containers:
            watch.add_container(container, keys)
        watch.add_variables(self.variables)
        for array in self.arrays_within(reach):
            watch.add_array(array)
        return watch
