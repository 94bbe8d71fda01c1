"""Iteration. An iterable pushes its items into the body of the loop that consumes it."""

from __future__ import annotations

import enum
import functools
import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from anfora.frontend.flow.branches import always_live, branch, nothing
from anfora.frontend.flow.choices import on_options, with_options
from anfora.frontend.flow.fallbacks import offering, offering_to_host
from anfora.frontend.flow.loops import (
    MOST_UNROLLED_TRIPS,
    LoopControl,
    is_heavy,
    is_short,
    repeat,
    run_unless_stopped,
    unrolling,
)
from anfora.frontend.flow.storage import MOST_FIXED_ITEMS, header, length_of, row_at
from anfora.frontend.python import host_objects
from anfora.frontend.python.conditions import either
from anfora.frontend.python.containers import (
    are_alike,
    character_at,
    define_method,
    get_item,
    in_rows,
    request_for_rows,
)
from anfora.frontend.python.objects import special_method
from anfora.frontend.state import kinds
from anfora.frontend.state.checks import require, throw
from anfora.frontend.state.experience import Need
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import fresh, node_of
from anfora.frontend.state.refusals import (
    Concession,
    constant,
    integer_sources,
    refuse,
    storage_for,
)
from anfora.frontend.state.trace import call, contents, current, entries, new_cell, write
from anfora.frontend.state.values import (
    KEYED,
    MAPPINGS,
    SEQUENCES,
    SETS,
    Array,
    Cell,
    Choice,
    DictView,
    Host,
    Indexed,
    Iterator,
    Number,
    Range,
    Value,
    class_of,
    describe,
    is_one_of,
    is_resizable,
    python_number,
)
from anfora.library.core import table_intrinsics
from anfora.library.python import hash_tables
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import element_at
from anfora.ops.control import UNBOUNDED
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.elementwise.logic import equal

Body = Callable[[Value], None]
"""Interprets one trip of a loop, given its item."""
Source = Indexed | Callable[[Body, LoopControl], None]
"""Where items come from: by position, or from a generator, which runs a body for each."""

_PARTS_OF_ROWS: dict[str, Callable[[Value], Value]] = {
    "keys": lambda row: row[0],
    "values": lambda row: row[1],
    "items": lambda row: row,
}
"""What each view of a dict shows of a row."""


def new_iterator(source: Source, *, is_long: bool = False) -> Iterator:
    return Iterator(source, new_cell(False), new_cell(0), is_long)


def is_long(iterable: Value) -> bool:
    """Whether it is plain from the start that a list of the items will be resizable."""
    if isinstance(iterable, Iterator):
        return iterable.is_long or is_long(iterable.source)
    if isinstance(iterable, (Array, Range, range)):
        return not is_short(call(len, iterable))
    if isinstance(iterable, Indexed):
        return iterable.is_uniform and (iterable.may_change or not is_short(iterable.length()))
    return is_resizable(iterable.mapping if isinstance(iterable, DictView) else iterable)


def item_at(source: Indexed, position: Value) -> Value:
    """The item at `position`, which must be a constant unless the source is uniform."""
    if not source.is_uniform:
        position = constant(position, "a position among unlike items")
    return source.item(position)


def remainder(iterator: Iterator) -> Source:
    """What an iterator has left."""
    if iterator.is_used.value is not False:
        with offering(lambda x: x.made_on_host, iterator.is_used.sites[0][0]):  # type: ignore[index]
            refuse("this iterator may have been consumed already", "Make a list of it first.")
    source, taken = iterator.source, iterator.taken.value
    if taken == 0:
        return source  # type: ignore[no-any-return]
    return Indexed(
        lambda: python_number(maximum(node_of(source.length()) - node_of(taken), 0)),
        lambda i: item_at(source, python_number(node_of(i) + node_of(taken))),
        source.is_uniform,
        source.may_change,
        source.most,
    )


