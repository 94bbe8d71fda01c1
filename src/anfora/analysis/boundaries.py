"""The places where values pass between graphs, and the one way to change what passes.

Loop carries, branch results, parameters, results and tape records are all rows of *slots*. A slot
has sources, which are operands of senders, and targets, which are parameters or reads of a result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from anfora.analysis.nesting import regions_of, site_of
from anfora.analysis.substitution import is_switch_of_branch, parts_of, substitute_types
from anfora.ir import Apply, Builder, Graph, Node, Parameter, Program
from anfora.ir.types import Function, Tape, Tuple, Type
from anfora.ops.anf_only.functions import primitive
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import FIXED_RESULTS, call, graphs_run_by, loop, switch
from anfora.ops.differentiation.tape import tape_get, tape_push
from anfora.ops.tables import place


class Slot(NamedTuple):
    """One of the values that cross a boundary."""

    type: Type
    sends: list[tuple[Apply, int]]
    """Each sender, with the position of the operand that it sends."""
    targets: list[Node]
    """The nodes that stand for the value on the far side."""

    @property
    def sources(self) -> list[Node]:
        return [sender.args[position] for sender, position in self.sends]


class Change(NamedTuple):
    """What a slot becomes: `split` makes the new values, and `merge` gets the old one back."""

    types: Sequence[Type]
    split: Callable[[Node], Sequence[Node]]
    merge: Callable[[Sequence[Node]], Node] | None
    """None if nothing that stays in the program uses the old value."""


DROP = Change((), lambda _: (), None)
"""The change that removes a slot."""


@dataclass(eq=False)
class Boundary:
    """A row of slots, with all that send and receive it.

    Each sender, receiver and result is paired with the position at which its slots start.
    """

    senders: list[tuple[Apply, int]]
    """The statements whose operands are the sources."""
    receivers: list[tuple[Graph, int]] = field(default_factory=list)
    """The graphs whose parameters are targets."""
    results: list[tuple[Apply, int]] = field(default_factory=list)
    """The statements that give the row as a tuple. The reads of its items are targets."""
    tapes: list[Node] = field(default_factory=list)
    """If the row is a tape's record, the nodes that are that tape."""
    is_fixed: bool = False
    """Whether the number of slots must stay as it is."""

    program: Program | None = None
    """Set for the results of function values, whose type must change all over the program."""

    @property
    def types(self) -> list[Type]:
        if not self.senders:
            graph, start = self.receivers[0]
            return [parameter.type for parameter in graph.parameters[start:]]
        sender, start = self.senders[0]
        return [arg.type for arg in sender.args[start:]]

    def slots(self) -> list[Slot]:
        slots = [
            Slot(type_, [(sender, start + n) for sender, start in self.senders], [])
            for n, type_ in enumerate(self.types)
        ]
        for graph, start in self.receivers:
            for slot, parameter in zip(slots, graph.parameters[start:], strict=True):
                slot.targets.append(parameter)
        for node, start in self.results:
            for user in node.uses:
                if user.op is not tuple_getitem:
                    for slot in slots:
                        slot.targets.append(user)
                elif user.attrs["index"] >= start:
                    slots[user.attrs["index"] - start].targets.append(user)
        return slots

    def rewrite_by_type(self, change: Callable[[Type], Change | None]) -> int:
        """Change each slot for whose type `change` gives a change. Gives how many changed."""
        changes = {n: c for n, type_ in enumerate(self.types) if (c := change(type_))}
        self.rewrite(changes)
        return len(changes)

    def rewrite(self, changes: dict[int, Change]) -> None:
        """Change the slots at these positions, at every sender and every target."""
        if not changes:
            return
        before = tuple(self.types)
        row = [changes.get(n) or _kept(type_) for n, type_ in enumerate(before)]
        for node, _ in self.results:
            _read_explicitly(node)
        for sender, start in self.senders:
            with Builder(sender):
                pairs = zip(row, sender.args[start:], strict=True)
                values = [value for change, arg in pairs for value in change.split(arg)]
            sender.set_args([*sender.args[:start], *values])
        for graph, start in self.receivers:
            _rewrite_parameters(graph, start, row, changes)
        after = tuple(type_ for change in row for type_ in change.types)
        self._retype(after)
        for node, start in self.results:
            _rewrite_reads(node, start, row, changes)

        def with_new_results(type_: Type) -> Type:
            is_changed = isinstance(type_, Function) and type_.results == before
            return replace(type_, results=after) if is_changed else type_  # type: ignore[type-var]

        if self.program:
            substitute_types(self.program, with_new_results)

    def ends(self) -> list[Node | None]:
        """The graphs and nodes that hold the targets."""
        return [*(graph for graph, _ in self.receivers), *(node for node, _ in self.results)]

    def open_slot(self, type_: Type) -> list[Node]:
        """Add a slot, and give its target at each end. The IR is valid again after `send`."""
        targets: list[Node] = [graph.add_parameter(type_) for graph, _ in self.receivers]
        for node, _ in self.results:
            node.type = Tuple((*node.type.items, type_))
            with Builder.after(node):
                targets.append(tuple_getitem(node, index=len(node.type.items) - 1))
        return targets

    def send(self, values: Callable[[Apply], Sequence[Node]]) -> None:
        """Give the sources of the slots that were opened."""
        for sender, _ in self.senders:
            sender.set_args([*sender.args, *values(sender)])
        self._retype(self.types)

    def _retype(self, types: Sequence[Type]) -> None:
        graphs = [graph for graph, _ in self.receivers]
        graphs += [node.graph for node, _ in self.senders if node is node.graph.output]
        for tape in self.tapes:
            tape.type = Tape(tape.type.label, tuple(types))
            if isinstance(tape, Parameter):
                graphs.append(tape.graph)
            elif isinstance(tape, Apply):
                tape.attrs = {**tape.attrs, "type": tape.type}
        for graph in graphs:
            graph.retype()
            for user in graph.uses:
                if user.op is switch and isinstance(user.type, Function):
                    user.type = graph.type
        for node, start in self.results:
            node.type = Tuple((*node.type.items[:start], *types))


