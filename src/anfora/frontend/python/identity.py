"""The operator `is`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

from anfora.analysis.aliases import base_of
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.mixed_numbers import by_class, options_of
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import (
    refuse,
    storage_for,
)
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import (
    Array,
    Cell,
    Choice,
    Closure,
    Host,
    Mixed,
    Value,
    class_of,
    describe,
    is_static,
    is_stored,
    number_type,
    python_number,
)
from anfora.ir import Apply, Node
from anfora.library.numpy.identity import tell_apart
from anfora.ops.arrays.memory import ref
from anfora.ops.elementwise.logic import equal
from anfora.ops.tables import is_same_table


def same_option(test: Callable[[Any, Any], Any], left: Value, right: Value) -> Value:
    """`is` or `==` on choices between constants, straight from their flags. Otherwise None."""
    if not (isinstance(left, Choice) or isinstance(right, Choice)):
        return None
    sides = [
        list(zip(x.flags, x.options, strict=True)) if isinstance(x, Choice) else [(True, x)]
        for x in (left, right)
    ]
    found = node_of(False)
    for (first_flag, first), (second_flag, second) in itertools.product(*sides):
        if is_static((first, second)):
            found |= node_of(first_flag) & node_of(second_flag) & bool(test(first, second))
        elif test is operator.eq or _classes(first) & _classes(second):
            return None
    return python_number(found)


def _classes(value: Value) -> set[type]:
    return {x.cls if isinstance(x, Host) else class_of(x) for x in options_of(value)}


def is_identical(left: Value, right: Value) -> Value:
    """`left is right`. It is refused where compiled code cannot tell."""
    same = same_option(operator.is_, narrowed(left), narrowed(right))
    return with_options([left, right], _is_identical) if same is None else same


def _is_identical(left: Value, right: Value) -> Value:
    if _classes(left).isdisjoint(_classes(right)):
        return False
    if left is right and isinstance(left, Host):
        return True
    if hosts := [x for x in (left, right) if isinstance(x, Host)]:
        return host_for(hosts[0]).call(operator.is_, (left, right), gives=bool)
    if isinstance(left, Mixed) or isinstance(right, Mixed):
        return left is right or by_class(_is_identical, left, right)
    if class_of(left) is bool:
        return python_number(equal(node_of(left), node_of(right)))
    if left is right or (is_static((left, right)) and not number_type(left)):
        return left is right
    if is_stored(left) and is_stored(right):
        nodes = left.value.node, right.value.node
        return nodes[0].type == nodes[1].type and python_number(is_same_table(*nodes))
    if isinstance(left, Array) and _are_apart(left.node, right.node):
        return False
    cells = [value for value in (left, right) if isinstance(value, Cell)]
    # Two cells are two objects, unless one is a frozen copy, which may be of the other.
    if cells and not any(cell.frozen and not is_stored(cell) for cell in cells):
        return False
    for local, real in ((left, right), (right, left)):
        if isinstance(local, Closure) and is_static(real) and "<" not in real.__code__.co_qualname:
            return False
    if isinstance(left, Array):
        current().plan.give_up_outlining()
        return call(tell_apart, left, right)
    blame = storage_for(*cells, is_resizable=False)
    return refuse(f"`is` cannot be decided for {describe(left)}", "Compare with == instead.", blame)


def _are_apart(first: Node, second: Node) -> bool:
    """Whether two references are sure to be different arrays, by their types or their bases."""
    if (first.dtype, first.ndim) != (second.dtype, second.ndim):
        return True
    bases = {base_of(first), base_of(second)}
    new = {base for base in bases if isinstance(base, Apply) and base.op is ref}
    inputs = bases.intersection(current().entry.graph.parameters)
    return bool(new) and len(new | inputs) == 2
