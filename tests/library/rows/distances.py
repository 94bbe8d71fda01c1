from scipy.spatial.distance import cdist, pdist

from tests.library.rows.table import EMPTY, F32, I8, WIDE, M, V, refused, same, smooth

smooth(lambda a: (cdist(a, a), cdist(a, a[:1], "sqeuclidean"), pdist(a, "cityblock")), WIDE, I8)
same(lambda a, b: cdist(a, b), (F32, F32), (EMPTY, M), (M, WIDE), (V, V))
refused(lambda a: pdist(a, "cosine"), lambda a: pdist(a, w=V))
