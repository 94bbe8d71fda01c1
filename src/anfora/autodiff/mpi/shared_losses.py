"""Makes a loss that several ranks hold count once in a gradient.

Each rank compiles only its own branches, so they agree on that as they run. `ranks/losses.py` has
the rules.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.analysis.aliases import Aliases, base_of
from anfora.autodiff.mpi.messages import act_like, collectives_in, transfers_in
from anfora.autodiff.mpi.origins import Origins
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Failure, Graph, Node, Program, integer
from anfora.ir.types import FLOAT, INT, Tensor
from anfora.ops.arrays.creation import empty, positions, stack, zeros_like
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at
from anfora.ops.communication import DEALING
from anfora.ops.control import check
from anfora.ops.elementwise.arithmetic import cast, scale
from anfora.ops.elementwise.floats import float_bits
from anfora.ops.elementwise.logic import not_equal, where
from anfora.ranks.endpoint import NEW_REQUEST, Endpoint
from anfora.ranks.losses import Ambiguity, Result

_WAYS_OUT = (
    "Pass each rank's part of the loss through allreduce, and return that on all ranks; or return "
    "the loss on one rank, and 0.0 on the others"
)
_CAUSES = {
    Ambiguity.UNLIKE_BUT_SHARING: "the ranks' results share a value from a collective, but are not "
    "one and the same loss, so it is not known how often that value should count in the gradient",
    Ambiguity.EQUAL_AFTER_MESSAGES: "ranks that exchange messages have equal results, so it is not "
    "known whether those are one loss, which counts once in the gradient, or parts that add up",
}
_SPACING = 1_000_003
"""A prime, by which `_digest` mixes an element's indices into one number."""


def weigh_shared_losses(program: Program, site: Apply, active: set[Node], aliases: Aliases) -> bool:
    """Divide each output of a `grad` by the number of its holders. Says if there may be several."""
    function = site.args[0]
    assert isinstance(function, Graph)
    shared = (node for node in collectives_in(function) if node.attrs["size"] > 1)
    by_endpoint = {node.attrs["function"]: node for node in shared}
    transfers = transfers_in(function, "start_send", "start_receive")
    if not by_endpoint and not transfers:
        return False
    widest = _widest(list(by_endpoint.values())) if by_endpoint else transfers[0]
    teams = tuple(x for x, node in by_endpoint.items() if node.attrs["size"] < widest.attrs["size"])
    results = list(function.results)
    losses = results[: site.attrs.get("outputs", 1)]
    inputs = [_direct_inputs(function, loss, aliases) for loss in losses]
    origins = Origins(program, function, losses, active, aliases, widest.attrs["size"])
    report, channels = _note_partners(function, transfers)
    dealers = tuple({node.attrs["function"]: None for node in transfers_in(function, *DEALING)})
    options = {
        "teams": teams,
        "dealers": dealers,
        "channels": channels,
        "gathers": bool(by_endpoint),
    }
    for n, loss in enumerate(losses):
        position = loss.position if isinstance(loss, Apply) else None
        with Builder.at_end(function, position or site.position):
            # In the order of the fields of `Result`.
            fields: list[Node] = [
                cast(origins.of(loss), dtype=INT),
                float_bits(cast(loss, dtype=FLOAT)),
                sum(map(_digest, inputs[n] if by_endpoint else ()), integer(0)),
                integer(loss.dtype.itemsize),
                integer(int(loss in origins.sent_losses)),
                integer(int(origins.follows_receive(loss))),
            ]
            for place, field in enumerate(fields):
                store(element_at(report, [place]), field)
            count = _count_holders(widest, load(report), options)
            results[n] = loss / cast(count, dtype=loss.dtype)
    function.set_results(results)
    return True


def _widest(collectives: list[Apply]) -> Apply:
    """The collective whose communicator has all the others' ranks. Refuses if there is none."""
    widest = max(collectives, key=lambda node: int(node.attrs["size"]))
    for node in collectives:
        if not set(node.attrs["function"].members) <= set(widest.attrs["function"].members):
            raise CompileError(
                "none of the communicators of this function's collectives has all the ranks of the "
                "others, so it is not known which ranks share its result",
                node.position,
                "Reduce the result over a communicator that has them all.",
            )
    return widest


def _note_partners(function: Graph, transfers: list[Apply]) -> tuple[Node, tuple[Endpoint, ...]]:
    """Make each transfer set a flag for its partner when it runs.

    Gives the memory, which has room for a `Result` and then a flag for each rank of each
    communicator, and those communicators in order.
    """
    starts, size = dict[Endpoint, int](), len(Result._fields)
    for node in transfers:
        if node.attrs["function"] not in starts:
            starts[node.attrs["function"]] = size
            size += node.attrs["size"]
    with Builder.at_start(function):
        report = ref(zeros_like(empty([size], INT)))
    for node in transfers:
        with Builder.after(node):
            store(element_at(report, [node.args[3] + starts[node.attrs["function"]]]), integer(1))
    return report, tuple(starts)


def _count_holders(model: Apply, report: Node, options: dict[str, Any]) -> Node:
    """Ask the ranks how many hold this one's loss, and raise if that is ambiguous."""
    operands = stack(integer(0), shape=(1,)), report, NEW_REQUEST, 0, 0, 0
    count = element_at(act_like(model, "count_holders", *operands, **options)[0], [0])
    for ambiguity, cause in _CAUSES.items():
        error = Failure.saying(ValueError, f"{cause}. {_WAYS_OUT}")
        check(not_equal(count, ambiguity.value), error=error)
    return count


def _direct_inputs(function: Graph, loss: Node, aliases: Aliases) -> list[Node]:
    """Parts of inputs that plain arithmetic takes to the loss. All its holders must have the same.

    That keeps unlike losses from passing for one where their values are equal, as at a start from
    zero. Nothing is followed through a loop, a branch or changing memory.
    """

    def is_input(node: Node) -> bool:
        if not isinstance(node, Apply) or node.graph is not function:
            return True
        if node.op is load:
            memory = base_of(node.args[0])
            return is_input(memory) and not aliases.group(memory).writes
        return (node.op.is_view or node.op is gather) and is_input(node.args[0])

    found, pending, seen = [], [loss], set()
    while pending:
        node = pending.pop()
        if node in seen or isinstance(node, Constant) or not isinstance(node.type, Tensor):
            continue
        seen.add(node)
        if node.dtype.kind != "f" and not node.shape:
            continue  # Such a number, as a rank or an index, may differ in equal losses.
        if is_input(node):
            found.append(node)
        elif isinstance(node, Apply) and not node.op.effects:
            pending += _sure_to_count(node)
    return found


def _sure_to_count(node: Apply) -> tuple[Node, ...]:
    """The operands that surely affect a node. `where` and `scale` may ignore all but the first."""
    return node.args[:1] if node.op in (where, scale) else node.args


def _digest(array: Node) -> Node:
    """A hash of an array's contents.

    It rounds to single precision, since copies that the ranks update apart may differ in a last
    bit.
    """
    rounded = cast(cast(array, dtype=np.dtype(np.float32)), dtype=FLOAT) + 0.0
    place: Node = integer(0)
    for axis, size in enumerate(sizes_of(array)):
        place = place * _SPACING + positions(size, axis, array.ndim)
    return sum_over(float_bits(rounded) * (2 * place + 1), tuple(range(array.ndim)))
