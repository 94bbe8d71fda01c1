"""State that compiled code and CPython have by several ways gives one result, or a refusal."""

import contextlib
import operator
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.sparse

import anfora


def or_refused():
    return contextlib.suppress(anfora.CompileError)


def big(**items):
    """Large enough to stay undescribed."""
    return {**{f"k{i}": float(i) for i in range(300)}, **items}


class Obj:
    def __init__(self, **fields):
        self.__dict__.update(fields)


# Members of host values that are written under another name


def test_large_dict_written_as_argument():
    table = big(a=2.0)

    def f(x, d):
        d["a"] = x * x
        return x * table["a"]

    with or_refused():
        assert anfora.value_and_grad(f)(1.5, table) == (3.375, 6.75)


def test_large_dict_written_through_a_model():
    table = big(a=2.0)

    def f(x, model):
        model.params["a"] = x * x
        return x * table["a"]

    with or_refused():
        assert anfora.jit(f)(1.5, Obj(params=table)) == 3.375


def test_large_dict_that_cpython_changes_before_a_trap():
    table = {n: float(n) for n in range(300)}

    def f(x, model):
        before = sum(model.params.values())
        operator.methodcaller("update", [(7, x * x)])(model.params)
        return before, x * table[7]

    assert anfora.jit(f)(1.5, Obj(params=table)) == (sum(range(300)), 3.375)


def test_returned_array_that_cpython_also_holds():
    def f(x):
        matrix = scipy.sparse.csr_array(np.eye(2) * x)
        return matrix, matrix.data

    matrix, data = anfora.jit(f)(2.0)
    assert data is matrix.data


def test_large_vars_of_a_written_object():
    model = Obj(**big(a=2.0))
    fields = vars(model)

    def f(x):
        model.a = x * x
        return x * fields["a"]

    with or_refused():
        assert anfora.jit(f)(1.5) == 3.375


def test_parent_pointer_sees_an_assigned_number():
    model = Obj(rate=1.0)
    model.layer = Obj(model=model)

    def f(x):
        model.rate = x * x
        return x * model.layer.model.rate

    with or_refused():
        assert anfora.value_and_grad(f)(1.5) == (3.375, 6.75)


def test_class_attribute_read_through_a_host_instance():
    class Local(threading.local):
        scale = 2.0

    local = Local()

    def f(x):
        old = local.scale
        Local.scale = Local.scale + 1.0
        return x * (old + local.scale)

    g = anfora.jit(f)
    with or_refused():
        assert [g(1.0), g(1.0)] == [5.0, 7.0]


# Members that change between calls


def test_member_becomes_a_property():
    class Plain(threading.local):
        scale = 2.0

    class Counting(threading.local):
        reads = 0

        @property
        def scale(self):
            self.reads += 1
            return float(self.reads)

    local = Plain()

    def f(x):
        return x * local.scale

    g = anfora.jit(f)
    with or_refused():
        assert g(1.0) == 2.0
        local = Counting()
        assert (g(1.0), local.reads) == (1.0, 1)


def test_attribute_made_on_demand_twice():
    local = threading.local()

    def f(x):
        if not hasattr(local, "a"):
            local.a = 4.0
        return x * local.a

    g = anfora.jit(f)
    with or_refused():
        assert [g(1.5), g(1.5)] == [6.0, 6.0]
        del local.a
        assert g(2.0) == 8.0


# Ops that only look pure


def test_solver_steps_once():
    def make():
        return scipy.integrate.RK45(lambda t, y: -y, 0.0, [1.0], 10.0, max_step=0.1)

    def f(x, solver):
        message = solver.step()
        return x * solver.t if message is None else x

    with or_refused():
        assert anfora.jit(f)(1.5, make()) == f(1.5, make())


def test_sparse_matrix_is_not_changed_early():
    def make():
        return scipy.sparse.coo_array(([1.0, 2.0, 3.0], ([0, 0, 1], [0, 0, 1])))

    def f(x, matrix):
        stored = matrix.nnz
        return x * stored + matrix.count_nonzero()

    with or_refused():
        assert anfora.jit(f)(1.5, make()) == f(1.5, make())


def test_items_of_an_object_series_convert_once():
    reads = []

    class Sensor:
        def __float__(self):
            reads.append(1)
            return float(len(reads))

    def f(x, series):
        return x * series.astype(float).sum()

    with or_refused():
        assert (anfora.jit(f)(1.0, pd.Series([Sensor()])), len(reads)) == (1.0, 1)


# Writes by tainted code. `exec` keeps it in CPython.


