"""What a host op has given, and the outlines of such results that its code is compiled for.

A result is *captured* once, as the op ends. The capture does not change afterwards, so any later
run can `take` its numbers from it, for whatever outline that run was compiled for.
"""

from __future__ import annotations

import enum
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anfora.frontend.state.classes import is_immutable, is_tuple_class
from anfora.frontend.state.values import is_huge, number_type
from anfora.ir.types import DTYPES, DType
from anfora.support.frozen import frozen
from anfora.support.pickling import is_found_by_name

_MOST_ITEMS, _MOST_DEPTH, _MOST_OPTIONS, _MOST_NAMESAKES = 32, 4, 8, 3

# Captures. Any other object is its own.


@frozen
class FoundArray:
    real: Any
    contents: Any
    """The array itself if nothing else refers to its memory, and otherwise a copy."""


@frozen
class FoundGroup:
    """A tuple or a bound method, or a list or a dict that nothing else refers to."""

    real: Any
    """None if it holds an operand, which must not be kept alive."""
    cls: type
    keys: tuple[Any, ...] | None
    parts: tuple[Any, ...]


class Passed(NamedTuple):
    """One of the op's own operands, by its number. It is its own outline too."""

    number: int


@frozen
class FoundError:
    error: BaseException


def is_unshared(holder: Any, key: Any) -> bool:
    """Whether `holder[key]` is the only reference to its object."""
    return _count(holder, key) <= _ONE


def _count(holder: Any, key: Any) -> int:
    return sys.getrefcount(holder[key])


_ONE = _count([object()], 0)


def capture(
    holder: Any, key: Any, operands: Mapping[int, int], is_fresh: bool = True, depth: int = 0
) -> Any:
    """The capture of `holder[key]`. `operands` has the numbers of the op's operands, by id."""
    is_fresh = is_fresh and is_unshared(holder, key)
    cls = type(value := holder[key])
    if id(value) in operands:
        return Passed(operands[id(value)])
    if cls is np.ndarray and value.dtype in DTYPES and value.dtype.metadata is None:
        bases = [value.base]
        is_own = type(bases[0]) is np.ndarray and bases[0].flags.owndata
        is_own = value.flags.owndata or (is_own and _count(bases, 0) <= _ONE + 1)
        return FoundArray(value, value if is_fresh and is_own else value.copy("K"))
    if cls is MethodType and type(value.__func__) is FunctionType:
        value, is_fresh = (value.__func__, value.__self__), False
    elif not (_is_just_items(value) or (is_fresh and cls in (list, dict))):
        return value
    keys = tuple(value) if cls is dict else None
    is_small = len(value) <= _MOST_ITEMS and depth < _MOST_DEPTH
    if not (is_small and all(type(key) in (str, int) for key in keys or ())):
        return holder[key]
    parts = [capture(value, n, operands, is_fresh, depth + 1) for n in keys or range(len(value))]
    real = None if any(map(operands_in, parts)) else holder[key]
    return FoundGroup(real, cls, keys, tuple(parts))


def _is_just_items(value: Any) -> bool:
    """Whether this is a tuple that has no attributes which a copy of its items would lack."""
    return is_tuple_class(type(value)) and not getattr(value, "__dict__", None)


def operands_in(found: Any) -> list[int]:
    """The numbers of the operands in a capture, or in an outline."""
    if type(found) in (FoundGroup, Group):
        return [number for part in found.parts for number in operands_in(part)]
    return [found.number] if type(found) is Passed else []


def real_of(found: Any) -> Any:
    return found.real if type(found) in (FoundArray, FoundGroup) else found


# Outlines


@frozen
class Constant:
    value: Any


@frozen
class Scalar:
    cls: type


@frozen
class Dense:
    dtype: DType
    shape: tuple[int | None, ...]
    is_shared: bool
    """Whether Python may have another way to its memory."""
    is_writable: bool
    is_c_ordered: bool


@frozen
class Group:
    cls: type
    keys: tuple[Any, ...] | None
    parts: tuple[Outline, ...]


@frozen
class Raised:
    cls: type[BaseException]


@frozen
class Object:
    """Any object of this class, which stays a host value."""

    cls: type


Outline: TypeAlias = Constant | Scalar | Dense | Group | Passed | Raised | Object


