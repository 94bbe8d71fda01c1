"""The transforms of `anfora.parallel`, as compiled code has them."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from anfora.ir.attributes import MOST_AXES
from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import as_array, refuse, require
from anfora.library.core.registry import Array, outlined
from anfora.library.mpi.buffers import act
from anfora.library.transforms.derivatives import along_axes
from anfora.ranks.endpoint import DETACHED

_SHAPE, _ACTIVATIONS, _GRADIENT = 32_001, 32_002, 32_003
"""The tags of a pipeline's messages. Every MPI allows tags up to 32,767."""


def _part(leaf: Array, axis: int, start: int, stop: int) -> Array:
    return leaf[(slice(None),) * (axis % leaf.ndim) + (slice(start, stop),)]


def _shard(batch: Any, axes: Any, start: int, stop: int) -> Any:
    def part(leaf: Any, axis: int) -> Any:
        return _part(leaf, axis, start, stop) if np.ndim(leaf) else leaf

    return along_axes(part, batch, axes)


def _length(batch: Any, axes: Any) -> int:
    sizes: list[int] = []

    def measure(leaf: Any, axis: int) -> None:
        if np.ndim(leaf):
            sizes.append(leaf.shape[axis])

    along_axes(measure, batch, axes)
    if not sizes:
        refuse("there is no array to split among the ranks")
    for size in sizes:
        require(size == sizes[0], ValueError, "the batch has lengths {} and {}", sizes[0], size)
    return sizes[0]


def _bounds(count: int, part: int, parts: int) -> tuple[int, int]:
    return count * part // parts, count * (part + 1) // parts


def _require_real(params: Any) -> None:
    def check(leaf: Any) -> None:
        if as_array(leaf).dtype.kind == "c":
            refuse("these parameters must be real", "Pass the parts of complex ones.")

    core.map_numbers(check, params)


def _summed(comm: Any, vector: Array) -> Array:
    return act(comm, "allreduce", vector, len(vector), op="SUM")[0]


def data_parallel(fun: Any, comm: Any, in_axes: Any, mean: bool) -> Any:
    def value_and_gradient(params: Any, /, *batch: Any) -> Any:
        _require_real(params)
        weight = 1 / comm.size if mean else 1.0
        if in_axes is not None:
            count = _length(batch, in_axes)
            require(count >= comm.size, ValueError, "{} items are too few for the ranks", count)
            start, stop = _bounds(count, comm.rank, comm.size)
            batch = _shard(batch, in_axes, start, stop)
            weight = (stop - start) / count if mean else 1.0
        value, gradient = core.value_and_gradient_of(fun)(params, *batch)
        total = _summed(comm, weight * core.vector_of((value, gradient)))
        return core.tree_of(total, (value, gradient))

    return value_and_gradient


def _send(comm: Any, values: Array, rank: int, tag: int) -> None:
    flat = values.ravel()
    act(comm, "start_send", flat, request=DETACHED, rank=rank, tag=tag, count=len(flat))


def _receive(comm: Any, size: int, dtype: Any, rank: int, tag: int) -> Array:
    nothing = np.zeros(0, dtype)
    request = act(comm, "start_receive", nothing, rank=rank, tag=tag, count=size)[1]
    return act(comm, "finish_receive", nothing, size, request)[0]


def _send_activations(comm: Any, y: Array) -> None:
    if not (isinstance(y, np.ndarray) and y.dtype.kind == "f"):
        refuse("a stage before the last must return a floating-point array, or that and a loss")
    _send(comm, np.array([y.itemsize, y.ndim, *y.shape]), comm.rank + 1, _SHAPE)
    _send(comm, y, comm.rank + 1, _ACTIVATIONS)


def _receive_activations(comm: Any, model: Array) -> Array:
    """What the previous stage gave. It must have the dtype and the number of axes of `model`."""
    header = _receive(comm, 2 + MOST_AXES, np.int64, comm.rank - 1, _SHAPE)
    fits = model.dtype.kind == "f" and header[0] == model.itemsize and header[1] == model.ndim
    message = "this rank is sent floats of {} bytes with {} axes, so its `inputs` must be such"
    require(fits, ValueError, message, header[0], header[1])
    shape = tuple([header[2 + axis] for axis in tuple(range(model.ndim))])
    return _receive(comm, math.prod(shape), model.dtype, comm.rank - 1, _ACTIVATIONS).reshape(shape)


