"""Variational energy of a transverse-field Ising chain on a state-vector simulator."""

from functools import reduce

import numpy as np

PAULI = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


class Register:
    def __init__(self, n):
        self.n = n
        self.psi = np.zeros((2,) * n, dtype=np.complex128)
        self.psi[(0,) * n] = 1

    def rotate(self, axis, theta, qubit):
        gate = np.cos(theta / 2) * PAULI["I"] - 1j * np.sin(theta / 2) * PAULI[axis]
        self.psi = np.moveaxis(np.tensordot(gate, self.psi, axes=(1, qubit)), 0, qubit)
        return self

    def cz(self, a, b):
        index = [slice(None)] * self.n
        index[a] = index[b] = 1
        self.psi[tuple(index)] *= -1

    def expect(self, word):
        v = self.psi.ravel()
        return np.vdot(v, reduce(np.kron, [PAULI[c] for c in word]) @ v).real


def objective(angles, hamiltonian):
    reg = Register(angles.shape[1])
    for layer in angles:
        for q, (theta, phi) in enumerate(layer):
            reg.rotate("Y", theta, q).rotate("Z", phi, q)
        for q in range(reg.n - 1):
            reg.cz(q, q + 1)
    return sum(coeff * reg.expect(word) for word, coeff in hamiltonian.items())


def make_args():
    hamiltonian = {"ZZI": -1.0, "IZZ": -1.0, "XII": -0.7, "IXI": -0.7, "IIX": -0.7}
    return np.linspace(0.1, 1.4, 12).reshape(2, 3, 2), hamiltonian
