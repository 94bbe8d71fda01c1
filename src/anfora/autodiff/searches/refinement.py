"""Whether a result still depends on a search's point, whose motion is left out.

It does not, to first order, after a step of Newton's method, and each further step doubles that
order. Nor does the least value of a function depend on where it was found. See Note [Searches].
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from anfora.analysis.nesting import site_of
from anfora.autodiff.searches.curves import Expression, MadeUp
from anfora.autodiff.searches.decisions import Search, compared
from anfora.autodiff.value_flow import Flow, Source, closure, users_among
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Graph, Node
from anfora.ir.builder import integer
from anfora.ir.failure import Failure
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.control import check
from anfora.ops.elementwise.arithmetic import add, divide, multiply, subtract
from anfora.ops.elementwise.logic import less_equal

_SCALES = (0.6, 0.8, 1.0, 2.0, 4.0, 9.0)
"""The sizes of the made-up inputs, in each of several attempts."""
_GRID = np.geomspace(1e-3, 1e3, 300)
_MOST_ROOTS, _ZOOMS = 8, 4
_GAP = 1e-6
"""How far apart a bracket's ends are taken to be, so that a secant has a slope."""
_CAUSE = (
    "this search finds a point only through comparisons, so the derivative would leave out how "
    "that point moves with the differentiated arguments"
)
_ADVICE = (
    "Follow it with {}, or give it a custom_jvp rule; anfora.overload does that for a package's "
    "function. If the point's motion does not matter, pass it through anfora.stop_gradient."
)


class Use(NamedTuple):
    """How one derivative's result depends on a search's point."""

    search: Search
    steps: list[Apply]
    """The steps of Newton's method, or of one like it, that refine the point."""
    needs_steps: bool
    """Whether the first derivative does. If not, it takes only the value at an extremum."""
    is_raw: bool
    """Whether the point also has a way to the result that passes neither."""


def use_of(
    search: Search, outputs: Sequence[Node], flow: Flow, nodes: Sequence[Apply]
) -> Use | None:
    """None if the point is not differentiated. `nodes` are the function's, in order."""
    smooth = flow.smooth_cone(outputs)
    if smooth.isdisjoint(search.points):
        return None
    point = _Point(search, smooth, flow)
    arithmetic = [x for x in nodes if x in point.moved and x.op.is_elementwise]
    for node in arithmetic:
        if node in smooth and point.is_refined_by(node):
            point.add_step(node)
    extrema = point.extrema_among(arithmetic)

    def gets_past(ends: Sequence[Source]) -> bool:
        settled = point.copies_of(ends)
        seen = closure(outputs, lambda x: () if x in settled else flow.smooth_sources(x))
        return not (seen - settled).isdisjoint(search.points)

    return Use(search, point.steps, gets_past(extrema), gets_past([*point.steps, *extrema]))


class _Point:
    """What moves with a search's point."""

    def __init__(self, search: Search, smooth: Set[Source], flow: Flow) -> None:
        self._search, self._flow = search, flow
        known = smooth | flow.smooth_cone(x for y in search.decisions for x in compared(y))
        users = users_among(known, flow.smooth_sources)
        self._copiers = users_among(known, flow.originals)
        # What an enclosing loop carries from an earlier search is one more input to this one.
        earlier = {
            x for graph in _enclosing(search.site) for x in graph.parameters if site_of(graph)
        }
        self.moved = closure(search.trials, lambda x: (y for y in users[x] if y not in earlier))
        self._holders = self.copies_of(list(search.trials))
        self.steps: list[Apply] = []

    def copies_of(self, items: Sequence[Source]) -> set[Source]:
        return closure(items, self._copiers.__getitem__)

    def add_step(self, step: Apply) -> None:
        self.steps.append(step)
        self._holders |= self.copies_of([step])

    def _curve(self, node: Node) -> _Curve | None:
        """A node as a function of the point, if it is plain arithmetic on that."""
        expression = Expression(node, self.steps)
        variables = [x for x in expression.inputs if x in self.moved]
        is_of_point = len(variables) == 1 or self._holders.issuperset(variables)
        return (
            _Curve(expression, variables)
            if expression.is_whole and variables and is_of_point
            else None
        )

    def is_refined_by(self, node: Apply) -> bool:
        if node.op not in (add, subtract, multiply, divide):
            return False
        curve = self._curve(node)
        if curve and curve.converges_fast():
            return True
        is_refuted = curve is not None and not curve.expression.has_sums
        return not is_refuted and self._has_newtons_form(node)

    def _has_newtons_form(self, node: Apply) -> bool:
        """Whether this is `x - residual / slope`, for where that cannot be put to the test."""
        match node.args:
            case (x, Apply(args=(Apply() as residual, slope)) as step):
                is_residual = residual.op in (add, subtract) or not residual.op.is_elementwise
                is_step = node.op in (add, subtract) and step.op is divide and is_residual
                return is_step and self.moved.issuperset((x, residual, slope))
        return False

    def extrema_among(self, nodes: Sequence[Apply]) -> list[Apply]:
        """Those that compute the function whose values at two points the search compares."""
        inputs, places = MadeUp(1), _GRID[100:200:5]

        def values(node: Any) -> Any:
            curve = self._curve(node)
            return curve.at(places, inputs, gap=0) if curve else np.nan

        def are_same(first: Any, second: Any) -> bool:
            is_known = np.isfinite(first) & np.isfinite(second)
            return bool(
                np.any(is_known) and np.all((abs(first - second) <= 1e-12 * abs(first)) | ~is_known)
            )

        found: list[Apply] = []
        computed = set(nodes)
        for decision in self._search.decisions:
            sides = [closure([x], self._flow.originals) & computed for x in compared(decision)]
            if len(sides) == 2 and all(sides):
                first, *others = (
                    values(x) for side in sides for x in side if not any(self._flow.originals(x))
                )
                if all(are_same(first, x) for x in others) and not are_same(first, places):
                    found += (x for x in nodes if are_same(first, values(x)))
        return found


