"""Calling a class: its `__new__`, and then its `__init__`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from anfora.boundary.fields import ITEMS, container_base
from anfora.frontend.flow.choices import with_options
from anfora.frontend.python.objects import (
    arguments_of,
    bound,
    class_attribute,
    initialise,
    special_method,
)
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.classes import has_known_fields, is_tuple_class, overrides
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call, current, new_cell
from anfora.frontend.state.values import UNBOUND, Cell, Host, Raisable, Value, class_of
from anfora.library.core.by_name import lost_class
from anfora.library.core.releases import lacking


def construct(cls: type, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """`cls(*args, **kwargs)`, for an exception, a namedtuple or a class that has known fields."""
    if issubclass(cls, BaseException):
        return Raisable(cls, _by_position(cls, args, kwargs) if kwargs else tuple(args))
    if type(cls).__call__ is not type.__call__:
        refuse(f"{cls.__module__}.{cls.__name__} is not supported")
    if path := lost_class(cls):
        refuse(lacking(path))
    finish = partial(_initialise_if_instance, cls, args, kwargs)
    if is_tuple_class(cls) and "namedtuple" in cls.__new__.__globals__["__name__"]:
        current().outside.guard(cls, "__mro__", owner=cls)
        for base in cls.__mro__[:-2]:
            current().outside.guard(vars(base), "__new__", owner=base)
        made = tuple.__new__(cls, arguments_of(cls, cls.__new__, args, kwargs).values())  # type: ignore[type-var]
        return finish(made) if overrides(cls, "__init__") else made
    if (new := class_attribute(cls, "__new__")) is not UNBOUND:
        return with_options([call(bound(new, None, cls), cls, *args, **kwargs)], finish)
    # Put in memory only now, it has all its attributes from the start.
    return current().settle(finish(_blank(cls)))


def _initialise_if_instance(
    cls: type, args: Sequence[Value], kwargs: Mapping[str, Value], made: Value
) -> Value:
    """What `__new__` has made, after the `__init__` of its own class if that derives from `cls`."""
    own: Any = made.cls if isinstance(made, Host) else class_of(made)
    if cls not in own.__mro__:
        return made
    if method := special_method(made, "__init__"):
        call(method, *args, **kwargs)
    elif overrides(own, "__init__") or not overrides(own, "__new__"):
        if not isinstance(made, Cell):
            refuse(f"the __init__ of this {own.__name__} cannot be compiled")
        initialise(own, made, *args, **kwargs)
    return made


def _blank(cls: type) -> Cell:
    if not has_known_fields(cls):
        refuse(f"{cls.__module__}.{cls.__name__} is not supported")
    if hasattr(cls, "__del__"):
        cause = f"a new {cls.__name__} cannot be made, since its class has `__del__`"
        refuse(cause, "Make it outside, and pass it in.")
    if inspect.isabstract(cls):
        throw(TypeError, f"Can't instantiate abstract class {cls.__name__}")
    instance = new_cell({}, cls)
    if base := container_base(cls):
        items = new_cell({} if base is dict else (), base, ITEMS)
        instance.value = {ITEMS: current().settle(items)}
    return instance


def _new_of(base: type, cls: Value, /, *args: Value, **kwargs: Value) -> Value:
    """`base.__new__(cls, *args, **kwargs)`, for `object`, `dict` or `list`."""
    is_class = isinstance(constant(cls, "the class"), type)
    if not is_class or base is not (container_base(cls) or object):
        refuse(f"this use of {base.__name__}.__new__() is not supported")
    are_for_init = overrides(cls, "__init__") and not overrides(cls, "__new__")
    if (args or kwargs) and base is object and not are_for_init:
        throw(TypeError, "object.__new__() takes exactly one argument (the type to instantiate)")
    return current().settle(_blank(cls))


for _base in (object, dict, list):
    intrinsic(_base.__new__)(partial(_new_of, _base))


@intrinsic(tuple.__new__)
def _new_tuple(cls: Any, items: Value = (), /) -> Value:
    if not (isinstance(constant(cls, "the class"), type) and is_tuple_class(cls)):
        refuse("tuple.__new__() is only supported for named tuples")
    parts = call(tuple, items)
    if not isinstance(parts, tuple) or len(parts) != len(getattr(cls, "_fields", parts)):
        refuse(f"a {cls.__name__} must have one item for each of its fields")
    return tuple.__new__(cls, parts)


def _by_position(cls: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> tuple[Value, ...]:
    """The arguments of an exception's constructor, with its keywords made positional."""
    if isinstance(cls.__init__, FunctionType):
        given = evaluate_now(inspect.signature(cls.__init__).bind, None, *args, **kwargs)
        given.apply_defaults()
        if not given.kwargs:
            return tuple(given.args[1:])
    return refuse(f"{cls.__name__} cannot take keywords here", "Pass the arguments by position.")
