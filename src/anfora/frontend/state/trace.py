"""The state of one attempt: its cells, and the log by which a region's writes are undone."""

from __future__ import annotations

import ast
import itertools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from anfora.errors import Position
from anfora.frontend.state import size_limits
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.classes import has_lifetime_hooks
from anfora.frontend.state.entry_graph import EntryGraph
from anfora.frontend.state.folding import GUARD
from anfora.frontend.state.hosting import Hosting
from anfora.frontend.state.outside import Outside
from anfora.frontend.state.plan import Plan
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import refuse, storage_for, usable
from anfora.frontend.state.values import (
    ORDER,
    UNBOUND,
    WHOLE,
    Array,
    Cell,
    InCell,
    MaybeBound,
    Number,
    Site,
    Stored,
    Unordered,
    Value,
)
from anfora.ir import Apply, Builder, Graph, Node, active_builder
from anfora.ops.arrays.memory import load

_CURRENT: ContextVar[Trace] = ContextVar("anfora.trace")
current = _CURRENT.get
"""Gives the `Trace` in progress."""
UNCERTAIN_ATTRIBUTES = "which attributes this object has depends on the path taken"


@dataclass
class Usage:
    """What the code was seen to use, which the finished translation must allow for."""

    uses_mpi: bool = False
    has_traps: bool = False
    has_host_ops: bool = False
    has_imports: bool = False
    """Whether the user's code imports a module, which another process may have to do again."""
    has_members: bool = False
    """Whether part of a host value is read as a lookup: see `host/members.py`."""
    has_unknown_code: bool = False
    """Whether one of the host ops so far may do anything."""
    hands_over_tables: bool = False
    """Whether a host op gets one of the caller's containers that live in memory."""
    comparisons: set[Position] = field(default_factory=set)
    """The positions of the comparisons in the user's own code, for the zero-derivative warning."""
    cached_calls: dict[Any, Position | None] = field(default_factory=dict)
    """The cached functions that are called before the code runs, and where they are used."""
    used_keys: dict[Site, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """The keys that are read or assigned, in each of the caller's containers."""


@dataclass
class HeldCall:
    """A call that a solver makes of the user's function, as often as it needs."""

    began: int
    change: Position | None = None
    """Where it changes a variable or a container that is older than itself, if it does."""


class Trace:
    """One attempt at a translation. `current()` gives the one in progress.

    `call` is `call_value` of `frontend/calls.py`, and `settle` that of `flow/storage.py`. They are
    passed in, since those modules import this one.
    """

    def __init__(
        self,
        plan: Plan,
        entry: EntryGraph,
        outside: Outside,
        call: Callable[..., Value],
        settle: Callable[[Cell], Cell],
    ) -> None:
        self.plan, self.entry, self.outside = plan, entry, outside
        self.call, self.settle = call, settle
        self.usage = Usage()
        self.obstacles: list[RefusalError] | None = None
        """The refusals so far, if this attempt only surveys them, and passes over each."""
        self.hosting: Hosting | None = None
        """None if the translation is strict. Ask `host` for it."""
        self.discarded: tuple[Site, Value] = None, None
        """The site and the callee of the last call whose result a statement throws away."""
        self.clock = itertools.count()
        """Orders the births of cells and the starts of regions."""
        self.site: Site = None
        """The expression being interpreted, with the calls that led to it."""
        self.frame: Any = None
        """The `Frame` of that expression."""
        self.position: Position | None = entry.graph.output.position
        """The user's line that was reached last, for the report of an internal error."""
        self.depth = 0
        """How many expressions the present one lies within."""
        self.undo_logs: list[dict[Cell, Value]] = [{}]
        """For each enclosing region, what the cells that it has written held before."""
        self.writes: list[tuple[object, str, Any]] = []
        """Each attribute of an abstract value that has changed, as it was. See Note [Resuming]."""
        self.handled: list[Any] = []
        """The exceptions of the enclosing handlers, those of callers too, for a bare `raise`."""
        self.births: dict[Site, int] = {}
        """When each site first made a cell, or was interpreted with a fallback on offer."""
        self.conditions: list[Node] = []
        """Those of the enclosing branches."""
        self.facts: ChainMap[Node, bool] = ChainMap()
        """The conditions that the enclosing branches have decided."""
        self.implications: dict[tuple[Node, bool], dict[Node, bool]] = {}
        """For a condition and its truth, the truths of other conditions that follow."""
        self.activations: list[Any] = []
        """The calls that are being interpreted, outermost first."""
        self.specialisations: dict[object, Any] = {}
        """The graphs made for recursive and outlined functions, by signature."""
        self.helpers: dict[object, Any] = {}
        """What has been seen of each of the user's functions. See Note [Outlining]."""
        self.loop_histories: list[Any] = []
        """For each enclosing loop, what it carried last time. See Note [Loop carries]."""
        self.derivatives: int = 0
        """How many derivatives the present code lies within."""
        self.derivative_regions = 0
        self.held: HeldCall | None = None
        """The enclosing call whose results are constant to derivatives. See Note [Solutions]."""
        self.adoptions: dict[Value, tuple[Value, Graph]] | None = None
        """Within a solver, what each host value has been adopted as, and in which graph."""
        self.skipped_contexts = 0
        """How many contexts such as `np.errstate` the present code lies within, unentered."""
        self.steps = 0
        """How many expressions have been interpreted, as a measure of the code's size."""
        self.unrolled_trips = 1
        """How many copies of the present code the optional unrolling of enclosing loops makes."""
        self.first_writes: dict[Graph, dict[Cell, Apply]] = {}
        """The records that `noting_writes` is keeping."""
        self.may_be_same: set[Array] = set()
        """Arrays that in NumPy may be one object, so that `shape` must not be assigned to them."""
        self.new_array_likes: dict[Node | None, Any] = {}
        """The handles of pandas objects that are known to be new, with the syntax of each."""
        self.memos: dict[Site, Value] = {}
        """The dicts in which one call keeps the results of cached functions."""
        self.is_in_line = False
        """Whether every call must be interpreted in line, as the statements are to be read."""
        self.rehearsal: Graph | None = None
        """The graph being made, if it is only to be searched for switches and then discarded."""
        self.is_in_cached_body = False
        """Whether the body of a `functools.cache` function is being interpreted."""

    @contextmanager
    def hiding(self, **attributes: object) -> Iterator[None]:
        """Within the block, these attributes have other values."""
        known = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(known)

    @contextmanager
    def noting_writes(self, graph: Graph) -> Iterator[dict[Cell, Apply]]:
        """Gives a dict of each cell written within, and the graph's last statement before that.

        Only a cell's first write is noted.
        """
        try:
            yield self.first_writes.setdefault(graph, {})
        finally:
            del self.first_writes[graph]

    @property
    def host(self) -> Hosting | None:
        """The way to CPython, if the present code may take it.

        Code that leans on internals may not: if it cannot be compiled whole, it runs there whole.
        """
        own = next((x for x in reversed(self.activations) if not x.is_library), None)
        return None if self.is_in_cached_body or (own and own.is_opaque) else self.hosting

    @property
    def is_in_derivative(self) -> bool:
        """Unlike `derivatives`, this holds within a custom rule too."""
        return self.derivative_regions > 0

    @property
    def is_in_library(self) -> bool:
        """Whether the innermost function being interpreted is the library's."""
        return bool(self.activations and self.activations[-1].is_library)

    def __enter__(self) -> Self:
        self._tokens = _CURRENT.set(self), GUARD.set(self.outside.guard)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._tokens[0])
        GUARD.reset(self._tokens[1])


