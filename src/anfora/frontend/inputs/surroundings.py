"""Keeps host ops and the compiled code around them agreed on the caller's state.

Before an op, what compiled code has assigned is written back, if the op can reach it. What the op
changes is found by watching. If compiled code uses that, the run traps, and from then on the object
is a host value, which is read afresh at each use.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from anfora.frontend.inputs.coherence import Copies, key_of
from anfora.frontend.inputs.encoding import Original
from anfora.frontend.inputs.marshal import Route
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.frontend.inputs.watching import Variables, Watch
from anfora.frontend.state.values import WHOLE

_MOST_BYTES_WATCHED = 2**16


@dataclass
class Surroundings:
    """The caller's state, as one run of a variant depends on it."""

    arguments: Sequence[Any]
    copies: Copies
    originals: Sequence[Original | None]
    """The caller's containers that are in memory, by their `IDENTITY`."""
    containers: Callable[[], Sequence[tuple[Any, Collection[Any]]]]
    """Gives the containers that the program uses, each with the keys."""
    variables: Variables
    arrays: Sequence[Any]
    """The writable arrays among the inputs."""
    written_arrays: Sequence[Any]
    shared: dict[Hashable, Callable[[], None]] = field(default_factory=dict)
    """By `memory_key`, the host's arrays whose copies are in use. Each raises if it has changed."""
    _reaches: dict[Hashable, tuple[Any, Reach]] = field(default_factory=dict)
    _new_containers: set[int] = field(default_factory=set)
    _new_arrays: WeakValueDictionary[int, Any] = field(default_factory=WeakValueDictionary)
    """What compiled code has made and then written back, by id."""

    def write_back_within(self, reach: Callable[[], Reach]) -> None:
        for new in self.copies.write_back_within(reach):
            if type(new) is np.ndarray:
                self._new_arrays[id(new)] = new
            else:
                self._new_containers.add(id(new))
            self._reaches.clear()

    @property
    def is_cheaper_watched_whole(self) -> bool:
        """Whether to do without finding what an op can reach, which may take milliseconds."""
        if self._reaches or self.shared or self.copies.written:
            return False
        return sum(array.nbytes for array in self.arrays) <= _MOST_BYTES_WATCHED

    def watch_new(self, reach: Reach | None) -> Watch:
        """Watch what compiled code has made. A trap makes it anew, so a change would be lost."""
        watch = Watch()
        for item in (
            reach.named_objects if reach and (self._new_arrays or self._new_containers) else ()
        ):
            if id(item) in self._new_containers or id(item) in self._new_arrays:
                watch.add_again(item, WHOLE)
        return watch

    def reach_of(self, roots: Sequence[Any], *, is_thorough: bool = False) -> Reach:
        """What code can get at from these objects. A thorough search has no limit."""
        if (key := tuple(map(id, roots))) not in self._reaches:
            self._reaches[key] = roots, Reach(list(roots))
        if is_thorough and self._reaches[key][1].is_cut_short:
            self._reaches[key] = roots, Reach(list(roots), math.inf)
        return self._reaches[key][1]

    def note_run(self, reach: Reach) -> None:
        """Unknown code has run, and may have left the inputs within `reach` for other code."""
        if keys := list(filter(reach.names, self._keys)):
            known = self._reaches.items()
            self._reaches = {k: x for k, x in known if all(map(x[1].may_name, keys))}

    @cached_property
    def _keys(self) -> set[Hashable]:
        """Those of the inputs for which it matters whether they are within reach."""
        containers = (x for written in self.copies.written for x in written.containers)
        return {*map(key_of, containers), *map(memory_key, self.arrays)}

    def is_written_within(self, reach: Reach) -> bool:
        containers = (x for written in self.copies.written for x in written.containers)
        keys = [*map(key_of, containers), *map(memory_key, self.written_arrays)]
        return any(map(reach.may_name, keys))

    def has_host_values_written_within(self, reach: Reach) -> bool:
        holders = (written for written in self.copies.written if written.holds_host_values)
        return any(reach.may_name(key_of(x)) for written in holders for x in written.containers)

    def has_arrays_within(self, reach: Reach) -> bool:
        return any(map(reach.names, map(memory_key, self.arrays)))

    def is_written(self, array: Any) -> bool:
        return any(np.shares_memory(array, other) for other in self.written_arrays)

    def is_had_twice(self, route: Route, others: Iterable[Route], reach: Reach) -> bool:
        """Whether an input array overlaps one of some other inputs, or one within `reach`."""
        array = route.follow(self.arguments)
        if reach.names(memory_key(array)):
            return True
        return any(np.shares_memory(array, other.follow(self.arguments)) for other in others)

    def watch(self, reach: Reach | None) -> Watch:
        """Watch all that the program uses. Arrays are costly, so only those within `reach`."""
        watch = Watch()
        for container, keys in self.containers():
            watch.add_container(container, keys)
        watch.add_variables(self.variables)
        for array in self.arrays:
            if reach is None or reach.may_name(memory_key(array)):
                watch.add_array(array)
        return watch
