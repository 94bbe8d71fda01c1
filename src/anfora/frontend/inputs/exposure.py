"""What the Python functions that a program calls can see of its inputs, and of its writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.errors import CompileError
from anfora.frontend.inputs.cached_calls import CacheEntry
from anfora.frontend.inputs.coherence import key_of
from anfora.frontend.inputs.encoding import Encoder
from anfora.frontend.inputs.marshal import Exposure
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.frontend.numpy.unusual_arrays import written_bases
from anfora.frontend.state.trace import current
from anfora.ir import Program
from anfora.ops.callback import callback, calls_back


def exposure_of(inputs: Parameters, arguments: Sequence[Any]) -> Exposure | None:
    """The inputs to watch around callbacks. None if there are no callbacks, or on XLA."""
    if inputs.describer.for_xla or not calls_back(inputs.entry.graph):
        return None
    data = [x for x, layout in inputs.lookups if not callable(getattr(layout, "value", None))]
    variables = [lookup for lookup in data if not isinstance(lookup.holder, CacheEntry)]
    callbacks = (node for node in Program(inputs.entry.graph).nodes() if node.op is callback)
    reach = Reach([node.attrs["key"] for node in callbacks])
    routes = (given.route for given in inputs.arrays.values() if given.is_writable)
    arrays = [route for route in routes if reach.names(memory_key(route.follow(arguments)))]
    return Exposure(current().usage.used_keys, variables, arrays)


def trace_writes_into_python(
    inputs: Parameters, encoder: Encoder, arguments: Sequence[Any]
) -> None:
    """Mark the callbacks that may read what the program writes, as a derivative may go that way."""
    program = Program(inputs.entry.graph)
    bases = set(written_bases(program))
    is_any = bool(bases - inputs.arrays.keys())  # One that came through a loop may be any input.
    arrays = [x.route.follow(arguments) for n, x in inputs.arrays.items() if is_any or n in bases]
    arrays += encoder.arrays if is_any else []
    containers = (x.container for x in encoder.originals if x and x.kind.root.writes)
    written = {*map(memory_key, arrays), *map(key_of, containers)}

    def sees_writes(function: Any) -> bool:
        return bool(written) and any(map(Reach(function).names, written))

    for node in program.nodes():
        if node.op is callback and sees_writes(node.attrs["key"]):
            if inputs.describer.for_xla:
                cause = (
                    "on XLA, a callback cannot see what the function writes, but this one may look"
                )
                raise CompileError(cause, node.position, "Pass it that value as an argument.")
            node.attrs = {**node.attrs, "sees_writes": True}
    for function, position in current().usage.cached_calls.items():
        if sees_writes(function.__wrapped__):
            raise CompileError(
                "this cached function reads what the compiled code writes",
                position,
                "Pass it that value as an argument.",
            )
