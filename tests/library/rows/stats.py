import numpy as np
from scipy import stats
from scipy.stats import norm

from tests.library.rows.table import F32, INTS, LONG, NANS, WIDE, M, V, nan, refused, same, smooth
from tests.support.releases import in_cpython_before, in_cpython_since, since

smooth(
    lambda x, loc, scale: (
        *(norm.pdf(x, loc, scale), norm.cdf(x, loc, scale), norm.sf(x, loc, scale)),
        *(norm.logpdf(x, loc, scale), norm.logcdf(x, loc=loc), stats.norm.logsf(x, scale=scale)),
    ),
    *((M, V, 2.5), (NANS, 1, np.array([1.0, 0.0, -1.0])), (F32[0], 0.5, 2.0), (1, 0, 3)),
)
smooth(lambda q, scale: (norm.ppf(q, 1.0, scale),), (0.3, abs(V)), ([0, 1, 2], 1), (0.5, V * 0))
same(lambda f, x: f(x), (norm.cdf, 0.5), (norm.pdf, 0.5))
refused(lambda a: norm.rvs(size=3), lambda a: stats.rice.cdf(a, 3))

# Statistics of samples. The other distributions are in `tests/library/scipy/`.

SAMPLES = (WIDE, F32, INTS, np.where(WIDE > 4, nan, WIDE), np.ones((2, 3)))
smooth(
    lambda a: (
        *(stats.gmean(a * a), stats.hmean(a * a, None), stats.pmean(a * a, 1.5, axis=1)),
        *(stats.gmean(a * a, 1, weights=1 + a[0] ** 2), stats.pmean(1 + a * a, 0, keepdims=True)),
        *(stats.entropy(a * a), stats.entropy(a * a, 1 + a[0] ** 2, 2, 1)),
    ),
    *SAMPLES,
    marks=in_cpython_before("scipy", 1, 17),
)
smooth(
    lambda a: (
        *(stats.moment(a, 3), stats.moment(a, 2, None, center=0.5)),
        *(stats.skew(a), stats.skew(a, 1, False), stats.kurtosis(a, None, False)),
        *(stats.kurtosis(a, (0, 1), bias=False, keepdims=True), stats.variation(a, ddof=1)),
        *(stats.sem(a, 1), stats.zscore(a), stats.zscore(a, None, 1)),
    ),
    *SAMPLES,
    marks=in_cpython_before("scipy", 1, 17),
)
smooth(
    lambda a: (
        *(stats.iqr(a), stats.iqr(a, 1, (80, 10), "normal"), stats.trim_mean(a, 0.2)),
        *(stats.median_abs_deviation(a), stats.median_abs_deviation(a, None, np.mean, "normal")),
        *(stats.circmean(a), stats.circmean(a, 9, -3, 1), stats.circvar(a, axis=0)),
        stats.boxcox(1 + a * a, 0.3),
    ),
    *SAMPLES[:4],
    marks=in_cpython_before("scipy", 1, 17),
)
smooth(lambda a: (stats.moment(a, [1, 2], 1),), WIDE, *SAMPLES[2:])
same(
    lambda a: stats.moment(a, [1, 2], 1),
    F32,
    marks=(*in_cpython_before("scipy", 1, 17), *in_cpython_since("scipy", 1, 18)),
)
same(lambda a: (stats.describe(a), stats.describe(a[0], ddof=0, bias=False)), WIDE, INTS)
same(lambda a: stats.skew(a, nan_policy="raise"), V, V * nan)
same(lambda a, part: stats.trim_mean(a, part), (LONG, 0.1), (LONG, 0.6), (LONG[:4], 0.5))


def fits(x, y):
    line, correlation = stats.linregress(x, y), stats.pearsonr(x, y, alternative="less")
    return (*line, line.intercept_stderr, line.slope, correlation.statistic, correlation[1])


same(
    lambda x, y: (*stats.pearsonr(x, y, axis=1), *stats.linregress(x[0], y[0])[:2]),
    (WIDE, INTS),
    marks=since("scipy", 1, 14, "`axis`"),
)
smooth(
    fits, (WIDE[0], WIDE[1]), (WIDE[0], np.ones(7)), (np.ones(7), WIDE[0]), ([1.0, 2.0], [3.0, 5.0])
)
refused(
    lambda a: stats.skew(a, nan_policy="omit"),
    lambda a: stats.boxcox(a[0]),
    lambda a: stats.sem(a[:0]),
    lambda a: stats.poisson.ppf(a, 3),
    lambda a: stats.gamma(2).moment(3),
    lambda a: stats.norm.pdf(a * 1j),
)
