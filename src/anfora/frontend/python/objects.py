"""Instances of users' classes: their class attributes, their fields, and their construction."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from anfora.frontend.flow.branches import branch
from anfora.frontend.numpy.shape_assignment import reshape_in_place
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.classes import is_plain_class, is_tuple_class
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import (
    call,
    contents,
    current,
    entries,
    new_cell,
    new_container,
    write,
)
from anfora.frontend.state.values import (
    CONTAINERS,
    UNBOUND,
    Array,
    Cell,
    MaybeBound,
    Method,
    Raisable,
    Super,
    Value,
    class_of,
)
from anfora.library.python import records


def is_instance(value: Value) -> bool:
    """Whether this is an object of a user's class, or a namedtuple."""
    if isinstance(value, Cell):
        return value.cls not in CONTAINERS
    return isinstance(value, tuple) and type(value) is not tuple


def _is_generated(member: Any) -> bool:
    """Whether a member was made by `dataclass` or by Python itself, and so has no source."""
    if type(member).__name__ in ("member_descriptor", "_tuplegetter"):
        return True
    if isinstance(member, FunctionType) and member.__name__ == "__repr__":
        member = getattr(member, "__wrapped__", member)
    # The file's name would not tell: it is "<string>" for a user's `python -c` and `exec` too.
    return isinstance(member, FunctionType) and "__create_fn__." in member.__code__.co_qualname


def is_dataclass_operator(cls: type, name: str) -> bool:
    """Whether the special method `name`, such as "lt", is one that `dataclass` generated."""
    return dataclasses.is_dataclass(cls) and _is_generated(
        class_member(cls, f"__{name.replace('ne', 'eq')}__")
    )


def class_attribute(cls: type, name: str, after: type | None = None) -> Value:
    """What the class or a base defines under `name`, not yet bound; or UNBOUND.

    With `after`, the search starts past that class, as for `super()`. A generated member counts as
    absent.
    """
    current().outside.guard(cls, "__mro__", owner=cls)
    for base in cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]:
        if base in (object, tuple, SimpleNamespace):
            break
        if _is_generated(vars(base).get(name)):
            current().outside.guard(vars(base), name, owner=base)
            break
        if is_tuple_class(base) and name in ("__repr__", "_make", *records.NAMEDTUPLE_METHODS):
            break
        value = current().outside.look_up(vars(base), name, owner=base)
        if value is not UNBOUND:
            return value
    return UNBOUND


def class_member(cls: type, name: str) -> Any:
    """The real `getattr(cls, name, None)`. Each call checks that its layout is still the same."""
    class_attribute(cls, name)
    return getattr(cls, name, None)


def bound(member: Value, receiver: Value, cls: type) -> Value:
    """A class attribute as seen through an instance, or through the class if `receiver` is None."""
    if isinstance(member, staticmethod):
        return member.__func__
    if isinstance(member, classmethod):
        return Method(member.__func__, cls)
    if is_instance(member) and hasattr(class_of(member), "__get__"):
        refuse(f"the descriptor {class_of(member).__name__} is not supported")
    if receiver is None or not hasattr(type(member), "__get__"):
        return member
    if isinstance(member, functools.cached_property):
        _store_field(receiver, member.attrname, value := call(member.func, receiver))
        return value
    return call(member.fget, receiver) if isinstance(member, property) else Method(member, receiver)


def special_method(value: Value, name: str) -> Value:
    """A bound special method of an instance, or None."""
    if not is_instance(value):
        return None
    member = class_attribute(class_of(value), name)
    return None if member is UNBOUND else bound(member, value, class_of(value))


def get_field(instance: Value, name: str) -> Value:
    """An instance's attribute, from its own fields or from its class. UNBOUND if there is none."""
    cls = class_of(instance)
    if isinstance(instance, tuple):
        fields = dict(zip(cls._fields, instance, strict=True))  # type: ignore[attr-defined]
    else:
        fields = entries(instance, [name])
    found = fields.get(name, UNBOUND)
    if found is UNBOUND or isinstance(class_member(cls, name), property):
        return _from_class(instance, name)
    if isinstance(found, MaybeBound):
        return branch(found.is_bound, lambda: found.value, lambda: _or_raise(instance, name))
    return found


