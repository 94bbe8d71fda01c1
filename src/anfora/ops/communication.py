"""Messages between ranks. They are values here: the library loads and stores MPI's buffers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anfora.ir import Effect, Node, Op
from anfora.ir.types import INT, Tensor, Tuple, Type, expect, scalar
from anfora.ops.arrays.creation import stack
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.views import element_at
from anfora.ops.callback import call_python
from anfora.ops.containers import make_tuple
from anfora.ops.derivative_rules import STRUCTURAL

_TRANSPOSED = {"bcast": "reduce", "scatter": "gather", "allgather": "reduce_scatter_block"}
TRANSPOSES = {
    **_TRANSPOSED,
    **{reverse: action for action, reverse in _TRANSPOSED.items()},
    **{action: action for action in ("allreduce", "alltoall")},
}
"""Each collective's transpose, which a reverse pass runs. Any reduction must be a sum."""
SUMMING = ("reduce", "allreduce", "reduce_scatter_block")
"""The collectives that reduce, and so take an `op` such as "SUM"."""
DEALING = ("scatter", "alltoall")
"""The collectives that send each rank a different part, as point-to-point messages would."""

_ARRAYS = {
    **dict.fromkeys((*TRANSPOSES, "barrier", "count_holders"), slice(2)),
    **dict.fromkeys(("start_receive", "finish_receive"), slice(1)),
    "start_send": slice(1, 2),
    "finish_send": slice(0),
}
"""Which of `blank` and `sent` each action is given."""


def _infer(blank: Any, sent: Any, *envelope: Type, action: str, size: int, **_: Any) -> Type:
    expect(action in _ARRAYS, "there is no such action")
    expect(all(isinstance(x, Tensor) and len(x.shape) == 1 for x in (blank, sent)), "needs vectors")
    expect(blank.dtype == sent.dtype, "operands differ in dtype")
    expect(envelope == (scalar(INT),) * 4, "needs a request, a rank, a tag and a count")
    return Tuple((blank, *envelope))


def _reference(
    blank: Any, sent: Any, *envelope: Any, function: Callable[..., None], size: int, **options: Any
) -> tuple[Any, ...]:
    arrays, fields = [np.array(blank), np.array(sent)], np.array(envelope)
    function(fields, *arrays[_ARRAYS[options["action"]]], **options)
    return arrays[0], *fields


def _expand(
    blank: Node, sent: Node, *envelope: Node, function: Any, size: int, **options: Any
) -> Node:
    arrays, fields = [ref(blank), ref(sent)], ref(stack(*envelope, shape=(4,)))
    given = arrays[_ARRAYS[options["action"]]]
    call_python(fields, *given, function=partial(function, **options), borrows=True)
    return make_tuple(load(arrays[0]), *(load(element_at(fields, [n])) for n in range(4)))


communicate = Op(
    "communicate",
    _infer,
    _reference,
    derivative=STRUCTURAL,
    effects=Effect.OUTSIDE | Effect.FAIL | Effect.COMMUNICATE,
    expand=_expand,
)
"""(blank, sent, request, rank, tag, count) -> (received, request, rank, tag, count)

`function` is the endpoint of a communicator of `size` ranks. What is received is written over the
zeros of `blank`. The `action` is a collective, whose root is `rank`, or else one of these:

- `start_send` sends `count` elements, and `start_receive` makes room for as many. Each adds to a
  request, or gives a new one.
- `finish_send` waits for all of a request's messages.
- `finish_receive` waits for the next, and gives its true rank, tag and count.
- `count_holders` sends a report on a loss, and gives how many ranks hold that loss.
"""
