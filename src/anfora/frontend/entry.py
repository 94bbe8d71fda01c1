"""Translates a function for the types of one call's arguments, in as many attempts as it takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from anfora.boundary.contents import TableInputs
from anfora.boundary.signature import Rows, Translation
from anfora.boundary.targets import Derived, Gradient, Transformed
from anfora.errors import CompileError, Position
from anfora.frontend.calls import call_value
from anfora.frontend.flow.storage import settle
from anfora.frontend.host.calls import HostCalls
from anfora.frontend.host.hoisting import hoist_readings
from anfora.frontend.host.ordering import mark_fresh_copies, mark_ops_before_reads
from anfora.frontend.inputs.adapter import Adapter
from anfora.frontend.inputs.crossing import can_cross_natively, dtypes_in_tables
from anfora.frontend.inputs.describing import Describer
from anfora.frontend.inputs.exposure import (
    exposure_of,
    leave_changed_inputs_to_host,
    trace_writes_into_python,
)
from anfora.frontend.inputs.lookups import Lookups
from anfora.frontend.inputs.marshal import Copying, interpreted_tables, kinds_within
from anfora.frontend.inputs.parameters import Parameters
from anfora.frontend.inputs.results import returned
from anfora.frontend.inputs.sizes import Sizes
from anfora.frontend.numba.mirrors import Mirrors, needs_mirrors, through_mirrors
from anfora.frontend.numpy.unusual_arrays import copied_dtypes, written_bases
from anfora.frontend.python.array_likes import make_real
from anfora.frontend.source.locate import is_library
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.entry_graph import EntryGraph
from anfora.frontend.state.experience import Experience
from anfora.frontend.state.forms import has_hosts
from anfora.frontend.state.plan import Dtypes, Plan, ReplanError
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import integer_sources, refuse
from anfora.frontend.state.trace import Trace, current
from anfora.frontend.state.values import ORDER, Opening, python_number
from anfora.frontend.syntax.called_graphs import adopt_called_graphs
from anfora.internal_errors import internal_errors_reported
from anfora.ir import Builder, Node, Program
from anfora.ir.types import INT, Array, part_dtype, scalar
from anfora.library.numba.members import python_function_of
from anfora.ops.callback import calls_back
from anfora.ops.control import loop, reaches_outside

_MOST_ATTEMPTS, _MOST_OBSTACLES = 1000, 20


def translate(
    target: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    fixes_sizes: bool = True,
    shapes: dict[Any, Any] | None = None,
    for_xla: bool = False,
    speculates: bool = False,
    experience: Experience | None = None,
    on_attempt: Callable[[Callable[[], Position | None]], None] = lambda _: None,
) -> Translation:
    """Translate the call `target(*args, **kwargs)`, or raise `CompileError`.

    The variant's arguments are `args` and then the values of `kwargs`. An integer argument is a
    run-time value, unless the translation only succeeds with it as a constant. With `fixes_sizes`,
    one that gives the size of a new array is a constant too. `shapes` remembers the inputs' shapes
    from one translation of a function to the next. `for_xla` admits JAX's arrays, and makes
    constants of the integers that shapes and trip counts come from. If it `speculates`, the program
    may raise `WrongGuessError`. Without `experience` it is strict: it has no host ops or traps.
    `on_attempt` gets a function that gives the line which is being interpreted.
    """
    dtypes = Dtypes.GUESS if speculates else Dtypes.CHOOSE
    seen = {} if shapes is None else shapes
    plan, sizes = (experience and experience.plan) or Plan(dtypes), Sizes(seen)
    if plan.dtypes is Dtypes.GUESS and not speculates:  # Its guess has proved wrong in this call.
        plan = Plan(dtypes)
    position = position_of(args[0] if _is_transform(target) else target)

    def begin() -> tuple[Trace, Callable[[], Translation | None]]:
        plan.begin_attempt()
        plan.outlines &= not for_xla
        plan.has_open_sizes = lambda: sizes.has_left_any
        entry = EntryGraph(position, fixes_sizes=fixes_sizes)
        inputs = Parameters(entry, Describer(plan, sizes, experience, for_xla=for_xla))
        trace = Trace(plan, entry, lookups := Lookups(inputs, plan), call_value, settle)
        on_attempt(lambda: trace.position)
        trace.hosting = HostCalls(experience, inputs) if experience else None

        def run() -> Translation | None:
            """None if the plan has changed."""
            with trace, Builder.at_end(entry.graph):
                with internal_errors_reported(lambda: "the front end", lambda: trace.position):
                    with suppress(ReplanError):
                        return _attempt(target, args, kwargs, inputs, lookups)
            return None

        return trace, run

    for _ in range(_MOST_ATTEMPTS):
        trace, run = begin()
        try:
            if (translation := run()) is None:
                continue
            if not (translation.uses_mpi and translation.may_trap):
                return translation
            # A rank cannot start over once others have its messages.
            plan, experience = Plan(dtypes), None
        except RefusalError as refusal:
            if experience and _open(refusal, experience):
                continue
            if plan.is_stale or plan.revise(refusal, trace.entry.integers):
                continue
            if sizes.has_left_any:  # They may be the cause, so start afresh with exact ones.
                plan, sizes = Plan(dtypes), Sizes(seen, are_symbolic=False)
                continue
            if plan.has_outlined and not (experience and experience.local_fallback(refusal)):
                plan.outlines = plan.has_outlined = False  # Less is known of a graph's results.
                continue
            cause = plan.root_cause(refusal)
            table = experience and (experience.fall_back(cause) or experience.fall_back(refusal))
            if not (experience and table):
                raise _with_other_obstacles(cause, *begin()) from None
            # What the plan has granted in vain for this refusal would only do harm.
            is_local = table is experience.hosted or table is experience.trapped
            is_spent = plan.has_varying_dtypes or plan.fills_caches or not sizes.are_symbolic
            if refusal.blame or is_spent or not is_local:
                plan, sizes = Plan(dtypes), Sizes(seen)
    raise CompileError("the types of this function's containers do not settle", position_of(target))


def _with_other_obstacles(
    first: RefusalError, trace: Trace, run: Callable[[], Any]
) -> CompileError:
    """The error for a refusal, with those that an attempt finds which passes over each."""
    error, trace.obstacles = CompileError(*first.args), []
    with suppress(Exception):  # It builds on what is missing, so it may end in any way.
        run()
    found = {x.args[1]: x.args[0] for x in reversed(trace.obstacles) if x.args[1] != first.args[1]}
    error.others = [(cause, place) for place, cause in reversed(found.items())][:_MOST_OBSTACLES]
    return error


def _open(refusal: RefusalError, experience: Experience) -> bool:
    """Have the next attempt describe the inputs that this one has touched, if there are any."""
    sites = {x.site for x in refusal.blame if isinstance(x, Opening)} - experience.opened
    experience.opened |= sites
    return bool(sites)


def _innermost(target: Any) -> Any:
    """The function under all the transforms and bindings of a target."""
    while isinstance(target, (Derived, Gradient, Transformed)):
        target = target._target if isinstance(target, Transformed) else target.function
    return python_function_of(target.__func__ if isinstance(target, MethodType) else target)


def _is_transform(target: Any) -> bool:
    """Whether this is a library function such as `jvp`, whose first argument is the user's."""
    return isinstance(target, FunctionType) and is_library(target)


