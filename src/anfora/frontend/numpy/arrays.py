"""Making arrays of Python values, and writing into arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from anfora.boundary.fields import container_base
from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.storage import NumberColumns, is_always_empty, number_columns
from anfora.frontend.numpy.array_dtypes import of_dtype, zero_like_items, zero_like_rows
from anfora.frontend.numpy.broadcasting import broadcast_into
from anfora.frontend.state.checks import require, throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class
from anfora.frontend.state.numbers import fresh, node_of, supported
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, contents
from anfora.frontend.state.values import (
    SEQUENCES,
    Array,
    Cell,
    Choice,
    Mixed,
    Range,
    Value,
    class_of,
    describe,
    is_a,
    is_choice_of_arrays,
    is_resizable,
    number_type,
    unwrapped,
)
from anfora.ir import Node, integer
from anfora.ir.types import FLOAT, DType
from anfora.library.core import intrinsics
from anfora.library.python import sequences
from anfora.ops.arrays.creation import empty, positions, stack
from anfora.ops.arrays.memory import ref, store
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at
from anfora.ops.elementwise.logic import equal

_RAGGED = "setting an array element with a sequence: the shape would be inhomogeneous"


def items_of_sequence(value: Value) -> Sequence[Value] | None:
    """The items of a tuple or list, or None for anything else."""
    if is_a(value, list):
        return contents(value)  # type: ignore[no-any-return]
    if container_base(class_of(value)) is list:
        return call(tuple, value)  # type: ignore[no-any-return]
    return value if isinstance(value, tuple) else None


def as_operand(value: Value) -> Value:
    """A number or an array, as NumPy takes an argument. As in `as_array`, it may be a choice."""
    value = unwrapped(value)
    return value if isinstance(value, Array) or number_type(value) else as_array(value)


def as_array(value: Value, dtype: DType | None = None) -> Any:
    """`np.asarray`. Without a dtype, it is a choice between arrays if that depends on data."""
    if isinstance(value, Choice):
        return with_options([value], partial(as_array, dtype=dtype))
    if isinstance(value, Array):
        if dtype is None or dtype == value.node.dtype:
            return value
        return Array(ref(node_of(value, dtype)), True, value.is_c_ordered)
    if container_base(class_of(value)) is list:
        return as_array(call(list, value), dtype)
    if isinstance(value, (range, Range)):
        steps = positions(node_of(call(len, value))) * node_of(value.step)
        return as_array(Array(ref(steps + node_of(value.start))), dtype)

    if number_type(value) and (dtype is not None or not isinstance(value, Mixed)):
        return Array(ref(node_of(value, dtype)))

    if is_resizable(value):
        return _of_resizable(value, dtype)
    # Descend through the nested sequences a level at a time. Each level is an axis.
    shape, leaves = [], [value]
    while (
        leaves := [
            as_array(x) if isinstance(x, (range, Range)) or is_resizable(x) else x for x in leaves
        ]
    ) and any(items_of_sequence(leaf) is not None for leaf in leaves):
        rows = [items_of_sequence(leaf) for leaf in leaves]
        if any(row is None for row in rows):
            leaves = [as_array(leaf) for leaf in leaves]
            break
        if len({len(row or ()) for row in rows}) > 1:
            throw(ValueError, _RAGGED)
        shape.append(len(rows[0] or ()))
        leaves = [item for row in rows for item in row or ()]

    def build(dtype: DType) -> Array:
        nodes = [_element_node(leaf, supported(dtype)) for leaf in leaves]
        return Array(_stacked(nodes, tuple(shape), dtype))

    return of_dtype(zero_like_items(leaves), build) if dtype is None else build(dtype)


@intrinsic(intrinsics.zero_like)
def _zero_like(value: Value) -> Value:
    if is_resizable(value):
        if columns := number_columns(value):
            return zero_like_rows(columns)
        return with_options([as_array(value)], _zero_like)
    if (items := items_of_sequence(value)) is not None:
        return zero_like_items([with_options([item], _zero_like) for item in items])
    return zero_like_items([as_array(value) if isinstance(value, (range, Range)) else value])


intrinsic(intrinsics.with_dtype_of)(lambda zero, build: of_dtype(zero, partial(call, build)))


def as_indices(value: Value) -> Value:
    """As `as_operand`, except that an empty list is not of floats."""
    columns = number_columns(value) if is_resizable(value) and value.cls in SEQUENCES else None
    if columns and all(dtype.kind in "biu" for dtype in columns.dtypes):
        return _of_numbers(value, columns, np.result_type(*columns.dtypes))
    return as_operand(value)


def _of_resizable(rows: Cell, dtype: DType | None) -> Value:
    if rows.cls not in SEQUENCES:
        refuse(f"{describe(rows)} cannot be made an array", "Make a list of it first.")
    if is_always_empty(rows):
        return as_array((), dtype)
    if (columns := number_columns(rows)) is None:
        return call(sequences.as_matrix, rows, dtype)
    if dtype is not None:
        return _of_numbers(rows, columns, dtype)
    build = partial(_of_numbers, rows, columns)
    return of_dtype(zero_like_rows(columns), build, np.result_type(*columns.dtypes))


def _of_numbers(rows: Cell, columns: NumberColumns, dtype: DType) -> Value:
    """A vector of a resizable list's numbers: its wide column, if that converts as they would."""
    wide = columns.wide
    is_exact = columns.dtypes == {wide.dtype} or (wide.dtype == dtype == FLOAT)
    if is_exact and (dtype.kind not in "iu" or np.can_cast(wide.dtype, dtype)):
        return as_array(Array(ref(wide)), dtype)
    return call(sequences.as_vector, rows, dtype)


