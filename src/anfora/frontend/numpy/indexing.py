"""Reading and assigning subscripts of arrays."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from anfora.analysis.affine import lower_bound
from anfora.frontend.flow.choices import on_classes
from anfora.frontend.numpy.arrays import (
    as_array,
    as_indices,
    assign,
    require_writable,
    stored_node,
)
from anfora.frontend.numpy.broadcasting import broadcast_into, broadcast_together
from anfora.frontend.numpy.overlapping_copies import copy_into
from anfora.frontend.state.checks import Limit, fail, require, throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class
from anfora.frontend.state.numbers import fresh, index_node, node_of, type_of
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import (
    Array,
    Mixed,
    Number,
    Value,
    class_of,
    is_a,
    number_type,
    python_number,
)
from anfora.ir import Node, constant_of, integer
from anfora.ir.types import BOOL, DTYPES, INT
from anfora.library.core import intrinsics
from anfora.library.core.registry import SUBSCRIPTS
from anfora.library.numpy import selection
from anfora.ops.arrays.creation import broadcast_like, broadcast_to
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.masks import compress, count_true, uncompress
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.reductions import all_true
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.arrays.views import expand_dims, index, sliced, transpose
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, not_equal, where

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
    "boolean arrays are valid indices"
)


@dataclass
class _Selection:
    """A view, and the index tensors for its leading axes if the subscript has any arrays."""

    view: Node
    is_element: bool
    """Whether the subscript picks one element, which NumPy gives as a scalar and not a view."""
    indices: list[Node] = field(default_factory=list)
    front: int = 0
    """How many other axes NumPy puts before those of the index arrays."""

    def order(self, rank: int) -> tuple[int, ...]:
        """The transposition from what `gather` gives to what NumPy gives."""
        count = max(i.ndim for i in self.indices)
        return (*range(count, count + self.front), *range(count), *range(count + self.front, rank))


def _is_mask(item: Value) -> bool:
    return isinstance(item, Array) and item.node.dtype == BOOL


def _scalar_index(item: Value) -> Node:
    if type_of(item)[0] == np.uint64:
        require(node_of(item) < 2**63, OverflowError, "the index does not fit in a signed integer")
    return node_of(item, INT)


def _integer_index(item: Value) -> Value:
    """One option of a mixed number as an index. A bool, a float or a complex number raises."""
    letter = type_of(item)[0].kind
    if letter == "b":
        fail(Limit(TypeError, ("an index that is sometimes a bool is not supported: take int()",)))
    return throw(IndexError, _BAD_INDEX) if letter in "fc" else python_number(_scalar_index(item))


def _items(key: Value) -> list[Value]:
    """The items of a subscript, each as None, `...`, a slice, an integer or an array."""
    items = []
    if is_a(key, tuple):
        key = call(tuple, key)
    for item in key if isinstance(key, tuple) else (key,):
        if is_a(item, list) and not item.value:
            item = call(np.zeros, 0, int)
        if not (item is None or item is ... or isinstance(item, slice)):
            if isinstance(item, Mixed):
                item = by_class(_integer_index, item)
            if isinstance(item, str) or type_of(item := as_indices(item))[0].kind in "fc":
                throw(IndexError, _BAD_INDEX)
            if type_of(item)[0] == BOOL:
                item = as_array(item)
        items.append(item)
    return items


def _axes_taken(item: Value) -> int:
    return item.node.ndim if _is_mask(item) else int(item is not None and item is not ...)


def _select(array: Array, key: Value) -> _Selection:
    """Apply a subscript's slices and new axes as views, and check its indices."""
    items, view = _items(key), array.node
    spare = view.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        message = f"array is {view.ndim}-dimensional, but {view.ndim - spare} were indexed"
        throw(IndexError, f"too many indices for array: {message}")
    if sum(item is ... for item in items) > 1:
        throw(IndexError, "an index can only have a single ellipsis ('...')")

    # `picked` has the index for each axis of the view, and `places` says where in the subscript
    # those stood. `added` counts the new axes, which messages leave out.
    picked: dict[int, Node] = {}
    places, axis, added = [], 0, 0
    for place, item in enumerate(items):
        if item is None:
            view, added = expand_dims(view, axes=(axis,)), added + 1
        elif isinstance(item, slice):
            view = _sliced(view, axis, item)
        elif item is not ...:
            places.append(place)
            if _is_mask(item) and not item.node.shape:  # It picks from a new axis of size 1.
                view, added = expand_dims(view, axes=(axis,)), added + 1
            for n, part in enumerate(_unmasked(item, view, axis) if _is_mask(item) else [item]):
                picked[axis + n] = _in_range(part, dim(view, axis=axis + n), axis + n - added)
        axis += spare if item is ... else _axes_taken(item) or 1

    if not any(isinstance(item, Array) for item in items):
        view = index(view, *picked.values(), axes=tuple(picked))
        return _Selection(view, is_element=not view.shape and len(places) == len(items))
    # NumPy leaves the axes of adjacent index arrays in place, and puts separated ones first.
    others = [axis for axis in range(view.ndim) if axis not in picked]
    are_adjacent = places[-1] - places[0] == len(places) - 1
    indices = broadcast_together(list(picked.values()), IndexError)
    view = transpose(view, order=(*picked, *others))
    return _Selection(view, False, indices, min(picked) if are_adjacent else 0)


