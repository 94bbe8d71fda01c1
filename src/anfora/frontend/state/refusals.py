"""Refusing code that cannot be compiled, and naming what would let another attempt succeed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import Any, NoReturn

from anfora.analysis.aliases import base_of
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.values import (
    Cell,
    Choice,
    Conflict,
    Mixed,
    Number,
    Site,
    Text,
    Value,
    is_static,
)
from anfora.ir import Apply, Constant, Graph, Node, Parameter, active_builder
from anfora.ir.types import Aggregate, Array, Table, is_scalar
from anfora.ops.arrays.memory import load
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of
from anfora.support.frozen import frozen


@frozen
class Storage:
    """Blame that asks for the containers made at a site to live in memory."""

    site: Site
    is_resizable: bool
    rows: Sequence[Value] = field(default=(), compare=False)
    """Some of what they will hold, which saves an attempt."""


@frozen
class Concession:
    """Blame that offers to do without a constant at a site, with slower code."""

    site: Site
    may_peel: bool = False
    """Whether interpreting a loop's first trip by itself would do instead."""


@frozen
class ChoiceRequest:
    """Blame that asks for a choice between unlike arrays, or tuples of unlike length."""

    loop: Site
    """The loop that carries them. None stands for all the places that are not loops."""


def storage_for(*cells: Cell, is_resizable: bool, rows: Sequence[Value] = ()) -> set[Storage]:
    """The blame that asks for these cells to live in memory."""
    return {Storage(site, is_resizable, rows) for cell in cells for site in cell.sites}


def refuse(cause: str, advice: str = "", blame: Iterable[Any] = ()) -> NoReturn:
    """Raise a refusal at the user's line that is being interpreted."""
    raise RefusalError(cause, active_builder().position, advice, blame)


def usable(value: Value) -> Value:
    """The value itself, unless it is a `Conflict`, which is refused."""
    if isinstance(value, Conflict):
        position = value.position or active_builder().position
        refusal = RefusalError(value.cause, position, value.advice, value.blame)
        refusal.fallbacks += value.fallbacks
        raise refusal
    return value


def integer_sources(value: Value) -> set[Node]:
    """The inputs, parameters and tables that an integer or bool is computed from.

    They are the blame that could make it a constant. Empty if it depends on a float or on an
    array's contents, since then nothing could.
    """
    if isinstance(value, (tuple, Choice)):
        return set().union(
            *map(integer_sources, value if isinstance(value, tuple) else value.flags)
        )
    if isinstance(value, Text):
        return integer_sources(value.numbers)
    found: set[Node] = set()
    pending, seen = [value.node] if isinstance(value, Number) else [], set()
    pending += [value.tag] if isinstance(value, Mixed) else []
    while pending:
        node = pending.pop()
        if node in seen or isinstance(node, Constant):
            continue
        seen.add(node)
        if isinstance(node.type, Array) and (not is_scalar(node.type) or node.dtype.kind in "fc"):
            return set()
        if isinstance(node, Graph):
            pending += node.results
        elif isinstance(node, Parameter) or isinstance(node.type, Table) or _is_input(node):
            found.add(node)
        elif isinstance(node, Apply) and node.op is load and _is_field(node.args[0]):
            found.add(base_of(node.args[0]))
        elif (
            isinstance(node, Apply) and node.op is tuple_getitem and (arms := arms_of(node.args[0]))
        ):
            pending += [arms[0], *(arm.results[node.attrs["index"]] for arm in arms[1:])]
        elif isinstance(node, Apply):
            pending += node.args
    return found


def _is_field(reference: Node) -> bool:
    return isinstance(base_of(reference).type, Table)


def _is_input(node: Node) -> bool:
    while isinstance(node, Apply) and node.args and isinstance(node.args[0].type, Aggregate):
        node = node.args[0]
    return isinstance(node, Parameter)


def constant(value: Value, role: str) -> Any:
    """The value itself, which is refused unless known at compile time. `role` names it."""
    if isinstance(value, tuple):
        return tuple(constant(item, role) for item in value)
    if not is_static(value):
        refuse(
            f"{role} must be known when compiling, but here it is computed from data",
            "Use a literal, an integer argument or a size of an array.",
            integer_sources(value),
        )
    return value
