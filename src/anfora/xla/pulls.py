"""A reverse pass that is kept for later (`autodiff/reverse/deferral.py`), as a JAX function apart.

It is traced from the state in which the call skipped it. What it then reads of the call's values,
other than the inputs, are its *residuals*, which the call gives as further results.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from anfora.ir import Apply, Graph
from anfora.ops.differentiation.pullbacks import give_gradients, is_pulled, take_cotangents
from anfora.xla.failures import FailureRecord
from anfora.xla.memory import HeapLocation
from anfora.xla.tracer import CertainFailureError, Tracer, traces

_VECTOR = HeapLocation()
"""Holds a pull's cotangents, and in the end its gradients."""


@traces(is_pulled)
def _is_pulled(tracer: Tracer, node: Apply) -> Any:
    return np.False_


@traces(take_cotangents)
def _take_cotangents(tracer: Tracer, node: Apply, *models: Any) -> Any:
    vector, starts = tracer.heap[_VECTOR], itertools.accumulate((x.size for x in models), initial=0)
    pairs = zip(models, starts, strict=False)
    return tuple(vector[n : n + x.size].reshape(x.shape).astype(x.dtype) for x, n in pairs)


@traces(give_gradients)
def _give_gradients(tracer: Tracer, node: Apply, *gradients: Any) -> Any:
    tracer.heap[_VECTOR] = as_vector(gradients)
    return ()


def as_vector(arrays: Sequence[Any]) -> Any:
    """Real arrays, one after another, in float64."""
    return jnp.concatenate([np.zeros(0), *(jnp.ravel(x).astype(np.float64) for x in arrays)])


class Pull:
    """The kept pass of a program whose result is that of `tape_pullback`.

    `taken` and `given` are the places of its cotangents and of its gradients.
    """

    def __init__(self, jaxpr: Any, sources: list[Any], taken: Any, given: Any) -> None:
        """Each of `sources` is a constant of `jaxpr`, or its index among leaves and residuals."""
        self._jaxpr, self._sources, self.taken, self.given = jaxpr, sources, taken, given
        self.run = jax.jit(self._run)

    @classmethod
    def traced(
        cls, tracer: Tracer, arm: Graph, result: Any, leaves: Sequence[Any]
    ) -> tuple[Pull, list[Any]]:
        """The pass, and its residuals. This must be called while the call is being traced."""
        _, (taken, size), (given, gradients_size) = result
        failures = tracer.shared.failures

        def pull(cotangents: Any, may_run: Any) -> tuple[Any, FailureRecord]:
            start = failures.none._replace(code=jnp.where(may_run, np.int32(0), np.int32(-1)))
            inner = tracer.nested({**tracer.heap, _VECTOR: cotangents, failures: start})
            gradients = np.zeros(gradients_size)
            with suppress(CertainFailureError):
                inner.run(arm, ())
                gradients = inner.heap[_VECTOR]
            code, words = inner.heap[failures]
            return jnp.where(may_run, gradients, np.nan), FailureRecord(jnp.maximum(code, 0), words)

        closed = jax.make_jaxpr(pull)(jax.ShapeDtypeStruct((int(size),), np.float64), np.True_)
        indices = {id(leaf): n for n, leaf in enumerate(leaves)}
        traced = (x for x in closed.consts if isinstance(x, jax.core.Tracer))
        residuals = [x for x in traced if id(x) not in indices]
        indices |= {id(x): len(leaves) + n for n, x in enumerate(residuals)}
        sources = [_Operand(indices[id(x)]) if id(x) in indices else x for x in closed.consts]
        return cls(closed.jaxpr, sources, taken, given), residuals

    def _run(self, operands: Sequence[Any], cotangents: Any, may_run: Any) -> Any:
        """The gradients and the failure, from the call's leaves followed by its residuals.

        Unless it `may_run`, the call has failed and has reported that, so the gradients are NaN.
        """
        constants = [operands[x] if isinstance(x, _Operand) else x for x in self._sources]
        run = jaxpr_as_fun(ClosedJaxpr(self._jaxpr, constants))
        gradients, code, *words = run(cotangents, may_run)
        return gradients, FailureRecord(code, tuple(words))


class _Operand(int):
    """The index of an operand, as opposed to a constant that is an int."""
