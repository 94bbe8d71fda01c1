"""Finds which inputs each output depends on, for the pattern of a sparse Jacobian.

Note [Structure]

This is forward mode in which a tangent is not a number, but the *name* of a set of inputs: 0 for
the empty set, `j + 1` for input `j` alone, and `-k` for the k-th union that the run has noted on
its tape. Names are floats, so they pass through memory, loops, calls and views just as tangents do.
Where tangents would be scaled a name stays as it is. Where they would be added, sets are united.

No slope is computed, so an entry that happens to be zero is in the pattern. But the run takes the
program's own path, and reads its indices. `sparsity/patterns.py` turns the names into sets.

An op that this module does not know makes each of its results depend on all of its operands.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from anfora.analysis.aliases import Aliases
from anfora.autodiff.forward import Forward, push_forward
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Failure, Graph, Node, Program, active_builder
from anfora.ir.op import Index
from anfora.ir.types import FLOAT, Tape, Tensor, scalar
from anfora.ops.arrays.creation import broadcast, broadcast_like, broadcast_to, empty, stack
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.masks import compress, uncompress
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.padding import roll
from anfora.ops.arrays.reductions import all_true, reduce_max, reduce_min, reduce_prod, reduce_sum
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at, expand_dims, with_type
from anfora.ops.containers import items_of
from anfora.ops.control import branch, check, counted_loop, switch
from anfora.ops.derivative_rules import Linear, Slopes, Tangent
from anfora.ops.differentiation.solvers import slopes_if
from anfora.ops.differentiation.tape import new_tape, tape_get, tape_length, tape_push
from anfora.ops.differentiation.transforms import UNIONS, attach, attach_pullback, perturbation
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import interleave
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.linalg.products import matmul
from anfora.ops.linalg.stacks import stacked_matmul
from anfora.ops.linalg.triangular import matmul_triangular

_MOVES = {broadcast, stack, gather, compress, uncompress, roll, interleave, attach, perturbation}
"""These only move elements about, as views do, so their own rules serve."""
_REDUCTIONS = (reduce_sum, reduce_prod, reduce_max, reduce_min)
_PRODUCTS = (matmul, matmul_triangular, stacked_matmul)
_MOST_PARTS = 64
_MOST_NAMES_IN_FLOAT32 = 2**24


def push_structure(
    program: Program, site: Apply, active: set[Node], aliases: Aliases, label: int
) -> list[Node]:
    """The unions as rows of two names, and then the outputs' names. `label` is for the tape."""
    function = site.args[0]
    assert isinstance(function, Graph)
    with Builder.at_start(function, site.position):
        tape = new_tape(type=Tape(label, (scalar(FLOAT),) * 2))
    names = push_forward(program, site, active, aliases, functools.partial(_Structure, tape))
    tape.move_before(function.output.next)  # type: ignore[attr-defined]
    with Builder.at_end(function, site.position):
        unions = ref(empty([tape_length(tape), 2], FLOAT))

        def copy(i: Index) -> None:
            for n, name in enumerate(items_of(tape_get(tape, *i))):
                store(element_at(unions, [*i, n]), name)

        _each(sizes_of(unions)[:1], copy)
        return [with_type(load(unions), UNIONS), *names]


