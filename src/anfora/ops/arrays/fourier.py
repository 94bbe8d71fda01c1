"""Discrete Fourier transforms, from NumPy. The *lanes* along the transformed axis go to threads.

A complex array is a real one with a last axis of size 2. The transformed axis is the last of the
others, unless an `axis` is given, and is never empty. Nothing is normalised, except that a `power`
divides the result by that power of the signal's length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node, Op, active_builder, constant_of, integer
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, Shape, Tensor, Type, expect
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.gufuncs import Gufunc, as_complex, as_pairs, in_python, new_memory
from anfora.ops.arrays.memory import allocate_like, load, ref, share, store
from anfora.ops.arrays.sizes import (
    Size,
    dim,
    expect_sizes,
    fill_sizes,
    same_extent,
    sizes_of,
    split_sizes,
)
from anfora.ops.arrays.views import element_at, reshaped, sliced, transpose, with_type
from anfora.ops.containers import items_of
from anfora.ops.control import branch, counted_loop
from anfora.ops.derivative_rules import Linear
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import sqrt
from anfora.ops.samples import reals, sample
from anfora.ops.work_sharing import ceiling_divide, for_each_chunk

_FORWARD, _BACKWARD, _FROM_EVEN, _FROM_ODD, _TO_REAL = (
    Gufunc(f"numpy.fft._pocketfft_umath.{name}", signature, *loops, strided=True)
    for name, signature, *loops in (
        ("fft", "(n),()->(m)", "Ff->F", "Dd->D"),
        ("ifft", "(m),()->(n)", "Ff->F", "Dd->D"),
        ("rfft_n_even", "(n),()->(m)", "ff->F", "dd->D"),
        ("rfft_n_odd", "(n),()->(m)", "ff->F", "dd->D"),
        ("irfft", "(m),()->(n)", "Ff->f", "Dd->d"),
    )
)
_WORK = 4
"""The cost of each real number of a result. It is set low, as each call also tabulates sines."""
_BLOCK = 16
"""Lanes that lie side by side are copied out this many at a time, to be worked on in the cache."""


def _product(sizes: Sequence[Node]) -> Node:
    return math.prod(sizes, start=integer(1))


def _call(routine: Gufunc, source: Node, target: Node, factor: Node) -> None:
    code = source.dtype.char if routine in (_FROM_EVEN, _FROM_ODD) else source.dtype.char.upper()
    routine.op(new_memory(BOOL, []), source, ref(factor), target, types=routine.loop_for(code))


def _along_rows(routine: Gufunc, x: Node, axis: int, lane: Sequence[Size], factor: Node) -> Node:
    """Transform contiguous lanes, which start at `axis`. Each result has the sizes `lane`."""
    sizes = sizes_of(x)
    count = _product(sizes[:axis])
    source = reshaped(share(x), [count, *sizes[axis:]])
    target = new_memory(x.dtype, [count, *lane])

    def run(first: Node, length: Node) -> None:
        _call(routine, sliced(source, 0, first, length), sliced(target, 0, first, length), factor)

    for_each_chunk(count, _product(sizes_of(target)[1:]) * _WORK, run)
    return load(reshaped(target, [*sizes[:axis], *lane]))


def _along_columns(routine: Gufunc, x: Node, axis: int, factor: Node) -> Node:
    """Transform complex lanes that lie side by side."""
    sizes = sizes_of(x)
    count, length, width = _product(sizes[:axis]), sizes[axis], _product(sizes[axis + 1 : -1])
    source = load(reshaped(share(x), [count, length, 2 * width]))
    target, blocks = allocate_like(source), ceiling_divide(width, integer(_BLOCK))

    def run_block(number: Node) -> list[Node]:
        first = number % blocks * _BLOCK
        lanes = _BLOCK if constant_of(width % _BLOCK) == 0 else minimum(width - first, _BLOCK)
        given, wanted = (
            sliced(element_at(array, [number // blocks]), 1, 2 * first, 2 * lanes)
            for array in (source, target)
        )
        block = ref(given)
        pairs = transpose(reshaped(block, [length, lanes, 2]), order=(1, 0, 2))
        _call(routine, pairs, pairs, factor)
        store(wanted, load(block))
        return []

    def run(first: Node, number: Node) -> None:
        counted_loop(number, [], lambda n: run_block(first + n))

    for_each_chunk(count * blocks, length * (2 * _BLOCK * _WORK), run)
    return load(reshaped(target, sizes))


def _infer_pairs(x: Any) -> Type:
    expect(isinstance(x, Tensor) and x.dtype.kind == "f", "needs floats")
    expect(len(x.shape) > 1 and x.shape[-1] == 2, "needs pairs")
    return x  # type: ignore[no-any-return]


def _infer_fft(x: Any, *, inverse: bool = False, axis: int | None = None, power: float = 0) -> Type:
    expect(axis is None or axis < len(x.shape) - 1, "no such axis")
    expect(power in _NORMS, "no such normalisation")
    return _infer_pairs(x)


_NORMS = {0: "backward", 0.5: "ortho", 1: "forward"}
"""For each `power`, the `norm` that makes NumPy's forward transform divide by it."""


