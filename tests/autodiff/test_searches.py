"""A search by comparisons has the derivative of the point that it finds, or is refused."""

import linecache
import math

import numpy as np
import pytest

import anfora

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def refused_line(function, *args):
    with pytest.raises(anfora.CompileError, match="only through comparisons") as caught:
        function(*args)
    _, position, advice = caught.value.args
    assert all(word in advice for word in ("Newton", "custom_jvp", "overload", "stop_gradient"))
    return linecache.getline(position.file, position.line).strip()


def bisect(target):
    low, high = 0.0, 10.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        if middle**3 < target:
            low = middle
        else:
            high = middle
    return low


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


def by_masks(x):
    low, high = np.zeros(30), np.full(30, 9.0)
    for _ in range(50):
        middle = (low + high) / 2
        is_low = middle**2 < x * np.arange(30)
        low[is_low], high[~is_low] = middle[is_low], middle[~is_low]
    return low.sum()


def in_place(x):
    low, high = np.zeros(30), np.full(30, 9.0)
    for i in range(30):
        for _ in range(50):
            middle = (low[i] + high[i]) / 2
            if middle**2 < x * i:
                low[i] = middle
            else:
                high[i] = middle
    return low.sum()


def in_one_array(x):
    bounds = np.zeros((2, 20)) + np.array([[0.0], [10.0]])
    for _ in range(40):
        middle = bounds.mean(axis=0)
        is_low = middle**3 < x
        bounds[0][is_low], bounds[1][~is_low] = middle[is_low], middle[~is_low]
    return bounds.sum()


def within_the_output(x):
    roots = np.zeros(40)
    for i in range(40):
        low, high = 0.0, 9.0
        for _ in range(60):
            roots[i] = (low + high) / 2
            if roots[i] ** 2 < x + i:
                low = roots[i]
            else:
                high = roots[i]
    return roots.sum()


def by_turning_back(x):
    place, step = 0.0, 1.0
    while abs(step) > 1e-12:
        place += step
        if (place**2 - x) * step > 0:
            step = -step / 2
    return place


def time_of_event(level):
    time, step = 0.0, 0.1
    while step > 1e-12:
        if (lower := level - step * level) > 1:
            level, time = lower, time + step
        else:
            step /= 2
    return time


def by_position(x):
    bounds = [0.0, 9.0]
    for _ in range(50):
        middle = (bounds[0] + bounds[1]) / 2
        bounds[int(middle**2 > x)] = middle
    return bounds[0]


def three_ways(x):
    low, high = 0.0, 8.0
    while True:
        middle = (low + high) / 2
        if middle**2 > x + 1e-12:
            high = middle
        elif middle**2 < x - 1e-12:
            low = middle
        else:
            return middle


def with_two_tolerances(x):
    low, high = 0.0, x + 1
    while True:
        middle = (low + high) / 2
        if abs(middle**2 - x) < 1e-9 and high - low < 1e-9:
            return middle
        low, high = (middle, high) if middle**2 < x else (low, middle)


def halve(target, low=0.0, high=10.0):
    middle = (low + high) / 2
    if high - low < 1e-9:
        return middle
    return halve(target, middle, high) if middle < target else halve(target, low, middle)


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
        (by_masks, "is_low ="),
        (in_place, "if middle"),
        (in_one_array, "is_low ="),
        (within_the_output, "if roots[i]"),
        (by_turning_back, "if (place"),
        (time_of_event, "if (lower"),
        (by_position, "bounds[int"),
        (three_ways, ("if middle", "elif middle")),
        (with_two_tolerances, ("if abs", "low, high = (middle")),
        (halve, "return halve"),
    ],
)
@pytest.mark.parametrize("transform", [anfora.grad, anfora.jacobian])
def test_a_search_is_refused_beside_a_smooth_path(search, start, transform):
    assert refused_line(transform(lambda x: x * search(x)), 2.0).startswith(start)


@pytest.mark.parametrize(
    "use",
    [
        lambda: anfora.grad(bisect)(2.0),
        lambda: anfora.jvp(bisect, (2.0,), (1.0,)),
        lambda: anfora.vjp(bisect, 2.0),
        lambda: anfora.hessian(bisect)(2.0),
        lambda: anfora.vmap(anfora.grad(bisect))(np.linspace(1, 2, 20)),
        pytest.param(lambda: anfora.grad(bisect, backend="xla")(2.0), marks=pytest.mark.slow),
    ],
)
def test_each_transform_refuses(use):
    assert refused_line(use) == "if middle**3 < target:"


def test_code_from_the_cache_refuses(tmp_path, monkeypatch):
    monkeypatch.setattr(anfora.config, "cache", True)
    monkeypatch.setattr(anfora.config, "cache_dir", tmp_path / "cache")
    line = refused_line(anfora.grad(bisect), 2.0)
    monkeypatch.delattr("anfora.driver.compiler._lowered")
    assert refused_line(anfora.grad(bisect), 2.0) == line


def test_only_a_search_that_runs_is_refused():
    slope = anfora.grad(lambda x: x * x if x < 5 else x * bisect(x))
    assert slope(2.0) == 4.0
    assert refused_line(slope, 6.0) == "if middle**3 < target:"


def newton(root, x):
    return root - (root**3 - x) / (3 * root**2)


def by_differences(root, x):
    return root - (root**3 - x) * 1e-7 / ((root + 1e-7) ** 3 - root**3)


