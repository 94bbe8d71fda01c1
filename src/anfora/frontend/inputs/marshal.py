"""The ways to a call's inputs, and what it takes to hand containers and arrays across."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NoReturn

from anfora.boundary.fields import ITEMS, read_field
from anfora.boundary.host_state import HostState
from anfora.boundary.signature import Lookup
from anfora.errors import CompileError, Position
from anfora.frontend.flow.fallbacks import add_need, offering
from anfora.frontend.inputs.encoding import Encoder, MismatchError, rows_in
from anfora.frontend.inputs.input_kinds import content_of, made_kinds
from anfora.frontend.numpy.native_copies import (
    is_array,
    is_writable,
    native,
    needs_copy,
    would_hide_a_write,
)
from anfora.frontend.numpy.unusual_arrays import NATIVE_ADVICE
from anfora.frontend.state.experience import Need
from anfora.frontend.state.forms import Box, Compound, Form, Pointer, Same, Slot, slots, walk
from anfora.frontend.state.kinds import Kind
from anfora.frontend.state.refusals import refuse, usable
from anfora.frontend.state.values import (
    Choice,
    Conflict,
    Host,
    MaybeBound,
    Mixed,
    Text,
    Unordered,
    describe,
    is_static,
)
from anfora.ir.types import DType, Table, part_dtype
from anfora.library.core.by_name import real_class
from anfora.ops.tables import FIRST_COLUMN
from anfora.support.frozen import frozen


@frozen
class Route:
    """The way to an input: from an argument's position or a lookup, through containers."""

    start: int | Lookup
    steps: tuple[tuple[type, Any], ...] = ()
    """The class of each container on the way, and the key or attribute to take from it."""

    def then(self, cls: type, key: Any) -> Route:
        """This route, with one more step."""
        return Route(self.start, (*self.steps, (cls, key)))

    @property
    def ends_in_a_copy(self) -> bool:
        """Whether it leads to the items of a subclass of `dict` or `list`, which are no object."""
        cls, key = self.steps[-1] if self.steps else (None, None)
        return key is ITEMS and cls is not MappingProxyType

    def follow(self, arguments: Sequence[Any]) -> Any:
        """The input at the end of the route. Raises `MismatchError` if the way has changed."""
        try:
            found: Any = (
                self.start.get() if isinstance(self.start, Lookup) else arguments[self.start]
            )
            for cls, key in self.steps:
                if found.__class__ is not cls:
                    raise MismatchError
                is_indexed = cls in (list, dict) or issubclass(cls, tuple)
                read: Any = operator.getitem if is_indexed else read_field
                found = read(found, key)
        except (LookupError, AttributeError, ValueError):
            raise MismatchError from None
        return found


@frozen
class ArrayInput:
    """An array input outside the tables, with the properties that a native copy would hide."""

    route: Route
    dtype: DType
    is_copied: bool
    is_contiguous: bool
    is_writable: bool

    @classmethod
    def of(cls, array: Any, route: Route) -> ArrayInput:
        flags = needs_copy(array), array.flags.c_contiguous, is_writable(array)
        return cls(route, array.dtype, *flags)

    def find(self, arguments: Sequence[Any]) -> Any:
        """The array in this call. Raises `MismatchError` unless all its properties are these."""
        array = self.route.follow(arguments)
        if not is_array(array) or ArrayInput.of(array, self.route) != self:
            raise MismatchError
        return array


@dataclass
class Copying:
    """What the adapter must know of a variant's arrays, if it makes native copies of some."""

    arrays: list[ArrayInput] = field(default_factory=list)
    written: list[int] = field(default_factory=list)
    """The indices in `arrays` of those that the program names in a write."""
    written_dtypes: set[DType] = field(default_factory=set)
    """Any array of these real dtypes, or of pairs of them, may be written too."""
    position: Position | None = None
    """Where the user's function is, for the error."""

    def to_write_back(self, arrays: list[Any]) -> list[Any]:
        """The arrays that the call may write. Raises if a copy would hide one of the writes.

        `arrays` are those of the call: first the ones that are listed here, then the tables'.
        """
        if not self.written_dtypes and not self.written:
            return []
        written = [arrays[n] for n in self.written]
        written += (x for x in arrays if part_dtype(native(x.dtype)) in self.written_dtypes)
        written = list({id(x): x for x in written if is_writable(x)}.values())
        if would_hide_a_write(arrays, written):
            cause = "an array that is unaligned or byte-swapped shares memory that is written"
            raise CompileError(cause, self.position, NATIVE_ADVICE)
        return written


