"""Which real objects and classes compiled code can stand in for."""

from __future__ import annotations

import dataclasses
import enum
import functools
import sys
from collections.abc import ItemsView, KeysView, ValuesView
from types import (
    BuiltinFunctionType,
    CodeType,
    EllipsisType,
    FunctionType,
    GenericAlias,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    NoneType,
    SimpleNamespace,
    UnionType,
)
from typing import Any

import numpy as np

from anfora.boundary.signature import MISSING
from anfora.boundary.targets import Transformed
from anfora.frontend.state.overloads import is_overloaded
from anfora.ir import Op
from anfora.library.core.by_name import is_stood_in_for
from anfora.library.core.registry import SUBSCRIPTS
from anfora.library.numba.members import is_numba_constant
from anfora.ranks import is_handle

MEMOISED = type(functools.cache(len))
"""The class of functions that `functools.cache` and `lru_cache` give."""
_IMMUTABLE = (
    *(NoneType, EllipsisType, str, bytes, range, frozenset, enum.Enum, ModuleType, CodeType),
    *(type, UnionType, FunctionType, BuiltinFunctionType, MethodDescriptorType, MEMOISED),
    *(property, functools.cached_property, staticmethod, classmethod, dataclasses.Field),
    *(np.dtype, np.finfo, np.iinfo, np.ufunc, type(np.sum), Transformed, Op),
)
_OPAQUE_PACKAGES = {"numpy", "scipy", "jax", *sys.stdlib_module_names}
_HEAP_TYPE = 1 << 9


def is_immutable(value: Any) -> bool:
    """Whether an object is taken to have no contents that change, and so can be a constant."""
    is_marker = value is MISSING or value is NotImplemented
    if isinstance(value, _IMMUTABLE) or is_marker or type(value) in SUBSCRIPTS or is_handle(value):
        return True
    if isinstance(value, GenericAlias) or type(value).__module__ == "typing":
        return True
    if is_numba_constant(value) or is_overloaded(value):
        return True
    is_cython = type(value).__name__ == "cython_function_or_method"  # Each version has its class.
    return is_cython or (callable(value) and is_stood_in_for(value))


def is_of_opaque_package(module: str) -> bool:
    """Whether a module's code leans on internals, and knows nothing of the user's objects."""
    return module.partition(".")[0] in _OPAQUE_PACKAGES


def overrides(cls: type, name: str) -> bool:
    """Whether a class has an attribute other than the one that `object` has by that name."""
    return getattr(cls, name, None) is not getattr(object, name, None)


def is_plain_class(cls: type) -> bool:
    """Whether instances are just their attributes, as far as their class's own code can tell."""
    return cls in (SimpleNamespace, KeysView, ValuesView, ItemsView) or (
        all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1])
        and not any(overrides(cls, hook) for hook in ("__getattribute__", "__new__", "__del__"))
        and not is_of_opaque_package(cls.__module__)
        and not is_labelled_array(cls)
    )


def is_labelled_array(cls: type) -> bool:
    """Whether this is a class like pandas's `Series`, whose arithmetic aligns labels."""
    return hasattr(cls, "to_numpy") and hasattr(cls, "__array_ufunc__")


def is_tuple_class(cls: type) -> bool:
    """Whether this is `tuple` or a named tuple."""
    return cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


@functools.lru_cache(maxsize=256)
def _slot_names(cls: Any) -> list[str]:
    members = (item for base in cls.__mro__ for item in vars(base).values())
    slots = (item.__name__ for item in members if isinstance(item, MemberDescriptorType))
    return [name for name in slots if name != "__dict__"]


def attributes_of(value: Any) -> dict[str, Any] | None:
    """A plain object's attributes. None unless it has just a dict, or just slots that are set."""
    if not is_plain_class(type(value)):
        return None
    names = _slot_names(value.__class__)
    if hasattr(value, "__dict__"):
        return None if names else vars(value)
    if not all(hasattr(value, name) for name in names):
        return None
    return {name: object.__getattribute__(value, name) for name in names}
