"""Mutable memory as values: a heap maps each location to what it holds at this point."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from anfora.ir import Apply
from anfora.xla.refusals import UnknownSizeError, is_known
from anfora.xla.views import Selection, Shape


class HeapLocation:
    """A key of the heap. What it holds is an array, or a tree of them."""


Heap = dict[HeapLocation, Any]


@dataclass(frozen=True, eq=False)
class HeapBuffer(HeapLocation):
    """The location of one allocated array."""

    shape: Shape
    dtype: Any
    depth: int
    """How many loops and branches lie around the place where it is made."""
    is_callers: bool = False
    """Whether the caller will see what is written to it."""


class ViewStep(NamedTuple):
    """One of the IR's views, with the values of its further operands."""

    node: Apply
    operands: Sequence[Any]

    @property
    def key(self) -> object:
        """Equal for steps that are sure to select the same part. Tracers compare by identity."""
        values = [int(x) if is_known(x) else (id(x),) for x in self.operands]
        return self.node.op, self.node.attrs, values


@dataclass(frozen=True, eq=False)
class HeapView:
    """A part of a buffer, and the steps that select it."""

    buffer: HeapBuffer
    selection: Selection
    depth: int
    """The nesting depth of the innermost loop or branch that this view cannot outlive."""
    steps: tuple[ViewStep, ...] = ()

    def then(self, step: ViewStep, depth: int) -> HeapView:
        """This view after one more step, which is taken at the nesting depth `depth`."""
        selection = self.selection.then(step.node.op, step.operands, step.node.attrs)
        if selection is self.selection:
            return self
        depth = self.depth if all(map(is_known, step.operands)) else depth
        return HeapView(self.buffer, selection, depth, (*self.steps, step))

    def is_same(self, other: HeapView) -> bool:
        """Whether two views are sure to be the same part of the same buffer."""
        keys = ([step.key for step in view.steps] for view in (self, other))
        return self.buffer is other.buffer and next(keys) == next(keys)


def whole(buffer: HeapBuffer) -> HeapView:
    return HeapView(buffer, Selection(buffer.shape), buffer.depth)


@dataclass(frozen=True, eq=False)
class Pointer:
    """A reference. Where paths have met, the running program picks one of several views."""

    views: tuple[HeapView, ...]
    which: Any = np.int32(0)  # noqa: RUF009
    """The position in `views` of the one that is meant."""

    def __post_init__(self) -> None:
        if any(view.selection.shape != self.shape for view in self.views):
            raise UnknownSizeError

    @property
    def shape(self) -> Shape:
        return self.views[0].selection.shape

    @property
    def dtype(self) -> Any:
        return self.views[0].buffer.dtype

    def then(self, step: ViewStep, depth: int) -> Pointer:
        """This reference after one more step of each of its views."""
        return Pointer(tuple(view.then(step, depth) for view in self.views), self.which)

    def pick(self, by_view: Sequence[Any]) -> Any:
        """Of one value for each view, that of the view which the running program means."""
        return by_view[0] if len(by_view) == 1 else lax.select_n(self.which, *by_view)

    def load(self, heap: Heap) -> Any:
        return self.pick([view.selection.read(heap[view.buffer]) for view in self.views])

    def update(self, heap: Heap, change: Callable[[Array], Array], is_running: Any) -> None:
        """Apply `change` to the contents. After a failure, the caller's arrays stay as they are."""
        for n, view in enumerate(self.views):
            applies = is_running if view.buffer.is_callers else np.True_
            applies = applies & (self.which == n) if len(self.views) > 1 else applies
            heap[view.buffer] = view.selection.updated(heap[view.buffer], _only_if(applies, change))


def _only_if(applies: Any, change: Callable[[Array], Array]) -> Callable[[Array], Array]:
    if is_known(applies) and applies:
        return change
    return lambda old: jnp.where(applies, change(old), old)


def allocated(heap: Heap, contents: Any, depth: int, *, is_callers: bool = False) -> Pointer:
    """A reference to a new buffer in `heap`, with these contents."""
    buffer = HeapBuffer(contents.shape, contents.dtype, depth, is_callers)
    heap[buffer] = jnp.asarray(contents)
    return Pointer((whole(buffer),))
