"""What an op's attributes may hold. A name takes the same sort of value on every op."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from anfora.ir.failure import Failure, Operand, Template
from anfora.ir.types import DTYPES, InvalidIRError, Type, expect

MOST_AXES, MOST_ELEMENTS = 64, 2**63 - 1
"""NumPy's limits on an array."""


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MOST_ELEMENTS


def _is_size(value: Any) -> bool:
    return value is None or _is_count(value)


def _per_axis(value: Any, fits: Callable[[Any], bool] = _is_count) -> bool:
    return isinstance(value, tuple) and len(value) <= MOST_AXES and all(map(fits, value))


def is_shape(value: Any) -> bool:
    return _per_axis(value, _is_size) and math.prod(filter(None, value)) <= MOST_ELEMENTS


def _instance(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


_FLAGS = (
    *("adds", "contiguous", "independent", "parallel", "largest", "grad_x", "grad_y"),
    *("flip", "flip_a", "flip_b", "lower", "unit", "complete", "inverse", "imaginary", "flush"),
    *("borrows", "mirrored", "reversible", "pickled", "usually_once", "is_second_run"),
)
_KINDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(_FLAGS, (_instance(bool), "true or false")),
    **dict.fromkeys(
        ("axis", "index", "field", "level", "outputs", "directions", "memory", "part"),
        (_is_count, "an integer that is not negative"),
    ),
    **dict.fromkeys(("axes", "order"), (_per_axis, "a list of axes")),
    **dict.fromkeys(("type", "takes"), (_instance(Type), "a type")),
    "derivatives": (_per_axis, "a list of counts"),
    "size": (_is_size, "a size or none"),
    "shape": (is_shape, "a list of sizes that an array can have"),
    "dtype": (lambda value: isinstance(value, np.dtype) and value in DTYPES, "a dtype"),
    "keys": (_instance(tuple), "a list of keys"),
    "op": (_instance(str), "an op's name in quotes"),
    "action": (_instance(str), "an action's name in quotes"),
    "types": (_instance(str), "a ufunc's type codes in quotes"),
    "text": (_instance(Template), "a format"),
    "error": (_instance(Failure), "an error, such as `raise ValueError()`"),
}
"""For each attribute's name: a test of its value, and what the test asks for in words."""


def check_attributes(attrs: Mapping[str, Any]) -> None:
    """Raise `InvalidIRError` for an ill-typed attribute. Type rules rely on this check."""
    for name, value in attrs.items():
        if name in _KINDS:
            fits, kind = _KINDS[name]
            expect(fits(value), "`{}` must be {}", name, kind)


def expect_fillable(parts: Sequence[Any], scalars: Sequence[Any]) -> None:
    """Raise `InvalidIRError` unless operands of the types `scalars` can fill a message's parts."""
    for part in parts:
        if isinstance(part, Operand):
            expect(part.index < len(scalars), f"the message has no operand {part.index}")
        elif isinstance(part, Template):
            try:
                part.filled([type_.dtype.type(0) for type_ in scalars])
            except (LookupError, TypeError, ValueError) as error:
                raise InvalidIRError(f"the format does not fit the operands: {error}") from None
