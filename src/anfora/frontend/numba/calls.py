"""Dispatches a call of any object of Numba's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

from anfora.frontend.numba.conversions import cast, is_called_by_numba
from anfora.frontend.numba.dispatchers import call_dispatcher
from anfora.frontend.numba.ufuncs import call_guvectorized, call_vectorized
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import Value, number_type
from anfora.library.numba import members, typed_containers
from anfora.library.numba.jitclasses import plain_class_for
from anfora.library.numba.members import as_type, dtype_of, is_any, member

_STAND_INS = {
    "misc.special:prange": range,
    members.LIST: typed_containers.new_list,
    f"{members.LIST}.empty_list": typed_containers.empty_list,
    members.DICT: typed_containers.new_dict,
    f"{members.DICT}.empty": typed_containers.empty_dict,
}


def is_numbas(callee: Any) -> bool:
    """Whether a callee is part of Numba, or was made by one of its decorators."""
    is_named = isinstance(callee, (type, FunctionType, MethodType))
    modules = type(callee).__module__, callee.__module__ if is_named else None
    return any(str(module).startswith("numba.") for module in modules)


def call_numba(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    if is_any(callee, members.DISPATCHER):
        return call_dispatcher(callee, args, kwargs)
    if is_any(callee, members.VECTORIZED):
        return call_vectorized(callee, args, kwargs)
    if is_any(callee, members.GUVECTORIZED):
        return call_guvectorized(callee, args, kwargs)
    if is_any(callee, members.JITCLASS):
        return call(plain_class_for(callee.class_type), *args, **kwargs)
    if (dtype := dtype_of(callee)) is not None:
        is_cast = is_called_by_numba() and len(args) == 1 and number_type(args[0])
        return cast(args[0], callee) if is_cast else call(dtype.type, *args, **kwargs)
    if isinstance(callee, type) and issubclass(callee, member(members.TYPE)):
        return evaluate_now(callee, *map(as_type, constant(tuple(args), "a type")), **kwargs)
    if callee is member("misc.special:literal_unroll") and len(args) == 1:
        return args[0]
    for path, stand_in in _STAND_INS.items():
        if callee == (found := member(path)):
            return call(stand_in, *args, **kwargs)
        if callee is getattr(found, "__func__", None):  # A class method, given its class.
            return call(stand_in, *args[1:], **kwargs)
    name = getattr(callee, "__qualname__", type(callee).__name__)
    return refuse(f"Numba's {name} is not supported", "Give it a stand-in with anfora.overload.")
