"""What derivatives cost: `hvp` against `grad`, `grad` against the value, and a memory budget."""

import importlib
import multiprocessing
import pkgutil

import numpy as np
import workloads
from scaling import best_seconds
from workloads import heat_2d

import anfora
from anfora.native.runtime import audit

BUDGET = 30 * 10**6


def hvp_over_gradient():
    print(f"{'':24}gradient ms     hvp ms   ratio")
    for entry in pkgutil.iter_modules(workloads.__path__):
        workload = importlib.import_module(f"workloads.{entry.name}")
        if workload.KIND == "loops":
            x, *rest = workload.make_args("large")
            vector, unflatten = anfora.flatten(x)
            gradient = best_seconds(anfora.grad(workload.objective), x, *rest)
            product = best_seconds(anfora.hvp(workload.objective), x, unflatten(vector + 1), *rest)
            figures = f"{1e3 * gradient:11.2f}{1e3 * product:11.2f}{product / gradient:8.2f}"
            print(f"{entry.name:24}{figures}")


def element_reads(x):
    total = 0.0
    for i in range(len(x)):
        total = 0.5 * total + np.sin(x[i] * x[i * 7 % len(x)])
    return total


def element_stores(x):
    y = np.zeros(len(x))
    for i in range(1, len(x)):
        y[i] = np.sin(y[i - 1] + x[i])
    return y[-1]


def list_appends(x):
    items = [0.0]
    for value in x:
        items.append(np.sin(items[-1] + value))
    return items[-1]


def recursion(x):
    def combine(start, stop):
        middle = (start + stop) // 2
        return (
            x[start] if middle == start else np.sin(combine(start, middle) + combine(middle, stop))
        )

    return combine(0, len(x))


def gradient_over_value():
    print(f"{'gradient over value':24}n=20,000  n=200,000  growth")
    for function in (element_reads, element_stores, list_appends, recursion):
        ratios = []
        for size in (20_000, 200_000):
            x = np.linspace(0.1, 1, size)
            value, gradient = (best_seconds(f(function), x) for f in (anfora.jit, anfora.grad))
            ratios.append(gradient / value)
        print(
            f"{function.__name__:24}{ratios[0]:8.2f}{ratios[1]:11.2f}{ratios[1] / ratios[0]:8.2f}"
        )


def _peak_and_seconds(function, memory, *args):
    """The peak is that of the call's own blocks. To count them is slow, so it comes last."""
    gradient = anfora.grad(function if memory is None else anfora.checkpoint(function, memory))
    seconds = best_seconds(gradient, *args, rounds=5)
    return audit.peak_bytes_of(lambda: gradient(*args)), seconds


def _compare(title, measure, rows):
    """Each row is measured in a process of its own."""
    print(f"{title:24} peak MB    seconds   ratio")
    times = []
    for name, settings in rows.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peak, seconds = pool.apply(measure, settings)
        times.append(seconds)
        print(f"{name:24}{peak / 10**6:8.1f}{seconds:11.2f}{seconds / times[0]:8.2f}")


def _long_simulation(memory, disabled):
    anfora.config.disable = disabled
    *args, steps = heat_2d.make_args("large")
    return _peak_and_seconds(heat_2d.objective, memory, *args, 20 * steps)


def memory_budget():
    unasked = ["checkpoint_large_states"]
    rows = {"every step": (None, unasked), "30 MB budget": (BUDGET, unasked), "default": (None, [])}
    _compare("heat_2d, 20x the steps", _long_simulation, rows)


def wave(speeds, steps):
    """A string with swapped buffers, and a receiver whose samples go to a list."""
    old, now, new = np.zeros(len(speeds)), np.zeros(len(speeds)), np.zeros(len(speeds))
    now[len(speeds) // 2] = 1.0
    samples = []
    for _ in range(steps):
        bend = now[2:] - 2 * now[1:-1] + now[:-2]
        new[1:-1] = 2 * now[1:-1] - old[1:-1] + speeds[1:-1] ** 2 * bend
        old, now, new = now, new, old
        samples.append(now[len(speeds) // 3])
    return np.sum(np.array(samples) ** 2)


def _wave_gradient(memory):
    return _peak_and_seconds(wave, memory, np.linspace(0.3, 0.6, 10_000), 8_000)


def swapped_buffers():
    rows = {"every step": (None,), "30 MB budget": (BUDGET,), "5 MB budget": (5 * 10**6,)}
    _compare("wave, 8,000 steps", _wave_gradient, rows)


if __name__ == "__main__":
    hvp_over_gradient()
    gradient_over_value()
    memory_budget()
    swapped_buffers()
