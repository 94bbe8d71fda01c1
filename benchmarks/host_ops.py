"""Time what code that runs in CPython costs a compiled function, as ratios within one run."""

import logging
import time
import timeit
import zlib

import numpy as np
import scipy

import anfora

X = np.linspace(0.1, 1.0, 10)
log = logging.getLogger("benchmark")


def least(run, number, rounds=7):
    run()
    return min(timeit.repeat(run, number=number, repeat=rounds)) / number


def quiet(x, steps):
    for _ in range(steps):
        x = 3.5 * x * (1 - x)
    return x


def logged(x, steps):
    for step in range(steps):
        x = 3.5 * x * (1 - x)
        log.debug("step %d: %s", step, x)
    return x


def with_a_host_op(x, steps):
    for step in range(steps):
        x += zlib.adler32(b"trip", step)
    return x


def disabled_logging(steps=100_000):
    """The time that the line adds to a trip, compiled and in CPython."""
    runs = anfora.jit(logged), anfora.jit(quiet), logged, quiet
    times = [least(lambda run=run: run(0.3, steps), 1) / steps for run in runs]
    return times[0] - times[1], times[2] - times[3]


def one_host_op(steps=2000):
    runs = anfora.jit(with_a_host_op), with_a_host_op
    return [least(lambda run=run: run(0.3, steps), 1) / steps for run in runs]


NUMBER = "scipy.stats.rice.ppf(0.9, {})"
ARRAYS = "scipy.special.roots_legendre({})[1][0]"


def calling(count, call):
    """A function with this many different host ops, each on a line of its own."""
    terms = [f"    total += x[{n % 10}] * {call.format(n + 2)}" for n in range(count)]
    exec(
        "\n".join(["def f(x):", "    total = 0.0", *terms, "    return total"]),
        {"scipy": scipy},
        made := {},
    )
    return made["f"]


def first_call(count, call):
    def once():
        compiled, began = anfora.grad(calling(count, call)), time.perf_counter()
        compiled(X)
        return time.perf_counter() - began

    return min(once() for _ in range(5))


def look_up(size):
    table, compiled = {f"k{n}": 1.0 + n for n in range(size)}, anfora.grad(lambda x, d: x * d["k7"])
    return least(lambda: compiled(2.0, table), 500)


class Problem:
    def __init__(self):
        self.calls = 0

    def cost(self, x):
        self.calls += 1
        return np.sum(np.cos(x) ** 2 + np.exp(-x))


PROBLEM = Problem()


def counter():
    runs = anfora.value_and_grad(lambda x: PROBLEM.cost(x)), PROBLEM.cost
    return [least(lambda run=run: run(X), 2000) for run in runs]


def main():
    anfora.config.cache = False
    logging.getLogger("anfora").setLevel(logging.ERROR)  # It notices the repeated compilations.
    rows = {
        "A disabled log.debug: compiled, CPython": disabled_logging,
        "A trip with one host op: compiled, CPython": one_host_op,
        "First call, ops give numbers: 30, 1": lambda: [first_call(n, NUMBER) for n in (30, 1)],
        "First call, ops give arrays: 30, 1": lambda: [first_call(n, ARRAYS) for n in (30, 1)],
        "Item of a dict: 100,000 entries, 100": lambda: (look_up(100_000), look_up(100)),
        "A counter on a global: gradient, CPython": counter,
    }
    print(f"{'microseconds':46}{'first':>12}{'second':>12}{'ratio':>8}")
    for name, measure in rows.items():
        first, second = measure()
        print(f"{name:46}{1e6 * first:12.3f}{1e6 * second:12.3f}{first / second:8.2f}", flush=True)


if __name__ == "__main__":
    main()
