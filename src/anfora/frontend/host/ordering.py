"""Tells the host ops of a finished translation what the code around them reads, and when."""

from __future__ import annotations

from collections.abc import Iterator

from anfora.analysis.aliases import base_of
from anfora.analysis.nesting import regions_of, site_of
from anfora.frontend.host.filling import Fill
from anfora.frontend.host.running import HostOp
from anfora.frontend.state.hosting import Conduct
from anfora.ir import Apply, Graph, Node, Program
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.control import graphs_run_by, loop


def mark_ops_before_reads(entry: Graph, *, has_members: bool) -> None:
    """Tell each host op whether the program may read one of the caller's arrays after it."""
    program = Program(entry)

    def reads_input(node: Apply) -> bool:
        return node.op is load and _is_callers(node.args[0])

    def visit(graph: Graph, is_read_later: bool) -> bool:
        for node in reversed(graph.body()):
            if isinstance(op := node.attrs.get("function"), HostOp):
                op.precedes_reads, op.has_members = is_read_later, has_members
            inner = graphs_run_by(node)
            repeats = node.op is loop or inner != tuple(regions_of(node))
            reads = any(reads_input(x) for each in inner for x in Program(each).nodes())
            for region in regions_of(node):
                visit(region, is_read_later or (repeats and reads))
            is_read_later |= reads or reads_input(node)
        return is_read_later

    for graph in program.graphs():
        if site_of(graph) is None:
            visit(graph, graph is not entry)


def mark_fresh_copies(entry: Graph) -> None:
    """Find the copies of the host's arrays that are done with before the original could change."""
    for graph in Program(entry).graphs():
        body = graph.body()
        for n, node in enumerate(body):
            if isinstance(fill := node.attrs.get("function"), Fill):
                fill.may_go_stale = _may_go_stale(node, body[n + 1 :])


def _may_go_stale(fill: Apply, later: list[Apply]) -> bool:
    copies = [x for item in fill.uses for x in item.uses]
    readers = {reader for copy in copies for reader in _users(copy)}
    if any(x.op is not ref for x in copies) or any(x.op not in (load, dim) for x in readers):
        return True
    for statement in later:
        if not readers:
            break
        inner = (x for graph in graphs_run_by(statement) for x in Program(graph).nodes())
        nodes = [statement, *inner]
        if any(map(_may_write_outside, nodes)):
            return True
        readers.difference_update(nodes)
    return bool(readers)


def _users(reference: Node) -> Iterator[Apply]:
    for user in reference.uses:
        yield from _users(user) if user.op.is_view else [user]


def _may_write_outside(node: Apply) -> bool:
    if isinstance(op := node.attrs.get("function"), HostOp):
        return op.conduct is Conduct.UNKNOWN
    return node.op is store and _is_callers(node.args[0])


def _is_callers(reference: Node) -> bool:
    base = base_of(reference)
    return not (isinstance(base, Apply) and base.op is ref)
