"""A call of a Python function whose arguments are bound, and interpreting it in line."""

from __future__ import annotations

from typing import Any

from anfora.frontend.state import size_limits
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    Cell,
    Closure,
    Value,
)
from anfora.frontend.syntax.frames import Frame
from anfora.frontend.syntax.statements import Consumer, Executor
from anfora.ir import active_builder
from anfora.support.frozen import frozen


@frozen
class Activation:
    """A call: the function, and the values of its parameters."""

    function: Closure
    arguments: dict[str, Value]

    @property
    def is_library(self) -> bool:
        return bool(self.function.definition.is_library)

    @property
    def globals(self) -> dict[str, Any]:
        return self.function.namespace.function.__globals__  # type: ignore[no-any-return]

    @property
    def is_opaque(self) -> bool:
        return is_of_opaque_package(str(self.globals.get("__name__")))


def interpret(activation: Activation, consumer: Consumer | None = None) -> Value:
    """Interpret a call in line."""
    function, builder, activations = activation.function, active_builder(), current().activations
    pairs = zip(function.definition.free, function.cells, strict=True)
    cells = {name: cell for name, cell in pairs if isinstance(cell, Cell)}
    position, site, caller = builder.position, current().site, current().frame
    frame = Frame(function.definition, function.namespace, cells, activation.arguments)
    size_limits.NESTED_CALLS.enforce(len(activations))
    activations.append(activation)
    try:
        return Executor(frame, consumer).run()
    finally:
        activations.pop()
        builder.position, current().site, current().frame = position, site, caller
