"""Gets each rank's `LossReport` to all the ranks that a function's messages connect it with.

Other ranks may not be taking a derivative at all, so reports travel only where the function's own
messages and collectives did. In each round, a link carries what has not yet crossed it. It closes
once those reports name no partner whose own is missing, which all its ends see in the same round.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.ranks import loaded_mpi
from anfora.ranks.losses import LossReport

Reports = dict[int, LossReport]
"""Reports by rank."""


def collect_reports(
    own: LossReport, widest: Any, routes: Sequence[tuple[Any, int]], tag: int
) -> list[LossReport]:
    """Exchange reports with all connected ranks. Gives them in order of rank.

    `widest` is the communicator to gather over. `routes` has a communicator and a rank in it for
    each partner that is outside `widest`.
    """
    known, gathered = {own.rank: own}, Reports()
    crossed = [(comm, rank, Reports()) for comm, rank in routes]
    while not _is_whole(gathered) or crossed:
        if not _is_whole(gathered):
            for reports in widest.allgather(_without(known, gathered)):
                gathered |= reports
            known |= gathered
        sends = []
        for comm, rank, reports in crossed:
            sends.append(comm.isend(_without(known, reports), rank, tag))
            reports |= known
        for comm, rank, reports in crossed:
            reports |= comm.recv(source=rank, tag=tag)
            known |= reports
        loaded_mpi().Request.waitall(sends)
        crossed = [link for link in crossed if not _is_whole(link[-1])]
    return [known[rank] for rank in sorted(known)]


def _without(reports: Reports, others: Reports) -> Reports:
    return {rank: reports[rank] for rank in reports.keys() - others.keys()}


def _is_whole(reports: Reports) -> bool:
    """Whether there are reports, and every partner that they name has one among them."""
    return bool(reports) and all(x.partners <= reports.keys() for x in reports.values())
