"""The truth of a value, and logic on conditions, which are bools or run-time bools."""

from __future__ import annotations

from types import TracebackType

from anfora.frontend.flow.choices import on_options
from anfora.frontend.flow.fallbacks import host_for
from anfora.frontend.python.objects import special_method
from anfora.frontend.state.checks import evaluate_now, require
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import (
    CONTAINERS,
    Array,
    Caught,
    Cell,
    Closure,
    DictView,
    Host,
    Iterator,
    Method,
    Number,
    Range,
    Value,
    describe,
    is_static,
    python_number,
)
from anfora.ir.types import BOOL
from anfora.ops.arrays.views import element_at, element_count
from anfora.ops.elementwise.logic import equal


@on_options
def truth(value: Value) -> bool | Number:
    """`bool(value)`."""
    result: bool | Number
    if isinstance(value, Number):
        result = python_number(node_of(value, BOOL))
    elif isinstance(value, Array):
        message = "The truth value of an array that has not just one element is ambiguous"
        require(equal(element_count(value.node), 1), ValueError, message)
        only = Array(element_at(value.node, [0] * value.node.ndim))
        result = python_number(node_of(only, BOOL))
    elif isinstance(value, Host):
        result = host_for(value).call(bool, (value,), gives=bool)
    elif method := special_method(value, "__bool__") or special_method(value, "__len__"):
        result = truth(call(method))
    elif isinstance(value, Cell):
        result = value.cls not in CONTAINERS or truth(call(len, value))
    elif isinstance(value, Caught) and value.cls is TracebackType:
        result = True
    elif isinstance(value, (Range, DictView)):
        result = truth(call(len, value))
    elif isinstance(value, (tuple, Closure, Method, Iterator)) or is_static(value):
        result = evaluate_now(bool, value)
    else:
        refuse(f"the truth of {describe(value)} is not supported")
    return result


def negated(condition: bool | Number) -> Value:
    return not condition if isinstance(condition, bool) else python_number(~condition.node)


def either(first: bool | Number, second: bool | Number) -> Value:
    """`first or second`, with no branch."""
    return python_number(node_of(first) | node_of(second))
