"""`separate_tails`: the independent work of a loop's trips is taken out of the loop.

Note [Tails]

Most of a trip often needs nothing of earlier trips. Only its *tail* does, which collects results:

    for start in starts:
        end = simulate(start)
        if end > 0:
            kept.append(end)
        worst = max(worst, end)

So the loop is distributed. The *head* gets a loop of its own, whose trips may run in any order, and
leaves in buffers what the tail needs. Long loops go in waves, which bound the buffers.

    for i, start in enumerate(starts): ends[i] = simulate(start)
    for end in ends: ...

This comes before autodiff, which then reverses the heads in any order too. The tail's arithmetic
and effects keep their order, but a head may fail before an earlier tail. So this is speculation.
"""

from __future__ import annotations

from collections.abc import Iterable

from anfora.analysis.aliases import Aliases
from anfora.analysis.effects import Effects
from anfora.analysis.loops import plain_loops, usual_work
from anfora.analysis.nesting import captured_by, regions_of, with_nested
from anfora.analysis.sums import running_sum
from anfora.analysis.trips import is_self_contained, sharing_of
from anfora.ir import (
    Apply,
    Builder,
    Effect,
    Graph,
    Node,
    Program,
    active_builder,
    constant_of,
    integer,
)
from anfora.ir import clone as clone_graphs
from anfora.ir.types import Tensor
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.views import element_at
from anfora.ops.containers import make_tuple
from anfora.ops.control import arms_of, counted_loop
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.optimizer.speculation import can_run_again, give_up_on_failure

_WAVE = 8192
_LEAST_WORK, _LEAST_WORK_PER_NUMBER = 150, 30
"""The least work of a head, in op costs: in all, and for each number that it hands to the tail."""
_MOST_ELEMENTS = 1024


def separate_tails(program: Program) -> int:
    """The work that a trip does apart from all others runs before that which must be in order."""
    loops = [x for x in plain_loops(program) if usual_work(x[1].body()) >= _LEAST_WORK]
    if not loops or not can_run_again(program, aliases := Aliases(program)):
        return 0
    effects, chosen = Effects(program), list[tuple[Apply, Graph, list[Apply]]]()
    for site, body in loops:
        is_nested = any(body.is_within(outer) for _, outer, _ in chosen)
        if not is_nested and (head := _head_of(site, body, aliases, effects)):
            chosen.append((site, body, head))
    for parts in chosen:
        _separate(*parts)
    return len(chosen)


def _inputs_of(node: Apply) -> list[Node]:
    return [*node.args, *(x for region in regions_of(node) for x in captured_by(region))]


def _head_of(site: Apply, body: Graph, aliases: Aliases, effects: Effects) -> list[Apply]:
    """The statements of a loop's head, or none if the loop is better left as it is."""
    statements, sharing = body.body(), sharing_of(body, aliases)
    if not all(map(is_self_contained, with_nested(statements))):
        return []
    owners = {x: node for node in statements for x in with_nested([node])}
    in_order = [*sharing.ordered, *(x for own in sharing.summed.values() for x in own)]
    if not in_order and all(running_sum(site, n) for n in range(len(site.args) - 2)):
        return []
    inputs = {node: _inputs_of(node) for node in statements}
    rows = [{owners[x.statement] for x in own} for own in sharing.by_row.values()]
    tail: set[Node] = {*body.parameters[1:], *(owners[x.statement] for x in in_order)}
    size = -1
    while size < len(tail):
        size, is_guarded = len(tail), False
        for node in statements:
            needs_checks = node.op.effects or node.op.needs_checks or None in _shape_of(node)
            if not tail.isdisjoint(inputs[node]) or (is_guarded and needs_checks):
                tail.add(node)
            is_guarded |= node in tail and effects.has(node, Effect.FAIL)
        tail.update([x.args[0] for x in statements if x in tail and arms_of(x)])
        tail.update(x for users in rows if not tail.isdisjoint(users) for x in users)
        handed = _handed_over(body, [x for x in statements if x not in tail])
        tail.update(x for x in handed if not _fits_buffer(x))
    head = [x for x in statements if x not in tail]
    work, numbers = usual_work(head), sum(x.type.size for x in handed)
    rest = usual_work(x for x in statements if x in tail)
    return head if work >= max(_LEAST_WORK, _LEAST_WORK_PER_NUMBER * numbers, rest) else []


