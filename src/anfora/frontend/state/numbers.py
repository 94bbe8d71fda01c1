"""Conversions between abstract numbers and arrays, and IR nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anfora.frontend.state.checks import evaluate_now, require, require_supported, throw
from anfora.frontend.state.mixed_numbers import by_class
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.values import (
    Array,
    Cell,
    Mixed,
    Number,
    Value,
    class_of,
    is_integer,
    number,
    number_type,
    python_number,
    unwrapped,
)
from anfora.ir import Constant, Node
from anfora.ir.types import DTYPES, FLOAT, INT, DType
from anfora.ops.arrays.memory import load, ref
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal


def supported(dtype: DType) -> DType:
    """The dtype itself. It is refused if the IR does not have it."""
    if dtype not in DTYPES:
        advice = "Convert it with astype." if dtype.isnative else 'Use dtype.newbyteorder("=").'
        refuse(f"the dtype {dtype} is not supported", advice)
    return dtype


def type_of(value: Value) -> tuple[DType, bool]:
    """The dtype of a number or array, and whether it is a Python number."""
    if isinstance(value, Array):
        return value.node.dtype, False
    type_ = number_type(unwrapped(value))
    return type_ or refuse(f"a number is needed here, not {class_of(value).__name__}")


def node_of(value: Value, dtype: DType | None = None) -> Node:
    """A number or an array's contents as a tensor, converted as NumPy converts an operand."""
    own, is_python = type_of(value)
    if isinstance(value, Mixed) and dtype is not None:
        return node_of(by_class(lambda option: fresh(node_of(option, dtype)), value))
    dtype = supported(own if dtype is None else dtype)
    if isinstance(value, Array):
        return cast(load(value.node), dtype=dtype)
    if isinstance(value, float) and dtype == FLOAT:
        return Constant(value)
    if not isinstance(value, Number):
        return Constant(evaluate_now(np.asarray, value, dtype))
    node = value.node
    if is_python and own.kind == "c" and dtype.kind not in "cb":
        throw(TypeError, "the argument must be a real number, not 'complex'")
    if is_python and dtype.kind in "iu" and own.kind == "f":
        node = truncated(node)
    if is_python and dtype.kind in "iu" and dtype != INT:
        limits, node = np.iinfo(dtype), cast(node, dtype=INT)
        fits = (node >= limits.min) & (node <= min(limits.max, 2**63 - 1))
        require(fits, OverflowError, f"Python integer {{}} out of bounds for {dtype}", node)
    return cast(node, dtype=dtype)


def truncated(x: Node) -> Node:
    """`int(x)` of a float."""
    require(equal(x, x), ValueError, "cannot convert float NaN to integer")
    fits = (x >= -(2.0**63)) & (x < 2.0**63)
    require(abs(x) < np.inf, OverflowError, "cannot convert float infinity to integer")
    require_supported(fits, OverflowError, "cannot convert float {} to a 64-bit integer", x)
    return cast(x, dtype=INT)


def index_node(value: Value) -> Node:
    """`operator.index(value)`."""
    if isinstance(value, Mixed):
        return node_of(by_class(lambda option: python_number(index_node(option)), value))
    if isinstance(value, Cell) and hasattr(value.cls, "__index__"):
        refuse(f"a {class_of(value).__name__} is not supported as an index", "Take int() of it.")
    is_scalar_array = isinstance(value, Array) and not value.node.shape
    if not (is_integer(value) or (is_scalar_array and value.node.dtype.kind in "iu")):
        throw(TypeError, f"'{class_of(value).__name__}' object cannot be interpreted as an integer")
    if type_of(value)[0] == np.uint64:  # It would wrap, and then count from the end.
        return cast(minimum(node_of(value), 2**63 - 1), dtype=INT)
    return node_of(value, INT)


def fresh(node: Node, *, is_c_ordered: bool = True) -> Value:
    """What a NumPy function returns for this tensor: a new array, or a scalar."""
    if not node.shape:
        return number(node, is_python=False)
    return Array(ref(node), True, is_c_ordered or node.ndim < 2)


def all_c_ordered(values: Sequence[Value]) -> bool:
    """Whether NumPy is sure to have all the arrays among these values in C order."""
    return all(value.is_c_ordered for value in values if isinstance(value, Array))
