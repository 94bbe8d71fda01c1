"""`Series` and `DataFrame`, and the functions that make them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import (
    adopted,
    adopts,
    ask,
    each,
    in_cpython,
    is_computed,
    is_like,
    makes_array_likes,
    operand,
)
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    python_items,
    refuse,
    require,
    require_supported,
    view_or_copy_of,
)
from anfora.library.core.registry import Array
from anfora.library.core.releases import is_at_least
from anfora.library.pandas import alignment, grouping, moves, statistics
from anfora.library.pandas import labels as host
from anfora.library.pandas.groups import Groups
from anfora.library.pandas.labelled import Labelled, require_pandas_3
from anfora.library.pandas.methods import Methods


class _Object(Methods):
    def _of_rank(self, rank: int) -> Any:
        return Series if rank == 1 else Frame

    def groupby(
        self, by: Any = None, *, level: Any = None, sort: bool = True, dropna: bool = True
    ) -> Groups:
        options = {"level": level, "sort": sort, "dropna": dropna}
        return Groups(self, ask(grouping.grouped, self._labels, by, options))

    def _assigned(self, indexer: str | None, key: Any, value: Any) -> Any:
        """What this object is after an assignment."""
        own, (part, numbers) = self._beside_others(), _as_part(value)
        found = ask(moves.assigned, self._labels, indexer, key, part, len(own))
        return _gather(found, [own, numbers])


@adopts("pandas:Series")
class Series(_Object):
    @staticmethod
    def _adopt(real: Any) -> Any:
        labels, values = ask(host.split, real)
        return Series(values, labels)

    @property
    def ndim(self) -> int:
        return 1

    @property
    def dtype(self) -> Any:
        return self._values.dtype

    @property
    def name(self) -> Any:
        return in_cpython(getattr, self._labels, "name")

    @name.setter
    def name(self, value: Any) -> None:
        self._relabel("name", value)

    def _select(self, indexer: str | None, key: Any) -> Any:
        if indexer in ("iloc", "iat") and isinstance(key, (int, np.integer)):
            require(not isinstance(key, bool), TypeError, "Cannot index by location with a bool")
            return self._values[key]
        return super()._select(indexer, key)

    def _assign(self, indexer: str | None, key: Any, value: Any) -> None:
        require_pandas_3("changing a Series")
        result = adopted(
            self._assigned(indexer, key, value if is_computed(value) else _floats(value))
        )
        ask(alignment.shared, self._labels, result._labels, "a computed Series cannot be enlarged")
        self._values[:] = result._values

    def __iter__(self) -> Any:
        return python_items(self._values)

    def items(self) -> Any:
        for n, label in enumerate(self.index):
            yield label, self._values[n].item()

    def tolist(self) -> Any:
        return self._values.tolist()

    to_list = tolist

    def item(self) -> Any:
        return self._values.item()

    @staticmethod
    def map(series: Any, function: Any, /) -> Any:
        if type(function) is dict:
            function = _constructed("Series", function)
        if is_like(function, Series):
            table = adopted(function)
            return table._found(ask(moves.looked_up, table._labels, series))
        labels = series._labels if is_computed(series) else ask(host.of_plain_items, series)
        return Series(_results([function(x) for x in series]), labels)

    @staticmethod
    def apply(series: Any, func: Any, *, args: Any = (), **options: Any) -> Any:
        if "by_row" in options or not callable(func):
            refuse("this form of apply() cannot be compiled")
        if isinstance(func, np.ufunc):
            return func(series, *args, **options)
        return Series.map(series, lambda x: func(x, *args, **options))

    def quantile(self, q: float = 0.5) -> Any:
        return self._reduced(statistics.quantile, 0, True, q)

    def cov(self, other: Any) -> Any:
        return statistics.covariances(*self._both_present(other))[0, 1]

    def corr(self, other: Any) -> Any:
        matrix = statistics.covariances(*self._both_present(other))
        return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])

    def _both_present(self, other: Any) -> Any:
        if not is_like(other, Series):
            refuse("this takes two Series")
        _, first, second = self._paired(adopted(other), 0, False)
        is_kept = (first == first) & (second == second)
        return first[is_kept], second[is_kept]


@adopts("pandas:DataFrame")
class Frame(_Object):
    """Its array has its shape, or else is flat and holds the numbers that its marks refer to."""

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Frame(np.empty(0), ask(host.unmarked, real))

    def _dense(self) -> Any:
        if self._values.ndim == 2:
            return self
        found = ask(host.all_numbers, self._labels)
        if isinstance(found, host.Real):
            return Frame(found.value[1], found.value[0])
        return self._found(found)

    def _uniform(self) -> Any:
        if self._values.ndim == 1:
            ask(host.with_one_dtype, self._labels)
        return self._dense()

    @property
    def ndim(self) -> int:
        return 2

    @property
    def shape(self) -> Any:
        if self._values.ndim == 2:
            return self._values.shape
        return len(self.index), len(self.columns)

    @property
    def columns(self) -> Any:
        return in_cpython(host.axis_of, self._labels, 1)

    @columns.setter
    def columns(self, value: Any) -> None:
        self._relabel("columns", value)

    def __iter__(self) -> Any:
        return iter(self.columns)

    def __contains__(self, key: Any) -> Any:
        return key in self.columns

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, (str, int)):
            refuse("only one column can be assigned at a time, by its name")
        result = self._assigned(None, key, value)
        self._values, self._labels = result._values, result._labels

    def assign(self, **columns: Any) -> Any:
        result = self.copy()
        for name, value in columns.items():
            result[name] = value(result) if callable(value) else value
        return result

    def iterrows(self) -> Any:
        for n, label in enumerate(self.index):
            yield label, self._select("iloc", n)

    def apply(self, func: Any, axis: Any = 0, *, args: Any = ()) -> Any:
        if self._axis(axis) != 1 or not callable(func):
            refuse("apply() of a DataFrame can only be compiled for a function of each row")
        results = [func(self._select("iloc", n), *args) for n in range(len(self))]
        return Series(_results(results), in_cpython(host.along, self._labels, 0))


def _floats(value: Any) -> Array:
    return value if is_like(value, Labelled) else as_array(operand(value), float)


def _results(items: Any) -> Array:
    """What a function has given for each item. Anything but floats is left to pandas."""
    require_supported(len(items) > 0, "compiled code cannot apply a function to no items")
    if not isinstance(items[0], (int, float)) or np.asarray(items).dtype != np.float64:
        refuse("this function can only be compiled if it gives floats")
    return np.asarray(items)


def _as_part(value: Any) -> Any:
    """What the host needs to know of some data, and those of its numbers that are compiled."""
    if not is_computed(value):
        return host.Real(value), np.empty(0)
    if is_like(value, Labelled):
        value = value._dense()
        return value._labels, value._beside_others()
    numbers = as_array(operand(value))
    if numbers.dtype != np.float64:
        refuse("only computed numbers of float64 can be put into a pandas object")
    return numbers.shape, numbers.flatten()


def _gather(found: Any, pieces: Any) -> Any:
    return Series(np.concatenate(pieces), None)._found(found)


def _built(maker: str, keys: Any, items: Any, /, *args: Any, **options: Any) -> Any:
    pairs = each(_as_part, items)
    found = ask(moves.built, maker, keys, [part for part, _ in pairs], *args, **options)
    return _gather(found, [numbers for _, numbers in pairs])


def _constructed(maker: str, data: Any, **options: Any) -> Any:
    if isinstance(data, dict):
        return _built(maker, tuple(data), tuple(data.values()), **options)
    result = _built(maker, None, (data,), **options)
    if is_computed(result) and isinstance(data, np.ndarray) and not is_at_least("pandas", 3, 0):
        result._values = view_or_copy_of(data, result._values)
    return result


@makes_array_likes("pandas", "Series")
def _series(data: Any, index: Any = None, *, name: Any = None) -> Any:
    return _constructed("Series", data, index=index, name=name)


@makes_array_likes("pandas", "DataFrame")
def _frame(data: Any, index: Any = None, columns: Any = None) -> Any:
    if not (isinstance(data, list) and isinstance(data[0], (dict, list, tuple))):
        return _constructed("DataFrame", data, index=index, columns=columns)
    # Each column of such rows has a dtype of its own.
    keys = _keys_of(data[0])
    require_supported(all(_keys_of(row) == keys for row in data), "the rows must be alike")
    parts = [[row[key] for row in data] for key in keys]
    if isinstance(data[0], dict):
        return _built("DataFrame", keys, parts, index=index, columns=columns)
    if type(data[0]) not in (list, tuple):
        refuse("rows that are named tuples cannot be compiled", "Use dicts.")
    result = _built("DataFrame", keys, parts, index=index)
    result.columns = range(len(keys)) if columns is None else columns
    return result


def _keys_of(row: Any) -> Any:
    return tuple(row) if isinstance(row, dict) else tuple(range(constant(len(row), "a length")))


@makes_array_likes("pandas")
def concat(objs: Any, *, axis: Any = 0, ignore_index: bool = False, keys: Any = None) -> Any:
    options = {"axis": axis, "ignore_index": ignore_index, "keys": keys}
    if isinstance(objs, dict):
        return _built("concat", tuple(objs), tuple(objs.values()), **options)
    return _built("concat", (), objs, **options)