def _shape_of(node: Node) -> tuple[int | None, ...]:
    return getattr(node.type, "shape", ())


def _fits_buffer(value: Node) -> bool:
    return isinstance(value.type, Tensor) and 0 < (value.type.size or 0) <= _MOST_ELEMENTS


def _is_repeated(node: Apply) -> bool:
    """Whether the tail had better make a value again than get it from the head."""
    is_index = node.op.is_elementwise and not node.shape and node.dtype.kind == "i"
    return node.op.is_view or is_index


def _handed_over(body: Graph, head: Iterable[Apply]) -> list[Node]:
    """The values of the head that the tail needs from it."""
    own, rest = set(head), body.statements()
    needed = {x for node in rest if node not in own for x in _inputs_of(node)}
    for node in reversed(rest):
        if node in own and node in needed and _is_repeated(node):
            needed.update(node.args)
    return [x for x in rest if x in own and x in needed and not _is_repeated(x)]


def _copy(body: Graph, parameters: list[Node]) -> dict[Node, Node]:
    """Copy a body's statements to the active builder. Gives the copy of each node."""
    copies = clone_graphs(x for x in body.reachable() if x.is_within(body))
    copy, anchor = copies[body], active_builder().anchor
    assert isinstance(copy, Graph)
    for old, new in zip(copy.parameters, parameters, strict=False):
        old.replace(new)
    for node in copy.body():
        node.move_before(anchor)
    for child in list(copy.children):
        child.set_parent(anchor.graph)
    return copies


def _separate(site: Apply, body: Graph, head: list[Apply]) -> None:
    """Replace a loop by one over its heads and one over its tails."""
    count, handed, own = site.args[0], _handed_over(body, head), set(head)
    give_up_on_failure(with_nested(head))

    def run_wave(first: Node, length: Node, carries: Iterable[Node]) -> list[Node]:
        buffers = {x: ref(empty([length, *x.type.shape], x.dtype)) for x in handed}

        def run_head(step: Node) -> list[Node]:
            copies = _copy(body, [first + step])
            for value, buffer in buffers.items():
                store(element_at(buffer, [step]), copies[value])
            _remove(copies[x] for x in body.statements() if x not in own)
            return []

        def run_tail(step: Node, *values: Node) -> list[Node]:
            given = {x: load(element_at(buffer, [step])) for x, buffer in buffers.items()}
            copies = _copy(body, [first + step, *values])
            for value, new in given.items():
                copies[value].replace(new)
            results = list(copies[body].results[1:])  # type: ignore[attr-defined]
            active_builder().graph.set_results(results)  # So that they count as used.
            _remove([copies[body.output]])
            for node in reversed(head):
                if not copies[node].uses:
                    _remove([copies[node]])
            return results

        counted_loop(length, [], run_head)
        return counted_loop(length, list(carries), run_tail)

    def run_numbered(number: Node, *carries: Node) -> list[Node]:
        return run_wave(number * _WAVE, minimum(count - number * _WAVE, _WAVE), carries)

    with Builder(site):
        if 0 <= (constant_of(count) or -1) <= _WAVE:
            finals = run_wave(integer(0), count, site.args[2:])
        else:
            waves = (maximum(count, 0) - 1) // _WAVE + 1
            finals = counted_loop(waves, site.args[2:], run_numbered)
        site.replace_with(make_tuple(*finals))


def _remove(nodes: Iterable[Node]) -> None:
    for node in reversed(list(nodes)):
        assert isinstance(node, Apply)
        node.remove()
