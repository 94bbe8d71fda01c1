"""Run on several ranks. Each program is held against CPython, and against finite differences."""

import os
import sys

import numpy as np
from mpi4py import MPI

import anfora
from anfora.native import jit
from tests.support.compare import difference

WORLD = MPI.COMM_WORLD
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def blocking_chain(x, comm):
    """The rest of the chain starts from constants, and must still pass cotangents back."""
    y = np.sin(x) if comm.rank == 0 else np.ones(6)
    if comm.rank > 0:
        comm.Recv(y[:5], source=comm.rank - 1)  # The message is shorter than this.
    if comm.Get_rank() + 1 < comm.Get_size():
        comm.Send([y[:4] ** 2, MPI.DOUBLE], comm.rank + 1, tag=7)
    return comm.bcast(np.sum(y * y) if comm.rank == comm.size - 1 else None, comm.size - 1)


@program
def ring_in_a_loop(x, comm):
    left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    u, halo = x.copy(), np.empty((2, 6))
    while comm.allreduce(np.max(np.abs(u)), op=MPI.MAX) > 0.3:
        requests = [comm.Irecv(halo[0], left), comm.Irecv(halo[1], right)]
        requests += [comm.Isend(u, right), comm.Isend(u * u, left)]
        MPI.Request.Waitall(requests)
        u = 0.3 * np.sin(halo[0]) + 0.2 * halo[1] * u
    return comm.allreduce(np.sum(u**2))


@program
def open_ends(x, comm):
    up = comm.rank + 1 if comm.rank + 1 < WORLD.size else MPI.PROC_NULL
    down = comm.rank - 1 if comm.rank else MPI.PROC_NULL
    grid = x.reshape(3, 2) ** 2
    for step in range(3):
        comm.Sendrecv(grid[1], up, step, grid[0], down, step)
        comm.Sendrecv_replace(grid[2], down, source=up)
        grid[1] = np.cos(grid[0] * grid[2])
    return np.sum(grid)


@program
def waits_in_any_order(x, comm):
    first, second, other = np.empty(6), np.empty(6, np.float32), (comm.rank + 1) % comm.size
    before = (comm.rank - 1) % comm.size
    one, two = comm.Irecv(first, before, tag=1), comm.Irecv(second, before, tag=2)
    comm.Send(np.ones(6, np.float32), other, 2)
    two.Wait()
    sending = comm.Isend(np.exp(x), other, 1)
    one.wait()
    MPI.Request.Waitall([sending, one, MPI.REQUEST_NULL])
    return np.sum(first * x * second)


@program
def rooted(x, comm):
    root, shared = comm.size - 1, x * x
    comm.Bcast(shared, root)
    total = np.empty(6) if comm.rank == 0 else None
    comm.Reduce(shared * x, total, op=MPI.SUM)
    every = np.empty((comm.size, 2)) if comm.rank == 0 else None
    comm.Gather(np.sin(x[:2]), every)
    part = np.empty(2)
    comm.Scatter(every[::-1] * total[:2] if comm.rank == 0 else None, part)
    comm.Barrier()
    return comm.allreduce(np.sum(part * x[2:4]))


@program
def in_place(x, comm):
    """The result of one reduction feeds each rank's own work, and then another."""
    total, every, turned = x.copy(), np.zeros((comm.size, 3)), np.empty((comm.size, 2))
    comm.Allreduce(MPI.IN_PLACE, total)
    every[comm.rank] = np.cos(x - total)[:3]
    comm.Allgather(MPI.IN_PLACE, every)
    comm.Alltoall(every[:, :2] * x[0], turned)
    if comm.rank == 0:
        comm.Reduce(MPI.IN_PLACE, total)
        comm.Scatter(every, MPI.IN_PLACE)
        comm.Gather(MPI.IN_PLACE, turned)
    else:
        comm.Reduce(total * x, None)
        comm.Scatter(None, total[:3])
        comm.Gather(total[:2] ** 2, None)
    return np.sum(turned**2) + np.sum(total * x)


