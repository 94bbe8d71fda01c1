"""`version_loops`: one test before a loop chooses a copy of it that needs no checks on integers."""

from __future__ import annotations

from collections.abc import Collection

from anfora.analysis.loops import plain_loops, stepping_values
from anfora.analysis.nesting import nested_nodes
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, clone_graph, integer
from anfora.ops.containers import items_of
from anfora.ops.control import branch, check, loop
from anfora.ops.elementwise import arithmetic
from anfora.ops.elementwise.logic import bitwise_and, invert, less, less_equal, where
from anfora.optimizer.rewriter import rewrite

_MOST_NODES = 600


def version_loops(program: Program) -> int:
    """Copy an inner loop without the checks that hold throughout if they hold at both its ends."""
    count = 0
    for site, body in plain_loops(program):
        if _may_gain(body) and _assumptions(body):
            _version(site, body)
            count += 1
    if count:
        rewrite(program, [])
    return count


def _may_gain(body: Graph) -> bool:
    """Whether the loop could be vectorised without its checks, which themselves cost little."""
    nodes = list(nested_nodes(body))
    if len(nodes) > _MOST_NODES or any(node.op is loop for node in nodes):
        return False
    is_costly = (x.op.cost >= arithmetic.DIVISION_COST for x in body.body() if x.op.is_elementwise)
    return len(body.parameters) == 1 or any(is_costly)


def _assumptions(body: Graph) -> dict[Node, bool]:
    """Tests whose answer changes at most once over the trips, with the answer that is usual."""
    stepping = stepping_values(body)

    def is_monotone(test: Apply) -> bool:
        own = [arg for arg in test.args if arg.graph is body]
        is_linear = test.op is not arithmetic.multiply_overflows or len(own) < 2
        return test.args[0].dtype.kind == "i" and is_linear and all(x in stepping for x in own)

    # Checks are expected to pass, and indices not to be negative. Conjunctions are taken apart.
    pending = [(node.args[0], True) for node in body.body() if node.op is check]
    pending += [(x.args[0], False) for x in body.body() if _wraps_negative_index(x)]
    found: dict[Node, bool] = {}
    for test, answer in pending:
        if not isinstance(test, Apply):
            continue
        if test.graph is not body:
            found.setdefault(test, answer)
        elif test.op is invert or (test.op is bitwise_and and answer):
            pending += [(arg, answer != (test.op is invert)) for arg in test.args]
        elif test.op in (less, less_equal) or (test.op in _OVERFLOWS.values() and not answer):
            if is_monotone(test):
                found.setdefault(test, answer)
    return found if any(test.graph is body for test in found) else {}


def _wraps_negative_index(node: Apply) -> bool:
    test = node.args[0] if node.op is where else None
    return isinstance(test, Apply) and test.op is less and test.args == (node.args[2], integer(0))


_OVERFLOWS = {
    arithmetic.add: arithmetic.add_overflows,
    arithmetic.subtract: arithmetic.subtract_overflows,
    arithmetic.multiply: arithmetic.multiply_overflows,
}


def _holds_at(trip: Node, body: Graph, assumptions: dict[Node, bool]) -> Node:
    """Build the test that every assumption holds in this trip, and that nothing overflows there."""
    needed: set[Node] = set(assumptions)
    for node in reversed(body.body()):
        needed.update(node.args if node in needed else ())
    copies: dict[Node, Node] = {body.parameters[0]: trip}
    holds: Node = Constant(True)
    for node in body.body():
        if node in needed:
            args = [copies.get(arg, arg) for arg in node.args]
            copies[node] = node.op(*args)
            if node.op in _OVERFLOWS:
                holds &= ~_OVERFLOWS[node.op](*args)
    for test, answer in assumptions.items():
        holds &= copies.get(test, test) if answer else ~copies.get(test, test)
    return holds


def _version(site: Apply, body: Graph) -> None:
    """Replace a loop by a branch between a copy that makes the assumptions and a plain one."""
    count, _, *carries = site.args
    with Builder(site) as builder:
        ends = (_holds_at(trip, body, _assumptions(body)) for trip in (integer(0), count - 1))
        is_safe, arms = bitwise_and(*ends), list[Graph]()
        for name in ("unchecked", "checked"):
            with builder.nested(name) as arm:
                copy = clone_graph(body)
                copy.set_parent(arm.graph)
                if not arms:
                    _assume(_assumptions(copy), copy.body())
                arm.graph.set_results(items_of(loop(count, copy, *carries)))
            arms.append(arm.graph)
        site.replace_with(branch(is_safe, *arms))


def _assume(assumptions: dict[Node, bool], statements: Collection[Apply]) -> None:
    for test, answer in assumptions.items():
        test.replace(Constant(answer), [user for user in statements if user in test.uses])
