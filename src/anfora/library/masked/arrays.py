"""A masked array whose numbers are compiled."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir.types import INT
from anfora.library.core import releases
from anfora.library.core.array_likes import (
    ArrayLike,
    Unfit,
    adopted,
    adopts,
    ask,
    call_on_plain,
    each,
    is_like,
    name_of,
    operand,
    plain,
)
from anfora.library.core.intrinsics import refuse, require_supported, view_or_copy_of
from anfora.library.core.registry import Array, folded
from anfora.library.masked import arithmetic
from anfora.library.masked.arithmetic import Parts

ALL_MASKED = "this gives np.ma.masked, which has no derivative: test the mask first"
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_AS_MASKED_FUNCTIONS = (np.add, np.subtract, np.multiply, np.divide, np.floor_divide)
_CALL_METHODS = (
    *("sum", "prod", "mean", "var", "std", "min", "max", "amin", "amax", "cumsum", "any", "all"),
    *("ravel", "reshape", "transpose"),
)
"""NumPy's functions that call the method of their name."""
_DROP_THE_MASK = ("array", "asarray", "where", "shape", "ndim", "size", "iscomplexobj", "isscalar")


@folded
def _shows_unset_fill() -> bool:
    return hasattr(np.ma.MaskedArray([0.0]), "_fill_value")


def _require_unset_fill() -> None:
    if not _shows_unset_fill():
        refuse(releases.lacking("MaskedArray._fill_value"))


def _split(real: Any) -> Any:
    """CPython runs it."""
    if (
        real.dtype.char not in f"d{INT.char}?"
        or not real.ndim
        or real.hardmask
        or real.baseclass is not np.ndarray
    ):
        return Unfit("only masked arrays of float64, int64 or bool, with axes, can be compiled")
    fill_value = real._fill_value  # The public attribute would fix the default for this dtype.
    return (
        *(np.array(real.data, order="C"), np.array(np.ma.getmaskarray(real), order="C")),
        np.ma.getmask(real) is np.ma.nomask,
        None if fill_value is None else fill_value[()],
    )


@folded
def _default_fill(dtype: Any) -> Any:
    return np.ma.default_fill_value(dtype)


