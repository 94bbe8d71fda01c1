"""The graph that a translation builds, and what is known of its parameters."""

from __future__ import annotations

from anfora.errors import Position
from anfora.frontend.state.values import Site
from anfora.ir import Builder, Graph, Node
from anfora.ir.types import DType
from anfora.ops.containers import make_tuple


class EntryGraph:
    def __init__(self, position: Position | None, *, fixes_sizes: bool) -> None:
        self.graph = Graph("main")
        self.graph.output.position = position
        self.fixes_sizes = fixes_sizes
        """Whether an integer input that gives the size of a new array is made a constant."""
        self.integers: dict[Node, Site] = {}
        """The inputs that could be made constants."""
        self.strided: set[Node] = set()
        """The array inputs that each call is checked to give with gaps, or not in C order."""
        self.stored_dtypes: dict[Node, DType] = {}
        """The dtypes of the caller's arrays, which may be byte-swapped where the IR's are not."""
        self._prologue_end = Builder.at_end(self.graph).insert(make_tuple, (), {})

    def at_start(self) -> Builder:
        """Builds before all the code, but after what was built here before."""
        return Builder(self._prologue_end)

    def close_prologue(self) -> None:
        self._prologue_end.remove()
