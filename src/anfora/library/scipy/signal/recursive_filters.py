"""Filters with feedback, given as a quotient of polynomials or as second-order sections.

The recurrences add their terms in SciPy's order, since a narrow filter magnifies rounding.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import aligned, along, count_over, other_axes, packed, replaced
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    constant,
    refuse,
    require,
    require_supported,
)
from anfora.library.core.matrices import LinAlgError, inexact_dtype
from anfora.library.core.registry import Array

_signal = implements_in("scipy.signal")


def _coefficients(given: Array) -> Array:
    vector = np.atleast_1d(given)
    fits = vector.ndim == 1 and len(vector) > 0
    require(fits, ValueError, "a filter's coefficients must be a vector, and not empty")
    return vector


def as_sections(given: Array) -> Array:
    sos = np.array(given, ndmin=2)
    require(sos.ndim == 2 and sos.shape[1] == 6, ValueError, "sos must have shape (n_sections, 6)")
    require(np.all(sos[:, 3] == 1), ValueError, "sos[:, 3] should be all ones")
    sos[:, 3] = 1  # They may not vary, so they have no slopes.
    return sos


def _samples(x: Array, axis: int) -> tuple[Array, int]:
    """The signal, and its axis of time."""
    x, axis = as_array(x), constant(axis, "an axis")
    if not -x.ndim <= axis < x.ndim:
        refuse("the signal has no such axis")
    return x, axis % x.ndim


def _common_dtype(*operands: Array) -> Any:
    dtype = np.result_type(*[as_array(x) for x in operands if x is not None])
    if dtype.kind not in "fc":
        refuse("a filter needs floats, in its coefficients or in the signal", "Use astype.")
    return dtype


def _to_lanes(x: Array, axis: int, dtype: Any) -> Array:
    """A copy with one row for each line along the axis."""
    count = count_over(x, other_axes((axis,), x.ndim))
    return packed(np.moveaxis(as_array(x, dtype), axis, -1), (count, x.shape[axis]))


def _from_lanes(lanes: Array, shape: tuple[int, ...], axis: int) -> Array:
    """The inverse of `_to_lanes` for an array of this shape, whatever the length of the rows."""
    return np.moveaxis(packed(lanes, (*replaced(shape, axis), lanes.shape[1])), -1, axis)


def _normalised(b: Array, a: Array, dtype: Any) -> tuple[Array, Array]:
    """The coefficients at one length, and divided by the first of `a`."""
    both = np.zeros((2, max(len(b), len(a))), dtype)
    both[0, : len(b)], both[1, : len(a)] = b, a
    both = both / both[1, 0]
    return both[0], both[1]


def _respond(b: Array, a: Array, x: Array, y: Array) -> None:
    """Adds the response to `y`, which starts with the initial state and ends with the final one.

    It reads past outputs instead of shifting a state, so a reverse pass has little to keep.
    """
    order, length = len(a) - 1, len(x)
    for n in range(len(y)):
        total = y[n]
        for k in range(min(n, order), max(n - length, 0), -1):
            total = total + x[n - k] * b[k] - y[n - k] * a[k]
        y[n] = total + b[0] * x[n] if n < length else total


@_signal
def lfilter(b: Array, a: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    b, a, (x, axis) = _coefficients(b), _coefficients(a), _samples(x, axis)
    dtype, has_feedback = _common_dtype(b, a, x, zi), len(a) > 1
    require(a[0] != 0 or not has_feedback, ValueError, "a[0] must not be zero")
    require(x.size > 0 or has_feedback, ValueError, "the signal must not be empty")
    b, a = _normalised(b, a, dtype)
    inputs, length, order = _to_lanes(x, axis, dtype), x.shape[axis], len(a) - 1
    outputs = np.zeros((len(inputs), length + order), dtype)
    if zi is not None:
        zi = as_array(zi)
        fits = zi.ndim == x.ndim and zi.shape[axis] == order
        require(fits, ValueError, "zi must have the rank of x, and the filter's order on the axis")
        state = np.broadcast_to(zi, replaced(x.shape, axis, order))
        outputs[:, :order] = _to_lanes(state, axis, dtype)
    for lane in range(len(inputs)):
        if has_feedback:
            _respond(b, a, inputs[lane], outputs[lane])
        else:
            outputs[lane] += np.convolve(b, inputs[lane])
    y = _from_lanes(outputs[:, :length], x.shape, axis)
    return y if zi is None else (y, _from_lanes(outputs[:, length:], x.shape, axis))


def _apply_section(section: Array, samples: Array, state: Array) -> None:
    b0, b1, b2, _, a1, a2 = section
    near, far = state
    for n in range(len(samples)):
        x = samples[n]
        y = b0 * x + near
        near, far = b1 * x - a1 * y + far, b2 * x - a2 * y
        samples[n] = y
    state[0], state[1] = near, far


@_signal
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    sos, (x, axis) = as_sections(sos), _samples(x, axis)
    dtype, shape = _common_dtype(sos, x, zi), (len(sos), *replaced(x.shape, axis, 2))
    require(x.shape[axis] > 0, ValueError, "the signal must not be empty")
    sos, lanes = as_array(sos, dtype), _to_lanes(x, axis, dtype)
    if zi is None:
        states = np.zeros((len(sos) * len(lanes), 2), dtype)
    else:
        require(np.shape(zi) == shape, ValueError, "zi must have two values for each section")
        states = _to_lanes(as_array(zi), axis + 1, dtype)
    for lane in range(len(lanes)):
        for n in range(len(sos)):
            _apply_section(sos[n], lanes[lane], states[n * len(lanes) + lane])
    y = _from_lanes(lanes, x.shape, axis)
    return y if zi is None else (y, _from_lanes(states, shape, axis + 1))


def _steady_state(b: Array, a: Array) -> tuple[Array, Any]:
    """The state that a constant input of 1 leaves as it is, and the output."""
    require(np.sum(a) != 0, LinAlgError, "a filter with a pole at 1 has no steady state")
    gain = np.sum(b) / np.sum(a)
    return np.cumsum((b - gain * a)[:0:-1])[::-1], gain


@_signal
def lfilter_zi(b: Array, a: Array) -> Array:
    b, a = _coefficients(b), _coefficients(a)
    require_supported(a[0] != 0, "lfilter_zi needs a[0] to be nonzero in compiled code")
    require(max(len(b), len(a)) > 1, ValueError, "a filter of order zero has no state")
    return _steady_state(*_normalised(b, a, inexact_dtype(np.result_type(b, a))))[0].copy()


@_signal
def sosfilt_zi(sos: Array) -> Array:
    sos = as_array(sos)
    require(sos.ndim == 2 and sos.shape[1] == 6, ValueError, "sos must have shape (n_sections, 6)")
    require_supported(np.all(sos[:, 3] != 0), "sosfilt_zi needs sos[:, 3] to be nonzero")
    sos = as_array(sos / sos[:, 3:4], inexact_dtype(sos.dtype))
    states, level = np.empty((len(sos), 2), sos.dtype), sos.dtype.type(1)
    for n in range(len(sos)):
        state, gain = _steady_state(sos[n, :3], sos[n, 3:])
        states[n], level = level * state, level * gain
    return states


def _there_and_back(
    run: Any, x: Array, axis: int, padtype: str | None, padlen: int | None, taps: int
) -> Array:
    """Filters both ways, where `run(x, first)` starts from the steady state of a first sample."""
    is_known = constant(padtype, "padtype") in ("odd", "even", "constant", None)
    require(is_known, ValueError, "padtype must be 'even', 'odd', 'constant', or None.")
    edge = 0 if padtype is None else as_size(3 * taps if padlen is None else padlen)
    edge, length = max(edge, 0), x.shape[axis]
    require(length > edge, ValueError, "the signal must be longer than padlen, which is {}", edge)
    head, tail = along(x, axis, slice(edge, 0, -1)), along(x, axis, slice(-2, -2 - edge, -1))
    first, last = along(x, axis, slice(1)), along(x, axis, slice(-1, None))
    if padtype == "odd":
        head, tail = 2 * first - head, 2 * last - tail
    elif padtype == "constant":
        head, tail = np.broadcast_to(first, head.shape), np.broadcast_to(last, tail.shape)
    y = np.concatenate([head, x, tail], axis)
    for _ in range(2):
        y = np.flip(run(y, along(y, axis, slice(1)))[0], axis).copy()
    return along(y, axis, slice(edge, edge + length))


@_signal
def filtfilt(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> Array:
    def run(samples: Array, first: Array) -> Any:
        return lfilter(b, a, samples, axis, steady * first)

    if constant(method, "the method") == "gust":
        refuse("filtfilt is only supported with method='pad'")
    require(method == "pad", ValueError, "method must be 'pad' or 'gust'.")
    b, a, (x, axis) = _coefficients(b), _coefficients(a), _samples(x, axis)
    steady = aligned(lfilter_zi(b, a), axis, x.ndim)
    return _there_and_back(run, x, axis, padtype, padlen, max(len(b), len(a)))


@_signal
def sosfiltfilt(
    sos: Array, x: Array, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> Array:
    def run(samples: Array, first: Array) -> Any:
        return sosfilt(sos, samples, axis, steady * first)

    sos, (x, axis) = as_sections(sos), _samples(x, axis)
    steady = np.expand_dims(sosfilt_zi(sos), other_axes((0, axis + 1), x.ndim + 1))
    of_first_order = min(int(np.sum(sos[:, 2] == 0)), int(np.sum(sos[:, 5] == 0)))
    return _there_and_back(run, x, axis, padtype, padlen, 2 * len(sos) + 1 - of_first_order)
