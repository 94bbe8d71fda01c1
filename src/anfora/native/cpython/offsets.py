"""What generated code relies on in CPython and NumPy: struct offsets and C functions."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from anfora.llvm.externals import capsule_pointer

_BODY = object.__basicsize__
REFERENCES, TYPE = _BODY - 16, _BODY - 8
SIZE = _BODY
"""The length of a list, a tuple or a dict."""
LIST_ITEMS = _BODY + 8
DESCRIPTOR_MEMBER, MEMBER_OFFSET = _BODY + 24, 16
"""A descriptor of `__slots__` points to a struct, which has the slot's offset in an instance."""
SCALAR_VALUE = _BODY
"""Where a Python float and every NumPy scalar hold their value."""
PROXY_MAPPING = _BODY
"""The only field of a `mappingproxy`."""
TUPLE_ITEMS = tuple.__basicsize__
ARRAY_DATA, ARRAY_RANK, ARRAY_SHAPE, ARRAY_STRIDES, _, ARRAY_DTYPE, ARRAY_FLAGS = range(
    _BODY, _BODY + 56, 8
)
DTYPE_BYTE_ORDER, DTYPE_NUMBER = _BODY + 10, _BODY + 12
C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400

_NUMPY_FUNCTIONS = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}
_FASTCALL = 0x80


def address_of(name: str) -> int | None:
    """The address of a function of NumPy's C API, or None for any other name."""
    if name not in _NUMPY_FUNCTIONS:
        return None
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    return int(_peek(capsule_pointer(capsule), 8 * _NUMPY_FUNCTIONS[name]))


def _peek(address: int, offset: int, type_: Any = ctypes.c_int64) -> Any:
    return type_.from_address(address + offset).value


class _Slotted:
    __slots__ = ("first", "second")


@cache
def verify_offsets() -> None:
    """Raise `OSError` unless real objects have their fields at the offsets above."""
    array, number = np.zeros((3, 5))[:, :2], np.float32(1.5)
    at, dtype = id(array), id(array.dtype)
    member = _peek(id(vars(_Slotted)["second"]), DESCRIPTOR_MEMBER)
    expectations = [
        (ctypes.sizeof(ctypes.c_void_p), 8),
        (_peek(at, TYPE), id(np.ndarray)),
        (_peek(at, ARRAY_DATA), array.ctypes.data),
        (_peek(at, ARRAY_RANK, ctypes.c_int), 2),
        (_peek(_peek(at, ARRAY_SHAPE), 8), 2),
        (_peek(_peek(at, ARRAY_STRIDES), 0), 40),
        (_peek(at, ARRAY_DTYPE), dtype),
        (_peek(at, ARRAY_FLAGS, ctypes.c_int), array.flags.num),
        (_peek(dtype, DTYPE_BYTE_ORDER, ctypes.c_char), b"="),
        (_peek(dtype, DTYPE_NUMBER, ctypes.c_int), array.dtype.num),
        (_peek(id(number), SCALAR_VALUE, ctypes.c_float), 1.5),
        (_peek(id(items := (array,)), TUPLE_ITEMS), id(items[0])),
        (_peek(_peek(id(listed := [array]), LIST_ITEMS), 0), id(listed[0])),
        *((_peek(id(sized), SIZE), len(sized)) for sized in (items, listed, {1: 2, 3: 4})),
        (_peek(member, MEMBER_OFFSET), _BODY + 8),
    ]
    if any(found != expected for found, expected in expectations):
        raise OSError("Anfora does not know how this CPython or NumPy lays out its objects")


def keep_forever(value: object) -> None:
    """Leak a reference, so that the object outlives even the interpreter's shutdown."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def new_builtin(address: int, objects: list[Any]) -> Callable[..., Any]:
    """A builtin function that runs generated code, which gets `objects` as a tuple."""
    # A builtin reads its definition as it is freed. In a cycle, the collector may by then have
    # emptied a ctypes object, but not bytes.
    name = b"compiled"
    definition = bytes(_MethodDefinition(name, address, _FASTCALL, None))
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p
    )
    new = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return new(definition, (*objects, name, definition), None)  # type: ignore[no-any-return]
