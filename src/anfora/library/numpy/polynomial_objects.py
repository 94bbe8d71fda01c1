"""`np.poly1d`, and the classes of `numpy.polynomial`. See Note [Array-likes]."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from anfora.ir.types import INT
from anfora.library.core.array_likes import (
    ArrayLike,
    Unfit,
    adopted,
    adopts,
    ask,
    each,
    is_like,
    makes_array_likes,
    name_of,
    only_reads,
    operand,
)
from anfora.library.core.intrinsics import refuse, require, view_or_copy_of
from anfora.library.core.registry import Array
from anfora.library.numpy.polynomials import trimmed
from anfora.library.numpy.reductions import inexact


def _copies(*arrays: Array) -> Any:
    """CPython runs it."""
    if any(array.dtype.char not in f"{INT.char}fdFD" for array in arrays):
        return Unfit("only polynomials of NumPy's usual numbers can be compiled")
    return tuple(array.copy() for array in arrays)


@only_reads
def _parts_of_poly1d(real: Any) -> Any:
    """CPython runs it."""
    return _copies(real.coeffs) if real.variable == "x" else Unfit("its variable must be x")


class _Polynomial(ArrayLike):
    _is_read_only = True

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        refuse(f"{ufunc.__name__}() of a polynomial cannot be compiled")

    def _plain(self) -> Array:
        refuse("this use of a polynomial cannot be compiled", "Take its coefficients.")

    def _update(self, ufunc: Any, other: Any) -> Any:
        return self._operate(ufunc, (self, other))

    def __len__(self) -> Any:
        refuse("len() of a polynomial cannot be compiled")

    def __getitem__(self, key: Any) -> Any:
        refuse("a subscript of a polynomial cannot be compiled", "Take its coefficients.")


@adopts("numpy:poly1d")
class Poly1d(_Polynomial):
    """It keeps leading zeros for the sake of their derivatives, but never shows them."""

    def __init__(self, coefficients: Array) -> None:
        self._coefficients = coefficients

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Poly1d(*ask(_parts_of_poly1d, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return np.poly1d(fields["_coefficients"])

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return real.coeffs.tobytes(), tuple(vars(real))

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        if ufunc is np.negative:
            return Poly1d(-self._coefficients)
        # NumPy's own numbers do not defer to a polynomial, which they take for an array.
        if len(operands) != 2 or isinstance(operands[0], (np.ndarray, np.generic)):
            refuse("this operator of a poly1d cannot be compiled")
        left, right = each(_coefficients_of, operands)
        if ufunc in (np.add, np.subtract):
            return Poly1d((np.polyadd if ufunc is np.add else np.polysub)(left, right))
        if ufunc is np.multiply and np.ndim(left) == np.ndim(right) == 1:
            return Poly1d(np.convolve(left, right))
        if ufunc is np.multiply or (ufunc is np.divide and np.isscalar(right)):
            return Poly1d(ufunc(left, right))
        return refuse("this operator of a poly1d cannot be compiled")

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name = name_of(function)
        if name not in ("polyval", "polyder", "polyint", "roots") or not is_like(args[0], Poly1d):
            refuse(f"{name}() of a poly1d cannot be compiled")
        rest = each(lambda x: x if x is None else operand(x), args[1:])
        result = function(adopted(args[0])._coefficients, *rest, **options)
        return Poly1d(_or_zero(result)) if name in ("polyder", "polyint") else result

    def __call__(self, val: Array) -> Array:
        return np.polyval(self._coefficients, operand(val))

    def deriv(self, m: int = 1) -> Any:
        return Poly1d(_or_zero(np.polyder(self._coefficients, m)))

    def integ(self, m: int = 1, k: Array = 0) -> Any:
        return Poly1d(np.polyint(self._coefficients, m, k))

    @property
    def coeffs(self) -> Array:
        return view_or_copy_of(self._coefficients, trimmed(self._coefficients).copy())

    c = coef = coefficients = coeffs

    @property
    def order(self) -> Any:
        return len(self.coeffs) - 1

    @property
    def roots(self) -> Array:
        return np.roots(self._coefficients)

    r = roots


def _coefficients_of(value: Any) -> Array:
    if is_like(value, Poly1d):
        return value._coefficients
    if not np.isscalar(value):
        refuse("a poly1d can only be combined with a number or another one, in compiled code")
    return value


def _or_zero(coefficients: Array) -> Array:
    """A copy, which is a single zero if there are none."""
    return np.pad(coefficients, (max(1 - len(coefficients), 0), 0))


@makes_array_likes("numpy", "poly1d")
def _poly1d(c_or_r: Array, r: bool = False) -> Any:
    given = np.atleast_1d(np.poly(operand(c_or_r)) if r else operand(c_or_r))
    require(given.ndim == 1, ValueError, "Polynomial must be 1d only.")
    return Poly1d(view_or_copy_of(given, _or_zero(given)))


@only_reads
def _parts_of_series(real: Any) -> Any:
    """CPython runs it."""
    is_usual = real.symbol == "x"
    return (
        _copies(real.coef, real.domain, real.window) if is_usual else Unfit("its symbol must be x")
    )


class _Series(_Polynomial):
    """A series in the basis whose functions are `_value` and `_derivative`."""

    _value: Any
    _derivative: Any

    def __init__(self, coef: Array, domain: Array, window: Array) -> None:
        self._coef, self._domain, self._window = coef, domain, window

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return *(x.tobytes() for x in (real.coef, real.domain, real.window)), tuple(vars(real))

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        refuse("arithmetic on a series cannot be compiled", "Work on its coefficients.")

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse(f"{name_of(function)}() of a series cannot be compiled")

    def _with(self, coef: Array) -> Any:
        """A series of the same class, domain and window."""
        raise NotImplementedError

    def mapparms(self) -> Any:
        (low, high), (start, end) = self._domain, self._window
        return (high * start - low * end) / (high - low), (end - start) / (high - low)

    def __call__(self, arg: Array) -> Array:
        offset, scale = self.mapparms()
        return self._value(offset + scale * operand(arg), self._coef)

    def deriv(self, m: int = 1) -> Any:
        return self._with(self._derivative(self._coef, m, self.mapparms()[1]))

    def degree(self) -> Any:
        return len(self._coef) - 1

    def _attribute(self, name: str) -> Any:
        return self._coef if name == "coef" else super()._attribute(name)

    @property
    def domain(self) -> Array:
        return self._domain

    @property
    def window(self) -> Array:
        return self._window


def _interval(given: Array, usual: tuple[float, float]) -> Array:
    ends = np.array(usual if given is None else inexact(operand(given)))
    require(ends.shape == (2,), ValueError, "an interval must have two elements")
    return ends


def _define_series(real: Any, value: Any, derivative: Any) -> None:
    usual = tuple(real.domain.tolist())

    @adopts(f"numpy.polynomial:{real.__name__}")
    class Series(_Series):
        _value, _derivative = staticmethod(value), staticmethod(derivative)

        @staticmethod
        def _adopt(given: Any) -> Any:
            return Series(*ask(_parts_of_series, given))

        @staticmethod
        def _real(fields: dict[str, Any]) -> Any:
            return real(fields["_coef"], fields["_domain"], fields["_window"])

        def _with(self, coef: Array) -> Any:
            return Series(coef, self._domain.copy(), self._window.copy())

    @makes_array_likes("numpy.polynomial", real.__name__)
    def make(coef: Array, domain: Array = None, window: Array = None) -> Any:
        own = np.array(inexact(operand(coef)), ndmin=1)
        require(own.ndim == 1 and len(own) > 0, ValueError, "the coefficients must be a vector")
        return Series(own, _interval(domain, usual), _interval(window, usual))


_define_series(polynomial.Polynomial, polynomial.polyval, polynomial.polyder)
_define_series(chebyshev.Chebyshev, chebyshev.chebval, chebyshev.chebder)
_define_series(legendre.Legendre, legendre.legval, legendre.legder)
_define_series(laguerre.Laguerre, laguerre.lagval, laguerre.lagder)
_define_series(hermite.Hermite, hermite.hermval, hermite.hermder)
_define_series(hermite_e.HermiteE, hermite_e.hermeval, hermite_e.hermeder)
