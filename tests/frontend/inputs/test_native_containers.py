"""The entry itself reads the caller's containers, writes them back, and makes new ones."""

import contextlib
import copy
import enum
import gc
import sys
import weakref
from collections import Counter, deque
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from types import BuiltinFunctionType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import anfora
from anfora.frontend import translate
from anfora.frontend.state.experience import Experience
from anfora.support.gil import HAS_GIL
from tests.support.compare import difference
from tests.support.harness import assert_gradient, assert_same_outcome, copies_of

COUNT = 40
"""Enough items for a list to live in memory."""


@dataclass
class Particle:
    x: float
    v: float
    m: float = 1.0


class Heavy(Particle):
    def __init__(self, x, v):
        super().__init__(x, 2 * v)


@dataclass(slots=True)
class Slotted:
    x: float
    v: float
    m: float = 1.0


class Bare:
    __slots__ = ("extra", "v", "x")

    def __init__(self, x, v):
        self.x, self.v = x, v

    def __eq__(self, other):
        return all(getattr(self, n, None) == getattr(other, n, None) for n in self.__slots__)


class Mixture(Slotted):
    """Has a `__dict__` beside its slots."""


@dataclass(frozen=True)
class Frozen:
    x: float
    v: float


class Pair(NamedTuple):
    x: float
    v: float


class Colour(enum.Enum):
    RED, BLUE = 1, 2


def many(make, count=COUNT):
    return [make(0.5 * n, 1.0 + n) for n in range(count)]


def entry(x, v):
    return {"x": x, "v": v, "n": 3}


def namespace(x, v):
    return SimpleNamespace(x=x, v=v)


def has_no_wrapper(compiled):
    """Unless there is no GIL, when the adapter converts all containers."""
    return not HAS_GIL or all(
        isinstance(variant, BuiltinFunctionType) for variant in compiled._variants.positional
    )


def assert_native(function, *args):
    """CPython's outcome, twice, from one variant that needs no Python around it."""
    compiled = anfora.jit(function)
    for _ in range(2):
        assert_same_outcome(function, copies_of(*args), compiled)
    assert has_no_wrapper(compiled)
    assert len(compiled._variants.positional) == 1


def assert_each(function, *makers):
    """CPython's outcome for each call in turn, of one compiled function."""
    compiled = anfora.jit(function)
    for make_args in (*makers, makers[0]):
        assert_same_outcome(function, make_args, compiled)


def momentum(items):
    return sum(p.x * p.v for p in items)


def keyed_momentum(items):
    return sum(p["x"] * p["v"] + p["n"] for p in items)


def drift(items):
    for p in items:
        p.x += 0.1 * p.v


def keyed_drift(items):
    for p in items:
        p["x"] += 0.1 * p["v"]


# Reading


@pytest.mark.parametrize("make", [Particle, Slotted, Mixture, Frozen, Pair, namespace])
def test_lists_of_records(make):
    assert_native(momentum, many(make))


@pytest.mark.parametrize(
    "items",
    [
        [0.5 * n for n in range(COUNT)],
        list(range(COUNT)),
        [True, False] * COUNT,
        [1j, 2.5 + 0j] * COUNT,
        list(np.arange(COUNT, dtype=np.float32)),
        list(np.arange(COUNT, dtype=np.uint8)),
        [np.int64(1), np.longlong(2)] * COUNT,
        [np.complex64(1 + 2j)] * COUNT,
        [1, 2.5, True, np.float32(0.1), np.uint8(200), np.int8(-3), 2**60 + 1] * COUNT,
        [np.int8(-1), np.uint32(2**31), True, -(2**40)] * COUNT,
        [None, 1.5, "a", "b", Colour.RED, (1, 2.0)] * COUNT,
        [np.arange(1.0 + n % 3) for n in range(COUNT)],
        [np.ones((2, 3)), np.arange(12.0).reshape(3, 4).T[::2]] * COUNT,
        [None, np.ones(3), [1.0] * 20] * COUNT,
        [[float(k) for k in range(n)] for n in range(COUNT)],
        [{"pair": (n, Pair(1.0, 2.0)), Colour.BLUE: [n, 0.5], 3: None} for n in range(COUNT)],
    ],
)
def test_items_come_out_as_they_went_in(items):
    def turned(items):
        return [items[n] for n in range(len(items) - 1, -1, -1)]

    assert_native(turned, items)


def test_mixed_numbers_as_an_array():
    assert_native(lambda items: np.array(items) * 2, [-1, 2.5, True, np.uint8(200)] * COUNT)


