"""The ops by which a derivative is taken as a limit: see `autodiff/special_points/limits.py`.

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
"""The size of an enclosing derivative's nudge in this run, or zero.

`of` says what is moved: "spectra" (eigenvalues and singular values), the spectra of "tiny"
matrices, or the function's "inputs".
"""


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
"""(amount, *subjects): tells an enclosing derivative of a tie, a kink or the like in this run.

`kind` is a field of `Notes`, in `autodiff/special_points/notes.py`, and `depth` is the number of
derivatives around the code. With subjects, only a derivative in which one of them is active heeds
the note.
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
"""(a, *factors) -> factors, differentiated in `a` as if the op named `like` had given them."""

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
"""The same values, marked as one run's contribution to a limit. They have no derivative.

A NaN among them either makes the limit NaN or plays no part in it.
"""
