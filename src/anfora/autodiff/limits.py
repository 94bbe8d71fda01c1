"""Derivatives at points where a smooth function is written through a step that is not smooth.

A matrix logarithm is smooth where eigenvalues repeat, but the eigenvectors that it is made of are
not. `cos(norm(x))` is smooth at 0, but the norm is not. There the chain rule gives 0 / 0, or a
convention that is right only to first order. The true derivative is the limit of those nearby.

So the function notes whether it meets a tie (`spectra.py`) or, under two or more derivatives, a
kink (`kinks.py`), and the derivative becomes the body of a loop. The first trip is the plain run,
which gives the value, the writes and the output, and usually is the only one. If it noted anything,
further trips run quietly on the memory as it was, with the spectra pulled apart or the inputs
moved by a *nudge*, until `extrapolation.py` has the limit.

Derivatives nest by handing over. An inner one passes its notes on, so the outer one runs again too,
and while that nudges, the inner one makes a single trip with the same nudge. No limit is ever
differentiated.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.captures import Captures
from anfora.autodiff.extrapolation import MOST_RUNS, Extrapolation
from anfora.autodiff.kinks import note_kinks
from anfora.autodiff.notes import Notes, irregular, note_outputs
from anfora.autodiff.nudged_runs import adapt_to_nudges, no_limit
from anfora.autodiff.spectra import split_spectra
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Graph,
    Node,
    Program,
    active_builder,
    integer,
)
from anfora.ir.types import FLOAT, INT, Array, Ref, Tensor, Type, scalar
from anfora.ops.arithmetic import cast
from anfora.ops.callback import calls_back, journal
from anfora.ops.containers import drop_effect, items_of, make_tuple
from anfora.ops.control import FIXED_RESULTS, branch, check, loop
from anfora.ops.creation import broadcast_to
from anfora.ops.extrema import maximum
from anfora.ops.limits import note, nudge
from anfora.ops.logic import equal, not_equal, where
from anfora.ops.memory import load, placeholder, ref, store
from anfora.ops.sizes import dim, sizes_of
from anfora.ops.transforms import attach_pullback, stop_gradient
from anfora.ops.views import element_count, reshaped, sliced, with_type
from anfora.opt.scalarise import MOST_ELEMENTS


def take_limits(site: Apply, order: int, active: Collection[Node], aliases: Aliases) -> bool:
    """Prepare a derivative that lies within `order - 1` others. Says whether anything changed."""
    function = site.args[0]
    assert isinstance(function, Graph)
    outputs, count = FIXED_RESULTS[site.op](site)
    wanted = [n for n in range(count) if _is_read(site, n)]
    if not wanted or site.attrs.get("is_second_run"):
        return False
    nodes, eps = _differentiated_nodes(function), _precision(active)
    handed_over = [x for x in _notes_for(function, active) if x.attrs["depth"] > order]
    has_ties = split_spectra(nodes, active, order, eps)
    has_kinks = order > 1 and note_kinks(nodes, active, order)
    if (has_ties or has_kinks) and not handed_over:
        with Builder.at_end(function, site.position):
            note_outputs(function.results[:outputs], order)
    if has_ties or any(x.attrs["kind"] in ("ties", "corners", "cones") for x in handed_over):
        notes = _notes_for(function, active)
        # Its own kinks are for the derivatives around it. A first derivative has conventions.
        notes = [x for x in notes if x.attrs["depth"] > order or len(x.args) == 1]
        _Runs(site, notes, wanted, active, aliases).build()
        return True
    return has_kinks


def _is_read(site: Apply, position: int) -> bool:
    reads = (x for x in site.uses if x.attrs.get("index", position) == position)
    return any(x.op is not dim for read in reads for x in read.uses)


def _differentiated_nodes(function: Graph) -> list[Apply]:
    """A custom rule's backward function is run, but not differentiated."""
    nodes = list(Program(function).nodes())
    rules = [node.args[0] for node in nodes if node.op is attach_pullback]
    return [x for x in nodes if not any(x.graph.is_within(rule) for rule in rules)]  # type: ignore[arg-type]


def _precision(active: Collection[Node]) -> float:
    dtypes = {x.dtype for x in active if isinstance(x.type, Array)}
    return max(float(np.finfo(dtype).eps) for dtype in (FLOAT, *dtypes))


