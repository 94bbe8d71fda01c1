"""The operator `in`."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_options
from anfora.frontend.python import host_objects
from anfora.frontend.python.conditions import truth
from anfora.frontend.python.objects import special_method
from anfora.frontend.python.operators import EQUAL, apply_operator, is_same_or_equal
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import integer_sources, refuse
from anfora.frontend.state.trace import call, entries
from anfora.frontend.state.values import (
    KEYED,
    Array,
    DictView,
    Host,
    Range,
    Value,
    describe,
    is_a,
    is_integer,
    is_one_of,
    is_resizable,
    is_static,
    python_number,
)
from anfora.ir.types import INT
from anfora.library.core import table_intrinsics
from anfora.library.python import dicts_and_sets, sequences
from anfora.ops.elementwise.logic import equal


def contains(container: Value, item: Value) -> Value:
    """`item in container`."""
    if isinstance(container, tuple) and not special_method(container, "__contains__"):
        return _is_among(container, item)
    if is_resizable(container):
        has = dicts_and_sets.has_key if container.cls in KEYED else sequences.contains
        return truth(call(has, container, item))
    return with_options([container, item], _contains)


def _contains(container: Value, item: Value) -> Value:
    if method := special_method(container, "__contains__"):
        return truth(call(method, item))
    if isinstance(container, Host):
        return host_objects.read_item(operator.contains, container, item, gives=bool)
    if is_static((container, item)):
        return evaluate_now(operator.contains, container, item)
    if isinstance(container, DictView):
        if container.part == "keys":
            return contains(container.mapping, item)
        if container.part == "items" and is_resizable(container.mapping):
            return truth(call(dicts_and_sets.has_item, container.mapping, item))
    if isinstance(container, Array):
        return truth(call(np.any, apply_operator(EQUAL, container, item)))
    if isinstance(container, tuple) or is_resizable(container):
        return contains(container, item)
    if isinstance(container, (range, Range)) and is_integer(item):
        offset, step = node_of(item, INT) - node_of(container.start), node_of(container.step)
        is_within = (offset // step >= 0) & (offset // step < node_of(call(len, container)))
        return python_number(is_within & equal(offset % step, 0))
    if is_one_of(container, KEYED) and is_static(item):
        return evaluate_now(operator.contains, entries(container), item)
    if is_one_of(container, KEYED) or isinstance(container, frozenset):
        call(table_intrinsics.hash_of, item)  # An unhashable item must raise.
        return _is_among(call(tuple, call(table_intrinsics.members, container)), item)
    if is_a(container, list) and is_static(items := call(tuple, container)):
        return _is_among(items, item)
    if isinstance(container, str):
        refuse(
            f"`in` is not supported for a string and {describe(item)}", blame=integer_sources(item)
        )
    return truth(call(sequences.contains, container, item))


def _is_among(items: Sequence[Value], item: Value) -> Value:
    if all(type(x) in (int, str) for x in (item, *items)):
        return item in items
    found: Value = False
    for other in items:
        found = branch(found, lambda: True, lambda x=other: is_same_or_equal(x, item))  # type: ignore[misc]
    return found
