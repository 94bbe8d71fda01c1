"""Carries that only count trips: a counter, and the length and capacity of a list that grows."""

from __future__ import annotations

from typing import Any

from anfora.analysis.aliases import Aliases
from anfora.analysis.effects import Effects
from anfora.analysis.loops import stepping_values
from anfora.analysis.nesting import captured_by, is_in_budgeted_loop, reads_of, regions_of, splice
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Effect,
    Graph,
    Node,
    Program,
    active_builder,
    clone_graph,
    constant_of,
    integer,
)
from anfora.ir.types import INT, Table, scalar
from anfora.ops.containers import items_of, make_tuple, tuple_getitem
from anfora.ops.control import arms_of, branch, check, loop
from anfora.ops.elementwise.arithmetic import add, subtract
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.elementwise.logic import less
from anfora.ops.tables import column, new_table
from anfora.optimizer.columns import is_flat
from anfora.optimizer.speculation import WRONG_GUESS, can_run_again

_MOST_RESERVED = 2**28


def _loops(program: Program) -> list[tuple[Apply, Graph]]:
    return [(x, body) for x in program.nodes() if x.op is loop for body in regions_of(x)]


def _is_counted(body: Graph) -> bool:
    return constant_of(body.results[0]) is False


def replace_inductions(program: Program) -> int:
    """An integer that each trip changes by the same step is computed from the trip's number."""
    count = 0
    for site, body in reversed(_loops(program)):
        for slot, carry in enumerate(body.parameters[1:]):
            if carry.type == scalar(INT) and (change := _change_of(carry, body.results[1 + slot])):
                _replace(site, body, slot, change)
                count += 1
    return count


def _change_of(carry: Node, result: Node) -> Apply | None:
    """The statement that gives a carry's next value, if it adds or subtracts an invariant."""
    if not (isinstance(result, Apply) and result.op in (add, subtract)):
        return None
    own = [arg for arg in result.args if arg.graph is carry.graph]
    return result if own == [carry] and (result.op is add or result.args[0] is carry) else None


def _replace(site: Apply, body: Graph, slot: int, change: Apply) -> None:
    trip, carry, start = body.parameters[0], body.parameters[1 + slot], site.args[2 + slot]
    step = change.args[change.args[0] is carry]
    with Builder.at_start(body, site.position):
        carry.replace(change.op(start, trip * step))
    if _is_counted(body):
        with Builder(site):
            final = change.op(start, maximum(site.args[0], 0) * step)
        for read in reads_of(site, slot):
            read.replace_with(final)


def reserve_rows(program: Program) -> int:
    """A list that gains a row in each trip of a counted loop gets room for them all beforehand.

    Its rows then stay where they are, so that an append is a store into an array.
    """
    found = [
        (site, node)
        for site, body in _loops(program)
        for node in (body.body() if _is_counted(body) else ())
        if _is_growth(node, body) and not _must_be_seen_to_grow(node)
    ]
    if not found:
        return 0
    effects, may_guess = Effects(program), can_run_again(program, Aliases(program))
    chosen = [pair for pair in found if may_guess or not effects.has(pair[0], Effect.FAIL)]
    for site, growth in chosen:
        if may_guess:  # A loop that is all but endless may be meant to end by raising.
            with Builder(site):
                check(site.args[0] < _MOST_RESERVED, error=WRONG_GUESS)
        _reserve(site, growth)
    return len(chosen)


def _new_rows(arm: Graph) -> Apply | None:
    return next((x for x in arm.body() if x.op is new_table and x.attrs.get("grows")), None)


def _is_growth(node: Apply, body: Graph) -> bool:
    """Whether a statement is `if capacity < length: grow`, and nothing else changes the rows."""
    if not (arms := arms_of(node)) or not regions_of(node) or not (rows := _new_rows(arms[1])):
        return False
    is_full, grow, keep = arms
    if not (isinstance(is_full, Apply) and is_full.op is less) or keep.body():
        return False
    stepping, carries = stepping_values(body), body.parameters[1:]
    reads = {x.attrs["index"]: x for x in node.uses if x.op is tuple_getitem}
    following: dict[Node, Node] = dict(zip(carries, body.results[1:], strict=True))
    own = [_table_of(x) for x in captured_by(grow) if x.graph is body]
    return (
        is_full.args[0] in keep.results
        and rows.args[0] in stepping
        and is_full.args[1] in stepping
        and all(x in following and following[x] is reads.get(n) for n, x in enumerate(keep.results))
        and all(x in stepping or x in keep.results for x in own)
    )


def _must_be_seen_to_grow(growth: Apply) -> bool:
    """That is how a rerun tells a list of large arrays from its state. See Note [Reruns]."""
    tables = (x for x in growth.type.items if isinstance(x, Table))
    return is_in_budgeted_loop(growth) and not all(is_flat(x) for t in tables for x in t.fields)


def _table_of(value: Node) -> Node:
    return value.args[0] if isinstance(value, Apply) and value.op is column else value


def _in_trip(value: Node, body: Graph, known: dict[Node, Node]) -> Node:
    """A value of the body's arithmetic, built from what its parameters are `known` to be."""
    if value not in known and isinstance(value, Apply) and value.graph is body:
        known[value] = value.op(*(_in_trip(arg, body, known) for arg in value.args), **value.attrs)
    return known.get(value, value)


def _reserve(site: Apply, growth: Apply) -> None:
    """Move the rows before the loop, as `growth` would, to a table with room for every trip."""
    body, (count, _, *starts) = growth.graph, site.args
    arms: Any = arms_of(growth)
    (capacity, length), grow, keep = arms[0].args, arms[1], arms[2]
    slots = [body.parameters.index(x) - 1 for x in keep.results]
    first: dict[Node, Node] = dict(zip(body.parameters, [integer(0), *starts], strict=True))
    with Builder(site) as builder:
        last: dict[Node, Node] = {body.parameters[0]: count - 1}
        needed = maximum(_in_trip(length, body, first), _in_trip(length, body, last))
        with builder.nested("grow") as arm:
            copy = clone_graph(grow)
            rows = _new_rows(copy)
            assert rows is not None
            inside = set(copy.reachable())
            for value in [x for x in captured_by(copy) if x.graph is body]:
                early = _in_trip(value, body, first)
                early = maximum(early, needed) if value is rows.args[0] else early
                value.replace(early, [x for x in value.uses if x.graph in inside])
            arm.graph.set_results(splice(copy, [], active_builder().anchor))
        with builder.nested("keep") as other:
            other.graph.set_results([starts[n] for n in slots])
        is_new = isinstance(first[capacity], Constant)
        is_short = Constant(True) if is_new else (count > Constant(0)) & (first[capacity] < needed)
        for n, value in zip(slots, items_of(branch(is_short, arm.graph, other.graph)), strict=True):
            starts[n] = value
    site.set_args([count, body, *starts])
    with Builder(growth):
        growth.replace_with(make_tuple(*keep.results))
