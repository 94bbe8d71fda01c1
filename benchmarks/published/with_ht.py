"""ht: size a heat exchanger and a pipe's insulation, and fit a boiling curve."""

import ht
import numpy as np

SUPERHEATS = [5.0, 8.0, 12.0, 16.0, 20.0]
COEFFICIENTS = [3300.0, 8200.0, 19000.0, 33000.0, 52000.0]


def exchanger_duty(p, tubes):
    diameter, length, hot_flow, cold_flow = p
    reynolds = 4.0 * hot_flow / (tubes * np.pi * diameter * 4.0e-4)
    inside = ht.Nu_conv_internal(reynolds, 2.5, Di=diameter, x=length) * 0.66 / diameter
    bank = ht.Nu_Zukauskas_Bejan(3500.0 * cold_flow, 6.0, 12, 0.028, 0.032)
    outside = bank * 0.6 / (diameter + 0.003)
    conductance = tubes * np.pi * diameter * length / (1.0 / inside + 1.0 / outside)
    found = ht.effectiveness_NTU_method(
        hot_flow, cold_flow, 4190.0, 4180.0, subtype="S&T", Thi=360.0, Tci=290.0, UA=conductance
    )
    return found["Q"] / 1000.0


def insulation_cost(thicknesses):
    film = ht.Nu_horizontal_cylinder(0.71, 1.5e7) * 0.027 / (0.11 + 2.0 * np.sum(thicknesses))
    found = ht.cylindrical_heat_transfer(
        Ti=520.0,
        To=288.0,
        hi=900.0,
        ho=film,
        Di=0.1,
        ts=[0.005, thicknesses[0], thicknesses[1]],
        ks=[45.0, 0.065, 0.035],
    )
    return 0.4 * found["Q"] + 300.0 * thicknesses[0] + 450.0 * thicknesses[1]


def boiling_fit(p):
    water = dict(rhol=958.0, rhog=0.6, mul=2.8e-4, kl=0.68, Cpl=4216.0, Hvap=2.257e6, sigma=0.059)
    model = [ht.Rohsenow(Te=excess, Csf=p[0], n=p[1], **water) for excess in SUPERHEATS]
    return np.sum(np.log(np.array(model) / COEFFICIENTS) ** 2)


GRAD_CASES = [
    (exchanger_duty, lambda: (np.array([0.016, 3.0, 4.0, 5.5]), 40), None),
    (insulation_cost, lambda: (np.array([0.03, 0.04]),), None),
    (boiling_fit, lambda: (np.array([0.012, 1.1]),), None),
]
