"""Globals, closure variables, defaults and attributes of classes, as hidden arguments."""

from __future__ import annotations

import types
from collections.abc import Hashable
from types import NoneType
from typing import Any

import numpy as np

from anfora.boundary.signature import (
    MISSING,
    RECALL,
    Fixed,
    Lookup,
    Recalled,
)
from anfora.frontend.flow.choices import with_options
from anfora.frontend.inputs.input_kinds import (
    OuterVariable,
)
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.inputs.sizes import InputPath
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.classes import is_immutable, is_library_class
from anfora.frontend.state.hosting import Conduct, Hosting
from anfora.frontend.state.plan import Plan, ReplanError
from anfora.frontend.state.trace import current, entries, write
from anfora.frontend.state.values import (
    UNBOUND,
    Value,
)

_LAZY_IMPORT = getattr(types, "LazyImportType", None)
"""The class of what `lazy import` binds, since Python 3.15."""


def _resolve_lazy_import(holder: Any, key: str) -> None:
    """Put the real object in place of a lazy one, as CPython does when it first reads the name."""
    if type(holder) is dict and type(holder.get(key)) is _LAZY_IMPORT:
        holder[key] = evaluate_now(holder[key].resolve)


def _is_constant(member: Any) -> bool:
    if isinstance(member, tuple):
        return all(map(_is_constant, member))
    return isinstance(member, (int, float)) or member is MISSING or is_immutable(member)


class Lookups:
    """Implements `Outside`, in `frontend/state/outside.py`, which says what each method does."""

    def __init__(self, parameters: Parameters, plan: Plan) -> None:
        self._parameters, self._plan = parameters, plan
        self._values: dict[InputPath, Value] = {}
        self.constants: list[Any] = []
        """The holders of the constant arrays."""
        self.variables: dict[Hashable, Lookup] = {}
        """All that the code reads or assigns, by a key for `Experience.host_owned`."""

    def look_up(self, holder: Any, key: str, name: str = "", owner: Any = None) -> Value:
        _resolve_lazy_import(holder, key)
        if is_library_class(owner) and _is_constant(member := Lookup(holder, key).get()):
            return UNBOUND if member is MISSING else member
        identity = id(holder if owner is None else owner), key
        self.variables[identity] = lookup = Lookup(holder, key)
        if host := self._host_of(identity):
            found = host.call(lookup.get, (), conduct=Conduct.PURE)
            return with_options([found], lambda x: UNBOUND if x is MISSING else x)
        if (id(holder), key) in self._plan.assigned:
            return entries(self._variable(holder, key)).get("value", UNBOUND)
        return self._input(lookup, identity, name)

    def guard(self, holder: Any, key: str, owner: Any) -> None:
        if (path := ((id(owner), key, Fixed),)) not in self._values and not is_library_class(owner):
            self._values[path] = self._parameters.add_guard(Lookup(holder, key))

    def look_up_call(self, entry: Any, identity: Hashable, name: str) -> Value:
        return self._input(Lookup(entry, "value"), identity, name)

    def adopt(self, value: Any, name: str) -> Value:
        return self.look_up({name: value}, name, owner=value)

    def constant_array(self, array: Any) -> Value:
        frozen = np.array(array, order="C")
        frozen.flags.writeable = False
        self.constants.append(holder := {(name := f"constant {frozen.shape}"): frozen})
        return self.look_up(holder, name, owner=frozen)

    def assign(self, holder: Any, key: str, value: Value) -> None:
        self.variables[id(holder), key] = lookup = Lookup(holder, key)
        if host := self._host_of((id(holder), key)):
            host.call(setattr, (OuterVariable(lookup), "value", value), gives=NoneType)
            return
        if (id(holder), key) not in self._plan.assigned:
            self._plan.assigned.add((id(holder), key))
            raise ReplanError
        write(self._variable(holder, key), {"value": value})

    def count_writes(self) -> int:
        kinds = (kind for root in self._parameters.roots for kind in root.kinds)
        return sum(kind.root.writes for kind in kinds) + len(self._parameters.cells)

    def _host_of(self, identity: Hashable) -> Hosting | None:
        """The way to CPython, if host ops change this variable, so that only they may use it."""
        hosting = current().hosting
        return hosting if hosting and identity in hosting.experience.host_owned else None

    def _variable(self, holder: Any, key: str) -> Value:
        """A variable that is assigned enters as an object of one field, which lives in memory."""
        identity = id(holder), key, OuterVariable
        self._plan.shared.add((identity,))
        return self._input(Lookup({key: OuterVariable(Lookup(holder, key))}, key), identity, key)

    def _input(self, lookup: Lookup, identity: Hashable, name: str) -> Value:
        """The abstract value of a lookup, which becomes a parameter when it is first read."""
        if (path := (identity,)) not in self._values:
            lookup = Lookup(Recalled(path, lookup), lookup.key) if RECALL.get() else lookup
            self._values[path] = self._parameters.add_lookup(lookup, path, name or lookup.key)
        return self._values[path]
