"""Merges the abstract values of paths that meet.

Note [Forms]

Where paths meet, the IR passes only nodes: a branch's results, a loop's carries, a call's
arguments. An abstract value may be a whole tree of tuples, cells and constants. A *form* is the
outline that one such value from each path has in common. Its *slots* are the leaves that differ,
each of which travels in one node. `Unifier.form` finds it by anti-unification, from the top down.
With floats `a` and `x`,

    if c:
        p = (a, x * 2.0, "m")
    else:
        p = (a, 0.5, "m")

gives `p` the form `Compound(tuple, [Same(a), Slot(float64), Same("m")])`. So the branch has one
result. `nodes_on` gives what each arm returns: `x * 2.0`, or `0.5`. `instantiate` builds the value
after the branch, which is `(a, r, "m")` for the result `r`.

    Values that meet                      Form
    one value, made before the paths      `Same`
    numbers or arrays of one dtype        `Slot`, which forgets the sizes that differ
    numbers of unlike classes             `Tagged`, which gives a mixed number
    tuples or closures of one outline     `Compound` of the parts' forms
    different cells of one class          `Box`: a new cell, with the form of their contents
    cells that live in memory             `Pointer`, a slot that holds the table
    anything else                         `Compound` of a flag and a form for each option of a
                                          choice, or failing that `Same` of a `Conflict`

`UNUSED` fits any form. After a branch, a conflict is refused only if the code reads it.

A loop's carries are the forms that its variables have before the loop, at the start of a trip and
at its end. The body is interpreted again on those, until their `key_of_forms` stops changing. Forms
only widen, as from `Same(0)` to a slot, or from a size to an unknown one. See Note [Loop carries].
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from anfora.analysis.affine import are_equal
from anfora.frontend.state.classes import is_fact_of_the_system
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.mixed_numbers import by_type, common_type, converted
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import ChoiceRequest, Concession, storage_for
from anfora.frontend.state.trace import current, entries, freeze, new_cell
from anfora.frontend.state.values import (
    CONTAINERS,
    TAG,
    TAGS,
    UNBOUND,
    UNUSED,
    Abstract,
    Array,
    Cell,
    Choice,
    Closure,
    Conflict,
    Derivative,
    DictView,
    Escaped,
    Host,
    MaybeBound,
    Method,
    Mixed,
    Number,
    NumberType,
    Range,
    Site,
    Super,
    Text,
    Unordered,
    Value,
    is_huge,
    is_resizable,
    is_stored,
    number,
    number_type,
    tag_of,
)
from anfora.ir import Graph, Node
from anfora.ir.types import UNIT, DType, Ref, Type, scalar
from anfora.ops.arrays.memory import placeholder
from anfora.ops.arrays.sizes import resolve_size
from anfora.ops.arrays.views import assume_size, with_type
from anfora.support.frozen import frozen

if TYPE_CHECKING:
    from anfora.frontend.state.kinds import Kind

PathEnd: TypeAlias = Mapping[Cell, Value]
"""What cells hold at the end of a path. A cell that is left out holds its present value."""


@dataclass(eq=False)
class Same:
    """A value that is the same on every path, and so needs no node."""

    value: Value


@dataclass(eq=False)
class Slot:
    """A number or an array that travels in one node. `values` has one item per path."""

    type: Type
    traits: tuple[Any, ...]
    """What the type does not say of the value.

    For a number that is `(is_python,)`. For an array it is `(is_writable, is_c_ordered, sizes)`,
    where `sizes` has, for each axis of unknown size, a node that equals it or None.
    """
    values: Sequence[Value]


class Pointer(Slot):
    """A cell that lives in memory. Asking for its type fixes that type, so it is asked late."""

    def __init__(self, kind: Kind, values: Sequence[Value]) -> None:
        self.kind, self.values = kind, values

    @property
    def type(self) -> Type:  # type: ignore[override]
        return self.kind.root.table_shape.type


@dataclass(eq=False)
class Compound:
    """An immutable value with parts, such as a tuple. `tag` is as `split` gives it."""

    tag: tuple[Any, ...]
    parts: list[Form]


class Tagged(Compound):
    """A mixed number. Its parts are the wide slot, the tag's slot, and an option for each type."""

    @property
    def types(self) -> tuple[NumberType, ...]:
        return self.tag[1]  # type: ignore[no-any-return]

    @property
    def values(self) -> Sequence[Value]:
        return self.parts[0].values  # type: ignore[union-attr]


