"""How forms cross into a graph: one IR value for each variable, a tuple if it is compound."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.affine import lower_bound
from anfora.frontend.state.forms import (
    Box,
    Compound,
    Form,
    Slot,
    Tagged,
    instantiate,
    nodes_on,
    slots,
    walk,
)
from anfora.frontend.state.values import UNUSED, Value, is_static
from anfora.ir import Constant, Graph, Node, constant_of
from anfora.ir.types import Tuple, Type
from anfora.ops.containers import from_leaves, leaves_of
from anfora.ops.elementwise.logic import where


class Carriers:
    """The IR values that hold the slots of some forms: one for each form that has any slots.

    They are a loop's carries, or a recursive function's parameters. See Note [Forms].
    """

    def __init__(self, forms: Sequence[Form]) -> None:
        self._forms = forms
        seen: set[Box] = set()
        self._types = {n: type_ for n, form in enumerate(forms) if (type_ := _type_of(form, seen))}

    @property
    def types(self) -> tuple[Type, ...]:
        return tuple(self._types.values())

    def add_parameters(self, graph: Graph, names: Sequence[str]) -> list[Node]:
        """Give a graph a parameter for each carrier. `names` has one name for each form."""
        return [graph.add_parameter(type_, names[n]) for n, type_ in self._types.items()]

    def nodes_on(self, path: int) -> list[Node]:
        """What the carriers hold on one of the paths."""
        leaves = iter(nodes_on(path, self._forms))
        return [from_leaves(type_, leaves) for type_ in self.types]

    def values(self, nodes: Sequence[Node]) -> list[Value]:
        """The abstract value of each form, given a node for each carrier."""
        return instantiate(self._forms, _leaves(nodes))

    def after_loop(self, finals: Sequence[Node], trips: Node) -> list[Value]:
        """The values of a loop's results. The first path is its start, and the last a trip's end.

        A tag that every trip sets alike follows from whether there was a trip, so the loop need
        not carry it. If there surely was one, the classes that only the start has are gone.
        """
        tags = {form.parts[1] for form in walk(self._forms) if isinstance(form, Tagged)}
        if not tags:
            return self.values(finals)
        has_run = Constant(True) if lower_bound(trips) > 0 else trips > 0
        nodes = _leaves(finals)
        for n, slot in enumerate(slots(self._forms)):
            if slot in tags and is_static(end := slot.values[-1]) and end is not UNUSED:
                nodes[n] = where(has_run, end, nodes_on(0, [slot])[0])
        return instantiate(self._forms, nodes, path=-1 if constant_of(has_run) else None)


def _leaves(nodes: Sequence[Node]) -> list[Node]:
    return [leaf for node in nodes for leaf in leaves_of(node)]


def _type_of(form: Form, seen: set[Box]) -> Type | None:
    if isinstance(form, Slot):
        return form.type
    if isinstance(form, Compound):
        items = tuple(filter(None, [_type_of(part, seen) for part in form.parts]))
        return Tuple(items) if items else None
    if isinstance(form, Box) and form not in seen:
        seen.add(form)
        return _type_of(form.content, seen)
    return None
