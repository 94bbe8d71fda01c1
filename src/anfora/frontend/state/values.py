"""Abstract values: what the front end knows of a Python object.

Anything immutable that is known at compile time stands for itself: numbers, strings, None, types,
functions. Tuples and slices do too, and may hold abstract values. The rest are these classes.
"""

from __future__ import annotations

import enum
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from anfora.errors import Position
from anfora.frontend.state.refusal_error import RefusalError
from anfora.ir import Constant, Node, active_builder
from anfora.ir.types import BOOL, COMPLEX, DTYPES, FLOAT, INT, DType
from anfora.library.core.by_name import real_class
from anfora.support.frozen import frozen

if TYPE_CHECKING:
    from anfora.frontend.state.kinds import Kind

Value: TypeAlias = Any
"""An abstract value: an `Abstract`, a constant, or a tuple or slice of abstract values."""
Site: TypeAlias = object
"""Names a place in the user's code, or an input. It is the same in each attempt."""

MAPPINGS, SETS = (dict, defaultdict, OrderedDict, Counter), (set, frozenset)
KEYED = (*MAPPINGS, *SETS)
SEQUENCES = (list, deque, tuple)
"""A tuple is a cell only if its length is left to the running program, as by `zip(*rows)`."""
CONTAINERS = (*SEQUENCES, *KEYED)

