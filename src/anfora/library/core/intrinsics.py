"""What the library asks of the front end, which implements each of these."""

from __future__ import annotations

from typing import Any, NoReturn

from anfora.library.core.registry import Array


def refuse(cause: str, advice: str = "") -> NoReturn:  # type: ignore[empty-body]
    """Raise a `CompileError` at the user's line."""


def require(ok: Any, kind: type[BaseException], template: str, *values: Any) -> None:
    """Raise at run time unless `ok`. `values` fill the template's braces."""


def require_supported(ok: Any, message: str) -> None:
    """Raise a ValueError that no handler catches, in a case that the real function can do."""


def constant(value: Any, role: str) -> Any:
    """The value, which a type depends on, so it must be known. A list becomes a tuple."""


def as_index(value: Any) -> Any:
    """`operator.index`."""


def as_size(value: Any) -> Any:
    """An integer that gives the size of a new array."""


def as_array(value: Array, dtype: Any = None) -> Array:
    """`np.asarray`."""


def zero_like(value: Any) -> Any:
    """A zero of the dtype of `np.asarray(value)`, which may depend on data."""


def with_dtype_of(zero: Any, build: Any) -> Any:
    """`build(zero.dtype)`. Where that dtype depends on data, it may be assumed to be the widest."""


def c_ordered_copy(array: Array) -> Array:
    """A copy that NumPy too would give in C order."""


def has_gaps(array: Array) -> Any:
    """Whether NumPy's own array is sure not to be C-contiguous."""


def reshaped(array: Array, sizes: tuple[int, ...]) -> Array:
    """A view if possible, else a copy. The sizes are already checked."""


def ordered_like(array: Array, models: list[Array]) -> Array:
    """The fresh `array`, which NumPy would have laid out in the order of the models."""


def read_only_view_of(array: Array, copy: Array) -> Array:
    """The copy, where NumPy gives a read-only view of `array`."""


def select(condition: Array, x: Array, y: Array) -> Array:
    """`np.where`."""


def root_of_squares(total: Array) -> Array:
    """`np.sqrt`, with the slope zero at zero that a norm has."""


def add_at(array: Array, key: Any, value: Array) -> None:
    """`np.add.at`."""


def is_known(value: Any) -> bool:  # type: ignore[empty-body]
    """Whether the value is a constant. Asking does not make it one."""


def is_c_ordered(array: Array) -> bool:  # type: ignore[empty-body]
    """Whether NumPy's own array is sure to have its strides in descending order."""


def is_writable(array: Array) -> bool:  # type: ignore[empty-body]
    """Whether a write to the array is sure to be allowed."""


def stored_dtype(array: Array) -> Any:
    """With the byte order of NumPy's own array, which the library's `array.dtype` leaves out."""


def in_native_order(array: Array) -> Array:
    """A copy if NumPy's own array is byte-swapped, and otherwise the array itself."""


def stretched(array: Array, sizes: tuple[int, ...]) -> Array:
    """A copy that is broadcast to these sizes, or a ValueError."""


def view_or_copy_of(array: Array, copy: Array) -> Array:
    """The copy, where NumPy may give a view of `array` that has a layout of its own."""


def read_only(array: Array) -> Array:
    """A view that raises when it is written."""


def update_at(array: Array, key: Any, value: Array, combine: Any) -> None:
    """`array[key] = combine(array[key], value)`, once for each time that an element is named."""


def bounds_of(key: slice) -> Any:
    """The start, the stop and the step."""


def strides_of(array: Array) -> Any:
    """The strides of NumPy's own array, or None unless they and its shape are known."""
