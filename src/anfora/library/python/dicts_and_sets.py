"""Methods and operators of dicts and sets.

A resizable one keeps its rows in order of insertion. Its index is an open-addressed hash table of
their positions, made again when it fills up or a row is removed from the middle.
"""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_plain_mapping, refuse
from anfora.library.core.registry import implements, outlined
from anfora.library.core.table_intrinsics import (
    hash_of,
    index_of,
    is_resizable,
    members,
    method_of,
    resize,
    row_at,
    set_index,
    set_row,
)

_DICTS, _SETS = (dict, defaultdict, OrderedDict, Counter), (set, frozenset)
_VACANT = -1


@outlined
def _index(self: Any) -> Any:
    if len(index_of(self)) <= 2 * len(self):
        size = 8
        while size <= 4 * len(self):
            size *= 2
        index = np.full(size, _VACANT)
        for position in range(len(self)):
            place = hash_of(row_at(self, position)[0]) & (size - 1)
            while index[place] != _VACANT:
                place = (place + 1) & (size - 1)
            index[place] = position
        set_index(self, index)
    return index_of(self)


@outlined
def _find(self: Any, key: Any) -> tuple[int, int]:
    """The key's position among the rows, or `_VACANT`; and its place in the index."""
    index = _index(self)
    place = hash_of(key) & (len(index) - 1)
    while index[place] != _VACANT and key not in (row_at(self, index[place])[0],):
        place = (place + 1) & (len(index) - 1)
    return int(index[place]), place


def has_key(self: Any, key: Any) -> bool:
    return _find(self, key)[0] != _VACANT


def get_item(self: Any, key: Any) -> Any:
    position, _ = _find(self, key)
    if position != _VACANT:
        return row_at(self, position)[1]
    return missing(self, key)


def missing(self: Any, key: Any) -> Any:
    """What `self[key]` gives or raises for a key that is absent, as `__missing__` would."""
    if type(self) is Counter:
        return 0
    if type(self) is not defaultdict or self.default_factory is None:
        raise KeyError(key)
    value = self[key] = self.default_factory()
    return value


@outlined
def put(self: Any, key: Any, *value: Any) -> None:
    """Adds or replaces the row of a key. A dict passes one `value`, and a set none."""
    position, place = _find(self, key)
    if position == _VACANT:
        index_of(self)[place] = len(self)
        resize(self, back=1)
        set_row(self, len(self) - 1, (key, *value))
    else:
        set_row(self, position, (row_at(self, position)[0], *value))


def delete(self: Any, key: Any) -> None:
    position, _ = _find(self, key)
    if position == _VACANT:
        raise KeyError(key)
    for k in range(position + 1, len(self)):
        set_row(self, k - 1, row_at(self, k))
    resize(self, back=-1)
    set_index(self, np.zeros(0, int))


@method_of(*_DICTS, set)
def clear(self: Any) -> None:
    resize(self, back=-len(self))
    set_index(self, np.zeros(0, int))


# Dicts


@method_of(*_DICTS)
def get(self: Any, key: Any, default: Any = None, /) -> Any:
    if not is_resizable(self):
        return self[key] if key in self else default  # noqa: SIM401
    position, _ = _find(self, key)
    return default if position == _VACANT else row_at(self, position)[1]


@method_of(*_DICTS)
def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
    if key not in self:
        self[key] = default
    return self[key]


@method_of(*_DICTS)
def pop(self: Any, key: Any, /, *default: Any) -> Any:
    if key not in self:
        if default:
            return default[0]
        raise KeyError(key)
    value = self[key]
    del self[key]
    return value


@method_of(dict, defaultdict, Counter)
def popitem(self: Any) -> Any:
    if not self:
        raise KeyError("dictionary is empty")
    key = row_at(self, len(self) - 1)[0] if is_resizable(self) else tuple(self)[-1]
    return key, pop(self, key)


@method_of(OrderedDict, name="popitem")
def pop_either_end(self: Any, last: bool = True) -> Any:
    if last or not self:
        return popitem(self)
    key = next(iter(self))
    return key, pop(self, key)


@method_of(OrderedDict)
def move_to_end(self: Any, key: Any) -> None:
    self[key] = pop(self, key)


@method_of(dict, defaultdict, OrderedDict)
def update(self: Any, other: Any = (), /, **more: Any) -> None:
    other = as_plain_mapping(other)
    for pairs in (other.items() if isinstance(other, dict) else other, more.items()):
        for key, value in pairs:
            self[key] = value


@method_of(*_DICTS, name="copy")
def copy_dict(self: Any) -> Any:
    return (
        defaultdict(self.default_factory, self) if type(self) is defaultdict else type(self)(self)
    )


