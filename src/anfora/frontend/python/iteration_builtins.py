"""`range`, `iter`, `next`, `enumerate`, `zip` and `reversed`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from anfora.frontend.flow.branches import branch, nothing
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.flow.loops import (
    LoopControl,
    run_unless_stopped,
)
from anfora.frontend.numpy.indexing import range_length
from anfora.frontend.python.chosen_iterables import as_one_sequence, makes_iterator
from anfora.frontend.python.conditions import either
from anfora.frontend.python.iteration import (
    Body,
    is_long,
    item_at,
    new_iterator,
    remainder,
    started,
)
from anfora.frontend.python.objects import special_method
from anfora.frontend.python.operators import ADD, apply_operator
from anfora.frontend.state.checks import evaluate_now, require, require_supported, throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import index_node, node_of
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call, new_cell, write
from anfora.frontend.state.values import (
    Host,
    Indexed,
    Iterator,
    Range,
    Value,
    class_of,
    is_static,
    python_number,
)
from anfora.ir import Node
from anfora.library.core import intrinsics
from anfora.library.core.registry import ARRAY_METHODS
from anfora.library.python import builtins
from anfora.ops.control import UNBOUNDED
from anfora.ops.elementwise.arithmetic import subtract_overflows
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import not_equal, where

Generator = Callable[[Body, LoopControl], None]
"""A source that is not indexed: it interprets a loop's body for each item that it yields."""


@makes_iterator(iter)
def _iter(iterable: Value, /) -> Value:
    if isinstance(iterable, Host):
        return host_for(iterable).call(iter, (iterable,))
    return iterable if isinstance(iterable, Iterator) else new_iterator(started(iterable))


@intrinsic(next, takes_choices=True)
def _next(iterator: Value, /, *default: Value) -> Value:
    if method := special_method(iterator, "__next__"):
        if default:  # That would have to catch StopIteration.
            refuse("next() with a default is not supported for a class with `__next__`")
        return call(method)
    if isinstance(iterator, Host):
        return host_for(iterator).call(next, (iterator, *default))
    if not (isinstance(iterator, Iterator) and isinstance(remainder(iterator), Indexed)):
        return call(builtins.first_of, iterator, *default)
    source, position = iterator.source, iterator.taken.value

    def advance() -> Value:
        item = item_at(source, position)
        write(iterator.taken, python_number(node_of(position) + 1))
        return item

    def give_up() -> Value:
        if source.may_change or not source.is_uniform:  # Items added later must not revive it.
            write(iterator.taken, UNBOUNDED)
        return default[0]

    has_more = node_of(position) < node_of(source.length())
    if default:
        return branch(python_number(has_more), advance, give_up)
    require(has_more, StopIteration, "the iterator is exhausted")
    return advance()


@intrinsic(range)
def _range(*bounds: Value) -> Value:
    if is_static(bounds) or not 1 <= len(bounds) <= 3:
        return evaluate_now(range, *bounds)
    given = (0, *bounds) if len(bounds) == 1 else bounds
    start, stop, step = map(index_node, (*given, 1)[:3])
    require(not_equal(step, 0), ValueError, "range() arg 3 must not be zero")
    require_supported(~subtract_overflows(stop, start), OverflowError, "this range is too long")
    return Range(*map(python_number, (start, range_length(start, stop, step), step)))


def _counting(
    source: Generator,
    body: Callable[[Value, Value], None],
    control: LoopControl,
) -> None:
    """Run a generator, giving the body each item's position too."""
    counter = new_cell(0)

    def trip(item: Value) -> None:
        position = counter.value
        write(counter, python_number(node_of(position) + 1))
        body(position, item)

    source(trip, control)


@makes_iterator(enumerate)
def _enumerate(iterable: Value, start: Value = 0) -> Value:
    source, first = started(iterable), python_number(index_node(start))
    if isinstance(source, Indexed):
        pair = replace(source, item=lambda i: (apply_operator(ADD, first, i), source.item(i)))
        return new_iterator(pair)

    def run(body: Body, control: LoopControl) -> None:
        _counting(source, lambda i, item: body((apply_operator(ADD, first, i), item)), control)

    return new_iterator(run, is_long=is_long(iterable))


