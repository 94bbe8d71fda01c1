"""Host code that finds a module by its name shares its arrays with compiled code."""

import importlib
import inspect
import pkgutil
import sys
from types import ModuleType

import numpy as np
import pytest

import anfora
from tests.frontend.host.foreign import foreign
from tests.support.marks import quick_only

NAME = "shelf_of_arrays"


class Shelved:
    __module__ = NAME


def by_statement():
    import shelf_of_arrays

    return shelf_of_arrays.shelved


def from_statement():
    from shelf_of_arrays import shelved

    return shelved


WAYS = {
    "modules": lambda: sys.modules[NAME].shelved,
    "import_module": lambda: importlib.import_module(NAME).shelved,
    "resolve_name": lambda: pkgutil.resolve_name(NAME).shelved,
    "getmodule": lambda: inspect.getmodule(Shelved).shelved,
    "import": by_statement,
    "from": from_statement,
}


@pytest.fixture(params=quick_only(["modules", "import", "from"], WAYS))
def find(request):
    return WAYS[request.param]


@pytest.fixture(params=[3, 100_000])
def array(request, monkeypatch):
    """A large one is watched only if it is found to be within reach."""
    monkeypatch.setitem(sys.modules, NAME, module := ModuleType(NAME))
    module.shelved = np.full(request.param, 1.5)
    return module.shelved


def test_each_side_sees_the_others_writes(find, array):
    read, fill = foreign(lambda: float(find()[1])), foreign(lambda x: find().fill(x))

    def run(x):
        before = array[0]
        fill(5.0)
        array[1] = array[0] + x
        return before, read()

    assert anfora.jit(run)(2.0) == (1.5, 7.0)
    assert list(array[:3]) == [5.0, 7.0, 5.0]


def test_a_callback_that_writes_is_an_error(find, array):
    def fill():
        find().fill(5.0)
        return 0.0

    with pytest.raises(RuntimeError, match="a callback has changed an array"):
        anfora.jit(lambda: array[0] + anfora.pure_callback(fill, 0.0) + array[0])()


def test_no_derivative_is_lost(find, array):
    read, fill = foreign(lambda: float(find()[0])), foreign(lambda x: find().fill(x))

    def host_writes(x):
        fill(x)
        return x * array[0]

    def host_reads(x):
        array[0] = x
        return x * read()

    def callback_reads(x):
        array[0] = x
        return x * anfora.pure_callback(read, 0.0)

    for function in (host_writes, host_reads, callback_reads):
        with pytest.raises(anfora.CompileError, match=r"stop_gradient|callback"):
            anfora.grad(function)(1.5)
