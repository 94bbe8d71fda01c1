"""Makes SciPy's distributions, frozen or not, of their families. See Note [Distributions]."""

from __future__ import annotations

import inspect
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import Unfit, adopts, ask, plain
from anfora.library.core.by_name import implements_in, stands_for
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, is_known, refuse, require, require_supported
from anfora.library.core.registry import Array, Function, folded
from anfora.library.core.solutions import derivative_order, scipys, with_slopes_of, without_slopes
from anfora.library.scipy.stats.objects import StatsObject, doubles, real_array

FAMILIES: dict[str, Any] = {}
"""By SciPy's name."""
_REAL_CONTINUOUS = "scipy.stats._distn_infrastructure:rv_continuous_frozen"
_REAL_DISCRETE = "scipy.stats._distn_infrastructure:rv_discrete_frozen"
_DEFAULTS = {"loc": 0, "scale": 1}


@folded
def _places(family: Any, count: int, keywords: tuple[str, ...]) -> tuple[Any, ...]:
    """Where the shapes, `loc` and `scale` are among the arguments, which end with `keywords`."""
    kind, needed = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    defaults = {name: _DEFAULTS.get(name, needed) for name in family.parameters}
    parameters = [inspect.Parameter(name, kind, default=x) for name, x in defaults.items()]
    positional = count - len(keywords)
    named = {name: positional + n for n, name in enumerate(keywords)}
    found = inspect.Signature(parameters).bind(*range(positional), **named).arguments
    return tuple(found.get(name) for name in (*family.shapes, *_DEFAULTS))


def _parts_of(real: Any) -> Any:
    """All the parameters of a real frozen distribution. CPython runs it."""
    given = real.dist
    record = _record_for(given.__class__, given.name, given.a, given.b)
    if record is None or given.badvalue == given.badvalue:
        return Unfit(f"the distribution {given.name} cannot be compiled")
    named = _DEFAULTS | real.kwds
    values = *real.args, *(named[name] for name in record._fields[len(real.args) :])
    if all(isinstance(value, (int, float)) for value in values):
        return record(*map(float, values))
    if any(np.asarray(value).dtype.kind not in "biuf" for value in values):
        return Unfit("only a distribution with real parameters can be compiled")
    return record(*(np.array(value, float) for value in values))


@cache
def _record_for(cls: type, name: str, low: float, high: float) -> Any:
    """A tuple class for one of SciPy's own distributions, whose instances freeze it when called.

    With a class for each family, a line that meets several of them is compiled for each.
    """
    if name not in FAMILIES:
        return None
    family, usual = FAMILIES[name], scipys(f"stats:{name}")
    if (cls, low, high) != (type(usual), usual.a, usual.b):
        return None
    record = namedtuple(name, family.parameters)  # type: ignore[misc]
    record.__call__ = lambda self: family.frozen(self, ())  # type: ignore[method-assign, misc]
    return record


def _is(value: Array, number: float) -> bool:
    """Whether this is known to be that number, so that work on it can be left out."""
    return is_known(value) and isinstance(value, (int, float)) and value == number


def _answer(value: Array, is_valid: Array) -> Array:
    """A product, and not a selection, so that the derivatives of an invalid result are NaN too."""
    if is_known(is_valid) and is_valid:
        return np.float64(value) if isinstance(value, float) else value[()]
    return value * np.where(is_valid, 1.0, np.nan)


