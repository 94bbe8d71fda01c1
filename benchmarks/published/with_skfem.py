"""scikit-fem: identify a conductivity, stiffen a cantilever, and shape a shaft for torsion."""

import numpy as np
from skfem import (
    Basis,
    BilinearForm,
    ElementTriP1,
    ElementTriP2,
    ElementVector,
    LinearForm,
    MeshTri,
    condense,
    solve,
)
from skfem.helpers import dot, grad
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace, unit_load

PLATE = Basis(MeshTri().refined(3), ElementTriP1())
SENSORS = np.array([[0.3, 0.55, 0.7], [0.35, 0.6, 0.2]])
READINGS = np.array([0.041, 0.048, 0.027])
BEAM = MeshTri.init_tensor(np.linspace(0.0, 4.0, 9), np.linspace(0.0, 1.0, 4))
DISC = MeshTri.init_circle(2)


@BilinearForm
def conduction(u, v, w):
    return w["k"] * dot(grad(u), grad(v))


@LinearForm
def weight(v, w):
    return -0.01 * v[1]


def conductivity_fit(log_k):
    matrix = conduction.assemble(PLATE, k=PLATE.interpolate(np.exp(log_k)))
    temperature = solve(*condense(matrix, unit_load.assemble(PLATE), D=PLATE.get_dofs()))
    return 1e3 * np.sum((PLATE.probes(SENSORS) @ temperature - READINGS) ** 2)


def cantilever_compliance(material):
    basis = Basis(BEAM, ElementVector(ElementTriP2()))
    stiffness = linear_elasticity(*lame_parameters(material[0], material[1])).assemble(basis)
    load = weight.assemble(basis)
    clamped = basis.get_dofs(lambda x: x[0] == 0.0)
    return load @ solve(*condense(stiffness, load, D=clamped))


def torsion_constant(semi_axes):
    basis = Basis(DISC.scaled([semi_axes[0], semi_axes[1]]), ElementTriP2())
    load = unit_load.assemble(basis)
    stress = solve(*condense(laplace.assemble(basis), 2.0 * load, D=basis.get_dofs()))
    return 2.0 * load @ stress


GRAD_CASES = [
    (conductivity_fit, lambda: (0.1 + 0.3 * PLATE.doflocs[0] * PLATE.doflocs[1],), None),
    (cantilever_compliance, lambda: (np.array([70.0, 0.33]),), None),
    (torsion_constant, lambda: (np.array([1.3, 0.8]),), None),
]
