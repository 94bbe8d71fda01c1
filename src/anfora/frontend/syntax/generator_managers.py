"""`with` on what a `contextlib.contextmanager` gives. See Note [Generators as managers].

Note [Generators as managers]

A generator is interpreted with its consumer's body at each `yield`. Here that is the body of the
`with`, so

    @contextmanager
    def held(stack):
        stack.append(1)
        try:
            yield
        finally:
            stack.pop()

    with held(stack):
        return f(x)

is interpreted as if `return f(x)` stood within the `try`. The generator's handlers thus take the
body's checks, just as they would take what `__exit__` throws in. A `return`, `break` or `continue`
in the body must not end the generator, so it is set aside until the generator has finished.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from anfora.frontend.flow.branches import always_live
from anfora.frontend.flow.loops import LoopControl
from anfora.frontend.python.attributes import get_attribute
from anfora.frontend.python.iteration import Body, for_each
from anfora.frontend.python.objects import delete_field
from anfora.frontend.state.checks import require
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse, usable
from anfora.frontend.state.trace import commit, current, held, new_cell, write
from anfora.frontend.state.values import Cell, Conflict, Iterator, Value, describe, is_a


def is_generator_manager(manager: Value) -> bool:
    return is_a(manager, contextlib._GeneratorContextManager)


def run_managed(manager: Cell, body: Body, exits: Sequence[Cell]) -> None:
    """Interpret `body` of the yielded value. `exits` has the flags, and last the result."""
    generator = get_attribute(manager, "gen")
    if not isinstance(generator, Iterator):
        refuse(f"a context manager needs a generator, not {describe(generator)}")
    for name in ("args", "kwds", "func"):  # As `__enter__` does, so that it can decorate no more.
        delete_field(manager, name)
    has_yielded = current().settle(new_cell(False, name="whether the generator has yielded"))
    no_exit = [cell.value for cell in exits]
    set_aside = [new_cell(value, sites=()) for value in no_exit]

    def at_yield(value: Value) -> None:
        require(~node_of(usable(held(has_yielded))), RuntimeError, "generator didn't stop")
        write(has_yielded, True)
        commit(zip(exits, no_exit, strict=True))
        body(value)
        pairs = zip(set_aside, exits, strict=True)
        commit([(kept, cell.value) for kept, cell in pairs if cell.value is not kept.value])
        commit(zip(exits, no_exit, strict=True))

    for_each(generator, at_yield, LoopControl(lambda: False, always_live, raises_at_yield=True))
    require(node_of(usable(held(has_yielded))), RuntimeError, "generator didn't yield")
    if any(isinstance(cell.value, Conflict) for cell in set_aside[:-1]):
        refuse(
            "this `with` is left early, and its manager catches more than what the body raises",
            "Leave after the `with`, or give the `yield` a `try` of its own.",
        )
    commit(zip(exits, [cell.value for cell in set_aside], strict=True))
