"""What this package asks of the front end. `frontend/numba/` implements these declarations."""

from __future__ import annotations

from typing import Any


def cast(value: Any, type_: Any) -> Any:
    """The value as one of Numba's types, or as a NumPy scalar class. No check is made of range."""


def type_of(value: Any) -> Any:
    """Numba's type for a value."""


def handed_over(value: Any) -> Any:
    """A value of Numba's, as the calling code gets it: boxed, unless that code is Numba's too."""
