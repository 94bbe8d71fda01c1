"""The reverse pass over one graph's statements: cotangents, shadows, and the rules of plain ops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from anfora.autodiff.reverse.independence import Independence
from anfora.autodiff.reverse.residuals import Residuals
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Graph, Node, Op
from anfora.ir.types import Ref, Table, Tape, Tensor, Type
from anfora.ops.arrays.creation import undefined, zeros_like
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.reductions import sum_like
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import reshape
from anfora.ops.containers import tuple_getitem
from anfora.ops.derivative_rules import Linear, Slopes, Tangent
from anfora.ops.differentiation.tape import new_tape
from anfora.ops.elementwise.arithmetic import accumulate_n
from anfora.ops.tables import place

_LOOKBACK = 100
"""How many statements `Sweep._source` searches for the load."""

Cotangents = dict[int, Node]
"""The cotangents of a node's results, by position. A missing one is zero."""


@dataclass(frozen=True)
class Reversal:
    """A loop that has a tape, and the loop that reverses it."""

    forward: Apply
    reverse: Apply
    start: Apply
    """The length of the tape before the loop."""
    trip: Apply
    """In the reverse body: the last trip less the step."""
    position: Apply
    """In the reverse body: `start` plus `trip`, where that trip's record is."""
    twins: list[int]
    """The carries that are shadows."""
    epoch: Node
    level: int
    """These two are those of the companions of this reverse pass."""
    other_epochs: Collection[Node] = ()
    """Those of the reverse passes of the function's other outputs."""

    def copied(self, copies: Mapping[Node, Node]) -> Reversal:
        """The same, among copies of some of the nodes."""
        nodes = {name: copies.get(x, x) for name, x in vars(self).items() if isinstance(x, Apply)}
        return replace(self, **nodes)  # type: ignore[arg-type]


@dataclass
class Differentiation:
    """What all the sweeps of one pass share."""

    function: Graph
    active: set[Node]
    final_loads: set[Node]
    """The loads of memory that is never written again, which a reverse pass may repeat."""
    shadows: dict[Node, Node]
    """The shadow of each array that has one so far. See Note [Shadows]."""
    companion: Callable[[Node], Node]
    """Gives a table's shadow."""
    writers: set[Apply]
    """The function's own statements that may write or communicate, alone or through a graph."""
    last_label: int
    """The highest label that a tape has so far."""
    epoch: Node
    level: int
    """These two tell this pass's companions from others."""
    constructs: dict[Op, Callable[[Sweep, Apply, Cotangents], None]] = field(default_factory=dict)
    """What builds the reverse of each op that runs graphs or communicates."""
    independent: dict[Apply, Independence] = field(default_factory=dict)
    reversals: list[Reversal] = field(default_factory=list)
    reverse_graphs: set[Graph] = field(default_factory=set)
    sweeps: dict[Graph | None, Sweep] = field(default_factory=dict)
    """The sweep over each forward graph."""
    reversed_at_once: set[Graph] = field(default_factory=set)
    """The bodies of loops whose trips each end with their own reverse."""

    def new_tape(self, fields: Iterable[Type], user: Graph | None = None) -> Node:
        """An empty tape for the graph `user`.

        It lasts as long as the function, or for one trip of a loop around `user` that is reversed
        at once.
        """
        self.last_label += 1
        while user is not None and user not in self.reversed_at_once:
            user = user.graph
        with Builder.at_start(user or self.function):
            marks = {"is_per_trip": True} if user else {}
            return new_tape(type=Tape(self.last_label, tuple(fields)), **marks)


