"""The table of callables that the front end implements itself, on abstract values."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

INTRINSICS: dict[Any, Callable[..., Any]] = {}
"""For each callable, the function that implements it on abstract values."""
BY_CODE: dict[CodeType, Callable[..., Any]] = {}
"""Likewise for all the closures of one code. It takes the real closure first, and choices too."""
TAKING_CHOICES: set[Callable[..., Any]] = set()
"""The implementations that accept a choice as an argument."""


def intrinsic(*targets: Any, takes_choices: bool = False) -> Callable[[Function], Function]:
    """A decorator: its function implements calls of the targets, and of itself.

    Unless it `takes_choices`, it is run once for each option of an argument that is a choice.
    """

    def register(function: Function) -> Function:
        INTRINSICS.update(dict.fromkeys((function, *targets), function))
        if takes_choices:
            TAKING_CHOICES.add(function)
        return function

    return register
