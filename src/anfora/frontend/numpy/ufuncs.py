"""Calls of NumPy's ufuncs, which is also what operators on NumPy values are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from anfora.frontend.flow.choices import with_classes
from anfora.frontend.numpy.arrays import as_operand, assign
from anfora.frontend.numpy.broadcasting import broadcast_together
from anfora.frontend.state.checks import evaluate_now, require, throw
from anfora.frontend.state.mixed_numbers import by_class, dtypes_of, outcomes
from anfora.frontend.state.numbers import all_c_ordered, fresh, node_of, supported, type_of
from anfora.frontend.state.python_numbers import compare_with_huge
from anfora.frontend.state.refusals import constant, refuse
from anfora.frontend.state.trace import call, written_callee
from anfora.frontend.state.values import (
    PYTHON_CLASSES,
    Array,
    Choice,
    Mixed,
    Value,
    is_huge,
    is_static,
    number_type,
)
from anfora.ir import Node, constant_of, integer
from anfora.ir.types import BOOL, INT, DType
from anfora.library.core import releases
from anfora.library.linalg.matrix_products import matmul
from anfora.library.numpy.creation import as_mask
from anfora.library.numpy.power_operator import older_power
from anfora.library.ufuncs.lowerings import (
    COMPARISONS,
    WITH_TWO_OUTPUTS,
    Lowering,
    complex_lowering_of,
    is_special,
    lowering_of,
)
from anfora.ops.arrays.reductions import all_true
from anfora.ops.arrays.views import element_count
from anfora.ops.elementwise import logic
from anfora.ops.elementwise.arithmetic import cast

_RESOLVED: dict[object, tuple[DType, ...]] = {}
"""What `resolve_dtypes` has given."""


def call_ufunc(
    ufunc: np.ufunc,
    /,
    *args: Value,
    out: Value = None,
    where: Value = True,
    dtype: Value = None,
    casting: Value = "same_kind",
    order: Value = "K",
    subok: Value = True,
) -> Value:
    """Interpret a call of a ufunc, with NumPy's own arguments."""
    inputs, outs = args[: ufunc.nin], args[ufunc.nin :]
    if out is not None and not outs:
        outs = out if isinstance(out, tuple) else (out,)
        is_well_formed = len(outs) == ufunc.nout
    else:
        is_well_formed = out is None and len(outs) <= ufunc.nout
    if len(inputs) < ufunc.nin or not is_well_formed:
        throw(TypeError, f"{ufunc.__name__}() takes {ufunc.nin} inputs and {ufunc.nout} outputs")
    if order not in ("K", "C") or (ufunc.signature and where is not True):
        refuse(f"this `order` or `where` of {ufunc.__name__} is not supported")
    if dtype is not None:
        dtype = evaluate_now(np.dtype, constant(dtype, "a dtype"))
    inputs = tuple(map(as_operand, inputs))
    # An input whose class depends on the path needs a call for each class, unless NumPy would
    # convert them all to one dtype.
    if any(isinstance(value, (Mixed, Choice)) for value in inputs):
        options = {"where": where, "dtype": dtype, "casting": casting, "order": order}

        def again(*operands: Value) -> Value:
            return call_ufunc(ufunc, *operands, *outs, **options)

        if all(map(number_type, inputs)) and ufunc.nout == 1 and where is True and not outs:
            return by_class(again, *inputs)
        alike = _converted_alike(ufunc, inputs, dtype, casting)
        return again(*alike) if alike else with_classes(inputs, again)
    if where is True and is_static((*inputs, *outs)):
        return evaluate_now(ufunc, *inputs, *outs, dtype=dtype, casting=casting)

    mask = None if where is True else node_of(call(as_mask, where))
    results = []
    for node, target in zip_longest(_outputs(ufunc, inputs, dtype, casting), outs):
        if target is not None:
            results.append(_into(target, node, mask, ufunc, casting))
        else:  # What `where` leaves out is unspecified.
            node = node if mask is None else logic.where(*broadcast_together([mask, node]), 0)
            results.append(fresh(node, is_c_ordered=order == "C" or all_c_ordered(inputs)))
    return tuple(results) if ufunc.nout > 1 else results[0]


def apply_ufunc(ufunc: np.ufunc, inputs: Sequence[Value], out: Value = None) -> Value:
    """`call_ufunc` for an operator. `out` is the target of an augmented assignment."""
    is_power_of_array = ufunc is np.power and isinstance(inputs[0], Array)
    if is_power_of_array and not releases.power_operator_is_the_ufunc():
        return call(older_power, *inputs, out)
    return call_ufunc(ufunc, *inputs, out=out)


def _converted_alike(
    ufunc: np.ufunc, inputs: Sequence[Value], dtype: DType | None, casting: Value
) -> list[Value] | None:
    """The inputs without mixed numbers, if NumPy converts all of a number's classes to one."""
    if any(isinstance(value, Choice) or np.dtype(np.uint64) in _dtypes(value) for value in inputs):
        return None
    found = outcomes(lambda *given: tuple(_loop_dtypes(ufunc, given, dtype, casting)), inputs)
    if len(loops := {dtypes for _, dtypes in found}) > 1:
        return None
    pairs = zip(inputs, *loops, strict=True)
    return [fresh(node_of(x, wanted)) if isinstance(x, Mixed) else x for x, wanted in pairs]


def _dtypes(value: Value) -> set[DType]:
    return {value.node.dtype} if isinstance(value, Array) else dtypes_of(value)


