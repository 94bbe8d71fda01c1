"""Derivatives that leave out how a result follows from an argument by comparisons.

`find_steps` finds the arguments that are compared, and never used, so that the result is a step
function of them. Zero is then right, but gets a warning. `find_searches` finds the bisections,
whose derivative would be wrong, and makes them raise. Each derivative is looked at as the user
wrote it, before any is expanded: that a gradient is a step function, as that of `abs` is, should
surprise nobody.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from anfora.analysis.aliases import Aliases
from anfora.autodiff.activity import active_values
from anfora.autodiff.searches.decisions import Search, compared, is_comparison
from anfora.autodiff.searches.halvings import halvings_in
from anfora.autodiff.searches.recurrences import Recurrence
from anfora.autodiff.searches.refinement import Use, require_refinement, use_of
from anfora.autodiff.value_flow import Flow, closure, users_among
from anfora.ir import Apply, Graph, Node, Program
from anfora.ops.communication import communicate
from anfora.ops.control import FIXED_RESULTS, grad, graphs_run_by, loop
from anfora.ops.differentiation.transforms import jvp, record


def _derivatives(program: Program) -> Iterator[tuple[Graph, list[Apply], list[Node]]]:
    """Each function that is differentiated and makes decisions, with its statements and outputs."""
    for site in [node for node in program.nodes() if node.op in (grad, jvp, record)]:
        (function,) = graphs_run_by(site)
        if any(map(compared, nodes := list(Program(function).nodes()))):
            outputs = function.results[: FIXED_RESULTS[site.op](site)[0]]
            sent = [node.args[1] for node in nodes if node.op is communicate]
            yield function, nodes, [*outputs, *sent]


def find_steps(program: Program) -> int:
    """Note the comparisons that are a differentiated argument's only way to the result."""
    for function, nodes, outputs in _derivatives(program):
        if not any(site.attrs.get("is_held") for site in function.uses):
            _note_steps(program, function, outputs, list(filter(is_comparison, nodes)))
    return 0


def _note_steps(
    program: Program, function: Graph, outputs: list[Node], comparisons: list[Apply]
) -> None:
    """Note on the program each argument that reaches `outputs` only through `comparisons`."""
    flow = Flow(program, function)
    smooth = flow.smooth_cone(outputs)
    cut = [x for x in map(flow.contents, function.parameters) if x not in smooth]
    if not cut:
        return
    deciding = closure(outputs, flow.sources)
    comparisons = [node for node in comparisons if node in deciding and node.position]
    tested = flow.smooth_cone(x for node in comparisons for x in node.args)
    users = users_among(tested, flow.smooth_sources)
    for argument in cut:
        varied = closure([argument], users.__getitem__)
        found = (x.position for x in comparisons if not varied.isdisjoint(x.args))
        if positions := tuple(filter(None, found)):
            program.step_functions += (positions,)


def find_searches(program: Program) -> int:
    """Make each search raise where its derivative would be wrong. See Note [Searches]."""
    uses: dict[Apply, list[Use]] = defaultdict(list)
    for function, nodes, outputs in _derivatives(program):
        for search, flow in _searches(program, function, nodes):
            if use := use_of(search, outputs, flow, nodes):
                uses[search.site].append(use)
    for each in uses.values():
        require_refinement(each)
        said = {x.position for x in each[0].search.decisions}
        program.step_functions = tuple(filter(said.isdisjoint, program.step_functions))
    return len(uses)


def _searches(
    program: Program, function: Graph, nodes: list[Apply]
) -> Iterator[tuple[Search, Flow]]:
    """The searches that the differentiated arguments steer."""
    flow = cache(lambda: Flow(program, function))
    active = cache(lambda: active_values(program, function, function.parameters, Aliases(program)))
    for recurrence in (Recurrence(node) for node in nodes if node.op is loop):
        if recurrence.makes_decisions and (search := recurrence.as_search(active(), flow)):
            yield search, flow()
    yield from ((search, flow()) for search in halvings_in(nodes, active, flow))
