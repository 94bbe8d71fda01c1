"""The entry graph's parameters, and the abstract values that the code sees in them."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import replace
from types import CellType, MappingProxyType, MethodType
from typing import Any

import numpy as np

from anfora.boundary.contents import Container, OtherInput, TableInput, TableInputs
from anfora.boundary.signature import (
    MISSING,
    Collection,
    Fixed,
    Layout,
    Lookup,
    NDArray,
    Scalar,
)
from anfora.frontend.inputs.describing import Describer
from anfora.frontend.inputs.input_kinds import (
    OuterVariable,
    kind_of,
    opaque,
)
from anfora.frontend.inputs.marshal import ArrayInput, Root, Route
from anfora.frontend.inputs.number_fields import NumberField
from anfora.frontend.inputs.sharing import store_of
from anfora.frontend.inputs.sizes import InputPath
from anfora.frontend.inputs.table_layouts import layouts_of
from anfora.frontend.numpy.native_copies import is_array
from anfora.frontend.source.locate import definition_of
from anfora.frontend.state.classes import is_tuple_class
from anfora.frontend.state.entry_graph import EntryGraph
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import Storage
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import (
    PYTHON_DTYPES,
    UNBOUND,
    UNUSED,
    Array,
    Cell,
    Closure,
    Host,
    InCell,
    Method,
    Number,
    Value,
    class_of,
)
from anfora.frontend.syntax.frames import Namespace
from anfora.ir import Node, Parameter, integer
from anfora.ir import types as ir
from anfora.library.python.mapping_proxies import MappingProxy
from anfora.ops import containers
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import assume_size
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.tables import fetch


class Parameters:
    """Gives the entry graph a parameter for each input, and keeps the inputs' layouts."""

    def __init__(self, entry: EntryGraph, describer: Describer) -> None:
        self.entry, self.describer = entry, describer
        self.arguments: list[Layout] = []
        self.lookups: list[tuple[Lookup, Layout]] = []
        self.roots: list[Root] = []
        """The containers that live in memory. Each has a table among the entry's parameters."""
        self.arrays: dict[Node, ArrayInput] = {}
        """The arrays that lie outside those containers."""
        self.copies: list[Layout] = []
        """The arrays that the adapter copies. Each has a parameter of its own."""
        self.host_inputs: dict[InputPath, tuple[int, Route]] = {}
        """The inputs that have handles, each with its number."""
        self.cells: dict[tuple[InputPath, str], tuple[type, NDArray]] = {}
        """The assigned numbers that have a parameter of their own, each with its class."""
        self.member_owners: dict[InputPath, Route] = {}
        """The host values of which parts are read as lookups."""
        self._items: dict[InputPath, Value] = {}
        self._symbols: dict[int, Node] = {}
        """The sizes that are left to the running program, by their present value."""
        self._tables: list[Parameter] = []
        self._stored_at: list[tuple[InputPath, Any]] = []
        """The path of each root, and the node for its own table."""
        self._starts: dict[Hashable, Parameter] = {}
        """The parameter for each argument and lookup, by the first step of its path."""
        self._copies: list[Parameter] = []
        self._cells: list[Parameter] = []

    def add_argument(self, value: Any, name: str) -> Value:
        """Add the next argument, and give the abstract value that the code sees."""
        n = len(self.arguments)
        self.arguments.append(self.describer.layout(value, (n,), name, Route(n)))
        return self._add(self.arguments[-1], (n,), name)

    def add_lookup(self, lookup: Lookup, path: InputPath, name: str) -> Value:
        """Add a lookup, and give the abstract value that the code sees."""
        layout = self.describer.layout(lookup.get(), path, name, Route(lookup))
        self.lookups.append((lookup, layout))
        return self._add(layout, path, name)

    def item_of_argument(self, position: int, key: str) -> Value:
        """One item of an argument that is a dict, the rest of which is not described."""
        whole, path = (position,), ((position, key),)
        if path not in self._items:
            table, name, route = self.describer.objects[whole]
            layout = self.describer.layout(
                table.get(key, MISSING), path, name, route.then(dict, key)
            )
            self.lookups.append((Lookup(position, key), layout))
            self._items[path] = self._add(layout, path, name)
            self.describer.containers[whole] = route
            current().usage.used_keys[whole].add(key)
        return self._items[path]

    def add_guard(self, lookup: Lookup) -> Parameter:
        """Add a lookup that must give the very same object at each call."""
        self.lookups.append((lookup, layout := Fixed(lookup.get())))
        return self.entry.graph.add_parameter(_type_of(layout), lookup.key)

    def put_in_order(self) -> None:
        """Sort the parameters: the arguments, tables, copies and cells, and then the lookups."""
        graph, added = self.entry.graph, [*self._tables, *self._copies, *self._cells]
        others = [x for x in graph.parameters if x not in added]
        count = len(self.arguments)
        graph.parameters = [*others[:count], *added, *others[count:]]
        graph.retype()

    def layouts_of_roots(self) -> list[Container] | None:
        """The layouts by which the entry can read the roots, or None if it cannot."""
        if any(root.route.ends_in_a_copy for root in self.roots):
            return None
        kinds = [root.kind.root for root in self.roots]
        pairs = zip(kinds, (self.describer.objects[x][0] for x, _ in self._stored_at), strict=True)
        return layouts_of(kinds, {k: x.lookup for k, x in pairs if isinstance(x, OuterVariable)})

    def leave_roots_to_entry(self) -> TableInputs:
        """Have the entry read the roots, in place of the adapter. Call it after `put_in_order`.

        Each one's parameter becomes its own table, and comes last.
        """
        graph, layouts = self.entry.graph, self.layouts_of_roots()
        assert layouts is not None
        for listed, (_, own) in zip(self._tables, self._stored_at, strict=True):
            fetched = own.args[0]
            own.replace_with(graph.add_parameter(own.type, listed.name))
            fetched.remove()
            graph.parameters.remove(listed)
        graph.retype()
        positions = {parameter: n for n, parameter in enumerate(graph.parameters)}

        def placed(path: Any) -> tuple[int, ...]:
            return positions[self._starts[path[0]]], *path[1:]

        triples = zip(self._stored_at, layouts, self.roots, strict=True)
        tables = [TableInput(placed(path), x, root.may_be_empty) for (path, _), x, root in triples]
        others = [
            OtherInput(placed(path), type(self.describer.objects[path][0]))
            for path, route in self.describer.containers.items()
            if self.roots and not route.ends_in_a_copy
        ]
        return TableInputs(tuple(tables), tuple(others))

    def _add(self, layout: Layout, path: InputPath, name: str) -> Value:
        parameter = self._starts[path[0]] = self.entry.graph.add_parameter(_type_of(layout), name)
        count = len(writes := current().writes)
        with self.entry.at_start():
            value = self._value(parameter, layout, path)
        del writes[count:]  # The prologue is never undone. See Note [Resuming].
        return value

    def _value(self, node: Node, layout: Layout, path: InputPath) -> Value:
        """The abstract value of an input, which `node` holds."""
        if isinstance(layout, Fixed):
            if type(layout.value) is set:
                return _callers(dict.fromkeys(layout.value), set, path)
            return UNBOUND if layout.value is MISSING else layout.value
        if isinstance(layout, Scalar):
            if layout.dtype.kind in "biu" and not layout.is_jax:
                self.entry.integers[node] = path
            return Number(node, layout.cls in PYTHON_DTYPES)
        if isinstance(layout, NDArray):
            return self._array(node, layout, path)
        real, name, _ = self.describer.objects[path]
        if path in self.describer.on_host:
            return self.host_value(path)
        if is_array(real):
            return self._copied(path)
        if not isinstance(layout, Collection):
            if self.describer.needs_memory(real, path):
                return self._stored(path)
            return self.host_value(path) if self.describer.experience else opaque(real, name)
        items = [
            self._value(_item(node, layout, n), item, (*path, n))
            for n, item in enumerate(layout.items)
        ]
        if layout.cls is MappingProxyType:
            return Cell({"_mapping": items[0]}, -1, MappingProxy, frozen="it is read-only")
        if layout.by_attribute:
            return _builtin_object(real, items)
        if is_tuple_class(layout.cls):
            return tuple.__new__(layout.cls, items)
        keys = layout.keys
        content = tuple(items) if keys is None else dict(zip(keys, items, strict=True))
        if isinstance(content, dict) and layout.cls is not dict:  # A slot may be unset.
            content = {name: item for name, item in content.items() if item is not UNBOUND}
            for name, item in content.items():
                if (path, name) in self.describer.plan.number_fields and isinstance(item, Number):
                    content[name] = self._in_cell(path, name, item)
        return _callers(content, layout.cls, path)

    def _in_cell(self, path: InputPath, name: str, number: Number) -> Value:
        if self.describer.for_xla:
            return number
        type_ = ir.Ref(number.node.dtype, ())
        self.cells[path, name] = class_of(number), NDArray(type_, True)
        self._cells.append(cell := self.entry.graph.add_parameter(type_, name))
        cause, blame = f"`{name}` is assigned", frozenset([Storage(path, False)])
        return InCell(cause, "", None, blame, number=Number(cell, number.is_python))

    def number_fields(self) -> list[NumberField]:
        """The fields that have cells. Raises `ReplanError` if one's object has another name."""
        found, objects = [], self.describer.objects
        for (path, name), (cls, layout) in self.cells.items():
            real, _, route = objects[path]
            others = [objects[x] for x in self.describer.containers if x != path]
            others += (objects[x] for x in self.member_owners)
            if any(store_of(x) == store_of(real) for x, _, _ in others):
                self.give_up_cells()
            rivals = [way for x, _, way in others if type(x) in (type(real), dict)]
            found.append(NumberField(route, rivals, name, cls, layout.type.dtype))
        return found

    def give_up_cells(self) -> None:
        """Put those objects in tables after all, which callbacks and other tables know of."""
        if self.cells:
            self.describer.plan.shared.update(path for path, _ in self.cells)
            raise ReplanError

    def host_value(self, path: InputPath) -> Host:
        """An input as the real object that it is at each call."""
        real, _, route = self.describer.objects[path]
        unopened = path if self.describer.on_host.get(path) else None
        number = self.host_inputs.setdefault(path, (len(self.host_inputs), route))[0]
        return Host(type(real), unopened, False, ~number)

    def _copied(self, path: InputPath) -> Array:
        """An array that enters as a native copy, which is dense and writable.

        The code still takes it to be as strided and as writable as the original is.
        """
        real, name, _ = self.describer.objects[path]
        layout = replace(self.describer.array_layout(real, path), is_exact=False, cls=np.ndarray)
        self.copies.append(layout)
        self._copies.append(self.entry.graph.add_parameter(layout.type, name))
        return self._array(self._copies[-1], layout, path)

    def _array(self, node: Node, layout: NDArray, path: InputPath) -> Array:
        real, _, route = self.describer.objects[path]
        if not layout.is_jax:
            self.arrays[node] = ArrayInput.of(real, route)
            self.entry.stored_dtypes[node] = real.dtype
        for axis, symbol in enumerate(layout.symbols):
            if symbol is not None:
                if symbol not in self._symbols:  # The entry has checked that it is at least 2.
                    self._symbols[symbol] = maximum(dim(node, axis=axis), 2)
                node = assume_size(node, self._symbols[symbol], axis=axis)
        if not layout.type.contiguous:
            self.entry.strided.add(node)
        return Array(node, layout.writable, layout.type.contiguous or node.ndim < 2)

    def _stored(self, path: InputPath) -> Value:
        """A container that enters as a table. It is the first one that its root's table lists."""
        real, name, route = self.describer.objects[path]
        try:
            kind = kind_of(real, path, name)
        except RefusalError as refusal:
            if experience := self.describer.experience:
                refusal.fallbacks.append((experience.host_owned, path))
            raise
        root = Root(route, kind, may_be_empty=type(real) is list and not real)
        self.roots.append(root)
        self._tables.append(self.entry.graph.add_parameter(root.type, name))
        first = fetch(fetch(self._tables[-1], integer(0), field=0), integer(0), field=0)
        self._stored_at.append((path, first))
        return root.kind.root.cell_at(first)


def _callers(content: Value, cls: type, path: InputPath) -> Cell:
    """A cell for a caller's container that enters item by item, and so cannot be written."""
    return Cell(content, -1, cls, frozen="it belongs to the caller", sites=(path,))


def _builtin_object(real: Any, parts: list[Value]) -> Value:
    """The abstract value of a method, partial, closure's cell, slice or local function."""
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
    if isinstance(layout, Scalar):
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
