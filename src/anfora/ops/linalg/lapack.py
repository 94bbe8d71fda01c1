"""Declares a pure op whose work is one call of LAPACK, on copies in column-major order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, COMPLEX, FLOAT, INT, UNIT, DType, Ref, Tensor, Tuple, Type, expect
from anfora.llvm.code import I64, Code, Value
from anfora.llvm.externals import call_linalg, lapack_integer
from anfora.llvm.values import View
from anfora.ops.arrays.gufuncs import as_complex, as_pairs, new_memory
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import transpose, with_type
from anfora.ops.derivative_rules import LATE
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.linalg.factorisations import expect_matrix, typed_as

Result: TypeAlias = "int | tuple[DType, Sequence[Any]]"
"""The position of the operand that LAPACK overwrites, or the dtype and sizes of new memory."""

BLOCK = 64
"""The work space for each row, in numbers, that lets a routine work by blocks."""
_FLOATS_PER_ROW, _INTEGERS_PER_ROW = 2 * BLOCK + 32, 16


@dataclass
class Call:
    """What the code of one call has to work with, besides its operands and results."""

    code: Code
    size: Value
    """The length of the first operand."""
    is_complex: bool
    status: Value
    """The address of LAPACK's `info`."""
    _floats: View
    _integers: View
    _floats_taken: int = 0
    _integers_taken: int = 0

    def __call__(self, routine: str, *args: Any) -> None:
        """Calls the real or the complex routine, with `status` as its last argument."""
        call_linalg(self.code, COMPLEX if self.is_complex else FLOAT, routine, *args, self.status)

    def reals(self, per_row: int = 1) -> Value:
        """Work space of its own."""
        start, self._floats_taken = self._floats_taken, self._floats_taken + per_row
        assert self._floats_taken <= _FLOATS_PER_ROW
        return self._floats.moved(self.size * start)

    def numbers(self, per_row: int = 1) -> Value:
        """Work space that is complex if the routine is."""
        return self.reals(per_row * (1 + self.is_complex))

    def integers(self, per_row: int = 1) -> Value:
        start, self._integers_taken = self._integers_taken, self._integers_taken + per_row
        assert self._integers_taken <= _INTEGERS_PER_ROW
        return self._integers.moved(self.size * start)

    def eigenvalues(self) -> tuple[Value, ...]:
        """Work space for them. The real routines take the real and the imaginary parts apart."""
        return (self.numbers(),) if self.is_complex else (self.reals(), self.reals())

    def work(self) -> tuple[Value, Value]:
        """LAPACK's `work` and `lwork`."""
        return self.numbers(BLOCK), self.size * BLOCK


def require_success(status: int) -> None:
    """For a reference that calls LAPACK itself."""
    if status:
        raise ValueError(f"LAPACK gave the status {status}")


def _order(array: Any) -> tuple[int, ...]:
    """The axes that swap rows and columns."""
    return (1, 0, 2)[: array.ndim] if array.ndim > 1 else tuple(range(array.ndim))


def _swapped(array: Node) -> Node:
    return transpose(array, order=_order(array)) if array.ndim > 1 else array


def _for_lapack(dtype: DType) -> DType:
    return lapack_integer() if dtype == INT else dtype


