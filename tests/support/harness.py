"""Holds compiled functions against CPython, natively or in the IR interpreter."""

import copy
import importlib
import pkgutil
from collections import namedtuple

import numpy as np
import pytest

import anfora
from anfora.boundary.signature import Fixed, NDArray, OneOf, Scalar
from anfora.driver.pipeline import LOWER, OPTIMISE, Pipeline
from anfora.frontend import translate
from anfora.ir import interpret, verify
from tests.support.compare import (
    difference,
    flat,
    gradient_difference,
    leaves,
    structure_difference,
)

Outcome = namedtuple("Outcome", "result error args aliases")


def modules_in(package):
    """As parameters of a test."""
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    return [pytest.param(importlib.import_module(f"{package.__name__}.{x}"), id=x) for x in names]


def copies_of(*args):
    return lambda: copy.deepcopy(args)


def outcome(function, make_args):
    args, result, error = make_args(), None, None
    try:
        result = function(*args)
    except anfora.CompileError:
        raise
    except Exception as raised:
        error = next(c for c in type(raised).__mro__ if c.__module__ == "builtins")
    args = [None if callable(arg) else arg for arg in args]
    results, inputs = ([a for a in leaves(t) if isinstance(a, np.ndarray)] for t in (result, args))
    return Outcome(result, error, args, [np.shares_memory(r, a) for r in results for a in inputs])


def assert_same_outcome(function, make_args, compiled=None):
    """The result, its aliasing, the exception's type and the writes to the arguments."""
    want, got = outcome(function, make_args), outcome(compiled or anfora.jit(function), make_args)
    assert got.error is want.error
    assert difference(got.result, want.result) is None
    assert difference(got.args, want.args, "arguments") is None
    assert got.aliases == want.aliases


def assert_gradient(function, make_args, expected=None, compiled=None):
    """The gradient in the first argument, by finite differences unless it is given."""
    args = make_args()
    gradient = (compiled or anfora.grad(function))(*args)
    assert structure_difference(gradient, make_args()[0]) is None
    if expected is None:
        assert gradient_difference(function, make_args, gradient) is None
    else:
        assert difference(flat(gradient), flat(expected), "gradient") is None
    assert difference(list(args), outcome(function, make_args).args, "arguments") is None


def assert_same(function, *args):
    assert_same_outcome(function, copies_of(*args))


def assert_same_with_gradient(function, *args):
    assert_same(function, *args)
    assert_gradient(function, copies_of(*args))


def translated(compiled, args, stage="optimised", disabled=()):
    """The translation of a call, taken through the pipeline as far as `stage`."""
    translation = translate(compiled, args, {})
    program = translation.program
    arrays = [x for x in leaves(args) if isinstance(x, np.ndarray)]
    pairs = ((a, b) for n, a in enumerate(arrays) for b in arrays[:n])
    program.inputs_overlap = any(np.may_share_memory(a, b) for a, b in pairs)
    verify(program)
    pipeline = Pipeline(disabled, after_each=lambda name, program: verify(program))
    if stage != "source":
        pipeline.run(program, OPTIMISE)
        pipeline.differentiate(program)
    if stage == "lowered":
        pipeline.run(program, LOWER)
    return translation


def interpreted(compiled, stage="optimised", steps=()):
    """The same function, run by the IR interpreter after any further rules and passes."""

    def run(*args):
        translation = translated(compiled, args, stage)
        if steps:
            anfora.opt.run(translation.program, steps)
        has_keys = stage == "source"
        inputs = [*zip(args, translation.arguments, strict=True)]
        inputs += [(lookup.get(), layout) for lookup, layout in translation.lookups]
        values = [_to_ir(value, layout, has_keys) for value, layout in inputs]
        return _from_ir(interpret(translation.program, *values)[0], translation.result)

    return run


def _to_ir(value, layout, has_keys):
    if isinstance(layout, Fixed):
        return ()
    if isinstance(layout, (Scalar, NDArray)):
        return value if isinstance(layout, NDArray) else layout.dtype.type(value)
    if layout.keys is not None:
        value = [value[key] if layout.cls is dict else getattr(value, key) for key in layout.keys]
    items = tuple(_to_ir(*pair, has_keys) for pair in zip(value, layout.items, strict=True))
    is_keyed = has_keys and layout.keys is not None
    return dict(zip(layout.keys, items, strict=True)) if is_keyed else items


def _from_ir(value, layout):
    if isinstance(layout, Fixed):
        return layout.value
    if isinstance(layout, OneOf):
        return _from_ir(value[1 + value[0]], layout.items[value[0]])
    if isinstance(layout, (Scalar, NDArray)):
        return value if isinstance(layout, NDArray) else layout.cls(value)
    parts = value.values() if isinstance(value, dict) else value
    items = [_from_ir(*pair) for pair in zip(parts, layout.items, strict=True)]
    if layout.keys is None:
        return items if layout.cls is list else tuple.__new__(layout.cls, items)
    fields = dict(zip(layout.keys, items, strict=True))
    if layout.cls is dict:
        return fields
    instance = object.__new__(layout.cls)
    vars(instance).update(fields)
    return instance
