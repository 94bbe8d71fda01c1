"""PYroMat: rate a gas turbine and a steam cycle, and balance the heat of a methane flame."""

import numpy as np
import pyromat as pm

AIR = pm.get("ig.air")
STEAM = pm.get("mp.H2O")
GASES = {name: pm.get("ig." + name) for name in ["CH4", "O2", "N2", "CO2", "H2O"]}


def gas_turbine_efficiency(p):
    ratio, firing = p
    inlet = AIR.h(T=295.0)
    ideal = AIR.T(s=AIR.s(T=295.0, p=1.0), p=ratio)
    compressed = inlet + (AIR.h(T=ideal) - inlet) / 0.86
    exhaust = AIR.T(s=AIR.s(T=firing, p=ratio), p=1.0)
    work = 0.9 * (AIR.h(T=firing) - AIR.h(T=exhaust)) - (compressed - inlet)
    return (work / (AIR.h(T=firing) - compressed))[0]


def steam_cycle_efficiency(p):
    boiler, superheat, condenser = p
    liquid, _ = STEAM.hs(p=condenser)
    density, _ = STEAM.ds(p=condenser)
    pump = 100.0 * (boiler - condenser) / density
    live = STEAM.state(T=superheat, p=boiler)
    spent = STEAM.h(s=live["s"], p=condenser)
    return ((live["h"] - spent - pump) / (live["h"] - liquid - pump))[0]


def flame_heat_release(p):
    excess, preheat, stack = p
    air = {"O2": 2.0 * excess, "N2": 7.52 * excess}
    flue = {"CO2": 1.0, "H2O": 2.0, "O2": 2.0 * (excess - 1.0), "N2": 7.52 * excess}
    heat = GASES["CH4"].mw() * GASES["CH4"].h(T=298.15)
    for name, moles in air.items():
        heat = heat + moles * GASES[name].mw() * GASES[name].h(T=preheat)
    for name, moles in flue.items():
        heat = heat - moles * GASES[name].mw() * GASES[name].h(T=stack)
    return heat[0] / 1e3


GRAD_CASES = [
    (gas_turbine_efficiency, lambda: (np.array([14.0, 1450.0]),), None),
    (steam_cycle_efficiency, lambda: (np.array([80.0, 780.0, 0.1]),), None),
    (flame_heat_release, lambda: (np.array([1.15, 420.0, 650.0]),), None),
]
