"""Gives each value of a communicating function its `Origin`, as the function runs.

Origins travel as tangents do in forward mode, so they follow the path taken, and tell apart the
elements of one buffer. Each collective gets a twin that says which of its elements vary on any
rank. What no collective can reach has an origin that is known while compiling, and costs nothing.

Scalars are followed all the same, and so are point-to-point messages if a loss may be a mere copy
of one. So a solver that only exchanges the halos of a grid keeps no array of origins.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import Slot, boundaries
from anfora.autodiff.activity import active_values
from anfora.autodiff.mpi.messages import act_like, collectives_in, transfers_in
from anfora.autodiff.shadows import Shadows, Twins, boundaries_in
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program
from anfora.ir.types import Ref, Tensor, Tuple
from anfora.ops.arrays.creation import broadcast, broadcast_like, stack, zeros_like
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.reductions import reduce_max
from anfora.ops.arrays.views import with_type
from anfora.ops.communication import DEALING, SUMMING
from anfora.ops.containers import tuple_getitem
from anfora.ops.derivative_rules import STRUCTURAL
from anfora.ops.differentiation.transforms import attach_pullback
from anfora.ops.elementwise.arithmetic import cast, scale
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, where
from anfora.ranks.losses import Origin

_FLAG = np.dtype(np.uint8)
_COMBINING = ("reduce", "allreduce", "gather", "allgather")
_MOVING = (where, stack, gather, broadcast)
_COPYING = (*_MOVING, cast, load, ref)


class Origins:
    """Adds to a function the code that computes its values' origins.

    An origin is a float of its value's dtype, and broadcasts to its value's shape. `size` is the
    number of all the ranks that take part.
    """

    def __init__(
        self,
        program: Program,
        function: Graph,
        losses: Sequence[Node],
        active: set[Node],
        aliases: Aliases,
        size: int,
    ) -> None:
        self._active, self._size, self._collectives = active, size, set(collectives_in(function))

        def reached_from(messages: Iterable[Apply]) -> set[Node]:
            reads = [read for node in messages for read in node.uses]
            return active_values(program, function, reads, aliases, with_messages=False)

        self._function, self._deals = function, bool(transfers_in(function, *DEALING))
        self._receives = set(transfers_in(function, "finish_receive"))
        self._after_collective = reached_from(self._collectives)
        self._after_receive = reached_from(self._receives)
        sent = (node.args[1] for node in transfers_in(function, "start_send", *DEALING))
        departing = _copied_to(sent, program, active, aliases)
        copied = {loss: _copied_to([loss], program, active, aliases) for loss in losses}
        self.sent_losses = {loss for loss in losses if copied[loss] & departing}
        """The losses of which a message for one rank may carry a copy."""
        self._reached = self._after_collective
        """The values whose origins are followed element by element at run time."""
        arriving = {read for node in self._receives for read in node.uses}
        if any(sources & arriving for sources in copied.values()):
            self._reached = self._reached | self._after_receive
        self._known: dict[Node, Node] = {}
        steps = [(node, node.next) for node in Program(function).nodes()]
        first = function.output.next
        self._shadows = Shadows(program, function, self._reached, aliases)
        with Builder(first):
            for point in function.parameters:
                if isinstance(point.type, Ref) and point in self._reached:
                    store(self._shadows.of(point), _constant(Origin.OWN, point))
        twins = [Twins(b, self._needs_twin, self._known) for b in boundaries_in(program, function)]
        for node, following in steps:
            with Builder(following, node.position):
                self._visit(node)
        for pairs in twins:
            pairs.send(self._dense)

    def of(self, value: Node) -> Node:
        """The node that holds a value's origin."""
        usual = Origin.OWN if value in self._active else Origin.CONSTANT
        usual = Origin.FROM_RECEIVED if value in self._after_receive else usual
        return self._known.get(value) or _constant(usual, value)

    def follows_receive(self, value: Node) -> bool:
        """Whether a point-to-point message may reach the value, if only through a collective."""
        sent = (x.args[1] for x in self._collectives if value in self._after_collective)
        return self._deals or not self._after_receive.isdisjoint([value, *sent])

    def _dense(self, value: Node) -> Node:
        return with_type(broadcast_like(self.of(value), value), value.type)

    def _needs_twin(self, slot: Slot) -> bool:
        """Whether a slot needs one for its origin beside it.

        Each active scalar does, as it may be the constant that a rank without a loss returns.
        """
        if not isinstance(slot.type, Tensor):
            return False
        return not (self._reached if slot.type.shape else self._active).isdisjoint(slot.targets)

    def _visit(self, node: Apply) -> None:
        if node.op in (store, accumulate, scatter_add):
            self._write(node)
        elif node.op is ref and node in self._reached:
            store(self._shadows.of(node), self.of(node.args[0]))
        elif node.op is load and node in self._reached:
            self._known[node] = load(self._shadows.of(node.args[0]))
        elif node in self._collectives:
            self._known[node] = self._received(node)
        elif node in self._receives:
            self._known[node] = _constant(Origin.RECEIVED, node.args[0])
        elif node.op is tuple_getitem:
            if node in self._active and node.args[0] in self._known:
                self._known[node] = cast(self._known[node.args[0]], dtype=node.dtype)
        elif node.op.derivative is not STRUCTURAL or node.op is attach_pullback:
            self._compute(node)

    def _compute(self, node: Apply) -> None:
        operands = [x for x in node.args if x in self._active and isinstance(x.type, Tensor)]
        is_active = isinstance(node.type, Tensor) and node in self._active
        if not operands or not (is_active or isinstance(node.type, Tuple)):
            return
        if node.op.is_view or node.op in _MOVING:
            moved = (self._dense(x) if x.dtype.kind == "f" else x for x in node.args)
            self._known[node] = node.op(*moved, **node.attrs)
        elif node.op is scale and node.args[0] not in self._active:
            cotangent, value = node.args  # A pullback leaves out the results whose cotangent is 0.
            self._known[node] = where(equal(cotangent, 0), Origin.CONSTANT.value, self.of(value))
        elif node.op is cast:
            self._known[node] = cast(self.of(operands[0]), dtype=node.dtype)
        elif not self._after_collective.isdisjoint(operands) or self._is_cheap(node, operands):
            origins = list(map(self.of, operands))
            origins = origins if node.op.is_elementwise else list(map(_highest, origins))
            self._known[node] = self._changed(_joined(origins, node if is_active else operands[0]))

    def _is_cheap(self, node: Apply, operands: list[Node]) -> bool:
        """Whether this is scalar arithmetic outside any region, or a pullback's weighted sum."""
        is_weighted = any(isinstance(x, Apply) and x.op is scale for x in operands)
        return node.graph is self._function and (is_weighted or not any(x.shape for x in operands))

    def _changed(self, origin: Node) -> Node:
        """The origin after arithmetic, which makes a received value no longer a copy."""
        if not (self._receives or self._deals):
            return origin
        is_copy = equal(origin, Origin.RECEIVED.value)
        return where(is_copy, _constant(Origin.FROM_RECEIVED, origin), origin)

    def _write(self, node: Apply) -> None:
        target, value = node.args[:2]
        if target in self._reached:
            shadow, origin = self._shadows.of(target), self.of(value)
            origin = _highest(origin) if node.op is scatter_add else origin
            if node.op is not store:
                origin = self._changed(maximum(load(shadow), origin))
            store(shadow, origin)

    def _received(self, node: Apply) -> Node:
        """The origin of a collective's result, by the same collective on the senders' origins."""
        action, (blank, sent, *envelope) = node.attrs["action"], node.args
        if node.attrs["size"] == 1:
            return _highest(self.of(sent))
        flags = cast(zeros_like(blank), dtype=_FLAG), cast(self._dense(sent), dtype=_FLAG)
        options = {"op": "MAX"} if action in SUMMING else {}
        at_sender = act_like(node, action, *flags, *envelope, **options)[0]
        if action == "scatter":  # The root's own values become each rank's own.
            return minimum(cast(at_sender, dtype=blank.dtype), _constant(Origin.RECEIVED, blank))
        origin, is_team = Origin.OWN, node.attrs["size"] < self._size
        if action == "alltoall":
            origin = Origin.RECEIVED
        elif action == "bcast":
            origin = Origin.BROADCAST_IN_TEAM if is_team else Origin.BROADCAST
        elif action in _COMBINING:
            origin = Origin.COMBINED_IN_TEAM if is_team else Origin.COMBINED
        return where(at_sender > 0, _constant(origin, blank), _constant(Origin.CONSTANT, blank))


