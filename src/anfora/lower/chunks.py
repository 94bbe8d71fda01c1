"""Builds the waves and chunks of a loop whose trips are spread. See Note [Spreading]."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from anfora.analysis.aliases import apply_views, views_to
from anfora.analysis.loops import USUAL_TRIPS
from anfora.analysis.nesting import nested_nodes, regions_of, splice
from anfora.analysis.sums import RunningSum, Term
from anfora.analysis.trips import Access, Array, lies_within
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Graph,
    Node,
    active_builder,
    clone,
    constant_of,
    integer,
)
from anfora.ir.op import Index
from anfora.ir.types import INT, Table, Tape
from anfora.llvm.code import LANES
from anfora.lower.kernels import for_each, whole
from anfora.lower.lanes import vector
from anfora.ops.arrays.memory import accumulate, allocate, load, store
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import sizes_of, split_sizes
from anfora.ops.arrays.views import element_at, element_count, with_type
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.control import branch, check, counted_loop, loop
from anfora.ops.differentiation.tape import new_tape, tape_get, tape_length, tape_push
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, right_shift, where
from anfora.ops.lanes import accumulate_lanes
from anfora.ops.tables import column, fetch, new_table, place
from anfora.ops.work_sharing import LEAST_CHUNK_WORK, MOST_CHUNKS, ceiling_divide
from anfora.optimizer.speculation import WRONG_GUESS

_SCALAR_SLOWDOWN = 4
"""How much longer an op takes in scalar code than its cost in a vector loop suggests."""
_MOST_TRIPS, _MOST_WORK = 2**20, 2**30
_WORK_PER_PARTIAL = 100
"""The work that a chunk must have for each element of its partial arrays."""
_MOST_TRIPS_WITH_TERMS, MOST_RECORDS = 4096, 2**17
"""Bounds on the tapes of terms of one chunk."""


class Plan(NamedTuple):
    site: Apply
    sums: list[RunningSum]
    """One for each carry."""
    summed: list[Array]
    trip: Graph
    """The graph of one trip, as `trip_of` makes it, or of a block, as `in_lanes` does."""
    has_inner_terms: bool
    """Whether an inner loop adds to an ordered sum."""
    lanes: int = 1
    is_threaded: bool = True


def trip_of(body: Graph, sums: list[RunningSum], labels: Iterator[int]) -> tuple[Graph, bool]:
    """A copy of a loop's body, as (number, *sums, *tapes) -> sums, and its `has_inner_terms`.

    In place of each ordered sum it takes a tape, on which it pushes that sum's terms.
    """
    copies = clone(x for x in body.reachable() if x.is_within(body))
    trip, has_inner_terms = copies[body], False
    assert isinstance(trip, Graph)
    number, *carries = trip.parameters
    kept = [n for n, total in enumerate(sums) if not total.is_ordered]
    trip.parameters = [number, *(carries[n] for n in kept)]
    for carry, total in zip(carries, sums, strict=True):
        if not total.is_ordered:
            continue
        tape = trip.add_parameter(Tape(next(labels), (carry.type,)))
        for statement, terms in total.additions:
            is_inner = bool(terms) and _is_in_loop(statement.graph, body)
            has_inner_terms |= is_inner
            with Builder(copies[statement]):  # type: ignore[arg-type]
                for term in terms:
                    tape_push(tape, _value_of(term, copies))
                if is_inner:
                    check(tape_length(tape) < MOST_RECORDS, error=WRONG_GUESS)
        carry.replace(Constant(0, carry.dtype))
    trip.set_results([trip.results[1 + n] for n in kept])
    return trip, has_inner_terms


def _is_in_loop(graph: Graph, body: Graph) -> bool:
    while graph is not body:
        if any(user.op is loop for user in graph.uses):
            return True
        assert graph.graph is not None
        graph = graph.graph
    return False


def _value_of(term: Term, copies: dict[Node, Node]) -> Node:
    """What a term adds. To add -0.0 changes no number, not even a zero."""
    value = copies.get(term.value, term.value)
    value = -value if term.is_subtracted else value
    for condition, answer in term.conditions:
        test, nothing = copies.get(condition, condition), Constant(-0.0, value.dtype)
        value = where(test, value, nothing) if answer else where(test, nothing, value)
    return value


def run_in_chunks(plan: Plan) -> None:
    """Replace a loop by its waves."""
    site, is_ordered = plan.site, any(x.is_ordered for x in plan.sums)
    with Builder(site):
        count = maximum(site.args[0], 0)
        chunks = _Chunks(plan, count)
        span = chunks.length * MOST_CHUNKS

        def run_wave(number: Node, *totals: Node) -> list[Node]:
            return chunks.run(number * span, minimum(span, count - number * span), totals)

        if not is_ordered or constant_of(count <= span):
            finals = chunks.run(integer(0), count, site.args[2:])
        else:
            finals = counted_loop(
                ceiling_divide(count, span), site.args[2:], run_wave, is_spread=True
            )
        site.replace_with(make_tuple(*finals))


def _work(graph: Graph, body: Graph) -> Node:
    """An estimate for one run of a graph within `body`, from what is known before the loop."""
    total: Node = integer(sum(node.op.cost for node in graph.body()))
    for node in graph.body():
        for region in regions_of(node):
            trips: Node = integer(1)
            if node.op is loop and lies_within(node.args[0], body):
                trips = integer(USUAL_TRIPS)
            elif node.op is loop:
                most = _MOST_TRIPS if constant_of(region.results[0]) is False else USUAL_TRIPS
                trips = minimum(maximum(node.args[0], 0), most)
            total = minimum(total + trips * _work(region, body), _MOST_WORK)
    return total


def _memory_of(array: Array) -> Node:
    return array.base if array.field is None else column(array.base, field=array.field)


def _rows(count: Node, model: Node) -> Node:
    """Fresh memory for so many arrays like `model`."""
    shape, unknown = split_sizes([count, *sizes_of(model)])
    return allocate(*unknown, dtype=model.dtype, shape=shape)


class _Chunks:
    def __init__(self, plan: Plan, count: Node) -> None:
        self._plan = plan
        self._summed = {x: _memory_of(x) for x in plan.summed if plan.is_threaded}
        own = plan.trip.parameters[1 + (plan.lanes > 1) :]
        self._tapes = Table(tuple(x.type for x in own if isinstance(x.type, Tape)))
        self.length = self._trips_per_chunk(count)

    def _trips_per_chunk(self, count: Node) -> Node:
        plan, (body,) = self._plan, regions_of(self._plan.site)
        length = ceiling_divide(count, integer(MOST_CHUNKS if plan.is_threaded else 1))
        if self._tapes.fields:
            length = minimum(length, 1 if plan.has_inner_terms else _MOST_TRIPS_WITH_TERMS)
        partials = sum(map(element_count, self._summed.values()), integer(0))
        least = LEAST_CHUNK_WORK // (_SCALAR_SLOWDOWN if plan.lanes == 1 else 1)
        wanted = maximum(partials * _WORK_PER_PARTIAL, least)
        length = maximum(length, ceiling_divide(wanted, maximum(_work(body, body), 1)))
        return ceiling_divide(minimum(length, maximum(count, 1)), integer(plan.lanes)) * plan.lanes

    def run(self, first: Node, count: Node, totals: Sequence[Node]) -> list[Node]:
        """Build one wave, of `count` trips from `first` on. Gives the sums after it."""
        plan, chunks = self._plan, ceiling_divide(count, self.length)
        pairs = list(zip(totals, plan.sums, strict=True))
        partials = [_rows(chunks, x) for x, total in pairs if not total.is_ordered]
        arrays = {x: _rows(maximum(chunks - 1, 0), own) for x, own in self._summed.items()}
        tapes = new_table(chunks, type=self._tapes) if self._tapes.fields else None
        blocks = ceiling_divide(self.length, integer(plan.lanes))
        ends = [self._block_ends(chunks, blocks) for _ in self._tapes.fields if plan.lanes > 1]

        def trips_of(chunk: Node) -> Node:
            return minimum(self.length, count - chunk * self.length)

        def run_chunk(chunk: Node) -> list[Node]:
            for array, rows in arrays.items():
                _redirect(plan.trip, array, self._partial_array(array, rows, chunk))
            own = [new_tape(type=x) for x in self._tapes.fields]
            marks = [element_at(x, [chunk]) for x in ends]
            sums = self._run_trips(first + chunk * self.length, trips_of(chunk), own, marks)
            for rows, total in zip(partials, sums, strict=True):
                store(element_at(rows, [chunk]), total)
            for n, tape in enumerate(own):
                place(tapes, chunk, tape, field=n)
            return []

        def gather_chunk(chunk: Node, *values: Node) -> list[Node]:
            own_partials, fields, new = iter(partials), iter(range(len(values))), []
            for value, total in zip(values, plan.sums, strict=True):
                if not total.is_ordered:
                    new.append(value + load(element_at(next(own_partials), [chunk])))
                    continue
                tape = fetch(tapes, chunk, field=(n := next(fields)))
                if plan.lanes == 1:
                    new.append(_add_terms(value, tape, integer(0), tape_length(tape), None))
                else:
                    new.append(
                        _add_lanes(value, tape, element_at(ends[n], [chunk]), trips_of(chunk))
                    )
            return new

        def add_array(chunk: Node) -> list[Node]:
            for array, rows in arrays.items():
                _add_array(self._summed[array], element_at(rows, [chunk]))
            return []

        _repeat(chunks, [], run_chunk, "parallel" if plan.is_threaded else "is_spread")
        if arrays:
            _repeat(chunks - 1, [], add_array, "is_spread")
        return _repeat(chunks, totals, gather_chunk, "is_spread") if totals else []

    def _block_ends(self, chunks: Node, blocks: Node) -> Node:
        """Room for where each block's terms begin on a chunk's tape, and where the last end."""
        shape, unknown = split_sizes([chunks, blocks + 1])
        return allocate(*unknown, dtype=INT, shape=shape)

    def _partial_array(self, array: Array, rows: Node, chunk: Node) -> Node:
        """What a chunk adds to. The first has the array itself, so a lone one costs nothing."""
        real = self._summed[array]
        with active_builder().nested("first") as first:
            first.graph.set_results([real])
        with active_builder().nested("later") as later:
            row = element_at(rows, [chunk - 1])
            _each(row, lambda i: store(element_at(row, i), Constant(0, row.dtype)))
            later.graph.set_results([with_type(row, real.type)])
        return items_of(branch(equal(chunk, 0), first.graph, later.graph))[0]

    def _run_trips(
        self, first: Node, count: Node, tapes: list[Node], marks: list[Node]
    ) -> list[Node]:
        """Build a chunk's loop. Gives its partial sums."""
        plan = self._plan
        zeros = [Constant(0, x.dtype) for x in plan.trip.results]

        def run_trip(step: Node, *sums: Node) -> list[Node]:
            return splice(plan.trip, [first + step, *sums, *tapes], active_builder().anchor)

        def run_block(block: Node, *sums: Node) -> list[Node]:
            done = block * plan.lanes
            given = [first + done, count - done, *sums, *tapes]
            new = splice(plan.trip, given, active_builder().anchor)
            for tape, own in zip(tapes, marks, strict=True):
                store(element_at(own, [block + 1]), tape_length(tape))
            return new

        if plan.lanes == 1:
            return counted_loop(count, zeros, run_trip)
        for own in marks:
            store(element_at(own, [0]), integer(0))
        blocks = ceiling_divide(count, integer(plan.lanes))
        sums = counted_loop(blocks, list(map(vector, zeros)), run_block, in_lanes=True)
        return [reduce_sum(x, axes=(0,)) for x in sums]


