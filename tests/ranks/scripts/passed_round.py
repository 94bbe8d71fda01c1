"""Run on several ranks: losses that point-to-point messages carry count once, or raise on all."""

import traceback

import numpy as np
import pytest
from mpi4py import MPI

import anfora
from anfora.native import jit

jit.OPTIMISATION_LEVEL = 0
WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
"""These are run-time values, so every rank compiles every branch on them."""
UNLIKE, EQUAL = np.linspace(1, 2, 20) + RANK, np.ones(20)


def square(x):
    return np.sum(x * x)


def through_the_root(x, comm):
    total, part = np.array([square(x)]), np.empty(1)
    if comm.rank == 0:
        for source in range(1, comm.size):
            comm.Recv(part, source)
            total += part
        for target in range(1, comm.size):
            comm.Send(total, target)
    else:
        comm.Send(total, 0)
        comm.Recv(total, 0)
    return total[0]


def along_a_chain_and_back(x, comm):
    total = np.zeros(2)
    if RANK > 0:
        comm.Recv(total, RANK - 1)
    total[0] += square(x)
    total[1] += len(x)
    if RANK < SIZE - 1:
        comm.Send(total, RANK + 1)
        comm.Recv(total, RANK + 1)
    if RANK > 0:
        comm.Send(total, RANK - 1)
    return float(total[0])


def reduced_and_sent(x, comm):
    comm.Reduce(np.array([square(x)]), total := np.zeros(1))
    if comm.rank > 0:
        comm.Recv(total, comm.rank - 1)
    if comm.rank < comm.size - 1:
        comm.Send(total, comm.rank + 1)
    return total[0]


def beside_a_logged_reduction(x, comm):
    comm.allreduce(x[0])
    return through_the_root(x, comm)


def round_a_ring(x, comm):
    passing = np.array([total := square(x)])
    for _ in range(comm.size - 1):
        comm.Sendrecv_replace(passing, (RANK + 1) % SIZE, source=(RANK - 1) % SIZE)
        total += passing[0]
    return total


def only_logged(x, comm):
    round_a_ring(x, comm)
    return square(x)


def kept_by_the_root(x, comm):
    total = round_a_ring(x, comm)
    return total if RANK == 0 else 0.0


def masked(x, comm):
    return round_a_ring(x, comm) * (RANK == 0)


def without_the_last(x, comm):
    """The last rank takes no part, though it is compiled to."""
    total = np.array([square(x)])
    if RANK == 0 and SIZE > 2:
        comm.Recv(part := np.empty(1), 1)
        comm.Send(total := total + part, 1)
    elif RANK == 1 and SIZE > 2:
        comm.Send(total, 0)
        comm.Recv(total, 0)
    return total[0]


def each_loss_counts_once():
    for function in (
        *(through_the_root, along_a_chain_and_back, reduced_and_sent, beside_a_logged_reduction),
        *(only_logged, kept_by_the_root, masked, without_the_last),
    ):
        gradient = anfora.grad(function)
        for x in (UNLIKE, EQUAL):
            np.testing.assert_allclose(gradient(x, WORLD), 2 * x, err_msg=function.__name__)
    x, v = UNLIKE, np.cos(UNLIKE)
    np.testing.assert_allclose(anfora.hvp(through_the_root)(x, v, WORLD), 2 * v)
    pullback = anfora.vjp(lambda at: through_the_root(at, WORLD), x)[1]
    for cotangent in (3.0, 3.0 * (RANK == 0)):
        np.testing.assert_allclose(pullback(cotangent)[0], 6 * x)


def parts_after_an_exchange(x, comm):
    comm.Sendrecv(x, (RANK + 1) % SIZE, recvbuf=(halo := np.empty(20)), source=(RANK - 1) % SIZE)
    return square(halo)


def handed_another_loss(x, comm):
    if comm.rank == 0:
        for target in range(1, comm.size):
            comm.Send(np.array([np.sum(x)]), target)
        return square(x)
    comm.Recv(loss := np.empty(1), 0)
    return loss[0]


def doubled_by_the_first_two(x, comm):
    """The others only listen, and would wait for the cotangents of those two."""
    total, other = np.array([square(x)]), np.zeros(1)
    if comm.rank < 2:
        comm.Sendrecv(total, 1 - comm.rank, recvbuf=other, source=1 - comm.rank)
    if comm.rank > 1:
        comm.Send(x, comm.rank - 1)
    if 0 < comm.rank < comm.size - 1:
        comm.Recv(np.empty(20), comm.rank + 1)
    return total[0] + other[0]


def between_teams(x, comm, team):
    """Each team's leader has the other's sum by a message."""
    total, other = np.array([team.allreduce(square(x))]), np.zeros(1)
    if team.rank == 0:
        comm.Sendrecv(total, 1 - comm.rank, recvbuf=other, source=1 - comm.rank)
    return team.bcast(total[0] + other[0])


def raises(gradient, *args):
    with pytest.raises(ValueError, match=r"have equal results.*through allreduce") as raised:
        gradient(*args)
    return traceback.extract_tb(raised.value.__traceback__)[-1]


def equal_results_raise_on_all():
    assert raises(anfora.grad(round_a_ring), UNLIKE / 7, WORLD).filename == __file__
    frame = raises(anfora.grad(doubled_by_the_first_two), UNLIKE, WORLD)
    assert frame.filename == __file__
    raises(anfora.grad(handed_another_loss), EQUAL, WORLD)
    raises(anfora.grad(between_teams), UNLIKE, WORLD, WORLD.Split(RANK % 2))
    raises(gradient := anfora.grad(parts_after_an_exchange), EQUAL, WORLD)
    np.testing.assert_allclose(gradient(UNLIKE, WORLD), 2 * UNLIKE)


each_loss_counts_once()
equal_results_raise_on_all()
if RANK == 0:
    print("passed")
