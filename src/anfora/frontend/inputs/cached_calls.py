"""Calls of a `functools.cache` or `lru_cache` that was made outside the compiled code.

Its cache is Python's own, so the call is made in CPython. With constant arguments that happens as
the compiled call begins, as a global is read. Otherwise it is a callback, the first time that a
compiled call meets those arguments.

Some calls need the compiled body too: for a derivative, or for a result that a callback cannot
give. The callback then only checks that the cache holds the same. Within a `try`, the body also
runs where the call has failed in CPython, to raise the exception where a handler can catch it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from anfora.analysis.nesting import nested_nodes, splice
from anfora.boundary.signature import MISSING
from anfora.frontend.inputs.coherence import in_python
from anfora.frontend.inputs.decoding import Decoder
from anfora.frontend.inputs.encoding import Encoder, MismatchError
from anfora.frontend.python.hashing import is_hashed_by_fields
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.forms import (
    Box,
    Form,
    Pointer,
    Slot,
    Unifier,
    instantiate,
    nodes_on,
    slots,
    walk,
)
from anfora.frontend.state.hosting import Conduct
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_type
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import integer_sources, refuse
from anfora.frontend.state.trace import Region, call, commit, contents, current, freeze, new_cell
from anfora.frontend.state.values import (
    PYTHON_CLASSES,
    UNBOUND,
    Array,
    Cell,
    Conflict,
    Method,
    Number,
    Value,
    is_static,
)
from anfora.ir import Node, active_builder
from anfora.ir.types import BOOL, FLOAT, Ref, is_real_scalar, scalar
from anfora.library.python import caches
from anfora.ops.arrays.creation import empty, zeros_like
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.views import with_type
from anfora.ops.callback import callback
from anfora.ops.containers import items_of
from anfora.ops.control import reaches_outside
from anfora.ops.differentiation.transforms import stop_gradient

_ADVICE = "Call it outside and pass the result in, or call its __wrapped__."
_OUTDATED = (
    "this function's cache holds a result that the function would no longer give, and compiled "
    "code cannot use it here: call its cache_clear()"
)
_ROUNDING = 1e-5
"""The relative difference from a cached result that is put down to rounding in float32."""


class CacheEntry:
    """A lookup's holder, whose `value` is the result of a cached call with constant arguments.

    `given` is the positional arguments and the keywords' pairs. Unless `fills` is set, the function
    is not called while its cache is empty.
    """

    def __init__(self, function: Any, given: Any, *, fills: bool) -> None:
        self._function, self._args, self._kwargs = function, given[0], dict(given[1])
        self._fills = fills

    @property
    def value(self) -> Any:
        """The call's result, or `MISSING` if the call raises or is not made."""
        self._last = MISSING  # Keeps the result alive: native code only borrows it.
        if self._fills or self._function.cache_info().currsize:
            with suppress(Exception):  # It is then raised where the program makes the call.
                self._last = self._function(*self._args, **self._kwargs)
        return self._last


