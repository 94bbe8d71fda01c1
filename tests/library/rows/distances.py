from scipy.spatial import distance, distance_matrix
from scipy.spatial.distance import cdist, pdist, squareform

from tests.library.rows.table import EMPTY, F32, I8, WIDE, M, V, refused, same, smooth

smooth(lambda a: (cdist(a, a), cdist(a, a[:1], "sqeuclidean"), pdist(a, "cityblock")), WIDE, I8)
same(lambda a, b: cdist(a, b), (F32, F32), (EMPTY, M), (M, WIDE), (V, V))
smooth(lambda a: (distance_matrix(a, a, 3), cdist(a, a, "cosine")), WIDE)
same(
    lambda u, v, w: (
        *(distance.euclidean(u, v), distance.sqeuclidean(u, v, w), distance.cityblock(u, v)),
        *(distance.minkowski(u, v, 3, w), distance.chebyshev(u, v), distance.seuclidean(u, v, w)),
        *(distance.cosine(u, v), distance.correlation(u, v, w), distance.hamming(u, v, w)),
        *(distance.braycurtis(u, v), distance.canberra(u, v), distance.jensenshannon(w, v * v)),
        distance.mahalanobis(u, v, w[:, None] * w),
    ),
    (WIDE[0], WIDE[1], abs(WIDE[2])),
)
smooth(lambda v: (squareform(v),), V, M.ravel(), I8.ravel(), V[:2], V[:1], V[:0], 2.0, M, M[None])
smooth(lambda a: (squareform(a, checks=False),), WIDE[:, :5], WIDE[:1, :1], EMPTY[:, :0])
same(lambda a: squareform(a, "toVector"), squareform(V), squareform(V) + 1, WIDE[:3, :3], V)
refused(lambda a: pdist(a, "jaccard"), lambda a: pdist(a, p=3))