def _kept(type_: Type) -> Change:
    return Change((type_,), lambda value: (value,), lambda values: values[0])


def _read_explicitly(node: Apply) -> None:
    """Make every user of a tuple read single items. One that needs it whole gets it rebuilt."""
    if whole := [user for user in node.uses if user.op is not tuple_getitem]:
        with Builder.after(node):
            items = [tuple_getitem(node, index=n) for n in range(len(node.type.items))]
            node.replace(make_tuple(*items), whole)


def _rewrite_parameters(
    graph: Graph, start: int, row: list[Change], changes: dict[int, Change]
) -> None:
    old = graph.parameters[start:]
    del graph.parameters[start:]
    with Builder.at_start(graph):
        for n, (parameter, change) in enumerate(zip(old, row, strict=True)):
            if n not in changes:
                graph.parameters.append(parameter)
                continue
            parts = [Parameter(type_, graph, parameter.name) for type_ in change.types]
            graph.parameters += parts
            if change.merge:
                parameter.replace(change.merge(parts))


def _rewrite_reads(node: Apply, start: int, row: list[Change], changes: dict[int, Change]) -> None:
    offsets = [start]
    for change in row:
        offsets.append(offsets[-1] + len(change.types))
    for read in list(node.uses):
        if (n := read.attrs["index"] - start) < 0:
            continue
        if n not in changes:
            read.attrs, read.is_settled = {"index": offsets[n]}, False
            continue
        if merge := row[n].merge:
            with Builder(read):
                parts = [tuple_getitem(node, index=i) for i in range(offsets[n], offsets[n + 1])]
                read.replace(merge(parts))
        read.remove()


def result_boundary(node: Apply) -> Boundary:
    """The carries of a loop, or what else the regions of `node` hand back."""
    regions = regions_of(node)
    if node.op is loop:
        return Boundary([(node, 2), (regions[0].output, 1)], [(regions[0], 1)], [(node, 0)])
    if node.op in FIXED_RESULTS:  # What is differentiated stays, even if nothing reads it.
        inner, outer = FIXED_RESULTS[node.op](node)
        return Boundary([(regions[0].output, inner)], results=[(node, outer)])
    return Boundary([(arm.output, 0) for arm in regions], results=[(node, 0)])


def is_passed_as_value(user: Apply, position: int) -> bool:
    """Whether a graph at this operand goes somewhere, rather than being run on the spot."""
    if user.op in (call, loop, *FIXED_RESULTS):
        return position != (user.op is loop)
    return not (is_switch_of_branch(user) and site_of(user.args[position]))  # type: ignore[arg-type]


