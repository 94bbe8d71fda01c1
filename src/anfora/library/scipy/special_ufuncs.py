"""Lets library code call the ufuncs of `scipy.special`, which it must not import."""

from __future__ import annotations

from typing import Any

from anfora.library.core.releases import require_private
from anfora.library.core.solutions import scipys


def special_ufunc(name: str) -> Any:
    """The real ufunc. A call of it broadcasts and promotes just as the user's own would."""
    if not name.startswith("_"):
        return scipys(f"special:{name}")
    require_private(f"scipy.special._ufuncs:{name}")
    return scipys(f"special._ufuncs:{name}")
