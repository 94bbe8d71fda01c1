"""Holds each library function against the real one, and its slope against finite differences."""

import builtins
import dis
import math
import pkgutil
from functools import cache

import numpy as np
import pytest
import scipy.special

import anfora
from anfora.library.core import registry
from anfora.library.core.by_name import BY_NAME
from anfora.library.ufuncs.lowerings import numpy_ufuncs
from anfora.library.ufuncs.special import SPECIAL
from tests.library.rows.table import REFUSED, ROWS, ZERO_D, M, inf, nan
from tests.support.compare import difference, leaves
from tests.support.harness import assert_gradient, outcome


def line_of(function):
    held = [cell.cell_contents.__name__ for cell in function.__closure__ or ()]
    return "-".join(
        [f"{function.__module__.split('.')[-1]}{function.__code__.co_firstlineno}", *held]
    )


def copy_with_layout(arg):
    if isinstance(arg, (tuple, list)):
        return type(arg)(map(copy_with_layout, arg))
    return arg.copy("K") if isinstance(arg, np.ndarray) else arg


def assert_identical(function, compiled, args):
    """Beyond `assert_same`, this tells a scalar from a 0-d array and from a Python number."""
    want, got = (outcome(f, lambda: copy_with_layout(args)) for f in (function, compiled))
    assert got.error is want.error
    assert difference(got.result, want.result) is None
    assert [type(x) for x in leaves(got.result)] == [type(x) for x in leaves(want.result)]
    assert difference(got.args, want.args, "arguments") is None
    assert got.aliases == want.aliases


def assert_slopes(function, args):
    def total(args):
        # The sine gives each element its own weight.
        return sum([np.sum(np.sin(0.1 * part + 1.0)) for part in function(*args)])

    assert_gradient(total, lambda: (copy_with_layout(args),))


compiled_once = cache(anfora.jit)


@pytest.fixture(autouse=True)
def _open_world_if_marked(request):
    if request.node.get_closest_marker("in_cpython"):
        request.getfixturevalue("open_world")


@pytest.mark.parametrize(
    ("function", "args"),
    [
        pytest.param(row.function, args, id=f"{line_of(row.function)}-{n}", marks=row.marks)
        for row in ROWS
        for n, args in enumerate(row.cases)
    ],
)
def test_function(function, args):
    assert_identical(function, compiled_once(function), args)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=line_of(row.function), marks=row.marks)
        for row in ROWS
        if row.has_gradient
    ],
)
def test_function_gradient(row):
    assert_slopes(row.function, row.cases[0])


@pytest.mark.parametrize(
    "function", [pytest.param(x.function, id=line_of(x.function), marks=x.marks) for x in REFUSED]
)
def test_unsupported_form_is_refused(function):
    with pytest.raises(anfora.CompileError, match=r"library\Wrows") as refusal:
        anfora.jit(function)(M.copy())
    assert "has a fault" not in str(refusal.value)


def used_by(function):
    """The functions that the code names, and the attributes that it reads of other values."""
    found, owner = {cell.cell_contents for cell in function.__closure__ or ()}, None
    for step in dis.get_instructions(function):
        if step.opname == "LOAD_GLOBAL":
            owner = {**vars(builtins), **function.__globals__}[step.argval]
        elif step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            owner = None
        else:
            if not isinstance(owner, type(np)):
                found.add(step.argval)
            owner = getattr(owner, step.argval, None)
        if callable(owner):
            found.add(owner)
    return found


