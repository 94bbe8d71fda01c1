"""Finds the groups of a `groupby`. CPython runs all of this."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.array_likes import Unfit
from anfora.library.core.registry import Array
from anfora.library.pandas.labels import Labels, hides_marks


class Grouping(NamedTuple):
    groups: Any
    """What `groupby` gives for the marks."""
    size: int
    codes: Array
    """Each row's group, or -1 if it has none."""
    keys_are_columns: bool
    """Whether some columns may be keys, which a reduction would leave out."""


def grouped(labels: Labels, by: Any, options: dict[str, Any]) -> Any:
    groups = labels.marked.groupby(by, **options)
    sizes = groups.size()
    codes = groups.ngroup().fillna(-1).to_numpy(int, copy=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(sizes))
    if hides_marks(sizes) or not np.array_equal(counts, sizes):
        return Unfit("these groups cannot be compiled")
    is_apart = by is None or isinstance(by, np.ndarray) or len(labels.axes) == 1
    return Grouping(groups, len(sizes), codes, not is_apart)


def is_column_of(groups: Any, name: str) -> bool:
    return not hasattr(type(groups), name) and hasattr(groups, name)


def keys_of(groups: Any) -> Any:
    return np.fromiter((key for key, _ in groups), object)


def of_groups(labels: Labels, groups: Any) -> Labels:
    return Labels((groups.size().index, *labels.axes[1:]), labels.name)
