import math
from collections import OrderedDict, deque

import numpy as np

from tests.library.rows.table import (
    EMPTY,
    FLAGS,
    I8,
    LONG,
    NANS,
    ZERO_D,
    M,
    V,
    nan,
    reals,
    refused,
    same,
    smooth,
)

smooth(lambda x: (sum(x), sum(x, 0.5), math.prod(x), min(x), max(x)), V, LONG, I8[0], [1.5, 2.5])
same(lambda x: (min(x), max(x, key=abs), max(x[0], x[1], x[2])), NANS[0], NANS[0, ::-1], reals(0))
same(lambda x: (any(x), all(x), list(map(abs, x[:2]))), V, FLAGS[0], [0, 0], M)
same(lambda x: (max(x, 0.5), min(x, 0.5), max([x, 0.5], key=abs)), 2.0, nan, -1.0)
same(lambda x: sum(x), M, EMPTY[:, 0].astype(int), I8, FLAGS[0], 2.0)
same(lambda x: max(x), M, 2.0, [])
same(lambda x: (math.floor(x), math.ceil(x), math.log(x)), ZERO_D, np.uint64(5), np.True_)
same(lambda x: round(x), np.True_, np.float64(2.5))
same(lambda x, y: (divmod(x, y), pow(x, y)), (7, 2), (7, 0), (-7.5, 2), (I8, 3), (M, 2.0))


same(lambda x, n: round(x, n), (2.675, 2), (0.125, 2), (1250.0, -2), (25, -1), (M[0, 0], 1))
same(lambda x, y, m: pow(x, y, m), (7, 128, 13), (-7, 3, -5), (2, 3, 0))
smooth(lambda x: (sorted(x, key=abs, reverse=True)[1], *deque(x, 2), next(filter(None, x))), V)
same(lambda x: OrderedDict.fromkeys(x, 0.5), [1, 2, 3, 2])
same(lambda x: (dict.fromkeys(x, 0.5), x.index(2, 2), x.index(1, -9, 1)), [1, 2, 3, 2], [1, 2])
same(lambda x, n: (x.is_integer(), n.bit_length(), (2**70).bit_length()), (2.0, -9), (nan, 0))

refused(lambda a: round(a, 1))
