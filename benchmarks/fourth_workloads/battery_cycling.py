"""Voltage error of an equivalent circuit model of a lithium cell over a long drive cycle, with
tables against state of charge, two relaxing branches, hysteresis and self-heating."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

KIND = "loops"
GRID = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0]


@dataclass
class Cell:
    open_circuit: np.ndarray
    resistance: np.ndarray
    branches: list
    amp_hours: float
    hysteresis: float
    activation: float
    cooling: float


def lookup(table, charge):
    k = min(max(bisect_right(GRID, charge) - 1, 0), len(GRID) - 2)
    return table[k] + (table[k + 1] - table[k]) * (charge - GRID[k]) / (GRID[k + 1] - GRID[k])


def objective(params, currents, voltages, dt):
    charge, kelvin, memory, error = 0.9, 293.0, 0.0, 0.0
    relaxing = [0.0 for _ in params.branches]
    for amps, measured in zip(currents, voltages, strict=True):
        arrhenius = math.exp(params.activation * (1 / kelvin - 1 / 298.15))
        drawn = amps * dt / (3600 * params.amp_hours)
        charge -= drawn if amps > 0 else 0.995 * drawn
        if abs(amps) > 0.05:
            target = -1.0 if amps > 0 else 1.0
            memory = target + (memory - target) * math.exp(-60 * abs(drawn))
        for k, (ohms, seconds) in enumerate(params.branches):
            relaxing[k] += (1 - math.exp(-dt / seconds)) * (ohms * arrhenius * amps - relaxing[k])
        drop = lookup(params.resistance, charge) * arrhenius * amps + sum(relaxing)
        kelvin += dt * (drop * amps - params.cooling * (kelvin - 293.0)) / 45.0
        model = lookup(params.open_circuit, charge) + params.hysteresis * memory - drop
        error += (model - measured) ** 2
    return 1e3 * math.sqrt(error / len(currents))


def make_args(size):
    rng = np.random.default_rng(405)
    samples, dt = (200, 20.0) if size == "small" else (50_000, 1.0)
    angle = 2 * np.pi * np.arange(samples) * dt / 5000
    noise = rng.normal(0, 2, samples // 2)
    currents = 5 * np.sin(angle) + np.column_stack([noise, -noise]).ravel()
    voltages = 3.7 + 0.3 * np.cos(angle) - 0.03 * currents + rng.normal(0, 0.005, samples)
    soc = np.array(GRID)
    tables = 3.4 + 0.75 * soc - 0.4 * np.exp(-15 * soc), 0.02 + 0.02 * (1 - soc) ** 3
    cell = Cell(*tables, [(0.008, 12.0), (0.012, 150.0)], 3.0, 0.015, 2500.0, 0.12)
    return cell, currents, voltages, dt
