"""Faults to plant in the compiler, to show that the fuzzer finds such things."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

from anfora.ir import ops
from anfora.native.inlining import Inlining
from anfora.ops.derivative import Slopes
from anfora.opt.rules import RULES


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


FAULTS = {
    "rule": Fault(_keep_the_sign, "arrays", "values"),
    "derivative": Fault(_forget_a_square, "loops", "derivatives"),
    "copy": Fault(_never_copy, "arrays", "values"),
}
