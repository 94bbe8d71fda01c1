"""Gradients over the ranks of an MPI communicator. Every rank must make the same calls."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

from anfora.api.transforms import derived, plain_axes
from anfora.library.mpi import parallel as library
from anfora.support.importing import require_extra

__all__ = ["data_parallel", "pipeline"]


def data_parallel(
    fun: Callable[..., Any], comm: Any = None, *, in_axes: Any = 0, mean: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A compiled function of `(params, *batch)` for the value and gradient over a whole batch.

    Each rank runs `fun(params, *shard)`, and all get the sums.

    Args:
        fun: Returns a scalar.
        comm: The communicator, by default `COMM_WORLD`.
        in_axes: The axis along which the batch's arrays are split, as in `vmap`. With None nothing
            is split, and each rank passes its own shard.
        mean: Whether `fun` is a mean over its items. Each shard is then weighted by its length.
    """
    options = {"comm": _communicator(comm), "in_axes": plain_axes(in_axes), "mean": bool(mean)}
    return derived(library.data_parallel, fun, None, **options)


def pipeline(
    stages: Sequence[Callable[..., Any]],
    comm: Any = None,
    *,
    micro_batches: int,
    mean: bool = False,
    with_inputs: bool = False,
) -> Callable[..., tuple[Any, Any]]:
    """A compiled function of `(params, inputs, *targets)` for the loss and this rank's gradient.

    Each rank passes the parameters of its own stage. Beyond the first, it takes from `inputs` only
    their length, and the dtype and number of axes of the array that it is sent.

    Args:
        stages: One for each rank. `stage(params, x)` gives the next `x`, or that and a term of the
            loss. The last is `stage(params, x, *targets)`, and gives a loss.
        comm: The communicator, by default `COMM_WORLD`.
        micro_batches: Into how many parts the inputs and targets are split, along their first axis.
        mean: Whether the losses are means over their items, rather than sums.
        with_inputs: If true, the gradient is a pair: in `params`, and in the stage's `x`.
    """
    comm, micro_batches = _communicator(comm), operator.index(micro_batches)
    if len(stages) != comm.size:
        raise ValueError(f"there are {len(stages)} stages for {comm.size} ranks")
    if micro_batches < 1:
        raise ValueError(f"micro_batches must be at least 1, not {micro_batches}")
    flags = {"mean": bool(mean), "with_inputs": bool(with_inputs)}
    stage = stages[comm.rank]
    return derived(library.pipeline, stage, None, comm=comm, micro_batches=micro_batches, **flags)


def _communicator(comm: Any) -> Any:
    require_extra("anfora.parallel", "mpi4py", "mpi")
    mpi = importlib.import_module("mpi4py.MPI")
    if not (comm is None or isinstance(comm, mpi.Intracomm)):
        raise TypeError(f"comm must be a communicator of mpi4py's, not {type(comm).__name__}")
    return mpi.COMM_WORLD if comm is None else comm
