"""Typed A-normal form with first-class graphs. `__all__` is public: see docs/ir.md."""

from typing import TYPE_CHECKING

from anfora.ir.builder import Builder, constant_of
from anfora.ir.builder import active_builder as active_builder
from anfora.ir.builder import integer as integer
from anfora.ir.clone import clone as clone
from anfora.ir.clone import clone_graph as clone_graph
from anfora.ir.clone import clone_program as clone_program
from anfora.ir.failure import Failure as Failure
from anfora.ir.interpreter import interpret
from anfora.ir.nodes import Apply, Constant, Graph, Node, Parameter, Program
from anfora.ir.nodes import surviving as surviving
from anfora.ir.op import OPS as OPS
from anfora.ir.op import Effect as Effect
from anfora.ir.op import Op as Op
from anfora.ir.op import ops
from anfora.ir.printer import to_text
from anfora.ir.types import InvalidIRError
from anfora.ir.verifier import verify
from anfora.support.importing import import_on_use

if TYPE_CHECKING:
    from anfora.ir.parser import load, parse, parse_type
    from anfora.ir.tokens import ParseError
else:
    __getattr__, __dir__ = import_on_use(
        __name__, parser=("load", "parse", "parse_type"), tokens=("ParseError",)
    )

__all__ = [
    "Apply",
    "Builder",
    "Constant",
    "Graph",
    "InvalidIRError",
    "Node",
    "Parameter",
    "ParseError",
    "Program",
    "constant_of",
    "interpret",
    "load",
    "ops",
    "parse",
    "parse_type",
    "to_text",
    "verify",
]
