"""What the library's versions of random draws are built on. See `frontend/host/draws.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from anfora.library.core.registry import Function

Source: TypeAlias = Any
"""A `Generator`, a `RandomState` or a `random.Random`, as a host value."""

SOURCE_METHODS: dict[tuple[str, str], Callable[..., Any]] = {}
"""By the family of the source, and the name. Each takes the source first."""


def method_of(*families: str, names: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Registers the decorated function as a method of sources, under `names` or else its own."""

    def register(function: Function) -> Function:
        for name in names or (function.__name__,):
            SOURCE_METHODS.update({(family, name): function for family in families})
        return function

    return register


def draw(source: Source, sampler: str, shape: tuple[int, ...] | None, *parameters: Any) -> Any:
    """A new array, or a Python number if there is no shape, by a sampler of `ops/draws.py`."""


def draw_on_host(source: Source, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """A call of the source's real method."""
