"""A call whose derivative is left for later: a `grad` or `jvp` between the ops that mark a pull."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.trace import call, current, new_cell, write
from anfora.frontend.state.values import Array, Mixed, Site, Value, python_number
from anfora.frontend.transforms.gradients import derivatives_changed_by, enclosed, without_aux
from anfora.frontend.transforms.trees import (
    dtype_kind,
    is_varying,
    leaf_nodes,
    map_fixed,
    map_leaves,
)
from anfora.ir import Builder, Constant, Graph, Node, integer
from anfora.ir.types import FLOAT
from anfora.library.core import derivative_intrinsics as library
from anfora.library.core.derivative_intrinsics import Place
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_count
from anfora.ops.containers import items_of
from anfora.ops.control import grad
from anfora.ops.differentiation.pullbacks import give_gradients, take_cotangents
from anfora.ops.differentiation.transforms import jvp
from anfora.ops.elementwise.arithmetic import cast, scale


def _deferred(
    fun: Value,
    primals: tuple[Value, ...],
    has_aux: bool,
    apply: Callable[[Graph, list[Node], int], Node],
) -> Value:
    with derivatives_changed_by(1):
        return enclosed(
            primals, partial(call, fun), lambda x: leaf_nodes(without_aux(x, has_aux)), apply
        )[0]


@intrinsic(library.with_kept_pullback)
def _with_kept_pullback(fun: Value, primals: tuple[Value, ...], has_aux: bool) -> Value:
    def apply(graph: Graph, point: list[Node], count: int) -> Node:
        """Differentiate the inner product of the outputs and the cotangents that a pull gives."""
        outputs, others = graph.results[:count], graph.results[count:]
        with Builder.at_end(graph):
            seeds = items_of(take_cotangents(*map(zeros_like, outputs)))
            pairs = zip(outputs, seeds, strict=True)
            terms = (
                cast(sum_over(scale(d, x), tuple(range(x.ndim))), dtype=FLOAT) for x, d in pairs
            )
            first = next(terms, Constant(0.0))  # Under MPI, a lone result must stay a mere copy.
            graph.set_results([sum(terms, first), *others])
        results = grad(graph, *point)
        give_gradients(*items_of(results)[: len(point)])
        return results

    return _deferred(fun, primals, has_aux, apply)


@intrinsic(library.with_kept_push_forward)
def _with_kept_push_forward(fun: Value, primals: tuple[Value, ...], has_aux: bool) -> Value:
    def apply(graph: Graph, point: list[Node], count: int) -> Node:
        with Builder.at_end(graph):
            take_cotangents(*map(zeros_like, graph.parameters))
        unused = list(map(zeros_like, point))
        for tangent in unused:
            graph.add_parameter(tangent.type)
        results = jvp(graph, *point, *unused, outputs=count, directions=1, is_deferred=True)
        give_gradients(*items_of(results)[:count])
        return results

    return _deferred(fun, primals, has_aux, apply)


@intrinsic(library.places_of, takes_choices=True)
def _places_of(tree: Value) -> Value:
    end = new_cell(0)

    def place(may_be_integer: bool, leaf: Value, _: object) -> Value:
        if (letter := dtype_kind(leaf)) not in ("f", "c"):
            return None
        start, (dtype, is_python), is_array = end.value, type_of(leaf), isinstance(leaf, Array)
        count = element_count(leaf.node) if is_array else integer(1)
        write(end, python_number(node_of(start) + count * (2 if letter == "c" else 1)))
        shape = tuple(map(python_number, sizes_of(leaf.node))) if is_array else None
        return Place(start, shape, dtype, is_python, may_be_integer)

    def places_in(part: Value, site: Site) -> Value:
        depends_on_path = isinstance(part, Mixed) or is_varying(part)
        return map_leaves(partial(place, depends_on_path), part, site, as_leaves=True)

    return map_fixed(places_in, tree, current().site), end.value
