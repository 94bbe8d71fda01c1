"""The distributions of the parts of a whole: Dirichlet's and the multinomial."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import ask, plain
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys, with_slopes_of
from anfora.library.scipy.stats.multivariate import floats, frozen_form, squeezed
from anfora.library.scipy.stats.objects import StatsObject, real_array
from anfora.library.scipy.stats.special import gammaln, psi, xlogy
from anfora.library.scipy.stats.stable_forms import exp_or_zero
from anfora.library.scipy.stats.univariate import as_count

_OFF_SIMPLEX = 1e-9


def _copies(real: Any, *names: str) -> tuple[Array, ...]:
    """CPython runs it."""
    return tuple(np.array(getattr(real, name)) for name in names)


def _in_doubles(value: Array) -> Array:
    """SciPy's result would have the precision of a shorter dtype."""
    array = real_array(plain(value))
    if array.dtype.itemsize < 8:
        refuse("a Dirichlet distribution can only be compiled for 64-bit numbers")
    return floats(array)


@frozen_form("dirichlet", "pdf", "logpdf", "mean", "var", "entropy")
class Dirichlet(StatsObject):
    def __init__(self, alpha: Array, seed: Any = None) -> None:
        if seed is not None:
            refuse("a distribution with a seed cannot be compiled")
        self._alpha = _in_doubles(alpha)
        require(not np.min(self._alpha) <= 0, ValueError, "All parameters must be greater than 0")
        require(self._alpha.ndim == 1, ValueError, "The parameters must be a vector")

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Dirichlet(*ask(_copies, real, "alpha"))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return scipys("stats:dirichlet")(fields["_alpha"])

    def _log_volume(self) -> Array:
        return np.sum(gammaln(self._alpha)) - gammaln(np.sum(self._alpha))

    def logpdf(self, x: Array) -> Array:
        x, alpha = _in_doubles(x), self._alpha
        if x.ndim not in (1, 2):
            refuse("the points of a Dirichlet distribution must be a vector or a matrix")
        missing = constant(len(alpha) - len(x), "the length of a point")
        require(
            missing in (0, 1), ValueError, "'x' must have as many entries as alpha, or one less"
        )
        if missing:
            x = np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
        require(not (np.min(x) < 0 or np.max(x) > 1), ValueError, "'x' must be between 0 and 1")
        message = "Each entry in 'x' must be greater than zero if its alpha is less than one."
        require(not np.any((x.T == 0) & (alpha < 1)), ValueError, message)
        is_off = np.any(np.abs(np.sum(x, 0) - 1) > _OFF_SIMPLEX)
        require(not is_off, ValueError, "The input vector 'x' must lie within the normal simplex.")
        return squeezed(np.sum(xlogy(alpha - 1, x.T), -1) - self._log_volume())

    def pdf(self, x: Array) -> Array:
        return exp_or_zero(self.logpdf(x))[()]

    def mean(self) -> Array:
        return squeezed(self._alpha / np.sum(self._alpha))

    def var(self) -> Array:
        alpha, total = self._alpha, np.sum(self._alpha)
        return squeezed(alpha * (total - alpha) / (total * total * (total + 1)))

    def entropy(self) -> Array:
        alpha = self._alpha
        return self._log_volume() - np.sum((alpha - 1) * (psi(alpha) - psi(np.sum(alpha))))


def _counts(value: Array, role: str) -> Array:
    array = real_array(plain(value))
    return as_count(floats(array), role) if array.dtype.kind == "f" else floats(array)


@frozen_form("multinomial", "pmf", "logpmf")
class Multinomial(StatsObject):
    def __init__(self, n: Array, p: Array, seed: Any = None) -> None:
        given = real_array(plain(p))
        if seed is not None or given.ndim == 0:
            refuse("a multinomial distribution can only be compiled for arrays p, without a seed")
        self._n, p = _counts(n, "its number of trials"), floats(given)
        self._n = with_slopes_of(self._n, np.trunc(self._n))
        rounding = float(np.finfo(np.result_type(given.dtype, np.float32)).eps)
        is_off = np.abs(1 - np.sum(p, -1)) > 10 * rounding
        self._is_invalid = self._n < 0
        if releases.multinomial_needs_sum_of_one():
            self._is_invalid = self._is_invalid | is_off
        else:  # The last probability makes up the sum.
            is_replaced = is_off[..., None] & (np.arange(p.shape[-1]) == p.shape[-1] - 1)
            p = np.where(is_replaced, 1 - np.sum(p[..., :-1], -1, keepdims=True), p)
        self._p, self._is_invalid = p.copy(), self._is_invalid | np.any((p < 0) | (p > 1), -1)

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Multinomial(*ask(_copies, real, "n", "p"))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return scipys("stats:multinomial")(fields["_n"], fields["_p"])

    def _log_mass(self, x: Array) -> Array:
        counts, p = _counts(x, "its counts"), self._p
        require(counts.ndim > 0, ValueError, "x must be an array.")
        require(counts.shape[-1] == p.shape[-1], ValueError, "x must have as many entries as p")
        is_odd = (np.floor(counts) != counts) | (counts < 0)
        is_impossible = np.any(is_odd, -1) | (np.sum(counts, -1) != self._n)
        value = gammaln(self._n + 1) + np.sum(xlogy(counts, p) - gammaln(counts + 1), -1)
        return np.where(is_impossible, -np.inf, value) * np.where(self._is_invalid, np.nan, 1.0)

    def logpmf(self, x: Array) -> Array:
        value = self._log_mass(x)
        return float(value) if np.ndim(value) == 0 and self._is_invalid else np.asarray(value)

    def pmf(self, x: Array) -> Array:
        return exp_or_zero(self._log_mass(x))[()]
