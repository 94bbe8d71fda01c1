"""Finds the caller's containers that compiled code would have under two names, and out of step.

Besides being one object, two may have one store: an object and its `__dict__` do.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from anfora.frontend.inputs.input_kinds import OuterVariable
from anfora.frontend.state.values import Site

Named: TypeAlias = tuple[Iterable[Site], Any]
"""A container, after the sites that it has among the inputs."""


def store_of(container: Any) -> int:
    """The id of what holds a container's items, or an object's attributes."""
    if type(container) is OuterVariable:
        return id(container.lookup.holder)
    is_object = type(container).__dictoffset__ and not isinstance(container, (dict, list, type))
    return id(vars(container) if is_object else container)


def twins(written: Iterable[Named], containers: Iterable[Named]) -> list[Site]:
    """The sites of the containers that have the store of a different, written one, and of that."""
    owners, found = {store_of(x): (sites, x) for sites, x in written}, list[Site]()
    for sites, container in containers:
        others, owner = owners.get(store_of(container), ((), container))
        # The variables of one module are apart, by their names.
        if owner is not container and not (type(owner) is type(container) is OuterVariable):
            found += *sites, *others
    return found
