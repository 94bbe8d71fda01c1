"""The hashes of the keys of dicts and sets that live in memory."""

from __future__ import annotations

import dataclasses
import enum
import zlib
from typing import Any

from anfora.frontend.python.objects import is_dataclass_operator
from anfora.frontend.state.checks import throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import (
    Cell,
    Choice,
    Mixed,
    Text,
    Value,
    class_of,
    describe,
    is_static,
    number_type,
    python_number,
)
from anfora.ir import Node, integer
from anfora.ir.types import FLOAT, INT
from anfora.library.core import table_intrinsics
from anfora.library.python import records
from anfora.ops.elementwise.arithmetic import cast, trunc
from anfora.ops.elementwise.floats import float_bits
from anfora.ops.elementwise.logic import bitwise_xor, equal, right_shift, where

_MIXER = 0x2545F4914F6CDD1D
"""An odd multiplier that spreads a hash's bits."""


def is_hashed_by_fields(cls: Any) -> bool:
    """Whether this is a frozen dataclass with the generated `__eq__` and `__hash__`."""
    is_frozen = dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen  # type: ignore[union-attr]
    return is_frozen and all(is_dataclass_operator(cls, name) for name in ("eq", "hash"))


def _hash_of_float(x: Node) -> Node:
    """A whole float has the hash of the int64 or uint64 that it equals. Any other has its bits."""
    is_integer = equal(x, trunc(x)) & (x >= -(2.0**63)) & (x < 2.0**64)
    wrapped = where(x >= 2.0**63, x - 2.0**64, x)
    bits = where(equal(x, x), float_bits(x), 0)  # All NaNs must meet, for the error about them.
    return where(is_integer, cast(wrapped, dtype=INT), bits)


def hash_node(key: Value) -> Node:
    """An int64 that is equal for equal keys, in every process. Raises if the key is unhashable."""
    if isinstance(key, Mixed):
        return node_of(by_class(lambda option: python_number(hash_node(option)), key))
    if isinstance(key, Choice):
        pairs = zip(key.flags, key.options, strict=True)
        return sum((where(node_of(flag), hash_node(x), 0) for flag, x in pairs), integer(0))
    if isinstance(key, tuple):
        total: Node = integer(len(key))
        for part in key:
            total = (total + hash_node(part)) * _MIXER
            total = bitwise_xor(total, right_shift(total, 29))
        return total
    if isinstance(key, Cell) and is_hashed_by_fields(class_of(key)):
        return hash_node(call(records.compared_fields, key))
    if isinstance(key, enum.Enum) and isinstance(key, (int, float, str)):
        return hash_node(key.value)
    if (type_ := number_type(key)) and type_[0].kind == "f":
        return _hash_of_float(node_of(key, FLOAT))
    if type_ and type_[0].kind != "c":
        return cast(node_of(key), dtype=INT)
    if isinstance(key, Text):
        constant(key, "a string that is a key")
    if class_of(key).__hash__ is None:
        throw(TypeError, f"unhashable type: '{class_of(key).__name__}'")
    if type_ or not is_static(key):
        refuse(f"{describe(key)} is not supported as a key", "Use numbers, strings and tuples.")
    # Python's own hashes of strings differ from one process to the next.
    name = key if isinstance(key, str) else getattr(key, "name", "")
    return integer(zlib.crc32(str(name).encode(errors="replace")))


@intrinsic(table_intrinsics.has_floats, takes_choices=True)
def _has_floats(key: Value) -> bool:
    if isinstance(key, (Choice, Mixed)):
        return any(map(_has_floats, key.options))
    if isinstance(key, Cell) and is_hashed_by_fields(class_of(key)):
        return _has_floats(call(records.compared_fields, key))
    if isinstance(key, tuple):
        return any(map(_has_floats, key))
    return (type_ := number_type(key)) is not None and type_[0].kind == "f"


intrinsic(table_intrinsics.hash_of, takes_choices=True)(
    lambda key: python_number(hash_node(((key,),)))
)