def _or_raise(instance: Value, name: str) -> Value:
    found = _from_class(instance, name)
    return no_attribute(instance, name) if found is UNBOUND else found


def no_attribute(value: Value, name: str) -> NoReturn:
    """Raise Python's `AttributeError` in the compiled code."""
    throw(AttributeError, f"'{class_of(value).__name__}' object has no attribute '{name}'")


def _from_class(instance: Value, name: str) -> Value:
    cls = class_of(instance)
    if (member := class_attribute(cls, name)) is not UNBOUND:
        return bound(member, instance, cls)
    if isinstance(instance, tuple) and name in records.NAMEDTUPLE_METHODS:
        return Method(records.NAMEDTUPLE_METHODS[name], instance)
    if not hasattr(cls, name) and (fallback := special_method(instance, "__getattr__")):
        return call(fallback, name)
    return UNBOUND


def get_inherited(view: Super, name: str) -> Value:
    """`super().name`, or UNBOUND."""
    receiver = view.receiver
    cls = receiver if isinstance(receiver, type) else class_of(receiver)
    if (member := class_attribute(cls, name, view.owner)) is not UNBOUND:
        return bound(member, None if receiver is cls else receiver, cls)
    owner = next(
        b
        for b in cls.__mro__[cls.__mro__.index(view.owner) + 1 :]
        if name in vars(b) or b is object
    )
    if name == "__init__":
        return Method(Method(_initialise, owner), receiver)
    return Method(_store_field, receiver) if name == "__setattr__" and owner is object else UNBOUND


intrinsic(super)(lambda owner, receiver, /: Super(owner, receiver))


