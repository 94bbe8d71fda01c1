"""Reading attributes that may raise `AttributeError`, and the descriptors of `functools`."""

from __future__ import annotations

import functools
from typing import Any

from anfora.library.core.intrinsics import bound_member
from anfora.library.core.registry import implements


def has_attribute(instance: Any, name: str) -> bool:
    try:
        getattr(instance, name)
    except AttributeError:
        return False
    return True


def attribute_or(instance: Any, name: str, default: Any) -> Any:
    try:
        return getattr(instance, name)
    except AttributeError:
        return default


def bound_function(function: Any, instance: Any, cls: Any = None, /) -> Any:
    return bound_member(function, instance, cls)


def bound_or_fallback(member: Any, instance: Any, fallback: Any, name: str) -> Any:
    """What a descriptor gives, in a class whose `__getattr__` is `fallback`."""
    try:
        return bound_member(member, instance, type(instance))
    except AttributeError:
        return fallback(name)


@implements(functools.singledispatchmethod.__get__)
def dispatching_method(self: Any, obj: Any, cls: Any = None) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        chosen = self.dispatcher.dispatch(args[0].__class__)
        return bound_member(chosen, obj, cls)(*args, **kwargs)

    return method


@implements(functools.partialmethod.__get__)
def partial_method(self: Any, obj: Any, cls: Any = None) -> Any:
    def method(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.func(receiver, *self.args, *args, **{**self.keywords, **kwargs})

    is_class_level = isinstance(self.func, (staticmethod, classmethod))
    if is_class_level or (obj is not None and hasattr(type(self.func), "__get__")):
        return functools.partial(bound_member(self.func, obj, cls), *self.args, **self.keywords)
    return method if obj is None else functools.partial(method, obj)
