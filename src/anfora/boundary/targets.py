"""What a transform of a function is, for the front end to read and the public API to build."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Gradient:
    """`grad(function, argnums, has_aux)`, or `value_and_grad` if `with_value`."""

    function: Any
    argnums: int | tuple[int, ...]
    has_aux: bool
    with_value: bool


@dataclass(frozen=True, eq=False)
class Derived:
    """`transform(function, **options)`, where the transform is written in the library."""

    transform: Callable[..., Any]
    function: Any
    options: dict[str, Any]


class Transformed:
    """Base class of compiled functions. Compiled code that calls one calls its `_target`."""

    _target: Any


def title_of(target: Any) -> str:
    """A name for a function or a transform of one, such as "grad(loss)"."""
    if isinstance(target, Transformed):
        return title_of(target._target)
    if isinstance(target, Derived):
        return f"{target.transform.__name__}({title_of(target.function)})"
    if isinstance(target, Gradient):
        return f"{'value_and_grad' if target.with_value else 'grad'}({title_of(target.function)})"
    return str(getattr(target, "__name__", type(target).__name__))