def call(callee: Value, /, *args: Value, **kwargs: Value) -> Value:
    """Interpret a call of any abstract value."""
    return current().call(callee, args, kwargs)


def written_callee() -> str | None:
    """The name by which the user's code makes the present call, such as `sp.special.kelvin`."""
    trace = current()
    syntax = trace.site[1] if isinstance(trace.site, tuple) and not trace.is_in_library else None
    name = ast.unparse(syntax.func) if isinstance(syntax, ast.Call) else ""
    return name if name.replace(".", "").isidentifier() else None


def new_cell(value: Value, cls: type | None = None, name: str = "", **facts: Any) -> Cell:
    """A cell that is followed at compile time, whatever the plan says."""
    trace = current()
    site, now = (trace.site, cls, name), next(trace.clock)
    trace.births.setdefault(site, now)
    return Cell(value, now, cls, name, **{"sites": (site,), **facts})


def new_container(content: Value, cls: type) -> Cell:
    """A new cell for a container or an object, which is in memory if the plan says so."""
    refuse_if_hooked(cls)
    return current().settle(new_cell(content, cls))


def refuse_if_hooked(cls: type) -> None:
    if has_lifetime_hooks(cls):
        cause = f"a {cls.__name__} cannot be copied, since its class has `__new__` or `__del__`"
        refuse(cause, "Copy its attributes instead.")


def new_list(items: Sequence[Value]) -> Cell:
    return new_container(tuple(items), list)


