"""Checkpoints: code that a reverse pass runs again, from its inputs, rather than tape it.

Code that is a function of values becomes a custom rule, which differentiates a second run. A loop
can be split into *stretches*: runs of consecutive trips, each of which is one such checkpoint. That
suits both back ends. Budgets, and code with other uses of memory, are left to Note [Reruns].
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.captures import Captures
from anfora.analysis.nesting import inline_region, regions_of, splice
from anfora.autodiff.budgets.scope import Budget, as_one_trip, open_budget, unkeepable
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Graph,
    Node,
    Program,
    active_builder,
    constant_of,
    integer,
)
from anfora.ir.remarks import remark
from anfora.ir.types import BOOL, FLOAT, INT, Array, Ref, scalar
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.views import element_count, with_type
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.control import UNBOUNDED, grad, loop
from anfora.ops.differentiation.transforms import (
    attach,
    attach_pullback,
    checkpoint,
    detach,
    is_differentiated,
    perturbation,
)
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.transcendental import sqrt

_BYTES_BESIDE_STATE = 64
"""A guess at what one trip tapes besides the loop's arrays."""
_LEAST_OPEN_STRETCH = 32
"""The fewest trips in a stretch of a loop whose count is not known, such as a `while`."""
_RULE_MARKS = (detach, perturbation, attach, attach_pullback)


def _outermost(graph: Graph, op: object) -> Iterator[Apply]:
    for node in graph.body():
        if node.op is op:
            yield node
        else:
            for region in regions_of(node):
                yield from _outermost(region, op)


def expand_checkpoint(
    function: Graph, active: Collection[Node], aliases: Aliases, budgets: dict[Apply, Budget]
) -> bool:
    """Expand one outermost checkpoint that matters to this derivative. Says if there was any.

    The loops that are to be rerun from checkpoints are added to `budgets`.
    """
    for site in _outermost(function, checkpoint):
        captures = Captures.of(site, aliases)
        # A table that is not active itself may hold one that is.
        is_varied = any(x in active for x in (*captures.values, *captures.bases))
        if not (is_varied or captures.tables or captures.communicates):
            continue
        if "memory" in site.attrs:
            budgets |= open_budget(site)
        elif not (obstacle := _obstacle(captures, aliases)):
            _recompute(site, captures, active)
        elif site.attrs.get("is_optional") or captures.communicates:
            remark("tape", site.position, functools.partial("no checkpoint: {}".format, obstacle))
            inline_region(site)
        else:
            budgets |= as_one_trip(site)
        return True
    return False


def checkpoint_by_value(program: Program) -> int:
    """Leave only checkpoints that need no table, as XLA has none. A memory bound is refused."""
    functions = (x for site in program.nodes() if site.op is grad for x in regions_of(site))
    inside = {x: None for function in functions for x in Program(function).nodes()}
    sites = [x for x in inside if x.op is checkpoint]
    for site in reversed(sites):
        if site.attrs.get("memory"):
            raise unkeepable("XLA plans its own memory", site.position, 'Use backend="native".')
        if "memory" in site.attrs:
            for inner in list(_outermost(regions_of(site)[0], loop)):
                split_into_stretches(inner, 0)
            inline_region(site)
        else:
            site.attrs = {"is_optional": True}
    return len(sites)


def _obstacle(captures: Captures, aliases: Aliases) -> str | None:
    """Why the region is not a function of values, or None if it is."""
    if captures.communicates:
        return "it communicates"
    results = [
        base_of(x)
        for x in captures.region.results
        if not isinstance(x.type, Array) or isinstance(x.type, Ref)
    ]
    if captures.tables or not all(isinstance(x.type, Ref) for x in results):
        return "it uses a container that lives at run time"
    if captures.is_entangled or any(aliases.group(x).inputs for x in captures.written):
        return "it writes to the caller's memory, or to memory that has two names"
    are_new = all(aliases.is_root(x) and x.graph is captures.region for x in results)
    return None if are_new and len(set(results)) == len(results) else "a result may share memory"


def _outputs(captures: Captures, given: dict[Node, Node], *, is_quiet: bool) -> list[Node]:
    """Run a copy of the region. Gives its results as tensors, and then what it has written."""
    results, contents = captures.run_copy(given, is_quiet=is_quiet)
    return [*(load(x) if isinstance(x.type, Ref) else x for x in results), *contents]


