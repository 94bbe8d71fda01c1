"""Creation, rearrangement, reductions and Fourier transforms in JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from anfora.ir.types import Shape
from anfora.ops.arrays.fourier import fft_by
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.arrays.sizes import fill_sizes
from anfora.xla.elementwise import scale
from anfora.xla.refusals import known

_MOST_UNROLLED_TERMS = 4
# Checks have seen to the range, and after a failed one XLA still stays within the array.
_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def as_complex(pairs: Any) -> Any:
    """The complex array whose real and imaginary parts lie along the last axis of `pairs`."""
    return lax.complex(pairs[..., 0], pairs[..., 1])


def as_pairs(array: Any) -> Any:
    """A complex array as a real one with a last axis of 2. A real array stays as it is."""
    return jnp.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def _shape(shape: Shape, sizes: Sequence[Any]) -> tuple[int, ...]:
    return tuple(map(known, fill_sizes(shape, sizes)))


def _at(array: Any, indices: Sequence[Any]) -> Any:
    """`array.at[indices]`, by one flat and narrow index. XLA would stack several in memory."""
    flat = array.reshape(-1, *array.shape[len(indices) :])
    dtype, position = np.int32 if len(flat) < 2**31 else np.int64, 0
    for index, size in zip(indices, array.shape, strict=False):
        position = position * size + jnp.asarray(index).astype(dtype)
    return flat.at[position]


def _gather(array: Any, *indices: Any) -> Any:
    if array.size:
        return _at(array, indices).get(**_IN_RANGE)
    shape = jnp.broadcast_shapes(*(index.shape for index in indices))
    return jnp.zeros((*shape, *array.shape[len(indices) :]), array.dtype)


def scatter_add(array: Any, value: Any, indices: Sequence[Any]) -> Any:
    if not array.size:
        return array
    return _at(array, indices).add(value, **_IN_RANGE).reshape(array.shape)


def _pad(value: Any, fill: Any, start: Any, length: Any, *, axis: int, size: int | None) -> Any:
    margins = [(0, 0, 0)] * value.ndim
    margins[axis] = known(start), known(size or length) - known(start) - value.shape[axis], 0
    return lax.pad(value, fill, margins)


def _compress(x: Any, mask: Any, count: Any) -> Any:
    return x[jnp.nonzero(mask, size=known(count))]


def _uncompress(values: Any, mask: Any) -> Any:
    return jnp.zeros(mask.shape, values.dtype).at[jnp.nonzero(mask, size=len(values))].set(values)


def _reduce(name: str, start: Callable[[Any], Any], x: Any, *, axes: tuple[int, ...]) -> Any:
    if not x.size:
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        return jnp.full(shape, start(x.dtype), x.dtype)
    if name == "sum" and len(axes) == 1 and x.shape[axes[0]] <= _MOST_UNROLLED_TERMS:
        return functools.reduce(jnp.add, jnp.unstack(x, axis=axes[0]))
    return getattr(jnp, name)(x, axis=axes).astype(x.dtype)


def _one_step_late(totals: Any, first: int, axis: int, reverse: bool) -> Any:
    """Turn an inclusive scan into an exclusive one, which starts with `first`."""
    margins = [(0, 0, 0)] * totals.ndim
    margins[axis] = (-1, 1, 0) if reverse else (1, -1, 0)
    return lax.pad(totals, totals.dtype.type(first), margins)


def _product_before(x: Any, *, axis: int, reverse: bool) -> Any:
    return _one_step_late(lax.cumprod(x, axis, reverse), 1, axis, reverse)


def _carried_sum(factors: Any, terms: Any, *, axis: int, reverse: bool) -> Any:
    def join(earlier: Any, later: Any) -> Any:
        return earlier[0] * later[0], scale(earlier[1], later[0]) + later[1]

    _, totals = lax.associative_scan(join, (factors, terms), reverse, axis)
    return _one_step_late(totals, 0, axis, reverse)


def _irfft(x: Any, *sizes: Any, shape: Shape) -> Any:
    (size,) = _shape(shape, sizes)
    # NumPy ignores the imaginary parts that a real signal cannot have, and a GPU does not.
    term = np.arange(x.shape[-2])
    z = lax.complex(x[..., 0], jnp.where((term == 0) | (2 * term == size), 0, x[..., 1]))
    return jnp.fft.irfft(z, size, norm="forward")


RULES: dict[str, Callable[..., Any]] = {
    **{
        op.name: partial(_reduce, op.name.removeprefix("reduce_"), monoid.identity)
        for op, monoid in MONOIDS.items()
    },
    "broadcast": lambda x, *sizes, shape: jnp.broadcast_to(x, _shape(shape, sizes)),
    "undefined": lambda *sizes, dtype, shape: jnp.zeros(_shape(shape, sizes), dtype),
    "iota": lambda *sizes, shape: lax.iota(np.int64, *_shape(shape, sizes)),
    "stack": lambda *items, shape: jnp.stack(items).reshape(shape),
    "interleave": lambda *parts: jnp.stack(parts, axis=-1),
    "gather": _gather,
    "compress": _compress,
    "uncompress": _uncompress,
    "pad": _pad,
    "roll": jnp.roll,
    "product_before": _product_before,
    "carried_sum": _carried_sum,
    "fft": lambda x, **attrs: as_pairs(fft_by(jnp.fft, as_complex(x), **attrs)),
    "rfft": lambda x, *sizes, shape: as_pairs(jnp.fft.rfft(x)),
    "irfft": _irfft,
}
"""The JAX function for each op, by the op's name."""
