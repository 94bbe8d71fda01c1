"""`np.emath`, whose functions give complex results outside their real domain."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array, implements


def _complex(x: Array) -> Array:
    if not np.iscomplexobj(x):
        refuse(
            "np.emath gives real numbers a real or a complex result, depending on their values",
            "Add 0j to the argument, or use the function of that name in np.",
        )
    return as_array(x)


def _implement(ufunc: Any) -> None:
    @implements(getattr(np.emath, ufunc.__name__))
    def on_complex(x: Array) -> Array:
        return ufunc(_complex(x))


for _ufunc in (np.sqrt, np.log, np.log2, np.log10, np.arcsin, np.arccos, np.arctanh):
    _implement(_ufunc)
