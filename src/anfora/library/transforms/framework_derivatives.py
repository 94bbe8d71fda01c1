"""Derivatives of any order, in the forms that PyTorch's autograd and JAX ask for.

Each transform gives a function of positional arguments, which the others can take in turn.
"""

from __future__ import annotations

from typing import Any

from anfora.library.core import derivative_intrinsics as core
from anfora.library.transforms.derivatives import in_chosen, jvp, pull_back, tape_pullback


def by_position(fun: Any, names: tuple[str, ...]) -> Any:
    """`fun`, taking the values of these keywords as its last arguments."""

    def call(*args: Any) -> Any:
        count = len(args) - len(names)
        return fun(*args[:count], **{name: args[count + n] for n, name in enumerate(names)})

    return call


def copying(fun: Any, names: tuple[str, ...]) -> Any:
    """As `by_position`, but it gives copies: autograd would not see a write to shared memory."""
    return lambda *args: core.copied(by_position(fun, names)(*args))


def taping(fun: Any, chosen: tuple[int, ...]) -> Any:
    """`fun`, made to keep its reverse pass in the arguments at `chosen`, by `tape_pullback`."""
    return lambda *args: tape_pullback(*in_chosen(fun, args, chosen, {}), False)


def tangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """The JVP of `fun`. It takes one more argument: the tangents of those at `chosen`."""
    return lambda *args: jvp(*in_chosen(fun, args[:-1], chosen, {}), args[-1])[1]


def cotangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """The VJP of `fun`. It also takes the result's cotangent, and gives those at `chosen`."""
    return lambda *args: pull_back(*in_chosen(fun, args[:-1], chosen, {}), args[-1], False)
