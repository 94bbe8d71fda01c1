"""Where NumPy or SciPy has changed, the library does what the installed release does.

Each change has a name here, which library code calls to learn whether it has been made.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.registry import folded


@folded
def is_at_least(package: str, major: int, minor: int) -> bool:
    """Whether the installed release of `package` is `major.minor` or later."""
    version = importlib.import_module(package).__version__
    return tuple(map(int, version.split(".")[:2])) >= (major, minor)


def if_in_numpy(name: str) -> tuple[Any, ...]:
    """The targets of `implements` for a function that NumPy 2.0 lacks: it, or none."""
    return (getattr(np, name),) if hasattr(np, name) else ()


def _since(package: str, major: int, minor: int) -> Callable[[], bool]:
    return folded(lambda: is_at_least(package, major, minor))


cross_needs_three_components = _since("numpy", 2, 5)
eigenvalues_are_always_complex = _since("numpy", 2, 5)
where_checks_python_ints = _since("numpy", 2, 5)

cho_factor_clears_other_triangle = _since("scipy", 1, 18)
gamma_takes_short_ints_as_float32 = _since("scipy", 1, 18)
multinomial_needs_sum_of_one = _since("scipy", 1, 18)
sqrtm_has_dropped_disp = _since("scipy", 1, 18)