class _Frozen(StatsObject):
    """Each family has a subclass, so that where two of them meet they stay apart."""

    _family: Any

    def __init__(self, given: tuple[Any, ...], keywords: tuple[str, ...]) -> None:
        self._given, self._keywords = tuple(given), keywords

    @staticmethod
    def _adopt(real: Any) -> Any:
        return ask(_parts_of, real)()

    @classmethod
    def _real(cls, fields: dict[str, Any]) -> Any:
        given, keywords = fields["_given"], fields["_keywords"]
        count = len(given) - len(keywords)
        named = dict(zip(keywords, given[count:], strict=True))
        return scipys(f"stats:{cls._family.name}")(*given[:count], **named)

    def _unpack(self, formula: str) -> tuple[Any, Array, Array, Array]:
        """The standard distribution, `loc` and `scale` as given, and where all these are valid."""
        family, given = self._family, self._given
        if not hasattr(family, formula):
            refuse(f"{family.name}.{formula}() cannot be compiled")
        *shapes, loc_at, scale_at = _places(family, len(given), self._keywords)
        standard = family(tuple([doubles(given[n]) for n in tuple(shapes)]))
        loc = 0 if loc_at is None else given[loc_at]
        scale = 1 if scale_at is None else given[scale_at]
        return standard, loc, scale, standard.is_valid() & (doubles(scale) > 0)

    def _tail(self, formula: str, x: Array, before: float, after: float) -> Array:
        """A formula of the point, which has these values on the two sides of the support."""
        raise NotImplementedError

    def _quantile(self, formula: str, q: Array) -> Array:
        standard, loc, scale, is_valid = self._unpack(formula)
        q, (low, high) = doubles(plain(q)), standard.support()
        is_continuous, sign = hasattr(standard, "logpdf"), 1 if formula == "ppf" else -1
        ends = (low if is_continuous else low - 1, high)[::sign]
        x = np.where(q == 0, ends[0], np.where(q == 1, ends[1], getattr(standard, formula)(q)))
        if is_continuous and derivative_order():
            # The ends have a one-sided slope in `q`. Its higher derivatives are not known.
            at_zero, at_one = [sign * _steepness(standard, end) for end in ends]
            slope = stop_gradient(np.where(q == 0, at_zero, np.where(q == 1, at_one, 0.0)))
            x = with_slopes_of(x + (q - stop_gradient(q)) * slope, x)
        if formula == "ppf" and not (
            is_continuous or releases.discrete_ppf_checks_shapes_at_zero()
        ):
            is_valid = is_valid | (q == 0)
        return _answer(x * doubles(scale) + doubles(loc), is_valid & (q >= 0) & (q <= 1))

    def _summary(self, formula: str) -> tuple[Array, Array, Array, Array]:
        standard, loc, scale, is_valid = self._unpack(formula)
        loc = doubles(loc)
        return getattr(standard, formula)(), loc, doubles(scale), is_valid & (loc == loc)

    def cdf(self, x: Array) -> Array:
        return self._tail("cdf", x, 0.0, 1.0)

    def sf(self, x: Array) -> Array:
        return self._tail("sf", x, 1.0, 0.0)

    def logcdf(self, x: Array) -> Array:
        return self._tail("logcdf", x, -np.inf, 0.0)

    def logsf(self, x: Array) -> Array:
        return self._tail("logsf", x, 0.0, -np.inf)

    def ppf(self, q: Array) -> Array:
        return self._quantile("ppf", q)

    def isf(self, q: Array) -> Array:
        return self._quantile("isf", q)

    def median(self) -> Array:
        return self.ppf(0.5)

    def interval(self, confidence: Array) -> tuple[Array, Array]:
        mass = doubles(plain(confidence))
        is_outside = np.any((mass < 0) | (mass > 1))
        require(not is_outside, ValueError, "the confidence must be between 0 and 1")
        return self.ppf((1 - mass) / 2), self.ppf((1 + mass) / 2)

    def mean(self) -> Array:
        mean, loc, scale, is_valid = self._summary("mean")
        return _answer(mean * scale + loc, is_valid)

    def var(self) -> Array:
        variance, _, scale, is_valid = self._summary("var")
        return _answer(variance * scale * scale, is_valid)

    def std(self) -> Array:
        variance, _, scale, is_valid = self._summary("var")
        return _answer(np.sqrt(variance) * scale, is_valid)

    def entropy(self) -> Array:
        entropy, _, scale, is_valid = self._summary("entropy")
        return _answer(entropy + np.log(scale), is_valid)

    def stats(self, moments: str = "mv") -> Any:
        if constant(moments, "moments") not in ("m", "v", "mv"):
            refuse("only the moments 'm' and 'v' can be compiled")
        if moments == "mv":
            return self.mean(), self.var()
        return self.mean() if moments == "m" else self.var()