@frozen
class Observation:
    """All that one op has been seen to do. Operands are named by their numbers."""

    options: tuple[Outline, ...] = ()
    changed: frozenset[int] = frozenset()
    kept: frozenset[int] = frozenset()
    is_guess: bool = False
    """Whether it has not been seen yet, so that the first miss replaces it."""


def _can_hold_no_number(value: Any) -> bool:
    """Whether this constant is among a few that existed before, and so can only steer."""
    if isinstance(value, (type, FunctionType)):
        return is_found_by_name(value, value.__module__, value.__qualname__)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, (ModuleType, NoneType))
    classes = enum.Enum, np.dtype, np.ufunc, type(np.sum), ModuleType, range
    return type(value) in (NoneType, bool, int, object) or isinstance(value, classes)


def outline_of(found: Any, *, is_tainted: bool, takes_arrays: bool = True) -> Outline:
    """The narrowest outline of a capture.

    A string that `is_tainted` by an active value must not become a constant, as it may spell it.
    """
    cls = type(found)
    if cls is Passed:
        return found  # type: ignore[no-any-return]
    if cls is FoundError:
        return Raised(type(found.error))
    if cls is FoundArray and takes_arrays:
        return _dense(found)
    if cls is FoundGroup:
        options = {"is_tainted": is_tainted, "takes_arrays": takes_arrays}
        return Group(found.cls, found.keys, tuple(outline_of(x, **options) for x in found.parts))
    if _can_hold_no_number(found):
        return Constant(found)
    if (type_ := number_type(found)) and type_[0] in DTYPES:
        return Scalar(cls)
    is_bound = cls is BuiltinFunctionType
    is_constant = is_immutable(found) and not (is_tainted or is_bound)
    return Constant(found) if is_constant else Object(type(real_of(found)))


def _dense(found: FoundArray) -> Dense:
    array = found.real
    steps = [step for step, size in zip(array.strides, array.shape, strict=True) if size > 1]
    is_c_ordered = steps == sorted(steps, reverse=True)
    is_shared = found.contents is not array
    return Dense(array.dtype, array.shape, is_shared, array.flags.writeable, is_c_ordered)


def _is_equal(old: Any, new: Any) -> bool:
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, (range, frozenset)):  # Equal ones may differ, as `{1}` and `{1.0}` do.
        return old == new and repr(old) == repr(new)
    return isinstance(old, (str, bytes, int, np.dtype)) and bool(old == new)


def _class_of(outline: Outline) -> type | None:
    if isinstance(outline, (Passed, Raised)):
        return None
    if isinstance(outline, Constant):
        return type(outline.value)
    return np.ndarray if isinstance(outline, Dense) else outline.cls


def _joined(old: Outline, new: Outline) -> Outline | None:
    """The narrowest outline that takes in both, if they are of one class."""
    if isinstance(old, Constant) and isinstance(new, Constant) and _is_equal(old.value, new.value):
        return old
    if (cls := _class_of(old)) is not _class_of(new):
        return None
    if cls is None:
        return old if type(old) is type(new) and old == new else None
    if isinstance(old, Dense) and isinstance(new, Dense):
        if (old.dtype, len(old.shape)) == (new.dtype, len(new.shape)):
            shape = tuple(a if a == b else None for a, b in zip(old.shape, new.shape, strict=True))
            is_shared = old.is_shared or new.is_shared or old.is_writable != new.is_writable
            is_writable = old.is_writable or new.is_writable
            return Dense(
                old.dtype, shape, is_shared, is_writable, old.is_c_ordered & new.is_c_ordered
            )
    if isinstance(old, Group) and isinstance(new, Group):
        if (old.keys, len(old.parts)) == (new.keys, len(new.parts)):
            parts = [_joined(*pair) for pair in zip(old.parts, new.parts, strict=True)]
            if all(part is not None for part in parts):
                return replace(old, parts=tuple(parts))  # type: ignore[arg-type]
    if operands_in(old) or operands_in(new):
        return None
    is_number = issubclass(cls, (int, float, complex, np.number, np.bool_))
    fits = not any(isinstance(x, Object) or is_huge(getattr(x, "value", 0)) for x in (old, new))
    return Scalar(cls) if is_number and fits and not issubclass(cls, enum.Enum) else Object(cls)


def _arrays_in(outline: Outline) -> int:
    return isinstance(outline, Dense) + sum(map(_arrays_in, getattr(outline, "parts", ())))


