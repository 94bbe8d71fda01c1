"""Random draws against CPython: the same numbers, and the same state afterwards."""

import copy
import pickle
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.cluster.vq
import scipy.stats

import anfora
from anfora import config
from anfora.api.pullback import TapedMap
from anfora.autodiff import large_states
from anfora.boundary.journal import Journal
from anfora.frontend.host.running import HostOp
from anfora.ops import draws
from tests.support.marks import quick_one_in

pytestmark = pytest.mark.usefixtures("open_world")

X = np.array([0.5, 1.25, 2.0])
COV = np.array([[2.0, 0.3, 0.0], [0.3, 1.0, 0.1], [0.0, 0.1, 0.5]])


def generator():
    return np.random.default_rng(11)


def legacy():
    return np.random.RandomState(11)


def pythons():
    return random.Random(11)


def state_of(source):
    return pickle.dumps((source, np.random.get_state(), random.getstate()))


def outcome(function, make_source, x=X):
    """The result or the class of the error, and the state of every source afterwards."""
    np.random.seed(5)
    random.seed(5)
    source = make_source()
    try:
        result = function(copy.copy(x), source)
    except (ValueError, TypeError, OverflowError, ZeroDivisionError) as error:
        result = type(error)
    return result, state_of(source)


def assert_identical(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, (tuple, list)):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def assert_same(function, make_source):
    """The first call learns through traps, and the second does not."""
    (expected, state), compiled = outcome(function, make_source), anfora.jit(function)
    for _ in range(2):
        found, found_state = outcome(compiled, make_source)
        assert_identical(found, expected)
        assert found_state == state


def differences(function, make_source, step=1e-6):
    def at(x):
        return np.asarray(outcome(function, make_source, x)[0])

    return np.stack([(at(X + h) - at(X - h)) / (2 * step) for h in step * np.eye(len(X))], -1)


def assert_derivative(derivative, function, make_source):
    expected, state = differences(function, make_source), outcome(function, make_source)[1]
    for _ in range(2):
        found, found_state = outcome(derivative, make_source)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)
        assert found_state == state


@pytest.fixture
def python_calls(monkeypatch):
    """The host ops that have run, and the requests for a source."""
    calls, run, lent = [], HostOp.__call__, draws._lent
    monkeypatch.setattr(HostOp, "__call__", lambda *a, **k: calls.append(a) or run(*a, **k))
    monkeypatch.setattr(draws, "_lent", lambda *a: calls.append(a) or lent(*a))
    return calls


# Values


def moved_and_scaled(x, rng):
    return (
        *(rng.normal(), rng.normal(x[0], x[1]), rng.normal(x, 0.3), rng.normal(1, x, (2, 3))),
        *(rng.uniform(), rng.uniform(x[0], x[2], 4), rng.uniform(-x[:, None], x)),
        *(rng.exponential(x[1]), rng.exponential(x, size=[2, 3]), rng.rayleigh(x[0])),
        *(rng.laplace(x[0], x[1]), rng.gumbel(x, x[1]), rng.logistic(scale=x), rng.rayleigh(x)),
        *(rng.lognormal(x[0], x[1]), rng.lognormal(x[0], x[1], 200), rng.gamma(2.5, x[1])),
        *(rng.gamma([0.5, 1, 3], x), rng.gamma(0.3, x[0], 3), rng.multivariate_normal(x, COV, 2)),
    )


def standard(x, rng):
    return (
        *(rng.random(), rng.random(3), rng.random(()), rng.random((2, 0)), rng.random(x.shape)),
        *(rng.standard_normal(), rng.standard_normal((2, 3)), rng.standard_exponential(2)),
        *(rng.standard_gamma(x), rng.standard_gamma(2), rng.poisson(x[2]), rng.poisson(20 * x)),
        *(rng.poisson(30, 4), rng.normal(x.astype("f4"), True), rng.normal(size=())),
        *(rng.normal(np.array(2), np.nan), rng.random(int(4 * x[1]))),
        rng.normal(x[0], size=np.array([2, 2])) ** 2,
    )


def left_to_the_host(x, rng):
    y, cards = x.copy(), [1, 2, 3, 4]
    rng.shuffle(y)
    first = rng.normal()
    rng.shuffle(cards)
    picks = rng.choice(x, 2), rng.choice(3, p=x / x.sum()), rng.permutation(5)
    return y, first, cards, *picks, rng.beta(x[0], 2.0), rng.random(), rng.binomial(9, 0.3)


