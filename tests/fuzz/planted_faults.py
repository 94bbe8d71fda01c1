"""Faults to plant in the compiler, to show that the fuzzer finds such things."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

from anfora.frontend.inputs import cached_calls
from anfora.frontend.state import mixed_numbers
from anfora.ir import Constant, ops
from anfora.lower.tensor_inlining import Inlining
from anfora.ops.derivative_rules import Slopes
from anfora.optimizer.rules import RULES


class Fault(NamedTuple):
    plant: Callable
    """Gives a context manager."""
    family: str
    check: str


def _keep_the_sign():
    def rewrite(node, x, y):  # A wrong index would corrupt the worker's memory.
        return node.op(x, y) if node.dtype.kind == "f" else None

    wrong = dataclasses.replace(RULES["negated_operand"], rewrite=rewrite)
    return mock.patch.dict(RULES, negated_operand=wrong)


def _forget_a_square():
    return mock.patch.object(ops.tanh, "derivative", Slopes(lambda x, y: 1 - y))


def _never_copy():
    return mock.patch.object(Inlining, "_is_spoiled", lambda *_: False)


def _ignore_the_tag():
    def flags_of(mixed):
        return [Constant(option is mixed.options[-1]) for option in mixed.options]

    return mock.patch.object(mixed_numbers, "flags_of", flags_of)


def _flatten_a_tie():
    """The slopes are right everywhere. Only their own slopes are wrong, and only at a tie."""

    def slope(x, y, z):
        return ops.where(ops.equal(x, y), 0.5, ops.exp(x - z))

    slopes = Slopes(slope, lambda x, y, z: slope(y, x, z))
    return mock.patch.object(ops.logaddexp, "derivative", slopes)


def _keep_the_first_entry():
    first_value = property(functools.cache(cached_calls.CacheEntry.value.fget))
    return mock.patch.object(cached_calls.CacheEntry, "value", first_value)


FAULTS = {
    "rule": Fault(_keep_the_sign, "arrays", "values"),
    "derivative": Fault(_forget_a_square, "loops", "derivatives"),
    "copy": Fault(_never_copy, "arrays", "values"),
    "class": Fault(_ignore_the_tag, "numbers", "values"),
    "tie": Fault(_flatten_a_tie, "smooth", "derivatives"),
    "stale": Fault(_keep_the_first_entry, "state", "values"),
}
