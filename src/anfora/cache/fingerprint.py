"""The key of a translation, and the things in it that the key leaves out.

Source positions and the user's objects (classes, callbacks, the dicts that hold globals) cannot be
kept on disk, and the code only passes them around. So they are numbered in the order in which they
are met, and the key has just their numbers and an outline of their classes. A cache entry refers to
them by number, and gets those of the process that loads it.
"""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anfora.analysis.nesting import is_shared_helper
from anfora.boundary.contents import Structure
from anfora.boundary.signature import Fixed, Layout, Lookup, Translation
from anfora.errors import Position
from anfora.ir import Constant, Graph, Node, Program
from anfora.ir.failure import Failure, Operand, Template
from anfora.ir.types import DTYPES, Type

_STRUCTURES = Type | Layout | Structure | Lookup | Failure | Template | Operand
"""The dataclasses that are described field by field."""
_OPAQUE_ATTRIBUTES = ("error", "function", "key", "keys")
"""The attributes whose values no pass looks into."""
_IS_HEAP_TYPE = 1 << 9


class UncacheableError(Exception):
    """The code depends on something that a key or a cache entry cannot describe."""


def is_plain_dtype(value: Any) -> bool:
    """Whether this is a dtype that its one-letter code describes in full."""
    return isinstance(value, np.dtype) and value in DTYPES and value.metadata is None


class Fingerprint:
    """The cache key of `subject`, with the numbering of the objects and positions in it."""

    def __init__(self, subject: object, known: Sequence[Any]) -> None:
        """The `known` objects, which every process has, get the first numbers."""
        self.positions: dict[Position, int] = {}
        self.objects = list(known)
        self.numbers = {id(value): n for n, value in enumerate(known)}
        """The place in `objects`, by id."""
        self._first_equal: dict[Any, int] = {}
        self._nodes: dict[Node, int] = {}
        self._types: dict[int, object] = {}
        self.key = hashlib.sha256(ascii(self._describe(subject)).encode()).hexdigest()

    def _describe(self, value: Any, may_be_opaque: bool = True) -> object:
        """Plain data, whose text is the same in every process.

        An object that cannot be described is numbered if it `may_be_opaque`, and is an error if
        not.
        """
        cls = type(value)
        if value is None or cls in (bool, str):
            return value
        if cls is int:
            return ["int", hex(value)]
        if cls is tuple:
            return ["tuple", *(self._describe(item, may_be_opaque) for item in value)]
        if is_plain_dtype(value):
            return ["dtype", value.char]
        if cls is Translation:
            layouts = tuple(value.arguments), tuple(value.lookups), value.result, value.tables
            return ["translation", self._program(value.program), self._describe(layouts)]
        if cls is Fixed:
            return ["fixed", self._fixed(value.value)]
        if isinstance(value, _STRUCTURES):
            return [cls.__name__, *(self._describe(part) for part in parts_of(value))]
        if isinstance(value, (float, np.number, np.bool_)):
            return ["number", np.asarray(value).tobytes().hex(), self._object(value)]
        if not may_be_opaque:
            raise UncacheableError
        return self._object(value)

    def _fixed(self, value: Any) -> object:
        """Describe a `Fixed` layout's value. The code compares its address, so it is numbered."""
        is_rebuilt = type(value) is tuple or isinstance(value, _STRUCTURES)
        return [is_rebuilt and self._object(value), self._describe(value)]

    def _object(self, value: Any) -> object:
        """Number an object, and describe its class and which earlier object it equals."""
        if id(value) in self.numbers:
            return ["object", self.numbers[id(value)]]
        number = self.numbers[id(value)] = len(self.objects)
        self.objects.append(value)
        try:
            equal = self._first_equal.setdefault(value, number)
        except Exception:  # It has no hash, or the user's `__eq__` objects.
            equal = number
        if isinstance(value, type):
            return ["class", equal, _lineage(value), bool(value.__dictoffset__)]
        return ["instance", equal, self._object(type(value)), isinstance(value, Mapping)]

    def _program(self, program: Program) -> object:
        return [program.inputs_overlap, *map(self._graph, program.graphs())]

    def _graph(self, graph: Graph) -> object:
        parameters = [(self._node(x), self._type(x.type)) for x in graph.parameters]
        statements = [
            (
                self._node(node),
                node.op.name,
                [self._node(arg) for arg in node.args],
                [
                    (name, self._describe(x, name in _OPAQUE_ATTRIBUTES))
                    for name, x in node.attrs.items()
                ],
                self._type(node.type),
                node.position and self.positions.setdefault(node.position, len(self.positions)),
            )
            for node in graph.statements()
        ]
        head = self._node(graph), graph.graph and self._node(graph.graph), is_shared_helper(graph)
        return head, parameters, statements

    def _node(self, node: Node) -> object:
        if isinstance(node, Constant):
            return node.value.dtype.char, node.value.tobytes()
        return self._nodes.setdefault(node, len(self._nodes))

    def _type(self, type_: Type) -> object:
        if id(type_) not in self._types:
            self._types[id(type_)] = ascii(self._describe(type_))
        return self._types[id(type_)]


def parts_of(structure: Any) -> list[Any]:
    """The values of a dataclass's fields."""
    return [getattr(structure, field.name) for field in dataclasses.fields(structure)]


def _lineage(cls: type) -> list[str]:
    """The names of a class and its bases.

    The module of a class that is written in Python is left out, since a file may be renamed.
    """
    return [
        base.__qualname__
        if base.__flags__ & _IS_HEAP_TYPE
        else f"{base.__module__}.{base.__name__}"
        for base in cls.__mro__
    ]