@pytest.mark.parametrize("cls", [dict, Counter])
def test_a_large_dict(cls):
    def total(table, k):
        return table[k].x + sum(key * p.v for key, p in table.items()), k + 500 in table

    table = cls(dict(enumerate(many(Particle, 100))))
    del table[7]
    assert_native(total, table, 9)


def test_a_large_set():
    assert_native(lambda known, k: (k in known, k + 1 in known), set(range(0, 300, 3)), 9)


SETTINGS = many(entry)


def test_a_global_is_read_at_each_call(monkeypatch):
    def total(scale):
        return scale * keyed_momentum(SETTINGS)

    compiled = anfora.jit(total)
    assert compiled(2.0) == total(2.0)
    monkeypatch.setitem(SETTINGS[7], "x", -9.0)
    assert compiled(2.0) == total(2.0)
    monkeypatch.setitem(globals(), "SETTINGS", many(entry, 50))
    assert compiled(2.0) == total(2.0)
    assert has_no_wrapper(compiled)
    assert len(compiled._variants.positional) == 1


def test_lists_within_other_arguments():
    def total(k, model, more):
        return momentum(model.parts[1]) + k * momentum(more["a"])

    model = SimpleNamespace(name="m", parts=(1.0, many(Particle)))
    assert_native(total, 2.0, model, {"b": 0, "a": many(Pair)})


def test_an_unused_field_may_hold_anything():
    compiled, items = anfora.jit(momentum), many(Particle)
    compiled(items)
    items[20].m = object()
    assert compiled(items) == momentum(items)
    assert len(compiled._variants.positional) == 1


@pytest.mark.parametrize(
    "look",
    [
        lambda p: isinstance(p.m, float),
        lambda p: sum(vars(p).values()),
        lambda p: copy.copy(p).m,
        lambda p: p == Particle(10.0, 21.0, 7.0),
    ],
)
def test_a_field_that_is_only_used_in_passing(look):
    def make(mass):
        items = many(Particle)
        items[20].m = mass
        return lambda: (copy.deepcopy(items),)

    assert_each(lambda items: [look(p) for p in items], make(1.0), make(7.0), make(7))


def test_unused_arrays_and_lists_stay_in_place():
    items = [SimpleNamespace(x=1.0, v=2.0, a=np.ones(50), b=[1.0] * 20) for _ in range(COUNT)]
    assert_native(drift, items)


@pytest.mark.usefixtures("open_world")
@pytest.mark.parametrize("label", [str, Fraction, lambda n: deque([n])])
def test_an_unused_field_needs_no_layout(label):
    items = [{**entry(1.0, 2.0), "label": label(n)} for n in range(200)]
    compiled = anfora.jit(keyed_drift)
    labels = [p["label"] for p in items]
    compiled(items)
    assert all(p["x"] == 1.2 and p["label"] is x for p, x in zip(items, labels, strict=True))
    assert has_no_wrapper(compiled)


@pytest.mark.usefixtures("open_world")
def test_a_field_with_many_strings():
    def chosen(items):
        return [(p["name"], p["x"]) for p in items if p["name"].endswith("7")]

    assert_each(chosen, lambda: ([{"name": f"n{n}", "x": 0.5 * n} for n in range(100)],))


@pytest.mark.parametrize("cls", [list, deque])
@pytest.mark.parametrize("step", [1, 2])
def test_complex_arrays(cls, step):
    def turn(items):
        for p in items:
            p.x = p.x * 1j + p.v[0]
            p.v[1] += 1.0
        return items[3].v

    def make_args():
        rows = (np.arange(18.0 * COUNT) * (1 + 2j)).reshape(COUNT, 3, 6)[..., ::step]
        return (cls(SimpleNamespace(x=x, v=v, unused=u) for x, v, u in rows),)

    (ours,), (theirs,) = make_args(), make_args()
    assert difference(anfora.jit(turn)(ours), turn(theirs)) is None
    assert difference(list(ours), list(theirs)) is None


# Misfits


def _with(make, misfit):
    def make_args():
        items = many(make)
        items[COUNT // 2] = copy.deepcopy(misfit)
        return (items,)

    return make_args


class Row(dict):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)


