"""What XLA cannot express."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from anfora.analysis.nesting import recursive_graphs
from anfora.boundary.signature import Rows, Translation
from anfora.errors import CompileError, Position
from anfora.ir.types import Table
from anfora.ops.control import graphs_run_by

UNKNOWN_ALIASING = "an array whose sharing of memory with another is only known at run time"
TABLE = "a list, dict or set that is long, shared, or changes its size at run time"
SUBNORMAL = "a subnormal number, which it takes for zero on a CPU"


class UnsupportedError(Exception):
    """Its text names what is unsupported. The tracer adds the user's line as it passes."""

    position: Position | None = None


class UnknownSizeError(UnsupportedError):
    """A size is not known while tracing. Unrolling the loop around it may help."""

    def __init__(self) -> None:
        super().__init__("an array whose shape depends on data")


def refusal(what: str, position: Position | None) -> CompileError:
    """The error that tells the user that XLA cannot compile `what`."""
    advice = 'Use the native back end (backend="native") for this function.'
    return CompileError(f"the XLA back end cannot compile {what}", position, advice)


def is_known(value: Any) -> bool:
    """Whether a scalar is known while tracing. Those stay NumPy's, so that they can be sizes."""
    return isinstance(value, (int, np.generic))


def is_flushed(number: Any) -> bool:
    """Whether XLA would read this number as zero. On a CPU, it does so with any subnormal one."""
    is_float = isinstance(number, (float, np.floating))
    is_subnormal = is_float and 0 < abs(number) < np.finfo(type(number)).smallest_normal
    return is_subnormal and jax.default_backend() == "cpu"


def known(size: Any) -> int:
    """A size as an int. It raises `UnknownSizeError` if the size depends on data."""
    if not is_known(size):
        raise UnknownSizeError
    return int(size)


def refuse_dynamic_structure(translation: Translation) -> None:
    """Refuse a program that has recursion or tables."""
    recursive = recursive_graphs(translation.program)
    for node in translation.program.nodes():
        if not recursive.isdisjoint(graphs_run_by(node)):
            raise refusal("recursion", node.position)
        if any(isinstance(x.type, Table) for x in (node, *node.args)):
            raise refusal(TABLE, node.position or translation.start)
    if any(isinstance(layout, Rows) for layout in translation.arguments):
        raise refusal(TABLE, translation.start)
