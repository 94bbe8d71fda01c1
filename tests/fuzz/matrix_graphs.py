"""Random IR of matrices, for the rules that look for triangles, diagonals, chains and pairs.

Those may change the rounding. So every matrix has a norm of about 1 at most, and what is solved
with or factorised is near the identity.
"""

import numpy as np
from hypothesis import strategies as st

from anfora import ir
from anfora.ir import ops
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.views import sliced
from anfora.ops.containers import items_of
from anfora.ops.linalg.products import diagonal, flipped, grid
from tests.fuzz.search import Chooser

SIZE = 20


class _Grower(Chooser):
    def __init__(self, draw, matrices, column):
        super().__init__(draw)
        self.known, self.column, self.fuel = matrices, column, 0
        self.grid = grid(matrices[0])

    def flags(self, *names):
        return {name: self.one_in(2) for name in names}

    def matrix(self):
        self.fuel -= 1
        if self.fuel < 0 or self.one_in(8):
            return self.pick(*self.known)
        ways = (self.masked, self.masked, self.combined, self.product, self.solved, self.factor)
        self.known.append(self.pick(*ways, self.diagonal, lambda: flipped(self.matrix()))())
        return self.known[-1]

    def identity(self):
        return ops.cast(ops.equal(*self.grid), dtype=self.column.dtype)

    def masked(self):
        left, right = self.grid[:: self.pick(1, -1)]
        mask = self.pick(ops.less_equal, ops.less, ops.equal)(left - self.pick(0, 0, 1, -1), right)
        return ops.where(mask, self.matrix(), self.pick(0.0, 0.0, 0.0, 1 / SIZE))

    def masked_diagonal(self):
        return ops.where(ops.equal(*self.grid), self.matrix(), 0.0)

    def combined(self):
        return self.pick(ops.add, ops.subtract)(self.matrix(), self.matrix()) * 0.5

    def diagonal(self):
        memory = ops.ref(zeros_like(self.known[0]))
        ops.accumulate(ops.diagonal_view(memory, axis=0), diagonal(self.matrix()))
        return ops.load(memory)

    def times(self, a, b):
        return ops.matmul(a, b, derived=not self.one_in(4))

    def product(self):
        if self.one_in(4):
            return self.times(self.times_column(), flipped(self.column))
        return self.times(self.matrix(), self.matrix())

    def times_column(self):
        return self.times(self.pick(self.matrix, self.product)(), self.column)

    def regular(self):
        return self.identity() + self.pick(self.masked, self.matrix)() * 0.25

    def factor(self):
        return ops.cholesky(self.regular()) * 0.5

    def solved(self):
        a, b = self.regular(), self.pick(self.matrix, self.identity, self.masked_diagonal)()
        if self.one_in(4):
            factor = ops.cholesky(a)
            half = ops.solve_triangular(factor, b, lower=True, unit=False)
            return ops.solve_triangular(flipped(factor), half, lower=False, unit=False) * 0.5
        if self.one_in(3):
            return ops.solve_triangular(a, b, **self.flags("lower", "unit")) * 0.5
        system = a, *items_of(ops.lu(a))[:2]
        if self.one_in(3):
            return ops.inverse(*system) * 0.5
        return ops.solve(*system, b, **self.flags("flip")) * 0.5

    def part(self):
        a = self.pick(self.matrix, self.product)()
        if self.one_in(2):
            return ops.diagonal_view(a, axis=0)
        return self.pick(self.line, self.band, self.sums, self.block)(a, self.pick(0, 1))

    def line(self, a, axis):
        return ops.index(a, 3, axes=(axis,))

    def sums(self, a, axis):
        return ops.reduce_sum(self.pick(a, -a), axes=(axis,))

    def block(self, a, axis):
        rows, columns = (ops.iota(shape=(count,)) * 7 % SIZE for count in (6, 9))
        return ops.gather(flipped(ops.gather(flipped(a) if axis else a, rows)), columns)

    def band(self, a, axis):
        return sliced(a, axis, 2, 5, self.pick(1, 3))

    def pairs(self):
        if self.one_in(2):
            z = ops.interleave(self.matrix(), self.matrix())
            swapped = ops.transpose(z, order=(1, 0, 2))
            z = self.pick(swapped, self.line(z, 1), self.band(z, 0))
            return ops.index(z, self.pick(0, 1), axes=(z.ndim - 1,))
        memory = ops.ref(zeros_like(ops.interleave(*self.known[:2])))
        for _ in range(self.between(1, 3)):
            ops.accumulate(ops.index(memory, self.pick(0, 1), axes=(2,)), self.matrix())
        return ops.load(memory)

    def determinant(self):
        a = self.regular() * self.pick(1.0, -1.0)
        factors, order, swaps = items_of(ops.lu(a))
        if self.one_in(3):
            return ops.det_sign(a, factors, swaps)
        return self.pick(ops.det, ops.log_det)(a, factors, order)


@st.composite
def programs(draw):
    """As `.anf` text. The size is a constant, or is left to the running program."""
    entry, size = ir.Graph("main"), draw(st.sampled_from([SIZE, "?"]))
    shapes = [f"{size},{size}", f"{size},{size}", f"{size},1"]
    inputs = [entry.add_parameter(ir.parse_type(f"f64[{shape}]")) for shape in shapes]
    with ir.Builder.at_end(entry):
        count = ops.dim(inputs[0], axis=0)
        for n, x in enumerate(inputs):
            for axis in (axis for axis, known in enumerate(x.shape) if known is None):
                inputs[n] = ops.assume_size(inputs[n], count, axis=axis)
        grower, results = _Grower(draw, inputs[:2], inputs[2]), []
        for _ in range(grower.between(1, 3)):
            grower.fuel = grower.between(1, 5)
            ways = grower.matrix, grower.times_column, grower.determinant, grower.part, grower.pairs
            results.append(grower.pick(*ways)())
    entry.set_results(results)
    return ir.to_text(ir.Program(entry))


def arguments(program, seed):
    rng = np.random.default_rng(seed)
    return [rng.uniform(-1, 1, (SIZE, columns)) / SIZE for columns in (SIZE, SIZE, 1)]
