"""Passes on the zeros in derivatives: skipping work on them, and guessing that none hides NaN.

A derivative is multiplied by a slope with a *masked* product, such as `scale`, which is zero where
the derivative is zero even if the slope is infinite or NaN.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from anfora.analysis.aliases import Aliases, result_leaves
from anfora.analysis.nesting import regions_of
from anfora.autodiff.activity import active_values
from anfora.ir import Apply, Builder, Graph, Node, Program, clone_graph, constant_of
from anfora.ir.types import Array, Ref, Table
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.arrays.memory import accumulate, load
from anfora.ops.arrays.reductions import all_true
from anfora.ops.arrays.sizes import dim
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of, branch, check, reaches_outside, switch
from anfora.ops.derivative_rules import STRUCTURAL, Linear, Tangent
from anfora.ops.differentiation.nudges import observed
from anfora.ops.differentiation.pullbacks import give_gradients, may_guess, pulled_arm
from anfora.ops.elementwise.arithmetic import accumulate_n, divide, multiply, negative
from anfora.ops.elementwise.extrema import minmax_grad
from anfora.ops.elementwise.pinned import SCALINGS
from anfora.optimizer.speculation import WRONG_GUESS, can_run_again

_LEAST_ELEMENTS = 1000
_MOST_NODES = 15_000
"""In more scalar code than this, a wrong guess is too likely, and costs too much."""


def drop_masking(program: Program) -> int:
    """Multiply by slopes plainly, and give up if a derivative is not finite.

    A plain product differs from a masked one only by being NaN or infinite. So it is enough that
    every such value reaches a result.
    """
    entry = program.entry
    if arm := pulled_arm(entry):
        return _drop_in_pull(program, arm)
    if not (scales := _costly_scales(entry, list(program.nodes()))):
        return 0
    aliases = Aliases(program)
    gives_tables = any(isinstance(leaf.type, Table) for leaf in result_leaves(entry))
    if gives_tables or not can_run_again(program, aliases):
        return 0
    suspects = active_values(program, entry, scales, aliases)
    if not all(_hands_on_nan(user, x) for x in suspects for user in x.uses):
        return 0
    with Builder.at_end(entry):
        _guess_finite(x for x in result_leaves(entry) if x in suspects)
    return _multiply_plainly(scales)


def _drop_in_pull(program: Program, arm: Graph) -> int:
    """A pull cannot be compiled again for its tape, so it keeps the masked code as well."""
    nodes = list(Program(arm).nodes())
    scales = _costly_scales(arm, [node for node in nodes if node.graph.is_within(arm)])
    if not scales or any(map(reaches_outside, nodes)):
        return 0
    suspects = active_values(program, arm, scales, Aliases(program))
    (end,) = (node for node in nodes if node.op is give_gradients)
    others = set(nodes) - {end}
    if not all(_hands_on_nan(user, x) for x in suspects for user in x.uses if user in others):
        return 0
    masked, (selector,) = clone_graph(arm), arm.uses
    with Builder.after(end):
        _guess_finite(x for x in end.args if x in suspects)
    with Builder(selector) as builder, builder.nested("pull") as either:
        arm.replace(either.graph)
        for version in (arm, masked):
            version.set_parent(either.graph)
        branch(may_guess(), arm, masked)
    return _multiply_plainly(scales)


def _costly_scales(graph: Graph, nodes: list[Apply]) -> list[Apply]:
    """The masked products among a graph's nodes, or none if a guess is not worth its risk."""
    scales = [node for node in nodes if node.op in SCALINGS]
    is_scalar_code = all((x.type.size or math.inf) < _LEAST_ELEMENTS for x in scales)
    runs_once = all(x.graph is graph for x in scales)
    return [] if is_scalar_code and (runs_once or len(nodes) > _MOST_NODES) else scales


def _guess_finite(results: Iterable[Node]) -> None:
    values = [load(x) if isinstance(x.type, Ref) else x for x in dict.fromkeys(results)]
    for is_finite in [all_true(abs(value) < math.inf) for value in values]:
        check(is_finite, error=WRONG_GUESS)


def _multiply_plainly(scales: list[Apply]) -> int:
    for node in scales:
        with Builder(node):
            node.replace_with(broadcast_like(multiply(*node.args[:2]), node))
    return len(scales)


def _hands_on_nan(user: Apply, operand: Node) -> bool:
    """Whether a NaN in `operand` makes NaN of each element of the result that depends on it."""
    rule = user.op.derivative
    if user.op is minmax_grad or (isinstance(rule, Tangent) and rule.transpose):
        linear = 0 if user.op is minmax_grad else len(user.args) - 1
        return [n for n, arg in enumerate(user.args) if arg is operand] == [linear]
    if isinstance(rule, Linear):
        return isinstance(user.type, Array) and user.dtype.kind == "f"
    is_plumbing = rule is STRUCTURAL or user is user.graph.output or user.op is dim
    return is_plumbing or user.op in (*SCALINGS, multiply, divide, observed)


def skip_zero_cotangents(program: Program) -> int:
    """Skip the additions to shadows after a branch whose arm has made their cotangents zero."""
    sites = [node for node in program.nodes() if arms_of(node) and regions_of(node)]
    return sum(_skip_after(site, side) for site in sites for side in (0, 1))


def _skip_after(site: Apply, side: int) -> int:
    """Put under a branch the additions that are of zero after arm `side`. Gives their number."""
    arm, selector = regions_of(site)[side], site.args[0]
    assert isinstance(selector, Apply)
    condition, reads = selector.args[0], (user for user in site.uses if user.op is tuple_getitem)
    zeros = {x for x in reads if constant_of(arm.results[x.attrs["index"]]) == 0}
    cotangents: set[Node] = set()  # Unlike the user's zeros, these need not keep a sign.
    additions, node = [], site.next
    while node is not site.graph.output and (node.op is accumulate or not node.op.effects):
        if node.op is switch and node.args[0] is condition:
            zeros.update([node] * (constant_of(node.args[1 + side]) == 0))
        elif node.op is accumulate:
            if node.args[1] not in cotangents:
                break
            additions.append(node)
        elif _is_zero_cotangent(node, zeros, cotangents):
            cotangents.add(node)
        node = node.next
    if len(additions) < 2:
        return 0
    with Builder(additions[-1].next, site.position) as builder:
        arms: list[Graph] = [builder.nested("skip").graph, builder.nested("add").graph]
        for addition in additions:
            addition.move_before(arms[1].output)
        branch(condition, *(arms[::-1] if side else arms))
    return len(additions)


def _is_zero_cotangent(node: Apply, zeros: set[Apply], cotangents: set[Node]) -> bool:
    if node.op in SCALINGS:
        return node.args[0] in zeros or node.args[0] in cotangents
    return node.op in (negative, accumulate_n) and cotangents.issuperset(node.args)