def held(cell: Cell) -> Any:
    """A cell's contents, read from memory if it lives there. They may be a `Conflict`."""
    stored = cell.value
    if cell.born < 0 and current().plan.number_fields and type(stored) is dict:
        return {
            name: Number(load(x.number.node), x.number.is_python) if type(x) is InCell else x  # type: ignore[union-attr]
            for name, x in stored.items()
        }
    return stored.kind.root.load(stored.node) if isinstance(stored, Stored) else stored


def note_use(cell: Cell, *keys: Any) -> None:
    """Note that the code reads or assigns these keys, if the container may be the caller's.

    A callback must not change them.
    """
    if cell.born < 0 or cell.is_stand_in or isinstance(cell.value, Stored):
        for site in cell.sites:
            current().usage.used_keys[site].update(keys)


def entries(cell: Cell, keys: Iterable[Any] = (WHOLE,)) -> Any:
    """A cell's contents, for a use that does not depend on the order of keys."""
    if cell.owner:
        return _attributes(cell.owner, list(keys))
    note_use(cell, *keys)
    return usable(held(cell))


def _attributes(instance: Cell, names: Sequence[Any]) -> Any:
    """What an object's `__dict__` holds now. Only the presence of `names` must be certain."""
    fields = entries(instance, names)
    uncertain = {name for name, x in fields.items() if isinstance(x, MaybeBound)}
    if uncertain and (WHOLE in names or uncertain.intersection(names)):
        refuse(UNCERTAIN_ATTRIBUTES)
    return type(fields)(
        (n, x) for n, x in fields.items() if n not in uncertain and x is not UNBOUND
    )


def contents(cell: Cell) -> Any:
    """A cell's contents, for a use that may depend on the order of keys."""
    if cell.owner:
        note_use(cell.owner, ORDER)
    if isinstance(found := entries(cell), Unordered):
        refuse(
            "the order of these keys depends on the path taken, and this would reveal it",
            "Write the keys in the same order on every path.",
        )
    return found


def refuse_if_frozen(cell: Cell) -> None:
    """Comes before each write to a cell."""
    if (held := current().held) and cell.born < held.began:
        held.change = held.change or active_builder().position
    if cell.frozen:
        what = f"this {cell.cls.__name__}" if cell.cls else "this variable"
        cause, advice = f"{what} cannot be changed: {cell.frozen}", "Build a new one, and use that."
        refuse(cause, advice, storage_for(cell, is_resizable=False))


def write(cell: Cell, value: Value, before: Value = None) -> None:
    """Set a cell's contents. In memory, the parts that are the same as `before` are not stored."""
    refuse_if_frozen(cell)
    if isinstance(cell.value, Stored):
        cell.value.kind.root.save(cell.value.node, value, before)
    else:
        commit([(cell, value)])


def commit(changes: Iterable[tuple[Cell, Value]]) -> None:
    """Set cells' values, and log the old ones. Unlike `write`, it neither refuses nor stores."""
    trace = current()
    for cell, value in changes:
        trace.undo_logs[-1].setdefault(cell, cell.value)
        for graph, noted in trace.first_writes.items():
            noted.setdefault(cell, graph.output.previous)
        trace.writes.append((cell, "value", cell.value))
        cell.value = value


def freeze(cell: Cell, why: str | None) -> None:
    """Forbid writes to a cell, or with None allow them again."""
    current().writes.append((cell, "frozen", cell.frozen))
    cell.frozen = why


class Region:
    """Interprets code into a nested graph, then undoes its writes to older cells.

    Afterwards `changes` has what it left in those cells, and `is_dead` says if it always raises.
    """

    def __init__(self, builder: Builder | str) -> None:
        self.builder = active_builder().nested(builder) if isinstance(builder, str) else builder
        self.began = next(current().clock)
        self.changes: dict[Cell, Value] = {}
        self.is_dead = False
        self.facts: dict[Node, bool] = {}
        """The conditions that are decided within the region."""

    @property
    def graph(self) -> Graph:
        return self.builder.graph

    def __enter__(self) -> Self:
        trace = current()
        size_limits.NESTED_BLOCKS.enforce(len(trace.undo_logs))
        trace.undo_logs.append({})
        trace.facts = trace.facts.new_child(self.facts)
        self.builder.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: Any, _: object) -> bool:
        self.builder.__exit__()
        current().facts = current().facts.parents
        for cell, before in current().undo_logs.pop().items():
            if cell.born < self.began:
                self.changes[cell], cell.value = cell.value, before
        self.is_dead = kind is DeadEndError
        if self.is_dead:
            error.require_ending_in(self.graph)
        elif kind is not None:
            self.graph.discard()
        return self.is_dead
