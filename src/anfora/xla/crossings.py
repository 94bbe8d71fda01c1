"""How values enter and leave loops, branches and tapes, which in XLA carry only arrays.

A reference that nothing can tell from a copy crosses as its contents. Any other crosses as its
number in a list of *targets*. Those are views of memory from outside, and one spare buffer for each
reference, which takes over the contents of memory that was made inside.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from anfora.analysis.aliases import Aliases
from anfora.ir import Node
from anfora.xla.memory import Heap, HeapBuffer, HeapView, Pointer, whole
from anfora.xla.refusals import UNKNOWN_ALIASING, UnknownSizeError, UnsupportedError


class Packed(NamedTuple):
    """A reference as arrays: the number of its target, and its contents. Either may be None."""

    which: Any
    contents: Any


def has_identity(reference: Node, aliases: Aliases) -> bool:
    """Whether a later write, or the caller, could tell this reference from a copy."""
    group = aliases.group(reference)
    is_seen_twice = bool(group.results) and len(group.results) + len(group.inputs) > 1
    return is_seen_twice or not group.is_sealed


class Crossing:
    """Packs and unpacks the values of `nodes`, which cross to code at the nesting depth `depth`."""

    def __init__(self, nodes: Sequence[Node], aliases: Aliases, depth: int) -> None:
        self._nodes, self._aliases, self._depth = nodes, aliases, depth
        self._targets: list[list[HeapView | int]] = [[] for _ in nodes]
        """By value. A number stands for the spare buffer of the reference at that position."""

    @property
    def target_count(self) -> int:
        return sum(map(len, self._targets))

    def pack(self, values: Sequence[Any], heap: Heap, *, has_spares: bool = True) -> list[Any]:
        """The values, with each reference `Packed`. This may add targets.

        Without `has_spares`, a reference that has an identity must point to memory from outside.
        """
        return [
            self._packed(n, values, heap, has_spares) if isinstance(value, Pointer) else value
            for n, value in enumerate(values)
        ]

    def _packed(self, n: int, values: Sequence[Any], heap: Heap, has_spares: bool) -> Packed:
        pointer = values[n]
        if not has_identity(self._nodes[n], self._aliases):
            self._number(n, n)
            return Packed(None, pointer.load(heap))
        inner = [view for view in pointer.views if view.depth > self._depth]
        if inner and not (has_spares and all(view.buffer.depth > self._depth for view in inner)):
            raise UnsupportedError(UNKNOWN_ALIASING)
        numbers = [
            self._spare(n, view, values) if view in inner else self._number(n, view)
            for view in pointer.views
        ]
        return Packed(pointer.pick(numbers), pointer.load(heap) if inner else None)

    def _spare(self, n: int, view: HeapView, values: Sequence[Any]) -> Any:
        """References to the same memory share the spare buffer of the first of them."""
        number = self._number(n, n)
        for earlier in reversed(range(n)):
            other = values[earlier]
            if isinstance(other, Pointer) and any(x.buffer is view.buffer for x in other.views):
                if not all(x.is_same(view) for x in other.views if x.buffer is view.buffer):
                    raise UnsupportedError(UNKNOWN_ALIASING)
                is_shared = other.pick([np.bool_(x.buffer is view.buffer) for x in other.views])
                number = jnp.where(is_shared, self._number(n, earlier), number)
        return number

    def _number(self, n: int, target: HeapView | int) -> Any:
        """The number of a target among those of value `n`, to which it is added if it is new."""

        def is_target(other: HeapView | int) -> bool:
            if isinstance(other, HeapView) and isinstance(target, HeapView):
                return other.is_same(target)
            return other == target

        if not any(map(is_target, self._targets[n])):
            self._targets[n].append(target)
        return np.int32(list(map(is_target, self._targets[n])).index(True))

    def unpack(self, row: Sequence[Any], heap: Heap, depth: int) -> list[Any]:
        """The values of a packed row. Contents that have crossed get new buffers in `heap`."""
        spares = {}
        for n, item in enumerate(row):
            if isinstance(item, Packed) and item.contents is not None:
                spares[n] = whole(HeapBuffer(item.contents.shape, item.contents.dtype, depth))
                heap[spares[n].buffer] = item.contents
        return [
            Pointer(tuple(spares[x] if isinstance(x, int) else x for x in targets), item.which)
            if isinstance(item, Packed)
            else item
            for item, targets in zip(row, self._targets, strict=True)
        ]


def filled(item: Any, like: Any) -> Any:
    """`item`, with zeros for what only `like` has. Either may be an array or its type."""
    if isinstance(item, Packed) or isinstance(like, Packed):
        blank = Packed(None, None)
        return Packed(*map(filled, item or blank, like or blank))
    if item is None:
        return None if like is None else jnp.zeros(like.shape, like.dtype)
    if like is not None and item.shape != like.shape:
        raise UnknownSizeError
    return item
