"""Custom rules: choosing them for a derivative, and removing the ops that mark them.

A function with a custom rule is a branch on `is_differentiated`. The *marks* in its first arm tie
derivatives to values: see `ops/differentiation/transforms.py`.
"""

from __future__ import annotations

from collections.abc import Collection

from anfora.analysis.aliases import Aliases
from anfora.analysis.nesting import splice
from anfora.autodiff.activity import dependents
from anfora.autodiff.reverse.sweep import Cotangents, Sweep
from anfora.errors import CompileError
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Graph,
    Node,
    Program,
    clone_graph,
    constant_of,
    surviving,
)
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.control import FIXED_RESULTS, arms_of
from anfora.ops.differentiation.nudges import factors_of, note, nudge
from anfora.ops.differentiation.solvers import probe, slopes_if
from anfora.ops.differentiation.transforms import (
    attach,
    attach_pullback,
    checkpoint,
    detach,
    is_differentiated,
    perturbation,
    stop_gradient,
)
from anfora.ops.linalg.bases import completed

_MARKS = (detach, perturbation, attach)


def choose_rules(function: Graph, active: Collection[Node]) -> bool:
    """Take the rule of each custom function that has an active argument. Says if there was one."""
    flags = [n for n in Program(function).nodes() if n.op is is_differentiated]
    chosen = [flag for flag in flags if any(arg in active for arg in flag.args)]
    for flag in chosen:
        flag.replace_with(Constant(True))
    if chosen:
        _take_known_arms(function)
    return bool(chosen)


def _take_known_arms(function: Graph) -> None:
    """Replace each branch whose condition is a constant by the arm that it takes."""
    for site in surviving(list(Program(function).nodes())):
        if (arms := arms_of(site)) and isinstance(arms[0], Constant):
            selector, taken = site.args[0], arms[1] if arms[0].value else arms[2]
            with Builder(site):
                site.replace_with(make_tuple(*splice(taken, [], site)))
            assert isinstance(selector, Apply)
            selector.remove()


def refuse_active_closures(function: Graph, active: Collection[Node]) -> None:
    """Refuse a custom function that captures an active value, which its rule knows nothing of."""
    for node in Program(function).nodes():
        if node.op not in (attach, attach_pullback) or not constant_of(node.args[-1]):
            continue
        outputs = node.args[:1] if node.op is attach else node.args[1 : 1 + node.attrs["outputs"]]
        if any(output in active for output in outputs):
            raise CompileError(
                "a function with a custom rule uses a value that is being differentiated, "
                "but that is not one of its arguments",
                node.position,
                "Pass that value as an argument.",
            )


def held_arguments(function: Graph, active: Collection[Node]) -> list[Apply]:
    """The active arguments of the chosen rules, as those rules get them."""
    nodes = Program(function).nodes()
    return [x for x in nodes if x.op is detach and constant_of(x.args[1]) and x.args[0] in active]


def is_result_of_rule(node: Node) -> bool:
    """Whether a chosen rule gives this value's derivative."""
    mark = node.args[0] if isinstance(node, Apply) and node.op is tuple_getitem else node
    is_mark = isinstance(mark, Apply) and mark.op in (attach, attach_pullback)
    return is_mark and bool(constant_of(mark.args[-1]))  # type: ignore[attr-defined]


def refuse_side_channels(
    program: Program, site: Apply, active: Collection[Node], aliases: Aliases
) -> None:
    """Refuse a custom function that hands on a differentiated value other than by its result.

    Its rule says nothing of what it leaves in an object or an array.
    """
    function = site.args[0]
    assert isinstance(function, Graph)
    held = held_arguments(function, active)

    def leaks(point: list[Apply]) -> bool:
        ends = attach, attach_pullback
        varied = dependents(program, function, point, aliases, with_messages=False, ends=ends)
        return any(x in varied for x in function.results[: FIXED_RESULTS[site.op](site)[0]])

    if held and leaks(held):
        raise CompileError(
            "a function with a custom rule leaves a differentiated value behind, which its rule "
            "does not cover, and the result depends on that",
            next(x for x in held if leaks([x])).position,
            "Return that value too, or pass it through anfora.stop_gradient.",
        )


def reverse_pullback(sweep: Sweep, node: Apply, cotangents: Cotangents) -> None:
    """The reverse of `attach_pullback`: a copy of its graph, inlined on the cotangents."""
    graph, *values = node.args
    assert isinstance(graph, Graph)
    count, copy = node.attrs["outputs"], clone_graph(graph)
    sweep.shared.reverse_graphs.update(g for g in copy.reachable() if g.is_within(copy))
    seeds = [cotangents.get(n) or zeros_like(values[n]) for n in range(count)]
    results = splice(copy, [*seeds, *values[count:]], sweep.builder.anchor)
    for value, d in zip(values[count:-1], results, strict=True):
        sweep.add(value, d)


def erase_marks(program: Program, *, everywhere: bool) -> int:
    """Erase the marks of the rules that a derivative has chosen. Gives how many went.

    With `everywhere`, erase all marks, and every other op that only derivatives read.
    """
    count = 0
    for node in surviving(list(program.nodes())):
        with Builder(node):
            if node.op is attach_pullback and (everywhere or constant_of(node.args[-1])):
                new = make_tuple(*node.args[1 : 1 + node.attrs["outputs"]])
            elif node.op in _MARKS and (everywhere or constant_of(node.args[-1])):
                new = zeros_like(node.args[0]) if node.op is perturbation else node.args[0]
            elif everywhere and node.op is checkpoint:
                new = make_tuple(*splice(node.args[0], [], node))  # type: ignore[arg-type]
            elif everywhere and node.op in (stop_gradient, is_differentiated):
                new = node.args[0] if node.op is stop_gradient else Constant(False)
            elif everywhere and node.op in (slopes_if, probe):
                new = node.args[0] if node.op is slopes_if else zeros_like(node.args[0])
            elif everywhere and node.op in (factors_of, note):
                new = make_tuple(*node.args[1:] if node.op is factors_of else ())
            elif everywhere and node.op in (completed, nudge):
                new = node.args[0] if node.op is completed else Constant(0.0)
            else:
                continue
        node.replace_with(new)
        count += 1
    return count


def erase_rules(program: Program) -> int:
    """After the last derivative, drop custom rules, checkpoints and `stop_gradient`."""
    count = erase_marks(program, everywhere=True)
    if count:
        _take_known_arms(program.entry)
    return count