def escaping_graphs(graphs: list[Graph]) -> list[Graph]:
    """Those of a program's graphs that are used as values."""
    reachable = set(graphs)
    return [
        graph
        for graph in graphs
        if any(
            arg is graph and user.graph in reachable and is_passed_as_value(user, position)
            for user in graph.uses
            for position, arg in enumerate(user.args)
        )
    ]


def boundaries(program: Program) -> list[Boundary]:
    """Every boundary whose ends are all known."""
    graphs = program.graphs()
    escaping = escaping_graphs(graphs)
    reachable, hidden = set(graphs), {program.entry, *escaping}
    tapes: dict[int, list[Node]] = defaultdict(list)
    found = []
    for graph in graphs:
        for node in (*graph.parameters, *graph.body()):
            if isinstance(node.type, Tape):
                tapes[node.type.label].append(node)
            elif type(node) is Apply and node.op.effects and (regions := regions_of(node)):
                found.append(result_boundary(node))
                if node.op in FIXED_RESULTS:
                    found.append(Boundary([(node, 1)], [(regions[0], 0)], is_fixed=True))
        users = [user for user in graph.uses if user.graph in reachable]
        if graph not in hidden and all(user.op is call for user in users):
            found.append(Boundary([(user, 1) for user in users], [(graph, 0)]))
            found.append(Boundary([(graph.output, 0)], results=[(user, 0) for user in users]))
    for holders in tapes.values():
        users = [user for tape in holders for user in tape.uses]
        pushes = [(user, 1) for user in users if user.op is tape_push]
        reads = [(user, 0) for user in users if user.op is tape_get]
        if pushes:
            is_in_table = any(user.op is place for user in users)  # Its type is in the table's.
            found.append(Boundary(pushes, results=reads, tapes=holders, is_fixed=is_in_table))
    # Rewriting a function value's results changes the types of other slots, so these come last.
    found += _results_of_function_values(program, escaping) if escaping else ()
    return found


def _results_of_function_values(program: Program, escaping: list[Graph]) -> Iterator[Boundary]:
    """Any function value might reach any call that gives results of its type."""
    nodes, entry = list(program.nodes()), program.entry
    beyond = [*entry.type.parameters, *entry.type.results]
    beyond += [node.type for node in nodes if node.op is primitive]
    runners = (node for node in nodes if node.op in (loop, *FIXED_RESULTS) and not regions_of(node))
    beyond += [node.args[node.op is loop].type for node in runners]
    beyond += [entry.type] * (entry in escaping)
    unknown = {p.results for type_ in beyond for p in parts_of(type_) if isinstance(p, Function)}
    for results in dict.fromkeys(graph.type.results for graph in escaping):
        holds_functions = any(isinstance(part, Function) for part in parts_of(Tuple(results)))
        if results not in unknown and not holds_functions:
            graphs = [graph for graph in escaping if graph.type.results == results]
            calls = [n for n in nodes if n.op is call and n.type.items == results]
            sites = [(n, 0) for n in calls if all(g in graphs for g in graphs_run_by(n))]
            yield Boundary([(g.output, 0) for g in graphs], results=sites, program=program)


def rewrite_slots(program: Program, change: Callable[[Type], Change | None]) -> int:
    """Change slots all over the program by their type. Gives how many changed."""
    movable = (b for b in boundaries(program) if not b.is_fixed and not b.program)
    return sum(boundary.rewrite_by_type(change) for boundary in movable)


def carry_through(
    node: Apply,
    regions: Sequence[Graph],
    contents: dict[Any, Node],
    before: dict[Any, Node],
    walk: Callable[[Any], object],
) -> None:
    """Walk a loop's or a branch's bodies, with a new slot for each place in `before`.

    `walk` keeps the places' values in `contents`, which ends with those after the statement.
    """
    bodies, boundary = [region.body() for region in regions], result_boundary(node)
    sent = {node: list(before.values())}
    targets = [boundary.open_slot(value.type) for value in sent[node]]
    for region, body in zip(regions, bodies, strict=True):
        at_entry = [slot[0] for slot in targets] if node.op is loop else sent[node]
        contents.update(zip(before, at_entry, strict=True))
        walk(body)
        sent[region.output] = [contents[place] for place in before]
    if before:
        boundary.send(sent.__getitem__)
        contents.update(zip(before, (slot[-1] for slot in targets), strict=True))
