"""PyniteFEA: size a portal frame, shape a truss and place the support of a beam."""

import numpy as np
from Pynite import FEModel3D


def steel_model():
    model = FEModel3D()
    model.add_material("steel", 210e9, 81e9, 0.3, 7850.0)
    return model


def portal_sway(depths):
    model = steel_model()
    for name, depth in zip(["column", "rafter"], depths):
        model.add_section(name, 0.1 * depth, depth * 0.1**3 / 12, 0.1 * depth**3 / 12, 4e-5)
    for name, x, y in [("A", 0.0, 0.0), ("B", 0.0, 4.0), ("C", 7.0, 4.0), ("D", 7.0, 0.0)]:
        model.add_node(name, x, y, 0.0)
    model.add_member("left", "A", "B", "steel", "column")
    model.add_member("top", "B", "C", "steel", "rafter")
    model.add_member("right", "D", "C", "steel", "column")
    for name in "AD":
        model.def_support(name, True, True, True, True, True, True)
    model.add_node_load("B", "FX", 25e3)
    model.add_member_dist_load("top", "Fy", -12e3, -12e3)
    model.analyze_linear()
    return 1000.0 * model.nodes["B"].DX["Combo 1"]


def tripod_settlement(apex):
    model = steel_model()
    model.add_section("tube", 1.2e-3, 1.1e-6, 1.1e-6, 2.2e-6)
    model.add_node("apex", apex[0], apex[1], apex[2])
    for name, x, z in [("P", 0.0, 0.0), ("Q", 4.0, 0.0), ("R", 2.0, 3.5)]:
        model.add_node(name, x, 0.0, z)
        model.def_support(name, True, True, True, False, False, False)
        model.add_member("leg" + name, name, "apex", "steel", "tube")
    model.add_node_load("apex", "FY", -80e3)
    model.add_node_load("apex", "FX", 10e3)
    model.analyze()
    return -1000.0 * model.nodes["apex"].DY["Combo 1"]


def span_moment(p):
    model = steel_model()
    model.add_section("beam", 5.4e-3, 6e-6, 8.4e-5, 2e-7)
    for name, x in [("A", 0.0), ("B", p[0]), ("C", 12.0)]:
        model.add_node(name, x, 0.0, 0.0)
        model.def_support(name, name == "A", True, True, True, False, False)
    model.add_member("first", "A", "B", "steel", "beam")
    model.add_member("second", "B", "C", "steel", "beam")
    model.add_member_dist_load("first", "Fy", -1000.0 * p[1], -1000.0 * p[1])
    model.add_member_pt_load("second", "Fy", -1000.0 * p[2], 2.5)
    model.analyze_linear()
    return model.members["first"].moment("Mz", 2.0) / 1000.0


GRAD_CASES = [
    (portal_sway, lambda: (np.array([0.22, 0.3]),), None),
    (tripod_settlement, lambda: (np.array([1.6, 2.8, 1.5]),), None),
    (span_moment, lambda: (np.array([5.5, 14.0, 40.0]),), None),
]
