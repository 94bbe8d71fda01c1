"""The caller's containers as tables, for one call."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, MutableMapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from anfora.boundary.host_state import HostState
from anfora.frontend.flow.fallbacks import offering
from anfora.frontend.flow.storage import rows_of
from anfora.frontend.inputs.input_kinds import content_of
from anfora.frontend.numpy.native_copies import (
    NativeCopies,
    is_array,
    is_writable,
    memory_of,
    native,
)
from anfora.frontend.numpy.unusual_arrays import oddities_of
from anfora.frontend.state import kinds
from anfora.frontend.state.forms import (
    IN_WIDE,
    Compound,
    Form,
    Pointer,
    Same,
    Slot,
    Tagged,
    identity,
    slots,
)
from anfora.frontend.state.kinds import Kind, holds_real_numbers
from anfora.frontend.state.refusals import refuse, usable
from anfora.frontend.state.values import (
    CONTAINERS,
    KEYED,
    MAPPINGS,
    TAG,
    TAGS,
    UNBOUND,
    UNUSED,
    Choice,
    Conflict,
    Host,
    MaybeBound,
    Site,
    Unordered,
    is_huge,
    number_type,
)
from anfora.ir.types import POINTERS, DType, Ref, Table
from anfora.ops.tables import FIRST_COLUMN


class MismatchError(Exception):
    """An input is not one that the variant was made for."""


def _table(type_: Table, columns: Sequence[Any], count: int) -> list[Any]:
    """A table as the interpreter holds one: its capacity, a scratch field, then its columns."""
    try:
        pairs: Any = zip(type_.fields, columns, strict=True)
        arrays = [list(x) if isinstance(t, POINTERS) else np.array(x, t.dtype) for t, x in pairs]
    except OverflowError:
        raise MismatchError from None
    return [count, None, *arrays]


def _wrapped(numbers: Any, dtype: DType) -> Any:
    """Numbers cast to `dtype`, wrapping around silently if they do not fit."""
    with np.errstate(all="ignore"):
        return np.asarray(numbers).astype(dtype)


def _number_columns(form: Form, rows: list[Any]) -> list[Any]:
    """The same as flattening each row, for many numbers at once."""
    wide = slots([form])[0]
    dtype: Any = wide.type.dtype  # type: ignore[attr-defined]
    types = form.types if isinstance(form, Tagged) else ((dtype, wide.traits[0]),)
    classes = list(map(type, rows))
    found = {cls: number_type(rows[classes.index(cls)]) for cls in set(classes)}
    if not set(found.values()) <= set(types):
        raise MismatchError
    if not isinstance(form, Tagged):
        return [rows]
    codes = {cls: TAGS[type_] for cls, type_ in found.items() if type_}
    tags = np.array(list(map(codes.__getitem__, classes)), TAG)
    columns = [np.zeros(len(rows), dtype), tags]
    for type_, option in zip(types, form.parts[2:], strict=True):
        is_chosen = tags == TAGS[type_]
        try:
            numbers = np.array(list(itertools.compress(rows, is_chosen.tolist())), type_[0])
        except OverflowError:
            raise MismatchError from None
        columns[0][is_chosen] = _wrapped(numbers, dtype)
        if option is not IN_WIDE:
            columns.append(np.zeros(len(rows), type_[0]))
            columns[-1][is_chosen] = numbers
    return columns


def _blank(type_: Any) -> Any:
    """A value of this type, to fill the field of an option that is not taken."""
    if isinstance(type_, Table):
        return _table(type_, [()] * len(type_.fields), 0)
    return np.zeros([n or 0 for n in type_.shape], type_.dtype) if isinstance(type_, Ref) else 0


@dataclass
class Original:
    """A caller's container, and what compiled code has been told that it holds."""

    container: Any
    kind: Kind
    rows: Any
    """The contents that the table was made of, or last written back, as `rows_in` gives them."""


def rows_in(container: Any) -> Any:
    """A copy of a container's rows, or of an object's attributes."""
    content = content_of(container)
    if content is None:
        raise MismatchError
    return rows_of(content, type(container)) if type(container) in CONTAINERS else dict(content)


