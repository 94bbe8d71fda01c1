"""Reading attributes."""

from __future__ import annotations

import enum
import inspect
import operator
from collections import defaultdict, deque
from types import FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from anfora.boundary.targets import Transformed
from anfora.frontend.flow.branches import branch, nothing
from anfora.frontend.flow.choices import on_classes
from anfora.frontend.numpy.unusual_arrays import refuse_if_memmap, stored_dtype
from anfora.frontend.python import array_likes, containers, host_objects, signatures
from anfora.frontend.python.metaclasses import attribute_of_class
from anfora.frontend.python.objects import (
    class_attribute,
    get_field,
    get_inherited,
    is_builtin_member,
    is_computed,
    is_instance,
    no_attribute,
    set_field,
)
from anfora.frontend.source.locate import is_library
from anfora.frontend.state.classes import (
    MEMOISED,
    has_known_fields,
    is_immutable,
    is_tuple_class,
    is_users_class,
)
from anfora.frontend.state.folding import run_guarded
from anfora.frontend.state.hosting import ByName
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.overloads import is_replaced
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call, current, entries
from anfora.frontend.state.values import (
    UNBOUND,
    Array,
    Caught,
    Cell,
    Closure,
    Host,
    MaybeBound,
    Method,
    Range,
    Super,
    Text,
    Value,
    class_of,
    is_a,
    is_static,
    number_type,
    python_number,
)
from anfora.library.core import table_intrinsics
from anfora.library.core.registry import ARRAY_ATTRIBUTES, ARRAY_METHODS, UFUNC_METHODS
from anfora.library.python import descriptors, records
from anfora.ops.arrays.sizes import sizes_of
from anfora.ranks import is_handle

_AS_OPERATORS = {
    f"__{x}__" for x in ("getitem", "setitem", "neg", "abs", "add", "sub", "mul", "truediv")
}
_NAMES = ("__name__", "__qualname__", "__module__")
_WITH_ATTRIBUTES = (FunctionType, Transformed, MEMOISED)
_OF_ANY_NUMBER = ("real", "imag", "conjugate")
_OF_MEMMAPS = ("filename", "flush", "mode", "offset")
_HOOKS_OF_OBJECTS = (object.__getattribute__, object.__setattr__, object.__delattr__)
_LIBRARY_PACKAGES = ("numpy", "scipy", "math", "operator", "builtins", "anfora", "cmath", "mpi4py")
"""Packages whose members are constants of the code. Other modules' are read at each call."""


@on_classes
def get_attribute(value: Value, name: str) -> Value:
    """`value.name`. It raises if Python would, and is refused if only Anfora lacks it."""
    if isinstance(value, Host):
        return host_objects.attribute_of(value, name)
    if (found := array_likes.attribute_of(value, name)) is not NotImplemented:
        return found
    if (found := _find(value, name)) is not UNBOUND:
        return found
    is_object = isinstance(value, Cell) and is_instance(value)
    if not (is_builtin_member(class_of(value), name) if is_object else has_attribute(value, name)):
        no_attribute(value, name)
    if is_object and (member := getattr(class_of(value), name)) in _HOOKS_OF_OBJECTS:
        return Method(member, value)
    is_method = isinstance(getattr(class_of(value), name, None), MethodDescriptorType)
    if is_method and current().host:
        return Method(ByName(name), value)
    return refuse(f"{getattr(value, '__name__', class_of(value).__name__)}.{name} is not supported")


