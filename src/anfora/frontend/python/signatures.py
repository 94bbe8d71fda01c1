"""`inspect` on known functions. Signatures are constants, and what they bind stays abstract."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from inspect import BoundArguments, Parameter, Signature
from types import FunctionType, MappingProxyType, MethodType
from typing import Any

from anfora.frontend.source.locate import definition_of
from anfora.frontend.state.checks import evaluate_now
from anfora.frontend.state.classes import is_immutable
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.plan import ReplanError
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import call, current, new_container, new_list
from anfora.frontend.state.values import UNBOUND, Closure, Method, Value, describe

_OVERRIDES = ("__wrapped__", "__signature__", "__text_signature__")


def _ingredients(function: Any) -> Iterator[Any]:
    """The objects that a function's signature is made of."""
    for _ in range(100):  # `inspect` itself rejects a cycle of wrappers.
        yield function
        if not isinstance(function, FunctionType):
            return
        yield function.__code__
        yield from function.__defaults__ or ()
        for table in (function.__kwdefaults__ or {}, function.__annotations__):
            yield from (len(table), *table, *table.values())
        yield from map(vars(function).get, _OVERRIDES)
        function = vars(function).get("__wrapped__")


class _Watched:
    """The holder of a guard: `state` is one object for as long as the signature is the same."""

    def __init__(self, function: FunctionType) -> None:
        self._function, self._state = function, list(_ingredients(function))

    @property
    def state(self) -> list[Any]:
        now = list(_ingredients(self._function))
        if len(now) != len(self._state) or not all(map(operator.is_, now, self._state)):
            self._state = now
        return self._state


_watched = functools.lru_cache(maxsize=256)(_Watched)


def _real(function: Value) -> Any:
    """A real callable with the signature of `function`, of which each call checks that it holds."""
    if isinstance(function, Method):
        return MethodType(_real(function.function), object())
    if isinstance(function, Closure) and not function.definition.is_library:
        plan = current().plan
        is_argument = definition_of(function.namespace.function) is function.definition
        if is_argument and not plan.needs_real_functions:
            plan.needs_real_functions = True
            raise ReplanError
    is_known = isinstance(function, FunctionType)
    if not (is_known and isinstance(evaluate_now(inspect.unwrap, function), FunctionType)):
        refuse(
            f"the signature of {describe(function)} is not known in compiled code",
            "Take the signature outside, or define the function outside with `def`.",
        )
    current().outside.guard(holder := _watched(function), "state", owner=holder)
    return function


def _held(value: Any, name: str) -> Value:
    """A default or an annotation. The contents of a mutable one are read at each call."""
    return value if is_immutable(value) else current().outside.adopt(value, name)


@intrinsic(inspect.signature)
def _signature(obj: Value, *, follow_wrapped: bool = True) -> Value:
    if not isinstance(follow_wrapped, bool):
        refuse("`follow_wrapped` must be True or False")
    return evaluate_now(inspect.signature, _real(obj), follow_wrapped=follow_wrapped)


@intrinsic(inspect.getfullargspec)
def _full_arg_spec(func: Value) -> Value:
    def table(real: dict[str, Any]) -> Value:
        return new_container({name: _held(x, name) for name, x in real.items()}, dict)

    spec = evaluate_now(inspect.getfullargspec, _real(func))
    return spec._replace(
        args=new_list(spec.args),
        defaults=spec.defaults and tuple(_held(x, "a default") for x in spec.defaults),
        kwonlyargs=new_list(spec.kwonlyargs),
        kwonlydefaults=spec.kwonlydefaults and table(spec.kwonlydefaults),
        annotations=table(spec.annotations),
    )


def _binding(bind: Callable[..., BoundArguments]) -> Callable[..., Value]:
    @intrinsic(takes_choices=True)
    def bound_arguments(signature: Signature, /, *args: Value, **kwargs: Value) -> Value:
        # CPython only moves the values about. The one real dict among them is that of `**kwargs`.
        given = evaluate_now(bind, signature, *args, **kwargs).arguments
        arguments = {n: call(dict, **x) if type(x) is dict else x for n, x in given.items()}
        return call(BoundArguments, signature, new_container(arguments, dict))

    return bound_arguments


_METHODS = {"bind": _binding(Signature.bind), "bind_partial": _binding(Signature.bind_partial)}


def attribute_of(value: Signature | Parameter, name: str) -> Value:
    """An attribute of a signature or of a parameter, or UNBOUND if it is not supported."""
    if isinstance(value, Signature) and name in _METHODS:
        return Method(_METHODS[name], value)
    if isinstance(value, Signature) and name == "parameters":
        return call(MappingProxyType, new_container(dict(value.parameters), dict))
    if name.startswith("_") or name == "replace" or not hasattr(value, name):
        return UNBOUND
    return _held(getattr(value, name), name)


for _test, _class in (
    (inspect.isclass, type),
    (inspect.isfunction, FunctionType),
    (inspect.ismethod, MethodType),
):
    intrinsic(_test)(lambda value, /, cls=_class: call(isinstance, value, cls))


def _is_of_kind(test: Callable[[Any], bool], function: Value, /) -> bool:
    """Whether a function makes generators, say. Python 3.15's `contextlib` asks that."""
    if isinstance(function, Method):
        return _is_of_kind(test, function.function)
    if isinstance(function, Closure):  # None is asynchronous.
        return test is inspect.isgeneratorfunction and function.definition.is_generator
    if not isinstance(function, FunctionType):
        refuse(f"inspect.{test.__name__} of {describe(function)} is not known in compiled code")
    current().outside.look_up(function, "__code__")
    return test(function)


for _kind in inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction:
    intrinsic(_kind)(lambda function, /, test=_kind: _is_of_kind(test, function))
