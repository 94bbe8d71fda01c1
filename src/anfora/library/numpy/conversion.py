"""Converting arrays to other dtypes and to Python's objects, and asking about their types."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import positions
from anfora.library.core.by_name import implements_in, stands_for
from anfora.library.core.intrinsics import (
    as_array,
    refuse,
    require,
    reshaped,
    stored_dtype,
    usually,
)
from anfora.library.core.registry import Array, array_attribute, array_method, folded, implements
from anfora.library.numpy.creation import array

folded(np.isdtype)
folded(np.promote_types)


@array_method("astype")
def _astype_method(
    a: Array,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    dtype = np.dtype(dtype)
    own = stored_dtype(as_array(a)) if casting == "no" else a.dtype
    require(np.can_cast(own, dtype, casting), TypeError, "cannot cast under this rule")
    converted = array(as_array(a), dtype, copy=True if copy else None, order=order)
    return converted if isinstance(a, np.ndarray) else converted[()]


@implements(np.astype)
def astype(x: Array, dtype: Any, /, *, copy: bool = True) -> Array:
    if not isinstance(x, (np.ndarray, np.generic)):
        refuse("np.astype takes only NumPy's arrays and scalars", "Use np.array.")
    is_taken = isinstance(x, np.ndarray) or releases.astype_takes_scalars()
    require(is_taken, TypeError, "Input should be a NumPy array")
    return _astype_method(x, dtype, copy=copy)


@array_method("view")
def _view(a: Array, dtype: Any = None, type: Any = None) -> Array:
    if type not in (None, np.ndarray):
        refuse("a view as a subclass of ndarray is not supported")
    if (
        dtype is not None
        and dtype is not np.ndarray
        and np.dtype(dtype) != stored_dtype(as_array(a))
    ):
        refuse("a view with another dtype is not supported", "Use astype.")
    return a


@array_method("__array__")
def _array_method(a: Array, dtype: Any = None, /) -> Array:
    return as_array(a, dtype)


@implements(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    a = as_array(a)
    if a.dtype.kind != "c":
        return a
    bound = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return usually(np.all(np.abs(a.imag) < bound), lambda: a.real, lambda: a)


@folded
def _python_class(dtype: Any) -> Any:
    return type(dtype.type(0).item())


@array_method("item")
def _item(a: Array, *args: Any) -> Any:
    a, place = as_array(a), args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
    if not place:
        require(a.size == 1, ValueError, "can only convert an array of size 1 to a Python scalar")
        return _python_class(a.dtype)(a[(0,) * a.ndim])
    require(len(place) in (1, a.ndim), ValueError, "incorrect number of indices for array")
    return _python_class(a.dtype)(a[place] if len(place) == a.ndim else a.flat[place[0]])


@array_method("tolist")
def _tolist(a: Array) -> Any:
    return [_tolist(row) for row in a] if a.ndim else _item(a)


@array_attribute("itemsize")
def _itemsize(a: Array) -> Any:
    return a.dtype.itemsize


@array_attribute("nbytes")
def _nbytes(a: Array) -> Any:
    return a.size * a.dtype.itemsize


@stands_for("numpy:flatiter")
class FlatIterator:
    """`a.flat`, which indexes the elements in C order whatever their layout."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Any:
        return iter(reshaped(self.base, (self.base.size,)))  # A copy would miss later writes.

    def __getattr__(self, name: str) -> Any:
        refuse("`flat` can only be indexed and looped over in compiled code", "Use ravel().")

    def _places(self, key: Any) -> Any:
        base = self.base if self.base.ndim else self.base[None]
        return base, np.unravel_index(positions(base.size)[key], base.shape)

    def __getitem__(self, key: Any) -> Array:
        base, places = self._places(key)
        return base[places]

    def __setitem__(self, key: Any, value: Array) -> None:
        base, places = self._places(key)
        if np.ndim(value) == 0 or np.ndim(places[0]) == 0:
            base[places] = value
        elif np.size(value):
            base[places] = np.resize(value, places[0].shape)


@array_attribute("flat")
def _flat(a: Array) -> FlatIterator:
    return FlatIterator(as_array(a))


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    return isinstance(element, (int, float, complex, str, np.generic))


@implements(np.iterable)
def iterable(y: Any) -> bool:
    if isinstance(y, (np.ndarray, np.generic)):
        return y.ndim > 0
    is_iterable = isinstance(y, (tuple, list, dict, range, str))
    if not (is_iterable or y is None or isscalar(y)):
        refuse("np.iterable is only supported for arrays, numbers and built-in containers")
    return is_iterable


@folded
def _is_sparse_class(cls: type) -> bool:
    return any(base.__module__.startswith("scipy.sparse") for base in cls.__mro__)


@implements_in("scipy.sparse")
def issparse(x: Any) -> bool:
    return _is_sparse_class(type(x))


@implements(np.iscomplexobj)
def iscomplexobj(x: Array) -> bool:
    return x is not None and as_array(x).dtype.kind == "c"


@implements(np.isrealobj)
def isrealobj(x: Array) -> bool:
    return not iscomplexobj(x)


@implements(np.iscomplex)
def iscomplex(x: Array) -> Array:
    return as_array(x).imag != 0


@implements(np.isreal)
def isreal(x: Array) -> Array:
    return np.imag(x) == 0
