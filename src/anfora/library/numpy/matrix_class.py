"""`np.matrix`, which keeps two axes and multiplies as a matrix. See Note [Array-likes]."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir.types import INT
from anfora.library.core.array_likes import (
    ArrayLike,
    Unfit,
    adopted,
    adopts,
    ask,
    call_on_plain,
    each,
    holds_array_likes,
    is_like,
    makes_array_likes,
    name_of,
    operand,
    plain,
)
from anfora.library.core.intrinsics import as_array, read_only_view_of, refuse
from anfora.library.core.registry import Array

_JOIN = ("concatenate", "hstack", "vstack", "column_stack")
_GIVE_MATRICES = (
    *(*_JOIN, "dot", "kron", "transpose", "zeros_like", "ones_like"),
    *("linalg.inv", "linalg.pinv", "linalg.cholesky", "linalg.matrix_power"),
)
_GIVE_PLAIN = (
    *("array", "asarray", "shape", "ndim", "size", "isscalar", "iscomplexobj", "allclose"),
    *("trace", "diag", "ravel", "where", "outer", "linalg.det", "linalg.slogdet", "linalg.norm"),
)
_REDUCTIONS = ("sum", "prod", "mean", "var", "std", "min", "max")


def _contents(real: Any) -> Any:
    """CPython runs it."""
    if real.dtype.char not in f"?{INT.char}fdFD":
        return Unfit(f"a matrix of the dtype {real.dtype} cannot be compiled")
    return np.array(real, order="C")


@adopts("numpy:matrix")
class Matrix(ArrayLike):
    """It shares its array as the real one does."""

    def __init__(self, values: Array) -> None:
        if values.ndim > 2:
            refuse("a matrix cannot have more than two axes")
        self._values = np.atleast_2d(values)

    @staticmethod
    def _adopt(real: Any) -> Any:
        values = ask(_contents, real)
        return Matrix(read_only_view_of(values, values.copy()))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return fields["_values"].view(np.matrix)

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return (real.shape,)

    def _plain(self) -> Array:
        return self._values

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        if ufunc is np.power:
            if operands[0] is not self or not isinstance(operands[1], (int, np.integer)):
                refuse("only a matrix's power by an integer can be compiled")
            return Matrix(np.linalg.matrix_power(self._values, operands[1]))
        if ufunc is not np.multiply:
            return self._apply(ufunc, operands)
        left, right = each(_numbers, operands)
        if isinstance(right, np.ndarray):  # An array on the right becomes a matrix first.
            right = np.atleast_2d(right)
        return Matrix(np.dot(left, right))

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        if ufunc.nout > 1:
            refuse(f"{ufunc.__name__}() of a matrix cannot be compiled")
        return Matrix(ufunc(*each(_numbers, operands)))

    def _update(self, ufunc: Any, other: Any) -> Any:
        if ufunc in (np.multiply, np.power):
            self._values[:] = self._operate(ufunc, (self, other))._values
        else:
            ufunc(self._values, _numbers(other), out=self._values)
        return self

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name, values = name_of(function), tuple(options.values())
        each(_refuse_other_families, (*args, *values))
        if name in _REDUCTIONS and len(args) > 0 and is_like(args[0], Matrix):
            return getattr(adopted(args[0]), name)(*args[1:], **options)
        if name == "linalg.solve" and len(args) == 2:
            solution = call_on_plain(function, args, options)
            return Matrix(solution) if is_like(args[1], Matrix) else solution
        if name in _JOIN and (is_like(args[0], Matrix) or any(x is None for x in (*args, *values))):
            refuse(f"{name}() can only be compiled for a list of matrices, along an axis")
        has_plain_form = name in _GIVE_PLAIN and not (name == "linalg.norm" and len(args) > 2)
        takes_options = all(key in ("dtype", "axis", "ord") for key in options)
        if not (takes_options and (has_plain_form or name in _GIVE_MATRICES)):
            refuse(f"this form of {name}() cannot be compiled for a matrix")
        result = call_on_plain(function, args, options)
        return result if has_plain_form else Matrix(result)

    def __len__(self) -> Any:
        return len(self._values)

    def __iter__(self) -> Any:
        for row in self._values:
            yield Matrix(row)

    def __getitem__(self, key: Any) -> Any:
        part = self._values[plain(key)]
        if np.ndim(part) == 0:
            return part[()]
        is_column = isinstance(key, tuple) and len(key) > 1 and np.isscalar(key[1])
        return Matrix(part[:, None] if part.ndim == 1 and is_column else part)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], (int, np.integer)):
            if isinstance(key[0], slice) or key[0] is ...:
                key = *key, None  # The value must fit a column, and not a vector.
        self._values[plain(key)] = _numbers(value)

    def item(self, *args: Any) -> Any:
        return self._values.item(*args)

    def tolist(self) -> Any:
        return self._values.tolist()

    def dot(self, b: Any) -> Any:
        return Matrix(np.dot(self._values, _numbers(adopted(b))))

    def getA(self) -> Array:
        return self._values

    def getI(self) -> Any:
        rows, columns = self._values.shape
        return Matrix(
            np.linalg.inv(self._values) if rows == columns else np.linalg.pinv(self._values)
        )

    def getT(self) -> Any:
        return Matrix(self._values.T)

    def getH(self) -> Any:
        return Matrix(self._values.T.conj())

    def getA1(self) -> Array:
        return self._values.ravel()

    A, A1, H, I, T = map(property, (getA, getA1, getH, getI, getT))  # noqa: E741


def _numbers(value: Any) -> Any:
    return adopted(value)._values if is_like(value, Matrix) else operand(value)


def _refuse_other_families(value: Any) -> None:
    if holds_array_likes(value):
        each(_refuse_other_families, value)
    elif is_like(value, ArrayLike) and not is_like(value, Matrix):
        refuse("a matrix can only be combined with plain arrays in compiled code")


def _define_reduction(name: str) -> None:
    def method(self: Any, axis: Any = None, *, dtype: Any = None) -> Any:
        options = {} if dtype is None else {"dtype": dtype}
        result = getattr(self._values, name)(axis, keepdims=axis is not None, **options)
        return result if axis is None else Matrix(result)

    setattr(Matrix, name, method)


def _define_move(name: str) -> None:
    setattr(Matrix, name, lambda self, *args: Matrix(getattr(self._values, name)(*args)))


def _define_attribute(name: str) -> None:
    setattr(Matrix, name, property(lambda self: getattr(self._values, name)))


for _name in _REDUCTIONS:
    _define_reduction(_name)
for _name in ("copy", "transpose", "reshape", "flatten", "ravel", "astype", "trace", "diagonal"):
    _define_move(_name)
for _name in ("shape", "ndim", "size", "dtype"):
    _define_attribute(_name)


@makes_array_likes("numpy", "matrix")
def _matrix(data: Any, dtype: Any = None) -> Any:
    return Matrix(np.array(_numbers(data), dtype))


@makes_array_likes("numpy")
def asmatrix(data: Any) -> Any:
    return Matrix(as_array(_numbers(data)))