class Encoder:
    """Makes tables of one call's containers. Raises `MismatchError` if they do not fit the kinds.

    A container may turn up under two kinds. That unites the kinds if the call `is_compiling`, and
    is a mismatch otherwise.
    """

    def __init__(
        self,
        oddities: Collection[Any],
        host: HostState | None = None,
        ordered: Collection[Site] = (),
        *,
        is_compiling: bool = False,
    ) -> None:
        self.host = host
        """Gives the handles of host values, if the tables have any."""
        self._oddities, self._ordered, self._is_compiling = oddities, ordered, is_compiling
        self.copies = NativeCopies()
        self.originals: list[Original | None] = [None]
        """The caller's containers, by their `IDENTITY`."""
        self.arrays: list[Any] = []
        """The caller's arrays that lie in the tables."""
        self._tables: dict[int, tuple[Kind, list[Any]]] = {}
        """The kind and the table of each of the caller's containers, by its id."""
        self._listed: dict[Kind, list[Any]] = {}
        """The tables of each kind that `encode` has made for the present input."""

    def encode(self, container: Any, within: Sequence[Kind], type_: Table) -> list[Any]:
        """The table of a `Root`: one record, with a list of the containers of each kind.

        The first kind in `within` is that of `container` itself.
        """
        self._listed = defaultdict(list)
        first = self._container(within[0].root, container)
        lists = [[first], *(self._listed.pop(kind.root, []) for kind in within[1:])]
        pairs: Any = zip(type_.fields, lists, strict=True)
        return _table(type_, [[_table(field, [items], len(items))] for field, items in pairs], 1)

    @cached_property
    def arrays_by_memory(self) -> MutableMapping[object, Any]:
        """The caller's arrays, and those that it has been given since and still holds."""
        return WeakValueDictionary({memory_of(array): array for array in reversed(self.arrays)})

    def flattened(self, form: Form, value: Any) -> list[Any]:
        """The fields that hold `value`, in the order of the slots of `form`."""
        self._flatten(form, value, fields := list[Any]())
        return fields

    def has_encoded(self, container: Any) -> bool:
        return id(container) in self._tables

    def _container(self, kind: Kind, container: Any) -> list[Any]:
        factory = container.default_factory if isinstance(container, defaultdict) else None
        if type(container) is not kind.cls or factory is not kind.factory:
            raise MismatchError
        if id(container) not in self._tables:
            original = Original(container, kind, rows_in(container))
            table = (self._header if kind.is_resizable else self._record)(original)
            table[FIRST_COLUMN + kinds.IDENTITY][0] = len(self.originals)
            self.originals.append(original)
            self._tables[id(container)] = kind, table
            self._listed[kind].append(table)
        known, table = self._tables[id(container)]
        if known.root is not kind:
            if not self._is_compiling:
                raise MismatchError
            usable(kind.meet(known.root))
        return table

    def _record(self, original: Original) -> list[Any]:
        """The table of a container of fixed outline: its identity, then its slots."""
        kind, rows = original.kind, original.rows
        form, fields = kind.table_shape.form, [0]
        content: Any
        if kind.cls in KEYED:
            content = dict(rows) if kind.cls in MAPPINGS else dict.fromkeys(key for (key,) in rows)
        elif kind.cls in CONTAINERS:
            content = tuple(rows)
        else:
            names = [name for _, name in form.tag[1]]  # type: ignore[union-attr]
            if not rows.keys() <= set(names):
                raise MismatchError
            if not kind.sites.isdisjoint(self._ordered):
                self._require_order(kind, list(rows), [name for name in names if name in rows])
            content = {name: rows.get(name, UNBOUND) for name in names}
        self._flatten(form, content, fields)
        return _table(kind.table_shape.type, [[x] for x in fields], 1)

    def _require_order(self, kind: Kind, found: list[str], names: list[str]) -> None:
        if found == names:
            return
        if not self._is_compiling:
            raise MismatchError
        cause = "some objects have their attributes in another order, and the code would reveal it"
        with offering(lambda x: x.host_owned, *kind.sites):
            refuse(cause, "Set the attributes in the same order in every object.")

    def _header(self, original: Original) -> list[Any]:
        """The table of a resizable container: a header that points to its rows."""
        container, kind, rows = original.container, original.kind, original.rows
        shape, count = kind.table_shape, len(rows)
        if holds_real_numbers(form := shape.form):
            columns = _number_columns(form, rows)
        else:
            flat: list[Any] = []
            for row in rows:
                self._flatten(form, row, flat)
            width = len(shape.records.fields)
            columns = [flat[n::width] for n in range(width)]
        limit = getattr(container, "maxlen", None)
        # The header's fields are in the order that `frontend/state/kinds.py` numbers them.
        fields = [0, _table(shape.records, columns, count), 0, count, count, 0]
        fields += [-1 if limit is None else limit, *map(_blank, shape.type.fields[kinds.INDEX :])]
        return _table(shape.type, [[x] for x in fields], 1)

    def _flatten(self, form: Form, value: Any, fields: list[Any]) -> None:
        """Append to `fields` the values of the slots of `form`.

        Each `_flatten_*` method does so for one class of form, and gives whether `value` fits.
        """
        if isinstance(form, Same):
            is_opaque = isinstance(form.value, Conflict) and value is not UNBOUND
            fits = is_opaque or (
                form.value is not UNUSED and identity(form.value) == identity(value)
            )
        elif isinstance(form, Pointer):
            fits = True
            fields.append(self._container(form.kind.root, value))
        elif isinstance(form, Tagged):
            fits = self._flatten_mixed(form, value, fields)
        elif isinstance(form, Slot):
            fits = self._flatten_slot(form, value, fields)
        else:
            assert isinstance(form, Compound)
            fits = self._flatten_group(form, value, fields)
        if not fits:
            raise MismatchError

    def _flatten_mixed(self, form: Tagged, value: Any, fields: list[Any]) -> bool:
        if (type_ := number_type(value)) not in form.types or is_huge(value):
            return False
        wide: Any = form.parts[0]
        number = value if type_[0] == wide.type.dtype else _wrapped(value, wide.type.dtype)[()]
        fields += (number.real, number.imag) if kinds.is_complex(wide) else (number,)
        fields.append(TAGS[type_])
        pairs = zip(form.types, form.parts[2:], strict=True)
        fitting = [own for own, x in pairs if x is IN_WIDE or self._option(x, value, fields)]
        return type_ in fitting

    def _flatten_slot(self, slot: Slot, value: Any, fields: list[Any]) -> bool:
        type_ = slot.type
        if not isinstance(type_, Ref):
            if number_type(value) != (type_.dtype, slot.traits[0]) or is_huge(value):  # type: ignore[attr-defined]
                return False
            fields += (value.real, value.imag) if kinds.is_complex(slot) else (value,)
            return True
        if not is_array(value) or not oddities_of(value).issubset(self._oddities):
            return False
        if (native(value.dtype), value.ndim) != (type_.dtype, len(type_.shape)):
            return False
        may_write, is_c_ordered, _ = slot.traits
        needs_order = type_.contiguous or (is_c_ordered and value.ndim > 1)
        if may_write not in (None, is_writable(value)) or needs_order > value.flags.c_contiguous:
            return False
        if any(n not in (None, size) for n, size in zip(type_.shape, value.shape, strict=True)):
            return False
        fields.append(self.copies.usable(value))
        self.arrays.append(value)
        return True

    def _flatten_group(self, form: Compound, value: Any, fields: list[Any]) -> bool:
        cls, parts = form.tag[0], form.parts
        if cls is MaybeBound:
            self._flatten(parts[0], value is not UNBOUND, fields)
            return self._option(parts[1], value, fields) or value is UNBOUND
        if cls is Host:
            is_it = type(value) is form.tag[1] and self.host is not None
            fields += [self.host.handle_of(value)] if is_it and self.host else []
            return is_it
        if cls is Choice:
            is_found = False
            for flag, option in zip(parts[::2], parts[1::2], strict=True):
                taken: list[Any] = []
                is_taken = self._option(option, UNUSED if is_found else value, taken)
                self._flatten(flag, is_taken, fields)
                fields += taken
                is_found |= is_taken
            return is_found
        if cls is Unordered and {(type(key), key) for key in value} == set(form.tag[1]):
            value = Unordered((key, value[key]) for _, key in form.tag[1])
        if (
            type(value) is not cls
            or not isinstance(value, (tuple, dict))
            or len(value) != len(parts)
        ):
            return False
        if isinstance(value, dict) and tuple((type(key), key) for key in value) != form.tag[1]:
            return False
        for pair in zip(parts, value.values() if isinstance(value, dict) else value, strict=True):
            self._flatten(*pair, fields)
        return True

    def _option(self, form: Form, value: Any, fields: list[Any]) -> bool:
        """Whether `value` fits this option. If it does not, the option's fields get blanks."""
        start = len(fields)
        try:
            self._flatten(form, value, fields)
        except MismatchError:
            blanks = ([_blank(x.type)] * (1 + kinds.is_complex(x)) for x in slots([form]))
            fields[start:] = [blank for group in blanks for blank in group]
            return False
        return True