def position_of(target: Any) -> Position | None:
    """Where a target's function is defined, if it is a Python function."""
    function = _innermost(target)
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    return Position(code.co_filename, code.co_firstlineno, code.co_name)


def _copying(inputs: Parameters) -> Copying:
    """What the program writes, for an adapter that passes copies of unusual arrays."""
    bases = set(written_bases(Program(inputs.entry.graph)))
    return Copying(
        list(inputs.arrays.values()),
        [n for n, node in enumerate(inputs.arrays) if node in bases],
        {part_dtype(base.dtype) for base in bases - inputs.arrays.keys()},
        inputs.entry.graph.output.position,
    )


def _is_seen_running(inputs: Parameters) -> bool:
    """Whether the caller might notice if the program were stopped, and run again."""
    program = Program(inputs.entry.graph)
    if current().outside.count_writes():
        return True
    # An array that has come through a branch, a loop or a container may be the caller's.
    dtypes = {part_dtype(node.dtype) for node in inputs.arrays}
    bases = (x for x in written_bases(program) if inputs.roots or part_dtype(x.dtype) in dtypes)
    return any(bases) or any(map(reaches_outside, program.nodes()))


def _fix_extents(entry: EntryGraph) -> None:
    """Ask for the integer inputs behind trip counts and array sizes to be constants, for XLA."""
    extents: dict[Node, None] = {}
    for node in Program(entry.graph).nodes():
        if node.op is loop or (isinstance(node.type, Array) and None in node.shape):
            operands = node.args[:1] if node.op is loop else node.args
            extents |= dict.fromkeys(x for x in operands if x.type == scalar(INT))
    if blame := integer_sources(tuple(map(python_number, extents))) & entry.integers.keys():
        refuse("XLA needs this integer when compiling", blame=blame)