@pytest.mark.parametrize("make_source", [generator, legacy])
@pytest.mark.parametrize("function", [moved_and_scaled, standard, left_to_the_host])
def test_numpys_methods(function, make_source):
    assert_same(function, make_source)


@pytest.mark.parametrize("name", ["MT19937", "Philox", "SFC64", "PCG64DXSM"])
def test_each_bit_generator(name):
    def function(x, rng):
        return rng.integers(7), rng.normal(x), rng.permutation(4), rng.integers(9), rng.random()

    assert_same(function, lambda: np.random.Generator(getattr(np.random, name)(3)))


def test_integers():
    def function(x, rng):
        wide = rng.integers(2**32), rng.integers(-(2**40), 2**40, 3), rng.integers(2**63)
        others = rng.integers(5, dtype=np.int8), rng.integers([2, 9]), rng.integers(9, dtype=int)
        narrow = rng.integers(1), rng.integers(len(x), size=(2, 2)), rng.integers(0, size=0)
        return *wide, *others, *narrow, rng.integers(-3, 3, endpoint=True), rng.integers(5, size=())

    assert_same(function, generator)


def test_other_dtypes_and_outputs():
    def function(x, rng):
        rng.random(out=x)
        return x, rng.normal(), rng.standard_normal(3, np.float32), rng.random(dtype="f4")

    assert_same(function, generator)


def test_numpys_global_functions():
    uniform = np.random.uniform

    def function(x, _):
        first = np.random.randn(), np.random.rand(2, 2), np.random.normal(x), uniform(3, x[0])
        whole = (
            np.random.randint(7),
            np.random.randint(-(2**40), 2**40, 3),
            np.random.randint(2**32),
        )
        np.random.seed(8)
        return *first, *whole, np.random.randn(3), np.random.sample(2), np.random.random()

    assert_same(function, generator)


def with_pythons(x, rng):
    a, b = float(x[0]), float(x[1])
    moved = rng.gauss(a, b), rng.normalvariate(a, b), rng.uniform(a, b), rng.expovariate(b)
    return *moved, rng.lognormvariate(a, b), rng.gauss(x[2], 1), rng.gauss(), rng.random()


def test_pythons_methods():
    assert_same(with_pythons, pythons)


def test_pythons_global_functions():
    def function(x, _):
        first = random.random(), random.gauss(0, x[0]), random.randint(1, 6), random.randrange(9)
        random.seed(2)
        return *first, random.choice([3, 4]), random.randrange(0, 50, 5), random.uniform(1, 2)

    assert_same(function, generator)


def test_sources_that_are_made_inside():
    def function(x, _):
        total = random.Random(1).random() + np.random.RandomState(2).randn()
        for seed in range(300):
            total += np.random.default_rng(seed).normal()
        for child in np.random.Generator(np.random.PCG64(4)).spawn(2):
            total += child.random()
        return total

    assert_same(function, generator)


class Model:
    def __init__(self, rng):
        self.rng, self.noise = rng, rng.normal

    def step(self, x):
        return self.rng.uniform(0, x) + self.noise(x)


def test_a_source_within_an_object():
    assert_same(lambda x, model: model.step(x), lambda: Model(generator()))
    assert_same(lambda x, rng: Model(rng).step(x), generator)


class Loaded(random.Random):
    def random(self):
        return super().random() ** 2


def test_a_subclass_keeps_its_own_methods():
    assert_same(lambda x, rng: rng.uniform(1, 2), lambda: Loaded(3))


def test_a_patched_method_is_refused():
    rng = pythons()
    rng.uniform = lambda a, b: 0.5
    with pytest.raises(anfora.CompileError, match="has been replaced"):
        anfora.jit(lambda rng: rng.uniform(1, 2))(rng)


