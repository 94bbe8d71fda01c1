"""Abstract values in Numba's types: finding the type, casting to one, and boxing for Python."""

from __future__ import annotations

import enum
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from anfora.frontend.flow.choices import with_options
from anfora.frontend.state.checks import throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import converted, dtypes_of
from anfora.frontend.state.numbers import supported
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, contents, current, new_list
from anfora.frontend.state.values import (
    Array,
    Cell,
    Choice,
    Mixed,
    Value,
    describe,
    is_a,
    is_huge,
    is_resizable,
    number,
    number_type,
)
from anfora.ir.types import BOOL, COMPLEX, FLOAT, INT, DType
from anfora.library.core.by_name import real_class
from anfora.library.numba import intrinsics
from anfora.library.numba.members import as_type, dtype_of, is_any, member, type_for

_BOXED = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}
"""By the kind of a dtype, that of the Python number which Numba makes of it."""


def typing_context() -> Any:
    """What Numba resolves calls with. Asking it compiles none of the user's code."""
    return _loaded(member("core.registry:cpu_target").typing_context)


@cache
def _loaded(context: Any) -> Any:
    context.refresh()
    return context


def as_dtype(value: Value, dtype: DType, *, is_python: bool = False) -> Value:
    """A number, converted as C converts it."""
    return number(converted(value, supported(dtype)), is_python=is_python)


def unified(value: Value) -> Value:
    """A mixed number in the one type that Numba gives its variable. Anything else is kept."""
    if isinstance(value, Mixed):
        return as_dtype(value, np.result_type(*dtypes_of(value)))
    return value


def with_one_type(items: Cell) -> Value:
    """A list of numbers of unlike types as a list of their common type. Any other list is kept."""
    if is_resizable(items) or not all(map(number_type, numbers := contents(items))):
        return items
    if len(dtypes := {dtype for x in numbers for dtype in dtypes_of(x)}) < 2:
        return items
    return new_list([as_dtype(x, np.result_type(*dtypes)) for x in numbers])


def _map_items(change: Callable[[Value], Value], items: tuple[Value, ...]) -> Value:
    return tuple.__new__(type(items), map(change, items))


def type_of(value: Value) -> Any:
    """Numba's type for a value, or None if it is not a number, an array or a tuple of those."""
    if isinstance(value, Array):
        node = value.node
        is_dense = value.is_c_ordered and node not in current().entry.strided
        layout = "C" if is_dense else "A" if node.ndim < 2 else "F"
        is_read_only = value.is_writable is False
        return member("core.types:Array")(type_for(node.dtype), node.ndim, layout, is_read_only)
    if isinstance(value, tuple):
        items = list(map(type_of, value))
        from_types = member("core.types:BaseTuple").from_types
        return None if None in items else from_types(items, type(value))
    if value is None or isinstance(value, (str, enum.Enum)):
        return member("core.typing.typeof:typeof")(value)
    if isinstance(value, Cell) and hasattr(real_class(value.cls), "class_type"):
        return real_class(value.cls).class_type.instance_type
    type_ = number_type(unified(value))
    return type_ and type_for(np.uint64 if is_huge(value) else type_[0])


def cast(value: Value, type_: Any) -> Value:
    """Implements `intrinsics.cast`. Only numbers change, also within tuples."""
    if isinstance(value, Choice):
        return with_options([value], partial(cast, type_=type_))
    if is_any(type_ := as_type(type_), "core.types:Optional"):
        return None if value is None else cast(value, type_.type)
    if (dtype := dtype_of(type_)) is not None:
        own = number_type(value)
        _require_fit(own is not None and (own[0].kind != "c" or dtype.kind in "cb"), value, type_)
        return as_dtype(value, dtype)
    if is_any(type_, "core.types:BaseTuple"):
        _require_fit(isinstance(value, tuple) and len(value) == len(type_), value, type_)
        return tuple.__new__(type(value), map(cast, value, type_))
    if is_any(type_, "core.types:Array"):
        found = isinstance(value, Array) and (value.node.dtype, value.node.ndim)
        _require_fit(found == (dtype_of(type_.dtype), type_.ndim), value, type_)
    return value


def _require_fit(fits: bool, value: Value, type_: Any) -> None:
    if not fits:
        throw(TypeError, f"Numba cannot convert {describe(value)} to {type_}")


def returned(value: Value) -> Value:
    """What a function of Numba's gives, where its paths return numbers of unlike types."""
    return _map_items(returned, value) if isinstance(value, tuple) else unified(value)


def boxed(value: Value, kept: tuple[Value, ...] = ()) -> Value:
    """What Python gets for a value of Numba's. The containers in `kept` came from Python."""
    box = partial(boxed, kept=kept)
    if isinstance(value, Choice):
        return with_options([value], box)
    if isinstance(value, tuple):
        return _map_items(box, value)
    if type_ := number_type(value := unified(value)):
        if type_[0] == np.uint64:
            return call(int, value)
        return value if type_[1] else as_dtype(value, _BOXED[type_[0].kind], is_python=True)
    if isinstance(value, Cell) and any(value is x for x in kept):
        return value
    if is_a(value, list):
        return call(list, call(map, _boxed_item, with_one_type(value)))
    if is_a(value, set):
        refuse("a set cannot be returned from a function of Numba's", "Return a sorted list.")
    return value


@intrinsic(takes_choices=True)
def _boxed_item(value: Value) -> Value:
    return boxed(value)


def is_called_by_numba() -> bool:
    """Whether the nearest code of the user's is Numba's, so that it gets values unboxed."""
    frame = current().frame
    return frame is not None and frame.users_dialect is not None


@intrinsic(intrinsics.handed_over, takes_choices=True)
def handed_over(value: Value, kept: tuple[Value, ...] = ()) -> Value:
    return returned(value) if is_called_by_numba() else boxed(value, kept)


intrinsic(intrinsics.cast, takes_choices=True)(cast)
intrinsic(intrinsics.type_of)(type_of)
