"""Finds the compiled routines of BLAS and LAPACK, and the inner loops of ufuncs, in this process.

NumPy's own OpenBLAS comes first: SciPy ships a second one, whose threads would compete with those
that the caller's NumPy code leaves spinning, and it is slow to import.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from anfora.ir.failure import Failure
from anfora.ir.types import DType, part_dtype
from anfora.llvm import runtime
from anfora.llvm.code import I8, I32, I64, VOID, Code, Integer, Module, Value, register_type

LINALG_PREFIX = "anfora_linalg_"
"""Starts the symbol by which generated code names a routine of BLAS or LAPACK."""
_LOOP, _LOOP_DATA = "anfora_loop", "anfora_loop_data"
_TAKE_FLOAT_ERRORS, _TAKE_FLOAT_ERRORS_SLOT, _INVALID = "PyUFunc_getfperr", 28, 8
_SPECIAL = "scipy.special"
_POINTERS = ctypes.POINTER(ctypes.c_void_p)
_TOO_LONG = Failure.saying(
    ValueError, "SciPy's BLAS takes axes of fewer than 2**31 elements. Work on the array in parts"
)


@cache
def _numpy_blas() -> ctypes.CDLL | None:
    library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
    return library if hasattr(library, "scipy_dgetrf_64_") else None


def _is_scipy_ilp64() -> bool:
    """Whether `cython_blas` and `cython_lapack` take 64-bit integers, as they may from SciPy 1.18.

    "has ilp64" is no guide: it is about the routines that SciPy calls itself.
    """
    configuration = importlib.import_module("scipy").show_config(mode="dicts")
    return bool(configuration["Build Dependencies"]["blas"].get("cython blas ilp64"))


def lapack_integer() -> DType:
    """The dtype of the integers, and of the logicals, that the BLAS and LAPACK in use take."""
    return np.dtype(np.int64 if _numpy_blas() or _is_scipy_ilp64() else np.int32)


def address_of(symbol: str) -> int | None:
    """The address for a symbol that this module has written into code."""
    if symbol.startswith(_LOOP):
        return _loop_address(*symbol.split("$"))
    if symbol == _TAKE_FLOAT_ERRORS:
        capsule = importlib.import_module("numpy._core._multiarray_umath")._UFUNC_API
        return int(ctypes.cast(capsule_pointer(capsule), _POINTERS)[_TAKE_FLOAT_ERRORS_SLOT])
    if not symbol.startswith(LINALG_PREFIX):
        return None
    routine = symbol.removeprefix(LINALG_PREFIX)
    if library := _numpy_blas():
        return ctypes.cast(getattr(library, f"scipy_{routine}_64_"), ctypes.c_void_p).value
    return _capsule("scipy.linalg.cython_blas", routine) or _capsule(
        "scipy.linalg.cython_lapack", routine
    )


def _capsule(module: str, name: str) -> int | None:
    capsule = importlib.import_module(module).__pyx_capi__.get(name)
    return None if capsule is None else capsule_pointer(capsule)


def capsule_pointer(capsule: Any) -> int:
    """The address that a `PyCapsule` holds."""
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    label = name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return int(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, label))


def call_linalg(code: Code, dtype: DType, routine: str, *args: Integer | float | str) -> None:
    """Call a routine in the Fortran way, where every argument is passed by address."""
    real, is_wide = register_type(part_dtype(dtype)), lapack_integer().itemsize == 8
    letter = {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype.char]

    def address(arg: Integer | float | str) -> Value:
        if isinstance(arg, str):
            return code.spill(code.constant(I8, ord(arg)))
        if isinstance(arg, float):
            return code.spill(code.constant(real, arg))
        value = code.integer(arg)
        if value.type != I64:
            return value
        if is_wide:
            return code.spill(value)
        runtime.fail_if(value >= 2**31, _TOO_LONG, None)
        return code.spill(value.to("trunc", I32))

    code.call(VOID, f"{LINALG_PREFIX}{letter}{routine}", *map(address, args))


# Inner loops of ufuncs


class _UFunc(ctypes.Structure):
    """How NumPy's `PyUFuncObject` goes on after the header that all objects have."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        ("functions", _POINTERS),
        ("data", _POINTERS),
        ("ntypes", ctypes.c_int),
    )


def find_ufunc(path: str) -> Any:
    """The ufunc with a dotted name, such as "scipy.special.erf"."""
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def ufunc_with_loops(path: str, *loops: str) -> np.ufunc | None:
    """The ufunc at `path`, unless the installed release lacks it or one of these of its `types`."""
    try:
        found = _owner_of_loops(path)
    except (ImportError, AttributeError):
        return None
    return found if isinstance(found, np.ufunc) and set(loops) <= set(found.types) else None


def _owner_of_loops(path: str) -> Any:
    shortcut = _special_ufuncs() if path.startswith(_SPECIAL) else None
    return getattr(shortcut, path.rpartition(".")[2], None) or find_ufunc(path)


@cache
def _special_ufuncs() -> ModuleType | None:
    """The extension that has most of `scipy.special`'s loops, loaded without its package.

    That is a hundred times as fast. It gives None if the package is loaded, or the extension is
    missing.
    """
    name, scipy = f"{_SPECIAL}._special_ufuncs", importlib.util.find_spec("scipy")
    if _SPECIAL in sys.modules or scipy is None or scipy.origin is None:
        return None
    spec = PathFinder.find_spec(name, [os.path.join(os.path.dirname(scipy.origin), "special")])
    if spec is None or spec.loader is None:
        return None
    try:
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    except ImportError:
        return None
    finally:
        sys.modules.pop(name, None)  # Or SciPy would not make it an attribute of its package.
    return module


def _loop_address(part: str, path: str, types: str) -> int:
    ufunc = _owner_of_loops(path)
    fields = _UFunc.from_address(id(ufunc) + object.__basicsize__)
    if (fields.nargs, fields.ntypes) != (ufunc.nargs, ufunc.ntypes) or not fields.functions:
        raise OSError(f"Anfora does not know where the loops of {path} are")
    number = [loop.replace("->", "") for loop in ufunc.types].index(types)
    data = fields.data[number] if part == _LOOP_DATA and fields.data else None
    # A symbol cannot be null, and a loop that has no data ignores what it is given.
    return int(data or fields.functions[number])


def call_loop(
    code: Code,
    path: str,
    types: str,
    operands: Sequence[Value],
    sizes: Sequence[Integer],
    steps: Sequence[Integer],
) -> None:
    """Run a ufunc's C loop for `types`, such as "dd->d". The rest is as in NumPy's C API."""

    def array(items: Sequence[Integer]) -> Value:
        memory = code.slot(f"[{len(items)} x {I64}]")
        for n, item in enumerate(items):
            code.store(memory, item, 8 * n)
        return memory

    loop, data = (f"{part}${path}${types.replace('->', '')}" for part in (_LOOP, _LOOP_DATA))
    code.call(VOID, loop, *map(array, (operands, sizes, steps)), code.address_of(data))


def calls_loops(module: Module) -> bool:
    """Whether a module calls a ufunc's loop, which has no status and may leave an exception set."""
    return any(name.startswith(_LOOP) for name in module.externals)


def take_invalid_flag(code: Code) -> Value:
    """Whether "invalid operation" has been signalled since the last call."""
    return (code.call(I32, _TAKE_FLOAT_ERRORS) & _INVALID).differs(0)
