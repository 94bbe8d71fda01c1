"""What subclasses of `dict` and `list` inherit. Each method works on the instance's plain items.

They are registered for the real ones, such as `dict.__getitem__`, and so take plain containers too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from anfora.library.core.intrinsics import as_plain_mapping, plain_items
from anfora.library.core.registry import implements


def dict_by_keys(mapping: Any) -> Any:
    """`dict(mapping)`, for an object that has `keys`."""
    return {key: mapping[key] for key in mapping.keys()}  # noqa: SIM118


@implements(dict.__getitem__)
def _get_or_missing(self: Any, key: Any, /) -> Any:
    items = plain_items(self)
    if items is not self and hasattr(type(self), "__missing__") and key not in items:
        return type(self).__missing__(self, key)
    return items[key]


@implements(list.__getitem__)
def _get(self: Any, key: Any, /) -> Any:
    return plain_items(self)[key]


@implements(dict.__setitem__, list.__setitem__)
def _set(self: Any, key: Any, value: Any, /) -> None:
    plain_items(self, to_write=True)[key] = value


@implements(dict.__delitem__, list.__delitem__)
def _delete(self: Any, key: Any, /) -> None:
    del plain_items(self, to_write=True)[key]


@implements(dict.__contains__, list.__contains__)
def _contains(self: Any, item: Any, /) -> bool:
    return item in plain_items(self)


@implements(dict.__init__)
def _start_dict(self: Any, source: Any = (), /, **more: Any) -> None:
    plain_items(self, to_write=True).update(source, **more)


@implements(list.__init__)
def _start_list(self: Any, iterable: Any = (), /) -> None:
    items = plain_items(self, to_write=True)
    items.clear()
    items.extend(iterable)


@implements(dict.copy)
def _copy_dict(self: Any, /) -> Any:
    return dict(as_plain_mapping(self))


def _applying(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, /: function(plain_items(self))


def _forwarding(name: str, to_write: bool) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(plain_items(self, to_write=to_write), name)(*args, **kwargs)

    return method


def _binary(base: type, function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Any, other: Any, /) -> Any:
        if not isinstance(other, base):
            return NotImplemented
        return function(plain_items(self), plain_items(other))

    return method


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Any, other: Any, /) -> Any:
        function(plain_items(self, to_write=True), other)
        return self

    return method


@implements(dict.__or__)
def _merged(self: Any, other: Any, /) -> Any:
    return {**self, **other} if isinstance(other, dict) else NotImplemented


@implements(dict.__ror__)
def _merged_into(self: Any, other: Any, /) -> Any:
    return {**other, **self} if isinstance(other, dict) else NotImplemented


@implements(list.__mul__, list.__rmul__)
def _repeated(self: Any, times: Any, /) -> Any:
    return plain_items(self) * times if hasattr(times, "__index__") else NotImplemented


for _base, _reading, _writing, _operators in (
    (dict, "get keys values items", "clear pop popitem setdefault update", "eq ne"),
    (
        list,
        "copy count index",
        "append clear extend insert pop remove reverse sort",
        "eq ne lt le gt ge add",
    ),
):
    _members = vars(_base)
    for _name in (*_reading.split(), *_writing.split()):
        implements(_members[_name])(_forwarding(_name, _name in _writing.split()))
    for _name in _operators.split():
        implements(_members[f"__{_name}__"])(_binary(_base, getattr(operator, _name)))
    for _function in (len, iter, reversed):
        implements(_members[f"__{_function.__name__}__"])(_applying(_function))
implements(dict.__ior__)(_in_place(operator.ior))
implements(list.__iadd__)(_in_place(operator.iadd))
implements(list.__imul__)(_in_place(operator.imul))
