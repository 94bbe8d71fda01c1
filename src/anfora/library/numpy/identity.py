"""`is` between arrays whose origins do not decide it."""

from __future__ import annotations

import numpy as np

from anfora.library.core.intrinsics import refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import once_reached


def tell_apart(first: Array, second: Array) -> bool:
    """Arrays that differ are two objects. Only a run that meets equal ones gets to the refusal."""
    if first.shape == second.shape and np.array_equal(first, second, equal_nan=True):
        once_reached()
        refuse("`is` cannot be decided for two equal arrays", "Pass a flag instead.")
    return False
