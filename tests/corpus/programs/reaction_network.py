"""Yield of an intermediate in a batch reactor with mass-action Arrhenius kinetics."""

import math
from collections import Counter

R_GAS = 8.314


def parse(equation):
    left, right = equation.split("->")
    return [Counter(s.strip() for s in side.split("+")) for side in (left, right)]


def derivatives(conc, reactions):
    change = dict.fromkeys(conc, 0.0)
    for reactants, products, k in reactions:
        rate = k * math.prod(conc[s] ** order for s, order in reactants.items())
        for s, n in reactants.items():
            change[s] -= n * rate
        for s, n in products.items():
            change[s] += n * rate
    return change


def simulate(params, mechanism, initial, t_end, steps=60):
    reactions = []
    for (equation, energy), log_a in zip(mechanism, params["log_A"]):
        reactions.append((*parse(equation), math.exp(log_a - energy / (R_GAS * params["T"]))))
    conc = {s: initial.get(s, 0.0) for left, right, _ in reactions for s in [*left, *right]}
    history = {s: [c] for s, c in conc.items()}
    dt = t_end / steps
    for _ in range(steps):
        slope = derivatives(conc, reactions)
        slope = derivatives({s: c + dt / 2 * slope[s] for s, c in conc.items()}, reactions)
        for s in conc:
            conc[s] += dt * slope[s]
            history[s].append(conc[s])
    return history


def objective(params, mechanism, initial, t_end):
    history = simulate(params, mechanism, initial, t_end)
    return history["C"][-1] / initial["A"] - 0.5 * history["D"][-1]


def make_args():
    mechanism = [("A + B -> C", 42e3), ("C -> A + B", 55e3), ("C + C -> D", 48e3)]
    return {"log_A": [14.5, 16.0, 14.2], "T": 340.0}, mechanism, {"A": 1.0, "B": 1.3}, 6.0
