"""Solves with a small triangle and several right sides, one in each lane of a vector.

This is the substitution that BLAS does, without its packing, and with the triangles along the
diagonal in vector registers too. At these sizes those two take most of BLAS's time.
"""

from __future__ import annotations

from dataclasses import replace

from anfora.ir.types import DType
from anfora.llvm.code import I1, I64, LANES, POINTER, VOID, Code, Value, register_type, vector_of
from anfora.llvm.lanes import Places, lane_numbers, splat
from anfora.llvm.small_products import NOT_UNROLLED, TILE_ROWS
from anfora.llvm.values import View

_LARGEST_SIZE = 256
"""A strip of so many rows stays in the nearest cache, and the triangle in the next."""
_MOST_WORK = 2**24
"""More multiplications than this are worth BLAS's threads."""


def is_small_system(size: Value, sides: Value) -> Value:
    return (size <= _LARGEST_SIZE) & (size * size * sides <= _MOST_WORK)


def substitute(b: View, a: View, *, unit: bool) -> None:
    """Overwrite `b` with `inv(a) @ b`, reading the lower triangle of `a`, whatever the strides."""
    code, by_rows = b.data.code, b.strides[1] == 1
    name = f"substitute.{b.dtype}.{by_rows}.{unit}"
    if name not in code.module.functions:
        function = Code(code.module, name, VOID, [I64, I64, *[POINTER, I64, I64] * 2], "apart")
        _Writer(function, b.dtype, by_rows=by_rows, unit=unit).run()
    code.call(VOID, name, *b.shape, b.data, *b.strides, a.data, *a.strides)


def invert_unit_triangle(a: View) -> None:
    """Invert in place a lower triangle with ones on its diagonal, whatever the strides."""
    code, name = a.data.code, f"invert_unit_triangle.{a.dtype}"
    if name not in code.module.functions:
        function = Code(code.module, name, VOID, [I64, POINTER, I64, I64], "apart")
        size, data, *strides = function.parameters
        _invert_by_strips(View(a.dtype, function.null, data, (size, size), tuple(strides)))
        function.emit(VOID, "ret void")
    code.call(VOID, name, a.shape[0], a.data, *a.strides)


def _invert_by_strips(a: View) -> None:
    """A strip of the inverse depends on no columns to its left, so those may be overwritten."""
    code, real = a.data.code, register_type(a.dtype)
    size, (down, along) = code.integer(a.shape[0]), map(code.integer, a.strides)
    memory = code.slot(f"[{_LARGEST_SIZE * LANES} x {real}]", 64)
    with code.loop((size + (LANES - 1)) / LANES) as (number, _):
        done = number * LANES
        rows = size - done
        corner = replace(a, data=a.moved(done * (down + along)), shape=(rows, rows))
        strip = replace(a, data=memory, shape=(rows, LANES), strides=(LANES, 1))
        with code.loop(rows) as (row, _), code.loop(LANES) as (column, _):
            code.store(strip.moved(row * LANES + column), row.equals(column).to("uitofp", real))
        substitute(strip, corner, unit=True)
        with code.loop(rows) as (row, _):
            below_diagonal = code.intrinsic("smin", row, code.integer(LANES))
            with code.loop(below_diagonal, [NOT_UNROLLED]) as (column, _):
                element = code.load(real, strip.moved(row * LANES + column))
                code.store(corner.moved(row * down + column * along), element)


class _Writer:
    """Writes the function, which takes the right sides a strip of `LANES` columns at a time."""

    def __init__(self, code: Code, dtype: DType, *, by_rows: bool, unit: bool) -> None:
        self._code, self._unit, self._vector = code, unit, vector_of(register_type(dtype))
        self._size, self._sides, b, b_down, b_along, a, *a_strides = code.parameters
        b_strides = (b_down, 1 if by_rows else b_along)
        self._b = View(dtype, code.null, b, (self._size, self._sides), b_strides)
        self._a = View(dtype, code.null, a, (self._size, self._size), tuple(a_strides))
        self._strip = code.slot(f"[{_LARGEST_SIZE} x {self._vector}]", 64)
        """The rows of the solution that have been found, in the current strip."""

    def run(self) -> None:
        code = self._code
        tiles = self._size / TILE_ROWS
        odd_rows = self._size - tiles * TILE_ROWS  # These go first, where the sums are short.
        with code.loop((self._sides + (LANES - 1)) / LANES) as (strip, _):
            left = strip * LANES
            is_inside = f"icmp slt {lane_numbers(code)}, {splat(self._sides - left).text}"
            mask = code.emit(vector_of(I1), is_inside)
            with code.loop(odd_rows, [NOT_UNROLLED]) as (row, _):
                self._tile([row], left, mask)
            with code.loop(tiles) as (tile, _):
                top = odd_rows + tile * TILE_ROWS
                self._tile([top + n for n in range(TILE_ROWS)], left, mask)
        code.emit(VOID, "ret void")

    def _tile(self, rows: list[Value], left: Value, mask: Value) -> None:
        code = self._code
        places = [Places(self._b, mask, [row, left], along=1) for row in rows]
        rests = [code.spill(place.read()) for place in places]
        with code.loop(rows[0], [NOT_UNROLLED]) as (column, _):
            solved = code.load(self._vector, code.offset(self._strip, column, self._vector))
            self._eliminate(rows, rests, column, solved)
        for n, row in enumerate(rows):
            solved = code.load(self._vector, rests[n])
            if not self._unit:
                pivot = self._element(row, row)
                solved = code.binary("fmul", solved, splat(pivot.like(1.0) / pivot))
            code.store(code.offset(self._strip, row, self._vector), solved)
            places[n].write(solved)
            self._eliminate(rows[n + 1 :], rests[n + 1 :], row, solved)

    def _element(self, row: Value, column: Value) -> Value:
        down, along = self._a.strides
        address = self._a.moved(row * down + column * along)
        return self._code.load(register_type(self._a.dtype), address)

    def _eliminate(self, rows: list[Value], rests: list[Value], column: Value, x: Value) -> None:
        """Take the multiples of one row `x` of the solution from what is left of later rows."""
        code = self._code
        for row, rest in zip(rows, rests, strict=True):
            term = code.binary("fmul contract", splat(self._element(row, column)), x)
            code.store(rest, code.binary("fsub contract", code.load(self._vector, rest), term))
