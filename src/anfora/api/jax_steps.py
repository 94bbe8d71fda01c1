"""What the primitive of `to_jax` computes: a call of a compiled function, or a derivative of one.

JAX knows only flat lists of arrays, so the arguments are kept as trees with a hole for each array.
A hole is its shape and dtype, which is all that the compiler needs.

In reverse mode a call is split. `_Taping` gives the results and the residuals, `_Tangents` is the
linear step that JAX transposes, and `_Cotangents` is its transpose, which reads the residuals.
Those only save work: a derivative of any of these steps ignores them, and runs the function again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct as Hole
from jax import lax

from anfora.api.families import Family
from anfora.api.pullback_vectors import leaves_at
from anfora.api.trees import is_numeric, leaves_of, map_leaves
from anfora.driver.compiler import DERIVATIVE_FOR_JAX
from anfora.errors import NoTapeError
from anfora.library.core.derivative_intrinsics import Place
from anfora.library.transforms import framework_derivatives
from anfora.xla.failures import FailureRecord, Failures
from anfora.xla.lowering import Outcome
from anfora.xla.primitive import Arrays, Computation, is_inexact
from anfora.xla.pulls import as_vector


def has_array(leaf: Any) -> bool:
    """Whether JAX has an array for this leaf."""
    return isinstance(leaf, Hole) or is_numeric(leaf)


def _hole(leaf: Any, x64: bool = True) -> Hole:
    """The shape and dtype that JAX gives a leaf, with or without its 64-bit types."""
    like = leaf if hasattr(leaf, "dtype") else np.asarray(leaf)
    if like.dtype.hasobject:
        raise OverflowError(f"the result {leaf} is too large for any of JAX's integers")
    with jax.enable_x64(x64):
        return Hole(like.shape, jax.dtypes.canonicalize_dtype(like.dtype))


def hole_for_operand(array: Any) -> Hole:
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
    return has_array(leaf) and is_inexact(_hole(leaf))


class Call(Computation):
    """One call of a compiled function, as a step for JAX.

    Its operands fill the holes in `arguments`. Its results are the leaves of the function's result
    that `kept` marks, by default all the numbers and arrays.
    """

    def __init__(
        self,
        family: Family,
        arguments: tuple[Any, ...],
        kept: Sequence[bool] | None = None,
        x64: bool | None = None,
    ) -> None:
        self.family, self.arguments = family, arguments
        self.x64 = bool(jax.config.jax_enable_x64) if x64 is None else x64
        self.holes = [x for x in leaves_of(arguments) if isinstance(x, Hole)]
        self.lowered, leaves = family.compiled(*arguments)
        # JAX may run this later, when the caller's arrays have changed.
        self._leaves = [np.array(x) if isinstance(x, np.ndarray) else x for x in leaves]
        if self.lowered.results is None:
            self.failures.raise_certain()
        self.tree = self._tree_of(self.lowered.staged.results)
        self.kept = [*map(has_array, leaves_of(self.tree))] if kept is None else kept
        self._narrow = self.results = [_hole(x, self.x64) for x in self._results_in(self.tree)]

    @property
    def failures(self) -> Failures:
        return self.lowered.failures  # type: ignore[no-any-return]

    def _tree_of(self, outcome: Outcome) -> Any:
        return self.lowered.results.on_device(outcome.results)

    def _results_in(self, tree: Any) -> list[Any]:
        return [x for x, is_kept in zip(leaves_of(tree), self.kept, strict=True) if is_kept]

    def _leaves_for(self, arrays: Arrays) -> Arrays:
        """The compiled function's inputs, with these operands in the holes."""
        operands = zip(self.holes, arrays, strict=True)
        filling = {id(hole): jnp.asarray(x).astype(hole.dtype) for hole, x in operands}
        return [filling.get(id(x), x) for x in self._leaves]

    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        return self._outputs(self.lowered.run(*self._leaves_for(arrays)))

    def _outputs(self, outcome: Outcome) -> tuple[Arrays, FailureRecord]:
        found = self._results_in(self._tree_of(outcome))
        results, failure = [], outcome.failure
        # Compiled code computes in 64 bits. An integer that JAX's dtype cannot hold must raise.
        for wide, like in zip(map(jnp.asarray, found), self._narrow, strict=True):
            results.append(narrow := wide.astype(like.dtype))
            if wide.dtype.kind in "iu" and wide.dtype != like.dtype and wide.size:
                fits = (narrow == wide).ravel()
                worst = wide.ravel()[jnp.argmin(fits)].astype(np.int64)
                explain = _too_wide if wide.dtype.kind == "i" else _too_wide_unsigned
                failure = self.failures.after(failure, fits.all(), worst, explain)
        return results, failure

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        return _Derivatives(self, tangents).tangent(*arrays, *_given(tangents))

    def split(self, arrays: Arrays, tangents: Arrays) -> tuple[Computation, Computation] | None:
        derivatives = _Derivatives(self, tangents)
        try:
            taping = _Taping(self, derivatives.chosen)
        except NoTapeError:
            return None
        return taping, _Tangents(derivatives, taping)

    def seed(self, leaf: Any, is_given: bool) -> Any:
        """A leaf's tangent or cotangent: a hole if given, zeros if not, None if it has none."""
        if not _varies(leaf):
            return None
        like = _hole(leaf, self.x64)
        return like if is_given else np.zeros(like.shape, like.dtype)[()]


