"""Sharing independent items of work among threads, in chunks that depend on the sizes alone."""

from __future__ import annotations

from collections.abc import Callable

from anfora.ir import Node, constant_of, integer
from anfora.ops.control import counted_loop
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where

LEAST_CHUNK_WORK = 100_000
"""In op costs. It takes a few microseconds, or ten times as long as handing a chunk over."""
MOST_CHUNKS = 64
_VECTOR = 4
"""A routine may work on this many items at once, so a chunk has a multiple."""


def ceiling_divide(x: Node, y: Node) -> Node:
    return (x - 1) // y + 1


def for_each_chunk(count: Node, work: Node, run: Callable[[Node, Node], object]) -> None:
    """Build `run(first, length)` for chunks of `count` items, which cost `work` each."""
    wanted = minimum(count * work // LEAST_CHUNK_WORK, MOST_CHUNKS)
    if constant_of(wanted < 2):
        run(integer(0), count)
        return
    length = maximum(ceiling_divide(count, maximum(wanted & -2, 1)), 1)
    length = where(length < _VECTOR, length, (length + (_VECTOR - 1)) & -_VECTOR)

    def run_chunk(chunk: Node) -> list[Node]:
        is_even = constant_of(count % length) == 0
        run(chunk * length, length if is_even else minimum(length, count - chunk * length))
        return []

    counted_loop(ceiling_divide(count, length), [], run_chunk, parallel=True)
