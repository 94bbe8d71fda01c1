"""What Jacobians cost: sparse ones against `f` and against CasADi and asdex, and dense ones.

Each time of a call is the least of many. A first result is timed in a process of its own, from the
end of the imports, with no cache.
"""

import argparse
import importlib
import multiprocessing
import pkgutil
import time

import numpy as np
import scipy.sparse
import trajectory
import workloads
from scaling import best_seconds

import anfora

anfora.config.cache = False


def bratu(u):
    residual = u.copy()
    residual[1:-1] = u[:-2] - 2 * u[1:-1] + u[2:] + 1e-3 * np.exp(u[1:-1])
    return residual


def diffusion_in_a_loop(u):
    residual = u.copy()
    for i in range(1, len(u) - 1):
        left, right = np.tanh(u[i - 1] + u[i]), np.tanh(u[i] + u[i + 1])
        residual[i] = right * (u[i + 1] - u[i]) - left * (u[i] - u[i - 1])
    return residual


def tridiagonal():
    print(f"{'':22}{'inputs':>9}{'f, ms':>9}{'Jacobian':>10}{'ratio':>7}{'new pattern, s':>16}")
    for function in (bratu, diffusion_in_a_loop):
        for size in (10_000, 100_000, 1_000_000):
            u, sparse = np.linspace(0, 1, size), anfora.jacobian(function, sparse=True)
            value, matrix = (best_seconds(f, u, rounds=50) for f in (anfora.jit(function), sparse))
            anew = best_seconds(lambda u=u, f=sparse: (f._known.clear(), f(u)), rounds=2)
            figures = f"{1e3 * value:9.3f}{1e3 * matrix:10.3f}{matrix / value:7.1f}{anew:16.3f}"
            print(f"{function.__name__:22}{size:9}{figures}")


def with_anfora(is_hessian, z, multipliers):
    if is_hessian:
        return anfora.hessian(trajectory.objective, sparse=True)
    jacobian = anfora.jacobian(trajectory.constraints, sparse=True)
    return lambda z, _: jacobian(z)


def _defect(xp, left, right, h):
    """One interval's, from the five variables of each end."""

    def dynamics(state, force):
        t, (s, c) = trajectory, (xp.sin(state[1]), xp.cos(state[1]))
        mass, swing = t.CART + t.POLE * s**2, t.POLE * t.LENGTH * state[3] ** 2 * s
        push = (force + swing + t.POLE * s * t.G * c) / mass
        turn = -(force * c + swing * c + (t.CART + t.POLE) * t.G * s) / (t.LENGTH * mass)
        return getattr(xp, "vertcat", lambda *x: xp.stack(x))(state[2], state[3], push, turn)

    first, last = dynamics(left[:4], left[4]), dynamics(right[:4], right[4])
    middle = (left[:4] + right[:4]) / 2 + h / 8 * (first - last)
    rate = first + 4 * dynamics(middle, (left[4] + right[4]) / 2) + last
    return right[:4] - left[:4] - h / 6 * rate


def with_casadi(is_hessian, z, multipliers):
    """With SX, whose virtual machine is the fastest. It writes into SciPy's matrix in place."""
    import casadi

    count = len(z) // 5
    h = trajectory.DURATION / (count - 1)
    ends = casadi.SX.sym("left", 5), casadi.SX.sym("right", 5)
    defect = casadi.Function("defect", ends, [_defect(casadi, *ends, h)])
    x, weights = casadi.SX.sym("z", len(z)), casadi.SX.sym("weights", len(multipliers))
    nodes = casadi.reshape(x, 5, count)
    defects = casadi.vec(defect.map(count - 1)(nodes[:, :-1], nodes[:, 1:]))
    g = casadi.vertcat(nodes[:4, 0] - trajectory.START, defects, nodes[:4, -1] - trajectory.GOAL)
    if is_hessian:
        effort = h * (casadi.sumsqr(nodes[4, :]) - (nodes[4, 0] ** 2 + nodes[4, -1] ** 2) / 2)
        matrix = casadi.hessian(effort + casadi.dot(weights, g), x)[0]
    else:
        matrix = casadi.jacobian(g, x)
    function, pattern = casadi.Function("matrix", [x, weights], [matrix]), matrix.sparsity()
    indices = np.array(pattern.row(), np.int32), np.array(pattern.colind(), np.int32)
    buffer, evaluate = function.buffer()

    def call(*args, _keeps=function):
        data = np.empty(pattern.nnz())
        for n, arg in enumerate(args):
            buffer.set_arg(n, memoryview(arg))
        buffer.set_res(0, memoryview(data))
        evaluate()
        return scipy.sparse.csc_array((data, *indices), matrix.shape)

    return call


