"""`split_loops`: takes the costly arithmetic out of a scalar loop, into loops that vectorise.

Note [Loop splitting]

A recurrence keeps a loop from being vectorised, but most of the loop's *heavy* ops (those on floats
that cost at least a division) often lie before it or after it. Here only `h` and `s` are serial:

    for t in range(n):
        s += log(h)
        h = 0.9 * h + exp(x[t])

So the loop is strip-mined into blocks of trips, and each block is distributed over up to three
*stages* and the rest of the loop. The stages leave their results in small buffers:

    for first in range(0, n, 64):
        steps = range(min(64, n - first))
        for k in steps: A[k] = exp(x[first + k])          # stage 1, vectorised
        for k in steps: H[k] = h; h = 0.9 * h + A[k]      # stage 2
        for k in steps: L[k] = log(H[k])                  # stage 3, vectorised
        for k in steps: s += L[k]                         # the rest

1. Vectorised: heavy work that the recurrences of stage 2 need, and that needs no recurrence.
2. Trip by trip: the recurrences that heavy work depends on, and reads of tapes.
3. Vectorised: the remaining heavy work, and what follows from it.

Stages only compute, so running them early can change nothing: checks, writes and whatever else has
an order stay behind in the rest, as they were. A recurrence that no heavy work needs, as `s`, stays
there too. If none is needed, one vectorised stage does all.

`_stages` assigns the values to stages. Dependence is followed through carries, from trip to trip.

- `stuck`: what cannot leave the loop, being a statement that is not `_movable` or a carry that is
  no scalar. `early` is all that depends on none of that, and only it may go into a stage.
- `stateful`: what depends on a carry or on a tape's record, so is only known trip by trip.
- `heavy`: the heavy ops that are early. Those that are not stateful are `free` (the `exp`). The
  others are `late` (the `log`), unless they feed themselves and so cannot be vectorised at all.
- `recurrences`: the carries that late ops need (`h`). `serial` is all that goes into those. A late
  op among it must run with them, and is late no more.
- `first`: the free ops that are serial, and the stateless arithmetic that follows from them.
- `second`: the recurrences, their other heavy ops, and the tapes' values that late ops need.
- `usable`: what stage 3 could compute. It is early, is not part of the first two stages, and needs
  no carry that stays in the rest.
- `third`: the late ops, the other free ones, and the usable arithmetic that follows from them.

Cheap values that no stage owns, such as indices and loads, are computed wherever they are needed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from anfora.analysis.aliases import Aliases, Group
from anfora.analysis.effects import Effects
from anfora.analysis.loops import access_of, plain_loops
from anfora.analysis.nesting import nested_nodes, regions_of, splice
from anfora.ir import Apply, Builder, Effect, Graph, Node, Program, active_builder, integer
from anfora.ir.types import Ref, Tape, is_scalar
from anfora.ops.arrays.memory import allocate, load, store
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import element_at
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import check, counted_loop, graphs_run_by, loop
from anfora.ops.differentiation.tape import tape_get
from anfora.ops.elementwise.arithmetic import DIVISION_COST
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.work_sharing import ceiling_divide
from anfora.optimizer.rewriter import rewrite

_BLOCK = 64
"""The trips that each stage runs at a time, and so the length of a buffer."""
_BUFFER_COST, _LEAST_SAVING = 2, 12
"""What passing one value through a buffer costs, and the least net gain per trip, in op costs."""
_MOST_NODES, _MOST_BUFFERS = 1500, 32


def split_loops(program: Program) -> int:
    """Vectorise the work of a scalar loop that lies outside its recurrences."""
    candidates = [
        (site, body)
        for site, body in plain_loops(program)
        if sum(x.op.cost for x in body.body() if _is_heavy(x)) >= 2 * DIVISION_COST
        and not any(node.op is loop for node in body.body())
        and len(body.body()) < _MOST_NODES
    ]
    if not candidates:
        return 0
    aliases, effects = Aliases(program), Effects(program)
    splits = [_Split(site, body, _movable(body, aliases, effects)) for site, body in candidates]
    chosen = [split for split in splits if split.pays]
    for split in chosen:
        split.apply()
    if chosen:
        rewrite(program, [])
    return len(chosen)


def _is_heavy(node: Apply) -> bool:
    return node.op.is_elementwise and node.op.cost >= DIVISION_COST and node.dtype.kind == "f"


def _movable(body: Graph, aliases: Aliases, effects: Effects) -> set[Node]:
    """The statements that could run early, if their operands could."""
    nodes = list(nested_nodes(body))
    written: dict[Group, list[Node]] = defaultdict(list)
    for target in (x for node in nodes for x in node.written if isinstance(x.type, (Ref, Tape))):
        written[aliases.group(target)].append(target)
    # A callee's writes are not listed above. Nor may a read overtake what could keep it in bounds.
    may_read = all(graphs_run_by(node) == regions_of(node) for node in nodes)
    found: set[Node] = set()
    for node in body.body():
        if node.op is load or node.op is tape_get:
            source = node.args[0]
            writes = (x for x in written[aliases.group(source)] if aliases.may_overlap(x, source))
            is_exact = not aliases.may_overlap_itself(source)
            if (
                may_read
                and is_exact
                and not any(_may_feed(target, source, body) for target in writes)
            ):
                found.add(node)
        elif node.op.is_view or node.op is dim:
            found.update([node] * may_read)
        elif node.op.is_elementwise or (node.op is tuple_getitem and is_scalar(node.type)):
            found.add(node)
        elif effects.has(node, Effect.FAIL):
            may_read = may_read and node.op is check and _tests_floats(node.args[0])
    return found


def _may_feed(target: Node, source: Node, body: Graph) -> bool:
    """Whether a write may reach a read in the same trip or a later one."""
    write, read = (
        access_of(x, [body]) if isinstance(x.type, Ref) else None for x in (target, source)
    )
    offsets = write and read and write.offsets_from(read)
    if write is None or offsets is None:
        return True
    # An element is read `delay` trips after it is written. It never is if the axes disagree on the
    # delay, or if they differ on an axis that does not move.
    pairs = [(offset, step) for offset, (step,) in zip(offsets, write.steps, strict=True)]
    delays = {offset / step for offset, step in pairs if step}
    are_apart = len(delays) > 1 or any(offset and not step for offset, step in pairs)
    return not are_apart and all(delay >= 0 for delay in delays)


def _tests_floats(condition: Node) -> bool:
    """Whether a condition only tests floats. Any other may keep a later index within bounds."""
    tests = [condition]
    for test in tests:
        if not (isinstance(test, Apply) and test.op.is_elementwise):
            return False
        tests += [arg for arg in test.args if arg.dtype.kind != "f" and arg not in tests]
    return True


class _Flow:
    """How the values of a loop's body depend on each other, within a trip and across trips."""

    def __init__(self, body: Graph) -> None:
        self.body, self.order = body, body.body()
        self.following: dict[Node, Node] = dict(
            zip(body.parameters[1:], body.results[1:], strict=True)
        )
        """For each carry, its value in the next trip."""

    def dependents(self, sources: Iterable[Node]) -> set[Node]:
        """The sources, and all that depends on them in the same trip or a later one."""
        pending = list(sources)
        found = set(pending)
        for value in pending:
            users: list[Node] = [user for user in value.uses if user.graph is self.body]
            if self.body.output in value.uses:
                users += [carry for carry, result in self.following.items() if result is value]
            pending += [user for user in users if user not in found]
            found.update(users)
        return found

    def sources(self, results: Iterable[Node], stop: Collection[Node] = ()) -> set[Node]:
        """The results, and all of the body that they depend on, not looking behind `stop`."""
        pending, found = list(results), set()
        for value in pending:
            if value.graph is self.body and value not in found:
                found.add(value)
                if isinstance(value, Apply) and value not in stop:
                    pending += value.args
                elif value in self.following and value not in stop:
                    pending.append(self.following[value])
        return found

    def with_followers(self, seeds: Iterable[Node], allowed: set[Node]) -> set[Node]:
        """The seeds, and the allowed arithmetic that follows from them within a trip."""
        found = set(seeds)
        for node in self.order:
            if node in allowed and node.op.is_elementwise and not found.isdisjoint(node.args):
                found.add(node)
        return found


