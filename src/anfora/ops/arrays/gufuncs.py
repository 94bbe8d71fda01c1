"""Calls of the C loops of NumPy's generalised ufuncs, which give exactly NumPy's results.

To an op, a complex array is a real one with a last axis of size 2. That is also its memory layout.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.types import BOOL, UNIT, DType, Ref, Type, expect
from anfora.llvm.code import Code, Integer
from anfora.llvm.externals import call_loop, find_ufunc, take_invalid_flag
from anfora.llvm.values import View, times
from anfora.ops.arrays.memory import allocate, load, ref, share
from anfora.ops.arrays.sizes import Size, sizes_of, split_sizes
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


class Gufunc:
    """A generalised ufunc, by its dotted `path`. Calling this builds a call of one of its loops.

    It declares `op(failed, *inputs, *outputs, types=...)`, where `types` names a loop, as "dd->d"
    does. Only a routine that `can_fail` sets `failed`. One that `overwrites` also writes its first
    input. The memory must be contiguous, unless the routine is `strided`.
    """

    def __init__(
        self, path: str, *, can_fail: bool = False, overwrites: bool = False, strided: bool = False
    ) -> None:
        self._is_strided = strided
        self.path, self.can_fail, self.ufunc = path, can_fail, find_ufunc(path)
        groups = re.findall(r"\((.*?)\)", self.ufunc.signature)
        self.core_axes: list[list[str]] = [re.findall(r"\w+", group) for group in groups]
        outputs = range(1 + self.ufunc.nin, 1 + self.ufunc.nargs)
        self.op = Op(
            f"{self.ufunc.__name__}_loop",
            self._infer,
            self._reference,
            derivative=LATE,
            effects=Effect.READ | Effect.WRITE,
            writes=(0, *[1] * overwrites, *outputs),
            emit=self._emit,
        )

    def loop_for(self, first_input: str) -> str:
        """The `types` of the first loop whose first input has this type code."""
        return next(str(loop) for loop in self.ufunc.types if loop[0] == first_input)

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
        pairs = zip(types.partition("->")[2], self.core_axes[self.ufunc.nin :], strict=True)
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

    def evaluate(self, types: str, *inputs: Any, out: Any = None) -> tuple[Any, ...]:
        """The same results as a call gives, computed on NumPy arrays."""
        pairs = zip(inputs, types, strict=False)
        given = [as_complex(x) if _is_complex(code) else x for x, code in pairs]
        errors: list[str] = []
        with np.errstate(all="ignore", invalid="call", call=lambda name, _: errors.append(name)):
            results = self.ufunc(*given, *out or (), signature=types)
        results = results if isinstance(results, tuple) else (results,)
        return (*map(as_pairs, results), *[np.bool_(bool(errors))] * self.can_fail)

    def _infer(self, failed: Any, *operands: Any, types: str) -> Type:
        expect(failed == Ref(BOOL, ()), "needs a flag")
        expect(types in self.ufunc.types, "there is no such loop")
        expect(all(isinstance(x, Ref) for x in operands), "needs memory")
        expect(self._is_strided or all(x.contiguous for x in operands), "needs dense memory")
        dtypes = list(map(_part_dtype, types.replace("->", "")))
        expect([x.dtype for x in operands] == dtypes, "the operands do not fit the loop")
        self.named_sizes(types, [x.shape for x in operands])
        return UNIT

    def _reference(self, failed: Any, *operands: Any, types: str) -> tuple[()]:
        pairs = zip(operands[self.ufunc.nin :], types.partition("->")[2], strict=True)
        out = [x.view(code)[..., 0] if _is_complex(code) else x for x, code in pairs]
        results = self.evaluate(types, *operands[: self.ufunc.nin], out=out)
        failed[...] = self.can_fail and results[-1]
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
            call_loop(code, self.path, types, operands, sizes, [*stack_steps, *core_steps])
        if self.can_fail:
            failed.write(take_invalid_flag(code))
