"""Runs eight trips of a loop at once, each in a lane of the processor's vectors.

Note [Lanes]

A recurrence cannot be vectorised along its own loop. But if that loop lies within one whose trips
are independent, it can be vectorised *across* those:

    for house in houses:                    for eight in houses:
        air = 19.0                              air = [19.0] * 8
        for hour in hours:                      for hour in hours:
            air = step(air, house, hour)            air = step(air, eight, hour)

A value that is the same in all lanes, as `hour` is, stays a scalar. One that *varies* becomes a
tensor of eight, which the back end holds in a register. An array that a trip makes for itself gets
a last axis for the lanes.

Where lanes *diverge*, the code runs under a *mask* of those that take part. A branch runs each arm
that any lane takes, and selects. A loop goes on until its last lane has left, and the others keep
their carries. Only writes and checks heed the mask, since arithmetic never fails.

A tape gets one record for all lanes whenever any of them pushes. A reverse loop counts down from
the longest lane's last trip, and each lane joins in at its own, so that they all read one record.

Each lane does its trip's arithmetic in its order. But a later trip may now fail before an earlier
one, so this is speculation: a failed check sends the call to code that runs the trips in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Builder, Constant, Graph, Node, active_builder, integer
from anfora.ir.op import COSTLY, Index
from anfora.ir.types import INT, Function, Ref, Tape, Tensor, Type, is_scalar, scalar
from anfora.llvm.code import LANES
from anfora.lower.variation import Variation, countdown_of
from anfora.ops.arrays.creation import broadcast, iota
from anfora.ops.arrays.memory import accumulate, allocate, load, store
from anfora.ops.arrays.reductions import all_true, reduce_max, reduce_sum
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import assume_size, element_at, recast, reshape
from anfora.ops.containers import items_of, tuple_getitem
from anfora.ops.control import arms_of, branch, check, counted_loop, loop, switch
from anfora.ops.differentiation.tape import new_tape, tape_get, tape_length, tape_push
from anfora.ops.elementwise.arithmetic import add, subtract
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.lanes import accumulate_lanes, load_lanes, store_lanes
from anfora.ops.tables import column, fetch, is_vacant
from anfora.optimizer.speculation import WRONG_GUESS

_MOST_UNGUARDED_WORK = 30
"""An arm of less work runs without a test of whether any lane takes it."""
_KNOWN_OPS = {
    *(load, store, accumulate, allocate, dim, fetch, is_vacant, check, switch, tuple_getitem),
    *(new_tape, tape_push, tape_get, tape_length),
}


class UnfitError(Exception):
    """The body does something that lanes cannot."""


class _Mask(NamedTuple):
    lanes: Node
    """A vector, or the constant true."""
    is_divergent: bool
    """Whether a lane that is left out may come back. Those beyond the last trip never do."""

    def within(self, condition: Node) -> _Mask:
        return _Mask(vector(self.lanes & condition), is_divergent=True)


def has_lane_form(node: Apply) -> bool:
    """Whether lanes may be able to run a statement, its regions aside."""
    is_structure = node is node.graph.output or bool(regions_of(node))
    is_plain = node.op.is_elementwise or node.op.is_view or node.op in _KNOWN_OPS or is_structure
    return is_plain and not any(map(node.attrs.get, ("parallel", "in_lanes", "is_widened")))


def vector(value: Node) -> Node:
    return broadcast(value, shape=(LANES,))


def lane_numbers() -> Node:
    return iota(shape=(LANES,))


def _any(mask: Node) -> Node:
    return reduce_max(mask, axes=(0,))


def _greatest(count: Node, mask: _Mask) -> Node:
    return reduce_max(where(mask.lanes, count, 0), axes=(0,)) if count.shape else count


def _widened(type_: Any) -> Type:
    if isinstance(type_, Tape):
        return replace(type_, fields=tuple(map(_widened, type_.fields)))
    if not (is_scalar(type_) or (isinstance(type_, Ref) and type_.contiguous)):
        raise UnfitError
    return replace(type_, shape=(*type_.shape, LANES))  # type: ignore[no-any-return]


def in_lanes(trip: Graph, labels: Iterator[int], *, is_whole: bool) -> Graph:
    """The graph for a block of trips, nested beside that for one. It may raise `UnfitError`.

    `trip` takes (number, *sums, *tapes) and gives its sums, and pushes terms on those tapes. The
    block takes (first number, trips left, *sums, *tapes), with a vector for each sum and term.
    `is_whole` says that it always has a full count of trips. `labels` are for its own tapes.
    """
    block, others = Graph("block", trip.graph), trip.parameters[1:]
    widener = _Widener(Variation(trip, [x for x in trip.parameters if is_scalar(x.type)]), labels)
    try:
        with Builder.at_end(block, trip.output.position):
            first, left = block.add_parameter(scalar(INT)), block.add_parameter(scalar(INT))
            own = [block.add_parameter(_widened(x.type)) for x in others]
            widener.values.update(zip(trip.parameters, [lane_numbers() + first, *own], strict=True))
            lanes = Constant(True) if is_whole else lane_numbers() < left
            sums = widener.run(trip, _Mask(lanes, is_divergent=False))
            pairs = zip(sums, own, strict=False)
            block.set_results([where(lanes, vector(new), old) for new, old in pairs])
    except UnfitError:
        block.discard()
        raise
    return block


class _Widener:
    """Builds the vector form of statements at the active builder."""

    def __init__(self, variation: Variation, labels: Iterator[int]) -> None:
        self._variation, self._labels = variation, labels
        self.values: dict[Node, Any] = {}
        """The new form of each node. A view or a `fetch` that varies has none of its own."""

    def _new(self, node: Node) -> Node:
        if node in self._variation.values and node not in self.values:
            raise UnfitError
        return self.values.get(node, node)  # type: ignore[no-any-return]

    def _as(self, node: Node, type_: Type) -> Node:
        """The new form of a value that crosses a boundary into a slot of this type."""
        value = self._new(node)
        value = vector(value) if is_scalar(value.type) and not is_scalar(type_) else value
        if value.type != type_:
            raise UnfitError
        return value

    def _slot_type(self, old: Type, varies: bool) -> Type:
        return _widened(old) if varies else old

    def run(self, graph: Graph, mask: _Mask) -> list[Node]:
        self._build(graph, mask)
        return list(map(self._new, graph.results))

    def _build(self, graph: Graph, mask: _Mask) -> None:
        for node in graph.body():
            active_builder().position = node.position
            if node not in self.values and (new := self._statement(node, mask)) is not None:
                self.values[node] = new

    def _statement(self, node: Apply, mask: _Mask) -> Any:
        op, varies = node.op, node in self._variation.values
        if isinstance(node.type, Function):
            return None
        if op is loop:
            return self._loop(node, mask)
        if arms := arms_of(node):
            return self._branch(node, *arms, mask)
        if op is tuple_getitem:
            results = self.values.get(node.args[0])
            return (
                node.op(*node.args, **node.attrs)
                if results is None
                else results[node.attrs["index"]]
            )
        if op in (load, store, accumulate):
            return self._access(node, mask)
        if op in (new_tape, tape_push, tape_get):
            return self._on_tape(node, mask)
        if op is check:
            ok = self._new(node.args[0])
            ok = all_true(ok | ~mask.lanes) if ok.shape or mask.is_divergent else ok
            return check(ok, error=WRONG_GUESS)
        if op is allocate:
            sizes = (_greatest(self._new(x), mask) for x in node.args)
            return allocate(*sizes, dtype=node.dtype, shape=(*node.shape, LANES))
        if varies and not (op.is_elementwise or op is switch):
            return self._indirect(node, mask)
        if not isinstance(node.type, Tensor) and op is switch:
            raise UnfitError
        args = list(map(self._new, node.args))
        if varies and mask.lanes.shape and op.cost >= COSTLY and node.dtype.kind == "f":
            # What idle lanes hold might send a math function down its slow path.
            args = [where(mask.lanes, x, 1) if x.shape else x for x in args]
        return (where if op is switch else op)(*args, **node.attrs)

    def _indirect(self, node: Apply, mask: _Mask) -> Node | None:
        """A view or a `fetch` that varies waits for its uses. Those of a whole array need not."""
        source = self.values.get(node.args[0]) if node.args[0] in self._variation.values else None
        if source and node.op is recast:
            return recast(source, **{**node.attrs, "shape": (*node.shape, LANES)})
        if source and node.op in (assume_size, dim):
            if self._variation.has_ragged_arrays and node.op is dim:
                raise UnfitError
            if self._variation.values.isdisjoint(node.args[1:]):
                return node.op(source, *map(self._new, node.args[1:]), **node.attrs)
        return self._one_by_one(node, mask) if is_scalar(node.type) else None

    # Memory

    def _place(self, memory: Node, index: Index) -> tuple[Node, Index, bool] | None:
        """The array and indices that an element of a view stands for, and whether it is private."""
        if memory in self.values or memory not in self._variation.values:
            return self._new(memory), index, memory in self._variation.values
        if not (isinstance(memory, Apply) and memory.op.is_view) or memory.op in (reshape, column):
            return None
        args = memory.args[0], *map(self._new, memory.args[1:])
        reader: Any = SimpleNamespace(read=self._place)
        view: Any = SimpleNamespace(args=args, attrs=memory.attrs)
        return memory.op.element(reader, view, index)  # type: ignore[misc, return-value]

    def _access(self, node: Apply, mask: _Mask) -> Node:
        if (place := self._place(node.args[0], ())) is None:
            return self._one_by_one(node, mask)
        (array, index, is_private), values = place, [vector(self._new(x)) for x in node.args[1:]]
        if not is_private and not any(x.shape for x in index):
            if node.op is store:
                raise UnfitError
            totals = (reduce_sum(where(mask.lanes, x, 0), axes=(0,)) for x in values)
            return node.op(element_at(array, index), *totals)
        if is_private and not any(x.shape for x in index):
            # All lanes are there to be read and written, which is quicker than under a mask.
            where_to: Any = Constant(True), *index, integer(0)
            if node.op is load:
                return load_lanes(array, *where_to, along=len(index))
            old = load_lanes(array, *where_to, along=len(index))
            new = values[0] if node.op is store else old + values[0]
            new = where(mask.lanes, new, old) if mask.is_divergent else new
            return store_lanes(array, new, *where_to, along=len(index))
        index, attrs = along((*index, lane_numbers()) if is_private else index)
        access = {load: load_lanes, store: store_lanes, accumulate: accumulate_lanes}[node.op]
        return access(array, *values, mask.lanes, *index, **attrs)

    def _one_by_one(self, node: Apply, mask: _Mask) -> Node:
        """Read in a scalar loop over the lanes, where each has an array or a table of its own."""
        if node.op.writes:
            raise UnfitError

        def in_lane(value: Node, lane: Node) -> Node:
            if value in self.values or value not in self._variation.values:
                if value in self._variation.values and not is_scalar(value.type):
                    raise UnfitError
                new = self._new(value)
                return element_at(new, [lane]) if new.type != value.type else new
            if not isinstance(value, Apply):
                raise UnfitError
            return value.op(*(in_lane(x, lane) for x in value.args), **value.attrs)

        def read(lane: Node) -> list[Node]:
            def run() -> list[Node]:
                value = node.op(*(in_lane(x, lane) for x in node.args), **node.attrs)
                store(element_at(buffer, [lane]), value)
                return []

            return _if(element_at(vector(mask.lanes), [lane]), run)

        buffer = allocate(dtype=node.dtype, shape=(LANES,))
        counted_loop(integer(LANES), [], read, in_lanes=True)
        return load_lanes(buffer, mask.lanes, integer(0), along=0)

    def _on_tape(self, node: Apply, mask: _Mask) -> Any:
        if node.op is new_tape:
            varying, old = self._variation.fields[node.type.label], node.type.fields
            fields = tuple(self._slot_type(x, n in varying) for n, x in enumerate(old))
            return new_tape(**{**node.attrs, "type": Tape(next(self._labels), fields)})
        tape = self._new(node.args[0])
        if node.op is tape_push:
            pairs = zip(node.args[1:], tape.type.fields, strict=True)
            values = [self._as(*pair) for pair in pairs]
            if not isinstance(tape, Apply):  # A term of a sum, to which -0.0 adds nothing.
                values = [where(mask.lanes, values[0], -0.0)]
            return tape_push(tape, *values)
        if (position := self._new(node.args[1])).shape:
            each, position = position, _greatest(position, mask)
            check(all_true(equal(each, position) | ~mask.lanes), error=WRONG_GUESS)
        return items_of(tape_get(tape, position))

    # Control

    def _result_types(self, site: Apply) -> list[Type]:
        is_divergent, varying = site in self._variation.divergent, self._variation.values
        if is_divergent and not all(map(is_scalar, site.type.items)):
            raise UnfitError
        regions = regions_of(site)
        ends = [x.parameters[1:] if site.op is loop else x.results for x in regions]
        slots = zip(site.type.items, *ends, strict=True)
        return [
            self._slot_type(old, is_divergent or not varying.isdisjoint(x)) for old, *x in slots
        ]

    def _branch(
        self, site: Apply, condition: Node, if_true: Graph, if_false: Graph, mask: _Mask
    ) -> list[Node]:
        """A branch stays one if all lanes agree on it. Otherwise its arms run in turn."""
        types, test = self._result_types(site), self._new(condition)

        def run(arm: Graph, own: _Mask) -> Callable[[], list[Node]]:
            def build() -> list[Node]:
                self._build(arm, own)
                return [self._as(*pair) for pair in zip(arm.results, types, strict=True)]

            return build

        if not test.shape:
            return _if(test, run(if_true, mask), run(if_false, mask))
        results = []
        for arm, own in ((if_true, mask.within(test)), (if_false, mask.within(~test))):
            is_pure = all(x.op.is_elementwise or x.op in (check, switch) for x in arm.body())
            if is_pure and sum(x.op.cost for x in arm.body()) < _MOST_UNGUARDED_WORK:
                results.append(run(arm, own)())
            else:
                zeros = [vector(Constant(0, x.dtype)) for x in arm.results]
                results.append(_if(_any(own.lanes), run(arm, own), zeros.copy))
        return [where(test, *pair) for pair in zip(*results, strict=True)]

    def _loop(self, site: Apply, mask: _Mask) -> list[Node]:
        """If lanes may leave at different trips, a last carry is the mask of those still in."""
        (body,), types = regions_of(site), self._result_types(site)
        count = _greatest(own_count := self._new(site.args[0]), mask)
        starts = [self._as(*pair) for pair in zip(site.args[2:], types, strict=True)]
        countdown, may_leave = countdown_of(site), body.results[0] in self._variation.values
        starts += [vector(mask.lanes)] * may_leave
        with active_builder().nested("body") as builder:
            trip, *carries = map(builder.graph.add_parameter, (scalar(INT), *types))
            self.values.update(zip(body.parameters, [trip, *carries], strict=True))
            number = trip if countdown is None else count - 1 - trip
            self.values.update(dict.fromkeys(countdown or (), number))
            now = mask
            if may_leave:
                now = _Mask(builder.graph.add_parameter(starts[-1].type), is_divergent=True)
            now = now.within(number < own_count) if own_count.shape else now
            self._build(body, now)
            is_last = self._new(body.results[0])
            results = [self._as(*pair) for pair in zip(body.results[1:], types, strict=True)]
            if site in self._variation.divergent:
                results = [where(now.lanes, *pair) for pair in zip(results, carries, strict=True)]
            if may_leave:
                results.append(now.lanes & ~is_last & (trip + 1 < own_count))
                is_last = ~_any(results[-1])
            builder.graph.set_results([is_last, *results])
        return items_of(loop(count, builder.graph, *starts, in_lanes=True))[: len(types)]


def along(index: Index) -> tuple[Index, dict[str, int]]:
    """Indices, with the last one that counts up lane by lane as its start and the axis `along`."""
    for axis in reversed(range(len(index))):
        if (start := _start_of(index[axis])) is not None:
            return (*index[:axis], start, *index[axis + 1 :]), {"along": axis}
    return index, {}


def _start_of(numbers: Node) -> Node | None:
    if not isinstance(numbers, Apply) or not numbers.shape:
        return None
    if numbers.op is iota:
        return integer(0)
    if numbers.op in (add, subtract) and not all(x.shape for x in numbers.args):
        side = int(not numbers.args[0].shape)
        if not (side and numbers.op is subtract) and (start := _start_of(numbers.args[side])):
            return numbers.op(start, numbers.args[1 - side])
    return None


def _if(
    condition: Node,
    if_true: Callable[[], Sequence[Node]],
    if_false: Callable[[], Sequence[Node]] = tuple,
) -> list[Node]:
    arms = []
    for name, build in (("then", if_true), ("else", if_false)):
        with active_builder().nested(name) as builder:
            builder.graph.set_results(build())
        arms.append(builder.graph)
    return items_of(branch(condition, *arms))
