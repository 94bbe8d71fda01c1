"""Instances of subclasses of `dict` and `list`, which are objects with a field for their items."""

from __future__ import annotations

from anfora.boundary.fields import ITEMS, container_base
from anfora.frontend.python.objects import (
    class_attribute,
    class_member,
    is_instance,
    refuse_if_items_are_copied,
)
from anfora.frontend.state.checks import throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import usable
from anfora.frontend.state.trace import call, entries
from anfora.frontend.state.values import MAPPINGS, UNBOUND, Cell, Value, class_of, is_one_of
from anfora.library.core import intrinsics
from anfora.library.python.container_subclasses import dict_by_keys


@intrinsic(intrinsics.plain_items)
def plain_items(container: Value, *, to_write: bool = False) -> Value:
    if is_one_of(container, (list, *MAPPINGS)):
        return container
    if not container_base(class_of(container)):
        throw(TypeError, f"this method does not apply to a '{class_of(container).__name__}' object")
    if to_write:
        refuse_if_items_are_copied(container)
    return usable(entries(container, [ITEMS])[ITEMS])


@intrinsic(intrinsics.as_plain_mapping)
def as_plain_mapping(value: Value) -> Value:
    if not (isinstance(value, Cell) and is_instance(value)):
        return value
    cls = class_of(value)
    # CPython passes over a subclass's methods, unless it has an `__iter__` of its own.
    if class_member(cls, "__iter__") is dict.__iter__:
        return plain_items(value)
    return value if class_attribute(cls, "keys") is UNBOUND else call(dict_by_keys, value)
