"""`to_jax`: a compiled function as a step of a JAX program. `jax_steps.py` has its derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax

from anfora.api.families import Family
from anfora.api.jax_steps import Call, has_array, hole_for_operand
from anfora.api.trees import leaves_of, map_leaves
from anfora.driver.compiler import FOR_JAX
from anfora.library.transforms import framework_derivatives
from anfora.support.pickling import Wrapper


class JaxFunction(Wrapper):
    """What `to_jax` gives: a callable that binds a JAX primitive for each call."""

    def __init__(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._family = functools.cache(
            lambda names: Family(framework_derivatives.by_position, fun, FOR_JAX, names=names)
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = *args, *kwargs.values()
        arrays = [x for x in leaves_of(given) if isinstance(x, jax.Array)]
        trees = map_leaves(lambda x: hole_for_operand(x) if isinstance(x, jax.Array) else x, given)
        call = Call(self._family(tuple(kwargs)), trees)
        results = iter(call(*arrays))
        return map_leaves(lambda x: next(results) if has_array(x) else x, call.tree)

    def __repr__(self) -> str:
        return f"<{getattr(self, '__qualname__', 'function')}, for JAX>"