def _unmasked(mask: Array, view: Node, axis: int) -> tuple[Value, ...]:
    """The arrays of integer indices that a boolean mask stands for."""
    if not mask.node.shape:
        return (Array(ref(broadcast_to(integer(0), [node_of(mask, INT)]))),)
    _require_mask_fits(mask, view, axis)
    return call(np.nonzero, mask)  # type: ignore[no-any-return]


def _require_mask_fits(mask: Array, view: Node, axis: int) -> None:
    message = "boolean index did not match indexed array: size is {} but the mask's is {}"
    for size, own in zip(sizes_of(view)[axis:], sizes_of(mask.node), strict=False):
        require(equal(size, own), IndexError, message, size, own)


def _in_range(item: Value, size: Node, axis: int) -> Node:
    """An index or an array of them, checked against `size`, with negative ones wrapped."""
    i = node_of(item, INT) if isinstance(item, Array) else _scalar_index(item)
    fits = all_true((i >= -size) & (i < size))
    where_ = f"out of bounds for axis {axis} with size {{}}"
    if i.shape:
        require(fits, IndexError, f"an index is {where_}", size)
    else:
        require(fits, IndexError, f"index {{}} is {where_}", i, size)
    return where(i < 0, i + size, i)


def _sliced(view: Node, axis: int, bounds: slice) -> Node:
    if bounds.start is None and bounds.stop is None and bounds.step is None:
        return view
    size = dim(view, axis=axis)
    step = integer(1) if bounds.step is None else index_node(bounds.step)
    require(not_equal(step, 0), ValueError, "slice step cannot be zero")
    is_forward = step > 0
    lowest = where(is_forward, 0, -1)
    highest = size + lowest

    def clipped(bound: Value, if_forward: Node, if_backward: Node) -> Node:
        if bound is None:
            return where(is_forward, if_forward, if_backward)
        i = index_node(bound)
        if constant_of(i) is None and lower_bound(i) >= 0 and lower_bound(highest - i) >= 0:
            return i
        return where(i < 0, maximum(i + size, lowest), minimum(i, highest))

    start, stop = clipped(bounds.start, lowest, highest), clipped(bounds.stop, highest, lowest)
    count = range_length(start, stop, step)
    if constant_of(count) is None and (least := lower_bound(count)) == -lower_bound(-1 * count):
        count = integer(least)  # A window that moves keeps its size in its type.
    return sliced(view, axis, start if constant_of(is_forward) else maximum(start, 0), count, step)


