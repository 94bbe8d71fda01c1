"""Emits host ops. It implements `Hosting`, in `frontend/state/hosting.py`."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from anfora.analysis.aliases import base_of
from anfora.boundary.host_state import Exposure
from anfora.errors import TrapError
from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.fallbacks import add_need, has_need, require_real_contexts, variety_of
from anfora.frontend.host import outlines
from anfora.frontend.host.activity import may_be_active
from anfora.frontend.host.boxing import Boxer, Operands
from anfora.frontend.host.conduct import (
    captures_output,
    changes_unwatched,
    conduct_of,
    conduct_of_object,
    is_extension_routine,
    overwritable,
    refuse_if_unfit,
    spells_floats,
)
from anfora.frontend.host.guessing import Samples
from anfora.frontend.host.loggers import users_handlers
from anfora.frontend.host.members import holder_for
from anfora.frontend.host.notes import OpKey
from anfora.frontend.host.outlines import Observation
from anfora.frontend.host.running import HostOp
from anfora.frontend.host.unboxing import Unboxer, contents_of
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.state.checks import Limit, fail
from anfora.frontend.state.classes import is_immutable
from anfora.frontend.state.experience import Experience, Need
from anfora.frontend.state.hosting import ByName, Conduct
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusal_error import Reason
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, current, freeze, write
from anfora.frontend.state.values import (
    UNUSED,
    WHOLE,
    Array,
    Cell,
    Escaped,
    Host,
    Iterator,
    Method,
    Value,
    class_of,
    describe,
    is_static,
    is_stored,
    python_number,
    refuse_host,
)
from anfora.ir import Node, active_builder
from anfora.ir.remarks import remark
from anfora.library.core.array_likes import Expected
from anfora.library.core.by_name import real_class
from anfora.llvm.runtime import MOST_REPORTED_VALUES
from anfora.ops.arrays.memory import load, ref, store, view_or_copy
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.containers import items_of
from anfora.ops.elementwise.logic import equal
from anfora.ops.host import Counts, call_host

_TAKING_ALL = (dict, set, frozenset, tuple, sorted, sum, min, max)
"""They use up an iterator at once, so a list of its items will do."""
_CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time)


def _call_host(op: HostOp, boxer: Boxer, gives: Counts) -> tuple[list[Node], list[Node]]:
    if len(boxer.arrays) + sum(x.shape.count(None) for x in boxer.arrays) >= MOST_REPORTED_VALUES:
        refuse("this has too many arrays to hand to CPython at once")
    operands, given = (
        (*boxer.words, *boxer.reals, *boxer.arrays),
        (len(boxer.words), len(boxer.reals)),
    )
    results = items_of(call_host(*operands, function=op, outputs=0, given=given, gives=gives))
    return results[: gives[0]], results[gives[0] :]


def _declared(gives: Any) -> tuple[outlines.Outline, ...]:
    """The options that an op starts with: see `Hosting.call`."""
    if gives is None:
        return ()
    if gives is UNUSED or gives is NoneType:
        return (outlines.Constant(None),)
    if isinstance(gives, Expected):
        shape = tuple(size if is_static(size) else None for size in gives.shape)
        return (outlines.Dense(np.dtype(gives.dtype), shape, False, True, len(shape) < 2),)
    if isinstance(gives, tuple):
        return (outlines.Group(type(gives), None, tuple(_declared(x)[0] for x in gives)),)
    if not isinstance(gives, type):
        return (outlines.Constant(gives),)
    is_number = issubclass(gives, (int, float, np.number, np.bool_))
    return (outlines.Scalar(gives) if is_number else outlines.Object(gives),)


def _outputs_among(
    tracked: Sequence[Value], kwargs: Mapping[str, Value], scratch: Sequence[Value]
) -> frozenset[int]:
    """The arrays that count as written even if their numbers stay the same.

    Those of `scratch` may be written in NumPy's layout, although their copies are not.
    """
    outputs = [kwargs[name] for name in ("out", "output") if isinstance(kwargs.get(name), Array)]
    outputs += (x for x in scratch if _may_differ_in_layout(x) and x.is_writable)
    return frozenset(n for n, x in enumerate(tracked) if any(x is y for y in outputs))


def _may_differ_in_layout(operand: Value) -> bool:
    """Whether this is an array that may not be C-contiguous in NumPy, as an op's copy of it is."""
    return isinstance(operand, Array) and not (
        operand.is_c_ordered and operand.node.type.contiguous
    )


