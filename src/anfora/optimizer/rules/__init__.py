"""The rewrite rules, by theme. A rule gives an equal value of the same type, and never a worse."""

from types import ModuleType

from anfora.optimizer.patterns import Rule
from anfora.optimizer.rules import (
    algebra,
    anf_only,
    axes,
    branches,
    derivatives,
    diagonals,
    gathers,
    integers,
    linalg,
    loops,
    masks,
    memory,
    pairs,
)


def _rules_of(*modules: ModuleType) -> dict[str, Rule]:
    values = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in values if isinstance(value, Rule)}


RULES = _rules_of(
    *(algebra, integers, branches, derivatives, anf_only, memory, loops, masks),
    *(diagonals, linalg, axes, pairs, gathers),
)