@pytest.mark.parametrize(
    "misfit",
    [
        {"x": 1.0, "v": 2.0},
        {"x": 1.0, "v": 2.0, "n": 3, "extra": 4},
        {"x": 1.0, "v": 2.0, "other": 3},
        {"v": 7.0, "n": 3, "x": 1.0},
        {"x": 1.0, "v": 2.0, "n": True},
        {"x": 1.0, "v": 2.0, "n": 2**70},
        {"x": np.float64(1.0), "v": 2.0, "n": 3},
        {"x": 1, "v": 2.0, "n": 3},
        {"x": None, "v": 2.0, "n": 3},
        Row(x=1.0, v=2.0, n=3),
        None,
        3.0,
    ],
    ids=repr,
)
@pytest.mark.usefixtures("open_world")
def test_a_misfit_among_dicts(misfit):
    assert_each(keyed_momentum, lambda: (many(entry),), _with(entry, misfit))


@pytest.mark.usefixtures("open_world")
@pytest.mark.parametrize(
    ("make", "fields", "misfit"),
    [
        (entry, lambda p: p, {"v": 7.0, "n": 3, "x": 1.0}),
        (namespace, vars, SimpleNamespace(v=7.0, x=1.0)),
    ],
)
def test_the_order_of_keys_shows(make, fields, misfit):
    def firsts(items):
        return sum(next(iter(fields(p).values())) for p in items)

    assert_each(firsts, lambda: (many(make),), _with(make, misfit))


def test_keys_in_any_order_where_it_does_not_show():
    assert_native(keyed_momentum, *_with(entry, {"v": 7.0, "n": 3, "x": 1.0})())


def _changed(instance, *removed, **added):
    for name in removed:
        delattr(instance, name)
    for name, value in added.items():
        setattr(instance, name, value)
    return instance


@pytest.mark.parametrize(
    ("make", "misfit"),
    [
        (Particle, Heavy(1.0, 2.0)),
        (Particle, Slotted(1.0, 2.0)),
        (namespace, SimpleNamespace(x=1.0)),
        (Particle, _changed(Particle(1.0, 2.0), extra=1.0)),
        (Particle, _changed(Particle(1.0, 2.0), "x", x=5.0)),
        (Particle, Particle(np.float64(1.0), True)),
        (Bare, _changed(Bare(1.0, 2.0), "v")),
        (Bare, _changed(Bare(1.0, 2.0), extra=1.0)),
        (Slotted, Slotted(1, 2.0)),
        (Mixture, _changed(Mixture(1.0, 2.0), extra=1.0)),
    ],
)
def test_a_misfit_among_objects(make, misfit):
    def step(items):
        drift(items)
        return [hasattr(p, "extra") for p in items]

    assert_each(step, lambda: (many(make),), _with(make, misfit))


@pytest.mark.parametrize("misfit", [(1.0, 2.0), Pair(1.0, 2), [1.0, 2.0]])
def test_a_misfit_among_named_tuples(misfit):
    assert_each(momentum, lambda: (many(Pair),), _with(Pair, misfit))


@pytest.mark.parametrize(
    "misfit",
    [np.ones(3, np.float32), np.ones((1, 3)), np.ones(4), np.ones(3, ">f8"), np.ones(6)[::2], 2.0],
)
def test_a_misfit_among_arrays(misfit):
    def make(item):
        return lambda: ([*np.ones((COUNT, 3)), item, np.ones(3)],)

    assert_each(lambda rows: sum(np.sum(x) for x in rows), make(np.ones(3)), make(misfit))


def test_a_read_only_array_among_writable_ones():
    def double(rows):
        for row in rows:
            row *= 2.0

    compiled, rows = anfora.jit(double), list(np.ones((COUNT, 3)))
    compiled(rows)
    rows[20].flags.writeable = False
    with pytest.raises((ValueError, anfora.CompileError), match="read-only"):
        compiled(rows)
    assert rows[20][0] == 2.0


def test_an_empty_list_is_a_misfit():
    assert_each(np.array, lambda: (list(range(COUNT)),), lambda: ([],))


def test_equal_keys_need_not_be_one_object():
    def total(items):
        return sum(p["some key"] for p in items)

    items = [{" ".join(["some", "key"]): float(n)} for n in range(COUNT)]
    assert_native(total, items)


# Identity


def test_one_object_twice_in_a_list():
    def make_args():
        items = many(Particle)
        items[30] = items[3]
        return (items,)

    assert_each(drift, lambda: (many(Particle),), make_args)
    assert_native(drift, [Particle(1.0, 2.0)] * COUNT)


def test_one_object_in_a_tuple_that_comes_twice():
    def step(pairs):
        for p, weight in pairs:
            p.x += weight * p.x

    assert_native(step, [(Particle(1.0, 2.0), 0.5)] * COUNT)


