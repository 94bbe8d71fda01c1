"""How forms cross into a graph: one value per variable, a tuple if the variable is compound."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.frontend.forms import Box, Form, Group, Slot, instantiate, nodes_on
from anfora.frontend.values import Value
from anfora.ir import Graph, Node
from anfora.ir.types import Tuple, Type
from anfora.ops.containers import from_leaves, leaves_of


class Carriers:
    """A form with no slots needs no carrier."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self._forms = forms
        seen: set[Box] = set()
        self._types = {n: type_ for n, form in enumerate(forms) if (type_ := _type_of(form, seen))}

    @property
    def types(self) -> tuple[Type, ...]:
        return tuple(self._types.values())

    def add_parameters(self, graph: Graph, names: Sequence[str]) -> list[Node]:
        return [graph.add_parameter(type_, names[n]) for n, type_ in self._types.items()]

    def nodes_on(self, path: int) -> list[Node]:
        leaves = iter(nodes_on(path, self._forms))
        return [from_leaves(type_, leaves) for type_ in self.types]

    def values(self, nodes: Sequence[Node]) -> list[Value]:
        return instantiate(self._forms, [leaf for node in nodes for leaf in leaves_of(node)])


def _type_of(form: Form, seen: set[Box]) -> Type | None:
    if isinstance(form, Slot):
        return form.type
    if isinstance(form, Group):
        items = tuple(filter(None, [_type_of(part, seen) for part in form.parts]))
        return Tuple(items) if items else None
    if isinstance(form, Box) and form not in seen:
        seen.add(form)
        return _type_of(form.content, seen)
    return None
