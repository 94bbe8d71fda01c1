"""Plain classes that take the place of jitclasses within compiled code."""

from __future__ import annotations

import functools
from typing import Any

from anfora.library.core.by_name import stands_for
from anfora.library.numba.intrinsics import cast, handed_over
from anfora.library.numba.members import member


def slot_of(field: str) -> str:
    """Where an instance keeps a field, whose own name is taken by a property."""
    return f"stored_{field}"


def _field(slot: str, type_: Any) -> property:
    def read(self: Any) -> Any:
        return handed_over(getattr(self, slot))

    def assign(self: Any, value: Any) -> None:
        setattr(self, slot, cast(value, type_))

    return property(read, assign)


@functools.cache
def plain_class_for(class_type: Any) -> Any:
    """The class for a jitclass's `class_type`. Its methods are Numba's own dispatchers."""
    members = {
        "__slots__": tuple(map(slot_of, class_type.struct)),
        **{name: _field(slot_of(name), type_) for name, type_ in class_type.struct.items()},
        **{name: property(x.get("get"), x.get("set")) for name, x in class_type.jit_props.items()},
        **{name: staticmethod(x) for name, x in class_type.jit_static_methods.items()},
        **class_type.jit_methods,
    }
    # Only Numba's table of globals, whose keys are weak, leads from the type back to the class.
    known = member("core.registry:cpu_target").typing_context._globals
    jitclass = next(key() for key, type_ in list(known.items()) if type_ is class_type)
    return stands_for(jitclass)(type(class_type.class_name, (), members))
