"""How many ranks hold the same loss, from what each reports of its result.

A gradient is that of the sum of the distinct losses, so `n` ranks that hold one loss each take
`1 / n` of it. The origins alone decide `n`. The values only confirm it, or make it `AMBIGUOUS`, so
numbers that happen to be equal never give another gradient than unequal ones.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

AMBIGUOUS = 0
SEVERAL_TEAMS = -1
_ROUNDINGS = 256
"""Each rank compiles its own code, so equal formulas may differ by a few roundings."""


class Origin(enum.IntEnum):
    """How a value varies with the differentiated arguments. Where values meet, the highest wins.

    A *team* is a communicator that has only some of the ranks that take part.
    """

    CONSTANT = 0
    OWN = 1
    """Only through this rank's arguments, and messages meant for it alone."""
    BROADCAST_IN_TEAM = 2
    COMBINED_IN_TEAM = 3
    BROADCAST = 4
    COMBINED = 5
    """Through a reduction or a gathering."""


class Report(NamedTuple):
    origin: int
    value_bits: int
    """Of the result as a float64."""
    digest: int
    """Of this rank's own inputs that reach the result by no message."""
    itemsize: int
    team: int
    """The lowest rank of this rank's team, or `SEVERAL_TEAMS`."""

    @property
    def value(self) -> float:
        return float(np.int64(self.value_bits).view(np.float64))


def count_holders(reports: Sequence[Report], rank: int) -> int:
    """For `rank`'s loss. If any rank's is `AMBIGUOUS`, then all are."""
    holders = [report for report in reports if report.origin != Origin.CONSTANT]
    highest = max(report.origin for report in reports)
    if highest <= Origin.OWN or len(holders) == 1:
        return 1
    if highest >= Origin.BROADCAST:
        return len(holders) if _hold_one_loss(holders) else AMBIGUOUS
    teams: dict[int, list[Report]] = {}
    for report in holders:
        teams.setdefault(report.team, []).append(report)
    sharing = {report.team: teams[report.team] for report in holders if report.origin > Origin.OWN}
    if SEVERAL_TEAMS in teams or not all(map(_hold_one_loss, sharing.values())):
        return AMBIGUOUS
    return len(sharing.get(reports[rank].team, ())) or 1


def _hold_one_loss(holders: Sequence[Report]) -> bool:
    """The root of a broadcast may return what it sent, which is its own. No other rank may."""
    sharing = [report for report in holders if report.origin > Origin.OWN]
    is_broadcast = all(x.origin in (Origin.BROADCAST, Origin.BROADCAST_IN_TEAM) for x in sharing)
    return (
        len(holders) - len(sharing) <= is_broadcast
        and len({report.digest for report in sharing}) == 1
        and all(_are_close(report, holders[0]) for report in holders)
    )


def _are_close(first: Report, second: Report) -> bool:
    tolerance = _ROUNDINGS * float(np.finfo(f"f{min(first.itemsize, second.itemsize)}").eps)
    are_nan = math.isnan(first.value) and math.isnan(second.value)
    return are_nan or math.isclose(first.value, second.value, rel_tol=tolerance)