def test_each_registered_function_has_a_row():
    tables = ("IMPLEMENTATIONS", "ARRAY_METHODS", "ARRAY_ATTRIBUTES", "UFUNC_METHODS")
    registered = {key for table in tables for key in getattr(registry, table)}
    # MPI is tested in `ranks/`, and the methods of distributions in `scipy/`.
    modules = (module for module in BY_NAME if not module.startswith(("mpi4py", "scipy.stats:")))
    named = ((pkgutil.resolve_name(module), BY_NAME[module]) for module in modules)
    registered |= {
        getattr(module, name) for module, table in named for name in table if hasattr(module, name)
    }
    # The transforms have tests of their own.
    registered = {
        x for x in registered if not str(getattr(x, "__module__", "")).startswith("anfora")
    }
    # So have the methods and hooks that classes inherit, in `frontend/python/`.
    inherited = ("container_subclasses", "contexts", "descriptors", "mapping_proxies")
    registered -= {
        key for key, x in registry.IMPLEMENTATIONS.items() if x.__module__.endswith(inherited)
    }
    assert registered - set().union(*(used_by(row.function) for row in ROWS)) == set()


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: np.linalg.norm(x) + np.linalg.norm(x, 1), [0.0, 0.0], [0.0, 0.0]),
        (lambda x: np.linalg.norm(x, np.inf), [0.0, 0.0], [0.0, 0.0]),
        (lambda x: np.max(x) + np.minimum(x[0], x[1]), [1.0, 1.0], [1.0, 1.0]),
        (lambda x: max(x) + min(x[1], x[0]) * 2, [1.0, 1.0], [1.0, 2.0]),
        (lambda x: np.prod(x) + np.cumprod(x)[-1], [0.0, 3.0], [6.0, 0.0]),
        (lambda x: np.sum(x**0 + abs(x) + 0.0 ** (x + 1)), [0.0, 0.0], [0.0, 0.0]),
        (lambda x: np.hypot(x[0], x[1]) + math.hypot(x[0], x[1]), [0.0, 0.0], [0.0, 0.0]),
        (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0.0)), [-1.0, 4.0], [0.0, 0.25]),
        (lambda x: np.sum(np.clip(np.log(x), 0.0, 9.0)), [0.0, 4.0], [0.0, 0.25]),
        (lambda x: np.sum(np.fmax(np.sqrt(x), 1.0)), [-1.0, 4.0], [0.0, 0.25]),
    ],
)
def test_slope_where_differences_cannot_tell(function, x, slope):
    assert_gradient(function, lambda: (np.array(x),), expected=np.array(slope))


# Ufuncs

OF_A_DEGREE = ("eval_", "_", "yn", "kn", "expn")
"""These have rows of their own. Some would take a step for each unit of a huge sample."""
SCIPYS = [getattr(scipy.special, name) for name in SPECIAL if not name.startswith(OF_A_DEGREE)]
UFUNCS = [u for u in (*numpy_ufuncs(), *SCIPYS) if u.nin < 3]
PARTLY_SMOOTH = ("jv", "jve", "yv", "yve", "struve", "modstruve", "hyp0f1", "ndtri_exp")
"""These have rows of their own, as have those with more than two operands."""
FLOATS = np.array([0.3, 1.5, -2.5, 0.0, -0.0, 1.0, -1.0, 7.0, inf, -inf, nan])
SIGNED = np.array([0, 1, -1, 2, 7, -7, 64, 127, -128])
SAMPLES = [
    *(FLOATS, FLOATS.astype("f4"), np.append(SIGNED, -(2**63)), SIGNED.astype("i1")),
    *(SIGNED.astype("u8"), np.array([True, False])),
]


def is_supported(ufunc, args):
    try:
        ufunc(*args)
        given = [np.asarray(x).dtype for x in args]
        return np.float16 not in ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    except (TypeError, ValueError):
        return False


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufunc(ufunc):
    if ufunc.nin == 1:
        cases = [(x,) for x in (*SAMPLES, np.tile(FLOATS, 2), 0.5, ZERO_D)]
    else:
        cases = [(x[:, None], x) for x in SAMPLES]
        cases += [(SAMPLES[1], 2), (SAMPLES[3], np.uint8(3)), (3, 2), (FLOATS, 0.5)]
    cases = [args for args in cases if is_supported(ufunc, args)]

    def apply(*cases):
        return [ufunc(*args) for args in cases]

    assert cases
    assert_identical(apply, anfora.jit(apply), cases)


@pytest.mark.parametrize(
    "ufunc",
    [u for u in UFUNCS if "d" * u.nin + "->d" in u.types and u.__name__ not in PARTLY_SMOOTH],
    ids=lambda ufunc: ufunc.__name__,
)
def test_ufunc_gradient(ufunc):
    x = np.linspace(0.11, 0.93, 18) + (ufunc is np.arccosh)
    assert_slopes(lambda *args: (ufunc(*args),), (x, 0.37)[: ufunc.nin])
