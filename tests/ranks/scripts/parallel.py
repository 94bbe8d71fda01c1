"""Run on two ranks: the forms of `anfora.parallel`, the graphs of a pipeline, and refusals."""

import numpy as np
import pytest
import threadpoolctl
from mpi4py import MPI

import anfora
from anfora.driver.pipeline import OPTIMISE, Pipeline
from anfora.frontend import translate
from anfora.native.runtime.platform import usable_cores
from anfora.parallel import data_parallel, pipeline
from tests.support.compare import difference

ELIMINATE = "const_output_eliminate"
WORLD = MPI.COMM_WORLD
RANDOM = np.random.default_rng(0)
X, Y, W = RANDOM.normal(size=(41, 30)), RANDOM.normal(size=41), RANDOM.normal(size=(30, 30)) / 9


def assert_same(found, expected):
    assert difference(found, expected) is None


def squares(params, x, y, power=2):
    return np.mean((np.tanh(x @ params["w"]).sum(1) * params["gain"] - y) ** power)


def uneven_shards_and_shards_of_ones_own():
    params = {"w": W.astype(np.float32), "gain": 0.5, "count": 3}
    expected = anfora.value_and_grad(squares)(params, X, Y, 4)
    assert_same(data_parallel(squares, mean=True)(params, X, Y, 4), expected)
    own = slice(WORLD.rank, 40, 2)
    found = data_parallel(squares, WORLD, in_axes=None, mean=True)(params, X[own], Y[own])
    assert_same(found, anfora.value_and_grad(squares)(params, X[:40], Y[:40]))
    with pytest.raises(ValueError, match="lengths 41 and 40"):
        data_parallel(squares)(params, X, Y[1:])


def layer(w, x):
    return np.tanh(x @ w)


def last(w, x, y):
    return np.sum((layer(w, x).sum(1) - y) ** 2)


def optimised(step, disabled=()):
    program, passes = translate(step, (W, X, Y), {}).program, Pipeline(disabled)
    passes.run(program, OPTIMISE)
    passes.differentiate(program)
    return program


def pipeline_gives_the_gradient_in_its_inputs():
    whole = anfora.value_and_grad(lambda a, x, b: last(b, layer(a, x), Y), (0, 1, 2))(W, X, W)
    second = anfora.grad(last, (0, 1))(W, layer(W, X), Y)
    for count in (1, 7):
        step = pipeline([layer, last], micro_batches=count, with_inputs=True)
        assert_same(step(W, X, Y), (whole[0], second if WORLD.rank else whole[1][:2]))


def pipeline_shares_its_graphs():
    steps = [pipeline([layer, last], micro_batches=n, with_inputs=True) for n in (3, 10, 40)]
    programs = list(map(optimised, steps))
    assert len({sum(1 for _ in program.nodes()) for program in programs}) == 1
    if WORLD.rank == 0:
        for program, results in [(programs[0], 1), (optimised(steps[0], [ELIMINATE]), 2)]:
            (backward,) = (graph for graph in program.graphs() if graph.name == "backward")
            assert (len(backward.uses), len(backward.results)) == (2, results)
            assert backward.results[-1].type.dtype == X.dtype and backward.results[-1].ndim == 2


def refusals():
    def refused(compiled, cause):
        with pytest.raises(anfora.CompileError, match=cause) as raised:
            compiled(Y)
        assert raised.value.args[1].file == __file__

    def reduced(x):
        return WORLD.allreduce(x[0]) * x

    refused(anfora.grad(lambda x: (WORLD.Recv(x), x[0])[1]), "ANY_SOURCE")
    refused(anfora.jacobian(reduced), "communicates")
    refused(anfora.jit(lambda x: WORLD.Recv(x, 0, status=MPI.Status())), "Status")
    refused(anfora.jit(lambda x: WORLD.Irecv(x, 0).Test()), "Request.Test")
    refused(anfora.jit(lambda x: WORLD.Irecv(x, 0)), "MPI.Request cannot be handed")
    refused(anfora.jit(lambda x: WORLD.Send(X.T, 0)), "C order")
    refused(anfora.jit(lambda x: WORLD.Allreduce(x, np.empty(41, int))), "dtype")
    refused(anfora.jit(lambda x: WORLD.allreduce(x)), "only a real number")
    refused(anfora.jit(lambda x: WORLD.Split()), "Split is not supported")
    with pytest.raises(ValueError, match="not contiguous"):
        anfora.jit(lambda: WORLD.Send(X[:, 0], 0))()
    with pytest.raises(ValueError, match="1 stages for 2 ranks"):
        pipeline([last], micro_batches=2)


def swapped_waits(x):
    halos, alone = np.empty((2, 41)), MPI.COMM_SELF
    first, second = alone.Irecv(halos[0], 0), alone.Irecv(halos[1], 0)
    alone.Send(x, 0), alone.Send(x * x, 0)
    MPI.Request.Waitall([second, first])
    return halos[0] @ halos[1]


def waits_that_cannot_be_reversed():
    assert_same(anfora.jit(swapped_waits)(Y), swapped_waits(Y))
    with pytest.raises(ValueError, match="out of order"):
        anfora.grad(swapped_waits)(Y)


def grid_of_ranks():
    grid = WORLD.Create_cart([2], [True])

    def turned(x):
        source, target = grid.Shift(0, 1)
        grid.Sendrecv_replace(x := x * (1 + grid.Get_coords(grid.rank)[0]), target, source=source)
        return WORLD.allreduce(MPI.COMM_SELF.allreduce(x[0]))

    assert anfora.grad(turned)(Y)[0] == 1 + WORLD.rank


def cores_are_shared():
    share = max(usable_cores() // 2, 1)
    assert anfora.config.num_threads == share
    blas = [x for x in threadpoolctl.threadpool_info() if "numpy" in x["filepath"]]
    assert all(library["num_threads"] == share for library in blas)


uneven_shards_and_shards_of_ones_own()
pipeline_gives_the_gradient_in_its_inputs()
pipeline_shares_its_graphs()
refusals()
waits_that_cannot_be_reversed()
grid_of_ranks()
cores_are_shared()
if WORLD.rank == 0:
    print("passed")