def _given(tangents: Arrays) -> Arrays:
    return [t for t in tangents if t is not None]


class _Derivatives:
    """The steps for a call's derivatives in those operands whose `tangents` are not None."""

    def __init__(self, call: Call, tangents: Arrays) -> None:
        self.call = call
        self.holes = [hole for hole, t in zip(call.holes, tangents, strict=True) if t is not None]
        self._varied = set(map(id, self.holes))
        trees = enumerate(map(leaves_of, call.arguments))
        self.chosen = tuple(n for n, xs in trees if not self._varied.isdisjoint(map(id, xs)))
        self.point = tuple(call.arguments[n] for n in self.chosen)

    def _step(self, transform: Any, seeds: Any, kept: Sequence[bool]) -> Call:
        call = self.call
        family = call.family.derivative(transform, self.chosen, DERIVATIVE_FOR_JAX)
        return Call(family, (*call.arguments, seeds), kept, call.x64)

    @cached_property
    def tangent(self) -> Call:
        """It takes the operands and their tangents, and JAX transposes it into `cotangent`."""
        call = self.call
        seeds = map_leaves(lambda x: call.seed(x, id(x) in self._varied), self.point)
        kept = [k and _varies(x) for k, x in zip(call.kept, leaves_of(call.tree), strict=True)]
        step = self._step(framework_derivatives.tangent, seeds, kept)
        step.pull = lambda arrays, cotangents: self.cotangent(*arrays, *cotangents)
        step.point_size = len(call.holes)
        return step

    @cached_property
    def result_seeds(self) -> Any:
        """The result's cotangent, with a hole for each of the step's floating-point results."""
        is_given = iter(self.call.kept)
        return map_leaves(lambda x: self.call.seed(x, next(is_given)), self.call.tree)

    @cached_property
    def cotangent(self) -> Call:
        """It takes the operands and the results' cotangents."""
        kept = [id(x) in self._varied for x in leaves_of(self.point)]
        return self._step(framework_derivatives.cotangent, self.result_seeds, kept)


class _Taping(Call):
    """A call that also gives a flag, which a failure clears, and then its residuals."""

    def __init__(self, call: Call, chosen: tuple[int, ...]) -> None:
        family = call.family.derivative(framework_derivatives.taping, chosen)
        super().__init__(family, call.arguments, call.kept, call.x64)
        self._plain, self._types = call, self.lowered.staged.results.residuals
        residuals = [self._carrier(x) for x in self._types]
        self.results = [*self.results, Hole((), bool), *residuals]
        self.residual_count = len(residuals)

    def _tree_of(self, outcome: Outcome) -> Any:
        return super()._tree_of(outcome)[0]

    def _carrier(self, like: Any) -> Hole:
        """A residual's type between steps. JAX would narrow 64 bits, so they go as two words."""
        is_too_wide = like.dtype.itemsize == 8 and not self.x64
        return Hole((*like.shape, 2), np.uint32) if is_too_wide else Hole(like.shape, like.dtype)

    def _outputs(self, outcome: Outcome) -> tuple[Arrays, FailureRecord]:
        results, failure = super()._outputs(outcome)
        carried = (_as_bits(x, self._carrier(x).dtype) for x in outcome.residuals)
        return [*results, jnp.asarray(True), *carried], failure

    def pulled(self, operands: Arrays, cotangents: Any) -> tuple[Any, FailureRecord]:
        """The vector of gradients, from this step's operands followed by its further results."""
        assert self.lowered.pull
        arrays, (is_whole, *carried) = operands[: len(self.holes)], operands[len(self.holes) :]
        residuals = map(_as_bits, carried, (x.dtype for x in self._types))
        return self.lowered.pull.run([*self._leaves_for(arrays), *residuals], cotangents, is_whole)  # type: ignore[no-any-return]

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        return self._plain.push(arrays, tangents)

    def split(self, arrays: Arrays, tangents: Arrays) -> None:
        return None


