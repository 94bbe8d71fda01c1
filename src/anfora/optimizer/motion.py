"""Passes that avoid repeated work: common subexpressions, and loop-invariant code."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from anfora.analysis.aliases import Aliases
from anfora.analysis.bounds import is_less
from anfora.analysis.effects import is_speculatable
from anfora.analysis.nesting import regions_of, site_of
from anfora.analysis.ranges import interval
from anfora.ir import Apply, Graph, Node, Program
from anfora.ir.types import Function, Tensor
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.sizes import resolve_size
from anfora.ops.arrays.views import index
from anfora.ops.control import check, loop

_LEAST_HOISTED_ELEMENTS = 256


def common_subexpressions(program: Program) -> int:
    """Merge equal pure nodes, and drop a check that an earlier one has made."""
    return sum(_merge_equal(graph, {}) for graph in program.graphs() if site_of(graph) is None)


def _merge_equal(graph: Graph, known: dict[object, Node]) -> int:
    count, added = 0, []
    for node in graph.body():
        key: object
        if node.op is check:
            key = (check, node.args[0])
        elif node.op.effects or isinstance(node.type, Function):
            count += sum(_merge_equal(region, known) for region in regions_of(node))
            continue
        else:
            args = frozenset(node.args) if node.op.is_commutative else node.args
            # A node without operands may hold numbers, of which 0.0 and -0.0 compare equal.
            key = (node.op, args or repr(node.attrs), *node.attrs.items())
        if (earlier := known.setdefault(key, node)) is node:
            added.append(key)
        else:
            node.replace_with(earlier)
            count += 1
    for key in added:
        del known[key]
    return count


def hoist_invariants(program: Program) -> int:
    """Move out of a loop each pure node that does not depend on it, and loads of final arrays."""
    roots = (graph for graph in program.graphs() if site_of(graph) is None)
    aliases = cache(partial(Aliases, program))
    return sum(_hoist(graph, {graph: 0}, [], aliases) for graph in roots)


def _hoist(
    graph: Graph,
    depths: dict[Graph | None, int],
    loops: list[Apply],
    aliases: Callable[[], Aliases],
) -> int:
    """`depths` has each graph's depth of nesting. `loops` enclose `graph`, outermost first."""
    count = 0
    for node in graph.body():
        for region in regions_of(node):
            depths[region] = depths[graph] + 1
            repeats = node.op is loop and not node.attrs.get("usually_once")
            count += _hoist(region, depths, [*loops, node] if repeats else loops, aliases)
        if not loops or (node.op.effects and not _is_whole_read(node)):
            continue
        needed = max((depths.get(arg.graph, 0) for arg in node.args), default=0)
        outermost = next((site for site in loops if depths[site.graph] >= needed), None)
        if outermost is None:
            continue
        if node.op is load:
            may_move = aliases().is_final(node.args[0], outermost)
        else:
            may_move = is_speculatable(node) or _is_in_bounds(node)
        if may_move:
            node.move_before(outermost)
            count += 1
    return count


def _is_whole_read(node: Apply) -> bool:
    """Whether a statement loads a large array, on which invariant work may follow."""
    return node.op is load and (node.type.size or 0) >= _LEAST_HOISTED_ELEMENTS


def _is_in_bounds(node: Apply) -> bool:
    """Whether a node picks from a tensor by indices that need no check."""
    if node.op is not index or not isinstance(node.type, Tensor):
        return False
    for axis, position in zip(node.attrs["axes"], node.args[1:], strict=True):
        (low, high), size = interval(position), resolve_size(node.args[0], axis)
        if low < 0 or not isinstance(size, Node):
            return False
        if not (high < interval(size)[0] or is_less(position, size, 1)):
            return False
    return True
