"""Tells LLVM which accesses cannot touch the same memory, as the classes of its "TBAA" metadata.

It can then keep an element in a register through a loop, or vectorise one without a test.
"""

from __future__ import annotations

from collections.abc import Hashable

from anfora.analysis.aliases import Aliases
from anfora.analysis.footprints import Footprints
from anfora.ir import Apply, Program
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.differentiation.tape import tape_get, tape_length, tape_push
from anfora.ops.tables import fetch, is_vacant, place


class AliasClasses:
    def __init__(self, program: Program) -> None:
        self._footprints = Footprints(Aliases(program))

    def of(self, node: Apply) -> Hashable:
        """The class of all the loads and stores that a statement emits, or None for any."""
        if node.op in (load, store, accumulate, tape_length, tape_get, tape_push):
            return self._footprints.area_of(node.args[0])
        if node.op in (fetch, place, is_vacant):
            return self._footprints.area_of(node.args[0], node.attrs["field"])
        return None
