"""The registry of passes by name, and running a chosen sequence of them."""

from __future__ import annotations

import difflib
import importlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from anfora.ir import InvalidIRError, Program, verify
from anfora.optimizer.patterns import Rule
from anfora.optimizer.rewriter import rewrite
from anfora.optimizer.rules import RULES


@dataclass(frozen=True)
class Pass:
    """`run` changes the program in place, and says how much."""

    run: Callable[[Program], int]
    is_required: bool = False
    """Whether the pipeline cannot do without it."""
    needs: tuple[str, ...] = ()
    """Passes that bring a program into the form that this one takes."""

    @property
    def name(self) -> str:
        return self.run.__name__


PASSES: dict[str, Pass] = {}
"""Filled by `anfora.driver.pipeline`, since some passes belong to the layers above this one."""

SIMPLIFY, FOLD = "simplify", "fold"
LATE_RULES = ("convert_switch", "read_in_arms")
"""`simplify` leaves these out: a select would hide from a derivative which arm was taken."""


def passes() -> dict[str, str]:
    """The names that `run` takes, each with a line on what it does."""
    importlib.import_module(
        "anfora.driver.pipeline"
    )  # `import anfora` leaves it until it is needed.
    docs = {
        FOLD: "Fold constants and reads of known tuples, and drop unused nodes.",
        SIMPLIFY: f"Apply every rule but {' and '.join(LATE_RULES)}.",
        **{name: rule.rewrite.__doc__ for name, rule in RULES.items()},
        **{name: step.run.__doc__ for name, step in PASSES.items()},
    }
    return {name: (doc or "").partition("\n")[0] for name, doc in sorted(docs.items())}


def unknown_name(name: str, known: Iterable[str]) -> str:
    close = "".join(f" Is it {match}?" for match in difflib.get_close_matches(name, list(known), 1))
    return f"there is no pass or rule called {name!r}.{close} `anfora opt --list` shows them all."


def run(program: Program, steps: Iterable[str | Rule]) -> dict[str, int]:
    """Apply passes and rules, in order and in place, verifying the program after each.

    A rule is applied until it no longer fires, with folding. Gives how often each fired.
    """
    steps = [steps] if isinstance(steps, (str, Rule)) else list(steps)
    for step in steps:
        if not isinstance(step, Rule) and step not in passes():
            raise ValueError(unknown_name(str(step), passes()))
    verify(program)
    fired: Counter[str] = Counter()
    for step in steps:
        fired += _run_one(program, step)
        try:
            verify(program)
        except InvalidIRError as fault:
            name = step.name if isinstance(step, Rule) else step
            raise InvalidIRError(f"{name} left invalid IR: {fault}") from None
    return dict(fired)


def _run_one(program: Program, step: str | Rule) -> Counter[str]:
    if isinstance(step, Rule) or step in RULES:
        return rewrite(program, [step if isinstance(step, Rule) else RULES[step]])
    if step in (FOLD, SIMPLIFY):
        names = (name for name in RULES if step == SIMPLIFY and name not in LATE_RULES)
        return rewrite(program, [RULES[name] for name in names])
    fired: Counter[str] = Counter()
    for earlier in PASSES[step].needs:
        fired += _run_one(program, earlier)
    return fired + Counter({step: PASSES[step].run(program)})
