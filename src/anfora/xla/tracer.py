"""Runs a graph on JAX's tracers, so that what it does is recorded as a JAX program."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anfora.analysis.aliases import Aliases
from anfora.ir import Apply, Constant, Graph, Node, Op, Program
from anfora.ir.types import is_scalar
from anfora.ops import containers, control, output
from anfora.ops.arrays import memory
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.sizes import dim
from anfora.ops.callback import callback, calls_back, journal
from anfora.ops.differentiation import tape
from anfora.xla import arrays
from anfora.xla.failures import Failures
from anfora.xla.host import Host
from anfora.xla.memory import Heap, Pointer, ViewStep, allocated
from anfora.xla.pure_ops import RULES, applied
from anfora.xla.refusals import SUBNORMAL, UnsupportedError, is_flushed, is_known
from anfora.xla.tapes import Contents, Tape
from anfora.xla.tiling import Band, in_bands
from anfora.xla.views import Selection

OpTracer = Callable[..., Any]
"""Traces one op: (tracer, node, *operands) -> value."""
OP_TRACERS: dict[Op, OpTracer] = {}
"""For the ops that need more than their operands, such as the heap."""


def traces(*ops: Op) -> Callable[[OpTracer], OpTracer]:
    """Register the decorated function as the `OpTracer` of these ops."""

    def register(op_tracer: OpTracer) -> OpTracer:
        OP_TRACERS.update(dict.fromkeys(ops, op_tracer))
        return op_tracer

    return register


class CertainFailureError(Exception):
    """A check is sure to fail, so the shapes of what follows it need not fit."""


class Shared:
    """What all the tracers of one program have in common."""

    def __init__(self, program: Program, records: Mapping[Node, int]) -> None:
        self.aliases, self.failures = Aliases(program), Failures(program)
        self.host, self.calls_back = Host(self.failures), calls_back(program.entry)
        self.is_on_one_cpu = [device.platform for device in jax.devices()] == ["cpu"]
        self.records = records
        """For the tapes that are rings, how many records to make room for."""
        self.deferred: tuple[Tracer, Graph] | None = None
        """A reverse pass that the program keeps for later, after the tracer that skipped it."""


@dataclass
class Tracer:
    """An interpreter of the IR that runs on JAX's tracers.

    A tensor is a JAX array or a NumPy scalar, and a reference is a `Pointer`.
    """

    shared: Shared
    heap: Heap
    values: ChainMap[Node, Any] = field(default_factory=ChainMap)
    depth: int = 0
    """How many JAX loops and branches lie around the code that is being traced."""
    is_again: bool = False
    """Whether this code has run before, and has already printed what it prints."""
    rings: list[tuple[Apply, Tape]] = field(default_factory=list)
    """The tapes made at this depth that are rings, each with its node."""

    def nested(self, heap: Heap) -> Tracer:
        """A tracer for the code within a JAX loop or branch, with its own copy of `heap`."""
        return replace(
            self, heap=dict(heap), values=self.values.new_child(), depth=self.depth + 1, rings=[]
        )

    @property
    def is_running(self) -> Any:
        """The traced condition that nothing has failed so far."""
        return self.shared.failures.is_running(self.heap)

    def value_of(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return node.value
        return node if isinstance(node, Graph) else self.values[node]

    def run(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(graph.parameters, arguments, strict=True))
        for node in in_bands(graph) if self.shared.is_on_one_cpu else graph.body():
            if isinstance(node, Band):
                self.values.update(node.run(self.value_of, self._apply))
                continue
            for _, ring in self.rings:
                if node in ring.writers:
                    ring.reruns.append(self._rerun_of(node, ring))
            try:
                self.values[node] = self._evaluate(node)
            except UnsupportedError as error:
                error.position = error.position or node.position
                raise
        return list(map(self.value_of, graph.results))

    def _evaluate(self, node: Apply) -> Any:
        return self._apply(node, list(map(self.value_of, node.args)))

    def _apply(self, node: Apply, operands: list[Any]) -> Any:
        op = node.op
        if op in OP_TRACERS:
            return OP_TRACERS[op](self, node, *operands)
        if is_scalar(node.type) and all(map(is_known, operands)):
            with np.errstate(all="ignore"):
                return node.dtype.type(op.reference(*operands, **node.attrs))
        if op.is_view:
            base, *bounds = operands
            if isinstance(base, Pointer):
                return base.then(ViewStep(node, bounds), self.depth)
            return Selection(base.shape).then(op, bounds, node.attrs).read(jnp.asarray(base))
        if op not in RULES:
            raise UnsupportedError(f"{op.name}, which it has no routine for")
        if any(map(is_flushed, operands)):
            raise UnsupportedError(SUBNORMAL)
        return applied(node, operands)

    def _rerun_of(self, writer: Apply, ring: Tape) -> Callable[[Contents], Contents]:
        """A function that runs one of a ring's writers again, from the present state.

        Memory is values here, so keeping that state takes no copy.
        """
        host = self.shared.host
        start = host.for_second_run(self.heap) if self.shared.calls_back else self.heap[host]
        heap: Heap = {**self.heap, host: start}

        def rerun(contents: Contents) -> Contents:
            again = replace(self, heap={**heap, ring: contents}, is_again=True, rings=[])
            again._evaluate(writer)
            return again.heap[ring]  # type: ignore[no-any-return]

        return rerun


@traces(containers.make_tuple)
def _make_tuple(tracer: Tracer, node: Apply, *items: Any) -> Any:
    return items


@traces(containers.tuple_getitem)
def _tuple_getitem(tracer: Tracer, node: Apply, items: Any) -> Any:
    return items[node.attrs["index"]]


@traces(dim)
def _dim(tracer: Tracer, node: Apply, array: Any) -> Any:
    return np.int64(array.shape[node.attrs["axis"]])


@traces(control.check)
def _check(tracer: Tracer, node: Apply, ok: Any, *values: Any) -> Any:
    if not (is_known(ok) and ok):
        tracer.shared.failures.check(tracer.heap, node, ok, *values)
        if is_known(ok):
            raise CertainFailureError
    return ()


@traces(output.print_, output.warn, callback)
def _call_python(tracer: Tracer, node: Apply, *values: Any) -> Any:
    return tracer.shared.host.call(tracer.heap, node, values, is_again=tracer.is_again)


@traces(journal)
def _journal(tracer: Tracer, node: Apply, operand: Any) -> Any:
    return tracer.shared.host.act(tracer.heap, node.attrs["action"], operand)


# Memory


@traces(memory.ref)
def _ref(tracer: Tracer, node: Apply, value: Any) -> Any:
    return allocated(tracer.heap, value, tracer.depth)


@traces(memory.load)
def _load(tracer: Tracer, node: Apply, pointer: Pointer) -> Any:
    return pointer.load(tracer.heap)


@traces(memory.store, memory.accumulate, scatter_add)
def _write(tracer: Tracer, node: Apply, pointer: Pointer, value: Any, *indices: Any) -> Any:
    def change(old: Any) -> Any:
        if node.op is scatter_add:
            return arrays.scatter_add(old, value, indices)
        return old + value if node.op is memory.accumulate else jnp.broadcast_to(value, old.shape)

    pointer.update(tracer.heap, change, tracer.is_running)
    return ()


# Tapes


@traces(tape.new_tape)
def _new_tape(tracer: Tracer, node: Apply) -> Any:
    made = Tape(node, tracer.shared.aliases, tracer.depth, tracer.shared.records.get(node, 0))
    tracer.heap[made] = made.empty()
    tracer.rings += [(node, made)] * made.is_ring
    return made


@traces(tape.tape_push)
def _tape_push(tracer: Tracer, node: Apply, target: Tape, *values: Any) -> Any:
    target.push(tracer.heap, values)
    return ()


@traces(tape.tape_length)
def _tape_length(tracer: Tracer, node: Apply, target: Tape) -> Any:
    return tracer.heap[target].length


@traces(tape.tape_get)
def _tape_get(tracer: Tracer, node: Apply, source: Tape, position: Any) -> Any:
    return source.get(tracer.heap, position, tracer.depth)
