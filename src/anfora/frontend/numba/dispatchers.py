"""Calls of what `numba.njit` and `jit` give."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from anfora.frontend.flow.choices import with_classes
from anfora.frontend.numba.conversions import (
    cast,
    handed_over,
    is_called_by_numba,
    type_of,
    typing_context,
    unified,
)
from anfora.frontend.numba.dialect import NumbaDialect, dialect_for
from anfora.frontend.numba.frozen_globals import guard_frozen_globals
from anfora.frontend.state.checks import evaluate_now, throw
from anfora.frontend.state.dialects import in_dialect
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, current
from anfora.frontend.state.values import Value, describe
from anfora.library.numba.members import is_any


def body_of(dispatcher: Any, dialect: NumbaDialect) -> FunctionType:
    """The function that a dispatcher was made of, to be read in `dialect`."""
    function = dispatcher.py_func
    if dispatcher.locals:
        cause = f"the option `locals` of {function.__name__} is not supported"
        refuse(cause, "Cast the variables where they are assigned.")
    if dispatcher.targetoptions.get("forceobj"):
        return function  # type: ignore[no-any-return]
    guard_frozen_globals(function, dispatcher)
    return in_dialect(function, dialect)


def call_dispatcher(dispatcher: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    options = dispatcher.targetoptions
    is_inlined = options.get("inline") == "always" and is_called_by_numba()
    dialect = current().frame.users_dialect if is_inlined else dialect_for(options)
    body, given = body_of(dispatcher, dialect), (*args, *kwargs.values())
    if body is dispatcher.py_func:
        return call(body, *args, **kwargs)
    # Numba inlines the source, and so passes over any signature.
    if dispatcher._can_compile or is_inlined:
        return handed_over(call(body, *args, **kwargs), given)
    bound = evaluate_now(inspect.signature(body).bind, *args, **kwargs)
    bound.apply_defaults()

    def with_signature(*values: Value) -> Value:
        signature = _signature_for(dispatcher, list(map(unified, values)))
        bound.arguments.update(zip(bound.arguments, map(cast, values, signature.args), strict=True))
        return cast(call(body, *bound.args, **bound.kwargs), signature.return_type)

    return handed_over(with_classes(list(bound.arguments.values()), with_signature), given)


def _signature_for(dispatcher: Any, values: Sequence[Value]) -> Any:
    """The declared signature that Numba chooses for these arguments."""
    signatures, name = dispatcher.nopython_signatures, dispatcher.__name__
    types = list(map(type_of, values))
    for n, value in enumerate(values):
        if types[n] is None:  # A container or a function, which the signatures must agree on.
            types[n], *others = {signature.args[n] for signature in signatures}
            if others or is_any(types[n], "core.types:Number", "core.types:Array"):
                refuse(f"which signature of {name} takes {describe(value)} is not known")
    resolve = typing_context().resolve_overload
    found = evaluate_now(resolve, name, signatures, types, {}, allow_ambiguous=False)
    return found or throw(TypeError, f"{name} has no signature for {', '.join(map(str, types))}")
