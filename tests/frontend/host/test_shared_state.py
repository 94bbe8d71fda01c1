"""Host ops and compiled code agree on the caller's state, by whatever way each gets at it."""

import functools
import gc
import itertools
import logging
import sys
import weakref

import numpy as np
import pytest

import anfora
from tests.frontend.host.foreign import foreign

LEVEL, ARRAY = 1.0, np.ones(2)


class Box:
    def __init__(self, value):
        self.value = value


@pytest.fixture(autouse=True)
def _fresh_state():
    global LEVEL
    LEVEL = ARRAY[:] = 1.0


@pytest.mark.parametrize(
    "results",
    [(1, True, 0, False), (range(0), range(1, 1)), (frozenset([1]), frozenset([1.0]))],
    ids=repr,
)
def test_results_that_are_equal_but_not_alike(results):
    following = foreign(itertools.cycle(results).__next__)
    compiled = anfora.jit(lambda: following())
    assert repr(tuple(compiled() for _ in results)) == repr(results)


def test_arguments_are_let_go():
    nothing = foreign(lambda: None)

    @anfora.jit
    def f(x):
        nothing()
        return x[0]

    argument = weakref.ref(x := np.ones(2))
    assert f(x) == f(x) == 1.0
    del x
    gc.collect()
    assert argument() is None


@pytest.mark.parametrize(
    "read",
    [
        lambda: globals()["LEVEL"],
        lambda: eval("LEVEL"),
        lambda: vars(sys.modules[__name__])["LEVEL"],
    ],
)
def test_a_global_that_is_read_by_reflection(read):
    read = foreign(read)

    def f():
        global LEVEL
        LEVEL += 1
        return read()

    assert anfora.jit(f)() == 2.0


def test_an_array_beyond_many_objects():
    many = [*([n] for n in range(20_000)), [[ARRAY]]]
    bump = foreign(lambda: many[-1][0][0].fill(5.0))

    def f():
        before = ARRAY[0]
        bump()
        return before, ARRAY[0]

    assert anfora.jit(f)() == (1.0, 5.0)


def test_state_that_one_op_leaves_for_another():
    registry, box = [], Box(np.ones(1))
    register = foreign(lambda: registry.append(box))
    bump = foreign(lambda: [np.add(x.value, 1, out=x.value) for x in registry].clear())

    def f(count):
        total = 0.0
        for _ in range(count):
            bump()
            total += box.value[0]
            register()
        return total

    assert anfora.jit(f)(3) == 1 + 2 + 4


def test_a_cache_is_filled_in_its_turn():
    level = functools.cache(lambda: LEVEL)
    configure = foreign(lambda: globals().update(LEVEL=2.0))

    def f():
        configure()
        return level()

    assert anfora.jit(f)() == level() == 2.0


def test_a_handler_of_logs_reads_and_writes():
    box, seen = Box(1.0), Box(0.0)

    class Handler(logging.Handler):
        def emit(self, record):
            seen.value = box.value

    (log := logging.Logger("own")).addHandler(Handler())

    def f():
        box.value += 1
        log.error("now")
        return seen.value

    assert anfora.jit(f)() == 2.0


def test_an_exit_keeps_the_writes_and_runs_finally():
    leave = foreign(lambda: sys.exit(3))

    def f(steps):
        steps.append(1)
        try:
            leave()
        except Exception:
            steps.append(-1)
        finally:
            steps.append(2)

    with pytest.raises(SystemExit, match="3"):
        anfora.jit(f)(steps := [0])
    assert steps == [0, 1, 2]


@foreign
def shift(target, source):
    for n in range(len(target)):
        target[n] = source[n]


def test_operands_that_overlap_are_not_written_apart():
    compiled, x = anfora.jit(lambda a, b: shift(a, b)), np.arange(4.0)
    compiled(x[::2], x[1::2])
    assert x.tolist() == [1, 1, 3, 3]
    with pytest.raises(anfora.CompileError, match="in two ways"):
        compiled(x[1:], x[:-1])


def test_an_operand_that_the_op_also_reads_as_a_global():
    write_then_read = foreign(lambda x: (x.fill(5.0), ARRAY[0])[1])
    with pytest.raises(anfora.CompileError, match="in two ways"):
        anfora.jit(lambda: write_then_read(ARRAY))()


def test_an_operand_that_is_written_and_taken_from_its_dict():
    book = {"x": np.zeros(1)}
    take = foreign(lambda x: (x.fill(1.0), book.pop("x"))[0])
    with pytest.raises(anfora.CompileError):
        anfora.jit(lambda: take(book["x"]))()


give, set_to = foreign(lambda: ARRAY), foreign(lambda x: ARRAY.fill(x))


def restored_by_the_host():
    given = give()
    set_to(2.0)
    seen = given[0]
    set_to(1.0)
    return seen


def restored_by_compiled_code():
    given = give()
    ARRAY[0] = 2.0
    seen = given[0]
    ARRAY[0] = 1.0
    return seen


@pytest.mark.parametrize("function", [restored_by_the_host, restored_by_compiled_code])
def test_a_change_to_a_given_array_that_is_later_undone(function):
    with pytest.raises(anfora.CompileError, match="an array"):
        anfora.jit(function)()


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: np.zeros(1), lambda box: box.value.fill(1.0)),
        (lambda: [0.0], lambda box: box.value.append(1.0)),
        (lambda: Box(0.0), lambda box: setattr(box.value, "value", 1.0)),
    ],
)
def test_a_write_to_what_compiled_code_made_is_not_lost(make, change):
    box = Box(make())
    look, run = foreign(lambda: box.value is None), foreign(lambda: change(box))

    def f(changes):
        box.value = make()
        return run() if changes else look()

    assert anfora.jit(f)(False) is False
    with pytest.raises(anfora.CompileError, match="that compiled code made"):
        anfora.jit(f)(True)


def test_arrays_that_overlap_on_one_path_are_not_written_apart():
    @foreign
    def shift(target, source):
        for n in range(len(target)):
            target[n] = source[n]

    def run(x):
        first, second = x + 0, x * 2
        chosen = first if x[0] > 0 else second
        shift(chosen[1:], first[:-1])
        return chosen

    with pytest.raises(anfora.CompileError):
        anfora.jit(run)(np.arange(1.0, 5.0))
