"""Instances of users' classes: their class attributes, their fields, and their initialisation."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType, MemberDescriptorType, MethodType, NoneType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from anfora.boundary.fields import ITEMS, container_base, slot_names
from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.numpy.shape_assignment import reshape_in_place
from anfora.frontend.python import array_likes
from anfora.frontend.state.checks import evaluate_now, require, throw
from anfora.frontend.state.classes import (
    is_foreign,
    is_library_class,
    is_of_opaque_package,
    is_tuple_class,
)
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusals import constant, refuse, usable
from anfora.frontend.state.trace import (
    UNCERTAIN_ATTRIBUTES,
    call,
    contents,
    current,
    entries,
    new_cell,
    new_container,
    note_use,
    write,
)
from anfora.frontend.state.values import (
    CONTAINERS,
    UNBOUND,
    WHOLE,
    Array,
    Cell,
    Closure,
    Conflict,
    Host,
    InCell,
    MaybeBound,
    Method,
    Mixed,
    Super,
    Value,
    class_of,
    describe,
    is_huge,
    is_stored,
    number_type,
)
from anfora.library.core import intrinsics
from anfora.library.core.registry import IMPLEMENTATIONS
from anfora.library.python import descriptors, records
from anfora.ops.arrays.memory import store


def is_instance(value: Value) -> bool:
    """Whether this is an object of a user's class, or a namedtuple."""
    if isinstance(value, Cell):
        return value.cls not in CONTAINERS
    return type(value) is not tuple and is_tuple_class(type(value))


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
        if base in (dict, list):
            if name not in vars(base):
                continue
            return vars(base)[name] if vars(base)[name] in IMPLEMENTATIONS else UNBOUND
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
    """The real member, unbound, or None. Each call checks that its layout is still the same."""
    class_attribute(cls, name)
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def is_computed(cls: type, name: str) -> bool:
    """Whether reading an instance's attribute may run code, which may find that there is none."""
    member = class_attribute(cls, name)
    return class_attribute(cls, "__getattr__") is not UNBOUND or _runs_code(member)


def _hook(member: Value, name: str) -> Value:
    """A descriptor's `__get__`, `__set__` or `__delete__`, if the user wrote it. Otherwise None."""
    if isinstance(member, (property, functools.cached_property, staticmethod, classmethod)):
        method = getattr(type(member), name, None)
        is_own = isinstance(method, FunctionType) and not is_of_opaque_package(method.__module__)
        return Method(class_attribute(type(member), name), member) if is_own else None
    return special_method(member, name)


def _runs_code(member: Value) -> bool:
    is_property = isinstance(member, (property, functools.cached_property))
    return is_property or _hook(member, "__get__") is not None


def is_data_descriptor(member: Value) -> bool:
    """Whether a class's attribute comes before an instance's own of the same name."""
    hooks = (_hook(member, name) for name in ("__set__", "__delete__"))
    return isinstance(member, property) or any(hooks)


@intrinsic(intrinsics.bound_member)
def bound(member: Value, receiver: Value, cls: type) -> Value:
    """A class attribute as seen through an instance, or through the class if `receiver` is None."""
    if get := _hook(member, "__get__"):
        return call(get, receiver, cls)
    if isinstance(member, staticmethod):
        return member.__func__
    if isinstance(member, classmethod):
        return Method(member.__func__, cls)
    is_local_function = isinstance(member, Closure) and not member.definition.is_library
    if receiver is None or not (is_local_function or hasattr(type(member), "__get__")):
        return member
    if isinstance(member, functools.cached_property):
        _store_field(receiver, member.attrname, value := call(member.func, receiver))
        return value
    return call(member.fget, receiver) if isinstance(member, property) else Method(member, receiver)


def special_method(value: Value, name: str) -> Value:
    """A bound special method of an instance, or None."""
    if isinstance(value, Host) and value.unopened is None:
        member = getattr(value.cls, name, None)
        is_users = isinstance(member, FunctionType) and not is_foreign(member)
        if not is_users or is_of_opaque_package(member.__module__ or ""):
            return None
    elif not is_instance(value):
        return None
    member = class_attribute(value.cls if isinstance(value, Host) else class_of(value), name)
    return None if member is UNBOUND else bound(member, value, getattr(value, "cls", type(value)))


def get_field(instance: Value, name: str) -> Value:
    """An instance's attribute, from its own fields or from its class. UNBOUND if there is none."""
    cls = class_of(instance)
    if isinstance(instance, tuple):
        fields = dict(zip(cls._fields, instance, strict=True))  # type: ignore[attr-defined]
    else:
        fields = entries(instance, [name])
    found = fields.get(name, UNBOUND)
    if found is UNBOUND:
        return _from_class(instance, name)
    if is_data_descriptor(member := _usable_if_descriptor(cls, name)) and _runs_code(member):
        return _from_class(instance, name)
    if isinstance(found, MaybeBound):
        return branch(found.is_bound, lambda: found.value, lambda: _or_raise(instance, name))
    return found