@pytest.mark.parametrize(
    "step",
    [
        newton,
        by_differences,
        lambda root, x: (2 * root + x / root**2) / 3,
        lambda root, x: root * (root**3 + 2 * x) / (2 * root**3 + x),
        lambda root, x: root - np.sum(np.full(30, root) ** 3 - x) / (90 * root**2),
    ],
)
def test_a_last_step_gives_the_derivative(step):
    slope = anfora.grad(lambda x: x * step(bisect(x), x))(2.0)
    assert slope == pytest.approx(4 / 3 * 2 ** (1 / 3))


@pytest.mark.parametrize(
    "step",
    [
        lambda root, x: root - (root**3 - x) / (6 * root**2),
        lambda root, x: root + (root - x) / (1 + root),
        lambda root, x: root * newton(root, x),
        lambda root, x: x + 1e-9 * root,
        lambda root, x: x * root**2,
    ],
)
def test_what_only_looks_like_a_step_is_refused(step):
    assert refused_line(anfora.grad(lambda x: step(bisect(x), x)), 2.0).startswith("if middle")


def test_a_second_derivative_needs_two_steps():
    with pytest.raises(anfora.CompileError, match="2 steps of Newton"):
        anfora.hessian(lambda x: newton(bisect(x), x))(2.0)
    curvature = anfora.hessian(lambda x: newton(newton(bisect(x), x), x))(2.0)
    assert curvature == pytest.approx(-2 / 9 * 2 ** (-5 / 3))


def test_a_loop_of_steps_must_take_one():
    def root_within(x, tolerance):
        root = bisect(x)
        while abs(root**3 - x) > tolerance:
            root = newton(root, x)
        return root

    assert anfora.grad(root_within)(2.0, 1e-14) == pytest.approx(2 ** (-2 / 3) / 3)
    assert refused_line(anfora.grad(root_within), 2.0, 1e-6).startswith("if middle")


def test_a_custom_rule_serves_every_order():
    root = anfora.custom_jvp(bisect)
    root.defjvp(lambda at, d: (root(*at), d[0] / (3 * root(*at) ** 2)))
    anfora.check_grads(root, (2.0,), order=2, atol=1e-4, rtol=1e-4)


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


def halved_steps(rate):
    t, h, y = 0.0, 0.5, 1.0
    while t < 1 and h > 1e-9:
        if abs(rate * y * h * h) > 1e-3:
            h /= 2
        else:
            t, y = t + h, y - h * rate * y * t
    return y * t


def descent(x):
    point, step = 0.0, 1.0
    while step > 1e-3:
        trial = point - step * 3 * (point - x) * (1 + point**2)
        if abs(trial - x) < 0.9 * abs(point - x) - 1e-3:
            point = trial
        else:
            step /= 2
    return point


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
    root = golden_section(x)
    while abs(root**2 - x) > 1e-15 * x + 1e-15:
        root -= (root**2 - x) / (2 * root)
    return root


def by_secant(x):
    low, high = 0.0, 9.0
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (middle, high) if middle**2 < x else (low, middle)
    return low - (low**2 - x) * (high - low) / (high**2 - low**2)


def implicit_steps(x):
    for _ in range(30):
        x = x + newton(bisect(x), x)
    return x


def bowl(t, x):
    return (t - x) ** 2 + np.sin(x * t) / 9


def least_value(x):
    a, b = 0.0, 9.0
    while b - a > 1e-8:
        c, d = b - (b - a) / GOLDEN, a + (b - a) / GOLDEN
        a, b = (a, d) if bowl(c, x) < bowl(d, x) else (c, b)
    return x * bowl((a + b) / 2, x)


def least_carried_value(x):
    a, b = 0.0, 9.0
    c, d = b - (b - a) / GOLDEN, a + (b - a) / GOLDEN
    at_c, at_d = bowl(c, x), bowl(d, x)
    while b - a > 1e-8:
        if at_c < at_d:
            b, d, at_d = d, c, at_c
            at_c = bowl(c := b - (b - a) / GOLDEN, x)
        else:
            a, c, at_c = c, d, at_d
            at_d = bowl(d := a + (b - a) / GOLDEN, x)
    return at_c


def wolfe(x):
    low, high, slope = 0.0, 1.0, 4 * x**3
    for _ in range(50):
        step = (low + high) / 2
        if (x - step * slope) ** 4 > x**4 - 0.1 * step * slope**2:
            high = step
        elif 4 * (x - step * slope) ** 3 > 0.5 * slope:
            low = step
        else:
            break
    return x - step * slope + x * x


def over_an_obstacle(x):
    heights = np.zeros(30)
    for _ in range(20):
        for i in range(1, 29):
            middle = (heights[i - 1] + heights[i + 1]) / 2
            if middle > x * np.sin(i):
                heights[i] = middle
            else:
                heights[i] = x * np.sin(i)
    return heights.sum()


@pytest.mark.parametrize(
    "function",
    [
        thermostat,
        adaptive_steps,
        halved_steps,
        descent,
        backtracking,
        best_on_a_grid,
        counted,
        looked_up,
        sliding,
        safeguarded_newton,
        polished_in_a_loop,
        by_secant,
        implicit_steps,
        least_value,
        least_carried_value,
        wolfe,
        over_an_obstacle,
        lambda x: x if bisect(x) > 1 else -x,
    ],
)
def test_other_steered_code_has_the_derivative_of_its_path(function):
    x, h = 2.03, 1e-6
    expected = (function(x + h) - function(x - h)) / (2 * h)
    assert anfora.grad(function)(x) == pytest.approx(expected, rel=1e-5)


def test_stop_gradient_holds_the_point_still():
    for f in (
        lambda x: x * anfora.stop_gradient(bisect(x)),
        lambda x: x * bisect(anfora.stop_gradient(x)),
    ):
        assert anfora.grad(f)(2.0) == bisect(2.0)