@dataclass
class _Stage:
    """One loop over a block of trips, which runs ahead of the rest."""

    own: set[Node]
    """The values that later loops read from buffers, if at all. Others they compute again."""
    carries: list[Node] = field(default_factory=list)
    """The carries that this stage takes over from the original loop."""
    is_vectorised: bool = True
    kept: list[Node] = field(default_factory=list)
    """Those of its own values that do get a buffer."""


def _stages(flow: _Flow, movable: set[Node]) -> list[_Stage]:
    """Assign a body's values to stages. See Note [Loop splitting], which explains each set."""
    carries = list(flow.following)
    stuck = [
        *(x for x in flow.order if x not in movable),
        *(x for x in carries if not is_scalar(x.type)),
    ]
    early = movable - flow.dependents(stuck)
    taped = {user for x in flow.order if x.op is tape_get for user in x.uses}
    stateful = flow.dependents([*carries, *taped])
    heavy = [x for x in flow.order if x in early and _is_heavy(x)]
    free = [x for x in heavy if x not in stateful]
    late = [x for x in heavy if x in stateful and x not in flow.sources(x.args)]
    recurrences = [x for x in carries if x in flow.sources(late)]
    serial = flow.sources(recurrences)
    late = [x for x in late if x not in serial]
    if not late:
        return [_Stage(flow.with_followers(free, early - stateful))]

    first = flow.with_followers((x for x in free if x in serial), early - stateful)
    second = {*recurrences, *(x for x in heavy if x in serial), *(taped & flow.sources(late))}
    usable = early - serial - first - flow.dependents(x for x in carries if x not in recurrences)
    third = flow.with_followers([*late, *(x for x in free if x not in first)], usable)
    return [_Stage(first), _Stage(second - first, recurrences, False), _Stage(third)]