def set_field(instance: Value, name: str, value: Value) -> None:
    """`instance.name = value`."""
    cls = class_of(instance)
    if isinstance(instance, Array) and name == "shape":
        return reshape_in_place(instance, value)
    if not (isinstance(instance, Cell) and is_instance(instance)):
        if not (cls.__dictoffset__ or hasattr(cls, name) or isinstance(instance, np.ufunc)):
            no_attribute(instance, name)
        refuse(f"attributes of {cls.__name__} objects cannot be assigned")
    if dataclasses.is_dataclass(cls) and _is_generated(class_member(cls, "__setattr__")):
        throw(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
    if method := special_method(instance, "__setattr__"):
        call(method, name, value)
    else:
        _store_field(instance, name, value)


@intrinsic(object.__setattr__, takes_choices=True)
def _store_field(instance: Cell, name: Any, value: Value, /) -> None:
    """`object.__setattr__`, which passes over the class's own `__setattr__`."""
    cls = class_of(instance)
    member = class_member(cls, name)
    if isinstance(member, property) and member.fset:
        call(class_attribute(cls, name).fset, instance, value)
        return
    if isinstance(member, property) or not (cls.__dictoffset__ or _is_generated(member)):
        throw(AttributeError, f"the attribute {name!r} of '{cls.__name__}' object cannot be set")
    if hasattr(member, "__set__") and not _is_generated(member):
        refuse(f"assigning to {cls.__name__}.{name} would run code that is not supported")
    fields = entries(instance, [name])
    write(instance, type(fields)({**fields, name: value}), fields)


def construct(cls: type, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """`cls(*args, **kwargs)`, for an exception, a namedtuple or a plain class."""
    if issubclass(cls, BaseException):
        return Raisable(cls, _by_position(cls, args, kwargs) if kwargs else tuple(args))
    if is_tuple_class(cls) and "namedtuple" in cls.__new__.__globals__["__name__"]:
        for base in cls.__mro__[:-2]:
            current().outside.guard(vars(base), "__new__", owner=base)
        return cls._make(_arguments_of(cls.__new__, args, kwargs).values())  # type: ignore[attr-defined]
    if not is_plain_class(cls) or type(cls).__call__ is not type.__call__:
        refuse(f"{cls.__module__}.{cls.__name__} is not supported")
    if inspect.isabstract(cls):
        throw(TypeError, f"Can't instantiate abstract class {cls.__name__}")
    instance = new_cell({}, cls)
    if initialise := special_method(instance, "__init__"):
        call(initialise, *args, **kwargs)
    else:
        _initialise(cls, instance, *args, **kwargs)
    return current().settle(instance)


def _by_position(cls: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> tuple[Value, ...]:
    """The arguments of an exception's constructor, with its keywords made positional."""
    if isinstance(cls.__init__, FunctionType):
        given = evaluate_now(inspect.signature(cls.__init__).bind, None, *args, **kwargs)
        given.apply_defaults()
        if not given.kwargs:
            return tuple(given.args[1:])
    return refuse(f"{cls.__name__} cannot take keywords here", "Pass the arguments by position.")


@intrinsic(takes_choices=True)
def _initialise(cls: type, instance: Cell, /, *args: Value, **kwargs: Value) -> None:
    """An `__init__` that has no source."""
    if dataclasses.is_dataclass(cls) and _is_generated(cls.__init__):
        _initialise_dataclass(cls, instance, args, kwargs)
    elif cls is SimpleNamespace and not args:
        write(instance, dict(kwargs))
    elif args or kwargs:
        throw(TypeError, f"{cls.__name__}() takes no arguments")


@intrinsic(copy.copy)
def _copy(x: Value) -> Value:
    if method := special_method(x, "__copy__"):
        return call(method)
    if isinstance(x, Cell) and is_instance(x):
        return new_container(entries(x), class_of(x))
    return call(records.shallow_copy, x)


for _query in (dataclasses.is_dataclass, dataclasses.fields):
    intrinsic(_query)(
        lambda x, query=_query: evaluate_now(query, x if isinstance(x, type) else class_of(x))
    )


@intrinsic(vars)
def _vars(instance: Value, /) -> Value:
    if not (
        isinstance(instance, Cell) and is_instance(instance) and class_of(instance).__dictoffset__
    ):
        refuse("vars() takes an object of a plain class")
    fields = contents(instance)
    if any(x is UNBOUND or isinstance(x, MaybeBound) for x in fields.values()):
        refuse("which attributes this object has depends on the path taken")
    return new_cell(fields, dict, frozen="it is a copy of an object's attributes", sites=())


def _arguments_of(
    function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> dict[str, Value]:
    """The arguments of a generated `__init__` or `__new__` by name, without the first.

    The defaults are lookups, so each call reads them again.
    """
    signature, look_up = inspect.signature(function), current().outside.look_up
    given = evaluate_now(signature.bind, None, *args, **kwargs).arguments
    names, code = list(signature.parameters)[1:], function.__code__
    defaults: dict[str, Value] = {}
    if any(name not in given for name in names):
        last = look_up(function, "__defaults__", "a default") or ()
        defaults |= zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(last), strict=False
        )
        keywords = code.co_kwonlyargcount and look_up(function, "__kwdefaults__", "a default")
        defaults |= contents(keywords) if keywords else {}
    return {name: given[name] if name in given else defaults[name] for name in names}


def _initialise_dataclass(
    cls: Any, instance: Cell, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> None:
    passed = evaluate_now(inspect.signature(cls).bind, *args, **kwargs).arguments
    given, fields, values = _arguments_of(cls.__init__, args, kwargs), dataclasses.fields(cls), {}
    for field in fields:
        if field.default_factory is not dataclasses.MISSING and field.name not in passed:
            values[field.name] = call(field.default_factory)
        elif field.init:
            values[field.name] = given.pop(field.name)
        elif field.default is not dataclasses.MISSING and hasattr(cls, "__slots__"):
            values[field.name] = current().outside.adopt(field.default, field.name)
    for name, value in values.items():
        (_store_field if cls.__dataclass_params__.frozen else set_field)(instance, name, value)
    if finish := special_method(instance, "__post_init__"):
        call(
            finish,
            *(given[name] for name in cls.__dataclass_fields__ if name in given.keys() - values),
        )
