"""mpi4py's collectives: on buffers, and in lower case on numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import is_differentiating
from anfora.library.core.intrinsics import is_writable, refuse, require_supported
from anfora.library.core.registry import Array, folded
from anfora.library.mpi.buffers import Buffer, act, named
from anfora.library.mpi.point_to_point import COMM
from anfora.ranks import loaded_mpi
from anfora.ranks.endpoint import REDUCTIONS

_NONLINEAR: dict[str, Any] = {"MAX": np.max, "MIN": np.min, "PROD": np.prod}


@folded
def _name_of(op: Any) -> str | None:
    known = (name for name in REDUCTIONS if op == getattr(loaded_mpi(), name))
    return "SUM" if op is None else next(known, None)


def _reduced(comm: Any, action: str, values: Array, op: Any, root: int, **options: Any) -> Array:
    name = _name_of(op)
    if name is None or (values.dtype.kind == "f" and name != "SUM" and name not in _NONLINEAR):
        refuse("this reduction is not supported", "Use one of MPI's own for this dtype.")
    if name != "SUM" and values.dtype.kind == "f" and is_differentiating():
        # Only a sum has a transpose, so each rank gathers the values and reduces them itself.
        every = act(comm, "allgather", values, comm.size * len(values))[0]
        return _NONLINEAR[name](every.reshape(comm.size, len(values)), axis=0)
    return act(comm, action, values, len(values), rank=root, op=name, **options)[0]


def _operand(buffer: Buffer, op: Any) -> Array:
    if buffer.array.dtype.kind == "c" and _name_of(op) != "SUM":
        refuse("complex numbers can only be summed")
    return buffer.read()


def _target(given: Any, values: Array) -> Buffer:
    buffer = Buffer(given)
    if buffer.read().dtype != values.dtype and given is not None:
        refuse("the two buffers of a collective differ in dtype", "Convert one with astype.")
    return buffer


@implements_in(COMM)
def Barrier(comm: Any) -> None:
    act(comm, "barrier", np.zeros(0, int))


implements_in(COMM, "barrier")(Barrier)


@implements_in(COMM)
def Bcast(comm: Any, buf: Any, root: int = 0) -> None:
    buffer = Buffer(buf)
    values = act(comm, "bcast", buffer.read(), buffer.size, rank=root)[0]
    # To a derivative, the root's copy is as much a shared value as the others'.
    if (is_differentiating() and is_writable(buffer.array)) or comm.rank != root:
        buffer.write(values)


@implements_in(COMM)
def Allreduce(comm: Any, sendbuf: Any, recvbuf: Any, op: Any = None) -> None:
    values = _operand(Buffer(recvbuf if sendbuf is named("IN_PLACE") else sendbuf), op)
    _target(recvbuf, values).write(_reduced(comm, "allreduce", values, op, 0))


@implements_in(COMM)
def Reduce(comm: Any, sendbuf: Any, recvbuf: Any, op: Any = None, root: int = 0) -> None:
    values = _operand(Buffer(recvbuf if sendbuf is named("IN_PLACE") else sendbuf), op)
    total = _reduced(comm, "reduce", values, op, root)
    if comm.rank == root:
        _target(recvbuf, values).write(total)


def _own_part(comm: Any, sendbuf: Any, recvbuf: Any) -> Array:
    if sendbuf is not named("IN_PLACE"):
        return Buffer(sendbuf).read()
    return Buffer(recvbuf).read().reshape(comm.size, -1)[comm.rank]


@implements_in(COMM)
def Allgather(comm: Any, sendbuf: Any, recvbuf: Any) -> None:
    values = _own_part(comm, sendbuf, recvbuf)
    _target(recvbuf, values).write(act(comm, "allgather", values, comm.size * len(values))[0])


@implements_in(COMM)
def Gather(comm: Any, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
    values = _own_part(comm, sendbuf, recvbuf)
    room = comm.size * len(values) if comm.rank == root else 0
    every = act(comm, "gather", values, room, rank=root)[0]
    if comm.rank == root:
        _target(recvbuf, values).write(every)


@implements_in(COMM)
def Scatter(comm: Any, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
    if recvbuf is named("IN_PLACE"):
        every = Buffer(sendbuf).read()
        act(comm, "scatter", every, len(every) // comm.size, rank=root)
        return
    buffer = Buffer(recvbuf)
    every = buffer.read()[:0]
    if comm.rank == root:
        every = _target(sendbuf, every).read().astype(every.dtype)
    buffer.write(act(comm, "scatter", every, buffer.size, rank=root)[0])


@implements_in(COMM)
def Alltoall(comm: Any, sendbuf: Any, recvbuf: Any) -> None:
    values = Buffer(recvbuf if sendbuf is named("IN_PLACE") else sendbuf).read()
    _target(recvbuf, values).write(act(comm, "alltoall", values, len(values))[0])


# Numbers. These go through mpi4py's own pickling, so other ranks need not be compiled.


def _vector(number: Any) -> Array:
    if not isinstance(number, (int, float, np.integer, np.floating, np.bool_)):
        refuse("this method takes only a real number", "For an array, use the one with a capital.")
    return np.array([number])


def _number(value: Any, model: Any) -> Any:
    return value if isinstance(model, np.generic) else value.item()


def _reduced_number(comm: Any, action: str, number: Any, op: Any, root: int) -> Any:
    values = _vector(number)
    if _name_of(op) in ("SUM", "PROD") and isinstance(number, bool):
        values = values.astype(int)
    return _number(_reduced(comm, action, values, op, root, pickled=True)[0], number)


@implements_in(COMM)
def allreduce(comm: Any, sendobj: Any, op: Any = None) -> Any:
    return _reduced_number(comm, "allreduce", sendobj, op, 0)


@implements_in(COMM)
def reduce(comm: Any, sendobj: Any, op: Any = None, root: int = 0) -> Any:
    total = _reduced_number(comm, "reduce", sendobj, op, root)
    return total if comm.rank == root else None


@implements_in(COMM)
def bcast(comm: Any, obj: Any, root: int = 0) -> Any:
    """A rank that passes None is compiled to get a float."""
    require_supported(obj is not None or comm.rank != root, "a bcast's root must pass a number")
    number = 0.0 if obj is None else obj
    return _number(act(comm, "bcast", _vector(number), 1, rank=root, pickled=True)[0][0], number)


@implements_in(COMM)
def allgather(comm: Any, sendobj: Any) -> Any:
    every = act(comm, "allgather", _vector(sendobj), comm.size, pickled=True)[0]
    return [_number(value, sendobj) for value in every]
