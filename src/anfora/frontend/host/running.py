"""A host op at run time: it makes its call once, and hands the result to compiled code."""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from anfora.boundary.draws import active_draw
from anfora.boundary.host_state import Exposure, HostState
from anfora.boundary.journal import JOURNAL, LIVE, Journal
from anfora.boundary.signature import Lookup
from anfora.errors import CompileError, DryRunError, Position, TrapError
from anfora.frontend.host import tainting
from anfora.frontend.host.boxing import GatheredRows, Given, Operands
from anfora.frontend.host.conduct import is_extension_routine, is_pure_generator
from anfora.frontend.host.filling import check_at_end, refuse_if_returned
from anfora.frontend.host.log_files import files_read_by, files_written_by
from anfora.frontend.host.loggers import is_turned_off, keeps_records
from anfora.frontend.host.notes import HostNote, OpKey
from anfora.frontend.host.outlines import (
    FoundArray,
    FoundError,
    Observation,
    Taken,
    capture,
    has_remade_classes,
    is_unshared,
    outline_of,
    room_for,
    take,
    with_option,
)
from anfora.frontend.host.vigil import Vigil
from anfora.frontend.inputs.coherence import COPIES
from anfora.frontend.inputs.input_kinds import content_of
from anfora.frontend.inputs.reach import Reach
from anfora.frontend.inputs.watching import are_same_objects
from anfora.frontend.state.classes import is_immutable
from anfora.frontend.state.experience import Experience, Need
from anfora.frontend.state.hosting import ByName, Conduct
from anfora.ir.failure import located, placed_at
from anfora.library.core.array_likes import adopter_of
from anfora.ops.host import Answer

_METHODS = (MethodType, BuiltinMethodType)
_MOST_NOTED_BYTES = 2**26
"""Beyond this, the arrays that pure ops give are computed again for a second run, and not kept."""