IN_WIDE = Same(object())
"""The form of an option that has the dtype of the wide slot, and so needs no slot of its own."""


@dataclass(eq=False)
class Box:
    """A new cell that stands for a different one on each path."""

    model: Cell
    """One of those cells, which gives the class and the name."""
    sites: tuple[Site, ...]
    content: Form = field(init=False)
    frozen: str | None = None
    is_stand_in: bool = False


Form: TypeAlias = Same | Slot | Compound | Box
"""See Note [Forms]."""

_MOST_OPTIONS = 64
_MOST_OUTLINES = 4
"""The most ranks, or lengths of tuples, in a choice. It soon stops a loop that adds to them."""
_COPIED = "it is one of several that a branch, loop or recursion chooses between"


def split(value: Value) -> tuple[tuple[Any, ...], Sequence[Value]] | None:
    """The tag and the parts of an immutable compound value, or None for any other value.

    The tag is the class, then whatever else two values must share to have one outline.
    """
    if isinstance(value, tuple) and not is_fact_of_the_system(value):
        return (type(value), len(value)), value
    if isinstance(value, dict):
        return (type(value), tuple((type(key), key) for key in value)), list(value.values())
    if isinstance(value, slice):
        return (slice,), (value.start, value.stop, value.step)
    if isinstance(value, Closure):
        parts = value.cells, value.defaults, value.attributes
        return (Closure, value.definition, value.namespace), parts
    if isinstance(value, Derivative):
        return (Derivative, value.argnums, value.has_aux, value.with_value), (value.function,)
    if isinstance(value, Text):
        return (Text, value.template, value.omitted), (value.numbers,)
    if isinstance(value, Host):
        return (Host, value.cls, value.unopened, value.is_varied), (value.handle,)
    if isinstance(value, Super):
        return (Super, value.owner), (value.receiver,)
    if isinstance(value, DictView):
        return (DictView, value.part), (value.mapping,)
    if isinstance(value, (Method, Range)):
        return (type(value),), list(vars(value).values())
    return None


def assemble(tag: tuple[Any, ...], parts: Sequence[Value]) -> Value:
    """The inverse of `split`. It also builds mixed numbers, choices and `MaybeBound`s."""
    cls, *details = tag
    if issubclass(cls, tuple):
        return tuple.__new__(cls, parts)
    if issubclass(cls, dict):
        return cls((key, part) for (_, key), part in zip(details[0], parts, strict=True))
    if cls is Mixed:
        wide, tag_number, *own = parts
        options = (
            number(node_of(wide), is_python=is_python) if option is IN_WIDE.value else option
            for (_, is_python), option in zip(details[0], own, strict=True)
        )
        mixed = Mixed(node_of(wide), number_type(wide)[1], node_of(tag_number), tuple(options))  # type: ignore[index]
        return mixed if isinstance(tag_number, Number) else mixed.among([tag_number])
    if cls is Choice:
        return narrowed(Choice(tuple(parts[::2]), tuple(parts[1::2])))
    if cls is MaybeBound and isinstance(parts[0], bool):
        return parts[1] if parts[0] else UNBOUND
    return cls(*details, *parts)


def identity(value: Value) -> object:
    """A key that is equal for values that are interchangeable."""
    if isinstance(value, Mixed):
        return value.node, value.tag, *map(identity, value.options)
    if isinstance(value, (Number, Array)):
        return value
    if isinstance(value, Conflict):
        return Conflict
    if type(value) is int:
        return int, value
    if number_type(value) or isinstance(value, (str, range)):
        return type(value), repr(value)
    return id(value)


