"""Assigning to an array's `shape`, which all the names of that one array object then see."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from anfora.analysis.aliases import base_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import Array, Value
from anfora.ir import Apply, Node, active_builder
from anfora.ops.arrays.memory import ref
from anfora.ops.containers import make_tuple
from anfora.ops.control import graphs_run_by
from anfora.ops.tables import place


def reshape_in_place(array: Array, shape: Value) -> None:
    """`array.shape = shape`.

    The abstract array itself changes, which is right only if nothing else stands for the object.
    """
    base = base_of(array.node)
    is_new = isinstance(base, Apply) and base.op is ref and base.graph is active_builder().graph
    is_dense = array.is_c_ordered and array.node.type.contiguous
    if not (is_new and is_dense) or _is_handed_on(base) or array in current().may_be_same:
        current().plan.give_up_outlining()
        refuse(
            "`shape` can only be assigned to a C-ordered array that was made just before",
            "Write a = a.reshape(shape).",
        )
    current().writes.append((array, "node", array.node))
    object.__setattr__(array, "node", call(np.reshape, array, shape).node)


def note_if_same(result: Array, arguments: Iterable[Value]) -> None:
    """Note that a library function's result may be the very object of one of its arguments.

    The library does not keep to NumPy in whether it gives an array itself, or a view of it.
    """
    for given in arguments:
        if isinstance(given, Array) and given.node.ndim == result.node.ndim:
            if base_of(given.node) is base_of(result.node):
                current().may_be_same.update((given, result))


def _is_handed_on(reference: Node) -> bool:
    """Whether an array has gone into a branch, a loop or a table, and so has a second stand-in."""
    return any(
        user is user.graph.output
        or user.op in (place, make_tuple)
        or bool(graphs_run_by(user))
        or (user.op.is_view and _is_handed_on(user))
        for user in reference.uses
    )