@program
def other_types_and_reductions(x, comm):
    wave, total, least, counts = np.exp(1j * x), np.empty(6, complex), np.empty(6), np.arange(3)
    comm.Allreduce(wave, total)
    comm.Allreduce(x, least, MPI.MIN)
    comm.Allreduce(MPI.IN_PLACE, counts, op=MPI.BOR)
    factor = comm.allreduce(float(x[0]), MPI.PROD) * comm.allreduce(comm.rank > 0)
    first = comm.reduce(x[1] ** 2)
    extra = sum(comm.allgather(x[2] ** 2)) + (0.0 if first is None else first)
    return np.sum(np.abs(total * wave + 1)) + np.sum(least**2) * factor + counts[2] * extra


RANK, SIZE, ROOT = WORLD.rank, WORLD.size, WORLD.size - 1


@program
def ranks_that_are_plain_integers(x, comm):
    """Those are run-time values, so every rank compiles every branch."""
    before, after, requests = np.zeros(6), np.zeros((2, 3)), []
    if RANK > 0:
        requests += [comm.Irecv(before, RANK - 1), comm.Isend(x * x, RANK - 1)]
    if RANK < SIZE - 1:
        requests += [comm.Irecv(after, RANK + 1), comm.Isend(np.sin(x), RANK + 1)]
    MPI.Request.Waitall(requests)
    every = np.empty((SIZE, 6)) if RANK == ROOT else None
    comm.Gather(before * x + after.ravel(), every, root=ROOT)
    return comm.bcast(np.sum(every**2) if RANK == ROOT else None, root=ROOT)


def descend(x, comm, depth):
    if depth == 0:
        return x
    total = np.empty(6)
    comm.Allreduce(np.sin(x), total)
    return descend(0.3 * total * x, comm, depth - 1)


@program
def recursion_and_checkpoint(x, comm):
    return np.sum(anfora.checkpoint(descend)(x, comm, 3))


HELD_BY_ALL = blocking_chain, ring_in_a_loop, rooted, ranks_that_are_plain_integers
SHARING_A_TERM = in_place, other_types_and_reductions, recursion_and_checkpoint


def summed(function):
    return lambda x, comm: comm.allreduce(function(x, comm))


def check(function):
    holders = WORLD.size if function in (*HELD_BY_ALL, *SHARING_A_TERM) else 1
    function = summed(function) if function in SHARING_A_TERM else function
    x, v = np.random.default_rng(WORLD.rank).uniform(0.4, 0.9, (2, 6))
    assert difference(anfora.jit(function)(x, WORLD), function(x, WORLD)) is None

    def along(f):
        return (f(x + 1e-6 * v, WORLD) - f(x - 1e-6 * v, WORLD)) / 2e-6

    gradient, slope = anfora.grad(function), along(function)
    tangent = anfora.jvp(lambda at: function(at, WORLD), (x,), (v,))[1]
    np.testing.assert_allclose(tangent, slope, rtol=1e-6, atol=1e-8)
    total = WORLD.allreduce(tangent) / holders
    np.testing.assert_allclose(WORLD.allreduce(gradient(x, WORLD) @ v), total, 1e-12)
    if function in (ring_in_a_loop, rooted):
        product = anfora.hvp(function)(x, v, WORLD)
        np.testing.assert_allclose(product, along(gradient), rtol=1e-5, atol=1e-8)
        twice = anfora.grad(lambda at: WORLD.allreduce(gradient(at, WORLD) @ v))(x)
        np.testing.assert_allclose(twice, product, rtol=1e-11)


if __name__ == "__main__":
    jit.OPTIMISATION_LEVEL = int(os.environ.get("LLVM_LEVEL", jit.OPTIMISATION_LEVEL))
    for function in PROGRAMS:
        if function.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check(function)
            if WORLD.rank == 0:
                print(function.__name__, flush=True)
