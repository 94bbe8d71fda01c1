"""Derivatives of any order, in the form that another framework's autograd asks for them."""

from __future__ import annotations

from typing import Any

from anfora.library.derivatives import in_chosen, jvp, pull_back


def forward(fun: Any) -> Any:
    """`fun`, taking apart the arguments that vary. They are in a dict, by position or name."""

    def call(fixed: Any, varied: Any) -> Any:
        args, kwargs = fixed
        given = [varied.get(n, arg) for n, arg in enumerate(args)]
        return fun(*given, **{name: varied.get(name, arg) for name, arg in kwargs.items()})

    return call


def backward(fun: Any) -> Any:
    """Of a function from `forward` or from this one. What varies is its point and a cotangent."""

    def call(fixed: Any, varied: Any) -> Any:
        point, seed = varied
        return pull_back(lambda at: fun(fixed, at), (point,), seed, False)[0]

    return call


def by_position(fun: Any, names: tuple[str, ...]) -> Any:
    """`fun`, taking the values of these keywords as its last arguments."""

    def call(*args: Any) -> Any:
        count = len(args) - len(names)
        return fun(*args[:count], **{name: args[count + n] for n, name in enumerate(names)})

    return call


def tangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """It takes one more argument: the tangents of the chosen ones."""
    return lambda *args: jvp(*in_chosen(fun, args[:-1], chosen, {}), args[-1])[1]


def cotangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """It takes one more argument, the result's cotangent, and gives those of the chosen ones."""
    return lambda *args: pull_back(*in_chosen(fun, args[:-1], chosen, {}), args[-1], False)
