"""`to_jax`: a compiled function, and its derivatives, as steps of a JAX program.

JAX knows only flat lists of arrays, so the arguments are kept as trees with a hole for each array.
A hole is its shape and dtype, which is all that the compiler needs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct as Hole

from anfora.api.trees import is_numeric, leaves_of, map_leaves
from anfora.boundary.targets import Derived
from anfora.driver.compiler import DERIVATIVE_FOR_JAX, FOR_JAX
from anfora.driver.dispatch import Compiled
from anfora.library.transforms import framework_derivatives
from anfora.support.pickling import Wrapper
from anfora.xla.failures import FailureRecord
from anfora.xla.primitive import Arrays, Computation, is_inexact


class _Family:
    """A function of positional arguments, and those of its derivatives that were asked for."""

    def __init__(self, transform: Any, fun: Any, backend: str, **options: Any) -> None:
        self.compiled = Compiled(Derived(transform, fun, options), fun, (), backend)
        self.derivative = functools.cache(self._derivative)

    def _derivative(self, transform: Any, chosen: tuple[int, ...]) -> _Family:
        return _Family(transform, self.compiled, DERIVATIVE_FOR_JAX, chosen=chosen)


class JaxFunction(Wrapper):
    """What `to_jax` gives: a callable that binds a JAX primitive for each call."""

    def __init__(self, fun: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._family = functools.cache(
            lambda names: _Family(framework_derivatives.by_position, fun, FOR_JAX, names=names)
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = *args, *kwargs.values()
        arrays = [x for x in leaves_of(given) if isinstance(x, jax.Array)]
        trees = map_leaves(lambda x: _operand(x) if isinstance(x, jax.Array) else x, given)
        call = _Call(self._family(tuple(kwargs)), trees)
        results = iter(call(*arrays))
        return map_leaves(lambda x: next(results) if _is_numeric(x) else x, call.tree)

    def __repr__(self) -> str:
        return f"<{getattr(self, '__qualname__', 'function')}, for JAX>"


def _is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, Hole) or is_numeric(leaf)


def _hole(leaf: Any, x64: bool = True) -> Hole:
    """The shape and dtype that JAX gives a leaf, with or without its 64-bit types."""
    like = leaf if hasattr(leaf, "dtype") else np.asarray(leaf)
    if like.dtype.hasobject:
        raise OverflowError(f"the result {leaf} is too large for any of JAX's integers")
    with jax.enable_x64(x64):
        return Hole(like.shape, jax.dtypes.canonicalize_dtype(like.dtype))


def _operand(array: Any) -> Hole:
    """The hole for an argument. A weakly typed integer scalar is taken as a Python int."""
    is_python_int = array.weak_type and not array.shape and array.dtype.kind == "i"
    return Hole((), np.int64, weak_type=True) if is_python_int else _hole(array)


def _too_wide(words: Sequence[Any]) -> BaseException:
    return OverflowError(
        f"the result {int(words[0])} does not fit in JAX's 32-bit integers. "
        "Turn on jax_enable_x64, or return a float"
    )


def _too_wide_unsigned(words: Sequence[Any]) -> BaseException:
    return _too_wide([int(words[0]) % 2**64])


def _varies(leaf: Any) -> bool:
    """Whether a leaf is floating point or complex, and so has a derivative."""
    return _is_numeric(leaf) and is_inexact(_hole(leaf))


class _Call(Computation):
    """One call of a compiled function, as a step for JAX.

    Its operands fill the holes in `arguments`. Its results are the leaves of the function's result
    that `kept` marks, by default all the numbers and arrays.
    """

    def __init__(
        self,
        family: _Family,
        arguments: tuple[Any, ...],
        kept: Sequence[bool] | None = None,
        x64: bool | None = None,
    ) -> None:
        self._family, self._arguments = family, arguments
        self._x64 = bool(jax.config.jax_enable_x64) if x64 is None else x64
        self._holes = [x for x in leaves_of(arguments) if isinstance(x, Hole)]
        self._lowered, leaves = family.compiled(*arguments)
        # JAX may run this later, when the caller's arrays have changed.
        self._leaves = [np.array(x) if isinstance(x, np.ndarray) else x for x in leaves]
        self.failures, types = self._lowered.failures, self._lowered.staged.results
        if self._lowered.results is None:
            self.failures.raise_certain()
        self.tree = self._lowered.results.on_device(types.results)
        self._kept = [*map(_is_numeric, leaves_of(self.tree))] if kept is None else kept
        self.results = [_hole(x, self._x64) for x in self._results_in(self.tree)]

    def _results_in(self, tree: Any) -> list[Any]:
        return [x for x, is_kept in zip(leaves_of(tree), self._kept, strict=True) if is_kept]

    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        operands = zip(self._holes, arrays, strict=True)
        filling = {id(hole): jnp.asarray(x).astype(hole.dtype) for hole, x in operands}
        outcome = self._lowered.run(*(filling.get(id(x), x) for x in self._leaves))
        found = self._results_in(self._lowered.results.on_device(outcome.results))
        results, failure = [], outcome.failure
        # Compiled code computes in 64 bits. An integer that JAX's dtype cannot hold must raise.
        for wide, like in zip(map(jnp.asarray, found), self.results, strict=True):
            results.append(narrow := wide.astype(like.dtype))
            if wide.dtype.kind in "iu" and wide.dtype != like.dtype and wide.size:
                fits = (narrow == wide).ravel()
                worst = wide.ravel()[jnp.argmin(fits)].astype(np.int64)
                explain = _too_wide if wide.dtype.kind == "i" else _too_wide_unsigned
                failure = self.failures.after(failure, fits.all(), worst, explain)
        return results, failure

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        # The tangents come from a compiled `jvp`. JAX transposes that step by calling its `pull`.
        varied = {id(hole) for hole, t in zip(self._holes, tangents, strict=True) if t is not None}
        trees = enumerate(map(leaves_of, self._arguments))
        chosen = tuple(n for n, leaves in trees if not varied.isdisjoint(map(id, leaves)))
        point = tuple(self._arguments[n] for n in chosen)

        def derivative(transform: Any, seeds: Any, kept: Sequence[bool]) -> _Call:
            family = self._family.derivative(transform, chosen)
            return _Call(family, (*self._arguments, seeds), kept, self._x64)

        def pull(arrays: Arrays, cotangents: Arrays) -> Arrays:
            is_given = iter(self._kept)
            seeds = map_leaves(lambda x: self._seed(x, next(is_given)), self.tree)
            kept = [id(x) in varied for x in leaves_of(point)]
            return derivative(framework_derivatives.cotangent, seeds, kept)(*arrays, *cotangents)

        seeds = map_leaves(lambda x: self._seed(x, id(x) in varied), point)
        pairs = zip(self._kept, leaves_of(self.tree), strict=True)
        forward = derivative(
            framework_derivatives.tangent, seeds, [k and _varies(x) for k, x in pairs]
        )
        forward.pull, forward.point_size = pull, len(arrays)
        return forward(*arrays, *(t for t in tangents if t is not None))

    def _seed(self, leaf: Any, is_given: bool) -> Any:
        """A leaf's tangent or cotangent: a hole if given, zeros if not, None if it has none."""
        if not _varies(leaf):
            return None
        like = _hole(leaf, self._x64)
        return like if is_given else np.zeros(like.shape, like.dtype)[()]