def _attempt(
    target: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    inputs: Parameters,
    lookups: Lookups,
) -> Translation:
    """Translate under the present plan. A refusal or a `ReplanError` ends the attempt."""
    if needs_mirrors([*args, *kwargs.values()]):
        mirror = Mirrors().of
        made = _attempt(
            target, mirror(tuple(args)), {k: mirror(x) for k, x in kwargs.items()}, inputs, lookups
        )
        return replace(made, adapt=lambda x: through_mirrors(made.adapt(x)), stands_alone=False)
    plan, usage, graph = current().plan, current().usage, inputs.entry.graph
    code = getattr(_innermost(target), "__code__", None)
    names = dict(enumerate(code.co_varnames[: code.co_argcount] if code else ()))
    values = [inputs.add_argument(arg, names.get(n, f"argument{n}")) for n, arg in enumerate(args)]
    keywords = {name: inputs.add_argument(arg, name) for name, arg in kwargs.items()}
    try:
        make_real(result := call_value(target, values, keywords))
    except DeadEndError as end:
        end.require_ending_in(graph)
        result = None
    if plan.is_stale or current().obstacles is not None:
        raise ReplanError
    if inputs.roots or usage.cached_calls or calls_back(graph):
        inputs.give_up_cells()
    takes_copies = bool(copied_dtypes(plan))
    copying = _copying(inputs) if takes_copies or usage.has_traps else Copying()
    is_native = can_cross_natively(inputs, copying.written_dtypes)
    node, layout, form = returned(result, needs_form=takes_copies, makes_tables=is_native)
    # Only the adapter's own tables tell it which of the containers in a form are the caller's.
    given_kinds = [kind.root for root in inputs.roots for kind in root.kinds]
    is_native &= set(given_kinds).isdisjoint(kinds_within([form] if form else []))
    graph.set_results([node])
    adopt_called_graphs(graph)
    # A wrong guess runs the call again, which the caller must not be able to see.
    if plan.has_varying_dtypes and plan.dtypes is Dtypes.GUESS and _is_seen_running(inputs):
        plan.dtypes = Dtypes.CHOOSE
        raise ReplanError
    if inputs.describer.for_xla:
        _fix_extents(inputs.entry)
    inputs.entry.close_prologue()
    inputs.put_in_order()
    hosting = current().hosting
    if hosting and usage.has_host_ops:
        hoist_readings(graph)
        mark_ops_before_reads(graph, has_members=usage.has_members)
        mark_fresh_copies(graph)
    exposure = exposure_of(inputs, lookups, given := [*args, *kwargs.values()])
    forms = [*filter(None, [form]), *(x.table_shape.form for x in given_kinds if not is_native)]
    forms += (kind.table_shape.form for kind in kinds_within(forms))
    keeps_state = usage.has_host_ops or usage.has_traps or has_hosts(forms)
    host_inputs = [route for _, route in inputs.host_inputs.values()] if keeps_state else None
    parts = inputs.roots, inputs.describer.containers, form, plan.oddities, copying, exposure
    owners = list(inputs.member_owners.values())
    adapter = Adapter(*parts, host_inputs, usage.has_traps, inputs.number_fields(), owners)
    adapter.ordered = {site for site, keys in usage.used_keys.items() if ORDER in keys}
    encoder = adapter.learn(given)
    if leave_changed_inputs_to_host(inputs, lookups, encoder):
        plan.kinds.clear()
        raise ReplanError
    if usage.cached_calls or calls_back(graph):
        trace_writes_into_python(inputs, encoder, given)
    tables = TableInputs()
    if is_native:
        tables = inputs.leave_roots_to_entry()
        adapter.roots, adapter.roots_of_entry = [], inputs.roots
    # The entry does not compare the arrays in tables with the others.
    overlap = bool(dtypes_in_tables(inputs))
    arguments = [*inputs.arguments, *(Rows(root.type) for root in adapter.roots), *inputs.copies]
    arguments += (cell for _, cell in inputs.cells.values())
    program, is_wrapped = Program(graph, overlap), adapter.is_needed or adapter.number_fields
    if hosting and usage.has_host_ops:
        hosting.experience.plan = plan
    return Translation(
        program,
        arguments,
        inputs.lookups,
        layout,
        adapter,
        usage.uses_mpi,
        may_trap=usage.has_traps,
        keeps_host_state=keeps_state,
        comparisons=frozenset(usage.comparisons),
        constants=lookups.constants,
        stands_alone=not (is_wrapped or usage.has_imports or usage.uses_mpi or calls_back(graph)),
        tables=tables,
        tables_for_interpreter=partial(interpreted_tables, adapter.roots_of_entry),
    )
