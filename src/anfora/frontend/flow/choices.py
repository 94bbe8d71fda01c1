"""Operations on a `Choice`, which are interpreted once for each option."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.usual_dtypes import widest_array
from anfora.frontend.state.checks import Limit, fail
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.mixed_numbers import as_choice
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Array, Choice, Mixed, Value

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(
    values: Sequence[Value], use: Callable[..., Value], *, chooses_dtypes: bool = False
) -> Value:
    """`use(*values)`, for a `use` that takes no choices: each option gets an arm of a branch."""
    values = [narrowed(value) for value in values]
    n = next((n for n, value in enumerate(values) if isinstance(value, Choice)), None)
    if n is None:
        return use(*values)
    flags, options = values[n].flags, values[n].options
    dtypes = {option.node.dtype for option in options if isinstance(option, Array)}
    chooses_dtypes |= len(dtypes) > 1 or current().plan.has_varying_dtypes

    def taking(option: Value) -> Value:
        try:
            return with_options(
                [*values[:n], option, *values[n + 1 :]], use, chooses_dtypes=chooses_dtypes
            )
        except RefusalError as refusal:
            plan = current().plan
            if option is not None or plan.open_storage(refusal.blame):
                raise
            # Most likely the program's own logic rules None out here, in a way that types miss.
            return fail(Limit(TypeError, (f"compiled code got None here: {refusal.args[0]}",)))

    def from_option(k: int) -> Value:
        if k + 1 == len(options):
            return taking(options[k])
        arms = partial(taking, options[k]), partial(from_option, k + 1)
        return branch(flags[k], *arms, chooses_dtypes=chooses_dtypes)

    return from_option(0)


def with_classes(values: Sequence[Value], use: Callable[..., Value]) -> Value:
    """As `with_options`, for a `use` that takes no mixed numbers either."""

    def split(*options: Value) -> Value:
        if not any(isinstance(option, Mixed) for option in options):
            return use(*options)
        return widest_array(with_options(list(map(as_choice, options)), use, chooses_dtypes=True))

    return with_options(values, split)


def on_classes(function: Function) -> Function:
    """A decorator that makes a function of abstract values take choices and mixed numbers."""
    return functools.wraps(function)(lambda *values: with_classes(values, function))  # type: ignore[return-value]


def on_options(function: Function) -> Function:
    """A decorator that makes a function of abstract values take choices."""

    @functools.wraps(function)
    def dispatching(*values: Value) -> Value:
        if any(isinstance(value, Choice) for value in values):
            return with_options(values, function)
        return function(*values)

    return dispatching  # type: ignore[return-value]
