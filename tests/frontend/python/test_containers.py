"""Containers that only the running program can follow: their values, identity and derivatives."""

import bisect
import copy
import functools
import heapq
import tracemalloc
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_gradient, assert_same, assert_same_with_gradient, copies_of

X = np.sin(np.arange(1.0, 41.0))
Edge = namedtuple("Edge", "source target weight")


@dataclass
class Particle:
    position: np.ndarray
    mass: float
    hits: int = 0


def particles(count=20):
    return [Particle(np.array([0.1 * n, np.sin(n)]), 1.0 + n) for n in range(count)]


def assert_equal_objects(function, *args):
    """For results and arguments that only `==` can compare."""
    expected_args, found_args = copy.deepcopy(args), copy.deepcopy(args)
    expected, found = function(*expected_args), anfora.jit(function)(*found_args)
    assert (found, found_args) == (expected, expected_args)
    assert repr(found) == repr(expected)


def filtered(x):
    kept = []
    for value in x:
        if value > 0:
            kept.append(value * value)
        elif kept:
            kept[-1] *= kept.pop(0) if len(kept) > 2 else value
    return np.sum(np.array(kept) ** 2) + kept[len(kept) // 2]


def aliased_history(x):
    u, history = x[:20].copy(), []
    for k in range(30):
        history.append(u)
        if k % 3:
            u *= np.cos(x[k])
        else:
            u = np.sin(u)
    history[4][0] += x[1]
    return sum(np.sum(state * k) for k, state in enumerate(history))


def ragged(x):
    pieces = [x[:k] * x[k] for k in range(1, len(x))]
    pieces[3:30:2] = [np.exp(piece[::2]) for piece in pieces[3:30:2]]
    return np.sum(np.concatenate(pieces[::-1]) ** 2) + np.stack([p[:1] for p in pieces])[5, 0]


def table_of_lists(x):
    table = [[0] * 21 for _ in range(21)]
    for i in range(1, 21):
        row = table[i]
        for j in range(1, 21):
            row[j] = 0.5 * (table[i - 1][j] + row[j - 1]) + x[i] * x[j + 19]
    return table[-1][-1]


def shared_rows(x):
    rows = [[0.0, 0.0]] * len(x)
    for i, value in enumerate(x):
        rows[i][i % 2] += value**2
    return rows[0][0] * rows[-1][1]


def moving_window(x):
    window, total = deque(maxlen=5), 0.0
    for i, value in enumerate(x):
        (window.appendleft if i % 7 == 0 else window.append)(value * x[:3])
        window.rotate(i - 20)
        total += window[0] @ window[-1]
    return total


def binned(x):
    bins = defaultdict(list)
    for value in x:
        bins[int(value * 3), value > 0.5].append(value)
    del bins[0, False]
    return sum(key[0] * np.prod(values) for key, values in bins.items())


def recursion_with_state(x):
    path, total = [], 0.0

    def visit(i):
        nonlocal total
        path.append(x[i])
        total += sum(path) ** 2
        for child in (2 * i + 1, 2 * i + 2):
            if child < len(x):
                visit(child)
        path.pop()

    visit(0)
    return total


def memoised(x):
    @functools.cache
    def chain(n):
        return x[n] if n < 2 else 0.6 * chain(n - 1) + x[n] * chain(n - 2)

    return chain(len(x) - 1)


def objects_in_a_list(x):
    cloud = [Particle(x[i : i + 2].copy(), x[i] ** 2) for i in range(30)]
    for p in cloud:
        for q in cloud[::7]:
            if p is not q:
                p.position += 0.01 * q.mass * (q.position - p.position)
                q.mass *= 0.99
    return sum(p.mass * p.position[0] for p in cloud)


def either_list(x):
    low, high = [1.0], [2.0]
    for value in x:
        (high if value > 0 else low).append(value)
    return sum(v * v for v in low) * sum(high)


def ranked(x):
    pairs = sorted(((round(v, 1), v) for v in x.tolist()), key=lambda pair: -pair[0])
    return sum(k * v for k, (_, v) in enumerate(pairs))


def priority_queue(x):
    heap, done = [], []
    for i, value in enumerate(x):
        heapq.heappush(heap, (value, i))
        if i % 3 == 2:
            bisect.insort(done, heapq.heappop(heap)[0] * i)
    return done[2] + heap[1][0]


def complex_items(x):
    zs = [x[0] + 0j]
    while len(zs) < 25:
        zs.append(zs[-1] * np.exp(1j * x[len(zs)]) + 0.1)
    return abs(np.sum(np.array(zs)))


def optional_items(x):
    slots = [None] * 20
    for i, value in enumerate(x):
        old = slots[i % 17]
        slots[i % 17] = value if old is None else old * value
    return sum(slot for slot in slots if slot is not None)


@pytest.mark.parametrize(
    "function",
    [
        *(filtered, aliased_history, ragged, table_of_lists, shared_rows, moving_window, binned),
        *(recursion_with_state, memoised, objects_in_a_list, either_list, ranked, priority_queue),
        *(complex_items, optional_items),
    ],
)
def test_value_and_gradient(function):
    assert_same_with_gradient(function, X)


def test_gradient_in_a_loop_forgets_the_one_before():
    def descend(x):
        log = [0.5 * x[i] for i in range(len(x))]

        def loss(w):
            old = log[3]
            log[3] = w * w
            return old * w + log[3]

        return [anfora.grad(loss)(x[k]) for k in range(20)]

    log = np.array([0.5 * X[3], *X[:19] ** 2])
    np.testing.assert_allclose(anfora.jit(descend)(X), log + 2 * X[:20])


def test_gradient_beside_the_callers_ragged_list():
    def loss(w, batches):
        for i in range(len(batches)):
            if i % 2:
                batches[i] = batches[i - 1] * w
        return sum(np.sum(batch**2) for batch in batches)

    assert_gradient(loss, copies_of(0.7, [X[: 1 + n] for n in range(30)]))


@pytest.mark.parametrize(
    "params", [X.tolist() * 200, [X[: 1 + n % 9].copy() for n in range(3000)], particles(2000)]
)
def test_gradient_in_a_long_list(params):
    def weight(item):
        return item.mass * item.position if isinstance(item, Particle) else item

    def loss(items):
        return sum(np.sum(weight(item) ** 2) * (k % 3) for k, item in enumerate(items))

    gradient = anfora.grad(loss)(params)
    assert len(gradient) == len(params)
    for k in (1, 3, len(params) - 1):
        found, expected = gradient[k], anfora.grad(lambda item: loss([item, item]))(params[k])
        if isinstance(found, Particle):
            assert (found.mass, found.hits) == (pytest.approx(expected.mass * (k % 3)), None)
            found, expected = found.position, expected.position
        np.testing.assert_allclose(found, expected * (k % 3))


# The caller's containers


def test_objects_in_the_callers_list_are_written_back_even_on_an_error():
    def step(cloud, limit):
        gone = cloud.pop(0)
        gone.hits = -1
        for p in cloud:
            p.position *= 2
            p.hits += 1
            if p.mass > limit:
                raise ValueError(f"too heavy: {p}")
        return cloud, gone

    compiled, cloud = anfora.jit(step), particles()
    first, second, position = cloud[0], cloud[1], cloud[1].position
    result, gone = compiled(cloud, 99.0)
    assert (result is cloud, gone is first, cloud[0] is second) == (True, True, True)
    assert (first.hits, second.hits, second.position is position) == (-1, 1, True)
    with pytest.raises(ValueError, match="too heavy"):
        compiled(cloud, 4.5)
    assert [p.hits for p in (second, *cloud[:4])] == [-1, 2, 2, 2, 1]


def test_list_passed_twice_is_one_list():
    def f(a, b):
        a.append(1.0)
        return len(b), a is b

    compiled, one = anfora.jit(f), [0.0]
    assert compiled([0.0], [0.0]) == (1, False)
    assert compiled(one, one) == (2, True)
    assert compiled([0.0], [0.0]) == (1, False)


def test_array_in_a_list_may_be_another_argument():
    def f(x, rows):
        x += 1
        return rows[19][0]

    x = np.zeros(30)
    assert anfora.jit(f)(x, [x[n:] for n in range(20)]) == 1


@pytest.mark.parametrize("strict", [True, False])
def test_numbers_of_another_class_get_their_own_variant(strict):
    compiled = anfora.jit(lambda items: items[20] // 2, strict=strict)
    for items in ([7.0] * 30, [7] * 30, [np.float32(7)] * 30, [2**70] * 29 + [0.5]):
        assert repr(compiled(items)) == repr(items[20] // 2)


def test_untouched_integers_stay_integers():
    def f(items, i):
        items[i] = 0.5

    assert_equal_objects(f, list(range(30)), 3)


def test_method_keeps_state_between_calls():
    class Mean:
        def __init__(self):
            self.seen, self.last, self.logger = [], None, bytearray()

        @anfora.jit
        def add(self, x):
            change = 0.0 if self.last is None else x - self.last
            self.seen.append(x)
            self.last, self.total = x, sum(self.seen)
            return change

    mean = Mean()
    assert [mean.add(x) for x in (1.0, 4.0, 2.0)] == [0.0, 3.0, -2.0]
    assert vars(mean) == {"seen": [1.0, 4.0, 2.0], "last": 2.0, "logger": bytearray(), "total": 7.0}


def shortest_paths(edges, start):
    neighbours = {}
    for edge in edges:
        neighbours.setdefault(edge.source, []).append(edge)
    distances, queue, seen = {start: 0.0}, [(0.0, start)], set()
    while queue:
        distance, node = heapq.heappop(queue)
        if node not in seen:
            seen.add(node)
            for _, target, weight in neighbours.get(node, ()):
                if distance + weight < distances.get(target, np.inf):
                    distances[target] = distance + weight
                    heapq.heappush(queue, (distances[target], target))
    return distances, sorted(seen), neighbours


def edits(items, i):
    items.insert(i, -1)
    items.remove(7)
    del items[2:9:3]
    items[4:6] = [50, 51, 52]
    items += items
    items.sort(reverse=True)
    first, *middle, last = items
    return (
        items.index(20),
        items.count(20),
        first,
        middle[:3] + [last] * 2,
        99 in items,
        items < [52],
    )


def words(text):
    counts = Counter(text[i] for i in range(len(text)))
    return (
        counts.most_common(2),
        counts["z"],
        dict(counts),
        {c for c in text} - {"a"} == set("bcdr"),
    )


def growing_queue(count):
    queue = [1]
    for item in queue:
        if len(queue) < count:
            queue.append(item * 3 % 11)
    return queue, [item for item in reversed(queue) if queue.pop() or True]


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (shortest_paths, ([Edge(n % 9, n * n % 11, 1.0 + n % 4) for n in range(40)], 1)),
        (edits, (list(range(25)), -3)),
        (words, ("abracadabra" * 3,)),
        (growing_queue, (30,)),
        (lambda table, key: (table.pop(key), table.popitem(), len(table)), ({1: 2, 3: 4, 5: 6}, 3)),
        (lambda queue: (queue.append(4), queue.maxlen, queue), (deque([1, 2, 3], 3),)),
        (lambda groups, k: groups[k].append(k), (defaultdict(list, {1: [2]}), 5)),
    ],
)
def test_same_objects(function, args):
    assert_equal_objects(function, *args)


def grows_while_iterated(n):
    table = {k: k for k in range(n)}
    for key in table:
        table[key + n] = 0


@pytest.mark.parametrize(
    "function",
    [
        grows_while_iterated,
        lambda n: [k for k in range(n)][n],
        lambda n: {k: k for k in range(n)}[n],
        lambda n: [k for k in range(n) if k < 0].pop(),
        lambda n: [k for k in range(n)].index(-1),
        lambda n: np.array([np.zeros(k) for k in range(n)]),
        lambda n: {[k]: 1 for k in range(n)},
    ],
)
def test_error(function):
    with pytest.raises((LookupError, RuntimeError, TypeError, ValueError)):
        function(20)
    assert_same(function, 20)


def test_replaced_arrays_are_freed():
    def churn(steps):
        recent = deque(maxlen=3)
        for k in range(steps):
            recent.append(np.full(20_000, k))
        return recent[0][0]

    assert anfora.jit(churn)(100_000) == 99_997  # Keeping them would take 16 GB.


def test_calls_leave_no_garbage():
    compiled = anfora.jit(lambda cloud: (cloud.reverse(), [p.position + 1 for p in cloud]))
    cloud = particles()
    for _ in range(100):  # CPython's free lists fill up first.
        compiled(cloud)
    tracemalloc.start()
    for _ in range(100):
        compiled(cloud)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 50_000


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: max(*((x[0], 1) if x[0] > 0 else (x[0], 1, 2))), "depends on the path"),
        (lambda x: [k for k in {int(v * 9) for v in x}], "order of a set"),
        (lambda x: max(*[v for v in x if v > 0]), "length of a"),
    ],
)
def test_refusal(function, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        anfora.jit(function)(np.tile(X, 10))