@on_classes
def has_attribute(value: Value, name: str) -> Value:
    """`hasattr(value, name)`: a bool, which may be known only at run time."""
    if isinstance(value, Host):
        return host_objects.has_attribute(value, name)
    array_likes.refuse_attribute(value, name)
    if name in _OF_MEMMAPS:
        refuse_if_memmap(value)
    if _is_computed(value, name):
        return call(descriptors.has_attribute, value, name)
    if isinstance(value, Cell) and is_instance(value):
        field = entries(value, [name]).get(name, UNBOUND)
        is_inherited = class_attribute(class_of(value), name) is not UNBOUND
        is_inherited |= name in vars(object)
        if name == "__dict__":
            return bool(class_of(value).__dictoffset__)
        if not is_inherited:
            return field.is_bound if isinstance(field, MaybeBound) else field is not UNBOUND
        return True
    if (
        isinstance(value, Closure)
        and value.attributes
        and name in entries(value.attributes, [name])
    ):
        return True
    _guard_presence(value, name)
    if is_static(value):
        return hasattr(value, name)
    return isinstance(value, Super) or any(name in vars(cls) for cls in class_of(value).__mro__)


def _is_computed(value: Value, name: str) -> bool:
    """Whether only running the class's code can tell if an instance has this attribute."""
    return is_instance(value) and name not in vars(object) and is_computed(class_of(value), name)


def _guard_presence(value: Value, name: str) -> None:
    """Each call checks that the attribute is still there, or still absent."""
    cls = value if isinstance(value, type) else class_of(value)
    if isinstance(value, ModuleType) and _is_library_package(value):
        _guard_member(value, name)
    elif isinstance(value, (ModuleType, *_WITH_ATTRIBUTES)):
        current().outside.look_up(vars(value), name)
    elif _has_users_attributes(cls):
        class_attribute(cls, name)
    elif isinstance(value, (enum.Enum, enum.EnumType)):
        _guard_member(value, name)


def _has_users_attributes(cls: type) -> bool:
    """Whether a class's attributes are looked up at each call. An enum's have guards instead."""
    if has_known_fields(cls) or is_tuple_class(cls):
        return True
    return is_users_class(cls) and not issubclass(cls, enum.Enum)


def _is_library_package(module: ModuleType) -> bool:
    return module.__name__.split(".")[0] in _LIBRARY_PACKAGES


def _guard_member(owner: Any, name: str) -> None:
    """Guard a member that is taken as a constant, so that patching it compiles the code again."""
    is_users = isinstance(owner, (enum.Enum, enum.EnumType)) and is_users_class(
        owner if isinstance(owner, type) else type(owner)
    )
    if is_users or not current().is_in_library:
        for holder in (owner, type(owner)) if isinstance(owner, enum.Enum) else (owner,):
            current().outside.guard(vars(holder), name, owner=holder)


intrinsic(hasattr)(lambda value, name, /: has_attribute(value, constant(name, "the name")))
intrinsic(setattr)(lambda x, name, value, /: set_field(x, constant(name, "the name"), value))


@intrinsic(getattr)
def _getattr(value: Value, name: Value, default: Value = UNBOUND, /) -> Value:
    if default is not UNBOUND and _is_computed(value, constant(name, "the name")):
        return call(descriptors.attribute_or, value, name, default)
    has_it = default is UNBOUND or has_attribute(value, constant(name, "the name"))
    return branch(has_it, lambda: get_attribute(value, constant(name, "the name")), lambda: default)


