"""Undoes CPython's copying of code, and turns its fixed sequences into single steps."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from anfora.frontend.source.decompile.instructions import (
    Step,
    UnreadableError,
    reachable,
    rewritten,
)

_COMPARISONS = ("COMPARE_OP", "IS_OP", "CONTAINS_OP")
_ACCUMULATORS = ("BUILD_LIST", "BUILD_SET", "BUILD_MAP")


def simplified(first: Step) -> Step:
    """The graph with copies merged, idioms as single steps, and a `TRY` where each `try` starts."""
    return _with_tries(rewritten(_merged(first), _idiom))


def _merged(first: Step) -> Step:
    """Merge the steps that CPython has copied, such as a `while`'s test or a short ending.

    Copies have one position and like successors. They are found by partition refinement.
    """
    steps = sorted(reachable(first), key=lambda step: step.offset)
    keys = {step: _likeness(step) for step in steps}
    count = 0
    while True:
        leaders: dict[Hashable, Step] = {}
        leader = {step: leaders.setdefault(keys[step], step) for step in steps}
        if len(leaders) == count:
            return rewritten(first, leader.__getitem__)
        count = len(leaders)
        keys = {x: (leader[x], *(leader[y] for y in x.successors)) for x in steps}


def _likeness(step: Step) -> Hashable:
    if step.op == "RERAISE":  # Were two merged, a handler could become its own.
        return step
    # Python 3.13 fuses two loads, and the second loses its position.
    return step.op, repr(step.arg), step.op == "LOAD_FAST" or step.place


def _idiom(step: Step) -> Step:
    """The step that replaces the sequence which starts here, or else the step itself."""
    if end := step.after("RETURN_GENERATOR", "POP_TOP"):
        return _idiom(end)
    if end := step.after("POP_EXCEPT"):  # The name of the exception is cleared.
        for scope in ("FAST", "DEREF", "GLOBAL"):
            end = end.after("LOAD_CONST", f"STORE_{scope}", f"DELETE_{scope}") or end
        return replace(step, next=end)
    if send := step.after("GET_YIELD_FROM_ITER", "LOAD_CONST"):
        return replace(step, op="YIELD_FROM", next=send.other)
    if end := step.after("COPY", "LOAD_SPECIAL", "SWAP", "SWAP", "LOAD_SPECIAL", "CALL"):
        return replace(step, op="BEFORE_WITH", next=end)
    if (test := step.after("COPY", "LOAD_BUILTIN", "IS_OP")) and test.other:
        return _idiom(test.other)  # The plain call, and not the loop that stands for `any(...)`.
    if (comparison := step.after("SWAP", "COPY")) and comparison.op in _COMPARISONS:
        return _link(comparison) or step
    if step.op in _ACCUMULATORS and step.arg == 0 and (loop := step.after(step.op, "SWAP")):
        loop = loop.after("GET_ITER") or loop
        if loop.op == "FOR_ITER":
            end = loop.other
            return replace(step, op="COMPREHENSION", arg=(step.op, loop_alone(loop)), next=end)
    return step


def _link(comparison: Step) -> Step | None:
    """A `LINK` step for a comparison that is in a chain such as `a < b < c`, and is not the last.

    Its way out for a false result is left unreachable.
    """
    assert comparison.next
    jump = comparison.next.after("COPY") or comparison.next
    if jump.op != "BRANCH" or not (jump.next and jump.other):
        return None
    arg, onward = comparison.arg, jump.next
    if jump is not comparison.next:
        onward = onward.after("POP_TOP") or onward
    elif onward.op == "POP_TOP":  # The comparison was negated, to suit the jump.
        arg, onward = 1, jump.other
    return replace(comparison, op="LINK", arg=(comparison.op, arg), next=onward)


def loop_alone(loop: Step) -> Step:
    """The loop of a comprehension, cut off from what follows it."""
    loop.other = replace(loop, op="END", next=None, other=None, handler=None)
    first = rewritten(loop, lambda step: replace(step, handler=None))
    return rewritten(first, _idiom)


def tries_around(step: Step) -> tuple[Step, ...]:
    """The handlers of the `try`s around a step, outermost first.

    Those that CPython adds for `with` and for cleaning up are left out.
    """
    found: list[Step] = []
    while step.handler:
        step = step.handler
        if step.op == "PUSH_EXC_INFO" and not step.after("PUSH_EXC_INFO", "WITH_EXCEPT_START"):
            found.insert(0, step)
    return tuple(found)


def _with_tries(first: Step) -> Step:
    """Put a `TRY` step where each handler starts to apply. The handler is its `other` successor."""
    entries: dict[tuple[Step, Step], Step] = {}

    def entered(outer: tuple[Step, ...], step: Step) -> Step:
        for handler in reversed([h for h in tries_around(step) if h not in outer]):
            entry = Step("TRY", None, step.place, step.offset, step, handler, handler.handler)
            step = entries.setdefault((handler, step), entry)
        return step

    for step in list(reachable(first)):
        outer = tries_around(step)
        step.next, step.other = (edge and entered(outer, edge) for edge in (step.next, step.other))
    return entered((), first)


def first_loop(first: Step) -> Step:
    """The outermost `FOR_ITER` in the code of a comprehension."""
    step: Step | None = first
    while step and step.op != "FOR_ITER":
        step = step.next
    if step is None:
        raise UnreadableError("a comprehension without a loop")
    return step
