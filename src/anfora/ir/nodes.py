"""Nodes and graphs. Every change goes through methods that keep the use lists true."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from anfora.errors import Position
from anfora.ir.op import OPS, Op
from anfora.ir.types import UNIT, DType, Function, InvalidIRError, Shape, Type, scalar


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Node]:
    if reflected:
        return lambda self, other: OPS[name](other, self)
    return lambda self, *other: OPS[name](self, *other)


class Node:
    """A value. Arithmetic on nodes builds IR; `==` does not, and compares the nodes."""

    __slots__ = ("graph", "is_settled", "type", "uses")
    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to the operators below.

    def __init__(self, type_: Type, graph: Graph | None) -> None:
        self.type: Any = type_
        self.graph = graph
        """The graph that defines this node. For a graph, its lexical parent."""
        self.uses: dict[Apply, None] = {}
        """The applications that have this node as an operand, as an ordered set."""
        self.is_settled = False
        """Whether its operands, users and place are as the last rewrite left them."""

    @property
    def dtype(self) -> DType:
        return self.type.dtype  # type: ignore[no-any-return]

    @property
    def shape(self) -> Shape:
        return self.type.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self.type.shape)

    def replace(self, new: Node, users: Iterable[Apply] | None = None) -> None:
        """Make `users` (by default, all users) refer to `new` instead."""
        for user in list(self.uses if users is None else users):
            user.set_args([new if arg is self else arg for arg in user.args])

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __neg__, __invert__, __abs__ = _operator("negative"), _operator("invert"), _operator("absolute")
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", reflected=True)


class Constant(Node):
    """A scalar. Constants with the same bits are equal, and none tracks its uses."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any, dtype: DType | None = None) -> None:
        self.value: Any = np.asarray(value, dtype)[()]
        super().__init__(scalar(self.value.dtype), None)
        self._key = (self.value.dtype, self.value.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"{self.value}:{self.type}"


def exact_constant(value: float, dtype: DType) -> Constant:
    """Raises `InvalidIRError` unless `value` is one of this dtype's, up to rounding of floats."""
    with suppress(ValueError, ArithmeticError), np.errstate(over="raise"):
        constant = Constant(value, dtype)
        if dtype.kind in "fc" or constant.value.item() == value:
            return constant
    raise InvalidIRError("the value does not fit the type")


class Parameter(Node):
    """A parameter of a graph. Its name serves only listings and messages."""

    __slots__ = ("name",)
    graph: Graph

    def __init__(self, type_: Type, graph: Graph, name: str = "") -> None:
        super().__init__(type_, graph)
        self.name = name


class Apply(Node):
    """An op applied to nodes, and a link in its graph's ordered list."""

    __slots__ = ("args", "attrs", "next", "op", "position", "previous")
    graph: Graph

    def __init__(
        self,
        op: Op,
        args: Sequence[Node],
        attrs: dict[str, Any],
        type_: Type,
        position: Position | None,
    ) -> None:
        super().__init__(type_, None)
        self.op, self.attrs, self.position = op, attrs, position
        self.previous = self.next = self
        self.args = tuple(args)
        self._register()

    def _register(self) -> None:
        for arg in self.args:
            if type(arg) is not Constant:
                arg.uses[self], arg.is_settled = None, False

    def set_args(self, args: Sequence[Node]) -> None:
        self._note_change()
        for arg in self.args:
            arg.uses.pop(self, None)
            arg.is_settled = False
        self.args = tuple(args)
        self._register()
        self._note_change()

    def _note_change(self) -> None:
        self.is_settled = False
        if (graph := self.graph) is not None:
            graph.is_settled = False
            if graph._mentions is not None and Graph in map(type, self.args):
                graph._mentions = None

    @property
    def written(self) -> list[Node]:
        """The operands that this node may write through."""
        return [self.args[n] for n in self.op.writes if n < len(self.args)]

    @property
    def is_removed(self) -> bool:
        return self.next is self and self.op is not RETURN

    def move_before(self, anchor: Apply) -> None:
        """Move this node to just before `anchor`, which may be in another graph."""
        if self.graph is not None:
            self._note_change()
        self.previous.next, self.next.previous = self.next, self.previous
        self.previous, self.next = anchor.previous, anchor
        anchor.previous.next = anchor.previous = self
        self.graph = anchor.graph
        self._note_change()

    def remove(self) -> None:
        """Unlink this node, and empty the nested graphs that only it used."""
        pending = [self]
        while pending:
            node = pending.pop()
            node.previous.next, node.next.previous = node.next, node.previous
            node.previous = node.next = node
            args = node.args
            node.set_args(())
            for arg in args:
                if isinstance(arg, Graph) and arg.graph is not None and not arg.uses:
                    pending += arg.statements()

    def replace_with(self, new: Node) -> None:
        """Make all users refer to `new`, and remove this node."""
        self.replace(new)
        self.remove()

    def __repr__(self) -> str:
        return f"<{self.op.name}: {self.type}>"


def surviving(nodes: Iterable[Apply]) -> Iterator[Apply]:
    """Lazily skips the nodes that have been removed by the time that they are reached.

    Removing one node may empty the graphs that it used.
    """
    return (node for node in nodes if not node.is_removed)


RETURN = Op("return", lambda *_: UNIT, lambda *values: values, derivative=None, lowered_by="emit")
"""The op of each graph's `output`."""


class Graph(Node):
    """Parameters, an ordered list of applications, and results. It is a value too.

    The list is a ring closed by `output`, the node whose operands are the results.
    """

    __slots__ = ("_mentions", "children", "name", "output", "parameters")

    def __init__(self, name: str, parent: Graph | None = None) -> None:
        super().__init__(Function((), ()), None)
        self.children: dict[Graph, None] = {}
        """The graphs whose lexical parent this is, as an ordered set."""
        self._mentions: list[Graph] | None = None
        self.set_parent(parent)
        self.name = name
        self.parameters: list[Parameter] = []
        self.output = Apply(RETURN, (), {}, UNIT, None)
        self.output.graph = self

    @property
    def results(self) -> tuple[Node, ...]:
        return self.output.args

    def set_parent(self, parent: Graph | None) -> None:
        if self.graph is not None:
            del self.graph.children[self]
        self.graph = parent
        if parent is not None:
            parent.children[self] = None

    def add_parameter(self, type_: Type, name: str = "") -> Parameter:
        self.parameters.append(Parameter(type_, self, name))
        self.type = Function((*self.type.parameters, type_), self.type.results)
        return self.parameters[-1]

    def set_results(self, results: Sequence[Node]) -> None:
        self.output.set_args(results)
        self.retype()

    def retype(self) -> None:
        """Bring the graph's type up to date with its parameters and results."""
        parameters = tuple(parameter.type for parameter in self.parameters)
        self.type = Function(parameters, tuple(result.type for result in self.results))

    def body(self) -> list[Apply]:
        """The applications in order, as a list that later edits leave alone."""
        nodes, end = [], self.output
        node = end.next
        while node is not end:
            nodes.append(node)
            node = node.next
        return nodes

    def statements(self) -> list[Apply]:
        """The body, and then `output`."""
        nodes = self.body()
        nodes.append(self.output)
        return nodes

    def discard(self) -> None:
        """Empty a graph that will not be used, so that it lets go of what it captured."""
        for node in reversed(self.statements()):
            node.remove()

    def is_within(self, other: Graph) -> bool:
        """Whether this graph is `other`, or is nested in it."""
        graph: Graph | None = self
        while graph is not None and graph is not other:
            graph = graph.graph
        return graph is other

    def mentions(self) -> list[Graph]:
        """The graphs among its statements' operands, in order. The list must not be changed."""
        if self._mentions is None:
            args = (arg for node in self.statements() for arg in node.args)
            self._mentions = [arg for arg in args if type(arg) is Graph]
        return self._mentions

    def reachable(self) -> list[Graph]:
        """This graph and all that it refers to, each after a graph that refers to it."""
        found, seen = [self], {self}
        for graph in found:
            for other in graph.mentions():
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        return found

    def __repr__(self) -> str:
        return f"<graph {self.name}>"


StepFunctions: TypeAlias = tuple[tuple[Position, ...], ...]
"""Where a result is a step function of a differentiated argument.

For each argument that reaches the result only through comparisons, it has their positions.
"""


@dataclass
class Program:
    """An entry graph, with all the graphs that it reaches."""

    entry: Graph
    inputs_overlap: bool = False
    """Whether the references given to the entry may share memory."""
    step_functions: StepFunctions = field(default=(), init=False, repr=False)
    """What `autodiff/zero_derivatives.py` has found, for a warning."""
    settled_by: Sequence[object] = field(default=(), init=False, repr=False)
    """The rules of the last rewrite. None of them fires on a node that `is_settled`."""

    def graphs(self) -> list[Graph]:
        """All the graphs, the entry first, and each after one that refers to it."""
        return self.entry.reachable()

    def nodes(self) -> Iterator[Apply]:
        """The applications in all the graphs, without their `output` nodes."""
        for graph in self.graphs():
            yield from graph.body()
