"""How many ranks hold the same loss, from what each reports of its result.

A gradient is that of the sum of the distinct losses, so `n` ranks that hold one loss each take
`1 / n` of it. Only dataflow makes two results one loss. Their values confirm it, or else show that
dataflow has not settled the matter, which is an `Ambiguity`.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

SEVERAL_TEAMS = -1
"""The `team` of a rank that is in more than one."""
_ROUNDINGS = 256
"""How many roundings apart equal losses may be, since each rank compiles its own code."""


class Origin(enum.IntEnum):
    """How a value varies with the differentiated arguments. Where values meet, the highest wins.

    A *team* is a communicator that has only some of the ranks of the widest one.
    """

    CONSTANT = 0
    OWN = 1
    """Only through this rank's arguments, or its share of what the root of a `Scatter` owns."""
    RECEIVED = 2
    """An unchanged copy of any other message that was meant for this rank alone."""
    FROM_RECEIVED = 3
    """Computed from such a copy."""
    BROADCAST_IN_TEAM = 4
    COMBINED_IN_TEAM = 5
    BROADCAST = 6
    COMBINED = 7
    """Through a reduction or a gathering."""


class Ambiguity(enum.IntEnum):
    """What stands in for the number of holders, when that is not known."""

    UNLIKE_BUT_SHARING = -1
    EQUAL_AFTER_MESSAGES = -2


class Result(NamedTuple):
    """What compiled code says of its result."""

    origin: int
    """An `Origin`."""
    value_bits: int
    """The bits of the result as a float64."""
    digest: int
    """A hash of this rank's own inputs that reach the result by no message."""
    itemsize: int
    """The bytes in the result's dtype, which give its precision."""
    is_sent: int
    """Whether a message for one rank may carry a copy of the result."""
    follows_receive: int
    """Whether such a message may reach the result, if only by way of a collective."""

    @property
    def value(self) -> float:
        return float(np.int64(self.value_bits).view(np.float64))


class LossReport(NamedTuple):
    """What one rank tells the others of its loss.

    Ranks are those of `COMM_WORLD`, and a communicator is named by its lowest rank.
    """

    rank: int
    result: Result
    partners: frozenset[int]
    """The ranks with which this one has exchanged a floating-point message, point to point."""
    widest: int
    """The widest communicator of this rank's collectives, or its own rank if it has none."""
    team: int
    """This rank's team, `SEVERAL_TEAMS`, or its own rank if it has none."""


Holders = list[LossReport]
"""The reports of the ranks that hold one loss."""


def count_holders(reports: Sequence[LossReport], rank: int) -> int:
    """How many ranks hold `rank`'s loss. If any is ambiguous, all ranks get the `Ambiguity`."""
    varying = [x for x in reports if x.result.origin != Origin.CONSTANT]
    linked = _components({x.rank: x.partners for x in reports})
    # A received copy of a loss is held with its original, whose sender has the same bits.
    originals: dict[int, list[LossReport]] = {}
    for same in _grouped(varying, lambda x: (linked[x.rank], x.result.value_bits)):
        if senders := [x for x in same if x.result.is_sent and not _is_copy(x)]:
            originals |= {x.rank: senders for x in same if _is_copy(x)}
    losses: list[Holders] = []
    for group in _grouped((x for x in varying if x.rank not in originals), lambda x: x.widest):
        if (found := _shared_by_collectives(group)) is None:
            return Ambiguity.UNLIKE_BUT_SHARING
        losses += found
    loss_of = {x.rank: holders for holders in losses for x in holders}
    for copy in (x for x in varying if x.rank in originals):
        loss_of[copy.rank], *others = (loss_of[x.rank] for x in originals[copy.rank])
        if any(holders is not loss_of[copy.rank] for holders in others):
            return Ambiguity.EQUAL_AFTER_MESSAGES
        loss_of[copy.rank].append(copy)
    if _may_be_fewer(losses, reports):
        return Ambiguity.EQUAL_AFTER_MESSAGES
    return len(loss_of.get(rank, ())) or 1


def _is_copy(report: LossReport) -> bool:
    return report.result.origin == Origin.RECEIVED


