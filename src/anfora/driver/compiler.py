"""One compilation from start to end."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from anfora.boundary.journal import journalled
from anfora.boundary.signature import Inputs, Translation
from anfora.boundary.targets import title_of
from anfora.cache import Cache
from anfora.cache.folder import Folder
from anfora.cache.shortcuts import Call
from anfora.driver.hosted_variant import HostedVariant
from anfora.driver.ir_entry import translation_of
from anfora.driver.progress import Progress
from anfora.driver.rehearsal import rehearsal_of
from anfora.driver.settings import NATIVE, XLA, config
from anfora.driver.step_warning import warn_of_steps
from anfora.errors import CompileError, Position
from anfora.frontend import translate
from anfora.frontend.entry import position_of
from anfora.frontend.state.experience import Experience
from anfora.internal_errors import internal_errors_reported
from anfora.ir import Apply, Program, clone_program
from anfora.ir.nodes import StepFunctions
from anfora.native.cpython.builtin import Binary, load
from anfora.native.jit import limit_threads, preparing_runtime
from anfora.ops.callback import calls_back
from anfora.ranks import launch
from anfora.support.importing import require_extra
from anfora.support.locks import fork_safe_lock
from anfora.support.stack import EXTRA_FRAMES, on_large_stack

if TYPE_CHECKING:
    from anfora.driver.pipeline import Pipeline
    from anfora.optimizer.patterns import Rule

FOR_JAX, DERIVATIVE_FOR_JAX = "for JAX", "derivative for JAX"
"""Private back ends. Their variants only prepare a call, which JAX makes."""
_LOCK = fork_safe_lock()


@dataclass(frozen=True)
class Request:
    """A call to compile for. `target` is a function, a transform of one, or a program."""

    target: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    rules: Sequence[Rule] = ()
    inputs_overlap: bool = False
    fixes_sizes: bool = True
    shapes: dict[Any, Any] | None = None
    speculates: bool = True
    backend: str = NATIVE
    experience: Experience | None = None
    """None if the compilation is strict."""
    rehearses: bool = False
    """Whether code that has more to learn may be given as a rehearsal, and not compiled."""
    rehearsed: Translation | None = None
    """The translation to compile, if its rehearsal has just shown nothing new."""
    takes_shortcuts: bool = False
    """Whether the cache may be asked before the front end has run."""
    when_done: Callable[[Inputs, float], None] | None = None
    """Is told what was compiled, and in how many seconds."""
    progress: Progress = field(default_factory=Progress)
    warned: set[Position] = field(default_factory=set)
    """The comparisons that this function has already warned of."""

    @property
    def title(self) -> str:
        return title_of(self.target)


@dataclass(frozen=True)
class Options:
    """All that shapes the code, besides the translation. Each field is in the cache's key."""

    disabled: tuple[str, ...] = ()
    checks_finiteness: bool = False
    speculates: bool = True


class Observer:
    """Is told of each step of a compilation."""

    def after_pass(self, name: str, program: Program, pipeline: Pipeline) -> None:
        """A pass has run. The first is the front end."""

    def after_stage(self, name: str) -> None:
        """The passes so far make up a stage."""

    def finished(self, llvm: object) -> None:
        """Machine code has been made from this module, whose `str` is its text."""


Observation = Callable[[Request], AbstractContextManager[Observer | None]]
"""Is entered around a compilation, and gives its observer."""
_OBSERVATIONS: list[Observation] = [lambda request: nullcontext()]


@contextmanager
def observing(observation: Observation) -> Iterator[None]:
    """Meanwhile, observe each compilation, in any thread, that brings no observer of its own."""
    _OBSERVATIONS.append(observation)
    try:
        yield
    finally:
        _OBSERVATIONS.remove(observation)


def compile_variant(request: Request, observer: Observer | None = None) -> Callable[..., Any]:
    """A builtin for calls like this one, which takes the arguments' values by position."""
    if request.backend == XLA:
        require_extra("the XLA back end", "jax", "xla")
    with nullcontext(observer) if observer else _OBSERVATIONS[-1](request) as chosen:
        return on_large_stack(partial(_variant, request, chosen))