def _standardised(x: Array, loc: Array, scale: Array) -> Array:
    x = plain(x)
    if _is(loc, 0):
        return doubles(x) if _is(scale, 1) else doubles(x) / doubles(scale)
    # SciPy converts only the quotient to float64.
    offset = real_array(x) - real_array(loc)
    return doubles(offset if _is(scale, 1) else offset / real_array(scale))


def _within(standard: Any, z: Array, value: Array, outside: float) -> Array:
    """`value` in the support and where `z` is NaN."""
    low, high = standard.support()
    if not _is(low, -np.inf):
        value = np.where(z <= low if standard.has_open_support else z < low, outside, value)
    if standard.has_open_support or not _is(high, np.inf):
        value = np.where(z >= high if standard.has_open_support else z > high, outside, value)
    return value


def _steepness(standard: Any, end: Array) -> Array:
    """The slope of the quantile function at an end of the support."""
    if derivative_order() > 1:
        return np.nan
    end = doubles(end)
    return 1 / np.where(np.isinf(end), 0.0, _within(standard, end, standard.pdf(end), 0.0))


@adopts(_REAL_CONTINUOUS)
class Continuous(_Frozen):
    def _tail(self, formula: str, x: Array, before: float, after: float) -> Array:
        standard, loc, scale, is_valid = self._unpack(formula)
        z, (low, high) = _standardised(x, loc, scale), standard.support()
        inner = np.where(z >= high, after, getattr(standard, formula)(z))
        return _answer(np.where(z <= low, before, inner), is_valid)

    def pdf(self, x: Array) -> Array:
        standard, loc, scale, is_valid = self._unpack("pdf")
        z = _standardised(x, loc, scale)
        return _answer(_within(standard, z, standard.pdf(z) / doubles(scale), 0.0), is_valid)

    def logpdf(self, x: Array) -> Array:
        standard, loc, scale, is_valid = self._unpack("logpdf")
        z = _standardised(x, loc, scale)
        value = standard.logpdf(z) - np.log(doubles(scale))
        return _answer(_within(standard, z, value, -np.inf), is_valid)

    def _nnlf(self, x: Array) -> Array:
        standard, loc, scale, is_valid = self._unpack("logpdf")
        z = _standardised(x, loc, scale)
        if not is_valid or not np.all(_within(standard, z, z == z, False)):
            return np.inf
        return len(z) * np.log(doubles(scale)) - np.sum(standard.logpdf(z))


def as_count(value: Array, role: str) -> Array:
    """No other number near a count is allowed, so to take a derivative in it is an error."""
    return without_slopes(value, value, f"a discrete distribution has no derivative in {role}")


@adopts(_REAL_DISCRETE)
class Discrete(_Frozen):
    def _tail(self, formula: str, x: Array, before: float, after: float) -> Array:
        standard, loc, _, is_valid = self._unpack(formula)
        k, (low, high) = np.floor(_standardised(x, loc, 1)), standard.support()
        inner = np.where(k >= high, after, getattr(standard, formula)(k))
        value = _answer(np.where(k < low, before, inner), is_valid & (k == k))
        # Beyond the support, this one of SciPy's methods does not check the shapes.
        return np.where(k >= high, after, value)[()] if formula == "logcdf" else value

    def _mass(self, formula: str, x: Array, outside: float) -> Array:
        standard, loc, _, is_valid = self._unpack(formula)
        x = real_array(plain(x))
        k = _standardised(x, loc, 1)
        if x.dtype.kind != "f" and real_array(loc).dtype.kind != "f":
            return _answer(_within(standard, k, getattr(standard, formula)(k), outside), is_valid)
        k = as_count(k, "its point or its loc")
        value = np.where(np.floor(k) < k, outside, getattr(standard, formula)(k))
        return _answer(_within(standard, k, value, outside), is_valid & (k == k))

    def pmf(self, k: Array) -> Array:
        return self._mass("pmf", k, 0.0)

    def logpmf(self, k: Array) -> Array:
        return self._mass("logpmf", k, -np.inf)

    def _nnlf(self, x: Array) -> Array:
        standard, loc, _, is_valid = self._unpack("logpmf")
        k = _standardised(x, loc, 1)
        if not is_valid or not np.all(_within(standard, k, k == k, False)):
            return np.inf
        require_supported(np.all(np.floor(k) == k), "compiled nnlf() takes only whole counts")
        return -np.sum(self.logpmf(x))