@dataclass(eq=False)
class HostOp:
    """The `function` of a `call_host`.

    The result's first word is the number of its option, and the last are handles for the operands
    that the op changes or keeps.
    """

    experience: Experience
    key: OpKey
    observation: Observation
    conduct: Conduct
    exposure: Exposure
    operands: Operands
    namespace: dict[str, Any]
    """The globals of the user's code that makes the call."""
    reads_state: bool
    """Whether its result may depend on anything that can change, besides compiled values."""
    is_in_derivative: bool
    is_in_try: bool
    is_unused: bool
    inner_position: Position | None
    """If it runs a Python function whole, the place within that could not be compiled."""
    may_see: bool
    """Whether it is unknown code whose operands may be active."""
    spells: bool
    """Whether the ints that it gives may hold the whole of a float."""
    precedes_reads: bool = False
    """Whether compiled code may read one of the caller's arrays afterwards."""
    has_members: bool = False
    """Whether the program reads parts of host values as lookups."""
    _blank: HostNote | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return f"<{self.key.name[1] or 'a call'} in CPython>"

    def __call__(self, words: Any, reals: Any, /, *arrays: Any, **marks: Any) -> Answer:
        """It gives the exception to raise, which keeps these frames out of its traceback."""
        journal, began = JOURNAL.get(), time.perf_counter()
        assert journal is not None
        given = Given(words, reals, arrays, journal.host, {})
        now = journal.time(journal.position)
        source = self._source(given, now, marks) if self.is_in_derivative else None
        held = self._held_source(given, now, marks) if marks else None
        hosts = self.operands.host_values(given)
        same = hosts if journal.position == LIVE else None
        note, journal.position = journal.recall(
            journal.position, lambda x: type(x) is HostNote and x.answers(self.key, same)
        )
        if note is None:
            note = self._run(journal, given, hosts, marks)
            given.host.seconds[self.exposure.position] += time.perf_counter() - began
        if note.must_trap:
            note.must_trap = False
            return TrapError()
        if self.observation.is_guess:
            self._confirm(note, bool(source))
        if type(note.found) is FoundError and not self.is_in_try:
            return note.found.error
        taken = self._taken(note, given, source, held)
        if taken is None:
            return TrapError(partial(self._learn, note, bool(source)))
        if source and (self.spells or tainting.may_spell(note.found)) and marks:
            raise tainting.cut_derivative(source, self.exposure.position, marks)
        if source and taken.reals:
            tainting.deliver_floats(given.host.taint, source, now, self.exposure.position, marks)
        if held and taken.reals:
            tainting.refuse_escape(held, self.exposure.position, marks)
        return taken.words, taken.reals

    # Taint

    def _source(self, given: Given, now: int, marks: dict[str, Any]) -> Exposure | None:
        """The op by which an active value may have got to this one. See Note [Cut derivatives]."""
        taint, handles = given.host.taint, [given.words[n] for n in self.operands.handles]
        source = tainting.source_of(taint, self.exposure, now, handles, marks)
        if self.operands.is_varied:
            source = self.exposure
        surroundings = given.host.surroundings
        if not source and marks.get("after_writes") and self.reads_state:
            if surroundings.is_written_within(self._reach(given)):
                source = self.exposure
        if not source and taint.handles and self.reads_state and surroundings.copies.written:
            if surroundings.has_host_values_written_within(self._reach(given)):
                source = next(iter(taint.handles.values()))
        if source and self.conduct is Conduct.OBSERVER:
            for file in files_written_by(*self._operands_apart(given)):
                taint.files.setdefault(file, (source, now))
        elif not source and taint.files and self.conduct is Conduct.UNKNOWN:
            logged = filter(None, map(taint.files.get, files_read_by(*self._operands_apart(given))))
            source = next((op for op, since in logged if now > since), None)
        if source and self.conduct is Conduct.DRAW:
            raise active_draw(self.exposure.position)
        if source and self.conduct is Conduct.GATHER:
            taint.handles[handles[0]] = source
        if source and (self.conduct is Conduct.UNKNOWN or self._is_overheard):
            tainting.spread(taint, source, now)
            self._refuse_ways_round(source, given, tainting.ADVICE)
        if not source and self.reads_state and now > taint.state_since:
            return taint.state
        return source

    def _refuse_ways_round(self, source: Exposure, given: Given, advice: str) -> None:
        """Unknown code must have no way to hand a value to compiled code but by a host op."""
        if self.has_members:
            raise TrapError(partial(self.experience.needs.setdefault, Need.REAL_MEMBERS, None))
        surroundings = given.host.surroundings
        reach = self._reach(given, is_thorough=self.precedes_reads or bool(surroundings.shared))
        is_read = self.precedes_reads and surroundings.has_arrays_within(reach)
        if is_read or any(map(reach.names, surroundings.shared)):
            cause = (
                f"{source.cause}, and CPython could pass the differentiated value on through "
                "an array that the compiled code reads later"
            )
            raise CompileError(cause, self.exposure.position, advice)

    def _held_source(self, given: Given, now: int, marks: dict[str, Any]) -> Exposure | None:
        """The op by which an argument of a function with a custom rule may have got to this one."""
        held, handles = given.host.taint.held, (given.words[n] for n in self.operands.handles)
        source = next(filter(None, map(held.handles.get, handles)), None)
        reads_writes = marks.get("after_held_writes") and self.reads_state
        if marks.get("holds") or (
            reads_writes and given.host.surroundings.is_written_within(self._reach(given))
        ):
            source = self.exposure
        if source and self.conduct is Conduct.UNKNOWN:
            self._refuse_ways_round(source, given, tainting.ADVICE_IN_RULE)
            reach = self._reach(given)
            held.keepers.setdefault(id(reach), (reach, source, now))
        if source or not self.reads_state:
            return source
        earlier = ((reach, op) for reach, op, since in held.keepers.values() if now > since)
        return next((op for reach, op in earlier if self._may_read_within(reach, given)), None)

    def _may_read_within(self, reach: Reach, given: Given) -> bool:
        """Whether this op may find what unknown code has left within its `reach`."""
        hosts = self.operands.host_values(given)
        if self.conduct is Conduct.UNKNOWN and not (hosts and all(map(is_pure_generator, hosts))):
            return True
        owners = [x.__self__ for x in self.operands.constants if isinstance(x, _METHODS)]
        is_variable = any(isinstance(x, Lookup) for x in owners)
        return is_variable or any(
            reach.has(id(x)) for x in (*owners, *hosts) if not is_immutable(x)
        )

    def _operands_apart(self, given: Given) -> Any:
        """The callee and its arguments, as copies that the op itself will not get."""
        return self.operands.make(given._replace(tracked={}))

    def _reach(self, given: Given, *, is_thorough: bool = False) -> Reach:
        operands = self.operands
        roots = [*operands.constants, *operands.host_values(given)]
        if operands.are_real:
            operands.make(copy := given._replace(tracked={}))
            roots += (copy.tracked[n] for n in operands.are_real if n in copy.tracked)
        return given.host.surroundings.reach_of(roots, is_thorough=is_thorough)  # type: ignore[no-any-return]

    @property
    def _is_overheard(self) -> bool:
        return any(map(keeps_records, self.operands.constants[:1]))

    # The call

    def _run(
        self, journal: Journal, given: Given, hosts: Sequence[Any], marks: dict[str, Any]
    ) -> HostNote:
        host, is_pure = given.host, self.conduct in (Conduct.PURE, Conduct.GATHER)
        if not is_pure:
            is_muted = journal.position != LIVE or journal.is_dry
            if is_muted and self.conduct is Conduct.OBSERVER and self.is_unused:
                return HostNote(self.key, False)  # The first run had nothing to say here.
            self._require_first_time(journal)
        # A write by tainted code cuts the derivative even if it changes no number, as when weights
        # that sum to 1 are normalised.
        lent = given._replace(pages={}) if self._may_be_tainted(host, marks) else given
        vigil, call = self._vigil(given, marks), partial(self._call, lent)
        note, streak = journal.draws.around(call, self.exposure.position, is_pure=is_pure)
        note.operands, note.streak = hosts, streak
        if self.conduct is Conduct.OBSERVER:  # It may only have set up the root logger.
            note.may_be_skipped |= any(map(is_turned_off, self.operands.constants[:1]))
        note.may_be_skipped &= streak is None
        if vigil:
            vigil.end(note, self.operands.routes)
        if journal.is_noting(journal.position) and self._is_worth_noting(note, host):
            journal.add(self._shared(note))
        return note

    def _require_first_time(self, journal: Journal) -> None:
        """Raise rather than make an effect twice, or make it out of turn."""
        position, cause = self.exposure
        if journal.is_dry:
            raise DryRunError
        if journal.position != LIVE:
            lead = "a second run, for a derivative, gets to this although the first did not"
            raise CompileError(f"{lead}, and {cause}", position)
        is_owed = position and journal.owes_effects_at(position)
        if is_owed or (self.inner_position and journal.owes_prints):
            advice = "It would have to run in CPython, but part of it has already had its effects."
            raise CompileError(cause, self.inner_position or position, advice)

    @cached_property
    def _is_assignment(self) -> bool:
        return any(x is setattr or x is operator.setitem for x in self.operands.constants[:1])

    def _may_be_tainted(self, host: HostState, marks: dict[str, Any]) -> bool:
        """Whether it is unknown code that has had an active value. A rehearsal can only guess."""
        if self.conduct is not Conduct.UNKNOWN or not self.is_in_derivative:
            return False
        host.may_be_tainted |= self.may_see
        return host.taint.state is not None if marks else host.may_be_tainted

    def _vigil(self, given: Given, marks: dict[str, Any]) -> Vigil | None:
        """Write back what the op can reach, and start to watch it if it is unknown code."""
        host = given.host
        if self.reads_state and host.surroundings.copies.written:
            host.surroundings.write_back_within(partial(self._reach, given))
        if self.conduct is not Conduct.UNKNOWN:
            return None
        vigil = Vigil(host, self.experience, partial(self._reach, given))
        # A rehearsal has no marks, and so cannot tell what is tainted.
        may_be_tainted = host.taint.state is not None or host.taint.held.keepers or not marks
        if self.is_in_derivative and may_be_tainted and not self._is_assignment:
            vigil.watch_unused(self.namespace)
        return vigil

    @cached_property
    def _stub(self) -> Callable[..., Any]:
        """Makes a call from the user's line, for tracebacks, warnings and log records."""
        text, position = "lambda f, args, kwargs: f(*args, **kwargs)", self.exposure.position
        return placed_at(position or Position("<anfora>", 1, ""), text, self.namespace)  # type: ignore[no-any-return]

    def _call(self, given: Given) -> HostNote:
        callee, args, kwargs = self.operands.make(given)
        copies = given.tracked
        before = {n: _state(copies[n]) for n in self.operands.copied if n in copies}
        tokens, result = (JOURNAL.set(None), COPIES.set(None)), []
        try:
            if type(callee) is ByName:
                name, contexts = callee.name, given.host.contexts
                if name == "__exit__" and contexts and contexts[-1] is args[0]:
                    contexts.pop()
                    args = (*args[:3], getattr(args[2], "__traceback__", None))
                result.append(self._stub(getattr(args[0], callee.name), args[1:], kwargs))
                contexts += args[:1] if name == "__enter__" else ()
            else:
                result.append(self._stub(callee, args, kwargs))
        except BaseException as error:  # `finally` and `with` must see a `SystemExit` too.
            position, frames = self.exposure.position, error.__traceback__
            error.__traceback__ = frames and frames.tb_next
            if error.__traceback__ and position:  # The stub's frame stands for the line itself.
                position = position.caller
            failure = FoundError(located(error, position))
        finally:
            JOURNAL.reset(tokens[0])
            COPIES.reset(tokens[1])
        lent = given.pages or {}
        has_outputs = bool(lent and result) and is_extension_routine(callee)
        del callee, args, kwargs
        pages = {n: lent[id(copies[n])] for n in before if id(copies[n]) in lent}
        changed = frozenset(n for n, old in before.items() if not _is_same(old, _state(copies[n])))
        changed |= {n for n in pages if pages[n].were_written()}
        if has_outputs:  # BLAS skips a write that adds zero, whose derivative is not zero.
            changed |= {n for n in pages if _is_among(copies[n], result[0])}
        del before
        note = HostNote(self.key, self.conduct is Conduct.PURE, changed=changed)
        if not result:
            note.found = failure
        elif not self.is_unused:
            note.found = capture(result, 0, {id(x): n for n, x in copies.items()})
        may_keep = bool(result) and self.conduct not in (Conduct.OBSERVER, Conduct.GATHER)
        result.clear()
        held = self._let_go_of(copies, note, given.host, may_keep=may_keep)
        for n in sorted(pages, reverse=True):
            pages[n].release(is_spent=n in changed or n in held)
        return note

    def _let_go_of(
        self, copies: dict[int, Any], note: HostNote, host: HostState, *, may_keep: bool
    ) -> set[int]:
        """Note the copies that the op has changed or kept. Gives those that are still held."""
        held = set()
        for n in sorted(copies):  # A container comes before its items, and lets go of them.
            held |= {n} if n in self.operands.copied and not is_unshared(copies, n) else set()
            copy, is_kept = copies.pop(n), may_keep and n in held
            if n in note.changed or is_kept:
                is_array = type(copy) is np.ndarray
                note.left[n] = copy.copy() if is_array and n in note.changed else copy
                if is_array and is_kept:
                    note.kept |= {n}
                    check_at_end(host, copy, copy.copy(), self.exposure.position)
                    if n in self.operands.routes:
                        refuse_if_returned(host, copy, self.exposure.position)
            del copy
        return held

    def _is_worth_noting(self, note: HostNote, host: HostState) -> bool:
        if self.conduct is Conduct.GATHER or note.found.__class__ is GatheredRows:
            return False
        if note.may_be_skipped and not self.reads_state and type(note.found) is FoundArray:
            host.noted_bytes += note.found.contents.nbytes
            return host.noted_bytes < _MOST_NOTED_BYTES or not self.observation.options
        return True

    def _shared(self, note: HostNote) -> HostNote:
        """One note for all the runs that left nothing, so that a loop of them takes little room."""
        has_more = note.left or note.changes or note.operands
        if note.found is not None or note.streak is not None or has_more:
            return note
        self._blank = self._blank or note
        return self._blank

    # The result

    def _taken(
        self, note: HostNote, given: Given, source: Exposure | None, held: Exposure | None
    ) -> Taken | None:
        """The result's numbers, or None if the code was not compiled for what the op did."""
        observation, host = self.observation, given.host
        left = observation.changed | observation.kept
        if note.left and not (
            note.changed <= observation.changed
            and note.kept <= observation.kept
            and note.left.keys() <= left
        ):
            return None

        def handle_of(value: Any) -> int:
            handle = host.handle_of(value)
            if source:
                host.taint.handles[handle] = source
            if held:
                host.taint.held.handles[handle] = held
            return handle

        for n, option in enumerate(observation.options):
            taken = Taken(handle_of, bool(source))
            taken.words.append(n)
            if take(option, note.found, taken):
                break
        else:
            return None
        if left:
            if not left <= note.left.keys():
                self.operands.make(given)
            taken.words += [0] * (self.first_left - len(taken.words))
            for n in sorted(left):
                copy = note.left[n] if n in note.left else given.tracked.get(n)
                taken.words.append(
                    handle_of(FoundArray(copy, copy) if type(copy) is np.ndarray else copy)
                )
        return taken

    @cached_property
    def first_left(self) -> int:
        """Where the handles of the changed and kept operands start, among the result's words."""
        return 1 + room_for(self.observation.options)[0]

    def _confirm(self, note: HostNote, is_tainted: bool) -> None:
        """Note what a guessed op gives, so that a later miss adds to it."""
        if self.key not in self.experience.observations and type(note.found) is not FoundError:
            self._learn(note, is_tainted)

    def _learn(self, note: HostNote, is_tainted: bool) -> None:
        is_tainted |= self.is_in_derivative and self.operands.has_floats
        known = self.experience.observations.get(self.key, self.observation)
        options, taken = () if known.is_guess else known.options, Taken(lambda _: 0, is_tainted)
        if not any(take(option, note.found, taken) for option in options):
            takes_arrays = self.key not in self.experience.left_on_host
            outline = outline_of(note.found, is_tainted=is_tainted, takes_arrays=takes_arrays)
            options = with_option(options, outline)
            self.experience.makes_classes |= has_remade_classes(options)
        kept = known.kept | note.kept | (note.left.keys() - note.changed)
        changed = known.changed | note.changed
        self.experience.observations[self.key] = Observation(options, changed, frozenset(kept))


def _is_among(copy: Any, result: Any) -> bool:
    return any(x is copy for x in (result if isinstance(result, tuple) else [result]))


def _state(copy: Any) -> Any:
    if type(copy) is np.ndarray:
        return copy.dtype, copy.shape, copy.flags.writeable, copy.tobytes()
    if adopter := adopter_of(type(copy)):
        return adopter._state(copy)
    content = content_of(copy) or ()
    return [*content, *content.values()] if isinstance(content, dict) else list(content)


def _is_same(old: Any, new: Any) -> bool:
    return old == new if type(old) is tuple else are_same_objects(old, new)
