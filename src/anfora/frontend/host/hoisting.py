"""Moves out of loops the host ops that only copy an unchanging host value into compiled code.

An array-like is adopted at each use, since CPython may have changed it. In a time loop, that would
cost a copy in each step, and as much tape. But only unknown code, a callback or a write to the
caller's memory can change one, so in a loop that has none of those the first copy serves.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.nesting import regions_of, site_of
from anfora.frontend.host.filling import Fill
from anfora.frontend.host.outlines import Object, Raised
from anfora.frontend.host.running import HostOp
from anfora.frontend.state.hosting import Conduct
from anfora.ir import Apply, Constant, Graph, Node, Program
from anfora.library.core.array_likes import is_only_reading
from anfora.ops.arrays.memory import ref
from anfora.ops.callback import callback
from anfora.ops.control import graphs_run_by, loop


def hoist_readings(entry: Graph) -> None:
    program = Program(entry)
    if not any(map(_is_reading, program.nodes())):
        return
    aliases = Aliases(program)

    def visit(graph: Graph) -> None:
        for node in graph.body():
            for region in regions_of(node):
                visit(region)
            if node.op is loop and not _may_change_host_values(node, aliases):
                _hoist_from(regions_of(node)[0], node)

    for graph in program.graphs():
        if site_of(graph) is None:
            visit(graph)


def _host_op(node: Apply) -> HostOp | None:
    return op if isinstance(op := node.attrs.get("function"), HostOp) else None


def _may_change_host_values(site: Apply, aliases: Aliases) -> bool:
    for node in (x for graph in graphs_run_by(site) for x in Program(graph).nodes()):
        op = _host_op(node)
        if node.op is callback or (op and op.conduct is Conduct.UNKNOWN):
            return True
        older = (x for x in node.written if getattr(base_of(x), "op", None) is not ref)
        if any(group.inputs or group.is_exposed for group in map(aliases.group, older)):
            return True
    return False


def _takers(node: Apply) -> list[Apply]:
    """What uses the results of a host op."""
    return [user for result in node.uses for user in result.uses]


def _is_reading(node: Apply) -> bool:
    """Whether an op may run earlier, or where the program would not have got to it.

    That is also true of a read of an attribute, such as `.T`, that only such ops use.
    """
    if (op := _host_op(node)) is None or op.conduct is not Conduct.PURE:
        return False
    options, callee = op.observation.options, next(iter(op.operands.constants), None)
    if len(options) != 1 or isinstance(options[0], Raised):
        return False
    if callee is getattr and isinstance(options[0], Object):
        return bool(takers := _takers(node)) and all(map(_is_reading, takers))
    return is_only_reading(callee)


def _hoist_from(graph: Graph, site: Apply, *, is_conditional: bool = False) -> None:
    """Under a branch, a handle from outside may be invalid, unless it is that of an input."""
    body, moved = regions_of(site)[0], set[Node]()

    def is_available(node: Node) -> bool:
        if isinstance(node, Constant) or node in moved:
            return True
        if node.graph is None or not node.graph.is_within(body):
            return not is_conditional
        is_pure = isinstance(node, Apply) and not node.op.effects
        return is_pure and all(map(is_available, node.args))  # type: ignore[attr-defined]

    def move(node: Node) -> None:
        if isinstance(node, Apply) and node.graph.is_within(body):
            for operand in node.args:
                move(operand)
            node.move_before(site)
            moved.add(node)

    for node in graph.body():
        if _is_reading(node) and all(map(is_available, node.args)):
            move(node)
            # Each array that it gives can be copied in only once.
            for taker in _takers(node):
                if isinstance(taker.attrs.get("function"), Fill):
                    move(taker)
        elif node.op is not loop:
            for region in regions_of(node):
                _hoist_from(region, site, is_conditional=True)
