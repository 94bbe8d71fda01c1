"""How long the stretches of a loop are, and where its checkpoints go.

With `n` trips that each tape `t` bytes, and checkpoints of `c` bytes, stretches of `sqrt(n c / t)`
trips need least memory, if each has a checkpoint. Where that does not fit, half of the room goes to
the tape of a stretch, and the rest to fewer checkpoints, which are placed as in Griewank's binomial
scheme: with `s` of them, and at most `r` runs of any stretch to reach it, `C(s + r, s)` stretches
can be reversed.
"""

from __future__ import annotations

from typing import NamedTuple

from anfora.ir import Node, integer
from anfora.ir.types import FLOAT, INT
from anfora.ops.control import open_loop
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.transcendental import sqrt


class Plan(NamedTuple):
    length: Node
    """The trips in each stretch but the last."""
    stretches: Node
    spare_checkpoints: Node
    """How many there may be at once, besides that of the loop's start."""
    for_inner_loops: Node
    """The bytes that are left, if one trip does not fit."""


def plan(
    trips: Node, per_trip: Node, per_checkpoint: Node, room: Node, *, is_bounded: bool
) -> Plan:
    """Share `room` bytes. A trip that does not fit is left at least half, for its inner loops."""
    n, t, c = (cast(x, dtype=FLOAT) for x in (trips, per_trip, per_checkpoint))
    length = maximum(minimum(cast(sqrt(n * c / t), dtype=INT), room // 2 // per_trip), 1)
    if is_bounded:
        length = where(trips > room // per_trip, length, maximum(trips, 1))
    stretches = (trips + length - 1) // length
    taped = where(per_trip > room, room // 2, length * per_trip)
    checkpoints = minimum((room - taped) // per_checkpoint, stretches - 1)
    left = maximum(room // 2, room - (stretches - 1) * per_checkpoint)
    return Plan(length, stretches, maximum(checkpoints, 0), left)


def stride(stretches: Node, checkpoints: Node) -> Node:
    """How far from a checkpoint the next goes, on the way to the last of two or more stretches.

    `checkpoints` is how many there may be, with that one.
    """

    def one_more_run(trip: Node, _: Node, reach: Node) -> list[Node]:
        further = reach * (checkpoints + trip + 1) // (trip + 1)
        return [further >= stretches, trip, where(further >= stretches, reach, further)]

    # `reach` is the most stretches that `runs` runs can reverse, and one more run is enough.
    runs, reach = open_loop([integer(0), integer(1)], one_more_run)
    return minimum(reach, stretches - reach * checkpoints // (checkpoints + runs))