@pytest.mark.parametrize("make_source", [generator, legacy])
@pytest.mark.parametrize(
    "bad",
    [
        lambda x, rng: rng.normal(0, -x[0]),
        lambda x, rng: rng.normal(0, -0.0 * x[0]),
        lambda x, rng: rng.exponential(1 - x),
        lambda x, rng: rng.normal(x, 1, 2),
        lambda x, rng: rng.normal(x[None], 1, 3),
        lambda x, rng: rng.normal(x, x[:2]),
        lambda x, rng: rng.normal(1j),
        lambda x, rng: rng.random(-len(x)),
        lambda x, rng: rng.random(x[0]),
        lambda x, rng: rng.uniform(x[1], x[0]),
        lambda x, rng: rng.uniform(0, np.inf * x),
        lambda x, rng: rng.gamma(-x[0]),
        lambda x, rng: rng.poisson(np.nan * x[0]),
        lambda x, rng: rng.poisson(1e19 * x[2]),
        lambda x, rng: rng.normal(mean=1),
    ],
)
def test_bad_parameters_raise_and_draw_nothing(bad, make_source):
    assert_same(lambda x, rng: (rng.random(), bad(x, rng)), make_source)


def test_a_handler_catches_a_bad_parameter():
    def function(x, rng):
        try:
            return rng.normal(0, -x[0])
        except ValueError:
            return rng.random()

    assert_same(function, generator)


def test_an_unused_draw_still_steps_its_source():
    def function(x, rng):
        for _ in range(5):
            rng.normal(size=4)
            rng.random()

    assert_same(function, generator)


@pytest.mark.parametrize("make_source", [generator, legacy, pythons])
def test_a_loop_of_scalar_draws_stays_in_compiled_code(make_source, python_calls):
    def function(x, rng):
        total = 0.0
        for _ in range(1000):
            total += rng.uniform(0, x[0]) * rng.random()
        return total

    assert_derivative(anfora.grad(function), function, make_source)
    assert len(python_calls) == 2


def test_strict_code_refuses_draws():
    for function in (lambda x, rng: rng.normal(x), lambda x, _: np.random.normal(x)):
        with pytest.raises(anfora.CompileError, match="random numbers"):
            anfora.jit(function, strict=True)(X, generator())


def test_cached_code_takes_the_sources_of_its_own_call(monkeypatch, tmp_path):
    def function(x, rng):
        return rng.normal(x), rng.gamma(x)

    monkeypatch.setattr(config, "cache", True)
    monkeypatch.setattr(config, "cache_dir", tmp_path)
    assert_same(function, generator)
    assert (entries := sorted(tmp_path.rglob("*")))
    monkeypatch.setattr("anfora.native.cpython.entry.build_entry", None)
    assert_same(function, lambda: np.random.default_rng(12))
    assert sorted(tmp_path.rglob("*")) == entries


def test_cython_functions_and_methods_are_host_ops():
    def function(x, rng):
        jumped = rng.bit_generator.jumped
        return np.random.default_rng(jumped()).random(), np.random.Generator.random(rng)

    assert_same(function, generator)


# Derivatives


@pytest.mark.parametrize(
    ("parts", "make_source"),
    [(moved_and_scaled, generator), (moved_and_scaled, legacy), (with_pythons, pythons)],
)
def test_pathwise_derivatives(parts, make_source):
    def function(x, rng):
        return sum([np.mean(np.arctan(part)) for part in parts(x, rng)])

    assert_derivative(anfora.grad(function), function, make_source)


ODDS = [0.5, 0.5]


def through_the_callers_list(x, rng):
    ODDS[0], ODDS[1] = x[0], 1 - x[0]
    return x[rng.choice(2, p=ODDS)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, rng: x[1] * rng.poisson(x[0]),
        lambda x, rng: x[1] * rng.poisson(x).sum(),
        lambda x, rng: x[1] * rng.binomial(5, x[0]),
        lambda x, rng: x[rng.choice(3, p=x / x.sum())],
        lambda x, rng: rng.gamma(x[0]),
        lambda x, rng: rng.beta(x[0], 1.0),
        lambda x, rng: rng.multivariate_normal(x, COV * x[0]).sum(),
        lambda x, rng: x[1] * np.random.geometric(x[0]),
        lambda x, rng: x[random.choices([0, 1], [x[0], x[1]])[0]],
        lambda x, rng: x[1] * scipy.stats.poisson.rvs(x[0], random_state=rng),
        lambda x, rng: x[1] * scipy.stats.poisson(x[0]).rvs(),
        through_the_callers_list,
    ],
)
def test_any_other_active_parameter_is_refused(function):
    with pytest.raises(anfora.CompileError, match="no pathwise derivative") as refusal:
        anfora.grad(function)(X, generator())
    assert "test_draws.py" in str(refusal.value)