def _maybe_a_view(array: Array) -> Array:
    """A copy, which the program is refused for telling from the array itself."""
    view_or_copy(array.node, duplicate := ref(load(array.node)))
    return replace(array, node=duplicate)


def _key_of(operand: Value) -> Hashable:
    """Names and positions count, so that each trip of an unrolled loop has its own observation."""
    is_name = type(operand) in (str, int, ByName) or isinstance(operand, (type, FunctionType))
    return operand if is_name else variety_of(operand)


def _reads_state(callee: Value, conduct: Conduct, operands: Operands) -> bool:
    if conduct in (Conduct.UNKNOWN, Conduct.GATHER):
        return conduct is Conduct.UNKNOWN
    if conduct is Conduct.OBSERVER and name_of(callee) in ("__enter__", "__exit__"):
        return False
    if conduct is Conduct.DRAW:
        return bool(operands.handles or operands.are_real)
    is_read = any(callee is x for x in (getattr, hasattr, vars))
    owner = getattr(callee, "__self__", None)
    is_read |= not (owner is None or is_immutable(owner))
    return bool(is_read or operands.handles or operands.are_real)


def name_of(callee: Value) -> str:
    if isinstance(callee, ByName):
        return callee.name
    return str(getattr(callee, "__name__", "")) if is_static(callee) else ""


