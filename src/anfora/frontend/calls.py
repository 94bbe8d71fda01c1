"""Dispatches a call by what the callee is, such as a user's function, an intrinsic or a class."""

from __future__ import annotations

import enum
import inspect
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from anfora.boundary.targets import Derived, Gradient, Transformed
from anfora.frontend.flow.choices import with_classes, with_options
from anfora.frontend.flow.fallbacks import add_need, has_need, host_for
from anfora.frontend.host.conduct import captures_output
from anfora.frontend.host.draws import as_method_of_source, call_method_of_source
from anfora.frontend.host.loggers import is_silent
from anfora.frontend.inputs.cached_calls import call_memoised
from anfora.frontend.numba.calls import call_numba, is_numbas
from anfora.frontend.numpy.ufuncs import call_ufunc
from anfora.frontend.python import array_likes, host_objects
from anfora.frontend.python.builtins import convert_to_scalar_type
from anfora.frontend.python.construction import construct
from anfora.frontend.python.objects import special_method
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.classes import (
    MEMOISED,
    attributes_of,
    has_known_fields,
    is_cython_function,
    is_foreign,
    is_immutable,
    is_tuple_class,
)
from anfora.frontend.state.experience import Need
from anfora.frontend.state.hosting import ByName
from anfora.frontend.state.intrinsic_table import BY_CODE, INTRINSICS, TAKING_CHOICES
from anfora.frontend.state.mixed_numbers import dtypes_of
from anfora.frontend.state.numbers import all_c_ordered, fresh, node_of
from anfora.frontend.state.refusals import constant, refuse, usable
from anfora.frontend.state.trace import contents, current, new_container, new_list, written_callee
from anfora.frontend.state.values import (
    Abstract,
    Array,
    Choice,
    Closure,
    Derivative,
    Host,
    Method,
    Mixed,
    Number,
    Value,
    class_of,
    describe,
)
from anfora.frontend.syntax.functions import call_function
from anfora.frontend.syntax.stand_ins import call_stand_in, takes_stand_in
from anfora.frontend.transforms.gradients import differentiate
from anfora.ir import Node, Op
from anfora.ir.types import Ref, Tuple
from anfora.library.core.by_name import call_method_of, implementation_of
from anfora.library.core.registry import ARRAY_METHODS, FOLDED, STAGED, UFUNC_METHODS
from anfora.library.numpy import applying
from anfora.library.python import records
from anfora.ops.arrays.memory import load
from anfora.ops.arrays.views import transpose
from anfora.ops.containers import items_of
from anfora.ranks import is_handle

_FILTERS = np.errstate, warnings.catch_warnings, warnings.simplefilter, warnings.filterwarnings
_LEFT_TO_HOST: dict[Any, Need] = {
    **dict.fromkeys(_FILTERS, Need.REAL_CONTEXTS),
    **dict.fromkeys((print, warnings.warn), Need.REAL_OUTPUT),
}
"""Intrinsics that do less than the real functions, each with the need that they cannot meet."""


