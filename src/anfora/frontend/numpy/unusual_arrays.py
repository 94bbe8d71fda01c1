"""Where code could tell that an input is byte-swapped or a `np.memmap`, which the IR cannot say.

An array's *oddities* are `np.memmap`, if it is one, and its dtype, if it needs a native copy.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from anfora.analysis.aliases import base_of
from anfora.frontend.numpy.native_copies import native, needs_copy
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.plan import Plan, ReplanError
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Array, Value
from anfora.ir import Apply, Node, Program
from anfora.ir.types import DType, Ref, part_dtype
from anfora.library.core import intrinsics
from anfora.ops.arrays.memory import load, ref, view_or_copy

NATIVE_ADVICE = 'Pass array.astype(array.dtype.newbyteorder("=")).'


def oddities_of(array: Any) -> set[Any]:
    return {*[np.memmap] * (type(array) is np.memmap), *[array.dtype] * needs_copy(array)}


def note_oddities(array: Any) -> None:
    """Add an input's oddities to the plan, and start another attempt if any is new.

    Code that was built before may have assumed that no input has them.
    """
    plan = current().plan
    if not (found := oddities_of(array)) <= plan.oddities:
        plan.oddities |= found
        raise ReplanError


def copied_dtypes(plan: Plan) -> list[DType]:
    """The dtypes of the inputs that need native copies."""
    return [oddity for oddity in plan.oddities if oddity is not np.memmap]


def _is_new(base: Node) -> bool:
    return isinstance(base, Apply) and base.op is ref


def written_bases(program: Program) -> Iterator[Node]:
    """The base of each array that the program writes, if it may be an input."""
    bases = (base_of(target) for node in program.nodes() for target in node.written)
    return (base for base in bases if isinstance(base.type, Ref) and not _is_new(base))


def _is_swapped(array: Array) -> bool | None:
    """Whether NumPy's own array is byte-swapped.

    None if that is not known, as the array has come through a branch, a loop or a container.
    """
    trace, base = current(), base_of(array.node)
    swapped = [part_dtype(native(x)) for x in copied_dtypes(trace.plan) if not x.isnative]
    if part_dtype(base.dtype) not in swapped or _is_new(base):
        return False
    stored = trace.entry.stored_dtypes.get(base)
    return None if stored is None else not stored.isnative


@intrinsic(intrinsics.stored_dtype)
def stored_dtype(array: Array) -> DType:
    """The dtype that Python would see, with its byte order."""
    if (is_swapped := _is_swapped(array)) is None:
        refuse("an input is byte-swapped, so the dtype of this array is not known", NATIVE_ADVICE)
    return array.node.dtype.newbyteorder() if is_swapped else array.node.dtype


@intrinsic(intrinsics.in_native_order)
def _in_native_order(array: Array) -> Array:
    if (is_swapped := _is_swapped(array)) is False:
        return array
    copy = ref(load(array.node))
    if is_swapped is None:
        view_or_copy(array.node, copy)
    return Array(copy, True, array.is_c_ordered)


def may_be_memmap(value: Value) -> bool:
    """Whether this is an array, and some input is a `np.memmap`. NumPy's copies keep that class."""
    return isinstance(value, Array) and np.memmap in current().plan.oddities


def refuse_if_memmap(value: Value) -> None:
    """Refuse if this may be a `np.memmap`, for code that would tell one from a plain array."""
    if may_be_memmap(value):
        refuse(
            "compiled code takes a np.memmap as a plain array, and this would tell them apart",
            "Pass np.asarray(array), which copies nothing.",
        )
