"""Tells `logging` of each compilation, with what made it necessary."""

from __future__ import annotations

import inspect
import logging
import os
import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from anfora.boundary.signature import MISSING, Collection, Fixed, Inputs, Layout, NDArray
from anfora.errors import Position

STORM = 10
"""The number of compilations of one function at which a warning is logged."""
_LOG = logging.getLogger("anfora")
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_COMPILATIONS = Counter[tuple[str, Position | None]]()
"""By place in the source, so that a function that is made again in a loop is noticed too."""

Assumptions: TypeAlias = dict[tuple[str, int], Layout]
"""What a variant takes, by name. A number tells apart the globals that have one name."""


class History:
    """Of one compiled function."""

    def __init__(self) -> None:
        self._variants: list[Assumptions] = []

    def record(
        self, title: str, names: list[str], cause: str, inputs: Inputs, seconds: float
    ) -> None:
        """`names` are those of the arguments. An empty `cause` is looked for among the inputs."""
        assumptions, position = _assumptions(names, inputs), inputs.start
        is_first, cause = not self._variants, cause or self._cause(assumptions)
        self._variants.append(assumptions)
        if is_first:
            pairs = zip(names, inputs.arguments, strict=False)
            kinds = ", ".join(f"{name}: {_describe(layout)}" for name, layout in pairs)
            _LOG.info("compiled %s in %.2f s, for (%s)", title, seconds, kinds)
        else:
            _LOG.info("compiled %s again in %.2f s, because %s", title, seconds, cause)
        _COMPILATIONS[title, position] += 1
        is_users = position is not None and not position.file.startswith(_PACKAGE)
        if is_users and _COMPILATIONS[title, position] == STORM:
            message = "%s (%s) has been compiled %d times, most recently because %s"
            _LOG.warning(message, title, position, STORM, cause)

    def _cause(self, new: Assumptions) -> str:
        """The first difference from the variant that comes nearest to fitting."""
        if not self._variants:
            return "it was made anew. Make it once, outside the loop, and pass in what changes"
        nearest = min((list(_changes(old, new)) for old in reversed(self._variants)), key=len)
        return nearest[0] if nearest else "the items of a container have changed in kind"


def argument_names(function: Any, count: int, keywords: Sequence[str]) -> list[str]:
    """For a call with `count` positional arguments."""
    names = []
    with suppress(TypeError, ValueError):  # A builtin may have no signature.
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [*names[:count], *(f"argument {n}" for n in range(len(names), count)), *keywords]


def _assumptions(names: list[str], inputs: Inputs) -> Assumptions:
    found: Assumptions = {
        (name, 0): layout for name, layout in zip(names, inputs.arguments, strict=False)
    }
    seen = Counter[str]()
    for name, layout in inputs.lookups:
        seen[name] += 1
        found[name, seen[name]] = layout
    return found


def _changes(old: Assumptions, new: Assumptions) -> Iterator[str]:
    before, now = ([name for name, number in each if not number] for each in (old, new))
    if before != now:
        yield f"it was called with ({', '.join(before)}) and now with ({', '.join(now)})"
    for key, layout in new.items():
        if key in old:
            yield from _differences(key[0], old[key], layout)


def _differences(name: str, old: Layout, new: Layout) -> Iterator[str]:
    if isinstance(old, Collection) and isinstance(new, Collection):
        if _are_equal(*((x.cls, x.keys, len(x.items)) for x in (old, new))):
            for key, *pair in zip(new.keys or range(len(new.items)), old.items, new.items):  # noqa: B905
                is_attribute = new.keys is not None and new.cls is not dict
                yield from _differences(name + (f".{key}" if is_attribute else f"[{key!r}]"), *pair)
            return
    if not _is_same(old, new):
        before, now = _describe(old), _describe(new)
        yield f"`{name}` " + (f"was {before} and is now {now}" if before != now else "was replaced")


def _is_same(old: Layout, new: Layout) -> bool:
    if isinstance(old, Fixed) and isinstance(new, Fixed):  # Python holds 1 and True equal.
        is_alike = type(old.value) is type(new.value)
        return old.value is new.value or (is_alike and _are_equal(old.value, new.value))
    if isinstance(old, NDArray) and isinstance(new, NDArray):
        return _describe(old) == _describe(new)
    return _are_equal(old, new)


def _are_equal(old: object, new: object) -> bool:
    with suppress(Exception):  # The user's keys and constants need not compare.
        return old == new
    return False


def _describe(layout: Any) -> str:
    if isinstance(layout, Fixed):
        if layout.value is MISSING:
            return "undefined"
        name = getattr(layout.value, "__name__", getattr(layout.value, "co_name", None))
        return name if isinstance(name, str) else reprlib.repr(layout.value)
    if isinstance(layout, NDArray):
        sizes = zip(layout.type.shape, layout.symbols or layout.type.shape, strict=True)
        shape = ", ".join(str(size) if size is not None else f"?={now}" for size, now in sizes)
        marks = "read-only " * (not layout.writable) + "strided " * (not layout.type.contiguous)
        return f"{marks}{layout.type.dtype}[{shape}]"
    if isinstance(layout, Collection) and not layout.by_attribute:
        if layout.keys is None:
            return f"a {layout.cls.__name__} of {len(layout.items)}"
        return f"{layout.cls.__name__} with {reprlib.repr(list(layout.keys))}"
    return str(layout.cls.__name__)
