"""Dtypes of arrays that depend on data, but are nearly always the same.

`np.array(items)` is of ints if every item happens to be one, and of floats if there are none. A
choice between arrays is exact, but all that uses it is compiled once for each dtype.
"""

from __future__ import annotations

import numpy as np

from anfora.errors import WrongGuessError
from anfora.frontend.state.checks import require_supported
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.plan import Dtypes
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Value, is_choice_of_arrays
from anfora.ir import Node

_UNEXPECTED = (
    "the dtype of this array depends on whether its numbers are ints, floats or complex, or on "
    "whether there are any, and compiled code cannot follow that here: give it a dtype"
)


def assume(is_usual: Node) -> bool:
    """Emit a check that the usual case holds, unless the plan is to choose. True if it did."""
    plan = current().plan
    plan.has_varying_dtypes = True
    if plan.dtypes is not Dtypes.CHOOSE:
        error = WrongGuessError if plan.dtypes is Dtypes.GUESS else ValueError
        require_supported(is_usual, error, _UNEXPECTED)
    return plan.dtypes is not Dtypes.CHOOSE


def widest_array(value: Value) -> Value:
    """For a choice between arrays, the one of their common dtype, if that may be assumed."""
    if is_choice_of_arrays(value):
        dtypes = [option.node.dtype for option in value.options]
        if (common := np.result_type(*dtypes)) in dtypes:
            n = dtypes.index(common)
            return value.options[n] if assume(node_of(value.flags[n])) else value
    return value
