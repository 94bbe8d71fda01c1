"""What the declaration of a primitive holds, and the registry of all of them."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from anfora.ir.types import Type

if TYPE_CHECKING:
    from anfora.ir.nodes import Apply, Node

OPS: dict[str, Op] = {}
"""Every op by name. Declaring an op adds it."""

Index: TypeAlias = "tuple[Node, ...]"
"""The position of an element: an integer node for each axis."""

FREE, CHEAP, COSTLY = 0, 1, 20
"""The work per element, in rough multiples of an addition."""


class Effect(enum.IntFlag):
    """What an op may do besides giving its value."""

    NONE = 0
    ALLOCATE = enum.auto()
    """The result has an identity, so two such nodes are never merged."""
    READ = enum.auto()
    WRITE = enum.auto()
    FAIL = enum.auto()
    """May raise, or may never finish."""
    OUTSIDE = enum.auto()
    """Talks to the world outside the program."""
    COMMUNICATE = enum.auto()
    """Other ranks wait for it, in each run and in the reverse pass."""


class Elements(Protocol):
    """What an op's `element` rule reads its operands through."""

    def read(self, array: Node, index: Index) -> Node:
        """One element of a tensor."""

    def reduce(
        self, combine: Op, start: Node, sizes: Sequence[Node], term: Callable[[Index], Node]
    ) -> Node:
        """`term` combined over an index space; `start` is the identity of `combine`."""


@dataclass(frozen=True)
class Pattern:
    """An application of `op`, written `op[operand, ...]`. A last `...` stands for any more."""

    op: Op
    operands: tuple[object, ...]


@dataclass(eq=False, repr=False)
class Op:
    """One primitive. Calling it adds an application to the active builder's graph."""

    name: str
    infer: Callable[..., Type]
    """(*operand types, **attributes) -> result type; raises `InvalidIRError` on a misuse."""
    reference: Callable[..., Any]
    """(*operand values, **attributes) -> value, in NumPy. This defines the op."""
    derivative: Any = field(kw_only=True)
    """One of the declarations in `anfora.ops.derivative_rules`."""

    effects: Effect = Effect.NONE
    writes: tuple[int, ...] = ()
    """The operands written through. Any other reference among the operands is only read."""
    cost: int = CHEAP
    is_elementwise: bool = False
    is_view: bool = False
    """Selects from its first operand, which may be a tensor or a reference."""
    is_commutative: bool = False
    needs_checks: Callable[[Apply], bool] | None = None
    """Whether a node is safe to run only after the checks before it, as an index is."""

    fold: Callable[..., Node | None] | None = None
    """(*operands, **attributes) -> an equal node that is simpler, tried as nodes are built."""
    extent: Callable[[Apply, int], Node | tuple[Node, int]] | None = None
    """The run-time size of an axis: an integer node, or the operand axis that it equals."""

    # The lowering is at least one of these four.
    expand: Callable[..., Node | None] | None = None
    """(*operands, **attributes) -> the same in lower ops, or None to use `element`."""
    element: Callable[[Elements, Apply, Index], Node] | None = None
    """One element of the result, as scalar IR. Serves both fusion and scalarisation."""
    emit: Callable[..., Any] | None = None
    """(code, node, *operand values) -> value, in LLVM."""
    lowered_by: str | None = None
    """The name of the pass that removes this op, where no rule for a single node can."""

    unroll: Callable[..., Any] | None = None
    """The op in scalars, for small operands, where `element` cannot express it.

    It takes and gives NumPy object arrays of nodes.
    """
    samples: Callable[[], Sequence[tuple[tuple[Any, ...], dict[str, Any]]]] | None = None
    """Operands and attributes on which `tests/ops/test_declarations.py` tries the op."""
    special_samples: Callable[[], Sequence[tuple[tuple[Any, ...], dict[str, Any]]]] | None = None
    """More samples, at the zeros, ties and thresholds where a derivative is easily got wrong."""

    def __post_init__(self) -> None:
        if OPS.setdefault(self.name, self) is not self:
            raise ValueError(f"the op {self.name} is declared twice")

    def __call__(self, *operands: Any, **attributes: Any) -> Node:
        if (builder := ACTIVE_BUILDER.get(None)) is None:
            raise RuntimeError(
                f"call {self.name} inside `with Builder...`, or write {self.name}[...]"
            )
        return builder.apply(self, operands, attributes)

    def __getitem__(self, operands: object) -> Pattern:
        return Pattern(self, operands if isinstance(operands, tuple) else (operands,))

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (ops, self.name)


class _Registry:
    """The ops as attributes: `ops.add(x, y)` builds a node, and `ops.add[X, Y]` is a pattern."""

    def __getattr__(self, name: str) -> Op:
        if name not in OPS:
            raise AttributeError(f"there is no op called {name!r}")
        return OPS[name]

    def __dir__(self) -> list[str]:
        return sorted(OPS)


ops = _Registry()


class _Sink(Protocol):
    """What an op needs of a `Builder`, which this module cannot import."""

    def apply(self, op: Op, operands: Sequence[Any], attributes: dict[str, Any]) -> Node: ...


ACTIVE_BUILDER: ContextVar[_Sink] = ContextVar("anfora.builder")
