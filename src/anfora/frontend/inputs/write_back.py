"""Makes in a caller's container the changes that compiled code made in its copy, and no others.

What another thread wrote meanwhile stays, and an iterator that Python would leave valid stays so.
Each `update_*` takes the container, the rows that went in, and the rows that came out.
"""

from __future__ import annotations

import itertools
import operator
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from anfora.boundary.fields import ITEMS, remove_field, write_field
from anfora.frontend.inputs.input_kinds import OuterVariable
from anfora.frontend.numpy.native_copies import memory_of
from anfora.frontend.state.values import UNBOUND, Conflict

_NUMBERS = (int, float, complex, np.generic)


def is_unchanged(old: Any, new: Any) -> bool:
    """Whether `new` is what reading `old` out of a table gives."""
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, _NUMBERS):
        return bool(old == new and old) or repr(old) == repr(new)  # For NaNs and signed zeros.
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(is_unchanged, old, new))
    if isinstance(old, np.ndarray):
        return memory_of(old) == memory_of(new)
    return isinstance(old, (str, range)) and old == new


def _common(old: Iterable[Any], new: Iterable[Any]) -> int:
    """The length of the prefix that is unchanged."""
    return sum(itertools.takewhile(bool, map(is_unchanged, old, new)))


def _assign_changed(items: Any, old: Sequence[Any], new: Sequence[Any]) -> None:
    for n in itertools.compress(itertools.count(), map(operator.not_, map(is_unchanged, old, new))):
        items[n] = new[n]


def update_list(items: list[Any], old: Sequence[Any], new: Sequence[Any]) -> None:
    shorter = min(len(old), len(new))
    # Items that came or went in one place only are a single assignment to a slice.
    if len(old) != len(new) and (start := _common(old, new)) < shorter:
        if _common(reversed(old), reversed(new)) >= (end := shorter - start):
            items[start : len(old) - end] = new[start : len(new) - end]
            return
    _assign_changed(items, old, new)
    del items[len(new) : len(old)]
    items.extend(new[len(old) :])


def update_deque(
    items: deque[Any], old: Sequence[Any], new: Sequence[Any], *, has_moved: bool
) -> None:
    """Change a deque at its ends where possible. `has_moved` means that items came or went."""
    if not has_moved:
        _assign_changed(items, old, new)
    elif _common(old, new) < len(old) == _common(reversed(old), reversed(new)):
        items.extendleft(reversed(new[: len(new) - len(old)]))
    elif _common(old, new) == len(new):
        for _ in range(min(len(old) - len(new), len(items))):
            items.pop()
    else:
        kept = _overlap(old, new)
        for _ in range(min(len(old) - kept, len(items))):
            items.popleft()
        items.extend(new[kept:])


def _overlap(old: Sequence[Any], new: Sequence[Any]) -> int:
    """The length of an end of `old` that `new` starts with. Only the likeliest one is tried."""
    lengths = range(min(len(old), len(new)), 0, -1)
    likely = (n for n in lengths if is_unchanged((old[-n], old[-1]), (new[0], new[n - 1])))
    length = next(likely, 0)
    return length if _common(old[len(old) - length :], new) >= length else 0


def update_keyed(keyed: Any, old: Sequence[Any], new: Sequence[Any]) -> None:
    """Change a dict or a set. In `new`, the keys that stayed come first, in their old order."""
    is_set, kept = isinstance(keyed, set), 0
    for key, *value in old:
        if kept < len(new) and is_unchanged(key, new[kept][0]):
            if not is_set and not is_unchanged(value[0], new[kept][1]):
                keyed[key] = new[kept][1]
            kept += 1
        elif is_set:
            keyed.discard(key)
        else:
            keyed.pop(key, None)
    for row in new[kept:]:
        (keyed.add if is_set else keyed.__setitem__)(*row)


def update_object(instance: Any, old: dict[str, Any], new: dict[str, Any]) -> None:
    """Assign the attributes that have changed, and delete those that have gone."""
    for name, value in new.items():
        if name == ITEMS and name in old:
            continue  # Compiled code only reads the items of the caller's object.
        is_usable = value is not UNBOUND and not isinstance(value, Conflict)
        if is_usable and not is_unchanged(old.get(name, UNBOUND), value):
            (setattr if type(instance) is OuterVariable else write_field)(instance, name, value)
        elif value is UNBOUND and old.get(name, UNBOUND) is not UNBOUND:
            remove_field(instance, name)