@implements(dict.fromkeys)
def fromkeys(iterable: Any, value: Any = None, /) -> Any:
    return {key: value for key in iterable}  # noqa: C420


@implements(OrderedDict.fromkeys)
def ordered_fromkeys(iterable: Any, value: Any = None) -> Any:
    return OrderedDict(fromkeys(iterable, value))


def without(mapping: Any, keys: tuple[Any, ...]) -> Any:
    """A dict of the other items, for `**rest` in a mapping pattern."""
    return {key: value for key, value in mapping.items() if key not in keys}


def are_equal(left: Any, right: Any) -> bool:
    if isinstance(left, _SETS):
        return len(left) == len(right) and issubset(left, right)
    if isinstance(left, Counter) and isinstance(right, Counter):
        return all(left[key] == right[key] for part in (left, right) for key in part)
    if isinstance(left, OrderedDict) and isinstance(right, OrderedDict):
        return list(left.items()) == list(right.items())
    is_shared = (key in right and value in (right[key],) for key, value in left.items())
    return len(left) == len(right) and all(is_shared)


def merged(left: Any, right: Any) -> Any:
    """`left | right` of two dicts."""
    if type(left) is not type(right) or type(left) is Counter:
        refuse("`|` of these kinds of dict is not supported", "Use update.")
    result = left.copy()
    result.update(right)
    return result


# Counters


def _counts_in(source: Any) -> Any:
    return source.items() if isinstance(source, Mapping) else ((key, 1) for key in source)


@method_of(Counter, name="update")
def tally(self: Any, other: Any = (), /) -> None:
    if isinstance(other, Mapping) and type(other) not in _DICTS and not self:
        other = as_plain_mapping(other)  # An empty Counter takes the items as `dict.update` does.
    for key, count in _counts_in(other):
        self[key] += count


@method_of(Counter)
def subtract(self: Any, other: Any = (), /) -> None:
    for key, count in _counts_in(other):
        self[key] -= count


@method_of(Counter)
def elements(self: Any) -> Any:
    return (key for key, count in self.items() for _ in range(count))


def combined_counts(combine: Any, left: Any, right: Any) -> Any:
    """An operator of two Counters, which keeps only the positive counts."""
    result: Any = Counter()
    for part in (left, right):
        for key in part:
            if (count := combine(left[key], right[key])) > 0:
                result[key] = count
    return result


COUNTER_OPERATORS = {"add": operator.add, "sub": operator.sub, "or": max, "and": min}


@method_of(Counter)
def most_common(self: Any, n: int | None = None) -> Any:
    ranked = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


method_of(Counter, name="total")(lambda self: sum(self.values()))


# Sets


@method_of(set)
def add(self: Any, key: Any, /) -> None:
    put(self, key)


@method_of(set)
def remove(self: Any, key: Any, /) -> None:
    delete(self, key)


@method_of(set)
def discard(self: Any, key: Any, /) -> None:
    if key in self:
        self.remove(key)


@method_of(set, name="update")
def update_set(self: Any, /, *others: Any) -> None:
    for other in others:
        for key in members(other):
            self.add(key)


@method_of(set)
def difference_update(self: Any, other: Any, /) -> None:
    self -= set(other)


@method_of(set)
def intersection_update(self: Any, other: Any, /) -> None:
    self &= set(other)


@method_of(*_SETS, name="copy")
def copy_set(self: Any) -> Any:
    return type(self)(self)


@method_of(*_SETS)
def union(self: Any, /, *others: Any) -> Any:
    return type(self)(key for part in (self, *others) for key in members(part))


@method_of(*_SETS)
def intersection(self: Any, other: Any, /) -> Any:
    return type(self)(key for key in members(other) if key in self)


@method_of(*_SETS)
def difference(self: Any, other: Any, /) -> Any:
    unwanted = other if isinstance(other, _SETS) else set(other)
    return type(self)(key for key in members(self) if key not in unwanted)


@method_of(*_SETS)
def symmetric_difference(self: Any, other: Any, /) -> Any:
    other = set(other)
    return union(difference(self, other), difference(other, self))


@method_of(*_SETS)
def issubset(self: Any, other: Any, /) -> bool:
    return not difference(self, other)


@method_of(*_SETS)
def issuperset(self: Any, other: Any, /) -> bool:
    return all(key in self for key in members(other))


@method_of(*_SETS)
def isdisjoint(self: Any, other: Any, /) -> bool:
    return not any(key in self for key in members(other))


SET_OPERATORS = {
    "or": union,
    "and": intersection,
    "sub": difference,
    "xor": symmetric_difference,
    "le": issubset,
    "ge": issuperset,
    "lt": lambda left, right: len(left) < len(right) and issubset(left, right),
    "gt": lambda left, right: len(left) > len(right) and issuperset(left, right),
}
