"""What later versions of Python have changed, in the language and in the standard library."""

import inspect
import runpy
import sys

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same

LAZY = """
lazy import absent_module
lazy import math
lazy from math import cos

def f(x):
    return math.sin(x) + cos(x) if x < 9 else absent_module.g(x)
"""

if sys.version_info >= (3, 15):

    def test_lazy_imports_are_made_when_they_are_read(tmp_path):
        (path := tmp_path / "lazily.py").write_text(LAZY)
        exec(compile(LAZY, path, "exec"), namespace := {"__name__": "lazily"})
        slope = anfora.grad(namespace["f"])
        assert slope(0.0) == 1.0
        with pytest.raises(ModuleNotFoundError, match="absent_module"):
            slope(10.0)


def counted(n):
    yield from range(n)


def test_kinds_of_functions_are_known():
    def kinds(x):
        def local():
            yield x

        tests = inspect.isgeneratorfunction, inspect.iscoroutinefunction
        return [test(f) for test in tests for f in (local, counted, lambda: x, assert_same)]

    assert_same(kinds, 1.0)


def test_a_yield_in_an_asynchronous_function_is_its_own():
    def doubled(x, is_asynchronous=False):
        if is_asynchronous:

            async def items():
                yield x

            return items
        return 2 * x

    assert anfora.grad(doubled)(1.0) == 2.0


def test_constant_slices_tell_cached_functions_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(anfora.config, "cache", True)
    monkeypatch.setattr(anfora.config, "cache_dir", tmp_path / "cache")
    for start in (1, 2, 1):
        (path := tmp_path / "sliced.py").write_text(f"f = lambda x: x[{start}:, :1].sum()")
        assert anfora.jit(runpy.run_path(path)["f"])(np.ones((3, 2))) == 3 - start
    assert list((tmp_path / "cache").iterdir())
