"""Intrinsics: what the library asks of the front end.

These are only declarations. Each is implemented in `frontend/`, by a function that is decorated
with `@intrinsic`.

Compiled code lays arrays out in its own way. *NumPy's own array* is the one that the same code
would have under CPython, whose layout decides between a view and a copy.
"""

from __future__ import annotations

from typing import Any, NoReturn

from anfora.library.core.registry import Array


def refuse(cause: str, advice: str = "") -> NoReturn:  # type: ignore[empty-body]
    """Raise a `CompileError` at the user's line."""


def require(ok: Any, kind: type[BaseException], template: str, *values: Any) -> None:
    """Raise at run time unless `ok`. `values` fill the template's braces."""


def require_supported(ok: Any, message: str) -> None:
    """Unless `ok`, raise a ValueError that no handler catches.

    It is for a case that the real function can do and compiled code cannot.
    """


def constant(value: Any, role: str) -> Any:
    """The value as a constant, or else a refusal that calls it `role`. A list becomes a tuple."""


def bound_member(member: Any, instance: Any, cls: Any) -> Any:
    """`member.__get__(instance, cls)`, or the member itself if it is no descriptor."""


def plain_items(container: Any, *, to_write: bool = False) -> Any:
    """The plain dict or list that holds the items of a dict, a list or a subclass of either."""


def as_plain_mapping(value: Any) -> Any:
    """A plain dict of what `dict(value)` would take from an object. Anything else is left as is."""


def as_index(value: Any) -> Any:
    """`operator.index`."""


def as_size(value: Any) -> Any:
    """`operator.index`, for the size of a new array. It may ask the plan for a constant."""


def as_array(value: Array, dtype: Any = None) -> Array:
    """`np.asarray`."""


def zero_like(value: Any) -> Any:
    """A zero of the dtype of `np.asarray(value)`, which may depend on data."""


def with_dtype_of(zero: Any, build: Any) -> Any:
    """`build(zero.dtype)`. Where that dtype depends on data, it may be assumed to be the widest."""


def usually(condition: Any, usual: Any, otherwise: Any) -> Any:
    """`usual() if condition else otherwise()`, where the two give arrays of unlike dtypes.

    The code may speculate that the condition holds.
    """


def python_items(vector: Array) -> Any:
    """An iterator over a vector's items as Python's numbers. `zip` can index it."""


def c_ordered_copy(array: Array) -> Array:
    """A copy, for which NumPy's own array is in C order."""


def has_gaps(array: Array) -> Any:
    """Whether NumPy's own array is sure not to be C-contiguous."""


def reshaped(array: Array, sizes: tuple[int, ...]) -> Array:
    """A view if possible, else a copy. The sizes are already checked."""


def ordered_like(array: Array, models: list[Array]) -> Array:
    """The fresh `array`, for which NumPy's own array has the memory order of the models."""


def read_only_view_of(array: Array, copy: Array) -> Array:
    """`copy`, marked as standing for a read-only view of `array`, which NumPy would give."""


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
    """The dtype in the byte order of NumPy's own array. The library's `array.dtype` is native."""


def in_native_order(array: Array) -> Array:
    """A copy if NumPy's own array is byte-swapped, and otherwise the array itself."""


def stretched(array: Array, sizes: tuple[int, ...]) -> Array:
    """A copy that is broadcast to these sizes, or a ValueError."""


def view_or_copy_of(array: Array, copy: Array) -> Array:
    """`copy`, marked as standing for what in NumPy may be a view of `array`, in any order."""


def read_only(array: Array) -> Array:
    """A view that raises when it is written."""


def update_at(array: Array, key: Any, value: Array, combine: Any) -> None:
    """`array[key] = combine(array[key], value)`, once for each time that an element is named."""


def bounds_of(key: slice) -> Any:
    """The start, the stop and the step."""


def strides_of(array: Array) -> Any:
    """The strides of NumPy's own array, or None unless they and its shape are known."""