def kinds_within(forms: Sequence[Form]) -> list[Kind]:
    """The kinds of all the containers in memory that these forms lead to, each once."""
    found = {x.kind.root: None for x in slots(forms) if isinstance(x, Pointer)}
    return list({k: None for kind in found for k in (kind, *kinds_within([kind.table_shape.form]))})


class Root:
    """An input that lives in memory.

    Its table lists every container within it, by kind, so that each can be written back even if
    the program has taken it out of its holder. The input itself comes first.
    """

    def __init__(self, route: Route, kind: Kind, *, may_be_empty: bool) -> None:
        self.route, self.kind, self.may_be_empty = route, kind, may_be_empty
        self.kinds = [kind, *kinds_within([kind.table_shape.form])]
        self.type = Table(tuple(Table((inner.table_shape.type,)) for inner in self.kinds))

    def encode(self, encoder: Encoder, arguments: Sequence[Any]) -> list[Any]:
        """This input's table for one call."""
        container = self.route.follow(arguments)
        # An empty list needs its own variant: as an array it is of floats, whatever others hold.
        if type(container) is list and not (container or self.may_be_empty):
            raise MismatchError
        return encoder.encode(container, self.kinds, self.type)


def containers_within(kind: Kind, outermost: Any) -> list[tuple[Kind, Any]]:
    """A container and all that it holds, each once with its kind. What does not fit is left out."""
    found: dict[int, tuple[Kind, Any]] = {}

    def visit(form: Form, value: Any) -> None:
        if isinstance(form, Pointer):
            if type(value) is (inner := form.kind.root).cls and id(value) not in found:
                found[id(value)] = inner, value
                if kinds_in_rows[inner]:
                    rows = rows_in(value) if inner.is_resizable else [content_of(value)]
                    for row in rows:
                        visit(inner.table_shape.form, row)
        elif isinstance(form, Compound) and form.tag[0] in (Choice, MaybeBound):
            for option in form.parts[1::2]:
                visit(option, value)
        elif isinstance(form, Compound) and issubclass(form.tag[0], dict):
            for (_, key), part in zip(form.tag[1], form.parts, strict=True):
                visit(part, value.get(key))
        elif isinstance(form, Compound) and isinstance(value, (tuple, list)):
            for pair in zip(form.parts, value, strict=False):
                visit(*pair)

    start = Pointer(kind, ())
    kinds_in_rows = {x: kinds_within([x.table_shape.form]) for x in kinds_within([start])}
    visit(start, outermost)
    return list(found.values())


def interpreted_tables(roots: Sequence[Root], arguments: Sequence[Any]) -> list[Any]:
    """The tables of the inputs themselves, for a run whose writes to them are dropped."""
    encoder = Encoder((), HostState())
    return [root.encode(encoder, arguments)[FIRST_COLUMN][0][FIRST_COLUMN][0] for root in roots]


def require_returnable(forms: Sequence[Form], *, takes_mirrors: bool = False) -> None:
    """Refuse unless the adapter can make Python objects of these forms."""
    kinds, made = kinds_within(forms), made_kinds()
    # An opaque attribute stays in the caller's object, but a copy of that would lack it.
    callers = set(walk([kind.table_shape.form for kind in kinds if kind not in made]))
    for form in walk([*forms, *(kind.table_shape.form for kind in kinds)]):
        what = None
        if isinstance(form, Same) and not is_static(form.value):
            is_kept = isinstance(form.value, Conflict) and form.value.is_opaque and form in callers
            what = None if is_kept else describe(usable(form.value))
        elif isinstance(form, Compound) and form.tag[0] is Unordered:
            what = "a dict whose order depends on the path taken"
        elif isinstance(form, Compound) and form.tag[0] is Text:
            if what := form.tag[2] and f"a string that shows {form.tag[2]}":
                add_need(Need.WHOLE_TEXTS)
        elif isinstance(form, Compound):
            is_data = issubclass(form.tag[0], (tuple, dict, Choice, MaybeBound, Mixed, Host))
            what = None if is_data else f"this {form.tag[0].__name__.lower()}"
        elif isinstance(form, (Box, Pointer)):
            model = form.model if isinstance(form, Box) else form.kind.root
            if (real := real_class(model.cls)) and not takes_mirrors:
                with offering(lambda experience: experience.needs, Need.REAL_OBJECTS):
                    _refuse_to_hand_over(f"a {real.__module__}.{real.__name__}")
            if not is_static(model.factory):
                what = "a defaultdict with a local function"
        elif isinstance(form, Slot) and form.traits[0] is None:
            what = "an array that is read-only on some paths only"
        if what:
            _refuse_to_hand_over(what)


def _refuse_to_hand_over(what: str) -> NoReturn:
    refuse(f"{what} cannot be handed to Python", "Return numbers, arrays and containers.")