def _unfrozen_methods(family: Any) -> dict[str, tuple[str, Callable[..., Any]]]:
    """By name: the formula that a method needs, and the method."""
    frozen, is_continuous = family.frozen, hasattr(family, "logpdf")

    def freeze(*args: Array, **kwds: Array) -> Any:
        _places(family, len(args) + len(kwds), tuple(kwds))
        return frozen((*args, *kwds.values()), tuple(kwds))

    def at_point(method: Any) -> Callable[..., Any]:
        return lambda x, *args, **kwds: method(freeze(*args, **kwds), x)

    def at_count(method: Any) -> Callable[..., Any]:
        return lambda k, *args, **kwds: method(freeze(*args, **kwds), k)

    def at_level(method: Any) -> Callable[..., Any]:
        return lambda q, *args, **kwds: method(freeze(*args, **kwds), q)

    def overall(method: Any) -> Callable[..., Any]:
        return lambda *args, **kwds: method(freeze(*args, **kwds))

    def interval(confidence: Array, *args: Array, **kwds: Array) -> Any:
        return freeze(*args, **kwds).interval(confidence)

    def stats(*args: Array, moments: str = "mv", **kwds: Array) -> Any:
        if args and isinstance(args[-1], str):
            refuse("the moments must be given by keyword, in compiled code")
        return freeze(*args, **kwds).stats(moments)

    def nnlf(theta: Array, x: Array) -> Array:
        count = len(family.parameters)
        if len(theta) != count or np.ndim(x) != 1 or np.ndim(theta) != 1:
            refuse("nnlf() can only be compiled for one number for each parameter, and a vector")
        return freeze(*[theta[n] for n in tuple(range(count))])._nnlf(x)

    densities = ("pdf", "logpdf") if is_continuous else ("pmf", "logpmf")
    at = at_point if is_continuous else at_count
    needs = {"mean": "mean", "var": "var", "std": "var", "entropy": "entropy", "median": "ppf"}
    return {
        **{x: (x, at(getattr(frozen, x))) for x in (*densities, "cdf", "sf", "logcdf", "logsf")},
        **{x: (x, at_level(getattr(frozen, x))) for x in ("ppf", "isf")},
        **{x: (formula, overall(getattr(frozen, x))) for x, formula in needs.items()},
        "interval": ("ppf", interval),
        "stats": ("var", stats),
        "nnlf": (densities[1], nnlf),
        **dict.fromkeys(("__call__", "freeze"), (densities[1], freeze)),
    }


def distribution(name: str) -> Callable[[Function], Function]:
    """Registers the decorated family for the distribution that has this name in `scipy.stats`."""

    def register(family: Any) -> Any:
        family.name, family.shapes = name, tuple(inspect.get_annotations(family))
        FAMILIES[name] = family
        is_continuous = hasattr(family, "logpdf")
        family.parameters = (*family.shapes, "loc", *["scale"] * is_continuous)
        base, real = (Continuous, _REAL_CONTINUOUS) if is_continuous else (Discrete, _REAL_DISCRETE)
        family.frozen = stands_for(real)(type(base.__name__, (base,), {"_family": family}))
        for method, (formula, function) in _unfrozen_methods(family).items():
            if hasattr(family, formula):
                implements_in(f"scipy.stats:{name}", method)(function)
        return family

    return register