def _find(value: Value, name: str) -> Value:
    """An attribute's value, or UNBOUND if it is missing or not supported."""
    type_ = number_type(value)
    if isinstance(value, Caught) and name != "__class__":
        refuse("only the class of a caught exception is known in compiled code")
    if name == "__class__":
        return call(type, value)
    if not is_instance(value) and is_replaced(method := getattr(class_of(value), name, None)):
        if not current().frame.definition.is_library:
            return Method(method, value)
    if isinstance(value, Array) or (type_ and (not type_[1] or name in _OF_ANY_NUMBER)):
        return _of_array(value, name)
    if isinstance(value, Super):
        return get_inherited(value, name)
    if isinstance(value, (inspect.Signature, inspect.Parameter)):
        return signatures.attribute_of(value, name)
    if is_instance(value):
        found = call(vars, value) if name == "__dict__" else get_field(value, name)
        if found is not UNBOUND:
            return found
    if isinstance(value, ModuleType) and not _is_library_package(value):
        if isinstance(found := current().outside.look_up(vars(value), name), MaybeBound):
            refuse(f"{value.__name__}.{name} may not be assigned yet", "Give it a first value.")
        return found
    if isinstance(value, _WITH_ATTRIBUTES) and name in vars(value):
        return current().outside.look_up(vars(value), name)
    if isinstance(value, type) and _has_users_attributes(value):
        if (member := attribute_of_class(value, name)) is not UNBOUND:
            return member
        if name == "_make" and is_tuple_class(value):
            return Method(records.make_namedtuple, value)
    if name == "__get__" and isinstance(value, (FunctionType, Closure)):
        return Method(descriptors.bound_function, value)
    if method := containers.method_of(value, name):
        return Method(method, value)
    if isinstance(value, np.ufunc) and name in UFUNC_METHODS:
        return Method(UFUNC_METHODS[name], value)
    if isinstance(value, str) and name in ("format", "join"):
        return Method(getattr(str, name), value)
    return _of_constant(value, name) if is_static(value) else _of_builtin(value, name)


def _of_builtin(value: Value, name: str) -> Value:
    if isinstance(value, (slice, Range)) and name in ("start", "stop", "step"):
        return getattr(value, name, UNBOUND)
    if isinstance(value, Closure) and name in ("__name__", "__qualname__"):
        # `functools.wraps` may have changed it, so it will only do for a message.
        return Text(value.definition.name, "the name of a local function", ())
    if isinstance(value, Closure) and value.attributes:
        return entries(value.attributes, [name]).get(name, UNBOUND)
    if is_a(value, defaultdict) and name == "default_factory":
        return value.factory
    if is_a(value, deque) and name == "maxlen":
        limit = call(table_intrinsics.limit_of, value)
        return branch(python_number(node_of(limit) >= 0), lambda: limit, nothing)
    return UNBOUND


def _of_constant(value: Any, name: str) -> Value:
    current().usage.uses_mpi |= is_handle(value)
    found = run_guarded(getattr, value, name, UNBOUND)
    if isinstance(value, (ModuleType, enum.Enum, enum.EnumType)):
        _guard_member(value, name)
    elif _can_be_patched(value, name) and (found is None or isinstance(found, (str, tuple))):
        current().outside.guard(value, name, owner=value)  # Such as `__name__` or `__doc__`.
    if (
        isinstance(found, MethodType)
        and isinstance(found.__func__, FunctionType)
        and isinstance(value, enum.Enum)
    ):
        return Method(found.__func__, value)
    return found if _is_constant(found) else UNBOUND


def _can_be_patched(value: Any, name: str) -> bool:
    """Whether this is a function or a class of the user's. The library only shows their names."""
    is_class = isinstance(value, type) and _has_users_attributes(value)
    is_users = is_class or (isinstance(value, FunctionType) and not is_library(value))
    return is_users and not (current().is_in_library and name in _NAMES)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return bool(is_immutable(value) or number_type(value) or callable(value))


def _of_array(value: Value, name: str) -> Value:
    if name == "dtype":
        shows_order = isinstance(value, Array) and not current().is_in_library
        return stored_dtype(value) if shows_order else type_of(value)[0]
    if name == "shape":
        return tuple(map(python_number, sizes_of(value.node))) if isinstance(value, Array) else ()
    if name == "ndim":
        return value.node.ndim if isinstance(value, Array) else 0
    if name in ARRAY_ATTRIBUTES:
        return call(ARRAY_ATTRIBUTES[name], value)
    if name in _AS_OPERATORS and isinstance(value, Array):
        return Method(getattr(operator, name), value)
    if name in ARRAY_METHODS and hasattr(class_of(value), name):
        return Method(ARRAY_METHODS[name], value)
    return UNBOUND
