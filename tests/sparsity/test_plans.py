"""A plan recovers any matrix with its pattern, from few products."""

import numpy as np
import pytest
import scipy.sparse

from anfora.sparsity.patterns import pattern_of
from anfora.sparsity.plans import plan_for


def recovered(matrix, **options):
    """The entries, and the number of products that gave them."""
    plan = plan_for(scipy.sparse.csr_array(matrix != 0), **options)
    ahead = (plan.column_colours == plan.column_seeds[:, None]) @ matrix.T
    behind = (plan.row_colours == plan.row_seeds[:, None]) @ matrix
    return np.append(ahead, behind)[plan.sources], len(ahead) - 1 + len(behind)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_random_patterns(is_symmetric):
    rng = np.random.default_rng(0)
    for _ in range(150):
        height, width = rng.integers(0, 30, 2)
        matrix = rng.random((height, height if is_symmetric else width))
        matrix *= rng.random(matrix.shape) < rng.random() ** 3 + (rng.random((height, 1)) < 0.05)
        matrix = matrix + matrix.T if is_symmetric else matrix
        entries, _ = recovered(matrix, is_symmetric=is_symmetric, may_transpose=True)
        np.testing.assert_array_equal(entries, matrix[matrix != 0])


def test_symmetry_saves_colours():
    steps = scipy.sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(20, 20)).toarray()
    steps[5] = steps[:, 5] = 1
    assert recovered(steps, is_symmetric=False, may_transpose=False)[1] == 20
    assert recovered(steps, is_symmetric=True, may_transpose=False)[1] == 4


def test_long_chains_of_unions():
    """Union k has inputs 0 to k. The rows are the empty set, one input, and three of those."""
    count = 300
    unions = np.column_stack([[1.0, *-np.arange(1.0, count - 1)], np.arange(2.0, count + 1)])
    pattern = pattern_of(unions, np.array([0.0, 7, -299, -3, -100]), count)
    assert pattern.indices.tolist() == [6, *range(300), *range(4), *range(101)]
