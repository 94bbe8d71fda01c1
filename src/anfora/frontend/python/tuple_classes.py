"""`namedtuple` and `typing.NamedTuple` as functions, whose class is made once, while compiling."""

from __future__ import annotations

import collections
import typing
from collections.abc import Callable, Hashable
from typing import Any

from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.refusals import constant
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import Value

_CLASSES: dict[Hashable, type] = {}
"""Every attempt and variant gets the same class for one call, so that what they learn holds."""


def _new_class(
    factory: Callable[..., Any], name: Value, fields: Value, module: Value, **options: Value
) -> type:
    fields = fields if isinstance(fields, str) else call(tuple, fields)
    module = module or current().activations[-1].globals.get("__name__")
    module, *given = constant((module, name, fields), "the name or a field of a named tuple")
    known = {key: constant(x, "an option of a named tuple") for key, x in options.items()}
    # By their text, since equal defaults may differ, as 1 and 1.0 do.
    key = current().site, module, repr((given, known))
    if key not in _CLASSES:
        _CLASSES[key] = evaluate_now(factory, *given, **known)
        _CLASSES[key].__module__ = module
    return _CLASSES[key]


@intrinsic(collections.namedtuple)
def _namedtuple(
    typename: Value,
    field_names: Value,
    *,
    rename: Value = False,
    defaults: Value = None,
    module: Value = None,
) -> type:
    defaults = None if defaults is None else call(tuple, defaults)
    options = {"rename": rename, "defaults": defaults}
    return _new_class(collections.namedtuple, typename, field_names, module, **options)


@intrinsic(typing.NamedTuple)
def _typed_tuple(typename: Value, fields: Value, /) -> type:
    return _new_class(typing.NamedTuple, typename, fields, None)
