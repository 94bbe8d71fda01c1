"""Catching exceptions, by turning the checks that a handler takes into early exits.

Note [Catching]

The IR has no handlers: a check that fails ends the call. So a statement within `try` is first
interpreted as usual, into a region. Each check there that a handler would take is then numbered,
and becomes an exit that returns its number (`syntax/early_exits.py`). A branch on the number runs
the handler, or goes on. With Python floats `a` and `b`,

    try:
        y = a / b
    except ZeroDivisionError:
        y = 0.0

has one check, that `b != 0`. It becomes

    number, quotient = (0, a / b) if b != 0 else (1, placeholder)
    y = 0.0 if number != 0 else quotient

An exit returns no cells. What the statement wrote to memory before it failed stays written. A cell
that it may have changed by then is a conflict in the handler, and reading that moves the cell to
memory in the next attempt.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from operator import or_

from anfora.analysis.nesting import inline_call, is_shared_helper, nested_nodes, splice
from anfora.errors import Position
from anfora.frontend.flow.branches import IsLive, branch, subject_of
from anfora.frontend.state.checks import DeadEndError, Limit
from anfora.frontend.state.forms import Unifier, instantiate, nodes_on
from anfora.frontend.state.hosting import EXISTING, Conduct
from anfora.frontend.state.refusals import refuse, storage_for
from anfora.frontend.state.trace import Region, commit, current
from anfora.frontend.state.values import UNUSED, Caught, Cell, Conflict, Host, Value, python_number
from anfora.frontend.state.values import number as number_of
from anfora.frontend.syntax.early_exits import EarlyExits
from anfora.ir import Apply, Builder, Failure, Graph, Node, Program, active_builder, constant_of
from anfora.ops.control import FIXED_RESULTS, call, check, graphs_run_by
from anfora.ops.elementwise.logic import equal, not_equal
from anfora.support.frozen import frozen

Action = Callable[[], None]


@frozen
class Handler:
    """An `except` clause, or the clean-up of a `finally` or a `with`."""

    classes: Callable[[], type | tuple[type, ...]]
    """Gives the classes that it catches. It is called only if the body has a check."""
    run: Callable[[Caught], None]
    needs_class: bool = False
    """Whether it must be interpreted once for each class of exception."""


@frozen
class Catcher:
    """The handlers around a statement, and the cells that are live after it and after them all."""

    handlers: Sequence[Handler]
    liveness_of_body: Callable[[], IsLive]
    liveness_at_end: Callable[[], IsLive]


@frozen
class _Raise:
    """What a check raises, kept after the check is removed. `condition` holds if it failed."""

    error: Failure
    position: Position | None
    condition: Node
    operands: Sequence[Node]


def run_catching(body: Action, then: Action, catcher: Catcher) -> None:
    """Interpret `body` under the handlers, and `then` if it does not raise. See Note [Catching].

    The handlers do not apply to `then`.
    """
    trace, builder = current(), active_builder()
    with Region("try") as region, trace.noting_writes(region.graph) as written_after:
        body()
        is_live = catcher.liveness_of_body()
    handlers = _handlers_of_checks(region.graph, catcher.handlers)
    last = region.graph.output.previous
    # If nothing is caught, or only one certain failure at the end, no exits are needed.
    if not handlers or (region.is_dead and list(handlers) == [last] and _always_fails(last)):
        splice(region.graph, [], builder.anchor)
        commit(region.changes.items())
        trace.facts.update(region.facts)
        if handlers:
            # The statement would have gone on to overwrite these, but the handler may read them.
            commit((c, _unknown(c)) for c, value in region.changes.items() if value is UNUSED)
            return _handle_at_once(last, handlers[last])
        if region.is_dead:
            raise DeadEndError
        return then()

    exits = EarlyExits(list(handlers))
    uncertain = _written_before_an_exit(region, exits, written_after)
    cells = [] if region.is_dead else list(filter(is_live, region.changes))
    unifier = Unifier([region.changes], [region.graph], region.began, _cannot_be_carried)
    forms = list(map(unifier.of_cell, cells))
    unifier.freeze_copies()
    with region.builder:
        region.graph.set_results(nodes_on(0, forms))
    exits.add_to(region.graph)
    results = splice(region.graph, [], builder.anchor)
    record, number = results[: exits.width], results[0]

    def go_on() -> None:
        if region.is_dead:
            raise DeadEndError
        commit(zip(cells, instantiate(forms, results[exits.width :]), strict=True))
        trace.facts.update(region.facts)
        then()

    def handle() -> None:
        commit((cell, _unknown(cell)) for cell in uncertain)
        groups: dict[Hashable, tuple[Handler, list[_Raise]]] = {}
        for node, handler in handlers.items():
            error, is_it = node.attrs["error"], equal(number, exits.numbers[node])
            raised = _Raise(error, node.position, is_it, exits.operands_of(node, record))
            key = handler, handler.needs_class and error.kind
            groups.setdefault(key, (handler, []))[1].append(raised)
        _dispatch(list(groups.values()), catcher.liveness_at_end)

    branch(python_number(not_equal(number, 0)), handle, go_on, catcher.liveness_at_end)
    return None


def _always_fails(node: Apply) -> bool:
    return constant_of(node.args[0]) is False


def _handlers_of_checks(graph: Graph, handlers: Sequence[Handler]) -> dict[Apply, Handler]:
    """The handler of each check in a graph that has one.

    It refuses if such a check lies in a recursion or a derivative, which no exit can leave.
    """

    def handler_of(node: Apply) -> Handler | None:
        if node.op is not check or isinstance(error := node.attrs["error"], Limit):
            return None
        return next((x for x in handlers if issubclass(error.kind, x.classes())), None)

    # An exit cannot leave a call, so a helper with such a check is put in line.
    while sites := [
        node
        for node in nested_nodes(graph)
        if node.op is call and is_shared_helper(callee := node.args[0])
        if any(map(handler_of, Program(callee).nodes()))  # type: ignore[arg-type]
    ]:
        for site in sites:
            inline_call(site)
    nodes = list(nested_nodes(graph))
    known = current().specialisations.values()
    unfinished = {x.graph for x in known if not x.is_finished}
    outlined = [x.graph for x in known if x.is_library]

    def may_raise(graph: Graph) -> bool:
        # The checks in an outlined function only test the library's own indices.
        if any(map(graph.is_within, outlined)):
            return False
        return graph in unfinished or any(map(handler_of, graph.body()))

    for node in nodes:
        is_transform = node.op in FIXED_RESULTS
        apart = [x for x in graphs_run_by(node) if is_transform or not x.is_within(graph)]
        if any(may_raise(inner) for callee in apart for inner in callee.reachable()):
            refuse(
                "an exception cannot be caught outside a recursion or a derivative",
                "Name a narrower class of exception, or test for the case beforehand.",
            )
    return {node: handler for node in nodes if (handler := handler_of(node))}


def _written_before_an_exit(
    region: Region, exits: EarlyExits, written_after: dict[Cell, Apply]
) -> list[Cell]:
    """The cells from outside the region that may have been written when an exit is taken."""
    statements = region.graph.body()
    last_exit = max(n for n, node in enumerate(statements) if exits.may_exit(node))
    safe = set(statements[last_exit:])
    return [c for c, node in written_after.items() if c.born < region.began and node not in safe]


def _unknown(cell: Cell) -> Conflict:
    return Conflict(
        f"{subject_of(cell)} may or may not have changed before the exception",
        "Set it in the handler.",
        active_builder().position,
        frozenset(storage_for(cell, is_resizable=False)),
    )


def _cannot_be_carried(_: object) -> Conflict:
    cause = "an iterator cannot be kept by a statement whose exceptions are caught"
    return Conflict(cause, "Make a list of it.", active_builder().position)


def _handle_at_once(node: Apply, handler: Handler) -> None:
    """Run a handler in place of a check that always fails, so that nothing needs merging."""
    raised = _Raise(node.attrs["error"], node.position, ~node.args[0], node.args[1:])
    node.remove()
    handler.run(_caught([raised]))


def _dispatch(
    groups: Sequence[tuple[Handler, list[_Raise]]], liveness: Callable[[], IsLive]
) -> None:
    """A chain of branches, which runs the handler of whichever check has failed."""
    (handler, raises), *others = groups
    is_taken = python_number(reduce(or_, (x.condition for x in raises))) if others else True
    run = partial(handler.run, _caught(raises))
    branch(is_taken, run, partial(_dispatch, others, liveness), liveness)


def _caught(raises: Sequence[_Raise]) -> Caught:
    """The exception of one of these checks. Raising it again emits them anew."""

    def raise_again() -> None:
        for raised in raises:
            with Builder(active_builder().anchor, raised.position):
                is_other = raised is not raises[-1] and ~raised.condition
                check(is_other, *raised.operands, error=raised.error)
        raise DeadEndError

    def on_host(n: int = 0) -> Value:
        def made() -> Value:
            if (host := current().host) is None:
                refuse("only the class of a caught exception is known in compiled code")
            error, operands = (
                raises[n].error,
                (number_of(x, is_python=False) for x in raises[n].operands),
            )
            if EXISTING in error.arguments[:1]:
                return Host(error.kind, None, False, python_number(raises[n].operands[0]))
            return host.call(
                error.exception, [tuple(operands)], conduct=Conduct.PURE, gives=error.kind
            )

        is_it = n + 1 == len(raises) or python_number(raises[n].condition)
        return branch(is_it, made, partial(on_host, n + 1))

    return Caught(raises[0].error.kind, raise_again, on_host)
