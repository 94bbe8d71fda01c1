"""Checks the user's objects against a translation's layouts, and takes them apart into arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from anfora.boundary.fields import ITEMS, read_field, slot_names, write_field
from anfora.boundary.signature import (
    MISSING,
    Collection,
    Fixed,
    Layout,
    NDArray,
    OneOf,
    Scalar,
    Translation,
    is_compared_by_value,
    jax_layout,
)

InputPath = tuple[int, ...]
"""Where a leaf lies: the position of an argument or a lookup, then one in each container."""
Leaf = Scalar | NDArray


def leaves_in(layouts: Sequence[Layout], path: InputPath = ()) -> Iterator[tuple[InputPath, Leaf]]:
    """The layouts of the numbers and arrays within these layouts, in order, with their paths."""
    for n, layout in enumerate(layouts):
        if isinstance(layout, Collection):
            yield from leaves_in(layout.items, (*path, n))
        elif isinstance(layout, Leaf):
            yield (*path, n), layout


def as_tuples(layout: Layout, leaves: Iterator[Any]) -> Any:
    """Nest the leaves as the IR's value for a layout, in which every container is a tuple."""
    if isinstance(layout, Collection):
        return tuple(as_tuples(item, leaves) for item in layout.items)
    return next(leaves) if isinstance(layout, Leaf) else ()


def as_objects(layout: Layout, leaves: Iterator[Any]) -> Any:
    """The Python object for a layout, from its leaves. No code of the user's classes runs."""
    if isinstance(layout, Fixed):
        return layout.value
    if isinstance(layout, OneOf):
        return _one_of(next(leaves), [next(leaves) for _ in layout.items])
    if not isinstance(layout, Collection):
        return next(leaves)
    items = [as_objects(item, leaves) for item in layout.items]
    if layout.keys is None:
        return items if layout.cls is list else tuple.__new__(layout.cls, items)
    if layout.cls is dict:
        return dict(zip(layout.keys, items, strict=True))
    instance: Any = object.__new__(layout.cls)
    for key, item in zip(layout.keys, items, strict=True):
        write_field(instance, key, item)
    return instance


def _one_of(which: Any, options: list[Any]) -> Any:
    """The number that `which` selects. On the device it gets a dtype that holds every option."""
    if isinstance(which, int):
        return options[which]
    dtype = np.result_type(*(option.dtype for option in options))
    if isinstance(which, jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct((), dtype)
    with jax.enable_x64(True):
        return jax.lax.select_n(which.astype(np.int32), *(x.astype(dtype) for x in options))


class Signature:
    """The layouts of a translation's arguments, followed by those of its lookups."""

    def __init__(self, translation: Translation) -> None:
        self._count = len(translation.arguments)
        self._lookups = [lookup for lookup, _ in translation.lookups]
        self.layouts = [*translation.arguments, *(layout for _, layout in translation.lookups)]
        self.leaves = dict(leaves_in(self.layouts))

    def is_argument(self, path: InputPath) -> bool:
        """Whether a leaf lies in an argument, rather than in a lookup."""
        return path[0] < self._count

    def match(self, arguments: Sequence[Any]) -> list[Any] | None:
        """The numbers and arrays of the arguments and the lookups, or None if they do not fit."""
        found: list[Any] = []
        values = [*arguments, *(lookup.get() for lookup in self._lookups)]
        return found if _all_fit(values, self.layouts, found) else None


def _all_fit(values: Sequence[Any], layouts: Sequence[Layout], found: list[Any]) -> bool:
    pairs = zip(values, layouts, strict=False)
    return len(values) == len(layouts) and all(_fits(*pair, found) for pair in pairs)


def _fits(value: Any, layout: Any, found: list[Any]) -> bool:
    """Whether a value has this layout. Its leaves are added to `found`."""
    if isinstance(layout, Fixed):
        return _is(value, layout.value)
    if isinstance(layout, Leaf) and layout.is_jax:
        found.append(value)
        return jax_layout(value) == layout
    if type(value) is not layout.cls:
        return False
    if isinstance(layout, Scalar):
        fits = layout.cls is not int or -(2**63) <= value < 2**63
        found.append(fits and layout.dtype.type(value))
        return fits
    if isinstance(layout, NDArray):
        found.append(value)
        return _is_like(value, layout)
    if isinstance(layout, Collection):
        items = _items(value, layout)
        return items is not None and _all_fit(items, layout.items, found)
    return True


def _is(value: Any, expected: Any) -> bool:
    if value is not expected and is_compared_by_value(expected) and type(value) is type(expected):
        with suppress(Exception):  # The items of a tuple may not compare.
            return bool(value == expected)
    return value is expected


def _is_like(array: Any, layout: NDArray) -> bool:
    flags = array.flags
    found, needed = (flags.writeable, flags.c_contiguous), (layout.writable, layout.type.contiguous)
    has_flags = found == needed if layout.is_exact else np.all(np.greater_equal(found, needed))
    has_type = (array.dtype, array.shape) == (layout.type.dtype, layout.type.shape)
    return bool(has_type and has_flags and flags.aligned)


def _items(value: Any, layout: Collection) -> Sequence[Any] | None:
    if layout.keys is None:
        return value  # type: ignore[no-any-return]
    if layout.cls is dict:
        is_alike = len(value) == len(layout.keys) and all(map(_is, value, layout.keys))
        return list(value.values()) if is_alike else None
    if layout.cls.__dictoffset__ and not layout.by_attribute:
        in_dict = [key for key in layout.keys[len(slot_names(layout.cls)) :] if key != ITEMS]
        if list(vars(value)) != in_dict:
            return None
    return [_attribute(value, key) for key in layout.keys]


def _attribute(value: Any, name: str) -> Any:
    try:
        return read_field(value, name)
    except (AttributeError, ValueError):  # A closure's empty cell raises ValueError.
        return MISSING
