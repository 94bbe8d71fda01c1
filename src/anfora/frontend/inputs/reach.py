"""Which of the caller's objects a Python function can get at, without being passed them."""

from __future__ import annotations

import dis
import functools
import gc
import sys
import weakref
from collections import deque
from collections.abc import Container, Hashable, Iterator
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from anfora.boundary.signature import Lookup
from anfora.errors import is_installed
from anfora.frontend.state.classes import attributes_of, is_of_opaque_package
from anfora.frontend.state.hosting import ByName

_MOST_OBJECTS = 10_000
_LEAVES = (int, float, str, np.generic, *weakref.ProxyTypes)
_REFLECTION = {
    *("getattr", "vars", "__dict__", "attrgetter", "methodcaller", "getmembers"),
    *("asdict", "astuple", "deepcopy", "dump", "dumps", "__getstate__", "__reduce_ex__"),
}
"""Code that has one of these names may read any attribute."""
_ON_GLOBALS = {"globals", "eval", "exec"}
"""And with one of these, any of its own globals."""
_ON_MODULES = {
    *("modules", "import_module", "__import__", "resolve_name", "getmodule", "locate"),
    *("f_globals", "__globals__"),
}
"""And with one of these, anything at all."""


class Reach:
    """The objects and variables that a function can get at, by their keys.

    An object's key is its id, and a variable's is its holder's id and its name.
    """

    def __init__(self, function: Any, limit: float = _MOST_OBJECTS) -> None:
        self._limit = limit
        self._found: set[Hashable] = set()
        self._names: set[str] = set()
        """The names of the globals and attributes in the code that has been reached."""
        self._users_names: set[str] = set()
        """Those in code that is not installed. Only it knows what another module's globals are."""
        self._sought: set[str] = set()
        """The names that have been looked for in every module."""
        self._attributes: list[tuple[str, Any]] = []
        """The attributes that have been met, but not followed yet."""
        self._modules: dict[int, tuple[dict[str, Any], set[str]]] = {}
        """The globals of the modules that have been met, by id, each with the names followed."""
        self._met: list[Any] = []
        self._follow([function], only_named=True)
        self._named, self.named_objects = set(self._found), list(self._met)
        """The objects that `names` holds for, and a `Lookup` for each such variable."""
        self._named_modules = set(self._modules)
        self.is_cut_short = len(self._found) > limit
        self.is_unbounded = self.is_cut_short or bool(self._names & _ON_MODULES)
        """Whether the function may name more than has been found."""
        self._is_complete = False

    def has(self, key: Hashable) -> bool:
        """Whether the function may get at `key` in any way, as by printing what holds it."""
        return self.may_name(key) or self.holds(key) or len(self._found) > self._limit

    def holds(self, key: Hashable) -> bool:
        """Whether a search through all attributes finds `key`."""
        if not self._is_complete:
            self._is_complete = True
            self._follow([], only_named=False)
        return key in self._found or _is_variable_of(key, self._modules)

    def names(self, key: Hashable) -> bool:
        """Whether the function gets at `key` through attributes that its code names."""
        return key in self._named or _is_variable_of(key, self._named_modules)

    def may_name(self, key: Hashable) -> bool:
        """As `names`, but true too if the search could not tell."""
        return self.is_unbounded or self.names(key)

    def _take_attributes(self, *, only_named: bool) -> list[Any]:
        takes_all = not only_named or bool(self._names & _REFLECTION)
        attributes, self._attributes, taken = self._attributes, [], []
        for name, value in attributes:
            if takes_all or name in self._names or name.startswith("__"):
                taken.append(value)
            else:
                self._attributes.append((name, value))
        for members, followed in self._modules.values():
            names = (members.keys() if takes_all else members.keys() & self._names) - followed
            taken += (members[name] for name in names if not name.startswith("__"))
            followed |= names
        return taken or self._take_from_any_module()

    def _take_from_any_module(self) -> list[Any]:
        """Code that finds a module by a string may have found any, so try the names on them all."""
        if not (self._names & _ON_MODULES and (names := self._users_names - self._sought)):
            return []
        self._sought |= names
        lookups: list[Lookup] = []
        for name, members in _loaded_modules().items():
            is_users = not is_installed(str(members.get("__file__") or ""))
            takes_all = is_users and name not in sys.stdlib_module_names and names & _REFLECTION
            keys = list(members) if takes_all else members.keys() & names
            lookups += (Lookup(members, key) for key in keys if not key.startswith("__"))
        return self._read(lookups)

    def _follow(self, nearest: list[Any], *, only_named: bool) -> None:
        """Search breadth first. Attributes go last, as code that is met later may name them."""
        pending = deque(nearest)
        while len(self._found) <= self._limit:
            if not pending:
                pending += self._take_attributes(only_named=only_named)
            if not pending:
                return
            # `isinstance` would ask a proxy's object, which may be gone.
            if id(value := pending.popleft()) not in self._found and not issubclass(
                type(value), _LEAVES
            ):
                self._found.add(id(value))
                self._met.append(value)
                pending += self._references(value)

    def _references(self, value: Any) -> list[Any]:
        cls = type(value)
        if issubclass(cls, ByName):
            self._names.add(value.name)
            return []
        if issubclass(cls, (FunctionType, BuiltinFunctionType)):
            self._names |= {value.__name__} & (
                _REFLECTION | _ON_MODULES
            )  # Its code may be out of sight.
        if issubclass(cls, FunctionType):
            return [*self._variables(value), value.__defaults__, value.__kwdefaults__, vars(value)]
        if issubclass(cls, np.ndarray):
            return [value.base]
        if issubclass(cls, type):
            module = str(value.__module__)  # That of Cython's function type is a descriptor.
            self._attributes += () if is_of_opaque_package(module) else vars(value).items()
            return list(value.__bases__)
        if issubclass(cls, ModuleType):
            if not is_of_opaque_package(value.__name__):
                self._modules[id(vars(value))] = vars(value), set()
            return []
        if value is sys.modules:
            self._names |= _ON_MODULES
            return []
        if issubclass(cls, FrameType):  # Its globals and callers are no part of a generator.
            return []
        if (attributes := attributes_of(value)) is None:
            return gc.get_referents(value)
        self._attributes += attributes.items()
        return [cls]

    def _variables(self, function: FunctionType) -> list[Any]:
        """What its free names hold, and the modules that it imports."""
        imported: list[Any] = []
        lookups = [Lookup(cell, "cell_contents") for cell in function.__closure__ or ()]
        module = function.__globals__.get("__name__", "")
        if not (is_of_opaque_package(module) or module.startswith("anfora.")):
            self._names |= (names := set(_names_in(function.__code__)))
            if not is_installed(function.__code__.co_filename):
                self._users_names |= names
            imported += _imported_by(function)
            if names & _ON_GLOBALS:
                names |= {name for name in function.__globals__ if not name.startswith("__")}
            lookups += [Lookup(function.__globals__, name) for name in names]
        return [*self._read(lookups), *imported]

    def _read(self, lookups: list[Lookup]) -> list[Any]:
        self._found.update((id(lookup.holder), lookup.key) for lookup in lookups)
        self._met += lookups
        return [lookup.get() for lookup in lookups]


