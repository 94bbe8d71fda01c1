"""What LLVM is told about loops."""

from __future__ import annotations

from collections import defaultdict

from anfora.analysis.aliases import base_of
from anfora.analysis.nesting import nested_nodes
from anfora.ir import Apply, Constant, Graph, Node, Program, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.types import Tape, is_scalar
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.arrays.views import index
from anfora.ops.control import loop

_SHORT_LOOP, _LONG_LOOP, _LANES = 16, 64, 4
_LEAST_WIDTH = 6
_LARGE_BODY = 250
"""A body of more nodes keeps the processor busy without interleaving, which doubles its code."""


def _is_float(node: Node) -> bool:
    return is_scalar(node.type) and node.dtype.kind == "f"


def is_serial(body: Graph) -> bool:
    """Whether LLVM has no hope of vectorising a loop that is not marked as independent."""
    has_tape = any(isinstance(arg.type, Tape) for node in body.body() for arg in node.args)
    return has_tape or any(map(_is_float, body.parameters))


def loop_hints(site: Apply, body: Graph, access_group: str | None) -> list[str]:
    """The `llvm.loop` metadata for a loop. It has an `access_group` if its trips are independent.

    Unrolling is mostly off: it doubles LLVM's time, and makes it vectorise the next loop out with
    gathers. Vectorising is never forced, since LLVM prints a warning when it then cannot.
    """
    if site.attrs.get("in_lanes") or site.attrs.get("is_widened"):
        return ['!{!"llvm.loop.unroll.disable"}', '!{!"llvm.loop.vectorize.width", i32 1}']
    nodes, count = list(nested_nodes(body)), constant_of(site.args[0]) or 2**63
    is_tiny = count <= _SHORT_LOOP and not any(x.op is loop for x in nodes)
    is_cheap, is_large = sum(node.op.cost for node in nodes) < COSTLY, len(nodes) > _LARGE_BODY
    if is_tiny and is_cheap and count % _LANES:  # Masked stores are slower than scalar ones.
        hints = ['"llvm.loop.vectorize.width", i32 1']
    elif not access_group:
        hints = [] if is_tiny else ['"llvm.loop.unroll.disable"']
    else:
        hints = [
            '"llvm.loop.unroll.disable"',
            f'"llvm.loop.interleave.count", i32 {1 if count < _LONG_LOOP or is_large else 2}',
        ]
        if not _revisits_interleaved_memory(nodes):
            hints.append(f'"llvm.loop.parallel_accesses", {access_group}')
    return [f"!{{!{hint}}}" for hint in hints]


def _revisits_interleaved_memory(nodes: list[Apply]) -> bool:
    """Whether a trip comes back to an element that it wrote, among several of one array.

    LLVM gathers such accesses as `a[i, 0]` and `a[i, 1]` into one, and moves them to do so. In a
    loop that is declared parallel it moves them past anything, even within a trip.
    """
    by_base: dict[Node, list[Apply]] = defaultdict(list)
    for node in nodes:
        if node.op in (load, store, accumulate):
            by_base[base_of(node.args[0])].append(node)
    for accesses in by_base.values():
        places = [_place(x.args[0]) for x in accesses]
        writes = (n for n, x in enumerate(accesses) if x.op is not load)
        pairs = ((places[n], later) for n in writes for later in places[n + 1 :])
        if len(set(places)) > 1 and not all(_are_apart(*pair) for pair in pairs):
            return True
    return False


def _place(element: Node) -> tuple[Node, ...]:
    """An array, and an index for each of its axes."""
    return element.args if isinstance(element, Apply) and element.op is index else (element,)


def _are_apart(first: tuple[Node, ...], second: tuple[Node, ...]) -> bool:
    constants = (x != y for x, y in zip(first, second) if type(x) is type(y) is Constant)  # noqa: B905
    return first[0] is second[0] and any(constants)


def has_wide_scalar_code(program: Program) -> bool:
    """Whether LLVM should look for vectors in straight-line code, which doubles its time.

    That pays for small matrices in a loop. A narrow recurrence only waits longer for shuffles.
    """
    for graph in program.graphs()[1:]:
        depths: dict[Node, int] = {}
        for node in graph.body():
            if node.op.is_elementwise and _is_float(node):
                depths[node] = 1 + max(depths.get(arg, 0) for arg in node.args)
        # The mean width is the count of ops over the longest chain of them, which must exceed 4.
        if len(depths) >= _LEAST_WIDTH * max(depths.values(), default=1) > 4 * _LEAST_WIDTH:
            return True
    return False