def _variant(request: Request, observer: Observer | None) -> Callable[..., Any]:
    is_native, threads = request.backend == NATIVE, config.num_threads
    speculates = request.speculates and is_native
    options = Options(tuple(sorted(config.disable)), config.debug_nans, speculates)
    launch.prepare(threads)
    # Rules may do anything, and an observer wants to see the passes, so both bypass the cache.
    cache = Cache(None if request.rules or observer else _cache_folder())
    with _LOCK, _room_to_work(), request.progress.shown(request.title), ExitStack() as meanwhile:
        began = time.perf_counter()
        if is_native and (entry := _by_shortcut(request, options, cache, began)):
            limit_threads(threads)
            return entry
        if is_native:
            meanwhile.enter_context(preparing_runtime(cache.runtime))
        with internal_errors_reported(
            lambda: "the front end", partial(position_of, request.target)
        ):
            translation = request.rehearsed or _translation(request)
        if request.rehearses and translation.may_trap and not request.rehearsed:
            return _rehearsal(translation, request, time.perf_counter() - began)
        with internal_errors_reported(lambda: "loading the code", lambda: translation.start):
            back_end = partial(_native, cache=cache) if is_native else _xla
            entry, steps = back_end(translation, request, options, observer)
            limit_threads(threads)
    _report(request, steps, translation.comparisons, translation.inputs, began)
    variant = translation.adapt(entry)
    if translation.keeps_host_state:
        variant = _hosted(variant, translation, request, is_rehearsal=False)
    elif calls_back(translation.program.entry):
        variant = journalled(variant)
    return launch.watched(variant) if translation.uses_mpi else variant


def _by_shortcut(
    request: Request, options: Options, cache: Cache, began: float
) -> Callable[..., Any] | None:
    """The variant, if the cache has it and can tell so without the front end."""
    if not request.takes_shortcuts or request.shapes is None:
        return None
    flags = request.inputs_overlap, request.fixes_sizes, request.experience is None
    call = Call(
        request.target, request.args, request.kwargs, request.shapes, (flags, astuple(options))
    )
    with internal_errors_reported(lambda: "the cache", partial(position_of, request.target)):
        if not (found := cache.shortcut(call)):
            return None
        entry = load(found.binary, cache.runtime, lambda pull: pull)
    _report(request, found.binary.step_functions, found.comparisons, found.inputs, began)
    return entry


def _report(
    request: Request,
    steps: StepFunctions,
    comparisons: Collection[Position],
    inputs: Inputs,
    began: float,
) -> None:
    warn_of_steps(steps, comparisons, request.warned)
    if request.when_done:
        request.when_done(inputs, time.perf_counter() - began)


def rehearsal_for(request: Request) -> HostedVariant | None:
    """A rehearsal of a new translation, or None if that has nothing to learn."""

    def translated() -> Translation:
        with _LOCK, _room_to_work():
            return _translation(request)

    translation = on_large_stack(translated)
    return _rehearsal(translation, request, 1.0) if translation.may_trap else None


def _rehearsal(translation: Translation, request: Request, seconds: float) -> HostedVariant:
    entry = translation.adapt(rehearsal_of(translation, seconds))
    return _hosted(entry, translation, request, is_rehearsal=True)


def _hosted(
    variant: Callable[..., Any], translation: Translation, request: Request, *, is_rehearsal: bool
) -> HostedVariant:
    assert request.experience is not None
    facts = translation.may_trap, is_rehearsal, request.warned
    return HostedVariant(variant, request.experience, *facts)


def _translation(request: Request) -> Translation:
    if isinstance(request.target, Program):
        translation = translation_of(request.target)
    elif request.backend != NATIVE:
        translation = translate(request.target, request.args, request.kwargs, for_xla=True)
    else:
        translation = translate(
            request.target,
            request.args,
            request.kwargs,
            fixes_sizes=request.fixes_sizes,
            shapes=request.shapes,
            speculates=request.speculates,
            experience=request.experience,
            on_attempt=partial(_follow, request.progress),
        )
    translation.program.inputs_overlap |= request.inputs_overlap
    return translation


