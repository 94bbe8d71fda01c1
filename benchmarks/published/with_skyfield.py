"""skyfield: locate an observer, fit a comet's orbit and fit the weather to refraction."""

import numpy as np
from skyfield.api import EarthSatellite, load, wgs84
from skyfield.constants import GM_SUN_Pitjeva_2005_km3_s2
from skyfield.earthlib import refract
from skyfield.elementslib import OsculatingElements
from skyfield.units import Distance, Velocity

TIMESCALE = load.timescale(builtin=True)
SATELLITE = EarthSatellite(
    "1 99001U 24001A   24100.50000000  .00000000  00000-0  00000-0 0  9990",
    "2 99001  55.0000  20.0000 0050000  40.0000  10.0000  2.00560000    10",
    ts=TIMESCALE,
)
HOURS = np.linspace(12.0, 14.0, 6)
SIGHTINGS = (SATELLITE - wgs84.latlon(41.0, 32.0)).at(TIMESCALE.utc(2024, 4, 9, HOURS)).altaz()
ALTITUDES = np.array([3.0, 6.0, 10.0, 18.0, 30.0])
LIFTS_ARCMIN = np.array([13.2, 8.1, 5.2, 2.9, 1.7])


def observer_fix(place):
    observer = wgs84.latlon(place[0], place[1], elevation_m=120.0)
    alt, az, _ = (SATELLITE - observer).at(TIMESCALE.utc(2024, 4, 9, HOURS)).altaz()
    return np.sum(
        (alt.degrees - SIGHTINGS[0].degrees) ** 2 + (az.degrees - SIGHTINGS[1].degrees) ** 2
    )


def orbit_fit(state):
    orbit = OsculatingElements(
        Distance(au=state[:3]),
        Velocity(km_per_s=state[3:]),
        TIMESCALE.utc(2024, 4, 9),
        GM_SUN_Pitjeva_2005_km3_s2,
    )
    return (
        (orbit.periapsis_distance.au - 1.1) ** 2
        + (orbit.eccentricity - 0.6) ** 2
        + (orbit.inclination.radians - 0.25) ** 2
        + (orbit.mean_anomaly.radians - 0.2) ** 2
    )


def refraction_fit(weather):
    apparent = refract(ALTITUDES, weather[0], weather[1])
    return np.sum((60.0 * (apparent - ALTITUDES) - LIFTS_ARCMIN) ** 2)


GRAD_CASES = [
    (observer_fix, lambda: (np.array([40.2, 33.1]),), None),
    (orbit_fit, lambda: (np.array([1.2, 0.6, 0.2, -6.0, 29.0, 6.0]),), None),
    (refraction_fit, lambda: (np.array([12.0, 1005.0]),), None),
]
