"""The labels of a `Series` or a `DataFrame` whose numbers are compiled. CPython runs all of this.

Note [Marks]

Which number goes where is left to pandas. It is given an object with the same labels, in which each
compiled number is replaced by a *mark*: its place in the compiled array, plus 1j. The marks in the
result then tell compiled code which numbers to gather.

    s                     a: 0.5     b: 0.7     c: 0.2
    its marks             a: 0+1j    b: 1+1j    c: 2+1j
    .shift()              a: nan     b: 0+1j    c: 1+1j       places [-1, 0, 1]

This serves any operation that only moves numbers around. A frame's other columns, of any dtype,
stay beside the marks as they are, and so need no compiled form.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from anfora.ir.types import DTYPES
from anfora.library.core.array_likes import Unfit
from anfora.library.core.registry import Array


def pandas() -> Any:
    """The module, which the user has imported."""
    return sys.modules["pandas"]


def marks(shape: tuple[int, ...], start: int = 0) -> Array:
    return np.arange(start, start + np.prod(shape, dtype=int)).reshape(shape) + 1j


@dataclass(eq=False)
class Labels:
    axes: tuple[Any, ...]
    name: Any = None
    mixed: Any = None
    """The frame with its marks, if only some of its columns are compiled."""

    @staticmethod
    def of(real: Any) -> Labels:
        return Labels(tuple(real.axes), real.name if real.ndim == 1 else None)

    def around(self, values: Array) -> Any:
        """A real object with these labels, and a copy of the values."""
        if len(self.axes) == 1:
            return pandas().Series(values, self.axes[0], name=self.name, copy=True)
        return pandas().DataFrame(values, *self.axes, copy=True)

    @cached_property
    def marked(self) -> Any:
        return self.around(marks(tuple(map(len, self.axes)))) if self.mixed is None else self.mixed

    def real(self, values: Array) -> Any:
        if self.mixed is None:
            return self.around(values)
        return _with_numbers(self.mixed, values)


def _with_numbers(frame: Any, values: Array) -> Any:
    frame = frame.copy()
    for n in np.flatnonzero(_are_marked(frame)):
        places, rest = places_of(frame.iloc[:, n].to_numpy())
        frame.isetitem(n, np.where(places < 0, rest, np.append(values, np.nan)[places]))
    return frame


def state_of(real: Any) -> tuple[Any, ...]:
    """Differs once the object has been changed. It lets go of the object, but not of its axes."""
    dtypes = [real.dtype] if real.ndim == 1 else list(real.dtypes)
    contents = (
        pandas().util.hash_pandas_object(real, index=False, categorize=False)
        if real.size
        else np.empty(0)
    )
    axes = [(id(axis), _Held(axis), axis.names) for axis in real.axes]
    name = real.name if real.ndim == 1 else None
    return np.asarray(contents).tobytes(), dtypes, axes, name, dict(real.attrs)


@dataclass
class _Held:
    """Keeps an object's id from passing to another, and is equal to any other `_Held`."""

    item: Any = field(compare=False)


# What an operation on marks has given


class Real(NamedTuple):
    """An object without marks."""

    value: Any


class Item(NamedTuple):
    place: int


class Gathered(NamedTuple):
    """An object of numbers alone. Where a place is -1, the number is that of `rest`."""

    labels: Labels
    places: Array
    rest: Array | None


class Mixed(NamedTuple):
    """A frame of which only some columns have marks."""

    labels: Labels


def is_marked(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "c"


def _are_marked(frame: Any) -> list[bool]:
    return list(map(is_marked, frame.dtypes))


def places_of(numbers: Array) -> tuple[Array, Array]:
    is_mark = numbers.imag == 1
    return np.where(is_mark, numbers.real, -1).astype(int), np.where(is_mark, 0, numbers.real)


def _gathered(labels: Labels, numbers: Array) -> Gathered:
    places, rest = places_of(np.ascontiguousarray(numbers))
    return Gathered(labels, places, rest if (places < 0).any() else None)


def hides_marks(found: Any) -> bool:
    """Whether there are complex numbers among the labels, or among objects."""
    levels = [x for axis in found.axes for x in getattr(axis, "levels", [axis])]
    columns = [found] if found.ndim == 1 else [column for _, column in found.items()]
    return any(is_marked(level.dtype) for level in levels) or any(
        isinstance(item, complex) for x in (*levels, *columns) if x.dtype == object for item in x
    )


def parsed(found: Any) -> Any:
    if isinstance(found, complex):
        return Item(int(found.real)) if found.imag == 1 else Real(np.float64(found.real))
    if not isinstance(found, (pandas().Series, pandas().DataFrame)):
        return Real(found)
    if hides_marks(found):
        return Unfit("this puts computed numbers among labels or objects")
    are_marked = [is_marked(found.dtype)] if found.ndim == 1 else _are_marked(found)
    if not any(are_marked):
        return Real(found)
    if all(are_marked):
        return _gathered(Labels.of(found), found.to_numpy())
    return Mixed(Labels(tuple(found.axes), mixed=found))


# From real objects


def _unfit_dtype(*dtypes: Any) -> Unfit | None:
    kinds = set(map(str, dtypes))
    if len(kinds) > 1 and kinds <= {"int32", "int64", "float64", "complex128"}:
        return None
    if len(kinds) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0] in DTYPES:
        return None
    return Unfit(f"pandas data of the dtype {' and '.join(sorted(kinds))} cannot be compiled")


def split(series: Any) -> Any:
    return _unfit_dtype(series.dtype) or (Labels.of(series), series.to_numpy(copy=True))


def split_index(index: Any) -> Any:
    return _unfit_dtype(index.dtype) or (index.to_numpy(copy=True), index.name)


def unmarked(frame: Any) -> Any:
    if hides_marks(frame) or any(_are_marked(frame)):
        return Unfit("a DataFrame of complex numbers cannot be compiled")
    return Labels(tuple(frame.axes), mixed=frame.copy(deep=False))


def of_plain_items(series: Any) -> Any:
    """The labels, if `map` would give a function just what iteration does."""
    is_plain = isinstance(series.dtype, (np.dtype, pandas().StringDtype))
    return Labels.of(series) if is_plain else _unfit_dtype(series.dtype)


def with_one_dtype(labels: Labels) -> Unfit | None:
    dtypes = {"float64" if is_marked(x) else str(x) for x in labels.mixed.dtypes}
    return Unfit("this takes columns of one dtype in compiled code") if len(dtypes) > 1 else None


def all_numbers(labels: Labels) -> Any:
    """The numbers of a mixed frame: `Gathered`, or `Real` with their array if it has no marks."""
    frame = labels.mixed
    if unfit := _unfit_dtype(*frame.dtypes):
        return unfit
    numbers, dense = np.array(frame.to_numpy(), order="C"), Labels(labels.axes)
    return _gathered(dense, numbers) if is_marked(numbers.dtype) else Real((dense, numbers))


# Labels from labels


def axis_of(labels: Labels, axis: int) -> Any:
    return labels.axes[axis]


def along(labels: Labels, axis: int) -> Labels:
    return Labels((labels.axes[axis],))


def with_attribute(labels: Labels, name: str, value: Any) -> Labels:
    """The labels after an assignment to `name`, `index` or `columns`."""
    setattr(marked := labels.marked.copy(deep=False), name, value)
    return Labels.of(marked) if labels.mixed is None else Labels(tuple(marked.axes), mixed=marked)