def test_a_parameter_can_be_held_constant():
    def function(x, rng):
        return x[1] * rng.poisson(anfora.stop_gradient(x[2]) * 9)

    count = generator().poisson(18.0)
    assert anfora.grad(function)(X, generator()).tolist() == [0, count, 0]


def test_draws_are_not_tainted_by_unknown_code():
    def function(x, rng):
        pickle.dumps(x[0])
        return x[0] * rng.beta(2.0, 3.0) + rng.normal(x[1])

    assert_derivative(anfora.grad(function), function, generator)


# Each effect happens once, whatever runs the code again


def nothing(rng):
    return 1.0


def permutes(rng):
    return 1.0 + rng.permutation(4)[0]


def calls_scipy(rng):
    return scipy.stats.norm.rvs(random_state=rng)


def sets_the_state(rng):
    saved = rng.bit_generator.state
    first = rng.normal()
    rng.bit_generator.state = saved
    return first


def reseeds(rng):
    first = np.random.randn()
    np.random.seed(rng.integers(100))
    return first + np.random.randn()


def uses_the_global_source_unasked(rng):
    first = np.random.rand()
    scipy.cluster.vq.kmeans(COV, 2, iter=1)
    return first + np.random.rand()


def calls_back(rng):
    return np.random.rand() + anfora.pure_callback(lambda: np.random.rand(), 0.0) + np.random.rand()


def mixes_sources(rng):
    return random.gauss(0, 1) + random.choice([1, 2]) + np.random.randn() + random.random()


def shares_the_bit_generator(rng):
    return np.random.Generator(rng.bit_generator).normal() + rng.random()


INTERLUDES = [
    *(nothing, permutes, calls_scipy, sets_the_state, reseeds, uses_the_global_source_unasked),
    *(calls_back, mixes_sources, shares_the_bit_generator),
]


def stepper(interlude):
    def step(x, rng):
        y = np.sin(rng.normal(x, 0.2))
        return y * np.cos(interlude(rng) * x) + rng.uniform(0, np.cos(x[0]) + 1.5)

    return step


def repeated(step, trips=4):
    def function(x, rng):
        x = x * rng.random()
        for _ in range(trips):
            x = step(x, rng)
        return np.sum(x) * rng.random()

    return function


each_interlude = pytest.mark.parametrize("interlude", quick_one_in(3, INTERLUDES))


@each_interlude
def test_traps(interlude):
    function = repeated(stepper(interlude))
    assert_derivative(anfora.grad(function), function, generator)


@each_interlude
def test_a_late_trap_in_machine_code(interlude):
    def function(x, rng):
        total = interlude(rng)
        for n in range(20_000):
            total += rng.random()
            if n == 19_000:
                total += interlude(rng) + len(str(n))
        return total + interlude(rng)

    assert_same(function, generator)


@each_interlude
def test_checkpoints(interlude):
    step = stepper(interlude)
    compiled = anfora.grad(repeated(anfora.checkpoint(step)))
    assert_derivative(compiled, repeated(step), generator)


@each_interlude
def test_nested_checkpoints_with_a_budget(interlude):
    step = stepper(interlude)
    function = anfora.checkpoint(repeated(anfora.checkpoint(step), 9), memory=0)
    assert_derivative(anfora.grad(function), repeated(step, 9), generator)


@pytest.mark.parametrize("interlude", [nothing, permutes, reseeds])
def test_automatic_checkpoints(interlude, monkeypatch):
    splits, split = [], large_states.split_into_stretches
    monkeypatch.setattr(large_states, "split_into_stretches", lambda *a: splits.append(split(*a)))

    def function(x, rng):
        u = np.linspace(0, 1, 2**15) * x[0]
        for _ in range(150):
            u = u + 0.01 * rng.normal(0, x[1]) * u * (interlude(rng) - u * u)
        return np.mean(u) * rng.random()

    assert_derivative(anfora.grad(function), function, generator)
    assert splits


@each_interlude
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians(interlude, mode):
    step = stepper(interlude)

    def function(x, rng):
        return step(step(x, rng), rng)

    assert_derivative(anfora.jacobian(function, mode=mode), function, generator)


@each_interlude
def test_hessians(interlude):
    function = repeated(anfora.checkpoint(stepper(interlude)), 2)
    assert_derivative(anfora.hessian(function), anfora.grad(function), generator)


