"""Lets library code call the ufuncs of `scipy.special`, which it must not import."""

from __future__ import annotations

import importlib
from typing import Any

from anfora.library.core.registry import folded


@folded
def special_ufunc(name: str) -> Any:
    """The real ufunc. A call of it broadcasts and promotes just as the user's own would."""
    return getattr(importlib.import_module("scipy.special._ufuncs"), name)
