"""Rules for `switch`: deciding it, turning a branch into a select, and splitting that select."""

from __future__ import annotations

from anfora.analysis.boundaries import result_boundary
from anfora.analysis.effects import is_speculatable
from anfora.analysis.nesting import regions_of, site_of, splice
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Graph,
    Node,
    active_builder,
    clone_graph,
    constant_of,
)
from anfora.ir.types import Env, Tuple, Type, is_scalar
from anfora.ops.containers import env_getitem, env_setitem, make_tuple, new_env, tuple_getitem
from anfora.ops.control import arms_of, call, check, switch
from anfora.ops.elementwise.logic import invert, where
from anfora.optimizer.patterns import C, X, Y, Z, rule

_MOST_SPECULATED_WORK = 24
"""The most that both arms together may cost to be run: about one mispredicted jump."""
_MOST_ENCLOSING_BRANCHES = 16


def _spliced(arm: Graph, site: Apply) -> Node:
    """Inline an arm at `site`, and give its results as a tuple."""
    active_builder().built += arm.body()  # So that the driver visits them in their new place.
    return make_tuple(*splice(arm, list(site.args[1:]), site))


def _without_inversion(condition: Node) -> tuple[Node, bool]:
    is_inverted = isinstance(condition, Apply) and condition.op is invert
    return (condition.args[0], True) if is_inverted else (condition, False)  # type: ignore[attr-defined]


def _decided(condition: Node, graph: Graph) -> bool | None:
    """The condition's value, if it is a constant or an enclosing branch has tested it."""
    if isinstance(condition, Constant):
        return bool(condition.value)
    tested, is_inverted = _without_inversion(condition)
    for _ in range(_MOST_ENCLOSING_BRANCHES):
        if tested.graph is graph or (site := site_of(graph)) is None:
            break
        if (arms := arms_of(site)) and (outer := _without_inversion(arms[0]))[0] is tested:
            return (graph is arms[1]) == (outer[1] == is_inverted)
        graph = site.graph
    return None


def _as_condition(c: Node, if_true: Node, if_false: Node) -> Node | None:
    """`c` or its inverse, if the two sides are the constants true and false."""
    first, second = constant_of(if_true), constant_of(if_false)
    if isinstance(first, bool) and second is (not first):
        return c if first else ~c
    return None


@rule(call[switch[C, X, Y]], tuple_getitem[call[switch[C, X, Y]]], switch[C, X, Y], where[C, X, Y])
def switch_simplify(node: Apply, c: Node, x: Node, y: Node) -> Node | None:
    """A choice whose condition is known, or whose arms are equal, is no choice."""
    if node.op is tuple_getitem:
        if not (isinstance(x, Graph) and isinstance(y, Graph)):
            return None
        return _as_condition(c, x.results[node.attrs["index"]], y.results[node.attrs["index"]])
    known = _decided(c, node.graph)
    if node.op is call:
        arms = regions_of(node)
        return _spliced(arms[not known], node) if arms and known is not None else None
    if x.type != node.type or y.type != node.type or any(map(_is_branch, node.uses)):
        return None  # A branch gets its arm's body instead, above.
    if known is not None:
        return x if known else y
    return x if x == y else _as_condition(c, x, y)


def _is_branch(node: Apply) -> bool:
    return node.op is call and bool(regions_of(node))


def _is_selectable(type_: Type) -> bool:
    if isinstance(type_, (Tuple, Env)):
        return all(map(_is_selectable, type_.items))
    return is_scalar(type_)


def _speculated_work(arms: tuple[Graph, ...]) -> int | None:
    """What running both arms costs, or None if that is too much or not safe."""
    work = 0
    for arm in arms:
        node = arm.output.next
        while node is not arm.output:
            work += node.op.cost
            is_safe = node.op is check or is_speculatable(node)
            if not (is_safe and all(_is_selectable(x.type) for x in (node, *node.args))):
                return None
            if work > _MOST_SPECULATED_WORK:
                return None
            node = node.next
    return work


@rule(call[switch[C, X, Y], ...])
def convert_switch(node: Apply, c: Node, x: Node, y: Node) -> Node | None:
    """A branch whose arms are cheap and safe runs both, and selects between their results."""
    if not (isinstance(x, Graph) and isinstance(y, Graph) and _is_selectable(node.type)):
        return None
    if _speculated_work((x, y)) is None:
        return None
    results = []
    arms = regions_of(node) or (clone_graph(x), clone_graph(y))
    for arm, is_skipped in zip(arms, (~c, c), strict=True):
        # A check must pass wherever its arm would not have run.
        for step in arm.body():
            if step.op is check:
                with Builder(step):
                    step.set_args([is_skipped | step.args[0], *step.args[1:]])
        results.append(_spliced(arm, node))
    return switch(c, *results)


def _folds_when_read(node: Node, *makers: object) -> bool:
    """Whether one of the ops `makers` built `node`, or a side of the switches that lead to it."""
    pending = [node]
    for value in pending:
        if isinstance(value, Apply) and value.op in makers:
            return True
        if isinstance(value, Apply) and value.op is switch and len(pending) < _MOST_SPECULATED_WORK:
            pending += value.args[1:]
    return False


@rule(tuple_getitem[switch[C, X, Y]])
def float_tuple_getitem_switch(node: Apply, c: Node, x: Node, y: Node) -> Node | None:
    """switch(c, x, y)[k]  ->  switch(c, x[k], y[k])"""
    if not _folds_when_read(node.args[0], make_tuple):
        return None
    return switch(c, tuple_getitem(x, **node.attrs), tuple_getitem(y, **node.attrs))


@rule(env_getitem[switch[C, X, Y], Z])
def float_env_getitem_switch(node: Apply, c: Node, x: Node, y: Node, z: Node) -> Node | None:
    """env_getitem(switch(c, x, y), z)  ->  switch(c, env_getitem(x, z), env_getitem(y, z))"""
    if not _folds_when_read(node.args[0], env_setitem, new_env):
        return None
    return switch(c, env_getitem(x, z, **node.attrs), env_getitem(y, z, **node.attrs))


@rule(tuple_getitem[tuple_getitem[X]], env_getitem[tuple_getitem[X], Z])
def read_in_arms(node: Apply, x: Node, z: Node | None = None) -> Node | None:
    """A read of what a branch returns moves into its arms, where it folds."""
    whole = node.args[0]
    assert isinstance(whole, Apply)
    if not (isinstance(x, Apply) and _is_branch(x) and (z is None or isinstance(z, Constant))):
        return None
    returned = {arm.output: arm.results[whole.attrs["index"]] for arm in regions_of(x)}
    if not any(_folds_when_read(r, make_tuple, env_setitem, new_env) for r in returned.values()):
        return None

    def read(output: Apply) -> list[Node]:
        with Builder(output):
            return [node.op(returned[output], *node.args[1:], **node.attrs)]

    boundary = result_boundary(x)
    (result,) = boundary.open_slot(node.type)
    boundary.send(read)
    return result
