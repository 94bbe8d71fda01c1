"""The optimizer. The names in `__all__` are public: see docs/rules.md."""

from anfora.optimizer.patterns import C, Rule, Variable, X, Y, Z, rule
from anfora.optimizer.registry import passes, run
from anfora.optimizer.rewriter import RuleError

__all__ = ["C", "Rule", "RuleError", "Variable", "X", "Y", "Z", "passes", "rule", "run"]
