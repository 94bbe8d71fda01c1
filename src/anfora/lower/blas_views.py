"""`pass_views_to_blas`: matrix products read and write slices where they lie, without copies.

BLAS takes any matrix whose rows are dense and evenly spaced, or the transpose of one.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases, apply_views, base_of, views_to
from anfora.analysis.effects import Effects
from anfora.analysis.strides import dense_axes
from anfora.ir import Apply, Builder, Effect, Node, Program
from anfora.ops.arrays.memory import accumulate, load, share, store
from anfora.ops.arrays.views import (
    expand_dims,
    recast,
    squeeze,
    transpose,
)
from anfora.ops.containers import drop_effect
from anfora.ops.control import graphs_run_by
from anfora.ops.linalg.blas import gemm, gemmt, syrk
from anfora.ops.linalg.products import flipped_if

_LOOKBACK = 200
_FLIPS = {gemm: ("flip_a", "flip_b"), gemmt: ("flip_a", "flip_b"), syrk: ("flip",)}
"""For each routine, the attribute that says of each factor whether it is transposed."""


def pass_views_to_blas(program: Program) -> int:
    """Have BLAS read slices of memory in place, and store or add its results where they go."""
    calls = [node for node in program.nodes() if node.op in _FLIPS]
    if not calls:
        return 0
    writers = _Writers(program)
    count = sum(_write_in_place(call, writers.aliases) for call in calls if call.op is gemm)
    return count + sum(
        _read_in_place(call, n, writers) for call in calls for n in range(1, len(call.args))
    )


def _lies_by_columns(matrix: Node) -> bool | None:
    """Whether BLAS must be given the transpose of a reference. None if it can take neither."""
    if (dense := dense_axes(matrix)) is None:
        return None
    return next((bool(flip) for flip in (0, 1) if dense[~flip] or matrix.shape[~flip] == 1), None)


class _Writers:
    """Finds out whether memory changes between two statements."""

    def __init__(self, program: Program) -> None:
        self.aliases, self._effects = Aliases(program), Effects(program)

    def leave_alone(self, read: Apply, last: Apply) -> bool:
        """Whether what a load has read is still there after a later statement."""
        memory, node = read.args[0], last
        if self.aliases.is_final(memory, read):
            return True
        for _ in range(_LOOKBACK):
            if node is read or node is last.graph.output or self._may_write(node, memory):
                break
            node = node.previous
        return node is read

    def _may_write(self, node: Apply, memory: Node) -> bool:
        if graphs_run_by(node):
            return self._effects.has(node, Effect.WRITE)
        return any(self.aliases.may_overlap(target, memory) for target in node.written)


def _read_in_place(call: Apply, operand: int, writers: _Writers) -> bool:
    """Replace a copy among a call's factors by the memory that it is a copy of."""
    copy = call.args[operand]
    if not (isinstance(copy, Apply) and copy.op is share):
        return False
    read = base_of(copy.args[0])
    if not (isinstance(read, Apply) and read.op is load and writers.leave_alone(read, call)):
        return False
    with Builder(call):
        memory = apply_views(views_to(copy.args[0]), read.args[0])
        if (flip := _lies_by_columns(memory)) is None:
            return False
        args, name = list(call.args), _FLIPS[call.op][operand - 1]
        args[operand] = flipped_if(flip, memory)
    call.set_args(args)
    call.attrs = {**call.attrs, name: call.attrs[name] != flip}
    return True


def _only_user(node: Node, but: Apply | None = None) -> Apply | None:
    users = [user for user in node.uses if user is not but]
    return users[0] if len(users) == 1 and users[0].graph is node.graph else None


def _write_in_place(call: Apply, aliases: Aliases) -> bool:
    """Merge a product with the write that is all that becomes of it."""
    out, a, b = call.args
    if (value := _only_user(out, but=call)) is None or value.op is not load:
        return False
    while (write := _only_user(value)) and write.op in (recast, transpose, squeeze):
        value = write
    if write is None or write.op not in (store, accumulate):
        return False
    target = write.args[0]
    if target.shape != value.shape or aliases.may_overlap_itself(target):
        return False
    with Builder(write):
        for view in reversed(views_to(value)):
            if view.op is squeeze:
                target = expand_dims(target, **view.attrs)
            target = flipped_if(view.op is transpose, target)
        if (flip := _lies_by_columns(target)) is None:
            return False
        target = flipped_if(flip, target)
    # The factors are `share`d or final, so they are the same at the write as at the call.
    call.move_before(write)
    call.set_args([target, b, a] if flip else [target, a, b])
    attrs = call.attrs
    flips = {"flip_a": not attrs["flip_b"], "flip_b": not attrs["flip_a"]} if flip else {}
    call.attrs = {**attrs, **flips, "adds": write.op is accumulate}
    drop_effect(write)
    return True
