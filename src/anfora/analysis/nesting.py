"""How graphs nest and call each other.

A *region* is a nested graph that one statement of its parent runs in place: a loop's body, a
branch's arm, or the function under a `grad`. After closure conversion, every other graph is closed
and is only ever called directly.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

from anfora.errors import CALL_SITE
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, clone_graph
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import FIXED_RESULTS, arms_of, call, graphs_run_by, loop, switch
from anfora.ops.differentiation.transforms import checkpoint


def site_of(graph: Graph) -> Apply | None:
    """The statement that runs this graph, if it is a region."""
    if len(graph.uses) != 1:
        return None
    (user,) = graph.uses
    if user.op is switch and len(user.uses) == 1 and not graph.parameters:
        (site,) = user.uses
        # Two arms are regions together or not at all.
        _, first, second = user.args
        is_region = arms_of(site) is not None and site.args == (user,) and first is not second
        is_region = is_region and first.graph is second.graph and first.uses == second.uses
    else:
        site, is_region = (
            user,
            user.op in (loop, *FIXED_RESULTS) and graphs_run_by(user) == (graph,),
        )
        is_region = is_region and user.args.count(graph) == 1
    return site if is_region and site.graph is graph.graph else None


def regions_of(node: Apply) -> tuple[Graph, ...]:
    """The regions that a statement runs. Empty unless all the graphs that it runs are regions."""
    graphs = graphs_run_by(node)
    for graph in graphs:
        if site_of(graph) is not node:
            return ()
    return graphs


def is_loop_or_branch(node: Node | None) -> bool:
    """Whether this is a statement that runs its regions in place, as a transform does not."""
    return isinstance(node, Apply) and node.op in (loop, call) and bool(regions_of(node))


def is_in_budgeted_loop(node: Apply) -> bool:
    """Whether a statement lies in a loop, and that in a checkpoint with a memory budget."""
    is_in_loop = False
    while site := site_of(node.graph):
        if site.op is checkpoint and "memory" in site.attrs and is_in_loop:
            return True
        node, is_in_loop = site, is_in_loop or site.op is loop
    return False


def reads_of(site: Node, slot: int) -> list[Apply]:
    """The statements that take one of a site's results."""
    return [x for x in site.uses if x.op is tuple_getitem and x.attrs["index"] == slot]


def statement_in(graph: Graph, node: Apply) -> Apply | None:
    """The statement of `graph` that is `node`, or that runs it through regions."""
    statement: Apply | None = node
    while statement is not None and statement.graph is not graph:
        statement = site_of(statement.graph)
    return statement


def nested_nodes(graph: Graph) -> Iterator[Apply]:
    """The statements of a graph and of its regions, each region after its site."""
    pending = [graph]
    while pending:
        for node in pending.pop().statements():
            pending += regions_of(node)
            yield node


def with_nested(nodes: Iterable[Apply]) -> list[Apply]:
    """These statements, each followed by those of its regions."""
    return [x for node in nodes for x in (node, *chain(*map(nested_nodes, regions_of(node))))]


def captured_by(region: Graph) -> list[Node]:
    """The values that a region, or one within it, uses from outside."""
    nodes = list(nested_nodes(region))
    inside = {node.graph for node in nodes}
    used = (arg for node in nodes for arg in node.args if not isinstance(arg, (Constant, Graph)))
    return list({arg: None for arg in used if arg.graph not in inside})


def free_values(graph: Graph) -> list[Node]:
    """As `captured_by`, but also for the graphs that this one calls."""
    inside = dict.fromkeys(graph.reachable())
    used = (arg for x in inside for node in x.statements() for arg in node.args)
    values = (x for x in used if not isinstance(x, (Constant, Graph)))
    return list({x: None for x in values if x.graph not in inside})


def references(program: Program) -> dict[Graph, list[Graph]]:
    """The graphs that each graph mentions."""
    return {graph: graph.mentions() for graph in program.graphs()}


def recursive_graphs(program: Program) -> set[Graph]:
    """The graphs on a cycle of references, or on a path from one cycle to another."""
    edges = references(program)
    backward: dict[Graph, list[Graph]] = {graph: [] for graph in edges}
    for graph, targets in edges.items():
        for target in targets:
            backward[target].append(graph)
    return _after_cycles(edges) & _after_cycles(backward)


def _after_cycles(edges: dict[Graph, list[Graph]]) -> set[Graph]:
    """The graphs that a cycle reaches: those that a topological sort leaves over."""
    incoming = Counter(target for targets in edges.values() for target in targets)
    free = [graph for graph in edges if not incoming[graph]]
    for graph in free:
        for target in edges[graph]:
            incoming[target] -= 1
            if not incoming[target]:
                free.append(target)
    return edges.keys() - set(free)


def is_shared_helper(graph: Node) -> bool:
    """Whether this is a graph whose positions lack their callers. See Note [Outlining]."""
    return isinstance(graph, Graph) and graph.output.position == CALL_SITE and not site_of(graph)


def inline_call(site: Apply) -> None:
    """Replace a call of a graph by its statements, or by copies if it has other users."""
    callee, *args = site.args
    assert isinstance(callee, Graph)
    if len(callee.uses) > 1 or callee in args or is_shared_helper(callee):
        callee = clone_graph(callee)
    if is_shared_helper(callee):
        moved = cache(lambda position: position and position.called_from(site.position))
        for node in nested_nodes(callee):
            node.position = moved(node.position)
    with Builder(site):
        site.replace_with(make_tuple(*splice(callee, args, site)))


def inline_region(site: Apply) -> None:
    """Replace a statement by those of its one region, which has no parameters."""
    with Builder(site):
        site.replace_with(make_tuple(*splice(regions_of(site)[0], [], site)))


def splice(graph: Graph, args: list[Node], before: Apply) -> list[Node]:
    """Move a graph's body in front of a statement, and give its results. The graph is used up."""
    for parameter, arg in zip(graph.parameters, args, strict=True):
        parameter.replace(arg)
    for node in graph.body():
        node.move_before(before)
    for child in list(graph.children):
        child.set_parent(before.graph)
    results = list(graph.results)
    graph.output.set_args(())
    return results
