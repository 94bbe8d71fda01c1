"""What operators and calls mean within a function of Numba's.

Numba promotes types by its own rules, so it is asked for the type of a result wherever that may
not be NumPy's. Its scalars wrap around, and it raises only for a division by zero.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from anfora.frontend.numba.conversions import (
    as_dtype,
    cast,
    returned,
    type_of,
    typing_context,
    unified,
    with_one_type,
)
from anfora.frontend.numba.frozen_globals import guard_frozen_globals
from anfora.frontend.numpy.ufuncs import apply_ufunc
from anfora.frontend.python import containers
from anfora.frontend.python.operators import Operator
from anfora.frontend.state.checks import require
from anfora.frontend.state.classes import is_of_opaque_package
from anfora.frontend.state.dialects import in_dialect
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.overloads import is_replaced
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import PYTHON_CLASSES, Array, Method, Value, is_a, number_type
from anfora.ir import active_builder
from anfora.ir.types import DTYPES
from anfora.library.core.registry import ARRAY_METHODS
from anfora.library.numba import typed_containers
from anfora.library.numba.members import dtype_of, member
from anfora.ops.elementwise.logic import not_equal
from anfora.support.frozen import frozen

_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_WITHOUT_ERRORS = {
    getattr(math, name): getattr(np, name)
    for name in (
        *("sqrt", "pow", "exp", "expm1", "log", "log2", "log10", "log1p"),
        *("sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "acosh", "atanh"),
    )
}
"""The functions of `math` that give a NaN or an infinity in Numba, where Python's raise."""


@frozen
class NumbaDialect:
    raises_on_zero: bool
    """Whether the `error_model` is Python's."""
    is_parallel: bool = False

    def operate(self, op: Operator, operands: Sequence[Value]) -> Value:
        operands = list(map(unified, operands))
        if op.ufunc is np.matmul or not all(map(_is_numeric, operands)):
            return NotImplemented
        if any(isinstance(x, Array) for x in operands):
            return apply_ufunc(op.ufunc, _for_ufunc(op.ufunc, operands))
        signature = _resolved(getattr(operator, f"__{op.name}__"), *map(type_of, operands))
        if signature is None:
            return NotImplemented
        operands = list(map(cast, operands, signature.args))
        self._check_divisor(op.ufunc, operands)
        dtype = dtype_of(signature.return_type)
        assert dtype is not None
        return as_dtype(apply_ufunc(op.ufunc, operands), dtype, is_python=dtype in PYTHON_CLASSES)

    def _check_divisor(self, ufunc: np.ufunc, operands: Sequence[Value]) -> None:
        if ufunc is not np.power and ufunc not in _DIVISIONS:
            return
        x, y = map(node_of, operands)
        raises = self.raises_on_zero and not (self.is_parallel and _is_in_prange())
        if ufunc is not np.power and (raises or y.dtype.kind == "c"):
            require(not_equal(y, 0), ZeroDivisionError, "division by zero")
        elif ufunc is np.power and y.dtype.kind == "i" and x.dtype.kind != "c":
            require(not_equal(x, 0) | (y >= 0), ZeroDivisionError, "division by zero")

    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        args = list(map(_as_argument, args))
        kwargs = {name: _as_argument(value) for name, value in kwargs.items()}
        if is_replaced(callee):
            return current().call(callee, args, kwargs)
        if callee is dict:
            return self.display(call(dict, *args, **kwargs))
        if isinstance(callee, FunctionType) and not _is_builtin(callee):
            return _call_extension(callee, args, kwargs)
        if isinstance(callee, type) and len(args) == 1 and number_type(args[0]):
            if issubclass(callee, np.generic):
                return cast(args[0], callee)
        if isinstance(callee, np.ufunc) and all(map(_is_numeric, inputs := args[: callee.nin])):
            args[: callee.nin] = _for_ufunc(callee, inputs)
        is_math = isinstance(callee, BuiltinFunctionType) and callee in _WITHOUT_ERRORS
        if is_math and all(map(number_type, args)):
            if signature := _resolved(callee, *map(type_of, args)):
                operands = [cast(x, signature.return_type) for x in args]
                return apply_ufunc(_WITHOUT_ERRORS[callee], operands)
        result = current().call(callee, args, kwargs)
        dtype = _dtype_of_result(callee, args, kwargs) if _is_numeric(result) else None
        return result if dtype is None else _converted(result, dtype)

    def display(self, container: Value) -> Value:
        if is_a(container, dict):
            return call(typed_containers.Dict, None, None, container)
        return with_one_type(container)

    def check_store(self, target: Value, key: Value, value: Value) -> None:
        if is_a(target, list) and number_type(value) and not isinstance(key, slice):
            old = containers.get_item(target, key)
            if number_type(old) and not np.can_cast(_dtype(value), _dtype(old), "same_kind"):
                refuse(
                    f"Numba may truncate this {_dtype(value)}, as the list holds {_dtype(old)}",
                    "Give the list's first items the type that it is to hold, as in [0.0] * n.",
                )


