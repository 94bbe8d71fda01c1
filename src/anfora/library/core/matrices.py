"""What linear algebra has in common: checks, dtypes, complex numbers and stacks of matrices.

A function is written for one matrix in double precision, and `for_each` extends it to the rest.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Node
from anfora.library.core.intrinsics import as_array, require
from anfora.library.core.registry import Array, folded, staged
from anfora.ops.elementwise.complex_numbers import interleave, make_complex, parts_of_complex
from anfora.ops.linalg.complex_parts import Parts

LinAlgError = np.linalg.LinAlgError


def is_complex(a: Array) -> bool:
    return bool(a.dtype.kind == "c")


@staged
def to_pairs(z: Node) -> Node:
    """A complex array as ops take it: real, with a last axis of size 2. A real one is unchanged."""
    return interleave(*parts_of_complex(z)) if z.dtype.kind == "c" else z


@staged
def from_pairs(x: Node, rank: int) -> Node:
    """The inverse of `to_pairs`, for an array of `rank` axes."""
    parts = Parts.of(x, rank)
    return parts.real if parts.imag is None else make_complex(parts.real, parts.imag)


@folded
def inexact_dtype(*dtypes: Any) -> Any:
    """The common dtype, with integers and bools taken as float64."""
    return np.result_type(*[dtype if dtype.kind in "fc" else float for dtype in dtypes])


@folded
def real_dtype(dtype: Any) -> Any:
    """The dtype of the real part of `inexact_dtype(dtype)`."""
    return np.finfo(inexact_dtype(dtype)).dtype


def in_double(a: Array, *models: Array) -> Array:
    """`a` as float64, or as complex128 if it or a model is complex.

    NumPy does its linear algebra in double precision, whatever it returns.
    """
    return as_array(a, np.result_type(float, a, *models))


def adjoint(a: Array) -> Array:
    return np.swapaxes(np.conjugate(a) if is_complex(a) else a, -1, -2)


def squared_modulus(a: Array) -> Array:
    return a.real * a.real + a.imag * a.imag if is_complex(a) else a * a


def hermitian(a: Array, lower: bool) -> Array:
    """The Hermitian matrices that have this lower or upper triangle."""
    strict = np.tril(a, -1) if lower else np.triu(a, 1)
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, strict + adjoint(strict))


def as_matrices(a: Array, error: type[Exception] = LinAlgError) -> Array:
    a = as_array(a)
    message = "{}-dimensional array given. Array must be at least two-dimensional"
    require(a.ndim >= 2, error, message, a.ndim)
    return a


def as_squares(a: Array, error: type[Exception] = LinAlgError) -> Array:
    a = as_matrices(a, error)
    require(a.shape[-2] == a.shape[-1], error, "Last 2 dimensions of the array must be square")
    return a


def for_each(function: Any, operands: tuple[Array, ...], *outputs: Any) -> tuple[Array, ...]:
    """Maps `function`, from matrices to a tuple of arrays, over stacks that broadcast together.

    Each of `outputs` describes one result for a single matrix, as (dtype, *sizes).
    """
    stack = np.broadcast_shapes(*[a.shape[:-2] for a in operands])
    if not stack:
        pairs = zip(function(*operands), outputs, strict=True)
        return tuple([x if x.dtype == output[0] else x.astype(output[0]) for x, output in pairs])
    results = tuple([np.empty((*stack, *output[1:]), output[0]) for output in outputs])
    _fill(results, function, operands, len(stack))
    return results


def _fill(results: tuple[Array, ...], function: Any, operands: Any, depth: int) -> None:
    for i in range(len(results[0])):
        items = [a[i if len(a) != 1 else 0] if a.ndim == depth + 2 else a for a in operands]
        if depth > 1:
            _fill(tuple([result[i] for result in results]), function, items, depth - 1)
        else:
            for result, value in zip(results, function(*items), strict=True):
                result[i] = value