def _is_shared(report: LossReport) -> bool:
    return report.result.origin >= Origin.BROADCAST_IN_TEAM


def _shared_by_collectives(varying: list[LossReport]) -> list[Holders] | None:
    """The losses within one widest communicator, or None if they are ambiguous."""
    if len(varying) == 1 or not any(map(_is_shared, varying)):
        return [[x] for x in varying]
    if any(x.result.origin >= Origin.BROADCAST for x in varying):
        return [varying] if _hold_one_loss(varying) else None
    if any(x.team == SEVERAL_TEAMS for x in varying):
        return None
    losses = []
    for team in _grouped(varying, lambda x: x.team):
        if not any(map(_is_shared, team)):
            losses += [[x] for x in team]
        elif _hold_one_loss(team):
            losses.append(team)
        else:
            return None
    return losses


def _hold_one_loss(holders: Holders) -> bool:
    """Whether these results agree in origin, digest and value.

    The root of a broadcast may return what it sent, whose origin is its own. No other rank may.
    """
    sharing = [x.result for x in holders if _is_shared(x)]
    is_broadcast = all(x.origin in (Origin.BROADCAST, Origin.BROADCAST_IN_TEAM) for x in sharing)
    return (
        len(holders) - len(sharing) <= is_broadcast
        and len({x.digest for x in sharing}) == 1
        and all(_are_close(x.result, holders[0].result) for x in holders)
    )


def _may_be_fewer(losses: list[Holders], reports: Sequence[LossReport]) -> bool:
    """Whether losses that point-to-point messages connect could be one, by their values.

    A total that each rank adds up for itself looks just like parts that happen to be equal.
    """
    links = {x.rank: set(x.partners) for x in reports}
    for first, second in (pair for holders in losses for pair in itertools.pairwise(holders)):
        links[first.rank].add(second.rank)
        links[second.rank].add(first.rank)
    linked = _components(links)
    finite = (holders[0] for holders in losses if math.isfinite(holders[0].result.value))
    return any(map(_look_alike, _grouped(finite, lambda x: linked[x.rank])))


def _look_alike(holders: list[LossReport]) -> bool:
    """Whether the values of supposedly distinct losses, one report each, suggest a single loss.

    Among many parts, two may well be close, or both be zero. So either each loss that messages
    reach must be close to another, or two must be plainly the same.
    """
    ordered = sorted(holders, key=lambda x: x.result.value)
    close = [(a, b) for a, b in itertools.pairwise(ordered) if _are_close(a.result, b.result)]
    reached = {x.rank for x in holders if _follows_receive(x.result)}
    if reached and reached <= {x.rank for pair in close for x in pair}:
        return True
    nonzero = {x.rank: x for x in holders if x.result.value}
    partners = ((x, nonzero[n]) for x in nonzero.values() for n in x.partners if n in nonzero)
    copies = itertools.pairwise(x for x in ordered if _is_copy(x) and x.result.value)
    return any(
        a.rank in reached and math.isclose(a.result.value, b.result.value, rel_tol=_tolerance(8))
        for a, b in itertools.chain(partners, copies)
    )


def _follows_receive(result: Result) -> bool:
    return bool(result.follows_receive) and result.origin > Origin.OWN


def _are_close(first: Result, second: Result) -> bool:
    tolerance = _tolerance(min(first.itemsize, second.itemsize))
    are_nan = math.isnan(first.value) and math.isnan(second.value)
    return are_nan or math.isclose(first.value, second.value, rel_tol=tolerance)


def _tolerance(itemsize: int) -> float:
    return _ROUNDINGS * float(np.finfo(f"f{itemsize}").eps)


def _grouped(
    reports: Iterable[LossReport], key: Callable[[LossReport], Hashable]
) -> Iterable[list[LossReport]]:
    groups = defaultdict(list)
    for report in reports:
        groups[key(report)].append(report)
    return groups.values()


def _components(links: Mapping[int, Iterable[int]]) -> dict[int, int]:
    """For each rank, one that stands for all those that are connected to it."""
    found: dict[int, int] = {}
    for start in links:
        pending = [start]
        while pending:
            if (rank := pending.pop()) not in found:
                found[rank] = start
                pending += links[rank]
    return found
