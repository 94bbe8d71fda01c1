"""Turns a host op's operands into nodes, and into functions that make real objects of those."""

from __future__ import annotations

import ast
import copy
import functools
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType, MethodType, NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anfora.analysis.aliases import base_of
from anfora.boundary.fields import ITEMS, blank_instance, container_base, slot_names
from anfora.boundary.host_state import HostState
from anfora.boundary.random_sources import family_of
from anfora.frontend.flow.branches import always_live
from anfora.frontend.flow.fallbacks import require_whole
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.flow.storage import is_always_empty, number_columns
from anfora.frontend.inputs.marshal import Route
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.python.array_likes import is_adopted
from anfora.frontend.python.attributes import get_attribute
from anfora.frontend.python.containers import method_of
from anfora.frontend.python.iteration import for_each, remainder
from anfora.frontend.source.locate import is_library
from anfora.frontend.state import kinds
from anfora.frontend.state.checks import require_supported
from anfora.frontend.state.classes import is_cython_function
from anfora.frontend.state.hosting import ByName, Conduct, Hosting
from anfora.frontend.state.intrinsic_table import INTRINSICS
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse, storage_for, usable
from anfora.frontend.state.trace import call, contents, current, entries, held
from anfora.frontend.state.values import (
    CONTAINERS,
    MAPPINGS,
    SETS,
    UNBOUND,
    Array,
    Caught,
    Cell,
    Choice,
    Closure,
    DictView,
    Escaped,
    Host,
    Indexed,
    Iterator,
    Method,
    Mixed,
    Number,
    Raisable,
    Range,
    Text,
    Value,
    class_of,
    describe,
    is_resizable,
    is_static,
    is_stored,
    tag_of,
)
from anfora.ir import Node, integer
from anfora.ir.types import FLOAT, INT
from anfora.library.core.by_name import real_class
from anfora.ops.arrays.memory import load
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import parts_of_complex
from anfora.ops.tables import read_field
from anfora.support.write_detection import Pages


class Given(NamedTuple):
    """What one run of an op has been given."""

    words: Sequence[int]
    reals: Sequence[float]
    arrays: Sequence[Any]
    """They are only lent, so an operand gets a copy."""
    host: HostState
    tracked: dict[int, Any]
    """The objects that have been made for the tracked operands, by their numbers."""
    pages: dict[int, Pages] | None = None
    """If any write to an array of floats must show, the memory of each such copy, by its id."""


Maker: TypeAlias = Callable[[Given], Any]


class Operands(NamedTuple):
    """What an op needs to know of its operands as it runs. See `Boxer`."""

    make: Maker
    """Gives the callee, the arguments and the keyword arguments."""
    handles: Sequence[int]
    constants: Sequence[Any]
    copied: Sequence[int]
    """The numbers of the tracked operands that are mutable copies."""
    are_real: frozenset[int]
    is_varied: bool
    has_floats: bool
    routes: Mapping[int, Route]
    """For each tracked array that is a view of an input, the route to that input."""

    def host_values(self, given: Given) -> list[Any]:
        found = [given.host.object_of(given.words[n]) for n in self.handles]
        return [x for x in found if type(x) is not GatheredRows]


