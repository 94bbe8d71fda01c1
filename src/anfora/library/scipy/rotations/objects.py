"""The class that takes the place of `Rotation` within a derivative. See Note [Array-likes]."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import (
    ArrayLike,
    Unfit,
    adopted,
    adopts,
    ask,
    each,
    is_like,
    makes_array_likes,
    name_of,
    operand,
)
from anfora.library.core.by_name import real_class
from anfora.library.core.intrinsics import as_array, constant, refuse, require, root_of_squares
from anfora.library.core.registry import Array
from anfora.library.scipy.rotations import euler_angles, quaternions
from anfora.library.scipy.rotations.quaternions import Parts, dot, joined, parts_of, scaled

_PATH = "scipy.spatial.transform:Rotation"
_maker = makes_array_likes(_PATH)
_ONE_AXIS = "only a single rotation, or a stack along one axis, can be compiled"


def _quaternions_of(real: Any) -> Any:
    """CPython runs it."""
    quat = real.as_quat()
    return np.array(quat) if isinstance(quat, np.ndarray) and quat.ndim < 3 else Unfit(_ONE_AXIS)


def _numbers(given: Array, *shape: int) -> Array:
    """An array of this shape, or a stack of them, in float64."""
    numbers = as_array(operand(given))
    if numbers.dtype.kind == "c" or numbers.ndim > len(shape) + 1:
        refuse(_ONE_AXIS)
    fits = numbers.shape[-len(shape) :] == shape
    require(fits, ValueError, "the last axis must have size {}", shape[-1])
    return as_array(numbers, float)


def _radians(angles: Array, degrees: bool) -> Array:
    return np.deg2rad(angles) if degrees else angles


def _in_unit(angles: Array, degrees: bool) -> Array:
    return np.rad2deg(angles) if degrees else angles


@adopts(_PATH)
class Rotation(ArrayLike):
    def __init__(self, quat: Array) -> None:
        self._quat = quat

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Rotation(ask(_quaternions_of, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return real_class(Rotation)(fields["_quat"], normalize=False)

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return real.as_quat().tobytes(), tuple(getattr(real, "__dict__", ()))

    def _plain(self) -> Array:
        refuse("this use of a rotation cannot be compiled", "Take its matrix or its quaternion.")

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        refuse(f"{ufunc.__name__}() of a rotation cannot be compiled")

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse(f"{name_of(function)}() of a rotation cannot be compiled")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        if (
            ufunc is np.multiply
            and is_like(operands[0], Rotation)
            and is_like(operands[1], Rotation)
        ):
            product = quaternions.product(operands[0]._parts(), operands[1]._parts())
            return Rotation(joined(quaternions.normalised(product)))
        if ufunc is np.power and np.isscalar(operands[1]):
            return self._power(operands[1])
        return refuse("this operator of a rotation cannot be compiled")

    def _update(self, ufunc: Any, other: Any) -> Any:
        return self._operate(ufunc, (self, other))

    def _parts(self) -> Parts:
        return parts_of(self._quat, 4)

    def _power(self, exponent: Any) -> Any:
        q = self._parts()
        power = quaternions.from_rotvec(scaled(quaternions.to_rotvec(q), exponent))
        # SciPy's first power and its inverse keep the sign of the quaternion.
        sign = quaternions.chosen(abs(exponent) == 1, quaternions.canonical_sign(q), 1.0)
        return Rotation(joined(scaled(power, sign)))

    @property
    def single(self) -> bool:
        return bool(self._quat.ndim == 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._quat.shape[:-1])

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        require(not self.single, TypeError, "Single rotation has no len().")
        return len(self._quat)

    def __getitem__(self, key: Any) -> Any:
        require(not self.single, TypeError, "Single rotation is not subscriptable.")
        if isinstance(key, tuple) or self._quat[key].ndim > 2:
            refuse(_ONE_AXIS)
        return Rotation(self._quat[key].copy())

    def __iter__(self) -> Iterator[Any]:
        for n in range(len(self)):
            yield Rotation(self._quat[n].copy())

    def inv(self) -> Any:
        return Rotation(self._quat * np.array([-1.0, -1.0, -1.0, 1.0]))

    def apply(self, vectors: Array, inverse: bool = False) -> Array:
        vectors = as_array(operand(vectors), float)
        require(vectors.shape[-1] == 3, ValueError, "the last axis must have size 3")
        x, y, z, w = self._parts()
        rows = quaternions.to_matrix((x, y, z, -w if inverse else w))
        return joined(tuple([dot(row, parts_of(vectors, 3)) for row in rows]))

    def as_quat(self, canonical: bool = False, *, scalar_first: bool = False) -> Array:
        q = self._parts()
        x, y, z, w = scaled(q, quaternions.canonical_sign(q)) if canonical else q
        return joined((w, x, y, z) if scalar_first else (x, y, z, w))

    def as_matrix(self) -> Array:
        first, second, third = quaternions.to_matrix(self._parts())
        return joined(first + second + third).reshape((*self.shape, 3, 3))

    def as_rotvec(self, degrees: bool = False) -> Array:
        return _in_unit(joined(quaternions.to_rotvec(self._parts())), degrees)

    def as_mrp(self) -> Array:
        return joined(quaternions.to_mrp(self._parts()))

    def as_euler(
        self, seq: str, degrees: bool = False, *, suppress_warnings: bool = False
    ) -> Array:
        axes, is_intrinsic = euler_angles.sequence_of(seq, 3)
        angles = euler_angles.to_euler(axes, is_intrinsic, self._parts(), not suppress_warnings)
        return _in_unit(joined(angles), degrees)

    def magnitude(self) -> Array:
        # As the root of a smooth function, its square has every derivative at the identity.
        rotvec = quaternions.to_rotvec(self._parts())
        angle = root_of_squares(dot(rotvec, rotvec))
        return (
            angle
            if not self.single or releases.rotation_magnitude_is_numpy_float()
            else float(angle)
        )


@makes_array_likes("scipy.spatial.transform", "Rotation")
def _rotation(
    quat: Array, normalize: bool = True, copy: bool = True, scalar_first: bool = False
) -> Any:
    if not (constant(normalize, "normalize") or constant(copy, "copy")):
        refuse("a rotation cannot share the array of its quaternions in compiled code")
    q = parts_of(_numbers(quat, 4), 4)
    q = (*q[1:], q[0]) if scalar_first else q
    return Rotation(joined(quaternions.normalised(q) if normalize else q))


@_maker
def from_quat(quat: Array, *, scalar_first: bool = False) -> Any:
    return _rotation(quat, scalar_first=scalar_first)


@_maker
def from_rotvec(rotvec: Array, degrees: bool = False) -> Any:
    vector = parts_of(_radians(_numbers(rotvec, 3), degrees), 3)
    return Rotation(joined(quaternions.from_rotvec(vector)))


@_maker
def from_mrp(mrp: Array) -> Any:
    return Rotation(joined(quaternions.from_mrp(parts_of(_numbers(mrp, 3), 3))))


@_maker
def from_matrix(matrix: Array, *, assume_valid: bool = False) -> Any:
    matrices = _numbers(matrix, 3, 3)
    rows = tuple([parts_of(matrices[..., n, :], 3) for n in (0, 1, 2)])
    if not assume_valid and releases.rotations_are_orthogonalised():
        rows = quaternions.nearest_rotation(rows)
    return Rotation(joined(quaternions.from_matrix(rows)))


@_maker
def from_euler(seq: str, angles: Array, degrees: bool = False) -> Any:
    axes, is_intrinsic = euler_angles.sequence_of(seq, 1)
    angles = _radians(_numbers(np.atleast_1d(operand(angles)), len(axes)), degrees)
    return Rotation(
        joined(euler_angles.from_euler(axes, is_intrinsic, parts_of(angles, len(axes))))
    )


def _stacked(rotation: Any) -> Array:
    require(is_like(rotation, Rotation), TypeError, "input must contain Rotation objects only")
    return np.atleast_2d(adopted(rotation)._quat)


@_maker
def concatenate(rotations: Any) -> Any:
    if is_like(rotations, Rotation):
        return Rotation(adopted(rotations)._quat.copy())
    return Rotation(np.concatenate(each(_stacked, rotations)))