def _copied_to(
    ends: Iterable[Node], program: Program, active: set[Node], aliases: Aliases
) -> set[Node]:
    """The active values whose elements may reach `ends` unchanged, on any path."""
    slots = (slot for boundary in boundaries(program) for slot in boundary.slots())
    sources = {target: slot.sources for slot in slots for target in slot.targets}
    found, pending = set(), list(ends)
    while pending:
        if (node := pending.pop()) in found or node not in active:
            continue
        found.add(node)
        pending += sources.get(node, ())
        if isinstance(node.type, Ref):
            group = aliases.group(node)
            pending += [*group.bases, *(x.args[1] for x in group.writes if x.op is store)]
        if isinstance(node, Apply) and (node.op.is_view or node.op in _COPYING):
            pending += node.args
        elif isinstance(node, Apply) and node.op is scale and node.args[0] not in active:
            pending.append(node.args[1])  # A pullback's weight.
    return found


def _constant(origin: Origin, model: Node) -> Node:
    return Constant(origin.value, model.dtype)


def _highest(origins: Node) -> Node:
    if not origins.shape:
        return origins
    return maximum(reduce_max(origins, axes=tuple(range(origins.ndim))), 0)  # It may be empty.


def _joined(origins: Sequence[Node], model: Node) -> Node:
    return functools.reduce(maximum, (cast(origin, dtype=model.dtype) for origin in origins))