def _notes_for(function: Graph, active: Collection[Node]) -> list[Apply]:
    notes = (node for node in Program(function).nodes() if node.op is note)
    return [x for x in notes if len(x.args) == 1 or any(arg in active for arg in x.args[1:])]


def _either(
    condition: Node, rarely: Callable[[], Sequence[Node]], usually: Sequence[Node] = ()
) -> list[Node]:
    builder = active_builder()
    with builder.nested("nearby") as rare:
        rare.graph.set_results(rarely())
    usual = builder.nested("plain").graph
    usual.set_results(usually)
    return items_of(branch(condition, rare.graph, usual))


class _Runs:
    """Builds the loop around a derivative. `wanted` are the positions of its results to mend."""

    def __init__(
        self,
        site: Apply,
        notes: list[Apply],
        wanted: list[int],
        active: Collection[Node],
        aliases: Aliases,
    ) -> None:
        self._site, self._notes, self._wanted, self._active = site, notes, wanted, active
        self._captures = Captures.of(site, aliases)
        self._function, self._order = self._captures.region, max(x.attrs["depth"] for x in notes)
        inside = set(self._function.reachable())

        def is_written(memory: Node) -> bool:
            return any(write.graph in inside for write in aliases.group(memory).writes)

        given = (base_of(x) for x in site.args[1:] if isinstance(x.type, Ref))
        self._written = list(dict.fromkeys([*self._captures.written, *filter(is_written, given)]))
        tables = self._captures.tables
        self._changes_tables = any(map(is_written, (*tables, *aliases.held_by(tables))))

    def build(self) -> None:
        site, users = self._site, list(self._site.uses)
        with Builder(site):
            self._imposed = nudge(of="spectra"), nudge(of="inputs")
            self._is_free = equal(self._imposed[0], 0) & equal(self._imposed[1], 0)
        with Builder.after(site):
            if self._captures.communicates or self._changes_tables:
                met = self._run_once()
            else:
                met, results = self._run_until_limit()
                site.replace(make_tuple(*results), users)
            for kind, amount in met._asdict().items():
                note(amount, kind=kind, depth=self._order)

    def _needs_limit(self, met: Notes) -> Node:
        return self._is_free & (met.ties + met.kinks > 0)

    def _run_once(self) -> Notes:
        met = self._run(*self._imposed)
        obstacle = "communicates" if self._captures.communicates else "changes an outer container"
        check(~self._needs_limit(met), error=no_limit(f"the function {obstacle}"))
        return met

    def _run_until_limit(self) -> tuple[Notes, list[Node]]:
        before = [load(base) for base in self._written]
        if calls_back(self._function):
            before.append(journal(0, action="mark"))
        groups: list[Sequence[Type]] = [
            [scalar(FLOAT)] * len(Notes._fields),
            self._site.type.items,
            [x.type for x in before],
            Extrapolation.state_types(self._vector_type()),
        ]
        with active_builder().nested("runs") as builder:
            body = builder.graph
            run = body.add_parameter(scalar(INT))
            carries = [[body.add_parameter(type_) for type_ in group] for group in groups]
            body.set_results(self._trip(run, before, *carries))
        # Scalars start as zeros, so the first trip has no nudge.
        starts = [placeholder(type_) for group in groups for type_ in group]
        finals = iter(items_of(loop(MOST_RUNS, body, *starts)))
        amounts, results, after, state = (list(itertools.islice(finals, len(x))) for x in groups)
        met, plain = Notes(*amounts), [results[n] for n in self._wanted]

        def limits() -> list[Node]:
            self._exchange(after)
            return _unpacked(Extrapolation.descent_of(state).answer, plain)

        for n, limit in zip(
            self._wanted, _either(self._needs_limit(met), limits, plain), strict=True
        ):
            results[n] = limit
        return met, results

    def _trip(
        self,
        run: Node,
        before: Sequence[Node],
        amounts: Sequence[Node],
        kept: Sequence[Node],
        after: Sequence[Node],
        state: Sequence[Node],
    ) -> list[Node]:
        step, is_again, met = Extrapolation.descent_of(state).nudge, run > 0, Notes(*amounts)
        spectra = self._imposed[0] + where(met.ties > 0, abs(step), 0)
        inputs = self._imposed[1] + where(met.kinks > 0, step, 0)
        adapt_to_nudges(self._function, self._active, not_equal(spectra, 0) | not_equal(inputs, 0))
        notes = self._run(spectra, inputs)
        results = items_of(self._site)
        met = Notes(*(where(is_again, *pair) for pair in zip(met, notes, strict=True)))
        kept = _either(is_again, lambda: kept, results)

        def go_on() -> list[Node]:
            left = self._exchange(before)
            contents = _either(is_again, lambda: after, left)
            for n in self._wanted:
                _require_same_sizes(results[n], kept[n])
            sample = _packed([results[n] for n in self._wanted], self._vector_type())
            extrapolation = Extrapolation(met, self._order, _precision(self._active))
            is_final, following = extrapolation.advance(state, run, sample, notes)
            return [is_final, *contents, *following]

        is_final, *rest = _either(self._needs_limit(met), go_on, [Constant(True), *after, *state])
        return [is_final, *met, *kept, *rest]

    def _run(self, spectra: Node, inputs: Node) -> Notes:
        """Move the derivative to the active builder, with these nudges. Gives what it notes."""
        site, builder = self._site, active_builder()
        cells = {kind: ref(Constant(0.0)) for kind in Notes._fields}
        for node in list(Program(self._function).nodes()):
            if node.op is nudge:
                node.replace_with(spectra if node.attrs["of"] == "spectra" else inputs)
        if any(x.attrs["kind"] in ("corners", "cones") for x in self._notes):
            count = (len(site.args) - 1) // (1 + site.attrs.get("directions", 0))
            point = site.args[1 : 1 + count]
            moved = _either(
                not_equal(inputs, 0),
                lambda: [_nudged(x, inputs, seed) for seed, x in enumerate(point)],
                point,
            )
            site.set_args([self._function, *moved, *site.args[1 + count :]])
        for node in self._notes:
            with Builder(node):
                cell, amount = cells[node.attrs["kind"]], node.args[0]
                so_far = load(cell)
                store(cell, maximum(so_far, amount) if cell is cells["ties"] else so_far + amount)
            drop_effect(node)
        site.move_before(builder.anchor)
        self._function.set_parent(builder.graph)
        return Notes(*map(load, cells.values()))

    def _exchange(self, contents: Sequence[Node]) -> list[Node]:
        """Set the written memory, and the place in the journal of callbacks. Gives the old ones."""
        old, count = [load(base) for base in self._written], len(self._written)
        for base, value in zip(self._written, contents[:count], strict=True):
            store(base, value)
        return [*old, *(journal(position, action="seek") for position in contents[count:])]

    def _vector_type(self) -> Tensor:
        """It has room for all that is wanted, and is too long to be made into scalars."""
        sizes = [self._site.type.items[n].size for n in self._wanted]
        return Tensor(FLOAT, (None if None in sizes else max(sum(sizes), MOST_ELEMENTS + 1),))


