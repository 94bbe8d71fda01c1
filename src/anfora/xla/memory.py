"""Mutable memory as values: a heap maps each cell to what it holds at this point of the program."""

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


class Cell:
    """Names something that changes. What it holds is an array, or a tree of them."""


Heap = dict[Cell, Any]


@dataclass(frozen=True, eq=False)
class Buffer(Cell):
    shape: Shape
    dtype: Any
    depth: int
    """How many loops and branches lie around the place where it is made."""
    is_callers: bool = False
    """Whether the caller will see what is written to it."""


class Step(NamedTuple):
    """One of the IR's views, with the values of its further operands."""

    node: Apply
    operands: Sequence[Any]

    @property
    def key(self) -> object:
        values = [int(x) if is_known(x) else (id(x),) for x in self.operands]
        return self.node.op, self.node.attrs, values


@dataclass(frozen=True, eq=False)
class View:
    buffer: Buffer
    selection: Selection
    depth: int
    """That of the innermost loop or branch which it cannot outlive."""
    steps: tuple[Step, ...] = ()

    def then(self, step: Step, depth: int) -> View:
        selection = self.selection.then(step.node.op, step.operands, step.node.attrs)
        if selection is self.selection:
            return self
        depth = self.depth if all(map(is_known, step.operands)) else depth
        return View(self.buffer, selection, depth, (*self.steps, step))

    def is_same(self, other: View) -> bool:
        keys = ([step.key for step in view.steps] for view in (self, other))
        return self.buffer is other.buffer and next(keys) == next(keys)


def whole(buffer: Buffer) -> View:
    return View(buffer, Selection(buffer.shape), buffer.depth)


@dataclass(frozen=True, eq=False)
class Pointer:
    """A reference. Where paths have met, the running program picks one of several views."""

    views: tuple[View, ...]
    choice: Any = np.int32(0)  # noqa: RUF009

    def __post_init__(self) -> None:
        if any(view.selection.shape != self.shape for view in self.views):
            raise UnknownSizeError

    @property
    def shape(self) -> Shape:
        return self.views[0].selection.shape

    @property
    def dtype(self) -> Any:
        return self.views[0].buffer.dtype

    def then(self, step: Step, depth: int) -> Pointer:
        return Pointer(tuple(view.then(step, depth) for view in self.views), self.choice)

    def pick(self, by_view: Sequence[Any]) -> Any:
        return by_view[0] if len(by_view) == 1 else lax.select_n(self.choice, *by_view)

    def load(self, heap: Heap) -> Any:
        return self.pick([view.selection.read(heap[view.buffer]) for view in self.views])

    def update(self, heap: Heap, change: Callable[[Array], Array], is_running: Any) -> None:
        """Once the program has failed, the caller's arrays stay as they are."""
        for n, view in enumerate(self.views):
            applies = is_running if view.buffer.is_callers else np.True_
            applies = applies & (self.choice == n) if len(self.views) > 1 else applies
            heap[view.buffer] = view.selection.updated(heap[view.buffer], _only_if(applies, change))


def _only_if(applies: Any, change: Callable[[Array], Array]) -> Callable[[Array], Array]:
    if is_known(applies) and applies:
        return change
    return lambda old: jnp.where(applies, change(old), old)


def allocated(heap: Heap, contents: Any, depth: int, *, is_callers: bool = False) -> Pointer:
    buffer = Buffer(contents.shape, contents.dtype, depth, is_callers)
    heap[buffer] = jnp.asarray(contents)
    return Pointer((whole(buffer),))
