"""Methods and operators of dicts and sets. `hash_tables.py` has the rows of resizable ones."""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any

from anfora.library.core.intrinsics import as_plain_mapping, refuse
from anfora.library.core.registry import implements
from anfora.library.core.table_intrinsics import is_resizable, members, method_of, row_at
from anfora.library.python import hash_tables
from anfora.library.python.hash_tables import VACANT, find, put, remove_row

_DICTS, _SETS = (dict, defaultdict, OrderedDict, Counter), (set, frozenset)


def has_key(self: Any, key: Any) -> bool:
    return find(self, key)[0] != VACANT


def has_item(self: Any, item: Any) -> bool:
    """`item in self.items()`."""
    is_pair = isinstance(item, tuple) and len(item) == 2
    return is_pair and item[0] in self and item[1] in (self[item[0]],)


def get_item(self: Any, key: Any) -> Any:
    position, _ = find(self, key)
    if position != VACANT:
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


def _position_of(self: Any, key: Any) -> int:
    position, _ = find(self, key)
    if position == VACANT:
        raise KeyError(key)
    return position


def delete(self: Any, key: Any) -> None:
    remove_row(self, _position_of(self, key))


method_of(*_DICTS, set, name="clear")(hash_tables.remove_all)


# Dicts


@method_of(*_DICTS)
def get(self: Any, key: Any, default: Any = None, /) -> Any:
    if not is_resizable(self):
        return self[key] if key in self else default  # noqa: SIM401
    position, _ = find(self, key)
    return default if position == VACANT else row_at(self, position)[1]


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


@method_of(OrderedDict, name="popitem")
def pop_either_end(self: Any, last: bool = True) -> Any:
    if not self:
        raise KeyError("dictionary is empty")
    if not is_resizable(self):
        key = tuple(self)[-1 if last else 0]
        return key, pop(self, key)
    position = hash_tables.position_at_end(self, last)
    item = row_at(self, position)
    remove_row(self, position)
    return item


method_of(dict, defaultdict, Counter, name="popitem")(lambda self: pop_either_end(self))


@method_of(OrderedDict)
def move_to_end(self: Any, key: Any, last: bool = True) -> None:
    if is_resizable(self):
        hash_tables.move_to_end(self, _position_of(self, key), last)
        return
    self[key] = pop(self, key)
    if not last:
        for other in tuple(self)[:-1]:
            self[other] = pop(self, other)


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
def difference_update(self: Any, /, *others: Any) -> None:
    for other in others:
        for key in members(intersection(self, other)):
            self.remove(key)


@method_of(set)
def symmetric_difference_update(self: Any, other: Any, /) -> None:
    for key in members(set(other)):
        if key in self:
            self.remove(key)
        else:
            self.add(key)


@method_of(set)
def intersection_update(self: Any, other: Any, /) -> None:
    common = intersection(self, other)
    self.clear()
    update_set(self, common)


@method_of(*_SETS, name="copy")
def copy_set(self: Any) -> Any:
    return type(self)(self)


# Below, a dict may stand for its keys.


def _set_like(model: Any, keys: Any) -> Any:
    return frozenset(keys) if type(model) is frozenset else set(keys)


def _is_hashed(keys: Any) -> bool:
    """Whether an iterable is a set or a dict, and so is quick to search."""
    return type(keys) in (*_SETS, *_DICTS)


def _is_quicker_to_search(other: Any, self: Any) -> bool:
    """Whether to look for the keys of `self` in `other`, rather than the other way round."""
    return _is_hashed(other) and is_resizable(other) and len(other) > len(self)


@method_of(*_SETS)
def union(self: Any, /, *others: Any) -> Any:
    return _set_like(self, (key for part in (self, *others) for key in members(part)))


def _common_keys(self: Any, other: Any) -> Any:
    if _is_quicker_to_search(other, self):
        yield from (key for key in members(self) if key in other)
    else:
        yield from (key for key in members(other) if key in self)


@method_of(*_SETS)
def intersection(self: Any, other: Any, /) -> Any:
    return _set_like(self, _common_keys(self, other))


@method_of(*_SETS)
def difference(self: Any, other: Any, /) -> Any:
    unwanted = other if _is_hashed(other) else set(other)
    return _set_like(self, (key for key in members(self) if key not in unwanted))


@method_of(*_SETS)
def symmetric_difference(self: Any, other: Any, /) -> Any:
    other = set(other)
    return union(difference(self, other), difference(other, self))


@method_of(*_SETS)
def issubset(self: Any, other: Any, /) -> bool:
    return issuperset(other if _is_hashed(other) else set(other), self)


@method_of(*_SETS)
def issuperset(self: Any, other: Any, /) -> bool:
    return all(key in self for key in members(other))


@method_of(*_SETS)
def isdisjoint(self: Any, other: Any, /) -> bool:
    return not any(True for _ in _common_keys(self, other))


def _have_same_keys(left: Any, right: Any) -> bool:
    return len(left) == len(right) and issubset(left, right)


SET_OPERATORS = {
    "or": union,
    "and": intersection,
    "sub": difference,
    "xor": symmetric_difference,
    "eq": _have_same_keys,
    "ne": lambda left, right: not _have_same_keys(left, right),
    "le": issubset,
    "ge": issuperset,
    "lt": lambda left, right: len(left) < len(right) and issubset(left, right),
    "gt": lambda left, right: len(left) > len(right) and issuperset(left, right),
}
SET_UPDATES = {
    "or": update_set,
    "and": intersection_update,
    "sub": difference_update,
    "xor": symmetric_difference_update,
}
"""What `|=` and the like do to a set."""
