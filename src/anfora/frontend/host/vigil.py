"""Watches the caller's state while unknown code runs. See `inputs/surroundings.py`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from types import CellType, ModuleType
from typing import Any

from anfora.boundary.host_state import HostState
from anfora.boundary.signature import Lookup
from anfora.errors import CompileError
from anfora.frontend.host.notes import HostNote
from anfora.frontend.inputs.input_kinds import content_of
from anfora.frontend.inputs.marshal import Route
from anfora.frontend.inputs.reach import Reach
from anfora.frontend.inputs.watching import Watch, owner_of
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.experience import Experience
from anfora.frontend.state.values import WHOLE

_LONGEST_WATCHED = 200


class Vigil:
    """It begins when it is made, just before a host op, and notes at its `end` what has changed."""

    def __init__(self, host: HostState, experience: Experience, reach: Callable[[], Reach]) -> None:
        self._host, self._experience, self._reach = host, experience, reach
        surroundings = host.surroundings
        within = None if surroundings.is_cheaper_watched_whole else reach()
        self._used, self._new = surroundings.watch(within), surroundings.watch_new(within)
        self._undone, self._unused = Watch(), Watch()
        for (_, key), holder in host.undone.items():
            self._undone.add_again(holder, key)

    def watch_unused(self, namespace: dict[str, Any]) -> None:
        """Code that is translated later must not take for a constant what the op leaves behind."""
        reach, watch = self._reach(), self._unused
        for item in reach.named_objects:
            if isinstance(item, Lookup):
                watch.add_lookup(item)
            elif isinstance(item, (ModuleType, type)):
                if not is_of_opaque_package(str(getattr(item, "__module__", item.__name__))):
                    watch.add_container(owner_of(vars(item)))
            elif type(item) in (list, dict, set, deque) and len(item) > _LONGEST_WATCHED:
                self._note_changed(item, WHOLE)
            elif isinstance(item, CellType) or content_of(item) is not None:
                watch.add_container(item)
        if reach.is_unbounded:
            watch.add_container(namespace)

    def end(self, note: HostNote, routes: Mapping[int, Route]) -> None:
        """`routes` lead to the operands that are the caller's arrays."""
        host, unforeseen = self._host, list(self._used.changes())
        note.changes, note.must_trap = [*self._undone.changes(), *unforeseen], bool(unforeseen)
        note.host = host if note.changes else None  # A blank note outlives the call.
        host.undone |= {(id(x.holder), x.key): x.holder for x in unforeseen}
        host.undo += (change.undo for change in note.changes)
        for change in (*note.changes, *self._unused.changes()):
            self._note_changed(owner_of(change.holder), change.key)
        self._refuse_lost_writes(note, {} if unforeseen else routes)  # They may lead nowhere now.
        if not (surroundings := host.surroundings).is_cheaper_watched_whole:
            reach = self._reach()
            for key in filter(reach.may_name, surroundings.shared):
                surroundings.shared[key]()
            surroundings.note_run(reach)

    def _note_changed(self, owner: Any, key: Any) -> None:
        self._experience.changed.setdefault(id(owner), (owner, set()))[1].add(key)

    def _refuse_lost_writes(self, note: HostNote, routes: Mapping[int, Route]) -> None:
        """Raise if the op has written to memory that two copies stand for."""
        if any(self._new.changes()):
            cause = "this runs in CPython, and changes an array or object that compiled code made"
            advice = "Pass that as an argument of its own, or make it before the compiled call."
            raise CompileError(cause, note.place, advice)
        for n in note.changed & routes.keys():
            others = (routes[m] for m in routes if m != n)
            if self._host.surroundings.is_had_twice(routes[n], others, self._reach()):
                cause = "this runs in CPython, and writes to an array that it has in two ways"
                raise CompileError(cause, note.place, "Pass it a copy.")