def _nudged(x: Node, step: Node, seed: int) -> Node:
    """Each element moves by a share of its own size. A positive step leaves none lower."""
    value = load(x) if isinstance(x.type, Ref) else x
    size = abs(cast(stop_gradient(value), dtype=FLOAT))
    offset = step * irregular(value, seed) * where((size > 0) & (size < math.inf), size, 1)
    moved = value + cast(offset, dtype=x.dtype)
    return with_type(ref(moved) if isinstance(x.type, Ref) else moved, x.type)


def _require_same_sizes(result: Node, plain: Node) -> None:
    for size, wanted in zip(sizes_of(result), sizes_of(plain), strict=True):
        check(equal(size, wanted), error=no_limit("nearby the result has another shape"))


def _parts(vector: Node, models: Sequence[Node]) -> list[Node]:
    counts = list(map(element_count, models))
    starts = itertools.accumulate(counts, initial=integer(0))
    return [
        reshaped(sliced(vector, 0, start, count), sizes_of(model))
        for model, count, start in zip(models, counts, starts, strict=False)
    ]


def _packed(values: Sequence[Node], type_: Tensor) -> Node:
    length = type_.size or sum(map(element_count, values), integer(0))
    memory = ref(broadcast_to(Constant(0.0), [length]))
    for part, value in zip(_parts(memory, values), values, strict=True):
        store(part, cast(stop_gradient(value), dtype=FLOAT))
    return with_type(load(memory), type_)


def _unpacked(vector: Node, models: Sequence[Node]) -> list[Node]:
    pairs = zip(_parts(vector, models), models, strict=True)
    return [with_type(cast(part, dtype=model.dtype), model.type) for part, model in pairs]
