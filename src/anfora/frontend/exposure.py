"""What the Python functions that a program calls can see of its inputs, and of its writes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from anfora.errors import CompileError
from anfora.frontend.classes import MEMOISED, is_immutable
from anfora.frontend.encoding import Encoder
from anfora.frontend.inputs import Inputs
from anfora.frontend.marshal import Exposure
from anfora.frontend.memoised import CacheEntry
from anfora.frontend.models import content_of
from anfora.frontend.unusual_arrays import written_bases
from anfora.ir import Program
from anfora.layout import Lookup
from anfora.ops.callback import callback, calls_back

_MOST_REACHED = 10_000


def exposure_of(inputs: Inputs) -> Exposure | None:
    if inputs.for_xla or not calls_back(inputs.entry):
        return None
    data = [x for x, layout in inputs.lookups if not callable(getattr(layout, "value", None))]
    return Exposure(inputs.reads, [x for x in data if not isinstance(x.holder, CacheEntry)])


def trace_writes_into_python(inputs: Inputs, encoder: Encoder, arguments: Sequence[Any]) -> None:
    """Mark the callbacks that may read what the program writes, as a derivative may go that way."""
    program = Program(inputs.entry)
    bases = set(written_bases(program))
    is_any = bool(bases - inputs.arrays.keys())  # One that came through a loop may be any input.
    arrays = [x.route.follow(arguments) for n, x in inputs.arrays.items() if is_any or n in bases]
    arrays += encoder.arrays if is_any else []
    written: set[Hashable] = {id(x if x.base is None else x.base) for x in arrays}
    written |= {id(x.container) for x in encoder.originals if x and x.kind.root.writes}
    written |= inputs.plan.assigned

    def sees_writes(function: Any) -> bool:
        return bool(written) and ((found := _reached_by(function)) is None or bool(found & written))

    for node in program.nodes():
        if node.op is callback and sees_writes(node.attrs["key"]):
            node.attrs = {**node.attrs, "sees_writes": True}
    for function, position in inputs.cached_calls.items():
        if sees_writes(function):
            raise CompileError(
                "this cached function reads what the compiled code writes",
                position,
                "Pass it that value as an argument.",
            )


def _reached_by(function: Any) -> set[Hashable] | None:
    """The ids of the objects that a call may read by name, or None if they are too many.

    A global or a closure's variable is there as its holder's id and its key.
    """
    found: set[Hashable] = set()
    pending = [function]
    while pending and len(found) < _MOST_REACHED:
        if id(value := pending.pop()) not in found:
            found.add(id(value))
            pending += _references(value, found)
    return None if pending else found


def _references(value: Any, variables: set[Hashable]) -> list[Any]:
    if isinstance(value, FunctionType):
        names = set(_names_in(value.__code__))
        scopes: list[Mapping[str, Any]] = [value.__globals__]
        scopes += [vars(x) for x in map(scopes[0].get, names) if isinstance(x, ModuleType)]
        lookups = [Lookup(scope, name) for scope in scopes for name in names & scope.keys()]
        lookups += [Lookup(cell, "cell_contents") for cell in value.__closure__ or ()]
        variables.update((id(lookup.holder), lookup.key) for lookup in lookups)
        return [*(x.get() for x in lookups), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, (MEMOISED, property)):
        return [getattr(value, "__wrapped__", None), getattr(value, "fget", None)]
    if is_immutable(value) or (content := content_of(value)) is None:
        return [getattr(value, "base", None)]  # A view reaches the memory of its base.
    members = [x for cls in type(value).__mro__[:-1] for x in vars(cls).values()]
    return [*(content.values() if isinstance(content, dict) else content), *members]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, CodeType) else ()
