"""The limit of a vector as a nudge goes to zero, from runs at ever smaller nudges.

Each run halves the nudge, and a polynomial through the last few runs gives an estimate and its
error (Richardson's method). Nothing says on what scale the function varies, so the descent goes on
until each element's error is negligible, or is small and has begun to grow by rounding. An estimate
counts only if the function's own value, extrapolated alike, is that of the plain run: otherwise the
nudge has changed the program's path. An element with no limit, or none that can be found, is NaN.

An element that is zero by cancellation may have nothing beside which its error is small. It is told
from a pole by how its estimates part: at a steady rate near a pole, and erratically by rounding.

Past a kink, a second descent comes from the other side, and the answer is the mean of the two.
A second descent may instead be a cross-check, which overrules the first where they differ.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from anfora.autodiff.special_points.notes import Notes
from anfora.ir import Constant, Node
from anfora.ir.types import FLOAT, Type, scalar
from anfora.ops.arrays.reductions import all_true, reduce_max
from anfora.ops.arrays.views import with_type
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, not_equal, where

MOST_RUNS = 4096
"""More than two descents can take."""

_LEAST_APPROACHES = 8

_EARLY = 2.0**-8
"""Down to this share of a large first nudge, rounding leaves an estimate most of its digits."""


class Descent(NamedTuple):
    """What each run of a descent hands to the next. All but the first two are vectors."""

    nudge: Node
    """The nudge of the next run. It is negative in a second descent."""
    magnitude: Node
    """The size of the largest element, in the run where that was least."""
    plain: Node
    """The result of the run without a nudge."""
    best: Node
    """The estimate with the least error so far."""
    error: Node
    """The error of `best`, or zero once the element is settled."""
    approaches: Node
    """For how many runs on end the element has come nearer to its plain value."""
    growth: Node
    """The ratio of the last two corrections to the estimate."""
    steadiness: Node
    """For how many runs on end `growth` held. Infinite once rounding cannot explain the error."""
    answer: Node
    """The limit that the last finished descent found."""


def state_types(vector: Type, eps: float) -> list[Type]:
    """A `Descent`, then a row of Neville's tableau for the vector and one for the checksum."""
    number, samples = scalar(FLOAT), _sample_count(eps)
    return [number, number, *[vector] * (7 + samples), *[number] * samples]


def descent_of(state: Sequence[Node]) -> Descent:
    """The `Descent` with which a state begins."""
    return Descent(*state[: len(Descent._fields)])


def _sample_count(eps: float) -> int:
    """How many runs the polynomial goes through. In single precision, rounding would spoil more."""
    return 5 if eps < 1e-10 else 3


