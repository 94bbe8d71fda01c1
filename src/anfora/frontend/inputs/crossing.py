"""Chooses who converts a variant's containers: its entry, or else the adapter in Python."""

from __future__ import annotations

from collections.abc import Collection

from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.state.forms import slots
from anfora.frontend.state.trace import current
from anfora.ir import Program
from anfora.ir.types import DType, Ref, part_dtype
from anfora.ops.callback import callback
from anfora.ops.host import call_host
from anfora.support.gil import HAS_GIL


def dtypes_in_tables(inputs: Parameters) -> set[DType]:
    """The real dtypes of the arrays that the caller's containers in memory may hold."""
    forms = [kind.root.table_shape.form for root in inputs.roots for kind in root.kinds]
    return {part_dtype(slot.type.dtype) for slot in slots(forms) if isinstance(slot.type, Ref)}


def can_cross_natively(inputs: Parameters, written_dtypes: Collection[DType]) -> bool:
    """Whether layouts can express the tables, and no Python needs those while the call runs.

    The program may write any array of the `written_dtypes`.
    """
    trace, arrays = current(), dtypes_in_tables(inputs)
    if not HAS_GIL:
        return False  # Another thread could free a container's items while the entry walks them.
    if inputs.describer.for_xla or trace.plan.oddities:
        return False
    if trace.usage.has_traps and not arrays.isdisjoint(written_dtypes):
        return False  # The adapter keeps what they held, for the run after a trap.
    # Only the adapter can write back midway, or watch the arrays in tables.
    calls_python = any(x.op in (callback, call_host) for x in Program(inputs.entry.graph).nodes())
    is_written = any(kind.root.writes for root in inputs.roots for kind in root.kinds)
    if calls_python or inputs.member_owners:
        if is_written or arrays or trace.usage.hands_over_tables:
            return False
    return inputs.layouts_of_roots() is not None
