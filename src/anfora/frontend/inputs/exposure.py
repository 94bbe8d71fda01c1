"""What the Python functions that a program calls can see of its inputs, and of its writes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anfora.errors import CompileError
from anfora.frontend.inputs.adapter import Exposure
from anfora.frontend.inputs.cached_calls import CacheEntry
from anfora.frontend.inputs.coherence import key_of
from anfora.frontend.inputs.encoding import Encoder
from anfora.frontend.inputs.lookups import Lookups
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.frontend.inputs.watching import Variables, owner_of
from anfora.frontend.numpy.unusual_arrays import written_bases
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import LENGTH, WHOLE
from anfora.ir import Program
from anfora.ops.callback import callback, calls_back


def exposure_of(inputs: Parameters, lookups: Lookups, arguments: Sequence[Any]) -> Exposure | None:
    """The inputs to watch around callbacks and host ops. None if there are none, or on XLA."""
    if inputs.describer.for_xla or not calls_back(inputs.entry.graph):
        return None
    data = [x for x, layout in inputs.lookups if not callable(getattr(layout, "value", None))]
    variables = [lookup for lookup in data if not isinstance(lookup.holder, (CacheEntry, int))]
    callbacks = (node for node in Program(inputs.entry.graph).nodes() if node.op is callback)
    reach = Reach([node.attrs["key"] for node in callbacks])
    routes = [given.route for given in inputs.arrays.values() if given.is_writable]
    arrays = [route for route in routes if reach.names(memory_key(route.follow(arguments)))]
    exposure = Exposure(current().usage.used_keys, variables, arrays)
    if not ((hosting := current().hosting) and current().usage.has_host_ops):
        return exposure
    owned = hosting.experience.host_owned
    read = [lookup for identity, lookup in lookups.variables.items() if identity not in owned]
    return replace(exposure, variables=Variables(read), all_arrays=routes)


def leave_changed_inputs_to_host(inputs: Parameters, lookups: Lookups, encoder: Encoder) -> bool:
    """Make host values of the inputs that the code uses, and that host ops have changed.

    Gives whether there were any, in which case the code must be translated again.
    """
    hosting, used = current().hosting, current().usage.used_keys
    if not (hosting and (changed := hosting.experience.changed)):
        return False

    def has_changed(holder: Any, keys: Collection[Any]) -> bool:
        _, found = changed.get(id(owner_of(holder)), (None, set()))
        is_any = WHOLE in found or WHOLE in keys or LENGTH in keys
        return bool(found and keys and (is_any or not found.isdisjoint(keys)))

    sites: list[Any] = [n for n, x in lookups.variables.items() if has_changed(x.holder, [x.key])]
    for path, (real, _, _) in inputs.describer.objects.items():
        if has_changed(real, [WHOLE] if isinstance(real, np.ndarray) else used.get(path, ())):
            sites.append(path)
    for original in filter(None, encoder.originals):
        own = original.kind.root.sites
        keys = {key for site in own for key in used.get(site, ())}
        arrays = (x for x in _values(original.rows) if isinstance(x, np.ndarray))
        if has_changed(original.container, keys) or any(id(x) in changed for x in arrays):
            sites += own
    owned = hosting.experience.host_owned
    new = [site for site in sites if site not in owned]
    owned |= dict.fromkeys(new, ("code that runs in CPython changes this", None, ""))
    return bool(new)


def _values(rows: Any) -> Iterator[Any]:
    for row in rows.values() if isinstance(rows, dict) else rows:
        yield from _values(row) if isinstance(row, tuple) else [row]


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
