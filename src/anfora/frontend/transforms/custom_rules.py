"""What steers a derivative: `stop_gradient`, custom rules, checkpoints and callbacks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_classes
from anfora.frontend.inputs.coherence import in_python
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import Region, call, current
from anfora.frontend.state.values import (
    Array,
    Mixed,
    Value,
    describe,
    is_static,
    number,
    python_number,
)
from anfora.frontend.transforms.gradients import derivatives_changed_by, enclosed
from anfora.frontend.transforms.trees import (
    as_leaf,
    dtype_kind,
    leaf_nodes,
    map_leaves,
    nodes_like,
    rebuilt,
)
from anfora.ir import Node
from anfora.library.core import derivative_intrinsics as library
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import ref
from anfora.ops.callback import callback
from anfora.ops.containers import items_of
from anfora.ops.differentiation import transforms
from anfora.support.frozen import frozen


def _keep(leaf: Value, _: object) -> Value:
    return leaf


def with_nodes(tree: Value, nodes: Any, role: str, **options: Any) -> Value:
    """`tree` with `nodes` for its floating-point leaves. `role` tells the new sites apart."""
    return rebuilt(tree, iter(list(nodes)), (current().site, role), **{"other": _keep, **options})


@intrinsic(library.stop_gradient, takes_choices=True)
def _stop_gradient(tree: Value) -> Value:
    def held(leaf: Value) -> Value:
        return with_nodes(leaf, map(transforms.stop_gradient, leaf_nodes(leaf)), "constant")

    return map_leaves(lambda leaf, _: by_class(held, leaf), tree, current().site)


def _pair(value: Value, role: str) -> tuple[Value, Value]:
    if not (isinstance(value, tuple) and len(value) == 2):
        refuse(f"{role} must return a pair, not {describe(value)}")
    return value


def _customised(
    fun: Value, args: Value, by_rule: Callable[[Value, list[Node], Node], Value]
) -> Value:
    """Call `fun`, or `by_rule` where a derivative is being taken in the arguments.

    `by_rule` gets the arguments detached from that derivative, their nodes, and the flag that says
    it is being taken. The rule may call the function again, which then has one derivative less to
    serve.
    """
    inputs = leaf_nodes(args) if current().derivatives else []
    if not inputs:
        return call(fun, *args)
    flag = transforms.is_differentiated(*inputs)

    def with_rule() -> Value:
        held = with_nodes(args, (transforms.detach(x, flag) for x in inputs), "held", writable=None)
        with derivatives_changed_by(-1):
            return by_rule(held, inputs, flag)

    return branch(python_number(flag), with_rule, lambda: call(fun, *args))


@intrinsic(library.with_jvp_rule)
def _with_jvp_rule(fun: Value, args: Value, rule: Value) -> Value:
    def by_rule(held: Value, inputs: list[Node], flag: Node) -> Value:
        seeds = (transforms.perturbation(x, flag) for x in inputs)
        tangents = with_nodes(args, seeds, "tangent", other=lambda *_: None)
        value, tangent = _pair(call(rule, held, tangents), "a custom_jvp rule")
        pairs = zip(
            leaf_nodes(value), nodes_like(value, tangent, "the rule's tangent"), strict=True
        )
        return with_nodes(value, (transforms.attach(*pair, flag) for pair in pairs), "value")

    return _customised(fun, args, by_rule)


@intrinsic(library.with_vjp_rule)
def _with_vjp_rule(fun: Value, args: Value, forward: Value, backward: Value) -> Value:
    def by_rule(held: Value, inputs: list[Node], flag: Node) -> Value:
        value, residuals = _pair(call(forward, *held), "the forward function of a custom_vjp")
        outputs, saved = leaf_nodes(value), call(library.copied, residuals)
        with Region("pullback") as region:
            seeds = [region.graph.add_parameter(x.type) for x in (*outputs, *inputs, flag)]
            cotangent = with_nodes(
                value, seeds, "cotangent", other=lambda *_: None, conjugates=True
            )
            # It may write to its residuals, and it may run several times.
            results = _cotangents(held, call(backward, call(library.copied, saved), cotangent))
            region.graph.set_results(results)
        if region.is_dead or region.changes:
            refuse("the backward function of a custom_vjp always raises, or changes a variable")
        tied = transforms.attach_pullback(
            region.graph, *outputs, *inputs, flag, outputs=len(outputs)
        )
        return with_nodes(value, items_of(tied), "value")

    return _customised(fun, args, by_rule)


def _cotangents(args: tuple[Value, ...], given: Value) -> list[Node]:
    """The nodes of what a `custom_vjp`'s backward function gave, with zeros for None."""
    if not (isinstance(given, tuple) and len(given) == len(args)):
        refuse(
            f"the backward function of a custom_vjp returns {describe(given)}",
            f"It must return a tuple of {len(args)}, with a cotangent or None for each argument.",
        )
    nodes: list[Node] = []
    for arg, cotangent in zip(args, given, strict=True):
        if cotangent is None:
            nodes += map(zeros_like, leaf_nodes(arg))
        else:
            nodes += nodes_like(arg, call(library.conjugated, cotangent), "the rule's cotangent")
    return nodes


