"""`skew_loops`: fills a 2-d array by anti-diagonals, whose elements do not wait for each other.

Note [Skewing]

In a dynamic program each element needs its neighbour, so costly math runs at its full latency:

    for i in range(height):
        for j in range(width):
            t[i + 1, j + 1] = f(t[i, j], t[i, j + 1], t[i + 1, j])

But the trips with the same `i + j` need only earlier anti-diagonals, so they can be vectorised. For
3 rows of 4, this is the step at which each trip runs:

    by rows             by anti-diagonals
    0  1  2  3          0  1  2  3
    4  5  6  7          1  2  3  4
    8  9 10 11          2  3  4  5

This changes the order of two trips only if one lies above and to the right of the other. So it is
legal if each access to the written array lies a constant `(down, across)` trips from the write,
with `down * across >= 0`. Here the offsets are (-1, -1), (-1, 0) and (0, -1). It pays only if one
is within the row, as the last is: otherwise the rows can be vectorised as they are.

Every element gets the same operands as before, but a check might fail at another element first. So
this is speculation: the nest's checks raise `WrongGuessError` instead of their own errors.
"""

from __future__ import annotations

from anfora.analysis.aliases import Aliases
from anfora.analysis.loops import access_of, plain_loops
from anfora.analysis.nesting import nested_nodes, regions_of, splice
from anfora.ir import Apply, Builder, Graph, Node, Program, active_builder, integer
from anfora.ir.op import COSTLY
from anfora.ir.types import has_axes
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.control import arms_of, check, counted_loop
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.optimizer.speculation import WRONG_GUESS, can_run_again, give_up_on_failure

_STRIP = 64
"""Rows are taken this many at a time, so that an anti-diagonal stays in the cache."""
_LONGEST = 2**40


def skew_loops(program: Program) -> int:
    """Run a nest of two loops over a 2-d array along its anti-diagonals."""
    loops = dict(plain_loops(program))
    nests = [
        (outer, inner)
        for outer, body in loops.items()
        for inner in body.body()
        if inner in loops and _is_costly_nest(outer, inner)
    ]
    if not nests or not can_run_again(program, aliases := Aliases(program)):
        return 0
    chosen = [nest for nest in nests if _is_wavefront(*nest, aliases)]
    for nest in chosen:
        _skew(*nest)
    return len(chosen)


def _is_costly_nest(outer: Apply, inner: Apply) -> bool:
    """Whether this is a rectangular nest without carries that does costly math on scalars."""
    (body,), rows = regions_of(inner), inner.graph
    if outer.args[2:] or inner.args[2:] or inner.args[0].graph is rows:
        return False
    around = [node for node in rows.body() if node is not inner]
    if not all(x.op is check or not (x.op.effects or x.op.cost >= COSTLY) for x in around):
        return False
    nodes = [*around, *nested_nodes(body)]
    is_simple = all(
        x.op in (check, load, store, accumulate)
        or not x.op.effects
        or (arms_of(x) and regions_of(x))
        for x in nodes
    )
    has_arrays = any(has_axes(x.type) and not x.op.is_view for x in nodes)
    is_costly = any(x.op.cost >= COSTLY and x.op.is_elementwise for x in body.body())
    return is_simple and is_costly and not has_arrays


def _is_wavefront(outer: Apply, inner: Apply, aliases: Aliases) -> bool:
    """Whether skewing the nest is legal, and pays. See Note [Skewing]."""
    bodies = [inner.graph, *regions_of(inner)]
    accesses = [x for x in nested_nodes(bodies[1]) if x.op in (load, store, accumulate)]
    distances: list[tuple[int, int]] = []
    for write in (x.args[0] for x in accesses if x.op is not load):
        written = access_of(write, bodies)
        moving = sorted(tuple(map(abs, x)) for x in written.steps if any(x)) if written else []
        if written is None or moving != [(0, 1), (1, 0)] or aliases.may_overlap_itself(write):
            return False
        for other in (x.args[0] for x in accesses if aliases.may_overlap(x.args[0], write)):
            found = access_of(other, bodies)
            if found is None or (offsets := found.offsets_from(written)) is None:
                return False
            pairs = list(zip(offsets, written.steps, strict=True))
            if not any(offset and not any(steps) for offset, steps in pairs):
                down, across = (sum(offset * steps[n] for offset, steps in pairs) for n in (0, 1))
                distances.append((down, across))
    is_legal = all(down * across >= 0 for down, across in distances)
    return is_legal and any(across and not down for down, across in distances)


def _skew(outer: Apply, inner: Apply) -> None:
    """Replace the nest by three loops: over strips of rows, anti-diagonals, and their elements."""
    (height, rows), (width, columns) = outer.args, inner.args
    assert isinstance(rows, Graph)
    assert isinstance(columns, Graph)
    give_up_on_failure(nested_nodes(rows))

    def run_strip(strip: Node) -> list[Node]:
        top = strip * _STRIP
        depth = minimum(height - top, _STRIP)

        def run_diagonal(diagonal: Node) -> list[Node]:
            first = maximum(diagonal - (width - 1), 0)

            def run_element(step: Node) -> list[Node]:
                down, anchor = first + step, active_builder().anchor
                row, column = top + down, diagonal - down
                splice(rows, [row], anchor)
                splice(columns, [column], inner)
                inner.remove()
                return []

            return counted_loop(minimum(depth, diagonal + 1) - first, [], run_element)

        return counted_loop(depth + width - 1, [], run_diagonal)

    with Builder(outer):
        # Empty rows would lose their checks.
        is_usual = ((width > 0) | (height <= 0)) & (width < _LONGEST)
        check(is_usual, error=WRONG_GUESS)
        counted_loop((maximum(height, 0) - 1) // integer(_STRIP) + 1, [], run_strip)
    outer.remove()
