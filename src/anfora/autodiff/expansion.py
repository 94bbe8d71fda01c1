"""Expands `grad` and `jvp` into the function's own code, with that of its derivative."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import Change
from anfora.analysis.effects import Effects
from anfora.analysis.histories import is_settled
from anfora.analysis.nesting import splice
from anfora.analysis.substitution import substitute_types
from anfora.autodiff.activity import dependents, leading_to
from anfora.autodiff.budgets.reruns import Reruns
from anfora.autodiff.budgets.scope import Budget
from anfora.autodiff.checkpoints import expand_checkpoint
from anfora.autodiff.custom_rules import (
    choose_rules,
    erase_marks,
    refuse_active_closures,
    refuse_side_channels,
    reverse_pullback,
)
from anfora.autodiff.forward import push_forward
from anfora.autodiff.host_marks import mark_host_ops
from anfora.autodiff.mpi.messages import finish_cotangents, reverse_message
from anfora.autodiff.mpi.shared_losses import weigh_shared_losses
from anfora.autodiff.probes import take_probes
from anfora.autodiff.reverse.branches import reverse_branch
from anfora.autodiff.reverse.calls import ReverseCalls
from anfora.autodiff.reverse.independence import independent_loops
from anfora.autodiff.reverse.loops import reverse_loop
from anfora.autodiff.reverse.sweep import Cotangents, Differentiation, Sweep
from anfora.autodiff.shadows import Shadows, boundaries_in, refuse_entangled_inputs
from anfora.autodiff.special_points.limits import take_limits
from anfora.autodiff.special_points.squares import smooth_squares
from anfora.autodiff.structure import push_structure
from anfora.autodiff.taped_forward import push_afterwards
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Effect, Graph, Node, Program, clone
from anfora.ir.builder import simplest
from anfora.ir.types import Ref, Tape, Tensor, Type
from anfora.ops.arrays.memory import load, ref
from anfora.ops.communication import communicate
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import arms_of, call, grad, loop
from anfora.ops.derivative_rules import EXPANDED
from anfora.ops.differentiation.pullbacks import take_cotangents
from anfora.ops.differentiation.tape import last_label
from anfora.ops.differentiation.transforms import attach_pullback, checkpoint, jvp


def derivatives_in(program: Program) -> list[Apply]:
    """The `grad` and `jvp` nodes that are yet to be expanded."""
    return [node for node in program.nodes() if node.op is grad or node.op is jvp]


def expand_gradients(program: Program) -> int:
    """Expand one innermost derivative, if there is any. Closures and envs are left to others."""
    sites = derivatives_in(program)
    for site in reversed(sites):
        function = site.args[0]
        assert isinstance(function, Graph)
        inside = set(function.reachable())
        if not any(other.graph in inside for other in sites):
            around = [other for other in sites if site.graph in other.args[0].reachable()]  # type: ignore[attr-defined]
            _expand(program, site, function, around)
            return 1
    if sites:
        raise CompileError("a function cannot take its own derivative", sites[0].position)
    return 0


def _expand(program: Program, site: Apply, function: Graph, around: list[Apply]) -> None:
    """Replace a derivative, which lies within those `around`, by the code that computes it."""
    order = 1 + len(around)
    budgets: dict[Apply, Budget] = {}
    _adopt_callees(function)
    _relabel_tapes(program, function)
    point = function.parameters[: len(function.parameters) // (1 + site.attrs.get("directions", 0))]
    is_weighed, late_seeds = site.op is not grad, _late_seeds(site, function)
    has_limits = has_probes = is_structural = site.attrs.get("is_structural", False)
    while True:  # Each of these steps changes what is active.
        _normalise(function)
        aliases = Aliases(program)
        varied = dependents(program, function, point, aliases)
        active = set(varied)
        if choose_rules(function, active) or smooth_squares(function, active):
            continue
        refuse_side_channels(program, site, active, aliases)
        mark_host_ops(program, site, active, aliases)  # Before a checkpoint hides what is active.
        if not has_probes and (has_probes := take_probes(program, function, point, order, aliases)):
            continue
        if not has_limits and (has_limits := take_limits(site, order, active, aliases)):
            continue
        if not is_weighed and (is_weighed := weigh_shared_losses(program, site, active, aliases)):
            continue
        needed = leading_to(program, _ends_of(site, function), varied)
        if site.op is grad and expand_checkpoint(function, active, aliases, budgets):
            continue
        has_tape = site.op is grad or late_seeds is not None
        if not (has_tape and _box_taped_values(program, function, needed)):
            break
    refuse_active_closures(function, active)
    refuse_entangled_inputs(site, aliases, active)
    reruns = Reruns(program, budgets, around)
    if late_seeds is not None:
        shared = _differentiation(program, function, needed, aliases)()
        derivatives = push_afterwards(shared, late_seeds, function.results[: site.attrs["outputs"]])
    elif is_structural:
        derivatives = push_structure(program, site, needed, aliases, last_label(program) + 1)
    elif site.op is jvp:
        derivatives = push_forward(program, site, needed, aliases)
    else:
        derivatives = _pull_back(program, site, needed, aliases, reruns)
    function.set_results([*derivatives, *function.results])
    erase_marks(Program(function), everywhere=False)
    with Builder(site):
        site.replace(make_tuple(*splice(function, list(site.args[1:]), site)))
    site.remove()
    reruns.keep_budgets()


def _late_seeds(site: Apply, function: Graph) -> Apply | None:
    """The node from which a `jvp` that is kept for later takes its tangents.

    A checkpoint asks not to be taped, and a tangent must follow its message at once. So with
    either, that node goes, and no pass is kept.
    """
    if not site.attrs.get("is_deferred"):
        return None
    (seeds,) = (node for node in function.body() if node.op is take_cotangents)
    if all(node.op not in (checkpoint, communicate) for node in Program(function).nodes()):
        return seeds
    seeds.remove()
    return None


def _ends_of(site: Apply, function: Graph) -> list[Node]:
    """The values whose derivatives leave the function: its outputs, and its messages."""
    messages = (x for x in Program(function).nodes() if x.op is communicate)
    sent = (value for x in messages for value in (*x.args, *x.uses))
    return [*function.results[: site.attrs.get("outputs", 1)], *sent]


def _differentiation(
    program: Program, function: Graph, active: set[Node], aliases: Aliases
) -> Callable[[], Differentiation]:
    """Analyse the function as it is now. The result starts each pass that reads its tape."""
    nodes, effects = list(program.nodes()), Effects(program)
    loads = (node for node in nodes if node.op is load)
    final_loads: set[Node] = {
        n for n in loads if aliases.is_final(n.args[0], n) or is_settled(n, aliases)
    }
    writers = {node for node in nodes if effects.has(node, Effect.WRITE | Effect.COMMUNICATE)}
    writers -= {node for node in writers if node.op in (attach_pullback, checkpoint)}

    def start() -> Differentiation:
        shadows = Shadows(program, function, active, aliases)
        of_memory = shadows.of_base, shadows.companion
        return Differentiation(
            function,
            active,
            final_loads,
            *of_memory,
            writers,
            last_label(program),
            shadows.epoch,
            shadows.level,
        )

    return start


def _pull_back(
    program: Program, site: Apply, active: set[Node], aliases: Aliases, reruns: Reruns
) -> list[Node]:
    """Append a reverse pass to the function for each of its outputs. Gives the gradients."""
    function, gradients = site.args[0], []
    assert isinstance(function, Graph)
    start_pass = _differentiation(program, function, active, aliases)
    outputs = function.results[: site.attrs.get("outputs", 1)]
    independent = independent_loops(function, active, aliases, may_run_again=len(outputs) == 1)
    independent = reruns.allowed(independent)
    for value in outputs:
        constructs = {
            loop: reverse_loop,
            call: _reverse_of_calls(),
            attach_pullback: reverse_pullback,
            communicate: reverse_message,
        }
        shared = replace(start_pass(), constructs=constructs, independent=independent)
        sweep = Sweep(shared, function, Builder.at_end(function, site.position).nested("reverse"))
        with sweep.builder:
            sweep.add(value, Constant(1, value.dtype))
            sweep.run()
            finish_cotangents(function)
            sweep.builder.graph.set_results(list(map(sweep.take_dense, function.parameters)))
        gradients += splice(sweep.builder.graph, [], function.output)
        reruns.note(shared)
    return gradients


def _reverse_of_calls() -> Callable[[Sweep, Apply, Cotangents], None]:
    """What reverses the op `call`, which is either a branch or a true call."""
    reverse_call = ReverseCalls()
    return lambda sweep, node, d: (reverse_branch if arms_of(node) else reverse_call)(
        sweep, node, d
    )


def _relabel_tapes(program: Program, function: Graph) -> None:
    """Give new labels to the tapes that inner derivatives have left in the function.

    Their records are about to change, and other copies of the same code must keep theirs.
    """

    def relabelled(type_: Type) -> Type:
        return replace(type_, label=type_.label + offset) if isinstance(type_, Tape) else type_

    if last_label(Program(function)):
        offset = last_label(program)
        substitute_types(Program(function), relabelled)


def _box_taped_values(program: Program, function: Graph, active: set[Node]) -> bool:
    """Put each active value on an inner derivative's tape into memory, so that it has a shadow.

    Says whether there was any.
    """
    changed = False
    for boundary in boundaries_in(program, function):
        changes = {
            n: Change([Ref(x.dtype, x.shape)], lambda v: [ref(v)], lambda refs: load(refs[0]))
            for n, slot in enumerate(boundary.slots() if boundary.tapes else ())
            if isinstance(x := slot.type, Tensor) and not active.isdisjoint(slot.targets)
        }
        boundary.rewrite(changes)
        changed |= bool(changes)
    return changed


def _adopt_callees(function: Graph) -> None:
    """Give the function copies of what it calls, nested so that they can capture its tapes."""
    graphs = function.reachable()
    own = {graph for graph in graphs if graph.is_within(function)}
    copies = clone(graph for graph in graphs if graph not in own)
    for graph in graphs:
        if graph.graph is None and isinstance(copy := copies[graph], Graph):
            copy.set_parent(function)
            graph.replace(copy, [user for user in graph.uses if user.graph in own])


def _normalise(function: Graph) -> None:
    """Leave only ops that have a derivative, and put each read of a result beside its node."""
    for node in list(Program(function).nodes()):
        new = None
        with Builder(node):
            if node.op.derivative is EXPANDED and node.op.expand:
                new = node.op.expand(*node.args, **node.attrs)
            elif node.op is tuple_getitem:
                new = simplest(node.op, node.args, node.attrs)
        if new is not None:
            node.replace_with(new)
        elif node.op is tuple_getitem and isinstance(whole := node.args[0], Apply):
            if whole.next is not node:
                node.move_before(whole.next)
