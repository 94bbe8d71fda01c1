"""Copies of the caller's containers with other leaves, whose changes can be written back."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.api.trees import parts_of


class Mirror:
    """A copy of a tree, in the attribute `tree`, with `change(leaf)` in place of each leaf.

    Only the containers on the way to a changed leaf are copies, and one that is met twice is
    copied once. The others are the caller's own.
    """

    def __init__(self, change: Callable[[Any], Any], tree: Any) -> None:
        self._change = change
        self._copies: dict[int, tuple[Any, Any, dict[Any, Any]]] = {}
        """By the original's id: the original, its copy, and what the copy held at first."""
        self._originals: dict[int, tuple[Any, Any]] = {}
        """Each original and its image, by the image's id. Holding the image keeps its id taken."""
        self.tree = self._image(tree)

    def _image(self, value: Any) -> Any:
        """What stands for `value` in the copy."""
        parts = parts_of(value)
        image = self._change(value) if parts is None else self._container(value, parts)
        if image is not value:
            self._originals[id(image)] = value, image
        return image

    def _container(self, original: Any, parts: dict[Any, Any]) -> Any:
        images = {key: self._image(part) for key, part in parts.items()}
        if all(images[key] is part for key, part in parts.items()):
            return original
        if isinstance(original, tuple):
            return tuple.__new__(type(original), images.values())
        if id(original) not in self._copies:
            self._copies[id(original)] = original, (twin := copy.copy(original)), images
            _set_parts(twin, images)
        return self._copies[id(original)][1]

    def write_back(self) -> None:
        """Do to each original what has been done to its copy."""
        for original, twin, before in self._copies.values():
            now = parts_of(twin) or {}
            changes = {
                key: self._originals.get(id(part), (part,))[0]
                for key, part in now.items()
                if key not in before or not _is_same(part, before[key])
            }
            # Keys came, went or moved, so the original is filled anew.
            if list(now) != list(before):
                own = parts_of(original) or {}
                changes = {key: changes[key] if key in changes else own[key] for key in now}
                _empty(original, len(now))
            _set_parts(original, changes)


def _set_parts(container: Any, parts: dict[Any, Any]) -> None:
    for key, part in parts.items():
        if isinstance(container, (list, deque, dict)):
            container[key] = part
        else:
            object.__setattr__(container, key, part)


def _empty(container: Any, length: int) -> None:
    """Remove all the parts of a container. A sequence is left with `length` Nones to assign to."""
    if isinstance(container, (list, deque)):
        container.clear()
        container.extend([None] * length)
    elif isinstance(container, dict):
        container.clear()
    else:
        for name in parts_of(container) or ():
            object.__delattr__(container, name)


def _is_same(first: Any, second: Any) -> bool:
    """As `is`, but NumPy scalars go by their bits: compiled code does not keep their identity."""
    are_alike = isinstance(first, np.generic) and type(first) is type(second)
    return first is second or (are_alike and first.tobytes() == second.tobytes())
