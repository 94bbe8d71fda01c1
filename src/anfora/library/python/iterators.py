"""`itertools`, `functools`, `operator`, `heapq` and `bisect`."""

from __future__ import annotations

import bisect
import functools
import heapq
import itertools
import operator
from collections.abc import Iterator
from typing import Any

from anfora.library.core.intrinsics import as_index, constant, refuse, require
from anfora.library.core.registry import implements

_ABSENT: Any = object()


def _pool(iterable: Any) -> Any:
    """The items as a sequence, which can be indexed and iterated again."""
    return iterable if isinstance(iterable, (tuple, range, str)) else list(iterable)


def _products(pools: tuple[Any, ...]) -> Any:
    if not pools:
        return ((),)
    return ((item, *rest) for item in pools[0] for rest in _products(pools[1:]))


@implements(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Any:
    return iter(_products(tuple([_pool(x) for x in iterables]) * constant(repeat, "repeat")))


def _choices(pool: Any, length: int, start: int, gap: int) -> Any:
    if length == 0:
        return ((),)
    following = range(start, len(pool))
    return (
        (pool[i], *rest) for i in following for rest in _choices(pool, length - 1, i + gap, gap)
    )


def _length(r: int) -> Any:
    require(r >= 0, ValueError, "r must be non-negative")
    return constant(r, "the length of a tuple")


@implements(itertools.combinations)
def combinations(iterable: Any, r: int) -> Any:
    return iter(_choices(_pool(iterable), _length(r), 0, 1))


@implements(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: int) -> Any:
    return iter(_choices(_pool(iterable), _length(r), 0, 0))


def _arrangements(pool: Any, length: int, taken: tuple[int, ...]) -> Any:
    if len(taken) == length:
        return (tuple([pool[i] for i in taken]),)
    free = (i for i in range(len(pool)) if i not in taken)
    return (found for i in free for found in _arrangements(pool, length, (*taken, i)))


@implements(itertools.permutations)
def permutations(iterable: Any, r: int | None = None) -> Any:
    pool = _pool(iterable)
    return iter(_arrangements(pool, _length(len(pool) if r is None else r), ()))


@implements(itertools.chain.from_iterable)
def from_iterable(iterables: Any, /) -> Any:
    return (item for iterable in iterables for item in iterable)


implements(itertools.chain)(lambda *iterables: from_iterable(iterables))
implements(itertools.starmap)(lambda function, rows, /: (function(*row) for row in rows))
implements(itertools.compress)(lambda data, selectors: (x for x, on in zip(data, selectors) if on))  # noqa: B905


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@implements(itertools.repeat)
def repeat(object: Any, times: int | None = None) -> Any:
    return (object for _ in (count() if times is None else range(times)))


@implements(itertools.cycle)
def cycle(iterable: Any, /) -> Iterator[Any]:
    pool = _pool(iterable)
    while len(pool):
        yield from pool


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Iterator[Any]:
    previous = _ABSENT
    for item in iterable:
        if previous is not _ABSENT:
            yield previous, item
        previous = item


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = _ABSENT if initial is None else initial
    if initial is not None:
        yield total
    for item in iterable:
        total = item if total is _ABSENT else (func or operator.add)(total, item)
        yield total


@implements(itertools.groupby)
def groupby(iterable: Any, key: Any = None) -> Iterator[Any]:
    """Each group is gathered before it is given, and is empty once the next one is."""
    label = _ABSENT
    group: list[Any] = []
    for item in iterable:
        own = item if key is None else key(item)
        if label is not _ABSENT and own not in (label,):
            yield label, iter(group)
            group.clear()
            group = []
        label = label if group else own
        group.append(item)
    if group:
        yield label, iter(group)
        group.clear()


@implements(itertools.takewhile)
def takewhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


@implements(itertools.dropwhile)
def dropwhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    is_dropping = True
    for item in iterable:
        is_dropping = is_dropping and bool(predicate(item))
        if not is_dropping:
            yield item


@implements(itertools.filterfalse)
def filterfalse(predicate: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if not (item if predicate is None else predicate(item)))


@implements(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    if any([isinstance(iterable, Iterator) for iterable in iterables]):  # noqa: C419
        refuse("zip_longest() of an iterator is not supported", "Make a list of it first.")
    pools = tuple([_pool(iterable) for iterable in iterables])
    longest = max([len(pool) for pool in pools], default=0)
    return (tuple([p[i] if i < len(p) else fillvalue for p in pools]) for i in range(longest))


def _sliced(iterable: Any, start: int, stop: int | None, step: int) -> Iterator[Any]:
    if stop is None or stop > 0:
        for i, item in enumerate(iterable):
            if i >= start and (i - start) % step == 0:
                yield item
            if stop is not None and i + 1 >= stop:
                return


@implements(itertools.islice)
def islice(iterable: Any, /, *bounds: Any) -> Any:
    key = slice(*bounds)
    start, step = key.start or 0, 1 if key.step is None else key.step
    is_valid = start >= 0 and step > 0 and (key.stop is None or key.stop >= 0)
    require(is_valid, ValueError, "the bounds of islice() must not be negative")
    return _sliced(iterable, start, key.stop, step)


# functools and operator


@implements(functools.partial)
def partial(func: Any, /, *first: Any, **named: Any) -> Any:
    return lambda *args, **kwargs: func(*first, *args, **{**named, **kwargs})


@implements(functools.reduce)
def reduce(function: Any, iterable: Any, total: Any = _ABSENT, /) -> Any:
    for item in iterable:
        total = item if total is _ABSENT else function(total, item)
    if total is _ABSENT:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


implements(functools.wraps)(lambda wrapped: lambda wrapper: wrapper)


@implements(operator.itemgetter)
def itemgetter(key: Any, /, *more: Any) -> Any:
    return lambda x: tuple([x[k] for k in (key, *more)]) if more else x[key]


@implements(operator.attrgetter)
def attrgetter(name: str, /, *more: str) -> Any:
    def follow(x: Any, path: str) -> Any:
        return reduce(getattr, path.split("."), x)

    return lambda x: tuple([follow(x, path) for path in (name, *more)]) if more else follow(x, name)


@implements(operator.methodcaller)
def methodcaller(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return lambda x: getattr(x, name)(*args, **kwargs)


implements(operator.truth)(lambda a, /: bool(a))
implements(operator.getitem)(lambda a, b, /: a[b])
implements(operator.contains)(lambda a, b, /: b in a)
implements(operator.not_)(lambda a, /: not a)
implements(operator.index)(lambda a, /: as_index(a))


# heapq and bisect. The steps are CPython's, so that ties fall the same way.


def _rise(heap: Any, top: int, position: int, item: Any) -> None:
    while position > top and item < heap[(position - 1) // 2]:
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


def _sink(heap: Any, top: int, item: Any) -> None:
    position = top
    while (child := 2 * position + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[position], position = heap[child], child
    _rise(heap, top, position, item)


@implements(heapq.heappush)
def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


@implements(heapq.heapreplace)
def heapreplace(heap: Any, item: Any, /) -> Any:
    least = heap[0]
    _sink(heap, 0, item)
    return least


@implements(heapq.heappop)
def heappop(heap: Any, /) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


@implements(heapq.heappushpop)
def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


@implements(heapq.nsmallest)
def nsmallest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@implements(heapq.nlargest)
def nlargest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


@implements(heapq.heapify)
def heapify(heap: Any, /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top, heap[top])


def _define_bisection(target: Any, is_beyond: Any) -> None:
    def bisection(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
        require(lo >= 0, ValueError, "lo must be non-negative")
        high = len(a) if hi is None else hi
        while lo < high:
            middle = (lo + high) // 2
            if is_beyond(x, a[middle] if key is None else key(a[middle])):
                lo = middle + 1
            else:
                high = middle
        return lo

    implements(target)(bisection)


_define_bisection(bisect.bisect_left, lambda x, item: item < x)
_define_bisection(bisect.bisect_right, lambda x, item: not x < item)
implements(bisect.insort)(lambda a, x: a.insert(bisect.bisect_right(a, x), x))
