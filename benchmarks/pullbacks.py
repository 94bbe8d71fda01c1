"""What a kept tape costs: `vjp`, `linearize` and a step of `to_torch`, against `value_and_grad`.

Name workloads to measure only those. Times are CPU time on one thread. The reverse part of a
gradient is taken to be its time less that of the value alone.
"""

import functools
import importlib
import inspect
import math
import sys
import time

import numpy as np
import torch

import anfora
from anfora.api.trees import leaves_of, map_leaves

WORKLOADS = (
    *("adaptive_ode", "garch", "hydrology_bucket", "kalman", "lotka_volterra_rk4", "soft_dtw"),
    *("black_scholes", "heat_2d", "logistic_hier", "mlp", "rosenbrock"),
)
ROUNDS, RUNS = 3, 5


def best_times(calls):
    """The least milliseconds that each of these took. They take turns, with several runs each."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for _ in range(RUNS):
                start = time.process_time()
                call()
                best[name] = min(best[name], 1e3 * (time.process_time() - start))
    return best


def torch_step(objective, x, rest):
    """A forward and a backward pass, with every array as a tensor."""
    point = map_leaves(lambda leaf: torch.tensor(np.asarray(leaf), requires_grad=True), x)
    data = map_leaves(lambda leaf: torch.tensor(leaf) if type(leaf) is np.ndarray else leaf, rest)
    function, leaves = anfora.to_torch(objective), leaves_of(point)
    return lambda: torch.autograd.grad(function(point, *data), leaves)


def measure(objective, x, *rest):
    _, *names = inspect.signature(objective).parameters
    of_point = functools.partial(objective, **dict(zip(names, rest, strict=False)))
    value, gradient = anfora.jit(objective), anfora.value_and_grad(objective)
    pullback, push_forward = anfora.vjp(of_point, x)[1], anfora.linearize(of_point, x)[1]
    return best_times(
        {
            "value": lambda: value(x, *rest),
            "gradient": lambda: gradient(x, *rest),
            "vjp": lambda: anfora.vjp(of_point, x),
            "pull": lambda: pullback(1.0),
            "torch": torch_step(objective, x, rest),
            "jvp": lambda: anfora.jvp(of_point, (x,), (x,)),
            "push": lambda: push_forward(x),
        }
    )


def main(names):
    anfora.config.num_threads = 1
    torch.set_num_threads(1)
    columns = "value", "gradient", "vjp", "pull", "torch", "jvp", "push"
    ratios = "pull/(gradient-value)", "torch/gradient", "push/jvp"
    print(f"{'ms':20}", *(f"{name:>9}" for name in columns), *ratios)
    for name in names:
        workload = importlib.import_module(f"workloads.{name}")
        ms = measure(workload.objective, *workload.make_args("large"))
        reverse = ms["gradient"] - ms["value"]
        found = ms["pull"] / reverse, ms["torch"] / ms["gradient"], ms["push"] / ms["jvp"]
        figures = (f"{x:{len(title)}.2f}" for x, title in zip(found, ratios, strict=True))
        print(f"{name:20}", *(f"{ms[column]:9.2f}" for column in columns), *figures, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
