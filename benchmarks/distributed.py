"""Time a data-parallel fit of `logistic_hier`, and a halo exchange, on the ranks that run this.

UCX_TLS=self,sm mpiexec.gforker -n 2 python benchmarks/distributed.py
"""

import os
import time

os.environ.update(ANFORA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from mpi4py import MPI
from scipy.optimize import minimize
from workloads import logistic_hier

import anfora

WORLD = MPI.COMM_WORLD
ITERATIONS, EXCHANGES, ROUNDS = 30, 10_000, 5


def best_seconds(work, comm):
    """Ranks outside `comm` sleep, so that they leave their cores idle."""
    times = []
    for _ in range(1 + ROUNDS if comm is WORLD or WORLD.rank == 0 else 0):
        comm.Barrier()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    finished = WORLD.Ibarrier()
    while not finished.Test():
        time.sleep(0.05)
    return min(times[1:], default=np.nan)


def fit_seconds(comm):
    params, *data = logistic_hier.make_args("large")
    start, as_params = anfora.flatten(params)

    def share(vector, X, group, y):
        prior = logistic_hier.objective(as_params(vector), X[:0], group[:0], y[:0])
        return logistic_hier.objective(as_params(vector), X, group, y) - (1 - 1 / comm.size) * prior

    objective = anfora.parallel.data_parallel(share, comm)
    options = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": ITERATIONS}}
    return best_seconds(lambda: minimize(objective, start, tuple(data), **options), comm)


def exchange(rows, count):
    rank, size = WORLD.rank, WORLD.size
    for _ in range(count):
        WORLD.Sendrecv(rows[0], (rank + 1) % size, recvbuf=rows[1], source=(rank - 1) % size)


def exchange_seconds(function):
    return best_seconds(lambda: function(np.ones((2, 200)), EXCHANGES), WORLD) / EXCHANGES


if __name__ == "__main__":
    one, every = fit_seconds(MPI.COMM_SELF), fit_seconds(WORLD)
    compiled, plain = map(exchange_seconds, (anfora.jit(exchange), exchange))
    if WORLD.rank == 0:
        print(f"fit: {one:.3f} s on 1 rank, {every:.3f} s on {WORLD.size}: {one / every:.2f} times")
        print(f"Sendrecv: {1e6 * compiled:.1f} us compiled, {1e6 * plain:.1f} us in plain Python")
