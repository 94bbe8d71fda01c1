"""`functools.cache` and `lru_cache`, and helpers of `frontend/inputs/cached_calls.py`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from anfora.library.core.registry import implements

_DEFAULT_SIZE = 128


def _key(is_typed: bool, args: tuple[Any, ...], keywords: tuple[Any, ...]) -> Any:
    """A call's key in a cache. Equal numbers share one, but CPython keeps a lone int apart."""
    if is_typed:
        return args, keywords, tuple([type(x) for x in (*args, *[x for _, x in keywords])])
    return args, keywords, len(args) == 1 and not keywords and type(args[0]) is int


def recall(memo: Any, function: Any, is_typed: bool, args: Any, keywords: Any) -> Any:
    """The call's result from the dict `memo`, where it is put if it is missing."""
    key = _key(is_typed, args, keywords)
    if key in memo:
        return memo[key]
    result = memo[key] = function(*args, **dict(keywords))
    return result


def call_if(condition: bool, function: Any, args: Any, keywords: Any) -> None:
    if condition:
        function(*args, **dict(keywords))


def forget(memo: Any) -> None:
    memo.clear()


def checksum(value: Any) -> float:
    """A checksum of the numbers in a tree. CPython runs this too, to compare its cached value."""
    if isinstance(value, (int, float, complex, np.generic, np.ndarray)):
        return float(np.sum(np.abs(np.asarray(value) + 1.0)))
    total = 0.0
    if isinstance(value, dict):
        value = list(value.values())
    elif hasattr(value, "__dict__") and not callable(value):
        value = list(vars(value).values())
    if isinstance(value, (tuple, list)):
        for item in value:
            total += checksum(item)
    return total


@implements(functools.cache)
def cache(user_function: Any, /) -> Any:
    memo: dict[Any, Any] = {}
    return lambda *args, **kwargs: recall(memo, user_function, False, args, tuple(kwargs.items()))


@implements(functools.lru_cache)
def lru_cache(maxsize: Any = _DEFAULT_SIZE) -> Any:
    if callable(maxsize):
        return _with_limit(maxsize, _DEFAULT_SIZE)
    return cache if maxsize is None else lambda function: _with_limit(function, maxsize)


def _with_limit(function: Any, maxsize: int) -> Any:
    memo: dict[Any, Any] = {}

    def recall_recent(*args: Any, **kwargs: Any) -> Any:
        key = _key(False, args, tuple(kwargs.items()))
        result = memo[key] = memo.pop(key) if key in memo else function(*args, **kwargs)
        if len(memo) > max(maxsize, 0):
            del memo[next(iter(memo))]
        return result

    return recall_recent
