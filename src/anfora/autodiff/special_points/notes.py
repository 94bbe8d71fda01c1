"""What a run notes about the points that it meets, and small tools for those that note it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from anfora.ir import Constant, Node, integer
from anfora.ir.types import FLOAT, Array
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.differentiation.nudges import note
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import sin

KINKS = ("corners", "cones")
"""The fields of `Notes` that count kinks."""
MAXIMA = ("ties", "tininess")
"""The fields of `Notes` that keep the greatest amount noted, rather than the sum."""


class Notes(NamedTuple):
    """The totals of what one run has noted. Each field is named for a `kind` of the op `note`."""

    ties: Node
    """Zero without a tie. Else how far a nudge of 1 widens each gap, over the matrix's size."""
    tininess: Node
    """One over the size of a tiny matrix, which may be in small units or be next to zero."""
    lone_ties: Node
    """How many ties were in a spectrum computed without its vectors, while another had vectors."""
    corners: Node
    """How many elements met a kink between two smooth pieces, as in `abs` or `maximum`."""
    cones: Node
    """How many met a kink near which the formulas divide by a small number, as in a norm."""
    conventions: Node
    """How many met a kink in a first derivative, whose value there a cross-check would change."""
    checksum: Node
    """A weighted sum of the function's outputs."""
    size: Node
    """The sum of the magnitudes of the function's outputs."""

    @property
    def kinks(self) -> Node:
        return self.corners + self.cones

    @property
    def is_tiny_a_tie(self) -> Node:
        """Whether a tiny matrix is taken to be next to zero, where all its values tie."""
        return (self.tininess > 0) & (self.ties >= self.tininess)

    def ties_after(self, probe: Notes, eps: float) -> Node:
        """The `ties` after a *probe*: a run that moves tiny spectra in their own units.

        If the outputs do not change, those are not the function's units, and the matrix is next to
        zero.
        """
        is_unseen = abs(probe.checksum - self.checksum) <= eps**0.8 * self.size
        return where(is_unseen, self.tininess, self.ties)

    @property
    def needs_cross_check(self) -> Node:
        """Whether a second descent must confirm the first, by moving the inputs instead.

        Lone values may be paired with another factorisation's vectors. Pulled apart separately, the
        two fall out of step.
        """
        return (self.lone_ties > 0) & equal(self.kinks + self.conventions, 0)


def total_of(x: Node) -> Node:
    """The sum of all elements, as a double."""
    return reduce_sum(cast(x, dtype=FLOAT), axes=tuple(range(x.ndim)))


def flat_positions(model: Node) -> Node:
    """The place of each element in C order."""
    place: Node = integer(0)
    for axis, size in enumerate(sizes_of(model)):
        place = place * size + positions(size, axis, model.ndim)
    return place


def irregular(model: Node, seed: int) -> Node:
    """Fixed doubles from 0.5 to 1.5, in this shape, among which no simple relation holds."""
    angle = cast(flat_positions(model), dtype=FLOAT) + math.sqrt(2) * (seed + 1)
    return 1 + 0.5 * sin(angle * angle)


def note_outputs(outputs: Sequence[Node], order: int) -> None:
    """Note the outputs' checksum and size, which show whether a nudged run took the same path."""
    checksum: Node = Constant(0.0)
    size: Node = Constant(0.0)
    for seed, output in enumerate(outputs):
        value = cast(stop_gradient(output), dtype=FLOAT)
        value = where(equal(abs(value), math.inf), 0, value)
        checksum += total_of(value * irregular(value, seed))
        size += total_of(abs(value))
    note(checksum, kind="checksum", depth=order)
    note(size, kind="size", depth=order)


def precision_of(active: Collection[Node]) -> float:
    """The machine epsilon of the coarsest dtype among these values."""
    dtypes = {x.dtype for x in active if isinstance(x.type, Array)}
    return max(float(np.finfo(dtype).eps) for dtype in (FLOAT, *dtypes))
