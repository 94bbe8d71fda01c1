"""The library's functions of SciPy and mpi4py, held by name so that neither need be imported."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any

from anfora.library.core.registry import IMPLEMENTATIONS, Function

BY_NAME: dict[str, dict[str, Callable[..., Any]]] = {}
"""For each module, the library functions that stand for its members.

A key such as "scipy.stats:norm" names an object in a module, whose members are its methods.
"""
_REAL_CLASSES: dict[type | None, tuple[str, ...] | type] = {}


def implements_in(module: str, name: str | None = None) -> Callable[[Function], Function]:
    """Registers the decorated function for a member of `module`, which is a key of `BY_NAME`.

    The member has the function's own name, unless `name` is given.
    """

    def register(function: Function) -> Function:
        BY_NAME.setdefault(module, {})[name or function.__name__] = function
        return function

    return register


def stands_for(real: str | type, *formerly: str) -> Callable[[Function], Function]:
    """Marks a class whose instances take the place of a real one's, within compiled code only.

    `real` is that class, or its path as in `BY_NAME`. Older releases have it `formerly` elsewhere.
    """

    def register(cls: Any) -> Any:
        _REAL_CLASSES[cls] = (real, *formerly) if isinstance(real, str) else real
        return cls

    return register


def real_class(cls: type | None) -> Any:
    """The class that a library class stands for, or None for any other."""
    real = _REAL_CLASSES.get(cls)
    return next(filter(None, map(_owner, real)), None) if isinstance(real, tuple) else real


def is_installed(path: str) -> bool:
    """Whether there is an object at a path such as "scipy.stats:norm". A private one may go."""
    try:
        pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return False
    return True


def lost_class(cls: type) -> str | None:
    """The path of the class that a library class stands for, if there is none at that path."""
    real = _REAL_CLASSES.get(cls)
    if not isinstance(real, tuple) or real_class(cls) or any(map(is_installed, real)):
        return None
    return real[0]


def _owner(path: str) -> Any:
    """The module or object that a key of `BY_NAME` names, or None if it has not been imported."""
    module, _, name = path.partition(":")
    return getattr(sys.modules.get(module), name, None) if name else sys.modules.get(module)


def is_member(value: Any, path: str) -> bool:
    """Whether `value` is a member of the module or object that `path` names, as in `BY_NAME`."""
    if (owner := _owner(path)) is None:
        return False
    if isinstance(value, MethodType):
        return value.__self__ is owner and (path not in BY_NAME or _name(value) in BY_NAME[path])
    member = vars(owner).get(_name(value))
    return (member.__func__ if isinstance(member, staticmethod) else member) is value


def is_stood_in_for(value: Any) -> bool:
    """Whether the library implements this member, or the methods of this object."""
    return any(value is _owner(path) or is_member(value, path) for path in BY_NAME)


def call_method_of(value: Any) -> Any:
    """The bound `__call__` of an object, if the library implements that. Otherwise None."""
    paths = (path for path, table in BY_NAME.items() if "__call__" in table)
    return value.__call__ if any(value is _owner(path) for path in paths) else None


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", ""))


def implementation_of(callee: Any) -> Callable[..., Any] | None:
    """The library function for `callee`, registered by object or by name, or None."""
    name = _name(callee)
    named = (table[name] for m, table in BY_NAME.items() if name in table and is_member(callee, m))
    return IMPLEMENTATIONS.get(callee) or next(named, None)