class Sweep:
    """Builds the reverse of the graph `forward` at `builder`.

    `taped_forward.py` uses one too, for its graph, its shadows and its residuals.
    """

    def __init__(
        self,
        shared: Differentiation,
        forward: Graph,
        builder: Builder,
        active: Collection[Node] | None = None,
    ) -> None:
        self.shared, self.forward, self.builder = shared, forward, builder
        self.active = shared.active if active is None else active
        self.depth = 0
        """How many branches and loops lie between `forward` and its function."""
        self._terms: dict[Node, list[Node]] = defaultdict(list)
        self._of_results: dict[Node, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
        shared.reverse_graphs.add(builder.graph)
        shared.sweeps.setdefault(forward, self)

    def nested(self, region: Graph) -> Sweep:
        """A sweep over a region of `forward`, which builds a new nested graph."""
        inner = Sweep(self.shared, region, self.builder.nested(f"{region.name}_reverse"))
        inner.depth = self.depth + 1
        return inner

    def residuals(self, given: Iterable[Node] = ()) -> Residuals:
        """Choose what `forward` saves, once its reverse is built."""
        shared = self.shared
        graphs = (self.forward, self.builder.graph)
        return Residuals(*graphs, shared.reverse_graphs, shared.final_loads, given)

    # Cotangents

    def add(self, node: Node, d: Node) -> None:
        """Add to a value's cotangent. `d` may have the shape that the value was broadcast to."""
        if node in self.active:
            d = sum_like(d, node)
            if node.shape and node.graph is not self.forward:
                accumulate(self.shadow(node), d)
            else:
                self._terms[node].append(d)

    def take(self, node: Node) -> Node | None:
        """A value's whole cotangent, once all its users are done."""
        terms = self._terms.pop(node, [])
        if (shadow := self.shared.shadows.get(node)) is not None:
            terms.append(load(shadow))
        return _sum(terms) if terms else None

    def flush(self, array: Node) -> None:
        """Move all of an array's cotangent into its shadow."""
        if terms := self._terms.pop(array, None):
            accumulate(self.shadow(array), _sum(terms))

    def take_dense(self, node: Node) -> Node:
        """As `take`, but with explicit zeros in place of None."""
        return self.take(node) or zeros_like(node)

    def take_captured(self) -> dict[Node, Node]:
        """The cotangents of the scalars that the graph captures."""
        captured = [node for node in self._terms if node.graph is not self.forward]
        return {node: _sum(self._terms.pop(node)) for node in captured}

    def shadow(self, array: Node) -> Node:
        """The memory in which an array's cotangent adds up. A view's is a view of its base's."""
        shadows, sweeps = self.shared.shadows, self.shared.sweeps
        if array in shadows:
            return shadows[array]
        if isinstance(array.type, Table):
            return self.shared.companion(array)
        if isinstance(array, Apply) and array.op.is_view:
            base = self.shadow(array.args[0])
            if array.op is not reshape or base.type.contiguous:
                return array.op(base, *array.args[1:], **array.attrs)
        with sweeps.get(array.graph, sweeps[self.shared.function]).builder:
            shadows[array] = ref(zeros_like(array))
        return shadows[array]

    # Statements

    def run(self, nodes: list[Apply] | None = None) -> None:
        """Reverse these statements, or else all of `forward`, from the last to the first."""
        with self.builder:
            for node in reversed(self.forward.body() if nodes is None else nodes):
                self.builder.position = node.position
                self._reverse(node)

    def _reverse(self, node: Apply) -> None:
        if construct := self.shared.constructs.get(node.op):
            by_position = self._of_results.pop(node, {})
            # A reference that comes out has its cotangent in its shadow, not among the terms.
            gives_memory = any(isinstance(x.type, Ref) and x in self.active for x in node.uses)
            if by_position or gives_memory or node in self.shared.writers:
                construct(self, node, {n: _sum(terms) for n, terms in by_position.items()})
        elif node.op.writes:
            if node.args[0] in self.active and node.op is not place:
                self._reverse_write(node)
        elif node in self._of_results:
            if not isinstance(node.op.derivative, Tangent):
                raise CompileError(f"the derivative of {node.op.name} is not known", node.position)
            cotangents = {n: _sum(terms) for n, terms in self._of_results.pop(node).items()}
            self._transpose_tangent(node, node.op.derivative, cotangents)
        elif node in self.active and (node.op is ref or isinstance(node.type, Tensor)):
            if (d := self.take(node)) is not None:
                self._pull(node, d)

    def _reverse_write(self, node: Apply) -> None:
        """The value gets the shadow's contents, which a store then zeroes. See Note [Shadows]."""
        target, value, *indices = node.args
        shadow = self.shadow(target)
        d = load(shadow)
        if node.op is store:
            store(shadow, Constant(0, target.dtype))
        self.add(value, gather(d, *indices) if node.op is scatter_add else d)

    def _pull(self, node: Apply, d: Node) -> None:
        """Hand a node's cotangent `d` on to its operands."""
        rule = node.op.derivative
        wanted = [n for n, arg in enumerate(node.args) if arg in self.active]
        if node.op is tuple_getitem:
            self._of_results[node.args[0]][node.attrs["index"]].append(d)
        elif node.op is load:
            accumulate(self.shadow(node.args[0]), d)
        elif node.op is ref:
            self.add(node.args[0], d)
        elif isinstance(rule, Slopes):
            for n, term in zip(wanted, self._by_slopes(node, rule, d, wanted), strict=True):
                if term is not None:
                    self.add(node.args[n], term)
        elif isinstance(rule, Linear) and rule.add_into:
            rule.add_into(self.shadow(self._source(node)), d, node)
        elif isinstance(rule, Tangent) and self.active is self.shared.active:
            self._transpose_tangent(node, rule, {0: d})
        elif isinstance(rule, (Linear, Tangent)) and rule.transpose:
            for n in wanted:
                self.add(node.args[n], rule.transpose(d, node, n))
        else:
            raise CompileError(f"the derivative of {node.op.name} is not known", node.position)

    def _by_slopes(
        self, node: Apply, rule: Slopes, d: Node, wanted: list[int]
    ) -> list[Node | None]:
        if rule.joint:
            joint = rule.joint(d, *node.args)
            return [joint[n] for n in wanted]
        if self.active is self.shared.active:
            return [rule.cotangent(node, n, d, wanted) for n in wanted]
        # Within a `Tangent` rule, an operand that is not wanted may still vary with the inputs.
        return [rule.apply(node, n, d) for n in wanted]

    def _source(self, read: Apply) -> Node:
        """What a partial read takes its elements from: memory, if that was loaded just before.

        Its cotangent then goes straight to that memory's shadow, and not by way of a whole array.
        """
        array, earlier = read.args[0], read.previous
        if not (isinstance(array, Apply) and array.op is load and array.graph is read.graph):
            return array
        for _ in range(_LOOKBACK):
            if earlier is array or earlier in self.shared.writers:
                break
            earlier = earlier.previous
        return array.args[0] if earlier is array else array

    def _transpose_tangent(self, node: Apply, rule: Tangent, cotangents: Cotangents) -> None:
        """Get an op's reverse from its forward rule, by transposition.

        The rule is built on stand-ins for the tangents, and an inner sweep reverses the nodes that
        are linear in those.
        """
        builder = self.builder
        stand_ins = [self._stand_in(arg) if arg in self.active else None for arg in node.args]
        start = len(builder.built)
        built = rule.rule(node, *stand_ins)
        tangents = built if isinstance(built, tuple) else (built,)
        linear = {stand_in for stand_in in stand_ins if stand_in is not None}
        steps = []
        for step in builder.built[start:]:
            if not linear.isdisjoint(step.args) and step.dtype.kind == "f":
                linear.add(step)
                steps.append(step)
        inner = Sweep(self.shared, builder.graph, builder, linear)
        for n, d in cotangents.items():
            if (tangent := tangents[n]) is not None:
                inner.add(tangent, d)
        inner.run(steps)
        for arg, stand_in in zip(node.args, stand_ins, strict=True):
            if stand_in is not None and (term := inner.take(stand_in)) is not None:
                self.add(arg, term)

    def _stand_in(self, model: Node) -> Node:
        pairs = zip(sizes_of(model), model.shape, strict=True)
        unknown = [size for size, known in pairs if known is None]
        return self.builder.insert(undefined, unknown, {"dtype": model.dtype, "shape": model.shape})


def _sum(terms: list[Node]) -> Node:
    return terms[0] if len(terms) == 1 else accumulate_n(*terms)