@frozen
class _ArrayVariety:
    dtype: DType
    rank: int


@frozen
class _TupleVariety:
    length: int


class Unifier:
    """Finds the forms of values, given one value for each of `paths`. See Note [Forms].

    A node that was made in `graphs`, or a cell born at time `began` or later, cannot be used after
    the paths meet, so it gets a slot or a box. With `graphs` None, every number, array and cell
    does, constant numbers too: that suits a function's parameters and a table's fields. `conflict`
    words the refusal for values that have no form.
    """

    def __init__(
        self,
        paths: Sequence[PathEnd],
        graphs: Sequence[Graph] | None,
        began: int,
        conflict: Callable[[Sequence[Value]], Conflict],
    ) -> None:
        self._paths, self._graphs, self._began, self._conflict = paths, graphs, began, conflict
        self._boxes: dict[tuple[int, ...], Box] = {}
        self.sources: dict[Cell, list[Box]] = {}
        """For each cell that was boxed, the boxes that stand for it."""
        self.conflicts: list[Conflict] = []
        self.keeps_integers = False
        """Whether constant integers and bools stay constants, although `graphs` is None."""
        self.keeps_inputs = False
        """Whether the caller's containers, which nothing can change, stay as they are too."""
        self.knows_sizes = graphs is not None
        """Whether a slot may name an outer node as the size of an axis."""
        self.unless_conceded: Site | None = None
        """If set, a number and an array make a choice only once this site is conceded."""
        self.fallbacks: tuple[Any, ...] = ()
        """What the refusal of a conflict offers: to make a trap of one of the paths."""
        self.chooses_dtypes = False
        """Whether arrays of unlike dtypes make a choice, even if the plan does not say so."""

    def of_cell(self, cell: Cell) -> Form:
        """The form of what a cell holds at the ends of the paths."""
        return self.of_contents([cell], [path.get(cell, cell.value) for path in self._paths])

    def of_contents(self, cells: Sequence[Cell], contents: Sequence[Value]) -> Form:
        """The form of the cells' contents. Containers of unlike outlines ask to be resizable."""
        used = [content for content in contents if isinstance(content, (tuple, dict))]
        outlines = {frozenset(x) if isinstance(x, dict) else len(x) for x in used}
        if cells[0].cls is None or len(outlines) < 2:
            return self.form(contents)
        if cells[0].cls in CONTAINERS:
            items = [x for content in used if isinstance(content, tuple) for x in content]
            rows = [item for item in items if not _holds_cells(item)]
            return self._unlike(contents, storage_for(*cells, is_resizable=True, rows=rows))
        return self.form(aligned(contents))

    def _unlike(self, values: Sequence[Value], blame: Iterable[Any] = ()) -> Form:
        conflict = self._conflict(values)
        blame = conflict.blame.union(blame)
        self.conflicts.append(replace(conflict, blame=blame, fallbacks=self.fallbacks))
        return Same(self.conflicts[-1])

    def form(self, values: Sequence[Value]) -> Form:
        """The form of one value from each path. A conflict is noted in `conflicts`, not raised."""
        if any(type(x) is Cell and type(x.value) is Escaped for x in values):
            values = [
                x.value.host if type(getattr(x, "value", None)) is Escaped else x for x in values
            ]
        used = [value for value in values if value is not UNUSED]
        if not used:
            return Same(UNUSED)
        first = used[0]
        if conflict := next((value for value in used if isinstance(value, Conflict)), None):
            is_opaque = all(isinstance(x, Conflict) and x.is_opaque for x in used)
            if not is_opaque:
                facts = conflict.cause, conflict.advice, conflict.position, conflict.blame
                conflict = Conflict(*facts, fallbacks=(*conflict.fallbacks, *self.fallbacks))
                self.conflicts.append(conflict)
            return Same(conflict)
        if self._lasts(first) and all(identity(value) == identity(first) for value in used[1:]):
            return Same(first)
        if any(value is UNBOUND or isinstance(value, MaybeBound) for value in used):
            pairs = [_binding(value) for value in values]
            return Compound(
                (MaybeBound,), [self.form(column) for column in zip(*pairs, strict=True)]
            )
        if not any(isinstance(value, Choice) for value in used):
            for find in (self._slot, self._box, self._group):
                if form := find(values, used):
                    return form
        return self._choice(values)

    def _choice(self, values: Sequence[Value]) -> Form:
        """A flag and a form for each variety, which is false and unused on paths that lack it."""
        tables = [_by_variety(value) for value in values]
        plan = current().plan
        varieties = sorted(dict.fromkeys(key for table in tables for key in table), key=plan.rank)
        if not 1 < len(varieties) <= _MOST_OPTIONS:
            return self._unlike(values)
        site = self.unless_conceded
        arrays = {variety for variety in varieties if isinstance(variety, _ArrayVariety)}
        tuples = [variety for variety in varieties if isinstance(variety, _TupleVariety)]
        are_too_many = max(len({array.rank for array in arrays}), len(tuples)) > _MOST_OUTLINES
        needs_leave = len(tuples) > 1 or not self._may_choose(arrays, tables)
        if are_too_many or (needs_leave and ChoiceRequest(site) not in plan.choices):
            return self._unlike(values, [ChoiceRequest(site)])
        # In a loop, `s = 0` then `s += row` is better peeled than carried as a choice.
        if site is not None and site not in plan.conceded and arrays and Number in varieties:
            if not any(Number in table and arrays & table.keys() for table in tables):
                return self._unlike(values, [Concession(site, may_peel=True)])
        parts = []
        for variety in varieties:
            pairs = [table.get(variety, (False if table else UNUSED, UNUSED)) for table in tables]
            parts += [self.form(column) for column in zip(*pairs, strict=True)]
        broken = (part for part in parts if isinstance(part, Same))
        return next(
            (x for x in broken if isinstance(x.value, Conflict)),
            Compound((Choice, len(parts)), parts),
        )

    def _may_choose(self, arrays: set[_ArrayVariety], tables: Sequence[dict[Any, Any]]) -> bool:
        """Whether these arrays are options of one choice without the plan's leave."""
        if len({array.dtype for array in arrays}) < len(arrays):
            return False
        is_chosen_already = any(len(arrays & table.keys()) > 1 for table in tables)
        return len(arrays) < 2 or self.chooses_dtypes or is_chosen_already

    def _lasts(self, value: Value) -> bool:
        """Whether a value can still be used as it is after the paths meet."""
        if isinstance(value, Mixed):
            parts = Number(value.node, False), Number(value.tag, False), *value.options
            return all(map(self._lasts, parts))
        if isinstance(value, Number) and type(value.node) is Node:
            return False  # It only stands in for a node.
        if isinstance(value, (Number, Array)):
            return self._graphs is not None and value.node.graph not in self._graphs
        if isinstance(value, Cell):
            is_kept = self.keeps_inputs and value.born < 0 and bool(value.frozen)
            return is_kept or (self._graphs is not None and value.born < self._began)
        if (type_ := number_type(value)) and not is_huge(value):
            return self._graphs is not None or (self.keeps_integers and type_[0].kind in "biu")
        return not isinstance(value, Abstract) and split(value) is None

    def _slot(self, values: Sequence[Value], used: list[Value]) -> Form | None:
        if all(_variety(value) is Number for value in used):
            return self._numbers(values)
        if not all(isinstance(value, Array) for value in used):
            return None
        refs = [value.node.type for value in used]
        if len({(type_.dtype, len(type_.shape)) for type_ in refs}) > 1:
            return None
        shape = tuple(map(_agreed, zip(*(type_.shape for type_ in refs), strict=True)))
        traits = _agreed([x.is_writable for x in used]), all(x.is_c_ordered for x in used)
        sizes = tuple(self._common_size(used, n) for n, size in enumerate(shape) if size is None)
        type_ = Ref(refs[0].dtype, shape, all(t.contiguous for t in refs))
        return Slot(type_, (*traits, sizes), values)

    def _numbers(self, values: Sequence[Value]) -> Form:
        tables = list(map(by_type, values))
        types = tuple(sorted({key for table in tables for key in table}, key=TAGS.__getitem__))
        dtype, is_python = types[0] if len(types) == 1 else common_type(types)
        wide = Slot(scalar(dtype), (is_python,), values)
        if len(types) == 1:
            return wide
        options = [self.form([table.get(key, UNUSED) for table in tables]) for key in types]
        for n, (option, (own, _)) in enumerate(zip(options, types, strict=True)):
            is_constant = isinstance(option, Same) and not isinstance(option.value, Number)
            if own == dtype and not is_constant:
                options[n] = IN_WIDE
        tags = Slot(scalar(TAG), (False,), list(map(_tag_value, values)))
        return Tagged((Mixed, types), [wide, tags, *options])

    def _common_size(self, arrays: list[Array], axis: int) -> Node | None:
        """A node from before the paths that is the size of this axis on all of them, if any."""
        if not self.knows_sizes:  # Then the nodes may be left over from a discarded attempt.
            return None
        # The node of a stand-in is in no graph, and says nothing of its size.
        nodes = [array.node for array in arrays if array.node.graph is not None]
        sizes: list[Any] = [resolve_size(node, axis) for node in nodes]
        if not all(isinstance(size, Node) for size in sizes):
            return None
        lasting = next((size for size in sizes if size.graph not in (self._graphs or ())), None)
        return lasting if lasting and all(are_equal(lasting, size) for size in sizes) else None

    def _box(self, values: Sequence[Value], used: list[Value]) -> Form | None:
        if not all(isinstance(x, Cell) and _variety(x) == _variety(used[0]) for x in used):
            return None
        if any(map(is_stored, used)):
            return self._pointer(values, used)
        # An object's `__dict__` follows the object, so only a call may have a passing copy of it.
        if any(x.owner and (self._graphs is not None or is_stored(x.owner)) for x in used):
            return self._unlike(values)
        key = tuple(map(id, values))
        if key not in self._boxes:
            sites = tuple(dict.fromkeys(site for cell in used for site in cell.sites))
            self._boxes[key] = box = Box(used[0], sites)
            box.is_stand_in = any(cell.born < 0 or cell.is_stand_in for cell in used)
            for cell in dict.fromkeys(used):
                self.sources.setdefault(cell, []).append(box)
            pairs = zip(self._paths, values, strict=True)
            held = [x if x is UNUSED else _contents_on(path, x) for path, x in pairs]
            box.content = self.of_contents(used, held)
        return self._boxes[key]

    def _pointer(self, values: Sequence[Value], used: list[Value]) -> Form:
        """Cells in memory meet by uniting their kinds. Any others ask to be in memory too."""
        resizable = any(map(is_resizable, used))
        if lagging := [x for x in used if not is_stored(x) or is_resizable(x) != resizable]:
            tables = [x.value.node for x in used if is_resizable(x)]
            return self._unlike(values, [*storage_for(*lagging, is_resizable=resizable), *tables])
        kind = used[0].value.kind
        for cell in used[1:]:
            if conflict := kind.root.unite(cell.value.kind.root):
                self.conflicts.append(conflict)
                return Same(conflict)
        return Pointer(kind, values)

    def _group(self, values: Sequence[Value], used: list[Value]) -> Form | None:
        """The form of compound values that share a tag. Dicts may differ in their keys' order."""
        if isinstance(used[0], DictView) and len(set(map(_variety, used))) > 1:
            return None  # A view has one dict, so these make a choice.
        if all(isinstance(value, dict) and value.keys() == used[0].keys() for value in used):
            if any(type(value) is Unordered or list(value) != list(used[0]) for value in used):
                values = [
                    x if x is UNUSED else Unordered((k, x[k]) for k in used[0]) for x in values
                ]
                used = [value for value in values if value is not UNUSED]
        pieces = [split(value) for value in used]
        if not (pieces[0] and all(piece and piece[0] == pieces[0][0] for piece in pieces)):
            return None
        tag, count = pieces[0][0], len(pieces[0][1])
        rows = [piece[1] if (piece := split(value)) else [UNUSED] * count for value in values]
        return Compound(tag, [self.form(column) for column in zip(*rows, strict=True)])

    def freeze_copies(self) -> None:
        """Forbid writes to boxes that are only copies, and to the cells that they copy.

        A box replaces a cell only if the cell is new and has no other box. Otherwise a write to one
        would not be seen through the other.
        """
        for cell, boxes in self.sources.items():
            if cell.born < self._began or len(boxes) > 1 or cell.frozen:
                freeze(cell, cell.frozen or _COPIED)
                for box in boxes:
                    box.frozen = cell.frozen


