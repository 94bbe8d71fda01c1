"""The graph that a translation builds, and what is known of its parameters."""

from __future__ import annotations

from anfora.errors import Position
from anfora.frontend.state.values import Site
from anfora.ir import Builder, Graph, Node, active_builder
from anfora.ir.types import DType
from anfora.ops.containers import make_tuple


class EntryGraph:
    def __init__(self, position: Position | None, *, fixes_sizes: bool) -> None:
        self.graph = Graph("main")
        self.graph.output.position = position
        self.fixes_sizes = fixes_sizes
        """Whether an integer input that gives the size of a new array is made a constant."""
        self.integers: dict[Node, Site] = {}
        """The integer inputs that could be made constants, with their sites."""
        self.strided: set[Node] = set()
        """The array inputs that have gaps or are not in C order, as each call checks."""
        self.stored_dtypes: dict[Node, DType] = {}
        """The dtypes of the caller's arrays, which may be byte-swapped where the IR's are not."""
        self._prologue_end = Builder.at_end(self.graph).insert(make_tuple, (), {})

    def at_start(self) -> Builder:
        """A builder at the end of the prologue, which comes before all of the user's code."""
        return Builder(self._prologue_end)

    @property
    def is_in_prologue(self) -> bool:
        return active_builder().anchor is self._prologue_end

    def close_prologue(self) -> None:
        """Remove the marker that ends the prologue. `at_start` cannot be used afterwards."""
        self._prologue_end.remove()
