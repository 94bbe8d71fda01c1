"""PyMeeus: fix a position from star sights, fit a double star's orbit, and follow the Sun."""

import numpy as np
from pymeeus import Coordinates
from pymeeus.Angle import Angle
from pymeeus.Epoch import Epoch
from pymeeus.Sun import Sun

# Greenwich hour angle, declination and observed altitude, in degrees.
SIGHTS = [(62.0, 19.2, 52.4), (341.0, 38.8, 53.9), (20.0, -11.2, 37.6)]
# Year, position angle in degrees and separation in arcseconds.
PLATES = [(1975.0, 251.0, 0.55), (1980.0, 318.0, 0.42), (1986.0, 15.0, 0.81), (1992.0, 36.0, 1.02)]


def position_fix(place):
    total = 0.0
    for hour_angle, declination, observed in SIGHTS:
        _, altitude = Coordinates.equatorial2horizontal(
            Angle(hour_angle + place[1]), Angle(declination), Angle(place[0])
        )
        total += (float(Coordinates.refraction_true2apparent(altitude)) - observed) ** 2
    return total


def double_star_fit(p):
    period, eccentricity, axis, inclination = p
    total = 0.0
    for year, angle, separation in PLATES:
        mean = Angle(360.0 * (year - 1934.0) / period).to_positive()
        eccentric, true = Coordinates.kepler_equation(eccentricity, mean)
        radius = axis * (1.0 - eccentricity * np.cos(eccentric.rad()))
        along = true.rad() + np.radians(220.0)
        north, east = radius * np.cos(along), radius * np.sin(along) * np.cos(inclination)
        seen = np.radians(angle - 24.0)
        total += (north - separation * np.cos(seen)) ** 2 + (east - separation * np.sin(seen)) ** 2
    return total


def solar_declination(days):
    epoch = Epoch(2024, 4, 1.0) + days
    longitude, latitude, _ = Sun.apparent_geocentric_position(epoch)
    _, declination = Coordinates.ecliptical2equatorial(
        longitude, latitude, Coordinates.true_obliquity(epoch)
    )
    return float(declination)


GRAD_CASES = [
    (position_fix, lambda: (np.array([41.0, -29.0]),), None),
    (double_star_fit, lambda: (np.array([41.6, 0.28, 0.9, 1.03]),), None),
    (solar_declination, lambda: (40.3,), None),
]