def _contents_on(path: PathEnd, cell: Cell) -> Value:
    return entries(cell) if cell.owner else path.get(cell, cell.value)


def _tag_value(value: Value) -> Value:
    if isinstance(value, Mixed):
        return Number(value.tag, False)
    return UNUSED if value is UNUSED else tag_of(value)


def _holds_cells(value: Value) -> bool:
    return (
        isinstance(value, Cell)
        or any(map(_holds_cells, (split(value) or ((), ()))[1]))
        or isinstance(value, Choice)
    )


def _variety(value: Value) -> object:
    """A key that sorts values into a choice's options. Those of one variety share an option."""
    if number_type(value) in TAGS and not is_huge(value):
        return Number
    if isinstance(value, Array):
        return _ArrayVariety(value.node.dtype, value.node.ndim)
    if isinstance(value, Cell):
        return Cell, value.cls, getattr(value.factory, "definition", value.factory)
    if isinstance(value, DictView):
        return DictView, value.part, _variety(value.mapping)
    if type(value) is tuple:
        return _TupleVariety(len(value))
    if isinstance(value, Conflict):
        return type(value)
    return pieces[0] if (pieces := split(value)) else identity(value)


def _by_variety(value: Value) -> dict[object, tuple[Value, Value]]:
    """The flag and the value of each option. A plain value is one option, whose flag is true."""
    if isinstance(value, Choice):
        return {_variety(x): (flag, x) for flag, x in zip(value.flags, value.options, strict=True)}
    return {} if value is UNUSED else {_variety(value): (True, value)}


