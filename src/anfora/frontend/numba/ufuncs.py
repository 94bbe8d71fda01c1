"""Calls of what `numba.vectorize` and `guvectorize` give: which of their loops runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anfora.frontend.flow.choices import with_classes
from anfora.frontend.numba.conversions import cast, is_called_by_numba, unified
from anfora.frontend.numba.dialect import NumbaDialect
from anfora.frontend.numba.dispatchers import body_of
from anfora.frontend.numpy.arrays import as_operand
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import type_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import Region, call, current
from anfora.frontend.state.values import (
    PYTHON_CLASSES,
    Method,
    Value,
    describe,
    number_type,
    python_number,
)
from anfora.ir.types import BOOL, FLOAT, INT, scalar
from anfora.library.numba import ufuncs
from anfora.library.numba.members import dtype_of, type_for

_IN_KERNELS = NumbaDialect(raises_on_zero=False)


def call_vectorized(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    inputs, outs = _split(function.__name__, function.nin, 1, args, kwargs)
    body = body_of(function._dispatcher, _IN_KERNELS)

    def on_operands(*operands: Value) -> Value:
        kernel = Method(_run_kernel, (body, _loop_for(function, operands)))
        return call(ufuncs.on_elements, kernel, operands, outs[0] if outs else None)

    return with_classes(list(map(as_operand, inputs)), on_operands)


def _split(
    name: str, inputs: int, outputs: int, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> tuple[Sequence[Value], tuple[Value, ...]]:
    """The inputs of a call, and the arrays that it is given for its results."""
    if others := kwargs.keys() - {"out"}:
        refuse(f"the argument `{min(others)}` of {name}() is not supported")
    out = kwargs.get("out")
    outs = (*args[inputs:], *(() if out is None else out if isinstance(out, tuple) else (out,)))
    if len(args) < inputs or len(outs) > outputs:
        throw(TypeError, f"{name}() takes {inputs} inputs and {outputs} outputs")
    return args[:inputs], outs


def _loop_for(function: Any, operands: Sequence[Value]) -> tuple[Any, ...]:
    """Numba's types of the inputs and of the result. The last is None if it must be inferred.

    A function without signatures gains loops as it is called, and reuses any that is wide enough.
    """
    if not function._frozen:
        current().outside.guard(function.ufunc, "ntypes", owner=function.ufunc)
    own = tuple(type_for(type_of(x)[0]) for x in operands)
    if is_called_by_numba():
        if signature := function.find_ewise_function(own)[0]:
            return *signature.args, signature.return_type
    else:
        try:
            return tuple(map(type_for, function.ufunc.resolve_dtypes((*_weak(operands), None))))
        except TypeError:
            pass
    if function._frozen:
        throw(TypeError, f"ufunc '{function.__name__}' not supported for the input types")
    return *own, None


def _weak(operands: Sequence[Value]) -> list[Any]:
    """The operands' dtypes for `resolve_dtypes`, in which a Python number is its class."""
    types = map(type_of, operands)
    return [PYTHON_CLASSES[x] if is_python and x != BOOL else x for x, is_python in types]


@intrinsic()
def _run_kernel(kernel: tuple[Any, tuple[Any, ...]], *operands: Value) -> Value:
    body, (*parameters, result_type) = kernel
    result = unified(call(body, *map(cast, operands, parameters)))
    if not number_type(result):
        refuse(f"a vectorized function must give a number, not {describe(result)}")
    return cast(result, result_type)


@intrinsic(ufuncs.dtype_of_results)
def _dtype_of_results(element: Value) -> Any:
    dtype = FLOAT  # It is of no account if the function always raises.
    with Region("sample") as region:
        position = python_number(region.graph.add_parameter(scalar(INT)))
        dtype = type_of(call(element, position))[0]
    region.graph.discard()
    return dtype


def call_guvectorized(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    builder, name = function.gufunc_builder, function.__name__
    if function.is_dynamic or builder.writable_args:
        cause = f"{name} is not supported, as it has no list of types or has `writable_args`"
        refuse(cause, "Give guvectorize its types, and write only to the outputs.")
    inputs, outs = _split(name, len(builder.sin), len(builder.sout), args, kwargs)
    body = body_of(builder.nb_func, _IN_KERNELS)

    def on_operands(*operands: Value) -> Value:
        wanted = (*_weak(operands), *[None] * len(builder.sout))
        dtypes = evaluate_now(function.ufunc.resolve_dtypes, wanted)
        types = next(x.args for x in builder._sigs if tuple(map(_element_dtype, x.args)) == dtypes)
        takes_number = tuple(dtype_of(type_) is not None for type_ in types)
        layout = (*builder.sin, *builder.sout)
        return call(ufuncs.on_cores, body, layout, dtypes, takes_number, operands, outs)

    return with_classes(list(map(as_operand, inputs)), on_operands)


def _element_dtype(type_: Any) -> np.dtype[Any] | None:
    return dtype_of(getattr(type_, "dtype", type_))
