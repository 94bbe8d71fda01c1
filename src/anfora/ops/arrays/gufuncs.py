"""Calls of the C loops of NumPy's generalised ufuncs, which give exactly NumPy's results.

To an op, a complex array is a real one with a last axis of size 2. That is also its memory layout.

These ufuncs are private. So each is declared here as it is expected to be, and is looked up only
when code is built. An op whose ufunc is not there expands to `in_python` instead.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.types import BOOL, UNIT, DType, Ref, Type, expect
from anfora.llvm.code import Code, Integer
from anfora.llvm.externals import call_loop, find_ufunc, take_invalid_flag, ufunc_with_loops
from anfora.llvm.values import View, times
from anfora.ops.arrays.memory import allocate, load, ref, share
from anfora.ops.arrays.sizes import Size, sizes_of, split_sizes
from anfora.ops.callback import call_python
from anfora.ops.derivative_rules import LATE


def _is_complex(code: str) -> bool:
    return np.dtype(code).kind == "c"


def _part_dtype(code: str) -> DType:
    return np.zeros(0, code).real.dtype


def as_complex(pairs: Any) -> Any:
    """The complex NumPy array for a real one whose last axis holds the two parts."""
    return np.ascontiguousarray(pairs).view(np.result_type(pairs, 1j))[..., 0]


def as_pairs(array: Any) -> Any:
    """The inverse of `as_complex`. A real array stays as it is."""
    return np.stack([array.real, array.imag], axis=-1) if np.iscomplexobj(array) else array


def new_memory(dtype: DType, sizes: Sequence[Size]) -> Node:
    shape, unknown = split_sizes(sizes)
    return allocate(*unknown, dtype=dtype, shape=shape)


def _in_memory(x: Node) -> Node:
    if isinstance(x.type, Ref):
        return x
    return share(x) if x.shape else ref(x)


def in_python(
    op: Op, results: Sequence[tuple[DType, Sequence[Size]]], *operands: Node, **attrs: Any
) -> list[Node]:
    """The results of a pure op, of these dtypes and sizes, from its reference, run by CPython."""
    memory = [new_memory(*result) for result in results]
    function = partial(_fill_by_reference, op, attrs, len(memory))
    call_python(*memory, *map(ref, operands), function=function, borrows=True)
    return list(map(load, memory))


def _fill_by_reference(op: Op, attrs: dict[str, Any], count: int, *arrays: Any) -> None:
    with np.errstate(all="ignore"):
        found = op.reference(*(x[()] for x in arrays[count:]), **attrs)
    values = found if isinstance(found, tuple) else (found,)
    for target, value in zip(arrays[:count], values, strict=True):
        target[...] = value


def _core_axes(signature: str) -> list[list[str]]:
    return [re.findall(r"\w+", group) for group in re.findall(r"\((.*?)\)", signature)]


class Gufunc:
    """A generalised ufunc, by its dotted `path`. Calling this builds a call of one of its loops.

    It declares `op(failed, *inputs, *outputs, types=...)`, where `types` is one of the `loops`,
    such as "dd->d". Only a routine that `can_fail` sets `failed`. One that `overwrites` also writes
    its first input. The memory must be contiguous, unless the routine is `strided`.

    NumPy 2.0 has some as `twins`: two ufuncs with the same loops, for wide matrices and for tall.
    """

    def __init__(
        self,
        path: str,
        signature: str,
        *loops: str,
        twins: tuple[str, ...] = (),
        can_fail: bool = False,
        overwrites: bool = False,
        strided: bool = False,
    ) -> None:
        module, _, self.name = path.rpartition(".")
        self._spellings = (path, path), tuple(f"{module}.{name}" for name in twins)
        self._loops, self._is_strided, self.can_fail = loops, strided, can_fail
        self.core_axes, self.input_count = _core_axes(signature), loops[0].index("-")
        outputs = range(1 + self.input_count, 1 + len(self.core_axes))
        self.op = Op(
            f"{self.name}_loop",
            self._infer,
            self._reference,
            derivative=LATE,
            effects=Effect.READ | Effect.WRITE,
            writes=(0, *[1] * overwrites, *outputs),
            emit=self._emit,
        )

    def _is_as_declared(self, path: str) -> bool:
        if (ufunc := ufunc_with_loops(path, *self._loops)) is None:
            return False
        axes, count = _core_axes(ufunc.signature or ""), self.input_count
        has_ranks = [*map(len, axes)] == [*map(len, self.core_axes)]
        return has_ranks and axes[:count] == self.core_axes[:count]

    def _paths(self) -> tuple[str, ...]:
        """Of the installed ufuncs for wide and for tall matrices. Empty if there are none."""
        return next((x for x in self._spellings if all(map(self._is_as_declared, x))), ())

    def is_installed(self) -> bool:
        return bool(self._paths())

    def loop_for(self, first_input: str) -> str:
        """The `types` of the loop whose first input has this type code."""
        return next(loop for loop in self._loops if loop[0] == first_input)

    def _split(self, types: str, n: int, per_axis: Sequence[Any]) -> tuple[Any, Any]:
        """What belongs to the stacking axes of operand `n`, and what to its core axes."""
        end = len(per_axis) - _is_complex(types.replace("->", "")[n])
        start = end - len(self.core_axes[n])
        return per_axis[:start], per_axis[start:end]

    def named_sizes(self, types: str, shapes: Sequence[Sequence[Any]]) -> dict[str, Any]:
        """The sizes of the core axes, in the order in which the signature first names them."""
        sizes: dict[str, Any] = {}
        for n, shape in enumerate(shapes):
            for name, size in zip(self.core_axes[n], self._split(types, n, shape)[1], strict=True):
                sizes.setdefault(name, size)
        return sizes

    def outputs(self, types: str, sizes: dict[str, Any]) -> list[tuple[DType, tuple[Any, ...]]]:
        """The dtype and core shape of each output."""
        pairs = zip(types.partition("->")[2], self.core_axes[self.input_count :], strict=True)
        return [
            (_part_dtype(code), (*(sizes[name] for name in axes), *[2] * _is_complex(code)))
            for code, axes in pairs
        ]

    def __call__(self, types: str, *inputs: Node, **output_sizes: Size) -> list[Node]:
        """The outputs, then the failure flag if it `can_fail`. An input may be a reference."""
        shapes = [sizes_of(x) for x in inputs]
        stack = self._split(types, 0, shapes[0])[0]
        wanted = self.outputs(types, {**output_sizes, **self.named_sizes(types, shapes)})
        outputs = [new_memory(dtype, [*stack, *core]) for dtype, core in wanted]
        failed = new_memory(BOOL, [])
        self.op(failed, *map(_in_memory, inputs), *outputs, types=types)
        return [load(x) for x in (*outputs, *[failed] * self.can_fail)]

    def _infer(self, failed: Any, *operands: Any, types: str) -> Type:
        expect(failed == Ref(BOOL, ()), "needs a flag")
        expect(types in self._loops and self.is_installed(), "there is no such loop")
        expect(all(isinstance(x, Ref) for x in operands), "needs memory")
        expect(self._is_strided or all(x.contiguous for x in operands), "needs dense memory")
        dtypes = list(map(_part_dtype, types.replace("->", "")))
        expect([x.dtype for x in operands] == dtypes, "the operands do not fit the loop")
        self.named_sizes(types, [x.shape for x in operands])
        return UNIT

    def _reference(self, failed: Any, *operands: Any, types: str) -> tuple[()]:
        pairs = zip(operands, types.replace("->", ""), strict=True)
        arrays = [x.view(code)[..., 0] if _is_complex(code) else x for x, code in pairs]
        sizes = self._split(types, 0, operands[0].shape)[1]
        ufunc, errors = find_ufunc(self._paths()[sizes[0] > sizes[-1]]), []
        with np.errstate(all="ignore", invalid="call", call=lambda name, _: errors.append(name)):
            ufunc(*arrays, signature=types)
        failed[...] = self.can_fail and bool(errors)
        return ()

    def _emit(self, code: Code, node: Apply, failed: View, *views: View) -> None:
        types = node.attrs["types"]
        stack_steps: list[Integer] = []
        core_steps: list[Integer] = []
        for n, view in enumerate(views):
            steps = [times(stride, view.dtype.itemsize) for stride in view.strides]
            stack, core = self._split(types, n, steps)
            stack_steps.append(stack[-1] if stack else 0)
            core_steps += core
        count = math.prod(self._split(types, 0, views[0].shape)[0])
        sizes = [count, *self.named_sizes(types, [view.shape for view in views]).values()]
        if self.can_fail:  # NumPy's loops report failure by this flag, so it is cleared first.
            take_invalid_flag(code)
        with code.when(code.integer(count) > 0):
            operands = [view.data for view in views]
            call_loop(code, self._paths()[0], types, operands, sizes, [*stack_steps, *core_steps])
        if self.can_fail:
            failed.write(take_invalid_flag(code))