def test_many_objects_that_each_come_twice():
    assert_native(drift, 2 * many(Particle, 3000))


def test_one_row_many_times_in_a_grid():
    def bump(grid):
        for row in grid:
            row[3] += 1.0

    assert_native(bump, [[0.0] * COUNT] * COUNT)


def test_one_object_in_two_lists():
    def step(first, second):
        drift(first)
        return momentum(second), sum(p is second[5] for p in first)

    def shared():
        first, second = many(Particle), many(Particle)
        second[5] = first[9]
        return first, second

    assert_each(
        step, lambda: (many(Particle), many(Particle)), shared, lambda: (many(Particle),) * 2
    )


@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: {"it": (p,)}])
def test_an_item_that_is_passed_directly_too(wrap):
    def step(items, given):
        drift(items)
        one = given["it"][0] if isinstance(given, dict) else given
        return one.x, one is items[4]

    def shared():
        items = many(Particle)
        return items, wrap(items[4])

    assert_each(step, lambda: (many(Particle), wrap(Particle(1.0, 2.0))), shared)


@pytest.mark.usefixtures("open_world")
def test_objects_that_share_their_attributes():
    def shared():
        items = many(Particle)
        items[9].__dict__ = vars(items[4])
        return (items,)

    assert_each(drift, lambda: (many(Particle),), shared)


@pytest.mark.usefixtures("open_world")
def test_an_object_beside_its_own_dict():
    def step(items, fields):
        drift(items)
        return fields["x"]

    def shared():
        items = many(Particle)
        return items, vars(items[4])

    assert_each(step, lambda: (many(Particle), vars(Particle(1.0, 2.0))), shared)


def test_results_are_the_callers_own_objects():
    def pick(items, rows, k):
        return items, items[k], [p for p in items if p.x > 3.0], rows[k], [x for x in rows if x[0]]

    items, rows = many(Particle), [np.full(3, float(n)) for n in range(COUNT)]
    whole, one, some, row, others = (compiled := anfora.jit(pick))(items, rows, 5)
    assert whole is items
    assert one is items[5]
    assert row is rows[5]
    assert [*map(id, some + others)] == [*map(id, items[7:] + rows[1:])]
    assert has_no_wrapper(compiled)


def test_what_is_made_once_is_one_object():
    def build(n):
        p, row, items = Particle(1.0, 2.0), np.zeros(n), []
        for _ in range(n):
            items.append((p, row))
        return items, p, row

    items, p, row = anfora.jit(build)(5)
    assert all(a is p and b is row for a, b in items)


# Writes and results


@pytest.mark.parametrize("make", [Particle, Slotted, Mixture, namespace])
def test_fields_are_written_back(make):
    assert_native(drift, many(make))


def test_items_of_dicts_are_written_back():
    assert_native(keyed_drift, many(entry))


def test_only_what_changed_is_assigned():
    def flip(items):
        for p in items:
            p.x, p.v = -p.x if p.x == 0.0 else p.x, p.v + 0.0

    items = [Particle(float(n), float("nan")) for n in range(COUNT)]
    before = [(p.x, p.v) for p in items]
    anfora.jit(flip)(items)
    assert repr(items[0].x) == "-0.0"
    assert all(p.x is x and p.v is v for p, (x, v) in zip(items[1:], before[1:], strict=True))


@pytest.mark.parametrize("make", [Particle, Slotted])
def test_attributes_come_and_go_and_change_class(make):
    def edit(items):
        for n, p in enumerate(items):
            if n % 3 == 0:
                del p.v
            elif n % 3 == 1:
                p.x = None
            else:
                p.x = np.full(2, p.v)

    def state(items):
        return [(p.x, getattr(p, "v", "gone")) for p in items]

    ours, theirs = many(make), many(make)
    (compiled := anfora.jit(edit))(ours), edit(theirs)
    assert difference(state(ours), state(theirs)) is None
    assert has_no_wrapper(compiled)


def test_objects_move_and_new_ones_come_in():
    def shuffle(items, k):
        gone = items.pop(k)
        gone.x = -1.0
        items[0], items[1] = items[1], items[0]
        items.insert(5, Particle(gone.v, 0.0))
        items.append(items[5])

    ours, theirs = many(Particle), many(Particle)
    first, gone = ours[0], ours[9]
    (compiled := anfora.jit(shuffle))(ours, 9), shuffle(theirs, 9)
    assert ours == theirs
    assert (ours[1] is first, ours[-1] is ours[5], gone.x) == (True, True, -1.0)
    assert has_no_wrapper(compiled)


