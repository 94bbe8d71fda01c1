"""Wishart's distribution of covariance matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import ask
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.stats.multivariate import floats, frozen_form, squeezed
from anfora.library.scipy.stats.objects import StatsObject
from anfora.library.scipy.stats.special import gammaln
from anfora.library.scipy.stats.stable_forms import LOG_2, LOG_PI


def _parts_of(real: Any) -> Any:
    """CPython runs it."""
    return float(real.df), np.array(real.scale)


def _root_and_log_det(matrix: Array) -> tuple[Array, Array]:
    root = scipys("linalg:cholesky")(matrix, lower=True)
    return root, 2 * np.sum(np.log(np.diag(root)))


@frozen_form("wishart", "pdf", "logpdf")
class Wishart(StatsObject):
    def __init__(self, df: Array = None, scale: Array = None, seed: Any = None) -> None:
        if seed is not None:
            refuse("a distribution with a seed cannot be compiled")
        scale = floats(1.0 if scale is None else scale)
        scale = np.diag(np.atleast_1d(scale)) if scale.ndim < 2 else scale
        is_square = scale.ndim == 2 and scale.shape[0] == scale.shape[1]
        require(is_square, ValueError, "'scale' must be a number, a vector or a square matrix")
        df = len(scale) if df is None else df
        require(np.isscalar(df), ValueError, "Degrees of freedom must be a scalar.")
        require(not df <= len(scale) - 1, ValueError, "'df' must exceed the dimension less 1")
        self._df, self._scale = df, scale
        self._root, self._log_det = _root_and_log_det(scale)

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Wishart(*ask(_parts_of, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return scipys("stats:wishart")(fields["_df"], fields["_scale"])

    def _stacked(self, x: Array) -> Array:
        """The matrices along a last axis."""
        x, size = floats(x), constant(len(self._scale), "the dimension of a distribution")
        if x.ndim == 0:
            x = x * np.eye(size)
        elif x.ndim == 1:
            x = x[None, None] if size == 1 else np.diag(x)
        x = x[:, :, None] if x.ndim == 2 else x
        fits = x.ndim == 3 and x.shape[0] == size and x.shape[1] == size
        require(fits, ValueError, "the first two axes of x must have the length {}", size)
        return x

    def logpdf(self, x: Array) -> Array:
        x, df, size = self._stacked(x), floats(self._df), len(self._scale)
        precision = scipys("linalg:cho_solve")((self._root, True), np.eye(size))
        terms = np.empty(x.shape[-1])
        for n in range(len(terms)):
            log_det = _root_and_log_det(x[:, :, n])[1]
            terms[n] = (df - size - 1) * log_det - np.sum(precision * x[:, :, n])
        log_gamma = size * (size - 1) / 4 * LOG_PI + np.sum(gammaln(0.5 * (df - np.arange(size))))
        return squeezed(0.5 * (terms - df * (size * LOG_2 + self._log_det)) - log_gamma)

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))
