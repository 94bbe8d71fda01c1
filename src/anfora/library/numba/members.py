"""Recognises Numba's objects, without importing Numba."""

from __future__ import annotations

import pkgutil
import sys
from typing import Any

import numpy as np

DISPATCHER = "core.registry:CPUDispatcher"
VECTORIZED = "np.ufunc.dufunc:DUFunc"
GUVECTORIZED = "np.ufunc.gufunc:GUFunc"
JITCLASS = "experimental.jitclass.base:JitClassType"
JITCLASS_INSTANCE = "experimental.jitclass._box:Box"
TYPE = "core.types:Type"
LIST, DICT = "typed.typedlist:List", "typed.typeddict:Dict"


def member(path: str) -> Any:
    """What a path such as "core.types:Array" names in Numba, or None if it is not imported."""
    is_imported = f"numba.{path.partition(':')[0]}" in sys.modules
    return pkgutil.resolve_name(f"numba.{path}") if is_imported else None


def is_any(value: Any, *paths: str) -> bool:
    """Whether `value` is an instance of one of these classes of Numba's."""
    if not type(value).__module__.startswith("numba."):
        return False
    return any(isinstance(value, cls) for cls in map(member, paths) if cls)


def is_numba_constant(value: Any) -> bool:
    """Whether this is one of Numba's functions or types, which do not change once they are made."""
    return is_any(value, DISPATCHER, VECTORIZED, GUVECTORIZED, TYPE)


def python_function_of(value: Any) -> Any:
    """The function that one of Numba's decorators was given. Anything else is left as it is."""
    return value.__wrapped__ if is_any(value, DISPATCHER, VECTORIZED, GUVECTORIZED) else value


def dtype_of(type_: Any) -> np.dtype[Any] | None:
    """The dtype of one of Numba's types of numbers. None for anything else."""
    if not is_any(type_, "core.types:Number", "core.types:Boolean"):
        return None
    return np.dtype(getattr(type_, "literal_type", type_).name)  # type: ignore[no-any-return]


def type_for(dtype: Any) -> Any:
    """Numba's type for the numbers of a dtype."""
    return member("np.numpy_support:from_dtype")(np.dtype(dtype))


def as_type(value: Any) -> Any:
    """Numba's type for a class of NumPy's scalars. Anything else is left as it is."""
    return type_for(value) if isinstance(value, type) and issubclass(value, np.generic) else value
