"""The ops that mark a reverse pass as one to run later: see `autodiff/reverse/deferral.py`.

A *pull* is one such run. Its entry gives it two float64 vectors, which hold the cotangents one
after another, and take the gradients likewise. The pass that `linearize` keeps is pulled in the
same way, with the arguments' tangents as its cotangents, and those of the results as its gradients.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from anfora.ir import Apply, Effect, Failure, Graph, Node, Op, integer
from anfora.ir.types import BOOL, FLOAT, INT, UNIT, Ref, Tensor, Tuple, Type, expect, scalar
from anfora.llvm import runtime
from anfora.llvm.code import I64, POINTER, Code, Value
from anfora.llvm.values import View
from anfora.ops.arrays.memory import load, store
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at, element_count, reshaped, sliced, with_type
from anfora.ops.containers import make_tuple
from anfora.ops.control import arms_of
from anfora.ops.derivative_rules import LATE, ZERO
from anfora.ops.elementwise.arithmetic import cast

_COTANGENTS, _GRADIENTS = range(2)
MAY_GUESS_OFFSET = 32
"""In a pull's request, the address and the size of each vector come before this flag."""
_WRONG_SIZE = Failure.saying(ValueError, "a pullback was given a vector of the wrong size")


def _no_reference(*_: Any, **__: Any) -> Any:
    raise TypeError("only a pull of native code has cotangents and gradients")


def _expect_reals(types: Sequence[Type]) -> None:
    expect(all(isinstance(x, Tensor) and x.dtype.kind == "f" for x in types), "needs real tensors")


def _parts(models: Sequence[Node], which: int) -> list[Node]:
    """Views that divide the pull's vector `which` into arrays with the shapes of `models`."""
    counts = list(map(element_count, models))
    *starts, size = itertools.accumulate(counts, initial=integer(0))
    vector = pull_vector(size, which=which)
    return [
        reshaped(sliced(vector, 0, start, count), sizes_of(model))
        if model.shape
        else element_at(vector, [start])
        for model, start, count in zip(models, starts, counts, strict=True)
    ]


def _infer_take(*models: Type) -> Type:
    _expect_reals(models)
    return Tuple(models)


def _expand_take(*models: Node) -> Node:
    pairs = zip(_parts(models, _COTANGENTS), models, strict=True)
    return make_tuple(*(with_type(cast(load(part), dtype=x.dtype), x.type) for part, x in pairs))


take_cotangents = Op(
    "take_cotangents",
    _infer_take,
    _no_reference,
    derivative=ZERO,
    effects=Effect.FAIL,
    expand=_expand_take,
)
"""The pull's cotangents, with the shapes and dtypes of the operands."""


def _infer_give(*gradients: Type) -> Type:
    _expect_reals(gradients)
    return UNIT


def _expand_give(*gradients: Node) -> Node:
    for part, gradient in zip(_parts(gradients, _GRADIENTS), gradients, strict=True):
        store(part, cast(gradient, dtype=FLOAT))
    return make_tuple()


give_gradients = Op(
    "give_gradients",
    _infer_give,
    _no_reference,
    derivative=ZERO,
    effects=Effect.FAIL,
    expand=_expand_give,
)
"""Ends a pull, with these results."""


def _infer_vector(size: Type, *, which: int) -> Type:
    expect(size == scalar(INT) and which in (_COTANGENTS, _GRADIENTS), "needs an i64, and 0 or 1")
    return Ref(FLOAT, (None,))


def _emit_vector(code: Code, node: Apply, size: Value) -> View:
    context = runtime.context(code)
    pair = code.offset(code.load(POINTER, context, runtime.CONTEXT_KEPT), 16 * node.attrs["which"])
    runtime.fail_if(code.load(I64, pair, 8).differs(size), _WRONG_SIZE, node.position)
    return View(FLOAT, context, code.load(POINTER, pair), (size,), (1,))


pull_vector = Op(
    "pull_vector",
    _infer_vector,
    _no_reference,
    derivative=LATE,
    effects=Effect.FAIL,
    extent=lambda node, axis: node.args[0],
    emit=_emit_vector,
)
"""The pull's cotangents if `which` is 0, or else its gradients. The size is checked."""

is_pulled = Op(
    "is_pulled",
    lambda: scalar(BOOL),
    lambda: False,
    derivative=ZERO,
    effects=Effect.FAIL,
    emit=lambda code, node: None,  # The back end emits the branch on it specially.
)
"""The condition of the branch whose first arm holds a reverse pass that is kept for later.

It is false in the call itself. Each pull then runs that arm, from the state that the call left.
"""


def _emit_may_guess(code: Code, node: Apply) -> Value:
    request = code.load(POINTER, runtime.context(code), runtime.CONTEXT_KEPT)
    return code.load(I64, request, MAY_GUESS_OFFSET).differs(0)


may_guess = Op(
    "may_guess",
    lambda: scalar(BOOL),
    lambda: False,
    derivative=LATE,
    effects=Effect.FAIL,
    emit=_emit_may_guess,
)
"""Whether the pull may speculate. If it then raises `WrongGuessError`, it is made again without."""


def deferred_arm(node: Apply) -> Graph | None:
    """The code of a pull, if the statement is the branch that holds it."""
    arms = arms_of(node)
    return arms[1] if arms and isinstance(arms[0], Apply) and arms[0].op is is_pulled else None


def pulled_arm(entry: Graph) -> Graph | None:
    """The code of a program's pull, if it has one."""
    return next(filter(None, map(deferred_arm, entry.body())), None)


def _emit_keep(code: Code, node: Apply, view: View) -> None:
    if node.attrs["is_written"]:
        code.store(view.block, runtime.KIND_RESTORED, runtime.HEADER_KIND)


keep = Op(
    "keep",
    lambda memory, is_written: UNIT,
    lambda memory, is_written: (),
    derivative=LATE,
    effects=Effect.FAIL,
    emit=_emit_keep,
)
"""Marks new memory as used by later pulls. If it `is_written`, each pull starts by restoring it."""
