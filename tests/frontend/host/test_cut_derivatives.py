"""A path from an active value to the result that goes through CPython is never left out."""

import decimal
import io
import json
import logging
import os
import pickle
import queue
import struct
import time
import warnings

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import anfora
from tests.frontend.host.foreign import foreign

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


DERIVATIVES = {
    "grad": (lambda f: anfora.grad(f)(1.5), 3.0),
    "jvp": (lambda f: anfora.jvp(f, (1.5,), (1.0,))[1], 3.0),
    "vjp": (lambda f: anfora.vjp(f, 1.5)[1](1.0)[0], 3.0),
    "hessian": (lambda f: anfora.hessian(f)(1.5), 2.0),
    "checkpoint": (lambda f: anfora.grad(anfora.checkpoint(f))(1.5), 3.0),
}


@pytest.mark.parametrize("how", DERIVATIVES)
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
        assert __file__ in str(error)
    else:
        assert found == pytest.approx(expected)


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
