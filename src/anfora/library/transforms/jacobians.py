"""Dense Jacobians and Hessians, as compiled code has them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import as_array, constant, is_known, refuse, require
from anfora.library.numpy.complex_numbers import from_parts
from anfora.library.transforms.derivatives import in_chosen
from anfora.ops.elementwise.arithmetic import scale

SPARSE_IN_COMPILED_CODE = "a sparse Jacobian cannot be taken within compiled code"
_MOST_COPIES = 4
"""So few directions would leave vectors half empty, and so each is a copy of the code."""


def multiply(function: Any, x: Any, seed: Any, matrix: Any, is_forward: bool) -> None:
    """Sets each `matrix[n]` to the Jacobian at `x`, or else its transpose, times `seed(n)`."""
    count = len(matrix)
    if is_forward and is_known(count) and count <= _MOST_COPIES:
        seeds = tuple([(seed(n),) for n in tuple(range(count))])
        for n, column in enumerate(core.push_forward(function, (x,), seeds, False)[1]):
            matrix[n] = column
        return

    def weighted(at: Any, weights: Any) -> Any:
        terms: Any = scale(weights, function(at))
        return np.sum(terms)

    def one(n: int) -> None:
        if is_forward:
            matrix[n] = core.push_forward(function, (x,), ((seed(n),),), False)[1][0]
        else:
            matrix[n] = core.gradient_of(weighted)(x, seed(n))

    core.for_directions(count, one)


def _whole(function: Any, x: Any, height: int, is_forward: bool) -> Any:
    def basis_of(size: int) -> Any:
        return lambda position: np.where(np.arange(size) == position, 1.0, 0.0)

    matrix = np.empty((height, len(x)))
    if is_forward or height == 0:  # The function must run at least once.
        multiply(function, x, basis_of(len(x)), matrix.T, True)
    else:
        multiply(function, x, basis_of(height), matrix, False)
    return matrix


def _split_along(matrix: Any, tree: Any, use: Any) -> Any:
    """A tree with `use(rows, leaf)` at each inexact leaf, for the rows that belong to it."""
    start = 0

    def part(leaf: Any) -> Any:
        nonlocal start
        size = np.size(leaf) * (2 if np.iscomplexobj(leaf) else 1)
        start += size
        return use(matrix[start - size : start], as_array(leaf))

    return core.map_floats(part, tree)


def _halves(rows: Any) -> Any:
    """The rows of a complex leaf's real parts, and those of its imaginary parts."""
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _blocks(matrix: Any, value: Any, inputs: Any) -> Any:
    """The Jacobian as a tree like `value` of trees like `inputs`, with one block at each leaf."""

    def of_output(rows: Any, output: Any) -> Any:
        if is_complex := np.iscomplexobj(output):
            rows = from_parts(*_halves(rows))

        def block(columns: Any, leaf: Any) -> Any:
            if np.iscomplexobj(leaf):
                along, across = _halves(columns)
                columns = (
                    _holomorphic(along, across, leaf) if is_complex else from_parts(along, -across)
                )
            dtype = np.result_type(leaf.dtype, np.complex64) if is_complex else leaf.dtype
            shaped = np.array(columns.T, dtype, order="C").reshape(output.shape + leaf.shape)
            return shaped if shaped.ndim else shaped[()]

        return _split_along(rows.T, inputs, block)

    return _split_along(matrix, value, of_output)


def _holomorphic(along: Any, across: Any, leaf: Any) -> Any:
    """The slopes along the real axis. Cauchy and Riemann's equations must give those across it."""
    scale = np.max(np.abs(along), axis=0, initial=0) * np.sqrt(np.finfo(leaf.dtype).eps)
    message = (
        "this complex result is not holomorphic in a complex argument, so it has no Jacobian. "
        "Return its real and imaginary parts"
    )
    require(not np.any(np.abs(across - 1j * along) > scale), ValueError, message)
    return along


class Recorded(NamedTuple):
    """One call of a function, which can be run again on other vectors of its inputs."""

    result: Any
    value: Any
    inputs: Any
    """The chosen argument, or the tuple of them."""
    x: Any
    height: int
    function: Any


def recorded_call(fun: Any, argnums: Any, has_aux: bool, args: Any, kwargs: Any) -> Recorded:
    chosen = core.chosen_positions(argnums, args)
    of_chosen, primals = in_chosen(fun, args, chosen, kwargs)
    primals = core.with_array_likes(primals)
    x = core.vector_of(parts := core.real_parts(primals))
    result, recording = core.recorded(of_chosen, primals, has_aux, len(x) > 0)

    def function(at: Any) -> Any:
        return core.replayed(recording, core.tree_of(at, parts))

    value = result[0] if constant(has_aux, "has_aux") else result
    inputs = primals[0] if isinstance(argnums, int) else primals
    return Recorded(result, value, inputs, x, core.places_of(value)[1], function)


def jacobian(
    fun: Any,
    argnums: Any = 0,
    has_aux: bool = False,
    mode: str | None = None,
    *,
    sparse: bool = False,
    backend: Any = None,
    strict: Any = None,
) -> Any:
    require(mode in (None, "forward", "reverse"), ValueError, "mode is 'forward' or 'reverse'")
    if constant(sparse, "sparse"):
        refuse(SPARSE_IN_COMPILED_CODE, "Take a dense one.")

    def matrix(*args: Any, **kwargs: Any) -> Any:
        call = recorded_call(fun, argnums, has_aux, args, kwargs)
        is_forward = len(call.x) <= call.height if mode is None else mode == "forward"
        blocks = _blocks(
            _whole(call.function, call.x, call.height, is_forward), call.value, call.inputs
        )
        return (blocks, call.result[1]) if has_aux else blocks

    return matrix


def hessian(
    fun: Any,
    argnums: Any = 0,
    has_aux: bool = False,
    *,
    sparse: bool = False,
    backend: Any = None,
    strict: Any = None,
) -> Any:
    gradient = core.gradient_of(fun, argnums, has_aux)
    return jacobian(gradient, argnums, has_aux, "forward", sparse=sparse)
