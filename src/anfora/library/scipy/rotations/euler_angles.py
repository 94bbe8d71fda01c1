"""Conversions between quaternions and Euler angles."""

from __future__ import annotations

import warnings

import numpy as np

from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import slopes_if
from anfora.library.scipy.rotations.quaternions import Parts, chosen

_LOCKED = 1e-7
"""With the middle angle this near to an end of its range, the outer axes count as one."""


@folded
def sequence_of(seq: str, least: int) -> tuple[tuple[int, ...], bool]:
    """The axes, and whether they turn with the body."""
    if not least <= len(seq) <= 3:
        raise ValueError(f"Expected {'3' if least == 3 else '1 to 3'} axes, got {seq}")
    if not ({*seq} <= {*"xyz"} or {*seq} <= {*"XYZ"}):
        raise ValueError(f"Expected axes from 'xyz' or from 'XYZ', got {seq}")
    if any(2 * letter in seq for letter in seq):
        raise ValueError(f"Expected consecutive axes to be different, got {seq}")
    return tuple(map("xyz".index, seq.lower())), seq.isupper()


def _turned(q: Parts, axis: int, angle: Array, is_intrinsic: bool) -> Parts:
    """The product of `q` and a turn about one axis, which comes first if it is intrinsic."""
    cosine, sine = np.cos(angle / 2), np.sin(angle / 2)
    after, before, across = (axis + 1) % 3, (axis + 2) % 3, sine if is_intrinsic else -sine
    parts = {
        axis: cosine * q[axis] + sine * q[3],
        after: cosine * q[after] + across * q[before],
        before: cosine * q[before] - across * q[after],
    }
    return parts[0], parts[1], parts[2], cosine * q[3] - sine * q[axis]


def from_euler(axes: tuple[int, ...], is_intrinsic: bool, angles: Parts) -> Parts:
    q: Parts = (0.0, 0.0, 0.0, 1.0)
    for axis, angle in tuple(zip(axes, angles, strict=True)):
        q = _turned(q, axis, angle, is_intrinsic)
    return q


def _within_half_turn(angle: Array) -> Array:
    return angle + chosen(angle < -np.pi, 2 * np.pi, chosen(angle > np.pi, -2 * np.pi, 0.0))


def to_euler(axes: tuple[int, ...], is_intrinsic: bool, q: Parts, warns: bool) -> Parts:
    """About fixed axes i, j, i, the quaternion has two planar parts.

    Their directions are half the sum and half the difference of the outer angles, and their lengths
    give the middle one. A quarter turn about j brings three distinct axes to that case.
    """
    i, j, last = axes[::-1] if is_intrinsic else axes
    k, handedness = 3 - i - j, 1 if (j - i) % 3 == 1 else -1
    a, b, c, d = q[3], q[i], q[j], handedness * q[k]
    if last != i:
        a, b, c, d = a - c, b + d, c + a, d - b
    middle = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
    mean, spread = np.arctan2(b, a), np.arctan2(d, c)
    lacks_mean, lacks_spread = middle >= np.pi - _LOCKED, middle <= _LOCKED
    is_locked = lacks_mean | lacks_spread
    if warns and np.any(is_locked):
        warnings.warn("Gimbal lock detected. The third angle is set to zero.", stacklevel=1)
    # In a lock only one of the two is known, and the other is chosen so that the third angle is 0.
    way = 1 if is_intrinsic else -1
    mean, spread = chosen(lacks_mean, way * spread, mean), chosen(lacks_spread, way * mean, spread)
    first, third = mean - spread, mean + spread
    if last != i:
        middle, third = middle - np.pi / 2, handedness * third
    angles = _within_half_turn(first), middle, _within_half_turn(third)
    cause, advice = "Euler angles have no derivative in a gimbal lock", "Use as_rotvec."
    return tuple(slopes_if(~is_locked, angles[::-1] if is_intrinsic else angles, cause, advice))