def lapack_op(
    name: str,
    results: Callable[..., Sequence[Result]],
    compute: Callable[..., Sequence[Any]],
    emit: Callable[..., None],
    *,
    can_fail: bool = True,
    **facts: Any,
) -> Op:
    """Declares an op, and the one on memory that it expands to.

    - `results` is a function of the operands' shapes.
    - `compute` is the reference. It takes and gives complex matrices as such, and not as pairs.
      It raises `ValueError` where LAPACK would fail.
    - `emit` takes a `Call`, the views of the operands, those of the new results, and attributes.

    The first operand says whether the routine is complex. Nothing is called if a matrix is empty.
    If the op `can_fail`, a last result says whether it has. A lone result is not in a tuple.
    """

    def types_of(operands: Sequence[Any]) -> list[Any]:
        shapes = [x.shape for x in operands]
        found = [
            (operands[x].dtype, shapes[x]) if isinstance(x, int) else x for x in results(*shapes)
        ]
        return [Tensor(dtype, tuple(shape)) for dtype, shape in [*found, *[(BOOL, ())] * can_fail]]

    def infer(*operands: Any, **_: Any) -> Any:
        expect(all(isinstance(x, Tensor) for x in operands), "needs tensors")
        for matrix in (x for x in operands if len(x.shape) > 1):
            expect_matrix(matrix)
        types = types_of(operands)
        return Tuple(tuple(types)) if len(types) > 1 else types[0]

    def evaluate(operands: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
        zeros = [np.zeros(x.shape, x.dtype)[()] for x in types_of(operands)]
        if not all(x.size for x in operands if x.ndim > 1):
            return zeros
        try:
            found = compute(*(as_complex(x) if x.ndim == 3 else x for x in operands), **attrs)
        except ValueError:
            return [*zeros[:-1], np.True_] if can_fail else [x * np.nan for x in zeros]
        return [*map(as_pairs, found), *[np.False_] * can_fail]

    def reference(*operands: Any, **attrs: Any) -> Any:
        found = evaluate(operands, attrs)
        return tuple(found) if len(found) > 1 else found[0]

    def result_memory(memory: Sequence[Any], wanted: Sequence[Result]) -> list[Any]:
        """Where each result lies, and then the flag of failure."""
        new = iter(memory[arity:])
        return [*(memory[x] if isinstance(x, int) else next(new) for x in wanted), next(new)]

    # The op on memory takes the operands, the new results, the flag, and the two work spaces.

    def infer_in_place(*memory: Any, **_: Any) -> Type:
        expect(all(isinstance(x, Ref) and x.contiguous for x in memory), "needs dense memory")
        return UNIT

    def reference_in_place(*memory: Any, **attrs: Any) -> tuple[()]:
        meant = [x.transpose(_order(x)) for x in memory]
        targets = result_memory(meant, results(*(x.shape for x in meant[:arity])))
        for target, value in zip(targets, evaluate(meant[:arity], attrs), strict=False):
            target[...] = value
        return ()

    def emit_in_place(code: Code, node: Apply, *views: View) -> None:
        *arrays, failed, floats, integers = views
        size, status = code.integer(arrays[0].shape[0]), code.spill(code.integer(0))
        has_work = size > 0
        for matrix in (x for x in arrays[1:arity] if len(x.shape) > 1):
            has_work &= code.integer(matrix.shape[0]) > 0
        with code.when(has_work):
            call = Call(code, size, len(arrays[0].shape) == 3, status, floats, integers)
            emit(call, *arrays, **node.attrs)
        failed.write(code.load(I64, status).differs(0))

    def expand(*operands: Node, **attrs: Any) -> Node:
        shapes = [sizes_of(x) for x in operands]
        wanted, size = results(*shapes), shapes[0][0]
        memory = [ref(_swapped(cast(x, dtype=_for_lapack(x.dtype)))) for x in operands]
        for dtype, sizes in (x for x in wanted if not isinstance(x, int)):
            memory.append(new_memory(dtype, [*sizes[1::-1], *sizes[2:]]))
        memory.append(new_memory(BOOL, []))
        memory.append(new_memory(FLOAT, [size * _FLOATS_PER_ROW]))
        memory.append(new_memory(lapack_integer(), [size * _INTEGERS_PER_ROW]))
        in_place(*memory, **attrs)
        types = types_of([x.type for x in operands])
        found = [_swapped(load(x)) for x in result_memory(memory, wanted)[: len(types)]]
        found = [cast(x, dtype=type_.dtype) for x, type_ in zip(found, types, strict=True)]
        if len(types) > 1:
            return typed_as(Tuple(tuple(types)), found)
        return with_type(found[0], types[0])

    arity = results.__code__.co_argcount
    new_count = sum(not isinstance(x, int) for x in results(*[(0, 0)] * arity))
    in_place = Op(
        f"{name}_in_place",
        infer_in_place,
        reference_in_place,
        derivative=LATE,
        effects=Effect.READ | Effect.WRITE,
        writes=tuple(range(arity + new_count + 3)),
        emit=emit_in_place,
    )
    return Op(name, infer, reference, cost=COSTLY, expand=expand, **facts)
