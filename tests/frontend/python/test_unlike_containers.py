"""Containers of unlike classes that meet, and are then used in ways that all of them support."""

from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest

from tests.support.harness import assert_same, assert_same_with_gradient

X = np.linspace(0.2, 1.3, 20)


def dicts_of_two_classes(x):
    cells = {}
    for i in range(len(x)):
        if i % 3:
            cell = defaultdict(float)
            for k in range(i % 5):
                cell[k * i % 4] += x[k] * x[i]
            cells[i] = cell
        else:
            cells[i] = {k: x[i] ** k for k in range(i % 4)}
    return cells


def views(x):
    cells, total = dicts_of_two_classes(x), 0.0
    for i in range(1, len(x)):
        for key, value in cells[i].items():
            total += key * value * sum(cells[i - 1].values())
        total += len(cells[i].keys()) * (2 in cells[i].keys()) * cells[i].get(1, 0.5)  # noqa: SIM118
    return total


def iterators_over_dicts(x):
    total = 0.0
    for cell in dicts_of_two_classes(x).values():
        for n, (key, value) in enumerate(cell.items(), start=1):
            total += n * key * value
        total += sum(a * b for a, b in zip(x, cell.values(), strict=False))
    return total


def lists_or_the_empty_tuple(x):
    groups, total = defaultdict(list), 0.0
    for i in range(len(x)):
        groups[i * i % 7].append(x[i])
    for key in range(len(x)):
        group = groups.get(key, ())
        total += sum(n * value for n, value in enumerate(group)) + len(group) * x[key]
        total += sum(a * b * b for a, b in zip(group, reversed(group), strict=True))
        total += next(iter(group), 0.0) + max(group, default=0.0)
    return total


def a_view_follows_its_dict(x):
    first, second = OrderedDict(), Counter()
    view = first.values() if x[0] < x[1] else second.values()
    for i in range(len(x)):
        first[i % 6] = second[i % 4] = x[i] ** 2
    return sum(view)


@pytest.mark.parametrize(
    "function", [views, iterators_over_dicts, lists_or_the_empty_tuple, a_view_follows_its_dict]
)
def test_value_and_gradient(function):
    assert_same_with_gradient(function, X)


def grown_before_the_loop(x):
    cell = dicts_of_two_classes(x)[int(x[-1] * 4)]
    numbered = enumerate(cell)
    cell[17] = x[0]
    return sum(n * key for n, key in numbered)


def small_dicts(x):
    first, second = {"a": 1.0}, OrderedDict(b=2.0, c=3.0)
    values = (first if x[0] > x[1] else second).values()
    second["d"] = 4.0
    return sum(values), len(values)


@pytest.mark.parametrize("function", [grown_before_the_loop, small_dicts])
def test_changes_after_the_choice(function):
    assert_same(function, X)
