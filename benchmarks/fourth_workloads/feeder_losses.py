"""Daily losses and voltage violations of a radial power distribution feeder, as a function of the
capacitors at its buses, by a backward-forward sweep load flow for each hour."""

import numpy as np

KIND = "loops"


def load_flow(parents, impedances, demands, susceptances):
    n = len(parents)
    voltage = [1.02 + 0j] * n
    for _ in range(100):
        current = [
            (s / v).conjugate() + 1j * b * v
            for s, v, b in zip(demands, voltage, susceptances, strict=True)
        ]
        for bus in range(n - 1, 0, -1):
            current[parents[bus]] += current[bus]
        change = 0.0
        for bus in range(1, n):
            updated = voltage[parents[bus]] - impedances[bus] * current[bus]
            change = max(change, abs(updated - voltage[bus]))
            voltage[bus] = updated
        if change < 1e-12:
            break
    return voltage, current


def objective(params, parents, impedances, peak_loads, solar, profile):
    susceptances = [b / len(parents) for b in params]
    cost = 0.0
    for usage, sunshine in profile:
        demands = [usage * load - sunshine * pv for load, pv in zip(peak_loads, solar, strict=True)]
        voltage, current = load_flow(parents, impedances, demands, susceptances)
        for z, i, v in zip(impedances[1:], current[1:], voltage[1:], strict=True):
            cost += z.real * abs(i) ** 2
            cost += 20 * max(0.0, abs(abs(v) - 1) - 0.03) ** 2 / len(parents)
    return cost / len(profile) + 0.005 * np.mean(params**2)


def make_args(size):
    rng = np.random.default_rng(403)
    buses, periods = (10, 4) if size == "small" else (400, 48)
    parents = [0] + [int(rng.integers(max(0, bus - 12), bus)) for bus in range(1, buses)]
    impedances = (rng.uniform(0.5, 1.5, buses) * (0.13 + 0.2j) / buses**0.7).tolist()
    peak_loads = (rng.uniform(0.2, 1.8, buses) * (1 + 0.45j) / buses).tolist()
    solar = (3 * (rng.random(buses) < 0.3) / buses).tolist()
    hours = np.arange(periods) * 2 * np.pi / periods
    profile = np.column_stack([0.7 - 0.3 * np.sin(hours), np.maximum(-np.cos(hours), 0)])
    return rng.uniform(0.05, 0.3, buses), parents, impedances, peak_loads, solar, profile.tolist()
