"""windpowerlib: choose a hub height, fit a site's wind profile, and smooth a power curve."""

import numpy as np
import pandas as pd
from windpowerlib import ModelChain, WindTurbine, power_curves, power_output, wind_speed

SPEEDS = np.array([0.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 25.0])
POWERS = 1e3 * np.array([0.0, 20.0, 310.0, 920.0, 1900.0, 2780.0, 3000.0, 3000.0])
MAST = 5.3 + 2.2 * np.sin(0.4 * np.arange(24.0))
LIDAR = 1.42 * MAST + 0.3 * np.cos(np.arange(24.0))
WEATHER = pd.DataFrame(
    {
        ("wind_speed", 10): MAST,
        ("temperature", 2): 281.0 + 0.5 * MAST,
        ("pressure", 0): 100900.0,
        ("roughness_length", 0): 0.12,
    },
    index=pd.date_range("2022-03-01", periods=24, freq="h"),
)


def daily_energy(hub_height):
    turbine = WindTurbine(
        hub_height=hub_height,
        nominal_power=3.0e6,
        power_curve=pd.DataFrame({"wind_speed": SPEEDS, "value": POWERS}),
    )
    chain = ModelChain(turbine, density_correction=True).run_model(WEATHER)
    return chain.power_output.sum() / 1e6


def profile_fit(p):
    model = wind_speed.logarithmic_profile(MAST, 10.0, 100.0, p[0], obstacle_height=p[1])
    return np.mean((model - LIDAR) ** 2)


def turbulent_energy(intensity):
    curve = power_curves.smooth_power_curve(
        pd.Series(SPEEDS), pd.Series(POWERS), wind_speed_range=5.0, turbulence_intensity=intensity
    )
    return np.sum(power_output.power_curve(LIDAR, curve["wind_speed"], curve["value"])) / 1e6


GRAD_CASES = [
    (daily_energy, lambda: (105.0,), None),
    (profile_fit, lambda: (np.array([0.08, 2.0]),), None),
    (turbulent_energy, lambda: (0.13,), None),
]