def fft_by(
    library: Any, z: Any, *, inverse: bool, axis: int | None = None, power: float = 0
) -> Any:
    """The op `fft` on a complex array, by a library that has the interface of `np.fft`."""
    transform, norm = (library.ifft, _NORMS[1 - power]) if inverse else (library.fft, _NORMS[power])
    return transform(z, axis=-1 if axis is None else axis, norm=norm)


def _expand_fft(x: Node, *, inverse: bool, axis: int | None = None, power: float = 0) -> Node:
    routine, last = _BACKWARD if inverse else _FORWARD, x.ndim - 2
    axis = last if axis is None else axis
    if not routine.is_installed():
        options = {"inverse": inverse, "axis": axis, "power": power}
        return with_type(in_python(fft, [(x.dtype, sizes_of(x))], x, **options)[0], x.type)
    width = constant_of(_product(sizes_of(x)[axis + 1 : -1]))
    if width is not None and width < _BLOCK and axis != last:
        order = tuple({axis: last, last: axis}.get(n, n) for n in range(x.ndim))
        return transpose(fft(transpose(x, order=order), inverse=inverse, power=power), order=order)
    size = dim(x, axis=axis)
    length = cast(size, dtype=x.dtype)
    factor = 1 / (sqrt(length) if power == 0.5 else length) if power else Constant(1, x.dtype)
    if axis == last:
        return with_type(_along_rows(routine, x, axis, [size, 2], factor), x.type)
    return with_type(_along_columns(routine, x, axis, factor), x.type)


fft: Op = Op(
    "fft",
    _infer_fft,
    lambda x, **attrs: as_pairs(fft_by(np.fft, as_complex(x), **attrs)),
    derivative=Linear(
        lambda d, node, n: fft(d, **{**node.attrs, "inverse": not node.attrs["inverse"]})
    ),
    cost=COSTLY,
    extent=same_extent,
    expand=_expand_fft,
    samples=lambda: [
        sample(reals(7, 2), inverse=False),
        sample(reals(2, 3, 4, 2), inverse=True),
        sample(reals(2, 3, 4, 2), inverse=True, axis=0, power=1.0),
        sample(reals(2, 3, 18, 2), inverse=False, axis=1, power=0.5),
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
    result: Any = _infer_rfft(*(node.type for node in (x, *sizes)), shape=shape)
    lane = [*fill_sizes(shape, sizes), 2]

    def transformed(routine: Gufunc) -> Node:
        if routine.is_installed():
            return with_type(
                _along_rows(routine, x, x.ndim - 1, lane, Constant(1, x.dtype)), result
            )
        results = [(x.dtype, [*sizes_of(x)[:-1], *lane])]
        return with_type(in_python(rfft, results, x, *sizes, shape=shape)[0], result)

    is_even = equal(_length(x) % 2, 0)
    if (known := constant_of(is_even)) is not None:
        return transformed(_FROM_EVEN if known else _FROM_ODD)
    arms = []
    for routine in (_FROM_EVEN, _FROM_ODD):
        with active_builder().nested(routine.name) as builder:
            builder.graph.set_results([transformed(routine)])
        arms.append(builder.graph)
    return items_of(branch(is_even, *arms))[0]


def _transpose_rfft(d: Node, node: Apply, _: int) -> Node:
    size = _length(node.args[0])
    return to_signal(d / _multiplicity(d, size), size)


rfft: Op = Op(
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
    result: Any = _infer_irfft(*(node.type for node in (x, *sizes)), shape=shape)
    lane = fill_sizes(shape, sizes)
    if not _TO_REAL.is_installed():
        results = [(x.dtype, [*sizes_of(x)[:-2], *lane])]
        return with_type(in_python(irfft, results, x, *sizes, shape=shape)[0], result)
    return with_type(_along_rows(_TO_REAL, x, x.ndim - 2, lane, Constant(1, x.dtype)), result)


def _transpose_irfft(d: Node, node: Apply, _: int) -> Node:
    return to_spectrum(d) * _multiplicity(node.args[0], _length(node))


irfft: Op = Op(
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
