from scipy.spatial.distance import cdist, pdist, squareform

from tests.library.rows.table import EMPTY, F32, I8, WIDE, M, V, refused, same, smooth

smooth(lambda a: (cdist(a, a), cdist(a, a[:1], "sqeuclidean"), pdist(a, "cityblock")), WIDE, I8)
same(lambda a, b: cdist(a, b), (F32, F32), (EMPTY, M), (M, WIDE), (V, V))
smooth(lambda v: (squareform(v),), V, M.ravel(), I8.ravel(), V[:2], V[:1], V[:0], 2.0, M, M[None])
smooth(lambda a: (squareform(a, checks=False),), WIDE[:, :5], WIDE[:1, :1], EMPTY[:, :0])
same(lambda a: squareform(a, "toVector"), squareform(V), squareform(V) + 1, WIDE[:3, :3], V)
refused(lambda a: pdist(a, "cosine"), lambda a: pdist(a, w=V))
