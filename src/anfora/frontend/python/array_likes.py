"""Hands operations on a `Series`, a masked array and their like to the library's classes.

See Note [Array-likes]. Each hook gives `NotImplemented` if the operation is not one of those.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import BuiltinMethodType, FunctionType, MethodDescriptorType
from typing import Any

import numpy as np

from anfora.frontend.flow.choices import with_options
from anfora.frontend.flow.fallbacks import has_need, left_to_host
from anfora.frontend.state.experience import Need
from anfora.frontend.state.hosting import ByName, Conduct
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, commit, current, new_cell
from anfora.frontend.state.values import (
    SEQUENCES,
    Array,
    Cell,
    Choice,
    Closure,
    Escaped,
    Host,
    Method,
    Number,
    Stored,
    Value,
    is_choice_of_arrays,
    is_one_of,
    is_resizable,
    is_static,
)
from anfora.ir import active_builder
from anfora.library.core import array_likes
from anfora.library.core.array_likes import ArrayLike, adopter_of, gives_blank, maker_for
from anfora.library.core.by_name import real_class
from anfora.library.core.registry import ARRAY_METHODS


def is_adopted(value: Value) -> bool:
    """Whether this is an instance of one of the library's classes."""
    return isinstance(value, Cell) and issubclass(value.cls or object, ArrayLike)


def _library_class(value: Value) -> Any:
    if isinstance(value, Host):
        return adopter_of(value.cls)
    return value.cls if is_adopted(value) else None


def _parts(value: Value) -> Sequence[Value]:
    """What a container, an object, a function or a choice holds. A table gives its model."""
    if isinstance(value, Cell):
        return [value.value]
    if isinstance(value, Stored):
        return [value.kind.root.model]
    if isinstance(value, Closure):
        return [*value.cells, *value.defaults]
    if isinstance(value, (Choice, Method)):
        return value.options if isinstance(value, Choice) else [value.receiver]
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, tuple) else []


def _within(values: Sequence[Value], *, only_sequences: bool = False) -> Iterator[Value]:
    pending, seen = list(values), set()
    for value in pending:
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            if _is_sequence(value) or not only_sequences:
                pending += _parts(value)


def _is_sequence(value: Value) -> bool:
    return isinstance(value, (tuple, Stored)) or is_one_of(value, SEQUENCES)


def may_be_active(values: Sequence[Value]) -> bool:
    """Whether a derivative might pass through these values, so that CPython will not do."""
    if any(map(is_adopted, values)):
        return True
    numbers = (x for x in _within(values) if isinstance(x, (Array, Number)))
    trace = current()
    return bool((trace.is_in_derivative or trace.adoptions is not None) and trace.host) and any(
        x.node.dtype.kind in "fc" for x in numbers
    )


intrinsic(array_likes.is_computed)(lambda value: may_be_active([value]))


@intrinsic(array_likes.adopted)
def adopted(value: Value) -> Value:
    cls = _library_class(value)
    if not (cls and isinstance(value, Host)):
        return value
    if (adoptions := current().adoptions) is None:
        return call(cls._adopt, value)
    # Nothing changes a host value while a solver runs, so its first copy serves every step.
    known, here = adoptions.get(value), active_builder().graph
    if known is None or not here.is_within(known[1]):
        known = adoptions[value] = call(cls._adopt, value), here
    return known[0]


@intrinsic(array_likes.is_like)
def _is_like(value: Value, cls: type) -> bool:
    return issubclass(_library_class(value) or object, cls)


@intrinsic(array_likes.holds_array_likes)
def _holds_array_likes(value: Value) -> bool:
    return any(_library_class(x) for x in _within([value], only_sequences=True) if x is not value)


