"""The sources of random numbers that compiled code draws from, and their states.

They are known by the names of their classes, so that only those who draw import `numpy.random`.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

GENERATOR, RANDOM_STATE, RANDOM = "Generator", "RandomState", "Random"
_FAMILIES = {
    ("numpy.random._generator", GENERATOR),
    ("numpy.random.mtrand", RANDOM_STATE),
    ("random", RANDOM),
}


def family_of(cls: type) -> str | None:
    """Which of the three classes of source this is. None for any other, even a subclass."""
    return cls.__name__ if (cls.__module__, cls.__name__) in _FAMILIES else None


def core_of(source: Any) -> Any:
    """The object whose state a draw steps. Several of NumPy's sources may share one."""
    return getattr(source, "_bit_generator", source)


def is_global(source: Any) -> bool:
    """Whether this is the source behind the functions of `np.random`, or of `random`."""
    module = sys.modules[type(source).__module__]
    return any(source is getattr(module, name, None) for name in ("_rand", "_inst"))


def state_of(source: Any, earlier: Any = None) -> Any:
    """A state that `==` can compare. It shares what it can with an `earlier` one of the source.

    The Mersenne Twister's table is large, but changes only once in hundreds of draws.
    """
    family = type(source).__name__
    if family == RANDOM:
        version, words, spare_normal = source.getstate()
        state = {"version": version, "table": words[:-1], "at": words[-1], "spare": spare_normal}
    else:
        state = source.get_state(legacy=False) if family == RANDOM_STATE else core_of(source).state
    return _frozen(state, earlier)


class _Words(tuple[str, bytes]):
    """A vector within a state: its dtype, and its contents."""


def _frozen(part: Any, earlier: Any) -> Any:
    if isinstance(part, dict):
        return {key: _frozen(x, earlier and earlier.get(key)) for key, x in part.items()}
    if isinstance(part, np.ndarray):
        part = _Words((part.dtype.char, part.tobytes()))
    return earlier if isinstance(part, tuple) and part == earlier else part


def _thawed(part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _thawed(x) for key, x in part.items()}
    return np.frombuffer(part[1], part[0]).copy() if isinstance(part, _Words) else part


def set_state(source: Any, state: Any) -> None:
    """Give a source what `state_of` gave."""
    family = type(source).__name__
    if family == RANDOM:
        source.setstate((state["version"], (*state["table"], state["at"]), state["spare"]))
    elif family == RANDOM_STATE:
        source.set_state(_thawed(state))
    else:
        core_of(source).state = _thawed(state)
