"""Time the XLA back end beside the versions written for JAX, on JAX's default device.

    python benchmarks/on_xla.py [WORKLOAD ...]

Both get arrays that are already on the device. By default it takes the array and dense workloads.
"""

import importlib
import pkgutil
import statistics
import sys
import time

import jax
import numpy as np
import workloads
from peers import jax_versions

import anfora

ROUNDS, SECONDS = 3, 0.4


def on_device(tree):
    return jax.tree.map(lambda x: jax.device_put(x) if isinstance(x, np.ndarray) else x, tree)


def best_of_round(call):
    times, stop = [], time.perf_counter() + SECONDS
    while not times or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def milliseconds(workload):
    args = workload.make_args("large")
    compiled, placed = anfora.value_and_grad(workload.objective, backend="xla"), on_device(args)
    calls = [
        lambda: jax.block_until_ready(compiled(*placed)),
        getattr(jax_versions, workload.__name__.rpartition(".")[2])(*args),
    ]
    np.testing.assert_allclose(*(float(call()[0]) for call in calls), rtol=1e-4)
    rounds = [[best_of_round(call) for call in calls] for _ in range(ROUNDS)]
    return 1e3 * np.min(rounds, axis=0)


def main(names):
    every = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    print(f"On {jax.devices()[0].device_kind}, with JAX {jax.__version__}\n")
    print("| Program | Anfora, ms | JAX, ms | Anfora / JAX |\n|---|--:|--:|--:|")
    ratios = []
    for name in names or every:
        workload = importlib.import_module(f"workloads.{name}")
        if names or workload.KIND != "loops":
            ours, theirs = milliseconds(workload)
            ratios.append(ours / theirs)
            print(f"| `{name}` | {ours:.3g} | {theirs:.3g} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
