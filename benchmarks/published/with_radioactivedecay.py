"""radioactivedecay: time a generator's elution, fit radon progeny, and count a waste's decays."""

import numpy as np
import radioactivedecay as rd

MINUTES = [5.0, 15.0, 30.0, 50.0]
ALPHA_RATES = [118.0, 72.0, 61.0, 47.0]


def generator_yield(hours):
    return rd.Inventory({"Mo-99": 20.0}, "GBq").decay(hours, "h").activities("GBq")["Tc-99m"]


def radon_progeny_fit(initial):
    sample = rd.Inventory({"Po-218": initial[0], "Pb-214": initial[1], "Bi-214": initial[2]}, "Bq")
    total = 0.0
    for minutes, counted in zip(MINUTES, ALPHA_RATES):
        found = sample.decay(minutes, "m").activities("Bq")
        total += (found["Po-218"] + found["Po-214"] - counted) ** 2 / counted
    return total


def stored_waste_decays(p):
    waste = rd.Inventory({"Sr-90": p[0], "Cs-137": p[1]}, "g") + rd.Inventory({"Co-60": p[2]}, "g")
    decays = waste.decay(p[3], "y").cumulative_decays(10.0, "y")
    return sum(decays.values()) / 1e21


GRAD_CASES = [
    (generator_yield, lambda: (12.0,), None),
    (radon_progeny_fit, lambda: (np.array([140.0, 80.0, 60.0]),), None),
    (stored_waste_decays, lambda: (np.array([1.2, 2.5, 0.4, 15.0]),), None),
]