@pytest.mark.parametrize("k", [0, 7, COUNT - 1])
def test_an_insertion_or_a_removal_leaves_the_other_items(k):
    items = [float(n) for n in range(COUNT)]
    before = list(items)
    anfora.jit(lambda items, k: items.insert(k, -1.0))(items, k)
    assert anfora.jit(lambda items, k: items.pop(k))(items, k) == -1.0
    assert [*map(id, items)] == [*map(id, before)]


@pytest.mark.parametrize("make", [Particle, Slotted, Frozen, Pair, namespace, entry])
def test_a_long_result(make):
    def build(n):
        return {"items": [make(0.5 * k, 1.0) for k in range(n)], "count": n}

    compiled = anfora.jit(build)
    for n in 30, 0, 70:
        assert compiled(n) == build(n)
    assert has_no_wrapper(compiled)


def test_a_result_for_the_adapter_beside_inputs_for_the_entry():
    def tally(items):
        counts = {}
        for p in items:
            counts[int(p.x) % 4] = counts.get(int(p.x) % 4, 0.0) + p.v
            p.v = 0.0
        return counts

    assert_each(tally, lambda: (many(Particle),))
    assert bool(translate(tally, [many(Particle)], {}).tables.given) is HAS_GIL


def test_what_the_layouts_cannot_say_goes_through_the_adapter():
    def step(queue, items):
        drift(items)
        queue.append(items[0].x)

    assert_each(step, lambda: (deque([1.0]), many(Particle)))
    assert not translate(step, [deque([1.0]), many(Particle)], {}).tables.given


@pytest.mark.parametrize("count", [1, COUNT])
def test_a_copy_does_not_lose_an_attribute(count):
    items = [SimpleNamespace(x=1.0, share=Fraction(1, 3)) for _ in range(count)]
    with pytest.raises(anfora.CompileError, match="is not supported"):
        anfora.jit(lambda items: [copy.copy(p) for p in items])(items)


def _fail_midway(items, k):
    for n, p in enumerate(items):
        p.x += 1.0 / (k - n)


def test_writes_before_an_exception_are_kept():
    assert_native(_fail_midway, many(Particle), 20)


CALLS = 0


def test_assigned_variables(monkeypatch):
    last = 0.0

    def count(items):
        global CALLS
        nonlocal last
        CALLS += 1
        last = momentum(items)

    monkeypatch.setitem(globals(), "CALLS", 5)
    compiled, items = anfora.jit(count), many(Particle)
    compiled(items), compiled(items)
    assert (CALLS, last) == (7, momentum(items))
    assert has_no_wrapper(compiled)


# Beside code that runs in CPython


def reads_natively(function, *args):
    return bool(translate(function, args, {}, experience=Experience()).tables.given) is HAS_GIL


@pytest.mark.usefixtures("open_world")
def test_a_trap_leaves_the_inputs_for_the_next_run():
    def trapping(items, k):
        drift(items)
        if k > 0:

            class Local:
                rate = 3.0

            return Local.rate
        return 0.0

    assert reads_natively(trapping, many(Particle), 0)
    compiled, ours, theirs = anfora.jit(trapping), many(Particle), many(Particle)
    compiled(ours, 0), trapping(theirs, 0)
    with pytest.raises(anfora.CompileError, match="class definition"):
        compiled(ours, 1)
    assert ours == theirs != many(Particle)


@pytest.mark.usefixtures("open_world")
def test_draws():
    def jiggle(items, rng):
        for p in items:
            p.x += rng.normal()

    assert reads_natively(jiggle, many(Particle), np.random.default_rng(1))
    ours, theirs = many(Particle), many(Particle)
    anfora.jit(jiggle)(ours, np.random.default_rng(1)), jiggle(theirs, np.random.default_rng(1))
    assert ours == theirs


@pytest.mark.usefixtures("open_world")
def test_a_change_by_unknown_code_is_seen():
    def step(items, edit, k):
        before = keyed_momentum(items)
        if k:
            edit()
        return before, keyed_momentum(items)

    def run(function, k):
        items = many(entry)
        return function(items, partial(items[9].update, x=-7.0), k)

    assert reads_natively(step, many(entry), partial({}.update), 0)
    compiled = anfora.jit(step)
    assert [run(compiled, k) for k in (0, 1, 1)] == [run(step, k) for k in (0, 1, 1)]


# Ownership


