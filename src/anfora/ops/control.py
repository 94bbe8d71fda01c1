"""Control flow, checks and `grad`. A graph always returns a tuple."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.ir import (
    Apply,
    Constant,
    Effect,
    Failure,
    Graph,
    Node,
    Op,
    active_builder,
    constant_of,
)
from anfora.ir.attributes import expect_fillable
from anfora.ir.interpreter import CheckFailedError
from anfora.ir.types import (
    BOOL,
    INT,
    UNIT,
    Function,
    Tensor,
    Tuple,
    Type,
    expect,
    is_real_scalar,
    is_scalar,
    scalar,
)
from anfora.llvm import runtime
from anfora.llvm.code import Code, Value
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.derivative_rules import STRUCTURAL, ZERO, Linear
from anfora.ops.elementwise.logic import emit_select, where
from anfora.ops.samples import sample

UNBOUNDED = 2**63 - 1
"""The count of a loop that only its exit flag ends."""


def _infer_switch(condition: Type, if_true: Type, if_false: Type) -> Type:
    expect(condition == scalar(BOOL), "the condition is not a boolean scalar")
    expect(if_true == if_false, "the choices differ: {} and {}", if_true, if_false)
    return if_true


def _emit_switch(code: Code, node: Apply, condition: Value, if_true: Any, if_false: Any) -> Any:
    if isinstance(if_true, tuple):
        pairs = zip(if_true, if_false, strict=True)
        return tuple(_emit_switch(code, node, condition, *pair) for pair in pairs)
    if is_scalar(node.type):
        return emit_select(code, node, condition, if_true, if_false)
    return code.select(condition, if_true, if_false)


switch = Op(
    "switch",
    _infer_switch,
    lambda condition, if_true, if_false: if_true if condition else if_false,
    derivative=Linear(lambda d, node, n: where(node.args[0], *((d, 0), (0, d))[n - 1])),
    emit=_emit_switch,
    samples=lambda: [sample(True, 1.0, 2.0), sample(False, 1.0, 2.0)],
)
"""Chooses between two values of any type. Calling a switch of two graphs is a branch."""


def _infer_call(callee: Any, *args: Type) -> Type:
    expect(isinstance(callee, Function), "the callee is not a function")
    expect(callee.parameters == args, "the arguments do not fit {}", callee)
    return Tuple(callee.results)


def _graph_op(name: str, infer: Any, reference: Any, lowered_by: str = "emit") -> Op:
    # The true effects are those of the graphs: see `analysis.effects`.
    effects = Effect.READ | Effect.WRITE | Effect.FAIL | Effect.ALLOCATE | Effect.OUTSIDE
    return Op(name, infer, reference, derivative=STRUCTURAL, effects=effects, lowered_by=lowered_by)


call = _graph_op("call", _infer_call, lambda callee, *args: callee(*args))
"""(function, *arguments) -> the tuple of its results."""


def _infer_loop(
    count: Type,
    body: Type,
    *carries: Type,
    independent: bool = False,
    parallel: bool = False,
    usually_once: bool = False,
    is_reversed: bool = False,
    in_lanes: bool = False,
    is_spread: bool = False,
    over_directions: bool = False,
    is_widened: bool = False,
    is_budgeted: bool = False,
    rewinds_inputs: bool = False,
) -> Type:
    expect(not (parallel and carries), "a parallel loop carries nothing")
    expect(count == scalar(INT), "the count is not an i64")
    wanted = Function((scalar(INT), *carries), (scalar(BOOL), *carries))
    expect(body == wanted, "the body is {}, not {}", body, wanted)
    return Tuple(carries)


def _loop_reference(
    count: Any, body: Callable[..., Any], *carries: Any, **_: Any
) -> tuple[Any, ...]:
    state = list(carries)
    for trip in range(count):
        is_last, *state = body(np.int64(trip), *state)
        if is_last:
            break
    return tuple(state)


loop = _graph_op("loop", _infer_loop, _loop_reference)
"""Runs `body(trip, *carries) -> (exit, *carries)` until it exits or `count` trips are done.

`independent` promises that no trip touches memory that another one writes. `parallel` promises
that too, and that the body never exits or calls Python. It asks for threads rather than vectors.
`usually_once` says that a second trip is rare, so nothing is worth hoisting out of the loop.
`is_reversed` says that each trip ends with its own reverse: its tapes are autodiff's, and what the
trips add to memory that they share is cotangents, in any order. `in_lanes` says that the body's
tensors are vectors in registers: see Note [Lanes].
`is_spread` marks the waves of Note [Spreading]. The last two are for the schedules of
Note [Reruns]: one that `is_budgeted` must not be taped, and one that `rewinds_inputs` writes to
the caller's memory.
`over_directions` marks the loop of Note [Directions], and `is_widened` those that get its vectors.
"""


def _infer_grad(function: Any, *point: Any, outputs: int = 1, is_second_run: bool = False) -> Type:
    results: Any = _infer_call(function, *point)
    objectives = results.items[:outputs]
    expect(
        len(objectives) == outputs > 0 and all(map(is_scalar, objectives)), "needs a scalar result"
    )
    expect(all(x.dtype.kind == "f" for x in point), "needs real floating-point arguments")
    return Tuple((*[Tensor(x.dtype, x.shape) for x in point] * outputs, *results.items))


FIXED_RESULTS: dict[Op, Callable[[Apply], tuple[int, int]]] = {}
"""The ops that transform a graph, whose further operands are that graph's arguments.

