"""`merge_writes`: several writes to parts of an array become one write to all of it.

That is one pass over memory rather than several. It turns the reverse of a stencil back into a
stencil, and lets an array that was only patched after it was made stay a pure value.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from anfora.analysis.affine import lower_bound
from anfora.analysis.aliases import Aliases, base_of, views_to
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program
from anfora.ir.types import Ref, Tensor
from anfora.ops.arrays.creation import broadcast_like, empty, positions, undefined
from anfora.ops.arrays.diagonal import diagonal_view
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.padding import pad
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.arrays.views import assume_size, expand_dims, index, slice_, with_type
from anfora.ops.containers import drop_effect
from anfora.ops.control import graphs_run_by
from anfora.ops.elementwise.logic import equal, where

_LEAST_ELEMENTS, _MOST_WRITES, _MOST_NARROW_WRITES = 64, 32, 3
_WIDEST_MARGIN = 8
"""A slice must leave out fewer elements than this, and less than a quarter of its axis.

The merged write has to pass over what it leaves out, which is slow.
"""


@dataclass
class _Run:
    """Writes to one base, with nothing between them that could see its contents."""

    start: Apply | None = None
    """The `ref` or the store that set all of the contents just before, if any."""
    writes: list[Apply] = field(default_factory=list)


def merge_writes(program: Program) -> int:
    """Turn consecutive writes to overlapping parts of an array into one write."""
    if not any(_is_candidate(node) and views_to(node.args[0]) for node in program.nodes()):
        return 0
    aliases = Aliases(program)
    runs = [run for graph in program.graphs() for run in _runs(graph, aliases)]
    chosen = [run for run in runs if _pays(run, aliases)]
    for run in chosen:
        _merge(run)
    return sum(len(run.writes) for run in chosen)


def _is_large(array: Node) -> bool:
    size = array.type.size if isinstance(array.type, Ref) else 0
    return size is None or size >= _LEAST_ELEMENTS


def _is_candidate(node: Apply) -> bool:
    return node.op in (store, accumulate) and _is_large(base_of(node.args[0]))


def _runs(graph: Graph, aliases: Aliases) -> list[_Run]:
    runs: list[_Run] = []
    current: dict[Node, _Run] = {}
    for node in graph.body():
        if graphs_run_by(node):
            current.clear()
        elif node.op is ref and _is_large(node):
            if not (isinstance(node.args[0], Apply) and node.args[0].op is undefined):
                runs.append(current.setdefault(node, _Run(node)))
        elif node.op.effects:
            base = base_of(node.args[0]) if _can_merge(node, aliases) else None
            is_whole = base is not None and node.op is store and base is node.args[0]
            touched = {aliases.group(x) for x in node.args if isinstance(x.type, Ref)}
            for other in [x for x in current if aliases.group(x) in touched]:
                if other is not base or is_whole or len(current[other].writes) == _MOST_WRITES:
                    del current[other]
            if base is not None:
                if base not in current:
                    runs.append(current.setdefault(base, _Run(node if is_whole else None)))
                current[base].writes += [] if is_whole else [node]
    return runs


def _can_merge(node: Apply, aliases: Aliases) -> bool:
    """Whether a write can be put off and widened to its whole array, unseen by the caller."""
    if not _is_candidate(node) or (group := aliases.group(node.args[0])).inputs or group.is_exposed:
        return False
    return all(
        view.op in (index, diagonal_view, assume_size) or _is_wide_slice(view)
        for view in views_to(node.args[0])
    )


def _is_wide_slice(view: Apply) -> bool:
    if view.op is not slice_ or not view.attrs["unit"]:
        return False
    axis = view.attrs["axis"]
    with Builder(view):
        margin = -lower_bound(view.args[2] - dim(view.args[0], axis=axis))
    return margin < _WIDEST_MARGIN and 4 * margin < (view.args[0].shape[axis] or 2**56)


def _pays(run: _Run, aliases: Aliases) -> bool:
    """Whether merging gains. A *narrow* write, as of a row, has fewer axes than its array."""
    if not run.writes:
        return False
    base = base_of(run.writes[0].args[0])
    narrow = sum(write.args[0].ndim < base.ndim for write in run.writes)
    if not narrow:
        return len(run.writes) + (run.start is not None) > 1
    # A narrow write costs little by itself. Merging it pays if the array can then be pure.
    is_everything = len(aliases.writes_to[base]) == len({*run.writes, run.start} - {base, None})
    return run.start is not None and is_everything and narrow <= _MOST_NARROW_WRITES


def _merge(run: _Run) -> None:
    base, start = base_of(run.writes[0].args[0]), run.start
    with Builder(run.writes[-1]):
        contents = load(base) if start is None else broadcast_like(start.args[-1], base)
        for write in run.writes:
            contents = _after_write(write, contents)
        store(base, contents)
    for write in run.writes:
        drop_effect(write)
    if start is not None and start is not base:
        drop_effect(start)
    elif start is not None:
        with Builder(start):
            blank = empty(sizes_of(start), start.dtype)
            start.set_args([with_type(blank, Tensor(start.dtype, start.shape))])


def _after_write(write: Apply, old: Node) -> Node:
    """The array's contents after a write, given those before it.

    The value is widened through each view in turn, beside a mask of the elements that it covers.
    """
    target, value = write.args
    # Adding -0.0 changes no number, so a padded sum needs no mask.
    neutral = Constant(-0.0, value.dtype)
    covered: Node = Constant(True)
    for view in reversed(views_to(target)):
        base = view.args[0]
        if view.op is slice_:
            axis = view.attrs["axis"]
            bounds = view.args[1], dim(base, axis=axis)
            value, covered = (
                pad(broadcast_like(x, view), fill, *bounds, axis=axis, size=base.shape[axis])
                for x, fill in ((value, neutral), (covered, False))
            )
        elif view.op is not assume_size:
            axes, is_hit = _hit_by(view)
            value, covered = (expand_dims(x, axes=axes) if x.shape else x for x in (value, covered))
            covered &= is_hit
    new = value if write.op is store else old + value
    is_padded_sum = write.op is accumulate and target.ndim == old.ndim
    return new if is_padded_sum else where(covered, new, old)


def _hit_by(view: Apply) -> tuple[tuple[int, ...], Node]:
    """The axes that an index or a diagonal drops, and which elements it selects."""
    base = view.args[0]

    def along(axis: int) -> Node:
        return positions(dim(base, axis=axis), axis, base.ndim)

    if view.op is diagonal_view:
        axis = view.attrs["axis"]
        return (axis + 1,), equal(along(axis), along(axis + 1))
    is_hit: Node = Constant(True)
    for axis, position in zip(view.attrs["axes"], view.args[1:], strict=True):
        is_hit &= equal(along(axis), position)
    return view.attrs["axes"], is_hit
