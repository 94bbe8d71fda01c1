"""Decorators that bind signatures, and those of `functools` that choose a function."""

import functools
import inspect
import numbers

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_with_gradient

X = np.array([0.5, 1.5])
WEIGHTS = [1.0, 2.0]


def with_defaults(function):
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        bound.arguments["scale"] *= 2
        return function(*bound.args, **bound.kwargs)

    return wrapper


@with_defaults
def model(x, /, scale=2.0, *rest, weights=WEIGHTS, **more):
    return scale * np.sum(x * x) * weights[1] + sum(rest) + more.get("shift", 0.0)


class Body:
    def force(self, x, k: float = 3.0):
        return k * x

    stiff = functools.partialmethod(force, k=9.0)
    of_two = functools.partialmethod(staticmethod(lambda a, b: a * b), 2.0)

    @functools.singledispatchmethod
    def size(self, x):
        return np.sum(x)

    @size.register
    def _(self, x: float):
        return x * x


@functools.singledispatch
def energy(x, scale=1.0):
    return scale * np.sum(x * x)


energy.register(numbers.Integral, lambda x, scale=1.0: -x)
energy.register(tuple, lambda x, scale=1.0: sum(energy(item, scale) for item in x))


@functools.total_ordering
class Level:
    def __init__(self, height):
        self.height = height

    def __eq__(self, other):
        return self.height == other.height

    def __lt__(self, other):
        return self.height < other.height


def binds(x):
    return model(x) + model(x, x[0], 1.0, x[1], shift=x[0], weights=(1.0, x[1]))


def binds_partly(x):
    bound = inspect.signature(Body().force).bind_partial(k=x[0])
    return bound.kwargs["k"] * len(bound.arguments) + len(bound.args)


def reads_parameters(x):
    total, parameters = 0.0, inspect.signature(model).parameters
    for name, parameter in parameters.items():
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and name == parameter.name:
            total += parameter.default * x[0]
        total += parameter.default is inspect.Parameter.empty
    return total * len(parameters) + ("rest" in parameters) + isinstance(parameters, dict)


def reads_a_specification(x):
    spec = inspect.getfullargspec(Body.force)
    return x[0] * spec.defaults[0] * len(spec.args) + (spec.annotations["k"] is float)


def asks_what_things_are(x):
    things = (Body, model, Body().force, x, lambda: 0, np.sin)
    tests = (inspect.isclass, inspect.isfunction, inspect.ismethod)
    return x[0] * sum(
        2**n * (k + 1) * t(y) for n, y in enumerate(things) for k, t in enumerate(tests)
    )


def dispatches(x):
    return energy(x) + energy((x[0], 3), scale=2.0) + energy(1 if x[0] > 1 else x[1])


def uses_methods(x):
    body = Body()
    partly = body.stiff(x[0]) + Body.stiff(body, x[1], k=2.0) + body.of_two(x[0])
    return partly + body.size(x) + body.size(x[1])


def orders(x):
    low, high = Level(x[0]), Level(x[1])
    return x[0] * ((low <= high) + 2 * (low > high) + 4 * (low >= low))


@pytest.mark.parametrize(
    "function",
    [
        *(binds, binds_partly, reads_parameters, reads_a_specification, asks_what_things_are),
        *(dispatches, uses_methods, orders),
    ],
)
def test_it_does_what_cpython_does(function):
    assert_same_with_gradient(function, X)
    assert_same(function, X[::-1].copy())


def test_arguments_that_do_not_fit_raise():
    assert_same(lambda x: model(x, 1.0, scale=2.0), X)


def test_a_mutable_default_is_read_at_each_call():
    compiled = anfora.jit(model)
    before = compiled(X)
    try:
        WEIGHTS[1] = 5.0
        assert compiled(X) == model(X) != before
    finally:
        WEIGHTS[1] = 2.0


def test_a_signature_follows_its_function():
    def target(a, k=2):
        return a * k

    def default_of(function):
        return inspect.signature(function).parameters["k"].default

    compiled = anfora.jit(default_of)
    for default in (2, 2.0, (1.0, 3.0)):
        target.__defaults__ = (default,)
        assert repr(compiled(target)) == repr(default)
    target.__wrapped__ = Body.force
    assert compiled(target) == 3.0


def test_the_signature_of_a_function_made_inside_is_refused():
    with pytest.raises(anfora.CompileError, match="signature of a function is not known"):
        anfora.jit(lambda x: len(inspect.signature(lambda y: x).parameters))(1.0)


def test_dispatch_sees_what_is_registered_later():
    double = functools.singledispatch(lambda x: 2 * x)
    compiled = anfora.jit(lambda x: double(x))
    assert compiled(1.0) == 2.0
    double.register(numbers.Real, lambda x: 3 * x)
    assert compiled(1.0) == 3.0
