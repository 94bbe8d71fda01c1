"""The order of the passes, from the front end's IR to what a back end takes, and its reasons.

To add a pass, put it in a stage below. Say with `needs` what form it takes a program in, and add to
`ORDER` whatever else fixes its place. `tests/driver/test_pass_order.py` holds both against the
stages.
"""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anfora.autodiff import derivatives_in, erase_rules, expand_gradients
from anfora.autodiff.checkpoints import checkpoint_by_value
from anfora.autodiff.large_states import checkpoint_large_states
from anfora.autodiff.masking import drop_masking, skip_zero_cotangents
from anfora.autodiff.reverse.deferral import defer_reverse_pass, mark_kept_memory, recompute_in_pull
from anfora.autodiff.zero_derivatives import find_searches, find_steps
from anfora.ir import InvalidIRError, Program, verify
from anfora.lower.arrays import lower_arrays
from anfora.lower.blas_views import pass_views_to_blas
from anfora.lower.carried_cells import carry_cells
from anfora.lower.directions import guess_directions_agree, widen_directions
from anfora.lower.placement import expand_ops, place_tensors
from anfora.lower.splitting import split_loops
from anfora.lower.tape_reuse import reuse_tapes
from anfora.lower.threads import spread_trips, thread_loops
from anfora.lower.versioning import version_loops
from anfora.optimizer.anf_only.first_order import erase_depend, erase_functions, expand_switches
from anfora.optimizer.anf_only.specialisation import specialise
from anfora.optimizer.batching import batch_products
from anfora.optimizer.closures import closure_conversion
from anfora.optimizer.columns import unpack_columns
from anfora.optimizer.complex_numbers import erase_complex
from anfora.optimizer.containers import erase_env, simplify_data_structures
from anfora.optimizer.dead_results import const_output_eliminate
from anfora.optimizer.field_reads import reuse_fields
from anfora.optimizer.finiteness import check_slopes, check_values
from anfora.optimizer.inductions import replace_inductions, reserve_rows
from anfora.optimizer.inlining import inline, inline_all, inline_entangled
from anfora.optimizer.latches import count_latches
from anfora.optimizer.motion import common_subexpressions, hoist_invariants
from anfora.optimizer.outer_products import gather_outer_products
from anfora.optimizer.patterns import Rule
from anfora.optimizer.promote import promote
from anfora.optimizer.records import unpack_records
from anfora.optimizer.replays import expand_replays, open_journals
from anfora.optimizer.rewriter import RuleError, rewrite
from anfora.optimizer.rules import RULES
from anfora.optimizer.scalarise import scalarise
from anfora.optimizer.skewing import skew_loops
from anfora.optimizer.speculation import assume_no_stretching
from anfora.optimizer.tabulation import tabulate
from anfora.optimizer.tails import separate_tails
from anfora.optimizer.tuples import erase_tuple
from anfora.optimizer.view_or_copy import refuse_ambiguous_writes
from anfora.optimizer.write_merging import merge_writes

SIMPLIFY, FOLD = "simplify", "fold"
"""The names of a rewrite with the usual rules, and of one with none, which only folds."""
LATE_RULES = ("convert_switch", "read_in_arms")
"""`simplify` leaves these out: a select would hide from a derivative which arm was taken."""


@dataclass(frozen=True)
class Pass:
    """`run` changes the program in place, and says how much."""

    run: Callable[[Program], int]
    is_required: bool
    """Whether the pipeline cannot do without it."""
    needs: Mapping[str, str]
    """The passes that bring a program into the form that this one takes, each with the reason.

    `anfora.opt.run` runs them first.
    """

    @property
    def name(self) -> str:
        return self.run.__name__


@dataclass(frozen=True)
class Rewrite:
    """Applies all the rules but `without`. Folding is required; each rule is optional."""

    name: str
    without: tuple[str, ...]


Stage = tuple[Pass | Rewrite, ...]


def _required(run: Callable[[Program], int], **needs: str) -> Pass:
    return Pass(run, True, needs)


def _optional(run: Callable[[Program], int], **needs: str) -> Pass:
    return Pass(run, False, needs)


_FIRST_ORDER = {
    "erase_complex": "the pass knows only real numbers",
    "erase_depend": "a `depend` would hide which value an operand is",
    "erase_env": "an env would hide the values that it holds",
    "closure_conversion": "the pass takes it that only regions capture values",
}
_FLAT = {
    **_FIRST_ORDER,
    "erase_functions": "the analyses must know the callee of every call",
    "expand_switches": "the analyses follow arrays through a branch, but not through a `switch`",
    "erase_tuple": "the analyses follow single values between graphs",
    FOLD: "a read of a known tuple would hide which value it is",
}
"""The form that most passes take: graphs are called directly, and pass no tuples."""
_ON_SCALAR_LOOPS = {"lower_arrays": "the pass reads loops over scalars, with arrays only in memory"}

