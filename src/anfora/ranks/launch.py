"""Being one of several ranks: sharing the cores, and leaving nobody waiting after an error."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
from atexit import register
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from anfora.ranks import loaded_mpi

_LOCAL_RANKS = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_NTASKS_PER_NODE")
"""The environment variables in which launchers say how many ranks share this machine."""
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
_SECONDS_FOR_OTHERS, _STDERR = 5, 2
_has_failed = False
"""Whether the latest compiled call that uses MPI ended in an exception."""


def _world_size() -> int:
    mpi = loaded_mpi()
    is_running = mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized()
    return int(mpi.COMM_WORLD.size) if is_running else 1


def share_of(cores: int) -> int:
    """This rank's share of the `cores` that the process may use.

    All ranks are taken to be on one machine, unless the launcher says otherwise.
    """
    if (ranks := _world_size()) == 1:
        return cores
    told = (os.environ.get(name, "") for name in _LOCAL_RANKS)
    ranks = next((int(text) for text in told if text.isdecimal() and int(text)), ranks)
    shared = os.cpu_count() or cores
    with suppress(AttributeError, OSError):  # A rank may be bound to a part of the launcher's.
        shared = len(os.sched_getaffinity(os.getppid()))
    return max(1, min(cores, shared // ranks))


def prepare(threads: int) -> None:
    """Among several ranks, limit BLAS's threads and make an uncaught error end the job.

    This comes before a compilation, which may be the first thing to fail.
    """
    if _world_size() > 1:
        _limit_blas(threads)
        _abort_on_errors()


@cache
def _limit_blas(threads: int) -> None:
    if not any(name in os.environ for name in _BLAS_THREADS):
        importlib.import_module("threadpoolctl").threadpool_limits(threads, "blas")


@cache
def _abort_on_errors() -> None:
    """End the job if this rank fails. Else it would wait at exit for ranks that wait for it."""
    show = sys.excepthook

    def show_and_abort(*error: Any) -> None:
        global _has_failed
        _has_failed = False
        show(*error)
        importlib.import_module("mpi4py.run").set_abort_status(1)

    def wait_for_other_ranks_after_an_error() -> None:
        if _has_failed and _world_size() > 1:
            sys.stdout.flush()
            # No Python thread can start by now. If this one exits, the launcher ends the rest.
            faulthandler.dump_traceback_later(_SECONDS_FOR_OTHERS, file=_STDERR, exit=True)
            loaded_mpi().Finalize()
            faulthandler.cancel_dump_traceback_later()

    sys.excepthook = show_and_abort
    register(wait_for_other_ranks_after_an_error)


def watched(variant: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a variant that uses MPI, to note whether its latest call raised."""

    def call(*args: Any) -> Any:
        global _has_failed
        _has_failed = True
        result = variant(*args)
        _has_failed = False
        return result

    return call
