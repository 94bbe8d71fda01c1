"""Discrete Fourier transforms along the last axis, not normalised, from NumPy.

A complex array is a real one with a last axis of size 2, so its transformed axis is the last but
one. The transformed axis is never empty.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node, Op, active_builder, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.types import Shape, Tensor, Type, expect
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.gufuncs import Gufunc, as_complex, as_pairs
from anfora.ops.arrays.sizes import Size, dim, expect_sizes, fill_sizes, same_extent, split_sizes
from anfora.ops.arrays.views import with_type
from anfora.ops.containers import items_of
from anfora.ops.control import branch
from anfora.ops.derivative_rules import Linear
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.samples import reals, sample

_FORWARD, _BACKWARD, _FROM_EVEN, _FROM_ODD, _TO_REAL = (
    Gufunc(f"numpy.fft._pocketfft_umath.{name}")
    for name in ("fft", "ifft", "rfft_n_even", "rfft_n_odd", "irfft")
)


def _run(routine: Gufunc, x: Node, result: Any, size: Node) -> Node:
    code = x.dtype.char if routine in (_FROM_EVEN, _FROM_ODD) else x.dtype.char.upper()
    sizes = {routine.core_axes[-1][0]: size}
    return with_type(routine(routine.loop_for(code), x, Constant(1, x.dtype), **sizes)[0], result)


def _infer_pairs(x: Any, *, inverse: bool = False) -> Type:
    expect(isinstance(x, Tensor) and x.dtype.kind == "f", "needs floats")
    expect(len(x.shape) > 1 and x.shape[-1] == 2, "needs pairs")
    return x  # type: ignore[no-any-return]


def _fft_reference(x: Any, *, inverse: bool) -> Any:
    z = as_complex(x)
    return as_pairs(np.fft.ifft(z, norm="forward") if inverse else np.fft.fft(z))


def _expand_fft(x: Node, *, inverse: bool) -> Node:
    return _run(_BACKWARD if inverse else _FORWARD, x, x.type, dim(x, axis=x.ndim - 2))


fft: Op = Op(
    "fft",
    _infer_pairs,
    _fft_reference,
    derivative=Linear(lambda d, node, n: fft(d, inverse=not node.attrs["inverse"])),
    cost=COSTLY,
    extent=same_extent,
    expand=_expand_fft,
    samples=lambda: [
        sample(reals(7, 2), inverse=False),
        sample(reals(2, 3, 4, 2), inverse=True),
        sample(reals(3, 8, 2).astype("f4"), inverse=False),
    ],
)


def _multiplicity(spectrum: Node, size: Node) -> Node:
    """How often each term of half a spectrum occurs in the whole."""
    k = positions(dim(spectrum, axis=spectrum.ndim - 2), spectrum.ndim - 2, spectrum.ndim)
    return where(equal(k, 0) | equal(2 * k, size), *(Constant(n, spectrum.dtype) for n in (1, 2)))


def _length(signal: Node) -> Node:
    return dim(signal, axis=signal.ndim - 1)


def _expect_halved(signal: int | None, spectrum: int | None) -> None:
    expect(signal is None or spectrum in (None, signal // 2 + 1), "needs half a spectrum")


def _extent(node: Apply, axis: int) -> Node | tuple[Node, int]:
    transformed = min(node.ndim, node.args[0].ndim) - 1
    return node.args[1] if axis == transformed else (node.args[0], axis)


def _infer_rfft(x: Any, *sizes: Type, shape: Shape) -> Type:
    expect(isinstance(x, Tensor) and x.dtype.kind == "f", "needs floats")
    expect_sizes(shape, sizes)
    _expect_halved(x.shape[-1], *shape)
    return Tensor(x.dtype, (*x.shape[:-1], *shape, 2))


def _expand_rfft(x: Node, *sizes: Node, shape: Shape) -> Node:
    def transformed(routine: Gufunc) -> Node:
        result = _infer_rfft(*(node.type for node in (x, *sizes)), shape=shape)
        return _run(routine, x, result, *fill_sizes(shape, sizes))

    is_even = equal(_length(x) % 2, 0)
    if (known := constant_of(is_even)) is not None:
        return transformed(_FROM_EVEN if known else _FROM_ODD)
    arms = []
    for routine in (_FROM_EVEN, _FROM_ODD):
        with active_builder().nested(routine.ufunc.__name__) as builder:
            builder.graph.set_results([transformed(routine)])
        arms.append(builder.graph)
    return items_of(branch(is_even, *arms))[0]


def _transpose_rfft(d: Node, node: Apply, _: int) -> Node:
    size = _length(node.args[0])
    return to_signal(d / _multiplicity(d, size), size)


rfft = Op(
    "rfft",
    _infer_rfft,
    lambda x, *sizes, shape: as_pairs(np.fft.rfft(x)),
    derivative=Linear(_transpose_rfft),
    cost=COSTLY,
    extent=_extent,
    expand=_expand_rfft,
    samples=lambda: [
        sample(reals(7), shape=(4,)),
        sample(reals(3, 6), 4, shape=(None,)),
        sample(reals(2, 1).astype("f4"), shape=(1,)),
    ],
)
"""The first `n // 2 + 1` terms of the spectrum of a real signal of length `n`."""


def to_spectrum(signal: Node) -> Node:
    """`rfft`, with its size worked out."""
    shape, unknown = split_sizes([_length(signal) // 2 + 1])
    return rfft(signal, *unknown, shape=shape)


def _infer_irfft(x: Any, *sizes: Type, shape: Shape) -> Type:
    _infer_pairs(x)
    expect_sizes(shape, sizes)
    (size,) = shape
    _expect_halved(size, x.shape[-2])
    return Tensor(x.dtype, (*x.shape[:-2], size))


def _irfft_reference(x: Any, *sizes: Any, shape: Shape) -> Any:
    (size,) = fill_sizes(shape, sizes)
    return np.fft.irfft(as_complex(x), size, norm="forward")


def _expand_irfft(x: Node, *sizes: Node, shape: Shape) -> Node:
    result = _infer_irfft(*(node.type for node in (x, *sizes)), shape=shape)
    return _run(_TO_REAL, x, result, *fill_sizes(shape, sizes))


def _transpose_irfft(d: Node, node: Apply, _: int) -> Node:
    return to_spectrum(d) * _multiplicity(node.args[0], _length(node))


irfft = Op(
    "irfft",
    _infer_irfft,
    _irfft_reference,
    derivative=Linear(_transpose_irfft),
    cost=COSTLY,
    extent=_extent,
    expand=_expand_irfft,
    samples=lambda: [sample(reals(4, 2), shape=(7,)), sample(reals(3, 4, 2), 6, shape=(None,))],
)
"""The real signal whose half spectrum is given. Its length is the one size in `shape`."""


def to_signal(spectrum: Node, size: Size) -> Node:
    """`irfft`, to a signal of this size."""
    shape, unknown = split_sizes([size])
    return irfft(spectrum, *unknown, shape=shape)
