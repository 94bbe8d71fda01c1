"""Dense Jacobians and Hessians, as compiled code has them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import as_array, constant, is_known, require
from anfora.library.transforms.derivatives import in_chosen

_MOST_DIRECTIONS = 4
"""The most rows or columns of a Jacobian in one pass. Each is a copy of the derivative's code."""


def _basis(size: int, position: int) -> Any:
    return np.where(np.arange(size) == position, 1.0, 0.0)


def _in_passes(count: int, size: int, vectors_at: Any) -> Any:
    """A matrix of `count` rows of this size. `vectors_at(positions)` gives several at a time."""
    passes = (count + _MOST_DIRECTIONS - 1) // _MOST_DIRECTIONS
    width = max(-(-count // max(passes, 1)), 1) if is_known(count) else _MOST_DIRECTIONS
    matrix = np.empty((count, size))
    for first in range(0, count, width):
        # The last group repeats a position rather than be shorter, so all share one piece of code.
        positions = tuple([min(first + k, count - 1) for k in tuple(range(width))])
        for position, vector in zip(positions, vectors_at(positions)):  # noqa: B905
            matrix[position] = vector
    return matrix


def _by_columns(function: Any, x: Any, height: int) -> Any:
    def columns(positions: tuple[int, ...]) -> Any:
        directions = tuple([(_basis(len(x), position),) for position in positions])
        return core.push_forward(function, (x,), directions, False)[1]

    return _in_passes(len(x), height, columns).T


def _by_rows(function: Any, x: Any, height: int) -> Any:
    return _in_passes(height, len(x), lambda rows: core.pull_rows(function, x, rows))


def _split_along(matrix: Any, tree: Any, use: Any) -> Any:
    """A tree with `use(rows, leaf)` at each real leaf, for the rows that belong to it."""
    start = 0

    def part(leaf: Any) -> Any:
        nonlocal start
        start += np.size(leaf)
        return use(matrix[start - np.size(leaf) : start], as_array(leaf))

    return core.map_floats(part, tree)


def _blocks(matrix: Any, value: Any, inputs: Any) -> Any:
    """The Jacobian as a tree like `value` of trees like `inputs`, with one block at each leaf."""

    def of_output(rows: Any, output: Any) -> Any:
        def block(columns: Any, leaf: Any) -> Any:
            shaped = np.array(columns.T, leaf.dtype, order="C").reshape(output.shape + leaf.shape)
            return shaped if shaped.ndim else shaped[()]

        return _split_along(rows.T, inputs, block)

    return _split_along(matrix, value, of_output)


def jacobian(
    fun: Any,
    argnums: Any = 0,
    has_aux: bool = False,
    mode: str | None = None,
    *,
    backend: Any = None,
    strict: Any = None,
) -> Any:
    require(mode in (None, "forward", "reverse"), ValueError, "mode is 'forward' or 'reverse'")

    def matrix(*args: Any, **kwargs: Any) -> Any:
        chosen = core.chosen_positions(argnums, args)
        of_chosen, primals = in_chosen(fun, args, chosen, kwargs)
        primals = core.with_array_likes(primals)
        x = core.vector_of(primals)
        result, recording = core.recorded(of_chosen, primals, has_aux)
        value = result[0] if constant(has_aux, "has_aux") else result
        height = len(core.vector_of(value))
        is_forward = len(x) <= height if mode is None else mode == "forward"
        build = _by_columns if is_forward else _by_rows
        whole = build(lambda at: core.replayed(recording, core.tree_of(at, primals)), x, height)
        blocks = _blocks(whole, value, primals[0] if isinstance(argnums, int) else primals)
        return (blocks, result[1]) if has_aux else blocks

    return matrix


def hessian(
    fun: Any, argnums: Any = 0, has_aux: bool = False, *, backend: Any = None, strict: Any = None
) -> Any:
    return jacobian(core.gradient_of(fun, argnums, has_aux), argnums, has_aux, "forward")