class _Structure(Forward):
    def __init__(self, tape: Node, shadow_of: Callable[[Node], Node], active: set[Node]) -> None:
        super().__init__(shadow_of, active)
        self._tape = tape
        self._parts: dict[Node, frozenset[Node]] = {}
        """What each union that has been built is a union of. Most of a formula's are repeats."""
        self._unions: dict[tuple[Graph, frozenset[Node]], Node] = {}

    def visit(self, node: Apply) -> None:
        rule, given = node.op.derivative, [self.tangents.get(arg) for arg in node.args]
        is_mixing = isinstance(rule, (Slopes, Linear, Tangent)) or node.op is attach_pullback
        is_move = node.op.is_view or node.op in _MOVES or _is_fixed_choice(node, self._active)
        if is_move or not (is_mixing and any(given) and self._is_wanted(node)):
            super().visit(node)
        elif isinstance(node.type, Tensor):
            fitted = [self._fitted(x, node) for x in self._sources(node, given)]
            self._set(node, [functools.reduce(self._united, fitted)] if fitted else [])
        else:
            (whole,) = self._sources(node, given)
            self._of_results[node] = [
                _renamed(whole, x.dtype) if isinstance(x, Tensor) and x.dtype.kind == "f" else None
                for x in node.type.items
            ]

    def _sources(self, node: Apply, given: Sequence[Node | None]) -> list[Node]:
        """Names that broadcast to the node's shape. Its own are their union."""
        if isinstance(rule := node.op.derivative, Slopes):
            given = [t if slope else None for t, slope in zip(given, rule.slopes, strict=True)]
        names = [t for t in given if t is not None]
        if node.op in _REDUCTIONS:
            return [self._reduced(names[0], node.attrs["axes"])]
        if node.op in _PRODUCTS:
            sides = [(t, t.ndim - 1 - n) for n, t in enumerate(given) if t is not None]
            return [expand_dims(self._reduced(t, (axis,)), axes=(axis,)) for t, axis in sides]
        if node.op.is_elementwise or node.op in (switch, slopes_if):
            return names
        totals = (_renamed(self._reduced(t, range(t.ndim)), FLOAT) for t in names)
        return [functools.reduce(self._united, totals)]

    def _fitted(self, names: Node, model: Node) -> Node:
        return with_type(broadcast_like(_renamed(names, model.dtype), model), model.type)

    def _write(self, node: Apply, tangent: Node | None) -> None:
        target, _, *indices = node.args
        if node.op is store or target not in self._active or tangent is None:
            return super()._write(node, tangent)
        shadow = self._shadow_of(target)
        sizes = sizes_of(gather(load(shadow), *indices) if indices else shadow)
        rank, names = len(sizes) - shadow.ndim + len(indices), broadcast_to(tangent, sizes)
        positions = [broadcast_to(x, sizes[:rank]) for x in indices]

        def add(i: Index) -> None:
            place = element_at(shadow, [*(element_at(x, i[:rank]) for x in positions), *i[rank:]])
            store(place, self._pair(load(place), element_at(names, i)))

        return _each(sizes, add)

    def _united(self, first: Node, second: Node) -> Node:
        """The union of two tensors of one shape, element by element."""
        left, right = (self._parts.get(x, frozenset([x])) for x in (first, second))
        if left <= right or right <= left:
            return second if left <= right else first
        key = active_builder().graph, left | right
        if key not in self._unions:
            self._unions[key] = union = _tabulated(
                sizes_of(first),
                first,
                lambda i: self._pair(element_at(first, i), element_at(second, i)),
            )
            if len(key[1]) <= _MOST_PARTS:
                self._parts[union] = key[1]
        return self._unions[key]

    def _reduced(self, names: Node, axes: Sequence[int]) -> Node:
        sizes = sizes_of(names)
        kept = [axis for axis in range(names.ndim) if axis not in axes]

        def unite(total: Node, at: dict[int, Node]) -> Node:
            if len(at) == names.ndim:
                return self._pair(total, element_at(names, [at[axis] for axis in sorted(at)]))
            axis = next(x for x in axes if x not in at)
            return counted_loop(sizes[axis], [total], lambda i, x: [unite(x, {**at, axis: i})])[0]

        def along(i: Index) -> Node:
            return unite(Constant(0, names.dtype), dict(zip(kept, i, strict=True)))

        return _tabulated([sizes[axis] for axis in kept], names, along) if axes else names

    def _pair(self, first: Node, second: Node) -> Node:
        """The name of the union of two sets."""
        is_new = not_equal(first, second) & not_equal(first, 0) & not_equal(second, 0)
        with active_builder().nested("new") as new:
            tape_push(self._tape, cast(first, dtype=FLOAT), cast(second, dtype=FLOAT))
            new.graph.set_results(
                [_renamed(-cast(tape_length(self._tape), dtype=FLOAT), first.dtype)]
            )
        with active_builder().nested("known") as known:
            known.graph.set_results([where(equal(first, 0), second, first)])
        return items_of(branch(is_new, new.graph, known.graph))[0]


def _is_fixed_choice(node: Apply, active: set[Node]) -> bool:
    """Whether this selects by a condition that does not move. If not, both sides count."""
    if node.op not in (where, switch):
        return False
    seen = set(pending := [node.args[0]])
    for value in pending:
        if isinstance(value, Apply) and not value.op.effects:
            pending += (new := set(value.args) - seen)
            seen |= new
    return seen.isdisjoint(active)


def _renamed(names: Node, dtype: Any) -> Node:
    if dtype.itemsize < names.dtype.itemsize:
        cause = "this float32 code is too large for its sparsity to be found"
        error = Failure(CompileError, (cause, active_builder().position, "Use float64."))
        check(all_true(abs(names) <= _MOST_NAMES_IN_FLOAT32), error=error)
    return cast(names, dtype=dtype)


def _each(sizes: Sequence[Node], visit: Callable[[Index], object], at: Index = ()) -> None:
    def trip(i: Node) -> list[Node]:
        _each(sizes, visit, (*at, i))
        return []

    if len(at) == len(sizes):
        visit(at)
    else:
        counted_loop(sizes[len(at)], [], trip)


def _tabulated(sizes: Sequence[Node], model: Node, element: Callable[[Index], Node]) -> Node:
    """A tensor with the dtype of `model`, whose elements are computed in turn."""
    if not sizes:
        return element(())
    memory = ref(empty(sizes, model.dtype))
    _each(sizes, lambda i: store(element_at(memory, i), element(i)))
    return load(memory)
