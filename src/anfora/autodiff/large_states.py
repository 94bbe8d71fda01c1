"""`checkpoint_large_states`: checkpoints that nobody asked for, where they are also faster."""

from __future__ import annotations

from collections.abc import Collection

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.nesting import nested_nodes, regions_of
from anfora.autodiff.activity import active_values
from anfora.autodiff.checkpoints import split_into_stretches, state_of
from anfora.ir import Apply, Graph, Node, Program, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.remarks import remark
from anfora.ir.types import has_axes
from anfora.ops.callback import is_journalled
from anfora.ops.control import grad, graphs_run_by, loop, reaches_outside
from anfora.ops.derivative_rules import Slopes
from anfora.ops.elementwise.arithmetic import multiply

_LEAST_STATE_BYTES, _CACHED_BYTES = 2**17, 2**23
_LEAST_SHARE = 4


def checkpoint_large_states(program: Program) -> int:
    """Run a loop again in the reverse pass, if that is faster than reading its tape from memory.

    Such a loop steps a large state by cheap arithmetic, as a solver on a grid does.
    """
    sites = (node for node in program.nodes() if node.op is grad)
    functions = [function for site in sites for function in regions_of(site)]
    loops = [node for function in functions for node in function.body() if _is_grid_loop(node)]
    if not loops:
        return 0
    aliases = Aliases(program)
    chosen = [
        node
        for node in loops
        if _needs_tape(node, active_values(program, node.graph, node.graph.parameters, aliases))
    ]
    for node in chosen:
        remark("tape", node.position, lambda: "this loop is run again from checkpoints")
        split_into_stretches(node, _CACHED_BYTES)
    return len(chosen)


def _is_grid_loop(site: Apply) -> bool:
    """Whether a loop steps a large state cheaply, and its tape may outgrow the cache."""
    if site.op is not loop or not regions_of(site):
        return False
    (body,), trips = regions_of(site), constant_of(site.args[0])
    arrays = state_of(site)
    state = sum((x.type.size or 0) * x.dtype.itemsize for x in arrays)
    if any(_is_written_in_small_parts(x, body) for x in arrays):
        return False
    if state < _LEAST_STATE_BYTES or (trips is not None and trips * state <= 4 * _CACHED_BYTES):
        return False
    return not any(
        (has_axes(node.type) and node.op.cost >= COSTLY)
        or (reaches_outside(node) and not is_journalled(node))
        or graphs_run_by(node) != regions_of(node)
        for node in nested_nodes(body)
    )


def _is_written_in_small_parts(array: Node, body: Graph) -> bool:
    """Whether each trip writes little of an array, which a checkpoint would copy whole."""
    targets = [x for node in nested_nodes(body) for x in node.written if base_of(x) is array]
    rows = (x.type.size or 0 for x in targets if x.shape)
    is_by_element = not all(x.shape for x in targets)
    return bool(targets) and not is_by_element and _LEAST_SHARE * sum(rows) < (array.type.size or 0)


def _needs_tape(site: Apply, active: Collection[Node]) -> bool:
    """Whether the loop's reverse would need its arrays. That of a linear step does not."""
    arrays = (x for x in nested_nodes(*regions_of(site)) if has_axes(x.type) and x in active)
    sloped = (node for node in arrays if isinstance(node.op.derivative, Slopes))
    return any(x.op is not multiply or all(arg in active for arg in x.args) for x in sloped)
