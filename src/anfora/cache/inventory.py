"""Describes the objects that the front end would meet, by all that it could learn from them.

Within one process, a guard on a function or a class compares addresses. Across processes that
must be done by contents. What cannot be described gets only its class and no number, so code that
refers to it has no shortcut. See Note [Shortcuts].
"""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import hashlib
import marshal
from collections.abc import Iterable, Sequence
from types import (
    CellType,
    CodeType,
    EllipsisType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    NotImplementedType,
)
from typing import Any

import numpy as np

from anfora.boundary.signature import Lookup
from anfora.boundary.targets import Derived, Gradient, Transformed
from anfora.cache.fingerprint import UncacheableError, is_plain_dtype
from anfora.errors import Position
from anfora.frontend.inputs.watching import owner_of
from anfora.frontend.source.locate import is_library
from anfora.frontend.state.classes import (
    fields_of,
    is_fact_of_the_system,
    is_immutable,
    is_tuple_class,
    is_users_class,
)
from anfora.support.pickling import is_found_by_name

_MOST_OBJECTS = 20_000
_VALID_VERSION_TAG = 1 << 19
"""The one flag of a class that comes and goes."""
_LITERALS = (NoneType, EllipsisType, NotImplementedType, bool, str, bytes, range)
_UNREAD_MEMBERS = {
    "_abc_impl",
    *("__annotations__", "__annotations_cache__", "__annotate_func__", "__classdictcell__"),
    "__orig_bases__",
    "__parameters__",
    "__slotnames__",
}
_DESCRIPTORS = MemberDescriptorType, GetSetDescriptorType, type(Position.file)
"""Those of slots and of named tuples. Their `repr` says all about them."""
_PARTS: dict[type, Sequence[str]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords", "__dict__"),
    slice: ("start", "stop", "step"),
    property: ("fget", "fset", "fdel", "__doc__"),
    functools.cached_property: ("func", "attrname"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    Gradient: ("function", "argnums", "has_aux", "with_value"),
    Derived: ("transform", "function", "options"),
    dataclasses.Field: [x for x in dataclasses.Field.__slots__ if x not in ("type", "metadata")],
}
"""The classes whose instances are just these attributes."""


class Inventory:
    """A hash of objects' contents, with a number for each object that it covers in full."""

    def __init__(self, known: Sequence[Any]) -> None:
        """The `known` objects, which every process has, get the first numbers."""
        self.objects = list(known)
        self.numbers = {id(value): n for n, value in enumerate(known)}
        self._modules: dict[int, ModuleType] = {}
        self._hash, self._count = hashlib.sha256(), 0

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def note(self, *facts: object) -> None:
        """Add plain data, whose text is the same in every process."""
        self._hash.update(ascii(facts).encode())

    def add(self, value: Any, *, is_constant: bool) -> None:
        """Unless it `is_constant`, the code reads the floats in it at each call."""
        self._count += 1
        if self._count > _MOST_OBJECTS:
            raise UncacheableError
        cls = type(value)
        if cls in (float, complex) or issubclass(cls, np.inexact):
            self.add(cls, is_constant=True)
            if is_constant:
                self.note(np.asarray(value).tobytes())
                self._number(value)
        elif cls is int or cls in _LITERALS or issubclass(cls, (np.integer, np.bool_)):
            self.note(cls.__name__, hex(value) if cls is int else value)
        elif is_plain_dtype(value) or is_fact_of_the_system(value):
            self.note(value)
            self._number(value)
        elif is_tuple_class(cls) or cls is frozenset:  # Whether equal ones are one object varies.
            self._add_all((cls, len(value), *value), is_constant=is_constant or cls is frozenset)
            self._number(value)
        elif id(value) in self.numbers and is_immutable(value):
            self.note("again", self.numbers[id(value)])
        elif is_immutable(value):
            self._number(value)
            self._constant(value)
        else:
            self._mutable(value, is_constant=is_constant)

    def add_lookup(self, lookup: Lookup, *, is_constant: bool) -> None:
        self.note("lookup", lookup.key)
        module = self._modules.get(id(lookup.holder))
        if is_constant and module and module.__name__ in ("numpy", "scipy"):
            getattr(module, lookup.key, None)  # They import most of their parts on demand.
        self.add(lookup.get(), is_constant=is_constant)

    def is_holder(self, number: int) -> bool:
        """Whether a lookup in this object would run none of the user's code."""
        classes = dict, MappingProxyType, CellType, FunctionType, type
        return number < len(self.objects) and issubclass(type(self.objects[number]), classes)

    def _number(self, value: Any) -> None:
        self.numbers.setdefault(id(owner_of(value)), len(self.objects))
        self.objects.append(value)

    def add_holder(self, holder: Any) -> None:
        """Number what lookups may be made in. Its contents count only as they are looked up."""
        self.note("holder", self.numbers.get(id(owner_of(holder))))
        self._number(holder)

    def _add_all(self, values: Iterable[Any], *, is_constant: bool = True) -> None:
        self.note("(")
        for value in values:
            self.add(value, is_constant=is_constant)
        self.note(")")

    def _mutable(self, value: Any, *, is_constant: bool) -> None:
        cls, seen = type(value), self.numbers.get(~id(value))
        self.note("mutable", seen)
        if seen is not None:
            return
        self.numbers[~id(value)] = len(self.objects)  # Only so as to tell when it is met again.
        self.objects.append(value)
        if cls in _DESCRIPTORS:
            self.note(value)
            self._number(value)
            return
        self.add(cls, is_constant=True)
        if cls is np.ndarray:
            steps = [n for n, _ in sorted(enumerate(value.strides), key=lambda x: x[1])]
            flags = value.flags.c_contiguous, value.flags.writeable, value.flags.aligned
            self.note(value.dtype, value.dtype.char, value.shape, steps, flags)
        elif cls in (list, set):
            self._add_all(value, is_constant=is_constant or cls is set)
        elif cls is CellType:
            self._add_all(_contents(value), is_constant=is_constant)
        elif cls in _PARTS:
            self._parts(value, is_constant=is_constant or cls in (Gradient, Derived))
        elif (items := value if cls is dict else fields_of(value)) is not None:
            self._add_all(items)
            self._add_all(items.values(), is_constant=is_constant)
        elif cls.__module__ == "dataclasses":
            self.note(value if cls.__name__ == "_DataclassParams" else None)

    def _parts(self, value: Any, *, is_constant: bool = True) -> None:
        self._add_all((getattr(value, x) for x in _PARTS[type(value)]), is_constant=is_constant)

    def _constant(self, value: Any) -> None:
        """An object that the front end takes to have no contents that change."""
        cls = type(value)
        if cls is FunctionType:
            self._function(value)
        elif cls is CodeType:
            self.note(hashlib.sha256(marshal.dumps(_without_slices(value), 2)).digest())
        elif isinstance(value, type) and is_users_class(value):
            self._class(value)
        elif cls is ModuleType:
            self.note("module", value.__name__)
            self.add_holder(vars(value))
            self._modules[id(vars(value))] = value
        elif isinstance(value, enum.Enum):
            self._add_all((cls, value._name_, value._value_))
            self.add_holder(vars(value))
        elif isinstance(value, Transformed):
            self._add_all((cls, value._target, getattr(value, "__name__", None)))
            self.add_holder(vars(value))
            self.note(list(vars(value)))
        elif cls in _PARTS:
            self.note(cls.__name__)
            self._parts(value)
        elif cls is not object:
            self.note(_name_of(value))
            if isinstance(value, type):
                self.add_holder(vars(value))

    def _function(self, function: FunctionType) -> None:
        names = function.__globals__.get("__name__"), function.__qualname__
        self.note("function", names, function.__name__, function.__module__)
        if is_library(function) and is_found_by_name(function, *names):  # type: ignore[arg-type]
            return
        self.add(function.__code__, is_constant=True)
        self.add_holder(function.__globals__)
        self.add_holder(vars(builtins))
        self.add_holder(vars(function))
        self.note(list(vars(function)))
        for cell in function.__closure__ or ():
            self.add_holder(cell)
        # Elsewhere these are lookups. See `frontend/inputs/describing.py` for local functions.
        is_read = is_library(function) or function.__name__ in ("__new__", "__init__")
        if is_read or "<" in function.__qualname__:
            cells = (x for cell in function.__closure__ or () for x in _contents(cell))
            parts = function.__defaults__, function.__kwdefaults__, *cells
            self._add_all(parts, is_constant=is_read)

    def _class(self, cls: type) -> None:
        flags = cls.__flags__ & ~_VALID_VERSION_TAG
        self.note("class", cls.__module__, cls.__qualname__, cls.__name__, flags)
        self.add_holder(vars(cls))
        members = {name: x for name, x in vars(cls).items() if name not in _UNREAD_MEMBERS}
        self._add_all((type(cls), cls.__mro__[1:], *members, *members.values()))


def _without_slices(constant: Any) -> Any:
    """Code with a list for each constant slice, which `marshal`'s repeatable format lacks."""
    if type(constant) is CodeType:
        return constant.replace(co_consts=_without_slices(constant.co_consts))
    if type(constant) is tuple:
        return tuple(map(_without_slices, constant))
    return [constant.start, constant.stop, constant.step] if type(constant) is slice else constant


def _contents(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _name_of(value: Any) -> tuple[str, ...]:
    """Of a builtin class or function, or of one of NumPy or SciPy: where each process has it."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    owner = None if isinstance(value, type) else getattr(value, "__objclass__", None)
    own = str(getattr(owner or value, "__module__", None))
    places: Iterable[str] = ("numpy", "scipy.special") if isinstance(value, np.ufunc) else [own]
    is_builtin_class = isinstance(value, type) and own == "builtins"
    for module in places:
        if is_builtin_class or is_found_by_name(value, module, name):
            return module, name
    raise UncacheableError