def aligned(objects: Sequence[Value]) -> list[Value]:
    """Objects' contents, with the attributes that only others have as unbound."""
    names = dict.fromkeys(name for x in objects if isinstance(x, dict) for name in x)
    return [{n: x.get(n, UNBOUND) for n in names} if isinstance(x, dict) else x for x in objects]


def _binding(value: Value) -> tuple[Value, Value]:
    """Whether a variable is bound, and its value if so."""
    if isinstance(value, MaybeBound):
        return value.is_bound, value.value
    if value is UNUSED:
        return UNUSED, UNUSED
    return (False, UNUSED) if value is UNBOUND else (True, value)


def _agreed(options: Sequence[Any]) -> Any:
    return options[0] if len(set(options)) == 1 else None


def walk(forms: Sequence[Form], *, enters_numbers: bool = True) -> Iterator[Form]:
    """The forms and all their parts, depth first. A box's content comes only the first time."""
    pending, seen = list(reversed(forms)), set()
    while pending:
        yield (form := pending.pop())
        if isinstance(form, Compound) and (enters_numbers or not isinstance(form, Tagged)):
            pending += reversed(form.parts)
        elif isinstance(form, Box) and form not in seen:
            seen.add(form)
            pending.append(form.content)


def has_hosts(forms: Sequence[Form]) -> bool:
    """Whether any part of these forms is a host value."""
    return any(isinstance(x, Compound) and x.tag[0] is Host for x in walk(forms))


