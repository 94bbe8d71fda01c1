"""The builtins that the compiled subset cannot express, and the library's own intrinsics."""

from __future__ import annotations

import contextlib
import copy
import functools
import operator
import warnings
from types import FunctionType, GeneratorType
from typing import Any, NoReturn

import numpy as np

from anfora.frontend.flow.choices import on_classes, with_classes, with_options
from anfora.frontend.flow.fallbacks import add_need, host_for
from anfora.frontend.flow.storage import length_of, number_columns
from anfora.frontend.numpy.array_dtypes import of_dtype
from anfora.frontend.numpy.arrays import as_array, as_operand, items_of_sequence
from anfora.frontend.numpy.broadcasting import broadcast_together
from anfora.frontend.numpy.unusual_arrays import may_be_memmap, refuse_if_memmap
from anfora.frontend.python import host_objects
from anfora.frontend.python.conditions import truth
from anfora.frontend.python.construction import construct
from anfora.frontend.python.metaclasses import guard_instance_test
from anfora.frontend.python.objects import special_method
from anfora.frontend.python.operators import ABSOLUTE, apply_operator
from anfora.frontend.state import checks
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.experience import Need
from anfora.frontend.state.forms import assemble, split
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class, common_type, converted
from anfora.frontend.state.numbers import (
    all_c_ordered,
    fresh,
    index_node,
    node_of,
    supported,
    truncated,
    type_of,
)
from anfora.frontend.state.refusals import constant, integer_sources, refuse
from anfora.frontend.state.trace import call, contents, current, entries, new_cell, refuse_if_hooked
from anfora.frontend.state.values import (
    CONTAINERS,
    QUIET,
    UNUSED,
    Array,
    Cell,
    Choice,
    Closure,
    DictView,
    Host,
    Iterator,
    Mixed,
    Range,
    Text,
    Value,
    class_of,
    describe,
    is_one_of,
    is_resizable,
    is_static,
    number_type,
    python_number,
)
from anfora.ir import Node
from anfora.ir.types import BOOL, COMPLEX, FLOAT, INT, DType, Ref
from anfora.library.core import intrinsics, releases
from anfora.library.core.by_name import real_class
from anfora.library.core.registry import folded
from anfora.ops.arrays.memory import load, ref, view_or_copy
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import reshaped
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import make_complex
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import sqrt

intrinsic(bool)(lambda value=False, /: truth(value))
intrinsic(abs)(lambda value, /: apply_operator(ABSOLUTE, value))
intrinsic(slice)(lambda *bounds: evaluate_now(slice, *bounds))


@intrinsic(callable)
def _callable(value: Value, /) -> bool:
    is_builtin = any("__call__" in vars(cls) for cls in _apparent_class(value).__mro__)
    return special_method(value, "__call__") is not None or is_builtin


@intrinsic(type)
@on_classes
def _type(value: Value, /) -> type:
    if not current().is_in_library:
        refuse_if_memmap(value)
        if len(_possible_classes(value)) > 1:
            _refuse_unknown_class(value)
    return _apparent_class(value)


def _refuse_unknown_class(value: Value) -> NoReturn:
    advice = "Test with callable(), or with isinstance() against collections.abc.Iterable."
    refuse(f"the exact class of {describe(value)} is not known in compiled code", advice)


def _apparent_class(value: Value) -> type:
    """The class that Python would see, where the library has its own in place of the real one."""
    return value.cls if isinstance(value, Host) else real_class(class_of(value)) or class_of(value)


def _possible_classes(value: Value) -> tuple[type, ...]:
    """The classes that the real object may have. Some abstract values stand for several."""
    if isinstance(value, Iterator):
        return GeneratorType, enumerate, filter, map, reversed, zip
    if isinstance(value, DictView):
        return type({}.keys()), type({}.values()), type({}.items())
    if isinstance(value, Closure) and value.definition.is_library:
        return FunctionType, functools.partial, operator.itemgetter, operator.attrgetter
    return (np.ndarray, np.memmap) if may_be_memmap(value) else (_apparent_class(value),)


@intrinsic(isinstance)
def _isinstance(value: Value, classes: Value, /) -> Value:
    if isinstance(value, Mixed):
        return by_class(lambda option: _isinstance(option, classes), value)
    guard_instance_test(_apparent_class(value), classes)
    answers = {evaluate_now(issubclass, cls, classes) for cls in _possible_classes(value)}
    if len(answers) > 1:
        refuse_if_memmap(value)
        _refuse_unknown_class(value)
    return answers.pop()


@intrinsic(len)
def _len(value: Value, /) -> Value:
    if isinstance(value, Array):
        if not value.node.shape:
            throw(TypeError, "len() of unsized object")
        return python_number(dim(value.node, axis=0))
    if method := special_method(value, "__len__"):
        return call(method)
    if isinstance(value, Host):
        return host_objects.read_item(len, value)
    if is_one_of(value, CONTAINERS):
        return length_of(value) if is_resizable(value) else len(entries(value))
    if isinstance(value, (Range, DictView)):
        return value.count if isinstance(value, Range) else call(len, value.mapping)
    if not (isinstance(value, tuple) or is_static(value) or hasattr(class_of(value), "__len__")):
        throw(TypeError, f"object of type '{class_of(value).__name__}' has no len()")
    if isinstance(value, Text):
        constant(value, "a string whose length is taken")
    return evaluate_now(len, value)


