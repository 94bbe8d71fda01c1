"""The metrics of `scipy.spatial.distance`: their options, their errors, and their derivatives."""

import numpy as np
import pytest
from scipy.spatial import distance, distance_matrix
from scipy.spatial.distance import cdist, pdist

import anfora
from tests.library.rows.table import F32, INTS, M, V, inf, nan, reals
from tests.library.scipy.stencils import assert_second_order
from tests.library.test_rows import assert_identical, line_of

pytestmark = pytest.mark.slow
POINTS, WEIGHTS = reals(6, 3), np.array([0.5, 0.0, 2.0])
ODD = np.array(
    [[0, 0, 0], [nan, 1, 2], [1, nan, 0], [1, 2, inf], [0, 1, -1], [0, 1, 3], [3, 1, nan]]
)
WEIGHTED = "euclidean sqeuclidean cityblock chebyshev cosine correlation braycurtis canberra"
WEIGHTED = (*WEIGHTED.split(), "hamming", "minkowski")
ALL = (*WEIGHTED, "seuclidean", "mahalanobis", "jensenshannon")


def test_each_metric():
    def distances(a, b):
        return [cdist(a, b, metric) for metric in ALL]

    compiled = anfora.jit(distances)
    for a in (POINTS, abs(POINTS), ODD[:6]):
        assert_identical(distances, compiled, (a, abs(M)))


def test_each_metric_with_weights():
    def distances(a, w):
        return [cdist(a, abs(M), metric, w=w) for metric in WEIGHTED]

    compiled = anfora.jit(distances)
    for args in ((POINTS, WEIGHTS), (ODD[1:], WEIGHTS), (POINTS, -WEIGHTS)):
        assert_identical(distances, compiled, args)


CASES = [
    (lambda a, p: (pdist(a, "PNorm", p=p), distance_matrix(a, a, p)), POINTS, 0.5),
    (lambda a, p: (pdist(a, "minkowski", p=p), distance_matrix(a, a, p)), ODD, inf),
    (lambda a: (pdist(a, "se", V=V * V), pdist(a, "mahal", VI=np.eye(3) + 1)), POINTS),
    (lambda a: (pdist(a, distance.cosine), cdist(a, a, lambda u, v, k: k * u @ v, k=2)), M),
    (lambda u, v: (distance.euclidean(u, v), distance.minkowski(u, v, 1)), F32[0], F32[1]),
    (lambda u, v: (distance.cosine(u, v), distance.canberra(u, v)), F32[0], F32[1]),
    (lambda u, v: (distance.sqeuclidean(u, v), distance.chebyshev(u, v, V * V)), *INTS[:2, :3]),
    (lambda u, v: (distance.chebyshev(u, v), distance.canberra(u, v)), ODD[2], ODD[0]),
    (lambda a: distance.jensenshannon(a, a[::-1], 2, axis=1, keepdims=True), abs(POINTS)),
    (lambda u: distance.euclidean(u, V), ODD[1]),
    (lambda a: distance.cosine(a, a), M),
    (lambda a: pdist(a, "mahalanobis"), M),
    (lambda a: pdist(a, "minkowski", p=0), M),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: line_of(case[0]))
def test_form_or_error(case):
    assert_identical(case[0], anfora.jit(case[0]), case[1:])


SMOOTH = [
    lambda a: (cdist(a, a, "minkowski", p=2 + a[0, 0]), cdist(a, a, w=a[0])),
    lambda a: (cdist(a, a, "cosine"), cdist(a, a, "jensenshannon")),
    lambda a: (cdist(a, a, "mahalanobis"),),
]


@pytest.mark.parametrize("function", SMOOTH, ids=line_of)
def test_second_order_with_points_that_meet_themselves(function):
    assert_second_order(function, abs(POINTS) / 3 + 0.2, step=3e-4)


def test_cosine_of_parallel_vectors_is_curved():
    assert_second_order(lambda u: (distance.cosine(u, V),), 3 * V)
