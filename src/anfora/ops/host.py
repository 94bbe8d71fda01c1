"""The op by which compiled code has CPython do something. `frontend/host/` makes its functions."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.types import FLOAT, INT, Tensor, Tuple, Type, expect, scalar
from anfora.llvm import runtime
from anfora.llvm.code import DOUBLE, I64, Code, Value
from anfora.ops.arrays.memory import allocate_like, load, ref
from anfora.ops.callback import call_on_memory, words_of
from anfora.ops.containers import items_of, make_tuple
from anfora.ops.derivative_rules import LATE, ZERO

Counts: TypeAlias = tuple[int, int]
"""How many words, and how many reals."""
Answer: TypeAlias = tuple[Sequence[int], Sequence[Any]] | BaseException


def _scalars(counts: Counts) -> tuple[Type, ...]:
    return (scalar(INT),) * counts[0] + (scalar(FLOAT),) * counts[1]


def _padded(results: tuple[Sequence[Any], Sequence[Any]], gives: Counts) -> list[Any]:
    return [x for own, n in zip(results, gives, strict=True) for x in (*own, *[0] * (n - len(own)))]


def _infer_run(*operands: Type, given: Counts, gives: Counts, **_: Any) -> Type:
    expect(operands[: sum(given)] == _scalars(given), "needs its words and reals first")
    return Tuple(_scalars(gives))


def _run(*values: Any, function: Callable[..., Any], given: Counts, gives: Counts) -> Any:
    numbers = [x.item() for x in values[: sum(given)]]
    answer = function(numbers[: given[0]], numbers[given[0] :], *values[sum(given) :])
    if isinstance(answer, BaseException):
        raise answer
    pairs: Any = zip(_scalars(gives), _padded(answer, gives), strict=True)
    return tuple(type_.dtype.type(x) for type_, x in pairs)


def run_on_memory(
    function: Callable[..., Any], given: Counts, gives: Counts, types: Any, block: int, *words: int
) -> BaseException | None:
    """The same for machine code, whose scalars come and go in a block on its stack."""
    memory = (ctypes.c_int64 * max(sum(given), sum(gives))).from_address(block)
    numbers = struct.unpack_from("{}q{}d".format(*given), memory)
    call = partial(function, numbers[: given[0]], numbers[given[0] :])
    answer = call_on_memory(call, types, *words) if types else call()
    if isinstance(answer, BaseException):
        return answer
    struct.pack_into("{}q{}d".format(*gives), memory, 0, *_padded(answer, gives))
    return None


def _emit(code: Code, node: Apply, *values: Any) -> tuple[Value, ...]:
    function, given, gives = (node.attrs[name] for name in ("function", "given", "gives"))
    count = sum(given)
    block = code.slot(f"[{max(count, sum(gives), 1)} x i64]")
    for n, value in enumerate(values[:count]):
        code.store(block, value, 8 * n)
    types: Any = tuple(arg.type for arg in node.args[count:])
    words = [block.to("ptrtoint", I64), *words_of(code, values[count:], types)]
    call = partial(run_on_memory, function, given, gives, types)
    runtime.call_python(code, call, [(word, INT) for word in words], as_ints=True)
    return tuple(
        code.load(I64 if n < gives[0] else DOUBLE, block, 8 * n) for n in range(sum(gives))
    )


run_host = Op(
    "run_host",
    _infer_run,
    _run,
    derivative=LATE,
    effects=Effect.READ | Effect.WRITE | Effect.FAIL | Effect.OUTSIDE,
    writes=tuple(range(runtime.MOST_REPORTED_VALUES)),
    emit=_emit,
)
"""`call_host` with references in place of its tensors."""


def _infer(*operands: Type, outputs: int, given: Counts, gives: Counts, **_: Any) -> Type:
    expect(all(isinstance(x, Tensor) for x in operands), "needs tensors")
    _infer_run(*operands[outputs:], given=given, gives=gives)
    return Tuple((*_scalars(gives), *operands[:outputs]))


def _reference(
    *values: Any, function: Any, outputs: int, given: Counts, gives: Counts, **marks: Any
) -> tuple[Any, ...]:
    filled, end = list(map(np.array, values[:outputs])), outputs + sum(given)
    operands = *values[outputs:end], *filled, *values[end:]
    scalars = _run(*operands, function=partial(function, **marks), given=given, gives=gives)
    return *scalars, *(array[()] for array in filled)


def _expand(
    *values: Node, function: Any, outputs: int, given: Counts, gives: Counts, **marks: Any
) -> Node:
    filled, end = list(map(allocate_like, values[:outputs])), outputs + sum(given)
    operands = *values[outputs:end], *filled, *map(ref, values[end:])
    scalars = run_host(*operands, function=partial(function, **marks), given=given, gives=gives)
    return make_tuple(*items_of(scalars), *map(load, filled))


call_host = Op(
    "call_host",
    _infer,
    _reference,
    derivative=ZERO,
    effects=Effect.FAIL | Effect.OUTSIDE,
    expand=_expand,
)
"""(*models, *words, *reals, *tensors) -> (*words, *reals, *tensors like the `outputs` models).

It calls `function(words, reals, *arrays)`, and lends it the arrays to fill and then its tensors.
That keeps the journal itself. It gives words and reals, or an exception to raise. Any further
attributes are the marks of Note [Cut derivatives].
"""