def _scalar(value: Value, *conversions: str) -> Value:
    """The number that `float`, `int` or `complex` converts.

    An object gives it by the first that it has of the special methods `conversions`, or
    `__index__`.
    """
    for name in (*conversions, "__index__"):
        if method := special_method(value, name):
            return call(method)
    if isinstance(value, Array) and not value.node.shape:
        return fresh(load(value.node))
    if isinstance(value, (Cell, tuple)) and not hasattr(class_of(value), "__trunc__"):
        throw(TypeError, f"the argument must be a number, not '{class_of(value).__name__}'")
    if not number_type(value):
        refuse(f"{describe(value)} cannot be converted to a number", "Index it first.")
    return value


@intrinsic(float)
def _float(value: Value = 0.0, /) -> Value:
    if is_static(value):
        return evaluate_now(float, value)
    return python_number(node_of(_scalar(value, "__float__"), FLOAT))


@intrinsic(complex)
def _complex(real: Value = 0, imag: Value = UNUSED) -> Value:
    if isinstance(real, Mixed) or isinstance(imag, Mixed):
        return with_classes([real, imag], _complex)
    if is_static((real, imag)):
        return evaluate_now(complex, *(x for x in (real, imag) if x is not UNUSED))
    imag = 0 if imag is UNUSED else imag
    first, second = (_scalar(value, "__complex__", "__float__") for value in (real, imag))
    if type_of(second)[0].kind == "c" or (type_of(first)[0].kind == "c" and second != 0):
        refuse("complex() of a complex number and another is not supported", "Write a + 1j * b.")
    if type_of(first)[0].kind == "c":
        return python_number(node_of(first, COMPLEX))
    return python_number(make_complex(node_of(first, FLOAT), node_of(second, FLOAT)))


@intrinsic(int)
def _int(value: Value = 0, /, base: Value = None) -> Value:
    if base is not None:
        return evaluate_now(int, *constant((value, base), "an argument of int() with a base"))
    if is_static(value):
        return evaluate_now(int, value)
    if isinstance(value := _scalar(value, "__int__"), Mixed):
        return by_class(_int, value)
    node = node_of(value, FLOAT if type_of(value)[0].kind == "c" else None)
    if node.dtype == np.uint64:
        message = "{} does not fit in a 64-bit int"
        checks.require_supported(node < 2**63, OverflowError, message, node)
    return python_number(truncated(node) if node.dtype.kind == "f" else node_of(fresh(node), INT))


def convert_to_scalar_type(cls: type, value: Value = 0, /) -> Value:
    """`np.float32(value)` and the like."""
    if is_static(value) and not isinstance(value, tuple):
        return evaluate_now(cls, value)
    if not number_type(value):
        return fresh(load(as_array(value, np.dtype(cls)).node))
    return fresh(node_of(value, np.dtype(cls)))


for _pure in (ord, chr, bin, hex, issubclass):
    folded(_pure)


@intrinsic(warnings.simplefilter, warnings.filterwarnings)
def _filter_warnings(action: Value, *_: Value, **__: Value) -> None:
    """Accept a filter that ignores warnings, and do nothing.

    Only the caller's filters count, so at worst a warning is shown that would not have been.
    """
    if constant(action, "the action") != "ignore":
        refuse("compiled code can only ask for warnings to be ignored", "Set the filter outside.")
    if not current().skipped_contexts and current().host:  # Then the filter outlasts the call.
        add_need(Need.REAL_CONTEXTS)


@intrinsic(np.errstate, warnings.catch_warnings)
def _quiet_context(**modes: Value) -> Value:
    """A context that does nothing, since compiled code gives none of NumPy's warnings anyway."""
    if any(constant(mode, "a mode") not in ("ignore", "warn", None) for mode in modes.values()):
        refuse("floating-point errors cannot be made to raise", "Test the result with np.isfinite.")
    return QUIET


@intrinsic(contextlib.nullcontext, takes_choices=True)
def _null_context(enter_result: Value = None) -> Value:
    if enter_result is None:
        return QUIET
    return construct(contextlib.nullcontext, [enter_result], {})


@intrinsic(copy.deepcopy)
def _deepcopy(value: Value) -> Value:
    return _deep_copy(value, {})


