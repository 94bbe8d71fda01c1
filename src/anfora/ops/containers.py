"""Tuples, and the immutable containers that `simplify_data_structures` turns into tuples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from anfora.ir import Apply, Builder, Node, Op
from anfora.ir.op import FREE
from anfora.ir.types import (
    Aggregate,
    Dict,
    Env,
    Keyed,
    List,
    Record,
    Tuple,
    Type,
    expect,
    is_scalar,
)
from anfora.ops.derivative_rules import STRUCTURAL


def container_op(name: str, infer: Any, reference: Any, **facts: Any) -> Op:
    if "emit" not in facts:
        facts.setdefault("lowered_by", "simplify_data_structures")
    return Op(name, infer, reference, derivative=STRUCTURAL, cost=FREE, **facts)


def item_type(kind: type[Aggregate]) -> Any:
    def infer(container: Type, *, index: int) -> Type:
        expect(isinstance(container, kind), f"needs a {kind.__name__.lower()}")
        assert isinstance(container, Aggregate)
        expect(0 <= index < len(container.items), "the index is out of range")
        return container.items[index]

    return infer


def value_type(kind: type[Keyed]) -> Any:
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


def as_dict(*items: Any, keys: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(keys, items, strict=True))


make_tuple = container_op(
    "make_tuple",
    lambda *items: Tuple(items),
    lambda *items: items,
    emit=lambda code, node, *items: items,
)
tuple_getitem = container_op(
    "tuple_getitem",
    item_type(Tuple),
    lambda items, index: items[index],
    fold=lambda x, index: x.args[index] if isinstance(x, Apply) and x.op is make_tuple else None,
    emit=lambda code, node, items: items[node.attrs["index"]],
)

make_list = container_op("make_list", lambda *items: List(items), lambda *items: list(items))
list_getitem = container_op("list_getitem", item_type(List), lambda items, index: items[index])
make_dict = container_op("make_dict", _keyed_type(Dict), as_dict)
dict_getitem = container_op("dict_getitem", value_type(Dict), lambda items, key: items[key])
make_record = container_op("make_record", _keyed_type(Record), as_dict)
record_getattr = container_op("record_getattr", value_type(Record), lambda items, key: items[key])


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
    expect(value_type(Env)(env, key=key) == value, "the value has the wrong type for its key")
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


new_env = container_op("new_env", _infer_new_env, lambda type: {}, lowered_by="erase_env")
env_setitem = container_op(
    "env_setitem",
    _infer_env_setitem,
    lambda env, value, key: {**env, key: value},
    lowered_by="erase_env",
)
env_getitem = container_op(
    "env_getitem",
    _infer_env_getitem,
    lambda env, default, key: env.get(key, default),
    fold=_fold_env_getitem,
    lowered_by="erase_env",
)