@each_interlude
@pytest.mark.parametrize("has_tape", [True, False])
def test_pullbacks(interlude, has_tape):
    inner = repeated(anfora.checkpoint(stepper(interlude)), 2)

    def with_a_limit(x, rng):
        return inner(x, rng) + np.linalg.eigh(COV * x[0])[1][0, 0] ** 2

    function = inner if has_tape else with_a_limit

    def derivative(x, rng):
        _, pullback = anfora.vjp(lambda x: function(x, rng), x)
        assert isinstance(pullback, TapedMap) == has_tape
        saved = rng.bit_generator.state
        first = pullback(1.0)[0]
        assert rng.bit_generator.state == saved
        rng.random(5)
        np.testing.assert_array_equal(pullback(1.0)[0], first)
        rng.bit_generator.state = saved
        return first

    assert_derivative(derivative, function, generator)


@each_interlude
def test_limits_at_repeated_eigenvalues(interlude):
    inner = repeated(stepper(interlude), 2)

    def function(x, rng):
        w, v = np.linalg.eigh(np.eye(3) + (x[0] - X[0]) * COV)
        return np.sum((v * np.exp(w)) @ v.T * COV) * inner(x, rng)

    assert_derivative(anfora.grad(function), function, generator)


def test_what_could_be_speculated_on_draws_once():
    def function(x, rng):
        noise = rng.normal(size=int(x[1]))  # Its one element stretches.
        return np.sum(np.where(x > 1, np.sqrt(x - 1), 0) * noise) + rng.random()

    assert_derivative(anfora.grad(function), function, generator)


def test_a_helper_that_is_left_to_the_host_after_it_has_drawn():
    def helper(rng):
        value = rng.random()
        if value < 2:
            value += eval("value")
        return value

    assert_same(lambda x, rng: (rng.normal(), helper(rng), rng.normal()), generator)


def test_a_helper_whose_draws_are_past_is_not_run_again():
    def helper(rng, n):
        value = rng.random()
        if n == 1:
            value += eval("value")
        return value

    def function(x, rng):
        total = 0.0
        for n in range(len(x) * 10):
            total += helper(rng, n) + rng.permutation(3)[0]
        return total

    compiled = anfora.jit(function)
    with pytest.raises(anfora.CompileError, match="already been made"):
        compiled(X, generator())


def test_vmap_draws_in_order():
    compiled = anfora.jit(lambda x, rng: anfora.vmap(lambda v: rng.normal(v))(x))
    x = np.arange(200_000.0)
    np.testing.assert_array_equal(compiled(x, generator()), generator().normal(x))


@pytest.mark.parametrize("make_source", [generator, legacy])
def test_the_journal_holds_no_numbers(make_source):
    def function(x, rng):
        total = float(rng.permutation(3)[0])
        for _ in range(200):
            total += rng.standard_normal(20_000).sum()
        return total

    (compiled := anfora.jit(function))(X, make_source())
    tracemalloc.start()
    compiled(X, make_source())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 8 * 20_000


def test_threads_that_share_a_generator_get_numbers_of_their_own():
    @anfora.jit
    def sample(rng):
        return rng.random(500_000)

    rng, parts = generator(), []
    sample(generator())
    threads = [threading.Thread(target=lambda: parts.append(sample(rng))) for _ in range(3)]
    for thread in threads:
        thread.start()
    parts += [rng.random(1000) for _ in range(100)]
    for thread in threads:
        thread.join()
    expected = generator().random(1_600_000)
    np.testing.assert_array_equal(np.sort(np.concatenate(parts)), np.sort(expected))


def is_free(lock):
    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(lock.acquire, blocking=False).result()


def test_numbers_that_another_thread_took_after_a_trap_are_not_given_again(monkeypatch):
    rng, restart = generator(), Journal.restart
    monkeypatch.setattr(Journal, "restart", lambda self: (rng.random(), restart(self)))
    with pytest.raises(anfora.CompileError, match="another thread drew"):
        anfora.jit(lambda rng: np.random.beta(1, 2) + rng.random())(rng)
    assert is_free(rng.bit_generator.lock)


def test_an_error_lets_go_of_the_generator():
    rng = generator()
    with pytest.raises(ValueError, match="scale < 0"):
        anfora.jit(lambda rng: rng.normal(0, -rng.random()))(rng)
    assert is_free(rng.bit_generator.lock)
