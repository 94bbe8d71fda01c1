"""The lists that a loop appends to. A rerun makes no copy of them, and adds nothing.

When a list outgrows its rows, the first run notes the new table in a log, and a rerun takes that
same table. An array that a rerun appends is a new one with a new shadow, which *takes over* what
the later code's reverse has added to the shadow in the list.
"""

from __future__ import annotations

from typing import NamedTuple

from anfora.analysis.nesting import nested_nodes
from anfora.autodiff.budgets.snapshots import move_cotangent
from anfora.ir import Apply, Builder, Failure, Node
from anfora.ops.arrays.memory import load, store
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import check
from anfora.ops.differentiation.tape import tape_get, tape_push
from anfora.ops.tables import capacity_of, fetch, is_vacant, place

_NOT_ONLY_APPENDED = Failure.saying(
    MemoryError,
    "the memory budget cannot be kept, because items are replaced in, or removed from, a list of "
    "arrays that a loop uses. Only append to it, or keep the arrays as the rows of one array",
)


class Log(NamedTuple):
    """The tables that one statement has made."""

    tape: Node
    cursor: Node
    """A reference to the position of the one that a rerun takes next."""

    def note(self, table: Apply) -> None:
        with Builder.after(table):
            tape_push(self.tape, table)

    def reuse(self, table: Apply) -> None:
        with Builder(table):
            position = load(self.cursor)
            store(self.cursor, position + 1)
            table.replace_with(tuple_getitem(tape_get(self.tape, position), index=0))


def require_append(placing: Apply) -> None:
    """Raise if a `place` would replace an item."""
    with Builder(placing):
        check(is_vacant(*placing.args[:2], **placing.attrs), error=_NOT_ONLY_APPENDED)


def require_growth(rows: Apply) -> None:
    """Raise if arrays move to new rows only since some have left, which the log would keep."""
    placings = (x for x in nested_nodes(rows.graph) if x.op is place and x.args[0] is rows)
    items = (x.args[2] for x in placings)
    if read := next((x for x in items if isinstance(x, Apply) and x.op is fetch), None):
        with Builder(rows.graph.output, rows.position):
            check(capacity_of(read.args[0]) < rows.args[0], error=_NOT_ONLY_APPENDED)


def is_guard(node: Apply) -> bool:
    """Whether this is one of the checks above, which hold only in a first run."""
    return node.op is check and node.attrs["error"] is _NOT_ONLY_APPENDED


def take_over(placing: Apply) -> None:
    """Make the shadow that a rerun puts into a list take over from the one that is there."""
    table, record, shadow = placing.args
    with Builder(placing):
        move_cotangent(fetch(table, record, **placing.attrs), shadow)
