"""Derivatives of any order, in the forms that PyTorch's autograd and JAX ask for.

`forward`, `taping` and `backward` serve `api/to_torch.py`, and the rest `api/to_jax.py`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import derivative_intrinsics as core
from anfora.library.transforms.derivatives import in_chosen, jvp, linearize, pull_back


def forward(fun: Any) -> Any:
    """`fun` as a function of `(fixed, varied)`.

    `fixed` is `(args, kwargs)`, and `varied` is a dict of the arguments that vary, by position or
    name. The results are copies, since autograd would not see a write to memory that something else
    holds.
    """

    def call(fixed: Any, varied: Any) -> Any:
        args, kwargs = fixed
        given = [varied.get(n, arg) for n, arg in enumerate(args)]
        named = {name: varied.get(name, arg) for name, arg in kwargs.items()}
        return core.copied(fun(*given, **named))

    return call


def taping(fun: Any) -> Any:
    """A result of `forward`, made to keep its reverse pass, for a `TapedPullback` to run."""
    return lambda fixed, varied: linearize(lambda at: fun(fixed, at), (varied,), False, True)


def _real_parts(tree: Any) -> Any:
    return core.map_numbers(lambda x: (x.real, x.imag) if np.iscomplexobj(x) else x, tree)


def backward(fun: Any) -> Any:
    """The pullback of a result of `forward` or `backward`, again a function of `(fixed, varied)`.

    Its `varied` is that of `fun`, paired with a cotangent. To PyTorch a complex number is a pair of
    real ones, so its gradient is the conjugate of `grad`'s.
    """

    def call(fixed: Any, varied: Any) -> Any:
        point, seed = varied
        pulled = pull_back(
            lambda at: _real_parts(fun(fixed, at)), (point,), _real_parts(seed), False
        )
        return core.conjugated(pulled[0])

    return call


def by_position(fun: Any, names: tuple[str, ...]) -> Any:
    """`fun`, taking the values of these keywords as its last arguments."""

    def call(*args: Any) -> Any:
        count = len(args) - len(names)
        return fun(*args[:count], **{name: args[count + n] for n, name in enumerate(names)})

    return call


def tangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """The JVP of `fun`. It takes one more argument: the tangents of those at `chosen`."""
    return lambda *args: jvp(*in_chosen(fun, args[:-1], chosen, {}), args[-1])[1]


def cotangent(fun: Any, chosen: tuple[int, ...]) -> Any:
    """The VJP of `fun`. It also takes the result's cotangent, and gives those at `chosen`."""
    return lambda *args: pull_back(*in_chosen(fun, args[:-1], chosen, {}), args[-1], False)