def _deep_copy(value: Value, copies: dict[object, Value]) -> Value:
    if isinstance(value, (tuple, dict)) and (pieces := split(value)):
        return assemble(pieces[0], [_deep_copy(part, copies) for part in pieces[1]])
    if isinstance(value, Array):
        return copies.get(value) or copies.setdefault(value, call(copy.copy, value))
    if isinstance(value, Host):
        return host_for(value).call(copy.deepcopy, (value,))
    if not isinstance(value, Cell):
        return value
    if special_method(value, "__deepcopy__") or (is_resizable(value) and not number_columns(value)):
        refuse(f"deepcopy of {describe(value)} is not supported", "Copy its items in a loop.")
    if value not in copies and is_resizable(value):
        copies[value] = call(copy.copy, value)
    elif value not in copies:
        refuse_if_hooked(class_of(value))
        site = current().site, len(copies)
        cell = copies[value] = new_cell(UNUSED, value.cls, sites=(site,), factory=value.factory)
        cell.value = _deep_copy(entries(value), copies)
        current().settle(cell)
    return copies[value]


# For the library


intrinsic(intrinsics.refuse)(lambda cause, advice="": refuse(cause, advice))
intrinsic(intrinsics.as_index)(lambda value: python_number(index_node(value)))
intrinsic(intrinsics.constant)(lambda value, role: constant(_as_tuple(value), role))


def _as_tuple(value: Value) -> Value:
    return value if (items := items_of_sequence(value)) is None else tuple(items)


def _dtype(dtype: Value) -> DType:
    return supported(evaluate_now(np.dtype, constant(dtype, "a dtype")))


@intrinsic(intrinsics.require)
def _require(ok: Value, error: type[BaseException], template: str, *values: Value) -> None:
    checks.require(node_of(truth(ok)), error, template, *map(node_of, values))


@intrinsic(intrinsics.require_supported)
def _require_supported(ok: Value, message: str) -> None:
    checks.require_supported(node_of(truth(ok)), ValueError, message)


@intrinsic(intrinsics.as_array)
def _as_array(value: Value, dtype: Value = None) -> Value:
    return as_array(value, None if dtype is None else _dtype(dtype))


@intrinsic(intrinsics.as_size)
def _as_size(value: Value) -> Value:
    size, entry = python_number(index_node(value)), current().entry
    if entry.fixes_sizes and (blame := integer_sources(size)) and blame <= entry.integers.keys():
        refuse("this size is better known when compiling", blame=blame)
    return size


@intrinsic(np.result_type)
def _result_type(*values: Value) -> Any:
    def is_dtype(value: Value) -> bool:
        return isinstance(value, (np.dtype, type, str))

    def zero(*operands: Value) -> Value:
        return common_type(map(type_of, operands))[0].type(0)

    operands = [
        _dtype(x).type(0) if is_dtype(x) else x if isinstance(x, Choice) else as_operand(x)
        for x in values
    ]
    found = with_options(operands, functools.partial(by_class, zero))
    return of_dtype(found, lambda dtype: dtype)


def _wrapped(value: Value, dtype: DType) -> Node:
    """Convert as `np.where` does before NumPy 2.5, with no check that a Python int fits."""
    if is_static(value):
        return node_of(np.asarray(value).astype(dtype)[()])
    return (
        converted(value, dtype) if isinstance(value, Mixed) else cast(node_of(value), dtype=dtype)
    )


@intrinsic(intrinsics.select)
def _select(condition: Value, x: Value, y: Value) -> Value:
    def select(dtype: DType, *values: Value) -> Array:
        convert = node_of if releases.where_checks_python_ints() else _wrapped
        nodes = [node_of(values[0], BOOL), *(convert(value, dtype) for value in values[1:])]
        return Array(ref(where(*broadcast_together(nodes))), True, all_c_ordered(values))

    operands = [as_operand(value) for value in (condition, x, y)]
    return with_options([_result_type(*operands[1:]), *operands], select)


@intrinsic(intrinsics.root_of_squares)
def _root_of_squares(total: Value) -> Value:
    """The square root of a sum of squares, with a zero selected where the sum is zero.

    `autodiff/special_points/squares.py` matches this pattern, so no memory may lie between the
    selection and the root.
    """
    node = node_of(total)
    return fresh(sqrt(where(equal(node, 0), 0, node)), is_c_ordered=all_c_ordered([total]))


@intrinsic(intrinsics.reshaped)
def _reshaped(array: Array, sizes: tuple[Value, ...]) -> Value:
    shape = [index_node(size) for size in sizes]
    assert isinstance(array.node.type, Ref)
    if array.node.type.contiguous and array.is_c_ordered:
        return array.view(reshaped(array.node, shape))
    copy = ref(reshaped(load(array.node), shape))
    view_or_copy(array.node, copy)
    return Array(copy)


@intrinsic(intrinsics.c_ordered_copy)
def _c_ordered_copy(array: Array) -> Value:
    return Array(ref(load(array.node)))


def _are_c_ordered(models: Cell) -> bool:
    return all_c_ordered(
        [models.value.kind.root.model] if is_resizable(models) else contents(models)
    )


@intrinsic(intrinsics.ordered_like)
def _ordered_like(array: Array, models: Value) -> Value:
    return array.view(array.node, keeps_order=_are_c_ordered(models))


@intrinsic(intrinsics.read_only_view_of)
def _read_only_view_of(array: Array, copy: Array) -> Value:
    view_or_copy(array.node, copy.node)
    return Array(copy.node, is_writable=False)
