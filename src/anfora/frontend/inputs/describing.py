"""Describes a real object as a `Layout`: what each call is checked to have in common with it."""

from __future__ import annotations

import dis
import functools
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from types import CellType, FunctionType, MappingProxyType, MethodType
from typing import Any

import numpy as np

from anfora.boundary.fields import ITEMS, read_field, slot_names
from anfora.boundary.signature import (
    MISSING,
    Anything,
    Collection,
    Fixed,
    Layout,
    Lookup,
    NDArray,
    Scalar,
    jax_layout,
)
from anfora.frontend.flow.storage import MOST_FIXED_ITEMS
from anfora.frontend.inputs.bulk import is_bulky
from anfora.frontend.inputs.input_kinds import (
    FLAT_ADVICE,
    have_one_model,
)
from anfora.frontend.inputs.marshal import Route
from anfora.frontend.inputs.sizes import InputPath, Sizes
from anfora.frontend.numpy.native_copies import is_array, is_writable, native, needs_copy
from anfora.frontend.numpy.unusual_arrays import note_oddities
from anfora.frontend.state.classes import fields_of, is_immutable, is_tuple_class
from anfora.frontend.state.experience import Experience, Need
from anfora.frontend.state.plan import Plan
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.values import (
    is_static,
    number_type,
)
from anfora.ir import types as ir

MOST_LEAVES = 5000
"""How many objects, containers included, the inputs of one variant may be described by."""
_MOST_DEPTH = 100
_MOST_FIXED: dict[type, int] = {list: MOST_FIXED_ITEMS, dict: 64, set: 64, deque: -1}
"""By class, the greatest length at which a container enters item by item, and not as a table."""
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    FunctionType: ("__code__", "__globals__", "__closure__", "__defaults__", "__kwdefaults__"),
    CellType: ("cell_contents",),
    slice: ("start", "stop", "step"),
}
"""The attributes that describe the builtin objects that are often made anew for each call."""