def _as_bits(array: Any, dtype: Any) -> Any:
    return array if array.dtype == dtype else lax.bitcast_convert_type(array, dtype)


class _AfterTaping(Computation):
    """A step whose operands are a call's, the further results of its `_Taping`, and then seeds."""

    def __init__(self, derivatives: _Derivatives, taping: _Taping) -> None:
        self._derivatives, self._taping = derivatives, taping
        self._start = len(taping.holes)
        self._stop = self._start + 1 + taping.residual_count

    def _without_tape(self, operands: Arrays) -> Arrays:
        return [*operands[: self._start], *operands[self._stop :]]


class _Tangents(_AfterTaping):
    """JAX runs this only for `jax.linearize`, so forward mode is not compiled until then."""

    def __init__(self, derivatives: _Derivatives, taping: _Taping) -> None:
        super().__init__(derivatives, taping)
        self.results = list(filter(is_inexact, derivatives.call.results))
        self.point_size = self._stop
        self.pull = lambda point, seeds: _Cotangents(derivatives, taping)(*point, *seeds)

    @property
    def failures(self) -> Failures:
        return self._derivatives.tangent.failures

    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        return self._derivatives.tangent.run(*self._without_tape(arrays))

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        return self._derivatives.tangent.push(*map(self._without_tape, (arrays, tangents)))


class _Cotangents(_AfterTaping):
    def __init__(self, derivatives: _Derivatives, taping: _Taping) -> None:
        super().__init__(derivatives, taping)
        self.results = [_hole(x, taping.x64) for x in derivatives.holes]

    @property
    def failures(self) -> Failures:
        return self._taping.failures

    def run(self, *arrays: Any) -> tuple[Arrays, FailureRecord]:
        derivatives, pull = self._derivatives, self._taping.lowered.pull
        assert pull
        holes = (x for x in leaves_of(derivatives.result_seeds) if isinstance(x, Hole))
        given = dict(zip(map(id, holes), arrays[self._stop :], strict=True))
        seeds = sorted(leaves_at(derivatives.result_seeds, pull.taken), key=lambda x: x[1].start)
        parts = [part for x, place in seeds for part in _real_parts(given.get(id(x)), place)]
        vector, failure = self._taping.pulled(arrays[: self._stop], as_vector(parts))
        places = {id(x): place for x, place in leaves_at(derivatives.point, pull.given)}
        pairs = zip(derivatives.holes, self.results, strict=True)
        return [_read(vector, places[id(x)], like) for x, like in pairs], failure

    def push(self, arrays: Arrays, tangents: Arrays) -> Arrays:
        return self._derivatives.cotangent.push(*map(self._without_tape, (arrays, tangents)))


# A pull takes and gives the conjugates of JAX's cotangents, as their real and imaginary parts.


def _real_parts(cotangent: Any, place: Place) -> Arrays:
    array = np.zeros(place.shape or ()) if cotangent is None else cotangent
    return [array.real, -array.imag] if place.dtype.kind == "c" else [array]


def _read(vector: Any, place: Place, like: Hole) -> Any:
    start, size = int(place.start), math.prod(like.shape)
    array = vector[start : start + size]
    if place.dtype.kind == "c":
        array = lax.complex(array, -vector[start + size : start + 2 * size])
    return array.reshape(like.shape).astype(like.dtype)