def slots(forms: Sequence[Form]) -> list[Slot]:
    """The slots in the order that `nodes_on` and `instantiate` share."""
    return [form for form in walk(forms) if isinstance(form, Slot)]


def key_of_forms(forms: Sequence[Form], *, loosely: bool = False) -> Hashable:
    """A key that is equal for forms that are alike.

    `loosely` leaves out arrays' sizes and strides, and numbers' types.
    """
    boxes: dict[Box, int] = {}

    def key(form: Form) -> object:
        if isinstance(form, Same):
            return identity(form.value)
        if isinstance(form, Compound):
            return Slot if loosely and isinstance(form, Tagged) else form.tag
        if isinstance(form, Box):
            return form.model.cls, boxes.setdefault(form, len(boxes)), bool(form.frozen)
        if isinstance(form, Pointer):
            return form.kind.root.cls if loosely else form.kind.root
        if not loosely:
            return form.type, form.traits
        return (form.type.dtype, len(form.type.shape)) if isinstance(form.type, Ref) else Slot

    return tuple(map(key, walk(forms, enters_numbers=not loosely)))


def nodes_on(path: int, forms: Sequence[Form]) -> list[Node]:
    """The nodes that fill the slots on one of the paths."""

    def node(slot: Slot) -> Node:
        value, type_ = slot.values[path], slot.type
        if value is UNUSED:
            return placeholder(type_)
        if isinstance(slot, Pointer):
            return value.value.node  # type: ignore[no-any-return]
        if isinstance(type_, Ref):
            return with_type(value.node, type_)
        return converted(value, type_.dtype)  # type: ignore[attr-defined]

    return [node(slot) for slot in slots(forms)]


