"""The marks by which a derivative is taken as a limit: see `autodiff/special_points/limits.py`.

All but `observed` are erased with the last derivative.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import OPS, Apply, Effect, Node, Op
from anfora.ir.op import COSTLY, FREE
from anfora.ir.types import FLOAT, UNIT, Tensor, Tuple, Type, expect, scalar
from anfora.ops.arrays.sizes import same_extent
from anfora.ops.derivative_rules import ZERO, Tangent
from anfora.ops.samples import reals, sample

nudge = Op(
    "nudge",
    lambda of: scalar(FLOAT),
    lambda of: np.float64(0),
    derivative=ZERO,
    effects=Effect.READ,
    lowered_by="erase_rules",
)
"""How far an enclosing derivative moves "spectra", "tiny" ones or "inputs" in this run, or zero."""


def _infer_note(amount: Type, *subjects: Type, kind: str, depth: int) -> Type:
    expect(amount == scalar(FLOAT), "needs a double")
    return UNIT


note = Op(
    "note",
    _infer_note,
    lambda *_, kind, depth: (),
    derivative=ZERO,
    effects=Effect.FAIL,
    lowered_by="erase_rules",
)
"""Tells an enclosing derivative what this run has met, in code under `depth` derivatives.

If further operands are given, it is only for a derivative in which one of them varies.
"""


def _infer_factors(a: Type, *factors: Type, like: str) -> Type:
    expect(all(isinstance(x, Tensor) for x in (a, *factors)), "needs tensors")
    return Tuple(factors)


def _factors_tangent(node: Apply, da: Node, *_: Node | None) -> Any:
    return OPS[node.attrs["like"]].derivative.rule(node, da)


factors_of = Op(
    "factors_of",
    _infer_factors,
    lambda a, *factors, like: factors,
    derivative=Tangent(_factors_tangent),
    cost=COSTLY,
    lowered_by="erase_rules",
)
"""Gives the factors, which vary with the matrix as if they were the results of the op `like`."""

observed = Op(
    "observed",
    lambda x: x,
    lambda x: x,
    derivative=ZERO,
    cost=FREE,
    extent=same_extent,
    expand=lambda x: x,
    samples=lambda: [sample(reals(20))],
)
"""The same values, as one run's part in a limit, which is constant to derivatives.

A NaN among them makes the limit NaN, or else plays no part in it.
"""
