"""Reading and updating part of an immutable array, through a chain of the IR's views.

Indices, slices and rearrangements of axes merge into one window, so that writing `a[i][j]` costs
one element and not one row.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from anfora.ir import Op
from anfora.ops.arrays import views
from anfora.ops.arrays.diagonal import diagonal_view
from anfora.ops.arrays.sizes import fill_sizes
from anfora.xla.refusals import is_known, known

Shape = tuple[int, ...]


@dataclass(frozen=True)
class _Range:
    """`count` positions along one axis. Only the start may depend on data."""

    start: Any
    count: int
    step: int = 1

    def part(self, start: Any, count: int, step: int) -> _Range:
        moved = _shifted(start if self.step == 1 else start * self.step, self.start)
        return _Range(moved, count, self.step * step if count > 1 else 1)

    @property
    def span(self) -> int:
        return (self.count - 1) * abs(self.step) + 1

    @property
    def lowest(self) -> Any:
        return _shifted(self.start, np.int64(min((self.count - 1) * self.step, 0)))


def _shifted(position: Any, offset: Any) -> Any:
    return position if is_known(offset) and not offset else position + offset


@dataclass(frozen=True)
class _Window:
    """A strided box within an array, with its axes rearranged.

    `ranges` has one range for each axis of the array. `axes` gives, for each axis of the view, the
    array's axis that it runs along, or None for an added one.
    """

    ranges: tuple[_Range, ...]
    axes: tuple[int | None, ...]
    shape: Shape

    @classmethod
    def whole(cls, shape: Shape) -> _Window:
        return cls(tuple(_Range(np.int64(0), n) for n in shape), tuple(range(len(shape))), shape)

    def sliced(self, axis: int, start: Any, count: int, step: int = 1) -> _Window:
        ranges, shape = list(self.ranges), list(self.shape)
        if (source := self.axes[axis]) is not None:
            ranges[source] = ranges[source].part(start, count, step)
        shape[axis] = count
        return _Window(tuple(ranges), self.axes, tuple(shape))

    def arranged(self, order: Sequence[int | None]) -> _Window:
        """The view's axes in this order. None adds one, and those left out have size 1."""
        axes = tuple(None if axis is None else self.axes[axis] for axis in order)
        return replace(
            self, axes=axes, shape=tuple(1 if n is None else self.shape[n] for n in order)
        )

    @property
    def _order(self) -> list[int]:
        kept = [axis for axis in self.axes if axis is not None]
        return kept + [axis for axis in range(len(self.ranges)) if axis not in kept]

    @property
    def _strides(self) -> tuple[slice, ...]:
        return tuple(slice(None, None, along.step) for along in self.ranges)

    def _fits(self, array: Array) -> bool:
        """Whether the window fits in the array, as it does unless a check has failed."""
        return all(along.span <= n for along, n in zip(self.ranges, array.shape, strict=True))

    def _block(self, array: Array) -> Array:
        starts, spans = [x.lowest for x in self.ranges], [x.span for x in self.ranges]
        return lax.dynamic_slice(array, starts, spans, allow_negative_indices=False)

    def get(self, array: Array) -> Array:
        if not (math.prod(self.shape) and self._fits(array)):
            return jnp.zeros(self.shape, array.dtype)
        return self._block(array)[self._strides].transpose(self._order).reshape(self.shape)

    def put(self, array: Array, part: Array) -> Array:
        if not (part.size and self._fits(array)):
            return array
        block = part.reshape([self.ranges[axis].count for axis in self._order])
        block = block.transpose(np.argsort(self._order).tolist())
        if any(along.step != 1 for along in self.ranges):
            block = self._block(array).at[self._strides].set(block)
        starts = [along.lowest for along in self.ranges]
        return lax.dynamic_update_slice(array, block, starts, allow_negative_indices=False)


@dataclass(frozen=True)
class _Reshaped:
    shape: Shape

    def get(self, array: Array) -> Array:
        return array.reshape(self.shape)

    def put(self, array: Array, part: Array) -> Array:
        return part.reshape(array.shape)


@dataclass(frozen=True)
class _Diagonal:
    axis: int
    shape: Shape

    @property
    def _index(self) -> tuple[Any, ...]:
        return (*[slice(None)] * self.axis, *[np.arange(self.shape[self.axis])] * 2)

    def get(self, array: Array) -> Array:
        return array[self._index]

    def put(self, array: Array, part: Array) -> Array:
        return array.at[self._index].set(part, indices_are_sorted=True, unique_indices=True)


@dataclass(frozen=True)
class Selection:
    """A part of an array, with this shape."""

    shape: Shape
    _stages: tuple[_Window | _Reshaped | _Diagonal, ...] = ()

    def then(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Selection:
        """The part that one more of the IR's views selects from this one."""
        stages, shape = list(self._stages), self.shape
        if op is views.reshape:
            stages.append(_Reshaped(tuple(map(known, fill_sizes(attrs["shape"], operands)))))
        elif op is diagonal_view:
            axis = attrs["axis"]
            stages.append(_Diagonal(axis, shape[:axis] + shape[axis + 1 :]))
        elif op in (views.recast, views.assume_size):
            return self
        else:
            last = stages.pop() if stages and isinstance(stages[-1], _Window) else None
            window = last if isinstance(last, _Window) else _Window.whole(shape)
            stages.append(_moved(window, op, operands, attrs))
        return Selection(stages[-1].shape, tuple(stages))

    def read(self, array: Array) -> Array:
        for stage in self._stages:
            array = stage.get(array)
        return array

    def updated(self, array: Array, change: Callable[[Array], Array]) -> Array:
        """The whole array, with `change` applied to this part."""
        nested = [array]
        for stage in self._stages:
            nested.append(stage.get(nested[-1]))
        part = change(nested.pop())
        for stage in reversed(self._stages):
            part = stage.put(nested.pop(), part)
        return part


def _moved(window: _Window, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> _Window:
    if op is views.slice_:
        start, count, step = operands
        count = count if attrs["size"] is None else attrs["size"]
        return window.sliced(attrs["axis"], start, known(count), known(step))
    if op is views.transpose:
        return window.arranged(attrs["order"])
    axes, rank = attrs["axes"], len(window.shape)
    if op is views.expand_dims:
        old = iter(range(rank))
        return window.arranged([None if n in axes else next(old) for n in range(rank + len(axes))])
    assert op in (views.index, views.squeeze)
    for axis, position in zip(axes, operands, strict=False):
        window = window.sliced(axis, position, 1)
    return window.arranged([axis for axis in range(rank) if axis not in axes])
