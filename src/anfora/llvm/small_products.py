"""Products of small matrices of constant size, in vector registers.

BLAS first locks a buffer and packs both factors into it, which at these sizes takes longer than the
arithmetic. Here a tile of the result stays in registers while the inner axis is summed over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from anfora.ir.types import DType
from anfora.llvm.code import I32, I64, LANES, POINTER, VOID, Code, Value, register_type

LARGEST_SIZE = 32
TILE_ROWS = 6
"""With a row of the right factor, so many sums fill sixteen registers of half a vector each."""
NOT_UNROLLED = '!{!"llvm.loop.unroll.disable"}'


class SmallProduct(NamedTuple):
    """`out = factor * a @ b`, or `out += ...` if it `adds`. `out` lies by rows."""

    dtype: DType
    rows: int
    inner: int
    columns: int
    a_by_rows: bool
    b_by_rows: bool
    adds: bool

    def call(self, code: Code, factor: float, *memory: Value) -> None:
        """`memory` is the address and the leading dimension of `out`, then of `a` and of `b`."""
        name, real = ".".join(map(str, ("small_product", *self))), register_type(self.dtype)
        if name not in code.module.functions:
            _Writer(self, Code(code.module, name, VOID, [real, *[POINTER, I64] * 3], "apart")).run()
        code.call(VOID, name, code.constant(real, factor), *memory)


def _runs(size: int, length: int) -> list[tuple[int, int, int]]:
    """An axis as whole pieces of this length and a shorter one: each (start, count, length)."""
    count, rest = divmod(size, length)
    return [run for run in ((0, count, length), (size - rest, 1, rest)) if all(run[1:])]


class _Writer:
    """Writes the function that computes one kind of product."""

    def __init__(self, product: SmallProduct, code: Code) -> None:
        self._product, self._code, self._real = product, code, register_type(product.dtype)
        self._factor, *memory = code.parameters
        self._out, self._a, self._b = zip(memory[::2], memory[1::2], strict=True)

    def run(self) -> None:
        product, code = self._product, self._code
        if not product.b_by_rows:
            self._b = self._copy_of_b_by_rows()
        tile_rows = math.ceil(product.rows / math.ceil(product.rows / TILE_ROWS))
        for left, strips, width in _runs(product.columns, LANES * 8 // product.dtype.itemsize):
            for top, tiles, height in _runs(product.rows, tile_rows):
                with code.loop(strips) as (strip, _), code.loop(tiles) as (tile, _):
                    self._tile(tile * height + top, strip * width + left, height, width)
        code.emit(VOID, "ret void")

    def _address(self, memory: tuple[Value, Value], line: Value, place: Value) -> Value:
        data, lead = memory
        return self._code.offset(data, line * lead + place, self._real)

    def _copy_of_b_by_rows(self) -> tuple[Value, Value]:
        code, inner, columns = self._code, self._product.inner, self._product.columns
        copy = code.slot(f"[{inner * columns} x {self._real}]", 64), code.integer(columns)
        with code.loop(inner) as (k, _), code.loop(columns) as (column, _):
            element = code.load(self._real, self._address(self._b, column, k))
            code.store(self._address(copy, k, column), element)
        return copy

    def _tile(self, top: Value, left: Value, height: int, width: int) -> None:
        product, code = self._product, self._code
        vector, alignment = f"<{width} x {self._real}>", f"align {product.dtype.itemsize}"

        def read(address: Value) -> Value:
            return code.emit(vector, f"load {vector}, {address}, {alignment}")

        def repeated(x: Value) -> Value:
            first = code.emit(vector, f"insertelement {vector} poison, {x}, {I32} 0")
            lanes = f"<{width} x {I32}> zeroinitializer"
            return code.emit(vector, f"shufflevector {first}, {vector} poison, {lanes}")

        sums = [
            (top + n, code.spill(Value(code, vector, "zeroinitializer"))) for n in range(height)
        ]
        with code.loop(product.inner, [NOT_UNROLLED]) as (k, _):
            b = read(self._address(self._b, k, left))
            for row, total in sums:
                place = (row, k) if product.a_by_rows else (k, row)
                a = repeated(code.load(self._real, self._address(self._a, *place)))
                term = code.binary("fmul contract", a, b)
                code.store(total, code.binary("fadd contract", read(total), term))
        factor = repeated(self._factor)
        for row, total in sums:
            address = self._address(self._out, row, left)
            result = code.binary("fmul", factor, read(total))
            if product.adds:
                result = code.binary("fadd", read(address), result)
            code.emit(VOID, f"store {result}, {address}, {alignment}")
