"""Running cost of an activated sludge plant, five tanks in series with a reduced ASM1 biology, as a
function of its hourly aeration schedule, internal recycle and sludge wasting."""

import numpy as np

KIND = "arrays"
SUBSTRATE, SLOW, HETEROTROPHS, NITRIFIERS, OXYGEN, NITRATE, AMMONIA = range(7)
VOLUMES = np.array([1000.0, 1000.0, 1333.0, 1333.0, 1333.0])
RETURN_FLOW, SATURATION, STEPS_PER_HOUR = 18000.0, 8.0, 240
YH, YA, BIOMASS_N = 0.67, 0.24, 0.08
# Aerobic and anoxic growth, nitrification, the two decays, hydrolysis.
STOICHIOMETRY = np.array(
    [
        [-1 / YH, 0, 1, 0, 1 - 1 / YH, 0, -BIOMASS_N],
        [-1 / YH, 0, 1, 0, 0, (YH - 1) / (2.86 * YH), -BIOMASS_N],
        [0, 0, 0, 1, 1 - 4.57 / YA, 1 / YA, -BIOMASS_N - 1 / YA],
        [0, 0.92, -1, 0, 0, 0, 0.9 * BIOMASS_N],
        [0, 0.92, 0, -1, 0, 0, 0.9 * BIOMASS_N],
        [1, -1, 0, 0, 0, 0, 0],
    ]
)


def monod(concentration, half):
    return concentration / (half + concentration)


def derivatives(tanks, flow, sewage, kla, recycle, wasted):
    substrate, slow, heterotrophs, nitrifiers, oxygen, nitrate, ammonia = tanks.T
    aerobic = monod(oxygen, 0.4)
    anoxic = 0.8 * (1 - aerobic) * monod(nitrate, 0.5)
    growth = 4.0 * monod(substrate, 10.0) * heterotrophs
    nitrification = 0.5 * monod(ammonia, 1.0) * monod(oxygen, 0.6) * nitrifiers
    hydrolysis = 3.0 * monod(slow / heterotrophs, 0.1) * (aerobic + anoxic) * heterotrophs
    decays = 0.3 * heterotrophs, 0.05 * nitrifiers
    rates = np.column_stack([growth * aerobic, growth * anoxic, nitrification, *decays, hydrolysis])

    underflow = tanks[-1].copy()
    underflow[SLOW:OXYGEN] *= (flow + RETURN_FLOW) / (RETURN_FLOW + wasted)
    through = flow + RETURN_FLOW + recycle
    mixed = (flow * sewage + RETURN_FLOW * underflow + recycle * tanks[-1]) / through
    change = through / VOLUMES[:, None] * (np.vstack([mixed, tanks[:-1]]) - tanks)
    change[2:, OXYGEN] += kla * (SATURATION - oxygen[2:])
    return change + rates @ STOICHIOMETRY


def objective(params, initial, flows, influent):
    recycle, wasted = 18000 * params["recycle"], 400 * params["wasting"]
    dt = 1 / (24 * STEPS_PER_HOUR)
    tanks, cost = initial.copy(), 0.0
    for hour, (flow, sewage) in enumerate(zip(flows, influent)):
        kla = 100 * params["aeration"][hour % len(params["aeration"])]
        tariff = 0.2 if 7 <= hour % 24 < 22 else 0.09
        energy = SATURATION / 1800 * VOLUMES[2:] @ kla + 0.004 * recycle
        for _ in range(STEPS_PER_HOUR):
            half = tanks + dt / 2 * derivatives(tanks, flow, sewage, kla, recycle, wasted)
            tanks += dt * derivatives(half, flow, sewage, kla, recycle, wasted)
            discharge = 4 * tanks[-1, AMMONIA] + tanks[-1, NITRATE]
            cost += dt * (tariff * energy + 0.002 * flow * discharge + 0.5 * wasted)
    return cost * 24 / len(flows)


def make_args(size):
    rng = np.random.default_rng(511)
    hours = 1 if size == "small" else 36
    daily = 1 + 0.3 * np.sin(2 * np.pi * (np.arange(hours) - 7) / 24)
    influent = daily[:, None] * rng.uniform(0.9, 1.1, (hours, 7)) * [70, 200, 28, 0, 0, 0, 35]
    initial = np.tile([2.0, 70.0, 2500.0, 150.0, 1.0, 7.0, 5.0], (5, 1))
    aeration = rng.uniform(0.9, 1.1, (min(hours, 24), 3)) * [2.4, 2.4, 1.0]
    return {"aeration": aeration, "recycle": 2.5, "wasting": 1.0}, initial, 18000 * daily, influent
