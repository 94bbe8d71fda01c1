"""Marks the host ops through which a derivative could be lost.

Note [Cut derivatives]

A host op has no derivative, so its results count as constants. That is wrong if an active value
gets to the host and comes back on its way to the result, as in `x * float(repr(x))`. It need not
come straight back: unknown code may leave it in an object, a global or a file for a later op.

Which op hands what to which is only known at run time, so the work is shared. Here each op gets:

    sees     An operand is active.
    relays   An operand depends on a float that some host op gave.
    feeds    A float that it gives reaches the differentiated result.
    after_writes   The program writes one of the first two kinds of value to the caller's memory.
    cuts     The ops that both see and feed, so that one error can list them all.

The running op (`frontend/host/tainting.py`) is *tainted* if it sees, if it relays after any tainted
op has given a float, if it can reach such a write, or if a host value among its operands came from
a tainted op. If unknown code is tainted, so is every later op that reads any state. A tainted op
that feeds raises `CompileError`. Bools and small ints only steer, so they may come back. But a
tainted draw is refused whatever it gives, since its odds depend on the differentiated value.

A custom rule gets its arguments *held*: they are not active, since the rule gives the derivative of
the function's result. It gives none for what the function leaves in CPython, so there are also:

    holds    An operand depends on a held value, by a way that passes no rule's result.
    after_held_writes   The program writes such a value to the caller's memory.
    escapes  A float that it gives reaches the differentiated result by such a way.

An op that escapes raises `CompileError` if it holds, or may read what one that holds has left.
"""

from __future__ import annotations

from collections.abc import Iterator

from anfora.analysis.aliases import Aliases
from anfora.autodiff.activity import dependents, exposed_groups, leading_to
from anfora.autodiff.custom_rules import held_arguments, is_result_of_rule
from anfora.boundary.draws import active_draw
from anfora.ir import Apply, Graph, Node, Program
from anfora.ir.types import POINTERS
from anfora.ops.communication import communicate
from anfora.ops.control import FIXED_RESULTS
from anfora.ops.draws import draw
from anfora.ops.host import call_host


def mark_host_ops(program: Program, site: Apply, active: set[Node], aliases: Aliases) -> None:
    """Add the marks for the derivative at `site` to those of the derivatives within it."""
    function = site.args[0]
    assert isinstance(function, Graph)
    nodes = list(Program(function).nodes())
    for node in nodes:
        if node.op is draw and not active.isdisjoint(node.args):
            raise active_draw(node.position)
    if not (ops := [node for node in nodes if node.op is call_host]):
        return
    results = [result for op in ops for result in op.uses]
    relayed = dependents(program, function, results, aliases, with_messages=False)
    outputs = function.results[: FIXED_RESULTS[site.op](site)[0]]
    sent = (arg for node in nodes if node.op is communicate for arg in node.args)
    ends = [*outputs, *sent]
    useful = leading_to(program, ends, relayed)
    groups = (aliases.group(x) for x in (*active, *relayed) if isinstance(x.type, POINTERS))
    exposed = exposed_groups(list(function.reachable()), aliases)
    after_writes = not exposed.isdisjoint(groups)
    held, escaping = _beside_rules(program, function, ops, ends, active, aliases)
    held_groups = {aliases.group(x) for x in held if isinstance(x.type, POINTERS)}
    for op in ops:
        operands = op.args[op.attrs["outputs"] :]
        marks = {
            "sees": not active.isdisjoint(operands),
            "relays": not relayed.keys().isdisjoint(operands),
            "feeds": any(result in useful and result in relayed for result in op.uses),
            "after_writes": after_writes,
            "holds": not held.isdisjoint(operands),
            "after_held_writes": not exposed.isdisjoint(held_groups),
            "escapes": any(result in escaping and result in relayed for result in op.uses),
        }
        op.attrs = {**op.attrs, "is_marked": True, **{name: True for name in marks if marks[name]}}
    feeding = [op for op in ops if op.attrs.get("feeds")]
    givers = dict.fromkeys(giver for op in feeding for giver in (op, *_giver_of_array(op)))
    cuts = tuple(op.attrs["function"] for op in givers if op.attrs.get("sees"))
    for op in feeding if cuts else ():
        op.attrs = {**op.attrs, "cuts": cuts}


def _beside_rules(
    program: Program,
    function: Graph,
    ops: list[Apply],
    ends: list[Node],
    active: set[Node],
    aliases: Aliases,
) -> tuple[set[Node], set[Node]]:
    """What follows from held values, and what leads to `ends`, other than by a rule's result."""
    if not (held := held_arguments(function, active)):
        return set(), set()
    results = [result for op in ops for result in op.uses]
    following = dependents(program, function, [*held, *results], aliases, with_messages=False)
    for op in ops:
        for operand in following.keys() & op.args[op.attrs["outputs"] :]:
            following[operand] += (x for x in op.uses if x in following)
    following = {x: [y for y in ys if not is_result_of_rule(y)] for x, ys in following.items()}
    reached = set(pending := list[Node](held))
    for node in pending:
        pending += (new := set(following.get(node, ())) - reached)
        reached |= new
    return reached, leading_to(program, ends, following)


def _giver_of_array(op: Apply) -> Iterator[Apply]:
    """If an op only copies in an array, the op that gave it: its last operand is a handle."""
    handle = op.args[-1] if op.attrs["outputs"] else None
    if isinstance(handle, Apply) and getattr(giver := handle.args[0], "op", None) is call_host:
        yield giver  # type: ignore[misc]