class Describer:
    """Finds the layouts of one attempt's inputs, and remembers the objects that it met."""

    def __init__(
        self, plan: Plan, sizes: Sizes, experience: Experience | None, *, for_xla: bool
    ) -> None:
        self.experience = experience
        """None if the translation is strict, and so has no host values."""
        self.on_host: dict[InputPath, bool] = {}
        """The inputs that are not described, each with whether it could be opened."""
        self.plan, self._sizes, self.for_xla = plan, sizes, for_xla
        self.objects: dict[InputPath, tuple[Any, str, Route]] = {}
        """Each object that was described, with the name of its argument and the route to it."""
        self.containers: dict[InputPath, Route] = {}
        """The lists, dicts and objects that are followed while compiling, and not in memory."""
        self._leaves = 0

    def layout(self, value: Any, path: InputPath, name: str, route: Route) -> Layout:
        """The layout of the input at `path`. `name` is that of its argument, for messages."""
        self._leaves += 1
        if self._leaves > MOST_LEAVES or len(path) > _MOST_DEPTH:
            if self.experience is None:
                refuse(f"`{name}` holds too many objects, or holds itself", FLAT_ADVICE)
            self.on_host[path] = False
        self.objects[path], cls = (value, name, route), type(value)
        if self._stays_on_host(value, path):
            return Anything(cls)
        if type_ := number_type(value):
            is_too_wide = cls is int and not -(2**63) <= value < 2**63
            if is_too_wide or path in self.plan.constants:
                return Fixed(value)
            return Scalar(cls, type_[0]) if type_[0] in ir.DTYPES else Anything(cls)
        if self.for_xla and (layout := jax_layout(value)):
            return layout
        if is_array(value):
            note_oddities(value)
            return Anything(cls) if needs_copy(value) else self.array_layout(value, path)
        if is_immutable(value) and not self._is_closure_argument(value, path, route):
            return Fixed(value)
        if self.needs_memory(value, path):
            return Anything(cls)
        if cls in (list, dict, set) or fields_of(value) is not None:
            self.containers[path] = route
        if cls is set and is_static(tuple(value)) and all(map(_is_key, value)):
            return Fixed(set(value))
        if (parts := _parts_of(value)) is None:
            return Anything(cls)
        layouts = [
            Fixed(part)
            if (cls, key) == (FunctionType, "__globals__")
            else self.layout(part, (*path, n), name, route.then(cls, key))
            for n, (key, part) in enumerate(parts.items())
        ]
        keys = None if cls is list or is_tuple_class(cls) else tuple(parts)
        return Collection(cls, tuple(layouts), keys, by_attribute=cls in _ATTRIBUTES)

    def _stays_on_host(self, value: Any, path: InputPath) -> bool:
        if (experience := self.experience) is None or is_immutable(value):
            self.on_host.pop(path, None)
        elif (
            path in experience.host_owned
            or (type(value) is set and Need.REAL_SETS in experience.needs)
            or value is sys.modules
        ):
            self.on_host[path] = False
        elif isinstance(value, tuple) or number_type(value):
            self.on_host.pop(path, None)
        elif any(self.objects[path[:n]][0] is value for n in range(1, len(path))):
            self.on_host[path] = False  # As a parent pointer is.
        elif path not in experience.opened and path not in self.on_host:
            # What the code names itself is about to be used, but of a dict perhaps only one item.
            if (len(path) > 1 or type(value) is dict) and is_bulky(value):
                self.on_host[path] = True
        return path in self.on_host

    def _is_closure_argument(self, value: Any, path: InputPath, route: Route) -> bool:
        """Whether this is a local function, among the arguments, to be described by its parts.

        A new closure of the same code then needs no new variant.
        """
        if type(value) is not FunctionType or isinstance(route.start, Lookup):
            return False
        if self.plan.needs_real_functions:
            return False
        # Only the real function has its attributes, and shares its variables with others.
        if vars(value).keys() - {"__wrapped__"} or self.plan.assigned or _assigns_outward(value):
            return False
        holders = (self.objects[path[:n]][0] for n in range(1, len(path)))
        return "<" in value.__code__.co_qualname and not any(x is value for x in holders)

    def needs_memory(self, value: Any, path: InputPath) -> bool:
        """Whether a container enters as a table, rather than item by item. May revise the plan."""
        cls, plan = type(value), self.plan
        if cls in _MOST_FIXED and len(value) > _MOST_FIXED[cls]:
            plan.make_resizable(path)
        elif cls is list and self._sizes.is_left_open((*path, "length"), len(value)):
            if have_one_model(value):
                plan.make_resizable(path)
        if cls in (defaultdict, OrderedDict, Counter) or (
            cls is dict and not all(map(_is_key, value))
        ):
            plan.shared.add(path)
        return cls is not CellType and (path in plan.shared or path in plan.resizable)

    def array_layout(self, array: Any, path: InputPath) -> NDArray:
        """An array's layout. A symbolic size has its present value as its symbol."""
        symbols = tuple(
            size if self._sizes.is_left_open((*path, array.ndim, axis, "axis"), size) else None
            for axis, size in enumerate(array.shape)
        )
        shape = tuple(None if x else size for x, size in zip(symbols, array.shape, strict=True))
        type_ = ir.Ref(native(array.dtype), shape, array.flags.c_contiguous)
        return NDArray(type_, is_writable(array), symbols=symbols, cls=type(array))


def _assigns_outward(function: FunctionType) -> bool:
    """Whether a function assigns a `nonlocal` variable."""
    steps, free = dis.get_instructions(function), function.__code__.co_freevars
    return any(step.opname == "STORE_DEREF" and step.argval in free for step in steps)


def _is_key(key: Any) -> bool:
    """Whether a key of a dict or a set can be a constant of the code."""
    if type(key) is tuple:
        return all(map(_is_key, key))
    return is_immutable(key) or isinstance(key, (int, float, np.integer))


def _parts_of(value: Any) -> dict[Any, Any] | None:
    cls: Any = type(value)
    if cls is list or is_tuple_class(cls):
        return dict(enumerate(value))
    if cls is MappingProxyType:
        return {ITEMS: read_field(value, ITEMS)}
    if cls in _ATTRIBUTES:
        return {name: Lookup(value, name).get() for name in _ATTRIBUTES[cls]}
    if cls is dict or (fields := fields_of(value)) is None:
        return value if cls is dict else None
    return {**dict.fromkeys(slot_names(cls), MISSING), **fields}
