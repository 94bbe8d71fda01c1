"""Infidelity of a piecewise-constant pulse on a leaky transmon under a Lindblad equation."""

import numpy as np
from scipy.linalg import expm


def dag(op):
    return op.conj().T


def liouvillian(H, jumps=()):
    eye = np.eye(H.shape[0])
    L = -1j * (np.kron(H, eye) - np.kron(eye, H.T))
    for c in jumps:
        cc = dag(c) @ c
        L += np.kron(c, c.conj()) - 0.5 * (np.kron(cc, eye) + np.kron(eye, cc.T))
    return L


def objective(pulse, dt, anharmonicity, t1=None, levels=3):
    in_phase, quadrature = pulse
    a = np.diag(np.sqrt(np.arange(1, levels)), k=1)
    number = dag(a) @ a
    H0 = 0.5 * anharmonicity * number @ (number - np.eye(levels))
    jumps = [] if t1 is None else [a / np.sqrt(t1)]
    rho = np.zeros((levels, levels), complex)
    rho[0, 0] = 1.0
    for omega in in_phase + 1j * quadrature:
        H = H0 + 0.5 * (omega * dag(a) + np.conj(omega) * a)
        rho = (expm(liouvillian(H, jumps) * dt) @ rho.flatten()).reshape(rho.shape)
    assert np.isclose(np.trace(rho).real, 1.0), "trace is not preserved"
    roughness = sum(np.sum(np.diff(channel) ** 2) for channel in pulse)
    return 1 - np.real(rho[1, 1]) + 0.01 * roughness


def make_args():
    t = (np.arange(6) + 0.5) / 6
    return (0.35 * np.sin(np.pi * t), 0.04 * np.cos(np.pi * t)), 2.0, -1.9, 400.0