def _outputs(
    ufunc: np.ufunc, inputs: Sequence[Value], dtype: DType | None, casting: Value
) -> Sequence[Node]:
    """The nodes of a ufunc's results, before `out` and `where` are applied."""
    if ufunc is np.matmul:
        if dtype is not None or casting != "same_kind":
            refuse("matmul with a dtype or a casting rule is not supported", "Use astype.")
        return [node_of(call(matmul, *inputs))]
    if ufunc in WITH_TWO_OUTPUTS:
        return WITH_TWO_OUTPUTS[ufunc](*_operands(ufunc, inputs, dtype, casting))
    lower = lowering_of(ufunc) or refuse(f"{written_callee() or ufunc.__name__} cannot be compiled")
    if ufunc in COMPARISONS and any(map(is_huge, inputs)):
        fits_unsigned = any(is_huge(x) and 0 < x < 2**64 for x in inputs)
        dtypes = {type_of(x)[0] for x in inputs}
        if all(x.kind in "iu" and not (fits_unsigned and x == np.uint64) for x in dtypes):
            return [compare_with_huge(ufunc, *inputs)]
    if ufunc in COMPARISONS and _mixes_signs(inputs):
        return [
            _compare_across_signs(lower, *broadcast_together([node_of(value) for value in inputs]))
        ]
    nodes = _operands(ufunc, inputs, dtype, casting)
    if any(node.dtype.kind == "c" for node in nodes):
        cause = f"the ufunc {ufunc.__name__} is not supported for complex numbers"
        lower = complex_lowering_of(ufunc) or refuse(cause)
    if ufunc is np.power:
        _check_power(inputs, *nodes)
    results = lower(*nodes)
    return results if isinstance(results, tuple) else [results]


def _operands(
    ufunc: np.ufunc, inputs: Sequence[Value], dtype: DType | None, casting: Value
) -> list[Node]:
    dtypes = _loop_dtypes(ufunc, inputs, dtype, casting)
    return broadcast_together([node_of(*pair) for pair in zip(inputs, dtypes, strict=True)])


def _mixes_signs(inputs: Sequence[Value]) -> bool:
    """Whether a uint64 meets an integer that may be negative. No dtype holds both."""
    dtypes = [type_of(x)[0] for x in inputs if not (isinstance(x, int) and x >= 0)]
    return np.dtype(np.uint64) in dtypes and any(dtype.kind == "i" for dtype in dtypes)


def _compare_across_signs(compare: Lowering, x: Node, y: Node) -> Node:
    """Compare a signed integer with a uint64. A negative integer is less than any uint64."""
    signed, order = (x, (0, 1)) if x.dtype.kind == "i" else (y, (1, 0))
    unsigned = compare(*(cast(node, dtype=np.dtype(np.uint64)) for node in (x, y)))
    return logic.where(signed < 0, compare(*map(integer, order)), unsigned)


def _check_power(inputs: Sequence[Value], x: Node, y: Node) -> None:
    base, exponent = inputs
    if isinstance(base, Array) and base.node.dtype == BOOL and type_of(exponent) == (INT, True):
        if constant_of(y) in (2, None):  # `** 2` alone gives int8.
            refuse("this power of a bool array is not supported", "Convert it with astype.")
    if y.dtype.kind == "i":
        message = "Integers to negative integer powers are not allowed."
        require(all_true(y >= 0) | logic.equal(element_count(x), 0), ValueError, message)


def _loop_dtypes(
    ufunc: np.ufunc, inputs: Sequence[Value], result: DType | None, casting: Value
) -> list[DType]:
    """The dtypes to which NumPy converts the inputs of this call."""
    types = [type_of(value) for value in inputs]
    # Python's numbers promote weakly, but only beside something of NumPy's.
    is_weak = not all(is_python for _, is_python in types)
    given = [PYTHON_CLASSES[d] if weak and is_weak and d != BOOL else d for d, weak in types]
    # The classes of the dtypes tell `longlong` from int64, which it equals.
    key = ufunc, *types, result, *map(type, (*given, result)), constant(casting, "`casting`")
    if (resolved := _RESOLVED.get(key)) is None:
        signature = (*[None] * ufunc.nin, *[result] * ufunc.nout)
        options = {"signature": signature, "casting": casting}
        blanks = [None] * ufunc.nout
        resolved = _RESOLVED[key] = evaluate_now(ufunc.resolve_dtypes, (*given, *blanks), **options)
    if ufunc in COMPARISONS and all(dtype.kind in "iu" and dtype != "u8" for dtype, _ in types):
        return [INT] * len(types)  # A Python int need not fit the other side.
    dtypes = list(map(supported, resolved))[: ufunc.nin]
    if len(set(dtypes)) > 1 and ufunc is not np.ldexp and not is_special(ufunc):
        refuse(f"{ufunc.__name__} of {dtypes[0]} and {dtypes[1]} is not supported")
    return dtypes


def _into(out: Value, node: Node, mask: Node | None, ufunc: np.ufunc, casting: Value) -> Value:
    """Store a result into `out`, where `mask` is true."""
    if not isinstance(out, Array):
        throw(TypeError, "return arrays must be of ArrayType")
    dtype = out.node.dtype
    if not np.can_cast(node.dtype, dtype, casting):
        throw(
            TypeError,
            f"Cannot cast ufunc '{ufunc.__name__}' output from {node.dtype!r} to {dtype!r} "
            f"with casting rule {casting!r}",
        )
    node = cast(node, dtype=dtype)
    if mask is not None:
        node = logic.where(*broadcast_together([mask, node, node_of(out)]))
    if node.ndim > out.node.ndim:
        throw(ValueError, "non-broadcastable output operand")
    assign(out, node)
    return out