@intrinsic(library.checkpointed)
def _checkpointed(thunk: Value, memory: Value) -> Value:
    budget = constant(memory, "a memory budget")
    if not current().derivatives:
        return call(thunk)
    attrs = {} if budget is None else {"memory": int(budget)}
    return enclosed(
        (),
        lambda: call(thunk),
        lambda _: [],
        lambda graph, *_: transforms.checkpoint(graph, **attrs),
    )[0]


@intrinsic(library.map_numbers, takes_choices=True)
def _map_numbers(function: Value, tree: Value) -> Value:
    def change(leaf: Value, _: object) -> Value:
        return call(function, leaf) if dtype_kind(leaf) else leaf

    return map_leaves(change, tree, current().site)


@intrinsic(library.map_floats, takes_choices=True)
def _map_floats(function: Value, tree: Value) -> Value:
    def change(leaf: Value, _: object) -> Value:
        return call(function, leaf) if dtype_kind(leaf) in ("f", "c") else None

    return map_leaves(change, tree, current().site, as_leaves=True)


@intrinsic(library.call_back)
def _call_back(fun: Value, like: Value, args: tuple[Value, ...]) -> Value:
    if any(isinstance(x, Mixed) for x in args):
        return with_classes(args, lambda *given: _call_back(fun, like, given))
    models = list(map(as_leaf, like if isinstance(like, tuple) else (like,)))
    if not is_static(fun):
        refuse("a callback must be defined outside the compiled code", "Pass it what it needs.")
    for value in (*models, *(x for x in args if not is_static(x))):
        if dtype_kind(value) in ("", "c"):
            refuse(
                f"a callback cannot take or give {describe(value)}", "Use real numbers and arrays."
            )
    readers = [x if is_static(x) else _Reader(isinstance(x, Array), type_of(x)[1]) for x in args]
    is_tuple = isinstance(like, tuple)

    def function(*arrays: Any) -> None:
        remaining = iter(arrays[count:])
        given = [x.read(next(remaining)) if isinstance(x, _Reader) else x for x in readers]
        with in_python(fun):
            answer = fun(*given)
        _deliver(answer if is_tuple else (answer,), arrays[:count])

    count = len(models)
    # The callback leaves its results in its first operands, so those are blanks.
    operands = [
        *(zeros_like(node_of(x)) for x in models),
        *(node_of(x) for x in args if not is_static(x)),
    ]
    nodes = items_of(callback(*operands, function=function, outputs=count, key=(fun, *readers)))
    results = tuple(
        Array(ref(node)) if isinstance(x, Array) else number(node, is_python=type_of(x)[1])
        for x, node in zip(models, nodes, strict=True)
    )
    return results if is_tuple else results[0]


@frozen
class _Reader:
    """Turns a callback's operand, which arrives as an array, into what the user passed."""

    is_array: bool
    is_python: bool

    def read(self, array: Any) -> Any:
        return array if self.is_array else array.item() if self.is_python else array[()]


def _deliver(answers: Any, targets: Any) -> None:
    """Copy a callback's results into `targets`, whose shapes and dtypes the user declared."""
    if not isinstance(answers, (tuple, list)) or len(answers) != len(targets):
        raise TypeError(f"the callback must return a tuple of {len(targets)}")
    for answer, target in zip(map(np.asarray, answers), targets, strict=True):
        if answer.shape != target.shape or not np.can_cast(answer.dtype, target.dtype, "same_kind"):
            found, wanted = (f"{x.dtype}{list(x.shape)}" for x in (answer, target))
            raise TypeError(f"the callback returned {found}, where {wanted} was declared")
        target[...] = answer
