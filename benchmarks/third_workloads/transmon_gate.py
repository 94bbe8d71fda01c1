"""Infidelity of a CNOT gate on two coupled transmons under piecewise constant microwave pulses,
averaged over a few detunings, with a penalty on rough pulses."""

import numpy as np
from scipy.linalg import expm

KIND = "dense"
DT = 0.25  # nanoseconds
CNOT = np.eye(4)[[0, 1, 3, 2]]


def operators(levels):
    lower = np.diag(np.sqrt(np.arange(1, levels)), 1)
    a, b = np.kron(lower, np.eye(levels)), np.kron(np.eye(levels), lower)
    drift = 0.6 * a.T @ a + 0.03 * (a.T @ b + b.T @ a)
    drift -= a.T @ a.T @ a @ a + b.T @ b.T @ b @ b
    drives = np.array([a + a.T, 1j * (a.T - a), b + b.T, 1j * (b.T - b)])
    return drift, b.T @ b, drives


def objective(params, levels, detunings):
    drift, number, drives = operators(levels)
    qubits = [0, 1, levels, levels + 1]
    fidelities = []
    for detuning in detunings:
        propagator = np.eye(levels**2, dtype=complex)
        for amplitudes in params:
            hamiltonian = drift + detuning * number + np.tensordot(amplitudes, drives, axes=1)
            propagator = expm(-1j * DT * hamiltonian) @ propagator
        gate = propagator[np.ix_(qubits, qubits)]
        overlap = abs(np.trace(CNOT.T @ gate)) ** 2
        fidelities.append((overlap + np.trace(gate.conj().T @ gate).real) / 20)
    return 1 - np.mean(fidelities) + 0.1 * np.sum(np.diff(params, axis=0) ** 2)


def make_args(size):
    rng = np.random.default_rng(314)
    slices, levels, spread = (10, 3, 2) if size == "small" else (400, 4, 3)
    envelope = np.sin(np.linspace(0, np.pi, slices))[:, None]
    pulses = envelope * [0.15, 0.02, 0.05, -0.03] + rng.normal(0, 0.01, (slices, 4))
    return pulses, levels, np.linspace(-0.005, 0.005, spread)