@dataclass(frozen=True)
class Extrapolation:
    """Builds the code for one step of the extrapolation.

    `met` is what the plain run noted. `order` is that of the derivative, and `eps` its precision.
    """

    met: Notes
    order: int
    eps: float

    def advance(
        self, state: Sequence[Node], run: Node, sample: Node, notes: Notes
    ) -> tuple[Node, list[Node]]:
        """Take in one run's `sample`. Gives whether the answer is final, and the next state.

        Run 0 is the plain one.
        """
        old, count = descent_of(state), _sample_count(self.eps)
        old_row, old_checksums = state[-2 * count : -count], state[-count:]
        row, checksums = _neville(sample, old_row), _neville(notes.checksum, old_checksums)
        new = self._refined(old, row, old_row, checksums[-1], notes)
        new = self._with_trend(new, old, (row[-1] - row[-2]) / (old_row[-1] - old_row[-2]))
        is_first, has_kinks = equal(run, 0), self.met.kinks > 0
        has_ended = all_true(equal(new.error, 0)) | (abs(old.nudge) < self._last_nudge())
        limit = self._limit(new)
        # The other side may lie beyond the function's domain.
        mean = where(_is_nan(notes.checksum), old.answer, 0.5 * old.answer + 0.5 * limit)
        # If the first nudge leaves the run on just as many kinks, the plain result stands.
        is_stuck = equal(run, 1) & equal(self.met.ties, 0) & equal(notes.kinks, self.met.kinks)
        is_check, nudge = self.met.needs_cross_check, self._first_nudge()
        # A tie that the inputs cannot undo leaves a cross-check with no estimate.
        has_ended |= is_check & equal(old.nudge, -nudge) & (notes.ties > 0)
        of_both = where(is_check, self._cross_checked(old.answer, limit, new), mean)
        answer = where(is_stuck, old.plain, where(old.nudge < 0, of_both, limit))
        needs_other_side = has_kinks & ~all_true(equal(limit, old.plain))
        needs_second = (old.nudge > 0) & (needs_other_side | is_check)
        is_final = ~is_first & (is_stuck | (has_ended & ~needs_second))

        # The plain run, and the end of a descent, reset the state for a new descent.
        begins = is_first | has_ended
        following = Descent(
            where(is_first, nudge, where(has_ended, -nudge, 0.5 * old.nudge)),
            where(begins, math.inf, new.magnitude),
            where(is_first, sample, old.plain),
            new.best,
            where(begins, math.inf, new.error),
            where(begins, 0, new.approaches),
            new.growth,
            where(begins, 0, new.steadiness),
            where(is_first, sample, where(has_ended | is_stuck, answer, old.answer)),
        )
        rows = [where(begins, math.nan, x) for x in (*row, *checksums)]
        pairs = zip((*following, *rows), state, strict=True)
        return is_final, [with_type(x, model.type) for x, model in pairs]

    def _cross_checked(self, first: Node, second: Node, descent: Descent) -> Node:
        """The first descent's limit, which has more digits, unless the second contradicts it."""
        bound = _finite(descent.magnitude) * self.eps ** (1.2 / (self.order + 1))
        return where((abs(first - second) <= bound) | _is_nan(second), first, second)

    def _first_nudge(self) -> Node:
        """The nudge to start from: large if formulas divide by it, which magnifies rounding."""

        def for_divisions(count: int) -> Node:
            return Constant(self.eps ** (1 / (2 + 5 * max(count, 1))))

        for_kinks = where(self.met.cones > 0, for_divisions(self.order - 1), math.sqrt(self.eps))
        return where(self.met.ties > 0, for_divisions(self.order), for_kinks)

    def _last_nudge(self) -> Node:
        """The smallest nudge that rounding would not swallow."""
        return Constant(self.eps**0.8) / where(self.met.ties > 0, self.met.ties, 1)

    def _refined(
        self, old: Descent, row: list[Node], old_row: Sequence[Node], checksum: Node, notes: Notes
    ) -> Descent:
        """Keep each element's new estimate if its error is less, and settle those that are done."""
        sample, estimate = row[0], row[-1]
        largest = reduce_max(where(abs(sample) < math.inf, abs(sample), 0), axes=(0,))
        size = maximum(notes.size, self.met.size) + abs(old.nudge) * largest
        is_on_path = abs(checksum - self.met.checksum) <= self.eps ** (1 / 3) * size
        is_on_path |= _is_nan(self.met.checksum)
        old = old._replace(magnitude=where(is_on_path, minimum(old.magnitude, largest), math.inf))
        change = abs(estimate - old_row[-2])
        is_exact = self._is_negligible(change, estimate, old)
        # One change may be small by chance, so the one before has a say.
        error = where(is_exact, 0, maximum(change, abs(old_row[-1] - old_row[-2])))
        is_better = is_on_path & (error < old.error)
        distance = abs(sample - old.plain)
        is_nearer = distance < 0.95 * abs(old_row[0] - old.plain)
        is_nearer |= distance <= abs(sample) * self.eps**0.8
        # Far below 1, a function may round its changes away, which would look like convergence.
        is_lost = self._is_only_rounded(old) & (abs(old.nudge) < self.eps**0.8)
        is_better &= ~is_lost
        return old._replace(
            best=where(is_better, estimate, old.best),
            error=where(is_better, error, where(self._is_tolerable(old) | is_lost, 0, old.error)),
            approaches=where(is_nearer, old.approaches + 1, 0),
        )

    def _with_trend(self, new: Descent, old: Descent, growth: Node) -> Descent:
        """Track whether the corrections grow at a steady rate, as near a pole.

        Those of a smooth function shrink by more than half in each run.
        """
        is_steady = (growth > 0.45) & (abs(growth - old.growth) < 0.25 * growth)
        steadiness = where(is_steady, old.steadiness + 1, 0)
        is_pole = maximum(steadiness, old.steadiness) >= -math.log2(self.eps) / 7
        is_late = (new.error < old.error) & (abs(old.nudge) < _EARLY * self._first_nudge())
        return new._replace(
            growth=growth, steadiness=where(is_pole | is_late, math.inf, steadiness)
        )

    def _is_only_rounded(self, descent: Descent) -> Node:
        """Whether the best estimate came early, and all later ones were erratic."""
        divides = self.met.ties + self.met.cones > 0
        return divides & (descent.steadiness < math.inf) & (descent.error < math.inf)

    def _is_negligible(self, error: Node, value: Node, descent: Descent) -> Node:
        bound: Node = abs(value) * self.eps**0.6 + _finite(descent.magnitude) * self.eps**0.8
        return error <= bound

    def _rounding(self) -> Node:
        """What the value's own rounding may add to an element."""
        return _finite(self.met.size) / self._first_nudge() * (2**8 * self.eps)

    def _is_tolerable(self, descent: Descent) -> Node:
        """Whether each element's error is small enough to accept.

        An element that is zero by cancellation is judged beside the others, or the function's
        value.
        """
        others = _finite(descent.magnitude) * self.eps ** (1 / (self.order + 1))
        own: Node = abs(descent.best) * self.eps ** (1 / 3)
        is_small: Node = descent.error <= own + others + self._rounding()
        return is_small & (descent.error < math.inf)

    def _limit(self, descent: Descent) -> Node:
        """What a descent has found: its best estimate, the plain result, or NaN.

        The plain result is exact wherever the runs bear it out. They may do so too slowly for a
        polynomial, as those of `abs(x) ** 2.5` do, or although the value jumps.
        """
        is_found = equal(descent.error, 0) | self._is_tolerable(descent)
        # A small element is not taken for noise just because another is huge.
        modest = descent._replace(
            magnitude=minimum(descent.magnitude, self._rounding() / self.eps**0.8)
        )
        agrees = self._is_negligible(abs(descent.best - descent.plain), descent.best, modest)
        rounded = where(self._is_only_rounded(descent), descent.best, math.nan)
        return where(
            is_found,
            where(agrees, descent.plain, descent.best),
            where(descent.approaches >= _LEAST_APPROACHES, descent.plain, rounded),
        )


def _neville(sample: Node, previous: Sequence[Node]) -> list[Node]:
    """The values at zero of the polynomials through the last 1, 2, ... samples."""
    row = [sample]
    for degree, coarser in enumerate(previous[:-1], 1):
        row.append(row[-1] + (row[-1] - coarser) * (1 / (2**degree - 1)))
    return row


def _is_nan(x: Node) -> Node:
    return not_equal(x, x)


def _finite(x: Node) -> Node:
    return where(x < math.inf, x, 0)
