"""Methods and operators of lists and deques, and of tuples where they share them."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import (
    as_array,
    as_index,
    require,
    require_supported,
    with_dtype_of,
    zero_like,
)
from anfora.library.core.registry import folded, implements, outlined
from anfora.library.core.table_intrinsics import (
    empty_like,
    is_constant,
    is_resizable,
    limit_of,
    members,
    method_of,
    reallocate,
    resize,
    row_at,
    set_limit,
    set_row,
)

_MOST_UNLIKE_COLUMNS = 16


@implements(deque)
def new_deque(iterable: Any = (), maxlen: int | None = None) -> Any:
    queue = empty_like(None, deque)
    if maxlen is not None:
        require(as_index(maxlen) >= 0, ValueError, "maxlen must be non-negative")
        set_limit(queue, as_index(maxlen))
    extend(queue, iterable)
    return queue


@outlined
def move_rows(self: Any, first: int, room: int) -> None:
    """`reallocate` as a function, so that its code is not repeated wherever rows are added."""
    reallocate(self, first, room)


def position_in(self: Any, index: int) -> int:
    """An index, checked and made non-negative."""
    i, size = as_index(index), len(self)
    require(-size <= i < size, IndexError, "index out of range")
    return int(i + size if i < 0 else i)


def _trim(queue: Any, *, at_front: bool) -> None:
    if type(queue) is deque and len(queue) > limit_of(queue) >= 0:
        resize(queue, -at_front, at_front - 1)


@method_of(list, deque)
def append(self: Any, item: Any, /) -> None:
    resize(self, back=1)
    set_row(self, len(self) - 1, item)
    _trim(self, at_front=True)


@method_of(deque)
def appendleft(self: Any, item: Any, /) -> None:
    resize(self, front=1)
    set_row(self, 0, item)
    _trim(self, at_front=False)


@method_of(list, deque)
def extend(self: Any, iterable: Any, /) -> None:
    if type(iterable) is type(self):  # It may be `self`, which must not feed itself.
        iterable = list(iterable)
    for item in iterable:
        self.append(item)


@method_of(deque)
def extendleft(self: Any, iterable: Any, /) -> None:
    for item in list(iterable):
        self.appendleft(item)


@method_of(list)
def pop(self: Any, index: int = -1, /) -> Any:
    i = position_in(self, index)
    item = row_at(self, i)
    if is_constant(index) and index in (0, -1):
        resize(self, front=-(index == 0), back=index)
    else:
        _close_gap(self, i, 1)
    return item


def _close_gap(self: Any, start: int, count: int) -> None:
    """Remove a run of rows, by moving those on the side that has fewer."""
    if start < len(self) - start - count:
        for k in range(start - 1, -1, -1):
            set_row(self, k + count, row_at(self, k))
        resize(self, front=-count)
    else:
        for k in range(start + count, len(self)):
            set_row(self, k - count, row_at(self, k))
        resize(self, back=-count)


method_of(deque, name="pop")(lambda self: pop(self))
method_of(deque, name="popleft")(lambda self: pop(self, 0))


@method_of(list, deque)
def insert(self: Any, index: int, item: Any, /) -> None:
    size, i = len(self), as_index(index)
    require(
        type(self) is list or size != limit_of(self), IndexError, "deque is at its maximum size"
    )
    i = max(i + size, 0) if i < 0 else min(i, size)
    if i == 0 or (type(self) is deque and 2 * i < size):
        resize(self, front=1)
        for k in range(i):
            set_row(self, k, row_at(self, k + 1))
    else:
        resize(self, back=1)
        for k in range(size, i, -1):
            set_row(self, k, row_at(self, k - 1))
    set_row(self, i, item)


@method_of(list, deque)
def clear(self: Any) -> None:
    resize(self, back=-len(self))


@method_of(list, deque)
def copy(self: Any) -> Any:
    result = empty_like(self, type(self))
    set_limit(result, limit_of(self))
    for item in self:
        result.append(item)
    return result


@method_of(list, deque)
def reverse(self: Any) -> None:
    for i in range(len(self) // 2):
        self[i], self[-1 - i] = self[-1 - i], self[i]


@method_of(deque)
def rotate(self: Any, n: int = 1, /) -> None:
    if self:
        half = len(self) // 2
        steps = (as_index(n) % len(self) + half) % len(self) - half  # The shorter way round.
        for _ in range(steps):
            appendleft(self, pop(self))
        for _ in range(-steps):
            append(self, pop(self, 0))


@method_of(list, tuple, deque)
def index(self: Any, value: Any, start: int = 0, stop: int | None = None, /) -> int:
    is_whole = is_constant(start) and start == 0 and stop is None
    if is_resizable(self):
        for i in _positions(slice(start, stop), len(self)):
            if value in (row_at(self, i),):
                return i
    else:
        for i, item in enumerate(self):
            if (is_whole or i in _positions(slice(start, stop), len(self))) and value in (item,):
                return i
    raise ValueError("the value is not in the sequence")


@method_of(list, tuple, deque)
def count(self: Any, value: Any, /) -> int:
    return sum(value in (item,) for item in self)


@method_of(list, deque)
def remove(self: Any, value: Any, /) -> None:
    del self[index(self, value)]


def _positions(key: slice, size: int) -> range:
    step = 1 if key.step is None else as_index(key.step)
    require(step != 0, ValueError, "slice step cannot be zero")
    low = 0 if step > 0 else -1
    ends = [low, size + low] if step > 0 else [size + low, low]
    for n, bound in enumerate((key.start, key.stop)):
        if bound is not None:
            i = as_index(bound)
            ends[n] = max(i + size, low) if i < 0 else min(i, size + low)
    return range(ends[0], ends[1], step)


def slice_of_range(whole: range, key: slice) -> range:
    part = _positions(key, len(whole))
    start, step = whole.start + part.start * whole.step, whole.step * part.step
    return range(start, start + len(part) * step, step)


def get_slice(self: Any, key: slice) -> Any:
    require(type(self) is not deque, TypeError, "sequence index must be integer, not 'slice'")
    result = empty_like(self, type(self))
    for i in _positions(key, len(self)):
        append(result, self[i])
    return result


def set_slice(self: Any, key: slice, iterable: Any) -> None:
    require(type(self) is list, TypeError, "sequence index must be integer, not 'slice'")
    items, targets = list(iterable), _positions(key, len(self))
    if targets.step == 1 and len(items) != len(targets):
        items += self[targets.start + len(targets) :]
        resize(self, back=targets.start - len(self))
        extend(self, items)
        return
    require(len(items) == len(targets), ValueError, "the slice and the sequence differ in size")
    for i, item in zip(targets, items):  # noqa: B905
        set_row(self, i, item)


def delete_slice(self: Any, key: slice) -> None:
    targets = _positions(key, len(self))
    require(type(self) is list, TypeError, "sequence index must be integer, not 'slice'")
    if targets.step == 1:
        if len(targets) > 0:
            _close_gap(self, targets.start, len(targets))
    else:
        self[:] = [item for i, item in enumerate(self) if i not in targets]


def joined(left: Any, right: Any) -> Any:
    """`left + right` of two sequences, of which at least one is resizable."""
    model = left if is_resizable(left) else right
    result = empty_like(model, type(model))
    for part in (left, right):
        for item in part:
            append(result, item)
    return result


def columns(rows: Any) -> Any:
    """`zip(*rows)` of a resizable list."""
    require_supported(len(rows) > 0, "compiled code cannot take zip(*rows) of no rows")
    count = len(rows[0])
    if is_constant(count) and (count <= _MOST_UNLIKE_COLUMNS or isinstance(rows[0], tuple)):
        return iter(_columns_from(rows, 0, count))
    return (_column(rows, n) for n in range(min(len(row) for row in rows)))


def _columns_from(rows: Any, n: int, count: int) -> Any:
    """The columns from `n` on. Recursion gives each a site of its own, and so a type of its own."""
    return (_column(rows, n), *_columns_from(rows, n + 1, count)) if n < count else ()


def _column(rows: Any, n: int) -> Any:
    result = empty_like(None, tuple)
    for row in rows:
        append(result, row[n])
    return result


def repeat_into(result: Any, items: Any, times: int) -> None:
    for _ in range(times):
        for item in items:
            result.append(item)


def contains(self: Any, value: Any) -> bool:
    return any(value in (item,) for item in self)


def compare(holds: Any, left: Any, right: Any) -> Any:
    """Orders two sequences by their first unequal items. `holds` is an operator such as `lt`."""
    for x, y in zip(left, right):  # noqa: B905
        if x not in (y,):
            return holds(x, y)
    return holds(len(left), len(right))


def are_equal(left: Any, right: Any) -> bool:
    return len(left) == len(right) and all(x in (y,) for x, y in zip(left, right))  # noqa: B905


def as_vector(numbers: Any, dtype: Any) -> Any:
    """`np.array` of a resizable list of numbers, each of which is converted by itself."""
    result = np.empty(len(numbers), dtype)
    for i in range(len(numbers)):
        result[i] = row_at(numbers, i)
    return result


def as_matrix(rows: Any, dtype: Any) -> Any:
    """`np.array` of a resizable list that holds more than real numbers."""
    require_supported(len(rows) > 0, "an empty list would give an array of another type")
    if dtype is None:
        zero = zero_like(rows[0])  # The dtypes of the rows may depend on data.
        for row in rows:
            zero = zero + zero_like(row)
        return with_dtype_of(zero, lambda found: as_matrix(rows, found))
    first = as_array(rows[0], dtype)
    result = np.empty((len(rows), *first.shape), first.dtype)
    for i in range(len(rows)):
        row = as_array(row_at(rows, i), dtype)
        require(row.shape == first.shape, ValueError, "the rows of the array differ in shape")
        result[i] = row
    return result


# Sorting


@folded
def _known_order(keys: tuple[Any, ...], reverse: bool) -> tuple[int, ...]:
    return tuple(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))


def _stable_order(keys: Any, reverse: bool) -> Any:
    """A merge sort of positions. Like CPython's, it only asks `<`."""
    size, width = len(keys), 1
    for key in keys:
        require_supported(key == key, "compiled code cannot sort by a NaN")
    order, spare = np.arange(size), np.empty(size, int)
    while width < size:
        for start in range(0, size, 2 * width):
            i, middle, end = start, min(start + width, size), min(start + 2 * width, size)
            j = middle
            for k in range(start, end):
                takes_right = i == middle
                if i < middle and j < end:
                    first, second = (order[i], order[j]) if reverse else (order[j], order[i])
                    takes_right = bool(keys[first] < keys[second])
                spare[k] = order[j if takes_right else i]
                i, j = i + (not takes_right), j + takes_right
        order, spare, width = spare, order, 2 * width
    return order


@implements(sorted)
def sorted_(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(members(iterable) if key is None else iterable)
    keys = items if key is None else [key(item) for item in items]
    if is_constant(keys) and is_constant(reverse):
        return [items[i] for i in _known_order(tuple(keys), bool(reverse))]
    order = _stable_order(keys, reverse)
    return [items[order[n]] for n, _ in enumerate(items)]


@method_of(list)
def sort(self: Any, *, key: Any = None, reverse: bool = False) -> None:
    self[:] = sorted_(self, key=key, reverse=reverse)
