"""Unit quaternions, and their conversions.

A quaternion is a tuple (x, y, z, w), a vector a tuple (x, y, z), and a matrix a tuple of its rows.
Their components are numbers, or arrays for a stack of rotations.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from anfora.library.core.intrinsics import require, select
from anfora.library.core.registry import Array
from anfora.library.core.solutions import with_slopes_of

Parts: TypeAlias = tuple[Any, ...]

# Near the identity, the derivatives of a function of the angle cancel, and those of its series in
# the squared angle do not. The highest power comes first.
_HALF_COSINE = tuple((-0.25) ** n / math.factorial(2 * n) for n in range(8, -1, -1))
_HALF_SINE_OVER_ANGLE = tuple(
    (-0.25) ** n / math.factorial(2 * n + 1) / 2 for n in range(8, -1, -1)
)
_ANGLE_OVER_TANGENT = tuple((-1) ** n / (2 * n + 1) for n in range(10, -1, -1))
_POLAR_STEPS = 8
"""Six steps take any matrix to its rotation, and each further one doubles the orders that hold."""


def parts_of(a: Array, count: int) -> Parts:
    """The components that lie along the last axis."""
    return tuple([a[n] if a.ndim == 1 else a[..., n] for n in tuple(range(count))])


def joined(parts: Parts) -> Array:
    """The inverse of `parts_of`."""
    return np.stack(parts, -1) if np.ndim(parts[0]) else np.array(parts)


def chosen(condition: Array, first: Array, second: Array) -> Array:
    """`np.where`, which gives a number for numbers."""
    return select(condition, first, second)[()]


def dot(u: Parts, v: Parts) -> Array:
    first, *rest = [a * b for a, b in tuple(zip(u, v, strict=True))]
    return sum(rest, first)


def scaled(parts: Parts, factor: Array) -> Parts:
    return tuple([part * factor for part in parts])


def _cross(u: Parts, v: Parts) -> Parts:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


def _series(coefficients: tuple[float, ...], x: Array) -> Array:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def normalised(q: Parts) -> Parts:
    length = np.sqrt(dot(q, q))
    require(np.all(length > 0), ValueError, "Found zero norm quaternions in `quat`.")
    return tuple([part / length for part in q])


def product(p: Parts, q: Parts) -> Parts:
    """The rotation `q`, followed by `p`."""
    turn = _cross(p, q)
    vector = [p[3] * q[n] + q[3] * p[n] + turn[n] for n in (0, 1, 2)]
    return *vector, p[3] * q[3] - dot(p[:3], q[:3])


def canonical_sign(q: Parts) -> Array:
    """The sign of the first of w, x, y and z that is not zero."""
    leading = q[2]
    for part in (q[1], q[0], q[3]):
        leading = chosen(part != 0, part, leading)
    return chosen(leading < 0, -1.0, 1.0)


def from_rotvec(v: Parts) -> Parts:
    square = dot(v, v)
    is_small = square < 1
    near, angle = chosen(is_small, square, 0), np.sqrt(chosen(is_small, 1, square))
    factor = chosen(is_small, _series(_HALF_SINE_OVER_ANGLE, near), np.sin(angle / 2) / angle)
    return *scaled(v, factor), chosen(is_small, _series(_HALF_COSINE, near), np.cos(angle / 2))


def to_rotvec(q: Parts) -> Parts:
    sign, square = canonical_sign(q), dot(q[:3], q[:3])
    is_small, cosine = square < 0.01, sign * q[3]
    near, sine = chosen(is_small, cosine, 1), np.sqrt(chosen(is_small, 1, square))
    series = _series(_ANGLE_OVER_TANGENT, square / (near * near)) / near
    return scaled(q[:3], 2 * sign * chosen(is_small, series, np.arctan2(sine, cosine) / sine))


def from_mrp(v: Parts) -> Parts:
    square = dot(v, v)
    return *scaled(v, 2 / (1 + square)), (1 - square) / (1 + square)


def to_mrp(q: Parts) -> Parts:
    return scaled(q[:3], 1 / (q[3] + chosen(q[3] < 0, -1.0, 1.0)))


def to_matrix(q: Parts) -> tuple[Parts, ...]:
    x, y, z, w = q
    xx, yy, zz, ww = x * x, y * y, z * z, w * w
    return (
        (xx - yy - zz + ww, 2 * (x * y - z * w), 2 * (x * z + y * w)),
        (2 * (x * y + z * w), yy - xx - zz + ww, 2 * (y * z - x * w)),
        (2 * (x * z - y * w), 2 * (y * z + x * w), zz - xx - yy + ww),
    )


def from_matrix(m: tuple[Parts, ...]) -> Parts:
    """Each row of the matrix 4 q q' is a multiple of q, and the longest is the most accurate."""
    trace = m[0][0] + m[1][1] + m[2][2]
    xy, xz, yz = m[0][1] + m[1][0], m[0][2] + m[2][0], m[1][2] + m[2][1]
    xw, yw, zw = m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1]
    xx, yy, zz = [1 - trace + 2 * m[n][n] for n in (0, 1, 2)]
    best, largest = (xx, xy, xz, xw), m[0][0]
    for row, size in (
        ((xy, yy, yz, yw), m[1][1]),
        ((xz, yz, zz, zw), m[2][2]),
        ((xw, yw, zw, 1 + trace), trace),
    ):
        best = tuple([chosen(size > largest, row[n], best[n]) for n in (0, 1, 2, 3)])
        largest = chosen(size > largest, size, largest)
    return normalised(best)


def _cofactors(m: tuple[Parts, ...]) -> tuple[Parts, ...]:
    return _cross(m[1], m[2]), _cross(m[2], m[0]), _cross(m[0], m[1])


def _at_size_of_rotation(m: tuple[Parts, ...]) -> tuple[Parts, ...]:
    factor = np.sqrt(3 / (dot(m[0], m[0]) + dot(m[1], m[1]) + dot(m[2], m[2])))
    return tuple([scaled(row, factor) for row in m])


def nearest_rotation(m: tuple[Parts, ...]) -> tuple[Parts, ...]:
    """The polar factor, by Newton's method with scaling. An SVD would have ties at a rotation."""
    is_flipped = dot(m[0], _cross(m[1], m[2])) <= 0
    require(not np.any(is_flipped), ValueError, "a rotation matrix needs a positive determinant")
    axes, nearest = (0, 1, 2), _at_size_of_rotation(m)
    for _ in range(_POLAR_STEPS):
        other = _at_size_of_rotation(_cofactors(nearest))
        sums = [tuple([nearest[i][j] + other[i][j] for j in axes]) for i in axes]
        nearest = _at_size_of_rotation(tuple(sums))
    # SciPy takes a matrix as it is if it is orthogonal within these tolerances.
    is_kept = True
    for i, j in ((0, 1), (0, 2), (1, 2)):
        is_kept &= abs(dot(m[i], m[j])) <= 1e-12
    for row in m:
        is_kept &= abs(dot(row, row) - 1) <= 1e-5 + 1e-12
    value = [tuple([chosen(is_kept, m[i][j], nearest[i][j]) for j in axes]) for i in axes]
    return tuple(with_slopes_of(nearest, tuple(value)))
