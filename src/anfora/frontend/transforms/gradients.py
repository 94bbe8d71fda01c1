"""Derivatives: the function becomes a region under the op `grad`, `jvp` or `record`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from anfora.boundary.targets import Gradient
from anfora.frontend.flow.choices import with_options
from anfora.frontend.inputs.marshal import kinds_within
from anfora.frontend.python.iteration import collect
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.forms import Unifier, instantiate, nodes_on
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import constant, refuse, usable
from anfora.frontend.state.trace import Region, call, commit, current
from anfora.frontend.state.values import (
    Abstract,
    Array,
    Cell,
    Choice,
    Conflict,
    Derivative,
    Host,
    Opening,
    Value,
    describe,
    is_integer,
    number_type,
    python_number,
)
from anfora.frontend.transforms.trees import (
    dtype_kind,
    fixed_leaves,
    flattened,
    has_gradient,
    leaf_nodes,
    nodes_like,
    real_parts,
    rebuilt,
    with_array_likes,
)
from anfora.ir import Constant, Graph, Node, active_builder
from anfora.ir.types import FLOAT, INT, Type, scalar
from anfora.library.core import derivative_intrinsics as library
from anfora.ops.arrays.memory import load, ref
from anfora.ops.containers import items_of
from anfora.ops.control import grad, loop
from anfora.ops.differentiation.transforms import jvp, record, replay
from anfora.support.frozen import frozen

_DIFFERENTIATED = "it is an argument that is being differentiated"


@contextmanager
def derivatives_changed_by(change: int) -> Iterator[None]:
    """Within the block, add `change` to the count of the derivatives that enclose the code."""
    trace = current()
    trace.derivatives += change
    trace.derivative_regions += change > 0
    try:
        yield
    finally:
        trace.derivatives -= change
        trace.derivative_regions -= change > 0


def enclosed(
    primals: tuple[Value, ...],
    function: Callable[..., Value],
    outputs_of: Callable[[Value], list[Node]],
    apply: Callable[[Graph, list[Node], int], Node],
) -> tuple[Value, list[Node]]:
    """Interpret a call as a region whose parameters are the leaves of `primals`.

    Its results are `outputs_of` the call's value, then whatever else leaves it. `apply` takes the
    region, its arguments and the number of outputs. Gives the value, and the op's own results.
    """
    if unopened := [x.unopened for x in fixed_leaves(primals) if getattr(x, "unopened", None)]:
        refuse("this argument is too large to differentiate", blame=map(Opening, unopened))
    point, site, region = leaf_nodes(primals, loads=False), current().site, Region("function")
    value, outputs = None, [node_of(0.0)]
    with region:
        parameters = iter([region.graph.add_parameter(node.type) for node in point])
        # What is not passed by reference is a copy, so a write to it is refused.
        varied = rebuilt(
            primals,
            parameters,
            site,
            other=lambda leaf, _: replace(leaf, is_varied=True) if isinstance(leaf, Host) else leaf,
            writable=None,
            frozen=_DIFFERENTIATED,
        )
        writes = _writes_to(varied)
        value = function(*varied)
        outputs = outputs_of(value)
        if _writes_to(varied) != writes:
            refuse(f"a container cannot be changed: {_DIFFERENTIATED}", "Change a copy of it.")
    # The value and the changed cells leave the region as further results.
    cells = [] if region.is_dead else list(region.changes)
    unifier = Unifier([region.changes], [region.graph], region.began, _cannot_leave)
    forms = [unifier.form([value]), *map(unifier.of_cell, cells)]
    unifier.freeze_copies()
    with region.builder:
        region.graph.set_results([*outputs, *(others := nodes_on(0, forms))])
    results = items_of(apply(region.graph, point, len(outputs)))
    if region.is_dead:
        raise DeadEndError
    count = len(results) - len(others)
    value, *changed = instantiate(forms, results[count:])
    commit(zip(cells, changed, strict=True))
    return usable(value), results[:count]


def _writes_to(copies: Value) -> int:
    """How many writes there have been to the kinds of the containers in `copies`.

    A container in memory cannot be frozen, as it may share a kind with others, so writes are
    counted.
    """
    unifier = Unifier([{}], None, 0, _cannot_leave)
    return sum(kind.writes for kind in kinds_within([unifier.form([copies])]))


def _cannot_leave(values: Sequence[Value]) -> Conflict:
    cause = f"{describe(values[0])} cannot leave a differentiated function"
    return Conflict(cause, "", active_builder().position)


def without_aux(value: Value, has_aux: bool) -> Value:
    """The part of a function's result that is differentiated."""
    if has_aux and not (isinstance(value, tuple) and len(value) == 2):
        refuse(f"with has_aux, the function must return (value, aux), not {describe(value)}")
    return value[0] if has_aux else value


