"""`functools.singledispatch`, whose choice of an implementation is made while compiling."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from anfora.frontend.flow.choices import with_options
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.intrinsic_table import BY_CODE
from anfora.frontend.state.refusals import constant
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Value


class _Dispatch:
    """The holder of a lookup, by which each call sees what has been registered since."""

    def __init__(self, dispatch: Callable[[type], Any], cls: type) -> None:
        self._dispatch, self._cls = dispatch, cls

    @property
    def implementation(self) -> Any:
        return self._dispatch(self._cls)


_holder = functools.lru_cache(maxsize=256)(_Dispatch)


def _dispatch(dispatch: Callable[[type], Any], /, cls: Value) -> Value:
    def for_class(option: Value) -> Value:
        evaluate_now(dispatch, constant(option, "the class to dispatch on"))  # It may be ambiguous.
        return current().outside.look_up(_holder(dispatch, option), "implementation")

    return with_options([cls], for_class)


BY_CODE[functools.singledispatch(len).dispatch.__code__] = _dispatch
