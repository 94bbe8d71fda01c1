"""mpi4py's point-to-point messages, and what a communicator says of itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in, stands_for
from anfora.library.core.derivative_intrinsics import is_differentiating
from anfora.library.core.intrinsics import constant, is_known, refuse, require_supported
from anfora.library.core.registry import folded
from anfora.library.mpi.buffers import Buffer, act, named
from anfora.ranks.endpoint import NEW_REQUEST

COMM, _REQUEST, _GRID = "mpi4py.MPI:Comm", "mpi4py.MPI:Request", "mpi4py.MPI:Cartcomm"
_ANY_SOURCE = "a derivative cannot reverse a receive from ANY_SOURCE"


@implements_in(COMM)
def Get_rank(comm: Any) -> Any:
    return comm.rank


@implements_in(COMM)
def Get_size(comm: Any) -> Any:
    return comm.size


@folded
def _ask(comm: Any, method: str, *args: Any) -> Any:
    return getattr(comm, method)(*args)


@implements_in(_GRID)
def Shift(comm: Any, direction: int, disp: int) -> Any:
    return _ask(comm, "Shift", direction, disp)


@implements_in(_GRID)
def Get_coords(comm: Any, rank: int) -> Any:
    return _ask(comm, "Get_coords", rank)


def _without(status: Any) -> None:
    if status is not None:
        refuse("a Status is not supported", "Send what you need to know in a message.")


@stands_for(_REQUEST)
class Request:
    """A pending message. It has a `buffer` if it is a receive.

    `number` is the endpoint's number for it, or `NEW_REQUEST` when there is nothing to wait for.
    """

    def __init__(self, comm: Any, number: int, buffer: Buffer | None) -> None:
        self.comm, self.number, self.buffer = comm, number, buffer

    def Wait(self, status: Any = None) -> bool:
        _without(status)
        if self.number != NEW_REQUEST and self.buffer is None:
            act(self.comm, "finish_send", np.zeros(0), request=self.number)
        elif self.number != NEW_REQUEST and self.buffer is not None:
            _finish_receive(self.comm, self.number, self.buffer)
        self.number = NEW_REQUEST
        return True

    def wait(self, status: Any = None) -> None:
        self.Wait(status)

    def __getattr__(self, name: str) -> Any:
        refuse(f"Request.{name} is not supported", "Use Wait or Waitall.")


def _finish_receive(comm: Any, request: int, buffer: Buffer) -> None:
    old = buffer.read()
    reversible = is_differentiating() and old.dtype.kind == "f"
    found = act(comm, "finish_receive", old[:0], buffer.size, request, reversible=reversible)
    # A short message leaves the rest of the buffer as it was.
    buffer.write(np.where(np.arange(buffer.size) < found[-1], found[0], old))


@implements_in(_REQUEST)
def Wait(request: Any, status: Any = None) -> Any:
    return request is named("REQUEST_NULL") or request.Wait(status)


@implements_in(_REQUEST)
def Waitall(requests: Any, statuses: Any = None) -> bool:
    _without(statuses)
    for request in requests:
        Wait(request)
    return True


@implements_in(_REQUEST)
def waitall(requests: Any, statuses: Any = None) -> Any:
    Waitall(requests, statuses)
    return [None] * len(requests)


@implements_in(COMM)
def Isend(comm: Any, buf: Any, dest: int, tag: int = 0) -> Request:
    values, number = Buffer(buf).read(), NEW_REQUEST
    if dest != named("PROC_NULL"):
        number = act(comm, "start_send", values, rank=dest, tag=tag, count=len(values))[1]
    return Request(comm, number, None)


@implements_in(COMM)
def Irecv(comm: Any, buf: Any, source: Any = None, tag: Any = None) -> Request:
    source = named("ANY_SOURCE") if source is None else source
    tag = named("ANY_TAG") if tag is None else tag
    buffer, number = Buffer(buf), NEW_REQUEST
    if is_differentiating() and buffer.array.dtype.kind in "fc":
        if is_known(source) and constant(source, "the source") == named("ANY_SOURCE"):
            refuse(_ANY_SOURCE, "Name the rank that sends.")
        require_supported(source != named("ANY_SOURCE"), _ANY_SOURCE)
    if source != named("PROC_NULL"):
        model = buffer.read()[:0]
        number = act(comm, "start_receive", model, rank=source, tag=tag, count=buffer.size)[1]
    return Request(comm, number, buffer)


@implements_in(COMM)
def Send(comm: Any, buf: Any, dest: int, tag: int = 0) -> None:
    Isend(comm, buf, dest, tag).Wait()


@implements_in(COMM)
def Recv(comm: Any, buf: Any, source: Any = None, tag: Any = None, status: Any = None) -> None:
    Irecv(comm, buf, source, tag).Wait(status)


@implements_in(COMM)
def Sendrecv(
    comm: Any,
    sendbuf: Any,
    dest: int,
    sendtag: int = 0,
    recvbuf: Any = None,
    source: Any = None,
    recvtag: Any = None,
    status: Any = None,
) -> None:
    sending = Isend(comm, sendbuf, dest, sendtag)
    Recv(comm, recvbuf, source, recvtag, status)
    sending.Wait()


@implements_in(COMM)
def Sendrecv_replace(
    comm: Any,
    buf: Any,
    dest: int,
    sendtag: int = 0,
    source: Any = None,
    recvtag: Any = None,
    status: Any = None,
) -> None:
    Sendrecv(comm, buf, dest, sendtag, buf, source, recvtag, status)
