"""Finds the stiffest beam that a given amount of material can make.

Each cell of the right half of the beam has a density. The stiffness matrix is assembled and solved
with `scipy.sparse`, and one gradient through that gives the worth of material in every cell.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import spsolve
from support import panels, parse_options

import anfora

FILL, PENALTY, POISSON, MOVE = 0.5, 3.0, 0.3, 0.2
VOID = 1e-6  # The stiffness of an empty cell, which keeps the matrix regular.
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def cell_stiffness():
    """Of a unit square in plane stress, by Gauss's rule with two points a side."""
    elasticity = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    signs, total = 2 * CORNERS - 1, np.zeros((8, 8))
    for point in signs / np.sqrt(3):
        dx, dy = (signs * (1 + signs * point)[:, ::-1]).T / 2
        strain = np.zeros((3, 8))
        strain[0, 0::2], strain[1, 1::2], strain[2, 0::2], strain[2, 1::2] = dx, dy, dy, dx
        total += strain.T @ elasticity @ strain / 4
    return total / (1 - POISSON**2)


class Beam:
    """It is loaded at the top of its middle, on the left, and rests on a roller on the right."""

    def __init__(self, width, height):
        nodes = np.arange((width + 1) * (height + 1)).reshape(width + 1, height + 1)
        corners = np.stack([nodes[i : i + width, j : j + height].ravel() for i, j in CORNERS], 1)
        unknowns = (2 * corners[:, :, None] + [0, 1]).reshape(-1, 8)
        self.rows, self.columns = np.repeat(unknowns, 8, 1).ravel(), np.tile(unknowns, 8).ravel()
        self.cell = cell_stiffness().ravel()
        self.load = np.zeros(2 * nodes.size)
        self.load[2 * nodes[0, -1] + 1] = -1
        self.free = np.ones(len(self.load), bool)
        self.free[2 * nodes[0]] = self.free[2 * nodes[-1, 0] + 1] = False
        # Densities are averaged with their neighbours, or the best design is a chequerboard.
        along, up = (
            sparse.diags_array([1.0, 2.0, 1.0], offsets=[-1, 0, 1], shape=(n, n))
            for n in (width, height)
        )
        weights = sparse.kron(along, up, format="csr")
        self.blur = sparse.diags_array(1 / weights.sum(axis=1)) @ weights


def compliance(design, beam):
    """The work that the load does. The penalty makes a half-filled cell poor value."""
    moduli = VOID + (beam.blur @ design) ** PENALTY
    values = np.outer(moduli, beam.cell).ravel()
    stiffness = sparse.csc_array((values, (beam.rows, beam.columns)))
    load = beam.load[beam.free]
    return load @ spsolve(stiffness[beam.free][:, beam.free], load)


def improved(design, slopes):
    """Moves material to where it is worth more than a price, at which the total stays the same."""

    def at(log_price):
        wanted = design * np.sqrt(np.maximum(-slopes, 0) / np.exp(log_price))
        return np.clip(wanted, np.maximum(design - MOVE, 1e-3), np.minimum(design + MOVE, 1))

    return at(brentq(lambda log_price: np.mean(at(log_price)) - FILL, -50, 50))


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, cells=30, iterations=60)
    height = max(options.cells, 2)
    beam, design, history = Beam(3 * height, height), np.full(3 * height**2, FILL), []
    with_slopes = anfora.value_and_grad(compliance)
    for iteration in range(1, options.iterations + 1):
        value, slopes = with_slopes(design, beam)
        design = improved(design, slopes)
        history.append(value)
        if iteration % 20 == 0:
            print(f"iteration {iteration:4}: compliance {value:.1f}", flush=True)
    print(f"The beam is {history[0] / history[-1]:.1f} times as stiff as a uniform one.")
    density = (beam.blur @ design).reshape(-1, height).T
    with panels(options.plot, 2) as (picture, progress):
        picture.imshow(density, cmap="gray_r", origin="lower", vmin=0, vmax=1)
        picture.set(title="the right half of the beam", xticks=[], yticks=[])
        progress.plot(range(1, len(history) + 1), history)
        progress.set(xlabel="iteration", ylabel="compliance", ylim=0)
    return density, history


if __name__ == "__main__":
    main()
