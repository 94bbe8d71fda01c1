"""Calls of a `functools.cache` or `lru_cache` that was made outside the compiled code.

Its cache is Python's own, so the call is made in CPython: with constant arguments when the compiled
call begins, as a global is read, and otherwise as a callback.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from anfora.analysis.nesting import nested_nodes, splice
from anfora.frontend.coherence import in_python
from anfora.frontend.decoding import Decoder
from anfora.frontend.encoding import Encoder, MismatchError
from anfora.frontend.faults import DeadEndError, origins, refuse, require_supported
from anfora.frontend.forms import Box, Form, Pointer, Unifier, instantiate, nodes_on, slots, walk
from anfora.frontend.trace import Region, call, commit, current
from anfora.frontend.trees import leaf_nodes
from anfora.frontend.values import UNBOUND, Cell, Conflict, Value, is_static
from anfora.ir import Effect, Node, active_builder
from anfora.ir.types import Ref
from anfora.layout import MISSING
from anfora.library import iterators
from anfora.ops.callback import callback
from anfora.ops.containers import items_of
from anfora.ops.control import graphs_run_by
from anfora.ops.creation import empty, zeros_like
from anfora.ops.logic import equal, not_equal
from anfora.ops.memory import ref
from anfora.ops.reductions import all_true
from anfora.ops.transforms import stop_gradient
from anfora.ops.views import with_type

_ADVICE = "Call it outside and pass the result in, or call its __wrapped__."
_OUTDATED = (
    "this function's cache holds a result that the function would no longer give, so the "
    "derivative is not known: call its cache_clear()"
)


class CacheEntry:
    """Holds what a cached call gives, as a lookup wants it."""

    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._function, self._args, self._kwargs = function, args, kwargs

    @property
    def value(self) -> Any:
        self._last = MISSING  # The entry only borrows it, and the cache need not keep it.
        with suppress(Exception):  # The compiled body then raises it, if the call is reached.
            self._last = self._function(*self._args, **self._kwargs)
        return self._last


def call_memoised(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    trace = current()
    if trace.is_in_cached_body:
        return _with_own_cache(function, args, kwargs)
    given = (tuple(args), tuple(kwargs.items()))
    if is_static(given):
        entry, key = CacheEntry(function, args, kwargs), (id(function), given, repr(given))
        trace.inputs.cached_calls.setdefault(function, active_builder().position)
        if (value := trace.inputs.look_up_call(entry, key, function.__name__)) is not UNBOUND:
            return value
    return _called_back(function, args, kwargs)


def _with_own_cache(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    trace, site = current(), (id(function), dict)
    if id(function) not in trace.inputs.memos:
        with trace.inputs.at_start():
            trace.inputs.memos[id(function)] = trace.settle(Cell({}, -1, dict, sites=(site,)))
    return call(
        iterators.recall, trace.inputs.memos[id(function)], function.__wrapped__, *args, **kwargs
    )


def _called_back(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """The body is compiled for the type of its result, and is only kept if it has a derivative."""
    trace, given = current(), (tuple(args), tuple(kwargs.items()))
    writes, value = trace.inputs.count_writes(), None
    with Region("cached") as body, trace.in_cached_body():
        value = _with_own_cache(function, args, kwargs)
    argument, result = _form_of(given, given), _form_of(value, given)
    operands = list(map(_held, nodes_on(0, [argument])))
    has_derivative = trace.derivatives and any(x.dtype.kind == "f" for x in operands)
    if has_derivative:
        talks = (x for x in nested_nodes(body.graph) if x.op.effects & Effect.OUTSIDE)
        if trace.inputs.count_writes() > writes or not all(map(graphs_run_by, talks)):
            refuse("a cached function that has side effects cannot be differentiated", _ADVICE)
        splice(body.graph, [], active_builder().anchor)
        commit(body.changes.items())
    else:
        body.graph.discard()
    if body.is_dead and has_derivative:
        raise DeadEndError
    blanks = [zeros_like(empty(slot.type.shape, slot.type.dtype)) for slot in slots([result])]  # type: ignore[attr-defined]
    run = _Call(function, argument, result)
    found = items_of(callback(*blanks, *operands, function=run, outputs=len(blanks), key=function))
    pairs = zip(found, slots([result]), strict=True)
    nodes = [with_type(ref(x), slot.type) if isinstance(slot.type, Ref) else x for x, slot in pairs]
    (cached,) = instantiate([result], nodes)
    if not has_derivative:
        return cached
    for pair in zip(leaf_nodes(cached), leaf_nodes(value), strict=True):
        require_supported(_agree(*pair), ValueError, _OUTDATED)
    return value


def _held(node: Node) -> Node:
    return stop_gradient(node) if node.dtype.kind == "f" else node


def _agree(cached: Node, own: Node) -> Node:
    """Up to what compiled code may round differently."""
    own = stop_gradient(own)
    is_near = (
        abs(cached - own) <= np.finfo(own.dtype).eps ** 0.5 * abs(own) + np.finfo(own.dtype).eps
    )
    return all_true(
        is_near | equal(cached, own) | (not_equal(cached, cached) & not_equal(own, own))
    )


def _form_of(value: Value, arguments: Value) -> Form:
    """Of what can cross to Python and back in operands: numbers, and arrays of known shapes."""
    unifier = Unifier([{}], None, 0, lambda _: Conflict("", "", None))
    form = unifier.form([value])
    has_identity = any(isinstance(x, (Box, Pointer)) for x in walk([form]))
    types: list[Any] = [] if has_identity else [slot.type for slot in slots([form])]
    if (
        has_identity
        or unifier.conflicts
        or any(None in x.shape or x.dtype.kind == "c" for x in types)
    ):
        refuse(
            "with arguments that are computed, a cached function can only take and give real "
            "numbers, strings, arrays of known shape and tuples of those",
            _ADVICE,
            origins(arguments),
        )
    for slot in slots([form]):
        if isinstance(slot.type, Ref):  # A write to the copy would not reach the cache.
            slot.facts = (None, *slot.facts[1:])
    return form


class _Call:
    """Takes arrays for the slots of the result, and then those of the arguments."""

    def __init__(self, function: Any, argument: Form, result: Form) -> None:
        self._function, self._argument, self._result = function, argument, result

    def __call__(self, *arrays: Any) -> None:
        encoder, inputs = Encoder(()), slots([self._argument])
        pairs = zip(arrays[len(arrays) - len(inputs) :], inputs, strict=True)
        numbers = (x.item() if slot.facts[0] else x[()] for x, slot in pairs)
        args, kwargs = Decoder(encoder).decode(self._argument, numbers)
        with in_python():
            answer = self._function(*args, **dict(kwargs))
        try:
            fields = encoder.flattened(self._result, answer)
        except MismatchError:
            kind = type(answer).__name__
            raise TypeError(f"this cached {kind} is not what the function gives now") from None
        for target, field in zip(arrays, fields, strict=False):
            target[...] = field