def dialect_for(options: Mapping[str, Any]) -> NumbaDialect:
    """The dialect of a function that was decorated with these options."""
    return NumbaDialect(options.get("error_model") != "numpy", bool(options.get("parallel")))


def _is_numeric(value: Value) -> bool:
    return isinstance(value, Array) or number_type(value) is not None


def _dtype(value: Value) -> Any:
    return value.node.dtype if isinstance(value, Array) else dtype_of(type_of(value))


def _is_narrow(value: Value) -> bool:
    """Whether this has a dtype that no Python number has. Promotion differs only for those."""
    return _is_numeric(value) and _dtype(value) not in PYTHON_CLASSES


def _converted(value: Value, dtype: Any) -> Value:
    if isinstance(value, Array):
        return value if _dtype(value) == dtype else call(ARRAY_METHODS["astype"], value, dtype)
    return as_dtype(value, dtype)


def _as_argument(value: Value) -> Value:
    """Numba takes its own types of numbers wherever NumPy takes a dtype."""
    return unified(value) if (dtype := dtype_of(value)) is None else dtype.type


def _for_ufunc(ufunc: np.ufunc, operands: Sequence[Value]) -> list[Value]:
    """The operands in the dtypes of the loop that Numba chooses."""
    if ufunc.signature or not any(map(_is_narrow, operands)):
        return list(operands)
    types = [getattr(type_, "dtype", type_) for type_ in map(type_of, operands)]
    loop = member("np.numpy_support:ufunc_find_matching_loop")(ufunc, types)
    return list(map(_converted, operands, loop.numpy_inputs) if loop else operands)


@lru_cache(maxsize=4096)
def _resolved(function: Any, *types: Any, **keywords: Any) -> Any:
    """The signature that Numba gives a call, or None if it has none."""
    try:
        return typing_context().resolve_function_type(function, types, keywords)
    except (member("core.errors:NumbaError"), KeyError, TypeError):
        return None


def _dtype_of_result(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Any:
    """The dtype of what one of NumPy's or Python's functions gives in Numba, if it may differ."""
    is_method = isinstance(callee, Method)
    given = [*args, *kwargs.values(), *([callee.receiver] if is_method else [])]
    if not (any(map(_is_narrow, given)) or callee is min or callee is max):
        return None
    if None in map(type_of, given):
        return None
    if is_method:
        names = (name for name, function in ARRAY_METHODS.items() if function is callee.function)
        name = next(names, None)
        callee = name and typing_context().resolve_getattr(type_of(callee.receiver), name)
    elif not _is_builtin(callee):
        return None
    keywords = {name: type_of(value) for name, value in kwargs.items()}
    signature = callee and _resolved(callee, *map(type_of, args), **keywords)
    type_ = signature and signature.return_type
    dtype = dtype_of(getattr(type_, "dtype", type_))
    return dtype if dtype is not None and dtype in DTYPES else None


def _is_builtin(callee: Any) -> bool:
    """Whether this is a function of Python's, NumPy's or Numba's own, rather than the user's."""
    module = getattr(callee, "__module__", None) or ""
    return is_of_opaque_package(module) or module.partition(".")[0] == "numba"


def _is_in_prange() -> bool:
    """Whether the present line is in a parallel loop, where Numba has NumPy's error model."""
    position = active_builder().position
    return position is not None and any(
        position.line in lines for lines in _prange_bodies(current().frame.definition.node)
    )


@lru_cache(maxsize=256)
def _prange_bodies(function: ast.AST) -> list[range]:
    return [
        range(loop.body[0].lineno, (loop.body[-1].end_lineno or 0) + 1)
        for loop in ast.walk(function)
        if isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call)
        if ast.unparse(loop.iter.func).endswith("prange")
    ]


def _call_extension(
    function: FunctionType, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """Call what `numba.extending.overload` or `register_jitable` gave a Python function."""
    registry = member("core.typing.templates:builtin_registry")
    entries = (type_ for key, type_ in registry.globals if key is function)
    types = {name: type_of(value) for name, value in kwargs.items()}
    for template in (x for type_ in entries for x in type_.templates):
        choose = getattr(template, "_overload_func", None)
        chosen = choose and choose(*map(type_of, args), **types)
        if not isinstance(chosen, FunctionType):
            continue
        if chosen is not function and None in map(type_of, (*args, *kwargs.values())):
            break
        guard_frozen_globals(chosen)
        body = in_dialect(chosen, dialect_for(template._jit_options))
        return returned(call(body, *args, **kwargs))
    return refuse(
        f"Numba's version of {function.__name__} for these arguments is not known",
        "Decorate it with numba.njit, or give it a stand-in with anfora.overload.",
    )
