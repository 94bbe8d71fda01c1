"""Operations that only move numbers around. CPython runs them, on marks: see Note [Marks]."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.array_likes import Unfit
from anfora.library.core.registry import Array
from anfora.library.pandas.labels import Labels, Mixed, Real, is_marked, marks, pandas, parsed

ON_PLACES = ("ffill", "bfill", "unstack")
"""These take no complex numbers, and so get the places alone."""


def _on_marks(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `TypeError` may be due to the marks' dtype. If it is not, the real object raises it too."""

    @functools.wraps(function)
    def attempt(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except TypeError:
            return Unfit("this operation on a pandas object cannot be compiled")

    return attempt


def _is_opaque(key: Any) -> bool:
    """Whether pandas would call this, or take it for a mark."""
    parts = key if isinstance(key, tuple) else [key]
    return any(callable(x) or isinstance(x, complex) for x in parts)


def select(labels: Labels, indexer: str | None, key: Any) -> Any:
    """`x[key]`, or the same through an indexer such as "loc"."""
    if _is_opaque(key) or (indexer is None and isinstance(key, pandas().DataFrame)):
        return Unfit("this key of a pandas object cannot be compiled")
    return parsed((getattr(labels.marked, indexer) if indexer else labels.marked)[key])


def attribute(labels: Labels, name: str) -> Any:
    return parsed(getattr(labels.marked, name))


@_on_marks
def move(labels: Labels, is_missing: Array, method: str, /, *args: Any, **options: Any) -> Any:
    """Call a method that moves numbers, and may look at which are NaN."""
    if _is_opaque((*args, *options.values())):
        return Unfit(f"this form of {method}() cannot be compiled")
    if is_missing is None:
        return parsed(getattr(labels.marked, method)(*args, **options))
    present = np.where(is_missing, np.nan, marks(is_missing.shape))
    if method not in ON_PLACES:
        return parsed(getattr(labels.real(present), method)(*args, **options))
    places = getattr(labels.real(present.real), method)(*args, **options)
    return parsed(places + 1j * places.notna())


def looked_up(table: Labels, keys: Any) -> Any:
    """`keys.map(table)`."""
    found = keys.map(table.marked)
    return parsed(found) if is_marked(found.dtype) else Unfit("this map() cannot be compiled")


def sorted_by(labels: Labels, values: Array, /, *args: Any, **options: Any) -> Any:
    """`sort_values`, along the index."""
    numbered = labels.real(values).reset_index(drop=True)
    return parsed(labels.marked.iloc[numbered.sort_values(*args, **options).index])


@_on_marks
def assigned(labels: Labels, indexer: str | None, key: Any, new: Any, start: int) -> Any:
    """The object after an assignment. `new` is a `Real`, or the labels or shape of compiled data.

    The new numbers have their places from `start` on.
    """
    if _is_opaque(key):
        return Unfit("this key of a pandas object cannot be compiled")
    marked = labels.marked.copy()
    value = new.value if isinstance(new, Real) else marks_for(new, start)
    if isinstance(new, Real) and np.iscomplexobj(value):
        return Unfit("a DataFrame of complex numbers cannot be compiled")
    operator.setitem(getattr(marked, indexer) if indexer else marked, key, value)
    return parsed(marked) if marked.ndim == 1 else Mixed(Labels(tuple(marked.axes), mixed=marked))


def marks_for(part: Any, start: int) -> Any:
    """Marks from `start` on, for compiled numbers that have these labels or just this shape."""
    if isinstance(part, Labels):
        return part.around(marks(tuple(map(len, part.axes)), start))
    return marks(part, start)[()]


@_on_marks
def built(maker: str, keys: Any, parts: Any, /, *args: Any, **options: Any) -> Any:
    """Call one of pandas's constructors, on one part, or on a list or with `keys` a dict of them.

    Each part is as `new` in `assigned`, and the compiled ones have their places in that order.
    """
    start, data = 0, []
    for part in parts:
        if isinstance(part, Real) and np.iscomplexobj(part.value):
            return Unfit("a DataFrame of complex numbers cannot be compiled")
        data.append(part.value if isinstance(part, Real) else marks_for(part, start))
        start += 0 if isinstance(part, Real) else np.size(data[-1])
    given = data[0] if keys is None else dict(zip(keys, data, strict=True)) if keys else data
    return parsed(getattr(pandas(), maker)(given, *args, **options))
