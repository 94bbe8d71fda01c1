"""Carries out the op `communicate` on one communicator, through mpi4py."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from anfora.ranks import loaded_mpi
from anfora.ranks.losses import SEVERAL_TEAMS, LossReport, Result, count_holders
from anfora.ranks.reports import collect_reports

NEW_REQUEST, DETACHED = 0, -1
"""Special request numbers. The first asks for a fresh one.

The second collects the sends that are only waited for together, at the end of a reverse pass.
"""
REDUCTIONS = ("SUM", "PROD", "MAX", "MIN", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR")
"""The names of the `MPI.Op`s that compiled code supports."""

_ENDPOINTS: WeakValueDictionary[int, Endpoint] = WeakValueDictionary()


def endpoint_of(comm: Any) -> Endpoint:
    """The one `Endpoint` of an mpi4py communicator."""
    return _ENDPOINTS.get(id(comm)) or _ENDPOINTS.setdefault(id(comm), Endpoint(comm))


class _Receive(NamedTuple):
    request: Any
    buffer: Any
    number: int
    """Receives are numbered as they start."""


class Endpoint:
    """A communicator, with the messages that compiled code has in flight on it.

    A request is a number that stands for a queue of messages: one, and then its tangents.
    """

    def __init__(self, comm: Any) -> None:
        self._comm, self._mpi = comm, loaded_mpi()
        self._highest_tag = self._mpi.COMM_WORLD.Get_attr(self._mpi.TAG_UB)
        self._numbers = itertools.count(1)
        self._sends: dict[int, deque[Any]] = defaultdict(deque)
        self._receives: dict[int, deque[_Receive]] = defaultdict(deque)
        self._last_finished: dict[tuple[int, int], int] = {}
        """The number of the last reversible receive that finished, by source and tag."""

    def __repr__(self) -> str:
        return f"<communicator of {self._comm.size}>"

    @cached_property
    def members(self) -> list[int]:
        """The rank in `COMM_WORLD` of each of this communicator's ranks."""
        ours, world = self._comm.group, self._mpi.COMM_WORLD.group
        try:
            return list(ours.Translate_ranks(range(ours.size), world))
        finally:
            ours.Free(), world.Free()

    def __call__(self, envelope: Any, *arrays: Any, action: str, **options: Any) -> None:
        """Carry out one action. The arrays are only borrowed.

        The envelope has a request, a rank, a tag and a count, and is given their new values.
        """
        if action.startswith(("start_", "finish_")):
            envelope[:] = getattr(self, f"_{action}")(*envelope.tolist(), *arrays, **options)
        elif action == "count_holders":
            self._count_holders(*arrays, **options)
        else:
            self._collective(action, int(envelope[1]), *arrays, **options)

    def _on_wire(self, tag: int, mirrored: bool) -> int:
        """The tag that MPI sees. Cotangents count down from the highest, clear of the user's."""
        return int(self._highest_tag - tag) if mirrored else tag

    def _start_send(
        self, request: int, rank: int, tag: int, count: int, sent: Any, mirrored: bool = False
    ) -> tuple[int, ...]:
        request = request or next(self._numbers)
        queue = self._sends[request]
        while queue and queue[0].Test():
            queue.popleft()
        queue.append(self._comm.Isend(sent[:count].copy(), rank, self._on_wire(tag, mirrored)))
        return request, rank, tag, count

    def _finish_send(self, request: int, *rest: int) -> tuple[int, ...]:
        self._mpi.Request.Waitall(list(self._sends.pop(request, ())))
        return request, *rest

    def _start_receive(
        self, request: int, rank: int, tag: int, count: int, model: Any, mirrored: bool = False
    ) -> tuple[int, ...]:
        number, buffer = next(self._numbers), np.zeros(count, model.dtype)
        started = self._comm.Irecv(buffer, rank, self._on_wire(tag, mirrored))
        self._receives[request or number].append(_Receive(started, buffer, number))
        return request or number, rank, tag, count

    def _finish_receive(
        self,
        request: int,
        rank: int,
        tag: int,
        count: int,
        received: Any,
        mirrored: bool = False,
        reversible: bool = False,
    ) -> tuple[int, ...]:
        receive, status = self._receives[request].popleft(), self._mpi.Status()
        if not self._receives[request]:
            del self._receives[request]
        receive.request.Wait(status)
        rank, tag, count = status.source, status.tag, status.count // received.itemsize
        if reversible:
            self._require_order((rank, tag), receive.number)
        received[: len(receive.buffer)] = receive.buffer
        return request, rank, self._on_wire(tag, mirrored), count

    def _require_order(self, channel: tuple[int, int], number: int) -> None:
        """Raise if receives with one source and tag finish in another order than they started.

        Cotangents go back in the reverse order of the waits, and are matched by their order.
        """
        if number < self._last_finished.get(channel, 0):
            raise ValueError(
                f"two receives from rank {channel[0]} with tag {channel[1]} were waited for out of "
                "order, which a derivative cannot reverse. Swap the waits, or use two tags"
            )
        self._last_finished[channel] = number

    def _count_holders(
        self,
        received: Any,
        fields: Any,
        teams: tuple[Endpoint, ...],
        dealers: tuple[Endpoint, ...],
        channels: tuple[Endpoint, ...],
        gathers: bool,
    ) -> None:
        """Exchange reports, and put in `received` how many ranks hold this rank's loss.

        `fields` is a `Result`, and then a flag for each rank of each of the `channels`, which is
        set for this rank's partners. If `gathers`, this is the widest communicator of a collective,
        and `teams` are the narrower ones. `dealers` are the communicators of each `Scatter` and
        `Alltoall`.
        """
        rank, (result, flags) = self._mpi.COMM_WORLD.rank, np.split(fields, [len(Result._fields)])
        addresses = ((x, n) for x in channels for n in range(len(x.members)))
        routes = list(itertools.compress(addresses, flags.tolist()))
        # To connect all the ranks of a dealer, a ring will do.
        routes += [(x, (x._comm.rank + step) % len(x.members)) for x in dealers for step in (-1, 1)]
        partners = frozenset(x.members[n] for x, n in routes) - {rank}
        widest, members = (self._comm, self.members) if gathers else (self._mpi.COMM_SELF, [rank])
        team, *others = {frozenset(x.members) for x in teams} or [frozenset([rank])]
        own = LossReport(
            rank,
            Result(*result.tolist()),
            partners,
            min(members),
            SEVERAL_TEAMS if others else min(team),
        )
        outside = [(x._comm, n) for x, n in routes if x.members[n] not in members]
        # Reports share a tag with cotangents, none of which leaves before them.
        reports = collect_reports(own, widest, outside, self._on_wire(0, mirrored=True))
        received[0] = count_holders(reports, rank)

    def _collective(
        self, action: str, root: int, received: Any, sent: Any, op: str = "", pickled: bool = False
    ) -> None:
        comm, options = self._comm, {"op": getattr(self._mpi, op)} if op else {}
        if action in ("bcast", "reduce", "gather", "scatter"):
            options["root"] = root
        if action == "barrier":
            comm.Barrier()
        elif pickled:
            _deliver(getattr(comm, action)(sent.item(), **options), received, action)
        elif action == "bcast":
            received[:] = sent
            comm.Bcast(received, root)
        else:
            getattr(comm, action.capitalize())(sent, received, **options)


def _deliver(answer: Any, received: Any, action: str) -> None:
    """Put a pickled collective's answer in `received`, if it has the type that was compiled for."""
    if answer is None and action == "reduce":
        return
    found = np.asarray(answer)
    is_alike = (found.dtype.kind == "f") == (received.dtype.kind == "f")
    if not (is_alike and found.size == received.size and found.dtype.kind in "biuf"):
        raise TypeError(
            f"{action} gave {answer!r}, where this rank's code is compiled for {received.dtype}. "
            "Pass a number of one type on every rank"
        )
    received[:] = found
