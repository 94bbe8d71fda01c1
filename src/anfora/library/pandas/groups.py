"""`groupby`. pandas finds the groups, and compiled code reduces them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, in_cpython
from anfora.library.core.by_name import stands_for
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.core.registry import Array
from anfora.library.pandas import grouping

_REDUCTIONS = ("sum", "mean", "var", "std", "min", "max")


@stands_for("pandas.core.groupby:GroupBy")
class Groups:
    def __init__(self, grouped: Any, found: Any) -> None:
        self._grouped = grouped
        self._found: grouping.Grouping = found

    def __getitem__(self, columns: Any) -> Any:
        if self._grouped.ndim == 1:
            refuse("these groups have no columns")
        return Groups(adopted(self._grouped[columns]), self._found._replace(keys_are_columns=False))

    def __getattr__(self, name: str) -> Any:
        if in_cpython(grouping.is_column_of, self._found.groups, name):
            return self[name]
        refuse(f"{name} of groups with computed numbers cannot be compiled")

    def __len__(self) -> Any:
        refuse("len() of groups with computed numbers cannot be compiled")

    def __iter__(self) -> Any:
        for n, key in enumerate(in_cpython(grouping.keys_of, self._found.groups)):
            yield key, self._grouped.iloc[self._found.codes == n]

    def _numbers(self) -> Any:
        if self._found.keys_are_columns:
            refuse("choose the columns first, as in groupby(key)[columns]")
        own = adopted(self._grouped)._uniform()
        if own._values.dtype != np.float64:
            refuse(f"groups of {own._values.dtype} cannot be compiled")
        return own

    def _combined(self, ufunc: Any, values: Array, start: float) -> Array:
        """The last row takes what belongs to no group."""
        totals = np.full((self._found.size + 1, *values.shape[1:]), start)
        ufunc.at(totals, self._found.codes, values)
        return totals

    def _reduce(self, name: str, x: Array, ddof: int = 1) -> Array:
        if constant(name, "the reduction") not in _REDUCTIONS:
            refuse(f"groups can be reduced by {', '.join(_REDUCTIONS)} in compiled code")
        counts = x == x
        if name == "sum":
            return self._combined(np.add, np.where(counts, x, 0.0), 0.0)
        sizes = self._combined(np.add, counts * 1.0, 0.0)
        if name == "mean":
            return self._reduce("sum", x) / sizes
        if name in ("min", "max"):
            ufunc, start = (np.fmin, np.inf) if name == "min" else (np.fmax, -np.inf)
            return np.where(sizes > 0, self._combined(ufunc, x, start), np.nan)
        offsets = np.where(counts, x - self._reduce("mean", x)[self._found.codes], 0.0)
        variances = self._combined(np.add, offsets * offsets, 0.0) / (sizes - ddof)
        variances = np.where(sizes > ddof, variances, np.nan)
        return variances if name == "var" else np.sqrt(variances)

    def _aggregated(self, name: str, ddof: int = 1) -> Any:
        own = self._numbers()
        labels = in_cpython(grouping.of_groups, own._labels, self._found.groups)
        return own._new(self._reduce(name, own._values, ddof)[:-1].copy(), labels)

    def agg(self, func: str) -> Any:
        return self._aggregated(func)

    def transform(self, func: str) -> Any:
        own = self._numbers()
        totals = self._reduce(func, own._values)
        totals[-1] = np.nan
        return own._new(totals[self._found.codes], own._labels)

    def sum(self) -> Any:
        return self._aggregated("sum")

    def mean(self) -> Any:
        return self._aggregated("mean")

    def min(self) -> Any:
        return self._aggregated("min")

    def max(self) -> Any:
        return self._aggregated("max")

    def var(self, ddof: int = 1) -> Any:
        return self._aggregated("var", ddof)

    def std(self, ddof: int = 1) -> Any:
        return self._aggregated("std", ddof)
