"""The variants of the XLA back end: one that runs at once, and one that `to_jax` runs later."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding

from anfora.boundary.journal import JOURNAL
from anfora.boundary.signature import (
    IS_REPLAYING,
    MISMATCH,
    OVERLAP,
    NDArray,
    Translation,
    overlaps_itself,
)
from anfora.errors import CompileError
from anfora.ir import Node
from anfora.xla.arguments import InputPath, Signature
from anfora.xla.lowering import Lowered, Outcome
from anfora.xla.pure_ops import expand_for_xla
from anfora.xla.refusals import (
    SUBNORMAL,
    UNKNOWN_ALIASING,
    is_flushed,
    refusal,
    refuse_dynamic_structure,
)


def _prepare(translation: Translation) -> None:
    refuse_dynamic_structure(translation)
    expand_for_xla(translation.program)


class Variant:
    """Runs a program by XLA. The results are JAX's arrays if any argument is, and else NumPy's."""

    def __init__(self, translation: Translation, written: Collection[InputPath]) -> None:
        _prepare(translation)
        self._translation, self._signature = translation, (signature := Signature(translation))
        leaves = signature.leaves
        self._to_host = not any(x.is_jax and signature.is_argument(p) for p, x in leaves.items())
        arrays = {p: x for p, x in leaves.items() if isinstance(x, NDArray) and not x.is_jax}
        self._written = [path for path in arrays if path in written and arrays[path].writable]
        self._numpys = [n for n, path in enumerate(leaves) if path in arrays]
        if self._written and translation.program.inputs_overlap:
            raise refusal(UNKNOWN_ALIASING, translation.start)
        self._records: dict[Node, int] = {}
        self.lowered = self._lower()

    def _lower(self) -> Lowered:
        return Lowered(
            self._translation, to_host=self._to_host, written=self._written, records=self._records
        )

    def __call__(self, *arguments: Any) -> Any:
        lowered, leaves = self.lowered, self._signature.match(arguments)
        if leaves is None:
            return MISMATCH
        if self._overlap(leaves, lowered.staged.results.written):
            return OVERLAP
        if any(map(is_flushed, leaves)):
            raise refusal(SUBNORMAL, self._translation.start)
        lowered.host.is_replaying = IS_REPLAYING.get()
        with jax.enable_x64(True), lowered.host.serving(JOURNAL.get()) as journal:
            outcome: Outcome = lowered.run_alone(journal, *map(self._placed, leaves))
            for n, contents in outcome.written.items():
                leaves[n][...] = contents
            lowered.failures.raise_any(outcome.failure)
        self._make_room(lowered, outcome.ring_lengths)
        assert lowered.results
        if self._to_host:
            return lowered.results.on_host(jax.device_get(outcome.results), leaves)
        return lowered.results.on_device(outcome.results)

    def _overlap(self, leaves: Sequence[Any], written: Collection[int]) -> bool:
        """Whether an array that is written may share memory with itself or with another."""
        pairs = ((leaves[n], leaves[k]) for n in written for k in self._numpys if k != n)
        return any(overlaps_itself(leaves[n]) for n in written) or any(
            np.may_share_memory(*pair) for pair in pairs
        )

    def _placed(self, leaf: Any) -> Any:
        """A leaf with its mesh's explicit axes made automatic, so that XLA shards the results."""
        if isinstance(leaf, jax.core.Tracer):
            cause = "this function cannot run within a transform of JAX's"
            raise CompileError(cause, self._translation.start, "Use anfora.to_jax(f).")
        sharding = getattr(leaf, "sharding", None)
        if isinstance(sharding, NamedSharding) and AxisType.Explicit in sharding.mesh.axis_types:
            mesh: Any = sharding.mesh
            automatic = Mesh(mesh.devices, mesh.axis_names, (AxisType.Auto,) * len(mesh.shape))
            return jax.device_put(leaf, NamedSharding(automatic, sharding.spec))
        return leaf

    def _make_room(self, lowered: Lowered, lengths: Sequence[Any]) -> None:
        """A run that overflowed a ring has counted its records, so the next need not recompute."""
        pairs = zip(lowered.rings, map(int, lengths), strict=True)
        wanted = {node: ring.capacity_for(length) for (node, ring), length in pairs}
        if any(wanted[node] > ring.capacity for node, ring in lowered.rings):
            self._records = wanted
            self.lowered = self._lower()


class Prepared(NamedTuple):
    """A call that is yet to be made."""

    lowered: Lowered
    leaves: list[Any]


def preparer(translation: Translation, *, is_again: bool) -> Callable[..., Any]:
    """A variant that only matches its arguments, and gives a `Prepared` call.

    That call works on copies of the arrays, so the caller sees none of its writes.
    """
    _prepare(translation)
    lowered = Lowered(translation, to_host=False, is_again=is_again)

    def prepare(*arguments: Any) -> Any:
        leaves = lowered.signature.match(arguments)
        if leaves and any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            cause = "this function reads a variable whose value JAX is tracing"
            raise CompileError(cause, translation.start, "Pass that value as an argument.")
        return MISMATCH if leaves is None else Prepared(lowered, leaves)

    if translation.adapt(prepare) is not prepare:
        raise refusal("a result that is not a fixed tree of new containers", translation.start)
    return prepare
