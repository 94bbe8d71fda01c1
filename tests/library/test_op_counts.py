"""What the library's speed rests on, checked by counting ops."""

import numpy as np
import pytest

import anfora
from tests.lower.test_op_counts import allocations_in_loops, lowered
from tests.support.harness import translated

GRID, TABLE = np.linspace(0.0, 1.0, 100), np.ones((40, 40))


def looked_up(values, grid):
    values = values.copy()
    for i in range(len(grid)):
        values[i] += np.interp(values[i], grid, values) + np.searchsorted(grid, values[i])
    return np.sum(values)


def sorted_rows(table):
    return np.sum(np.sort(table) * table)


@pytest.mark.parametrize("transform", [anfora.jit, anfora.grad])
@pytest.mark.parametrize(
    ("function", "args"), [(looked_up, (GRID, GRID + 1)), (sorted_rows, (TABLE,))]
)
def test_loops_allocate_nothing(transform, function, args):
    assert allocations_in_loops(lowered(transform(function), *args)) == []


@pytest.mark.parametrize(
    "function",
    [
        lambda u: np.roll(u, 1, 0) + np.roll(u, -1, 1) - 2 * u,
        lambda u: np.flip(u) * np.diag(u) + np.tril(u),
        lambda u: np.einsum("ij,ij->i", u, np.sin(u)),
    ],
)
def test_rearranging_makes_no_copy(function):
    nodes = lowered(lambda u: np.sum(function(u)), TABLE)
    assert [n for n in nodes if n.op.name == "allocate" and n.type.size >= TABLE.size] == []


def test_einsum_multiplies_the_cheapest_pair_first():
    nodes = translated(
        lambda a, v: np.einsum("ij,jk,k", a, a, v), (TABLE, TABLE[0])
    ).program.nodes()
    assert [node.type.size for node in nodes if node.op.name == "matmul"] == [40, 40]
