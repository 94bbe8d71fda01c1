"""Derivatives at points where a smooth function is written through a step that is not smooth.

A matrix logarithm is smooth where eigenvalues repeat, but the eigenvectors that it is made of are
not. `cos(norm(x))` is smooth at 0, but the norm is not. There the chain rule gives 0 / 0, or a
convention that is right only to first order. The true derivative is the limit of those nearby.

So the function notes whether it meets a tie (`spectra.py`) or, under two or more derivatives, a
kink (`kinks.py`), and the derivative becomes the body of a loop (`repetition.py`). The first trip
is the plain run, which gives the value, the writes and the output, and usually is the only one. If
it noted anything, further trips run quietly on the memory as it was, with the spectra pulled apart
or the inputs moved by a *nudge*, until `extrapolation.py` has the limit.

Derivatives nest by handing over. An inner one passes its notes on, so the outer one runs again too,
and while that nudges, the inner one makes a single trip with the same nudge. No limit is ever
differentiated.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.nesting import site_of
from anfora.autodiff.special_points.kinks import note_kinks
from anfora.autodiff.special_points.notes import KINKS, note_outputs, precision_of
from anfora.autodiff.special_points.repetition import Repetition
from anfora.autodiff.special_points.spectra import split_spectra
from anfora.ir import Apply, Builder, Effect, Graph, Node, Program
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.sizes import dim
from anfora.ops.control import grad
from anfora.ops.differentiation.nudges import note
from anfora.ops.differentiation.transforms import attach_pullback, jvp


def take_limits(site: Apply, order: int, active: Collection[Node], aliases: Aliases) -> bool:
    """Prepare a derivative that lies within `order - 1` others. Says whether anything changed."""
    function = site.args[0]
    assert isinstance(function, Graph)
    wanted = [n for n in range(_count_of_derivatives(site)) if _is_read(site, n)]
    if not wanted or site.attrs.get("is_second_run"):
        return False
    nodes, eps = _differentiated_nodes(function), precision_of(active)
    # What inner derivatives have noted, and passed on to this one.
    handed_over = [x for x in _notes_for(function, active) if x.attrs["depth"] > order]
    has_ties = split_spectra(nodes, active, order, eps)
    own = {x.attrs["kind"] for x in _notes_for(function, active) if x.attrs["depth"] == order}
    has_kinks = (order > 1 or "lone_ties" in own) and note_kinks(nodes, active, order)
    if (has_ties or has_kinks) and not handed_over:
        with Builder.at_end(function, site.position):
            note_outputs(function.results[: site.attrs.get("outputs", 1)], order)
    kinds = {x.attrs["kind"] for x in handed_over} | ({"ties"} if has_ties else set())
    if not kinds.isdisjoint(KINKS) or ("ties" in kinds and not _serves_only_outer(site)):
        notes = _notes_for(function, active)
        # Its own kinks are for the derivatives around it. A first derivative has conventions.
        notes = [x for x in notes if x.attrs["depth"] > order or len(x.args) == 1]
        Repetition(site, notes, wanted, active, aliases).build()
        return True
    return has_ties or has_kinks


def _count_of_derivatives(site: Apply) -> int:
    """How many of the site's results are derivatives. The function's own results follow them."""
    return len(site.type.items) - len(site.args[0].type.results)


def _is_read(site: Apply, position: int) -> bool:
    """Whether anything uses more than the shape of the site's result at this position."""
    reads = (x for x in site.uses if x.attrs.get("index", position) == position)
    return any(x.op is not dim for read in reads for x in read.uses)


def _serves_only_outer(site: Apply) -> bool:
    """Whether nothing sees this derivative but through the one around it, as in `hvp`."""
    outer = site_of(site.graph)
    if outer is None or outer.op not in (grad, jvp):
        return False
    values = range(_count_of_derivatives(outer), len(outer.type.items))
    later = itertools.takewhile(lambda node: node is not site, reversed(site.graph.body()))
    return not any(_is_read(outer, n) for n in values) and all(map(_is_unseen, later))


def _is_unseen(node: Apply) -> bool:
    """Whether a statement cannot fail, reach outside, or write beyond its graph's own memory."""
    bases = map(base_of, node.written)
    is_local = all(isinstance(x, Apply) and x.op is ref and x.graph is node.graph for x in bases)
    return is_local and not node.op.effects & (Effect.FAIL | Effect.OUTSIDE)


def _differentiated_nodes(function: Graph) -> list[Apply]:
    """The function's nodes, but for those of custom pullbacks, which are only run."""
    nodes = list(Program(function).nodes())
    rules = [node.args[0] for node in nodes if node.op is attach_pullback]
    return [x for x in nodes if not any(x.graph.is_within(rule) for rule in rules)]  # type: ignore[arg-type]


def _notes_for(function: Graph, active: Collection[Node]) -> list[Apply]:
    """The function's `note` nodes that concern this derivative."""
    notes = (node for node in Program(function).nodes() if node.op is note)
    return [x for x in notes if len(x.args) == 1 or any(arg in active for arg in x.args[1:])]