@makes_iterator(zip)
def _zip(*iterables: Value, strict: Value = False) -> Value:
    sources: list[Any] = [started(iterable) for iterable in iterables]
    generators = [n for n, source in enumerate(sources) if not isinstance(source, Indexed)]
    if not generators:
        return new_iterator(_zipped(sources, strict))
    if len(generators) > 1 or (strict is not False and len(sources) > 1):
        cause = "zip() takes at most one generator, and none if it is strict"
        refuse(cause, "Make a list of it first.")
    (n,) = generators
    run = functools.partial(_zip_generator, sources[:n], sources[n], sources[n + 1 :])
    return new_iterator(run, is_long=all(map(is_long, iterables)))


def _zip_generator(
    before: Sequence[Indexed],
    generator: Generator,
    after: Sequence[Indexed],
    body: Body,
    control: LoopControl,
) -> None:
    """`zip` of one generator and the indexed sources `before` and `after` it.

    The generator drives the loop. It is not asked for an item once a source before it has ended.
    """

    def any_ends(sources: Sequence[Indexed], position: Node) -> Value:
        ended = [python_number(position >= node_of(source.length())) for source in sources]
        return functools.reduce(either, ended, False)

    def trip(i: Value, item: Value) -> None:
        def give() -> None:
            body((*firsts, item, *(item_at(source, i) for source in after)))

        firsts = [item_at(source, i) for source in before]
        is_past = any_ends(after, node_of(i))
        branch(is_past, nothing, give, lambda: control.is_live)
        write(is_over, either(is_past, any_ends(before, node_of(i) + 1)))

    is_over = new_cell(any_ends(before, node_of(0)))
    inner = replace(control, has_stopped=lambda: either(control.has_stopped(), is_over.value))
    run_unless_stopped(inner, lambda: _counting(generator, trip, inner))


def _zipped(sources: Sequence[Indexed], strict: Value) -> Indexed:
    def measure() -> tuple[Node, Node]:
        """The shortest length, and whether it is an error to go past it."""
        first, *others = [node_of(source.length()) for source in sources] or [node_of(0)]
        is_uneven = node_of(False)
        for other in others if constant(strict, "strict") else ():
            is_uneven |= not_equal(first, other)
        return functools.reduce(minimum, others, first), is_uneven

    def length() -> Value:
        # Unequal lengths raise in one more trip, as the loop may write or leave before it.
        shortest, is_uneven = measure()
        return python_number(where(is_uneven, shortest + 1, shortest))

    def item(i: Value) -> Value:
        shortest, is_uneven = measure()
        is_within = ~is_uneven | (node_of(i) < shortest)
        require(is_within, ValueError, "zip() arguments differ in length")
        return tuple(source.item(i) for source in sources)

    def most() -> int:
        bounds = [source.most or source.length for source in sources if not source.is_uniform]
        return int(min(bound() for bound in bounds)) + bool(strict)

    is_uniform = all(source.is_uniform for source in sources)
    may_change = any(source.may_change for source in sources)

    def to_roll() -> set[Any]:
        requests = [source.to_roll() for source in sources if not source.is_uniform]
        return set().union(*requests) if all(requests) else set()

    bound = None if is_uniform else most
    return Indexed(length, item, is_uniform, may_change, bound, to_roll=to_roll)


@intrinsic(intrinsics.python_items)
def _python_items(vector: Value) -> Value:
    rows: Any = started(vector)
    return new_iterator(replace(rows, item=lambda i: call(ARRAY_METHODS["item"], rows.item(i))))


@makes_iterator(reversed, as_one_sequence)
def _reversed(sequence: Value, /) -> Value:
    if method := special_method(sequence, "__reversed__"):
        return call(method)
    cls = class_of(sequence)
    if not (cls is Indexed or hasattr(cls, "__reversed__") or hasattr(cls, "__getitem__")):
        throw(TypeError, f"'{cls.__name__}' object is not reversible")
    if special_method(sequence, "__getitem__"):
        return call(builtins.backwards, sequence)
    source: Any = started(sequence)
    count, taken = source.length(), new_cell(0)

    def item(i: Value) -> Value:
        position = python_number(node_of(count) - 1 - node_of(i))
        if source.may_change:
            write(taken, python_number(node_of(i) + 1))
        if not source.is_uniform and position >= source.length():
            refuse("a list shrinks past the place that reversed() has reached", "Reverse a copy.")
        return source.item(position)

    def length() -> Value:
        """A list that has shrunk past the next position ends the loop."""
        if source.may_change:
            is_intact = node_of(source.length()) >= node_of(count) - node_of(taken.value)
            return python_number(where(is_intact, node_of(count), 0))
        return count

    return new_iterator(Indexed(length, item, source.is_uniform, source.may_change))
