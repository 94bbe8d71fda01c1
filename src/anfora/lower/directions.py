"""Runs the directions of a Jacobian many at a time, in the lanes of vectors.

Note [Directions]

A Jacobian is a loop whose trips differ only in the direction of a derivative. So the value, its
slopes, and every branch and count are the same in all trips, and up to 32 trips can share them:

    for j in columns:                       for block in columns:
        y, dy = x, seed[j]                      y, dy = x, seed[block]
        for _ in steps:                         for _ in steps:
            y, dy = sin(y), cos(y) * dy             y, dy = sin(y), cos(y) * dy

What depends on the trip's number is *widened*: a scalar becomes a vector, and an array gets a last
axis for the lanes. All else stays as it is, be it a call, a table or a routine of LAPACK. A product
with a widened factor takes the lanes as columns. Any other routine that takes a widened array runs
once for each lane, on copies.

Unlike in Note [Lanes], lanes never diverge, so nothing is masked but the accesses to the loop's
own inputs and results. Where a direction steers, the code guesses that all lanes agree.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from anfora.analysis.aliases import Aliases
from anfora.analysis.nesting import regions_of, site_of, splice
from anfora.ir import Apply, Builder, Graph, Node, Op, Program, active_builder, constant_of, integer
from anfora.ir.op import Index
from anfora.ir.types import Ref, is_scalar
from anfora.llvm.code import LANES
from anfora.lower.direction_flow import DirectionFlow
from anfora.lower.kernels import for_each, whole
from anfora.lower.lanes import UnfitError, along
from anfora.lower.threads import suits_threads
from anfora.ops.arrays.creation import broadcast, iota
from anfora.ops.arrays.memory import accumulate, allocate, load, store
from anfora.ops.arrays.reductions import all_true
from anfora.ops.arrays.sizes import Size, sizes_of, split_sizes
from anfora.ops.arrays.views import element_at, index, reshaped, transpose, with_type
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import check, counted_loop, loop, switch
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.lanes import accumulate_lanes, load_lanes, store_lanes
from anfora.ops.linalg.blas import gemm
from anfora.ops.tables import column, companion, fetch, place
from anfora.ops.work_sharing import ceiling_divide
from anfora.optimizer.rewriter import rewrite
from anfora.optimizer.speculation import WRONG_GUESS, can_run_again

_LARGE_ARRAY, _MANY_STATEMENTS = 2**18, 400
_IN_LANES = {load: load_lanes, store: store_lanes, accumulate: accumulate_lanes}


def widen_directions(program: Program) -> int:
    """Run the directions of each Jacobian in vector lanes, and its blocks of them on threads."""
    count = _widen_all(program, speculates=False)
    for site in _loops_over_directions(program):
        site.attrs = {}  # Other passes may yet find its trips independent.
    return count


def guess_directions_agree(program: Program) -> int:
    """Widen directions that steer, as the limit at a kink does, in the hope that they agree."""
    return _widen_all(program, speculates=True)


def _loops_over_directions(program: Program) -> list[Apply]:
    return [x for x in program.nodes() if "over_directions" in x.attrs]


def _widen_all(program: Program, *, speculates: bool) -> int:
    count = 0
    for site in _loops_over_directions(program):
        inside = (x for body in regions_of(site) for x in Program(body).nodes())
        if any(x.attrs.get("is_widened") for x in (site, *inside)):  # A loop has one set of lanes.
            continue
        aliases = Aliases(program)
        with suppress(UnfitError):
            flow = DirectionFlow(program, site, aliases)
            is_sound = not flow.steering or (speculates and can_run_again(program, aliases))
            if is_sound and flow.saves_time(width := _width_for(site, flow)):
                _run_in_blocks(site, flow, width)
                count += 1
    if count:
        rewrite(program, [])
    return count


def _width_for(site: Apply, flow: DirectionFlow) -> int:
    """More lanes share more work, but need more registers and memory."""
    count, arrays = constant_of(site.args[0]), (x for x in flow.statements if x.op is allocate)
    sizes = [x.type.size for x in arrays]
    if any(size and size > _LARGE_ARRAY for size in sizes):
        return LANES
    is_light = count and None not in sizes and len(flow.statements) < _MANY_STATEMENTS
    widths = LANES, 2 * LANES, *[4 * LANES] * bool(is_light)
    return next((x for x in widths if count and count <= x), widths[-1])


def _run_in_blocks(site: Apply, flow: DirectionFlow, width: int) -> None:
    (body,), trips = regions_of(site), site.args[0]
    is_threaded = flow.is_self_contained and suits_threads(site, in_lanes=True)

    def run_block(number: Node) -> list[Node]:
        widener = _Widener(flow, number * width, trips, width)
        splice(body, [widener.directions], active_builder().anchor)
        widener.run()
        return []

    with Builder(site) as builder:
        blocks = ceiling_divide(trips, integer(width))
        counted_loop(blocks, [], run_block)
    site.replace_with(new := builder.built[-1])
    for graph in regions_of(new)[0].reachable():
        if any(_has_vectors(x) for x in graph.statements()):
            _mark_loops_around(graph, new)
    new.attrs = {"is_widened": True, "parallel": is_threaded and blocks != integer(1)}


def _has_vectors(node: Apply) -> bool:
    return any(getattr(x.type, "shape", ()) and not isinstance(x.type, Ref) for x in node.args)


def _mark_loops_around(graph: Graph, outermost: Apply) -> None:
    """Later passes take it that a loop without the mark computes with scalars."""
    while (site := site_of(graph)) and site is not outermost:
        if site.op is loop:
            site.attrs = {"is_widened": True}
        graph = site.graph


class _Widener:
    """Changes a block's statements in place. It has the directions from `first`, up to `end`."""

    def __init__(self, flow: DirectionFlow, first: Node, end: Node, width: int) -> None:
        self._flow, self._width, self._live = flow, width, minimum(end - first, width)
        lanes = iota(shape=(width,))
        self.directions, self._mask = lanes + first, lanes < self._live
        self._wide = {self.directions}

    def run(self) -> None:
        flow = self._flow
        types = [_widened_type(x.type, self._width) for x in flow.slots]
        for slot, type_ in zip(flow.slots, types, strict=True):
            for target in slot.targets:
                target.type = type_
                self._wide.add(target)
        for node in flow.statements:
            if node not in flow.picks and node.op is not tuple_getitem:
                with Builder(node):
                    self._wide.add(new := self._statement(node))
                node.replace_with(new)
        for slot, type_ in zip(flow.slots, types, strict=True):
            for sender, n in slot.sends:
                with Builder(sender):
                    sent = self._sent(sender.args[n], type_)
                sender.set_args([*sender.args[:n], sent, *sender.args[n + 1 :]])
        for user, n in flow.steering:
            with Builder(user):
                own = element_at(each := user.args[n], [0])
                check(all_true(equal(each, own) | ~self._mask), error=WRONG_GUESS)
            user.set_args([*user.args[:n], own, *user.args[n + 1 :]])
        for boundary in flow.boundaries:
            boundary.send(lambda _: ())  # This brings the types of its ends up to date.
        for pick in reversed(flow.picks):
            pick.remove()

    def _vector(self, value: Node) -> Node:
        return broadcast(value, shape=(self._width,))

    def _statement(self, node: Apply) -> Node:
        op, args = node.op, node.args
        if op is allocate:
            return _new_array([*sizes_of(node), self._width], node)
        if op is companion:
            return companion(*args, **node.attrs, width=self._width)
        if op is column:
            numbers = column(*args, **node.attrs)
            return reshaped(numbers, [sizes_of(numbers)[0] // self._width, self._width])
        if op is fetch or op is place:
            return op(*args, **node.attrs)
        if op is gemm and self._is_linear_product(*args):
            return _widened_product(node, is_left=args[1] in self._wide)
        if op.is_view:
            return _widened_view(node, self._width)
        if op in _IN_LANES:
            return self._access(op, args[0], (), *map(self._vector, args[1:]))
        if op is check:
            return check(all_true(args[0] | ~self._mask), *args[1:], **node.attrs)
        if op.is_elementwise or op is switch:
            return self._vector((where if op is switch else op)(*args, **node.attrs))
        return self._lane_by_lane(node)

    def _is_linear_product(self, out: Node, a: Node, b: Node) -> bool:
        wide, picks = self._wide, self._flow.picks
        return out in wide and (a in wide) != (b in wide) and not (a in picks or b in picks)

    def _access(self, op: Op, memory: Node, at: Index, *values: Node) -> Node:
        """A load, store or addition in every lane, of the element of `memory` that is `at`."""
        if memory in self._wide:
            return _IN_LANES[op](memory, *values, True, *at, 0, along=len(at), width=self._width)
        if memory not in self._flow.picks:
            return self._vector(load(element_at(memory, at)))
        while memory in self._flow.picks:
            memory, at = self._flow.source_of(memory, at)
        at, attrs = along(at)
        return _IN_LANES[op](memory, *values, self._mask, *at, **attrs, width=self._width)

    def _sent(self, value: Node, type_: Any) -> Node:
        """A value for a slot of this type. An array that nothing writes any more is copied."""
        if not isinstance(type_, Ref):
            return self._vector(value)
        if value in self._wide:
            return with_type(value, type_)
        self._wide.add(copy := _new_array([*sizes_of(value), self._width], value))
        for_each(whole(value), lambda i: self._access(store, copy, i, self._access(load, value, i)))
        return with_type(copy, type_)

    def _lane_by_lane(self, node: Apply) -> Node:
        """Run a routine on dense copies of each lane's arrays."""
        arrays = (x for x in node.args if x in self._wide and isinstance(x.type, Ref))
        stacks = {x: self._stacked(x) for x in dict.fromkeys(arrays)}
        results = _new_array([self._width], node) if is_scalar(node.type) else None

        def in_lane(x: Any, lane: Node) -> Node:
            if x in self._flow.picks:
                return x.op(*(in_lane(y, lane) for y in x.args), **x.attrs)  # type: ignore[no-any-return]
            return element_at(stacks.get(x, x), [lane]) if x in self._wide else x

        def run(lane: Node) -> list[Node]:
            result = node.op(*(in_lane(x, lane) for x in node.args), **node.attrs)
            if results:
                store(element_at(results, [lane]), result)
            return []

        counted_loop(self._live, [], run)
        for array in dict.fromkeys(x for x in node.written if x in stacks):
            self._unstack(stacks[array], array)
        return self._lanes_of(results, ()) if results else make_tuple()

    def _stacked(self, array: Node) -> Node:
        """A copy of a widened array, with the lanes along its first axis."""
        stack = _new_array([self._width, *sizes_of(array)[:-1]], array)

        def copy(i: Index) -> None:
            values = self._access(load, array, i)
            store_lanes(stack, values, self._mask, 0, *i, along=0, width=self._width)

        for_each(whole(array)[:-1], copy)
        return stack

    def _unstack(self, stack: Node, array: Node) -> None:
        spans = whole(array)[:-1]
        for_each(spans, lambda i: self._access(store, array, i, self._lanes_of(stack, i)))

    def _lanes_of(self, stack: Node, at: Index) -> Node:
        return load_lanes(stack, self._mask, 0, *at, along=0, width=self._width)


def _new_array(sizes: Sequence[Size], model: Node) -> Node:
    shape, unknown = split_sizes(sizes)
    return allocate(*unknown, dtype=model.dtype, shape=shape)


def _widened_type(type_: Any, width: int) -> Any:
    return replace(type_, shape=(*type_.shape, width))


def _widened_view(view: Apply, width: int) -> Node:
    """The same view of an array that has gained a last axis."""
    attrs = dict(view.attrs)
    if "shape" in attrs:
        attrs["shape"] = (*attrs["shape"], width)
    if view.op is transpose:
        attrs["order"] = (*attrs["order"], view.ndim)
    return view.op(*view.args, **attrs)


def _widened_product(product: Apply, *, is_left: bool) -> Node:
    """`gemm` with one widened factor. The lanes become the columns of products that BLAS can do."""
    (out, a, b), attrs = product.args, product.attrs
    if is_left:  # Row `n` of the result, with its lanes, is b.T times that of `a`.
        plain, wide, flip, axes = b, a, not attrs["flip_b"], (0, int(attrs["flip_a"]))
    else:
        plain, wide, flip, axes = a, b, attrs["flip_a"], (1, int(not attrs["flip_b"]))
    attrs = {**attrs, "flip_a": flip, "flip_b": False}

    def multiply(n: Node) -> list[Node]:
        target, factor = (
            index(x, n, axes=(axis,)) for x, axis in zip((out, wide), axes, strict=True)
        )
        gemm(target, plain, factor, **attrs)
        return []

    counted_loop(sizes_of(out)[axes[0]], [], multiply)
    return make_tuple()
