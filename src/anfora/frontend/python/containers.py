"""Subscripts and methods of tuples, strings, lists, dicts and sets.

CPython itself works on those whose outline is known. The library has the resizable ones.
"""

from __future__ import annotations

import operator
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.storage import (
    MOST_FIXED_ITEMS,
    new_resizable,
    require_resizable,
    row_at,
    set_row,
)
from anfora.frontend.numpy.arrays import items_of_sequence
from anfora.frontend.python.hashing import hash_node
from anfora.frontend.state.checks import evaluate_now, require, throw
from anfora.frontend.state.forms import Unifier, key_of_forms
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import index_node, node_of
from anfora.frontend.state.refusals import (
    Concession,
    constant,
    integer_sources,
    refuse,
    storage_for,
)
from anfora.frontend.state.trace import call, commit, contents, current, entries, new_list, write
from anfora.frontend.state.values import (
    KEYED,
    MAPPINGS,
    SEQUENCES,
    WHOLE,
    Array,
    Cell,
    Choice,
    Conflict,
    Number,
    Range,
    Site,
    Value,
    class_of,
    describe,
    is_a,
    is_one_of,
    is_resizable,
    is_static,
    python_number,
)
from anfora.ir import Node, constant_of, integer
from anfora.library.core import table_intrinsics
from anfora.library.python import dicts_and_sets, hash_tables, sequences
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.views import element_at
from anfora.ops.elementwise.logic import equal, where

_METHODS: dict[tuple[type, str], Callable[..., Value]] = {}
"""The methods that are intrinsics, by class and name. Most serve only fixed outlines."""
_FEW_CONTAINERS = 2
"""A list of more containers than this goes into memory if it gets a run-time index."""


def method_of(container: Value, name: str) -> Value:
    """The function behind a container's method, or None."""
    key = tuple if isinstance(container, tuple) else class_of(container), name
    is_own = key in _METHODS and (
        name in ("keys", "values", "items") or not is_resizable(container)
    )
    return _METHODS[key] if is_own else table_intrinsics.METHODS.get(key)


def define_method(classes: Sequence[type], name: str, function: Callable[..., Value]) -> None:
    """Register `function` as an intrinsic, and as the method `name` of each of `classes`."""
    function.__qualname__ = f"{classes[0].__name__}.{name}"
    intrinsic(takes_choices=name.startswith("append"))(function)
    _METHODS.update({(cls, name): function for cls in classes})


def known_key(container: Cell, key: Value) -> Any:
    """A key or index, which must be a constant unless the container is made resizable."""
    parts = (key.start, key.stop, key.step) if isinstance(key, slice) else key
    if not is_static(parts):
        if container.cls in KEYED:
            hash_node(key)
        name = class_of(container).__name__
        cause = f"this {name} holds unlike items, so it needs a constant key"
        require_resizable(
            container, cause, "Give its items one type and rank.", integer_sources(parts)
        )
    return key


def _position(index: Value, count: Node) -> Value:
    """An index, checked against `count`, and counted from the start if it is negative."""
    i = index_node(index)
    if constant_of(count) == 0:
        throw(IndexError, "index out of range")
    require((i >= -count) & (i < count), IndexError, "index out of range")
    return python_number(where(i < 0, i + count, i))


def _row_number(container: Cell, index: Value) -> Value:
    return _position(index, node_of(call(len, container)))


# Reading


