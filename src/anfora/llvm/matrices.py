"""Calls of BLAS and LAPACK on matrices that lie in memory by rows or by columns.

The routines are column-major, so they see the transpose of a matrix that lies by rows. Their flags
make up for that, and nothing is copied.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from anfora.ir.types import DType
from anfora.llvm.code import I64, Code, Integer, Value, memory_type
from anfora.llvm.externals import call_linalg
from anfora.llvm.small_products import LARGEST_SIZE, SmallProduct
from anfora.llvm.small_substitutions import invert_unit_triangle, is_small_system, substitute
from anfora.llvm.values import View

_SYMMETRIC_PANELS, _LEAST_ROWS = 6, 48
"""More panels would skip more of the upper triangle, but BLAS is slower on narrow ones."""


@dataclass(frozen=True)
class Matrix:
    """A matrix in memory, as generated code describes it to BLAS."""

    dtype: DType
    data: Value
    rows: Integer
    columns: Integer
    lead: Value
    """The leading dimension: the stride between rows if `by_rows`, and else between columns."""
    by_rows: bool

    @classmethod
    def of(cls, view: View, flip: bool = False) -> Matrix:
        """The matrix in memory whose rows are each contiguous, or its transpose."""
        code, (rows, columns) = view.data.code, view.shape
        # The stride of a lone row may be anything, but BLAS checks it all the same.
        lead = code.integer(view.strides[0])
        for least in (columns, 1):
            lead = code.intrinsic("smax", lead, code.integer(least))
        matrix = cls(view.dtype, view.data, rows, columns, lead, by_rows=True)
        return matrix.T if flip else matrix

    @property
    def code(self) -> Code:
        return self.data.code

    @property
    def T(self) -> Matrix:
        return replace(self, rows=self.columns, columns=self.rows, by_rows=not self.by_rows)

    @property
    def steps(self) -> tuple[Integer, Integer]:
        """The strides, in elements, down a column and along a row."""
        return (self.lead, 1) if self.by_rows else (1, self.lead)

    @property
    def memory(self) -> tuple[Value, Value]:
        """The two arguments by which a routine takes a matrix."""
        return self.data, self.lead

    @property
    def stored_shape(self) -> tuple[Integer, Integer]:
        """The shape as the column-major routines see it."""
        return (self.columns, self.rows) if self.by_rows else (self.rows, self.columns)

    def half(self, lower: bool) -> str:
        """The routines' name for a triangle."""
        return "UL"[lower != self.by_rows]

    def block(self, row: Integer, column: Integer, rows: Integer, columns: Integer) -> Matrix:
        """The submatrix of `rows` by `columns` that starts at (`row`, `column`)."""
        down, along = map(self.code.integer, self.steps)
        data = self.code.offset(self.data, down * row + along * column, memory_type(self.dtype))
        return replace(self, data=data, rows=rows, columns=columns)

    def view(self, *reversed_axes: int) -> View:
        """The matrix as a reference that owns nothing, and runs backwards along these axes."""
        shape, steps, data = (self.rows, self.columns), list(self.steps), self.data
        for axis in reversed_axes:
            step = self.code.integer(steps[axis])
            data = self.code.offset(data, step * (shape[axis] - 1), memory_type(self.dtype))
            steps[axis] = -step
        return View(self.dtype, self.code.null, data, shape, tuple(steps))

    def call(self, routine: str, *args: Integer | float | str) -> None:
        """Call a routine, named without its first letter, for this matrix's dtype."""
        call_linalg(self.code, self.dtype, routine, *args)

    def call_lapack(self, routine: str, *args: Integer | float | str) -> Value:
        """Call a routine whose last argument is a status. Gives whether it failed."""
        status = self.code.spill(self.code.integer(0))
        self.call(routine, *args, status)
        return self.code.load(I64, status).differs(0)


def _is_one(size: Integer) -> bool:
    return isinstance(size, int) and size == 1


def _as_small_product(out: Matrix, a: Matrix, b: Matrix, kept: float) -> SmallProduct | None:
    sizes = (out.rows, a.columns, out.columns)
    small = [size for size in sizes if isinstance(size, int) and 1 < size <= LARGEST_SIZE]
    if len(small) < len(sizes) or not out.by_rows or kept not in (0, 1):
        return None
    rows, inner, columns = small
    return SmallProduct(out.dtype, rows, inner, columns, a.by_rows, b.by_rows, adds=bool(kept))


def multiply(out: Matrix, a: Matrix, b: Matrix, factor: float, kept: float = 0.0) -> None:
    """out = factor * a @ b + kept * out"""
    if small := _as_small_product(out, a, b, kept):
        small.call(out.code, factor, *out.memory, *a.memory, *b.memory)
        return
    if _is_one(out.rows) and not _is_one(out.columns):
        out, a, b = out.T, b.T, a.T
    code, done = out.code, out.code.label()
    if _is_one(out.columns):
        # gemv leaves its result untouched when the inner size is zero.
        with code.when(code.integer(a.columns) > 0):
            vectors = (b.data, b.steps[0], kept, out.data, out.steps[0])
            out.call("gemv", "NT"[a.by_rows], *a.stored_shape, factor, *a.memory, *vectors)
            code.jump(done)
    if out.by_rows:
        out, a, b = out.T, b.T, a.T
    sizes = ("NT"[a.by_rows], "NT"[b.by_rows], out.rows, out.columns, a.columns)
    out.call("gemm", *sizes, factor, *a.memory, *b.memory, kept, *out.memory)
    code.start(done)