def squared_share(normalise):
    def f(x):
        w = np.array([x, 1.0])
        normalise(w)
        return w[0] ** 2

    return f


def test_code_that_would_copy_a_read_only_array():
    def normalise(w):
        exec("w = np.require(w, float, 'W'); w /= w.sum()")

    with or_refused():
        assert anfora.value_and_grad(squared_share(normalise))(0.25) == pytest.approx((0.04, 0.256))


def test_code_that_would_catch_a_failed_write():
    def normalise(w):
        with contextlib.suppress(ValueError):
            exec("w /= w.sum()")

    with or_refused():
        assert anfora.value_and_grad(squared_share(normalise))(0.25) == pytest.approx((0.04, 0.256))


def test_code_that_would_wrap_a_failed_write():
    def normalise(w):
        try:
            exec("w /= w.sum()")
        except ValueError as error:
            raise RuntimeError("bad weights") from error

    with or_refused():
        assert anfora.value_and_grad(squared_share(normalise))(0.25) == pytest.approx((0.04, 0.256))


def test_kept_array_stays_writable():
    history = []

    def keep(w, history=history):
        exec("history.append(w)")

    def f(x):
        keep(np.array([x, 1.0]))
        return x * x

    with or_refused():
        assert anfora.grad(f)(0.25) == 0.5
        assert history[0].flags.writeable


def test_ufunc_at_with_a_factor_of_one():
    def scale(w, x):
        exec("np.multiply.at(w, [0], x)")

    def f(x):
        w = np.array([1.0, 2.0])
        scale(w, x)
        return w[0] * x

    with or_refused():
        assert anfora.grad(f)(1.0) == 2.0


# Objects that share a `__dict__`


def test_vars_passed_at_a_later_call():
    def f(x, state, fields):
        state.n += 1
        return x * fields["n"]

    g, state = anfora.jit(f), Obj(n=1)
    with or_refused():
        assert g(1.5, state, {"n": 4}) == 6.0
        assert g(1.5, state, vars(state)) == 4.5


def test_objects_that_share_their_dict():
    def f(x, a, b):
        a.n += 1
        return x * b.n

    a, b = Obj(n=1), Obj()
    b.__dict__ = a.__dict__
    with or_refused():
        assert anfora.jit(f)(1.5, a, b) == 3.0


# Counters


def test_counter_in_a_recursion():
    def descend(k, stats):
        stats.calls += 1
        return 1 if k <= 1 else descend(k - 1, stats) + 1

    stats = Obj(calls=0)
    with or_refused():
        assert (anfora.jit(descend)(3, stats), stats.calls) == (3, 3)


def test_counter_of_a_chosen_object():
    def f(x, a, b):
        chosen = a if x > 2 else b
        a.n += 1
        chosen.n += 10
        return x * a.n + b.n

    with or_refused():
        assert anfora.jit(f)(1.5, Obj(n=1), Obj(n=2)) == 15.0


def test_counter_beyond_64_bits():
    def f(x, state):
        state.n += 1
        return x * state.n

    with or_refused():
        assert anfora.jit(f)(1.5, Obj(n=2**70)) == 1.5 * (2**70 + 1)


# Classes and namespaces


def test_equal_namespaces():
    def f(x, a, b):
        return x * (2.0 if a == b else 1.0)

    with or_refused():
        assert anfora.jit(f)(1.5, SimpleNamespace(n=9), SimpleNamespace(n=9)) == 3.0


@pytest.mark.parametrize("base", [np.ndarray, float, Exception, threading.local])
def test_an_attribute_of_any_class_is_read_at_each_call(base):
    class Derived(base):
        scale = 2.0

    g = anfora.jit(lambda x: x * Derived.scale * getattr(Derived, "extra", 1.0))
    assert g(1.0) == 2.0
    Derived.scale = 3.0
    assert g(1.0) == 3.0
    Derived.extra = 2.0
    assert g(1.0) == 6.0


def test_a_table_is_in_step_with_its_objects_dict():
    def f(x, state, fields):
        state.items = [x, x]
        return len(fields["items"])

    state = Obj(items=[1.0])
    assert anfora.jit(f)(1.5, state, vars(state)) == 2


def test_a_returned_view_of_a_copied_argument_is_refused():
    with pytest.raises(anfora.CompileError, match="copy of an input"):
        anfora.jit(lambda a: memoryview(a))(np.ones(3))
    assert anfora.jit(lambda a: memoryview(a.copy()))(np.ones(3))[0] == 1.0