def get_item(container: Value, key: Value) -> Value:
    """`container[key]`, for anything but an array."""
    if is_one_of(container, MAPPINGS):
        if is_resizable(container):
            return call(dicts_and_sets.get_item, container, key)
        found = entries(container, [key] if is_static(key) and isinstance(key, Hashable) else [])
        if evaluate_now(operator.contains, found, known_key(container, key)):
            return found[key]
        return call(dicts_and_sets.missing, container, key)
    if is_resizable(container) and container.cls in SEQUENCES:
        if isinstance(key, slice):
            return call(sequences.get_slice, container, key)
        return row_at(container, _row_number(container, key))
    if isinstance(container, (Range, range)) and not (
        isinstance(key, slice) or is_static((container, key))
    ):
        offset = node_of(_position(key, node_of(call(len, container)))) * node_of(container.step)
        return python_number(node_of(container.start) + offset)
    if isinstance(container, (Range, range)) and not is_static((container, key)):
        return call(sequences.slice_of_range, container, key)
    if isinstance(container, str) and isinstance(key, Number):
        return character_at(container, _position(key, integer(len(container))))
    items = contents(container) if is_a(container, deque) else items_of_sequence(container)
    if items is None:
        if is_static(container) and hasattr(container, "__getitem__"):
            return evaluate_now(operator.getitem, container, _subscript(key))
        if not (hasattr(class_of(container), "__getitem__") or isinstance(container, type)):
            throw(TypeError, f"'{class_of(container).__name__}' object is not subscriptable")
        refuse(f"indexing {describe(container)} is not supported")
    if isinstance(key, (Number, Array)):
        return _choose(container, items, python_number(index_node(key)))
    is_list = is_a(container, list)
    found = evaluate_now(
        operator.getitem, items, known_key(container, key) if is_list else _subscript(key)
    )
    return new_list(found) if isinstance(key, slice) and is_list else found


def _subscript(key: Value) -> Any:
    if isinstance(key, slice):
        return slice(*constant((key.start, key.stop, key.step), "a slice of a tuple or string"))
    return constant(key, "this index")


def character_at(text: str, position: Value) -> Value:
    """`text[position]`. At a run-time position, it is a choice between the distinct characters."""
    letters = sorted(set(text))
    if len(letters) < 2 or not isinstance(position, Number):
        return text[0 if isinstance(position, Number) else position]
    codes = current().outside.constant_array(np.array([letters.index(letter) for letter in text]))
    code = load(element_at(codes.node, [position.node]))
    return Choice(tuple(python_number(equal(code, n)) for n in range(len(letters))), tuple(letters))


def are_alike(items: Sequence[Value], *, loosely: bool = False) -> bool:
    """Whether one form describes each of the items."""
    unifiers = (Unifier([{}], None, 0, lambda _: Conflict("", "", None)) for _ in items)
    forms = (unifier.form([item]) for unifier, item in zip(unifiers, items, strict=True))
    return len({key_of_forms([form], loosely=loosely) for form in forms}) == 1


def in_rows(sequence: Value) -> Cell | None:
    """A long tuple or list of like items as a resizable list, whose code does not grow with it.

    A tuple is copied, and a list asks the plan to make it resizable. None if there is no copy.
    """
    items, plan = items_of_sequence(sequence) or (), current().plan
    is_long = len(items) > MOST_FIXED_ITEMS and are_alike(items, loosely=True)
    if isinstance(sequence, Cell):
        if is_long and plan.open_storage(storage_for(sequence, is_resizable=True)):
            require_resizable(sequence, "this list is long")
    elif is_long or (items and (current().site, tuple) in plan.conceded):
        copy = new_resizable(tuple(items), list)
        return copy if is_resizable(copy) else None
    return None


def request_for_rows(sequence: Value, site: Site) -> set[Any]:
    """The blame that makes `in_rows` take a short sequence too.

    It is empty unless the items that are not None are alike.
    """
    if not are_alike([item for item in items_of_sequence(sequence) or () if item is not None]):
        return set()
    if isinstance(sequence, Cell):
        return storage_for(sequence, is_resizable=True)
    return {Concession((site, tuple))}


def _choose(container: Value, items: Sequence[Value], key: Number) -> Value:
    """The item of a tuple or list of fixed outline, at a run-time index."""
    position, site = _position(key, integer(len(items))), current().site
    if not isinstance(position, Number):
        return items[position]
    if copy := in_rows(container):
        return row_at(copy, position)
    if is_a(container, list) and len(items) > _FEW_CONTAINERS and isinstance(items[0], Cell):
        if current().plan.open_storage(storage_for(container, is_resizable=True)):
            require_resizable(
                container, "this list is better in memory", blame=integer_sources(key)
            )
    # Choosing unlike things blurs their types, and a container must then live in memory.
    is_exact = are_alike(items) and not any(isinstance(item, Cell) for item in items)
    if not is_exact and site not in current().plan.conceded and (blame := integer_sources(key)):
        refuse("this index is better known when compiling", blame={*blame, Concession(site)})
    chosen = items[0]
    for n, item in enumerate(items[1:], 1):
        is_it = python_number(equal(position.node, n))
        chosen = branch(is_it, lambda x=item: x, lambda x=chosen: x)  # type: ignore[misc]
    return chosen