def multiply_by_own_transpose(out: Matrix, a: Matrix, factor: float) -> None:
    """out = factor * a @ a.T"""
    flags = (out.half(lower=True), "NT"[a.by_rows])
    out.call("syrk", *flags, a.rows, a.columns, factor, *a.memory, 0.0, *out.memory)
    _mirror_lower(out)


def multiply_symmetric(out: Matrix, a: Matrix, b: Matrix, factor: float) -> None:
    """out = factor * a @ b, which is known to be symmetric, from panels of its lower triangle."""
    code = out.code
    size = code.integer(out.rows)
    whole_vectors = (size / _SYMMETRIC_PANELS + 7) & -8
    height = code.intrinsic("smax", whole_vectors, code.integer(_LEAST_ROWS))
    with code.loop((size + height - 1) / height) as (panel, _):
        start = panel * height
        count = code.intrinsic("smin", size - start, height)
        rows, columns = a.block(start, 0, count, a.columns), b.block(0, 0, b.rows, start + count)
        multiply(out.block(start, 0, count, start + count), rows, columns, factor)
    _mirror_lower(out)


def apply_triangle(b: Matrix, a: Matrix, *, inverse: bool, lower: bool, unit: bool) -> None:
    """b = t @ b, where `t` is a triangle of `a` or the inverse of that."""
    half, diagonal = a.half(lower), "NU"[unit]
    if _is_one(b.columns):
        operands = (a.rows, *a.memory, b.data, b.steps[0])
        b.call("trsv" if inverse else "trmv", half, "NT"[a.by_rows], diagonal, *operands)
        return
    code, done = b.code, b.code.label()
    if inverse:
        with code.when(is_small_system(code.integer(b.rows), code.integer(b.columns))):
            # An upper triangle is a lower one, if the equations and the unknowns are reversed.
            views = (b.view(), a.view()) if lower else (b.view(0), a.view(0, 1))
            substitute(*views, unit=unit)
            code.jump(done)
    flags = ("LR"[b.by_rows], half, "NT"[a.by_rows != b.by_rows], diagonal)
    b.call("trsm" if inverse else "trmm", *flags, *b.stored_shape, 1.0, *a.memory, *b.memory)
    code.start(done)


def invert_triangle(a: Matrix, *, lower: bool, unit: bool) -> None:
    """Invert a triangle of `a` in place. A singular one is filled with NaN."""
    code, done = a.code, a.code.label()
    if unit:
        with code.when(is_small_system(code.integer(a.rows), code.integer(a.rows))):
            invert_unit_triangle((a if lower else a.T).view())
            code.jump(done)
    with code.when(a.call_lapack("trtri", a.half(lower), "NU"[unit], a.rows, *a.memory)):
        _fill_triangle(a, math.nan, lower=lower)
    code.start(done)


def _fill_triangle(a: Matrix, value: float, *, lower: bool) -> None:
    a.call("laset", a.half(lower), a.rows, a.rows, value, value, *a.memory)


def _copy_column(out: Matrix, a: Matrix, column: Value, rows: Integer) -> None:
    source, target = (x.block(0, column, rows, 1).data for x in (a, out))
    a.call("copy", rows, source, a.steps[0], target, out.steps[0])


def _copy(out: Matrix, a: Matrix) -> None:
    with a.code.loop(a.columns) as (column, _):
        _copy_column(out, a, column, a.rows)


def _mirror_lower(a: Matrix) -> None:
    with a.code.loop(a.columns) as (column, _):
        _copy_column(a, a.T, column, column)


_PANEL = 128


def pull_back_cholesky(d: Matrix, factor: Matrix) -> None:
    """Turn the cotangent `d` of a factor L into that of the lower triangle it was made from.

    That is the lower triangle, with half the diagonal, of the symmetric S with tril(S @ L) = d.
    The last columns of S depend on no others, so it is found panel by panel from the right, in
    twice the operations of the factorisation.
    """
    code = d.code
    size, width = code.integer(d.rows), code.integer(_PANEL)
    with code.loop((size + (_PANEL - 1)) / width) as (panel, _):
        done = panel * width
        end = size - done
        count = code.intrinsic("smin", end, width)
        start = end - count
        corner, l_corner = (x.block(start, start, count, count) for x in (d, factor))
        with code.when(done > 0):
            below, l_below = (x.block(end, start, done, count) for x in (d, factor))
            multiply(below, d.block(end, end, done, done), l_below, -1.0, kept=1.0)
            apply_triangle(below.T, l_corner.T, inverse=True, lower=False, unit=False)
            multiply(corner, below.T, l_below, -1.0, kept=1.0)
            _copy(d.block(start, end, count, done), below.T)
        # L.T @ S @ L is symmetric, and its lower triangle is that of L.T @ d.
        apply_triangle(corner, l_corner.T, inverse=False, lower=False, unit=False)
        _mirror_lower(corner)
        for side in (corner, corner.T):
            apply_triangle(side, l_corner.T, inverse=True, lower=False, unit=False)
    _fill_triangle(d.block(0, 1, size - 1, size - 1), 0.0, lower=False)
    d.call("scal", size, 0.5, d.data, d.lead + 1)
