"""pygfunction: space a bore field, design a U-tube, and fit a thermal response test."""

import numpy as np
import pygfunction as gt

YEARS = 3.15e7 * np.array([0.1, 1.0, 5.0, 20.0])
SECONDS = 3600.0 * np.array([12.0, 24.0, 36.0, 48.0, 72.0])
FLUID_TEMPERATURES = np.array([21.2, 22.4, 23.1, 23.6, 24.3])


def field_response(p):
    field = gt.borefield.Borefield.rectangle_field(3, 2, p[0], p[1], p[2], 3.0, 0.075)
    found = gt.gfunction.gFunction(
        field, 1.0e-6, time=YEARS, boundary_condition="UBWT", options={"nSegments": 4}
    )
    return found.gFunc[-1]


def outlet_temperature(p):
    flow, offset, grout, depth = p
    film = gt.pipes.convective_heat_transfer_coefficient_circular_pipe(
        flow, 0.013, 1.3e-3, 1000.0, 0.58, 4190.0, 1.0e-6
    )
    resistance = gt.pipes.conduction_thermal_resistance_circular_pipe(0.013, 0.016, 0.4)
    resistance += 1.0 / (2.0 * np.pi * 0.013 * film)
    borehole = gt.boreholes.Borehole(depth, 3.0, 0.075, 0.0, 0.0)
    tube = gt.pipes.SingleUTube(
        [(-offset, 0.0), (offset, 0.0)], 0.013, 0.016, borehole, 2.2, grout, resistance
    )
    return tube.get_outlet_temperature(2.0, 9.0, flow, 4190.0)


def response_test_fit(p):
    conductivity, resistance = p
    borehole = gt.boreholes.Borehole(120.0, 2.0, 0.07, 0.0, 0.0)
    response = gt.heat_transfer.finite_line_source(
        SECONDS, conductivity / 2.3e6, borehole, borehole
    )
    model = 11.0 + 50.0 * (response / (2.0 * np.pi * conductivity) + resistance)
    return np.sum((model - FLUID_TEMPERATURES) ** 2)


GRAD_CASES = [
    (field_response, lambda: (np.array([6.0, 7.5, 130.0]),), None),
    (outlet_temperature, lambda: (np.array([0.3, 0.04, 1.4, 140.0]),), None),
    (response_test_fit, lambda: (np.array([2.5, 0.1]),), None),
]