class _Split:
    """The stages of one loop, and what each of them buffers. See Note [Loop splitting]."""

    def __init__(self, site: Apply, body: Graph, movable: set[Node]) -> None:
        self._site, self._flow = site, _Flow(body)
        self._stages = [stage for stage in _stages(self._flow, movable) if stage.own]
        self._moved = [carry for stage in self._stages for carry in stage.carries]
        statements = [*body.parameters, *self._flow.order]
        # The rest needs what cannot move, what its arms capture, and the carries that it keeps.
        needed: list[Node] = [
            x
            for x in statements
            if (isinstance(x, Apply) and x not in movable)
            or any(u.graph is not body for u in x.uses)
        ]
        needed += [result for x, result in self._flow.following.items() if x not in self._moved]
        # From the last stage back, each buffers those of its values that a later loop needs.
        for n, stage in reversed(list(enumerate(self._stages))):
            earlier = {x for other in self._stages[: n + 1] for x in other.own}
            reached = self._flow.sources(needed, stop=earlier) & stage.own
            stage.kept = [x for x in statements if x in reached]
            for node in reversed(self._flow.order if stage.is_vectorised else ()):
                if node in reached and not _is_heavy(node) and reached >= stage.own & {*node.args}:
                    stage.kept.remove(node)  # One step from what is kept anyway.
            needed += stage.kept + stage.carries

    @property
    def pays(self) -> bool:
        """Whether the work that is vectorised outweighs the buffers."""
        buffers = sum(len(stage.kept) for stage in self._stages)
        vectorised = (x for stage in self._stages if stage.is_vectorised for x in stage.own)
        saved = sum(x.op.cost for x in vectorised if isinstance(x, Apply))
        return 0 < buffers <= _MOST_BUFFERS and saved - _BUFFER_COST * buffers >= _LEAST_SAVING

    def apply(self) -> None:
        """Replace the loop by one over blocks, each of which runs the stages and then the rest."""
        site, carries = self._site, list(self._flow.following)
        count = site.args[0]
        with Builder(site):
            kept = (x for stage in self._stages for x in stage.kept)
            buffers = {x: allocate(dtype=x.dtype, shape=(_BLOCK,)) for x in kept}

            def run_block(block: Node, *values: Node) -> list[Node]:
                first, state = block * _BLOCK, dict(zip(carries, values, strict=True))
                length, filled = minimum(count - first, _BLOCK), dict[Node, Node]()
                for stage in self._stages:
                    self._run_stage(stage, first, length, state, buffers, filled)
                    filled.update({x: buffers[x] for x in stage.kept})
                self._run_rest(first, length, state, buffers)
                return list(state.values())

            blocks = ceiling_divide(maximum(count, 0), integer(_BLOCK))
            site.replace_with(make_tuple(*counted_loop(blocks, site.args[2:], run_block)))

    def _run_stage(
        self,
        stage: _Stage,
        first: Node,
        length: Node,
        state: dict[Node, Node],
        buffers: dict[Node, Node],
        filled: dict[Node, Node],
    ) -> None:
        """Build a stage's loop and advance its carries in `state`. `filled` are earlier buffers."""
        flow = self._flow
        wanted = flow.sources([*stage.kept, *stage.carries], stop=filled)

        def run_trip(step: Node, *values: Node) -> list[Node]:
            copies: dict[Node, Node] = {flow.body.parameters[0]: first + step}
            copies.update(zip(stage.carries, values, strict=True))
            copies.update({x: load(element_at(filled[x], [step])) for x in filled if x in wanted})
            for node in flow.order:
                if node in wanted and node not in copies:
                    active_builder().position = node.position
                    copies[node] = node.op(*(copies.get(x, x) for x in node.args), **node.attrs)
            for value in stage.kept:
                store(element_at(buffers[value], [step]), copies[value])
            return [copies.get(x := flow.following[carry], x) for carry in stage.carries]

        hints = {"independent": True} if stage.is_vectorised else {}
        finals = counted_loop(length, [state[x] for x in stage.carries], run_trip, **hints)
        state.update(zip(stage.carries, finals, strict=True))

    def _run_rest(
        self, first: Node, length: Node, state: dict[Node, Node], buffers: dict[Node, Node]
    ) -> None:
        """Build the original loop over one block, with loads in place of the buffered values."""
        body = self._flow.body
        staying = [x for x in state if x not in self._moved]

        def run_trip(step: Node, *values: Node) -> list[Node]:
            for value, buffer in buffers.items():
                value.replace(load(element_at(buffer, [step])))
            given = {**state, **dict(zip(staying, values, strict=True))}
            _, *results = splice(body, [first + step, *given.values()], active_builder().anchor)
            return [x for carry, x in zip(state, results, strict=True) if carry in staying]

        finals = counted_loop(length, [state[x] for x in staying], run_trip)
        state.update(zip(staying, finals, strict=True))
