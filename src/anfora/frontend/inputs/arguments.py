"""Real objects as inputs of the entry graph: arguments, and the globals that the code reads."""

from __future__ import annotations

import dis
import functools
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from anfora.boundary.signature import (
    MISSING,
    RECALL,
    Anything,
    Collection,
    Fixed,
    Layout,
    Lookup,
    NDArray,
    Recalled,
    jax_layout,
)
from anfora.boundary.signature import Number as NumberLayout
from anfora.errors import Position
from anfora.frontend.flow.storage import MOST_FIXED_ITEMS
from anfora.frontend.inputs.input_kinds import (
    FLAT_ADVICE,
    Variable,
    have_one_model,
    kind_of,
    opaque,
)
from anfora.frontend.inputs.marshal import ArrayInput, Root, Route
from anfora.frontend.numpy.native_copies import is_array, is_writable, native, needs_copy
from anfora.frontend.numpy.unusual_arrays import note_oddities
from anfora.frontend.source.locate import definition_of
from anfora.frontend.state.classes import attributes_of, is_immutable, is_tuple_class
from anfora.frontend.state.plan import Plan, ReplanError
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, entries, write
from anfora.frontend.state.values import (
    PYTHON_DTYPES,
    UNBOUND,
    UNUSED,
    Array,
    Cell,
    Closure,
    Method,
    Number,
    Site,
    Value,
    is_static,
    number_type,
)
from anfora.frontend.syntax.frames import Namespace
from anfora.ir import Builder, Graph, Node, Parameter, integer
from anfora.ir import types as ir
from anfora.ops import containers
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import assume_size
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.tables import fetch

MOST_LEAVES = 5000
_MOST_DEPTH = 100
_MOST_FIXED: dict[type, int] = {list: MOST_FIXED_ITEMS, dict: 64, set: 64, deque: -1}
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    FunctionType: ("__code__", "__globals__", "__closure__", "__defaults__", "__kwdefaults__"),
    CellType: ("cell_contents",),
    slice: ("start", "stop", "step"),
}
"""Of the builtin objects that are often made anew for each call."""

Place = tuple[Hashable, ...]
"""Names an input: its argument's position or its lookup, then positions within containers."""


@dataclass
class Sizes:
    """Which sizes of a function's inputs have changed from one compilation to another."""

    seen: dict[Place, int | None] = field(default_factory=dict)
    """The size at each place, or None if there have been several."""
    are_symbolic: bool = True
    """Whether a size that has changed is left to the running program."""
    has_left_any: bool = False

    def is_left_open(self, place: Place, size: int) -> bool:
        """Sizes below 2 stay constants, since they broadcast and index differently."""
        if self.seen.setdefault(place, size) != size:
            self.seen[place] = None
        is_open = self.are_symbolic and self.seen[place] is None and size > 1
        self.has_left_any |= is_open
        return is_open


