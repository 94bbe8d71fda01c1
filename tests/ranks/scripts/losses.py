"""Run on an even number of ranks: each distinct loss counts once, and ambiguity raises on all.

Each program is tried where the ranks' arguments differ, and where they happen to be equal.
"""

import traceback

import numpy as np
import pytest
from mpi4py import MPI

import anfora
from anfora.native import jit

jit.OPTIMISATION_LEVEL = 0
comm = MPI.COMM_WORLD
RANK, SIZE = comm.rank, comm.size
"""These are run-time values, so every rank compiles every branch on them."""
PAIR = comm.Split(RANK // 2)
POINTS = np.linspace(1, 2, 20) + RANK, np.ones(20)
LOG = np.zeros(40)


def square(x):
    return np.sum(x * x)


# The gradient of each of these is 2 x.


def logged(x):
    local = square(x)
    LOG[0], LOG[1] = local, comm.allreduce(local)
    if LOG[1] < 0:
        print(LOG[1])
    return LOG[0] if LOG[1] > 0 else 0.0


def overwritten(x):
    buffer = np.empty(20)
    comm.Allreduce(x, buffer)
    for i in range(len(x)):
        buffer[i] = x[i]
    return square(buffer) + 0 * anfora.stop_gradient(comm.allreduce(x[0]))


def scaled_by_a_count(x):
    sums = np.array([square(x), np.sum(np.where(x > 0, 1.0, 0.0))])
    comm.Allreduce(MPI.IN_PLACE, sums)
    return square(x) / sums[1] * comm.allreduce(len(x)) * comm.bcast(1.0 + RANK)


def held_by_all(x):
    total = np.array([square(x)])
    comm.Allreduce(MPI.IN_PLACE, total)
    return total[0]


def gathered_by_all(x):
    every = np.empty((SIZE, 20))
    comm.Allgather(x, every)
    return square(every)


def returned_by_the_last(x):
    total = comm.allreduce(square(x))
    return total if RANK == SIZE - 1 else 1.0


def chosen_over_a_part(x):
    total = comm.allreduce(local := square(x))
    return total if total > local else local


def reduced_to_the_root(x):
    total = np.zeros(1)
    comm.Reduce(np.array([square(x)]), total)
    return total[0]


def gathered_to_the_root(x):
    every = np.empty((comm.size, 20)) if comm.rank == 0 else None
    comm.Gather(x, every)
    return square(every) if comm.rank == 0 else 0


def sent_to_the_root(x):
    total = np.array([square(x)])
    if comm.rank > 0:
        comm.Send(total, 0)
        return 0.0
    for source in range(1, comm.size):
        comm.Recv(part := np.empty(1), source)
        total += part
    return total[0]


def sent_and_broadcast(x):
    total = sent_to_the_root(x)
    received = comm.bcast(total)
    return total if comm.rank == 0 else received


def parts_after_an_exchange(x):
    halo = np.empty(20)
    comm.Sendrecv(x, (RANK + 1) % SIZE, recvbuf=halo, source=(RANK - 1) % SIZE)
    comm.allreduce(x[0], MPI.MAX)
    return square(halo) + 100 * RANK


def parts_after_a_scatter(x):
    every, part = np.zeros((SIZE, 20)), np.empty(20)
    comm.Scatter(every + x, part)
    return square(x) + np.sum(part) - SIZE * np.sum(x) * (RANK == 0)


def gathered_beside_an_own_term(x):
    """Only the root's result is reached by the collective, yet the others' are constants."""
    comm.Gather(np.array([square(x) * (RANK > 0)]), every := np.zeros(SIZE))
    return (every.sum() + square(x) if RANK == 0 else 0.0) + 1.0


def reduced_and_scattered(x):
    comm.Scatter(np.full(SIZE, reduced_to_the_root(x)), total := np.empty(1))
    return total[0]


def summed_after_alltoall(x):
    comm.Alltoall(np.full(SIZE, square(x)), every := np.empty(SIZE))
    return every.sum()


def held_by_each_pair(x):
    comm.allreduce(x[0])
    return MPI.COMM_SELF.allreduce(PAIR.allreduce(square(x)))


def kept_in_a_list(x):
    history = []
    while len(history) < x[0] * 0 + 3:
        history.append(comm.allreduce(square(x)))
    return history[-1]


def each_loss_counts_once():
    for function in (
        *(logged, overwritten, scaled_by_a_count, held_by_all, gathered_by_all),
        *(returned_by_the_last, reduced_to_the_root, gathered_to_the_root, sent_to_the_root),
        *(sent_and_broadcast, parts_after_an_exchange, held_by_each_pair, kept_in_a_list),
        *(chosen_over_a_part, parts_after_a_scatter, gathered_beside_an_own_term),
    ):
        gradient = anfora.grad(function)
        for x in POINTS:
            np.testing.assert_allclose(gradient(x), 2 * x, err_msg=function.__name__)


def with_total(x):
    return square(x), comm.allreduce(square(x))


def transforms_agree():
    x, v = POINTS[0], np.cos(POINTS[0])
    np.testing.assert_allclose(anfora.grad(with_total, has_aux=True)(x)[0], 2 * x)
    for function in (scaled_by_a_count, held_by_all, reduced_to_the_root):
        np.testing.assert_allclose(anfora.hvp(function)(x, v), 2 * v)
    for x in POINTS:
        pullback = anfora.vjp(with_total, x)[1]
        for cotangent in [(3.0, 0.0), (0.0, 3.0), (0.0, 3.0 * (RANK == 0))]:
            np.testing.assert_allclose(pullback(cotangent)[0], 6 * x)


def with_a_penalty(x):
    return comm.allreduce(square(x)) + np.sum(x)


def root_has_the_total(x):
    total = comm.reduce(square(x) / SIZE)
    return square(x) if total is None else total


def on_own_data(w, data):
    comm.Bcast(w := w.copy())
    return np.sum(np.cos(w * data))


def ambiguity_raises():
    def raises(gradient, *args):
        with pytest.raises(ValueError, match="through allreduce") as raised:
            gradient(*args)
        return traceback.extract_tb(raised.value.__traceback__)[-1]

    gradient, ones = anfora.grad(with_a_penalty), POINTS[1]
    np.testing.assert_allclose(gradient(ones), 2 + 1 / SIZE)
    assert raises(gradient, POINTS[0]).line.startswith("return comm.allreduce(square(x)) +")
    raises(gradient, np.roll(np.arange(20.0), RANK))
    raises(anfora.grad(root_has_the_total), ones)
    raises(anfora.grad(reduced_and_scattered), POINTS[0])
    raises(anfora.grad(summed_after_alltoall), POINTS[0])
    gradient = anfora.grad(on_own_data)
    np.testing.assert_allclose(gradient(ones, ones), -np.sin(ones) * (RANK == 0))
    raises(gradient, 0 * ones, POINTS[0])


each_loss_counts_once()
transforms_agree()
ambiguity_raises()
if RANK == 0:
    print("passed")
