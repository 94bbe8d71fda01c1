"""The rewrites on ordinary Python: that they fire, that none is needed, and their pitfalls."""

import importlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora.driver.pipeline import optional_names
from tests.corpus.cases import rewrites
from tests.support.harness import (
    assert_gradient,
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
)

NINE = [
    "simplify_data_structures",
    "erase_tuple",
    "switch_simplify",
    "float_tuple_getitem_switch",
    "float_env_getitem_switch",
    "convert_switch",
    "accumulate_n_eliminate",
    "minmax_grad",
    "const_output_eliminate",
]


@pytest.fixture
def config():
    yield anfora.config
    anfora.config.disable = None


def test_each_of_the_nine_fires_on_ordinary_python():
    fired = Counter()
    for function, make_args in rewrites.VALUE_CASES:
        fired += anfora.explain(anfora.jit(function), *make_args()).fired
    for function, make_args, _ in rewrites.GRAD_CASES:
        fired += anfora.explain(anfora.grad(function), *make_args()).fired
    assert [name for name in NINE if not fired[name]] == []


def omissions(compiled, args):
    """Each optional rewrite alone, and all of them. One that does not fire would not be missed."""
    fired = anfora.explain(compiled, *args).fired
    return [*sorted(optional_names() & fired.keys()), ",".join(optional_names())]


@pytest.mark.parametrize(("function", "make_args"), rewrites.VALUE_CASES)
def test_values_do_not_need_an_optional_rewrite(config, function, make_args):
    for names in omissions(anfora.jit(function), make_args()):
        config.disable = names
        assert_same_outcome(function, make_args)


@pytest.mark.parametrize(("function", "make_args", "expected"), rewrites.GRAD_CASES)
def test_gradients_do_not_need_an_optional_rewrite(config, function, make_args, expected):
    for names in omissions(anfora.grad(function), make_args()):
        config.disable = names
        assert_gradient(function, make_args, expected)


@pytest.mark.parametrize("name", ["adaptive_ode", "heat_2d", "kalman", "soft_dtw", "mlp"])
def test_workloads_do_not_need_promotion_or_scalars(config, name):
    config.disable = ["promote", "scalarise"]
    workload = importlib.import_module(f"workloads.{name}")
    assert_gradient(workload.objective, lambda: workload.make_args("small"))


def test_disabled_rewrite_does_not_fire(monkeypatch):
    args = (1.5, -0.5), np.array([0.3, -1.2])
    assert anfora.explain(anfora.grad(rewrites.piecewise), *args).fired["convert_switch"]
    monkeypatch.setenv("ANFORA_DISABLE", "minmax_grad, convert_switch")
    assert not anfora.explain(anfora.grad(rewrites.piecewise), *args).fired["convert_switch"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("convert_swich", "Is it convert_switch"), ("erase_tuple", "cannot be turned off")],
)
def test_bad_name_to_disable(monkeypatch, config, name, message):
    with pytest.raises(ValueError, match=message):
        config.disable = [name]
    monkeypatch.setenv("ANFORA_DISABLE", name)
    with pytest.raises(ValueError, match=f"ANFORA_DISABLE: .*{message}"):
        anfora.jit(lambda x: x)(1.0)


# Pitfalls of the rewrites, as Python meets them


@dataclass
class Spring:
    stiffness: float
    rest: float


def test_missing_attribute_raises():
    with pytest.raises(AttributeError, match="length"):
        anfora.jit(lambda spring: spring.length)(Spring(3.0, 1.0))


def test_missing_key_of_an_argument_raises():
    with pytest.raises(KeyError, match="2"):
        anfora.jit(lambda table: table[2])({1: 0.5, 4: 0.25})


def test_dataclass_has_a_gradient():
    slope = anfora.grad(lambda spring: spring.stiffness * spring.rest**2)(Spring(3.0, 2.0))
    assert slope == Spring(4.0, 12.0)


def write_through_second_list(x):
    first = [x, x]
    second = first
    second[0] = 10.0 * x
    return first


def test_write_to_a_list_is_seen_through_another_name():
    assert_same(write_through_second_list, 1.5)


def pick(springs, choices):
    total = 0.0
    for i in choices:
        total += springs[i].stiffness * springs[i].rest
    return total


def test_run_time_index_into_a_list_of_like_things():
    springs = [Spring(3.0, 1.0), Spring(2.0, 5.0), Spring(0.5, 7.0)]
    assert_same_with_gradient(pick, springs, np.array([2, 0, -1]))
    assert_same(pick, springs, np.array([3]))


def dict_in_either_order(x):
    return {"a": x, "b": 2.0} if x > 0 else {"b": x, "a": 3.0}


def test_order_of_keys_is_never_silently_changed():
    with pytest.raises(anfora.CompileError, match="order of these keys"):
        anfora.jit(dict_in_either_order)(-1.0)


def write_to_a_sum_with_zeros(x):
    total = x + np.zeros_like(x)
    total[0] = 7
    return total


def test_sum_with_zeros_does_not_alias_its_survivor():
    assert_same(write_to_a_sum_with_zeros, np.arange(20))
    report = anfora.explain(anfora.jit(write_to_a_sum_with_zeros), np.arange(20))
    assert "add(" in report.ir("source")
    assert "add(" not in report.ir("simplified")


def test_users_sum_keeps_its_order_and_its_zero():
    total = anfora.jit(lambda x, y: sum([x, np.zeros_like(x), y, -x]))
    x, y = np.array([1e16, -0.0] * 10), np.array([1.0, -0.0] * 10)
    assert total(x, y).tobytes() == np.zeros(20).tobytes()


def root_or_line(x):
    return np.sqrt(x) if x > 0 else 3.0 * x


def test_nan_slope_of_an_untaken_arm_stays_out():
    slope = anfora.grad(root_or_line)
    assert anfora.explain(slope, -4.0).fired["convert_switch"]
    assert [slope(-4.0), slope(0.0), slope(4.0)] == [3.0, 3.0, 0.25]