def _require_differentiable(value: Value, position: int) -> None:
    if not (
        isinstance(value, (tuple, Cell, Choice))
        or has_gradient(value)
        or getattr(value, "unopened", None)
        or dtype_kind(value) in ("f", "c")
    ):
        refuse(
            f"argument {position} is {describe(value)}, so there is no derivative in it",
            "Pass floating-point numbers: 2.0 rather than 2.",
        )


def _known_argnums(argnums: Value) -> int | tuple[int, ...]:
    items = (argnums,) if number_type(argnums) else tuple(collect(argnums))
    if not all(map(is_integer, items)):
        refuse("argnums must be an integer, or a sequence of integers")
    positions = tuple(map(int, constant(items, "argnums")))
    return positions[0] if number_type(argnums) else positions


@intrinsic(library.chosen_positions, takes_choices=True)
def _chosen_positions(argnums: Value, args: Sequence[Value]) -> tuple[int, ...]:
    known = _known_argnums(argnums)
    positions = (known,) if isinstance(known, int) else known
    for n in positions:
        if not -len(args) <= n < len(args):
            refuse(
                f"argnums names argument {n}, but the call has {len(args)} positional arguments",
                "Pass the arguments to differentiate by position.",
            )
        _require_differentiable(args[n], n)
    chosen = tuple(n % len(args) for n in positions)
    if len(set(chosen)) < len(chosen):
        refuse("argnums names an argument twice")
    return chosen


# Reverse mode


def derivative_of(
    with_value: bool,
    /,
    fun: Value,
    argnums: Value = 0,
    has_aux: Value = False,
    *,
    backend: Value = None,
    strict: Value = None,
) -> Derivative:
    """`grad` and `value_and_grad`, as compiled code calls them."""
    return Derivative(_known_argnums(argnums), bool(constant(has_aux, "has_aux")), with_value, fun)


intrinsic(library.gradient_of)(lambda *args, **kwargs: derivative_of(False, *args, **kwargs))
intrinsic(library.value_and_gradient_of)(lambda fun: derivative_of(True, fun))
intrinsic(library.is_differentiating)(lambda: current().derivatives > 0)