class HostCalls:
    def __init__(self, experience: Experience, inputs: Parameters) -> None:
        self.experience, self._inputs = experience, inputs
        self._samples = Samples(experience, inputs)
        self._shared: dict[Node, Hashable] = {}
        """The copies of arrays to which Python has another way, with the ops that gave them."""

    def call(
        self,
        callee: Value,
        args: Sequence[Value],
        kwargs: Mapping[str, Value] | None = None,
        *,
        reason: Reason | None = None,
        conduct: Conduct | None = None,
        gives: Any = None,
    ) -> Value:
        site, discarded = current().discarded
        gives = UNUSED if discarded is callee and site == current().site else gives
        if isinstance(callee, Method) and isinstance(callee.function, ByName):
            callee, args = callee.function, (callee.receiver, *args)
        if gives is None and any(callee is clock for clock in _CLOCKS):
            gives, conduct = float, Conduct.PURE
        if args and isinstance(args[0], Iterator) and any(callee is x for x in _TAKING_ALL):
            args = call(list, args[0]), *args[1:]
        keywords = dict(kwargs or {})

        def with_these(function: Value, *values: Value) -> Value:
            given = dict(zip(keywords, values[len(args) :], strict=True))
            return self._emit(function, values[: len(args)], given, reason, conduct, gives)

        return with_options([callee, *args, *keywords.values()], with_these)

    def array_of(self, value: Host, use: Callable[[Value], Value]) -> Value:
        if value.unopened is not None:
            refuse_host(value)
        if value.cls not in (np.ndarray, list, tuple, range):
            refuse_host(value)
        array = self.call(np.array, [value], conduct=Conduct.PURE)
        if not isinstance(array, Array):
            refuse_host(value)
        result = use(replace(array, is_writable=None))
        parts = result if isinstance(result, tuple) else [result]
        if any(isinstance(x, Array) and base_of(x.node) is base_of(array.node) for x in parts):
            if value.cls is np.ndarray:  # A view of the copy would miss later changes.
                refuse_host(value)
            return replace(result, is_writable=True) if isinstance(result, Array) else result
        return result

    def member(self, value: Host, key: Value, *, is_item: bool) -> Value:
        is_input = type(value.handle) is int and value.handle < 0
        if not (is_input and is_static(key)) or value.is_varied or has_need(Need.REAL_MEMBERS):
            return NotImplemented
        path, (_, route) = list(self._inputs.host_inputs.items())[~value.handle]
        if self._has_been_changed(self._inputs.describer.objects[path][0], key):
            self.experience.host_owned[path] = "code that runs in CPython changes this", None, ""
        if path in self.experience.host_owned or changes_unwatched(value.cls):
            return NotImplemented
        current().usage.has_members = True
        if isinstance(route.start, int):
            is_direct = is_item and value.cls is dict and type(key) is str and not route.steps
            return self._inputs.item_of_argument(route.start, key) if is_direct else NotImplemented
        if (holder := holder_for(value.cls, route, key, is_item=is_item)) is None:
            return NotImplemented
        holder = self.experience.members.setdefault((path, key, is_item), holder)
        if (id(holder), "value") in self.experience.host_owned:
            return NotImplemented
        self._inputs.member_owners[path] = route
        return current().outside.look_up(holder, "value", str(key))

    def _has_been_changed(self, owner: Any, key: Any) -> bool:
        """Whether a host op of this call has changed a member, which a lookup would not see."""
        holders = map(id, (owner, getattr(owner, "__dict__", None)))
        changes = filter(None, map(self.experience.changed.get, holders))
        return any(key in keys or WHOLE in keys for _, keys in changes)

    def take_over(self, cell: Cell, reason: Reason) -> Value:
        freeze(cell, None)
        host = self.call(copy.copy, [cell], reason=reason, conduct=Conduct.PURE, gives=cell.cls)
        _escape(cell, host)
        return host

    def _emit(
        self,
        callee: Value,
        args: Sequence[Value],
        kwargs: Mapping[str, Value],
        reason: Reason | None,
        conduct: Conduct | None,
        gives: Any,
    ) -> Value:
        trace, position, is_unused = current(), active_builder().position, gives is UNUSED
        refuse_if_unfit(callee, args, kwargs)
        require_real_contexts()
        is_ordinary = conduct is None
        if captures_output(callee, args, kwargs):
            add_need(Need.REAL_OUTPUT)
        conduct, name = conduct or _conduct(callee, args, kwargs, is_unused), name_of(callee)
        boxer = Boxer(self, self._inputs)
        operands = boxer.box_call(callee, args, kwargs)
        if conduct is Conduct.UNKNOWN:
            trace.usage.has_unknown_code = True
            boxer.constants += users_handlers(callee)
            self.require_originals(boxer.tracked)
        syntax = trace.site[1] if isinstance(trace.site, tuple) else None
        tracked = tuple(map(variety_of, boxer.tracked))
        given = tuple(map(_key_of, (callee, *args, *kwargs.values())))
        key = OpKey(position, (syntax, name, is_unused), tracked, given)
        scratch = overwritable(callee, args, kwargs)
        expected = Observation(_declared(gives), _outputs_among(boxer.tracked, kwargs, scratch))
        observation = self.experience.observations.get(key) or expected
        sample = self._samples.result(
            is_ordinary and conduct is Conduct.PURE, (callee, *args), kwargs, key
        )
        if not observation.options:
            observation = replace(expected, options=self._samples.guess(sample, key), is_guess=True)
        cause, inner, _ = reason or (f"{_subject(callee, args)} runs in CPython", None, "")
        remark("python", position, lambda: cause)
        own = (x for x in reversed(trace.activations) if not x.is_library)
        is_recursive = any(not x.is_finished for x in trace.specialisations.values())
        op = HostOp(
            self.experience,
            key,
            observation,
            conduct,
            Exposure(position, cause),
            operands,
            namespace=next((x.globals for x in own), {}),
            reads_state=_reads_state(callee, conduct, operands),
            is_in_derivative=trace.is_in_derivative and not trace.held,
            is_in_try=bool(trace.first_writes) or is_recursive,
            is_unused=is_unused,
            inner_position=inner if inner != position else None,
            may_see=conduct is Conduct.UNKNOWN and may_be_active((*boxer.reals, *boxer.arrays)),
            spells=spells_floats(name, args),
        )
        left = sorted(observation.changed | observation.kept)
        counts = op.first_left + len(left), outlines.room_for(observation.options)[1]
        words, reals = _call_host(op, boxer, counts)
        trace.usage.has_host_ops = True
        trace.usage.has_traps |= not (
            conduct is Conduct.OBSERVER and is_unused and not op.is_in_try
        )
        if not observation.options:
            remark("python", position, lambda: "what follows is compiled once this has run")
            fail(Limit(TrapError, ()))
        if scratch or is_extension_routine(callee):  # They write in place only if the layout suits.
            for number in observation.changed:
                if _may_differ_in_layout(boxer.tracked[number]):
                    boxer.tracked[number] = _maybe_a_view(boxer.tracked[number])
        for n, number in enumerate(left):
            self._take_back(boxer, number, words[op.first_left + n], observation)
        if conduct is Conduct.UNKNOWN:
            _pin_captured_variables(boxer)
        result = self._result(key, observation.options, words, reals, boxer.tracked)
        self._samples.note(result, sample)
        return result

    def require_originals(self, operands: Sequence[Value]) -> None:
        arrays = (base_of(x.node) for x in operands if isinstance(x, Array))
        if givers := {self._shared[x] for x in arrays if x in self._shared}:
            self.experience.left_on_host |= givers
            for giver in givers:
                self.experience.observations.pop(giver, None)
            raise ReplanError

    def _result(
        self,
        key: Hashable,
        options: Sequence[outlines.Outline],
        words: Sequence[Node],
        reals: Sequence[Node],
        tracked: Sequence[Value],
    ) -> Value:
        def from_option(n: int) -> Value:
            def unboxed() -> Value:
                unboxer = Unboxer(iter(words[1:]), iter(reals), tracked)
                value = unboxer.value(options[n])
                self._shared |= dict.fromkeys(unboxer.shared, key)
                return value

            if n + 1 == len(options):
                return unboxed()
            is_it = python_number(equal(words[0], n))
            return branch(is_it, unboxed, partial(from_option, n + 1), chooses_dtypes=True)

        return from_option(0)

    def _take_back(self, boxer: Boxer, number: int, handle: Node, observation: Observation) -> None:
        """Bring compiled code up to date with an operand whose copy the op changes or keeps."""
        value = boxer.tracked[number]
        if isinstance(value, Cell):
            is_changed = number in observation.changed
            if value.frozen and not is_changed:
                return
            if is_stored(value):
                refuse(f"this changes or keeps {describe(value)} that lives in compiled code")
            _escape(value, Host(_real_class_of(value), None, False, python_number(handle)))
            return
        if number in observation.changed:
            others = (x for x in boxer.tracked if isinstance(x, Array) and x is not value)
            if not value.is_writable or any(_may_overlap(x, value) for x in others):
                refuse("this writes to an array that may be read-only, or that it may have twice")
            store(value.node, contents_of(handle, sizes_of(value.node), value.node.dtype))
        if number in observation.kept:
            view_or_copy(value.node, ref(load(value.node)), is_kept=True)


