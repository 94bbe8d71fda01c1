"""Speculation: code that is faster because it may give up.

A program that the caller cannot see running may be run twice. Its first version may therefore guess
that nothing unusual happens, and raise `WrongGuessError` if something does. The call then goes to a
second version, compiled without speculation, which serves from then on.
"""

from __future__ import annotations

from collections.abc import Iterable

from anfora.analysis.affine import are_equal
from anfora.analysis.aliases import Aliases
from anfora.errors import WrongGuessError
from anfora.ir import Apply, Builder, Failure, Program
from anfora.ops.arrays.creation import iota
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import assume_size, with_type
from anfora.ops.control import check, reaches_outside
from anfora.ops.differentiation.pullbacks import take_cotangents
from anfora.ops.differentiation.transforms import attach_pullback
from anfora.ops.elementwise.arithmetic import cast, multiply
from anfora.ops.elementwise.logic import equal, not_equal
from anfora.optimizer.patterns import X, matches

WRONG_GUESS = Failure.saying(WrongGuessError, "this needs the code that does not speculate")
"""The failure of a check on a guess."""


def can_run_again(program: Program, aliases: Aliases) -> bool:
    """Whether the caller could not tell if a run were given up and begun again."""
    # A backward rule that a pullback runs would give up after the call has returned.
    runs_later = {take_cotangents, attach_pullback} <= {x.op for x in program.nodes()}
    return not (
        any(map(reaches_outside, program.nodes())) or runs_later or aliases.written_inputs()
    )


def give_up_on_failure(nodes: Iterable[Apply]) -> None:
    """Make guesses of the checks among these statements, which are about to change their order."""
    for node in nodes:
        if node.op is check:
            node.attrs = {"error": WRONG_GUESS}
            node.set_args(node.args[:1])


def assume_no_stretching(program: Program) -> int:
    """Guess that no size which only the running program knows is a 1 that has to broadcast."""
    gathers = [node for node in program.nodes() if node.op is gather and _stretches(node)]
    if not gathers or not can_run_again(program, Aliases(program)):
        return 0
    for node in gathers:
        with Builder(node):
            array, size = node.args[0], dim(node, axis=0)
            check(equal(dim(array, axis=0), size), error=WRONG_GUESS)
            node.replace_with(with_type(assume_size(array, size, axis=0), node.type))
    return len(gathers)


def _stretches(node: Apply) -> bool:
    """Whether a gather reads `array[arange(size) * (len(array) != 1)]`."""
    array, positions, *others = node.args
    found = matches(multiply[iota[...], cast[not_equal[X, 1]]], positions, {})
    if not found or others or array.shape[0] is not None:
        return False
    with Builder(node):
        return are_equal(found[0]["x"], dim(array, axis=0))
