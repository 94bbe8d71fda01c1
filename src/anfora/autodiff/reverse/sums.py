"""The derivative of a loop that only sums: each trip is reversed as soon as it has run.

The trips' cotangents do not depend on each other, so there is no second loop and no tape for this
one, and the tapes of the loops within last for one trip.
"""

from __future__ import annotations

from anfora.analysis.aliases import base_of
from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import captured_by, nested_nodes, regions_of, site_of, splice
from anfora.autodiff.reverse.sweep import Cotangents, Sweep
from anfora.ir import Apply, Builder, Effect, Graph, Node
from anfora.ir.types import Table, Tape, Tensor, has_axes
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import ref
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import loop, switch
from anfora.ops.elementwise.arithmetic import accumulate_n, add, subtract
from anfora.ops.elementwise.logic import where

_MOST_SEED_STEPS = 30


def reverse_at_once(outer: Sweep, node: Apply, cotangents: Cotangents) -> bool:
    """Reverse each trip within the loop itself, if it can be done. Says whether it was.

    The loop must only sum, and its results' cotangents must be computable before it starts.
    """
    shared, (body,) = outer.shared, regions_of(node)
    carries = body.parameters[1:]
    if not (node.graph is shared.function or node.graph in shared.reversed_at_once):
        return False
    varied = [n for n, carry in enumerate(carries) if carry in outer.active]
    if not cotangents or not all(_is_sum(node, n) for n in varied) or not _is_plain(body, outer):
        return False
    if not all(_steps_to(d, node, outer) is not None for d in cotangents.values()):
        return False
    arrays = [x for x in captured_by(body) if x in outer.active and has_axes(x.type)]
    shadows = dict.fromkeys(base_of(outer.shadow(x)) for x in arrays)
    for shadow in shadows:
        if isinstance(shadow, Apply) and shadow.graph is outer.builder.graph:
            _allocate_early(shadow, outer)
    seeds = {n: _before(d, node, outer) for n, d in cotangents.items()}

    shared.reversed_at_once.add(body)
    sweep = Sweep(shared, body, Builder.at_end(body, node.position).nested("reverse"))
    with sweep.builder:
        for n, seed in seeds.items():
            sweep.add(body.results[1 + n], seed)
        sweep.run()
        captured = sweep.take_captured()
    sweep.builder.graph.set_results(list(captured.values()))
    terms = splice(sweep.builder.graph, [], body.output)
    shared.sweeps.pop(body, None)

    # Each captured scalar's cotangent is summed over the trips in a new carry.
    boundary = result_boundary(node)
    slots = [boundary.open_slot(term.type) for term in terms]
    with Builder.at_end(body, node.position):
        sums = [accumulate_n(slot[0], term) for slot, term in zip(slots, terms, strict=True)]
    boundary.send(lambda sender: list(map(zeros_like, terms)) if sender is node else sums)
    for value, (_, total) in zip(captured, slots, strict=True):
        outer.add(value, total)
    for n, d in cotangents.items():
        outer.add(node.args[2 + n], d)
    return True


def _is_plain(body: Graph, outer: Sweep) -> bool:
    """Whether a trip runs only its own regions, and touches no outer memory that has a shadow."""
    for node in nested_nodes(body):
        if node.op.effects & Effect.COMMUNICATE:
            return False
        if node.op is not switch and any(isinstance(x, Graph) for x in node.args):
            if not regions_of(node) or node.op is not loop:
                return False
    return not any(
        isinstance(x.type, (Tape, Table)) or (x in outer.active and not isinstance(x.type, Tensor))
        for x in (*captured_by(body), *body.parameters)
    )


def _is_sum(site: Apply, slot: int) -> bool:
    """Whether a carry ends each trip as itself plus terms, and is used for nothing else."""
    (body,) = regions_of(site)
    carry = body.parameters[1 + slot]
    chain = _dependents(carry, body)
    if not isinstance(carry.type, Tensor) or chain is None:
        return False
    kept = [n for n, result in enumerate(body.results) if result in chain]
    return kept == [1 + slot] and all(_passes_on(x, chain) for x in chain if x is not carry)


def _dependents(carry: Node, body: Graph) -> set[Node] | None:
    """The values made from a carry within a trip, unless one is plainly no running sum."""
    chain, pending = {carry}, [carry]
    while pending:
        value = pending.pop()
        for user in value.uses:
            places = [n for n, arg in enumerate(user.args) if arg is value]
            if user.op is loop and len(places) == 1 and _is_sum(user, places[0] - 2):
                found = _reads(user, places[0] - 2)
            elif user is body.output:
                found = []
            elif user is user.graph.output:
                site = site_of(user.graph)
                if site is None or site.op is loop:
                    return None
                found = [x for n in places for x in _reads(site, n)]
            elif user.op in (add, subtract, where) and user.type == carry.type:
                found = [user]
            else:
                return None
            pending += [x for x in found if x not in chain]
            chain.update(found)
    return chain


def _reads(site: Apply, slot: int) -> list[Apply]:
    return [x for x in site.uses if x.op is tuple_getitem and x.attrs["index"] == slot]


def _passes_on(value: Node, chain: set[Node]) -> bool:
    """Whether a value holds the running sum exactly once, on every path."""
    assert isinstance(value, Apply)
    if value.op is tuple_getitem:
        site = value.args[0]
        assert isinstance(site, Apply)
        arms = () if site.op is loop else regions_of(site)
        return all(arm.results[value.attrs["index"]] in chain for arm in arms)
    first, second = (arg in chain for arg in value.args[-2:])
    return {add: first != second, subtract: first and not second, where: first and second}[value.op]


def _steps_to(value: Node, site: Apply, outer: Sweep) -> list[Apply] | None:
    """The pure nodes that would compute a value before the loop, in order, if there are such."""
    later, node = set(), site
    while node is not site.graph.output:
        later.add(node)
        node = node.next
    steps: dict[Apply, None] = {}

    def visit(x: Node) -> bool:
        if x in steps or (x not in later and x.graph is not outer.builder.graph):
            return True
        if (
            not isinstance(x, Apply)
            or x.op.effects
            or x.op.needs_checks
            or len(seen) > _MOST_SEED_STEPS
        ):
            return False
        seen.add(x)
        is_ready = all(map(visit, x.args))
        steps[x] = None
        return is_ready

    seen: set[Node] = set()
    return list(steps) if visit(value) else None


def _before(value: Node, site: Apply, outer: Sweep) -> Node:
    """Compute a copy of `value` before the loop."""
    copies: dict[Node, Node] = {}
    with Builder(site):
        for step in _steps_to(value, site, outer) or ():
            copies[step] = step.op(*(copies.get(x, x) for x in step.args), **step.attrs)
    return copies.get(value, value)


def _allocate_early(shadow: Apply, outer: Sweep) -> None:
    """Move a shadow's allocation into the forward pass, where the loop can add to it.

    A tensor's shadow is only added to until it is read, so the order of the additions is free.
    """
    shadows = outer.shared.shadows
    (array,) = (x for x, own in shadows.items() if own is shadow)
    function = outer.shared.function
    is_inner = array.graph is not None and array.graph.is_within(function)
    with Builder.after(array) if is_inner else Builder.at_start(function):
        shadows[array] = ref(zeros_like(array))
    shadow.replace_with(shadows[array])