class Boxer:
    """Boxes the operands of one op.

    Arrays, floats and containers are *tracked*: the op may give them back, change or keep them.
    """

    def __init__(self, hosting: Hosting, inputs: Parameters) -> None:
        self._hosting, self._inputs = hosting, inputs
        self.words: list[Node] = []
        self.reals: list[Node] = []
        self.arrays: list[Node] = []
        self.tracked: list[Value] = []
        self.are_real: set[int] = set()
        """The numbers of the tracked operands that are the caller's own objects, and not copies."""
        self.handles: list[int] = []
        """The places among the words of the host values' handles."""
        self.constants: list[Any] = []
        """The real objects through which the op may reach the caller's state."""
        self.closures: list[Closure] = []
        self.is_varied = False
        self._makers: dict[int, Maker] = {}
        self._met: list[Value] = []

    def box_call(
        self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Operands:
        parts = self._each([callee, tuple(args), tuple(kwargs.values())])

        def make(given: Given) -> Any:
            function, positional, values = parts(given)
            return function, positional, dict(zip(kwargs, values, strict=True))

        mutable = (n for n, x in enumerate(self.tracked) if isinstance(x, (Array, Cell)))
        copied = [n for n in mutable if n not in self.are_real]
        has_floats = any(x.dtype.kind == "f" for x in (*self.reals, *self.arrays))
        facts = frozenset(self.are_real), self.is_varied, has_floats
        bases = {n: base_of(x.node) for n, x in enumerate(self.tracked) if isinstance(x, Array)}
        inputs = self._inputs.arrays
        routes = {n: inputs[base].route for n, base in bases.items() if base in inputs}
        return Operands(make, self.handles, self.constants, copied, *facts, routes)

    def box(self, value: Value) -> Maker:
        if isinstance(value, Cell) and isinstance(value.value, Escaped):
            value = value.value.host
        if is_static(usable(value)):
            self.constants += [] if isinstance(value, (str, int, float, NoneType)) else [value]
            return lambda _: value
        if isinstance(value, (tuple, slice)):
            parts = self._each(
                value if isinstance(value, tuple) else (value.start, value.stop, value.step)
            )
            cls = type(value)
            return lambda x: slice(*parts(x)) if cls is slice else tuple.__new__(cls, parts(x))
        if id(value) not in self._makers:
            if any(value is other for other in self._met):
                refuse(f"{describe(value)} holds itself, and so cannot be handed to CPython")
            box = getattr(self, f"_{type(value).__name__}", self._unfit)
            self._met.append(value)  # Its id must not pass to another.
            if isinstance(value, (Array, Cell)) or (
                type(value) is Number and value.node.dtype.kind in "fc"
            ):
                self._makers[id(value)] = self._tracked(value, box)
            else:
                self._makers[id(value)] = box(value)
        return self._makers[id(value)]

    def _each(self, values: Sequence[Value]) -> Callable[[Given], list[Any]]:
        makers = list(map(self.box, values))
        return lambda given: [make(given) for make in makers]

    def _unfit(self, value: Value) -> Maker:
        refuse(f"{describe(value)} cannot be handed to CPython")

    def _tracked(self, value: Value, box: Callable[[Value], Maker]) -> Maker:
        number = len(self.tracked)
        self.tracked.append(value)
        make = box(value)

        def once(given: Given) -> Any:
            if number not in given.tracked:
                given.tracked[number] = make(given)
            return given.tracked[number]

        return once

    def _word(self, node: Node) -> int:
        self.words.append(cast(node, dtype=INT))
        return len(self.words) - 1

    # A method such as `_Array` boxes the abstract values of that class.

    def _Number(self, value: Number) -> Maker:
        cls, dtype = class_of(value), value.node.dtype
        if dtype.kind in "biu":
            n = self._word(value.node)
            return lambda x: cls(x.words[n] % 2**64 if dtype == np.uint64 else x.words[n])
        parts = parts_of_complex(value.node) if dtype.kind == "c" else (value.node,)
        n = len(self.reals)
        self.reals += (cast(part, dtype=FLOAT) for part in parts)
        if dtype.kind == "c":
            return lambda x: cls(complex(*x.reals[n : n + 2]))
        return lambda x: cls(x.reals[n])

    def _Mixed(self, value: Mixed) -> Maker:
        n, options = self._word(value.tag), {tag_of(x): self.box(x) for x in value.options}
        return lambda given: options[given.words[n]](given)

    def _Choice(self, value: Choice) -> Maker:
        if any(isinstance(option, (Array, Cell, tuple)) for option in value.options):
            self._unfit(value)
        pairs = list(zip(map(self.box, value.flags), map(self.box, value.options), strict=True))
        return lambda given: next(make for flag, make in pairs if flag(given))(given)

    def _Array(self, value: Array) -> Maker:
        make = self._tensor(load(value.node))

        def array(given: Given) -> Any:
            made = make(given)
            if given.pages is not None and made.dtype.kind in "fc" and made.size:
                made = (pages := Pages(made.nbytes)).copy_of(made)
                given.pages[id(made)] = pages
            made.flags.writeable = value.is_writable is not False
            return made

        return array

    def _tensor(self, tensor: Node) -> Maker:
        n, dtype = len(self.arrays), tensor.dtype
        self.arrays += parts_of_complex(tensor) if dtype.kind == "c" else [tensor]

        def make(given: Given) -> Any:
            made = np.array(given.arrays[n], dtype)
            if dtype.kind == "c":
                made.imag = given.arrays[n + 1]
            return made

        return make

    def _Host(self, value: Host) -> Maker:
        n = self._word(node_of(value.handle))
        if not family_of(value.cls):  # A source of random numbers leads to nothing else.
            self.handles.append(n)
            self.is_varied |= value.is_varied
        return lambda given: given.host.object_of(given.words[n])

    def _Caught(self, value: Caught) -> Maker:
        return self.box(value.on_host())

    def _Raisable(self, value: Raisable) -> Maker:
        args = self._each(value.args)
        return lambda given: value.cls(*args(given))

    def _Range(self, value: Range) -> Maker:
        parts = self._each([value.start, value.count, value.step])

        def make(given: Given) -> range:
            start, count, step = parts(given)
            return range(start, start + count * step, step)

        return make

    def _Text(self, value: Text) -> Maker:
        require_whole(value)
        numbers = self._each(value.numbers)
        return self._unfit(value) if value.omitted else lambda x: value.template.format(*numbers(x))

    def _Method(self, value: Method) -> Maker:
        if isinstance(name := value.function, ByName):
            receiver = self.box(value.receiver)
            return lambda given: getattr(receiver(given), name.name)
        parts = self._each([value.function, value.receiver])
        is_users = isinstance(value.function, FunctionType) and not is_library(value.function)
        if value.function in INTRINSICS or not (is_users or is_cython_function(value.function)):
            self._unfit(value)
        return lambda given: MethodType(*parts(given))

    def _Iterator(self, value: Iterator) -> Maker:
        """Only one whose items take no code to make, as they are all made now."""
        if not isinstance(remainder(value), Indexed):
            self._unfit(value)
        items = self.box(call(list, value))
        return lambda given: iter(items(given))

    def _DictView(self, value: DictView) -> Maker:
        """A view of a dict, as a view of a copy."""
        items = self.box(call(list, value))
        if value.part == "keys":
            return lambda given: dict.fromkeys(items(given)).keys()
        return lambda given: dict(enumerate(items(given))).values()

    def _Closure(self, value: Closure) -> Maker:
        definition = value.definition
        if definition.is_library or any(
            isinstance(x, ast.Nonlocal) for x in ast.walk(definition.node)
        ):
            self._unfit(value)
        self.closures.append(value)
        real = value.namespace.function
        self.constants.append(real)
        pairs = zip(definition.free, value.cells, strict=True)
        own = {name: held(cell) for name, cell in pairs if isinstance(cell, Cell)}
        if any(x is value or x is UNBOUND for x in own.values()):
            self._unfit(value)
        outer = dict(zip(real.__code__.co_freevars, real.__closure__ or (), strict=True))
        code = _code_of(definition, tuple(x for x in definition.free if x in own or x in outer))
        pairs = zip(definition.named, value.defaults, strict=True)
        defaults = {name: x for name, x in pairs if x is not UNBOUND}
        variables, given_defaults = (self._each([*x.values()]) for x in (own, defaults))
        attributes = contents(value.attributes) if value.attributes else {}
        given_attributes = self._each([*attributes.values()])

        def make(given: Given) -> FunctionType:
            cells = outer | dict(zip(own, map(CellType, variables(given)), strict=True))
            made = FunctionType(
                code, real.__globals__, closure=tuple(cells[x] for x in code.co_freevars)
            )
            known = dict(zip(defaults, given_defaults(given), strict=True))
            made.__defaults__ = tuple(known[x] for x in definition.positional if x in known) or None
            named = {x: known[x] for x in definition.keyword_only if x in known}
            made.__kwdefaults__ = named or None
            vars(made).update(zip(attributes, given_attributes(given), strict=True))
            return made

        return make

    def _Cell(self, cell: Cell) -> Maker:
        number = len(self.tracked) - 1
        if is_adopted(cell):
            fields, cls = entries(cell), cell.cls
            values = self._each(list(fields.values()))
            return lambda x: cls._real(dict(zip(fields, values(x), strict=True)))  # type: ignore[union-attr]
        if real_class(cell.cls):
            self._unfit(cell)
        if is_stored(cell):
            return self._stored(cell, number)
        if cell.born < 0:
            self.are_real.add(number)
            return self.box(self._inputs.host_value(cell.sites[0]))  # type: ignore[arg-type]
        if cell.is_stand_in:
            cause = "this may be one of the caller's containers, and CPython would only get a copy"
            refuse(cause, blame=storage_for(cell, is_resizable=False))
        return self._copy_of(cell)

    def _stored(self, cell: Cell, number: int) -> Maker:
        identity = read_field(cell.value.node, integer(0), kinds.IDENTITY)
        kind = cell.value.kind.root
        n = self._word(identity)
        if any(kind is other.root for root in self._inputs.roots for other in root.kinds):
            message = "a container that was made in compiled code cannot be handed to CPython here"
            require_supported(identity > 0, ValueError, message)
            self.are_real.add(number)
            current().usage.hands_over_tables = True
            local = None
        else:
            local = self._rows(cell) if is_resizable(cell) else self._copy_of(cell)

        def make(given: Given) -> Any:
            if local and not given.words[n]:
                return local(given)
            return given.host.surroundings.originals[given.words[n]].container

        return make

    def _copy_of(self, cell: Cell) -> Maker:
        content, cls, factory = contents(cell), class_of(cell), self.box(cell.factory)
        if isinstance(content, tuple):
            items = self._each(content)
            return lambda x: deque(items(x), factory(x)) if cls is deque else cls(items(x))
        content = {key: item for key, item in content.items() if item is not UNBOUND}
        items = self._each(list(content.values()))
        self.constants.append(cls)
        return lambda x: _filled(cls, factory(x), dict(zip(content, items(x), strict=True)))

    def _rows(self, cell: Cell) -> Maker:
        """A resizable container. Unless its rows are numbers, a loop hands them over one by one."""
        cls, factory = class_of(cell), self.box(cell.factory)
        if cls in SETS:
            self._unfit(cell)
        if cls is deque:
            parts = self._each([call(list, cell), get_attribute(cell, "maxlen")])
            return lambda given: deque(*parts(given))
        if is_always_empty(cell):
            return lambda x: _filled(cls, factory(x), {}) if cls in MAPPINGS else cls()
        if (columns := number_columns(cell)) and columns.tags is None:
            numbers, ((_, is_python),) = self._tensor(columns.wide), columns.types
            return lambda x: cls(numbers(x).tolist() if is_python else numbers(x))
        gathered = self._hosting.call(GatheredRows, (), conduct=Conduct.PURE, gives=GatheredRows)

        def add(row: Value) -> None:
            self._hosting.call(
                GatheredRows.append, (gathered, row), conduct=Conduct.GATHER, gives=NoneType
            )

        for_each(
            call(method_of(cell, "items"), cell) if cls in MAPPINGS else cell,
            add,
            LoopControl(lambda: False, always_live),
        )
        rows = self.box(gathered)
        return lambda x: (
            _filled(cls, factory(x), dict(rows(x))) if cls in MAPPINGS else cls(rows(x))
        )


class GatheredRows(list[Any]):
    """The rows of a container, while they are gathered in CPython."""


def _filled(cls: Any, factory: Any, items: dict[Any, Any]) -> Any:
    if cls in CONTAINERS:
        return defaultdict(factory, items) if cls is defaultdict else cls(items)
    base: Any = container_base(cls)
    made = blank_instance(cls)
    for name, item in items.items():
        if name is ITEMS:
            base.__init__(made, item)
        elif name in slot_names(cls):
            object.__setattr__(made, name, item)
        else:
            vars(made)[name] = item
    return made


@functools.lru_cache(maxsize=256)
def _code_of(definition: Any, captured: tuple[str, ...]) -> CodeType:
    """The code of a local function, compiled within one whose variables are those it captures."""
    node = copy.copy(definition.node)
    node.args = copy.copy(node.args)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kw_defaults)
    node.decorator_list = []
    module = ast.parse(f"def outer({', '.join(captured)}): pass")
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    module.body[0].body = [statement]  # type: ignore[attr-defined]
    outer = next(
        x for x in compile(module, definition.file, "exec").co_consts if isinstance(x, CodeType)
    )
    return [x for x in outer.co_consts if isinstance(x, CodeType)][-1]
