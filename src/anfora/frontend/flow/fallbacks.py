"""What is done about code that is refused: an operation runs in CPython, and an arm is a trap.

A refusal collects these fallbacks on its way out. The plan's own remedies come first, and then the
nearest fallback is taken in another attempt. See Note [Traps].
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from anfora.errors import TrapError
from anfora.frontend.state.checks import Limit, fail
from anfora.frontend.state.experience import Experience, Need
from anfora.frontend.state.hosting import Hosting
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    Array,
    Cell,
    Escaped,
    Host,
    Method,
    Site,
    Text,
    Value,
    refuse_host,
)
from anfora.ir import active_builder
from anfora.ir.remarks import remark
from anfora.library.core.by_name import real_class


def variety_of(value: Value) -> Hashable:
    """A key that tells apart the operands that one piece of syntax may get in one translation."""
    if isinstance(value, Array):
        return value.node.dtype, value.node.ndim
    if isinstance(value, Cell) and value.cls is list and isinstance(value.value, tuple):
        return list, any(isinstance(item, (str, Host)) for item in value.value)
    return value.cls if isinstance(value, (Cell, Host)) else type(value)


def or_on_host(
    compiled: Callable[[], Value],
    function: Value,
    operands: Sequence[Value],
    kwargs: Mapping[str, Value] | None = None,
) -> Value:
    """`compiled()`, or if that has been refused, `function(*operands, **kwargs)` in CPython."""
    trace = current()
    if trace.hosting is None:
        return compiled()
    site, hosted = trace.site, trace.hosting.experience.hosted
    trace.births.setdefault(site, next(trace.clock))

    def key() -> Hashable:
        return site, getattr(function, "__name__", ""), *map(variety_of, operands)

    experience = trace.hosting.experience
    reason = experience.made_on_host.get(site) or (hosted and hosted.get(key()))
    if function is set or function is frozenset:
        reason = reason or experience.needs.get(Need.REAL_SETS)
    if reason and (host := trace.host):
        receiver = function.receiver if isinstance(function, Method) else None
        with offering_to_host(receiver, *operands):
            try:
                return host.call(function, operands, kwargs, reason=reason)
            except RefusalError as refusal:
                raise refusal if refusal.blame else RefusalError(*reason) from None
    try:
        return compiled()
    except RefusalError as refusal:
        if trace.host:
            refusal.fallbacks.append((hosted, key()))
        raise


def unless_cold(arm: tuple[Site, Hashable], run: Callable[[], Value]) -> Value:
    """`run()`, which interprets an arm of a branch. If that has been refused, a trap."""
    trace = current()
    if trace.hosting is None:
        return run()
    experience, key = trace.hosting.experience, arm
    trace.births.setdefault(arm[0], next(trace.clock))
    if experience.trapped and key in experience.trapped:
        if key in experience.reached:
            return run()
        cause, position, _ = experience.trapped[key]
        remark("python", position, lambda: f"a trap, should a run get here: {cause}")
        active_builder().position = position
        trap(experience, key)
    try:
        return run()
    except RefusalError as refusal:
        if trace.host:
            refusal.fallbacks.append((experience.trapped, key))
        raise


def trap(experience: Experience, key: Hashable) -> NoReturn:
    """Stop the run here, and have the next translation find `key` among those reached."""
    current().usage.has_traps = True
    fail(Limit(TrapError, (partial(experience.reached.add, key),)))


@contextmanager
def offering(table: Callable[[Experience], dict[Any, Any]], *keys: Hashable) -> Iterator[None]:
    """Give a refusal from the block the fallback of entering each key in a table."""
    try:
        yield
    except RefusalError as refusal:
        if hosting := current().hosting:
            refusal.fallbacks += ((table(hosting.experience), key) for key in keys)
        raise


@contextmanager
def offering_to_host(*values: Value) -> Iterator[None]:
    """Give a refusal from the block the fallback of making host values of these containers."""
    cells = (x for x in values if isinstance(x, Cell) and not real_class(x.cls))
    sites: list[Any] = [site for cell in cells for site in cell.sites]
    made = [x[0] for x in sites if _is_made(x)]
    with offering(lambda x: x.host_owned, *(x for x in sites if not _is_made(x))):
        with offering(lambda x: x.made_on_host, *made):
            yield


def _is_made(site: Any) -> bool:
    """Whether a cell's site is a place in the code, rather than a path among the inputs."""
    return len(site) == 3 and isinstance(site[1], type) and isinstance(site[2], str)


def left_to_host(value: Value) -> Value:
    """The value of an expression, or a host value if it is a container that must be one."""
    if type(value) is not Cell or not (hosting := current().hosting):
        return value
    if type(value.value) is Escaped:
        return value.value.host
    made = hosting.experience.made_on_host
    sites = (site[0] for site in value.sites if made and value.born >= 0 and _is_made(site))  # type: ignore[index]
    reason = next(filter(None, map(made.get, sites)), None)
    return hosting.take_over(value, reason) if reason and current().host else value


def has_need(need: Need) -> bool:
    return bool((host := current().host) and need in host.experience.needs)


def add_need(need: Need) -> None:
    """Start another attempt, unless this one already meets the need or is strict."""
    if (hosting := current().hosting) and need not in hosting.experience.needs:
        hosting.experience.needs[need] = None
        raise ReplanError


def require_real_contexts() -> None:
    """Code that may warn must see the `np.errstate` and `catch_warnings` around it."""
    if current().skipped_contexts:
        add_need(Need.REAL_CONTEXTS)


def require_whole(text: Text) -> None:
    if text.omitted:
        add_need(Need.WHOLE_TEXTS)


def host_for(value: Host) -> Hosting:
    """The way to operate on a host value. One that could be described is asked to be."""
    host = current().host
    return host if host and value.unopened is None else refuse_host(value)