Each maps a node to two counts: how many leading results of the graph, and how many of the node's
own, belong to the transform. The node passes the graph's other results on, so passes may change
those.
"""


def transform(name: str, infer: Any, fixed: Callable[[Apply], tuple[int, int]], by: str) -> Op:
    """Declares an op that transforms a graph.

    `fixed` is its item in `FIXED_RESULTS`, and `by` names the pass that removes it.
    """

    def reference(*_: Any, **__: Any) -> Any:
        raise TypeError(f"`{name}` means what {by} makes of it: run that pass first")

    op = _graph_op(name, infer, reference, by)
    FIXED_RESULTS[op] = fixed
    return op


def _fixed_by_grad(node: Apply) -> tuple[int, int]:
    outputs = node.attrs.get("outputs", 1)
    return outputs, outputs * len(node.args)


grad = transform("grad", _infer_grad, _fixed_by_grad, "expand_gradients")
"""Calls a graph once. Gives its first result's gradient in each argument, then its results.

With `outputs`, it gives the gradients of that many results, one after another. `is_second_run`
marks the second run of a checkpoint, whose ties and kinks the enclosing derivative has already
dealt with.
"""


def _infer_check(ok: Type, *values: Type, error: Failure) -> Type:
    expect(ok == scalar(BOOL), "the condition is not a boolean scalar")
    expect(all(map(is_real_scalar, values)), "only real scalars can go into a message")
    expect(len(values) <= runtime.MOST_REPORTED_VALUES, "too many values for a message")
    expect_fillable(error.arguments, values)
    return UNIT


def _check_reference(ok: Any, *values: Any, error: Failure) -> tuple[()]:
    if not ok:
        raise CheckFailedError(error, values)
    return ()


def _emit_check(code: Code, node: Apply, ok: Value, *values: Value) -> None:
    typed = [(value, arg.dtype) for value, arg in zip(values, node.args[1:], strict=True)]
    runtime.fail_if(~ok, node.attrs["error"], node.position, typed)


check = Op(
    "check",
    _infer_check,
    _check_reference,
    derivative=ZERO,
    effects=Effect.FAIL,
    fold=lambda ok, *values, error: make_tuple() if constant_of(ok) else None,
    emit=_emit_check,
)
"""Raises `error` unless the condition holds. Further operands go into the message."""


def branch(condition: Node, if_true: Graph, if_false: Graph) -> Node:
    """Builds an if-else of two graphs that take no arguments. Gives the tuple of results."""
    return call(switch(condition, if_true, if_false))


def arms_of(node: Node) -> tuple[Node, Graph, Graph] | None:
    """The condition and the arms, if `node` is a branch."""
    if isinstance(node, Apply) and node.op is call:
        callee = node.args[0]
        if isinstance(callee, Apply) and callee.op is switch:
            condition, if_true, if_false = callee.args
            if isinstance(if_true, Graph) and isinstance(if_false, Graph):
                return condition, if_true, if_false
    return None


def reaches_outside(node: Apply) -> bool:
    """Whether the statement itself, and not a graph that it runs, reaches outside the program."""
    return bool(node.op.effects & Effect.OUTSIDE) and not graphs_run_by(node)


def graphs_run_by(node: Apply) -> tuple[Graph, ...]:
    """The arms of a branch, the body of a loop, or the graph that is called or transformed.

    Empty for any other node, and for a callee that only the running program knows.
    """
    if node.op not in (call, loop) and node.op not in FIXED_RESULTS:
        return ()
    if arms := arms_of(node):
        return arms[1:]
    function = node.args[node.op is loop]
    return (function,) if isinstance(function, Graph) else ()


def counted_loop(
    count: Node, carries: Sequence[Node], trip: Callable[..., Sequence[Node]], **attrs: Any
) -> list[Node]:
    """Build a loop whose body is `trip(index, *carries) -> carries`."""
    with active_builder().nested("body") as builder:
        body = builder.graph
        parameters = [body.add_parameter(x.type) for x in (count, *carries)]
        body.set_results([Constant(False), *trip(*parameters)])
    return items_of(loop(count, body, *carries, **attrs))


def open_loop(carries: Sequence[Node], trip: Callable[..., Sequence[Node]]) -> list[Node]:
    """Build a loop whose body is `trip(index, *carries) -> (exit, *carries)`."""
    with active_builder().nested("body") as builder:
        body = builder.graph
        types = (scalar(INT), *(x.type for x in carries))
        body.set_results(trip(*map(body.add_parameter, types)))
    return items_of(loop(UNBOUNDED, body, *carries))


def if_else(
    condition: Node, if_true: Callable[[], Sequence[Node]], if_false: Callable[[], Sequence[Node]]
) -> list[Node]:
    """Build a branch whose arms give what these functions build."""
    arms = []
    for name, build in (("then", if_true), ("else", if_false)):
        with active_builder().nested(name) as builder:
            builder.graph.set_results(build())
        arms.append(builder.graph)
    return items_of(branch(condition, *arms))


def when(condition: Node, build: Callable[[], object]) -> None:
    """Build statements that run only if the condition holds."""

    def arm() -> list[Node]:
        build()
        return []

    if_else(condition, arm, list)
