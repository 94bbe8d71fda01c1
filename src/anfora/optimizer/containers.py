"""Passes that turn containers into tuples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.analysis.substitution import mentions
from anfora.ir import Apply, Constant, Node, Program
from anfora.ir.types import BOOL, Dict, Env, Keyword, List, Record, Tuple, Type, scalar
from anfora.ops import containers as ops
from anfora.ops.anf_only import containers as anf_ops
from anfora.ops.containers import items_of, make_tuple, tuple_getitem
from anfora.ops.control import switch
from anfora.ops.elementwise.logic import equal
from anfora.optimizer.retyping import erase

_CONSTRUCTORS = (ops.make_list, ops.make_dict, ops.make_record)
_READS = (ops.list_getitem, ops.dict_getitem, ops.record_getattr)
_WRITES = (anf_ops.list_setitem, anf_ops.dict_setitem, anf_ops.record_setattr)
_WRAPPERS = (anf_ops.make_keyword, anf_ops.extract_keyword)
_ON_ENVS = (ops.new_env, ops.env_setitem, ops.env_getitem)


def simplify_data_structures(program: Program) -> int:
    """Lists, dicts and records become tuples, read and written by position."""

    def replacement(type_: Type) -> Type:
        if isinstance(type_, Keyword):
            return type_.items[0]
        return Tuple(type_.items) if isinstance(type_, (List, Dict, Record)) else type_

    known = {*_CONSTRUCTORS, *_READS, *_WRITES, *_WRAPPERS, anf_ops.list_choose, anf_ops.literal}
    return erase(program, replacement, known, _on_tuples)


def _on_tuples(node: Apply, types: Sequence[Type]) -> Any:
    if node.op in _CONSTRUCTORS:
        return make_tuple(*node.args)
    if node.op in _WRAPPERS:
        return node.args[0]
    if node.op is anf_ops.literal:
        return anf_ops.literal_value(
            **node.attrs, leaf=lambda x: x, pack=lambda _, xs: make_tuple(*xs)
        )
    if node.op is anf_ops.list_choose:
        chosen, *others = items_of(node.args[0])
        for n, item in enumerate(others, 1):
            chosen = switch(equal(node.args[1], n), item, chosen)
        return chosen
    position = _position(types[0], node)
    if node.op in _READS:
        return tuple_getitem(node.args[0], index=position)
    return _with_item(node.args[0], position, node.args[1])


def _position(container: Any, node: Apply) -> int:
    """A key that is not there yet gets the position after the last."""
    if isinstance(container, List):
        return int(node.attrs["index"])
    return (*container.keys, node.attrs["key"]).index(node.attrs["key"])


def _with_item(items: Node, position: int, value: Node) -> Node:
    count = max(len(items.type.items), position + 1)
    return make_tuple(
        *(value if n == position else tuple_getitem(items, index=n) for n in range(count))
    )


def erase_env(program: Program) -> int:
    """An env becomes a tuple of (is present, value) pairs."""

    def replacement(type_: Type) -> Type:
        if isinstance(type_, Env):
            return Tuple(tuple(Tuple((scalar(BOOL), item)) for item in type_.items))
        return type_

    def lower(node: Apply, types: Sequence[Type]) -> Node:
        if node.op is ops.new_env:
            absent = (Constant(0, item.dtype) for item in node.attrs["type"].items)
            return make_tuple(*(make_tuple(False, value) for value in absent))
        env, value = node.args
        if node.op is ops.env_setitem:
            return _with_item(env, _position(types[0], node), make_tuple(True, value))
        return switch(*items_of(tuple_getitem(env, index=_position(types[0], node))), value)

    return erase(program, replacement, _ON_ENVS, lower) if mentions(program, Env) else 0
