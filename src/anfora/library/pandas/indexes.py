"""An `Index` of numbers in arithmetic, where it has no labels and skips no NaN."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopts, ask, each, in_cpython, is_like, name_of, operand
from anfora.library.core.intrinsics import read_only_view_of, refuse, require
from anfora.library.core.registry import Array
from anfora.library.pandas import labels as host
from anfora.library.pandas.conversion import PandasObject
from anfora.library.pandas.labelled import Labelled


@adopts("pandas:Index", "RangeIndex")
class Index(PandasObject):
    def __init__(self, values: Array, name: Any) -> None:
        self._values, self._name = values, name

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Index(*ask(host.split_index, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return host.pandas().Index(fields["_values"], name=fields["_name"], copy=True)

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return (real.name,)

    def _plain(self) -> Array:
        return read_only_view_of(self._values, self._values.copy())

    def _beside(self, other: Labelled) -> Any:
        if other.ndim == 2:
            return self._values
        labels = in_cpython(host.with_attribute, other._labels, "name", self._name)
        return other._of_rank(1)(other._fitted(self._values), labels)

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        return self._apply(ufunc, operands)

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        last = operands[-1]
        if is_like(last, Labelled):
            return last._apply(ufunc, operands)
        if ufunc.nout > 1 or ufunc.signature or self._values.dtype == np.float32:
            refuse(f"{ufunc.__name__}() of this Index cannot be compiled")
        values = ufunc(*each(lambda x: x._values if is_like(x, Index) else operand(x), operands))
        require(values.ndim == 1, ValueError, "Index data must be 1-dimensional")
        if values.dtype == bool:
            return values
        has_two_names = is_like(last, Index) and not in_cpython(operator.eq, self._name, last._name)
        return Index(values, None if has_two_names else self._name)

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        if name_of(function) in ("sum", "mean") and is_like(args[0], Index):
            return function(np.asarray(args[0]), *args[1:], **options)
        return PandasObject._call(function, *args, **options)

    def __len__(self) -> Any:
        return len(self._values)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, (int, np.integer, slice)) or isinstance(key, bool):
            refuse("this key of an Index cannot be compiled")
        return Index(self._values[key], self._name) if isinstance(key, slice) else self._values[key]

    def to_numpy(self) -> Array:
        return self._plain()

    @property
    def values(self) -> Array:
        return self._plain()
