"""Finds out what Python code changes in the caller's state, in a form that can be undone."""

from __future__ import annotations

import gc
import operator
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import CellType, MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from anfora.boundary.signature import MISSING, Lookup
from anfora.frontend.inputs.input_kinds import OuterVariable
from anfora.frontend.state.classes import attributes_of
from anfora.frontend.state.values import LENGTH, WHOLE


class Change(NamedTuple):
    """`key` of `holder` has changed. It is `WHOLE` for anything but one item or attribute."""

    holder: Any
    key: Any
    undo: Callable[[], object]
    redo: Callable[[], object]


def owner_of(holder: Any) -> Any:
    """The one object that stands for a holder, of which a class's `vars` is only a view."""
    return gc.get_referents(holder)[0] if isinstance(holder, MappingProxyType) else holder


def _assign(holder: Any, key: Any, value: Any) -> None:
    put: Any
    remove: Any
    if isinstance(holder, MappingProxyType):  # Only `setattr` keeps the class's caches true.
        classes = (x for x in gc.get_referrers(owner_of(holder)) if isinstance(x, type))
        holder, put, remove = next(classes), type.__setattr__, type.__delattr__
    elif isinstance(holder, dict):
        put, remove = type(holder).__setitem__, type(holder).__delitem__
    else:
        put, remove = object.__setattr__, object.__delattr__
    if value is not MISSING:
        put(holder, key, value)
    elif Lookup(holder, key).get() is not MISSING:
        remove(holder, key)


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, (list, deque)) else container.update)(items)


def _flat(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _copy(container: Any) -> Any:
    return dict(container) if isinstance(container, dict) else list(container)


def are_same_objects(old: Collection[Any], new: Collection[Any]) -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))


class Variables:
    """Many lookups, which can be read at once without a Python frame for each."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self.lookups = lookups
        self._readers = [
            partial(x.holder.get, x.key, MISSING) if isinstance(x.holder, Mapping) else x.get
            for x in lookups
        ]

    def read(self) -> list[Any]:
        return list(map(operator.call, self._readers))


class Watch:
    """Some of the caller's state, as it is when each part is added."""

    def __init__(self) -> None:
        self._items: list[tuple[Lookup, Any, Any]] = []
        self._wholes: list[tuple[Any, Any, Any]] = []
        self._variables: tuple[Variables, list[Any]] | None = None
        self._arrays: list[tuple[Any, Any]] = []

    def add_lookup(self, lookup: Lookup, owner: Any = None) -> None:
        self._items.append((lookup, lookup.get(), lookup.holder if owner is None else owner))

    def add_variables(self, variables: Variables) -> None:
        self._variables = variables, variables.read()

    def add_array(self, array: Any) -> None:
        self._arrays.append((array, np.array(array)))

    def add_again(self, holder: Any, key: Any) -> None:
        """What a `Change` was of."""
        if key is not WHOLE:
            self.add_lookup(Lookup(holder, key))
        elif isinstance(holder, np.ndarray):
            self.add_array(holder)
        else:
            self.add_container(holder)

    def add_container(self, container: Any, keys: Iterable[Any] = (WHOLE,)) -> None:
        """A builtin container, a cell or a plain object. A dict or object may be taken in part."""
        if isinstance(container, OuterVariable):
            return self.add_lookup(container.lookup)
        if isinstance(container, CellType):
            return self.add_lookup(Lookup(container, "cell_contents"))
        attributes = attributes_of(container)
        content = container if attributes is None else getattr(container, "__dict__", container)
        is_whole = WHOLE in keys or LENGTH in keys or not isinstance(content, dict)
        if isinstance(content, (dict, list, set, deque)) and is_whole:
            self._wholes.append((content, _copy(content), container))
        else:
            for key in (attributes or ()) if is_whole else keys:
                self.add_lookup(Lookup(content, key), container)
        return None

    def changes(self) -> Iterator[Change]:
        items = self._items
        if self._variables:
            variables, before = self._variables
            if not are_same_objects(before, variables.read()):
                pairs = zip(variables.lookups, before, strict=True)
                items = [*items, *((lookup, old, lookup.holder) for lookup, old in pairs)]
        for lookup, old, owner in items:
            if (new := lookup.get()) is not old:
                assign = partial(_assign, lookup.holder, lookup.key)
                yield Change(owner, lookup.key, partial(assign, old), partial(assign, new))
        for content, old, owner in self._wholes:
            if are_same_objects(_flat(old), _flat(content)):
                continue
            if isinstance(old, dict) and list(old) == list(content)[: len(old)]:
                for key, new in list(content.items()):
                    if (was := old.get(key, MISSING)) is not new:
                        assign = partial(_assign, content, key)
                        yield Change(owner, key, partial(assign, was), partial(assign, new))
            else:
                refill = partial(_refill, content)
                yield Change(owner, WHOLE, partial(refill, old), partial(refill, _copy(content)))
        for array, old in self._arrays:
            if array.tobytes() != old.tobytes():
                fill = partial(np.copyto, array)
                yield Change(array, WHOLE, partial(fill, old), partial(fill, np.array(array)))
