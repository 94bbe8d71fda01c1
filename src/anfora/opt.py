"""The optimizer as a library: write rules, and run passes by name. See docs/rules.md.

The names in `__all__` are public. The rules and passes themselves are in `optimizer/`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from anfora.driver.pipeline import FOLD, LATE_RULES, PASSES, SIMPLIFY, unknown_name
from anfora.ir import InvalidIRError, Program, verify
from anfora.optimizer.patterns import C, Rule, Variable, X, Y, Z, rule
from anfora.optimizer.rewriter import RuleError, rewrite
from anfora.optimizer.rules import RULES

__all__ = ["C", "Rule", "RuleError", "Variable", "X", "Y", "Z", "passes", "rule", "run"]


def passes() -> dict[str, str]:
    """The names that `run` takes, each with a line on what it does."""
    docs = {
        FOLD: "Fold constants and reads of known tuples, and drop unused nodes.",
        SIMPLIFY: f"Apply every rule but {' and '.join(LATE_RULES)}.",
        **{name: rule.rewrite.__doc__ for name, rule in RULES.items()},
        **{name: step.run.__doc__ for name, step in PASSES.items()},
    }
    return {name: (doc or "").partition("\n")[0] for name, doc in sorted(docs.items())}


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
