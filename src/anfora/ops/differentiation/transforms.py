"""The ops behind forward mode, replays, checkpoints and custom rules. None reaches a back end."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.op import FREE, Elements, Index
from anfora.ir.types import BOOL, FLOAT, INT, Tensor, Tuple, Type, expect, scalar
from anfora.ops.arrays.sizes import same_extent
from anfora.ops.control import call, transform
from anfora.ops.derivative_rules import STRUCTURAL, ZERO, Tangent

UNIONS = Tensor(FLOAT, (None, 2))


def _results(function: Type, args: tuple[Type, ...]) -> tuple[Type, ...]:
    return call.infer(function, *args).items  # type: ignore[attr-defined, no-any-return]


def _infer_jvp(
    function: Type,
    *args: Type,
    outputs: int,
    directions: int,
    is_deferred: bool = False,
    is_structural: bool = False,
    is_held: bool = False,
) -> Type:
    results = _results(function, args)
    expect(len(args) % (1 + directions) == 0, "needs a tangent for each argument and direction")
    expect(all(isinstance(x, Tensor) for x in results[:outputs]), "an output is not a tensor")
    return Tuple((*[UNIONS] * is_structural, *results[:outputs] * directions, *results))


def _fixed_by_jvp(node: Apply) -> tuple[int, int]:
    outputs, directions = node.attrs["outputs"], node.attrs["directions"]
    return outputs, node.attrs.get("is_structural", False) + outputs * (1 + directions)


jvp = transform(
    "jvp",
    _infer_jvp,
    _fixed_by_jvp,
    "expand_gradients",
)
"""Calls a graph once. Gives the tangents of its first `outputs` results, then its results.

The arguments are the point, and then its tangents in each direction, which the graph ignores. If it
`is_deferred`, the graph ends with a `take_cotangents`, whose results are the tangents instead.
If it `is_structural`, tangents stand for sets, and their unions come first. See Note [Structure].
`is_held` says that a solver takes it for its own ends.
"""

record = transform(
    "record",
    lambda function, *args, is_replayed=False: Tuple((scalar(INT), *_results(function, args))),
    lambda node: (1, 2),
    "expand_replays",
)
"""Calls a graph. Gives a token for `replay`, then the results.

`is_replayed` promises that a replay at the same point follows, which fails wherever this would.
"""


def _no_reference(*_: Any, **__: Any) -> Any:
    raise TypeError("`replay` means what expand_replays makes of it: run that pass first")


replay = Op(
    "replay",
    lambda token, *args, type: type,
    _no_reference,
    derivative=STRUCTURAL,
    effects=Effect.ALLOCATE,
    lowered_by="expand_replays",
)
"""The first result of a recorded graph at other arguments.

It sees the memory that the recorded call saw, and has no effect of its own but to fail.
"""

checkpoint = transform(
    "checkpoint",
    lambda function, memory=None, is_optional=False: Tuple(_results(function, ())),
    lambda node: (0, 0),
    "erase_rules",
)
"""Calls a graph, which a reverse pass runs again rather than keep what it computed.

With `memory`, a budget in bytes, stretches of the graph's loops are run again instead. One that
`is_optional` is dropped unless it can be made of values alone, with no table for its state.
"""

# A custom rule is a branch on `is_differentiated`. Its first arm ties derivatives to values by
# `detach`, `perturbation` and `attach`. Each takes the branch's condition as a last operand, its
# flag, which tells which derivative it is for.


def _element_of_mark(at: Elements, node: Apply, i: Index) -> Node:
    return node.op(*(at.read(x, i) if x.shape else x for x in node.args), **node.attrs)


def mark(name: str, reference: Any, derivative: Any, **facts: Any) -> Op:
    """An op that only derivatives read. Its type is that of its first operand."""

    def infer(x: Type, *others: Type, **_: Any) -> Type:
        expect(isinstance(x, Tensor) and x.dtype.kind == "f", "needs a real tensor")
        return x

    facts = {"infer": infer, "extent": same_extent, "cost": FREE, **facts}
    facts.setdefault("element", _element_of_mark)
    return Op(name, reference=reference, derivative=derivative, lowered_by="erase_rules", **facts)


is_differentiated = mark(
    "is_differentiated",
    lambda *_: False,
    STRUCTURAL,
    infer=lambda *_: scalar(BOOL),
    cost=1,
    element=None,
)
"""Becomes true when a derivative is taken in which an operand is active."""
detach = mark("detach", lambda x, flag: x, STRUCTURAL)
"""The same value, as a constant to the derivative that sets the flag."""
perturbation = mark("perturbation", lambda x, flag: np.zeros_like(x), Tangent(lambda _, t, f: t))
"""Zero, but with the derivative of its operand. A rule takes this for a tangent."""
attach = mark("attach", lambda y, dy, flag: y, Tangent(lambda _, ty, tdy, flag: tdy))
"""The first operand, but with the derivative of the second."""
stop_gradient = mark("stop_gradient", lambda x: x, ZERO)
"""The same value, as a constant to every derivative."""


def with_slopes_of(model: Node, value: Node) -> Node:
    """`value`, with the derivatives of `model`, a formula that equals it but for rounding."""
    return attach(stop_gradient(value), model, False)


def _infer_attach_pullback(function: Type, *args: Type, outputs: int) -> Type:
    expect(_results(function, args) == args[outputs:-1], "needs a cotangent for each input")
    return Tuple(args[:outputs])


attach_pullback = transform(
    "attach_pullback",
    _infer_attach_pullback,
    lambda node: (len(node.args) - 2 - node.attrs["outputs"], node.attrs["outputs"]),
    "expand_gradients",
)
"""(graph, *outputs, *inputs, flag) -> outputs, with a custom rule for reverse mode.

The graph maps the outputs' cotangents to those of the inputs, and only a reverse pass runs it. The
flag is that of `attach`.
"""
