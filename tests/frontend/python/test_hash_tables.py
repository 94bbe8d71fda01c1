"""Removing and moving the items of run-time containers: their order, derivatives and cost."""

from collections import Counter, OrderedDict, deque

import numpy as np
import pytest

import anfora
from anfora.ir import interpret
from anfora.ops.arrays.memory import load
from tests.support.harness import (
    assert_gradient,
    assert_same,
    assert_same_outcome,
    copies_of,
    translated,
)


def random_steps(seed, kinds, count=400):
    """Rows of (what to do, a key). Few keys make a container empty often, and many make it grow."""
    random = np.random.default_rng(seed)
    keys = random.integers(0, (4, 40, 400)[seed % 3], count)
    return np.stack([random.integers(0, kinds, count), keys * (1, 1024)[seed % 2]], axis=1)


def assert_same_text(function, compiled, *args):
    """By `repr`, which shows the order of a dict's items."""
    expected_args, found_args = copies_of(*args)(), copies_of(*args)()
    assert repr(compiled(*found_args)) == repr(function(*expected_args))
    assert repr(found_args) == repr(expected_args)


def edited_dict(d, steps):
    seen = []
    for n in range(len(steps)):
        step, key = int(steps[n, 0]), int(steps[n, 1])
        if step < 5:
            d[key] = n
        elif step == 5:
            seen.append(d.pop(key, -1))
        elif step == 6 and (key, d.get(key, 0)) in d.items():
            del d[key]
        elif step == 7 and d:
            seen.extend(d.popitem())
        elif step == 8 and d:
            del d[next(iter(d))]
        elif step == 9:
            d |= {key: -n, key + 1: n}
        elif step == 10:
            seen.extend(a * b for a, b in zip(d, reversed(d.values()), strict=True))
        elif step == 11 and key % 7 == 0:
            d.clear()
    return seen, d.copy()


def edited_ordered_dict(d, steps):
    seen = []
    for n in range(len(steps)):
        step, key = int(steps[n, 0]), int(steps[n, 1])
        if step < 5:
            d[key] = n
        elif step < 9 and key in d.keys():  # noqa: SIM118
            d.move_to_end(key, last=step < 7)
        elif step in (9, 10) and d:
            seen.extend(d.popitem(last=step == 9))
        elif step == 11:
            seen.extend(reversed(d))
    return seen, d.copy()


@pytest.mark.parametrize(
    ("function", "cls"), [(edited_dict, dict), (edited_ordered_dict, OrderedDict)]
)
def test_random_edits_of_a_dict_keep_its_order(function, cls):
    compiled = anfora.jit(function)
    for seed in range(60):
        start = cls((k, -k) for k in range(20 + seed))
        assert_same_text(function, compiled, start, random_steps(seed, 12))


def edited_set(s, steps):
    seen, alias = [], s
    for n in range(len(steps)):
        step, key = int(steps[n, 0]), int(steps[n, 1])
        pair = {key, key + 1}
        if step < 3:
            s |= pair
        elif step == 3:
            s -= pair
        elif step == 4:
            s ^= pair
        elif step == 5:
            s.discard(key)
        elif step == 6 and key % 11 == 0:
            s &= {k for k in range(40) if k % 3}
        elif step == 7:
            seen += [len(pair & s), len(s & pair), pair <= s, s <= pair, pair.isdisjoint(s)]
        seen.append(len(alias))
    return seen, sorted(alias)


def test_random_edits_of_a_set():
    compiled = anfora.jit(edited_set)
    for seed in range(60):
        args = copies_of(set(range(20 + seed)), random_steps(seed, 8))
        assert_same_outcome(edited_set, args, compiled)


