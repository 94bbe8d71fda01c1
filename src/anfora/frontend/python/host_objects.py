"""Python's operations on host values: attributes, subscripts, operators, iteration and `with`."""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import (
    FunctionType,
    MappingProxyType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import Any

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.flow.loops import LoopControl, repeat, run_unless_stopped
from anfora.frontend.python.conditions import either
from anfora.frontend.python.identity import is_identical
from anfora.frontend.state.classes import is_cython_function, is_foreign, is_of_opaque_package
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.hosting import ByName, Conduct, Cursor
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current, new_cell, write
from anfora.frontend.state.values import (
    UNBOUND,
    UNUSED,
    Array,
    Cell,
    Host,
    Indexed,
    Method,
    Number,
    Value,
)
from anfora.ir import active_builder
from anfora.ops.control import UNBOUNDED

_MOST_UNROLLED = 64
_OF_CONTAINERS = ("builtins", "collections", "numpy", "pandas")


def attribute_of(value: Host, name: str) -> Value:
    if name == "__class__":
        return value.cls
    member = inspect.getattr_static(value.cls, name, None)
    is_builtin = isinstance(member, (MethodDescriptorType, WrapperDescriptorType))
    is_builtin |= is_cython_function(member)
    if is_builtin or (isinstance(member, FunctionType) and not is_users(member)):
        if name == "get" and value.cls is dict:
            return Method(_get, value)
        host_for(value)
        return Method(ByName(name), value)
    if value.unopened is None and _is_found(found := _member(value, name, is_item=False)):
        return found
    return host_for(value).call(getattr, (value, name))


def has_attribute(value: Host, name: str) -> Value:
    host = host_for(value)
    if (found := _member(value, name, is_item=False)) is NotImplemented:
        return host.call(hasattr, (value, name))
    return _is_bound(found)


def _member(value: Host, key: Value, *, is_item: bool) -> Value:
    host = current().host
    return host.member(value, key, is_item=is_item) if host else NotImplemented


def _is_found(member: Value) -> bool:
    return member is not NotImplemented and _is_bound(member) is True


def _is_bound(member: Value) -> Value:
    return with_options([member], lambda option: option is not UNBOUND)


@intrinsic(takes_choices=True)
def _get(table: Host, key: Value, default: Value = None, /) -> Value:
    if (found := _member(table, key, is_item=True)) is NotImplemented:
        return read_item(ByName("get"), table, key, default)
    return with_options([found], lambda option: default if option is UNBOUND else option)


def is_users(function: FunctionType) -> bool:
    """Whether a method of a host value is worth compiling."""
    return not (is_foreign(function) or is_of_opaque_package(function.__module__ or ""))


def is_sparingly_read(value: Host) -> bool:
    """Whether to read one item of a large dict in CPython, rather than copy all of it in."""
    trace = current()
    is_repeated = trace.loop_histories or not all(
        x.is_finished for x in trace.specialisations.values()
    )
    return value.cls is dict and not is_repeated and trace.host is not None


def read_item(
    function: Callable[..., Any], container: Host, *keys: Value, gives: Any = None
) -> Value:
    """`function(container, *keys)`, which is `getitem`, `get`, `contains` or `len`."""
    if function in (operator.getitem, operator.contains):
        found = _member(container, keys[0], is_item=True)
        if function is operator.contains and found is not NotImplemented:
            return _is_bound(found)
        if _is_found(found):
            return found
    host = current().host if is_sparingly_read(container) else host_for(container)
    assert host is not None
    return host.call(function, (container, *keys), gives=gives)


def has_floats(value: Value) -> bool:
    """Whether this is or holds a compiled float, which a derivative might pass through."""
    if isinstance(value, Cell):
        return value.cls is not None
    if isinstance(value, tuple):
        return any(map(has_floats, value))
    return isinstance(value, (Array, Number)) and value.node.dtype.kind in "fc"


def on_arrays(
    function: Value,
    compiled: Callable[..., Value],
    operands: Sequence[Value],
    kwargs: Mapping[str, Value] = MappingProxyType({}),
) -> Value:
    """Arithmetic on some host values. CPython does it, unless it meets floats in a derivative."""
    n = next((n for n, x in enumerate(operands) if isinstance(x, Host)), None)
    if n is None:
        return compiled(*operands)
    host = host_for(operands[n])
    if not (current().is_in_derivative and any(map(has_floats, (*operands, *kwargs.values())))):
        return host.call(function, operands, kwargs)
    return host.array_of(
        operands[n],
        lambda x: on_arrays(function, compiled, [*operands[:n], x, *operands[n + 1 :]], kwargs),
    )


def items_of(iterable: Host) -> Indexed | Callable[[Callable[[Value], None], LoopControl], None]:
    """A source of a loop's items, each of which CPython gives."""
    host, conduct = host_for(iterable), _conduct_of_iteration(iterable.cls)
    cursor = host.call(Cursor, (iterable,), conduct=conduct, gives=Cursor)
    trace, place = current(), (current().site, active_builder().position)

    def item_at(n: Value, gives: Any = None) -> Value:
        trace.site, active_builder().position = place  # The journal knows an op by its place.
        step = Cursor.at if conduct is Conduct.PURE else Cursor.step
        return host.call(step, (cursor, n), conduct=conduct, gives=gives)

    if conduct is Conduct.PURE and _has_fixed_length(iterable.cls):
        length = host.call(len, (iterable,))
        return Indexed(lambda: length, item_at, True)

    def unroll(body: Callable[[Value], None], control: LoopControl) -> None:
        ended: list[int] = []

        def trip(n: int) -> None:
            item = item_at(n)
            is_over = is_identical(item, Cursor.END)
            if n > _MOST_UNROLLED or not isinstance(is_over, bool):
                refuse("the number of these items must be small, and known when compiling")
            ended.append(n) if is_over else body(item)

        for n in itertools.count():
            if not run_unless_stopped(control, partial(trip, n)) or ended:
                return

    def run(body: Callable[[Value], None], control: LoopControl) -> None:
        if control.must_unroll:
            return unroll(body, control)
        is_done = new_cell(False)

        def trip(n: Value) -> None:
            write(is_done, False)
            item = item_at(n, Cursor.END)
            arms = partial(write, is_done, True), lambda: body(narrowed(item))
            branch(is_identical(item, Cursor.END), *arms, lambda: control.is_live)

        def has_stopped() -> Value:
            return either(control.has_stopped(), is_done.value)

        return repeat(UNBOUNDED, trip, replace(control, has_stopped=has_stopped))

    return run


def _has_fixed_length(cls: type) -> bool:
    """Whether `len` counts the items, and no loop changes it. A frame's counts rows instead."""
    is_array = hasattr(cls, "__array__") and hasattr(cls, "__len__")
    return issubclass(cls, (tuple, str)) or (is_array and not hasattr(cls, "columns"))


def _conduct_of_iteration(cls: type) -> Conduct:
    package = cls.__module__.partition(".")[0]
    if hasattr(cls, "__next__") or package not in _OF_CONTAINERS:
        return Conduct.OBSERVER if package == "tqdm" else Conduct.UNKNOWN
    return Conduct.PURE


@intrinsic()
def enter_on_host(manager: Host) -> Value:
    return host_for(manager).call(ByName("__enter__"), (manager,))


@intrinsic(takes_choices=True)
def leave_on_host(manager: Host, cls: Value, error: Value, _: Value) -> Value:
    """`__exit__`. Its result only counts if there is an exception."""
    gives = UNUSED if error is None else None
    return host_for(manager).call(ByName("__exit__"), (manager, cls, error, None), gives=gives)
