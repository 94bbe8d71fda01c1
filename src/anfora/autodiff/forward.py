"""Forward mode: each active value gets a tangent beside it, and active memory a shadow.

See Note [Shadows].
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import Boundary, Slot
from anfora.autodiff.mpi.messages import push_message
from anfora.autodiff.shadows import Shadows, Twins, boundaries_in
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program
from anfora.ir.types import Ref, Tensor, Tuple
from anfora.ops.arrays.creation import broadcast_like, zeros_like
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.views import with_type
from anfora.ops.communication import communicate
from anfora.ops.containers import tuple_getitem
from anfora.ops.derivative_rules import STRUCTURAL, ZERO, Linear, Slopes, Tangent
from anfora.ops.differentiation.transforms import attach_pullback
from anfora.ops.elementwise.arithmetic import accumulate_n


def push_forward(
    program: Program,
    site: Apply,
    active: set[Node],
    aliases: Aliases,
    builder_of: Callable[..., Forward] | None = None,
) -> list[Node]:
    """The tangents of the function's outputs, direction after direction.

    All directions share one run of the function, and the slopes that it computes.
    """
    function, directions = site.args[0], site.attrs["directions"]
    assert isinstance(function, Graph)
    count = len(function.parameters) // (1 + directions)
    point, outputs = function.parameters[:count], function.results[: site.attrs["outputs"]]
    # Where each statement's tangent goes: before whatever followed it at first.
    steps = [(node, node.next) for node in Program(function).nodes()]
    first, tangents = function.output.next, list[Node]()
    for n in range(1, 1 + directions):
        forward = (builder_of or Forward)(Shadows(program, function, active, aliases).of, active)
        with Builder(first):
            forward.seed(point, function.parameters[n * count : (n + 1) * count])
        forward.run(steps, boundaries_in(program, function))
        with Builder.at_end(function):
            tangents += map(forward.dense, outputs)
    return tangents


class Forward:
    """Builds the tangents in one direction, statement by statement."""

    def __init__(self, shadow_of: Callable[[Node], Node], active: set[Node]) -> None:
        self._shadow_of, self._active = shadow_of, active
        self.tangents: dict[Node, Node] = {}
        self._of_results: dict[Node, Sequence[Node | None]] = {}

    def seed(self, point: Sequence[Node], tangents: Sequence[Node]) -> None:
        for value, tangent in zip(point, tangents, strict=True):
            if isinstance(value.type, Ref):
                store(self._shadow_of(value), tangent)
            else:
                self.tangents[value] = with_type(tangent, value.type)

    def run(self, steps: Sequence[tuple[Apply, Apply]], boundaries: Sequence[Boundary]) -> None:
        """Each step is a statement, and the one before which its tangent goes."""
        twins = [Twins(boundary, self._needs_twin, self.tangents) for boundary in boundaries]
        for node, following in steps:
            with Builder(following, node.position):
                self.visit(node)
        for pairs in twins:
            pairs.send(self.dense)

    def _needs_twin(self, slot: Slot) -> bool:
        return isinstance(slot.type, Tensor) and not self._active.isdisjoint(slot.targets)

    def dense(self, value: Node) -> Node:
        """A value's tangent, with explicit zeros if it has none."""
        return self.tangents.get(value) or zeros_like(value)

    def visit(self, node: Apply) -> None:
        rule, given = node.op.derivative, [self.tangents.get(arg) for arg in node.args]
        if node.op in (store, accumulate, scatter_add):
            self._write(node, given[1])
        elif node.op is ref and given[0] is not None and node in self._active:
            store(self._shadow_of(node), given[0])
        elif node.op is load and node in self._active:
            self.tangents[node] = load(self._shadow_of(node.args[0]))
        elif node.op is tuple_getitem and node.args[0] in self._of_results:
            self._set(node, [self._of_results[node.args[0]][node.attrs["index"]]])
        elif node.op is communicate:
            self._of_results[node] = push_message(node, given[1])
        elif node.op is attach_pullback and any(given):
            cause = "forward mode cannot use a custom_vjp rule"
            raise CompileError(cause, node.position, "Give the function a custom_jvp rule instead.")
        elif any(given) and rule is not ZERO and rule is not STRUCTURAL and self._is_wanted(node):
            if not isinstance(rule, (Slopes, Linear, Tangent)):
                raise CompileError(f"the derivative of {node.op.name} is not known", node.position)
            if isinstance(rule, Linear) and not rule.in_each:
                pairs = zip(node.args, given, strict=True)
                given = [t or (zeros_like(x) if x.dtype.kind == "f" else None) for x, t in pairs]
            if isinstance(node.type, Tensor):
                self._set(node, rule.push(node, given))
            else:
                (self._of_results[node],) = rule.push(node, given)

    def _is_wanted(self, node: Apply) -> bool:
        return not self._active.isdisjoint(node.uses if isinstance(node.type, Tuple) else [node])

    def _set(self, node: Node, terms: Sequence[Node | None]) -> None:
        if known := [term for term in terms if term is not None]:
            total = known[0] if len(known) == 1 else accumulate_n(*known)
            self.tangents[node] = with_type(broadcast_like(total, node), node.type)

    def _write(self, node: Apply, tangent: Node | None) -> None:
        target, _, *indices = node.args
        if target in self._active and (tangent is not None or node.op is store):
            node.op(self._shadow_of(target), tangent or Constant(0, target.dtype), *indices)
