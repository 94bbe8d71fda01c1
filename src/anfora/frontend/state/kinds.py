"""The types of containers that live in memory, and reading and writing their contents.

Note [Kinds]

A table has one type, but Python does not declare what a list will hold. So each site that makes
containers in memory gets a `Kind`, whose *model* is an abstract value that describes everything
put in them so far. The slots of the model's form are the table's fields. See Note [Forms].

    out = []
    for i in range(n):
        out.append((i, x[i]))
    out.append(None)

The first attempt is refused, since `out` changes its length in a loop, and the plan makes it
resizable. In the second, the model is a pair of an int and a float64, so a row has two fields.
Then `None` widens the model to a choice, which needs flags too. The code built so far is for the
wrong table, so the plan is marked stale. Kinds outlive an attempt, so the third starts with the
wide model, and succeeds.

Containers that meet, as the results of a branch or as items of one list, must have one type too.
Their kinds are united, by union-find, and the root's model describes both.

A container of fixed outline is one record. A resizable one is a header that points to its rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from anfora.frontend.state.forms import (
    Form,
    Slot,
    Tagged,
    Unifier,
    aligned,
    instantiate,
    key_of_forms,
    nodes_on,
    slots,
    stand_in,
)
from anfora.frontend.state.plan import OutgrownError
from anfora.frontend.state.refusals import refuse, storage_for, usable
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    CONTAINERS,
    KEYED,
    UNUSED,
    Cell,
    Conflict,
    Site,
    Stored,
    Value,
    describe,
)
from anfora.ir import Node, active_builder, integer
from anfora.ir.types import INT, UNIT, Ref, Table, Tensor, Type, is_real_scalar, part_dtype, scalar
from anfora.ops.elementwise.complex_numbers import make_complex, parts_of_complex
from anfora.ops.tables import read_field, write_field
from anfora.support.frozen import frozen

IDENTITY, ROWS, START, LENGTH, CAPACITY, VERSION, LIMIT, INDEX, LINKS = range(9)
"""The fields of a header. `IDENTITY` numbers the caller's containers, and starts a record too.

`VERSION` counts changes of length, `LIMIT` is a deque's `maxlen` or -1. Only a dict or set has
the arrays `INDEX` and `LINKS`, which are empty until they are needed. See Note [Hash tables].
"""


def is_complex(slot: Slot) -> bool:
    """Whether a slot holds a complex number, which takes two fields."""
    return isinstance(slot.type, Tensor) and slot.type.dtype.kind == "c"


def holds_real_numbers(form: Form) -> bool:
    """Whether rows of this form are numbers, all of whose fields are columns."""
    wide = form.parts[0] if isinstance(form, Tagged) else form
    return type(wide) is Slot and is_real_scalar(wide.type)


@frozen
class TableShape:
    """How a kind lies in memory, for the rest of this attempt."""

    model: Value
    form: Form
    """The form of the model, whose slots are the fields of a record."""
    type: Table
    """The table that stands for a container: its header, or its one record."""
    records: Table
    """The table that holds the contents. For a container of fixed outline, that is `type`."""
    time: int
    """When it was laid out, by `Trace.clock`. It is -1 if the entry's prologue did that."""

    @property
    def first_field(self) -> int:
        """Where a record's contents start: after `IDENTITY`, which a row does not have."""
        return int(self.records is self.type)

    def places(self) -> Iterator[tuple[Slot, range]]:
        """The fields of each slot. A complex number has two."""
        start = self.first_field
        for slot in slots([self.form]):
            yield slot, range(start, start := start + 1 + is_complex(slot))


