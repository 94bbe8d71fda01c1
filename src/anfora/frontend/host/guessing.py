"""Guesses what a host op will give, so that learning it costs no run. See Note [Traps].

A pure op on known objects is tried while compiling. Another is taken to give what the same
expression gave for another caller, or a float if its callee gave one elsewhere.
 The op still runs at each call, and a wrong guess is only a trap.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from anfora.frontend.host import outlines
from anfora.frontend.host.conduct import package_of
from anfora.frontend.host.notes import OpKey
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.experience import Experience
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Host, Value, is_static
from anfora.library.core.array_likes import is_only_reading

_NONE: Any = object()
"""Stands for a sample that is not known."""


class Samples:
    """The objects that some host values are expected to be in the call that is being compiled."""

    def __init__(self, experience: Experience, inputs: Parameters) -> None:
        self._experience, self._inputs = experience, inputs
        self._known: dict[Value, Any] = {}

    def result(
        self,
        is_pure: bool,
        call: Sequence[Value],
        kwargs: Mapping[str, Value],
        key: OpKey,
    ) -> Any:
        """The capture of a trial of the op, if it is pure and has not yet run.

        Under a branch, which may be there to spare its cost, it must take only constants.
        """
        tried = self._experience.trials
        if key not in tried and key not in self._experience.observations:
            function, *values = map(self._sample_of, (*call, *kwargs.values()))
            is_known = all(x is not _NONE for x in (function, *values))
            # A sparse matrix tidies itself up as it is read, which must not happen out of turn.
            is_pure &= not any(package_of(type(x)) == "scipy" for x in values)
            is_pure &= is_static((*call, *kwargs.values())) or not current().conditions
            if is_known and (is_pure or is_only_reading(function)):
                named = dict(zip(kwargs, values[len(call) - 1 :], strict=True))
                tried[key] = _tried(function, values[: len(call) - 1], named)
        return tried.get(key, _NONE)

    def guess(self, sample: Any, key: OpKey) -> tuple[outlines.Outline, ...]:
        if sample is not _NONE:
            takes_arrays = key not in self._experience.left_on_host
            return (outlines.outline_of(sample, is_tainted=False, takes_arrays=takes_arrays),)
        seen = self._experience.observations
        for other in reversed(seen):
            if other[1:] == key[1:] and not (seen[other].changed or seen[other].kept):
                return seen[other].options  # type: ignore[no-any-return]
        if key.name[1] in ("getattr", "getitem", ""):
            return ()
        for other, observation in reversed(self._experience.observations.items()):
            assert isinstance(other, OpKey)
            if _callee_of(other) == _callee_of(key) and not observation.changed:
                return observation.options if all(map(_is_plain, observation.options)) else ()
        return ()

    def note(self, result: Value, sample: Any) -> None:
        if isinstance(result, Host) and type(real := outlines.real_of(sample)) is result.cls:
            self._known[result.handle] = real

    def _sample_of(self, value: Value) -> Any:
        if not isinstance(value, Host):
            return value if is_static(value) else _NONE
        if type(value.handle) is not int:
            return self._known.get(value.handle, _NONE)
        return self._inputs.describer.objects[list(self._inputs.host_inputs)[~value.handle]][0]


def _tried(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    tracer = sys.gettrace()
    try:
        with warnings.catch_warnings(action="ignore"):  # They are for the op itself to give.
            sys.settrace(tracer if is_only_reading(function) else _stop_at_unknown_code)
            try:
                result = [function(*args, **kwargs)]
            finally:
                sys.settrace(tracer)
    except (Exception, _UnknownCodeError):  # The op will raise it again, in its turn.
        return _NONE
    return outlines.capture(result, 0, {})


class _UnknownCodeError(BaseException):
    """Ends a trial. No handler of the function that is being tried takes it."""


def _stop_at_unknown_code(frame: FrameType, *_: object) -> None:
    """A pure function may still call the methods of the user's objects within its operands."""
    if not is_of_opaque_package(str(frame.f_globals.get("__name__"))):
        raise _UnknownCodeError


def _callee_of(key: OpKey) -> Any:
    """What ops have in common that call one function, with operands of the same classes."""
    callee, *others = key.operands
    return key.name[1:], callee, *(x if isinstance(x, (tuple, type)) else type(x) for x in others)


def _is_plain(outline: outlines.Outline) -> bool:
    return isinstance(outline, outlines.Scalar) and issubclass(outline.cls, float)
