"""Gives a program that was written as IR the call boundary that a translated function has."""

from __future__ import annotations

from typing import Any

from anfora.boundary.signature import Collection, Layout, NDArray, Scalar, Translation
from anfora.errors import CompileError
from anfora.ir import Builder, Graph, Node, Program, clone_program, verify
from anfora.ir.types import Dict, Keyed, List, Record, Ref, Tensor, Tuple, Type, is_scalar
from anfora.ops import containers
from anfora.ops.arrays.memory import load, ref
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import call

_READS = {Dict: containers.dict_getitem, Record: containers.record_getattr}
_MAKERS = {Dict: containers.make_dict, Record: containers.make_record}


def translation_of(program: Program) -> Translation:
    """A new entry takes tensors as references and containers as tuples, and calls the old one."""
    verify(program)
    program = clone_program(program)
    inner, entry = program.entry, Graph("main")
    entry.output.position = inner.output.position
    arguments = [_layout(p.type) for p in inner.parameters]
    result = _layout(Tuple(inner.type.results))
    with Builder.at_end(entry):
        args = [
            _inward(entry.add_parameter(_outer(p.type), p.name), p.type) for p in inner.parameters
        ]
        entry.set_results([_outward(call(inner, *args))])
    return Translation(Program(entry, program.inputs_overlap), arguments, [], result)


def _layout(type_: Type) -> Layout:
    if isinstance(type_, Tensor) and is_scalar(type_):
        return Scalar(type_.dtype.type, type_.dtype)
    if isinstance(type_, (Tensor, Ref)):
        return NDArray(type_ if isinstance(type_, Ref) else _outer(type_), is_exact=False)
    if not isinstance(type_, (Tuple, List, Dict, Record)):
        raise CompileError(f"a program that takes or returns a {type_} can only be interpreted")
    items = tuple(_layout(item) for item in type_.items)
    if isinstance(type_, Keyed):
        return Collection(dict, items, type_.keys)
    return Collection(list if isinstance(type_, List) else tuple, items)


def _outer(type_: Any) -> Any:
    if isinstance(type_, Tensor):
        return Ref(type_.dtype, type_.shape) if type_.shape else type_
    return type_ if isinstance(type_, Ref) else Tuple(tuple(map(_outer, type_.items)))


def _inward(node: Node, type_: Any) -> Node:
    if isinstance(type_, (Tensor, Ref)):
        return node if node.type == type_ else load(node)
    items = [_inward(tuple_getitem(node, index=n), item) for n, item in enumerate(type_.items)]
    if isinstance(type_, Keyed):
        return _MAKERS[type(type_)](*items, keys=type_.keys)
    return (containers.make_list if isinstance(type_, List) else make_tuple)(*items)


def _outward(node: Node) -> Node:
    type_ = node.type
    if isinstance(type_, (Tensor, Ref)):
        return node if type_ == _outer(type_) else ref(node)
    if isinstance(type_, Keyed):
        items = [_READS[type(type_)](node, key=key) for key in type_.keys]
    else:
        read = containers.list_getitem if isinstance(type_, List) else tuple_getitem
        items = [read(node, index=n) for n in range(len(type_.items))]
    return make_tuple(*map(_outward, items))
