"""Tells the inputs that are too large or too tangled to describe before the code touches them."""

from __future__ import annotations

from collections import deque
from typing import Any

from anfora.frontend.state.classes import attributes_of, is_immutable

_MOST_PARTS = 200


def is_bulky(value: Any) -> bool:
    """Whether a walk of this object would meet more than a few hundred others, or never end."""
    pending = [value]
    for item in pending:
        if type(item) in (list, tuple, set, deque) or isinstance(item, dict):
            parts = item.values() if isinstance(item, dict) else item
        else:
            parts = ({} if is_immutable(item) else attributes_of(item) or {}).values()
        if len(pending) + len(parts) > _MOST_PARTS:
            return True
        pending += parts
    return False