def range_length(start: Node, stop: Node, step: Node) -> Node:
    """`len(range(start, stop, step))`."""
    if constant_of(step) == 1:
        return maximum(stop - start, 0)
    return maximum(-((start - stop) // step), 0)


def _is_whole_mask(key: Value, array: Array) -> bool:
    is_real = array.node.dtype.kind != "c"
    return _is_mask(key) and key.node.ndim == array.node.ndim > 0 and is_real


def _selected(array: Array, mask: Array) -> Node:
    _require_mask_fits(mask, array.node, 0)
    flags = load(mask.node)
    if any(
        None not in pair and pair[0] != pair[1]
        for pair in zip(flags.shape, array.node.shape, strict=True)
    ):
        throw(IndexError, "boolean index did not match indexed array")
    return compress(load(array.node), flags, count_true(flags))


def get_subscript(array: Array, key: Value) -> Value:
    """`array[key]`."""
    if _is_whole_mask(key, array):
        return fresh(_selected(array, key), is_c_ordered=True)
    chosen = _select(array, key)
    if chosen.indices:
        gathered = gather(load(chosen.view), *chosen.indices)
        is_c_ordered = array.is_c_ordered and not chosen.front
        return fresh(
            transpose(gathered, order=chosen.order(gathered.ndim)), is_c_ordered=is_c_ordered
        )
    return fresh(load(chosen.view)) if chosen.is_element else array.view(chosen.view)


@intrinsic()
@on_classes
def _of_scalar(scalar: Value, key: Value) -> Value:
    if type_of(scalar)[1]:
        throw(TypeError, f"'{class_of(scalar).__name__}' object is not subscriptable")
    return get_subscript(as_array(scalar), key)


SUBSCRIPTS.update(dict.fromkeys([Number, Mixed, *(dtype.type for dtype in DTYPES)], _of_scalar))


def set_subscript(array: Array, key: Value, value: Value) -> None:
    """`array[key] = value`."""
    require_writable(array)
    # One number under a mask is a `where`, which needs no list of positions.
    if _is_mask(key) and key.node.ndim <= array.node.ndim and number_type(value):
        _require_mask_fits(key, array.node, 0)
        mask = expand_dims(load(key.node), axes=tuple(range(key.node.ndim, array.node.ndim)))
        node = stored_node(value, array.node.dtype, is_gathered=True)
        assign(array, where(mask, node, load(array.node)))
        return
    if _is_whole_mask(key, array):
        model, mask = _selected(array, key), load(key.node)
        node = stored_node(value, array.node.dtype, is_gathered=True)
        values = broadcast_like(broadcast_into(node, model), model)
        assign(array, where(mask, uncompress(values, mask), load(array.node)))
        return
    chosen = _select(array, key)
    if isinstance(value, Array) and not (chosen.indices or chosen.is_element):
        copy_into(array.view(chosen.view), value)
        return
    node = stored_node(value, array.node.dtype, is_gathered=bool(chosen.indices))
    if chosen.is_element and node.shape:
        throw(ValueError, "setting an array element with a sequence.")
    if not chosen.indices:
        assign(array.view(chosen.view), node)
        return
    _put_in_order(chosen, node)


def _put_in_order(chosen: _Selection, value: Node, combine: Value = None) -> None:
    """Assign through index arrays one item at a time, as an index may repeat.

    With `combine`, each item becomes `combine(old, new)`, as in `ufunc.at`.
    """
    spread = _spread(value, chosen)
    count = max(i.ndim for i in chosen.indices)
    joint = index(spread, *[0] * (spread.ndim - count), axes=tuple(range(count, spread.ndim)))
    indices = tuple(Array(ref(broadcast_like(i, joint))) for i in chosen.indices)
    call(selection.put_in_order, Array(chosen.view), indices, Array(ref(spread)), combine)


def _spread(value: Node, chosen: _Selection) -> Node:
    """One value for each selected element, laid out as `gather` would give them."""
    gathered = gather(load(chosen.view), *chosen.indices)
    order = chosen.order(gathered.ndim)
    model = transpose(gathered, order=order)
    spread = broadcast_like(broadcast_into(value, model), model)
    return transpose(spread, order=tuple(map(order.index, range(len(order)))))


@intrinsic(intrinsics.add_at)
def _add_at(array: Array, key: Value, value: Value) -> None:
    require_writable(array)
    chosen, node = _select(array, key), node_of(value, array.node.dtype)
    if chosen.indices:
        scatter_add(chosen.view, _spread(node, chosen), *chosen.indices)
    else:
        store(chosen.view, load(chosen.view) + broadcast_into(node, chosen.view))


@intrinsic(intrinsics.update_at)
def _update_at(array: Array, key: Value, value: Value, combine: Value) -> None:
    require_writable(array)
    chosen = _select(array, key)
    if chosen.indices:
        _put_in_order(chosen, node_of(value), combine)
    else:
        target = array.view(chosen.view)
        assign(target, node_of(call(combine, target, value)))
