"""Tuples, and the immutable containers that `simplify_data_structures` turns into tuples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from anfora.ir import Apply, Builder, Node, Op
from anfora.ir.nodes import exact_constant
from anfora.ir.op import FREE
from anfora.ir.types import (
    INT,
    Aggregate,
    Dict,
    Env,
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
from anfora.ops.derivative_rules import STRUCTURAL


def _container_op(name: str, infer: Any, reference: Any, **facts: Any) -> Op:
    if "emit" not in facts:
        facts.setdefault("lowered_by", "simplify_data_structures")
    return Op(name, infer, reference, derivative=STRUCTURAL, cost=FREE, **facts)


def _item_type(kind: type[Aggregate]) -> Any:
    def infer(container: Type, *, index: int) -> Type:
        expect(isinstance(container, kind), f"needs a {kind.__name__.lower()}")
        assert isinstance(container, Aggregate)
        expect(0 <= index < len(container.items), "the index is out of range")
        return container.items[index]

    return infer


def _value_type(kind: type[Keyed]) -> Any:
    def infer(container: Type, *, key: Any) -> Type:
        expect(isinstance(container, kind), f"needs a {kind.__name__.lower()}")
        assert isinstance(container, Keyed)
        expect(key in container.keys, f"has no key {key!r}")
        return container.items[container.keys.index(key)]

    return infer


def _keyed_type(kind: type[Keyed]) -> Any:
    def infer(*items: Type, keys: tuple[Any, ...]) -> Type:
        expect(len(items) == len(keys) == len(set(keys)), "needs one distinct key per item")
        return kind(items, keys)

    return infer


def _as_dict(*items: Any, keys: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(keys, items, strict=True))


make_tuple = _container_op(
    "make_tuple",
    lambda *items: Tuple(items),
    lambda *items: items,
    emit=lambda code, node, *items: items,
)
tuple_getitem = _container_op(
    "tuple_getitem",
    _item_type(Tuple),
    lambda items, index: items[index],
    fold=lambda x, index: x.args[index] if isinstance(x, Apply) and x.op is make_tuple else None,
    emit=lambda code, node, items: items[node.attrs["index"]],
)

make_list = _container_op("make_list", lambda *items: List(items), lambda *items: list(items))
list_getitem = _container_op("list_getitem", _item_type(List), lambda items, index: items[index])
make_dict = _container_op("make_dict", _keyed_type(Dict), _as_dict)
dict_getitem = _container_op("dict_getitem", _value_type(Dict), lambda items, key: items[key])
make_record = _container_op("make_record", _keyed_type(Record), _as_dict)
record_getattr = _container_op("record_getattr", _value_type(Record), lambda items, key: items[key])


def items_of(tuple_: Node) -> list[Node]:
    return [tuple_getitem(tuple_, index=n) for n in range(len(tuple_.type.items))]


def drop_effect(node: Apply) -> None:
    """Remove a write or a check. Its empty result may have users, such as a `depend`."""
    if node.uses:
        with Builder(node):
            node.replace(make_tuple())
    node.remove()


def leaves_of(node: Node) -> list[Node]:
    if isinstance(node.type, Tuple):
        return [leaf for item in items_of(node) for leaf in leaves_of(item)]
    return [node]


def from_leaves(type_: Type, leaves: Iterator[Node]) -> Node:
    if isinstance(type_, Tuple):
        return make_tuple(*(from_leaves(item, leaves) for item in type_.items))
    return next(leaves)


def _infer_env_setitem(env: Any, value: Type, *, key: Any) -> Type:
    expect(_value_type(Env)(env, key=key) == value, "the value has the wrong type for its key")
    return env  # type: ignore[no-any-return]


def _infer_env_getitem(env: Type, default: Type, *, key: Any) -> Type:
    _infer_env_setitem(env, default, key=key)
    return default


def _fold_env_getitem(env: Node, default: Node, *, key: Any) -> Node | None:
    while isinstance(env, Apply) and env.op is env_setitem:
        if env.attrs["key"] == key:
            return env.args[1]
        env = env.args[0]
    return default if isinstance(env, Apply) and env.op is new_env else None


def _infer_new_env(*, type: Type) -> Type:
    expect(isinstance(type, Env) and all(map(is_scalar, type.items)), "needs an env of scalars")
    return type


new_env = _container_op("new_env", _infer_new_env, lambda type: {}, lowered_by="erase_env")
env_setitem = _container_op(
    "env_setitem",
    _infer_env_setitem,
    lambda env, value, key: {**env, key: value},
    lowered_by="erase_env",
)
env_getitem = _container_op(
    "env_getitem",
    _infer_env_getitem,
    lambda env, default, key: env.get(key, default),
    fold=_fold_env_getitem,
    lowered_by="erase_env",
)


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
    _item_type(List)(container, index=index)
    return List(tuple(_with_item(container.items, value, index=index)))


def _with_item(items: Any, value: Any, *, index: int) -> list[Any]:
    return [*items[:index], value, *items[index + 1 :]]


dict_setitem = _container_op("dict_setitem", _keyed_write(Dict), _with_key)
record_setattr = _container_op("record_setattr", _keyed_write(Record), _with_key)
list_setitem = _container_op("list_setitem", _infer_list_setitem, _with_item)


def _infer_list_choose(container: Any, position: Type) -> Type:
    expect(isinstance(container, List) and position == scalar(INT), "needs a list and an i64")
    expect(len(set(container.items)) == 1, "the items are not all of one type")
    return container.items[0]  # type: ignore[no-any-return]


list_choose = _container_op(
    "list_choose", _infer_list_choose, lambda items, i: items[i], is_guarded=lambda node: True
)
"""An item by a run-time position, which a check has shown to be in range."""

make_keyword = _container_op(
    "make_keyword", lambda value, key: Keyword((value,), (key,)), lambda value, key: {key: value}
)
"""Wraps an argument that is passed by name."""
extract_keyword = _container_op("extract_keyword", _value_type(Keyword), lambda x, key: x[key])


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
        return _as_dict(*items, keys=type_.keys)
    return items if isinstance(type_, List) else tuple(items)


literal = _container_op(
    "literal",
    lambda type, value: literal_value(type, value, lambda x: x.type, lambda type_, _: type_),
    lambda type, value: literal_value(type, value, lambda x: x.value, _packed),
)
"""A constant container of scalars, nested to any depth."""
