"""How costs grow: a gradient against its value, and compile time against a program's size."""

import gc
import math
import time

import numpy as np
from generated import GROWTH, function_of
from workloads import soft_dtw

import anfora
from anfora.driver.pipeline import OPTIMISE, SELECT, Pipeline
from anfora.ir import Builder, Graph, Program, ops, parse_type
from anfora.ops.control import branch, counted_loop

_NODES_PER_STEP = 27


def best_seconds(function, *args, rounds=7):
    function(*args)
    best = math.inf
    for _ in range(rounds):
        start = time.perf_counter()
        function(*args)
        best = min(best, time.perf_counter() - start)
    return best


def gradient_over_value():
    print("soft_dtw     cells   value ms  gradient ms   ratio")
    for rows, columns in [(400, 450), (1265, 1423)]:
        args = np.sin(np.linspace(0, 6, rows)), np.sin(np.linspace(0, 7, columns)), 0.1
        value = best_seconds(anfora.jit(soft_dtw.objective), *args)
        gradient = best_seconds(anfora.value_and_grad(soft_dtw.objective), *args)
        figures = f"{1e3 * value:11.2f}{1e3 * gradient:13.2f}{gradient / value:8.2f}"
        print(f"{rows * columns:18}{figures}")


def _step(x, y, builder):
    """Work for most passes: containers, a repeated product, a branch and a loop."""
    record = ops.make_record(x * y, ops.sin(y), keys=("a", "b"))
    a, b = (ops.record_getattr(record, key=key) for key in "ab")
    arms = []
    for sign in (1.0, -1.0):
        with builder.nested("arm") as arm:
            arm.graph.set_results([ops.make_tuple(a * sign + y * x, b / 2.0)])
        arms.append(arm.graph)
    pair = ops.tuple_getitem(branch(a < b, *arms), index=0)
    x, y = (ops.tuple_getitem(pair, index=n) for n in range(2))
    return counted_loop(ops.cast(y, dtype=np.dtype(int)), [x, y], lambda _, u, v: [u + x * y, v])


def program_of(size):
    entry = Graph("main")
    x, y = (entry.add_parameter(parse_type("f64")) for _ in range(2))
    with Builder.at_end(entry) as builder:
        for _ in range(size // _NODES_PER_STEP):
            x, y = _step(x, y, builder)
    entry.set_results([x, y])
    return Program(entry)


def optimizer_seconds(size):
    program = program_of(size)
    nodes = sum(1 for _ in program.nodes())
    gc.collect()
    gc.disable()  # As it is while a function compiles.
    start = time.perf_counter()
    Pipeline().run(program, (*OPTIMISE, *SELECT))
    seconds = time.perf_counter() - start
    gc.enable()
    return nodes, seconds


def optimizer_growth():
    print("optimizer    nodes    seconds   ratio")
    first = None
    for size in (10_000, 100_000):
        nodes, seconds = min(optimizer_seconds(size) for _ in range(2))
        first = first or seconds
        print(f"{nodes:18}{seconds:11.2f}{seconds / first:8.2f}")


def compile_seconds(transform, write, size):
    """CPU time of the first call, from source to machine code."""
    text, args = write(size)
    compiled = transform(function_of(text))
    gc.collect()
    start = time.process_time()
    compiled(*args)
    return time.process_time() - start


def compile_growth():
    anfora.config.cache = False
    print("compiling                 sizes  small s  large s   ratio")
    for write, (small, large) in GROWTH.items():
        for transform in (anfora.jit, anfora.grad):
            first = min(compile_seconds(transform, write, small) for _ in range(3))
            second = compile_seconds(transform, write, large)
            figures = f"{first:9.2f}{second:9.2f}{second / first:8.1f}"
            print(f"{write.__name__:14}{transform.__name__:5}{f'{small}, {large}':>12}{figures}")


if __name__ == "__main__":
    gradient_over_value()
    optimizer_growth()
    compile_growth()
