"""Time the XLA back end beside the versions written for JAX, on JAX's default device.

    python benchmarks/on_xla.py [--tiling] [WORKLOAD ...]

Both get arrays that are already on the device. By default it takes the array and dense workloads.
With `--tiling` it times `to_jax` under `jax.jit` instead, with and without `xla/tiling.py`.
"""

import argparse
import importlib
import math
import pkgutil
import statistics
import time
from unittest import mock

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


def beside_jax(workload, args):
    compiled, placed = anfora.value_and_grad(workload.objective, backend="xla"), on_device(args)
    return [
        lambda: jax.block_until_ready(compiled(*placed)),
        getattr(jax_versions, workload.__name__.rpartition(".")[2])(*args),
    ]


def within_jax(workload, args):
    """Integers give sizes, so they are not traced."""
    fixed = [n for n, arg in enumerate(args) if isinstance(arg, int)]
    compiled = jax.jit(jax.value_and_grad(anfora.to_jax(workload.objective)), static_argnums=fixed)
    placed = on_device(args)
    compiled(*placed)
    return lambda: jax.block_until_ready(compiled(*placed))


def beside_untiled(workload, args):
    tiled = within_jax(workload, args)
    with mock.patch("anfora.xla.tiling.LARGE_BYTES", math.inf):
        return [tiled, within_jax(workload, args)]


def milliseconds(calls):
    np.testing.assert_allclose(*(float(call()[0]) for call in calls), rtol=1e-4)
    rounds = [[best_of_round(call) for call in calls] for _ in range(ROUNDS)]
    return 1e3 * np.min(rounds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiling", action="store_true")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    options = parser.parse_args()
    rival, make_calls = ("Untiled", beside_untiled) if options.tiling else ("JAX", beside_jax)
    every = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    print(f"On {jax.devices()[0].device_kind}, with JAX {jax.__version__}\n")
    print(f"| Program | Anfora, ms | {rival}, ms | Anfora / {rival} |\n|---|--:|--:|--:|")
    ratios = []
    for name in options.names or every:
        workload = importlib.import_module(f"workloads.{name}")
        if options.names or workload.KIND != "loops":
            ours, theirs = milliseconds(make_calls(workload, workload.make_args("large")))
            ratios.append(ours / theirs)
            print(f"| `{name}` | {ours:.3g} | {theirs:.3g} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
