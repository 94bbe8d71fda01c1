"""`np.pad`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import along, key_along, positions, replaced, taken
from anfora.library.core.intrinsics import as_array, as_size, ordered_like, refuse, require
from anfora.library.core.registry import Array, folded, implements

_OPTIONS = {
    **dict.fromkeys(["edge", "wrap", "empty"]),
    **dict.fromkeys(["reflect", "symmetric"], "reflect_type"),
    **dict.fromkeys(["maximum", "minimum", "mean", "median"], "stat_length"),
    "constant": "constant_values",
    "linear_ramp": "end_values",
}
_STATISTICS = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}


@folded
def _check_options(mode: Any, *given: str) -> None:
    if mode not in _OPTIONS:
        raise ValueError(f"mode '{mode}' is not supported")
    if unknown := {*given} - {_OPTIONS[mode]}:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}': {unknown}")


@folded
def _statistic(mode: str) -> Any:
    return _STATISTICS.get(mode)


def _repeated(given: Any, count: int) -> tuple[Any, ...]:
    items = tuple(given)
    require(len(items) in (1, count), ValueError, "np.pad needs two values for each axis")
    return items * count if len(items) == 1 else items


def _pairs(value: Any, rank: int) -> tuple[Any, ...]:
    """An argument of `np.pad` as (before, after) for each axis. Tuples keep its constants known."""
    if value is None or np.ndim(value) == 0:
        return ((value, value),) * rank
    rows = (value,) if np.ndim(value) == 1 else value
    return _repeated([_repeated(row, 2) for row in rows], rank)


@implements(np.pad)
def pad(array: Array, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    if callable(mode) or isinstance(pad_width, dict) or kwargs.get("reflect_type") == "odd":
        refuse("np.pad with a function, a dict of widths or odd reflection is not supported")
    _check_options(mode, *kwargs)
    a = as_array(array)
    widths = [(as_size(before), as_size(after)) for before, after in _pairs(pad_width, a.ndim)]
    for before, after in widths:
        require(before >= 0 and after >= 0, ValueError, "index can't contain negative values")
    if mode in ("constant", "empty"):
        return _framed(a, widths, _pairs(kwargs.get("constant_values", 0), a.ndim))
    ends = _pairs(kwargs.get("end_values", 0), a.ndim)
    lengths = _pairs(kwargs.get("stat_length"), a.ndim)
    a = np.array(a)
    for axis, (before, after) in enumerate(widths):
        size = a.shape[axis]
        require(size > 0 or before + after == 0, ValueError, "can't extend empty axis {}", axis)
        if mode == "linear_ramp":
            a = _ramped(a, axis, widths[axis], ends[axis])
        elif _statistic(mode):
            a = _summarised(a, axis, widths[axis], lengths[axis], _statistic(mode))
        else:
            a = taken(a, source_places(positions(before + size + after) - before, size, mode), axis)
    return a


def _framed(a: Array, widths: list[tuple[int, int]], values: tuple[Any, ...]) -> Array:
    inside = [slice(widths[n][0], widths[n][0] + a.shape[n]) for n in range(a.ndim)]
    result = np.empty([sum(widths[n]) + a.shape[n] for n in range(a.ndim)], a.dtype)
    result[tuple(inside)] = a
    for axis, (before, after) in enumerate(values):  # A later axis takes the corners.
        result[key_along(axis, slice(widths[axis][0]))] = as_array(before)[()]
        result[key_along(axis, slice(widths[axis][0] + a.shape[axis], None))] = as_array(after)[()]
    return ordered_like(result, [a])


def source_places(places: Array, size: int, mode: str) -> Array:
    """Where in an axis the value comes from, for places that may lie outside it."""
    if mode == "edge":
        return np.clip(places, 0, size - 1)
    if mode == "wrap":
        return places % size
    period = 2 * size - 2 if mode == "reflect" else 2 * size
    phase = places % max(period, 1)
    return np.where(phase < size, phase, period - phase - (mode == "symmetric"))


def _ramped(a: Array, axis: int, widths: tuple[int, int], ends: tuple[Any, Any]) -> Array:
    def ramp(side: int) -> Array:
        end, edge = as_array(ends[side]), along(a, axis, -side)
        return np.linspace(end, edge, widths[side], False, dtype=a.dtype, axis=axis)

    return np.concatenate([ramp(0), a, np.flip(ramp(1), axis)], axis)


def _summarised(
    a: Array, axis: int, widths: tuple[int, int], lengths: tuple[Any, Any], statistic: Any
) -> Array:
    def border(side: int) -> Array:
        size = a.shape[axis]
        count = size if lengths[side] is None else min(as_size(lengths[side]), size)
        require(count >= 0, ValueError, "index can't contain negative values")
        part = along(a, axis, slice(size - count, None) if side else slice(count))
        value = statistic(part, axis, keepdims=True)
        value = np.rint(value) if a.dtype.kind in "iu" and value.dtype.kind == "f" else value
        return np.full(replaced(a.shape, axis, widths[side]), value, a.dtype)

    return np.concatenate([border(0), a, border(1)], axis)
