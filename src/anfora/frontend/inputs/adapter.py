"""Converts between the caller's containers and tables, around each call of a variant.

Tables cross as the lists in which the interpreter holds them. Doing the rest in Python keeps all
knowledge of host values and callbacks out of the back end. Mostly the entry converts the
containers itself: see `crossing.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from anfora.boundary.host_state import HostState
from anfora.boundary.journal import JOURNAL
from anfora.boundary.signature import MISMATCH, OVERLAP, Lookup
from anfora.errors import TrapError
from anfora.frontend.flow.fallbacks import add_need, offering
from anfora.frontend.inputs.coherence import (
    COPIES,
    Copies,
    Used,
    Written,
    used_array,
    used_container,
    used_variable,
)
from anfora.frontend.inputs.decoding import Decoder
from anfora.frontend.inputs.encoding import Encoder, MismatchError, Original
from anfora.frontend.inputs.marshal import (
    Copying,
    Root,
    Route,
    containers_within,
    require_returnable,
)
from anfora.frontend.inputs.number_fields import NumberField, with_cells
from anfora.frontend.inputs.sharing import Named, store_of, twins
from anfora.frontend.inputs.surroundings import Surroundings
from anfora.frontend.inputs.watching import Variables
from anfora.frontend.numpy.native_copies import (
    needs_copy,
)
from anfora.frontend.state.experience import Need
from anfora.frontend.state.forms import Form, Pointer, has_hosts
from anfora.frontend.state.kinds import Kind
from anfora.frontend.state.refusals import Storage, refuse
from anfora.frontend.state.values import (
    Site,
)
from anfora.library.core.by_name import real_class
from anfora.native.runtime.live_tables import LiveTables
from anfora.ops.tables import FIRST_COLUMN
from anfora.support.frozen import frozen


@frozen
class Exposure:
    """What a callback could change that the program has a copy of."""

    used_keys: Mapping[Site, Collection[Any]]
    """The keys that the program reads of each container, by its site."""
    lookups: Sequence[Lookup]
    arrays: Sequence[Route]
    """Only the arrays that a callback can reach, since arrays are costly to watch."""
    variables: Variables = field(default_factory=lambda: Variables(()))
    all_arrays: Sequence[Route] = ()
    """The same for host ops, whose reach is only known as they run."""


def _written(encoder: Encoder) -> list[Original]:
    return [x for x in encoder.originals if x and x.kind.root.writes]


@dataclass
class Adapter:
    """Wraps a variant's entry: makes tables and copies before each call, and writes back after."""

    roots: list[Root]
    containers: Mapping[Any, Route]
    """The routes to the caller's containers that enter item by item, by their sites."""
    result: Form | None
    """The form whose slots the entry gives, or None if the entry makes the result itself."""
    oddities: set[Any]
    """Those that the plan allows the arrays to have: see `frontend/numpy/unusual_arrays.py`."""
    copying: Copying
    exposure: Exposure | None
    """None unless the program has callbacks or host ops."""
    host_inputs: list[Route] | None
    """The routes to the inputs that have handles. None unless the call keeps a `HostState`."""
    may_trap: bool
    number_fields: Sequence[NumberField]
    member_owners: Collection[Route]
    ordered: Collection[Site] = ()
    """The sites of the objects whose attributes the program sees in order."""
    roots_of_entry: Sequence[Root] = ()
    """Those that the entry reads by itself, and which are therefore not among `roots`."""

    def learn(self, arguments: Sequence[Any]) -> Encoder:
        """Encode the inputs of the call that is being compiled, to unite kinds or to refuse."""
        encoder = Encoder(self.oddities, HostState(), self.ordered, is_compiling=True)
        for root in self.roots:
            root.encode(encoder, arguments)
        if sites := self._passed_twice(encoder, arguments):
            refuse("a container is passed twice", blame=[Storage(site, False) for site in sites])
        written = _written(encoder)
        if self._writes_to_members(written, arguments):
            add_need(Need.REAL_MEMBERS)
        if sites := self._twins(encoder, written, arguments):
            with offering(lambda x: x.host_owned, *sites):
                refuse("two inputs share one `__dict__`, which is written to", "Pass one of them.")
        for root in (x for x in self.roots if any(kind.root.writes for kind in x.kinds)):
            # An argument of one of the library's classes is a mirror, which is copied back later.
            start = root.route.start
            is_mirror = isinstance(start, int) and bool(real_class(type(arguments[start])))
            require_returnable([Pointer(root.kind, ())], takes_mirrors=is_mirror)
        return encoder

    def _passed_twice(self, encoder: Encoder, arguments: Sequence[Any]) -> list[Site]:
        """The inputs that were copied into the entry's parameters, and are in a table as well."""
        routes = self.containers.items() if self.roots else ()
        return [site for site, route in routes if encoder.has_encoded(route.follow(arguments))]

    def _writes_to_members(self, written: list[Original], arguments: Sequence[Any]) -> bool:
        """Whether a lookup, which is read as the call begins, would miss a write."""
        owners = {store_of(route.follow(arguments)) for route in self.member_owners}
        return bool(owners) and not owners.isdisjoint(store_of(x.container) for x in written)

    def _twins(
        self, encoder: Encoder, written: list[Original], arguments: Sequence[Any]
    ) -> list[Site]:
        """The inputs that share a store with a different one, of which either is written."""
        if not written:
            return []
        named: list[Named] = [
            ([site], route.follow(arguments)) for site, route in self.containers.items()
        ]
        named += ((x.kind.root.sites, x.container) for x in filter(None, encoder.originals))
        return twins([(x.kind.root.sites, x.container) for x in written], named)

    def _is_out_of_step(self, encoder: Encoder, arguments: Sequence[Any]) -> bool:
        written = _written(encoder)
        return bool(self.roots) and bool(
            self._passed_twice(encoder, arguments)
            or self._writes_to_members(written, arguments)
            or self._twins(encoder, written, arguments)
        )

    def _used_containers(
        self, encoder: Encoder, arguments: Sequence[Any]
    ) -> Callable[[], list[tuple[Any, Collection[Any]]]]:
        """Gives the caller's containers that the program reads or assigns, each with the keys.

        The routes are followed at once. Those in tables are many, and only sought when asked for.
        """
        reads = self.exposure.used_keys if self.exposure else {}
        routes = ((route, reads.get(site)) for site, route in self.containers.items())
        direct = [(route.follow(arguments), keys) for route, keys in routes if keys]
        starts = [(root.kind, root.route.follow(arguments)) for root in self.roots_of_entry]

        @cache
        def keys_of(kind: Kind) -> set[Any]:
            return {key for site in kind.root.sites for key in reads.get(site, ())}

        def used() -> list[tuple[Any, Collection[Any]]]:
            stored = [(x.kind, x.container) for x in encoder.originals if x]
            stored += (pair for start in starts for pair in containers_within(*start))
            return [*direct, *((x, keys_of(kind)) for kind, x in stored if keys_of(kind))]

        return cache(used)

    def _copies(
        self, encoder: Encoder, tables: list[Any], arguments: Sequence[Any], host: HostState | None
    ) -> Copies | None:
        """What `in_python` needs around this call's callbacks, or None if there are none."""
        if (exposure := self.exposure) is None:
            return None
        live = LiveTables()

        def write_back(root: Root, table: list[Any]) -> list[Any]:
            (decoder := Decoder(encoder, live)).write_back(root.kinds, live.read(table, root.type))
            return decoder.new

        def written() -> Iterator[Written]:
            for root, table in zip(self.roots, tables, strict=True):
                kinds = {kind.root for kind in root.kinds if kind.root.writes}
                containers = [x.container for x in encoder.originals if x and x.kind.root in kinds]
                if kinds:
                    forms = [kind.table_shape.form for kind in kinds]
                    yield Written(containers, partial(write_back, root, table), has_hosts(forms))

        def used() -> Iterator[Used]:
            yield from (used_container(*x) for x in self._used_containers(encoder, arguments)())
            yield from map(used_variable, exposure.lookups)
            yield from (used_array(route.follow(arguments)) for route in exposure.arrays)

        return Copies(list(written()), used, host.undo if host and self.may_trap else None)

    def _prepare_host(
        self,
        host: HostState,
        encoder: Encoder,
        arguments: Sequence[Any],
        copies: Copies | None,
        written: Sequence[Any],
    ) -> None:
        if self.may_trap:
            host.undo += (partial(np.copyto, array, np.array(array)) for array in written)
        if copies and (exposure := self.exposure):
            # The routes must be followed before anything is written back along them.
            containers = self._used_containers(encoder, arguments)
            arrays = [*(x.follow(arguments) for x in exposure.all_arrays), *encoder.arrays]
            used = containers, exposure.variables, arrays
            host.surroundings = Surroundings(arguments, copies, encoder.originals, *used, written)

    @property
    def is_needed(self) -> bool:
        """Whether it has more to do than to pass on the `number_fields`."""
        return bool(self.roots or self.result or self.exposure) or self.host_inputs is not None

    def __call__(self, entry: Callable[..., Any]) -> Callable[..., Any]:
        entry, needs_host = with_cells(entry, self.number_fields), self.host_inputs is not None
        if not self.is_needed:
            return entry

        def variant(*arguments: Any) -> Any:
            journal = JOURNAL.get() if needs_host else None
            host = journal.host if journal else None
            encoder = Encoder(self.oddities, host, self.ordered)
            try:
                tables = [root.encode(encoder, arguments) for root in self.roots]
                arrays = [given.find(arguments) for given in self.copying.arrays]
                if self._is_out_of_step(encoder, arguments):
                    return MISMATCH
                copies = [encoder.copies.usable(array) for array in arrays if needs_copy(array)]
                written = self.copying.to_write_back([*arrays, *encoder.arrays])
                in_use = self._copies(encoder, tables, arguments, host)
                if host:
                    host.inputs = [route.follow(arguments) for route in self.host_inputs or ()]
                    self._prepare_host(host, encoder, arguments, in_use, written)
            except MismatchError:
                return MISMATCH
            token, has_trapped = COPIES.set(in_use), False
            try:
                result = entry(*arguments, *tables, *copies)
            except TrapError:
                has_trapped = True
                raise
            finally:
                # Writes that were made before an exception must reach the caller too.
                COPIES.reset(token)
                decoder = Decoder(encoder)
                encoder.copies.write_back(() if has_trapped else written)
                for root, table in zip(self.roots, tables, strict=True):
                    # An entry that has run appends each table's final state to it.
                    if len(table) > FIRST_COLUMN + len(root.kinds) and not has_trapped:
                        decoder.write_back(root.kinds, table[-1])
            if result is MISMATCH or result is OVERLAP or self.result is None:
                return result
            return decoder.decode(self.result, iter(result))

        return variant
