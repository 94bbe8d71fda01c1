"""Numba takes a function's globals as constants, so it goes on using their old values.

Its IR shows which object each global or closure variable held. It does not show what was in an
array, or in a module's attribute, so those are compared with what they were when last seen here.
"""

from __future__ import annotations

import dis
import enum
import re
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from anfora.boundary.signature import Lookup
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.library.numba.members import is_any

_SCALARS = (int, float, complex, str, np.generic, enum.Enum)
_MOST_COPIED_BYTES = 10**6
"""Numba copies a contiguous array up to this size. Of any other it keeps the address."""
_COPIED_ARRAY = re.compile(r'^@"?\.const\.array\.data.* c"([^"]*)"', re.MULTILINE)


def guard_frozen_globals(function: FunctionType, dispatcher: Any = None) -> None:
    """Refuse a function whose globals are no longer those in what Numba has compiled of it."""
    variables, outside = _variables_of(function), current().outside
    advice = f"Pass it as an argument, or call {function.__name__}.recompile()."
    for lookup in variables.values():
        if isinstance(lookup.get(), (*_SCALARS, tuple)):
            outside.guard(lookup.holder, lookup.key, owner=lookup.holder)
    if dispatcher is None:
        return
    # What came from Numba's disk cache has no IR.
    bodies = (getattr(x.type_annotation, "blocks", {}) for x in dispatcher.overloads.values())
    for name, then in (pair for blocks in bodies for pair in _globals_in(blocks)):
        # A function that was inlined brings globals of its own, perhaps from another module.
        now = variables[name].get() if name in variables else then
        if None not in (states := (_state(now), _state(then))) and states[0] != states[1]:
            cause = f"`{name}` is {now!r}, but Numba compiled {function.__name__} when it was"
            refuse(f"{cause} {then!r}", advice)
    if unseen := {k: x for k, x in variables.items() if "." in k or _arrays_in(x.get())}:
        watcher = _Watcher(_HISTORIES.setdefault(function, _History()), unseen, dispatcher)
        if stale := watcher.stale:
            refuse(f"`{stale}` has changed, and Numba may have compiled its old value", advice)
        outside.guard(watcher, "stale", owner=dispatcher)


class _History:
    """What one function's variables have held."""

    def __init__(self) -> None:
        self.last: dict[str, Any] = {}
        self.frozen: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
        """By the library of each of Numba's compilations, the states that it was made with."""


_HISTORIES: WeakKeyDictionary[FunctionType, _History] = WeakKeyDictionary()


class _Watcher:
    def __init__(self, history: _History, variables: dict[str, Lookup], dispatcher: Any) -> None:
        self._history, self._variables, self._dispatcher = history, variables, dispatcher

    @property
    def stale(self) -> str | None:
        """The name of a variable that Numba may have frozen with another value."""
        history, now = self._history, {k: _state(x.get()) for k, x in self._variables.items()}
        libraries = [x.library for x in self._dispatcher.overloads.values()]
        for library in libraries:
            if library not in history.frozen:
                history.frozen[library] = self._frozen_in(library, now)
        history.last = now
        frozen = (history.frozen[library] for library in libraries)
        return next((k for then in frozen for k in now if then.get(k, now[k]) != now[k]), None)

    def _frozen_in(self, library: Any, now: dict[str, Any]) -> dict[str, Any]:
        """The states in a compilation that is new here. The copies in its code may settle them."""
        states, copies = {**now, **self._history.last}, _copied_arrays(library)
        own = {k: list(filter(_is_copied, _arrays_in(x.get()))) for k, x in self._variables.items()}
        strays = copies - {array.tobytes("A") for arrays in own.values() for array in arrays}
        for name, arrays in own.items():
            missing = {array.nbytes for array in arrays if array.tobytes("A") not in copies}
            if arrays and not missing:
                states[name] = now[name]
            elif not missing.isdisjoint(map(len, strays)):
                states[name] = None
        return states


def _copied_arrays(library: Any) -> set[bytes]:
    """The contents of the constant arrays that LLVM has not folded away."""
    with warnings.catch_warnings(action="ignore"):  # That code from the disk cache shows nothing.
        text = library.get_llvm_str()

    def unescaped(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode())

    return {re.sub(rb"\\(\\|..)", unescaped, x.encode()) for x in _COPIED_ARRAY.findall(text)}


def _is_copied(array: Any) -> bool:
    return bool(array.flags.forc and array.nbytes <= _MOST_COPIED_BYTES)


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _state(value: Any) -> Any:
    """What Numba would freeze of a value, or None if that is not data."""
    if isinstance(value, tuple):
        return tuple(map(_state, value))
    if isinstance(value, np.ndarray):
        contents = value.tobytes() if _is_copied(value) else (value.ctypes.data, value.strides)
        return value.dtype, value.shape, contents
    return repr(value) if isinstance(value, _SCALARS) else None


def _variables_of(function: FunctionType) -> dict[str, Lookup]:
    """Its closure's variables, its globals, and by dotted names the data in the user's modules."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found = {name: Lookup(cell, "cell_contents") for name, cell in cells}
    name = ""
    for step in _instructions(function.__code__):
        owner = found[name].get() if name in found else None
        is_users = isinstance(owner, ModuleType) and not is_of_opaque_package(owner.__name__)
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            name = step.argval
            if step.opname == "LOAD_GLOBAL":
                found[name] = Lookup(function.__globals__, name)
        elif step.opname == "LOAD_ATTR" and is_users:
            found[name := f"{name}.{step.argval}"] = Lookup(vars(owner), step.argval)
        elif step.opname != "EXTENDED_ARG":
            name = ""
    return {name: lookup for name, lookup in found.items() if _state(lookup.get()) is not None}


def _instructions(code: CodeType) -> Iterable[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        yield from _instructions(constant) if isinstance(constant, CodeType) else ()


def _globals_in(blocks: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    """The globals and closure variables in Numba's IR of a function, and of its parallel loops."""
    for statement in (x for block in blocks.values() for x in block.body):
        if is_any(statement, "parfors.parfor:Parfor"):
            yield from _globals_in(statement.loop_body)
        elif is_any(statement, "core.ir:Assign"):
            if is_any(statement.value, "core.ir:Global", "core.ir:FreeVar"):
                yield statement.value.name, statement.value.value
