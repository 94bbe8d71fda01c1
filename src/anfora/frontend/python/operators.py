"""Python's arithmetic and comparison operators, dispatched on what the operands are."""

from __future__ import annotations

import ast
import operator
from collections import Counter, deque
from collections.abc import MappingView, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from anfora.boundary.fields import container_base
from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_classes, with_options
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.flow.storage import MOST_FIXED_ITEMS, new_resizable
from anfora.frontend.numpy.ufuncs import apply_ufunc
from anfora.frontend.python import array_likes, host_objects
from anfora.frontend.python.conditions import negated, truth
from anfora.frontend.python.containers import method_of
from anfora.frontend.python.identity import is_identical, same_option
from anfora.frontend.python.objects import is_dataclass_operator, is_instance, special_method
from anfora.frontend.python.text import formatted, joined, percent_formatted, simplest_text
from anfora.frontend.state.checks import beyond_64_bits, evaluate_now, require_supported, throw
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.mixed_numbers import by_class, by_type
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.python_numbers import python_arithmetic
from anfora.frontend.state.refusals import constant, integer_sources, refuse
from anfora.frontend.state.trace import call, current, new_list
from anfora.frontend.state.values import (
    CONTAINERS,
    MAPPINGS,
    SETS,
    Array,
    Choice,
    DictView,
    Host,
    Mixed,
    Range,
    Text,
    Value,
    class_of,
    describe,
    is_a,
    is_huge,
    is_integer,
    is_one_of,
    is_resizable,
    is_static,
    number_type,
    unwrapped,
)
from anfora.library.python import dicts_and_sets, records, sequences
from anfora.support.frozen import frozen


@frozen
class Operator:
    """One of Python's operators. Calling it applies the operator to real objects."""

    name: str
    """The special method's name without its underscores, such as "add"."""
    ufunc: np.ufunc
    """What the operator is on NumPy's values."""

    def __call__(self, *operands: Any) -> Any:
        return self.function(*operands)

    @property
    def function(self) -> Any:
        return getattr(operator, f"__{self.name}__")

    @property
    def in_place(self) -> Any:
        return getattr(operator, f"__i{self.name}__")


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator("add", np.add),
    ast.Sub: Operator("sub", np.subtract),
    ast.Mult: Operator("mul", np.multiply),
    ast.Div: Operator("truediv", np.divide),
    ast.FloorDiv: Operator("floordiv", np.floor_divide),
    ast.Mod: Operator("mod", np.remainder),
    ast.Pow: Operator("pow", np.power),
    ast.MatMult: Operator("matmul", np.matmul),
    ast.BitAnd: Operator("and", np.bitwise_and),
    ast.BitOr: Operator("or", np.bitwise_or),
    ast.BitXor: Operator("xor", np.bitwise_xor),
    ast.LShift: Operator("lshift", np.left_shift),
    ast.RShift: Operator("rshift", np.right_shift),
    ast.USub: Operator("neg", np.negative),
    ast.UAdd: Operator("pos", np.positive),
    ast.Invert: Operator("invert", np.invert),
    ast.Eq: Operator("eq", np.equal),
    ast.NotEq: Operator("ne", np.not_equal),
    ast.Lt: Operator("lt", np.less),
    ast.LtE: Operator("le", np.less_equal),
    ast.Gt: Operator("gt", np.greater),
    ast.GtE: Operator("ge", np.greater_equal),
}
ADD, MULTIPLY, EQUAL = OPERATORS[ast.Add], OPERATORS[ast.Mult], OPERATORS[ast.Eq]
ABSOLUTE = Operator("abs", np.absolute)

_PARTLY_SUPPORTED = (np.ndarray, str, bytes, deque, Counter, MappingView)
"""Classes with operators that compiled code lacks. A missing one is a refusal, not a TypeError."""
_REFLECTED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
"""Each comparison, with the one that means the same when the operands are swapped."""


def apply_operator(op: Operator, *operands: Value) -> Value:
    """Interpret a unary or binary operator on any abstract values."""
    if op.name in ("eq", "ne") and (same := same_option(operator.eq, *operands)) is not None:
        return same if op is EQUAL else negated(same)
    if not any(isinstance(operand, Choice) for operand in operands):
        return with_options(operands, partial(_apply, op))

    def on_options(*options: Value) -> Value:
        """Fail on a result beyond 64 bits, or a loop could make ever more options of them."""
        return beyond_64_bits() if is_huge(result := _apply(op, *options)) else result

    return with_options(operands, on_options)