_SIMPLIFY = Rewrite(SIMPLIFY, without=LATE_RULES)
_DEAD_RESULTS = _optional(const_output_eliminate)
_TIDY: Stage = (_optional(common_subexpressions), _SIMPLIFY, _DEAD_RESULTS)
_ERASE_TUPLES: Stage = (_required(erase_env), _required(erase_tuple))
_TO_VALUES: Stage = (
    _optional(reuse_fields, **_FLAT),
    _optional(promote, **_FLAT),
    _SIMPLIFY,
    _optional(scalarise),
    *_TIDY,
    _optional(hoist_invariants),
    _optional(batch_products, **_FLAT),
)

OPTIMISE: Stage = (
    _required(simplify_data_structures),
    _required(erase_complex, simplify_data_structures="it looks for complex values only in tuples"),
    _required(erase_depend),  # Only for hand-written IR.
    _required(closure_conversion),
    _optional(specialise),  # Only for hand-written IR.
    _SIMPLIFY,
    _optional(inline),
    _required(erase_env),
    _required(erase_functions, **_FIRST_ORDER),  # Only for hand-written IR.
    _required(expand_switches),  # Only for hand-written IR.
    _required(erase_tuple),
    _required(inline_entangled, **_FIRST_ORDER),
    *_TIDY,
    _required(refuse_ambiguous_writes, **_FLAT),
    _required(open_journals, **_FLAT),
    _required(find_steps, **_FLAT),
    _required(expand_replays, **_FLAT),
    _required(check_values, **_FLAT),
    _optional(assume_no_stretching, **_FLAT),
    _optional(unpack_records, **_FLAT),
    *_TO_VALUES,
    _required(find_searches, **_FLAT),
    _SIMPLIFY,
    _optional(replace_inductions, **_FLAT),
    _optional(count_latches, **_FLAT),
    _SIMPLIFY,
    _optional(reserve_rows, **_FLAT),
    _SIMPLIFY,
    _DEAD_RESULTS,
    _optional(unpack_columns, **_FLAT),
    *_TO_VALUES,
    _optional(tabulate, **_FLAT),
    _optional(separate_tails, **_FLAT),
    _SIMPLIFY,
    _optional(skew_loops, **_FLAT),
    _optional(checkpoint_large_states, **_FLAT),
)
PREPARE_FOR_XLA: Stage = (_required(checkpoint_by_value, **_FLAT),)  # Before the derivatives.
DIFFERENTIATE: Stage = (  # Runs once for each derivative.
    _required(expand_gradients, **_FLAT),
    _required(check_slopes, **_FLAT),
    _required(closure_conversion),
    _SIMPLIFY,
    _required(defer_reverse_pass, **_FLAT),
    _DEAD_RESULTS,
    *_TO_VALUES,
)
BETWEEN_DERIVATIVES: Stage = (*_ERASE_TUPLES, _SIMPLIFY)
SELECT: Stage = (  # Runs after the last derivative, if any, and turns cheap branches into selects.
    _required(erase_rules, **_FLAT),
    Rewrite("select", without=("read_in_arms",)),
    Rewrite("split_reads", without=()),
    _DEAD_RESULTS,
    *_ERASE_TUPLES,
    *_TIDY,
)
LOWER: Stage = (
    _optional(skip_zero_cotangents, **_FLAT),
    _optional(drop_masking, **_FLAT),
    _optional(gather_outer_products, **_FLAT),
    _optional(merge_writes, **_FLAT),
    _optional(promote, **_FLAT),
    _optional(hoist_invariants),
    _required(expand_ops, **_FLAT),
    _optional(common_subexpressions),
    _SIMPLIFY,
    _optional(recompute_in_pull, **_FLAT),
    _required(
        place_tensors,
        refuse_ambiguous_writes="it removes the marks `view_or_copy`, which have no lowering",
        expand_ops="the calls of BLAS that it makes decide what must be in memory",
    ),
    _optional(pass_views_to_blas, place_tensors="it removes copies that this pass has asked for"),
    _SIMPLIFY,
    _required(
        lower_arrays,
        place_tensors="fusion takes it that no tensor leaves its graph",
        fold="an unused tensor would be computed all the same",
    ),
    _SIMPLIFY,
    _optional(guess_directions_agree, **_ON_SCALAR_LOOPS),
    _optional(widen_directions, **_ON_SCALAR_LOOPS),
    _optional(spread_trips, **_ON_SCALAR_LOOPS),
    _optional(thread_loops, **_ON_SCALAR_LOOPS),
    _optional(spread_trips, **_ON_SCALAR_LOOPS),  # For the loops within those that have threads.
    _optional(reuse_tapes, **_ON_SCALAR_LOOPS),
    _optional(version_loops, **_ON_SCALAR_LOOPS),
    _optional(split_loops, **_ON_SCALAR_LOOPS),
    _optional(carry_cells, **_ON_SCALAR_LOOPS),
    _required(mark_kept_memory, lower_arrays="it makes the last of the buffers that a pull uses"),
)
LOWER_FOR_XLA: Stage = (
    _required(inline_all, **_FLAT),
    _SIMPLIFY,
    _optional(merge_writes, **_FLAT),
    _optional(promote, **_FLAT),
    _optional(hoist_invariants),
    *_TIDY,
    _optional(recompute_in_pull, **_FLAT),
)