def call_value(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Interpret a call of any abstract value, and give its result."""
    if isinstance(usable(callee), Choice):
        return with_options([callee], lambda option: call_value(option, args, kwargs))
    if takes_stand_in(callee):
        return call_stand_in(callee, args, kwargs)
    if is_numbas(callee):
        return call_numba(callee, args, kwargs)
    if of_source := as_method_of_source(callee):
        return call_method_of_source(of_source, args, kwargs)
    if (result := array_likes.call_other(callee, args, kwargs)) is not NotImplemented:
        return result
    if isinstance(callee, Method) and isinstance(callee.function, ByName):
        return _call_on_host(callee, args, kwargs)
    if isinstance(callee, Method):
        function, args = callee.function, (callee.receiver, *args)
        if function in ARRAY_METHODS.values() or function in UFUNC_METHODS.values():
            by_dtype = _has_several_dtypes(callee.receiver)
            return _on_options(partial(call_value, function), args, kwargs, by_dtype=by_dtype)
        return call_value(function, args, kwargs)
    if isinstance(callee, Closure):
        return call_function(callee, args, kwargs)
    if isinstance(callee, Transformed):
        return call_value(callee._target, args, kwargs)
    if isinstance(callee, Derived):
        return call_value(
            call_value(callee.transform, [callee.function], contents(_as_value(callee.options))),
            args,
            kwargs,
        )
    if type(callee) is np.vectorize:
        return call_value(_vectorized(callee), args, kwargs)
    if isinstance(callee, (Gradient, Derivative)):
        return differentiate(callee, args, kwargs)
    if method := special_method(callee, "__call__"):
        return call_value(method, args, kwargs)
    if isinstance(callee, Host):
        return host_for(callee).call(callee, args, kwargs)
    if is_silent(callee):
        return None
    if isinstance(callee, MethodType) and _is_foreign_method(callee):
        return _call_on_host(callee, args, kwargs)
    if isinstance(callee, (MethodType, partial)) or attributes_of(callee) is not None:
        if (
            not isinstance(callee, (Abstract, Op, type, enum.Enum))
            and not is_immutable(callee)
            and implementation_of(callee) is None
        ):
            return call_value(usable(current().outside.adopt(callee, "function")), args, kwargs)
    if isinstance(callee, MEMOISED):
        return call_memoised(callee, args, kwargs)
    if not (callable(callee) and isinstance(callee, Hashable)):
        throw(TypeError, f"'{class_of(callee).__name__}' object is not callable")
    return _call_real(callee, args, kwargs)


def _call_real(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """A call of a real function or class, which the tables of versions can hold."""
    # Split the choices and mixed numbers among the arguments, unless the callee takes them.
    is_users = isinstance(callee, FunctionType) and not _is_known(callee)
    takes_choices = INTRINSICS.get(callee) in TAKING_CHOICES or is_users or _is_users_class(callee)
    if not takes_choices and any(isinstance(x, Choice) for x in (*args, *kwargs.values())):
        return _on_options(partial(call_value, callee), args, kwargs)
    if any(map(_has_several_dtypes, (*args, *kwargs.values()))) and _depends_on_dtypes(callee):
        return _on_options(partial(call_value, callee), args, kwargs, by_dtype=True)
    if current().hosting and _takes_arrays(callee):
        if (result := array_likes.call_numpy(callee, args, kwargs)) is not NotImplemented:
            return result
    if any(isinstance(x, Host) for x in args) and _takes_arrays(callee):
        return host_objects.on_arrays(
            callee, lambda *x: call_value(callee, x, kwargs), args, kwargs
        )
    if captures_output(callee, args, kwargs):
        add_need(Need.REAL_OUTPUT)
    if callee in _LEFT_TO_HOST and has_need(_LEFT_TO_HOST[callee]):
        return _call_on_host(callee, args, kwargs)

    # The front end's and the library's versions come before the callee's own code.
    if callee in INTRINSICS:
        return _call_intrinsic(callee, INTRINSICS[callee], args, kwargs)
    if isinstance(callee, Op) or callee in STAGED:
        return _call_staged(callee, args, kwargs)
    if _is_plain_enum(callee) and len(args) == 1 and isinstance(args[0], Number):
        return call_value(records.member_with, (callee, *args), kwargs)
    if callee in FOLDED or _is_on_constants(callee):
        return _call_folded(callee, args, kwargs)
    if implementation := implementation_of(callee):
        return array_likes.as_needed(call_value(implementation, args, kwargs))
    if isinstance(callee, np.ufunc):
        return _call_intrinsic(callee, call_ufunc, (callee, *args), kwargs)
    if isinstance(callee, type) and issubclass(callee, np.generic):
        return _call_intrinsic(callee, convert_to_scalar_type, (callee, *args), kwargs)
    if isinstance(callee, type) and _is_constructed(callee):
        return construct(callee, args, kwargs)
    if is_users and isinstance(callee, FunctionType):
        if callee.__code__ in BY_CODE:
            return _call_intrinsic(callee, BY_CODE[callee.__code__], (callee, *args), kwargs)
        return call_function(callee, args, kwargs)
    if method := call_method_of(callee):
        return call_value(method, args, kwargs)
    return _call_on_host(callee, args, kwargs)


def _vectorized(real: Any) -> Value:
    """The library's version of what `np.vectorize` has made outside the compiled code."""
    names = "pyfunc", "otypes", "excluded", "cache", "signature"
    options = {name: current().outside.look_up(vars(real), name) for name in names}
    return call_value(applying.vectorize, (), options)


def _call_on_host(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Leave to CPython a call of something that has no compiled form."""
    cause = f"{written_callee() or _name(callee)} cannot be compiled"
    if (host := current().host) is None:
        refuse(
            cause,
            "Call it outside and pass the result in, or give it a stand-in with anfora.overload.",
        )
    return host.call(callee, args, kwargs, reason=(cause, None, ""))


def _is_foreign_method(method: MethodType) -> bool:
    function = method.__func__
    is_foreign_python = isinstance(function, FunctionType) and is_foreign(function)
    is_known = implementation_of(method) or is_handle(method.__self__)
    return (is_foreign_python or is_cython_function(function)) and not is_known


def _takes_arrays(callee: Any) -> bool:
    """Whether this is one of NumPy's or SciPy's functions, of which the library has a version."""
    package = (getattr(callee, "__module__", None) or "").partition(".")[0]
    return isinstance(callee, np.ufunc) or (
        package in ("numpy", "scipy") and bool(implementation_of(callee))
    )


def _is_known(function: FunctionType) -> bool:
    """Whether the front end or the library stands in for this function."""
    is_listed = any(function in table for table in (INTRINSICS, STAGED, FOLDED))
    return is_listed or is_foreign(function) or bool(implementation_of(function))


def _has_several_dtypes(value: Value) -> bool:
    return isinstance(value, Mixed) and len(dtypes_of(value)) > 1


def _depends_on_dtypes(callee: Any) -> bool:
    """Whether this makes arrays of its numbers, or nodes, and so needs to know their dtypes."""
    if isinstance(callee, Op) or callee in STAGED:
        return True
    package = (getattr(callee, "__module__", None) or "").partition(".")[0]
    return package in ("numpy", "scipy") and bool(implementation_of(callee))


def _is_users_class(callee: Any) -> bool:
    return isinstance(callee, type) and (has_known_fields(callee) or is_tuple_class(callee))


def _is_constructed(cls: type) -> bool:
    return has_known_fields(cls) or is_tuple_class(cls) or issubclass(cls, BaseException)


def _is_plain_enum(callee: Any) -> bool:
    """Whether this is an enum that has no values besides its members'."""
    owners = getattr(callee, "__mro__", ())
    hooks = [cls for cls in owners if "_missing_" in vars(cls)]
    return isinstance(callee, enum.EnumType) and hooks == [enum.Enum]


def _is_on_constants(callee: Any) -> bool:
    """Whether this is an enum, or a method of an immutable builtin."""
    owner = getattr(callee, "__self__", None)
    return isinstance(callee, enum.EnumType) or isinstance(
        owner, (str, bytes, int, float, range, slice)
    )


def _on_options(
    use: Callable[..., Value],
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
    *,
    by_dtype: bool = False,
) -> Value:
    """`use(args, kwargs)` for each option of the choices, and `by_dtype` of mixed numbers too."""

    def taking(*values: Value) -> Value:
        return use(values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True)))

    return (with_classes if by_dtype else with_options)([*args, *kwargs.values()], taking)


