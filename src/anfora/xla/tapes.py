"""Tapes as stacked arrays.

Where the number of records has a fair bound, there is room for them all. Otherwise the arrays are
a ring that keeps the latest, and reading an earlier record first runs the forward loop again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from anfora.analysis.aliases import Aliases
from anfora.analysis.nesting import regions_of, site_of, statement_in
from anfora.analysis.ranges import interval
from anfora.ir import Apply, Constant, Node, constant_of
from anfora.ir.types import Ref
from anfora.ops.control import UNBOUNDED, loop
from anfora.ops.differentiation.tape import tape_push
from anfora.xla.crossings import Crossing, Packed, has_identity
from anfora.xla.memory import Heap, HeapLocation
from anfora.xla.refusals import UnknownSizeError

RING_BYTES, LEAST_RING_RECORDS, _MOST_RING_BYTES = 2**23, 64, 2**31
_MOST_SPARE_BYTES = 2**26
"""The most that a tape may reserve for trips which might not happen."""


class Contents(NamedTuple):
    """What a tape holds: its number of records, and one stacked array for each field."""

    length: Any
    end: Any
    """A ring holds the records just before this position, or before `length` if that is less."""
    columns: list[Any]


def loops_around(push: Apply, tape: Node) -> list[Apply]:
    """The loops around a push that run within the tape's life, innermost first."""
    found, node = [], push
    while node.graph is not tape.graph and (site := site_of(node.graph)):
        found += [site] * (site.op is loop)
        node = site
    return found


def _is_exact(site: Apply) -> bool:
    """Whether a loop's number of trips is a constant."""
    return (
        isinstance(site.args[0], Constant) and constant_of(regions_of(site)[0].results[0]) is False
    )


class Tape(HeapLocation):
    """A tape, whose location in the heap holds `Contents`.

    `records` is how many an earlier run has needed, or zero.
    """

    def __init__(self, node: Apply, aliases: Aliases, depth: int, records: int = 0) -> None:
        pushes = [user for user in node.uses if user.op is tape_push]
        fields = pushes[0].args[1:] if pushes else ()
        self._crossing = Crossing(fields, aliases, depth)
        self._record = [_stored_type(field, aliases) for field in fields]
        size = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self._record)) or 1
        # Each push runs at most as often as the product of the counts of the loops around it.
        nests = [loops_around(push, node) for push in pushes]
        bound = sum(math.prod(max(interval(x.args[0])[1], 0) for x in nest) for nest in nests)
        is_exact = all(_is_exact(site) for nest in nests for site in nest)
        ring = max(RING_BYTES // size, LEAST_RING_RECORDS)
        self.is_ring = not is_exact and bound * size > _MOST_SPARE_BYTES and bound > ring
        self.capacity = (records or ring) if self.is_ring else max(bound, 1)
        self._most_records = max(_MOST_RING_BYTES // size, self.capacity)
        self.writers = {statement_in(node.graph, push) for push in pushes}
        """The statements that push, in the graph that makes the tape."""
        self.reruns: list[Callable[[Contents], Contents]] = []
        """For a ring: each runs one of the writers again."""

    def capacity_for(self, length: int) -> int:
        """The capacity after a run of this length. It grows with a quarter to spare."""
        is_enough = length <= self.capacity
        return self.capacity if is_enough else min(length + length // 4, self._most_records)

    def empty(self) -> Contents:
        rows = self.capacity + self.is_ring  # The last row of a ring takes what is not kept.
        columns = jax.tree.map(lambda x: jnp.empty((rows, *x.shape), x.dtype), self._record)
        return Contents(np.int64(0), np.int64(UNBOUNDED), columns)

    def _row(self, position: Any) -> Any:
        return lax.rem(position, np.int64(self.capacity)) if self.is_ring else position

    def push(self, heap: Heap, values: Sequence[Any]) -> None:
        length, end, columns = heap[self]
        row = jnp.where(length < end, self._row(length), self.capacity) if self.is_ring else length

        def written(column: Any, value: Any) -> Any:
            return lax.dynamic_update_index_in_dim(
                column, value, row, 0, allow_negative_indices=False
            )

        record = self._crossing.pack(values, heap, has_spares=False)
        heap[self] = Contents(length + 1, end, jax.tree.map(written, columns, record))

    def get(self, heap: Heap, position: Any, depth: int) -> tuple[Any, ...]:
        if self.is_ring:
            heap[self] = self._holding(position, heap[self])
        row = self._row(position)

        def read(column: Any) -> Any:
            return lax.dynamic_index_in_dim(column, row, 0, False, allow_negative_indices=False)

        return tuple(self._crossing.unpack(jax.tree.map(read, heap[self].columns), heap, depth))

    def _holding(self, position: Any, contents: Contents) -> Contents:
        """A ring's contents, filled again by running its writers if it lacks this record."""

        def lacks(contents: Contents) -> Any:
            is_lost = position < jnp.minimum(contents.end, contents.length) - self.capacity
            return (position >= 0) & (is_lost | (position >= contents.end))

        def refilled(old: Contents) -> Contents:
            new = Contents(
                np.int64(0), (position // self.capacity + 1) * self.capacity, old.columns
            )
            for rerun in self.reruns:
                new = rerun(new)
            return new._replace(length=old.length)

        # This runs at most once. Under `jax.vmap` a `cond` would run at every read.
        return Contents(*lax.while_loop(lacks, refilled, contents))


def _stored_type(field: Node, aliases: Aliases) -> Any:
    if isinstance(field.type, Ref) and has_identity(field, aliases):
        return Packed(jax.ShapeDtypeStruct((), np.int32), None)
    if None in field.shape:
        raise UnknownSizeError
    value = jax.ShapeDtypeStruct(field.shape, field.dtype)
    return Packed(None, value) if isinstance(field.type, Ref) else value
