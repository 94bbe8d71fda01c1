"""The numbers, the labels and the items of a compiled `Series` or `DataFrame`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, ask, in_cpython, is_computed
from anfora.library.core.by_name import stands_for
from anfora.library.core.intrinsics import as_array, constant, read_only_view_of, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.releases import is_at_least
from anfora.library.pandas import labels as host
from anfora.library.pandas import moves
from anfora.library.pandas.conversion import PandasObject

_MOVES = {
    **dict.fromkeys(("head", "tail"), (1, ("n",))),
    **dict.fromkeys(("ffill", "bfill"), (0, ("axis", "limit"))),
    "dropna": (0, ("axis", "how", "thresh", "subset", "ignore_index")),
    "drop": (1, ("labels", "axis", "index", "columns", "level")),
    "reindex": (1, ("index", "columns", "axis", "method", "level")),
    "rename": (1, ("index", "columns")),
    "reset_index": (1, ("level", "drop", "name")),
    "set_axis": (1, ("axis",)),
    "set_index": (1, ("keys", "drop", "append")),
    "shift": (1, ("periods", "axis", "freq", "fill_value")),
    "sort_index": (0, ("axis", "level", "ascending", "kind")),
    "squeeze": (1, ("axis",)),
    "stack": (1, ("level",)),
    "take": (2, ("indices", "axis")),
    "to_frame": (1, ("name",)),
    "transpose": (0, ()),
    "unstack": (1, ("level",)),
}
"""Methods that only move numbers, with how many arguments and which keywords keep that so."""


def require_pandas_3(what: str) -> None:
    if not is_at_least("pandas", 3, 0):
        refuse(f"{what} needs pandas 3 in compiled code")


def taken(values: Array, places: Array, rest: Any = np.nan) -> Array:
    """The items at these flat places. A place of -1 gives `rest` instead."""
    if places is None:
        return values
    return np.where(places < 0, rest, np.append(values, np.zeros(1, values.dtype))[places])


class Labelled(PandasObject):
    """Numbers in a compiled array of its own, with their `Labels` as a host value."""

    def __init__(self, values: Array, labels: Any) -> None:
        self._values, self._labels = values, labels

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return fields["_labels"].real(fields["_values"])

    _state = staticmethod(host.state_of)

    def _of_rank(self, rank: int) -> Any:
        """The class of the objects with this many axes."""
        raise NotImplementedError

    def _dense(self) -> Any:
        """The same object, with all its numbers in an array of its shape."""
        return self

    def _uniform(self) -> Any:
        """`_dense`, for an operation after which a column of ints would still be one."""
        return self

    def _new(self, values: Array, labels: Any) -> Any:
        """Bools and ints have no derivative, so pandas can have them."""
        if values.dtype.kind not in "fc":
            return in_cpython(host.Labels.around, labels, values)
        return self._of_rank(values.ndim)(values, labels)

    def _found(self, found: Any) -> Any:
        """The object for what an operation on this one's marks has given."""
        values = self._values
        if isinstance(found, host.Real):
            return found.value
        if isinstance(found, host.Item):
            return values.flat[found.place]
        if isinstance(found, host.Mixed):
            return self._of_rank(2)(self._beside_others(), found.labels)
        if found.rest is None:
            return self._new(values.ravel()[found.places], found.labels)
        rest = found.rest.astype(values.dtype) if values.dtype.kind in "fc" else found.rest
        return self._new(taken(values, found.places, rest), found.labels)

    def _beside_others(self) -> Array:
        """The numbers, as a frame holds them that has other columns too."""
        if self._values.dtype != np.float64:
            refuse("only computed columns of float64 can stand beside other columns")
        return self._values.flatten()

    def _plain(self) -> Array:
        values = self._dense()._values
        return read_only_view_of(values, values.copy())

    def _fitted(self, values: Array) -> Array:
        message = "the shape of the values does not match the labels"
        require(values.shape == self._values.shape, ValueError, message)
        return values

    def _axis(self, axis: Any) -> Any:
        if constant(axis, "the axis") is None:
            if self.ndim == 2:
                require_pandas_3("axis=None")
            return None
        names = (0, "index", "rows", 1, "columns")[: 3 if self.ndim == 1 else 5]
        require(axis in names, ValueError, "No such axis for this pandas object")
        return int(axis in (1, "columns"))

    # Items and labels

    def __getitem__(self, key: Any) -> Any:
        return self._select(None, key)

    def _select(self, indexer: str | None, key: Any) -> Any:
        return self._found(ask(moves.select, self._labels, indexer, key))

    def _assign(self, indexer: str | None, key: Any, value: Any) -> None:
        refuse("this assignment to a pandas object cannot be compiled")

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(None, key, value)

    def _attribute(self, name: str) -> Any:
        return self._found(ask(moves.attribute, self._labels, name))

    def sort_values(self, by: Any = None, *, ascending: Any = True, kind: str = "quicksort") -> Any:
        options = {"ascending": ascending, "kind": kind}
        keys = () if by is None else (by,)
        return self._found(ask(moves.sorted_by, self._labels, self._values, *keys, **options))

    def copy(self, deep: bool = True) -> Any:
        if not deep:
            require_pandas_3("a shallow copy")
        return self._of_rank(self.ndim)(self._values.copy(), self._labels)

    def __copy__(self) -> Any:
        return self.copy(deep=False)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Array:
        values = as_array(self._plain(), dtype)
        return values.copy() if copy else values

    def __len__(self) -> Any:
        return self.shape[0]

    def _relabel(self, name: str, value: Any) -> None:
        self._labels = in_cpython(host.with_attribute, self._labels, name, value)

    @property
    def ndim(self) -> int:
        raise NotImplementedError

    @property
    def shape(self) -> Any:
        return self._values.shape

    @property
    def size(self) -> Any:
        return self.shape[0] * (self.shape[1] if self.ndim == 2 else 1)

    @property
    def empty(self) -> Any:
        return self.size == 0

    @property
    def values(self) -> Array:
        return self._plain()

    @property
    def T(self) -> Any:
        return self._dense().transpose()

    @property
    def index(self) -> Any:
        return in_cpython(host.axis_of, self._labels, 0)

    @index.setter
    def index(self, value: Any) -> None:
        self._relabel("index", value)


@stands_for("pandas.core.indexing:_LocationIndexer")
class Indexer:
    """`x.loc`, and the like."""

    def __init__(self, owner: Labelled, name: str) -> None:
        self._owner, self._name = owner, name

    def __getitem__(self, key: Any) -> Any:
        return adopted(self._owner)._select(self._name, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not is_computed(self._owner):
            refuse("this indexer's object has been left to CPython")
        self._owner._assign(self._name, key, value)


def _define_indexer(name: str) -> None:
    setattr(Labelled, name, property(lambda self: Indexer(self, name)))


def _define_move(name: str, most_args: int, keywords: tuple[str, ...]) -> None:
    def method(self: Any, /, *args: Any, **options: Any) -> Any:
        if len(args) > most_args or not all(key in keywords for key in options):
            refuse(f"this form of {name}() cannot be compiled")
        own = self._uniform() if name in moves.ON_PLACES else self
        is_missing = np.isnan(own._values) if name in ("dropna", *moves.ON_PLACES) else None
        return own._found(ask(moves.move, own._labels, is_missing, name, *args, **options))

    setattr(Labelled, name, method)


for _name in ("loc", "iloc", "at", "iat"):
    _define_indexer(_name)
for _name, _form in _MOVES.items():
    _define_move(_name, *_form)
