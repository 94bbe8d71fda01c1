"""The elementwise methods and the reductions of a compiled `Series` or `DataFrame`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import (
    adopted,
    ask,
    each,
    in_cpython,
    is_like,
    name_of,
    operand,
)
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.core.registry import Array
from anfora.library.pandas import alignment, statistics
from anfora.library.pandas import labels as host
from anfora.library.pandas.arithmetic import LABELS_DIFFER, Arithmetic, weak
from anfora.library.pandas.conversion import CALL_METHODS, PandasObject
from anfora.library.pandas.labelled import Labelled, require_pandas_3

_FLOATS = (float, complex, np.float64, np.float32, "float", "float64", "float32", "f8", "f4")


class Methods(Arithmetic):
    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name = name_of(function)
        if name in CALL_METHODS and len(args) > 0 and is_like(args[0], Labelled):
            return adopted(args[0])._as_method(name, *args[1:], **options)
        return PandasObject._call(function, *args, **options)

    def _as_method(self, name: str, /, *args: Any, **options: Any) -> Any:
        """NumPy's defaults differ from the methods' own."""
        method = {"amin": "min", "amax": "max"}.get(name, name)
        if name in ("var", "std"):
            options = {"ddof": 0, **options}
        if name not in ("clip", "round", "transpose") and not args:
            options = {"axis": None, **options}
        if len(args) > 1 + (name == "clip") or not hasattr(self, method):
            refuse(f"this form of {name}() cannot be compiled for a pandas object")
        return getattr(self, method)(*args, **options)

    def _mapped(self, function: Any, *others: Any) -> Any:
        """`function` of the numbers, and of operands that need no alignment."""
        own = self._uniform()
        values = function(own._values, *each(lambda x: own._alongside(adopted(x)), others))
        return self._new(own._fitted(values), own._labels)

    def _alongside(self, other: Any) -> Any:
        if is_like(other, Labelled):
            other = other._dense()
            ask(alignment.shared, self._labels, other._labels, LABELS_DIFFER)
            return other._values
        if other is None or np.ndim(other := weak(operand(other))) == 0:
            return other
        if other.ndim != self.ndim:
            refuse("this takes a number, or an array with the shape of the pandas object")
        return self._fitted(other)

    def abs(self) -> Any:
        return self._mapped(np.abs)

    def round(self, decimals: int = 0) -> Any:
        return self._mapped(lambda x: np.round(x, decimals))

    __round__ = round

    def isna(self) -> Any:
        return self._dense()._mapped(np.isnan)

    def notna(self) -> Any:
        return self._dense()._mapped(lambda x: x == x)

    def clip(self, lower: Any = None, upper: Any = None) -> Any:
        return self._mapped(statistics.clipped, lower, upper)

    def where(self, cond: Any, other: Any = np.nan) -> Any:
        return self._mapped(lambda x, c, y: statistics.kept(x, c, y), cond, other)

    def mask(self, cond: Any, other: Any = np.nan) -> Any:
        return self._mapped(lambda x, c, y: statistics.kept(x, ~c, y), cond, other)

    def fillna(self, value: Any) -> Any:
        if isinstance(value, (np.ndarray, list, tuple)):
            refuse("fillna() takes a number or a pandas object")
        return self._mapped(lambda x, y: statistics.kept(x, x == x, y), value)

    def astype(self, dtype: Any) -> Any:
        if constant(dtype, "a dtype") not in _FLOATS:
            refuse("a pandas object can only be converted to NumPy's floats in compiled code")
        return self._dense()._mapped(lambda x: x.astype(dtype))

    def diff(self, periods: int = 1) -> Any:
        return self._dense() - self._dense().shift(periods)

    def pct_change(self, periods: int = 1) -> Any:
        require_pandas_3("pct_change()")
        return self._dense() / self._dense().shift(periods) - 1

    def pipe(self, function: Any, /, *args: Any, **options: Any) -> Any:
        if not callable(function):
            refuse("pipe() takes a function in compiled code")
        return function(self.copy(), *args, **options)

    # Reductions

    def _reduced(self, reduce: Any, axis: Any, skipna: bool, *args: Any) -> Any:
        own, axis = self._dense(), self._axis(axis)
        result = reduce(own._values, statistics.counted(own._values, skipna), axis, *args)
        if np.ndim(result) == 0:
            return result
        return self._new(result, in_cpython(host.along, own._labels, 1 - axis))

    def var(self, *, axis: Any = 0, skipna: bool = True, ddof: int = 1) -> Any:
        return self._reduced(statistics.var, axis, skipna, ddof)

    def std(self, *, axis: Any = 0, skipna: bool = True, ddof: int = 1) -> Any:
        return self._reduced(statistics.std, axis, skipna, ddof)

    def _running(self, accumulate: Any, neutral: float, axis: Any, skipna: bool) -> Any:
        def running(x: Array) -> Array:
            counts = statistics.counted(x, skipna)
            totals = accumulate(np.where(counts, x, neutral), self._axis(axis or 0))
            return np.where(counts, totals, x)

        return self._mapped(running)

    def cumsum(self, axis: Any = 0, skipna: bool = True) -> Any:
        return self._running(np.cumsum, 0, axis, skipna)

    def cumprod(self, axis: Any = 0, skipna: bool = True) -> Any:
        return self._running(np.cumprod, 1, axis, skipna)

    def cummax(self, axis: Any = 0, skipna: bool = True) -> Any:
        return self._running(np.maximum.accumulate, -np.inf, axis, skipna)

    def cummin(self, axis: Any = 0, skipna: bool = True) -> Any:
        return self._running(np.minimum.accumulate, np.inf, axis, skipna)


def _define_reduction(name: str, reduce: Any) -> None:
    def method(self: Any, axis: Any = 0, *, skipna: bool = True) -> Any:
        return self._reduced(reduce, axis, skipna)

    setattr(Methods, name, method)


for _name, _reduce in statistics.REDUCTIONS.items():
    _define_reduction(_name, _reduce)