@dataclass(eq=False)
class Kind:
    """The type of all the containers in memory that may meet. See Note [Kinds].

    `cls` is None for a variable that lives in memory.
    """

    cls: type | None
    is_resizable: bool
    sites: set[Site]
    model: Value = UNUSED
    """A value like the contents, or like one row if resizable, whose nodes are stand-ins."""
    factory: Value = None
    writes: int = 0
    """How many writes have been interpreted."""
    _born: int = field(default_factory=itertools.count().__next__)
    _parent: Kind | None = None
    _table_shape: TableShape | None = None
    _is_being_laid_out: bool = field(default=False, repr=False)

    @property
    def root(self) -> Kind:
        """The kind that this one has been united into. Call the other methods on that."""
        return self if self._parent is None else self._parent.root

    @property
    def _name(self) -> str:
        return "variable" if self.cls is None else self.cls.__name__

    def cell_at(self, node: Node) -> Cell:
        """A cell for the container whose table is `node`."""
        trace = current()
        trace.plan.tables[node] = self
        born, sites = next(trace.clock), tuple(self.sites)
        return Cell(Stored(node, self), born, self.cls, "", None, sites, self.factory)

    def token(self) -> Node:
        """A node for a refusal to blame, which asks for this kind's containers to be fixed."""
        return self.cell_at(Node(UNIT, None)).value.node  # type: ignore[no-any-return]

    # The type

    def _unify(self, *values: Value) -> tuple[Form, Conflict | None]:
        """The form that describes all the values, and a conflict if memory cannot hold them."""

        def unlike(met: Sequence[Value]) -> Conflict:
            types = " and ".join(dict.fromkeys(describe(x) for x in met if x is not UNUSED))
            return Conflict(
                f"a {self._name} that changes at run time would have to hold {types}",
                "Give its items one type and rank.",
                active_builder().position,
            )

        unifier = Unifier([{}] * len(values), None, 0, unlike)
        unifier.keeps_integers = not self.is_resizable and self.sites <= current().plan.fixed.keys()
        if self.is_resizable or self.cls is None:
            form = unifier.form(values)
        elif self.cls in CONTAINERS:
            form = unifier.of_contents([self.cell_at(self.token())], values)
        else:
            form = unifier.form(aligned(values))
        conflicts = list(unifier.conflicts)
        blame = {x for conflict in conflicts for x in conflict.blame}
        if unifier.sources:  # What lies in memory can only point to memory.
            blame |= storage_for(*unifier.sources, is_resizable=False)
            cause = f"a {self._name} holds a container that cannot be kept at run time"
            conflicts.append(Conflict(cause, "", active_builder().position))
        if not conflicts:
            return form, None
        return form, replace(conflicts[0], blame=frozenset({*blame, self.token()}))

    def _adopt(self, form: Form) -> bool:
        """Make the model a value of this form. Gives whether the code built so far still fits."""
        self.model = stand_in(form)
        fits = self._table_shape is None or key_of_forms([self._table_shape.form]) == key_of_forms(
            [form]
        )
        if self._table_shape and not fits:
            current().plan.stale_since = min(current().plan.stale_since, self._table_shape.time)
        return fits

    def admit(self, *values: Value) -> None:
        """Widen the model until it describes these contents, or these rows."""
        form, conflict = self._unify(self.model, *values)
        usable(conflict)
        self._adopt(form)

    def meet(self, other: Kind) -> Conflict | None:
        """Unite the kinds of one object that the caller passed twice. Gives any conflict."""
        if self.is_resizable == other.is_resizable:
            return self.unite(other)
        lagging = other if self.is_resizable else self
        blame = storage_for(lagging.cell_at(lagging.token()), is_resizable=True)
        return Conflict("a container is passed twice", "Pass a copy.", None, frozenset(blame))

    def unite(self, other: Kind) -> Conflict | None:
        """Make two kinds one, whose model describes both. Gives a conflict if no model can."""
        if other is self:
            return None
        self._refuse_cycles(self._is_being_laid_out)
        self._is_being_laid_out = True
        try:
            form, conflict = self._unify(self.model, other.model)
        finally:
            self._is_being_laid_out = False
        if conflict:
            tables = storage_for(other.cell_at(other.token()), is_resizable=True)
            is_outline = self.cls in CONTAINERS and not self.is_resizable
            return replace(conflict, blame=conflict.blame.union(tables if is_outline else ()))
        fit = self._adopt(form), other._adopt(form)
        # The older one stays the root, or a recursion would get a new signature at each depth.
        root, child = sorted((self, other), key=lambda kind: kind._born)
        shapes = filter(None, (root._table_shape, child._table_shape))
        child._parent, root._table_shape = root, min(shapes, key=lambda x: x.time, default=None)
        root.sites |= child.sites
        root.writes += child.writes
        if not all(fit):
            raise OutgrownError
        return None

    def _refuse_cycles(self, is_cyclic: bool) -> None:
        if is_cyclic:
            refuse(
                f"a {self._name} that changes at run time cannot hold others like itself",
                "Keep the nodes of a tree or graph in one list, and refer to them by position.",
                [self.token()],
            )

    def forget_table_shape(self, since: float) -> None:
        for kind in (self, self.root):
            if kind._table_shape and kind._table_shape.time >= since:
                kind._table_shape = None

    @property
    def table_shape(self) -> TableShape:
        """The tables for the present model. The first use fixes them for this attempt."""
        if self._table_shape is None:
            self._refuse_cycles(self._is_being_laid_out)
            self._is_being_laid_out = True
            try:
                self._table_shape = self._lay_out()
            finally:
                self._is_being_laid_out = False
        return self._table_shape

    def _lay_out(self) -> TableShape:
        form, _ = self._unify(self.model)
        fields: list[Type] = []
        for slot in slots([form]):
            type_: Any = slot.type
            fields += [scalar(part_dtype(type_.dtype))] * 2 if is_complex(slot) else [type_]
        count, trace = scalar(INT), current()
        time = -1 if trace.entry.is_in_prologue else next(trace.clock)
        if not self.is_resizable:
            record = Table((count, *fields))
            return TableShape(self.model, form, record, record, time)
        rows, arrays = Table(tuple(fields)), [Ref(INT, (None,)), Ref(INT, (None, 2))]
        header = Table((count, rows, *[count] * 5, *arrays * (self.cls in KEYED)))
        return TableShape(self.model, form, header, rows, time)

    # Contents

    def require_current(self) -> None:
        """Start another attempt if the model has outgrown the tables.

        A value that was read from them would put wrong types into other models.
        """
        if current().plan.is_stale:
            if key_of_forms([self._unify(self.model)[0]]) != key_of_forms([self.table_shape.form]):
                raise OutgrownError

    def read(self, records: Node, position: Node) -> Value:
        """The value in one record. It is `UNUSED` if no row is ever written."""
        shape = self.table_shape
        self.require_current()
        current().plan.tables[records] = self
        nodes = []
        for _, fields in shape.places():
            parts = [read_field(records, position, n) for n in fields]
            nodes.append(make_complex(*parts) if len(parts) == 2 else parts[0])
        return instantiate([shape.form], nodes)[0]

    def write(self, records: Node, position: Node, value: Value, before: Value = UNUSED) -> None:
        """Store a value in one record, leaving out the slots that are the same as `before`."""
        shape = self.table_shape
        form, conflict = self._unify(shape.model, value, before)
        usable(conflict)
        if key_of_forms([form]) != key_of_forms([shape.form]):
            self.admit(value)  # This attempt goes on, to find the other containers' types too.
            return
        triples = zip(slots([form]), nodes_on(1, [form]), shape.places(), strict=True)
        for slot, node, (_, fields) in triples:
            if slot.values[1] is UNUSED or slot.values[1] is not slot.values[2]:
                parts = parts_of_complex(node) if len(fields) == 2 else (node,)
                for n, part in zip(fields, parts, strict=True):
                    write_field(records, position, n, part)

    def load(self, node: Node) -> Value:
        """The contents of a container of fixed outline."""
        if self.is_resizable:
            refuse(
                f"this needs the length of a {self._name} that only the running program knows",
                "Index it, or loop over it.",
                [self.token()],
            )
        return self.read(node, integer(0))

    def save(self, node: Node, contents: Value, before: Value) -> None:
        """Store the contents of a container of fixed outline. `before` may be None."""
        self.writes += 1
        self.write(node, integer(0), contents, UNUSED if before is None else before)