def _usable_if_descriptor(cls: type, name: str) -> Value:
    """A class attribute, which is refused if it takes part in assignment and is not supported."""
    member, kind = class_attribute(cls, name), type(class_member(cls, name))
    return usable(member) if hasattr(kind, "__set__") or hasattr(kind, "__delete__") else member


def _or_raise(instance: Value, name: str) -> Value:
    found = _from_class(instance, name)
    return no_attribute(instance, name) if found is UNBOUND else found


def no_attribute(value: Value, name: str) -> NoReturn:
    """Raise Python's `AttributeError` in the compiled code."""
    throw(AttributeError, f"'{class_of(value).__name__}' object has no attribute '{name}'")


def _from_class(instance: Value, name: str) -> Value:
    cls = class_of(instance)
    if (member := class_attribute(cls, name)) is not UNBOUND:
        if _runs_code(member) and (fallback := special_method(instance, "__getattr__")):
            return call(descriptors.bound_or_fallback, member, instance, fallback, name)
        return bound(member, instance, cls)
    if isinstance(instance, tuple) and name in records.NAMEDTUPLE_METHODS:
        return Method(records.NAMEDTUPLE_METHODS[name], instance)
    if not is_builtin_member(cls, name) and (fallback := special_method(instance, "__getattr__")):
        return call(fallback, name)
    return UNBOUND


def is_builtin_member(cls: type, name: str) -> bool:
    """Whether instances have an attribute that `class_attribute` does not find, slots aside."""
    is_slot = isinstance(class_member(cls, name), MemberDescriptorType)
    return not is_slot and any(name in vars(base) for base in cls.__mro__)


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
    if name == "__new__" and owner in (object, tuple, dict, list):
        return owner.__new__
    if name == "__init__":
        unbound = Method(initialise, owner)
        return unbound if receiver is cls else Method(unbound, receiver)
    hook = {"__setattr__": _store_field, "__delattr__": _remove_field}.get(name)
    return Method(hook, receiver) if hook and owner is object else UNBOUND


intrinsic(MethodType)(lambda function, receiver, /: Method(function, receiver))
intrinsic(super)(lambda owner, receiver, /: Super(owner, receiver))


def set_field(instance: Value, name: str, value: Value) -> None:
    """`instance.name = value`."""
    if isinstance(instance, Host):
        host_for(instance).call(setattr, (instance, name, value), gives=NoneType)
        return None
    cls = class_of(instance)
    if not getattr(getattr(cls, name, None), "fset", None):
        array_likes.refuse_attribute(instance, name)
    if isinstance(instance, Array) and name == "shape":
        return reshape_in_place(instance, value)
    if isinstance(instance, Closure) and instance.attributes and not hasattr(cls, name):
        return write(instance.attributes, {**entries(instance.attributes), name: value})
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
    if isinstance(member, property) and member.fset and not _hook(member, "__set__"):
        call(class_attribute(cls, name).fset, instance, value)
        return
    if is_data_descriptor(descriptor := _usable_if_descriptor(cls, name)):
        if not (assign := _hook(descriptor, "__set__")):
            throw(AttributeError, f"the attribute {name!r} of '{cls.__name__}' has no setter")
        call(assign, instance, value)
        return
    if not (cls.__dictoffset__ or _is_generated(member)):
        throw(AttributeError, f"the attribute {name!r} of '{cls.__name__}' object cannot be set")
    if hasattr(member, "__set__") and not _is_generated(member):
        refuse(f"assigning to {cls.__name__}.{name} would run code that is not supported")
    refuse_if_items_are_copied(instance)
    fields = entries(instance, [name])
    if not _store_number(instance, name, value):
        write(instance, type(fields)({**fields, name: value}), fields)


def _store_number(instance: Cell, name: str, value: Value) -> bool:
    """Assign a number over one of its class, if the object is the caller's and not in memory."""
    if instance.born >= 0 or not instance.sites or is_stored(instance) or isinstance(value, Mixed):
        return False
    old, type_ = instance.value.get(name), number_type(value)
    if not type_ or is_huge(value) or type_[0].kind == "c":
        return False
    if (
        isinstance(old, InCell)
        and old.number
        and type_ == (old.number.node.dtype, old.number.is_python)
    ):
        store(old.number.node, node_of(value, type_[0]))
        return True
    place, plan = (instance.sites[0], name), current().plan
    if number_type(old) == type_ and place not in plan.number_fields:
        plan.number_fields.add(place)
        raise ReplanError
    return False


