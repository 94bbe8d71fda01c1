"""Python values as arguments of a program's entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anfora.ir.nodes import Program
from anfora.ir.types import Aggregate, Array, Function, Keyed, List, Ref, Type


def conform_arguments(program: Program, arguments: Sequence[Any]) -> list[Any]:
    """Convert Python values to the types of the entry's parameters, or raise `TypeError`.

    A tensor is copied. A reference is the caller's own array, so it must fit exactly.
    """
    parameters = program.entry.parameters
    if len(arguments) != len(parameters):
        raise TypeError(f"the program takes {len(parameters)} arguments, not {len(arguments)}")
    return [_conformed(x, p.type, p.name) for x, p in zip(arguments, parameters, strict=True)]


def _conformed(value: Any, type_: Type, name: str) -> Any:
    if isinstance(type_, Array):
        array = np.asarray(value)
        fits = len(type_.shape) == array.ndim and all(
            size in (None, own) for size, own in zip(type_.shape, array.shape, strict=True)
        )
        if isinstance(type_, Ref):
            is_dense = array.flags.c_contiguous or not type_.contiguous
            is_usable = array is value and array.flags.writeable and array.flags.aligned
            if fits and is_dense and is_usable and array.dtype == type_.dtype:
                return array
        elif fits and np.can_cast(array.dtype, type_.dtype, "same_kind"):
            return np.array(value, type_.dtype, order="C")[()]
    elif isinstance(type_, Keyed):
        if isinstance(value, Mapping) and set(value) == set(type_.keys):
            pairs = zip(type_.keys, type_.items, strict=True)
            return {key: _conformed(value[key], item, name) for key, item in pairs}
    elif isinstance(type_, Aggregate):
        if isinstance(value, (tuple, list)) and len(value) == len(type_.items):
            items = [_conformed(x, item, name) for x, item in zip(value, type_.items, strict=True)]
            return items if isinstance(type_, List) else tuple(items)
    elif isinstance(type_, Function) and callable(value):
        return value
    raise TypeError(f"the argument {name} needs a {type_} here, not {value!r:.80}")
