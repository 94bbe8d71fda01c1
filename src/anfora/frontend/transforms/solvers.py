"""The intrinsics on which the library's solvers stand. See Note [Solutions]."""

from __future__ import annotations

from collections.abc import Iterator

from anfora.analysis.aliases import base_of
from anfora.analysis.nesting import regions_of, with_nested
from anfora.errors import CompileError
from anfora.frontend.flow.fallbacks import trap
from anfora.frontend.host.running import HostOp
from anfora.frontend.numpy.broadcasting import broadcast_into
from anfora.frontend.python.conditions import truth
from anfora.frontend.state.hosting import Conduct
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import HeldCall, call, current
from anfora.frontend.state.values import Array, Value, python_number
from anfora.frontend.transforms.custom_rules import with_nodes
from anfora.frontend.transforms.trees import leaf_nodes, nodes_like
from anfora.ir import Apply, Failure, Node, active_builder
from anfora.library.core import derivative_intrinsics, solutions
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.communication import communicate
from anfora.ops.control import check
from anfora.ops.differentiation import solvers, transforms
from anfora.ops.draws import draw, draw_one
from anfora.ops.output import print_

_IN_SCIPY = "SciPy's own solver runs in CPython"

intrinsic(solutions.derivative_order)(lambda: current().derivatives)


@intrinsic(solutions.is_varied, takes_choices=True)
def _is_varied(*trees: Value) -> Value:
    nodes = leaf_nodes(trees) if current().derivatives else []
    return python_number(transforms.is_differentiated(*nodes)) if nodes else False


@intrinsic(solutions.with_slopes_of)
def _with_slopes_of(model: Value, value: Value) -> Value:
    pairs = zip(nodes_like(value, model, "the model"), leaf_nodes(value), strict=True)
    return with_nodes(value, (transforms.with_slopes_of(*pair) for pair in pairs), "slopes")


@intrinsic(solutions.slopes_if)
def _slopes_if(ok: Value, value: Value, cause: str, advice: str = "") -> Value:
    error = Failure(CompileError, (cause, active_builder().position, advice))
    condition = node_of(ok if isinstance(ok, Array) else truth(ok))

    def marked(x: Node) -> Node:
        each = broadcast_like(broadcast_into(condition, x), x) if condition.ndim else condition
        return solvers.slopes_if(x, each, error=error)

    nodes = map(marked, leaf_nodes(value))
    return with_nodes(value, nodes, "conditional")


@intrinsic(solutions.fail_if)
def _fail_if(condition: Value, cause: str, advice: str) -> None:
    error = Failure(CompileError, (cause, active_builder().position, advice))
    check(~node_of(truth(condition)), error=error)


@intrinsic(solutions.probe)
def _probe(value: Value) -> Value:
    return with_nodes(value, map(solvers.probe, leaf_nodes(value)), "probe")


@intrinsic(solutions.once_reached)
def _once_reached() -> bool:
    host, key = current().host, (solutions.once_reached, active_builder().position)
    if host and key not in host.experience.reached:
        trap(host.experience, key)
    return True


@intrinsic(solutions.solving)
def _solving(solver: Value, /, *args: Value) -> Value:
    known = current().adoptions
    with current().hiding(adoptions={} if known is None else known):
        return call(solver, *args)


@intrinsic(solutions.call_held, takes_choices=True)
def _call_held(function: Value, /, *args: Value, may_write: bool = False) -> Value:
    trace, anchor = current(), active_builder().anchor
    held, before = HeldCall(next(trace.clock)), anchor.previous
    with trace.hiding(held=held, derivatives=0):
        result = call(function, *args)
    nodes = statements_between(before, anchor)
    effects = [*filter(_is_effect, nodes), *(() if may_write else _outer_writes(nodes))]
    if held.change or effects:
        raise RefusalError(
            "a function that is given to a solver may have an effect here, and compiled code "
            "would not call it as often as SciPy does",
            held.change or effects[0].position,
            "Have it only return its result.",
        )
    return call(derivative_intrinsics.stop_gradient, result) if trace.is_in_derivative else result


def statements_between(before: Apply, anchor: Apply) -> list[Apply]:
    """Those of a graph, each followed by those of its regions."""
    found = []
    while (before := before.next) is not anchor:
        found.append(before)
    return with_nested(found)


def _is_effect(node: Apply) -> bool:
    """Whether the user could tell how often a statement runs. A derivative may print more often."""
    op = node.attrs.get("function")
    conduct = op.conduct if isinstance(op, HostOp) and op.exposure.cause != _IN_SCIPY else None
    if node.op is print_ or conduct is Conduct.OBSERVER:
        return not current().is_in_derivative
    return node.op in (draw, draw_one, communicate) or conduct in (Conduct.DRAW, Conduct.UNKNOWN)


def _outer_writes(nodes: list[Apply]) -> Iterator[Apply]:
    """The statements among these that write to memory which is older than they are."""
    own = {*nodes, *(x for node in nodes for body in regions_of(node) for x in body.parameters)}
    return (node for node in nodes if not own.issuperset(map(base_of, node.written)))


@intrinsic(solutions.in_scipy, takes_choices=True)
def _in_scipy(function: Value, /, *args: Value, **kwargs: Value) -> Value:
    trace = current()
    host = trace.host or refuse("this needs CPython, which strict=True rules out")
    with trace.hiding(held=HeldCall(0)):
        return host.call(function, args, kwargs, reason=(_IN_SCIPY, None, ""))