@intrinsic(object.__getattribute__)
def _get_own_field(instance: Value, name: Value, /) -> Value:
    if not is_instance(instance) or special_method(instance, "__getattr__"):
        refuse(f"__getattribute__ is not supported for {describe(instance)}")
    return call(getattr, instance, name)


def refuse_if_items_are_copied(instance: Cell) -> None:
    """Refuse a write to what may be the caller's instance of a subclass of `dict` or `list`."""
    may_be_callers = instance.born < 0 or instance.is_stand_in or is_stored(instance)
    if may_be_callers and (base := container_base(class_of(instance))):
        refuse(
            f"this {class_of(instance).__name__} can only be read, as it may be the caller's",
            f"Change a copy, or use a plain {base.__name__}.",
        )


@intrinsic(delattr)
def delete_field(instance: Value, name: Value, /) -> None:
    """`del instance.name`."""
    cls, name = class_of(instance), constant(name, "the name")
    if not (isinstance(instance, Cell) and is_instance(instance)):
        refuse(f"attributes of {cls.__name__} objects cannot be deleted")
    if dataclasses.is_dataclass(cls) and _is_generated(class_member(cls, "__delattr__")):
        throw(dataclasses.FrozenInstanceError, f"cannot delete field {name!r}")
    if method := special_method(instance, "__delattr__"):
        call(method, name)
    else:
        _remove_field(instance, name)


@intrinsic(object.__delattr__)
def _remove_field(instance: Cell, name: Any, /) -> None:
    """`object.__delattr__`, which passes over the class's own `__delattr__`."""
    cls = class_of(instance)
    if is_data_descriptor(member := _usable_if_descriptor(cls, name)):
        delete = _hook(member, "__delete__") or (isinstance(member, property) and member.fdel)
        if not delete:
            throw(AttributeError, f"the attribute {name!r} of '{cls.__name__}' has no deleter")
        call(delete, instance)
        return
    if hasattr(real := class_member(cls, name), "__delete__") and not _is_generated(real):
        refuse(f"deleting {cls.__name__}.{name} would run code that is not supported")
    refuse_if_items_are_copied(instance)
    fields = entries(instance, [name])
    if (found := fields.get(name, UNBOUND)) is UNBOUND:
        no_attribute(instance, name)
    if isinstance(found, MaybeBound):
        require(node_of(found.is_bound), AttributeError, f"the object has no attribute {name!r}")
    left = type(fields)({**fields, name: UNBOUND})
    if not is_stored(instance):  # A table keeps the field, marked as unbound.
        del left[name]
    write(instance, left, fields)


@intrinsic(takes_choices=True)
def initialise(cls: type, instance: Cell, /, *args: Value, **kwargs: Value) -> None:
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
    if isinstance(x, Host):
        return host_for(x).call(copy.copy, (x,))
    if container_base(class_of(x)):
        refuse(f"copy.copy() of a {class_of(x).__name__} is not supported", "Call its class.")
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
    cls, frozen = class_of(instance), "it is a copy of an object's attributes"
    apart = (*slot_names(cls), *[ITEMS] * bool(container_base(cls)))
    fields = entries(instance, [])
    known = type(fields)({n: x for n, x in fields.items() if n not in apart and x is not UNBOUND})
    content: Value = known
    if any(isinstance(x, MaybeBound) for x in known.values()):
        content = Conflict(UNCERTAIN_ATTRIBUTES, "", None)
    if apart:
        note_use(instance, WHOLE)
    return new_cell(content, dict, frozen=frozen, sites=(), owner=None if apart else instance)


def arguments_of(
    cls: type, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> dict[str, Value]:
    """The arguments of a generated `__init__` or `__new__` by name, without the first.

    The defaults are lookups, so each call reads them again.
    """
    signature, look_up = inspect.signature(function), current().outside.look_up
    given = evaluate_now(signature.bind, None, *args, **kwargs).arguments
    names, code = list(signature.parameters)[1:], function.__code__
    defaults: dict[str, Value] = {}
    if any(name not in given for name in names):
        is_fixed = is_library_class(cls)
        last = function.__defaults__ if is_fixed else look_up(function, "__defaults__", "a default")
        defaults |= zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(last or ()), strict=False
        )
        keywords = code.co_kwonlyargcount and look_up(function, "__kwdefaults__", "a default")
        defaults |= contents(keywords) if keywords else {}
    return {name: given[name] if name in given else defaults[name] for name in names}


def _initialise_dataclass(
    cls: Any, instance: Cell, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> None:
    passed = evaluate_now(inspect.signature(cls).bind, *args, **kwargs).arguments
    given, fields, values = (
        arguments_of(cls, cls.__init__, args, kwargs),
        dataclasses.fields(cls),
        {},
    )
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
