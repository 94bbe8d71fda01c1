"""The look-ups of `scipy.constants`, which are made while compiling."""

from __future__ import annotations

import importlib
from typing import Any

from anfora.library.core.by_name import implements_in
from anfora.library.core.registry import folded

_constants = implements_in("scipy.constants")


@folded
def _looked_up(function: str, key: str) -> Any:
    return getattr(importlib.import_module("scipy.constants"), function)(key)


@_constants
def value(key: str) -> Any:
    return _looked_up("value", key)


@_constants
def precision(key: str) -> Any:
    return _looked_up("precision", key)
