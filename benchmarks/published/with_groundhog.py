"""groundhog: size a footing, back-analyse a settlement and shape a retaining wall."""

import numpy as np
from groundhog.excavations.basic import earthpressurecoefficients_poncelet
from groundhog.shallowfoundations.capacity import verticalcapacity_drained_api
from groundhog.shallowfoundations.settlement import primaryconsolidationsettlement_nc
from groundhog.shallowfoundations.stressdistribution import stresses_rectangle


def bearing_capacity(p):
    length, width, depth, friction_angle = p
    found = verticalcapacity_drained_api(
        vertical_effective_stress=9.0 * depth,
        effective_friction_angle=friction_angle,
        effective_unit_weight=9.0,
        effective_length=length,
        effective_width=width,
        base_depth=depth,
        load_inclination=6.0,
    )
    return found["vertical_capacity [kN]"]


def settlement_fit(p, observed):
    compression_index, void_ratio, load = p
    total = 0.0
    for depth in np.arange(0.5, 8.0, 1.0):
        corner = stresses_rectangle(imposedstress=load, length=4.0, width=2.5, z=depth)
        total += primaryconsolidationsettlement_nc(
            initial_height=1.0,
            initial_voidratio=void_ratio,
            initial_effective_stress=20.0 + 7.5 * depth,
            effective_stress_increase=4.0 * corner["delta sigma z [kPa]"],
            compression_index=compression_index,
        )["delta z [m]"]
    return (total - observed) ** 2


def wall_thrust(angles, height):
    found = earthpressurecoefficients_poncelet(*angles)
    return 0.5 * 19.0 * height**2 * found["KaC [-]"]


GRAD_CASES = [
    (bearing_capacity, lambda: (np.array([4.0, 2.5, 1.2, 33.0]),), None),
    (settlement_fit, lambda: (np.array([0.28, 1.1, 70.0]), 0.21), None),
    (wall_thrust, lambda: (np.array([32.0, 20.0, 6.0, 10.0]), 5.0), None),
]
