"""Membrane response of a conductance-based neuron to a current step."""

from math import exp, expm1

import numpy as np

E_NA, E_K, E_LEAK = 50.0, -77.0, -54.4


def vtrap(x, y):
    return y - x / 2 if abs(x / y) < 1e-6 else x / expm1(x / y)


RATES = {
    "m": (lambda v: 0.1 * vtrap(-(v + 40), 10), lambda v: 4 * exp(-(v + 65) / 18)),
    "h": (lambda v: 0.07 * exp(-(v + 65) / 20), lambda v: 1 / (1 + exp(-(v + 35) / 10))),
    "n": (lambda v: 0.01 * vtrap(-(v + 55), 10), lambda v: 0.125 * exp(-(v + 65) / 80)),
}


class Gate:
    def __init__(self, name, v):
        self.alpha, self.beta = RATES[name]
        self.value = self.alpha(v) / (self.alpha(v) + self.beta(v))

    def advance(self, v, dt):
        a, b = self.alpha(v), self.beta(v)
        self.value += (a / (a + b) - self.value) * -expm1(-dt * (a + b))


def simulate(conductances, current, dt, steps):
    g_na, g_k, g_leak = conductances
    v = -65.0
    m, h, n = gates = [Gate(name, v) for name in "mhn"]
    trace, spikes = [v], []
    for step in range(steps):
        for gate in gates:
            gate.advance(v, dt)
        na, k = g_na * m.value**3 * h.value, g_k * n.value**4
        drive = current * (step >= 20) + na * E_NA + k * E_K + g_leak * E_LEAK
        v = (v + dt * drive) / (1 + dt * (na + k + g_leak))
        if trace[-1] < 0 <= v:
            spikes.append(dt * (step + trace[-1] / (trace[-1] - v)))
        trace.append(v)
    return {"voltage": np.array(trace), "spikes": spikes, "count": len(spikes)}


def objective(conductances, current, dt, steps):
    out = simulate(conductances, current, dt, steps)
    latency = out["spikes"][0] if out["spikes"] else dt * steps
    return (latency - 2.5) ** 2 + 0.01 * (out["voltage"].mean() + 60) ** 2


def make_args():
    return [120.0, 36.0, 0.3], 10.0, 0.05, 400
