"""The methods of `random.Random`, and so the functions of `random`. The rest are host ops."""

from __future__ import annotations

import math
from typing import Any

from anfora.boundary.random_sources import RANDOM
from anfora.library.core.draws import Source, draw, method_of
from anfora.library.core.intrinsics import refuse, require

_method = method_of(RANDOM)


@_method
def random(source: Source) -> Any:
    return draw(source, "random", None)


@_method
def uniform(source: Source, a: Any, b: Any) -> Any:
    return a + (b - a) * random(source)


@_method
def gauss(source: Source, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return mu + draw(source, "gauss", None) * sigma


@_method
def normalvariate(source: Source, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return mu + draw(source, "normal", None) * sigma


@_method
def lognormvariate(source: Source, mu: Any, sigma: Any) -> Any:
    return math.exp(normalvariate(source, mu, sigma))


@_method
def expovariate(source: Source, lambd: Any) -> Any:
    return draw(source, "exponential", None) / lambd


@_method
def randrange(source: Source, start: Any, stop: Any = None) -> Any:
    low, high = (0, start) if stop is None else (start, stop)
    if not (isinstance(low, int) and isinstance(high, int)):
        refuse("the bounds of this draw are not Python's ints")
    require(low < high, ValueError, "empty range for randrange()")
    return low + draw(source, "below", None, high - low)


@_method
def randint(source: Source, a: Any, b: Any) -> Any:
    return randrange(source, a, b + 1)
