"""Writes to immutable containers, run-time indices, keyword arguments and literals.

The front end follows all of these while compiling. `simplify_data_structures` erases them.
"""

from __future__ import annotations

from typing import Any

from anfora.ir.nodes import exact_constant
from anfora.ir.types import (
    INT,
    Aggregate,
    Dict,
    Keyed,
    Keyword,
    List,
    Record,
    Tuple,
    Type,
    expect,
    is_scalar,
    scalar,
)
from anfora.ops.containers import as_dict, container_op, item_type, value_type

# Writes give a new container. A new key goes at the end.


def _keyed_write(kind: type[Keyed]) -> Any:
    def infer(container: Any, value: Type, *, key: Any) -> Type:
        expect(isinstance(container, kind), f"needs a {kind.__name__.lower()}")
        items = {**dict(zip(container.keys, container.items, strict=True)), key: value}
        return kind(tuple(items.values()), tuple(items))

    return infer


def _with_key(items: Any, value: Any, *, key: Any) -> Any:
    return {**items, key: value}


def _infer_list_setitem(container: Any, value: Type, *, index: int) -> Type:
    item_type(List)(container, index=index)
    return List(tuple(_with_item(container.items, value, index=index)))


def _with_item(items: Any, value: Any, *, index: int) -> list[Any]:
    return [*items[:index], value, *items[index + 1 :]]


dict_setitem = container_op("dict_setitem", _keyed_write(Dict), _with_key)
record_setattr = container_op("record_setattr", _keyed_write(Record), _with_key)
list_setitem = container_op("list_setitem", _infer_list_setitem, _with_item)


def _infer_list_choose(container: Any, position: Type) -> Type:
    expect(isinstance(container, List) and position == scalar(INT), "needs a list and an i64")
    expect(len(set(container.items)) == 1, "the items are not all of one type")
    return container.items[0]  # type: ignore[no-any-return]


list_choose = container_op(
    "list_choose", _infer_list_choose, lambda items, i: items[i], needs_checks=lambda node: True
)
"""An item by a run-time position, which a check has shown to be in range."""

make_keyword = container_op(
    "make_keyword", lambda value, key: Keyword((value,), (key,)), lambda value, key: {key: value}
)
"""Wraps an argument that is passed by name."""
extract_keyword = container_op("extract_keyword", value_type(Keyword), lambda x, key: x[key])


def literal_value(type: Any, value: Any, leaf: Any, pack: Any) -> Any:
    """Walk a literal, whose containers are all spelled as tuples, beside its type."""
    if is_scalar(type):
        expect(isinstance(value, (int, float)), "the value does not fit the type")
        return leaf(exact_constant(value, type.dtype))
    fits = isinstance(type, (Tuple, List, Dict, Record)) and isinstance(value, tuple)
    expect(fits and len(value) == len(type.items), "the value does not fit the type")
    pairs = zip(type.items, value, strict=True)
    return pack(type, [literal_value(*pair, leaf, pack) for pair in pairs])


def _packed(type_: Aggregate, items: list[Any]) -> Any:
    if isinstance(type_, Keyed):
        return as_dict(*items, keys=type_.keys)
    return items if isinstance(type_, List) else tuple(items)


literal = container_op(
    "literal",
    lambda type, value: literal_value(type, value, lambda x: x.type, lambda type_, _: type_),
    lambda type, value: literal_value(type, value, lambda x: x.value, _packed),
)
"""A constant container of scalars, nested to any depth."""
