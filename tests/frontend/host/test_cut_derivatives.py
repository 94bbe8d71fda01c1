"""A path from an active value to the result that goes through CPython is never left out."""

import contextlib
import decimal
import fractions
import functools
import io
import json
import logging
import os
import pickle
import queue
import struct
import sys
import threading
import time
import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.ndimage
import scipy.optimize
import scipy.special

import anfora
from tests.frontend.host.foreign import foreign
from tests.support.marks import quick_only

HIDDEN = []


def hidden(function):
    """Each of these is `x * x`, by a road through CPython."""
    HIDDEN.append(function)
    return function


class Box:
    def __init__(self, value=0.0):
        self.value = value


BOX, STORE, BUFFER, LAST = Box(), {}, np.zeros(1), 0.0
echo = foreign(lambda x: x + 0)
put, get = foreign(lambda x: STORE.update(x=x)), foreign(lambda: STORE["x"])
put_in_box, read_box = foreign(lambda x: setattr(BOX, "value", x)), foreign(lambda: BOX.value)
put_in_buffer, read_buffer = foreign(lambda x: BUFFER.fill(x)), foreign(lambda: BUFFER[0])
put_in_global, read_global = foreign(lambda x: globals().update(LAST=x)), foreign(lambda: LAST)
fill, call = foreign(lambda array, x: array.fill(x)), foreign(lambda f: f())


@hidden
def through_a_result(x):
    return x * struct.unpack("d", struct.pack("d", x))[0]


@hidden
def through_text(x):
    return x * float(repr(float(x)))


@hidden
def through_formatted_text(x):
    return x * json.loads(f"[{x:.17g}]")[0]


@hidden
def through_an_exact_number(x):
    return x * float(decimal.Decimal(x))


@hidden
def through_an_object(x):
    waiting = queue.SimpleQueue()
    waiting.put(x)
    return x * waiting.get()


@hidden
def through_a_stream(x):
    print(float(x), file=(stream := io.StringIO()))
    return x * float(stream.getvalue())


@hidden
def through_state_of_the_host(x):
    put(x)
    return x * get()


@hidden
def through_a_dict_that_the_host_fills(x):
    put(x)
    return x * STORE["x"]


@hidden
def through_an_attribute_that_the_host_sets(x):
    put_in_box(x)
    return x * BOX.value


@hidden
def through_an_attribute_that_the_host_reads(x):
    BOX.value = x
    return x * read_box()


@hidden
def through_a_pickled_attribute(x):
    BOX.value = x
    return x * pickle.loads(pickle.dumps(vars(BOX)))["value"]


@hidden
def through_a_buffer_that_the_host_fills(x):
    put_in_buffer(x)
    return x * BUFFER[0]


@hidden
def through_a_buffer_that_the_host_reads(x):
    BUFFER[0] = x
    return x * read_buffer()


@hidden
def through_a_global_that_the_host_sets(x):
    put_in_global(x)
    return x * LAST


@hidden
def through_a_global_that_the_host_reads(x):
    global LAST
    LAST = x
    return x * read_global()


@hidden
def through_a_local_array(x):
    fill(array := np.zeros(1), x)
    return x * array[0]


@hidden
def through_a_later_write(x):
    buffer = np.zeros(1)
    view = memoryview(buffer)
    buffer[0] = x
    return x * view[0]


@hidden
def through_a_closure(x):
    return x * call(lambda: x + 0)


@hidden
def through_a_variable_that_a_closure_reads_later(x):
    y = 0.0
    put(lambda: y)
    y = x
    return x * get()()


@hidden
def through_a_list_that_is_kept(x):
    put(items := [0.0])
    items[0] = x
    return x * get()[0]


@hidden
def through_an_object_that_is_kept(x):
    put(box := Box())
    box.value = x
    return x * get().value


@hidden
def through_an_exception(x):
    try:
        foreign_raise(x)
    except KeyError as error:
        return x * error.args[0]


@foreign
def foreign_raise(x):
    raise KeyError(x + 0)


@hidden
def through_a_compiled_exception(x):
    try:
        raise KeyError(x)
    except KeyError as error:
        return x * error.args[0]


@hidden
def through_two_calls(x):
    return x * echo(2 * echo(x / 2))


@hidden
def through_the_next_trip(x):
    y = 0.0
    for n in range(int(x) + 20):
        y = get() if n else y
        put(x)
    return x * y


@hidden
def through_the_environment(x):
    os.environ["ANFORA_TEST_VALUE"] = repr(float(x))
    return x * float(os.environ.pop("ANFORA_TEST_VALUE"))


@hidden
def through_an_iterator(x):
    return x * sum(value for value in call(lambda: iter([x + 0])))


@hidden
def through_a_solver(x):
    return x * scipy.optimize.golden(lambda y: (y - x) ** 2)


@hidden
def through_a_complex_number(x):
    return x * echo(x * 1j).imag


@hidden
def through_an_array_of_objects(x):
    return x * np.array([x, None])[0]


@hidden
def through_a_recorded_warning(x):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.warn(f"{x:.17g}", stacklevel=1)
    return x * float(str(caught[0].message))