def with_asdex(is_hessian, z, multipliers):
    import asdex
    import jax
    import jax.numpy as jnp

    h = trajectory.DURATION / (len(z) // 5 - 1)

    def constraints(z, _=None):
        nodes = z.reshape(-1, 5)
        defects = jax.vmap(lambda *ends: _defect(jnp, *ends, h))(nodes[:-1], nodes[1:]).ravel()
        ends = nodes[0, :4] - trajectory.START, nodes[-1, :4] - trajectory.GOAL
        return jnp.concatenate([ends[0], defects, ends[1]])

    def objective(z, weights):
        return jnp.trapezoid(z[4::5] ** 2, dx=h) + weights @ constraints(z)

    transform, function = (
        (asdex.hessian, objective) if is_hessian else (asdex.jacobian, constraints)
    )
    compiled = jax.jit(transform(function, z, multipliers))
    return lambda *args: jax.block_until_ready(compiled(*args))


TOOLS = {"Anfora": with_anfora, "CasADi": with_casadi, "asdex": with_asdex}


def _measured(tool, is_hessian):
    if tool != "Anfora":
        importlib.import_module(tool.lower())
    if tool == "asdex":
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    args, began = trajectory.make_args("large"), time.perf_counter()
    function = TOOLS[tool](is_hessian, *args)
    matrix, first = function(*args), time.perf_counter() - began
    return np.asarray(matrix.todense()), first, best_seconds(function, *args, rounds=300)


def collocation(tools):
    print(f"{'':18}{'call, ms':>9}{'first result, s':>17}")
    for is_hessian in (False, True):
        for tool in tools:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                matrix, first, seconds = pool.apply(_measured, (tool, is_hessian))
            if tool == "Anfora":
                expected = matrix
            np.testing.assert_allclose(matrix, expected, 1e-9, 1e-12)
            print(
                f"{('Jacobian', 'Hessian')[is_hessian]:10}{tool:8}{1e3 * seconds:9.3f}{first:17.2f}"
            )


def _with_32_inputs(objective, x):
    """Each input scales every 32nd of the workload's parameters."""
    vector, unflatten = anfora.flatten(x)
    which = np.arange(len(vector)) % 32
    return lambda scales, *rest: objective(unflatten(vector * scales[which]), *rest)


def dense():
    print(f"{'32 inputs':22}{'f, ms':>9}{'Jacobian':>10}{'ratio':>7}")
    for entry in pkgutil.iter_modules(workloads.__path__):
        workload = importlib.import_module(f"workloads.{entry.name}")
        if workload.KIND == "loops":
            x, *rest = workload.make_args("large")
            function = _with_32_inputs(workload.objective, x)
            both = anfora.jit(function), anfora.jacobian(function, mode="forward")
            value, matrix = (best_seconds(f, np.ones(32), *rest, rounds=20) for f in both)
            print(f"{entry.name:22}{1e3 * value:9.3f}{1e3 * matrix:10.3f}{matrix / value:7.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="of tridiagonal, collocation and dense")
    parser.add_argument("--without-rivals", action="store_true")
    options = parser.parse_args()
    tools = list(TOOLS)[: 1 if options.without_rivals else None]
    parts = {"tridiagonal": tridiagonal, "collocation": lambda: collocation(tools), "dense": dense}
    for name in options.parts or parts:
        parts[name]()
