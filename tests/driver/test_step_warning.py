"""The warning for a derivative that is zero because its argument is only ever compared."""

import linecache
import math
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


def between_arguments(x):
    low, high = 0.0, x + 1
    for _ in range(50):
        middle = low + 0.5 * (high - low)
        low, high = (middle, high) if middle**2 < x else (low, middle)
    return (low + high) / 2


def by_signs(mean):
    angle, step, last = 1.5, 0.75, 0.0
    while abs(angle - last) > 1e-10:
        last = angle
        angle += step * math.copysign(1.0, mean - angle + 0.3 * math.sin(angle))
        step /= 2
    return angle


def with_early_return(x, most=200):
    low, high, at_low, count = 0.0, 9.0, -x, 0
    while count < most:
        middle = (low + high) / 2
        if abs(residual := middle**2 - x) < 1e-9:
            return middle * x
        if residual * at_low > 0:
            low, at_low = middle, residual
        else:
            high = middle
        count += 1
    raise ValueError("no root")


def by_ratios(x):
    low, high = 1e-3, 1e3
    while high / low > 1 + 1e-9:
        if (middle := math.sqrt(low * high)) ** 3 > x:
            high = middle
        else:
            low = middle
    return middle


GOLDEN = (1 + 5**0.5) / 2


def golden_section(x):
    a, b = 0.0, 9.0
    while b - a > 1e-6:
        c, d = b - (b - a) / GOLDEN, a + (b - a) / GOLDEN
        if (c - x) ** 2 < (d - x) ** 2:
            b = d
        else:
            a = c
    return a


def by_bits(x):
    root = 0.0
    for k in range(50):
        if (root + 0.5**k) ** 2 < x:
            root += 0.5**k
    return root


def all_at_once(x):
    low, high = np.zeros(30), np.full(30, 9.0)
    for _ in range(50):
        middle = (low + high) / 2
        is_low = middle**2 < x * np.arange(30)
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return low.sum()


@pytest.mark.parametrize(
    ("search", "start"),
    [
        (bisect, "if middle**3"),
        (between_arguments, "low, high = (middle"),
        (by_signs, "angle += step"),
        (with_early_return, "if "),
        (by_ratios, "if (middle"),
        (golden_section, "if (c - x)"),
        (by_bits, "if (root"),
        (all_at_once, "is_low ="),
    ],
)
@pytest.mark.parametrize("transform", [anfora.grad, anfora.jacobian])
def test_a_search_is_named_beside_a_smooth_path(search, start, transform):
    (line,) = warned_lines(transform(lambda x: x * search(x)), 2.0)
    assert line.startswith(start)


def thermostat(goal):
    heat, power, cost = 0.0, 0.0, 0.0
    for _ in range(200):
        power = 4.0 if heat < goal - 0.1 else 0.0 if heat > goal + 0.1 else power
        heat += 0.5 * (power - heat)
        cost += (heat - goal) ** 2
    return cost + heat


def adaptive_steps(rate, shrink=0.5, grow=1.2):
    t, h, y = 0.0, 0.5, 1.0
    while t < 1:
        if abs(rate * y * h * h) > 1e-3:
            h *= shrink
        else:
            t, y, h = t + h, y - h * rate * y * t, h * grow
    return y * h


def backtracking(x):
    step = 1.0
    while (x - step * 4 * x**3) ** 4 > 0.5 * x**4:
        step /= 2
    return x - step * 4 * x**3


def best_on_a_grid(x):
    best, place, point = -1e9, 0.0, 0.0
    for _ in range(100):
        if (value := -((point - x) ** 2)) > best:
            best, place = value, point
        point += 0.1
    return best + place


def counted(x):
    count, weight, total = 0.0, 1.0, 0.0
    for k in range(100):
        count += 1.0 if np.sin(k * x) > 0 else 0.0
        weight *= 0.5 if np.cos(k * x) > 0 else 0.6
        total += weight if k * x > 3 else -weight
    return x * (count + weight + total)


TABLE = np.linspace(0.0, 9.0, 50)


def looked_up(x):
    low, high, left, right = 0, 49, 0.0, 9.0
    while high - low > 1:
        middle = (low + high) // 2
        if TABLE[middle] < x:
            low, left = middle, TABLE[middle]
        else:
            high, right = middle, TABLE[middle]
    return (x - left) / (right - left)


def sliding(speed):
    place = 0.0
    for _ in range(100):
        speed *= 0.5 if place > 1 else 0.7
        place += speed
    return place


def safeguarded_newton(x):
    low, high, root = 0.0, 9.0, 5.0
    for _ in range(50):
        low, high = (root, high) if root**2 < x else (low, root)
        guess = root - (root**2 - x) / (2 * root)
        root = guess if low <= guess <= high else (low + high) / 2
    return root


def polished_in_a_loop(x):
    root = between_arguments(x)
    while abs(root**2 - x) > 1e-15 * x + 1e-15:
        root -= (root**2 - x) / (2 * root)
    return root


@pytest.mark.parametrize(
    "function",
    [
        thermostat,
        adaptive_steps,
        backtracking,
        best_on_a_grid,
        counted,
        looked_up,
        sliding,
        safeguarded_newton,
        polished_in_a_loop,
        lambda x: x * anfora.stop_gradient(bisect(x)),
        lambda x: x * bisect(anfora.stop_gradient(x)),
        lambda x: x if bisect(x) > 1 else -x,
    ],
)
def test_other_steered_loops_are_not_searches(function):
    assert warned_lines(anfora.grad(function), 2.0) == []