@intrinsic(array_likes.in_cpython)
def _in_cpython(function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return _expecting(None, function, *args, **kwargs)


@intrinsic(array_likes.expecting)
def _expecting(model: Value, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    host = current().host or refuse("this needs CPython")
    reason = "CPython does part of the work on this object", None, ""
    with _apart():
        answer = host.call(function, args, kwargs, reason=reason, conduct=Conduct.PURE, gives=model)
    current().plan.has_varying_dtypes |= any(map(is_choice_of_arrays, _within([answer])))
    return answer


@intrinsic(array_likes.each)
def _each(function: Value, items: Value) -> Value:
    if is_resizable(items):
        return call(list, call(map, function, items))
    results = []
    for n, item in enumerate(call(tuple, items)):
        with _apart(n):
            results.append(call(function, item))
    return tuple(results)


@contextmanager
def _apart(number: int = 0) -> Iterator[None]:
    """Give the host ops within their own observations.

    Those go by the user's line and the last syntax, and the library's is the same for each operand.
    """
    trace = current()
    site, trace.site = trace.site, (number, (number, trace.site))
    try:
        yield
    finally:
        trace.site = site


def _ask_first(hook: str, ufunc: np.ufunc, operands: Sequence[Value]) -> Value:
    """Call a method of the leading array-like among the operands, once all are adopted."""
    if not (any(map(_library_class, operands)) and may_be_active(operands)):
        return NotImplemented
    operands = _each(array_likes.adopted, tuple(operands))
    first = max(filter(is_adopted, operands), key=lambda x: x.cls._priority)
    return call(getattr(first.cls, hook), first, ufunc, operands)


def operate(ufunc: np.ufunc, operands: Sequence[Value]) -> Value:
    return _ask_first("_operate", ufunc, operands)


def operate_in_place(ufunc: np.ufunc, target: Value, value: Value) -> Value:
    if is_adopted(target):
        return call(target.cls._update, target, ufunc, adopted(value))
    if ufunc in getattr(_library_class(target), "_rebinds", ()):
        return operate(ufunc, (target, value))
    if isinstance(target, Array) and _library_class(value) and may_be_active([target, value]):
        return call(_library_class(value)._update_array, adopted(value), ufunc, target)
    return NotImplemented


def as_plain(value: Value, array: Array) -> Value:
    """What a subscript of `array`, or an assignment to its items, takes from `value`."""
    is_unusual = current().hosting and _holds_array_likes((value,))
    is_needed = is_unusual and may_be_active([array, value])
    return call(array_likes.plain, value) if is_needed else value


def call_numpy(function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """A call of one of NumPy's or SciPy's functions that the library has."""
    given = [*args, *kwargs.values()]
    if not (_holds_array_likes(tuple(given)) and may_be_active(given)):
        return NotImplemented
    first = next(filter(_library_class, given), None)
    if first is None and not isinstance(function, np.ufunc):
        first = next(filter(_library_class, _within(given, only_sequences=True)))
    if first is None or (isinstance(function, np.ufunc) and (kwargs or len(args) != function.nin)):
        refuse(f"this form of {function.__name__}() takes only plain arrays in compiled code")
    if isinstance(function, np.ufunc):
        return _ask_first("_apply", function, args)
    return call(_library_class(first)._call, function, *args, **kwargs)


def call_other(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """A call of an array-like or its method, or of a function that makes one."""
    if isinstance(callee, Method):
        if callee.function is ARRAY_METHODS["dot"]:
            return call_numpy(np.dot, [callee.receiver, *args], kwargs)
        if isinstance(callee.function, ByName) and _library_class(callee.receiver):
            return _call_method(callee, args, kwargs)
    elif isinstance(callee, Host) and "__call__" in dir(_library_class(callee)):
        if may_be_active([*args, *kwargs.values()]):
            return call(adopted(callee), *args, **kwargs)
    elif _may_be_adopted_method(callee):
        if may_be_active([*args, *kwargs.values()]):
            found = _in_cpython(array_likes.owner_and_name, callee)
            if isinstance(found, tuple) and isinstance(found[1], str):
                return _call_method(Method(ByName(found[1]), found[0]), args, kwargs)
    elif is_static(callee) and (maker := maker_for(callee)):
        if may_be_active([*args, *kwargs.values()]) or _is_blank_needed(maker):
            return _call_on_options(maker, args, kwargs)
        if isinstance(callee, type) and "copy" not in kwargs and len(args) < 3:
            return _new_on_host(callee, args, kwargs)
    return NotImplemented


def _may_be_adopted_method(callee: Value) -> bool:
    """Whether this may be a method of an extension's class, such as what `factorized` gives."""
    if isinstance(callee, Host):
        return callee.cls is BuiltinMethodType
    return type(callee) is BuiltinMethodType and bool(adopter_of(type(callee.__self__)))


def _is_blank_needed(function: Any) -> bool:
    trace = current()
    return gives_blank(function) and trace.is_in_derivative and bool(trace.host)


def _call_method(callee: Method, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    receiver, name, cls = callee.receiver, callee.function.name, _library_class(callee.receiver)
    method = getattr(cls, name, None)
    if not (may_be_active([receiver, *args, *kwargs.values()]) or _is_blank_needed(method)):
        return _new_on_host(callee, args, kwargs) if name == "copy" else NotImplemented
    if not isinstance(method, FunctionType):
        refuse(f"{real_class(cls).__name__}.{name}() cannot be compiled")
    # A static method takes a real object as it is, since it may not hold numbers.
    is_as_it_is = isinstance(inspect.getattr_static(cls, name), staticmethod)
    return _call_on_options(method, [receiver if is_as_it_is else adopted(receiver), *args], kwargs)


def _new_on_host(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    """Leave to CPython a call that gives a new object. See `syntax/private_copies.py`."""
    trace = current()
    if not (trace.host and trace.is_in_derivative):
        return NotImplemented
    syntax = trace.site[1]  # type: ignore[index]
    made = trace.host.call(callee, args, kwargs)
    if isinstance(made, Host) and hasattr(_library_class(made), "_assign"):
        trace.new_array_likes[made.handle.node] = syntax
    return made


def _call_on_options(function: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    def taking(*values: Value) -> Value:
        keywords = dict(zip(kwargs, values[len(args) :], strict=True))
        return call(function, *values[: len(args)], **keywords)

    return with_options([*args, *kwargs.values()], taking)


def _is_in_library() -> bool:
    """By the syntax, since the body of a user's loop may run within the library's generator."""
    return bool(current().frame.definition.is_library)


def attribute_of(value: Value, name: str) -> Value:
    """A method is found by name when it is called, so that CPython's can take its place."""
    if not is_adopted(value) or _is_in_library() or name == "__class__":
        return NotImplemented
    member = inspect.getattr_static(real_class(value.cls), name, NotImplemented)
    is_of_cython = type(member).__name__ == "cython_function_or_method"
    if isinstance(member, (FunctionType, MethodDescriptorType)) or is_of_cython:
        return Method(ByName(name), value)
    if member is NotImplemented:
        return call(value.cls._attribute, value, name)
    if not isinstance(getattr(value.cls, name, None), property):
        refuse_attribute(value, name)
    return NotImplemented


def make_real(result: Value) -> None:
    """Have the adopted objects within a function's result give way to real ones."""
    for n, cell in enumerate([x for x in _within([result]) if is_adopted(x)]):
        if not isinstance(cell.value, dict):  # It may have left within an earlier one.
            continue
        with _apart(n):
            fields = new_cell(dict(cell.value), dict)
            real = _expecting(real_class(cell.cls), cell.cls._real, fields)
        commit([(cell, Escaped("this is left to CPython", "", None, host=real))])


def as_needed(result: Value) -> Value:
    """What a library function has made, as a real object if the caller is left with such ones."""
    if not (is_adopted(result) and has_need(Need.REAL_OBJECTS)) or _is_in_library():
        return result
    make_real(result)
    return left_to_host(result)


def refuse_attribute(value: Value, name: str) -> None:
    """Leave the user's access to an adopted object's attribute to CPython."""
    if is_adopted(value) and not _is_in_library():
        refuse(f"this use of {real_class(value.cls).__name__}.{name} cannot be compiled")
