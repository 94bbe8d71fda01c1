"""Copies of a region that take what it captures as values, and so can run at another time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from anfora.analysis.aliases import Aliases, apply_views, base_of, views_to
from anfora.analysis.nesting import free_values, splice
from anfora.ir import Apply, Effect, Graph, Node, Program, active_builder, clone
from anfora.ir.types import Ref, Table
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.views import with_type
from anfora.ops.callback import calls_back, journal
from anfora.ops.containers import make_tuple


@dataclass
class Captures:
    """What a region uses from outside, and which of that it may write."""

    region: Graph
    values: list[Node]
    """Everything that the region uses from outside, but for references."""
    references: list[Node]
    """The references that it uses from outside."""
    bases: list[Node]
    """The bases of those references."""
    written: list[Node]
    """The bases that the region may write."""
    is_entangled: bool
    """Whether the region writes a base or an argument that may share memory with another."""

    @classmethod
    def of(cls, site: Apply, aliases: Aliases) -> Captures:
        """For a statement whose operands are a region and then its arguments."""
        region, *arguments = site.args
        assert isinstance(region, Graph)
        inside, outer = set(region.reachable()), free_values(region)
        references = [x for x in outer if isinstance(x.type, Ref)]
        bases = list({base_of(x): None for x in references})
        inputs = [*bases, *(base_of(x) for x in arguments if isinstance(x.type, Ref))]
        written = [x for x in inputs if any(w.graph in inside for w in aliases.group(x).writes)]
        is_entangled = any(
            sum(aliases.may_overlap(base, other) for other in inputs) > 1 for base in written
        )
        values = [x for x in outer if not isinstance(x.type, Ref)]
        return cls(
            region, values, references, bases, [x for x in bases if x in written], is_entangled
        )

    @property
    def tables(self) -> list[Node]:
        return [x for x in (*self.values, *self.bases) if isinstance(x.type, Table)]

    @property
    def communicates(self) -> bool:
        """Whether the region uses MPI. If so it cannot run again, as the other ranks might not."""
        return any(node.op.effects & Effect.COMMUNICATE for node in Program(self.region).nodes())

    def contents(self) -> dict[Node, Node]:
        """A snapshot, at the active builder, for a later run to start from.

        It maps each base to its contents. If there are callbacks, it also maps the region itself to
        the position in the journal.
        """
        found = {base: load(base) for base in self.bases if isinstance(base.type, Ref)}
        if calls_back(self.region):
            found[self.region] = journal(0, action="mark")
        return found

    def run_copy(
        self, given: Mapping[Node, Node], arguments: Sequence[Node] = (), *, is_quiet: bool
    ) -> tuple[list[Node], list[Node]]:
        """Inline a copy of the region. Gives its results, and the written bases' final contents.

        `given` is a snapshot from `contents`, and may also replace captured values. A quiet run is
        a second one: it prints nothing, and its callbacks give what they gave the first.
        """
        memory = {base: ref(given[base]) if base in given else base for base in self.bases}
        replacements = {value: given[value] for value in self.values if value in given}
        for reference in self.references:
            view = apply_views(views_to(reference), memory[base_of(reference)])
            replacements[reference] = _like(view, reference)
        graphs = self.region.reachable()
        copies = clone(graphs)
        for twin in (copies[node] for graph in graphs for node in graph.statements()):
            assert isinstance(twin, Apply)
            twin.set_args([replacements.get(arg, arg) for arg in twin.args])
            if is_quiet and twin.op.effects == Effect.OUTSIDE:
                twin.replace_with(make_tuple())
        copy = copies[self.region]
        assert isinstance(copy, Graph)
        pairs = zip(arguments, copy.parameters, strict=True)
        passed = [_like(ref(x) if isinstance(p.type, Ref) else x, p) for x, p in pairs]
        start = given.get(self.region) if is_quiet else None
        resumption = start and journal(start, action="seek")
        results = splice(copy, passed, active_builder().anchor)
        if resumption:
            journal(resumption, action="seek")
        return results, [load(memory[base]) for base in self.written]


def _like(node: Node, model: Node) -> Node:
    return with_type(node, model.type)
