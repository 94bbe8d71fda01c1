"""Which real objects and classes compiled code can stand in for."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import inspect
import logging
import sys
from collections import UserDict, UserList
from collections.abc import ItemsView, KeysView, ValuesView
from types import (
    BuiltinFunctionType,
    CodeType,
    EllipsisType,
    FunctionType,
    GenericAlias,
    MethodDescriptorType,
    ModuleType,
    NoneType,
    SimpleNamespace,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from anfora.boundary.fields import ITEMS, container_base, read_field, slot_names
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
    *(np.dtype, np.finfo, np.iinfo, np.ufunc, type(np.sum), Transformed, Op, WrapperDescriptorType),
    logging.Logger,
)
_IMMUTABLE_EXACTLY = (inspect.Signature, inspect.Parameter, np.vectorize)
_PLAIN_IN_STDLIB = (
    *(SimpleNamespace, KeysView, ValuesView, ItemsView, UserDict, UserList, inspect.BoundArguments),
    *(contextlib.suppress, contextlib.closing, contextlib.nullcontext),
    *(contextlib._GeneratorContextManager, functools.partialmethod, functools.singledispatchmethod),
)
_OPAQUE_PACKAGES = {
    *("numpy", "scipy", "jax", "numba", "pandas", "matplotlib", "tqdm"),
    *sys.stdlib_module_names,
}
"""Their objects are not taken for just their attributes."""
_FOREIGN_PACKAGES = {
    *("numpy", "scipy", "pandas", "xarray", "jax", "torch", "sympy", "matplotlib", "tqdm"),
    *("random", "logging", "warnings", "re", "json", "pickle", "os", "pathlib", "importlib"),
    *("threading", "queue", "subprocess", "fractions", "decimal", "datetime"),
}
_HEAP_TYPE = 1 << 9


def is_immutable(value: Any) -> bool:
    """Whether an object is taken to have no contents that change, and so can be a constant."""
    is_marker = type(value) is object or value is NotImplemented
    if isinstance(value, _IMMUTABLE) or is_marker or type(value) in SUBSCRIPTS or is_handle(value):
        return True
    if type(value) in _IMMUTABLE_EXACTLY or is_fact_of_the_system(value):
        return True
    if isinstance(value, GenericAlias) or type(value).__module__ == "typing":
        return True
    if is_numba_constant(value) or is_overloaded(value):
        return True
    return is_cython_function(value) or (callable(value) and is_stood_in_for(value))


def is_fact_of_the_system(value: Any) -> bool:
    """Whether this is one of the tuples such as `sys.version_info`, which nothing can make anew."""
    return isinstance(value, tuple) and type(value).__module__ == "sys"


def is_cython_function(value: Any) -> bool:
    """Each version of Cython has classes of its own for these."""
    return type(value).__name__ in ("cython_function_or_method", "fused_cython_function")


def is_of_opaque_package(module: str) -> bool:
    """Whether a module's code leans on internals, and knows nothing of the user's objects."""
    return module.partition(".")[0] in _OPAQUE_PACKAGES


def is_foreign(function: FunctionType) -> bool:
    """Whether a function's source leans on internals so much that only the library's will do."""
    return str(function.__globals__.get("__name__")).partition(".")[0] in _FOREIGN_PACKAGES


def overrides(cls: type, name: str) -> bool:
    """Whether a class has an attribute other than the one that `object` has by that name."""
    return getattr(cls, name, None) is not getattr(object, name, None)


def is_plain_class(cls: type) -> bool:
    """Whether instances are just their attributes, as far as their class's own code can tell."""
    return cls in _PLAIN_IN_STDLIB or (
        all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1])
        and not any(overrides(cls, hook) for hook in ("__getattribute__", "__new__", "__del__"))
        and not is_of_opaque_package(cls.__module__)
        and not is_labelled_array(cls)
    )


def is_users_class(cls: type) -> bool:
    """Whether a class is written in Python, outside the packages that lean on internals."""
    is_own = cls.__module__.partition(".")[0] in ("anfora", "mpi4py")
    return bool(cls.__flags__ & _HEAP_TYPE) and not (is_own or is_of_opaque_package(cls.__module__))


def is_library_class(value: Any) -> bool:
    """Whether this is one of the library's own classes, which nothing changes."""
    return isinstance(value, type) and value.__module__.startswith("anfora.library.")


def is_labelled_array(cls: type) -> bool:
    """Whether this is a class like pandas's `Series`, whose arithmetic aligns labels."""
    return hasattr(cls, "to_numpy") and hasattr(cls, "__array_ufunc__")


def is_tuple_class(cls: type) -> bool:
    """Whether this is `tuple` or a named tuple."""
    return cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def has_known_fields(cls: type) -> bool:
    """Whether compiled code can use instances, even if it cannot make them.

    Besides plain classes, those are subclasses of `dict` and `list`, and classes with a `__new__`
    or a `__del__` that the user wrote.
    """
    if is_plain_class(cls):
        return True
    root = container_base(cls) or object
    own = [base for base in cls.__mro__ if base not in (root, object)]
    hooked = [x for x in own if "__new__" in vars(x) or "__del__" in vars(x)]
    return (
        bool(own)
        and all(x.__flags__ & _HEAP_TYPE and "__getattribute__" not in vars(x) for x in own)
        and not any(isinstance(vars(x).get("__new__"), BuiltinFunctionType) for x in hooked)
        and not any(is_of_opaque_package(x.__module__) for x in (cls, *hooked))
        and not is_labelled_array(cls)
    )


def has_lifetime_hooks(cls: type) -> bool:
    """Whether making or dropping an instance runs Python code other than `__init__`."""
    return isinstance(cls.__new__, FunctionType) or hasattr(cls, "__del__")


def _attributes(value: Any) -> dict[str, Any]:
    """The slots that are set, and then what `__dict__` holds."""
    cls: Any = type(value)
    found = {}
    for name in slot_names(cls):
        with contextlib.suppress(AttributeError):
            found[name] = read_field(value, name)
    if not cls.__dictoffset__:
        return found
    return {**found, **vars(value)} if found else vars(value)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """A plain object's attributes. None for anything else."""
    is_plain = is_plain_class(type(value)) and not is_cython_function(value)
    return _attributes(value) if is_plain else None


def fields_of(value: Any) -> dict[str, Any] | None:
    """What a cell holds for an object whose class `has_known_fields`. None for anything else."""
    cls = type(value)
    if not has_known_fields(cls):
        return None
    if not container_base(cls):
        return _attributes(value)
    if cls.__dictoffset__ and vars(value) is value:
        return None  # Its attributes and its items cannot be told apart.
    return {**_attributes(value), ITEMS: read_field(value, ITEMS)}