class Inputs:
    def __init__(
        self, entry: Graph, plan: Plan, sizes: Sizes, *, fixes_sizes: bool, for_xla: bool
    ) -> None:
        self.for_xla = for_xla
        self.entry, self.plan, self.fixes_sizes, self._sizes = entry, plan, fixes_sizes, sizes
        self.arguments: list[Layout] = []
        self.lookups: list[tuple[Lookup, Layout]] = []
        self.roots: list[Root] = []
        """The containers that live in memory. Each has a table among the entry's parameters."""
        self.arrays: dict[Node, ArrayInput] = {}
        """Those outside tables."""
        self.copies: list[Layout] = []
        """Of the arrays that the adapter copies. Each has a parameter of its own."""
        self.containers: dict[Place, Route] = {}
        """The other lists, dicts and objects."""
        self.integers: dict[Node, Place] = {}
        """The inputs that could be made constants."""
        self._symbols: dict[int, Node] = {}
        """The sizes that are left to the running program, by their present value."""
        self.strided: set[Node] = set()
        """The arrays that the entry has checked not to be C-contiguous."""
        self.uses_mpi = False
        self.comparisons: set[Position] = set()
        self.memos: dict[Site, Value] = {}
        self.cached_calls: dict[Any, Position | None] = {}
        """The cached functions that are called before the code runs, and where they are used."""
        self.used_keys: dict[Site, set[Any]] = defaultdict(set)
        """The keys that are read or assigned, of each container."""
        self._looked_up: dict[Hashable, Value] = {}
        self._objects: dict[Place, tuple[Any, str, Route]] = {}
        self._tables: list[Parameter] = []
        self._copies: list[Parameter] = []
        self._leaves = 0
        self._prologue_end = Builder.at_end(entry).insert(containers.make_tuple, (), {})

    def argument(self, value: Any, name: str) -> Value:
        n = len(self.arguments)
        self.arguments.append(self._layout(value, (n,), name, Route(n)))
        return self._add(self.arguments[-1], (n,), name)

    def look_up(self, holder: Any, key: str, name: str = "", owner: Any = None) -> Value:
        """The value that `holder` has now, or UNBOUND. Each call reads and checks it again."""
        if (id(holder), key) in self.plan.assigned:
            return entries(self._variable(holder, key)).get("value", UNBOUND)
        return self._input(Lookup(holder, key), (id(holder if owner is None else owner), key), name)

    def guard(self, holder: Any, key: str, owner: Any) -> None:
        """Each call checks that `holder` has the very same value as now, or still has none."""
        place, lookup = ((id(owner), key, Fixed),), Lookup(holder, key)
        if place not in self._looked_up:
            self.lookups.append((lookup, layout := Fixed(lookup.get())))
            self._looked_up[place] = self.entry.add_parameter(_type_of(layout), key)

    def look_up_call(self, entry: Any, identity: Hashable, name: str) -> Value:
        """The `value` of an entry in a function's cache."""
        return self._input(Lookup(entry, "value"), identity, name)

    def count_writes(self) -> int:
        """How many writes to the caller's containers have been interpreted."""
        return sum(kind.root.writes for root in self.roots for kind in root.kinds)

    def assign(self, holder: Any, key: str, value: Value) -> None:
        """Write a global, or a variable of a function that is not compiled."""
        if (id(holder), key) not in self.plan.assigned:
            self.plan.assigned.add((id(holder), key))
            raise ReplanError
        write(self._variable(holder, key), {"value": value})

    def _variable(self, holder: Any, key: str) -> Value:
        identity = id(holder), key, Variable
        self.plan.shared.add((identity,))
        return self._input(Lookup({key: Variable(Lookup(holder, key))}, key), identity, key)

    def _input(self, lookup: Lookup, identity: Hashable, name: str) -> Value:
        place, name = (identity,), name or lookup.key
        if place not in self._looked_up:
            lookup = Lookup(Recalled(place, lookup), lookup.key) if RECALL.get() else lookup
            layout = self._layout(lookup.get(), place, name, Route(lookup))
            self.lookups.append((lookup, layout))
            self._looked_up[place] = self._add(layout, place, name)
        return self._looked_up[place]

    def adopt(self, value: Any, name: str) -> Value:
        """A real object that the code has reached, whose contents each call reads again."""
        return self.look_up({name: value}, name, owner=value)

    def constant_array(self, array: Any) -> Value:
        """An array that was computed while compiling. It is shared, so it is read-only."""
        frozen = np.array(array, order="C")
        frozen.flags.writeable = False
        return self.adopt(frozen, f"constant {frozen.shape}")

    def finish(self) -> None:
        """The arguments come first, then the tables and the copies, then the lookups."""
        self._prologue_end.remove()
        added = [*self._tables, *self._copies]
        others = [x for x in self.entry.parameters if x not in added]
        count = len(self.arguments)
        self.entry.parameters = [*others[:count], *added, *others[count:]]
        self.entry.retype()

    def _add(self, layout: Layout, place: Place, name: str) -> Value:
        parameter = self.entry.add_parameter(_type_of(layout), name)
        with self.at_start():
            return self._value(parameter, layout, place)

    def at_start(self) -> Builder:
        """Builds before all the code, but after what was built here before."""
        return Builder(self._prologue_end)

    # What the entry checks

    def _layout(self, value: Any, place: Place, name: str, route: Route) -> Layout:
        self._leaves += 1
        if self._leaves > MOST_LEAVES or len(place) > _MOST_DEPTH:
            refuse(f"`{name}` holds too many objects, or holds itself", FLAT_ADVICE)
        self._objects[place], cls = (value, name, route), type(value)
        if kind := number_type(value):
            is_too_wide = cls is int and not -(2**63) <= value < 2**63
            if is_too_wide or place in self.plan.constants:
                return Fixed(value)
            return NumberLayout(cls, kind[0]) if kind[0] in ir.DTYPES else Anything(cls)
        if self.for_xla and (layout := jax_layout(value)):
            return layout
        if is_array(value):
            note_oddities(value)
            return Anything(cls) if needs_copy(value) else self._array_layout(value, place)
        if is_immutable(value) and not self._is_closure_argument(value, place, route):
            return Fixed(value)
        if self._needs_memory(value, place):
            return Anything(cls)
        if cls in (list, dict, set) or attributes_of(value) is not None:
            self.containers[place] = route
        if cls is set and is_static(tuple(value)) and all(map(_is_key, value)):
            return Fixed(set(value))
        if (parts := _parts_of(value)) is None:
            return Anything(cls)
        layouts = [
            Fixed(part)
            if (cls, key) == (FunctionType, "__globals__")
            else self._layout(part, (*place, n), name, route.then(cls, key))
            for n, (key, part) in enumerate(parts.items())
        ]
        keys = None if cls is list or is_tuple_class(cls) else tuple(parts)
        return Collection(cls, tuple(layouts), keys, by_attribute=cls in _ATTRIBUTES)

    def _is_closure_argument(self, value: Any, place: Place, route: Route) -> bool:
        """Such a function is known by its code and variables, so a new one is no new variant."""
        if type(value) is not FunctionType or isinstance(route.start, Lookup):
            return False
        # Only the real function has its attributes, and shares its variables with others.
        if vars(value).keys() - {"__wrapped__"} or self.plan.assigned or _assigns_outward(value):
            return False
        holders = (self._objects[place[:n]][0] for n in range(1, len(place)))
        return "<" in value.__code__.co_qualname and not any(x is value for x in holders)

    def _needs_memory(self, value: Any, place: Place) -> bool:
        cls, plan = type(value), self.plan
        if cls in _MOST_FIXED and len(value) > _MOST_FIXED[cls]:
            plan.make_resizable(place)
        elif cls is list and self._sizes.is_left_open((*place, "length"), len(value)):
            if have_one_model(value):
                plan.make_resizable(place)
        if cls in (defaultdict, OrderedDict, Counter) or (
            cls is dict and not all(map(_is_key, value))
        ):
            plan.shared.add(place)
        return cls is not CellType and (place in plan.shared or place in plan.resizable)

    def _array_layout(self, array: Any, place: Place) -> NDArray:
        symbols = tuple(
            size if self._sizes.is_left_open((*place, array.ndim, axis, "axis"), size) else None
            for axis, size in enumerate(array.shape)
        )
        shape = tuple(None if x else size for x, size in zip(symbols, array.shape, strict=True))
        type_ = ir.Ref(native(array.dtype), shape, array.flags.c_contiguous)
        return NDArray(type_, is_writable(array), symbols=symbols, cls=type(array))

    # What the code sees

    def _value(self, node: Node, layout: Layout, place: Place) -> Value:
        if isinstance(layout, Fixed):
            if type(layout.value) is set:
                return _callers(dict.fromkeys(layout.value), set, place)
            return UNBOUND if layout.value is MISSING else layout.value
        if isinstance(layout, NumberLayout):
            if layout.dtype.kind in "biu" and not layout.is_jax:
                self.integers[node] = place
            return Number(node, layout.cls in PYTHON_DTYPES)
        if isinstance(layout, NDArray):
            return self._array(node, layout, place)
        real, name, _ = self._objects[place]
        if is_array(real):
            return self._copied(place)
        if not isinstance(layout, Collection):
            return self._stored(place) if self._needs_memory(real, place) else opaque(real, name)
        items = [
            self._value(_item(node, layout, n), item, (*place, n))
            for n, item in enumerate(layout.items)
        ]
        if layout.by_attribute:
            return _builtin_object(real, items)
        if is_tuple_class(layout.cls):
            return tuple.__new__(layout.cls, items)
        keys = layout.keys
        content = tuple(items) if keys is None else dict(zip(keys, items, strict=True))
        return _callers(content, layout.cls, place)

    def _copied(self, place: Place) -> Array:
        """The copy is dense and writable, but the code takes it to be as the original is."""
        real, name, _ = self._objects[place]
        layout = replace(self._array_layout(real, place), is_exact=False, cls=np.ndarray)
        self.copies.append(layout)
        self._copies.append(self.entry.add_parameter(layout.type, name))
        return self._array(self._copies[-1], layout, place)

    def _array(self, node: Node, layout: NDArray, place: Place) -> Array:
        real, _, route = self._objects[place]
        if not layout.is_jax:
            self.arrays[node] = ArrayInput.of(real, route)
        for axis, symbol in enumerate(layout.symbols):
            if symbol is not None:
                if symbol not in self._symbols:  # The entry has checked that it is at least 2.
                    self._symbols[symbol] = maximum(dim(node, axis=axis), 2)
                node = assume_size(node, self._symbols[symbol], axis=axis)
        if not layout.type.contiguous:
            self.strided.add(node)
        return Array(node, layout.writable, layout.type.contiguous or node.ndim < 2)

    def _stored(self, place: Place) -> Value:
        real, name, route = self._objects[place]
        root = Root(route, kind_of(real, place, name), may_be_empty=type(real) is list and not real)
        self.roots.append(root)
        self._tables.append(self.entry.add_parameter(root.type, name))
        first = fetch(fetch(self._tables[-1], integer(0), field=0), integer(0), field=0)
        return root.kind.root.cell_at(first)


