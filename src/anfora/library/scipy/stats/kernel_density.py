"""`gaussian_kde`. See Note [Array-likes]."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopts, ask, makes_array_likes, plain
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.stats.multivariate import floats
from anfora.library.scipy.stats.objects import StatsObject
from anfora.library.scipy.stats.special import ndtr
from anfora.library.scipy.stats.stable_forms import LOG_ROOT_2PI


def _parts_of(real: Any) -> Any:
    """CPython runs it."""
    parts = real.dataset, real.weights, real.cho_cov
    return *(np.array(part, float) for part in parts), None


@adopts("scipy.stats:gaussian_kde")
class KernelDensity(StatsObject):
    def __init__(self, dataset: Array, weights: Array, root: Array, bw_method: Any) -> None:
        """`root` is the Cholesky factor of the kernel's covariance."""
        self._dataset, self._weights, self._root = dataset, weights, root
        self._bw_method = bw_method

    @staticmethod
    def _adopt(real: Any) -> Any:
        return KernelDensity(*ask(_parts_of, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        parts = fields["_dataset"], fields["_bw_method"], fields["_weights"]
        return scipys("stats:gaussian_kde")(*parts)

    def _exponents(self, points: Array) -> Array:
        """The logarithm of each kernel, with a row for each point."""
        points, size = np.atleast_2d(floats(points)), len(self._dataset)
        if constant(len(points) != size, "the dimension of the points"):
            fits = len(points) == 1 and points.shape[1] == size
            require(fits, ValueError, "the points must have the dimension {}", size)
            points = points.T
        solve = scipys("linalg:solve_triangular")
        white = solve(self._root, points, lower=True, check_finite=False)
        centres = solve(self._root, self._dataset, lower=True, check_finite=False)
        distances = np.sum(np.square(white[:, :, None] - centres[:, None, :]), 0)
        return -0.5 * distances - (size * LOG_ROOT_2PI + np.sum(np.log(np.diag(self._root))))

    def evaluate(self, points: Array) -> Array:
        return np.sum(np.exp(self._exponents(points)) * self._weights, 1)

    __call__ = evaluate

    def pdf(self, x: Array) -> Array:
        return self.evaluate(x)

    def logpdf(self, x: Array) -> Array:
        return scipys("special:logsumexp")(self._exponents(x), 1, self._weights)

    def integrate_box_1d(self, low: Array, high: Array) -> Array:
        require(len(self._dataset) == 1, ValueError, "integrate_box_1d() only handles 1D pdfs")
        centres, width = self._dataset[0], self._root[0, 0]
        masses = ndtr((floats(high) - centres) / width) - ndtr((floats(low) - centres) / width)
        return np.sum(self._weights * masses)


@makes_array_likes("scipy.stats")
def gaussian_kde(dataset: Array, bw_method: Any = None, weights: Array = None) -> Any:
    if callable(bw_method) or np.ndim(plain(dataset)) > 2:
        refuse("gaussian_kde can only be compiled for a matrix, and a rule's name or a number")
    dataset = np.atleast_2d(floats(dataset))
    size, count = dataset.shape
    require(dataset.size > 1 and size <= count, ValueError, "the dataset has too few points")
    weights = np.ones(count) if weights is None else np.atleast_1d(floats(weights))
    require(weights.shape == (count,), ValueError, "there must be one weight for each point")
    weights = weights / np.sum(weights)
    effective = 1 / np.sum(weights * weights)
    if bw_method is None or isinstance(bw_method, str):
        message = "`bw_method` should be 'scott', 'silverman', a scalar or a callable."
        require(bw_method in (None, "scott", "silverman"), ValueError, message)
        spacing = effective * ((size + 2) / 4 if bw_method == "silverman" else 1)
        factor = spacing ** (-1 / (size + 4))
    else:
        require(np.isscalar(bw_method), ValueError, "a bandwidth factor must be a scalar")
        factor = bw_method
    covariance = np.atleast_2d(np.cov(dataset, aweights=weights))
    root = scipys("linalg:cholesky")(covariance, lower=True)
    return KernelDensity(dataset, weights, root * factor, bw_method)
