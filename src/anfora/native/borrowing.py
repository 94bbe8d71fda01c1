"""What a thread reads from a table that it shares. Counts are not atomic, so it touches none.

Such a value is *borrowed*. No trip of a parallel loop changes the shared tables' pointers, so they
keep it alive. A borrowed array points to the thread's context in place of its own block, and may
then be counted like any other. A borrowed table is only ever read from: see `lower/threads.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anfora.analysis.nesting import nested_nodes, regions_of
from anfora.analysis.trips import shared_tables
from anfora.ir import Apply, Program
from anfora.llvm import runtime, tables
from anfora.llvm.code import Code
from anfora.llvm.values import View
from anfora.ops.tables import column, fetch


def borrowed_in(program: Program) -> set[Apply]:
    """The `fetch` and `column` statements by which parallel loops read shared tables."""
    found: set[Apply] = set()
    for site in program.nodes():
        for body in regions_of(site) if site.attrs.get("parallel") else ():
            shared = shared_tables(body)
            for node in nested_nodes(body) if shared else ():
                if node.op in (fetch, column) and node.args[0] in shared:
                    found.add(node)
                    shared.add(node)
    return found


def emit_borrowed(code: Code, node: Apply, operands: Sequence[Any]) -> Any:
    field = tables.Field(operands[0], node.args[0].type, node.attrs["field"])
    value = field.view() if node.op is column else field.read(operands[1])
    return replace(value, block=runtime.context(code)) if isinstance(value, View) else value