class Order(NamedTuple):
    """`earlier` first runs before `later` first does, though `later` could run without it."""

    earlier: str
    later: str
    reason: str


ORDER = (
    Order("closure_conversion", "specialise", "only closed graphs are specialised"),
    Order("specialise", "inline", "it turns calls of function values into direct calls"),
    Order("inline", "erase_functions", "a function value that inlining resolves needs no tag"),
    Order("refuse_ambiguous_writes", "promote", "it must see memory as the user wrote it"),
    Order("open_journals", "expand_replays", "it looks for `record`, which that pass removes"),
    Order("find_steps", "expand_replays", "it looks for `record`, which that pass removes"),
    Order("find_steps", "expand_gradients", "it judges each derivative as the user wrote it"),
    Order("promote", "find_searches", "it follows a loop's carries, and not memory"),
    Order("check_values", "expand_gradients", "it checks the user's values, and not derivatives"),
    Order("promote", "scalarise", "only tensors become scalars, and not references"),
    Order("promote", "expand_gradients", "a tensor needs no shadow in memory"),
    Order("hoist_invariants", "batch_products", "the shared matrix must lie outside the loop"),
    Order("skew_loops", "expand_gradients", "the reverse loop is then skewed too"),
    Order("checkpoint_large_states", "expand_gradients", "a checkpoint changes what is taped"),
    Order("expand_gradients", "check_slopes", "it checks the products that autodiff makes"),
    Order("expand_gradients", "defer_reverse_pass", "there is no reverse pass before"),
    Order("expand_gradients", "erase_rules", "derivatives read the marks that it removes"),
    Order("expand_gradients", "select", "a select would hide which arm was taken"),
    Order("expand_gradients", "expand_ops", "a matrix product must still be one node"),
    Order("select", "split_reads", "reads move into the arms of only the branches that remain"),
    Order("skip_zero_cotangents", "drop_masking", "it looks for `scale`, which that pass removes"),
    Order("drop_masking", "recompute_in_pull", "each version of a pull gets its own copies"),
    Order("recompute_in_pull", "place_tensors", "it decides which tensors leave the call"),
    Order("merge_writes", "place_tensors", "an array that is written once may stay a tensor"),
    Order("unpack_records", "replace_inductions", "a list's length must be a carry"),
    Order("replace_inductions", "reserve_rows", "it looks for a length that follows the trip"),
    Order("reserve_rows", "unpack_columns", "it looks for the table that grows"),
    Order("replace_inductions", "tabulate", "a count that follows a list's length must be affine"),
    Order("tabulate", "expand_gradients", "the table's slopes are then taken once too"),
    Order("count_latches", "separate_tails", "a latch would make a tail of a loop that only sums"),
    Order("separate_tails", "expand_gradients", "only the loop of heads is run again"),
    Order("guess_directions_agree", "widen_directions", "that pass removes the loops' marks"),
    Order("widen_directions", "spread_trips", "a loop has only one set of lanes"),
    Order("spread_trips", "thread_loops", "a loop that fits lanes gets its threads with them"),
    Order("thread_loops", "reuse_tapes", "trips that share a tape are not independent"),
    Order("thread_loops", "version_loops", "each copy of a loop would be spread apart"),
    Order("version_loops", "split_loops", "work that follows a check of bounds cannot run ahead"),
    Order("thread_loops", "split_loops", "a split loop's trips share buffers"),
    Order("thread_loops", "carry_cells", "a new carry would tie a loop's trips together"),
    Order("split_loops", "mark_kept_memory", "it must see every buffer"),
)

PASSES = {
    step.name: step
    for stage in (OPTIMISE, PREPARE_FOR_XLA, DIFFERENTIATE, SELECT, LOWER, LOWER_FOR_XLA)
    for step in stage
    if isinstance(step, Pass)
}
_DEBUGGING = (check_values, check_slopes)
SPECULATIVE = (
    assume_no_stretching,
    reserve_rows,
    tabulate,
    separate_tails,
    skew_loops,
    drop_masking,
    guess_directions_agree,
    spread_trips,
)
NATIVE_ONLY = ("unpack_columns",)
"""XLA refuses a list that grows, and can name the cause only while it is still a table."""


def all_names() -> set[str]:
    return {FOLD, SIMPLIFY, *RULES, *PASSES}


def optional_names() -> set[str]:
    """The rules and passes that `config.disable` may turn off."""
    return {*RULES, *(name for name, step in PASSES.items() if not step.is_required)}


def unknown_name(name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among those `known`."""
    close = "".join(f" Is it {match}?" for match in difflib.get_close_matches(name, list(known), 1))
    return f"there is no pass or rule called {name!r}.{close} `anfora opt --list` shows them all."


@dataclass
class Pipeline:
    """Runs stages with one compilation's options, and counts what fires."""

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
            or (step.run in SPECULATIVE and not self.speculates)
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
