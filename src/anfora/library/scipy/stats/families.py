"""What families of distributions have in common. See Note [Distributions]."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.core.solutions import call_held, implicit
from anfora.library.scipy.stats.stable_forms import exp_or_zero

_WIDEST_EXPONENT, _HALVINGS = 200.0, 52


class Family:
    """A subclass annotates its shapes in SciPy's order, and has a method for each formula.

    Those have SciPy's names. `mean`, `var` and `entropy` take no point.
    """

    name: str
    shapes: tuple[str, ...]
    parameters: tuple[str, ...]
    """The shapes, `loc` and any `scale`. `distribution` sets these three, and `frozen`."""
    frozen: Any
    has_open_support = False
    """Whether the density is zero at the ends of the support, whatever its formula gives."""

    def __init__(self, values: tuple[Array, ...]) -> None:
        for name, value in zip(self.shapes, values, strict=True):
            setattr(self, name, value)

    def is_valid(self) -> Array:
        valid = np.True_
        for name in self.shapes:
            valid = valid & (getattr(self, name) > 0)
        return valid

    def support(self) -> tuple[Array, Array]:
        return -np.inf, np.inf


class Density(Family):
    logpdf: Any

    def pdf(self, x: Array) -> Array:
        return exp_or_zero(self.logpdf(x))


class Positive(Family):
    def support(self) -> tuple[Array, Array]:
        return 0.0, np.inf


class Tails(Family):
    """A subclass has `cdf` or `log_below` or both, and likewise `sf` or `log_above`.

    Each must keep its digits where that tail is small. The logarithm of a large tail is taken from
    the other one.
    """

    def cdf(self, x: Array) -> Array:
        return exp_or_zero(self.log_below(x))

    def sf(self, x: Array) -> Array:
        return exp_or_zero(self.log_above(x))

    def log_below(self, x: Array) -> Array:
        return np.log(self.cdf(x))

    def log_above(self, x: Array) -> Array:
        return np.log(self.sf(x))

    def logcdf(self, x: Array) -> Array:
        above = self.sf(x)
        return np.where(above < 0.5, np.log1p(-above), self.log_below(x))

    def logsf(self, x: Array) -> Array:
        below = self.cdf(x)
        return np.where(below < 0.5, np.log1p(-below), self.log_above(x))


class Symmetric(Density, Tails):
    ppf: Any

    def sf(self, x: Array) -> Array:
        return self.cdf(-x)

    def logsf(self, x: Array) -> Array:
        return self.logcdf(-x)

    def isf(self, q: Array) -> Array:
        return -self.ppf(q)

    def mean(self) -> Array:
        return 0.0


class Quantiles(Density, Tails):
    """Its `quantile` gets the mass on both sides of the point, and uses the smaller."""

    def ppf(self, q: Array) -> Array:
        return self.quantile(q, 1 - q)

    def isf(self, q: Array) -> Array:
        return self.quantile(1 - q, q)

    def quantile(self, below: Array, above: Array) -> Array:
        """By a search, for a family that has no formula and whose support is a line or half one."""

        def excess(x: Array) -> Array:
            return np.where(below < above, self.cdf(x) - below, above - self.sf(x))

        def search() -> tuple[Array, Array]:
            stretch = np.exp if self.support()[0] == 0 else np.sinh
            shape = np.broadcast_shapes(np.shape(below), np.shape(self.is_valid()))
            exponent, step = np.zeros(shape), _WIDEST_EXPONENT
            for _ in range(_HALVINGS):
                step *= 0.5
                exponent -= np.where(excess(stretch(exponent)) < 0, -step, step)
            x = stretch(exponent)
            density = self.pdf(x)
            return x - excess(x) / density, density

        root, density = call_held(search)
        return implicit(root, excess, lambda residual: residual / density)
