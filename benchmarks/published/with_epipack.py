"""epipack: fit an outbreak, and find what vaccination and a timed lockdown change."""

import epipack as epk
import numpy as np

DAYS = np.linspace(0.0, 60.0, 31)
PREVALENCE = 0.2 / np.cosh((DAYS - 32.0) / 11.0) ** 2


def outbreak_fit(rates):
    model = epk.SIRModel(rates[0], rates[1])
    model.set_initial_conditions({"S": 1.0 - rates[2], "I": rates[2]})
    return np.sum((model.integrate(DAYS)["I"] - PREVALENCE) ** 2)


def attack_rate(p):
    model = epk.MatrixEpiModel(["S", "E", "I", "R", "V"])
    model.set_processes(
        [
            ("S", "I", p[0], "E", "I"),
            ("E", p[1], "I"),
            ("I", 0.15, "R"),
            ("S", p[2], "V"),
        ]
    )
    model.set_initial_conditions({"S": 0.99, "I": 0.01})
    return model.integrate(DAYS)["R"][-1]


def lockdown_cost(policy):
    strength, start = policy

    def contact_rate(t, y):
        return 0.4 * (1.0 - 0.5 * strength * (1.0 + np.tanh((t - start) / 4.0)))

    model = epk.EpiModel(["S", "I", "R"])
    model.set_processes([("S", "I", contact_rate, "I", "I"), ("I", 0.14, "R")])
    model.set_initial_conditions({"S": 0.998, "I": 0.002})
    return model.integrate(DAYS)["R"][-1] + 0.01 * strength**2 * (DAYS[-1] - start)


GRAD_CASES = [
    (outbreak_fit, lambda: (np.array([0.35, 0.14, 0.002]),), None),
    (attack_rate, lambda: (np.array([0.5, 0.25, 0.008]),), None),
    (lockdown_cost, lambda: (np.array([0.5, 15.0]),), None),
]
