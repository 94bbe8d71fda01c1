"""pymap3d: locate a target from radar fixes, site a depot and propagate pointing errors."""

import numpy as np
import pymap3d as pm
from pymap3d.vincenty import vdist

RADARS = [(47.10, 8.20, 950.0), (47.55, 8.95, 610.0), (46.85, 9.10, 1800.0)]
FIXES = [(57.0, 7.5, 41000.0), (219.0, 8.9, 37500.0), (327.0, 4.0, 60500.0)]
PORTS = [(51.9, 4.5), (38.7, -9.1), (40.6, -74.0), (64.1, -21.9)]


def radar_fix(position):
    cost = 0.0
    for radar, seen in zip(RADARS, FIXES):
        az, el, slant = pm.geodetic2aer(position[0], position[1], position[2], *radar)
        cost += ((az - seen[0]) / 0.5) ** 2 + ((el - seen[1]) / 0.5) ** 2
        cost += ((slant - seen[2]) / 200.0) ** 2
    return cost


def depot_distance(site, tonnage):
    total = 0.0
    for (lat, lon), weight in zip(PORTS, tonnage):
        distance, _ = vdist(site[0], site[1], lat, lon)
        total += weight * distance / 1000.0
    return total


def target_altitude(look):
    _, _, altitude = pm.aer2geodetic(look[0], look[1], look[2], *RADARS[0])
    return altitude


GRAD_CASES = [
    (radar_fix, lambda: (np.array([47.28, 8.62, 6000.0]),), None),
    (depot_distance, lambda: (np.array([48.0, -18.0]), np.array([3.0, 1.0, 2.5, 0.5])), None),
    (target_altitude, lambda: (np.array([52.0, 12.0, 900000.0]),), None),
]