rescale = foreign(lambda array: array.__imul__(1.5 / array[0]))


def test_a_write_that_changes_no_number_is_refused():
    def run(x):
        rescale(y := x.copy())
        return y[1]

    with pytest.raises(anfora.CompileError, match="derivative passes through"):
        anfora.grad(run)(np.array([1.5, 2.0]))


LOCAL, LARGE = threading.local(), dict.fromkeys(map(str, range(500)), 1.5)
LOCAL.value = 1.5
put_in_large = foreign(lambda x: LARGE.update({"7": x + 0}))


@hidden
def through_a_threads_own_state(x):
    LOCAL.value = x
    return x * LOCAL.value


@hidden
def through_a_large_dict(x):
    put_in_large(x)
    return x * LARGE["7"]


class Keeper(logging.Handler):
    def emit(self, record):
        STORE["x"] = record.args[0]


KEEPING = logging.getLogger("tests.keeping")
KEEPING.addHandler(Keeper())
KEEPING.propagate = False


@hidden
def through_a_handler_of_logs(x):
    KEEPING.error("%s", x)
    return x * get()


@hidden
def through_a_ratio(x):
    numerator, denominator = float(x).as_integer_ratio()
    return x * numerator / denominator


@hidden
def through_a_key(x):
    return x * float(next(iter(keyed(x))))


keyed = foreign(lambda x: {repr(float(x)): 1})


@hidden
def through_a_global_that_is_first_read_after_a_trap(x):
    return x * LAST if put_in_global(x) is None else x


@hidden
def through_a_module_that_is_found_by_name(x):
    return x * LAST if put_in_module(x) is None else x


put_in_module = foreign(lambda x: setattr(sys.modules[__name__], "LAST", x))


@hidden
def through_an_attribute_of_a_function(x):
    return x * keyed.value if put_on_function(x) is None else x


keyed.value, put_on_function = 0.0, foreign(lambda x: setattr(keyed, "value", x))


@hidden
def through_a_global_that_no_code_names(x):
    global LAST
    LAST = x
    return x * read_by_name("LAST")


read_by_name = foreign(lambda name: globals()[name])
OUTER = Box(Box())


@hidden
def through_an_attribute_that_no_code_names(x):
    OUTER.value.value = x
    return x * pickle.loads(pickle.dumps(OUTER)).value.value


@hidden
def through_an_attribute_beyond_many_objects(x):
    BOX.value = x
    return x * read_last()


MANY = [*([n] for n in range(20_000)), [[BOX]]]
read_last = foreign(lambda: MANY[-1][0][0].value)


@hidden
def through_a_host_value_in_the_callers_object(x):
    EXACT.value = fractions.Fraction(x)
    return x * read_exact()


EXACT, read_exact = Box(fractions.Fraction(0)), foreign(lambda: float(EXACT.value))


@hidden
def through_an_array_in_the_callers_list(x):
    HISTORY.append(np.array([x]))
    return x * read_history()


HISTORY, read_history = [np.zeros(1)], foreign(lambda: HISTORY[-1][0])


@hidden
def through_memory_that_is_no_array(x):
    OVER_BYTES[0] = x
    return x * read_bytes()


BYTES = bytearray(8)
OVER_BYTES, read_bytes = np.frombuffer(BYTES), foreign(lambda: struct.unpack("d", BYTES)[0])


@hidden
def through_an_array_that_the_host_gave(x):
    given = get_buffer()
    put_in_buffer(x)
    return x * given[0]


get_buffer = foreign(lambda: BUFFER)


@hidden
def through_an_output_that_is_already_right(x):
    scipy.ndimage.grey_dilation(np.array([x]), size=1, output=BUFFER)
    return x * BUFFER[0]


@hidden
def through_a_method_that_changes_a_scipy_object(x):
    line = scipy.interpolate.BarycentricInterpolator([-1.0, 0.0], [0.0, 0.0])
    line.add_xi([1.0], [x])
    return x * float(line(1.0))


def stashing_residual(y, x):
    STORE["x"] = x
    return y - 1


VECTORISED, CACHED = np.vectorize(stashing_residual), functools.lru_cache(0)(stashing_residual)


@hidden
def through_a_callable_object_in_a_solver(x):
    return x * get() if scipy.optimize.toms748(VECTORISED, 0.0, 3.0, args=(x,)) else x


@hidden
def through_a_cached_function_in_a_solver(x):
    return x * get() if scipy.optimize.toms748(CACHED, 0.0, 3.0, args=(x,)) else x


@hidden
def through_a_function_within_a_solvers_options(x):
    constraints = [{"type": "eq", "fun": stashing_residual, "args": (x,)}]
    found = scipy.optimize.minimize(np.sum, np.ones(1), method="COBYLA", constraints=constraints)
    return x * get() if found.success else x


@hidden
def through_an_expanded_path(x):
    os.environ["ANFORA_TEST_VALUE"] = repr(float(x))
    text = os.path.expandvars("$ANFORA_TEST_VALUE")
    del os.environ["ANFORA_TEST_VALUE"]
    return x * float(text)


