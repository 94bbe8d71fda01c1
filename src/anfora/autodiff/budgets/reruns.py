"""Keeping a budget: a taped loop and its reverse become a plain loop and a schedule of reruns.

Note [Reruns]

A loop under a budget is first differentiated like any other. Then its tape is taken away:

    save the state                          set aside what the state holds now
    for each trip:                          for each stretch, from the last to the first:
        run it, with no tape                    restore the latest checkpoint
        count what it would tape                advance to the stretch, saving checkpoints
                                                run the stretch, with a new tape
                                                reverse the stretch
                                            put back what was set aside

The left side is `first_run.py`, and the right `stretches.py`. The sizes and the number of trips are
known when the schedule is made, and the code has one copy of each step, however deep the schedule
is. If the loop has inner loops, the last two steps have a second version, for a trip that does not
fit. In that one, the inner loops are rerun in their turn.

Shadows are left alone, so cotangents add up just as they would with one tape. But an array that a
rerun allocates has a new shadow. If the array outlasts the stretch, the reverse of the later trips
has used the shadow of an earlier run, whose contents are then moved over.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from anfora.analysis.aliases import Aliases
from anfora.analysis.nesting import nested_nodes, regions_of
from anfora.autodiff.budgets import lists
from anfora.autodiff.budgets.copies import Copier, Rerun
from anfora.autodiff.budgets.first_run import run_without_tape
from anfora.autodiff.budgets.scope import Budget, unkeepable
from anfora.autodiff.budgets.sizes import count_bytes, taping_nodes
from anfora.autodiff.budgets.state import State
from anfora.autodiff.budgets.stretches import Split, Stretches
from anfora.autodiff.reverse.independence import Independence
from anfora.autodiff.reverse.sweep import Differentiation, Reversal
from anfora.ir import Apply, Node, Program
from anfora.ir.remarks import remark
from anfora.ops.control import graphs_run_by, loop
from anfora.ops.differentiation.tape import last_label


class Reruns:
    """Keeps the budgets of one derivative's loops. `around` are the derivatives that enclose it."""

    def __init__(
        self, program: Program, budgets: Mapping[Apply, Budget], around: Sequence[Apply]
    ) -> None:
        self._program, self._budgets, self._copier = program, budgets, Copier()
        self._old_labels = last_label(program) if budgets else 0
        self._weight = math.prod(1 + x.attrs.get("directions", 0) for x in around)
        self._epochs: set[Node] = set()

    def allowed(self, independent: dict[Apply, Independence]) -> dict[Apply, Independence]:
        """Those of the independent loops that may be reversed trip by trip.

        Under a bound their trips must have no tape, since nothing would count it.
        """

        def may_tape(site: Apply) -> bool:
            nodes = nested_nodes(*regions_of(site))
            return any(x.op is loop or graphs_run_by(x) != regions_of(x) for x in nodes)

        bounded = (x for x in independent if x in self._budgets and self._budgets[x].total)
        refused = set(filter(may_tape, bounded))
        return {site: facts for site, facts in independent.items() if site not in refused}

    def note(self, reverse_pass: Differentiation) -> None:
        """Take note of the reverse pass of one output."""
        self._copier.reversals += reverse_pass.reversals
        self._copier.final_loads |= reverse_pass.final_loads
        self._epochs.add(reverse_pass.epoch)

    def keep_budgets(self) -> None:
        """Rerun the outermost of the loops that have both a budget and a tape."""
        if not self._budgets:
            return
        copier, epochs = self._copier, self._epochs
        copier.last_label = last_label(self._program)
        copier.reversals = [replace(x, other_epochs=epochs - {x.epoch}) for x in copier.reversals]
        for reversal in self._outermost(self._budgets):
            self._rerun(reversal, self._budgets[reversal.forward])
        for placing in [x for x in self._program.nodes() if x in copier.handovers]:
            lists.take_over(placing)

    def _outermost(self, loops: Collection[Apply]) -> list[Reversal]:
        """In the order in which the loops run."""
        found = [x for x in self._copier.reversals if x.forward in loops]
        inner = {x for own in found for x in nested_nodes(*regions_of(own.forward))}
        return [x for x in reversed(found) if x.forward not in inner]

    def _rerun(self, reversal: Reversal, budget: Budget) -> bool:
        """Says whether the loop can be rerun. If not, it keeps its tape."""
        aliases, copier, position = Aliases(self._program), self._copier, reversal.forward.position
        handovers = copier.handovers if budget.depth else None
        analyse = partial(State, reversal, aliases, copier.final_loads, handovers)
        state = analyse(copies_lists=budget.copies_lists)
        if obstacle := next(state.obstacles(self._old_labels), None):
            if budget.total and not budget.depth:
                cause, node, advice = obstacle
                raise unkeepable(cause, node.position or position, advice)
            remark("tape", position, partial("no checkpoint: {}".format, obstacle.cause))
            return False
        # That a loop only appends is checked as it runs, but with no bound nothing may raise.
        if state.has_state_in_lists or (state.appends and not budget.total):
            state, budget = analyse(copies_lists=True), replace(budget, copies_lists=True)
        remark("tape", position, lambda: "this loop is run again from checkpoints")
        rerun = Rerun(copier, reversal, state, budget, self._weight)
        old = {*rerun.body.reachable(), *rerun.reverse_body.reachable()}
        split = Stretches(rerun, run_without_tape(rerun, aliases)).build()
        for graph in old - set(self._program.graphs()):
            graph.discard()
        if split:
            self._split(split)
        return True

    def _split(self, split: Split) -> None:
        """Rerun the loops within a trip that does not fit, and count what else it tapes."""
        inner = self._outermost(set(nested_nodes(split.body)))
        sites = [x.forward for x in inner if self._rerun(x, split.budget)]
        untaped = {graph for site in sites for graph in regions_of(site)[0].reachable()}
        nodes = (x for x in Program(split.body).nodes() if x.graph not in untaped)
        for node in taping_nodes(nodes, split.tapes, Aliases(self._program)):
            count_bytes(node, split.budget.spare, times=-self._weight)
