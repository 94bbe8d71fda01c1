"""The reverse of a loop whose trips do not depend on each other. It has no tape of its own.

Note [Independent trips]

Such a loop carries only running sums, and each trip writes only a row of its own. So no cotangent
passes from trip to trip, and a trip can be reversed as soon as it has run. The tapes of the loops
within it then last for one trip, and stay in the cache. The trips are still independent, so the
back end can spread them over threads and vector lanes.

    for x in data:                          for x in data:
        total += f(x, p)        becomes         total += f(x, p)
                                                dp += slope of f(x, p) * d_total

That needs `d_total` before the loop, as it is known in `mean(...)`. If it is not, or if the trips
write rows that later code reads, the forward pass runs a plain copy of the loop, and the reverse
pass *runs it again* in this way.
"""

from __future__ import annotations

from anfora.analysis.aliases import apply_views, base_of, views_to
from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import captured_by, nested_nodes, regions_of, site_of, splice
from anfora.autodiff.reverse.independence import FEW_TRIPS, Independence
from anfora.autodiff.reverse.sweep import Cotangents, Sweep
from anfora.ir import Apply, Builder, Graph, Node, clone_graph, constant_of
from anfora.ir.remarks import remark
from anfora.ir.types import Ref, has_axes
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.views import with_type
from anfora.ops.containers import drop_effect
from anfora.ops.control import loop
from anfora.ops.elementwise.arithmetic import accumulate_n

_MOST_SEED_STEPS = 30


def reverse_independent_trips(outer: Sweep, node: Apply, cotangents: Cotangents) -> bool:
    """Reverse each trip within a run of the loop itself, if that can be done. Says if it was."""
    shared = outer.shared
    if (facts := shared.independent.get(node)) is None:
        return False
    has_no_tape = node.graph is shared.function or node.graph in shared.reversed_at_once
    if facts.is_closed and cotangents and has_no_tape:
        if all(_steps_to(d, node, outer) is not None for d in cotangents.values()):
            _reverse_at_once(outer, node, cotangents, facts)
            return True
    # Only the outermost loop with enough trips gains from threads and lanes.
    enclosing = (x for x in shared.reversed_at_once if node.graph.is_within(x))
    counts = (constant_of(site.args[0]) for x in enclosing if (site := site_of(x)))
    if facts.copied is None or not all(x is not None and x < FEW_TRIPS for x in counts):
        return False
    _run_again(outer, node, cotangents, facts)
    return True


def _shadows_for(body: Graph, outer: Sweep) -> list[Node]:
    """Make the shadows of the arrays that a body captures, and give their bases."""
    arrays = (x for x in captured_by(body) if has_axes(x.type) or isinstance(x.type, Ref))
    return list(dict.fromkeys(base_of(outer.shadow(x)) for x in arrays if x in outer.active))


def _reverse_at_once(
    outer: Sweep, node: Apply, cotangents: Cotangents, facts: Independence
) -> None:
    for shadow in _shadows_for(regions_of(node)[0], outer):
        if isinstance(shadow, Apply) and shadow.op is ref and shadow.graph is outer.builder.graph:
            _allocate_early(shadow, outer)
    _reverse_each_trip(outer, node, {n: _before(d, node, outer) for n, d in cotangents.items()})
    if facts.is_apart:
        node.attrs = {**node.attrs, "is_reversed": True}
    for n, d in cotangents.items():
        outer.add(node.args[2 + n], d)


def _run_again(outer: Sweep, node: Apply, cotangents: Cotangents, facts: Independence) -> None:
    """Leave a copy of the body to the forward pass, since the analyses know only the original."""
    count, body, *starts = node.args
    assert isinstance(body, Graph)
    remark("tape", node.position, lambda: "each trip of this loop is run again, and then reversed")
    with Builder(node):
        contents = {base: load(base) for base in facts.copied or ()}
    copies = {base: ref(value) for base, value in contents.items()}
    held = [x for x in captured_by(body) if isinstance(x.type, Ref) and base_of(x) in copies]
    moved = {x: with_type(apply_views(views_to(x), copies[base_of(x)]), x.type) for x in held}
    _shadows_for(body, outer)
    node.set_args([count, clone_graph(body), *starts])
    body.set_parent(outer.builder.graph)
    again = outer.builder.insert(loop, [count, body, *starts], {"is_reversed": True})
    _reverse_each_trip(outer, again, cotangents)

    graphs = {node.graph for node in nested_nodes(body)}
    outer.shared.reverse_graphs.update(graphs)
    for output in facts.outputs:
        drop_effect(output)
    for old, new in moved.items():
        old.replace(new, [user for user in old.uses if user.graph in graphs])
    for n, d in cotangents.items():
        outer.add(starts[n], d)


def _reverse_each_trip(outer: Sweep, node: Apply, seeds: Cotangents) -> None:
    """End each trip with its reverse, from these cotangents of the sums."""
    shared, (body,) = outer.shared, regions_of(node)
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