def differentiate(
    transform: Gradient | Derivative, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """Interpret a call of what `grad` or `value_and_grad` gave."""
    chosen, site = _chosen_positions(transform.argnums, args), current().site
    primals = with_array_likes(tuple(args[n] for n in chosen))

    def function(*varied: Value) -> Value:
        changed = dict(zip(chosen, varied, strict=True))
        with derivatives_changed_by(1):
            given = (changed.get(n, x) for n, x in enumerate(args))
            return _with_objective(call(transform.function, *given, **kwargs), transform.has_aux)

    value, slopes = enclosed(
        primals,
        function,
        lambda value: [_objective(without_aux(value, transform.has_aux))],
        lambda graph, point, _: grad(graph, *point),
    )
    # For a complex argument the gradient is the conjugate of the steepest ascent, as in JAX.
    gradients = rebuilt(primals, iter(slopes), (site, grad), conjugates=True)
    gradient = gradients[0] if isinstance(transform.argnums, int) else gradients
    if transform.with_value:
        return value, gradient
    return (gradient, value[1]) if transform.has_aux else gradient


def _with_objective(result: Value, has_aux: bool) -> Value:
    """`result`, less the options that have no gradient: they are ruled out, or they raise."""

    def checked(objective: Value) -> Value:
        _objective(objective)
        return objective

    def of_pair(pair: Value) -> Value:
        return with_options([without_aux(pair, True)], checked), pair[1]

    return with_options([result], of_pair if has_aux else checked)


def _objective(value: Value) -> Node:
    """The node of the real scalar to differentiate. Anything else is refused."""
    if value is None:
        refuse(
            "the function returns None, but a gradient needs a scalar",
            "Return a number on every path. Under MPI, a rank that has no loss returns 0.0.",
        )
    if not (number_type(value) or (isinstance(value, Array) and not value.node.shape)):
        refuse(
            f"the function returns {describe(value)}, but a gradient needs a scalar",
            "Sum the result, use anfora.jacobian, or pass has_aux=True and return (value, aux).",
        )
    if dtype_kind(value) == "c":
        refuse("the function returns a complex number", "Return its real part, or its modulus.")
    return node_of(value) if dtype_kind(value) == "f" else node_of(value, FLOAT)


# Forward mode


@intrinsic(library.push_forward)
def _push_forward(fun: Value, primals: Value, directions: Value, has_aux: Value) -> Value:
    with_aux, site = bool(constant(has_aux, "has_aux")), current().site
    primals = with_array_likes(tuple(collect(primals)))
    for n, primal in enumerate(primals):
        _require_differentiable(primal, n)
    tangents = [x for each in directions for x in nodes_like(primals, collect(each), "a tangent")]

    def apply(graph: Graph, point: list[Node], outputs: int) -> Node:
        for tangent in tangents:
            graph.add_parameter(tangent.type)
        marks = {"is_held": True} if current().held else {}
        return jvp(graph, *point, *tangents, outputs=outputs, directions=len(directions), **marks)

    with derivatives_changed_by(1):
        value, nodes = enclosed(
            primals, partial(call, fun), lambda x: leaf_nodes(without_aux(x, with_aux)), apply
        )
    remaining, model = iter(nodes), without_aux(value, with_aux)
    return value, tuple(rebuilt(model, remaining, (site, jvp)) for _ in directions)


@intrinsic(library.for_directions)
def _for_directions(count: Value, trip: Value) -> None:
    with Region("direction") as body:
        call(trip, python_number(body.graph.add_parameter(scalar(INT))))
    body.graph.set_results([Constant(False)])
    loop(node_of(count), body.graph, over_directions=True)


@intrinsic(library.dependencies)
def _dependencies(function: Value, x: Value, names: Value) -> Value:
    def apply(graph: Graph, point: list[Node], outputs: int) -> Node:
        graph.add_parameter((seed := node_of(names)).type)
        return jvp(graph, *point, seed, outputs=outputs, directions=1, is_structural=True)

    _, (unions, sets, _) = enclosed((x,), partial(call, function), leaf_nodes, apply)
    return Array(ref(unions)), Array(ref(sets))


# Running a call again


@frozen
class _Recording(Abstract):
    """A call that the op `replay` can run again. `type` is that of its flattened result."""

    token: Node
    type: Type


@intrinsic(library.recorded)
def _recorded(
    fun: Value, primals: tuple[Value, ...], has_aux: Value, is_replayed: Value = False
) -> Value:
    with_aux = bool(constant(has_aux, "has_aux"))
    for n, primal in enumerate(primals):
        _require_differentiable(primal, n)

    def apply(graph: Graph, point: list[Node], _: int) -> Node:
        returns = graph.results[0].ndim == 1  # Nothing follows a call that surely raises.
        return record(graph, *point, is_replayed=is_replayed is True and returns)

    with derivatives_changed_by(1):  # Each replay is differentiated.
        value, (token, vector) = enclosed(
            primals,
            partial(call, fun),
            lambda value: [load(flattened(real_parts(without_aux(value, with_aux))))],
            apply,
        )
    return value, _Recording(token, vector.type)


@intrinsic(library.replayed)
def _replayed(recording: _Recording, primals: Value) -> Value:
    return Array(ref(replay(recording.token, *leaf_nodes(primals), type=recording.type)))