class _Curve(NamedTuple):
    expression: Expression
    variables: list[Node]

    def at(self, points: Any, inputs: MadeUp, gap: float = _GAP) -> Any:
        given = {x: points * (1 + n * gap) for n, x in enumerate(self.variables)}
        return self.expression.at(given, inputs)

    def converges_fast(self) -> bool:
        """Whether it is flat at a fixed point that moves with the inputs, as Newton's step is."""
        found = (next(self._flat_fixed_points(MadeUp(scale)), None) for scale in _SCALES)
        return len({round(x, 4) for x in found if x is not None}) > 1

    def _flat_fixed_points(self, inputs: MadeUp) -> Iterator[float]:
        for grid in (_GRID, -_GRID):
            for n in self._crossings(grid, inputs)[:_MOST_ROOTS]:
                near = grid[n : n + 2]
                for _ in range(_ZOOMS):
                    finer = np.linspace(near[0], near[1], 64)
                    if len(crossings := self._crossings(finer, inputs)):
                        near = finer[crossings[0] : crossings[0] + 2]
                values = self.at(near[0] * np.array([1, 0.9999, 1.0001, 1.0999, 1.1001]), inputs)
                with np.errstate(all="ignore"):
                    here, beside = abs(values[2] - values[1]), abs(values[4] - values[3])
                    is_flat = here < 0.02 * beside and beside > 1e-9 * abs(near[0])
                    is_found = is_flat and abs(values[0] / near[0] - 1) < 1e-5
                if is_found:
                    yield float(near[0])

    def _crossings(self, grid: Any, inputs: MadeUp) -> Any:
        signs = np.sign(self.at(grid, inputs) - grid)
        return np.flatnonzero(signs[:-1] * signs[1:] <= 0)


def _enclosing(node: Apply) -> list[Graph]:
    """The graph of a statement, and those that run it in place, from the innermost."""
    graphs = [node.graph]
    while site := site_of(graphs[-1]):
        graphs.append(site.graph)
    return graphs


def require_refinement(uses: Sequence[Use]) -> None:
    """Make a search raise unless enough steps follow for these derivatives, which are nested."""
    search, needed = uses[0].search, len(uses).bit_length()
    steps = list(dict.fromkeys(step for use in uses for step in use.steps))
    if len(uses) == 1 and not uses[0].needs_steps:
        return
    way_out = f"{needed} steps" if needed > 1 else "a step"
    advice = _ADVICE.format(f"{way_out} of Newton's method, taken however small the residual is")
    position = next((x.position for x in search.decisions if x.position), search.site.position)
    error = Failure(CompileError, (_CAUSE, position, advice))
    around = _enclosing(search.site)
    common = [x for x in around if all(x in _enclosing(step) for step in steps)]
    is_refined = bool(steps) and not any(use.is_raw for use in uses)
    if is_refined and common and not all(step.graph in around for step in steps):
        _count_steps(search, steps, common[0], needed, error)
    elif not (is_refined and (len(steps) >= needed)):
        with Builder(search.site, position):
            check(Constant(False), error=error)


def _count_steps(
    search: Search, steps: Sequence[Apply], graph: Graph, needed: int, error: Failure
) -> None:
    """Only the run shows how many are taken: a loop of them may find nothing left to do."""
    with Builder.at_start(graph, search.site.position):
        count = ref(integer(needed))
    with Builder(search.site):
        store(count, integer(0))
    for step in steps:
        with Builder.after(step):
            store(count, add(load(count), 1))
    with Builder.at_end(graph, error.arguments[1]):
        check(less_equal(integer(needed), load(count)), error=error)