@hidden
def through_a_replaced_stdout(x):
    usual, sys.stdout = sys.stdout, io.StringIO()
    print(x)
    stream, sys.stdout = sys.stdout, usual
    return x * float(stream.getvalue())


DERIVATIVES = {
    "grad": (lambda f: anfora.grad(f)(1.5), 3.0),
    "jvp": (lambda f: anfora.jvp(f, (1.5,), (1.0,))[1], 3.0),
    "vjp": (lambda f: anfora.vjp(f, 1.5)[1](1.0)[0], 3.0),
    "hessian": (lambda f: anfora.hessian(f)(1.5), 2.0),
    "checkpoint": (lambda f: anfora.grad(anfora.checkpoint(f))(1.5), 3.0),
}


@pytest.mark.parametrize("how", quick_only(["grad", "jvp"], DERIVATIVES))
@pytest.mark.parametrize("function", HIDDEN)
@pytest.mark.parametrize("is_stale", [False, True])
def test_right_or_refused(function, how, is_stale):
    """A stale value hides that the host has changed anything."""
    global LAST
    STORE["x"] = BOX.value = BUFFER[0] = LAST = 1.5 if is_stale else 0.0
    derivative, expected = DERIVATIVES[how]
    try:
        found = derivative(function)
    except anfora.CompileError as error:
        assert __file__ in str(error) and "has a fault" not in str(error)
    else:
        assert found == pytest.approx(expected)


def test_a_callback_cannot_read_an_active_array_from_the_callers_list():
    def f(x):
        HISTORY.append(np.array([x]))
        return x * anfora.pure_callback(lambda: HISTORY[-1][0], 0.0)

    with pytest.raises(anfora.CompileError, match="callback"):
        anfora.grad(f)(1.5)


def test_the_refusal_names_both_lines():
    with pytest.raises(anfora.CompileError) as caught:
        anfora.grad(through_state_of_the_host)(1.5)
    first = through_state_of_the_host.__code__.co_firstlineno
    assert all(f"py:{first + n}," in str(caught.value) for n in (2, 3))


def looks_then_reads_a_clock(x):
    began = time.perf_counter()
    logging.getLogger("tests.quiet").error("at %s after %s", x, time.perf_counter() - began)
    return x * x * scipy.special.roots_legendre(1)[1][0] / 2


def reads_before_it_tells(x):
    y = x * x * echo(1.0)
    put(y)
    return y


def stops_the_gradient(x):
    return x * x + 0 * x * echo(anfora.stop_gradient(x))


def only_steers(x):
    return x * x if echo(x) > 1 else x


def gives_it_back(x):
    return x * foreign_same(x)


foreign_same = foreign(lambda x: x)


@pytest.mark.parametrize(
    "function",
    [
        looks_then_reads_a_clock,
        reads_before_it_tells,
        stops_the_gradient,
        only_steers,
        gives_it_back,
    ],
)
def test_a_path_that_cuts_nothing_is_not_refused(function):
    assert anfora.grad(function)(1.5) == pytest.approx(3.0)


def test_an_auxiliary_result_may_come_from_the_host():
    gradient, aux = anfora.grad(lambda x: (x * x, echo(x)), has_aux=True)(1.5)
    assert (gradient, aux) == (3.0, 1.5)


def test_a_write_of_the_same_numbers_beyond_many_objects_is_refused():
    stale = np.array([1.5])
    many = [*([n] for n in range(20_000)), [[stale]]]
    put = foreign(lambda x: many[-1][0][0].fill(x))

    def run(x):
        put(x)
        return x * stale[0]

    with pytest.raises(anfora.CompileError, match="an array that the compiled code reads later"):
        anfora.grad(run)(1.5)


@pytest.mark.parametrize("way", ["path", "name", "print", "other file"])
def test_a_number_that_is_read_back_from_a_log_is_refused(way, tmp_path):
    path, other = tmp_path / "fit.log", tmp_path / "scale.txt"
    other.write_text("2.0")
    log, name = logging.Logger("fit"), str(path)
    log.addHandler(handler := logging.FileHandler(path))

    def run(x):
        if way == "print":
            with open(name, "w") as file:
                print(x, file=file)
        else:
            log.error("%r", x)
        if way == "name":
            with open(name) as file:
                return x * float(file.read())
        return x * float((other if way == "other file" else path).read_text())

    with contextlib.closing(handler):
        if way == "other file":
            assert anfora.grad(run)(1.5) == 2.0
        else:
            with pytest.raises(anfora.CompileError, match="comes back from CPython"):
                anfora.grad(run)(1.5)


def test_what_a_custom_function_leaves_behind_must_not_reach_the_result():
    state = Box(1.0)

    @anfora.custom_jvp
    def root(x):
        y = state.value
        for _ in range(30):
            y = (y + x / y) / 2
        state.value = y
        return y

    @root.defjvp
    def _(primals, tangents):
        y = root(*primals)
        return y, tangents[0] / (2 * y)

    assert anfora.grad(lambda x: root(x) * root(x))(4.0) == pytest.approx(1.0)
    with pytest.raises(anfora.CompileError, match="leaves a differentiated value behind"):
        anfora.grad(lambda x: root(x) * state.value)(4.0)
