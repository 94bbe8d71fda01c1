"""geographiclib: fix a position from ranges, and find sensitivities of an area and a route."""

import numpy as np
from geographiclib.geodesic import Geodesic

BEACONS = [(-33.9, 151.2), (-36.8, 174.8), (-22.3, 166.4), (-42.9, 147.3)]
RANGES_KM = np.array([1010.0, 1190.0, 1420.0, 1560.0])


def range_fix(position):
    found = [Geodesic.WGS84.Inverse(position[0], position[1], *b)["s12"] for b in BEACONS]
    return np.sum((np.array(found) / 1000.0 - RANGES_KM) ** 2)


def concession_area(corners):
    polygon = Geodesic.WGS84.Polygon()
    for lat, lon in corners:
        polygon.AddPoint(lat, lon)
    _, _, area = polygon.Compute()
    return area / 1e6


def dead_reckoning_miss(legs, destination):
    lat, lon = BEACONS[0]
    for heading, kilometres in legs:
        end = Geodesic.WGS84.Direct(lat, lon, heading, 1000.0 * kilometres)
        lat, lon = end["lat2"], end["lon2"]
    return Geodesic.WGS84.Inverse(lat, lon, *destination)["s12"] / 1000.0


GRAD_CASES = [
    (range_fix, lambda: (np.array([-34.2, 161.5]),), None),
    (
        concession_area,
        lambda: (np.array([[56.1, 2.2], [56.3, 4.1], [57.4, 4.6], [57.9, 3.1], [57.2, 1.7]]),),
        None,
    ),
    (
        dead_reckoning_miss,
        lambda: (np.array([[80.0, 700.0], [112.0, 850.0], [97.0, 500.0]]), BEACONS[1]),
        None,
    ),
]
