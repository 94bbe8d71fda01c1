"""The loops of `numba.vectorize` and `guvectorize`, around a kernel that the user wrote."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import flatten, packed
from anfora.library.core.intrinsics import as_array, require, stretched
from anfora.library.core.registry import Array
from anfora.library.numba.intrinsics import cast, type_of


def on_elements(kernel: Any, operands: tuple[Array, ...], out: Array) -> Array:
    """`kernel` of each element of the operands, which are broadcast together and with `out`."""
    sizes = np.broadcast_shapes(
        *[np.shape(x) for x in (operands if out is None else (*operands, out))]
    )
    columns = [flatten(stretched(as_array(x), sizes)) if np.ndim(x) else x for x in operands]

    def element(n: int) -> Any:
        return kernel(*[x[n] if np.ndim(x) else as_array(x)[()] for x in columns])

    if len(sizes) == 0:
        result = element(0)
        return _delivered(cast(result, type_of(result)), out)
    count = math.prod(sizes)
    results = np.empty(count, dtype_of_results(element))
    for n in range(count):
        results[n] = element(n)
    return _delivered(packed(results, sizes), out)


def dtype_of_results(element: Any) -> Any:
    """The dtype of `element(n)`, found without running it. The front end implements this."""


def _delivered(result: Array, out: Array) -> Array:
    if out is None:
        return result
    np.copyto(out, result)
    return out


def on_cores(
    kernel: Any,
    layout: tuple[tuple[str, ...], ...],
    dtypes: tuple[Any, ...],
    takes_number: tuple[bool, ...],
    inputs: tuple[Array, ...],
    outs: tuple[Array, ...],
) -> Any:
    """Run a kernel that writes its results, for each index of the axes before the core axes.

    `layout` names the core axes of each input and then of each output. It is parallel to `dtypes`,
    and to `takes_number`, which says whether the kernel has a scalar parameter there.
    """
    given, lengths, outer = [as_array(x) for x in inputs + outs], {}, []  # type: ignore[var-annotated]
    for n, x in enumerate(given):
        split = x.ndim - len(layout[n])
        require(split >= 0, ValueError, "operand {} does not have enough dimensions", n)
        outer.append(x.shape[:split])
        for name, size in zip(layout[n], x.shape[split:]):  # noqa: B905
            is_same = lengths.setdefault(name, size) == size
            require(is_same, ValueError, "operand {} has a mismatch in its core dimensions", n)
    sizes = np.broadcast_shapes(*outer)
    count, cores = math.prod(sizes), [tuple([lengths[name] for name in x]) for x in layout]

    def in_rows(n: int) -> Array:
        shape = (count, *(cores[n] or (1,)))
        if n >= len(given):
            return np.zeros(shape, dtypes[n])
        return packed(stretched(given[n].astype(dtypes[n]), sizes + cores[n]), shape)

    tables = [in_rows(n) for n in range(len(layout))]
    for row in range(count):
        kernel(*[x[row, 0] if takes_number[n] else x[row] for n, x in enumerate(tables)])
    results = []
    for n in range(len(inputs), len(layout)):
        result, out = packed(tables[n], sizes + cores[n]), given[n] if n < len(given) else None
        results.append(_delivered(result if result.ndim else result[()], out))
    return results[0] if len(results) == 1 else tuple(results)
