"""How the labels of two operands pair up, and those of the result. CPython runs all of this."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import Unfit
from anfora.library.pandas.labels import Labels, along, pandas, places_of


def have_same_axes(first: Labels, second: Labels) -> bool:
    pairs = zip(first.axes, second.axes, strict=False)
    return len(first.axes) == len(second.axes) and all(a.equals(b) for a, b in pairs)


def _common_name(first: Labels, second: Labels) -> Any:
    return first.name if first.name == second.name else None


def shared(first: Labels, second: Labels, cause: str) -> Any:
    """The labels of a result of two objects that need no alignment."""
    if not have_same_axes(first, second):
        return Unfit(cause)
    return Labels(first.axes, _common_name(first, second))


def aligned(first: Labels, second: Labels, axis: int, must_match: bool) -> Any:
    """The labels of an operator's result, and for each operand its places, or None for all.

    If the first is a frame and the second is not, they meet along `axis`.
    """
    is_across = len(first.axes) != len(second.axes)
    if have_same_axes(along(first, axis) if is_across else first, second):
        return Labels(first.axes, _common_name(first, second)), None, None
    if must_match:
        raise ValueError("Can only compare identically-labeled objects")
    pair = first.marked.align(second.marked, axis=axis if is_across else None)
    places = (places_of(np.asarray(x, complex, order="C"))[0] for x in pair)
    return Labels(tuple(pair[0].axes), _common_name(first, second)), *places


def matched(left: Labels, right: Labels) -> Any:
    """For a matrix product, the rows of `right` in the order of the last axis of `left`."""
    wanted, rows = left.axes[-1], right.axes[0]
    if len(wanted.union(rows)) > min(len(wanted), len(rows)):
        raise ValueError("matrices are not aligned")
    if wanted.equals(rows):
        return None
    is_unique = wanted.is_unique and rows.is_unique
    return rows.get_indexer(wanted) if is_unique else Unfit("these labels are not unique")


def of_product(left: Labels | None, right: Labels | None, shape: tuple[int, ...]) -> Labels:
    """An axis that comes from a plain array is numbered."""
    first = left.axes[:-1] if left else ()
    last = right.axes[1:] if right else ()
    sizes = shape[len(first) : len(shape) - len(last)]
    return Labels((*first, *map(pandas().RangeIndex, sizes), *last))
