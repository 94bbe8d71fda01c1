"""The `out` argument of functions that are not ufuncs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, refuse, require
from anfora.library.core.registry import Array


def with_out(position: int | None = None) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Gives a function the argument `out`: by keyword, and also at `position` if there is one."""

    def decorate(function: Callable[..., Array]) -> Callable[..., Array]:
        def storing(*args: Any, out: Array = None, **kwargs: Any) -> Array:
            if position is not None and len(args) > position:
                require(out is None, TypeError, "got multiple values for argument 'out'")
                out, args = args[position], args[:position] + args[position + 1 :]
            result = function(*args, **kwargs)
            return result if out is None else stored(result, out)

        storing.__signature__ = _signature_with_out(function, position)  # type: ignore[attr-defined]
        return storing

    return decorate


def _signature_with_out(function: Callable[..., Array], position: int | None) -> inspect.Signature:
    parameters = list(inspect.signature(function).parameters.values())
    kinds = inspect.Parameter
    kind = kinds.KEYWORD_ONLY if position is None else kinds.POSITIONAL_OR_KEYWORD
    parameters.insert(position or len(parameters), inspect.Parameter("out", kind, default=None))
    return inspect.Signature(parameters)


def stored(result: Array, out: Array) -> Array:
    """Writes the result to an `out` argument, after checking it, and gives that array."""
    out, result = out[0] if isinstance(out, tuple) and len(out) == 1 else out, as_array(result)
    require(isinstance(out, np.ndarray), TypeError, "output must be an array")
    require(out.shape == result.shape, ValueError, "output array does not have the result's shape")
    if out.dtype != result.dtype:  # NumPy's functions differ in how they would convert.
        refuse(
            f"`out` has the dtype {out.dtype}, but the result has {result.dtype}",
            "Assign the result: out[...] = ...",
        )
    out[...] = result
    return out
