import numpy as np
from scipy import stats
from scipy.stats import norm

from tests.library.rows.table import F32, NANS, M, V, refused, same, smooth

smooth(
    lambda x, loc, scale: (
        *(norm.pdf(x, loc, scale), norm.cdf(x, loc, scale), norm.sf(x, loc, scale)),
        *(norm.logpdf(x, loc, scale), norm.logcdf(x, loc=loc), stats.norm.logsf(x, scale=scale)),
    ),
    *((M, V, 2.5), (NANS, 1, np.array([1.0, 0.0, -1.0])), (F32[0], 0.5, 2.0), (1, 0, 3)),
)
smooth(lambda q, scale: (norm.ppf(q, 1.0, scale),), (0.3, abs(V)), ([0, 1, 2], 1), (0.5, V * 0))
same(lambda f, x: f(x), (norm.cdf, 0.5), (norm.pdf, 0.5))
refused(lambda a: norm.rvs(size=3), lambda a: norm(0, 1).cdf(a), lambda a: stats.t.cdf(a, 3))