def _apply(op: Operator, *operands: Value) -> Value:
    if (result := _by_methods(op, *operands)) is not NotImplemented:
        return result
    if (result := array_likes.operate(op.ufunc, operands)) is not NotImplemented:
        return result
    if dialect := current().frame and current().frame.dialect:
        if (result := dialect.operate(op, operands)) is not NotImplemented:
            return result
    if is_static(operands):
        return evaluate_now(op, *operands)
    if any(isinstance(value, Host) for value in operands):
        return host_objects.on_arrays(op.function, partial(_apply, op), operands)
    operands = tuple(map(unwrapped, operands))
    types = [number_type(value) for value in operands]
    if any(isinstance(value, Mixed) for value in operands):
        if all(types):
            return by_class(partial(_apply, op), *operands)
        is_repeat = op is MULTIPLY and any(map(is_integer, operands))
        if not (is_repeat or any(isinstance(value, Array) for value in operands)):
            return with_classes(operands, partial(_apply, op))
    if all(type_ and type_[1] for type_ in types):
        return python_arithmetic(op.ufunc, *operands)
    # A NumPy scalar makes an array of a list or a tuple, except that `*` repeats those.
    if not any(isinstance(value, Array) for value in operands) and not all(types):
        is_numpy = any(type_ and not type_[1] for type_ in types) and op is not MULTIPLY
        if not (is_numpy and any(map(_is_sequence, operands))):
            return _on_objects(op, *operands) if len(operands) == 2 else _unsupported(op, operands)
    if any(value is None or isinstance(value, str) for value in operands):
        _unsupported(op, operands)
    return apply_ufunc(op.ufunc, operands)


def _is_sequence(value: Value) -> bool:
    return class_of(value) is tuple or issubclass(class_of(value), list)


def _by_methods(op: Operator, left: Value, *others: Value) -> Value:
    """What the operands' own classes make of the operator, or NotImplemented."""
    if not any(is_instance(x) or isinstance(x, Host) for x in (left, *others)):
        return NotImplemented
    # Python tries the left operand's method and then the right's reflected one, or the other way
    # round if the right is of a subclass that overrides it.
    turns = [(left, op.name, others)]
    if others and not isinstance(left, Array):
        (right,), name = others, _REFLECTED.get(op.name, f"r{op.name}")
        first, second = (x.cls if isinstance(x, Host) else class_of(x) for x in (left, right))
        if op.name in _REFLECTED or first is not second:
            inherited, own = (getattr(cls, f"__{name}__", None) for cls in (first, second))
            goes_first = first is not second and issubclass(second, first) and own is not inherited
            turns.insert(not goes_first, (right, name, (left,)))
    for receiver, name, args in turns:
        if method := special_method(receiver, f"__{name}__"):
            result = call(method, *args)
        elif name == "ne" and (method := special_method(receiver, "__eq__")):
            result = call(method, *args)
            result = result if result is NotImplemented else negated(truth(result))
        else:
            continue
        if isinstance(result, Choice) and any(x is NotImplemented for x in result.options):
            refuse("whether an operator returns NotImplemented must follow from the types")
        if result is not NotImplemented:
            return result
    return NotImplemented


def _unsupported(op: Operator, operands: Sequence[Value]) -> Value:
    classes = [class_of(value) for value in operands]
    is_open = any(issubclass(cls, _PARTLY_SUPPORTED) for cls in classes)
    if not is_open or (op.name not in ("eq", "ne") and any(x is None for x in operands)):
        names = " and ".join(f"'{cls.__name__}'" for cls in classes)
        throw(TypeError, f"unsupported operand type(s) for __{op.name}__: {names}")
    described = " and ".join(map(describe, operands))
    cause = f"the operator __{op.name}__ is not supported for {described}"
    refuse(cause, blame=integer_sources(tuple(operands)))


def _family(value: Value) -> object:
    """The class by which operators pair operands: all tuples are one, as are dicts and sets."""
    cls = class_of(value)
    return next((x for x in (tuple, dict, SETS) if issubclass(cls, x)), cls)


def _is_set_like(value: Value) -> bool:
    return _family(value) is SETS or (isinstance(value, DictView) and value.part == "keys")


def _on_objects(op: Operator, left: Value, right: Value) -> Value:
    """A binary operator on operands that are not both numbers, and of which neither is an array."""
    if op.name in dicts_and_sets.SET_OPERATORS and all(map(_is_set_like, (left, right))):
        keyed = (x.mapping if isinstance(x, DictView) else x for x in (left, right))
        return call(dicts_and_sets.SET_OPERATORS[op.name], *keyed)
    if op is ADD and is_a(left, list) and container_base(class_of(right)) is list:
        return call(list.__add__, left, right)
    family = _family(left) if _family(left) == _family(right) else None
    if family is not None and is_dataclass_operator(class_of(left), op.name):
        return apply_operator(op, *(call(records.compared_fields, x) for x in (left, right)))
    if op.name in ("eq", "ne") and all(
        issubclass(class_of(x), SimpleNamespace) for x in (left, right)
    ):
        return apply_operator(op, *(call(dict, call(vars, x)) for x in (left, right)))
    if op.name in ("eq", "ne"):
        same = _are_equal(family, left, right)
        return same if op is EQUAL else negated(same)
    if family in (tuple, list, deque) and op.name in _REFLECTED:
        return call(sequences.compare, getattr(operator, op.name), left, right)
    if family in (tuple, list) and op is ADD:
        if is_resizable(left) or is_resizable(right):
            return call(sequences.joined, left, right)
        return _sequence_like(left, [*call(tuple, left), *call(tuple, right)])
    if op is MULTIPLY:
        for sequence, times in ((left, right), (right, left)):
            if _family(sequence) in (tuple, list) and is_integer(times):
                return _repeated(sequence, times)
    if is_a(left, Counter) and is_a(right, Counter) and op.name in dicts_and_sets.COUNTER_OPERATORS:
        return call(
            dicts_and_sets.combined_counts, dicts_and_sets.COUNTER_OPERATORS[op.name], left, right
        )
    if family is dict and op.name == "or":
        return call(dicts_and_sets.merged, left, right)
    if family is str and op is ADD:
        return simplest_text(joined(map(formatted, (left, right))))
    if isinstance(left, str) and op.name == "mod":
        return percent_formatted(left, right)
    return _unsupported(op, (left, right))