def _repeat(
    count: Node, carries: Sequence[Node], trip: Callable[..., list[Node]], mark: str
) -> list[Node]:
    if constant_of(count) == 1:
        return trip(integer(0), *carries)
    return counted_loop(count, carries, trip, **{mark: True})


def _each(array: Node, visit: Callable[[Index], object]) -> None:
    for_each(whole(array), visit, array.ndim - 1)


def _add_array(target: Node, source: Node) -> None:
    _each(target, lambda i: accumulate(element_at(target, i), load(element_at(source, i))))


def _redirect(trip: Graph, array: Array, memory: Node) -> None:
    """Make a trip's additions to an array go to other memory."""
    for node in list(nested_nodes(trip)):
        if node.op in (accumulate, accumulate_lanes) and Access(node, node.args[0]).array == array:
            with Builder(node):
                views = views_to(node.args[0])[array.field is not None :]
                node.set_args([apply_views(views, memory), *node.args[1:]])


def _add_terms(total: Node, tape: Node, start: Node, end: Node, lane: Node | None) -> Node:
    """Add a run of a tape's records to a sum, one by one."""

    def add_one(step: Node, so_far: Node) -> list[Node]:
        (term,) = items_of(tape_get(tape, start + step))
        return [so_far + (term if lane is None else element_at(term, [lane]))]

    return counted_loop(end - start, [total], add_one, in_lanes=lane is not None)[0]


def _add_lanes(total: Node, tape: Node, marks: Node, trips: Node) -> Node:
    """Add a chunk's terms to a sum trip by trip, which is lane by lane within each block."""

    def add_trip(trip: Node, so_far: Node) -> list[Node]:
        block, lane = right_shift(trip, LANES.bit_length() - 1), trip & (LANES - 1)
        start, end = (load(element_at(marks, [x])) for x in (block, block + 1))
        return [_add_terms(so_far, tape, start, end, lane)]

    return counted_loop(trips, [total], add_trip, in_lanes=True)[0]
