"""The copies of a loop's body, and of its reverse, from which reruns are built."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from anfora.analysis.nesting import free_values, regions_of
from anfora.autodiff.budgets import lists
from anfora.autodiff.budgets.scope import Budget
from anfora.autodiff.budgets.sizes import slack_of
from anfora.autodiff.budgets.snapshots import Snapshots
from anfora.autodiff.budgets.state import Part, State
from anfora.autodiff.reverse.sweep import Reversal
from anfora.ir import Apply, Builder, Constant, Effect, Graph, Node, Program, active_builder, clone
from anfora.ir.types import Tape, Type
from anfora.ops.arrays.memory import accumulate, ref
from anfora.ops.callback import calls_back
from anfora.ops.containers import drop_effect, items_of
from anfora.ops.control import loop
from anfora.ops.differentiation.tape import new_tape, tape_length, tape_push

Copies = dict[Node, Node]
_Node = TypeVar("_Node", bound=Node)


def twin(copies: Mapping[Node, Node], node: _Node) -> _Node:
    """A node's copy, or the node itself if it lies outside what was copied."""
    return copies.get(node, node)  # type: ignore[return-value]


@dataclass
class Copier:
    """What is known of a derivative's statements, kept up to date as they are copied."""

    reversals: list[Reversal] = field(default_factory=list)
    final_loads: set[Node] = field(default_factory=set)
    handovers: set[Apply] = field(default_factory=set)
    """The statements of reruns that put a shadow into a list. See `lists.py`."""
    last_label: int = 0

    def new_tape(self, fields: Iterable[Type]) -> Node:
        self.last_label += 1
        return new_tape(type=Tape(self.last_label, tuple(fields)))

    def copy(self, body: Graph, replacements: Mapping[Node, Node]) -> Copies:
        """Copy a body, with what it calls, into the graph that is being built."""
        graphs = body.reachable()
        copies = clone(graphs)
        for graph in graphs:
            if graph.graph not in copies:
                twin(copies, graph).set_parent(active_builder().graph)
            for node in twin(copies, graph).statements():
                node.set_args([replacements.get(arg, arg) for arg in node.args])
        self.final_loads |= {copies[x] for x in self.final_loads if x in copies}
        self.handovers |= {twin(copies, x) for x in self.handovers}
        return copies


class Rerun:
    """A loop that is being given reruns. Its two bodies stay as they are, to be copied.

    `weight` is how many times its own size a value takes, with the tangents that it is yet to get.
    """

    def __init__(
        self, copier: Copier, reversal: Reversal, state: State, budget: Budget, weight: int
    ) -> None:
        self.copier, self.reversal, self.state = copier, reversal, state
        self.budget, self.weight = budget, weight
        (self.body,), (self.reverse_body,) = map(regions_of, (reversal.forward, reversal.reverse))
        self.inner = [x for x in copier.reversals if x.forward.graph.is_within(self.body)]
        self._nodes, read = list(Program(self.body).nodes()), free_values(self.reverse_body)
        self._pushes = [x for x in self._nodes if x.op is tape_push and x.args[0] in state.captured]
        self.tapes = list({x.args[0]: None for x in self._pushes if x.args[0] in read})
        """Those that the loop fills for this reverse pass."""
        self.logs: dict[Apply, lists.Log] = {}
        for table in state.logged:
            tape = self.lasting_tape([table.type])
            with Builder(reversal.forward):
                self.logs[table] = lists.Log(tape, ref(tape_length(tape)))
        self.at_hand: Copies = {}
        """What stands, in the reverse pass, for the values that it cannot see."""
        parts = state.parts | {log.cursor: Part(saved=[None]) for log in self.logs.values()}
        self.snapshots = Snapshots(state.carries, parts, self.at_hand, calls_back(self.body))
        self.list_snapshots = Snapshots(state.carries, state.list_parts, self.at_hand)

    def lasting_tape(self, fields: Iterable[Type]) -> Node:
        """A new tape that both passes can see, at the budget's expense."""
        with Builder.after(self.reversal.start.args[0]):
            tape = self.copier.new_tape(fields)
        with Builder(self.reversal.forward):
            accumulate(self.budget.spare, slack_of([tape]) * -self.weight)
        return tape

    def run(
        self, first: Node, count: Node, carries: Sequence[Node], tapes: Copies
    ) -> tuple[list[Node], Copies]:
        """Build a run of some trips, with no effect but on the state and these new tapes.

        Gives the last carries, and the copies of the body's nodes.
        """
        copies = self.copier.copy(self.body, self.at_hand | tapes)
        self.copier.handovers.update(twin(copies, x) for x in self.state.handovers)
        done = [x for x in self._nodes if x.op.effects == Effect.OUTSIDE or lists.is_guard(x)]
        unread = [x for x in self._pushes if x.args[0] not in tapes]
        for node in (*self.state.outputs, *done, *unread):
            drop_effect(twin(copies, node))
        for table, log in self.logs.items():
            log._replace(cursor=twin(self.at_hand, log.cursor)).reuse(twin(copies, table))
        body = twin(copies, self.body)
        trip, users = body.parameters[0], list(body.parameters[0].uses)
        with Builder.at_start(body, self.reversal.forward.position):
            trip.replace(first + trip, users)
        body.set_results([Constant(False), *body.results[1:]])
        return items_of(loop(count, body, *carries)), copies

    def reverse(
        self, first: Node, count: Node, seeds: Sequence[Node], tapes: Copies
    ) -> tuple[list[Node], Copies]:
        """Build the reverse of such a run."""
        copies = self.copier.copy(self.reverse_body, tapes)
        trip, position = twin(copies, self.reversal.trip), twin(copies, self.reversal.position)
        trip.set_args([first + count - 1, trip.args[1]])
        position.set_args([-first, position.args[1]])
        return items_of(loop(count, copies[self.reverse_body], *seeds)), copies
