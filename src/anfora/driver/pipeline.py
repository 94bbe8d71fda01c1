"""The order of the passes, from the front end's IR to what a back end takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from anfora.autodiff import derivatives_in, erase_rules, expand_gradients
from anfora.autodiff.large_states import checkpoint_large_states
from anfora.autodiff.masking import drop_masking, skip_zero_cotangents
from anfora.autodiff.reverse.deferral import defer_reverse_pass, mark_kept_memory
from anfora.autodiff.zero_derivatives import find_steps
from anfora.ir import InvalidIRError, Program, verify
from anfora.lower.arrays import lower_arrays
from anfora.lower.memory_form import expand_ops, place_tensors
from anfora.lower.parallel_loops import thread_loops
from anfora.lower.splitting import split_loops
from anfora.lower.versioning import version_loops
from anfora.optimizer.batching import batch_products
from anfora.optimizer.calls import inline, inline_all, specialise
from anfora.optimizer.closures import closure_conversion
from anfora.optimizer.complex_numbers import erase_complex
from anfora.optimizer.containers import erase_env, simplify_data_structures
from anfora.optimizer.dead_results import const_output_eliminate
from anfora.optimizer.finiteness import check_slopes, check_values
from anfora.optimizer.first_order import erase_depend, erase_functions, expand_switches
from anfora.optimizer.motion import common_subexpressions, hoist_invariants
from anfora.optimizer.patterns import Rule
from anfora.optimizer.promote import promote
from anfora.optimizer.registry import FOLD, LATE_RULES, PASSES, SIMPLIFY, Pass
from anfora.optimizer.replays import expand_replays, open_journals
from anfora.optimizer.rewriter import RuleError, rewrite
from anfora.optimizer.rules import RULES
from anfora.optimizer.scalarise import scalarise
from anfora.optimizer.skewing import skew_loops
from anfora.optimizer.speculation import assume_no_stretching
from anfora.optimizer.tuples import erase_tuple
from anfora.optimizer.view_or_copy import refuse_ambiguous_writes
from anfora.optimizer.write_merging import merge_writes


@dataclass(frozen=True)
class Rewrite:
    """Applies all the rules but `without`. Folding is required; each rule is optional."""

    name: str
    without: tuple[str, ...]


Stage = tuple[Pass | Rewrite, ...]


def _required(run: Callable[[Program], int], *needs: str) -> Pass:
    return PASSES.setdefault(run.__name__, Pass(run, True, needs))


def _optional(run: Callable[[Program], int], *needs: str) -> Pass:
    return PASSES.setdefault(run.__name__, Pass(run, False, needs))


_FIRST_ORDER = ("erase_complex", "erase_depend", "erase_env", "closure_conversion")
_FLAT = (*_FIRST_ORDER, "erase_functions", "expand_switches", "erase_tuple", FOLD)

_SIMPLIFY = Rewrite(SIMPLIFY, without=LATE_RULES)
_DEAD_RESULTS = _optional(const_output_eliminate)
_TIDY: Stage = (_optional(common_subexpressions), _SIMPLIFY, _DEAD_RESULTS)
_ERASE_TUPLES: Stage = (_required(erase_env), _required(erase_tuple))
_TO_VALUES: Stage = (
    _optional(promote, *_FLAT),
    _SIMPLIFY,
    _optional(scalarise),
    *_TIDY,
    _optional(hoist_invariants),
    _optional(batch_products, *_FLAT),
)

OPTIMISE: Stage = (
    _required(simplify_data_structures),
    _required(erase_complex, "simplify_data_structures"),
    _required(erase_depend),
    _required(closure_conversion),
    _optional(specialise),
    _SIMPLIFY,
    _optional(inline),
    _required(erase_env),
    _required(erase_functions, *_FIRST_ORDER),
    _required(expand_switches),
    _required(erase_tuple),
    *_TIDY,
    _required(refuse_ambiguous_writes, *_FLAT),
    _required(open_journals, *_FLAT),
    _required(find_steps, *_FLAT),
    _required(expand_replays, *_FLAT),
    _required(check_values, *_FLAT),
    _optional(assume_no_stretching, *_FLAT),
    *_TO_VALUES,
    _optional(skew_loops, *_FLAT),
    _optional(checkpoint_large_states, *_FLAT),
)
DIFFERENTIATE: Stage = (  # Runs once for each derivative.
    _required(expand_gradients, *_FLAT),
    _required(check_slopes, *_FLAT),
    _required(closure_conversion),
    _SIMPLIFY,
    _required(defer_reverse_pass, *_FLAT),
    _DEAD_RESULTS,
    *_TO_VALUES,
)
BETWEEN_DERIVATIVES: Stage = (*_ERASE_TUPLES, _SIMPLIFY)
SELECT: Stage = (
    _required(erase_rules, *_FLAT),
    Rewrite("select", without=("read_in_arms",)),
    Rewrite("split_reads", without=()),
    _DEAD_RESULTS,
    *_ERASE_TUPLES,
    *_TIDY,
)
LOWER: Stage = (
    _optional(skip_zero_cotangents, *_FLAT),
    _optional(drop_masking, *_FLAT),
    _optional(merge_writes, *_FLAT),
    _optional(promote, *_FLAT),
    _optional(hoist_invariants),
    _required(expand_ops, *_FLAT),
    _optional(common_subexpressions),
    _SIMPLIFY,
    _required(place_tensors, "refuse_ambiguous_writes", "expand_ops"),
    _SIMPLIFY,
    _required(lower_arrays, "place_tensors", FOLD),
    _SIMPLIFY,
    _optional(version_loops, "lower_arrays"),
    _optional(thread_loops, "lower_arrays"),
    _optional(split_loops, "lower_arrays"),
    _required(mark_kept_memory, "lower_arrays"),
)
LOWER_FOR_XLA: Stage = (
    _required(inline_all, *_FLAT),
    _SIMPLIFY,
    _optional(merge_writes, *_FLAT),
    _optional(promote, *_FLAT),
    _optional(hoist_invariants),
    *_TIDY,
)


_DEBUGGING = (check_values, check_slopes)
_SPECULATIVE = (assume_no_stretching, skew_loops, drop_masking)


def optional_names() -> set[str]:
    return {*RULES, *(name for name, step in PASSES.items() if not step.is_required)}


@dataclass
class Pipeline:
    disabled: Collection[str] = ()
    user_rules: Sequence[Rule] = ()
    """These join every rewrite before `LOWER`, and are tried first."""
    after_each: Callable[[str, Program], None] | None = None
    checks_finiteness: bool = False
    speculates: bool = False
    """Whether the program may raise `WrongGuessError`."""
    fired: Counter[str] = field(default_factory=Counter)
    running: str = ""
    """The name of the pass that was begun last."""

    def run(self, program: Program, stage: Stage) -> None:
        for step in stage:
            self.running = step.name
            if isinstance(step, Rewrite):
                self._rewrite(program, step, () if stage is LOWER else self.user_rules)
            elif self._skips(step):
                continue
            else:
                self.fired += Counter({step.name: step.run(program)})
            if self.after_each:
                self.after_each(step.name, program)

    def _skips(self, step: Pass) -> bool:
        return (
            step.name in self.disabled
            or (step.run in _DEBUGGING and not self.checks_finiteness)
            or (step.run in _SPECULATIVE and not self.speculates)
        )

    def _rewrite(self, program: Program, step: Rewrite, user_rules: Sequence[Rule]) -> None:
        skipped = {*step.without, *self.disabled}
        fired = rewrite(program, [*user_rules, *(RULES[n] for n in RULES if n not in skipped)])
        self.fired += fired
        if names := [rule.name for rule in user_rules if fired[rule.name]]:
            try:
                verify(program)
            except InvalidIRError as fault:
                raise RuleError(
                    f"{' or '.join(names)} left invalid IR: {fault}", fault.node
                ) from None

    def differentiate(self, program: Program) -> None:
        """Run what comes between `OPTIMISE` and `LOWER`."""
        while derivatives_in(program):
            self.run(program, DIFFERENTIATE)
            if derivatives_in(program):
                self.run(program, BETWEEN_DERIVATIVES)
        self.run(program, SELECT)
