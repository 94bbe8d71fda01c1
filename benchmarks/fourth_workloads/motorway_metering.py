"""Total time spent on a motorway and in its ramp queues under a plan of ramp metering rates, by
the second-order METANET traffic model."""

import numpy as np
from scipy.special import expit

KIND = "arrays"
DT, LENGTH, LANES = 10 / 3600, 0.5, 3  # hours, kilometres
FREE_SPEED, CRITICAL, JAM, RAMP_CAPACITY = 110.0, 33.5, 180.0, 1800.0
TAU, ANTICIPATION = 18 / 3600, 60.0


def desired_speed(density):
    return FREE_SPEED * np.exp(-((density / CRITICAL) ** 1.87) / 1.87)


def objective(params, ramps, exit_share, mainline, arrivals):
    rates = expit(params)
    hold = len(mainline) // len(rates)
    density = np.full(len(exit_share), 18.0)
    speed = desired_speed(density)
    queue = np.zeros(len(ramps))
    spent = 0.0
    for t, entering in enumerate(mainline):
        flow = LANES * density * speed
        room = np.minimum(1.0, (JAM - density[ramps]) / (JAM - CRITICAL))
        admitted = rates[t // hold] * np.minimum(arrivals[t] + queue / DT, RAMP_CAPACITY * room)
        inflow = np.concatenate(([entering], flow[:-1])) * (1 - exit_share)
        inflow[ramps] += admitted
        behind = np.concatenate((speed[:1], speed[:-1]))
        ahead = np.append(density[1:], min(density[-1], CRITICAL))
        change = (desired_speed(density) - speed) / TAU + speed * (behind - speed) / LENGTH
        change -= ANTICIPATION / (TAU * LENGTH) * (ahead - density) / (density + 40)
        speed = np.clip(speed + DT * change, 7.0, FREE_SPEED)
        density += DT / (LANES * LENGTH) * (inflow - flow)
        queue += DT * (arrivals[t] - admitted)
        spent += DT * (LANES * LENGTH * density.sum() + queue.sum())
    return spent + 0.4 * np.sum(np.diff(rates, axis=0) ** 2)


def make_args(size):
    rng = np.random.default_rng(407)
    cells, periods, hold = (12, 4, 15) if size == "small" else (180, 96, 30)
    ramps, exit_share = np.arange(4, cells, 6), np.zeros(cells)
    exit_share[ramps - 2] = rng.uniform(0.13, 0.17, len(ramps))
    rush = np.sin(np.linspace(0, np.pi, periods * hold)) ** 2
    arrivals = np.outer(450 + 400 * rush, rng.uniform(0.8, 1.2, len(ramps)))
    plan = rng.normal(0.3, 0.5, (periods, len(ramps)))
    return plan, ramps, exit_share, 3800 + 1500 * rush, arrivals