def _loses_arrays(old: Outline, new: Outline, both: Outline) -> bool:
    """Whether a join leaves an array on the host, other than for the length of a group."""
    lengths = {len(getattr(x, "parts", ())) for x in (old, new)}
    return len(lengths) == 1 and _arrays_in(both) < max(_arrays_in(old), _arrays_in(new))


def with_option(options: tuple[Outline, ...], new: Outline) -> tuple[Outline, ...]:
    """Options that take in a further outline. A few names, or functions, stay constants."""
    value = getattr(new, "value", None)
    is_name = (isinstance(value, str) and value.isidentifier()) or callable(value)
    stays_apart = is_name or type(value) is object or isinstance(value, enum.Enum)
    if not stays_apart or len(options) >= _MOST_OPTIONS:
        for n, old in enumerate(options):
            if (both := _joined(old, new)) is not None:
                if len(options) < _MOST_OPTIONS and _loses_arrays(old, new, both):
                    continue
                return (*options[:n], both, *options[n + 1 :])
    return (*options, new)


def has_remade_classes(options: Sequence[Outline]) -> bool:
    """Whether an op has given instances of many classes of one name, as a local class is."""

    def classes_in(outline: Any) -> Iterator[type]:
        yield from [outline.cls] if hasattr(outline, "cls") else []
        for part in getattr(outline, "parts", ()):
            yield from classes_in(part)

    classes = {cls for option in options for cls in classes_in(option)}
    names = Counter((cls.__module__, cls.__qualname__) for cls in classes)
    return max(names.values(), default=0) > _MOST_NAMESAKES


class Taken:
    """The numbers of a result, as the op hands them to compiled code."""

    __slots__ = ("handle_of", "is_tainted", "reals", "words")

    def __init__(self, handle_of: Callable[[Any], int], is_tainted: bool) -> None:
        self.handle_of, self.is_tainted = handle_of, is_tainted
        self.words: list[int] = []
        self.reals: list[Any] = []


def take(outline: Outline, found: Any, into: Taken) -> bool:
    """Add a capture's numbers, in the order that `unboxing.py` reads them, if it fits."""
    cls, kind = type(found), type(outline)
    given: Any = outline
    if kind is Constant:
        return _is_equal(given.value, found) and (not into.is_tainted or _can_hold_no_number(found))
    if kind is Scalar:
        if cls is not given.cls or is_huge(found):
            return False
        if isinstance(found, (complex, np.complexfloating)):
            into.reals += found.real, found.imag
        elif isinstance(found, (float, np.floating)):
            into.reals.append(found)
        else:
            into.words.append((int(found) + 2**63) % 2**64 - 2**63)
        return True
    if kind is Dense:
        if cls is not FoundArray or _joined(outline, _dense(found)) != outline:
            return False
        sizes = zip(given.shape, found.real.shape, strict=True)
        into.words += into.handle_of(found), *(size for known, size in sizes if known is None)
        return True
    if kind is Group:
        if cls is not FoundGroup or (found.cls, found.keys) != (given.cls, given.keys):
            return False
        pairs = zip(given.parts, found.parts, strict=False)
        return len(given.parts) == len(found.parts) and all(take(*x, into) for x in pairs)
    if kind is Passed:
        return cls is Passed and bool(found == outline)
    real = found.error if cls is FoundError else real_of(found)
    if (cls is FoundError) != (kind is Raised) or type(real) is not given.cls:
        return False
    into.words.append(into.handle_of(real))
    return True


def room_for(options: Sequence[Outline]) -> tuple[int, int]:
    """The most words and reals that `take` adds for any one of these."""

    def room(outline: Outline) -> tuple[int, int]:
        if isinstance(outline, Group):
            rooms = [(0, 0), *map(room, outline.parts)]
            return sum(x for x, _ in rooms), sum(x for _, x in rooms)
        if isinstance(outline, Dense):
            return 1 + outline.shape.count(None), 0
        if isinstance(outline, Scalar):
            return {"f": (0, 1), "c": (0, 2)}.get(np.dtype(outline.cls).kind, (1, 0))
        return int(isinstance(outline, (Raised, Object))), 0

    rooms = [(0, 0), *map(room, options)]
    return max(x for x, _ in rooms), max(x for _, x in rooms)
