"""The warning for a derivative that is zero because its argument is only ever compared."""

import linecache
import warnings

import numpy as np
import pytest

import anfora


def warned_lines(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*args)
    assert all(x.category is UserWarning and "only through comp" in str(x.message) for x in caught)
    return [linecache.getline(x.filename, x.lineno).strip() for x in caught]


def march(limit):
    level = 0.0
    while level < limit:
        level += 0.01
    return level


MARCH = ["while level < limit:"]


@pytest.mark.parametrize(
    ("function", "point", "start"),
    [
        (march, 1.0, "while level <"),
        (lambda x: march(x) + march(2 * x), 1.0, "while level"),
        (lambda p: p["gain"] * march(p["load"]), {"gain": 1.0, "load": 2.0}, "while level"),
    ],
)
def test_comparison_is_named(function, point, start):
    (line,) = warned_lines(anfora.grad(function), point)
    assert line.startswith(start)


@pytest.mark.parametrize(
    "use",
    [
        lambda: anfora.jvp(march, (2.0,), (1.0,)),
        lambda: anfora.jacobian(lambda a, b: a * march(b), (0, 1))(1.0, 2.0),
        lambda: anfora.hessian(march)(2.0),
        pytest.param(lambda: anfora.grad(march, backend="xla")(2.0), marks=pytest.mark.slow),
    ],
)
def test_each_transform_warns(use):
    assert warned_lines(use) == MARCH


def test_a_function_warns_once_also_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(anfora.config, "cache", True)
    monkeypatch.setattr(anfora.config, "cache_dir", tmp_path / "cache")
    slope = anfora.grad(march)
    assert warned_lines(lambda: [slope(x) for x in (2.0, 3.0, np.float32(2))]) == MARCH
    monkeypatch.delattr("anfora.driver.compiler._lowered")
    assert warned_lines(anfora.grad(march), 2.0) == MARCH


with_rule = anfora.custom_jvp(lambda limit, unused: march(limit) + march(unused))
with_rule.defjvp(lambda at, d: (with_rule(*at), d[0]))


def checked(x):
    if x < 0:
        raise ValueError("negative")
    return 1.0


@pytest.mark.parametrize(
    "derivative",
    [
        anfora.grad(checked),
        anfora.grad(lambda x: march(anfora.stop_gradient(x))),
        anfora.grad(lambda x: anfora.stop_gradient(march(x))),
        anfora.grad(lambda x: (1.0, march(x)), has_aux=True),
        anfora.grad(lambda x: np.sign(x) + np.searchsorted(np.arange(5.0), x) + np.isnan(x)),
        anfora.hessian(lambda x: x if x > 0 else 0.0),
        lambda x: anfora.grad(with_rule, (0, 1))(x, x),
    ],
)
def test_no_warning(derivative):
    assert warned_lines(derivative, 2.0) == []
