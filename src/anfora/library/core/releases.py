"""Where NumPy or SciPy has changed, the library does what the installed release does."""

from __future__ import annotations

import importlib

from anfora.library.core.registry import folded


@folded
def is_at_least(package: str, major: int, minor: int) -> bool:
    """Whether the installed release of `package` is `major.minor` or later."""
    version = importlib.import_module(package).__version__
    return tuple(map(int, version.split(".")[:2])) >= (major, minor)