def edited_sequences(items, queue, steps):
    for n in range(len(steps)):
        step, key = int(steps[n, 0]), int(steps[n, 1])
        at = key % (len(queue) + 1)
        if step < 3:
            items += [n, key]
            queue.insert(at, n)
        elif step == 3 and at < len(queue):
            del queue[at]
        elif step == 4:
            queue.rotate(key - 20)
        elif step == 5:
            del items[at - 9 : at - 9 + n % 5]
        elif step == 6 and at < len(items):
            queue.append(items.index(items[at], at // 2) + items.pop(at))


def test_random_edits_of_a_list_and_a_deque():
    compiled = anfora.jit(edited_sequences)
    for seed in range(30):
        args = list(range(20)), deque(range(20)), random_steps(seed, 7)
        assert_same_text(edited_sequences, compiled, *args)


def with_itself(n):
    sets = [set(range(n)) for _ in range(4)]
    sets[0] |= sets[0]
    sets[1] &= sets[1]
    sets[2] -= sets[2]
    sets[3] ^= sets[3]
    return [len(s) for s in sets]


def with_views(n):
    d, s = dict.fromkeys(range(n), 1), {1, 2, n + 5}
    alias = s
    s -= d.keys()  # A view is not a set, so this makes a new one.
    found = d.keys() & alias, alias | d.keys(), d.keys() ^ alias, d.keys() - alias
    tests = d.keys() == set(range(n)), d.keys() != alias, {1} < d.keys(), 3 in d.items()
    return sorted(s), sorted(alias), [sorted(x) for x in found], tests


def small_and_unlike(_):
    d, s = OrderedDict(a=1, b="two", c=None), {"a", 2, None}
    d.move_to_end("c", last=False)
    d.move_to_end("a")
    s -= {2}
    s ^= {"a", "b"}
    return list(d), d.popitem(last=False), s == {None, "b"}


def moved_while_looping(n):
    d = OrderedDict.fromkeys(range(n), 0)
    for key in d:
        d.move_to_end(key)


def removed_while_looping(n):
    d = dict.fromkeys(range(n), 0)
    del d[3]
    for key in d:
        del d[key]


def moved_but_absent(n):
    OrderedDict.fromkeys(range(n), 0).move_to_end(n)


def popped_too_often(n):
    d = Counter(range(n))
    for _ in range(n + 1):
        d.popitem()


def two_iterators(n):
    d = dict.fromkeys(range(n), 0)
    for key in range(0, n, 3):
        del d[key]
    ahead = iter(d)
    next(ahead)
    return [(key, next(ahead, -1), next(iter(d)), next(reversed(d))) for key in d]


def equal_numbers(n):
    d = {float(2**k): k for k in range(n)} | {2.0**63: -1, -0.0: -2, 1e300: -3, 1e-300: -4}
    return d[np.uint64(2**63)], d[0], d[2 ** (n - 1)], d[1e300], d[1e-300], 2e-300 in d


@pytest.mark.parametrize(
    "function",
    [
        with_itself,
        with_views,
        small_and_unlike,
        moved_while_looping,
        removed_while_looping,
        moved_but_absent,
        popped_too_often,
        two_iterators,
        equal_numbers,
    ],
)
def test_same_as_cpython(function):
    assert_same(function, 40)


def cached_states(x):
    cache, total = OrderedDict(), 0.0
    for n in range(60):
        key = n * n % 13
        if key in cache:
            cache.move_to_end(key, last=n % 4 > 0)
            total += np.sum(cache[key][1]) * cache[key][0]
        else:
            cache[key] = x[n % len(x)] ** 2, np.sin(x * n)
        if len(cache) > 4:
            total *= np.cos(cache.popitem(last=False)[1][0])
    return total + sum(n * scale * state[n] for n, (scale, state) in enumerate(cache.values()))


def test_gradient_through_moved_rows():
    x = np.linspace(0.1, 0.9, 8)
    assert_same(cached_states, x)
    assert_gradient(cached_states, copies_of(x))


def test_a_callback_and_an_exception_see_the_order():
    def third_key():
        return list(d)[2]

    def function(n):
        del d[n]
        d[n] = d.pop(5) + anfora.pure_callback(third_key, 0)
        return d[-1]

    d = dict.fromkeys(range(30), 1.0)
    with pytest.raises(KeyError):
        anfora.jit(function)(1)
    assert d[1] == 1.0 + 3
    assert list(d) == [0, 2, 3, 4, *range(6, 30), 1]


def oldest_first(n):
    d = dict.fromkeys(range(n), 0)
    for key in range(n):
        d[key * 7 % n] = d.pop(key * 7 % n, 0)
        del d[next(iter(d))]
        d[n + key] = next(reversed(d))
    return sum(d)


def both_ends(n):
    d = OrderedDict.fromkeys(range(n), 0)
    for key in range(n):
        d.move_to_end(key, last=key % 2 == 0)
    return sum(d.popitem(last=key % 2 == 0)[0] for key in range(n))


def small_operands(n):
    s, d, count = set(range(n)), dict.fromkeys(range(n), 0), 0
    for key in range(n):
        one = {key}
        s ^= one
        s |= {key * 1024}
        s -= one
        count += len(one & s) + len(d.keys() & one) + (s <= one) + one.isdisjoint(s)
        count += (key in d.keys()) + ((key, 0) in d.items())  # noqa: SIM118
    return count


def extreme_keys(n):
    keys = set()
    for k in range(n):
        keys |= {k * 1e-30, k * 1e30, k * 2.0**40}
    return len(keys)


def near_the_ends(n):
    items, queue, total = list(range(3 * n)), deque(range(n)), 0
    for k in range(n):
        del items[-2:]
        total += items.index(k, k)
        queue.rotate(n - 1)
        queue.insert(1, k)
        del queue[2]
    return total


@pytest.mark.parametrize(
    "function", [oldest_first, both_ends, small_operands, extreme_keys, near_the_ends]
)
def test_work_grows_linearly(function, monkeypatch):
    translation = translated(anfora.jit(function), (40,))
    lookups = [() for _ in translation.lookups]
    loads = []
    reference = load.reference
    monkeypatch.setattr(load, "reference", lambda *x: loads.append(1) or reference(*x))
    counts = []
    for n in (40, 160):
        loads.clear()
        assert interpret(translation.program, np.int64(n), *lookups)[0] == function(n)
        counts.append(len(loads))
    assert counts[1] < 5.5 * counts[0]


def equal_but_unlike_keys(n):
    d = {np.float32(0.1) * k: k for k in range(n)}
    return 0.1 in d, np.float32(0.1) in d, 0.0 in d


def list_as_a_key(n):
    return [n] in dict.fromkeys(range(n), 0)


@pytest.mark.parametrize("function", [equal_but_unlike_keys, list_as_a_key])
def test_a_search_without_an_index_finds_the_same(function):
    compiled = anfora.jit(function)
    for n in (0, 3, 8, 9, 40):
        assert_same_outcome(function, copies_of(n), compiled)


def test_a_dict_grows_into_an_index():
    compiled = anfora.jit(edited_dict)
    for seed in range(30):
        start = {k: -k for k in range(20)}
        steps = np.concatenate([[[11, 0]], random_steps(seed, 11)])
        assert_same_text(edited_dict, compiled, start, steps)
