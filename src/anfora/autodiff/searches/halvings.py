"""Finds the bisections whose bounds lie in memory, or are the arguments of a recursion.

Their state is no loop's carries, so they are known by their shape: a mean of two bounds is tested,
and whatever the outcome, it replaces one of them. See Note [Searches].
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from anfora.analysis.aliases import views_to
from anfora.analysis.nesting import nested_nodes, site_of
from anfora.autodiff.searches.curves import Expression, MadeUp
from anfora.autodiff.searches.decisions import Search, compared, tested_values
from anfora.autodiff.value_flow import Flow, closure
from anfora.ir import Apply, Graph, Node, Parameter
from anfora.ops.arrays.memory import load, store
from anfora.ops.control import arms_of, call
from anfora.ops.elementwise.logic import where
from anfora.ops.tables import fetch, place


def halvings_in(
    nodes: Sequence[Apply], active: Callable[[], Collection[Node]], flow: Callable[[], Flow]
) -> Iterator[Search]:
    handing: dict[Node, list[Apply]] = {}
    for node in nodes:
        for value in _handed_on(node):
            handing.setdefault(value, []).append(node)
    for middle, users in handing.items():
        for site, choice in _choices(users):
            if not (bounds := _bounds_of(middle)):
                break
            if not all(middle in closure([x], flow().originals) for x in bounds):
                break
            if decisions := _tests_of(middle, site, choice, active(), flow()):
                yield Search(site, decisions, {middle}, {middle})
                break


def _handed_on(node: Apply) -> Iterator[Node]:
    """The computed floats that a statement stores, or passes to a graph."""
    if node.op in (store, place) or (node.op is call and isinstance(node.args[0], Graph)):
        given = [*node.args[1:], *(selection.args[1:] if (selection := _selection(node)) else ())]
        computed = (x for x in given if isinstance(x, Apply) and x.op.is_elementwise)
        yield from (x for x in computed if x.dtype.kind == "f")


def _selection(node: Apply) -> Apply | None:
    """The `where` that a statement stores, as an assignment under a mask does."""
    value = node.args[1] if node.op is store else None
    return value if isinstance(value, Apply) and value.op is where else None


def _choices(users: Sequence[Apply]) -> Iterator[tuple[Apply, list[Node]]]:
    """The statements that choose where one value goes, each with what it chooses by."""
    if len(selections := list(filter(None, map(_selection, users)))) > 1:
        yield users[0], [x.args[0] for x in selections]
    arms: dict[Apply, set[Graph]] = {}
    for user in users:
        if user.op is store and (views := list(views_to(user.args[0]))):
            yield user, [x for view in views for x in view.args[1:]]
        graph = user.graph
        while len(users) > 1 and (site := site_of(graph)) and arms_of(site):
            arms.setdefault(site, set()).add(graph)
            graph = site.graph
    for site, taken in arms.items():
        if len(taken) == 2 and (parts := arms_of(site)):
            yield site, [parts[0]]


def _bounds_of(middle: Node) -> list[Node]:
    """The variables that hold the two bounds of which a node is a mean, if it is one."""
    mean = Expression(middle)
    variables = [
        x
        for x in mean.inputs
        if isinstance(x, Parameter) or getattr(x, "op", None) in (load, fetch)
    ]
    if not (mean.is_whole and variables == mean.inputs):
        return []
    if len(variables) == 1 and mean.has_sums and 2 in variables[0].shape:  # One array holds both.
        return variables if mean.at({variables[0]: np.float64(6)}, MadeUp(1)) == 3 else []
    if len(variables) != 2:
        return []
    low, high = variables
    if low.dtype.kind != "f" or high.dtype.kind != "f":
        return []
    values = mean.at({low: np.array([3.0, 1.0]), high: np.array([3.0, 2.0])}, MadeUp(1))
    is_mean = np.ndim(values) == 1 and np.isclose(values[0], 3) and 1 < values[1] < 2
    return variables if is_mean else []


def _tests_of(
    middle: Node, site: Apply, choice: Sequence[Node], active: Collection[Node], flow: Flow
) -> list[Apply]:
    """The active decisions on `middle` that make a choice, unless they are a line search's."""

    def moves(node: Node) -> bool:
        return middle in flow.smooth_cone([node])

    def is_test(node: Node) -> bool:
        return any(x in active for x in compared(node)) and any(map(moves, compared(node)))

    steps = (x for root in choice for x in Expression(root).nodes if x.graph is not None)
    tests = [x for x in steps if isinstance(x, Apply) and is_test(x)]
    later = (x for arm in (arms_of(site) or ())[1:] for x in nested_nodes(arm))
    further = [x for y in later if (arms := arms_of(y)) and is_test(x := arms[0])]
    known = [tested_values(x, moves) for x in tests]
    return tests if all(tested_values(x, moves) in known for x in further) else []
