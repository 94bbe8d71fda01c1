"""Calls from compiled code back into Python, for what cannot be compiled."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from anfora.boundary.journal import JOURNAL, Journal, PythonCall
from anfora.ir import OPS, Apply, Effect, Graph, Node, Op, Program, active_builder
from anfora.ir.types import INT, UNIT, DType, Ref, Tensor, Tuple, Type, expect, scalar
from anfora.llvm import runtime
from anfora.llvm.code import I64, Code, Value
from anfora.llvm.values import View
from anfora.ops.arrays.memory import load, ref
from anfora.ops.containers import make_tuple
from anfora.ops.derivative_rules import LATE, UNKNOWN, ZERO


def _infer(*operands: Type, function: Callable[..., Any], outputs: int, **_: Any) -> Type:
    expect(all(isinstance(x, Tensor) for x in operands), "needs tensors")
    return Tuple(operands[:outputs])


def request_of(
    site: Any, function: Callable[..., Any], outputs: int, key: Any = None, **_: Any
) -> PythonCall:
    """The journal's description of a `callback` node, from its site and its attributes."""
    return PythonCall(function, outputs, function if key is None else key, site)


def _reference(*values: Any, **attrs: Any) -> tuple[Any, ...]:
    arrays = [np.array(value) for value in values]
    call_through_journal(None, *arrays, **attrs)
    return tuple(array[()] for array in arrays[: attrs["outputs"]])


def call_through_journal(site: Any, *arrays: Any, **attrs: Any) -> None:
    """Calls the callback, or takes its results from the journal. They go into the first arrays."""
    book = JOURNAL.get() or Journal()
    book.position = book.call(book.position, request_of(site, **attrs), arrays)


def _expand(*values: Node, **attrs: Any) -> Node:
    arrays, site = list(map(ref, values)), active_builder().position
    call_python(*arrays, function=partial(call_through_journal, site, **attrs))
    return make_tuple(*map(load, arrays[: attrs["outputs"]]))


callback = Op(
    "callback",
    _infer,
    _reference,
    derivative=UNKNOWN,
    effects=Effect.FAIL | Effect.OUTSIDE,
    expand=_expand,
)
"""Hands `function` a copy of each operand, and gives what it leaves in the first `outputs`.

A second run takes the results from the journal, which treats callbacks with equal `key`s as one
function. `sees_writes` says that the function may also read what the program has written to its
inputs.
"""


def calls_back(graph: Graph) -> bool:
    """Whether a graph calls Python, or draws, through the journal."""
    return any(map(is_journalled, Program(graph).nodes()))


def is_journalled(node: Apply) -> bool:
    """Whether the journal sees to it that a second run of this statement has no second effect."""
    return node.op in (callback, OPS["call_host"], OPS["draw"])


def _infer_journal(operand: Type, *, action: str) -> Type:
    expect(action in ("open", "close", "mark", "seek"), "there is no such action")
    expect(operand == scalar(INT), "needs an i64")
    return operand


def act_on_journal(word: Any, *, action: str) -> Any:
    """Runs the op `journal`. The 0-d array `word` holds the operand, and takes the result."""
    book = JOURNAL.get() or Journal()
    book.position, word[()] = book.act(book.position, action, int(word))
    return word[()]


def _expand_journal(operand: Node, *, action: str) -> Node:
    call_python(word := ref(operand), function=partial(act_on_journal, action=action))
    return load(word)


journal = Op(
    "journal",
    _infer_journal,
    lambda operand, action: act_on_journal(np.array(operand), action=action),
    derivative=ZERO,
    effects=Effect.FAIL | Effect.OUTSIDE,
    expand=_expand_journal,
)
"""Steers the call's journal of callbacks. The `action` is one of these:

- `open` and `close` enclose a derivative. The journal is kept until the outermost one closes.
- `mark` gives the position from which what follows can be run again.
- `seek` goes to the position that is its operand, and gives the one that it has left.
"""


def _infer_call(*arrays: Any, function: Callable[..., Any], borrows: bool = False) -> Type:
    expect(all(isinstance(x, Ref) and x.contiguous for x in arrays), "needs dense memory")
    words = sum(1 + array.shape.count(None) for array in arrays)
    expect(words <= runtime.MOST_REPORTED_VALUES, "too many arrays for one call")
    return UNIT


def words_of(code: Code, views: Sequence[View], types: Sequence[Ref]) -> list[Value]:
    """What `call_on_memory` takes for these arrays."""
    words = []
    for view, type_ in zip(views, types, strict=True):
        sizes = (size for size, known in zip(view.shape, type_.shape, strict=True) if known is None)
        words += [view.data.to("ptrtoint", I64), *map(code.integer, sizes)]
    return words


def _emit_call(code: Code, node: Apply, *views: View) -> None:
    types: Any = tuple(arg.type for arg in node.args)
    words = words_of(code, views, types)
    caller = call_on_memory if node.attrs.get("borrows") else call_on_copies
    call = partial(caller, node.attrs["function"], types)
    runtime.call_python(code, call, [(word, INT) for word in words], as_ints=True)


def call_on_memory(function: Callable[..., Any], types: tuple[Ref, ...], *words: Any) -> Any:
    """Calls `function` on NumPy views of native memory.

    `words` are each array's address, followed by those of its sizes that its type leaves open.
    """
    remaining, arrays = iter(words), []
    for type_ in types:
        address = next(remaining)
        shape = [next(remaining) if known is None else known for known in type_.shape]
        arrays.append(_array_at(address, type_.dtype, *shape))
    return function(*arrays)


def call_on_copies(function: Callable[..., Any], types: tuple[Ref, ...], *words: Any) -> None:
    """As `call_on_memory`, but on copies that `function` may keep. Its writes are copied back."""

    def on_copies(*borrowed: Any) -> None:
        function(*(copies := [array.copy() for array in borrowed]))
        for array, copy in zip(borrowed, copies, strict=True):
            array[...] = copy

    call_on_memory(on_copies, types, *words)


@lru_cache(maxsize=64)  # A loop of small calls passes the same few again and again.
def _array_at(address: int, dtype: DType, *shape: int) -> Any:
    memory: Any = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memory)


call_python = Op(
    "call_python",
    _infer_call,
    lambda *arrays, function, borrows=False: function(*arrays) or (),
    derivative=LATE,
    effects=Effect.READ | Effect.WRITE | Effect.FAIL | Effect.OUTSIDE,
    writes=tuple(range(runtime.MOST_REPORTED_VALUES)),
    emit=_emit_call,
)
"""Hands `function` the arrays. They are copies that it may keep, unless it only `borrows` them."""
