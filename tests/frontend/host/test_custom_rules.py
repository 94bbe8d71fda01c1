"""A custom rule covers its function's result, and not what that function leaves in CPython."""

import types

import numpy as np
import pandas as pd
import pytest

import anfora
from tests.frontend.host.foreign import foreign


class Box:
    value = 0.0


STORE, BUFFER, BOX, LAST = {}, np.zeros(1), Box(), 0.0
echo = foreign(lambda x: x + 0)
put, get = foreign(lambda x: STORE.update(x=x)), foreign(lambda: STORE["x"])
put_in_buffer, read_box = foreign(lambda x: BUFFER.fill(x)), foreign(lambda: BOX.value)
put_in_global, get_array = foreign(lambda x: globals().update(LAST=x)), foreign(lambda: +BUFFER)


def put_in_box(x):
    BOX.value = x


def square_by_jvp(effect):
    square = anfora.custom_jvp(lambda x: (effect(x), x * x)[1])
    square.defjvp(lambda at, d: (square(*at), 2 * at[0] * d[0]))
    return square


def square_by_vjp(effect):
    square = anfora.custom_vjp(lambda x: (effect(x), x * x)[1])
    square.defvjp(lambda x: (square(x), x), lambda x, d: (2 * x * d,))
    return square


@pytest.mark.parametrize("with_rule", [square_by_jvp, square_by_vjp])
@pytest.mark.parametrize(
    ("leave", "find"),
    [
        (put, get),
        (put, lambda: STORE["x"]),
        (put, lambda: echo(get())),
        (lambda x: put(echo(x)), get),
        (put_in_buffer, lambda: BUFFER[0]),
        (put_in_buffer, lambda: get_array()[0]),
        (put_in_global, lambda: LAST),
        (put_in_box, read_box),
        (lambda x: put_in_box(echo(x)), lambda: BOX.value),
    ],
)
def test_what_is_left_behind_must_not_reach_the_result(with_rule, leave, find):
    STORE["x"] = BUFFER[0] = BOX.value = 0.0
    square = with_rule(leave)
    with pytest.raises(anfora.CompileError, match="custom rule"):
        anfora.grad(lambda x: square(x) + find())(1.5)


@pytest.mark.parametrize("with_rule", [square_by_jvp, square_by_vjp])
def test_what_is_left_behind_may_be_held_still(with_rule):
    square = with_rule(put)
    assert anfora.grad(lambda x: square(x) + x * anfora.stop_gradient(get()))(2.5) == 7.5


def test_an_object_among_the_results_has_no_rule():
    solve = anfora.custom_jvp(lambda x: (x * x, report(x)))
    report = foreign(lambda x: types.SimpleNamespace(half=x / 2))
    solve.defjvp(lambda at, d: (solve(*at), (2 * at[0] * d[0], None)))
    with pytest.raises(anfora.CompileError, match="custom rule"):
        anfora.grad(lambda x: solve(x)[1].half * x)(1.5)
    assert anfora.grad(lambda x: solve(x)[0])(1.5) == 3.0


def test_a_rule_may_read_what_was_left_but_is_then_not_differentiated():
    square = anfora.custom_jvp(lambda x: (put(x), x * x)[1])
    square.defjvp(lambda at, d: (square(*at), 2 * get() * d[0]))
    assert anfora.grad(lambda x: square(square(x)))(1.5) == 4 * 1.5**3
    with pytest.raises(anfora.CompileError, match="custom rule left there"):
        anfora.grad(anfora.grad(square))(1.5)


def test_data_that_the_function_cannot_reach_may_still_come_from_cpython():
    square, table = square_by_jvp(put), pd.DataFrame({"arm": [1, 1, 2], "seen": [1.0, 2.0, 4.0]})

    def misfit(x):
        total = 0.0
        for _, arm in table.groupby("arm"):
            total += square(x) * arm["seen"].to_numpy().sum()
        return total

    assert anfora.grad(misfit)(1.5) == 21.0
