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


def bisect(target):
    low, high = 0.0, 10.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        if middle**3 < target:
            low = middle
        else:
            high = middle
    return low


def bisect_all(targets):
    bounds = np.zeros((2, len(targets))) + np.array([[0.0], [10.0]])
    for _ in range(40):
        middle = bounds.mean(axis=0)
        is_low = middle**3 < np.abs(targets)
        bounds[0][is_low], bounds[1][~is_low] = middle[is_low], middle[~is_low]
    return bounds.sum()


def march(limit):
    level = 0.0
    while level < limit:
        level += 0.01
    return level


def halve(target, low=0.0, high=10.0):
    middle = (low + high) / 2
    if high - low < 1e-9:
        return middle
    return halve(target, middle, high) if middle < target else halve(target, low, middle)


BISECTION = ["if middle**3 < target:"]


@pytest.mark.parametrize(
    ("function", "point", "start"),
    [
        (bisect_all, np.linspace(1, 2, 20), "is_low ="),
        (march, 1.0, "while level <"),
        (halve, 1.0, "return halve"),
        (lambda x: bisect(x) + bisect(2 * x), 1.0, "if middle"),
        (lambda p: p["gain"] * bisect(p["load"]), {"gain": 1.0, "load": 2.0}, "if middle"),
    ],
)
def test_comparison_is_named(function, point, start):
    (line,) = warned_lines(anfora.grad(function), point)
    assert line.startswith(start)


@pytest.mark.parametrize(
    "use",
    [
        lambda: anfora.jvp(bisect, (2.0,), (1.0,)),
        lambda: anfora.jacobian(lambda a, b: a * bisect(b), (0, 1))(1.0, 2.0),
        lambda: anfora.hessian(bisect)(2.0),
        pytest.param(lambda: anfora.grad(bisect, backend="xla")(2.0), marks=pytest.mark.slow),
    ],
)
def test_each_transform_warns(use):
    assert warned_lines(use) == BISECTION


def test_a_function_warns_once_also_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(anfora.config, "cache", True)
    monkeypatch.setattr(anfora.config, "cache_dir", tmp_path / "cache")
    slope = anfora.grad(bisect)
    assert warned_lines(lambda: [slope(x) for x in (2.0, 3.0, np.float32(2))]) == BISECTION
    monkeypatch.delattr("anfora.driver.compiler._lowered")
    assert warned_lines(anfora.grad(bisect), 2.0) == BISECTION


def polished(target):
    root = bisect(target)
    return root - (root**3 - target) / (3 * root**2)


def checked(x):
    if x < 0:
        raise ValueError("negative")
    return 1.0


with_rule = anfora.custom_jvp(lambda target, unused: bisect(target) + bisect(unused))
with_rule.defjvp(lambda at, d: (with_rule(*at), d[0] / (3 * bisect(at[0]) ** 2)))


@pytest.mark.parametrize(
    "derivative",
    [
        anfora.grad(polished),
        anfora.grad(checked),
        anfora.grad(lambda x: bisect(anfora.stop_gradient(x))),
        anfora.grad(lambda x: anfora.stop_gradient(bisect(x))),
        anfora.grad(lambda x: (1.0, bisect(x)), has_aux=True),
        anfora.grad(lambda x: np.sign(x) + np.searchsorted(np.arange(5.0), x) + np.isnan(x)),
        anfora.hessian(lambda x: x if x > 0 else 0.0),
        lambda x: anfora.grad(with_rule, (0, 1))(x, x),
    ],
)
def test_no_warning(derivative):
    assert warned_lines(derivative, 2.0) == []
