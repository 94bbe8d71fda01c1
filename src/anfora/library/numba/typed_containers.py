"""`numba.typed.List` and `Dict`: a list and a dict that cast what they are given.

One that was made without types takes those of its first item.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from anfora.library.core.by_name import stands_for
from anfora.library.numba.intrinsics import cast, handed_over, type_of
from anfora.library.numba.members import DICT, LIST


@stands_for(f"numba.{LIST}")
class List:
    def __init__(self, item_type: Any, items: list[Any]) -> None:
        self._item_type, self._items = item_type, items

    def _as_item(self, value: Any) -> Any:
        if self._item_type is not None:
            return cast(value, self._item_type)
        return cast(value, type_of(self._items[0] if len(self._items) else value))

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return map(handed_over, self._items)

    def __contains__(self, value: Any) -> bool:
        return self._as_item(value) in self._items

    def __eq__(self, other: Any) -> Any:
        return self._items == list(other)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return List(self._item_type, self._items[key])
        return handed_over(self._items[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        is_slice = isinstance(key, slice)
        self._items[key] = [self._as_item(x) for x in value] if is_slice else self._as_item(value)

    def __delitem__(self, key: Any) -> None:
        del self._items[key]

    def append(self, item: Any) -> None:
        self._items.append(self._as_item(item))

    def extend(self, iterable: Any) -> None:
        for item in list(iterable):
            self.append(item)

    def insert(self, i: int, item: Any) -> None:
        self._items.insert(i, self._as_item(item))

    def pop(self, i: int = -1) -> Any:
        return handed_over(self._items.pop(i))

    def remove(self, item: Any) -> None:
        self._items.remove(self._as_item(item))

    def index(self, item: Any) -> int:
        return self._items.index(self._as_item(item))

    def count(self, item: Any) -> int:
        return self._items.count(self._as_item(item))

    def clear(self) -> None:
        self._items.clear()

    def reverse(self) -> None:
        self._items.reverse()

    def sort(self, key: Any = None, reverse: bool = False) -> None:
        self._items.sort(key=key, reverse=reverse)

    def copy(self) -> List:
        return List(self._item_type, self._items.copy())


def new_list(iterable: Any = (), /) -> List:
    made = List(None, [])
    made.extend(iterable)
    return made


def empty_list(item_type: Any, allocated: int = 0) -> List:
    return List(item_type, [])


@stands_for(f"numba.{DICT}")
class Dict:
    def __init__(self, key_type: Any, value_type: Any, entries: dict[Any, Any]) -> None:
        self._key_type, self._value_type, self._entries = key_type, value_type, entries

    def _as_key(self, key: Any) -> Any:
        if self._key_type is not None:
            return cast(key, self._key_type)
        return _like_the_first(self._entries.keys(), key)

    def _as_value(self, value: Any) -> Any:
        if self._value_type is not None:
            return cast(value, self._value_type)
        return _like_the_first(self._entries.values(), value)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return self.keys()

    def __contains__(self, key: Any) -> bool:
        return self._as_key(key) in self._entries

    def __eq__(self, other: Any) -> Any:
        return self._entries == dict(other.items())

    def __getitem__(self, key: Any) -> Any:
        return handed_over(self._entries[self._as_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._entries[self._as_key(key)] = self._as_value(value)

    def __delitem__(self, key: Any) -> None:
        del self._entries[self._as_key(key)]

    def keys(self) -> Iterator[Any]:
        return map(handed_over, self._entries.keys())

    def values(self) -> Iterator[Any]:
        return map(handed_over, self._entries.values())

    def items(self) -> Iterator[Any]:
        return map(handed_over, self._entries.items())

    def get(self, key: Any, default: Any = None) -> Any:
        return handed_over(self._entries.get(self._as_key(key), default))

    def setdefault(self, key: Any, default: Any) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        return handed_over(self._entries.pop(self._as_key(key), *default))

    def popitem(self) -> Any:
        return handed_over(self._entries.popitem())

    def update(self, other: Any) -> None:
        for key, value in other.items():
            self[key] = value

    def clear(self) -> None:
        self._entries.clear()

    def copy(self) -> Dict:
        return Dict(self._key_type, self._value_type, self._entries.copy())


def _like_the_first(earlier: Any, value: Any) -> Any:
    for first in earlier:
        return cast(value, type_of(first))
    return cast(value, type_of(value))


def new_dict() -> Dict:
    return Dict(None, None, {})


def empty_dict(key_type: Any, value_type: Any, n_keys: int = 0) -> Dict:
    return Dict(key_type, value_type, {})