# Writing


def _edit(container: Cell, change: Callable[..., Value], *args: Value) -> Value:
    """Change a container of fixed outline: CPython runs `change` on a copy of its contents."""
    old = entries(
        container, args[:1] if change is operator.setitem and container.cls in MAPPINGS else [WHOLE]
    )
    copy: Any = list(old) if container.cls is list else type(old)(old)
    if container.cls is deque:
        copy = deque(old, container.factory)
    result = evaluate_now(change, copy, *args)
    write(container, copy if isinstance(copy, dict) else tuple(copy), old)
    return result


def _require_mutable(container: Value) -> None:
    if not is_one_of(container, (list, deque, *MAPPINGS)):
        throw(
            TypeError, f"'{class_of(container).__name__}' object does not support item assignment"
        )


def set_item(container: Value, key: Value, value: Value) -> None:
    """`container[key] = value`, for anything but an array."""
    _require_mutable(container)
    if isinstance(key, Choice) and not is_resizable(container):
        with_options([key], lambda option: set_item(container, option, value))
    elif container.owner and type(key) is str:
        fields = entries(container.owner, [key])
        write(container.owner, type(fields)({**fields, key: value}), fields)
        if isinstance(copy := container.value, dict):  # It serves where paths meet.
            commit([(container, type(copy)({**copy, key: value}))])
    elif not is_resizable(container):
        is_slice = isinstance(key, slice) and container.cls is list
        if is_slice and is_resizable(value):
            require_resizable(container, "this list must keep its length", blame=[value.value.node])
        key = known_key(container, key)
        _edit(container, operator.setitem, key, call(tuple, value) if is_slice else value)
    elif container.cls in MAPPINGS:
        call(hash_tables.put, container, key, value)
    elif isinstance(key, slice):
        call(sequences.set_slice, container, key, value)
    else:
        set_row(container, _row_number(container, key), value)


def delete_item(container: Value, key: Value) -> None:
    """`del container[key]`."""
    _require_mutable(container)
    if container.cls is Counter:
        refuse("`del` on a Counter is not supported", "Set the count to zero.")
    if not is_resizable(container):
        _edit(container, operator.delitem, known_key(container, key))
    elif container.cls in MAPPINGS:
        call(dicts_and_sets.delete, container, key)
    else:
        call(sequences.delete_slice if isinstance(key, slice) else sequences.pop, container, key)


def _extend(self: Cell, iterable: Value, /) -> None:
    if isinstance(iterable, tuple) or (is_a(iterable, list) and not is_resizable(iterable)):
        _edit(self, list.extend, call(tuple, iterable))
    else:
        call(sequences.extend, self, iterable)


def _by_cpython(name: str) -> Callable[..., Value]:
    return lambda self, *args: _edit(self, getattr(self.cls, name), *args)


for _name in ("append", "reverse"):
    define_method([list, deque], _name, _by_cpython(_name))
for _name in ("appendleft", "pop", "popleft"):
    define_method([deque], _name, _by_cpython(_name))
define_method([deque], "rotate", lambda self, n=1: _edit(self, deque.rotate, known_key(self, n)))
define_method([list], "extend", _extend)
define_method(
    [list], "insert", lambda self, at, x, /: _edit(self, list.insert, known_key(self, at), x)
)
define_method([list], "pop", lambda self, at=-1, /: _edit(self, list.pop, known_key(self, at)))
define_method([list], "copy", lambda self: new_list(contents(self)))
define_method([list, deque, *MAPPINGS, set], "clear", lambda self: _edit(self, lambda x: x.clear()))
define_method(
    [set], "add", lambda self, key, /: _edit(self, dict.setdefault, known_key(self, key)) and None
)
define_method([set], "remove", lambda self, key, /: _edit(self, dict.pop, known_key(self, key)))
