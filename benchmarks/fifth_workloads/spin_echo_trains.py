"""Design of the refocusing pulses of an MRI fast spin echo train by extended phase graphs: tissues
should give distinct, strong echo trains across the transmit field's range, at low heating."""

import numpy as np

KIND = "arrays"
ECHO_SPACING = 6.0


def pulse(flip, phase):
    cos2, sin2, sin = np.cos(flip / 2) ** 2, np.sin(flip / 2) ** 2, np.sin(flip)
    turn = np.exp(1j * phase)
    return np.array(
        [
            [cos2, turn**2 * sin2, -1j * turn * sin],
            [np.conj(turn) ** 2 * sin2, cos2, 1j * np.conj(turn) * sin],
            [-0.5j * np.conj(turn) * sin, 0.5j * turn * sin, np.cos(flip)],
        ]
    )


class PhaseGraph:
    """The states F+, F- and Z of every tissue, by order of dephasing."""

    def __init__(self, t1, t2, orders):
        self.e1 = np.exp(-0.5 * ECHO_SPACING / t1)[:, None]
        self.e2 = np.exp(-0.5 * ECHO_SPACING / t2)[:, None]
        self.states = np.zeros((3, len(t1), orders), dtype=complex)
        self.states[2, :, 0] = 1.0

    def rotate(self, flip, phase):
        self.states = np.tensordot(pulse(flip, phase), self.states, axes=1)

    def half_interval(self):
        states = self.states
        states[:2] *= self.e2
        states[2] *= self.e1
        states[2, :, :1] += 1 - self.e1
        states[0] = np.roll(states[0], 1, axis=1)
        states[1] = np.roll(states[1], -1, axis=1)
        states[1, :, -1] = 0
        states[0, :, 0] = states[1, :, 0].conj()


def objective(params, t1, t2, transmit_scales, orders):
    flips, phases = params["flips"], params["phases"]
    cost = 0.0
    for scale in transmit_scales:
        graph = PhaseGraph(t1, t2, orders)
        graph.rotate(scale * np.pi / 2, np.pi / 2)
        echoes = np.empty((len(t1), len(flips)), dtype=complex)
        for n in range(len(flips)):
            graph.half_interval()
            graph.rotate(scale * flips[n], phases[n])
            graph.half_interval()
            echoes[:, n] = graph.states[0, :, 0]
        strength = np.linalg.norm(echoes, axis=1)
        unit = echoes / strength[:, None]
        cost += np.mean(np.abs(unit @ unit.conj().T) ** 2) - 0.1 * np.log(strength).mean()
    return cost / len(transmit_scales) + 0.02 * np.mean(flips**2)


def make_args(size):
    rng = np.random.default_rng(506)
    echoes, tissues, scales, orders = (10, 4, 2, 8) if size == "small" else (120, 200, 9, 48)
    flips = 1.8 + 0.7 * np.cos(np.linspace(0, 7, echoes)) + rng.normal(0, 0.05, echoes)
    params = {"flips": flips, "phases": rng.normal(0, 0.1, echoes)}
    t1, t2 = rng.uniform(500, 2500, tissues), rng.uniform(30, 300, tissues)
    return params, t1, t2, np.linspace(0.8, 1.2, scales), orders
