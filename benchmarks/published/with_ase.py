"""ASE: strain a crystal, fit a pair potential to forces, and restrain a molecule's shape."""

import numpy as np
from ase import Atoms
from ase.build import bulk, molecule
from ase.calculators.emt import EMT
from ase.calculators.lj import LennardJones

CLUSTER = np.array([[0.0, 0.0, 0.0], [3.7, 0.1, 0.0], [1.8, 3.3, 0.2], [1.9, 1.0, 3.0]])
FORCES = np.array(
    [[-0.012, -0.003, -0.009], [0.014, -0.006, -0.013], [0.0, 0.009, -0.007], [-0.002, 0.0, 0.029]]
)
ETHANOL = molecule("CH3CH2OH")


def copper_energy(lattice_constant):
    crystal = bulk("Cu", "fcc", a=lattice_constant)
    crystal.calc = EMT()
    return crystal.get_potential_energy()


def force_matching(p):
    cluster = Atoms("Ar4", positions=CLUSTER)
    cluster.calc = LennardJones(epsilon=p[0], sigma=p[1], rc=10.0)
    return 1e3 * np.sum((cluster.get_forces() - FORCES) ** 2)


def shape_restraints(positions):
    atoms = ETHANOL.copy()
    atoms.set_positions(positions)
    bond = (atoms.get_distance(0, 1) - 1.53) ** 2
    angle = np.radians(atoms.get_angle(0, 1, 2) - 109.5) ** 2
    torsion = 1.0 + np.cos(3.0 * np.radians(atoms.get_dihedral(0, 1, 2, 3)))
    inertia = np.sum((atoms.get_moments_of_inertia() - [14.5, 54.0, 62.1]) ** 2)
    return 10.0 * bond + 3.0 * angle + 0.1 * torsion + 0.01 * inertia


GRAD_CASES = [
    (copper_energy, lambda: (3.68,), None),
    (force_matching, lambda: (np.array([0.0104, 3.4]),), None),
    (
        shape_restraints,
        lambda: (ETHANOL.positions + 0.05 * np.sin(np.arange(27.0)).reshape(9, 3),),
        None,
    ),
]