def _with_loss(result: Any) -> Any:
    return result if isinstance(result, tuple) else (result, 0.0)


@outlined
def forward(stage: Any, comm: Any, params: Any, x: Array) -> Array:
    """Runs this rank's stage on one micro-batch, and sends the activations to the next rank."""
    y = _with_loss(stage(params, x))[0]
    _send_activations(comm, y)
    return y


@outlined
def backward(
    stage: Any, comm: Any, params: Any, x: Array, ending: Any, weight: float, totals: Array
) -> Any:
    """Runs the stage again under a reverse pass, and adds its loss and gradient to `totals`.

    `ending` is what `forward` gave, or on the last rank the targets.
    """
    seed = None
    if comm.rank < comm.size - 1:
        seed = _receive(comm, ending.size, ending.dtype, comm.rank + 1, _GRADIENT)

    def weighted(params: Any, x: Array) -> Any:
        if seed is None:
            return (weight * stage(params, x, *ending),) * 2
        y, loss = _with_loss(stage(params, x))
        return np.sum(y * seed.reshape(y.shape)) + weight * loss, weight * loss

    argnums = (0, 1) if x.dtype.kind == "f" else (0,)
    gradients, loss = core.gradient_of(weighted, argnums, True)(params, x)
    totals[0] += loss
    totals[1:] += core.vector_of(gradients[0])
    if comm.rank > 0:
        _send(comm, gradients[1], comm.rank - 1, _GRADIENT)
    return gradients


def pipeline(stage: Any, comm: Any, micro_batches: int, mean: bool, with_inputs: bool) -> Any:
    """The 1F1B schedule: forward and backward steps alternate.

    So a rank holds at most `comm.size` micro-batches.
    """

    def value_and_gradient(params: Any, inputs: Array, /, *targets: Any) -> Any:
        _require_real(params)
        is_last = comm.rank == comm.size - 1
        count = _length((inputs, targets) if is_last else inputs, 0)
        require(count >= micro_batches, ValueError, "{} items are too few to split", count)
        totals = np.zeros(1 + len(core.vector_of(params)))
        waiting: Any = deque()
        of_inputs: Any = deque()  # For a list, a short loop would be unrolled.

        def input_of(step: int) -> Array:
            if comm.rank > 0:
                return _receive_activations(comm, inputs)
            return _part(inputs, 0, *_bounds(count, step, micro_batches))

        def step_forward(step: int) -> None:
            x = input_of(step)
            waiting.append((x, forward(stage, comm, params, x)))

        def step_back(step: int) -> None:
            start, stop = _bounds(count, step, micro_batches)
            if is_last:
                x, ending = input_of(step), _shard(targets, 0, start, stop)
            else:
                x, ending = waiting.popleft()
            weight = (stop - start) / count if mean else 1.0
            gradients = backward(stage, comm, params, x, ending, weight, totals)
            if with_inputs:
                of_inputs.append(gradients[1])

        # A rank first runs one step ahead for each later rank, to fill the pipeline. The last rank
        # has no forward steps, as its backward step runs the stage.
        ahead = min(comm.size - 1 - comm.rank, micro_batches)
        for step in range(ahead):
            step_forward(step)
        for step in range(micro_batches - ahead):
            if not is_last:
                step_forward(step + ahead)
            step_back(step)
        for step in range(micro_batches - ahead, micro_batches):
            step_back(step)
        act(comm, "finish_send", totals[:0], request=DETACHED)
        gradient = core.tree_of(totals[1:], core.map_floats(lambda leaf: leaf, params))
        loss = _summed(comm, totals[:1])[0]
        return loss, ((gradient, np.concatenate(list(of_inputs))) if with_inputs else gradient)

    return value_and_gradient