def _name(callee: Any) -> str:
    if isinstance(callee, Method) and isinstance(callee.function, ByName):
        return f"the method {callee.function.name} of {describe(callee.receiver)}"
    module, name = getattr(callee, "__module__", None), getattr(callee, "__qualname__", None)
    if name is None:
        return describe(callee)
    return (
        name if module in (None, "builtins") or module.startswith("anfora") else f"{module}.{name}"
    )


@lru_cache(maxsize=4096)
def _misfit(function: Callable[..., Value], positional: int, *keywords: str) -> str | None:
    """Why the function does not take such arguments, if it does not."""
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def _call_intrinsic(
    callee: Any, function: Callable[..., Value], args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    if misfit := _misfit(function, len(args), *kwargs):
        refuse(f"this form of {_name(callee)}() is not supported: {misfit}")
    return function(*args, **kwargs)


def _call_folded(callee: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Run a call on constants while compiling."""
    role = f"an argument of {_name(callee)}"
    known = {name: constant(value, role) for name, value in kwargs.items()}
    return _as_value(evaluate_now(callee, *constant(tuple(args), role), **known))


def _as_value(result: Any) -> Value:
    """The abstract value of a result that was computed while compiling."""
    if isinstance(result, np.ndarray):
        return fresh(node_of(current().outside.constant_array(result)))
    if type(result) is dict:
        return new_container({key: _as_value(item) for key, item in result.items()}, dict)
    if type(result) is list:
        return new_list([_as_value(item) for item in result])
    return tuple(map(_as_value, result)) if type(result) is tuple else result


def _call_staged(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Call an op, or a library function that builds IR, on the nodes of the arguments.

    A view op gets an array's reference. All others get its contents.
    """
    is_view = isinstance(function, Op) and function.is_view

    def staged(value: Value) -> Any:
        if isinstance(value, tuple):
            return tuple(map(staged, value))
        if isinstance(value, Array):
            return value.node if is_view else load(value.node)
        return value.node if isinstance(value, Number) else value

    def unstaged(node: Node) -> Value:
        if isinstance(node.type, Tuple):
            return tuple(map(unstaged, items_of(node)))
        if isinstance(node.type, Ref):
            return args[0].view(node, keeps_order=function is not transpose or node is args[0].node)
        return fresh(node, is_c_ordered=all_c_ordered(args))

    return unstaged(function(*map(staged, args), **kwargs))
