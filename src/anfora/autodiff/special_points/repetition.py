"""The loop that runs a derivative again until it has a limit: see `limits.py`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.captures import Captures
from anfora.autodiff.special_points.extrapolation import (
    MOST_RUNS,
    Extrapolation,
    descent_of,
    state_types,
)
from anfora.autodiff.special_points.notes import KINKS, MAXIMA, Notes, irregular, precision_of
from anfora.autodiff.special_points.nudged_runs import adapt_to_nudges, no_limit
from anfora.ir import Apply, Builder, Constant, Node, Program, active_builder, integer
from anfora.ir.types import FLOAT, INT, Ref, Tensor, Type, scalar
from anfora.ops.arrays.creation import broadcast_to
from anfora.ops.arrays.memory import load, placeholder, ref, store
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_count, reshaped, sliced, with_type
from anfora.ops.callback import calls_back, journal
from anfora.ops.containers import drop_effect, items_of, make_tuple
from anfora.ops.control import branch, check, loop
from anfora.ops.differentiation.nudges import note, nudge, observed
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.optimizer.scalarise import MOST_SCALARS

_PROBE = 2.0**-10
"""The nudge of a probe: see `Notes.ties_after`."""


class _Nudges(NamedTuple):
    """How far one run moves each thing. Each field is named for an `of` of the op `nudge`."""

    spectra: Node
    tiny: Node
    inputs: Node

    @property
    def are_zero(self) -> Node:
        return equal(self.spectra, 0) & equal(self.tiny, 0) & equal(self.inputs, 0)


def _either(
    condition: Node, rarely: Callable[[], Sequence[Node]], usually: Sequence[Node]
) -> list[Node]:
    """A branch between what `rarely` builds and values that are at hand."""
    builder = active_builder()
    with builder.nested("nearby") as rare:
        rare.graph.set_results(rarely())
    usual = builder.nested("plain").graph
    usual.set_results(usually)
    return items_of(branch(condition, rare.graph, usual))


class Repetition:
    """Builds the loop around a derivative. Its results at the positions `wanted` become limits."""

    def __init__(
        self,
        site: Apply,
        notes: list[Apply],
        wanted: list[int],
        active: Collection[Node],
        aliases: Aliases,
    ) -> None:
        self._site, self._notes, self._wanted, self._active = site, notes, wanted, active
        self._captures, self._eps = Captures.of(site, aliases), precision_of(active)
        self._function, self._order = self._captures.region, max(x.attrs["depth"] for x in notes)
        inside = set(self._function.reachable())

        def is_written(memory: Node) -> bool:
            return any(write.graph in inside for write in aliases.group(memory).writes)

        given = (base_of(x) for x in site.args[1:] if isinstance(x.type, Ref))
        self._written = list(dict.fromkeys([*self._captures.written, *filter(is_written, given)]))
        tables = self._captures.tables
        self._changes_tables = any(map(is_written, (*tables, *aliases.held_by(tables))))
        with Builder(site):
            self._outer_nudges = _Nudges(*(nudge(of=name) for name in _Nudges._fields))

    def build(self) -> None:
        """Replace the derivative by the loop, and pass its notes on to any derivative around it."""
        site, users = self._site, list(self._site.uses)
        with Builder.after(site):
            if self._captures.communicates or self._changes_tables:
                met = self._run_once()
            else:
                met, results = self._run_until_limit()
                site.replace(make_tuple(*results), users)
            for kind, amount in met._asdict().items():
                note(amount, kind=kind, depth=self._order)

    def _needs_limit(self, met: Notes) -> Node:
        return self._outer_nudges.are_zero & (met.ties + met.kinks + met.tininess > 0)

    def _run_once(self) -> Notes:
        """Run a function whose effects cannot be undone. It raises if it would need a limit."""
        met = self._run(self._outer_nudges)
        obstacle = "communicates" if self._captures.communicates else "changes an outer container"
        unprobed = met._replace(tininess=Constant(0.0))
        check(~self._needs_limit(unprobed), error=no_limit(f"the function {obstacle}"))
        return met

    def _run_until_limit(self) -> tuple[Notes, list[Node]]:
        """Gives the plain run's notes, and the derivative's results."""
        before = [load(base) for base in self._written]
        if calls_back(self._function):
            before.append(journal(0, action="mark"))
        groups: list[Sequence[Type]] = [
            [scalar(FLOAT)] * len(Notes._fields),
            self._site.type.items,
            [x.type for x in before],
            state_types(self._vector_type(), self._eps),
        ]
        with active_builder().nested("runs") as builder:
            body = builder.graph
            run = body.add_parameter(scalar(INT))
            carries = [[body.add_parameter(type_) for type_ in group] for group in groups]
            body.set_results(self._trip(run, before, *carries))
        # Scalars start as zeros, so the first trip has no nudge.
        starts = [placeholder(type_) for group in groups for type_ in group]
        finals = iter(items_of(loop(MOST_RUNS, body, *starts, usually_once=True)))
        amounts, results, after, state = (list(itertools.islice(finals, len(x))) for x in groups)
        met, plain = Notes(*amounts), [results[n] for n in self._wanted]

        def limits() -> list[Node]:
            self._exchange(after)
            return _unpacked(descent_of(state).answer, plain)

        mended = _either(self._needs_limit(met), limits, plain)
        for n, value in zip(self._wanted, mended, strict=True):
            results[n] = value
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
        """Build the loop's body, and give its results.

        The loop carries the plain run's notes (`amounts`), its results (`kept`), the memory `after`
        it, and the `state` of the extrapolation. Each further run starts from the memory `before`
        it. If there is a tiny matrix, a probe comes second, and the extrapolation begins anew after
        it.
        """
        is_again, met = run > 0, Notes(*amounts)
        is_probe = equal(run, 1) & (met.tininess > 0)
        number = where(met.tininess > 0, run - 1, run)
        nudges = self._nudges(descent_of(state).nudge, met, is_probe)
        adapt_to_nudges(self._function, self._active, ~nudges.are_zero)
        notes = self._run(nudges)
        results = items_of(self._site)
        met = met._replace(ties=where(is_probe, met.ties_after(notes, self._eps), met.ties))
        met = Notes(*(where(is_again, *pair) for pair in zip(met, notes, strict=True)))
        kept = _either(is_again, lambda: kept, results)

        def go_on() -> list[Node]:
            left = self._exchange(before)
            contents = _either(is_again, lambda: after, left)
            for n in self._wanted:
                _require_same_sizes(results[n], kept[n])
            taken = _either(is_probe, lambda: kept, results)
            sample = _packed([taken[n] for n in self._wanted], self._vector_type())
            extrapolation = Extrapolation(met, self._order, self._eps)
            # The loop starts with empty vectors, which must not be read beside the sample.
            so_far = _either(is_again, lambda: state, [sample if x.ndim else x for x in state])
            is_final, following = extrapolation.advance(so_far, number, sample, notes)
            is_final |= is_probe & equal(met.ties + met.kinks, 0)
            return [is_final, *contents, *following]

        is_final, *rest = _either(self._needs_limit(met), go_on, [Constant(True), *after, *state])
        return [is_final, *met, *kept, *rest]

    def _nudges(self, step: Node, met: Notes, is_probe: Node) -> _Nudges:
        """What this run moves: by the descent's `step`, and by any outer derivative's nudges."""
        step = where(is_probe, 0, step)
        is_check = met.needs_cross_check & (step < 0)
        spectra = where((met.ties > 0) & ~is_check, abs(step), 0)
        tiny = where(is_probe, _PROBE, where(met.is_tiny_a_tie, 0, spectra))
        inputs = where(met.kinks > 0, step, where(is_check, -step, 0))
        pairs = zip(self._outer_nudges, (spectra, tiny, inputs), strict=True)
        return _Nudges(*(outer + own for outer, own in pairs))

    def _run(self, nudges: _Nudges) -> Notes:
        """Move the derivative to the active builder, with these nudges. Gives what it notes."""
        site, builder = self._site, active_builder()
        totals = {kind: ref(Constant(0.0)) for kind in Notes._fields}
        for node in list(Program(self._function).nodes()):
            if node.op is nudge:
                node.replace_with(getattr(nudges, node.attrs["of"]))
        if any(x.attrs["kind"] in (*KINKS, "lone_ties") for x in self._notes):
            count = (len(site.args) - 1) // (1 + site.attrs.get("directions", 0))
            point = site.args[1 : 1 + count]
            moved = _either(
                not_equal(nudges.inputs, 0),
                lambda: [_nudged(x, nudges.inputs, seed) for seed, x in enumerate(point)],
                point,
            )
            site.set_args([self._function, *moved, *site.args[1 + count :]])
        for node in self._notes:
            with Builder(node):
                total, amount = totals[node.attrs["kind"]], node.args[0]
                so_far, is_maximum = load(total), node.attrs["kind"] in MAXIMA
                store(total, maximum(so_far, amount) if is_maximum else so_far + amount)
            drop_effect(node)
        site.move_before(builder.anchor)
        self._function.set_parent(builder.graph)
        return Notes(*map(load, totals.values()))

    def _exchange(self, contents: Sequence[Node]) -> list[Node]:
        """Set the written memory, and the place in the journal of callbacks. Gives the old ones."""
        old, count = [load(base) for base in self._written], len(self._written)
        for base, value in zip(self._written, contents[:count], strict=True):
            store(base, value)
        return [*old, *(journal(position, action="seek") for position in contents[count:])]

    def _vector_type(self) -> Tensor:
        """The type of one vector for all the wanted results. It is too long to be scalarised."""
        sizes = [self._site.type.items[n].size for n in self._wanted]
        return Tensor(FLOAT, (None if None in sizes else max(sum(sizes), MOST_SCALARS + 1),))


def _nudged(x: Node, step: Node, seed: int) -> Node:
    """Move each element by a share of its own size. A positive step leaves none lower."""
    value = load(x) if isinstance(x.type, Ref) else x
    size = abs(cast(stop_gradient(value), dtype=FLOAT))
    offset = step * irregular(value, seed) * where((size > 0) & (size < math.inf), size, 1)
    moved = value + cast(offset, dtype=x.dtype)
    return with_type(ref(moved) if isinstance(x.type, Ref) else moved, x.type)


def _require_same_sizes(result: Node, plain: Node) -> None:
    for size, wanted in zip(sizes_of(result), sizes_of(plain), strict=True):
        check(equal(size, wanted), error=no_limit("nearby the result has another shape"))


def _parts(vector: Node, models: Sequence[Node]) -> list[Node]:
    """Consecutive views of a vector, in the shapes of `models`."""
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
        store(part, cast(value, dtype=FLOAT))
    return with_type(observed(load(memory)), type_)


def _unpacked(vector: Node, models: Sequence[Node]) -> list[Node]:
    pairs = zip(_parts(vector, models), models, strict=True)
    return [with_type(cast(part, dtype=model.dtype), model.type) for part, model in pairs]