def test_reference_counts_are_as_before():
    def step(items, rows, known, k):
        _fail_midway(items, k)
        return [p for p in items if p.v > 5.0 and k in known], rows[3], [x * 2 for x in rows]

    items, rows, known = many(Particle), list(np.ones((COUNT, 3))), set(range(1000, 1100))
    compiled, p = anfora.jit(step), items[20]
    watched = items, rows, known, p, vars(p), p.v, rows[3], rows[9], Particle, max(known)
    (variant,) = (compiled(items, rows, known, 1000), compiled._variants.positional)[1]
    before = list(map(sys.getrefcount, watched))
    for _ in range(5):
        compiled(items, rows, known, 1000)
        with contextlib.suppress(ZeroDivisionError):
            compiled(items, rows, known, 30)
        variant(items, [*rows, None], known, 1000)
    assert list(map(sys.getrefcount, watched)) == before
    assert gc.isenabled()


def test_nothing_is_leaked():
    def step(items, n):
        keyed_drift(items)
        return [Slotted(0.5 * k, 1.0) for k in range(n)], [(k, {"a": 0.5 * k}) for k in range(n)]

    compiled, items = anfora.jit(step), many(entry)
    compiled(items, 50), compiled(items, 60), gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(100):
        compiled(items, 60)
    gc.collect()
    assert sys.getallocatedblocks() - before < 50


def test_a_write_that_frees_the_other_inputs():
    def replace(items):
        for p in items:
            p.x = p.x + 1.0

    items = [namespace(np.ones(2), 0.0) for _ in range(COUNT)]
    last = items[0], items[-1]
    watchers = [weakref.ref(p.x, lambda _: items.clear()) for p in items]
    anfora.jit(replace)(items)
    assert not items
    assert [p.x[0] for p in last] == [2.0, 2.0]
    assert not any(watcher() is not None for watcher in watchers)


# Derivatives


def test_a_gradient_through_records():
    def loss(w, items, rows):
        return sum(np.sin(w[0] * p["x"]) * np.sum(w * x) for p, x in zip(items, rows, strict=True))

    compiled = anfora.grad(loss)
    args = np.array([0.3, 0.7]), many(entry), [np.array([1.0, n]) for n in range(COUNT)]
    assert_gradient(loss, copies_of(*args), compiled=compiled)
    assert has_no_wrapper(compiled)


@pytest.mark.parametrize(
    ("loss", "items"),
    [
        (lambda items: sum(np.sin(x) * x for x in items), [0.1 * n for n in range(COUNT)]),
        (momentum, many(Particle)),
        (momentum, many(Pair)),
        (lambda rows: sum(np.sum(x**2) for x in rows), [np.arange(1.0 + n) for n in range(20)]),
    ],
)
def test_a_gradient_in_a_long_list(loss, items):
    assert_gradient(loss, copies_of(items), compiled=(compiled := anfora.grad(loss)))
    assert has_no_wrapper(compiled)


def test_a_gradient_through_writes_to_records():
    def loss(k, items):
        for p in items:
            p.x += k * p.v
        return sum(p.x**2 for p in items)

    assert_gradient(loss, lambda: (0.3, 2 * many(Particle)))


def test_a_pullback_outlives_the_containers():
    def outputs(w, items):
        return np.array([np.sum(np.sin(w * p.x)) * p.v for p in items if p.x is not None])

    def make():
        return [Particle(np.full(2, 0.1 * n) if n % 5 else None, 1.0 + n) for n in range(COUNT)]

    w, items = np.array([0.3, 0.7]), make()
    value, pullback = anfora.vjp(lambda w: outputs(w, items), w)
    for p in items[1::5]:
        p.x[:] = np.nan
    items.clear()
    want = anfora.grad(lambda w, items: outputs(w, items).sum())(w, make())
    for _ in range(2):
        np.testing.assert_allclose(pullback(np.ones_like(value))[0], want, rtol=1e-12)


@pytest.mark.usefixtures("open_world")
@pytest.mark.filterwarnings("ignore:.*runs in CPython")
def test_rows_with_many_strings_are_not_unrolled():
    def scores(weights, sequences):
        total = 0.0
        for sequence, copies in sequences:
            for place in range(len(sequence)):
                total += copies * weights[{"0": 0, "1": 1}[sequence[place]]] ** place
        return total

    args = np.array([0.5, 0.9]), [(format(n, "b"), n % 3) for n in range(1500)]
    assert anfora.jit(scores)(*args) == pytest.approx(scores(*args), rel=1e-12)