def _stacked(nodes: list[Node], shape: tuple[int, ...], dtype: DType) -> Node:
    """A new array whose leading axes are `shape`, and whose items are `nodes` in C order."""
    if nodes and not any(node.shape for node in nodes):
        return ref(stack(*nodes, shape=shape) if shape else nodes[0])
    inner = sizes_of(nodes[0]) if nodes else ()
    memory = ref(empty([*map(integer, shape), *inner], dtype))
    for position, node in zip(np.ndindex(shape), nodes, strict=True):
        if node.ndim != len(inner):
            throw(ValueError, _RAGGED)
        for size, expected in zip(sizes_of(node), inner, strict=True):
            require(equal(size, expected), ValueError, _RAGGED)
        assign(Array(element_at(memory, position)), node)
    return memory


def _element_node(value: Value, dtype: DType) -> Node:
    """A value converted for an element of `dtype`.

    Into a signed dtype, a NumPy scalar goes through `int`, which checks it.
    """
    if is_choice_of_arrays(value):
        return node_of(as_array(value, dtype))
    if isinstance(value, Mixed):
        return node_of(by_class(lambda option: fresh(_element_node(option, dtype)), value))
    type_ = number_type(value)
    if type_ and dtype.kind == "i" and not np.can_cast(type_[0], dtype):
        value = call(int, value)
    return node_of(value, dtype)


def require_writable(array: Array) -> None:
    if array.is_writable is None:
        refuse("this array is read-only on some paths only", "Write to a copy of it.")
    if not array.is_writable:
        throw(ValueError, "assignment destination is read-only")


def stored_node(value: Value, dtype: DType, *, is_gathered: bool) -> Node:
    """The right side of an assignment to a view, or to the elements that arrays pick."""
    if number_type(value) and not is_gathered:
        return _element_node(value, dtype)
    is_converted = isinstance(value, Array) or number_type(value)
    return node_of(value if is_converted else as_array(value, dtype), dtype)


def assign(target: Array, value: Node) -> None:
    """`target[...] = value`, for a node that already has the target's dtype."""
    require_writable(target)
    store(target.node, broadcast_into(value, target.node))
