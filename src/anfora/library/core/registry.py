"""Which library function stands for which real one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = Any
"""An array, or whatever NumPy would convert to one."""
Function = TypeVar("Function", bound=Callable[..., Any])

IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
"""The library function for each real one."""
ARRAY_METHODS: dict[str, Callable[..., Any]] = {}
"""By name. Each takes the array first, as do the `ARRAY_ATTRIBUTES`."""
ARRAY_ATTRIBUTES: dict[str, Callable[..., Any]] = {}
UFUNC_METHODS: dict[str, Callable[..., Any]] = {}
"""By name, such as "reduce". Each takes the ufunc first."""
SUBSCRIPTS: dict[type, Callable[..., Any]] = {}
"""By the class of an object such as `np.mgrid`: a function of that object and the key."""
OUTLINED: set[Any] = set()
STAGED: set[Any] = set()
FOLDED: set[Any] = {np.dtype, np.finfo, np.iinfo, np.issubdtype, np.can_cast}


def _into(table: dict[Any, Any], *keys: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


def implements(*targets: Any, method: bool = False) -> Callable[[Function], Function]:
    """Registers the decorated function as what compiled code runs for a call of any target.

    With `method`, it is also the ndarray method that has the first target's name.
    """

    def register(function: Function) -> Function:
        if method:
            ARRAY_METHODS[targets[0].__name__] = function
        return _into(IMPLEMENTATIONS, *targets)(function)

    return register


def array_method(name: str) -> Callable[[Function], Function]:
    return _into(ARRAY_METHODS, name)


def array_attribute(name: str) -> Callable[[Function], Function]:
    return _into(ARRAY_ATTRIBUTES, name)


def ufunc_method(name: str) -> Callable[[Function], Function]:
    return _into(UFUNC_METHODS, name)


def subscript(*objects: Any) -> Callable[[Function], Function]:
    """Registers the decorated function for subscripts of these objects, such as `np.mgrid`."""
    return _into(SUBSCRIPTS, *map(type, objects))


def staged(function: Callable[..., Any]) -> Any:
    """Marks a function that builds IR: CPython runs it while compiling, on nodes."""
    STAGED.add(function)
    return function


def outlined(function: Function) -> Function:
    """Marks a function that is compiled once for each signature, rather than at each call.

    Its numbers are never constants. An error in it is reported at its first caller's line, and
    no handler catches it.
    """
    OUTLINED.add(function)
    return function


def folded(function: Function) -> Function:
    """Marks a function of constants: CPython runs it while compiling."""
    FOLDED.add(function)
    return function
