"""Time loops of scalar draws: CPython's value, against Anfora's value and its gradient.

Each time is the least over several rounds, in which the three take turns.
"""

import argparse
import random
import timeit

import numpy as np

import anfora


def reverting_walk(parameters, rng, steps):
    pull, noise, jump = parameters
    x = total = 0.0
    for _ in range(steps):
        x += rng.normal(-pull * x, noise)
        if rng.random() < 0.01:
            x += rng.exponential(jump)
        total += x * x
    return total / steps


def queue(parameters, rng, steps):
    gap, service, _ = parameters
    wait = total = 0.0
    for _ in range(steps):
        wait = max(0.0, wait + rng.uniform(0, service) - rng.exponential(gap))
        total += wait
    return total / steps


def pythons_walk(parameters, rng, steps):
    pull, noise, _ = parameters
    x = total = 0.0
    for _ in range(steps):
        x += rng.gauss(-pull * x, noise)
        total += x * x
    return total / steps


CASES = [
    (reverting_walk, np.random.default_rng),
    (queue, np.random.default_rng),
    (reverting_walk, np.random.RandomState),
    (pythons_walk, random.Random),
]


def least_seconds(functions, args, rounds):
    for function in functions:
        function(*args)
    turns = [
        [timeit.timeit(lambda f=function: f(*args), number=1) for function in functions]
        for _ in range(rounds)
    ]
    return np.min(turns, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print(f"{'ns per step':30}{'CPython':>9}{'jit':>9}{'gradient':>9}{'CPython / gradient':>20}")
    for function, make_source in CASES:
        rng = make_source(0)
        functions = function, anfora.jit(function), anfora.value_and_grad(function)
        args = (0.3, 0.5, 1.0), rng, options.steps
        plain, value, both = 1e9 / options.steps * least_seconds(functions, args, options.rounds)
        name = f"{function.__name__}, {type(rng).__name__}"
        print(f"{name:30}{plain:9.0f}{value:9.1f}{both:9.1f}{plain / both:20.1f}", flush=True)


if __name__ == "__main__":
    main()
