"""Finds a variant in the cache without running the front end.

Note [Shortcuts]

A translation follows from the function, from the outlines of its arguments, and from what its
lookups give: the code of its helpers, their globals, the attributes of classes. So a *shortcut* is
filed under the first two, and lists the lookups in order. Each one's holder is an object that the
function, an argument or an earlier lookup has led to, and is named by its number in an `Inventory`.

To take a shortcut, those lookups are made again. If the inventory then has the hash that it had
before, the front end would do just what it did before. Otherwise the front end runs, and its IR
may still be found in the cache.

There is none for code that needs more than its entry: an adapter, callbacks or host ops. Nor is
there if it imports a module, or depends on an object with no description.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anfora.boundary.signature import RECALL, Fixed, Inputs, Lookup, Translation
from anfora.cache import entries
from anfora.cache.fingerprint import UncacheableError
from anfora.cache.inventory import Inventory
from anfora.errors import Position
from anfora.frontend.inputs.watching import owner_of
from anfora.frontend.state.overloads import OVERLOADS
from anfora.native.cpython.builtin import Binary
from anfora.native.jit import ObjectCode
from anfora.support.pickling import is_found_by_name


class Call(NamedTuple):
    """What a translation starts from. `settings` are plain data."""

    target: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    shapes: dict[Any, Any]
    """The sizes that the function has been seen with: see `frontend/inputs/sizes.py`."""
    settings: tuple[Any, ...]


class Shortcut(NamedTuple):
    """What a compilation leaves, but for the object code, which has the key `code`."""

    code: str
    binary: Binary
    inputs: Inputs
    comparisons: frozenset[Position]
    shapes: dict[Any, Any]


class Search:
    """The shortcut for one call. Raises `UncacheableError` if it can have none."""

    def __init__(self, call: Call, surroundings: object) -> None:
        if OVERLOADS or RECALL.get():
            raise UncacheableError
        self._call, self._surroundings, self._sizes = call, surroundings, dict(call.shapes)
        self.key = self._start().digest

    def _start(self) -> Inventory:
        call, inventory = self._call, Inventory(entries.SUPPLIED)
        inventory.note("shortcut", self._surroundings, call.settings, __debug__, list(call.kwargs))
        inventory.note(np.get_printoptions())  # They shape the texts that are made while compiling.
        inventory.add(call.target, is_constant=False)
        inventory.add((*call.args, *call.kwargs.values()), is_constant=False)
        return inventory

    def encode(self, translation: Translation, binary: Binary, code: str) -> bytes:
        """The shortcut to a binary, whose entry has the key `code`."""
        inventory, steps = self._start(), list[tuple[Any, ...]]()
        for lookup, layout in translation.lookups:
            if any(lookup.holder is holder for holder in translation.constants):
                inventory.add_holder(lookup.holder)
                place = lookup.get()
            elif (place := inventory.numbers.get(id(owner_of(lookup.holder)))) is None:
                place = _place_of_class(lookup.holder)
                inventory.add(lookup.holder, is_constant=True)
            steps.append((place, lookup.key, isinstance(layout, Fixed)))
            inventory.add_lookup(lookup, is_constant=isinstance(layout, Fixed))
        inventory.note(_numbered(self._sizes, inventory))
        after = _numbered(self._call.shapes, inventory)
        found = binary[1:], (*translation.inputs,), (*translation.comparisons,), after
        head = entries.Speller().spell((tuple(steps), inventory.digest, code))
        return entries.dumps([head, entries.Speller(inventory.numbers).spell(found)])

    def decode(self, data: bytes) -> Shortcut | None:
        """None if anything has changed that the translation depended on."""
        head, rest = entries.loads(data)
        (steps, digest, code), inventory = entries.Reader().read(head), self._start()
        for place, key, is_constant in steps:
            if isinstance(place, str):
                inventory.add(holder := pkgutil.resolve_name(place), is_constant=True)
            elif not isinstance(place, int):
                inventory.add_holder(holder := {key: place})
            elif not inventory.is_holder(place):
                return None
            else:
                holder = inventory.objects[place]
            inventory.add_lookup(Lookup(holder, key), is_constant=is_constant)
        inventory.note(_numbered(self._sizes, inventory))
        if inventory.digest != digest:
            return None
        parts, inputs, comparisons, sizes = entries.Reader(inventory.objects).read(rest)
        shapes = {}
        for (start, *path), size in sizes:
            start = start if isinstance(start, int) else (id(inventory.objects[start[0]]), start[1])
            shapes[start, *path] = size
        binary = Binary(ObjectCode((), ()), *parts)
        return Shortcut(code, binary, Inputs(*inputs), frozenset(comparisons), shapes)


def _place_of_class(cls: Any) -> str:
    """The name of a class that the library has brought in, such as that of a NumPy result."""
    is_ours = isinstance(cls, type) and cls.__module__.partition(".")[0] in ("anfora", "numpy")
    if not (is_ours and is_found_by_name(cls, cls.__module__, cls.__qualname__)):
        raise UncacheableError
    return f"{cls.__module__}:{cls.__qualname__}"


def _numbered(sizes: Mapping[Any, Any], inventory: Inventory) -> tuple[Any, ...]:
    """The sizes by their paths, in which a lookup's holder goes by its number and not its id."""
    found = []
    for (start, *path), size in sizes.items():
        if isinstance(start, int):
            found.append(((start, *path), size))
        elif start[0] in inventory.numbers:
            found.append((((inventory.numbers[start[0]], start[1]), *path), size))
    return tuple(found)
