"""A function's variables while it is being interpreted."""

from __future__ import annotations

import ast
import builtins
import copy
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from anfora.boundary.signature import MISSING, Lookup
from anfora.errors import Position
from anfora.frontend.source.locate import is_library
from anfora.frontend.source.scopes import Definition
from anfora.frontend.state import size_limits
from anfora.frontend.state.checks import require, throw
from anfora.frontend.state.dialects import dialect_of
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse, usable
from anfora.frontend.state.trace import current, held, new_cell, write
from anfora.frontend.state.values import UNBOUND, UNUSED, Cell, MaybeBound, Value
from anfora.ir import active_builder


@dataclass(frozen=True)
class Namespace:
    """The real closure and globals of a function, which the functions nested in it share."""

    function: FunctionType

    def look_up(self, name: str, *, is_global: bool) -> Value:
        """The value of a closure variable, a global or a builtin, or `UNBOUND`."""
        holder, key = self._place_of(name, is_global)
        if is_library(self.function):
            value = Lookup(holder, key).get()
            return vars(builtins).get(name, UNBOUND) if value is MISSING else value
        outside = current().outside
        value = outside.look_up(holder, key, name)
        is_builtin = value is UNBOUND and isinstance(holder, dict)
        return outside.look_up(vars(builtins), name) if is_builtin else value

    def assign(self, name: str, value: Value, *, is_global: bool) -> None:
        if value is UNBOUND:
            refuse(f"`{name}` belongs to code that is not compiled, so it cannot be deleted")
        current().outside.assign(*self._place_of(name, is_global), value)

    def _place_of(self, name: str, is_global: bool) -> tuple[Any, str]:
        function = self.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells and not is_global:
            return cells[name], "cell_contents"
        return function.__globals__, name


class Frame:
    """The variables of one call. `cells` are those that the function captures."""

    def __init__(
        self,
        definition: Definition,
        namespace: Namespace,
        cells: dict[str, Cell],
        arguments: dict[str, Value],
    ) -> None:
        self.definition, self.namespace = definition, namespace
        self._site, caller = current().site, current().frame
        self.dialect = dialect_of(namespace.function)
        self.users_dialect = (
            caller.users_dialect if caller and definition.is_library else self.dialect
        )
        """The dialect of the nearest function that is not the library's."""
        self.own = self._new_variables({n: arguments.get(n, UNBOUND) for n in definition.locals})
        """The cells of the local variables."""
        self.cells = {**cells, **self.own}
        # The outermost function has no caller, only a position of its own.
        self._caller = (
            active_builder().position
            if any(not a.is_library for a in current().activations)
            else None
        )

    def _new_variables(self, values: dict[str, Value]) -> dict[str, Cell]:
        settle = current().settle
        return {name: settle(new_cell(value, name=name)) for name, value in values.items()}

    def with_variables(self, names: Iterable[str]) -> Frame:
        """A frame for a comprehension, in which these names are new variables."""
        inner = copy.copy(self)
        inner.own = self._new_variables(dict.fromkeys(sorted(names), UNBOUND))
        inner.cells = {**self.cells, **inner.own}
        return inner

    def mangled(self, attribute: str) -> str:
        """An attribute's real name. Within a class, a private name gets the class's as prefix."""
        if not attribute.startswith("__") or attribute.endswith("__"):
            return attribute
        path = self.namespace.function.__code__.co_qualname.split(".")
        classes = [a for a, b in itertools.pairwise(path) if "<locals>" not in (a, b)]
        return f"_{classes[-1].lstrip('_')}{attribute}" if classes else attribute

    def class_and_receiver(self) -> tuple[Value, Value]:
        """The arguments that a bare `super()` stands for."""
        owner = self.namespace.look_up("__class__", is_global=False)
        if owner is UNBOUND or not self.definition.positional:
            throw(RuntimeError, "super(): no arguments")
        return owner, self.read(self.definition.positional[0])

    def locate(self, node: ast.expr | ast.stmt | ast.pattern) -> None:
        """Make this syntax the present site and position. Library code keeps its caller's line."""
        definition, trace = self.definition, current()
        trace.site, trace.frame, trace.steps = (self._site, node), self, trace.steps + 1
        if not definition.is_library:
            end = node.end_col_offset if node.end_lineno == node.lineno else None
            columns = None if end is None else (node.col_offset, end)
            position = Position(
                definition.file, node.lineno, definition.name, columns, self._caller
            )
            active_builder().position = trace.position = position
        size_limits.STEPS.enforce(trace.steps)

    def read(self, name: str) -> Value:
        """A variable's value, with a check that it is bound if that depends on the path."""
        if name in self.cells:
            value = held(self.cells[name])
        else:
            value = self.namespace.look_up(name, is_global=name in self.definition.globals)
            if value is UNBOUND:
                throw(NameError, f"name {name!r} is not defined")
        if value is UNBOUND or isinstance(value, MaybeBound):
            kind = UnboundLocalError if name in self.definition.locals else NameError
            message = f"cannot access variable {name!r} where it is not associated with a value"
            if not isinstance(value, MaybeBound):
                throw(kind, message)
            require(node_of(value.is_bound), kind, message)
            value = value.value
        assert value is not UNUSED, name
        return usable(narrowed(value))

    def write(self, name: str, value: Value) -> None:
        if name in self.cells:
            write(self.cells[name], value)
        else:
            self.namespace.assign(name, value, is_global=name in self.definition.globals)
