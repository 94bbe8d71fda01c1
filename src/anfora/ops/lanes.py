"""Ops on the vectors that `lower/lanes.py` makes. See Note [Lanes].

A memory access takes an array, a mask, and an index for each axis. The mask and each index is a
vector, or a scalar that serves all lanes. With `along`, lane `n` adds `n` to that axis's index.
A lane whose mask is false touches no memory, and its indices may be anything. A vector has `width`
lanes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Op
from anfora.ir.types import BOOL, INT, UNIT, Ref, Tensor, Type, expect
from anfora.llvm.code import LANES, Code, Value
from anfora.llvm.lanes import Places
from anfora.llvm.values import View
from anfora.ops.derivative_rules import LATE


def _infer_load(
    memory: Any, mask: Any, *indices: Any, along: int | None = None, width: int = LANES
) -> Type:
    expect(isinstance(memory, Ref) and len(indices) == len(memory.shape), "needs an index per axis")
    expect(mask.dtype == BOOL and all(x.dtype == INT for x in indices), "needs a mask and i64s")
    expect(all(x.shape in ((), (width,)) for x in (mask, *indices)), "needs scalars or vectors")
    return Tensor(memory.dtype, (width,))


def _infer_write(
    memory: Any, value: Any, *where: Type, along: int | None = None, width: int = LANES
) -> Type:
    expect(
        _infer_load(memory, *where, width=width) == value,
        "the value is not a vector of the memory's dtype",
    )
    return UNIT


def _chosen(
    mask: Any, indices: Sequence[Any], along: int | None, width: int
) -> tuple[Any, tuple[Any, ...]]:
    """The numbers of the lanes that take part, and their indices."""
    active = np.flatnonzero(np.broadcast_to(mask, width))
    spread = (np.broadcast_to(x, width)[active] for x in indices)
    return active, tuple(x + active * (axis == along) for axis, x in enumerate(spread))


def _load_reference(
    memory: Any, mask: Any, *indices: Any, along: int | None = None, width: int = LANES
) -> Any:
    (active, places), values = _chosen(mask, indices, along, width), np.zeros(width, memory.dtype)
    values[active] = memory[places]
    return values


def _places(node: Apply, view: View, mask: Value, indices: Sequence[Value]) -> Places:
    return Places(view, mask, indices, node.attrs.get("along"), node.attrs.get("width", LANES))


load_lanes = Op(
    "load_lanes",
    _infer_load,
    _load_reference,
    derivative=LATE,
    effects=Effect.READ,
    emit=lambda code, node, view, mask, *at: _places(node, view, mask, at).read(),
)
"""(memory, mask, *indices) -> an element for each lane, or zero where the mask is false."""


def _write(name: str, on_arrays: Any, on_places: Any) -> Op:
    def reference(
        memory: Any, value: Any, mask: Any, *at: Any, along: int | None = None, width: int = LANES
    ) -> Any:
        active, places = _chosen(mask, at, along, width)
        on_arrays(memory, places, value[active])
        return ()

    def emit(_: Code, node: Apply, view: View, value: Value, mask: Value, *at: Value) -> None:
        on_places(_places(node, view, mask, at), value)

    facts: dict[str, Any] = {"effects": Effect.WRITE, "writes": (0,), "emit": emit}
    return Op(name, _infer_write, reference, derivative=LATE, **facts)


store_lanes = _write("store_lanes", np.ndarray.__setitem__, Places.write)
"""(memory, values, mask, *indices)"""
accumulate_lanes = _write("accumulate_lanes", np.add.at, Places.add)
"""(memory, values, mask, *indices). Several lanes may add to one element."""
