"""Calls of functions that `anfora.overload` has given a stand-in."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any

from anfora.frontend.state.overloads import is_replaced, within_stand_in
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Value


def takes_stand_in(callee: Value) -> bool:
    """Whether a call of `callee` from the present code goes to a stand-in."""
    function = callee.__func__ if isinstance(callee, MethodType) else callee
    return is_replaced(function) and not _is_named_by_library(callee)


def call_stand_in(callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    if isinstance(callee, MethodType):
        receiver = current().outside.adopt(callee.__self__, "self")
        callee, args = callee.__func__, (receiver, *args)
    with within_stand_in(callee) as stand_in:
        return current().call(stand_in, args, kwargs)


def _is_named_by_library(callee: Value) -> bool:
    """Whether the library calls this for its own ends, rather than because it was handed it."""
    frame, site = current().frame, current().site
    if frame is None or not frame.definition.is_library:
        return False

    def named(node: Any) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(named(node.value), node.attr, None)
        is_global = isinstance(node, ast.Name) and node.id not in frame.cells
        return frame.namespace.look_up(node.id, is_global=False) if is_global else None

    node = site[1] if isinstance(site, tuple) else None
    return isinstance(node, ast.Call) and named(node.func) is callee
