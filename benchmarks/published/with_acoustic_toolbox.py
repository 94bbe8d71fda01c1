"""acoustic-toolbox: treat a room, predict outdoor noise and fit the impedance of a ground."""

import numpy as np
from acoustic_toolbox.atmosphere import Atmosphere
from acoustic_toolbox.decibel import dbsum
from acoustic_toolbox.reflection import Boundary
from acoustic_toolbox.room import t60_eyring

BANDS = np.array([125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0])
ABSORPTION = np.array(
    [
        [0.03, 0.03, 0.04, 0.05, 0.05, 0.06],
        [0.2, 0.5, 0.8, 0.9, 0.85, 0.8],
        [0.45, 0.35, 0.2, 0.12, 0.1, 0.08],
    ]
)
SOURCE_DBA = np.array([88.0, 95.0, 101.0, 103.0, 100.0, 94.0])
REFLECTION = np.array([0.95, 0.92, 0.87, 0.8, 0.7, 0.58])


def room_treatment(areas, target):
    surfaces = np.array([340.0 - np.sum(areas), areas[0], areas[1]])
    return np.sum((t60_eyring(surfaces, ABSORPTION, 360.0) - target) ** 2)


def received_level(weather, distance):
    air = Atmosphere(temperature=weather[0], pressure=weather[1], relative_humidity=weather[2])
    loss = 20.0 * np.log10(distance) + 11.0 + distance * air.attenuation_coefficient(BANDS)
    return dbsum(SOURCE_DBA - loss)


def ground_fit(p):
    ground = Boundary(BANDS, 1000.0 * p[0], angle=np.array([p[1]]))
    return np.sum((np.abs(ground.reflection_factor).ravel() - REFLECTION) ** 2)


GRAD_CASES = [
    (room_treatment, lambda: (np.array([55.0, 40.0]), 0.7), None),
    (received_level, lambda: (np.array([287.0, 100.2, 0.65]), 600.0), None),
    (ground_fit, lambda: (np.array([220.0, 0.6]),), None),
]
