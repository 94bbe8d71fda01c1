"""Counting the bytes that a tape takes, as the program runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from anfora.analysis.aliases import Aliases
from anfora.ir import Apply, Builder, Node, integer
from anfora.ir.types import POINTERS, Ref, Table, Tensor, Tuple
from anfora.llvm.runtime import HEADER_BYTES
from anfora.llvm.values import register_types
from anfora.ops.arrays.memory import accumulate, ref
from anfora.ops.arrays.views import element_count
from anfora.ops.differentiation.tape import segment_bytes, tape_push
from anfora.ops.tables import capacity_of, new_table

WORD = 8
_BLOCK_OVERHEAD = 4 * HEADER_BYTES
"""A block's header, its alignment, the smallest size class, and the allocator's own records."""


def bytes_of(value: Node) -> Node:
    """The most that a copy of an array or a table takes."""
    if isinstance(value.type, Table):
        data = capacity_of(value) * (WORD * len(register_types(Tuple(value.type.fields))))
    else:
        data = element_count(value) * value.dtype.itemsize
    return _block_for(data)


def _block_for(data: Node) -> Node:
    return data + data // 4 + _BLOCK_OVERHEAD  # The pool's size classes are a quarter apart.


def slack_of(tapes: Iterable[Node]) -> Node:
    """The most that these tapes take for records that they do not have yet."""
    return sum((_block_for(integer(segment_bytes(x.type))) for x in tapes), integer(0))


def taping_nodes(nodes: Iterable[Apply], tapes: Collection[Node], aliases: Aliases) -> list[Apply]:
    """The pushes to these tapes, and the allocations that their records may keep alive."""
    nodes = list(nodes)
    pushes = [x for x in nodes if x.op is tape_push and x.args[0] in tapes]
    pointers = [x for push in pushes for x in push.args[1:] if isinstance(x.type, POINTERS)]
    groups = aliases.groups_within(pointers)
    return [*pushes, *(x for x in nodes if x.op in (ref, new_table) and aliases.group(x) in groups)]


def count_bytes(node: Apply, counter: Node, *, times: int = 1) -> None:
    """Add to a counter what one of the `taping_nodes` takes, each time that it runs."""
    with Builder.after(node):
        accumulate(counter, _bytes_taken(node) * times)


def _bytes_taken(node: Apply) -> Node:
    if node.op is not tape_push:
        return bytes_of(node) * (2 if node.op is new_table else 1)  # A table has a companion.
    arrays = [x for x in node.args[1:] if isinstance(x.type, Tensor) and x.shape]
    record = Tuple(tuple(Ref(x.dtype, x.shape) if x in arrays else x.type for x in node.args[1:]))
    return sum(map(bytes_of, arrays), integer(WORD * len(register_types(record))))