PYTHON_DTYPES: dict[type, DType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
PYTHON_CLASSES: dict[DType, type] = {dtype: cls for cls, dtype in PYTHON_DTYPES.items()}

NumberType: TypeAlias = tuple[DType, bool]
"""A number's dtype, and whether it is Python's."""
TAG: DType = np.dtype(np.uint8)
TAGS: dict[NumberType, Any] = {
    type_: TAG.type(n)
    for n, type_ in enumerate(
        [(dtype, True) for dtype in PYTHON_CLASSES]
        + [(dtype, False) for dtype in sorted(DTYPES, key=lambda dtype: dtype.num)]
    )
}
"""The tag that stands for each type of number in a `Mixed`."""


class Abstract:
    """A value that is not known at compile time, or not the real object."""


class Missing(enum.Enum):
    UNBOUND = "a variable that has no value"
    UNUSED = "what a variable holds on a path from which it is never read"


UNBOUND, UNUSED = Missing
WHOLE, LENGTH, ORDER = object(), object(), object()
"""Pseudo-keys for `note_use`: all of the contents, the length, and the order of attributes."""
QUIET: Any = Abstract()
"""A context manager that changes nothing that compiled code does."""


@frozen
class Number(Abstract):
    """A scalar that only the running program knows."""

    node: Node
    is_python: bool
    """A Python bool, int, float or complex, rather than a NumPy scalar."""


@frozen
class Mixed(Number):
    """A number of one of several classes: the one that `tag` names, as in `TAGS`.

    `node` is its value in a dtype that all share, which may have lost digits or wrapped around.
    See Note [Mixed numbers].
    """

    tag: Node
    options: tuple[Value, ...]
    """The number as each of its possible classes, in the order of their tags."""

    def among(self, tags: Container[Any]) -> Value:
        """The same number, where it is known to have one of these tags."""
        kept = tuple(x for x in self.options if tag_of(x) in tags) or self.options
        return kept[0] if len(kept) == 1 else replace(self, options=kept)


@frozen
class Array(Abstract):
    """An `ndarray`."""

    node: Node
    """A reference to its memory."""
    is_writable: bool | None = True
    """None if it depends on the path."""
    is_c_ordered: bool = True
    """Whether NumPy's own array is sure to have its strides in descending order."""

    def view(self, node: Node, *, keeps_order: bool = True) -> Array:
        """The array for `node`, which is a view of this one."""
        return Array(node, self.is_writable, (self.is_c_ordered and keeps_order) or node.ndim < 2)


@dataclass(eq=False)
class Cell(Abstract):
    """A mutable place, tracked by identity. `state/trace.py` makes and writes these.

    A variable's cell has no class. A list's holds a tuple of its items, and a dict's or an
    object's holds a dict that is never changed in place. A set is a dict of Nones. Any of these
    holds a `Stored` instead if its contents can only be followed at run time.
    """

    value: Value
    born: int
    """When it was made, by `Trace.clock`. It is -1 for one that exists before the call."""
    cls: type | None = None
    name: str = ""
    frozen: str | None = None
    """Why it must not be written, if it has a copy that would not see the write."""
    sites: tuple[Site, ...] = ()
    """Where it may have been made."""
    factory: Value = None
    """A defaultdict's `default_factory`, or the `maxlen` of a deque that is not resizable."""
    is_stand_in: bool = False
    """Whether it is a copy of a container that may be the caller's."""
    owner: Cell | None = None
    """The object whose `__dict__` this is."""


@frozen
class Stored(Abstract):
    """The contents of a cell that lives in memory: its table, and its kind. See Note [Kinds]."""

    node: Node
    kind: Kind


@frozen
class Choice(Abstract):
    """One of several unlike values: the one whose flag, a bool, is true at run time."""

    flags: tuple[Value, ...]
    options: tuple[Value, ...]


class Unordered(dict[Any, Any]):
    """A dict's or an object's contents, after paths met that had the keys in different orders."""


@frozen
class Closure(Abstract):
    """A Python function: its `Definition`, its `Namespace`, and the cells that it captures."""

    definition: Any
    namespace: Any
    cells: tuple[Cell | Missing, ...]
    """One for each of the definition's `free` names. `UNUSED` for a name in the namespace."""
    defaults: tuple[Value, ...]
    """One for each of the definition's `named` parameters. `UNBOUND` for one with no default."""
    attributes: Cell | None = None
    """A dict of them, if the code that defines the function assigns any."""


@frozen
class Method(Abstract):
    """A bound method."""

    function: Value
    receiver: Value


@frozen
class Super(Abstract):
    """What `super()` gives: the receiver, with its classes up to `owner` hidden."""

    owner: type
    receiver: Value


@frozen
class Derivative(Abstract):
    """What `grad` or `value_and_grad` gives in compiled code. Its function may be a closure."""

    argnums: int | tuple[int, ...]
    has_aux: bool
    with_value: bool
    function: Value


@frozen
class Range(Abstract):
    """A `range` that depends on run-time values. `count` is its length."""

    start: Value
    count: Value
    step: Value


@frozen
class Indexed(Abstract):
    """An iterable whose items can be had by position."""

    length: Callable[[], Value]
    item: Callable[[Value], Value]
    is_uniform: bool
    """Whether a position may be a run-time value. If not, a loop over it is unrolled."""
    may_change: bool = False
    """Whether a loop must ask for the length again after each trip."""
    most: Callable[[], int] | None = None
    """Gives a constant that the length does not exceed."""
    to_roll: Callable[[], set[Any]] = set
    """Gives the blame that would make it uniform, and so spare unrolling. It may be empty."""


@frozen
class DictView(Abstract):
    """What a dict's method `keys`, `values` or `items` gives. `part` is that name."""

    part: str
    mapping: Value


@frozen
class Iterator(Abstract):
    """An iterator, which can be consumed once."""

    source: Any
    """An `Indexed`, or a function that interprets a given loop body for each item."""
    is_used: Cell
    """Holds whether a loop has consumed it."""
    taken: Cell
    """Holds how many items `next` has taken from an `Indexed` source."""
    is_long: bool
    """Whether a list of its items is known to need to be resizable."""


@frozen
class MaybeBound(Abstract):
    """A variable or attribute that has a value on some paths only. `is_bound` is a bool."""

    is_bound: Value
    value: Value


@frozen
class Conflict(Abstract):
    """What a cell holds after paths met with unlike values. Reading it is refused."""

    cause: str
    advice: str
    position: Position | None
    blame: frozenset[Any] = field(default=frozenset(), compare=False)
    is_opaque: bool = False
    """Whether it stands for an input that compiled code cannot use, and may never need."""
    fallbacks: tuple[Any, ...] = field(default=(), compare=False)


@frozen
class Host(Abstract):
    """A Python object that only CPython works on. Compiled code passes its handle around."""

    cls: type
    unopened: Site
    """The input that it is, if that could be described after all. Otherwise None."""
    is_varied: bool
    """Whether it lies within an argument that is being differentiated."""
    handle: Value
    """A Python int: see `boundary/host_state.py`."""


@frozen
class Escaped(Conflict):
    """What a cell holds once a host op has changed or kept its copy, which `host` now is."""

    host: Host | None = None


@frozen
class InCell(Conflict):
    """A field of the caller's object that has memory of its own. Only `held` can read it."""

    number: Number | None = None
    """Its node is the reference."""


@frozen
class Opening:
    """Blame that asks for an input to be described, now that the code has touched it."""

    site: Site


@frozen
class Text(Abstract):
    """A string that `str.format` makes of run-time numbers, to raise, print or return."""

    template: str
    omitted: str | None
    """Describes a value that could not be formatted. An exception may omit it, but not `print`."""
    numbers: tuple[Value, ...]


@frozen
class Raisable(Abstract):
    """An exception that has been constructed, and not yet raised."""

    cls: type[BaseException]
    args: tuple[Value, ...]


@frozen
class Caught(Abstract):
    """The exception that a handler has, or its traceback. Only its class can be examined."""

    cls: type[Any]
    raise_again: Callable[[], None]
    on_host: Callable[[], Value]
    """Gives the exception as a host value."""


def number(node: Node, *, is_python: bool) -> Value:
    """The abstract value of a scalar node. A constant node gives a real number."""
    if isinstance(node, Constant):
        return node.value.item() if is_python else node.value
    return Number(node, is_python)


def python_number(node: Node) -> Value:
    return number(node, is_python=True)


def number_type(value: Value) -> NumberType | None:
    """The type of a number, or None for anything else. A mixed number has that of its wide node."""
    if isinstance(value, Number):
        return value.node.dtype, value.is_python
    if (dtype := PYTHON_DTYPES.get(type(value))) is not None:
        return dtype, True
    return (value.dtype, False) if isinstance(value, (np.number, np.bool_)) else None


def tag_of(value: Value) -> Any:
    """The tag of a number that is not mixed."""
    return TAGS[number_type(value)]  # type: ignore[index]


def is_huge(value: Value) -> bool:
    """Whether this is an int that only a constant can be, as it needs over 64 bits."""
    return type(value) is int and not -(2**63) <= value < 2**63


def unwrapped(value: Value) -> Value:
    """The number that a member of an `IntEnum`, or of any enum of numbers, also is."""
    return (
        value.value if isinstance(value, enum.Enum) and isinstance(value, (int, float)) else value
    )


def is_integer(value: Value) -> bool:
    """Whether this is an integer on every path. Python's bool counts, but NumPy's does not."""
    if isinstance(value, Mixed):
        return all(map(is_integer, value.options))
    type_ = number_type(unwrapped(value))
    return type_ is not None and (type_[0].kind in "iu" or type_ == (BOOL, True))


def is_static(value: Value) -> bool:
    """Whether a value is known in full at compile time."""
    if isinstance(value, tuple):
        return all(map(is_static, value))
    if isinstance(value, slice):
        return is_static((value.start, value.stop, value.step))
    return not isinstance(value, Abstract)


def is_a(value: Value, cls: type) -> bool:
    """Whether this is a container of exactly the class `cls`."""
    return isinstance(value, Cell) and value.cls is cls


def is_one_of(value: Value, classes: tuple[type, ...]) -> bool:
    """Whether this is a container whose exact class is among `classes`."""
    return isinstance(value, Cell) and value.cls in classes


def is_choice_of_arrays(value: Value) -> bool:
    """Whether this is an array whose dtype depends on the path."""
    options = value.options if isinstance(value, Choice) else (None,)
    return all(isinstance(x, Array) for x in options) and len({x.node.ndim for x in options}) == 1


def is_stored(value: Value) -> bool:
    """Whether this is a cell that lives in memory."""
    return isinstance(value, Cell) and isinstance(value.value, Stored)


def is_resizable(value: Value) -> bool:
    """Whether this is a container whose length only the running program knows."""
    return is_stored(value) and value.value.kind.root.is_resizable


def refuse_host(value: Host) -> NoReturn:
    blame = [Opening(value.unopened)] * (value.unopened is not None)
    cause = f"{describe(value)} is not supported here"
    raise RefusalError(cause, active_builder().position, "", blame)


def class_of(value: Value) -> type:
    """What `type(value)` would be in Python, for a value that is neither a choice nor mixed.

    Code that asks this of a host value has no case for one, so that is refused.
    """
    if isinstance(value, Host):
        refuse_host(value)
    if isinstance(value, Number):
        return PYTHON_CLASSES[value.node.dtype] if value.is_python else value.node.dtype.type
    if isinstance(value, (Cell, Raisable, Caught)) and value.cls is not None:
        return value.cls
    return _CLASSES.get(type(value), type(value))


_CLASSES: dict[type, type] = {
    Array: np.ndarray,
    Closure: type(lambda: None),
    Derivative: type(lambda: None),
    Method: type(Array(Constant(0)).view),
    Range: range,
    Iterator: GeneratorType,
    DictView: type({}.values()),
    Super: super,
    Text: str,
}


def describe(value: Value) -> str:
    """A phrase for messages, such as "a 2-d float64 array"."""
    if isinstance(value, Array):
        return f"a {value.node.ndim}-d {value.node.dtype} array"
    if value is None or isinstance(value, str):
        return repr(value)
    if isinstance(value, (Choice, Mixed)):
        shown = [*map(describe, value.options[:3]), *["another"] * (len(value.options) > 3)]
        return " or ".join(shown)
    if isinstance(value, Host):
        return f"an object of class {value.cls.__name__}"
    if isinstance(value, Cell) and (real := real_class(value.cls)):
        return f"an object of class {real.__name__}"
    if isinstance(value, DictView):
        return "a view of a dict"
    items = value.value if isinstance(value, Cell) else value
    name = class_of(value).__name__
    article = "an" if name[0] in "aeioAEIO" else "a"
    if isinstance(items, dict) and len(items) < 9:
        parts = "keys" if issubclass(class_of(value), KEYED) else "attributes"
        return f"{article} {name} with the {parts} {list(items)}"
    return f"{article} {name} of {len(items)}" if isinstance(items, tuple) else f"{article} {name}"