def _recompute(site: Apply, captures: Captures, active: Collection[Node]) -> None:
    """Run the region on detached inputs, with a pullback that differentiates a second run."""
    with Builder(site) as builder:
        given = {**{value: value for value in captures.values}, **captures.contents()}
        # What the region writes is among its outputs, and so is about to become active.
        written = [base for base in captures.written if base.dtype.kind == "f"]
        varied = [key for key in given if key in active or key in written]
        inputs = [given[key] for key in varied]
        held = {key: detach(given[key], True) for key in varied}
        outputs = _outputs(captures, given | held, is_quiet=False)
        reals = [n for n, output in enumerate(outputs) if output.dtype.kind == "f"]
        # The pullback is the gradient of the inner product of the outputs and their cotangents.
        with builder.nested("pullback") as pullback:
            seeds = [pullback.graph.add_parameter(outputs[n].type) for n in reals]
            point = [pullback.graph.add_parameter(x.type) for x in inputs]
            pullback.graph.add_parameter(scalar(BOOL))
            with pullback.nested("function") as inner:
                moved = {key: inner.graph.add_parameter(given[key].type) for key in varied}
                again = _outputs(captures, given | moved, is_quiet=True)
                inner.graph.set_results([inner_product([again[n] for n in reals], seeds)])
            _pass_rules_on(inner.graph)
            slopes = items_of(grad(inner.graph, *point, is_second_run=True))
            pullback.graph.set_results(slopes[: len(point)])
        operands = (*(outputs[n] for n in reals), *inputs, True)
        tied = attach_pullback(pullback.graph, *operands, outputs=len(reals))
        for n, output in zip(reals, items_of(tied), strict=True):
            outputs[n] = output
        types = site.type.items
        for base, contents in zip(captures.written, outputs[len(types) :], strict=True):
            store(base, contents)
        pairs = zip(outputs, types, strict=False)
        site.replace_with(
            make_tuple(*(with_type(ref(x), t) if isinstance(t, Ref) else x for x, t in pairs))
        )


def _pass_rules_on(second_run: Graph) -> None:
    """Make the custom rules already chosen in a second run wait for that run's own derivative."""
    nodes = Program(second_run).nodes()
    marks = [x for x in nodes if x.op in _RULE_MARKS and constant_of(x.args[-1])]
    if marks:
        with Builder.at_start(second_run):
            flag = is_differentiated(*second_run.parameters)
        for mark in marks:
            mark.set_args([*mark.args[:-1], flag])


def inner_product(left: Sequence[Node], right: Sequence[Node]) -> Node:
    """The sum of the elementwise products of all the pairs, as a double."""
    products = (sum_over(x * y, tuple(range(x.ndim))) for x, y in zip(left, right, strict=True))
    return sum((cast(product, dtype=FLOAT) for product in products), Constant(0.0))


def state_of(site: Apply) -> list[Node]:
    """The arrays that a loop carries or writes."""
    _, body, *carries = site.args
    inside = dict.fromkeys(body.reachable())  # type: ignore[attr-defined]
    stores = (x for graph in inside for node in graph.body() for x in node.written)
    state = dict.fromkeys([*carries, *(x for x in map(base_of, stores) if x.graph not in inside)])
    return [x for x in state if isinstance(x.type, Array)]


def _stretch_length(site: Apply, memory: int) -> Node:
    """As many trips as can be taped in half of `memory` bytes.

    It is at least the square root of the count, which is the length that needs least memory.
    """
    count, arrays = site.args[0], state_of(site)
    size = sum((element_count(x) * x.dtype.itemsize for x in arrays), integer(_BYTES_BESIDE_STATE))
    is_open = count == integer(UNBOUNDED)
    least = (
        _LEAST_OPEN_STRETCH
        if is_open
        else cast(sqrt(cast(maximum(count, 1), dtype=FLOAT)), dtype=INT)
    )
    return maximum(integer(memory // 2) // size, least)


def split_into_stretches(site: Apply, memory: int) -> None:
    """Replace a loop by a loop over stretches, each a checkpoint around some of the old trips."""
    count, body, *carries = site.args
    assert isinstance(body, Graph)
    with Builder(site) as builder:
        length = _stretch_length(site, memory)
        with builder.nested("stretches") as outer:
            number = outer.graph.add_parameter(scalar(INT))
            state = [outer.graph.add_parameter(x.type) for x in carries]
            with outer.nested("stretch") as stretch:
                first = number * length
                with stretch.nested("body") as inner:
                    trip = inner.graph.add_parameter(scalar(INT))
                    inner.graph.add_parameter(scalar(BOOL))
                    args = [first + trip, *(inner.graph.add_parameter(x.type) for x in carries)]
                    # An early exit must end both loops, so the inner one also carries it out.
                    has_left, *results = splice(body, args, active_builder().anchor)
                    inner.graph.set_results([has_left, has_left, *results])
                finals = loop(minimum(length, count - first), inner.graph, False, *state)
                stretch.graph.set_results(items_of(finals))
            outer.graph.set_results(items_of(checkpoint(stretch.graph, is_optional=True)))
        stretches = (count - 1) // length + 1
        site.replace_with(loop(stretches, outer.graph, *carries))