def _loaded_modules() -> dict[str, dict[str, Any]]:
    """The globals of those that may hold the user's objects. No lazy module is woken."""
    return {
        name: object.__getattribute__(module, "__dict__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
        and not (is_of_opaque_package(name) or name.partition(".")[0] == "anfora")
    }


def _imported_by(function: FunctionType) -> Iterator[Any]:
    """The loaded modules that a function's `import` statements give, or take names from."""
    package = str(function.__globals__.get("__package__") or "").split(".")
    for level, name in _imports_in(function.__code__):
        parts = [*package[: len(package) + 1 - level], name] if level else [name]
        yield sys.modules.get(whole := ".".join(filter(None, parts)))
        yield None if level else sys.modules.get(whole.partition(".")[0])


@functools.lru_cache(maxsize=4096)
def _imports_in(code: CodeType) -> list[tuple[int, str]]:
    """For each `import`, the number of leading dots and the module's name."""
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    found = [each for constant in inner for each in _imports_in(constant)]
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
        pairs = zip(steps, steps[2:], strict=False)  # The level is pushed first, then the names.
        found += ((x.argval, y.argval) for x, y in pairs if y.opname == "IMPORT_NAME")
    return found


def _is_variable_of(key: Hashable, modules: Container[int]) -> bool:
    return isinstance(key, tuple) and key[0] in modules


def memory_key(array: Any) -> Hashable:
    """The key in a `Reach` that an array shares with all its views."""
    base = array.obj if type(array) is memoryview else getattr(array, "base", None)
    return id(array) if base is None else memory_key(base)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, CodeType) else ()
