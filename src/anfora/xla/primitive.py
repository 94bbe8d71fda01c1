"""One JAX primitive for any compiled function, which JAX can differentiate, batch and lower.

JAX never sees the function's own operations before they are lowered, so they keep their 64-bit
types whatever its settings, and their derivatives are Anfora's.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.interpreters.partial_eval import JaxprTracer

from anfora.xla.failures import FailureRecord, Failures
from anfora.xla.host import from_bytes, to_bytes

Arrays = Sequence[Any]
Pull = Callable[[Arrays, Arrays], Arrays]
"""A transpose: (the operands that are not linear, the results' cotangents) -> cotangents."""


class Computation(ABC):
    """A function from a list of arrays to a list of arrays. A call of it binds the primitive."""

    results: Arrays
    """The shapes and dtypes of the results."""
    residual_count: int = 0
    """How many of the last results are only for another step to read. They have no derivative."""
    pull: Pull | None = None
    """The transpose, if the function is linear in all operands after the first `point_size`."""
    point_size: int = 0
    """How many leading operands the function is not linear in."""

    @property
    @abstractmethod
    def failures(self) -> Failures: ...

    @abstractmethod
    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        """Trace the function. Gives its results, and its failure."""

    @abstractmethod
    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        """The tangents of the floating-point results. Among those given, None is a zero."""

    def split(self, arrays: Arrays, tangents: Arrays) -> tuple[Computation, Computation] | None:
        """Two steps that do the work of this one and of `push`, if a tape can be kept.

        The first gives the results, and then more. The second takes the operands, those further
        results and the tangents that are not None. Its `pull` reads the tape.
        """
        return None

    def __call__(self, *arrays: Any) -> Arrays:
        return _PRIMITIVE.bind(*arrays, step=self)  # type: ignore[no-any-return]


def is_inexact(value: Any) -> bool:
    """Whether an array is of floating-point or complex numbers."""
    return bool(jnp.issubdtype(value.dtype, jnp.inexact))


class _Batched(Computation):
    """A step under `jax.vmap`. The batch is each array's first axis, unless `axes` has None."""

    def __init__(
        self, inner: Computation, axes: Sequence[int | None], size: int, arrays: Arrays = ()
    ) -> None:
        """`arrays` are the operands, which are needed only if `inner` has residuals."""
        self._inner, self._axes, self._size = inner, list(axes), size
        self.point_size, self.residual_count = inner.point_size, inner.residual_count
        self._map = partial(jax.vmap, axis_size=size)
        self.pull = inner.pull and self._pull
        self.result_axes: list[int | None] = [0] * (len(inner.results) - inner.residual_count)
        self.result_axes += self._residual_axes(arrays) if inner.residual_count else ()
        self.results = [
            x if axis is None else jax.ShapeDtypeStruct((size, *x.shape), x.dtype)
            for x, axis in zip(inner.results, self.result_axes, strict=True)
        ]

    @property
    def failures(self) -> Failures:
        return self._inner.failures

    def _residual_axes(self, arrays: Arrays) -> list[int | None]:
        """None for each residual that the whole batch shares, so that it is kept only once."""
        is_batched = [False] * self.residual_count
        observe = jax.custom_batching.custom_vmap(lambda *residuals: ())

        def note(size: int, flags: list[bool], *residuals: Any) -> Any:
            is_batched[:] = flags
            return (), ()

        observe.def_vmap(note)

        def run(*item: Any) -> Any:
            return observe(*self._inner.run(*item)[0][-self.residual_count :])

        with jax.enable_x64(True):
            jax.eval_shape(self._map(run, tuple(self._axes)), *arrays)
        return [0 if flag else None for flag in is_batched]

    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        run = self._map(self._inner.run, tuple(self._axes), (self.result_axes, 0))
        results, failures = run(*arrays)
        # The batch fails as its first failing member does. If none fails, a zero is taken.
        first = jnp.argmax(jnp.append(failures.code != 0, True))
        return results, jax.tree.map(lambda x: jnp.append(x, x.dtype.type(0))[first], failures)

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        return self._map(self._inner.push, (self._axes,) * 2)(list(arrays), list(tangents))  # type: ignore[no-any-return]

    def split(self, arrays: Arrays, tangents: Arrays) -> tuple[Computation, Computation] | None:
        pairs = zip(arrays, self._axes, strict=True)
        items = [
            x if axis is None else jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x, axis in pairs
        ]
        if (steps := self._inner.split(items, tangents)) is None:
            return None
        taping = _Batched(steps[0], self._axes, self._size, arrays)
        linear = (axis for axis, t in zip(self._axes, tangents, strict=True) if t is not None)
        axes = *self._axes, *taping.result_axes[len(self.results) :], *linear
        return taping, _Batched(steps[1], axes, self._size)

    def _pull(self, point: Arrays, cotangents: Arrays) -> Arrays:
        axes, linear_axes = self._axes[: self.point_size], self._axes[self.point_size :]
        each = self._map(self._inner.pull, (axes, 0))(list(point), cotangents)
        return [d.sum(0) if axis is None else d for d, axis in zip(each, linear_axes, strict=True)]


def _run_now(*arrays: Any, step: Computation) -> Arrays:
    with jax.enable_x64(True):
        results, failure = step.run(*arrays)
        step.failures.raise_any(failure)
    return results


def _raise_on_host(failures: Failures, failure: FailureRecord) -> Any:
    def report(code: Any, data: Any) -> None:
        words = from_bytes(np.array(data), [len(failure.words)], np.dtype(np.int64))
        failures.raise_any(FailureRecord(code, tuple(words)))

    answer = jax.ShapeDtypeStruct((), bool)
    return jax.pure_callback(report, answer, failure.code, to_bytes(jnp.stack(failure.words)))


def _lower(context: Any, *operands: Any, step: Computation) -> Any:
    """The primitive's lowering. A failure is raised by a callback, and leaves NaNs or zeros."""

    def run(*arrays: Any) -> Arrays:
        results, failure = step.run(*arrays)
        if not step.failures.are_possible:
            return results
        has_failed = failure.code != 0
        if not context.module_context.lowering_parameters.for_export:  # That has no Python to call.
            has_failed = lax.cond(
                has_failed, partial(_raise_on_host, step.failures, failure), lambda: np.False_
            )
        count = len(results) - step.residual_count
        blanks = (x.dtype.type(np.nan if is_inexact(x) else 0) for x in results[:count])
        return [*map(partial(jnp.where, has_failed), blanks, results), *results[count:]]

    with jax.enable_x64(True):
        return mlir.lower_fun(run, multiple_results=True)(context, *operands)


def _jvp(arrays: Arrays, tangents: Arrays, *, step: Computation) -> tuple[Arrays, Arrays]:
    pairs = zip(arrays, tangents, strict=True)
    given = [None if type(t) is ad.Zero or not is_inexact(jax.typeof(x)) else t for x, t in pairs]
    varied, count = [t for t in given if t is not None], len(step.results) - step.residual_count
    # JAX traces the tangents apart from the values when it is going to transpose them.
    is_reverse = step.pull is None and any(isinstance(t, JaxprTracer) for t in varied)
    if is_reverse and (steps := step.split(arrays, given)):
        outputs = steps[0](*arrays)
        results, pushed = outputs[:count], steps[1](*arrays, *outputs[count:], *varied)
    else:
        results, pushed = step(*arrays), step.push(arrays, given) if varied else ()
    inexact = (n for n, x in enumerate(step.results[:count]) if is_inexact(x))
    found = dict(zip(inexact, pushed, strict=False))
    zeros = (ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results)
    return results, [found.get(n, zero) for n, zero in enumerate(zeros)]


def _transpose(cotangents: Arrays, *operands: Any, step: Computation) -> Arrays:
    point, linear = operands[: step.point_size], operands[step.point_size :]
    if step.pull is None or any(map(ad.is_undefined_primal, point)):
        raise TypeError("a function from anfora.to_jax is not known to be linear")
    pulled = step.pull(point, [ad.instantiate_zeros(d) for d in cotangents])
    pairs = zip(linear, pulled, strict=True)
    return [*[None] * len(point), *(d if ad.is_undefined_primal(x) else None for x, d in pairs)]


def _batch(
    arrays: Arrays, axes: Sequence[int | None], *, step: Computation
) -> tuple[Arrays, list[int | None]]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    moved = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    batched = _Batched(step, [axis and 0 for axis in axes], size, moved)
    return batched(*moved), batched.result_axes


_PRIMITIVE = Primitive("anfora")
_PRIMITIVE.multiple_results = True
_PRIMITIVE.def_impl(_run_now)
_PRIMITIVE.def_abstract_eval(
    lambda *_, step: [jax.core.ShapedArray(x.shape, x.dtype) for x in step.results]
)
mlir.register_lowering(_PRIMITIVE, _lower)
ad.primitive_jvps[_PRIMITIVE] = _jvp
ad.primitive_transposes[_PRIMITIVE] = _transpose
batching.primitive_batchers[_PRIMITIVE] = _batch
