"""ambiance: choose a cruise point, calibrate an altimeter and shape an ascent."""

import numpy as np
from ambiance import Atmosphere

HEIGHTS = np.linspace(500.0, 24000.0, 18)
PRESSURES = 101000.0 * np.exp(-HEIGHTS / 7100.0)


def cruise_drag_per_speed(p, weight, wing_area):
    air = Atmosphere(p[0])
    speed = p[1] * air.speed_of_sound
    force = 0.5 * air.density * speed**2 * wing_area
    reynolds = speed * 4.0 / air.kinematic_viscosity
    drag_coefficient = 0.011 + 0.25 / reynolds**0.2 + 0.043 * (weight / force) ** 2
    return (force * drag_coefficient / speed)[0]


def altimeter_calibration(p, readings):
    altitude = Atmosphere.from_pressure(p[0] * readings + p[1]).h
    return np.mean((altitude - HEIGHTS) ** 2)


def ascent_drag_loss(altitudes, speeds):
    air = Atmosphere(altitudes)
    mach = speeds / air.speed_of_sound
    drag_coefficient = 0.3 + 0.25 * np.exp(-((mach - 1.1) ** 2) / 0.2)
    return np.sum(0.5 * air.density * speeds**2 * drag_coefficient)


GRAD_CASES = [
    (cruise_drag_per_speed, lambda: (np.array([9500.0, 0.76]), 620000.0, 122.0), None),
    (altimeter_calibration, lambda: (np.array([1.01, 40.0]), PRESSURES.copy()), None),
    (
        ascent_drag_loss,
        lambda: (np.linspace(1000.0, 42000.0, 10), np.linspace(120.0, 1500.0, 10)),
        None,
    ),
]
