"""Effects in CPython happen once and in order, and each side sees what the other wrote."""

import collections
import contextlib
import logging
import signal
import threading
import traceback
import warnings

import numpy as np
import pytest

import anfora
from tests.frontend.host.foreign import foreign

X = np.linspace(0.1, 1.0, 3)
EVENTS = []
log = logging.getLogger("tests.effects")


@foreign
def tick(label):
    """Gives another number, and now and then another type, each time."""
    EVENTS.append(label)
    return len(EVENTS) if len(EVENTS) % 3 else len(EVENTS) / 2


def effects_of(run):
    EVENTS.clear()
    return run(), list(EVENTS)


def ticking(x):
    y = x * tick("first")
    for n in range(4):
        y = np.sin(y) * tick(n)
    return y * tick("last")


def frozen(x):
    """`ticking`, with the numbers that `tick` gives from the start."""
    y = x * 1
    for factor in (2, 1.5, 4, 5):
        y = np.sin(y) * factor
    return y * 3.0


def total(f):
    return lambda x: np.sum(f(x))


def pulled_twice(f):
    pullback = anfora.vjp(f, X)[1]
    return pullback(X)[0] + pullback(2 * X)[0]


TRANSFORMS = {
    "jit": lambda f: anfora.jit(f)(X),
    "grad": lambda f: anfora.grad(total(f))(X),
    "jvp": lambda f: anfora.jvp(f, (X,), (X,))[1],
    "vjp": pulled_twice,
    "forward": lambda f: anfora.jacobian(f, mode="forward")(X),
    "reverse": lambda f: anfora.jacobian(f, mode="reverse")(X),
    "wide": lambda f: anfora.jacobian(f, mode="forward")(np.linspace(0, 1, 11)),
    "hessian": lambda f: anfora.hessian(total(f))(X),
    "hvp": lambda f: anfora.hvp(total(f))(X, X),
    "checkpoint": lambda f: anfora.grad(total(anfora.checkpoint(f)))(X),
    "budget": lambda f: anfora.grad(total(anfora.checkpoint(f, memory=0)))(X),
    "vjp within": lambda f: anfora.jit(lambda x: anfora.vjp(f, x)[1](x)[0])(X),
    "kink": lambda f: anfora.hessian(lambda x: np.sum(f(x)) + np.linalg.norm(x - X) ** 3)(X),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_once_and_in_order_under_each_transform(name):
    result, events = effects_of(lambda: TRANSFORMS[name](ticking))
    assert events == ["first", 0, 1, 2, 3, "last"]
    np.testing.assert_allclose(result, TRANSFORMS[name](frozen), rtol=1e-12, atol=1e-15)


def test_vmap_makes_them_for_each_row():
    rows = np.array([X, 2 * X])
    got = effects_of(lambda: anfora.vmap(ticking)(rows))
    want = effects_of(lambda: [ticking(row) for row in rows])
    np.testing.assert_allclose(got[0], want[0], rtol=1e-12)
    assert got[1] == want[1]


def test_a_trap_does_not_repeat_writes_or_prints(capsys):
    def step(x, history, counts):
        x += 1
        history.append(x[0])
        counts["calls"] += 1
        print("before", x[0])
        x *= tick("a") + tick("b") + tick("c")
        print("after")

    def run(function):
        args = X.copy(), [], {"calls": 0}
        events = effects_of(lambda: [function(*args) for _ in range(3)])
        return args[0].tolist(), args[1:], events, capsys.readouterr().out

    assert run(anfora.jit(step)) == run(step)


class Model:
    def __init__(self):
        self.rate, self.seen, self.table = 1.0, [], np.ones(3)


@foreign
def observe(model):
    model.seen.append((model.rate, model.table.tolist()))


@foreign
def double(model):
    model.rate *= 2
    model.table *= 2


def test_each_side_sees_the_others_writes():
    def run(model):
        total = 0.0
        for _ in range(3):
            model.rate += 1
            model.table[0] += 1
            observe(model)
            double(model)
            total += model.rate * model.table.sum()
        return total

    compiled, ours, theirs = anfora.jit(run), Model(), Model()
    for _ in range(2):
        assert compiled(ours) == run(theirs)
        assert (ours.rate, ours.seen) == (theirs.rate, theirs.seen)
        np.testing.assert_array_equal(ours.table, theirs.table)


LEVEL = 1.0


@foreign
def raise_level():
    global LEVEL
    LEVEL += 1


def test_a_global_that_the_host_changes(monkeypatch):
    def run(x):
        before = LEVEL
        raise_level()
        return x * before + 10 * x * LEVEL

    monkeypatch.setitem(globals(), "LEVEL", 1.0)
    compiled = anfora.grad(run)
    assert [compiled(1.0), compiled(1.0), LEVEL] == [21.0, 32.0, 3.0]


def test_a_cache_that_the_host_fills():
    cache = {}
    load = foreign(lambda: cache.update(scale=3.0))

    def run(x):
        if "scale" not in cache:
            load()
        return x * cache["scale"]

    compiled = anfora.grad(run)
    assert [compiled(1.0), compiled(1.0)] == [3.0, 3.0]
    cache.clear()
    assert compiled(1.0) == 3.0


def test_logging_follows_the_level_and_names_the_line(caplog):
    def run(x):
        log.debug("at %s", x)
        log.info(f"sum {x.sum():.2f} of {x}")
        return np.sum(x * x)

    compiled = anfora.grad(run)
    for level in (logging.WARNING, logging.DEBUG, logging.INFO, logging.WARNING):
        found = []
        for function in (run, compiled):
            caplog.clear()
            with caplog.at_level(level, log.name):
                function(X)
            found.append([(x.getMessage(), x.lineno, x.funcName) for x in caplog.records])
        assert found[0] == found[1]


def test_a_disabled_logger_is_no_host_op():
    def run(x):
        log.debug("at %s", x)
        return np.sum(x * x)

    assert "call_host" not in anfora.explain(anfora.grad(run), X).ir("source")


def test_a_call_that_only_sets_up_the_root_logger_need_not_come_again(monkeypatch):
    def run(x):
        logging.debug("starting")
        return np.sum(x * x) * tick("a") * tick("b") * tick("c")

    monkeypatch.setattr(logging.root, "handlers", [])
    EVENTS.clear()
    assert np.allclose(anfora.grad(run)(X), 6 * X)
    assert (EVENTS, len(logging.root.handlers)) == (["a", "b", "c"], 1)


class OwnError(Exception):
    pass


@foreign
def fail():
    raise OwnError("from the host")


def test_an_exception_of_the_host_keeps_its_traceback():
    def inner(x):
        return x * fail()

    def outer(x):
        return inner(x)

    def frames(function):
        with pytest.raises(OwnError) as caught:
            function(1.0)
        found = traceback.extract_tb(caught.value.__traceback__)
        return [(x.name, x.lineno) for x in found if x.filename == __file__][1:]

    assert frames(anfora.grad(outer)) == frames(outer)


class Manager:
    __enter__ = foreign(lambda self: EVENTS.append("enter"))
    __exit__ = foreign(lambda self, cls, error, _: EVENTS.append(cls) or cls is IndexError)


make_manager = foreign(Manager)


@pytest.mark.parametrize("n", [0, 5])
def test_a_context_of_the_host_sees_a_compiled_exception(n):
    def run(x, n):
        y = -1.0
        with make_manager():
            y = x[n] * tick("within")
        return y

    assert effects_of(lambda: anfora.jit(run)(X, n)) == effects_of(lambda: run(X, n))


def test_a_context_is_left_when_the_code_within_is_refused():
    lock = threading.Lock()

    def run(x):
        with lock:
            return x * float(repr(x))

    with pytest.raises(anfora.CompileError):
        anfora.grad(run)(1.5)
    assert not lock.locked()


def test_redirected_output(capsys):
    def run(x):
        with contextlib.redirect_stdout(None):
            print("hidden", x)
        print("shown", x)

    anfora.jit(run)(1.5)
    assert capsys.readouterr().out == "shown 1.5\n"


def test_ctrl_c_within_the_host():
    interrupt = foreign(lambda n: n == 5 and signal.default_int_handler(signal.SIGINT, None))

    def run(x):
        for n in range(100):
            x[0] += 1
            interrupt(n)

    compiled = anfora.jit(run)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            compiled(x := np.zeros(1))
        assert x[0] == 6


def test_threads_have_journals_of_their_own():
    local = threading.local()

    def run(x):
        return np.sum(x * x) * local.scale

    compiled, results = anfora.grad(run), {}

    def work(scale):
        local.scale = scale
        results[scale] = [compiled(X) for _ in range(50)]

    threads = [threading.Thread(target=work, args=[scale]) for scale in (1, 2.5, 3, np.float32(4))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 4
    for scale, found in results.items():
        np.testing.assert_allclose(found, [2 * X * scale] * 50)


def test_the_host_may_call_compiled_code():
    inner = anfora.jit(lambda n: tick(n) * 2)
    relay = foreign(inner)
    assert effects_of(lambda: anfora.grad(lambda x: x * relay(1) * relay(2))(1.0)) == (8.0, [1, 2])


def test_a_late_refusal_does_not_repeat_an_effect():
    def helper(n):
        tick("once")
        found = np.zeros(n) if tick("twice") > n else {"a": 1}
        while len(found) < 3:
            found = [found, *found]
        return len(found)

    def run(x, n):
        return x * helper(n)

    EVENTS.clear()
    with pytest.raises(anfora.CompileError, match="already had its effects"):
        anfora.jit(run)(2.0, 1)
    assert EVENTS == ["once", "twice"]


def test_a_warning_is_given_once_and_in_full():
    def run(x):
        warnings.warn(f"at {x}", stacklevel=1)
        return x * tick(0)

    with pytest.warns(UserWarning) as caught:
        anfora.jit(run)(X)
    assert [(str(x.message), x.filename) for x in caught] == [(f"at {X}", __file__)]


def test_object_that_is_a_mapping_costs_no_more_compilations(compilations):
    table = collections.UserDict(scale=2.0)

    def run(x):
        return x * table["scale"] * tick(0) * tick(1) * tick(2) * tick(3)

    (result, _), (expected, _) = (effects_of(lambda f=f: f(1.5)) for f in (anfora.jit(run), run))
    assert result == expected
    assert sum(request.rehearsed is not None for request in compilations) == 1


def test_a_context_is_entered_only_for_code_that_may_warn():
    def within(x):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.warn("hidden", stacklevel=1)
        return x

    def beside(x):
        with np.errstate(divide="ignore"):
            x = 1 / x
        return x * tick(0)

    with warnings.catch_warnings(action="error"):
        assert anfora.jit(within)(1.0) == 1.0
    assert "errstate" not in str(anfora.explain(anfora.jit(beside), X))
