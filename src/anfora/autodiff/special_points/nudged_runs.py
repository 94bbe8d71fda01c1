"""What a function does differently in the nudged runs of a limit: it is silent, and less strict."""

from __future__ import annotations

from collections.abc import Collection

from anfora.analysis.nesting import site_of
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Effect, Failure, Graph, Node, Program, constant_of
from anfora.ir.types import BOOL, UNIT, Tensor
from anfora.ops.control import arms_of, branch, check


def no_limit(obstacle: str) -> Failure:
    """The failure for a derivative that needs a limit, which `obstacle` prevents."""
    return Failure.saying(
        CompileError,
        "this derivative meets repeated eigenvalues or a kink, so it is the limit of those nearby, "
        f"but {obstacle}. Move the point slightly, or give the function a custom rule",
    )


def adapt_to_nudges(function: Graph, active: Collection[Node], is_nudged: Node) -> None:
    """Where `is_nudged`, make the function print nothing, and skip its validation of active values.

    Any other check on them that then fails says that there is no limit.
    """
    tests = _tests_of(function, active)
    for node in list(Program(function).nodes()):
        with Builder(node) as builder:
            if node.op.effects == Effect.OUTSIDE:
                skip, speak = builder.nested("skip").graph, builder.nested("speak").graph
                node.replace(branch(is_nudged, skip, speak))
                node.move_before(speak.output)
            elif node.op is check and _validates(node, tests):
                node.set_args([is_nudged, *node.args[1:]])
            elif node.op is check and node.args[0] in tests:
                # Python would not raise the check's own error here.
                check(node.args[0] | ~is_nudged, error=no_limit("nearby this line fails"))


def _tests_of(function: Graph, active: Collection[Node]) -> set[Node]:
    """The booleans that come from comparing active values."""
    tests: set[Node] = set()
    pending = [user for x in Program(function).nodes() if x in active for user in x.uses]
    pending += [user for x in function.parameters if x in active for user in x.uses]
    while pending:
        node = pending.pop()
        site = site_of(node.graph) if node is node.graph.output else None
        if site is not None and arms_of(site):  # As `and` and `or` give.
            pending += site.uses
        elif node not in tests and isinstance(node.type, Tensor) and node.dtype == BOOL:
            tests.add(node)
            pending += node.uses
    return tests


def _validates(failure: Apply, tests: Collection[Node]) -> bool:
    """Whether this is `if test: raise`, or an `assert`, on which no later code relies.

    The point has passed it in the plain run, and a nudge may well break a symmetry or a bound.
    """
    site = site_of(failure.graph)
    arms = arms_of(site) if site is not None and site.type == UNIT else None
    is_sure = constant_of(failure.args[0]) is False
    is_lookup = issubclass(failure.attrs["error"].kind, (LookupError, StopIteration))
    return arms is not None and arms[0] in tests and is_sure and not is_lookup