def started(iterable: Value, *, may_roll: bool = True) -> Source:
    """Begin an iteration, and give its source. An iterator is then used up.

    With `may_roll`, a long sequence goes into memory.
    """
    if isinstance(iterable, Iterator):
        source = remainder(iterable)
        write(iterable.is_used, True)
        return source
    if isinstance(iterable, Indexed):
        return iterable
    if isinstance(iterable, DictView):
        return _keyed_rows(iterable.mapping, _PARTS_OF_ROWS[iterable.part])
    if isinstance(iterable, Array):
        return _rows(iterable)
    if isinstance(iterable, (range, Range)):
        count = iterable.count if isinstance(iterable, Range) else len(iterable)
        start, step = node_of(iterable.start), node_of(iterable.step)
        return Indexed(lambda: count, lambda i: python_number(start + node_of(i) * step), True)
    if isinstance(iterable, Host):
        return host_objects.items_of(iterable)
    if method := special_method(iterable, "__iter__"):
        if special_method(iterator := call(method), "__next__"):
            with offering_to_host(iterator):
                refuse("a class with `__next__` is not supported", "Make `__iter__` a generator.")
        return started(iterator)
    if type(iterable) is frozenset and current().host:
        return started(tuple(iterable))
    if class_of(iterable) in SETS:
        with offering(lambda x: x.needs, Need.REAL_SETS):
            cause = "the order of a set's items is not known in compiled code"
            refuse(cause, "Iterate over sorted(it).")
    if is_one_of(iterable, KEYED):
        return _keyed_rows(iterable, lambda row: row[0])
    if is_resizable(iterable):
        return _stored_rows(iterable, lambda row: row)
    if may_roll and (copy := in_rows(iterable)):
        return _stored_rows(copy, lambda row: row)
    to_roll = functools.partial(request_for_rows, iterable, current().site)
    if is_one_of(iterable, (list, deque)):
        item = functools.partial(get_item, iterable)
        return Indexed(lambda: len(contents(iterable)), item, False, to_roll=to_roll)
    if isinstance(iterable, str):
        is_uniform = len(iterable) > MOST_FIXED_ITEMS
        return Indexed(lambda: len(iterable), functools.partial(character_at, iterable), is_uniform)
    if isinstance(iterable, (tuple, bytes, enum.EnumType)):
        items = tuple(iterable)
        return Indexed(lambda: len(items), items.__getitem__, False, to_roll=to_roll)
    cls = class_of(iterable)
    if not (hasattr(cls, "__iter__") or hasattr(cls, "__getitem__")):
        throw(TypeError, f"'{cls.__name__}' object is not iterable")
    return refuse(f"iterating over {describe(iterable)} is not supported", "Index it in a loop.")


def _rows(array: Array) -> Indexed:
    if not array.node.shape:
        throw(TypeError, "iteration over a 0-d array")

    def row(i: Value) -> Value:
        view = element_at(array.node, [node_of(i)])
        return array.view(view) if view.shape else fresh(load(view))

    return Indexed(lambda: python_number(dim(array.node, axis=0)), row, True)


def _stored_rows(container: Cell, pick: Callable[[Value], Value]) -> Indexed:
    """`pick` of each row of a resizable container."""
    version = header(container, kinds.VERSION)

    def length() -> Value:
        if container.cls is not list:
            message = f"{class_of(container).__name__} changed size during iteration"
            require(equal(header(container, kinds.VERSION), version), RuntimeError, message)
        return length_of(container)

    locate = _cursor_in(container) if container.cls in MAPPINGS else lambda i: i
    return Indexed(length, lambda i: pick(row_at(container, locate(i))), True, may_change=True)


def _cursor_in(mapping: Cell) -> Callable[[Value], Value]:
    """A function from a number in a dict's order to a row's position. See Note [Hash tables].

    It goes on from the row that it gave last, so a step in either direction takes constant time.
    """
    has_links = python_number(dim(header(mapping, kinds.LINKS), axis=0) > 0)
    last_number, last_position = new_cell(-1), new_cell(hash_tables.END)

    def locate(number: Value) -> Value:
        steps = python_number(node_of(number) - node_of(last_number.value))
        follow = functools.partial(call, hash_tables.follow_links, mapping, last_position.value)
        write(last_position, position := branch(has_links, lambda: follow(steps), lambda: number))
        write(last_number, number)
        return position

    return locate


def _keyed_rows(container: Cell, pick: Callable[[Value], Value]) -> Indexed:
    """`pick` of each row of a dict or a set. A row starts with its key."""
    if is_resizable(container):
        return _stored_rows(container, pick)
    read = entries if container.cls in SETS else contents
    keys = list(read(container))

    def length() -> int:
        if list(read(container)) != keys:
            refuse("a dict gains or loses keys during a loop over it")
        return len(keys)

    def row(i: int) -> tuple[Value, Value]:
        return keys[i], read(container)[keys[i]]

    def to_roll() -> set[Any]:
        is_uniform = are_alike([row(i) for i in range(length())])
        return storage_for(container, is_resizable=True) if is_uniform else set()

    return Indexed(length, lambda i: pick(row(i)), False, to_roll=to_roll)


def _view(part: str) -> Callable[[Cell], DictView]:
    def method(self: Cell) -> DictView:
        if not is_resizable(self):
            contents(self)  # If its order is not known, that is refused here, for the fallback.
        return DictView(part, self)

    return method


for _part in _PARTS_OF_ROWS:
    define_method(MAPPINGS, _part, _view(_part))


@intrinsic(table_intrinsics.members)
def members(iterable: Value) -> Value:
    """An iterable for code that does not depend on order, so it may be made of a set."""
    if isinstance(iterable, frozenset):
        return tuple(sorted(iterable, key=repr))
    return _keyed_rows(iterable, lambda row: row[0]) if is_one_of(iterable, SETS) else iterable


def for_each(iterable: Value, body: Body, control: LoopControl) -> None:
    """Interpret a loop that runs `body` for each item. It is unrolled if the items are unlike."""
    with_options([iterable], lambda option: _for_each(option, body, control))