def call_memoised(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Interpret a call of a cached function, as a lookup, a callback or its compiled body."""
    trace, given = current(), (tuple(args), tuple(kwargs.items()))
    is_typed = function.cache_parameters()["typed"]
    if trace.is_in_cached_body:
        return call(caches.recall, _memo(function, "body"), function.__wrapped__, is_typed, *given)
    if is_static(given) and trace.usage.has_unknown_code and (host := trace.host):
        # A lookup is made as the call begins, which would be before that code's effects.
        trace.usage.cached_calls.setdefault(function, active_builder().position)
        return host.call(function, args, kwargs, conduct=Conduct.PURE)
    if is_static(given) and (value := _looked_up(function, given)) is not UNBOUND:
        return value
    if _has_derivative(given):  # Equal arguments may vary in unlike ways, so none is recalled.
        return _read_only(_fetch(function, *args, **kwargs))
    fetch = Method(_fetch, function)
    return _read_only(call(caches.recall, _memo(function, "calls"), fetch, is_typed, *given))


def _looked_up(function: Any, given: Value) -> Value:
    """The result of a call with constant arguments, as a lookup.

    It is UNBOUND if the call had better wait until the program makes it, which it may never do.
    """
    trace = current()
    may_wait = _is_under_branch() and not trace.plan.fills_caches
    trace.plan.has_waiting_calls |= may_wait
    if may_wait and _has_plain_result(function, given):
        return UNBOUND
    trace.usage.cached_calls.setdefault(function, active_builder().position)
    entry, key = CacheEntry(function, given, fills=not may_wait), (id(function), given, repr(given))
    return trace.outside.look_up_call(entry, (key, may_wait), function.__name__)


def _memo(function: Any, purpose: str) -> Value:
    """A dict that starts empty in each call of the compiled function."""
    trace, site = current(), (id(function), purpose)
    if site not in trace.memos:
        with trace.entry.at_start():
            trace.memos[site] = trace.settle(Cell({}, -1, dict, sites=(site,)))
    return trace.memos[site]


def _is_under_branch() -> bool:
    """A graph that is called may be."""
    graph = active_builder().graph
    while graph.graph is not None and graph.name not in ("then", "else"):
        graph = graph.graph
    return graph is not current().entry.graph


def _has_derivative(given: Value) -> bool:
    """Whether a derivative is being taken, and some argument is a run-time float."""
    floats = (
        slot for slot in slots([_form_of(_as_values(given))]) if not is_static(slot.values[0])
    )
    return bool(current().derivatives) and any(x.type.dtype.kind in "fc" for x in floats)  # type: ignore[attr-defined]


def _has_plain_result(function: Any, given: Value) -> bool:
    """Whether a callback could give the call's result, as a trial of the body shows."""
    try:
        body, value = _compiled_body(function, given[0], dict(given[1]))
    except RefusalError:
        return False
    body.graph.discard()
    return _can_cross(_form_of(value))


def _compiled_body(
    function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> tuple[Region, Value]:
    """Interpret the wrapped function in a region, which the caller splices in or discards."""
    value = None
    with Region("cached") as body, current().hiding(is_in_cached_body=True):
        if current().derivatives:
            call(caches.forget, _memo(function, "body"))
        value = call(function.__wrapped__, *args, **kwargs)
    return body, value


def _read_only(value: Value) -> Value:
    """Forbid writes to a result. It is a copy, so they would not reach the cache."""
    if isinstance(value, Cell):
        freeze(value, "it is a copy of what a function's cache holds")
    return replace(value, is_writable=None) if isinstance(value, Array) else value


@intrinsic(takes_choices=True)
def _fetch(function: Any, /, *args: Value, **kwargs: Value) -> Value:
    """A call with run-time arguments: a callback if one will do, or else the compiled body."""
    trace, given = current(), (args, tuple(kwargs.items()))
    argument = _form_of(_as_values(given))
    if not all(type(slot) is Slot and is_real_scalar(slot.type) for slot in slots([argument])):
        _refuse("takes more than real numbers, strings and records of those", given)
    writes = trace.outside.count_writes()
    body, value = _compiled_body(function, args, kwargs)
    has_written = trace.outside.count_writes() != writes
    is_quiet = not (has_written or any(map(reaches_outside, nested_nodes(body.graph))))
    result, is_in_try = _form_of(value, *_twins(value)), bool(trace.first_writes)
    if _can_cross(result) and not _has_derivative(given):
        body.graph.discard()
        if is_in_try and is_quiet:
            with trace.hiding(is_in_cached_body=True):
                call(caches.call_if, _fails(function, argument), function.__wrapped__, *given)
        return _delivered(function, argument, result)
    if not is_quiet:
        _refuse("has side effects", given)
    # The body gives the value. The callback fills the cache, and checks that the two agree.
    splice(body.graph, [], active_builder().anchor)
    commit(body.changes.items())
    if body.is_dead:
        raise DeadEndError
    checksum = stop_gradient(node_of(call(caches.checksum, value), FLOAT))
    verify = _Call(function, argument).verify
    callback(checksum, *_operands(argument), function=verify, outputs=0, key=function)
    return value


def _refuse(why: str, given: Value) -> NoReturn:
    cause = f"a cached function that {why} cannot be called here with computed arguments"
    refuse(cause, _ADVICE, integer_sources(given))


def _form_of(*values: Value) -> Form:
    return Unifier([{}] * len(values), None, 0, lambda _: Conflict("", "", None)).form(values)


def _as_values(given: Value) -> Value:
    """The arguments, with an equal copy of each frozen dataclass, which hits the cache too."""
    if isinstance(given, Cell) and is_hashed_by_fields(given.cls):
        return new_cell({k: _as_values(x) for k, x in contents(given).items()}, given.cls)
    if isinstance(given, Cell):
        _refuse("takes an object", given)
    return tuple.__new__(type(given), map(_as_values, given)) if isinstance(given, tuple) else given


def _twins(value: Value) -> list[Value]:
    """Stand-ins for a numeric result as a Python number and as a NumPy one.

    The cache may hold either, from a call with equal arguments of the other class.
    """
    dtypes = [dtype for dtype, _ in by_type(value) if dtype in PYTHON_CLASSES]
    return [Number(Node(scalar(x), None), is_python) for x in dtypes for is_python in (True, False)]


def _can_cross(result: Form) -> bool:
    """Whether a callback can give this result: real numbers, and real arrays of known shapes."""
    if any(isinstance(x, (Box, Pointer)) for x in walk([result])):
        return False
    types: list[Any] = [slot.type for slot in slots([result])]
    return not any(None in x.shape or x.dtype.kind == "c" for x in types)


def _operands(argument: Form) -> list[Node]:
    return [stop_gradient(x) if x.dtype.kind == "f" else x for x in nodes_on(0, [argument])]


def _fails(function: Any, argument: Form) -> Value:
    """A run-time bool: whether the call raises in CPython."""
    blank, attempt = zeros_like(empty((), BOOL)), _Call(function, argument).attempt
    found = callback(blank, *_operands(argument), function=attempt, outputs=1, key=function)
    return Number(items_of(found)[0], True)


def _delivered(function: Any, argument: Form, result: Form) -> Value:
    """The call's result, as a callback gives it."""
    types: list[Any] = [slot.type for slot in slots([result])]
    blanks = [zeros_like(empty(x.shape, x.dtype)) for x in types]
    fetch = partial(_Call(function, argument).deliver, result)
    found = callback(
        *blanks, *_operands(argument), function=fetch, outputs=len(types), key=function
    )
    pairs = zip(items_of(found), types, strict=True)
    return instantiate(
        [result], [with_type(ref(x), t) if isinstance(t, Ref) else x for x, t in pairs]
    )[0]


class _Call:
    """The callbacks that call `function`. The last arrays of each are the slots of `argument`."""

    def __init__(self, function: Any, argument: Form) -> None:
        self._function, self._argument, self._inputs = function, argument, slots([argument])

    def _answer(self, arrays: Sequence[Any], *tolerated: type[Exception]) -> Any:
        """The call's result in CPython, or MISSING if it raises one of `tolerated`."""
        pairs = zip(arrays[len(arrays) - len(self._inputs) :], self._inputs, strict=True)
        numbers = (array.item() if slot.traits[0] else array[()] for array, slot in pairs)
        args, kwargs = Decoder(Encoder(())).decode(self._argument, numbers)
        with in_python(self._function), suppress(*tolerated):
            return self._function(*args, **dict(kwargs))
        return MISSING

    def attempt(self, has_failed: Any, *arrays: Any) -> None:
        """Set `has_failed` to whether the call raises."""
        has_failed[...] = self._answer(arrays, Exception) is MISSING

    def verify(self, checksum: Any, *arrays: Any) -> None:
        """Raise unless the cached result has the checksum that the compiled body's has."""
        cached, own = caches.checksum(self._answer(arrays)), float(checksum)
        if math.isfinite(cached + own) and not math.isclose(
            cached, own, rel_tol=_ROUNDING, abs_tol=1e-12
        ):
            raise ValueError(_OUTDATED)

    def deliver(self, result: Form, *arrays: Any) -> None:
        """Put the call's result into the first arrays, which are the slots of `result`."""
        answer = self._answer(arrays)
        try:
            fields = Encoder(()).flattened(result, answer)
        except MismatchError:
            raise ValueError(_OUTDATED) from None
        for target, field in zip(arrays, fields, strict=False):
            target[...] = field