def _assigns_outward(function: FunctionType) -> bool:
    steps, free = dis.get_instructions(function), function.__code__.co_freevars
    return any(step.opname == "STORE_DEREF" and step.argval in free for step in steps)


def _callers(content: Value, cls: type, place: Place) -> Cell:
    return Cell(content, -1, cls, frozen="it belongs to the caller", sites=(place,))


def _is_key(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_key, key))
    return is_immutable(key) or isinstance(key, (int, float, np.integer))


def _parts_of(value: Any) -> dict[Any, Any] | None:
    cls = type(value)
    if cls is list or is_tuple_class(cls):
        return dict(enumerate(value))
    if cls in _ATTRIBUTES:
        return {name: Lookup(value, name).get() for name in _ATTRIBUTES[cls]}
    return value if cls is dict else attributes_of(value)


def _builtin_object(real: Any, parts: list[Value]) -> Value:
    if isinstance(real, MethodType):
        return Method(*parts)
    if isinstance(real, functools.partial):
        return call(functools.partial, parts[0], *parts[1], **parts[2].value)
    if isinstance(real, CellType):
        return Cell(parts[0], -1, frozen="it belongs to a function that is not compiled")
    if isinstance(real, slice):
        return slice(*parts)
    definition, (_, _, closure, last, keywords) = definition_of(real), parts
    cells = dict(zip(real.__code__.co_freevars, closure or (), strict=True))
    defaults = dict(zip(reversed(definition.positional), reversed(last or ()), strict=False))
    defaults |= keywords.value if keywords else {}
    return Closure(
        definition,
        Namespace(real),
        tuple(cells.get(name, UNUSED) for name in definition.free),
        tuple(defaults.get(name, UNBOUND) for name in definition.named),
    )


def _type_of(layout: Layout) -> ir.Type:
    if isinstance(layout, NumberLayout):
        return ir.scalar(layout.dtype)
    if isinstance(layout, NDArray):
        return layout.type
    if not isinstance(layout, Collection):
        return ir.UNIT
    items = tuple(map(_type_of, layout.items))
    if layout.keys is None:
        return ir.List(items) if layout.cls is list else ir.Tuple(items)
    return (ir.Dict if layout.cls is dict else ir.Record)(items, layout.keys)


def _item(node: Node, layout: Collection, n: int) -> Node:
    if layout.keys is None:
        read = containers.list_getitem if layout.cls is list else containers.tuple_getitem
        return read(node, index=n)
    read = containers.dict_getitem if layout.cls is dict else containers.record_getattr
    return read(node, key=layout.keys[n])
