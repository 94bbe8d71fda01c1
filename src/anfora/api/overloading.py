"""`overload`, which gives a function of another package a stand-in within compiled code."""

from __future__ import annotations

from collections.abc import Callable
from types import BuiltinFunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from anfora.frontend.state.overloads import register

StandIn = TypeVar("StandIn", bound=Callable[..., Any])


def overload(function: Callable[..., Any]) -> Callable[[StandIn], StandIn]:
    """A decorator: compiled code calls the decorated function wherever it would call `function`.

    The stand-in may be a `custom_jvp` or a `custom_vjp`. For `Class.method`, it takes the instance
    or the class first. While it runs, `function` means the original. Plain Python is unaffected,
    and a later registration replaces an earlier one.
    """
    original = _unbound(function)

    def decorate(stand_in: StandIn) -> StandIn:
        if not callable(stand_in):
            raise TypeError(f"a stand-in must be a function, not {type(stand_in).__name__}")
        if stand_in is original:
            raise TypeError("a function cannot be its own stand-in")
        register(original, stand_in)
        return stand_in

    return decorate


def _unbound(function: Any) -> Any:
    """The one object that every call of `function` comes down to."""
    if not callable(function):
        raise TypeError(f"overload takes a function, not {type(function).__name__}")
    if isinstance(function, type):
        raise TypeError(f"{function.__name__} is a class: overload one of its methods instead")
    if isinstance(function, MethodType) and isinstance(function.__self__, type):
        return function.__func__
    if isinstance(function, (MethodType, BuiltinFunctionType)):
        if not isinstance(function.__self__, (ModuleType, type(None))) and _is_bound(function):
            raise TypeError(f"{function.__name__} is bound to an object: overload Class.method")
        if function.__module__ == "builtins":
            raise TypeError(f"{function.__name__} is part of Python, and cannot be overloaded")
    return function


def _is_bound(function: Any) -> bool:
    """Some extension modules keep a record of their own in a plain function's `__self__`."""
    return isinstance(function, MethodType) or hasattr(function.__self__, function.__name__)