def _repeated(sequence: Value, times: Value) -> Value:
    """`sequence * times`. A list that is long, or of a run-time length, is made resizable."""
    if is_a(sequence, list):
        is_long = is_resizable(sequence) or not is_static(times) or times > MOST_FIXED_ITEMS
        if is_long and (current().site, list, "") not in current().plan.fixed:
            result = new_resizable((), list, sequence)
            call(sequences.repeat_into, result, sequence, times)
            return result
    return _sequence_like(
        sequence, call(tuple, sequence) * constant(times, "the number of repeats")
    )


def _sequence_like(model: Value, items: Sequence[Value]) -> Value:
    return new_list(items) if is_a(model, list) else tuple(items)


def _are_equal(family: object, left: Value, right: Value) -> Value:
    if family is dict:
        return truth(call(dicts_and_sets.are_equal, left, right))
    if is_resizable(left) or is_resizable(right):
        return family is not None and truth(call(sequences.are_equal, left, right))
    if family not in (tuple, list):
        if any(isinstance(value, (Text, Range, DictView)) for value in (left, right)):
            cause = f"`==` is not supported for {describe(left)} and {describe(right)}"
            refuse(cause, blame=integer_sources((left, right)))
        return is_identical(left, right)
    first, second = call(tuple, left), call(tuple, right)
    same: Value = len(first) == len(second)
    for pair in zip(first, second, strict=False):
        same = branch(same, lambda p=pair: is_same_or_equal(*p), lambda: False)  # type: ignore[misc]
    return same


def is_same_or_equal(left: Value, right: Value) -> Value:
    """How containers compare their items. Only for a NaN is that not the same as `==`."""
    if left is right:
        return True
    if not is_static((left, right)):
        with_options([left, right], _require_no_two_nans)
    return truth(apply_operator(EQUAL, left, right))


def _require_no_two_nans(left: Value, right: Value) -> None:
    if any(dtype.kind in "fc" for dtype, _ in by_type(left).keys() & by_type(right).keys()):
        is_number = [node_of(truth(apply_operator(EQUAL, x, x))) for x in (left, right)]
        message = (
            "Python finds a NaN in a container only if it is the very same object, which "
            "compiled code cannot tell: test with math.isnan"
        )
        require_supported(is_number[0] | is_number[1], ValueError, message)


def apply_in_place(op: Operator, target: Value, value: Value) -> Value:
    """Interpret `target op= value`, and give what is then assigned to the target."""
    return with_options([target, value], partial(_in_place, op))


def _in_place(op: Operator, target: Value, value: Value) -> Value:
    if (result := array_likes.operate_in_place(op.ufunc, target, value)) is not NotImplemented:
        return result
    if isinstance(target, Array) and isinstance(value, Host):
        return host_for(value).array_of(value, partial(_in_place, op, target))
    if isinstance(target, Array):
        return apply_ufunc(op.ufunc, (target, value), out=target)
    if method := special_method(target, f"__i{op.name}__"):
        if (result := call(method, value)) is not NotImplemented:
            return result
    if isinstance(target, Host) and hasattr(target.cls, f"__i{op.name}__"):
        return host_for(target).call(op.in_place, (target, value))
    if not is_one_of(target, CONTAINERS) or target.cls is tuple:
        return apply_operator(op, target, value)
    if op is ADD and target.cls in (list, deque):
        call(method_of(target, "extend"), target, value)
    elif op.name == "or" and target.cls in MAPPINGS and target.cls is not Counter:
        call(method_of(target, "update"), target, value)
    elif target.cls is set and _family(value) is SETS and op.name in dicts_and_sets.SET_UPDATES:
        call(dicts_and_sets.SET_UPDATES[op.name], target, value)
    elif target.cls is set:
        return apply_operator(op, target, value)
    else:
        result = apply_operator(op, target, value)
        call(method_of(target, "clear"), target)
        call(method_of(target, "extend" if target.cls is list else "update"), target, result)
    return target


for _op in (*OPERATORS.values(), ABSOLUTE):
    intrinsic(getattr(operator, f"__{_op.name}__"))(partial(apply_operator, _op))
    if _augmented := getattr(operator, f"__i{_op.name}__", None):
        intrinsic(_augmented)(partial(apply_in_place, _op))
