"""bruges: invert an angle gather, substitute a pore fluid, and tie a synthetic trace."""

import bruges as bg
import numpy as np

ANGLES = np.arange(0.0, 36.0, 5.0)
PICKED = np.array([0.041, 0.039, 0.033, 0.024, 0.012, -0.001, -0.014, -0.023])
SAMPLES = np.arange(80)
IMPEDANCE = 6.0 + 0.8 * np.tanh((SAMPLES - 30.0) / 1.5) - 0.5 * np.tanh((SAMPLES - 48.0) / 1.5)
TRACE = 0.09 * np.sinc((SAMPLES - 30.0) / 6.0) - 0.05 * np.sinc((SAMPLES - 48.0) / 6.0)


def gather_fit(lower):
    model = bg.reflection.zoeppritz_rpp(
        2400.0, 1000.0, 2250.0, lower[0], lower[1], lower[2], theta1=ANGLES
    )
    return 1e3 * np.sum((model.real - PICKED) ** 2)


def substituted_impedance(p):
    porosity, saturation, clay = p
    found = bg.rockphysics.smith_fluidsub(
        vp=3100.0,
        vs=1650.0,
        rho=2230.0,
        phi=porosity,
        rhow=1030.0,
        rhohc=220.0,
        sw=0.95,
        swnew=saturation,
        kw=2.6e9,
        khc=0.09e9,
        kclay=21e9,
        kqtz=37e9,
        vclay=clay,
    )
    return found.Vp * found.rho / 1e6


def well_tie(p):
    wavelet, _ = bg.filters.ricker(0.096, 0.002, p[0])
    rotated = bg.filters.rotate_phase(wavelet, p[1], degrees=True)
    series = bg.reflection.acoustic_reflectivity(IMPEDANCE * 1e3 / 2.3, np.full(80, 2300.0))
    return np.sum((p[2] * np.convolve(series, rotated, mode="same") - TRACE) ** 2)


GRAD_CASES = [
    (gather_fit, lambda: (np.array([2700.0, 1450.0, 2120.0]),), None),
    (substituted_impedance, lambda: (np.array([0.24, 0.4, 0.12]),), None),
    (well_tie, lambda: (np.array([28.0, 15.0, 0.9]),), None),
]