def _follow(progress: Progress, place: Callable[[], Position | None]) -> None:
    def activity() -> str:
        at = place()
        return f"reading {os.path.basename(at.file)}:{at.line}" if at else "reading the code"

    progress.activity = activity


def _cache_folder() -> Folder | None:
    path = config.cache_dir if config.cache else None
    return None if path is None else Folder(path, config.cache_max_bytes)


def _native(
    translation: Translation,
    request: Request,
    options: Options,
    observer: Observer | None,
    cache: Cache,
) -> tuple[Callable[..., Any], StepFunctions]:
    def make(observer: Observer) -> Binary:
        from anfora.native.cpython.entry import build_entry

        lowered = _lowered(translation, request, options, observer)
        request.progress.activity = lambda: "making machine code"
        with internal_errors_reported(lambda: "code generation", lambda: translation.start):
            binary, llvm = build_entry(*lowered)
        observer.finished(llvm)
        return binary

    binary = cache.variant(translation, options, partial(make, observer or Observer()))
    wrap_pull = launch.watched if translation.uses_mpi else lambda pull: pull
    return load(binary, cache.runtime, wrap_pull), binary.step_functions


def _xla(
    translation: Translation, request: Request, options: Options, observer: Observer | None
) -> tuple[Callable[..., Any], StepFunctions]:
    from anfora.xla.variant import Variant, preparer

    lowered, written = _lowered(translation, request, options, observer or Observer())
    with internal_errors_reported(lambda: "the XLA back end", lambda: translation.start):
        if request.backend == XLA:
            return Variant(lowered, written), lowered.program.step_functions
        is_again = request.backend == DERIVATIVE_FOR_JAX
        return preparer(lowered, is_again=is_again), lowered.program.step_functions


def _lowered(
    translation: Translation, request: Request, options: Options, observer: Observer
) -> tuple[Translation, set[tuple[int, ...]]]:
    """With the paths of the inputs that the program may write."""
    # A process that finds all its code in the cache never imports the passes.
    from anfora.analysis.aliases import Aliases
    from anfora.driver.pipeline import (
        LOWER,
        LOWER_FOR_XLA,
        NATIVE_ONLY,
        OPTIMISE,
        PREPARE_FOR_XLA,
        Pipeline,
    )
    from anfora.optimizer.rewriter import RuleError

    program, rules = clone_program(translation.program), request.rules
    pipeline = Pipeline(
        options.disabled if request.backend == NATIVE else {*options.disabled, *NATIVE_ONLY},
        rules,
        checks_finiteness=options.checks_finiteness,
        speculates=options.speculates,
    )
    pipeline.after_each = lambda name, program: observer.after_pass(name, program, pipeline)
    request.progress.activity = lambda: f"optimising ({pipeline.running})"

    def start() -> Position | None:
        return translation.start

    with internal_errors_reported(lambda: "the front end", start):
        pipeline.after_each("frontend", program)
    observer.after_stage("source")
    with internal_errors_reported(lambda: f"the pass {pipeline.running}", start):
        try:
            pipeline.run(program, OPTIMISE)
            observer.after_stage("simplified")
            written = Aliases(program).written_inputs()
            if request.backend != NATIVE:
                pipeline.run(program, PREPARE_FOR_XLA)
            pipeline.differentiate(program)
            observer.after_stage("optimised")
            pipeline.run(program, LOWER if request.backend == NATIVE else LOWER_FOR_XLA)
        except RuleError as fault:
            if not any(rule.name in str(fault) for rule in rules):
                raise
            position = fault.node.position if isinstance(fault.node, Apply) else None
            raise CompileError(str(fault), position or start()) from fault.__cause__
    observer.after_stage("lowered")
    return replace(translation, program=program), written


@contextmanager
def _room_to_work() -> Iterator[None]:
    """The front end takes several frames for each level of the user's nesting.

    The collector waits too: its passes over a growing graph would make compile time superlinear.
    """
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(limit + EXTRA_FRAMES)
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()
