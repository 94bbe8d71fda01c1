"""On a CPU, work on large arrays runs a tile of rows at a time, so that it stays in the cache.

XLA does not fuse across reductions there, and would write every step between them to memory.
`benchmarks/on_xla.py --tiling` measures what this gains.

A band is the same idea as in `lower/`: work that passes only rows along. See Note [Tiling]. Here it
is made of nodes rather than kernels, a row is a position on the first axis, and the tiles are the
trips of one `scan`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from anfora.ir import Apply, Graph, Node
from anfora.ir.op import COSTLY
from anfora.ir.types import Tensor
from anfora.ops.arrays import views
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.elementwise.arithmetic import accumulate_n
from anfora.xla.pure_ops import RULES

LARGE_BYTES, TILE_BYTES = 6_000_000, 3_000_000
"""The least size of an array that starts a band, and the memory that one tile should take."""
_SHARE_STORED = 10
"""XLA fuses away all but about one step in so many."""
_ON_NAMED_AXES = (views.expand_dims, views.squeeze, views.index)


def _bytes(node: Node) -> int:
    return (node.type.size or 0) * node.dtype.itemsize if isinstance(node.type, Tensor) else 0


def _by_rows(node: Apply) -> range:
    """The positions of the operands whose rows a node can take a tile at a time."""
    if not _bytes(node) or any(None in getattr(x.type, "shape", ()) for x in node.args):
        return range(0)
    if node.op.is_elementwise or node.op is accumulate_n:
        return range(len(node.args))
    if node.op is gather:
        return range(1, len(node.args))
    is_within_rows = node.op in _ON_NAMED_AXES and 0 not in node.attrs["axes"]
    return range(is_within_rows or node.op in MONOIDS)


def _is_total(node: Apply) -> bool:
    """Whether a node reduces over rows, so that it is not known until the last tile has run."""
    return node.op in MONOIDS and 0 in node.attrs["axes"]


@dataclass
class Band:
    """Pure nodes that need only the same rows of each other's results."""

    count: int
    """The number of rows."""
    nodes: dict[Apply, None] = field(default_factory=dict)
    later: dict[Apply, None] = field(default_factory=dict)
    """Pure nodes that need the band's results, and are put off so as not to end it."""

    def _split(self, node: Apply) -> list[int]:
        """The positions of the operands of which a node gets only a tile."""
        return [n for n in _by_rows(node) if node.args[n].shape[:1] == (self.count,)]

    def takes(self, node: Apply) -> bool:
        """Whether a node can join the band."""
        split = self._split(node)
        for n, arg in enumerate(node.args):
            if arg in self.later or (arg in self.nodes and (n not in split or _is_total(arg))):
                return False
        return bool(split) and (_is_large(node) or not self.nodes.keys().isdisjoint(node.args))

    def needs(self, node: Apply) -> bool:
        """Whether a node must wait for the band. One that takes a graph may capture from it."""
        return any(x in self.nodes or x in self.later or isinstance(x, Graph) for x in node.args)

    def steps(self) -> list[Apply | Band]:
        """What to run: the band, or its nodes one by one if tiling would not pay; then `later`."""
        # Cheap work on vectors is simply done again in each of XLA's own loops.
        has_work = any(node.ndim > 1 or node.op.cost >= COSTLY for node in self.nodes)
        is_worthwhile = has_work and any(node.op in MONOIDS for node in self.nodes)
        return [*([self] if is_worthwhile else self.nodes), *self.later]

    def run(self, value_of: Callable[[Node], Any], apply: Callable[..., Any]) -> dict[Node, Any]:
        """Trace the band, and give the values used outside. `apply` evaluates one node."""
        used = [x for x in self.nodes if any(user not in self.nodes for user in x.uses)]
        totals, rows = [x for x in used if _is_total(x)], [x for x in used if not _is_total(x)]

        def tile(size: int, so_far: list[Any], start: Any) -> tuple[list[Any], list[Any]]:
            values: dict[Node, Any] = {}
            for node in self.nodes:
                operands = [values[x] if x in values else value_of(x) for x in node.args]
                for n in self._split(node):
                    if node.args[n] not in values:
                        operands[n] = lax.dynamic_slice_in_dim(
                            operands[n], start, size, allow_negative_indices=False
                        )
                values[node] = apply(node, operands)
            pairs = zip(totals, so_far, strict=True)
            return [_combined(x, old, values[x]) for x, old in pairs], [values[x] for x in rows]

        size = self._tile_rows()
        rest = self.count % size
        sums = [jnp.full(x.shape, MONOIDS[x.op].identity(x.dtype), x.dtype) for x in totals]
        sums, stacks = lax.scan(partial(tile, size), sums, np.arange(0, self.count - rest, size))
        arrays = [stack.reshape(-1, *stack.shape[2:]) for stack in stacks]
        if rest:
            sums, ends = tile(rest, sums, np.int64(self.count - rest))
            arrays = [jnp.concatenate(pair) for pair in zip(arrays, ends, strict=True)]
        return dict(zip((*totals, *rows), (*sums, *arrays), strict=True))

    @property
    def _bytes(self) -> int:
        """An estimate of how much a whole run would keep at once."""
        return max(*map(_bytes, self.nodes), sum(map(_bytes, self.nodes)) // _SHARE_STORED)

    def _tile_rows(self) -> int:
        """The rows of a tile. A divisor of `count` is preferred: it saves a copy of the code."""
        best = max(TILE_BYTES * self.count // self._bytes, 1)
        return next((n for n in range(best, best // 2, -1) if not self.count % n), best)


def _combined(total: Apply, old: Any, new: Any) -> Any:
    return RULES[total.op](jnp.stack([old, new]), axes=(0,))


def _is_large(node: Node) -> bool:
    return bool(node.shape) and _bytes(node) >= LARGE_BYTES


def in_bands(graph: Graph) -> list[Apply | Band]:
    """A graph's statements, some in bands. A band is pure, so it waits until it is needed."""
    steps: list[Apply | Band] = []
    band = Band(0)
    for node in graph.body():
        if band.takes(node):
            band.nodes[node] = None
        elif band.needs(node) and not node.op.effects and _bytes(node) and not _is_large(node):
            band.later[node] = None
        else:
            opened = Band(node.shape[0] or 0) if _by_rows(node) and _is_large(node) else Band(0)
            if band.needs(node) or opened.takes(node):
                steps += band.steps()
                band = opened
            if band.takes(node):
                band.nodes[node] = None
            else:
                steps.append(node)
    return [*steps, *band.steps()]