@adopts("numpy.ma:MaskedArray")
class Masked(ArrayLike):
    """It is never written in compiled code, so it may share its arrays as the real one does."""

    def __init__(self, parts: Parts, fill_value: Any = None) -> None:
        if parts.data.ndim == 0 or parts.data.dtype.kind == "c":
            refuse("a masked array must have axes and be real, in compiled code")
        _require_unset_fill()
        self._parts, self._fill = parts, fill_value

    @staticmethod
    def _adopt(real: Any) -> Any:
        _require_unset_fill()
        data, mask, is_bare, fill_value = ask(_split, real)
        return Masked(Parts(data, mask, is_bare), fill_value)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        data, mask, is_bare = fields["_parts"]
        real: Any = np.ma.MaskedArray(data, np.ma.nomask if is_bare else mask)
        # As NumPy's own results do, it keeps a fill value of another dtype.
        real._fill_value = None if fields["_fill"] is None else np.array(fields["_fill"])
        return real

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        mask = np.ma.getmask(real)
        return (
            real.shape,
            mask.shape,
            mask.tobytes(),
            real.hardmask,
            real.view().fill_value.tobytes(),
        )

    def _plain(self) -> Array:
        return self._parts.data

    # Arithmetic

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        if ufunc is np.matmul:
            refuse("`@` of a masked array cannot be compiled", "Use np.ma.dot.")
        if ufunc in _COMPARISONS:
            fill_value = None if self._fill is None else np.bool_(self._fill)
            return Masked(arithmetic.compared(ufunc, *each(parts_of, operands)), fill_value)
        # A scalar of NumPy's does not defer to the masked array's own arithmetic.
        if len(operands) == 1 or isinstance(operands[0], np.generic):
            return self._apply(ufunc, operands)
        if ufunc is np.power:
            return power(*operands)
        if ufunc in _AS_MASKED_FUNCTIONS:
            parts = arithmetic.by_masked_function(ufunc, each(parts_of, operands))
            return Masked(parts, self._fill)
        return self._apply(ufunc, operands)

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        if ufunc.nout > 1 or ufunc.signature:
            refuse(f"{ufunc.__name__}() of a masked array cannot be compiled")
        parts = arithmetic.by_ufunc(ufunc, each(parts_of, operands))
        if self._fill is not None and releases.masked_ufuncs_cast_fill_values():
            return Masked(parts, parts.data.dtype.type(self._fill))
        return Masked(parts, self._fill)

    def _update_array(self, ufunc: Any, array: Array) -> Any:
        return ufunc(array, self._parts.data, out=array)

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name = name_of(function)
        if name in _CALL_METHODS and len(args) > 0 and is_like(args[0], Masked):
            if any(is_like(x, ArrayLike) for x in (*args[1:], *options.values())):
                refuse(f"this form of {name}() cannot be compiled")
            method = getattr(adopted(args[0]), {"amin": "min", "amax": "max"}.get(name, name))
            return method(*args[1:], **options)
        if name == "dot" and len(args) == 2 and not options:
            return _plain_product(*each(adopted, args))
        if name == "linalg.solve" and len(args) == 2 and is_like(args[1], Masked):
            right = adopted(args[1])  # The hidden numbers count, and the result has no mask.
            solution = np.linalg.solve(parts_of(args[0]).data, right.data)
            return Masked(arithmetic.bare(solution), right._fill)
        if name not in _DROP_THE_MASK or "subok" in options:
            refuse(f"{name}() of a masked array cannot be compiled")
        return call_on_plain(function, args, options)

    # Reductions

    def _reduced(self, values: Array, axis: Any, keepdims: bool, hidden: Any = None) -> Any:
        mask = np.all(self._parts.mask, axis, keepdims=keepdims) & (not self._parts.is_bare)
        if np.ndim(values) == 0:
            require_supported(not mask, ALL_MASKED)
            return values
        values = values if hidden is None else np.where(mask, hidden, values)
        return Masked(Parts(values, mask, self._parts.is_bare))

    def _or(self, filler: Any) -> Array:
        return np.where(self._parts.mask, self.dtype.type(filler), self._parts.data)

    def _floats(self) -> Any:
        if self.dtype != np.float64:
            refuse(f"this reduction of a masked array cannot be compiled for {self.dtype}")
        return self

    def count(self, axis: Any = None, keepdims: bool = False) -> Any:
        counts = np.sum(~self._parts.mask, axis, keepdims=keepdims)
        return int(counts) if np.ndim(counts) == 0 else counts

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduced(np.sum(self._or(0), axis, keepdims=keepdims), axis, keepdims)

    def prod(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduced(np.prod(self._or(1), axis, keepdims=keepdims), axis, keepdims)

    def any(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduced(np.any(self._or(0), axis, keepdims=keepdims), axis, keepdims)

    def all(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduced(np.all(self._or(1), axis, keepdims=keepdims), axis, keepdims)

    def min(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        values = np.min(self._floats()._or(np.inf), axis, keepdims=keepdims)
        return self._reduced(values, axis, keepdims, _default_fill(self.dtype))

    def max(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        values = np.max(self._floats()._or(-np.inf), axis, keepdims=keepdims)
        return self._reduced(values, axis, keepdims, _default_fill(self.dtype))

    def _per_item(self, axis: Any, keepdims: bool, lost: int) -> Any:
        """The sum, divided by the count less `lost`."""
        total, count = self.sum(axis, keepdims=keepdims), self.count(axis, keepdims) - lost
        if not is_like(total, Masked):
            require_supported(count > 0 or self._parts.is_bare, ALL_MASKED)
            return total / count
        data, mask, is_bare = total._parts
        message = "a mean of a masked array along an axis must be finite, in compiled code"
        require_supported(np.all(np.isfinite(data) & (mask | (count > 0))), message)
        return Masked(Parts(np.where(mask, data, data / count), mask, is_bare))

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._per_item(axis, keepdims, 0)

    def var(self, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        offsets = self._floats()._parts.data - self.mean(axis, keepdims=True).data
        squares = Masked(self._parts._replace(data=offsets * offsets))
        variance = squares._per_item(axis, keepdims, ddof)
        if is_like(variance, Masked):
            parts = variance._parts._replace(is_bare=not np.any(variance._parts.mask))
            return Masked(parts, self._fill)
        return variance

    def std(self, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        variance = self.var(axis, ddof=ddof, keepdims=keepdims)
        if is_like(variance, Masked):
            return variance._moved(np.sqrt(variance.data), variance._parts.mask, False)
        return np.sqrt(variance)

    def cumsum(self, axis: Any = None) -> Any:
        mask = self._parts.mask
        totals = np.cumsum(self._or(0), axis)
        return Masked(Parts(totals, mask.reshape(totals.shape).copy(), self._parts.is_bare))

    # Items and shapes

    def _moved(self, data: Array, mask: Array, may_be_bare: bool = True) -> Any:
        return Masked(Parts(data, mask, may_be_bare and self._parts.is_bare), self._fill)

    def __getitem__(self, key: Any) -> Any:
        key = plain(key)
        data, mask = self._parts.data[key], self._parts.mask[key]
        if isinstance(data, np.ndarray):
            return self._moved(data, mask)
        require_supported(not mask, ALL_MASKED)
        return data

    def __iter__(self) -> Any:
        for n in range(len(self)):
            yield self[n]

    def __len__(self) -> Any:
        return len(self._parts.data)

    def copy(self) -> Any:
        return self._moved(self._parts.data.copy(), self._parts.mask.copy())

    def ravel(self) -> Any:
        return self._moved(self._parts.data.ravel(), self._parts.mask.ravel())

    def flatten(self) -> Any:
        return self.ravel().copy()

    def reshape(self, *shape: Any) -> Any:
        return self._moved(self._parts.data.reshape(*shape), self._parts.mask.reshape(*shape))

    def transpose(self, *axes: Any) -> Any:
        return self._moved(self._parts.data.transpose(*axes), self._parts.mask.transpose(*axes))

    def filled(self, fill_value: Any = None) -> Array:
        filler = self.fill_value if fill_value is None else operand(fill_value)
        data, mask, _ = self._parts
        filled = np.where(mask, np.asarray(filler).astype(data.dtype), data)
        return view_or_copy_of(data, filled)  # NumPy gives the data itself if nothing is masked.

    def compressed(self) -> Array:
        data, mask, _ = self._parts
        return view_or_copy_of(data, data[~mask])

    @property
    def fill_value(self) -> Any:
        return self.dtype.type(_default_fill(self.dtype)) if self._fill is None else self._fill

    @property
    def dtype(self) -> Any:
        return self._parts.data.dtype

    @property
    def data(self) -> Array:
        return self._parts.data

    @property
    def mask(self) -> Array:
        return np.False_ if self._parts.is_bare else self._parts.mask

    @property
    def T(self) -> Any:
        return self.transpose()


def _define_attribute(name: str) -> None:
    setattr(Masked, name, property(lambda self: getattr(self._parts.data, name)))


for _name in ("shape", "ndim", "size"):
    _define_attribute(_name)


def parts_of(value: Any) -> Parts:
    return adopted(value)._parts if is_like(value, Masked) else arithmetic.bare(operand(value))


def fill_of(*values: Any) -> Any:
    """The fill value that a result inherits, from operands that have been adopted."""
    if not values:
        return None
    return values[0]._fill if is_like(values[0], Masked) else fill_of(*values[1:])


def power(base: Any, exponent: Any) -> Any:
    fill_value = fill_of(base)
    hidden = _default_fill(np.dtype(float)) if fill_value is None else fill_value
    return Masked(arithmetic.power(parts_of(base), parts_of(exponent), hidden), fill_value)


def _plain_product(a: Any, b: Any) -> Any:
    """`np.dot`, which takes no notice of masks, and then gives its result that of an operand."""
    left, right = parts_of(a), parts_of(b)
    data = np.dot(left.data, right.data)
    if np.ndim(data) == 0:
        return data
    model = left if is_like(a, Masked) else right
    require_supported(not np.any(model.mask), "np.dot() takes no masked items here: use np.ma.dot")
    is_bare = model.is_bare or model.mask.size != data.size
    return Masked(Parts(data, np.zeros(data.shape, bool), is_bare), fill_of(a, b))
