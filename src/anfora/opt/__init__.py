"""The optimizer. The names in `__all__` are public: see docs/rules.md."""

from anfora.opt.driver import RuleError
from anfora.opt.patterns import C, Rule, Variable, X, Y, Z, rule
from anfora.opt.registry import passes, run

__all__ = ["C", "Rule", "RuleError", "Variable", "X", "Y", "Z", "passes", "rule", "run"]
