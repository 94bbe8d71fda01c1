"""The result of the entry graph, and how it becomes Python objects."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from anfora.boundary.fields import ITEMS, is_behind_descriptor
from anfora.boundary.signature import Collection, Fixed, Layout, NDArray, OneOf, Rows, Scalar
from anfora.frontend.inputs.marshal import require_returnable
from anfora.frontend.inputs.table_layouts import layouts_of
from anfora.frontend.state.forms import Form, Pointer, Slot, Unifier, nodes_on, slots
from anfora.frontend.state.mixed_numbers import flags_of
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.refusals import refuse, storage_for, usable
from anfora.frontend.state.trace import contents, current
from anfora.frontend.state.values import (
    CONTAINERS,
    PYTHON_CLASSES,
    Array,
    Cell,
    Conflict,
    Escaped,
    Mixed,
    Number,
    Value,
    class_of,
    is_static,
    is_stored,
)
from anfora.ir import Node
from anfora.ir.types import Ref
from anfora.library.core.by_name import real_class
from anfora.ops.containers import make_dict, make_list, make_record, make_tuple
from anfora.ops.elementwise.logic import where


def returned(
    value: Value, *, needs_form: bool, makes_tables: bool
) -> tuple[Node, Layout, Form | None]:
    """The node that the entry returns for `value`, its layout, and a form if it needs one.

    With a form, the entry gives that form's slots, and the adapter makes the objects. If the entry
    `makes_tables`, containers in memory need none.
    """
    if _is_plain(usable(value), set(), makes_tables) and not needs_form:
        return *_plain(value), None
    unifier = Unifier([{}], None, 0, _cannot_conflict)
    unifier.keeps_integers = True
    forms = [unifier.form([value])]
    if hosting := current().hosting:
        hosting.require_originals([x for slot in slots(forms) for x in slot.values])
    require_returnable(forms)
    if callers := [cell for cell in unifier.sources if cell.born < 0 or cell.is_stand_in]:
        cause = f"the result holds a {class_of(callers[0]).__name__} that it cannot give back"
        refuse(cause, "Return a copy of it.", storage_for(*callers, is_resizable=False))
    layouts = tuple(map(_layout_of, slots(forms)))
    return make_tuple(*nodes_on(0, forms)), Collection(tuple, layouts), forms[0]


def _cannot_conflict(values: Sequence[Value]) -> Conflict:
    return Conflict("the result chooses between too many values", "", None)


def _layout_of(slot: Slot) -> Layout:
    type_: Any = slot.type
    if isinstance(slot, Pointer):
        return Rows(type_)
    if isinstance(type_, Ref):
        return NDArray(type_, slot.traits[0])
    cls = PYTHON_CLASSES[type_.dtype] if slot.traits[0] else type_.dtype.type
    return Scalar(cls, type_.dtype)


def _items(value: Value) -> Any:
    return contents(value) if isinstance(value, Cell) else value


def _is_plain(value: Value, seen: set[Cell], makes_tables: bool) -> bool:
    """Whether this is a tree of new containers and tables, which the entry can make by itself."""
    if isinstance(value, Cell) and isinstance(value.value, Escaped):
        return False
    if is_stored(value):
        return makes_tables and layouts_of([value.value.kind]) is not None
    if isinstance(value, Cell):
        is_special = value.cls in (*CONTAINERS, SimpleNamespace) and value.cls not in (list, dict)
        is_special |= real_class(value.cls) is not None
        if value.cls not in CONTAINERS and isinstance(value.value, dict):
            cls = class_of(value)
            is_special |= any(x == ITEMS or is_behind_descriptor(cls, x) for x in value.value)
        if is_special or value in seen or value.born < 0 or value.is_stand_in:
            return False
        seen.add(value)
    elif not isinstance(value, tuple):
        is_array = isinstance(value, Array) and value.is_writable is not None
        return is_array or isinstance(value, Number) or is_static(value)
    items = _items(value)
    parts = items.values() if isinstance(items, dict) else items
    return all(_is_plain(part, seen, makes_tables) for part in parts)


def _plain(value: Value) -> tuple[Node, Layout]:
    """The node and the layout of a result that `_is_plain`."""
    if is_static(value):
        return make_tuple(), Fixed(value)
    if isinstance(value, Mixed):
        which = sum(where(flag, n, 0) for n, flag in enumerate(flags_of(value)))
        layouts = tuple(Scalar(class_of(x), type_of(x)[0]) for x in value.options)
        return make_tuple(which, *map(node_of, value.options)), OneOf(layouts)
    if isinstance(value, Number):
        return value.node, Scalar(class_of(value), value.node.dtype)
    if isinstance(value, Array):
        return value.node, NDArray(value.node.type, bool(value.is_writable))
    if is_stored(value) and (found := layouts_of([value.value.kind])):
        require_returnable([Pointer(value.value.kind, ())])
        return value.value.node, found[0]
    cls, items = class_of(value), _items(value)
    keys = tuple(items) if isinstance(items, dict) else None
    pairs = [_plain(item) for item in (items if keys is None else items.values())]
    nodes, layout = [node for node, _ in pairs], Collection(cls, tuple(x for _, x in pairs), keys)
    if keys is None:
        return (make_list if cls is list else make_tuple)(*nodes), layout
    return (make_dict if cls is dict else make_record)(*nodes, keys=keys), layout