def _for_each(iterable: Value, body: Body, control: LoopControl) -> None:
    rolling = Concession(current().site)
    source = started(iterable, may_roll=not control.must_unroll)
    if not isinstance(source, Indexed):
        run_unless_stopped(control, lambda: source(body, control))
    elif control.must_unroll:
        _unroll(source, body, control, set)
    elif not source.is_uniform:
        _unroll(source, body, control, source.to_roll)
    elif source.may_change:
        _until_the_end(source, body, control)
    elif control.unrolls_if_short and _is_open({rolling}) and is_short(count := source.length()):
        with unrolling(count):
            _unroll(source, body, control, lambda: {rolling})
    else:
        repeat(source.length(), lambda i: body(source.item(i)), control)


def _is_open(blame: set[Any]) -> bool:
    """Whether the plan could still grant something that `blame` asks for."""
    return bool(current().plan.open_storage(blame) or current().plan.open_concessions(blame))


def _until_the_end(source: Indexed, body: Body, control: LoopControl) -> None:
    """A loop that reads the length again after each trip, as the body may change it."""
    is_done = new_cell(python_number(node_of(source.length()) <= 0))

    def trip(i: Value) -> None:
        def test() -> None:
            write(is_done, python_number(node_of(i) + 1 >= node_of(source.length())))

        write(is_done, False)
        body(source.item(i))
        branch(control.has_stopped(), nothing, test, lambda: control.is_live)

    def has_stopped() -> Value:
        return either(control.has_stopped(), is_done.value)

    repeat(UNBOUNDED, trip, replace(control, has_stopped=has_stopped))


def _unroll(
    source: Indexed, body: Body, control: LoopControl, to_roll: Callable[[], set[Any]]
) -> None:
    """Interpret the body once for each item.

    `to_roll` gives what to ask of the plan, should the copies of the body be too large.
    """
    for done in itertools.count():
        length, steps = source.length(), current().steps
        if isinstance(length, Number) and source.most and not control.must_unroll:
            has_more = done < source.most() and python_number(length.node > done)
        else:
            length = constant(length, "the length of a tuple")
            has_more = done < length
            is_too_long = source.is_uniform and length > MOST_UNROLLED_TRIPS
            if is_too_long or done > 20 * MOST_UNROLLED_TRIPS:
                cause = f"a list or tuple of {length} unlike items is too long"
                refuse(cause, "Use a NumPy array.")

        def trip(i: int = done, has_more: Value = has_more) -> None:
            branch(has_more, lambda: body(source.item(i)), nothing, lambda: control.is_live)

        if has_more is False or not run_unless_stopped(control, trip):
            return
        if isinstance(length, Number) or current().is_in_library:
            continue
        if is_heavy(current().steps - steps, length - done) and _is_open(blame := to_roll()):
            refuse("this loop is better not unrolled", blame=blame)


@intrinsic(tuple)
def collect(iterable: Value = (), /) -> tuple[Value, ...]:
    """`tuple(iterable)`, whose length must be known while compiling."""
    items = with_options([iterable], _collect)
    if isinstance(items, Choice):
        cause = "the length of a tuple must be known here, but it depends on the path taken"
        refuse(cause, "Use a list.", integer_sources(items))
    return items  # type: ignore[no-any-return]


def _collect(iterable: Value) -> tuple[Value, ...]:
    if isinstance(iterable, tuple) or (isinstance(iterable, range) and len(iterable) < 5000):
        return tuple(iterable)
    items = new_cell((), tuple, sites=())
    control = LoopControl(lambda: False, always_live, must_unroll=True)
    for_each(iterable, lambda item: write(items, (*contents(items), item)), control)
    return contents(items)  # type: ignore[no-any-return]


@on_options
def unpack(iterable: Value, count: int, star: int | None = None) -> tuple[Value, ...]:
    """The values for an assignment to `count` targets.

    With `star`, the target at that position takes a list of whatever the others leave.
    """
    needed = count - (star is not None)
    message = f"cannot unpack {{}} values into {count}"
    if isinstance(iterable, Array) or (is_resizable(iterable) and iterable.cls in SEQUENCES):
        source: Any = started(iterable)
        length, item = node_of(source.length()), source.item
        fits = equal(length, count) if star is None else length >= needed
        require(fits, ValueError, message, length)
        if star is None:
            return tuple(map(item, range(count)))
        rest = Indexed(
            lambda: python_number(length - needed),
            lambda i: item(python_number(node_of(i) + star)),
            True,
        )
        last = (item(python_number(length - n)) for n in range(needed - star, 0, -1))
        return (*map(item, range(star)), call(list, rest), *last)
    items = collect(iterable)
    if len(items) != count if star is None else len(items) < needed:
        throw(ValueError, message.format(len(items)))
    if star is None:
        return items
    end = len(items) - (needed - star)
    return (*items[:star], call(list, items[star:end]), *items[end:])
