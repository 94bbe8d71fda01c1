"""Calls of the methods of sources of random numbers. See Note [Draws]."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import BuiltinMethodType, MethodType

from anfora.boundary.random_sources import family_of
from anfora.frontend.flow.fallbacks import host_for, or_on_host
from anfora.frontend.state.hosting import ByName
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Array, Host, Method, Value, is_static, python_number
from anfora.library.core import draws
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import load, ref
from anfora.ops.draws import SAMPLERS, draw

_ADVICE = "Draw them beforehand, and pass them in. Code that is strict, or for XLA, cannot draw."


def as_method_of_source(callee: Value) -> Method | None:
    """The callee as a source's method by name, if it is one, as `np.random.normal` is."""
    trace = current()
    if isinstance(callee, (MethodType, BuiltinMethodType)):
        if not family_of(cls := type(callee.__self__)):
            return None
        if trace.host is None:
            package = "random" if cls.__module__ == "random" else "numpy.random"
            refuse(f"{package}.{cls.__name__}.{callee.__name__} draws random numbers", _ADVICE)
        callee = Method(
            getattr(callee, "__func__", None) or ByName(callee.__name__),
            trace.outside.adopt(callee.__self__, "a source of random numbers"),
        )
    if not (isinstance(callee, Method) and _is_source(source := callee.receiver)):
        return None
    if isinstance(function := callee.function, ByName):
        return callee
    name = getattr(function, "__name__", "") if is_static(function) else ""
    return Method(ByName(name), source) if getattr(source.cls, name, None) is function else None


def _is_source(value: Value) -> bool:
    return isinstance(value, Host) and family_of(value.cls) is not None


def call_method_of_source(
    method: Method, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    """The library's version if it takes these arguments, and otherwise a host op."""
    source, name = method.receiver, method.function.name
    host = host_for(source)
    version = draws.SOURCE_METHODS.get((source.cls.__name__, name))
    if version is None or not _takes(version, (source, *args), kwargs):
        return host.call(method, args, kwargs)
    compiled = partial(current().call, version, (source, *args), kwargs)
    return or_on_host(compiled, method, args, kwargs)


def _takes(
    function: Callable[..., object], args: Sequence[Value], kwargs: Mapping[str, Value]
) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


@intrinsic(draws.draw)
def _draw(source: Host, name: str, shape: Sequence[Value] | None, *parameters: Value) -> Value:
    sampler = f"{source.cls.__name__}.{name}"
    model = empty([node_of(size) for size in shape or ()], SAMPLERS[sampler].dtype)
    operands = [load(x.node) if isinstance(x, Array) else node_of(x) for x in parameters]
    node = draw(model, node_of(source.handle), *operands, sampler=sampler)
    current().usage.has_host_ops = True
    return python_number(node) if shape is None else Array(ref(node), True, True)


@intrinsic(draws.draw_on_host)
def _draw_on_host(source: Host, name: str, /, *args: Value, **kwargs: Value) -> Value:
    return host_for(source).call(Method(ByName(name), source), args, kwargs)
