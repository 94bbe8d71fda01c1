"""metpy: sensitivities of convective energy, storm helicity and precipitable water."""

import metpy.calc as mpcalc
import numpy as np
from metpy.units import units

PRESSURE = np.array([1000.0, 925.0, 850.0, 700.0, 600.0, 500.0, 400.0, 300.0, 200.0, 150.0])
TEMPERATURE = np.array([29.0, 23.0, 18.5, 8.0, -0.5, -10.0, -22.0, -38.0, -54.0, -57.0])
DEWPOINT = np.array([21.0, 18.0, 13.0, -1.0, -11.0, -22.0, -35.0, -50.0, -66.0, -72.0])
HUMIDITY = np.array([0.62, 0.72, 0.7, 0.53, 0.45, 0.37, 0.3, 0.27, 0.2, 0.12])
HEIGHT = np.array([0.0, 690.0, 1430.0, 3060.0, 4320.0, 5760.0, 7440.0, 9510.0, 12230.0, 14060.0])
WIND = np.array(
    [
        [-2.0, 3.0, 8.0, 14.0, 18.0, 22.0, 26.0, 31.0, 35.0, 30.0],
        [6.0, 13.0, 15.0, 13.0, 11.0, 10.0, 9.0, 8.0, 6.0, 4.0],
    ]
)


def surface_cape(surface):
    pressure = PRESSURE * units.hPa
    temperature = units.Quantity(np.append(surface[0], TEMPERATURE[1:]), "degC")
    dewpoint = units.Quantity(np.append(surface[1], DEWPOINT[1:]), "degC")
    parcel = mpcalc.parcel_profile(pressure, temperature[0], dewpoint[0])
    cape, _ = mpcalc.cape_cin(pressure, temperature, dewpoint, parcel)
    return cape.m_as("J/kg")


def storm_helicity(wind):
    u, v = wind[0] * units("m/s"), wind[1] * units("m/s")
    height = HEIGHT * units.m
    motion, _, _ = mpcalc.bunkers_storm_motion(PRESSURE * units.hPa, u, v, height)
    _, _, total = mpcalc.storm_relative_helicity(
        height, u, v, 3.0 * units.km, storm_u=motion[0], storm_v=motion[1]
    )
    return total.magnitude


def water_column(humidity):
    dewpoint = mpcalc.dewpoint_from_relative_humidity(units.Quantity(TEMPERATURE, "degC"), humidity)
    return mpcalc.precipitable_water(PRESSURE * units.hPa, dewpoint).m_as("mm")


GRAD_CASES = [
    (surface_cape, lambda: (np.array([29.0, 21.0]),), None),
    (storm_helicity, lambda: (WIND.copy(),), None),
    (water_column, lambda: (HUMIDITY.copy(),), None),
]