def _array(node: Node, is_writable: Any, is_c_ordered: bool, sizes: tuple[Any, ...]) -> Array:
    for axis, size in zip((n for n, x in enumerate(node.shape) if x is None), sizes, strict=True):
        node = node if size is None else assume_size(node, size, axis=axis)
    return Array(node, is_writable, is_c_ordered)


def instantiate(
    forms: Sequence[Form], nodes: Sequence[Node], *, path: int | None = None
) -> list[Value]:
    """Values of these forms, whose slots hold `nodes`.

    If they are known to come by one `path`, a mixed number keeps only that path's classes.
    """
    remaining, cells = iter(nodes), dict[Box, Cell]()

    def value(form: Form) -> Value:
        if isinstance(form, Same):
            return form.value
        if isinstance(form, Compound):
            whole = assemble(form.tag, [value(part) for part in form.parts])
            if path is not None and isinstance(form, Tagged) and isinstance(whole, Mixed):
                return whole.among([TAGS[type_] for type_ in by_type(form.values[path])])
            return whole
        if isinstance(form, Pointer):
            return form.kind.root.cell_at(next(remaining))
        if isinstance(form, Slot):
            if isinstance(form.type, Ref):
                return _array(next(remaining), *form.traits)
            return number(next(remaining), is_python=form.traits[0])
        if form not in cells:
            cells[form] = cell = new_cell(UNUSED, form.model.cls, form.model.name)
            cell.frozen, cell.sites, cell.factory = form.frozen, form.sites, form.model.factory
            cell.value, cell.is_stand_in = value(form.content), form.is_stand_in
        return cells[form]

    return [value(form) for form in forms]


def stand_in(form: Form) -> Value:
    """A value of this form whose nodes are in no graph, so that it outlives an attempt."""

    def detached(part: Form) -> Form:
        if isinstance(part, Tagged):
            return Tagged(part.tag, list(map(detached, part.parts)))
        if isinstance(part, Same) and isinstance(part.value, Number):
            return Slot(part.value.node.type, (part.value.is_python,), ())
        if type(part) is Slot and isinstance(part.type, Ref):
            return Slot(part.type, (*part.traits[:2], (None,) * len(part.traits[2])), ())
        return part

    forms = [detached(form)]
    nodes = [Node(UNIT if isinstance(x, Pointer) else x.type, None) for x in slots(forms)]
    return instantiate(forms, nodes)[0]
