"""Makes a loss that several ranks hold count once in a gradient.

Each rank compiles only its own branches, so they agree on that as they run. `ranks/losses.py` has
the rules.
"""

from __future__ import annotations

import numpy as np

from anfora.analysis.aliases import Aliases, base_of
from anfora.autodiff.messages import act_like, collectives_in
from anfora.autodiff.origins import Origins
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Failure, Graph, Node, Program, integer
from anfora.ir.types import FLOAT, INT, Tensor
from anfora.ops.arithmetic import cast, scale
from anfora.ops.control import check
from anfora.ops.creation import positions, stack
from anfora.ops.floats import float_bits
from anfora.ops.gather import gather
from anfora.ops.logic import not_equal, where
from anfora.ops.memory import load
from anfora.ops.reductions import sum_over
from anfora.ops.sizes import sizes_of
from anfora.ops.views import element_at
from anfora.ranks.endpoint import NEW_REQUEST, Endpoint
from anfora.ranks.losses import AMBIGUOUS

_AMBIGUITY = Failure.saying(
    ValueError,
    "the ranks' results share a value from a collective, but are not one and the same loss, so it "
    "is not known how often that value should count in the gradient. Pass each rank's part of the "
    "loss through allreduce, and return that on all ranks; or return the loss on one rank, and 0.0 "
    "on the others",
)
_SPACING = 1_000_003


def weigh_shared_losses(program: Program, site: Apply, active: set[Node], aliases: Aliases) -> bool:
    """Divide each output of a `grad` by the number of its holders. Says if there may be several."""
    function = site.args[0]
    assert isinstance(function, Graph)
    shared = (node for node in collectives_in(function) if node.attrs["size"] > 1)
    by_endpoint = {node.attrs["function"]: node for node in shared}
    if not by_endpoint:
        return False
    widest = _widest(list(by_endpoint.values()))
    teams = tuple(x for x, node in by_endpoint.items() if node.attrs["size"] < widest.attrs["size"])
    results = list(function.results)
    losses = results[: site.attrs.get("outputs", 1)]
    inputs = [_direct_inputs(function, loss, aliases) for loss in losses]
    origins = Origins(program, function, active, aliases, widest.attrs["size"])
    for n, loss in enumerate(losses):
        position = loss.position if isinstance(loss, Apply) else None
        with Builder.at_end(function, position or site.position):
            report: list[Node] = [
                cast(origins.of(loss), dtype=INT),
                float_bits(cast(loss, dtype=FLOAT)),
                sum(map(_digest, inputs[n]), integer(0)),
                integer(loss.dtype.itemsize),
            ]
            results[n] = loss / cast(_count_holders(widest, teams, report), dtype=loss.dtype)
    function.set_results(results)
    return True


def _widest(collectives: list[Apply]) -> Apply:
    widest = max(collectives, key=lambda node: int(node.attrs["size"]))
    for node in collectives:
        if None in widest.attrs["function"].ranks_of(node.attrs["function"]):
            raise CompileError(
                "none of the communicators of this function's collectives has all the ranks of the "
                "others, so it is not known which ranks share its result",
                node.position,
                "Reduce the result over a communicator that has them all.",
            )
    return widest


def _count_holders(widest: Apply, teams: tuple[Endpoint, ...], report: list[Node]) -> Node:
    """The endpoint adds the last field of the `Report`, which cached code cannot know."""
    vectors = stack(integer(0), shape=(1,)), stack(*report, shape=(len(report),))
    answer = act_like(widest, "count_holders", *vectors, NEW_REQUEST, 0, 0, 0, teams=teams)[0]
    count = element_at(answer, [0])
    check(not_equal(count, AMBIGUOUS), error=_AMBIGUITY)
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
    """A select may leave out either of its values, and a zero cotangent what it scales."""
    return node.args[:1] if node.op in (where, scale) else node.args


def _digest(array: Node) -> Node:
    """In single precision, since copies that the ranks update apart may differ in a last bit."""
    rounded = cast(cast(array, dtype=np.dtype(np.float32)), dtype=FLOAT) + 0.0
    place: Node = integer(0)
    for axis, size in enumerate(sizes_of(array)):
        place = place * _SPACING + positions(size, axis, array.ndim)
    return sum_over(float_bits(rounded) * (2 * place + 1), tuple(range(array.ndim)))
