"""Makes SciPy's multivariate distributions, frozen or not, of a class for each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopts, plain
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array
from anfora.library.core.registry import Array, Function
from anfora.library.scipy.stats.objects import real_array


def frozen_form(name: str, *unfrozen: str) -> Callable[[Function], Function]:
    """Registers the decorated class for the frozen form of the distribution `name`.

    Its constructor takes SciPy's parameters, but for the seed. The `unfrozen` methods of the
    distribution take their own arguments, and then those parameters.
    """
    method = implements_in(f"scipy.stats:{name}", "__call__")

    def register(cls: Any) -> Any:
        def at_point(function: Any) -> Callable[..., Any]:
            return lambda x, *args, **kwds: function(cls(*args, **kwds), x)

        def overall(function: Any) -> Callable[..., Any]:
            return lambda *args, **kwds: function(cls(*args, **kwds))

        method(lambda *args, **kwds: cls(*args, **kwds))
        for each in unfrozen:
            function = getattr(cls, each)
            form = at_point if function.__code__.co_argcount > 1 else overall
            implements_in(f"scipy.stats:{name}", each)(form(function))
        return adopts(f"scipy.stats._multivariate:{name}_frozen")(cls)

    return register


def floats(value: Array) -> Array:
    return as_array(real_array(plain(value)), float)


def squeezed(value: Array) -> Array:
    return np.squeeze(value)[()]
