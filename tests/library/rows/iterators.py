import bisect
import functools
import heapq
import itertools
import operator

from tests.library.rows.table import LONG, V, refused, same, smooth

smooth(
    lambda x: (
        sum(a * b for a, b in itertools.product(x, repeat=2)),
        sum(a * b for a, b in itertools.combinations(x, 2)),
        sum(a - 2 * b for a, b in itertools.combinations_with_replacement(x, 2)),
        sum(a / b for a, b in itertools.permutations(x, 2)),
        sum(itertools.starmap(operator.mul, itertools.pairwise(x))),
        sum(itertools.accumulate(itertools.chain(x, x[:1]), max)),
        sum(itertools.chain.from_iterable([x, x * x])),
    ),
    LONG,
)
same(
    lambda x: (
        list(itertools.islice(itertools.count(x[0], 2), 1, 6, 2)),
        list(itertools.islice(itertools.cycle(x), 5)),
        list(itertools.repeat(x[0], 2)),
        list(itertools.compress(x, x > 0)),
        list(itertools.takewhile(lambda v: v > -1, x)),
        list(itertools.dropwhile(lambda v: v > -1, x)),
        list(itertools.filterfalse(lambda v: v > 0, x)),
        list(itertools.zip_longest(x, x[:2])),
        [(key, sum(group)) for key, group in itertools.groupby(x, lambda v: v > 0)],
    ),
    LONG,
)
smooth(
    lambda x: (
        functools.reduce(functools.partial(operator.sub), x),
        functools.wraps(abs)(functools.cache(lambda i: x[i]))(1),
        functools.lru_cache(maxsize=None)(lambda i: x[i])(2),
        operator.itemgetter(0, 2)(x)[1] * operator.getitem(x, operator.index(1)),
        operator.attrgetter("T.real")(x) * operator.methodcaller("sum", axis=0)(x),
        operator.iadd(x * 2, x) * operator.truth(x[0]) + operator.not_(operator.contains(x, 1)),
    ),
    V,
)
same(
    lambda heap, v: (
        (heapq.heapify(heap), heapq.heappush(heap, v), heapq.heappop(heap)),
        (heapq.heapreplace(heap, -v), heapq.heappushpop(heap, v)),
        (heapq.nsmallest(2, heap, key=abs), heapq.nlargest(3, heap)),
    ),
    (LONG.tolist(), 0.5),
    ([], 0.5),
)
same(
    lambda a, v: (bisect.bisect_left(a, v), bisect.bisect_right(a, v), bisect.insort(a, v)),
    ([1, 2, 2, 5], 2),
)

refused(
    lambda a: list(itertools.zip_longest(a, itertools.count())),
    lambda a: itertools.tee(a),
)
