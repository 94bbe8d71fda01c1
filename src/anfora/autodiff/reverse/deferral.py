"""Keeping a tape: the reverse pass is put off until a pullback asks for it, any number of times.

The front end asks for an ordinary `grad`, whose seeds come from `take_cotangents` and whose results
go to `give_gradients`. Once that is expanded, all that lies between the two moves into the arm of a
branch on `is_pulled`. The other passes need to know nothing of this: they optimise a forward pass
and a branch, and what the arm captures is the tape. The tangents of a deferred `jvp` are put off in
the same way (`autodiff/taped_forward.py`).

The call itself skips the arm, and `native/runtime/kept_memory.py` takes over the memory that it
still holds. As with `fork`, each pull starts from that same state, so it finds the shadows empty.
"""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.nesting import captured_by, regions_of
from anfora.autodiff.reverse.residuals import Residuals
from anfora.errors import CompileError, NoTapeError
from anfora.ir import Apply, Builder, Failure, Graph, Node, Program
from anfora.ir.types import POINTERS, Ref
from anfora.ops.arrays.memory import allocate, load, placeholder
from anfora.ops.control import FIXED_RESULTS, arms_of, branch, check, graphs_run_by
from anfora.ops.differentiation.pullbacks import (
    give_gradients,
    is_pulled,
    keep,
    may_guess,
    pulled_arm,
    take_cotangents,
)

_NO_TAPE = Failure.saying(NoTapeError, "this derivative cannot be cut in two")


def defer_reverse_pass(program: Program) -> int:
    """Move the reverse pass of a pullback to where each pull can run it."""
    entry = program.entry
    end = next((node for node in entry.body() if node.op is give_gradients), None)
    if end is None or _is_waiting_for_its_derivative(program):
        return 0
    statements = entry.statements()
    stop = statements.index(end) + 1
    start = next((n for n, x in enumerate(statements) if x.op is take_cotangents), stop)
    needed = _needed_by(statements[stop:], statements[start:stop])
    rewinds_inputs = any(node.attrs.get("rewinds_inputs") for node in program.nodes())
    if start == stop or statements[start] in needed or rewinds_inputs:
        _give_up(entry)
        return 1
    with Builder.at_end(entry, end.position) as builder:
        arm, nothing = builder.nested("pull").graph, builder.nested("go_on").graph
        for node in statements[start:stop]:
            if node not in needed:
                node.move_before(arm.output)
                for graph in (x for x in node.args if isinstance(x, Graph) and x.graph is entry):
                    graph.set_parent(arm)
        branch(is_pulled(), arm, nothing)
    return 1


def _is_waiting_for_its_derivative(program: Program) -> bool:
    """Whether `take_cotangents` still lies within a derivative that is not yet expanded."""
    sites = (node for node in program.nodes() if node.op in FIXED_RESULTS)
    inside = (x for site in sites for graph in graphs_run_by(site) for x in graph.body())
    return any(node.op is take_cotangents for node in inside)


def _needed_by(later: list[Apply], stretch: list[Apply]) -> set[Node]:
    """The statements of `stretch` on which those of `later` depend.

    Passes may have moved work for the call's own results in among the reverse pass.
    """
    needed: set[Node] = set()
    pending, candidates = list(later), set(stretch)
    for node in pending:
        for operand in (*node.args, *(x for arm in regions_of(node) for x in captured_by(arm))):
            if isinstance(operand, Apply) and operand in candidates and operand not in needed:
                needed.add(operand)
                pending.append(operand)
    return needed


def _give_up(entry: Graph) -> None:
    """Make the entry raise `NoTapeError`, on which the caller does without a kept tape.

    That is for a derivative that runs the function in a loop, and so has no single tape, or
    that reruns a loop on the caller's own memory.
    """
    types = entry.type.results
    entry.output.set_args(())
    for node in reversed(entry.body()):
        node.remove()
    with Builder.at_end(entry):
        check(False, error=_NO_TAPE)
        entry.set_results(list(map(placeholder, types)))


def recompute_in_pull(program: Program) -> int:
    """Have a pull compute again the arrays that are cheaper to compute than to keep.

    A whole `grad` fuses such work into its reverse pass. See Note [The min cut].
    """
    entry = program.entry
    if (arm := pulled_arm(entry)) is None:
        return 0
    aliases, count = Aliases(program), 0
    final_loads = {x for x in entry.body() if x.op is load and aliases.is_final(x.args[0], x)}
    for version in _versions_of(arm):
        graphs = {graph for graph in version.reachable() if graph.is_within(version)}
        residuals = Residuals(entry, version, graphs, final_loads, saves_slopes=False)
        with Builder.at_start(version) as builder:
            residuals.bind(builder, residuals.saved, {})
        count += len(builder.built)
    return count


def _versions_of(arm: Graph) -> Sequence[Graph]:
    """The code that speculates and the code that does not, if a pull has both."""
    for condition, *versions in filter(None, map(arms_of, arm.body())):
        if isinstance(condition, Apply) and condition.op is may_guess:
            return versions
    return [arm]


def mark_kept_memory(program: Program) -> int:
    """Keep what pulls use off the stack, and have what they write restored for each."""
    arm = pulled_arm(program.entry)
    if arm is None:
        return 0
    aliases, inside = Aliases(program), set(arm.reachable())
    is_written = {base_of(x): False for x in captured_by(arm) if isinstance(x.type, Ref)}
    writes = ((node, x) for graph in inside for node in graph.body() for x in node.written)
    targets = {base_of(x): node for node, x in writes if isinstance(x.type, POINTERS)}
    for base, write in targets.items():
        group = aliases.group(base)
        reached = [base] if aliases.is_root(base) else group.bases
        if not set(group.inputs).isdisjoint(reached):
            raise CompileError(
                "this writes to the caller's memory in the reverse pass, but a pullback has only "
                "a copy of that",
                write.position,
                "Write to a new array, or from a pure_callback.",
            )
        is_written |= dict.fromkeys(reached, True)
    memory = [x for x in is_written if isinstance(x, Apply) and x.op is allocate]
    for node in (kept := [x for x in memory if not x.graph.is_within(arm)]):
        with Builder.after(node):
            keep(node, is_written=is_written[node])
    return len(kept)
