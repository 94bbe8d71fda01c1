"""Counting the bytes that a tape takes, as the program runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from anfora.analysis.aliases import Aliases
from anfora.ir import Apply, Builder, Node, integer
from anfora.ir.types import POINTERS, Ref, Tensor, Tuple
from anfora.llvm.runtime import HEADER_BYTES
from anfora.llvm.values import register_types
from anfora.ops.arrays.memory import accumulate, ref
from anfora.ops.arrays.views import element_count
from anfora.ops.differentiation.tape import tape_push
from anfora.ops.tables import new_table

WORD = 8
_BLOCK_OVERHEAD = 4 * HEADER_BYTES
"""A block's header, its alignment, the smallest size class, and the allocator's own records."""


def _block(data: Node) -> Node:
    """The size classes of the pool are at most a quarter apart."""
    return data + data // 4 + _BLOCK_OVERHEAD


def bytes_of(array: Node) -> Node:
    """The most that a copy of an array takes."""
    return _block(element_count(array) * array.dtype.itemsize)


def taping_nodes(nodes: Iterable[Apply], tapes: Collection[Node], aliases: Aliases) -> list[Apply]:
    """The pushes to these tapes, and the allocations that their records may keep alive."""
    nodes = list(nodes)
    pushes = [x for x in nodes if x.op is tape_push and x.args[0] in tapes]
    pointers = [x for push in pushes for x in push.args[1:] if isinstance(x.type, POINTERS)]
    groups = set(map(aliases.group, (*pointers, *aliases.held_by(pointers))))
    return [*pushes, *(x for x in nodes if x.op in (ref, new_table) and aliases.group(x) in groups)]


def count_bytes(node: Apply, counter: Node, *, times: int = 1) -> None:
    """Add to a counter what one of the `taping_nodes` takes, each time that it runs."""
    with Builder.after(node):
        accumulate(counter, _bytes_taken(node) * times)


def _bytes_taken(node: Apply) -> Node:
    if node.op is ref:
        return bytes_of(node)
    if node.op is new_table:  # It has a companion too.
        return 2 * _block(node.args[0] * WORD * len(register_types(Tuple(node.type.fields))))
    arrays = [x for x in node.args[1:] if isinstance(x.type, Tensor) and x.shape]
    record = Tuple(tuple(Ref(x.dtype, x.shape) if x in arrays else x.type for x in node.args[1:]))
    return sum(map(bytes_of, arrays), integer(WORD * len(register_types(record))))