def _may_overlap(first: Array, second: Array) -> bool:
    """Whether two arrays may share memory. The running op compares the caller's own."""
    bases = base_of(first.node), base_of(second.node)
    is_traced = (getattr(x, "op", None) is ref or x in current().entry.stored_dtypes for x in bases)
    return bases[0] is bases[1] or not all(is_traced)


def _escape(cell: Cell, host: Host) -> None:
    """From here on, the code that names a container gets the host value in its place."""
    cause = f"{describe(cell)} is left to CPython on some paths only"
    write(cell, Escaped(cause, "", active_builder().position, host=host))


def _pin_captured_variables(boxer: Boxer) -> None:
    """A function that CPython may keep has copies of its variables, so those must not change."""
    for closure in boxer.closures:
        for cell in (*closure.cells, closure.attributes):
            if isinstance(cell, Cell) and not is_stored(cell):
                freeze(cell, cell.frozen or "a function that has been handed to CPython uses it")


def _real_class_of(value: Value) -> type:
    return value.cls if isinstance(value, Host) else real_class(class_of(value)) or class_of(value)


def _conduct(
    callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value], is_unused: bool
) -> Conduct:
    if not is_static(callee):
        return conduct_of_object(callee, (*args, *kwargs.values()))
    owner = _real_class_of(args[0]) if isinstance(callee, ByName) else callee
    conduct = conduct_of(owner, name_of(callee), args, kwargs)
    # A call whose result is dropped is made for its effect, whatever its package and its name.
    is_for_effect = is_unused and any(isinstance(x, Host) for x in (*args, *kwargs.values()))
    return Conduct.UNKNOWN if conduct is Conduct.PURE and is_for_effect else conduct


def _subject(callee: Value, args: Sequence[Value]) -> str:
    hosts = [x for x in (callee, *args) if isinstance(x, Host)]
    if isinstance(callee, ByName):
        return f"{getattr(args[0], 'cls', type(args[0])).__name__}.{callee.name}()"
    return f"this use of {describe(hosts[0])}" if hosts else f"{name_of(callee) or 'this call'}()"
