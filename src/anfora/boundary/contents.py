"""How the contents of Python containers map to the fields of tables.

By these layouts the entry reads the caller's containers, writes them back, and makes new ones. An
*item* says what one Python value may be, and which fields of a record it fills. So a list of pairs
such as `(2, None)` and `(3, 0.5)` is a `Resizable` whose row is

    TupleOf(tuple, (NumberIn(int, 0), Either(Option(None, 1), Option(NumberIn(float, 3), 2))))

where the fields 1 and 2 mark the option that is taken. See Note [Crossing in native code].
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from anfora.ir.types import DType, Ref, Table, part_dtype
from anfora.support.frozen import frozen


@frozen
class Exactly:
    """This object, or an equal int, string or range. `MISSING` is an attribute that is not set."""

    value: Any


@frozen
class Opaque:
    """An item of any class, which the program does not use. Its fields are left blank."""

    fields: tuple[int, ...] = ()


@frozen
class NumberIn:
    """A number of a Python class, or a NumPy scalar. A complex one takes the next field too."""

    cls: type
    dtype: DType
    field: int
    wide: int | None = None
    """Another field that gets the number, cast to that field's dtype."""


@frozen
class ArrayIn:
    """An `np.ndarray` that is aligned, and in this machine's byte order."""

    type: Ref
    writable: bool | None
    """None if it may be either."""
    is_c_ordered: bool
    field: int


@frozen
class TableIn:
    """A container that has a table of its own."""

    container: Container
    field: int


@frozen
class TupleOf:
    """A tuple or a named tuple."""

    cls: type
    items: tuple[Item, ...]


@frozen
class Option:
    """An item that is taken if `field` holds `mark`."""

    item: Item
    field: int
    mark: int = 1


@frozen
class Either:
    """One of several items, which a value's class, rank or length tells apart."""

    options: tuple[Option, ...]


@frozen
class _Tabled:
    """What is known of any container that has a table."""

    cls: type
    type: Table
    """As `as_lowered` gives it."""
    kind: int
    """Numbers the kinds of one variant's inputs, from 1. No container may be met under two."""
    is_written: bool
    is_made: bool
    """Whether the program makes any. If not, each is one of the caller's."""


@frozen
class Record(_Tabled):
    """A list, a dict or an object of fixed outline, whose table is one record."""

    items: tuple[Item, ...]
    keys: tuple[Any, ...] | None
    """The dict's keys or the attributes' names, beside `items`. None for a list."""
    slots: tuple[Any, ...]
    """Beside `items`, the descriptor of each that lies in `__slots__`, and otherwise None."""
    is_ordered: bool
    """Whether the keys must come in this order."""
    unused: tuple[int, ...]
    """The positions of the items that the program neither uses nor assigns. None is read."""
    holder: Any = None
    """If it stands for a variable that is assigned: the dict or the cell that has its one key."""

    @property
    def is_object(self) -> bool:
        return not issubclass(self.cls, (list, dict))


@frozen
class Header:
    """The numbers of the fields of a resizable container's header. Any others start blank."""

    rows: int
    start: int
    length: int
    capacity: int
    limit: int


@frozen
class Resizable(_Tabled):
    """A list, a dict or a set of any length, whose table is a header that points to its rows.

    Only a list may be written or made.
    """

    items: tuple[Item, ...]
    """What one row holds: an item of a list or a set, or a dict's key and value."""
    header: Header

    @property
    def rows(self) -> Table:
        return self.type.fields[self.header.rows]  # type: ignore[return-value]


@frozen
class TableInput:
    """An input that the entry reads into a table."""

    path: tuple[int, ...]
    """The position of its argument or lookup, and then its position in each `Collection`."""
    container: Container
    may_be_empty: bool


@frozen
class OtherInput:
    """A container that enters item by item, and so must not turn up in a table as well."""

    path: tuple[int, ...]
    cls: type


@frozen
class TableInputs:
    """What the entry must know to read a call's tables by itself."""

    given: tuple[TableInput, ...] = ()
    others: tuple[OtherInput, ...] = ()


Item: TypeAlias = Exactly | Opaque | NumberIn | ArrayIn | TableIn | TupleOf | Either
Container: TypeAlias = Record | Resizable
Structure: TypeAlias = Item | Container | Option | Header | TableInput | OtherInput | TableInputs


def as_lowered(type_: Any) -> Any:
    """A table's type in machine code, where a complex array is real and has a last axis of 2."""
    if isinstance(type_, Table):
        return Table(tuple(map(as_lowered, type_.fields)))
    if isinstance(type_, Ref) and type_.dtype.kind == "c":
        return Ref(part_dtype(type_.dtype), (*type_.shape, 2), type_.contiguous)
    return type_


def parts_in(item: Item) -> Iterator[Item]:
    """An item and all those within it that lie in the same record."""
    yield item
    if isinstance(item, TupleOf):
        yield from (part for inner in item.items for part in parts_in(inner))
    elif isinstance(item, Either):
        yield from (part for option in item.options for part in parts_in(option.item))


def fields_in(item: Item) -> list[int]:
    """The fields that hold an item's value."""
    found = []
    for part in parts_in(item):
        if isinstance(part, Either):
            found += [option.field for option in part.options]
        elif isinstance(part, Opaque):
            found += part.fields
        elif isinstance(part, (NumberIn, ArrayIn, TableIn)):
            is_pair = isinstance(part, NumberIn) and part.dtype.kind == "c"
            found += range(part.field, part.field + 1 + is_pair)
    return sorted(set(found))


def containers_in(*outermost: Container) -> list[Container]:
    """These containers and all that they may hold, each once."""
    found = {id(container): container for container in outermost}
    for container in (pending := list(found.values())):
        for part in (x for item in container.items for x in parts_in(item)):
            if isinstance(part, TableIn) and id(part.container) not in found:
                found[id(part.container)] = part.container
                pending.append(part.container)
    return pending
