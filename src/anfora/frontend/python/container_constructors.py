"""Making lists, dicts and sets of an iterable's items."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import partial

from anfora.frontend.flow.branches import always_live
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.flow.storage import kind_at, settle
from anfora.frontend.python.container_subclasses import as_plain_mapping
from anfora.frontend.python.containers import method_of, set_item
from anfora.frontend.python.iteration import for_each, is_long, members, unpack
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import integer_sources, refuse
from anfora.frontend.state.trace import Region, call, current, entries, new_cell, new_list
from anfora.frontend.state.values import (
    MAPPINGS,
    UNUSED,
    Cell,
    Value,
    is_a,
    is_one_of,
    is_resizable,
    is_static,
    is_stored,
)
from anfora.library.core import table_intrinsics
from anfora.library.python import dicts_and_sets

_EVERY_ITEM = LoopControl(lambda: False, always_live, unrolls_if_short=True)


def filled(cell: Cell, iterable: Value, row_of: Callable[[Value], Value]) -> Cell:
    """Fill a new container with `row_of(item)` for each item of `iterable`, and give it.

    A container of fixed outline is only put in memory once that outline is complete.
    """
    plan, (site,) = current().plan, cell.sites
    if is_long(iterable):
        plan.make_resizable(site)
    if site in plan.resizable:
        if (kind := kind_at(site, cell.cls)).model is UNUSED:
            # A trial run, then discarded, finds the rows' type for less than another attempt.
            with Region("rehearsal") as rehearsal:
                for_each(iterable, lambda item: kind.root.admit(row_of(item)), _EVERY_ITEM)
            rehearsal.graph.discard()
        settle(cell)
    for_each(iterable, lambda item: _add(cell, row_of(item)), _EVERY_ITEM)
    return cell if is_stored(cell) else settle(cell)


def _add(container: Cell, row: Value) -> None:
    if container.cls in (list, deque):
        call(method_of(container, "append"), container, row)
    elif container.cls is set:
        call(method_of(container, "add"), container, *row)
    else:
        set_item(container, *row)


@intrinsic(list)
def _list(iterable: Value = (), /) -> Value:
    if isinstance(iterable, tuple) or (is_a(iterable, list) and not is_resizable(iterable)):
        return new_list(call(tuple, iterable))
    return filled(new_cell((), list), iterable, lambda item: item)


def _mapping(cls: type, factory: Value, source: Value = (), /, **more: Value) -> Value:
    source = as_plain_mapping(source)
    result, is_mapping = new_cell({}, cls, factory=factory), is_one_of(source, MAPPINGS)
    if is_mapping and not is_resizable(source):
        old = entries(source)
        result.value = type(old)({**old, **more})
        return settle(result)
    pairs = call(method_of(source, "items"), source) if is_mapping else source
    filled(result, pairs, lambda pair: unpack(pair, 2))
    for pair in more.items():
        _add(result, pair)
    return result


intrinsic(dict)(partial(_mapping, dict, None))
intrinsic(OrderedDict)(partial(_mapping, OrderedDict, None))
intrinsic(defaultdict)(lambda factory=None, /, *a, **k: _mapping(defaultdict, factory, *a, **k))
intrinsic(set)(lambda items=(), /: filled(new_cell({}, set), members(items), lambda key: (key,)))


@intrinsic(Counter)
def _counter(source: Value = (), /) -> Value:
    call(dicts_and_sets.tally, result := _mapping(Counter, None), source)
    return result


@intrinsic(frozenset)
def _frozenset(iterable: Value = (), /) -> Value:
    keys = call(tuple, members(iterable))
    return (
        frozenset(keys)
        if is_static(keys)
        else refuse("a frozenset must hold constants", "Use a set.", integer_sources(keys))
    )


@intrinsic(table_intrinsics.is_constant, takes_choices=True)
def _is_constant(value: Value) -> bool:
    is_fixed_list = is_a(value, list) and not is_stored(value)
    return is_static(entries(value) if is_fixed_list else value)
