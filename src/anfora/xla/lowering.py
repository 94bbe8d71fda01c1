"""A whole program as one pure JAX function, of the numbers and arrays among its inputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import jax

from anfora.boundary.signature import NDArray, Scalar, Translation
from anfora.ir import Node
from anfora.xla.arguments import InputPath, Leaf, Signature, as_tuples
from anfora.xla.arrays import as_pairs
from anfora.xla.control import Staged
from anfora.xla.failures import FailureRecord
from anfora.xla.host import NO_JOURNAL
from anfora.xla.memory import Heap, allocated
from anfora.xla.pulls import Pull
from anfora.xla.refusals import UnknownSizeError, UnsupportedError, refusal
from anfora.xla.results import Results, contents
from anfora.xla.tapes import Tape
from anfora.xla.tracer import CertainFailureError, Shared, Tracer


class Outcome(NamedTuple):
    """What one run of a program gives."""

    results: Any
    """The arrays of `Results`, or None if the program is sure to fail."""
    written: dict[int, Any]
    """The final contents of inputs, by their positions among the leaves."""
    failure: FailureRecord
    ring_lengths: list[Any]
    """How many records were pushed on each tape that is a ring."""
    residuals: list[Any]
    """What the program's `pull` needs of this run, if it has one."""


class Lowered:
    """A program traced into a JAX function. `run` takes the leaves, and gives an `Outcome`.

    It must be called with JAX's 64-bit types on. `to_host` says that the results are to be NumPy's.
    `written` are the NumPy arrays whose contents are wanted. `records` is how long to make each
    tape that is a ring. `is_again` says that the code has run before, and has printed what it
    prints.
    """

    def __init__(
        self,
        translation: Translation,
        *,
        to_host: bool,
        written: Collection[InputPath] = (),
        records: Mapping[Node, int] | None = None,
        is_again: bool = False,
    ) -> None:
        self._translation, self.signature = translation, Signature(translation)
        self._to_host, self._written, self._is_again = to_host, written, is_again
        self._shared = Shared(translation.program, records or {})
        self.failures, self.host = self._shared.failures, self._shared.host
        self.results: Results | None = None
        self.pull: Pull | None = None
        self.rings: list[tuple[Node, Tape]] = []
        try:
            with jax.enable_x64(True):
                types = map(_type_of, self.signature.leaves.values())
                self.staged = Staged(self._trace, NO_JOURNAL, *types)
        except UnsupportedError as error:
            raise refusal(str(error), error.position or translation.start) from None
        self.run = jax.jit(lambda *leaves: self.staged(NO_JOURNAL, *leaves))
        self.run_alone = jax.jit(lambda *given: self.staged(*given), compiler_options=_options())
        """As `run`, where it is not part of another JAX program. It first takes a journal."""

    def _trace(self, journal: Any, *leaves: Any) -> Outcome:
        heap: Heap = {self.failures: self.failures.none, self.host: journal}
        tracer, layouts = Tracer(self._shared, heap, is_again=self._is_again), self.signature.leaves
        values = [
            _value(leaf, layout, heap, is_written=path in self._written)
            for leaf, (path, layout) in zip(leaves, layouts.items(), strict=True)
        ]
        arrays = {n: x for n, x in enumerate(layouts.values()) if _is_numpys(x)}
        with suppress(CertainFailureError):
            remaining = iter(values)
            given = [as_tuples(layout, remaining) for layout in self.signature.layouts]
            (result,) = tracer.run(self._translation.program.entry, given)
            inputs = {values[n].views[0].buffer: n for n in arrays} if self._to_host else None
            self.results = Results(result, self._translation.result, heap, inputs)
        self.rings += tracer.rings
        residuals: list[Any] = []
        if self.results and (deferred := self._shared.deferred):
            whole, self._shared.deferred = self.results.on_device(self.results.arrays), None
            self.pull, residuals = Pull.traced(*deferred, whole, leaves)
        written = [n for n, path in enumerate(layouts) if path in self._written]
        return Outcome(
            self.results and self.results.arrays,
            {n: contents(values[n], arrays[n], heap) for n in written},
            heap[self.failures],
            [heap[ring].length for _, ring in self.rings],
            residuals,
        )


@cache
def _options() -> dict[str, Any]:
    """Options for XLA's compiler: on a CPU, only matrix products go to the YNNPACK library.

    A reduction that goes there first has its operand stored.
    """
    options = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
    with suppress(jax.errors.JaxRuntimeError):  # Another version may not have the option.
        if jax.default_backend() == "cpu":
            jax.jit(abs).lower(0).compile(options)
            return options
    return {}


def _is_numpys(layout: Leaf) -> bool:
    return isinstance(layout, NDArray) and not layout.is_jax


def _type_of(layout: Leaf) -> Any:
    if isinstance(layout, Scalar):
        return jax.ShapeDtypeStruct((), layout.dtype)
    if None in layout.type.shape:
        raise UnknownSizeError
    return jax.ShapeDtypeStruct(layout.type.shape, layout.type.dtype)


def _value(leaf: Any, layout: Leaf, heap: Heap, *, is_written: bool) -> Any:
    if isinstance(layout, Scalar):
        return (leaf.real, leaf.imag) if layout.dtype.kind == "c" else leaf
    return allocated(heap, as_pairs(leaf), 0, is_callers=is_written)
